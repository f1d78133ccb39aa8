/*
 * bucket_loop.c
 *	  The node behind bucket-local GROUP BY and bucket-local joins.
 */
#include "postgres.h"

#include "compat.h"

#include "commands/explain.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "utils/memutils.h"

#include "exec/bucket_loop.h"
#include "exec/filter_route.h"
#include "exec/operator.h"
#include "exec/scan/scanner.h"

/* Processes must agree on the ranges, so the leader chooses them. */
typedef struct SharedLoop
{
	pg_atomic_uint32 next_part;
	int size;
	char cuts[FLEXIBLE_ARRAY_MEMBER]; /* for each lane, a count and so many keys */
} SharedLoop;

typedef struct Loop
{
	TxOperator op;
	TxLoopSpec spec;
	PlanState *child;
	List *scans;
	List *between; /* the child, and the other nodes above the scans */

	List *parts; /* NIL until needed */
	StringInfo cuts;
	SharedLoop *shared;
	int next_part;
	bool running;
} Loop;

static Node *create_state(CustomScan *plan);

static const CustomScanMethods plan_methods[] = {
	[TX_LOOP_GROUP] = {"TxBucketLocalGroup", create_state},
	[TX_LOOP_JOIN] = {"TxBucketLocalJoin", create_state}};

void
tx_loop_register(void)
{
	for (int i = 0; i < lengthof(plan_methods); i++)
		RegisterCustomScanMethods(&plan_methods[i]);
}

List *
tx_loop_spec_to_list(const TxLoopSpec *spec)
{
	return list_make5_int(spec->kind, spec->nbuckets, spec->nranges, spec->nprefix,
						  spec->across_buckets);
}

const CustomScanMethods *
tx_loop_methods(List *spec)
{
	return &plan_methods[linitial_int(spec)];
}

static void
find_scans(Loop *loop, PlanState *node)
{
	if (node == NULL)
		return;
	if (tx_scanner_of(node) != NULL)
	{
		loop->scans = lappend(loop->scans, node);
		return;
	}
	loop->between = lappend(loop->between, node);
	if (IsA(node, CustomScanState))
	{
		ListCell *lc;

		foreach(lc, ((CustomScanState *) node)->custom_ps)
			find_scans(loop, lfirst(lc));
	}
	find_scans(loop, outerPlanState(node));
	find_scans(loop, innerPlanState(node));
}

static void
begin_loop(TxOperator *op, int eflags)
{
	Loop *loop = (Loop *) op;

	loop->child = linitial(op->css.custom_ps);
	find_scans(loop, loop->child);
	if (list_length(loop->scans) != (loop->spec.kind == TX_LOOP_JOIN ? 2 : 1))
		elog(ERROR, "unexpected plan below a bucket-local node");
}

static TxView *
cutting_view(Loop *loop)
{
	return tx_scanner_view(tx_scanner_of(llast(loop->scans)));
}

/* Adds the ranges into which rising keys cut a bucket. */
static void
add_parts(Loop *loop, int bucket, List *keys)
{
	TxKeyBound lower = {0};

	for (int i = 0; i <= list_length(keys); i++)
	{
		TxPart *part = palloc0(sizeof(TxPart));

		part->bucket = loop->spec.across_buckets ? TX_ALL_BUCKETS : bucket;
		part->lower = lower;
		if (i < list_length(keys))
			part->upper = (TxKeyBound){loop->spec.nprefix, true, list_nth(keys, i)};
		lower = (TxKeyBound){loop->spec.nprefix, false, part->upper.key};
		loop->parts = lappend(loop->parts, part);
	}
}

static List *
cut_bucket(Loop *loop, TxView *view, int bucket)
{
	List *keys = NIL;
	ListCell *lc;

	if (loop->spec.nranges == 1)
		return NIL;
	foreach(lc, tx_reader_split(view, &(TxReadSpec){.bucket = bucket}, loop->spec.nranges))
		if (keys == NIL ||
			tx_key_compare(&view->schema->key, llast(keys), lfirst(lc), loop->spec.nprefix) < 0)
			keys = lappend(keys, lfirst(lc));
	return keys;
}

/* Buckets are mostly alike, so one that has rows enough will do for all. */
static List *
cut_table(Loop *loop, TxView *view)
{
	List *most = NIL;

	for (int bucket = 0; bucket < loop->spec.nbuckets && list_length(most) < loop->spec.nranges / 2;
		 bucket++)
	{
		List *keys = cut_bucket(loop, view, bucket);

		if (list_length(keys) > list_length(most))
			most = keys;
	}
	return most;
}

/* Any cuts give the right answer, so they outlast rescans. */
static void
choose_parts(Loop *loop)
{
	MemoryContext caller = MemoryContextSwitchTo(loop->op.css.ss.ps.state->es_query_cxt);
	TxView *view = cutting_view(loop);
	ListCell *lc;

	foreach(lc, loop->scans)
		if (tx_scanner_view(tx_scanner_of(lfirst(lc)))->schema->key.nbuckets != loop->spec.nbuckets)
			elog(ERROR, "the number of buckets has changed since the query was planned");

	loop->cuts = makeStringInfo();
	for (int bucket = 0; bucket < tx_loop_lanes(&loop->spec); bucket++)
	{
		List *keys =
			loop->spec.across_buckets ? cut_table(loop, view) : cut_bucket(loop, view, bucket);
		int count = list_length(keys);

		CHECK_FOR_INTERRUPTS();
		add_parts(loop, bucket, keys);
		appendBinaryStringInfo(loop->cuts, (char *) &count, sizeof(count));
		foreach(lc, keys)
			tx_key_serialize(&view->schema->key, lfirst(lc), loop->cuts);
	}
	MemoryContextSwitchTo(caller);
}

static void
adopt_parts(Loop *loop)
{
	MemoryContext caller = MemoryContextSwitchTo(loop->op.css.ss.ps.state->es_query_cxt);
	const TxKeyDesc *desc = &cutting_view(loop)->schema->key;
	const char *data = loop->shared->cuts;
	const char *end = data + loop->shared->size;

	for (int bucket = 0; bucket < tx_loop_lanes(&loop->spec); bucket++)
	{
		List *keys = NIL;
		int count;

		memcpy(&count, data, sizeof(count));
		data += sizeof(count);
		while (count-- > 0)
		{
			keys = lappend(keys, palloc(desc->ncolumns * sizeof(Datum)));
			if (!tx_key_deserialize(desc, &data, end, llast(keys)))
				elog(ERROR, "malformed key range from the parallel leader");
		}
		add_parts(loop, bucket, keys);
	}
	MemoryContextSwitchTo(caller);
}

static bool
needs_bucket(Loop *loop, int bucket)
{
	ListCell *lc;

	foreach(lc, loop->scans)
		if (tx_scanner_needs_bucket(tx_scanner_of(lfirst(lc)), bucket))
			return true;
	return false;
}

/* A node keeps its hash table across a rescan unless a parameter of its input has changed. */
static void
start_part(Loop *loop, const TxPart *part)
{
	ListCell *lc;

	foreach(lc, loop->scans)
		tx_pretend_change(lfirst(lc));
	foreach(lc, loop->between)
		tx_pretend_change(lfirst(lc));
	foreach(lc, loop->between)
		ExecReScan(lfirst(lc));

	/* The scans have already seen any real change. */
	foreach(lc, loop->scans)
	{
		PlanState *scan = lfirst(lc);

		bms_free(scan->chgParam);
		scan->chgParam = NULL;
		tx_scanner_restrict(tx_scanner_of(scan), part);
		if (scan->instrument)
			InstrEndLoop(scan->instrument);
	}
}

static bool
next_part(Loop *loop)
{
	if (loop->parts == NIL)
		(loop->shared != NULL ? adopt_parts : choose_parts)(loop);
	for (;;)
	{
		int index = loop->shared != NULL ? pg_atomic_fetch_add_u32(&loop->shared->next_part, 1) :
										   loop->next_part++;
		const TxPart *part;

		CHECK_FOR_INTERRUPTS();
		if (index >= list_length(loop->parts))
			return false;
		part = list_nth(loop->parts, index);
		if (part->bucket == TX_ALL_BUCKETS || needs_bucket(loop, part->bucket))
		{
			start_part(loop, part);
			return true;
		}
	}
}

static TupleTableSlot *
next_slot(Loop *loop)
{
	while (loop->running || (loop->running = next_part(loop)))
	{
		TupleTableSlot *slot = ExecProcNode(loop->child);

		if (!TupIsNull(slot))
			return slot;
		loop->running = false;
	}
	return NULL;
}

static bool
agree_to_frames(TxOperator *op)
{
	return tx_operator_ask_for_frames(((Loop *) op)->child);
}

static TxFrame *
next_frame(TxOperator *op)
{
	TupleTableSlot *slot = next_slot((Loop *) op);

	return slot != NULL ? tx_frame_in_slot(slot) : NULL;
}

static TupleTableSlot *
next_row(TxOperator *op)
{
	PlanState *ps = &op->css.ss.ps;
	TupleTableSlot *slot = next_slot((Loop *) op);

	if (slot == NULL)
		return NULL;
	if (unlikely(!TTS_IS_VIRTUAL(slot)))
		slot = ExecCopySlot(op->css.ss.ss_ScanTupleSlot, slot);
	if (ps->ps_ProjInfo == NULL)
		return slot;
	ResetExprContext(ps->ps_ExprContext);
	ps->ps_ExprContext->ecxt_scantuple = slot;
	return ExecProject(ps->ps_ProjInfo);
}

static bool
take_filter(TxOperator *op, TxRuntimeFilter *filter, int column)
{
	return tx_filter_route(filter, ((Loop *) op)->child, column);
}

static void
rescan_loop(TxOperator *op)
{
	Loop *loop = (Loop *) op;
	Bitmapset *changed = op->css.ss.ps.chgParam;
	ListCell *lc;

	loop->running = false;
	loop->next_part = 0;
	if (changed == NULL)
		return;
	UpdateChangedParamSet(loop->child, changed);
	foreach(lc, loop->scans)
	{
		UpdateChangedParamSet(lfirst(lc), changed);
		ExecReScan(lfirst(lc));
	}
}

static Size
estimate_shared(TxOperator *op, ParallelContext *pcxt)
{
	Loop *loop = (Loop *) op;

	if (loop->parts == NIL)
		choose_parts(loop);
	return offsetof(SharedLoop, cuts) + loop->cuts->len;
}

static void
initialize_shared(TxOperator *op, ParallelContext *pcxt, void *coordinate)
{
	Loop *loop = (Loop *) op;

	loop->shared = coordinate;
	pg_atomic_init_u32(&loop->shared->next_part, 0);
	loop->shared->size = loop->cuts->len;
	memcpy(loop->shared->cuts, loop->cuts->data, loop->cuts->len);
}

static void
reinitialize_shared(TxOperator *op, ParallelContext *pcxt, void *coordinate)
{
	pg_atomic_write_u32(&((SharedLoop *) coordinate)->next_part, 0);
}

static void
initialize_worker(TxOperator *op, void *coordinate)
{
	((Loop *) op)->shared = coordinate;
}

static void
explain_loop(TxOperator *op, List *ancestors, ExplainState *es)
{
	Loop *loop = (Loop *) op;

	ExplainPropertyInteger("Buckets", NULL, loop->spec.nbuckets, es);
	if (es->costs)
		ExplainPropertyInteger("Planned Key Ranges per Bucket", NULL, loop->spec.nranges, es);
	if (es->analyze && loop->parts != NIL)
		ExplainPropertyInteger("Parts", NULL, list_length(loop->parts), es);
}

static const TxOperatorMethods loop_methods = {
	.size = sizeof(Loop),
	.begin = begin_loop,
	.next = next_frame,
	.agree_to_frames = agree_to_frames,
	.next_row = next_row,
	.take_filter = take_filter,
	.rescan = rescan_loop,
	.explain = explain_loop,
	.estimate_shared = estimate_shared,
	.initialize_shared = initialize_shared,
	.reinitialize_shared = reinitialize_shared,
	.attach_shared = initialize_worker,
};

static Node *
create_state(CustomScan *plan)
{
	Loop *loop = (Loop *) tx_operator_create(plan, &loop_methods);
	List *spec = plan->custom_private;

	loop->spec = (TxLoopSpec){linitial_int(spec), lsecond_int(spec), lthird_int(spec),
							  lfourth_int(spec), llast_int(spec)};
	return (Node *) loop;
}
