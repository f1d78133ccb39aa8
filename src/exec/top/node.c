/*
 * node.c
 *	  Tests rows against the bound, key by key, and shares the bound with scans and workers.
 */
#include "postgres.h"

#include "common/int.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "storage/spin.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/ruleutils.h"

#include "compat.h"
#include "exec/intake.h"
#include "exec/operator.h"
#include "exec/scan/sort_bound.h"
#include "exec/top/candidates.h"
#include "exec/top/node.h"
#include "expr/expr.h"

/* A bound with longer keys stays with its process. */
#define SHARED_BOUND_BYTES 512

typedef struct SharedBound
{
	uint64 version; /* zero while there is none */
	char keys[SHARED_BOUND_BYTES];
} SharedBound;

typedef struct TopCounters
{
	int64 kept; /* rows that passed the bound of their time */
	int64 overflows;
	int64 peak_bytes;
} TopCounters;

typedef struct SharedTop
{
	slock_t mutex;
	SharedBound bound;
	TopCounters counters; /* the workers' */
} SharedTop;

typedef enum Phase
{
	NOT_STARTED,
	HANDING_OUT,
	PASSING_ON
} Phase;

typedef struct Top
{
	TxOperator op;
	TxIntake *intake;
	ExprState *count;
	ExprState *offset;
	bool with_ties;
	int nkeys;
	TxSortKey *keys;
	TxExprPool *pool;
	TxExpr **key_exprs;

	Phase phase;
	bool exhausted;
	TxCandidates *candidates;

	/* Some process has enough rows that do not come after these keys.  NULL until then. */
	NullableDatum *bound;
	MemoryContext bound_context;
	TxSortBound first_key; /* for the scans */

	SharedTop *shared;
	uint64 version_seen;
	TopCounters counters;
} Top;

void
tx_top_describe(CustomScan *plan, List *keys, List *clauses, Node *count, Node *offset,
				bool with_ties)
{
	plan->methods = &tx_top_methods;
	plan->custom_exprs = list_make3(keys, count, offset);
	plan->custom_private = list_make2(clauses, makeInteger(with_ties));
}

static void
begin_top(TxOperator *op, int eflags)
{
	Top *top = (Top *) op;
	PlanState *node = &op->css.ss.ps;
	CustomScan *plan = (CustomScan *) node->plan;
	List *keys = linitial(plan->custom_exprs);
	PlanState *child = linitial(op->css.custom_ps);

	top->intake = tx_intake_create(child);
	top->count = ExecInitExpr(lsecond(plan->custom_exprs), node);
	top->offset = ExecInitExpr(lthird(plan->custom_exprs), node);
	top->with_ties = intVal(lsecond(plan->custom_private));
	top->nkeys = list_length(keys);
	top->keys = palloc(top->nkeys * sizeof(TxSortKey));
	top->key_exprs = palloc(top->nkeys * sizeof(TxExpr *));
	top->pool = tx_expr_pool_create(node, NULL);
	for (int i = 0; i < top->nkeys; i++)
	{
		Node *key = list_nth(keys, i);
		SortGroupClause *clause = list_nth(linitial(plan->custom_private), i);

		tx_sort_key_init(&top->keys[i], exprType(key), clause->sortop, exprCollation(key),
						 clause->nulls_first);
		top->key_exprs[i] = tx_expr_compile(top->pool, (Expr *) key);
	}
	top->candidates =
		tx_candidates_create(top->intake->desc, top->keys, top->nkeys, top->with_ties);
	top->bound_context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable top bound", ALLOCSET_SMALL_SIZES);
	top->first_key = (TxSortBound){top->keys, top->with_ties || top->nkeys > 1};
	if (tx_expr_column(top->key_exprs[0]) >= 0)
		tx_sort_bound_link(&top->first_key, child, tx_expr_column(top->key_exprs[0]));
}

static void
tighten_bound(Top *top, const NullableDatum *keys)
{
	MemoryContext caller;

	if (top->bound != NULL && tx_candidates_compare(top->candidates, keys, top->bound) >= 0)
		return;
	MemoryContextReset(top->bound_context);
	caller = MemoryContextSwitchTo(top->bound_context);
	top->bound = palloc(top->nkeys * sizeof(NullableDatum));
	for (int i = 0; i < top->nkeys; i++)
	{
		top->bound[i] = keys[i];
		if (!keys[i].isnull)
			top->bound[i].value =
				datumCopy(keys[i].value, top->keys[i].typbyval, top->keys[i].typlen);
	}
	MemoryContextSwitchTo(caller);
	top->first_key.is_set = true;
	top->first_key.value = top->bound[0];
}

/* Values are compared outside the lock. */
static void
adopt_shared_bound(Top *top)
{
	SharedBound copy;
	NullableDatum *keys;
	char *next = copy.keys;

	SpinLockAcquire(&top->shared->mutex);
	if ((copy.version = top->shared->bound.version) != top->version_seen)
		copy = top->shared->bound;
	SpinLockRelease(&top->shared->mutex);
	if (copy.version == top->version_seen)
		return;
	top->version_seen = copy.version;
	keys = palloc(top->nkeys * sizeof(NullableDatum));
	for (int i = 0; i < top->nkeys; i++)
		keys[i].value = datumRestore(&next, &keys[i].isnull);
	tighten_bound(top, keys);
}

/* It is no worse than the version last seen.  A newer one may be better still, and so stays. */
static void
offer_bound(Top *top)
{
	SharedBound offer = {top->version_seen + 1};
	char *next = offer.keys;

	for (int i = 0; i < top->nkeys; i++)
	{
		const TxSortKey *key = &top->keys[i];
		NullableDatum value = top->bound[i];

		if (datumEstimateSpace(value.value, value.isnull, key->typbyval, key->typlen) >
			(Size) (offer.keys + SHARED_BOUND_BYTES - next))
			return;
		datumSerialize(value.value, value.isnull, key->typbyval, key->typlen, &next);
	}
	SpinLockAcquire(&top->shared->mutex);
	if (top->shared->bound.version == top->version_seen)
	{
		top->shared->bound = offer;
		top->version_seen = offer.version;
	}
	SpinLockRelease(&top->shared->mutex);
}

/* Narrows the rows to those before the bound.  A key is computed only for rows that tie so far. */
static bool
apply_bound(Top *top, TxRowSet *rows)
{
	TxRowSet tied = *rows;
	bool passes[TX_GROUP_ROWS] = {0}; /* by the frame's row */
	uint16 before[TX_GROUP_ROWS];
	uint16 ties[TX_GROUP_ROWS];
	int count = 0;

	for (int i = 0, ntied = tied.count; i < top->nkeys && ntied > 0; i++)
	{
		uint16 *tied_list = i + 1 < top->nkeys ? ties : top->with_ties ? before : NULL;
		int nbefore = tx_order_select(&top->keys[i], tx_expr_eval(top->key_exprs[i], &tied),
									  top->bound[i], before, tied_list, &ntied);

		for (int j = 0; j < nbefore; j++)
			passes[tx_row_at(&tied, before[j])] = true;
		count += nbefore;
		if (ntied > 0)
			tied = tx_rows_subset(&tied, ties, ntied);
	}
	if (count == 0)
		return false;
	for (int i = 0, found = 0; found < count; i++)
	{
		before[found] = i;
		found += passes[tx_row_at(rows, i)];
	}
	*rows = tx_rows_subset(rows, before, count);
	return true;
}

/* The next rows that pass the bound; they last as long as the intake's scratch. */
static bool
next_rows(Top *top, TxRowSet *rows)
{
	while (!top->exhausted && tx_intake_next(top->intake, TX_GROUP_ROWS))
	{
		MemoryContext caller = MemoryContextSwitchTo(top->intake->scratch);
		bool any;

		if (top->shared != NULL)
			adopt_shared_bound(top);
		*rows = top->intake->current;
		any = top->bound == NULL || apply_bound(top, rows);
		MemoryContextSwitchTo(caller);
		if (any)
			return true;
	}
	top->exhausted = true;
	return false;
}

static void
add_rows(Top *top, const TxRowSet *rows)
{
	MemoryContext caller = MemoryContextSwitchTo(top->intake->scratch);
	const TxVector **keys = palloc(top->nkeys * sizeof(TxVector *));
	const NullableDatum *last;

	for (int i = 0; i < top->nkeys; i++)
		keys[i] = tx_expr_eval(top->key_exprs[i], rows);
	if ((last = tx_candidates_add(top->candidates, rows, keys)) != NULL)
	{
		tighten_bound(top, last);
		if (top->shared != NULL)
			offer_bound(top);
	}
	MemoryContextSwitchTo(caller);
	top->counters.kept += rows->count;
}

/* Zero if there is no limit.  The Limit node has refused negative numbers. */
static int64
rows_wanted(Top *top)
{
	ExprContext *econtext = top->op.css.ss.ps.ps_ExprContext;
	bool no_count;
	bool no_offset = true;
	Datum count = ExecEvalExprSwitchContext(top->count, econtext, &no_count);
	Datum offset = top->offset ? ExecEvalExprSwitchContext(top->offset, econtext, &no_offset) : 0;
	int64 wanted;

	if (no_count ||
		pg_add_s64_overflow(DatumGetInt64(count), no_offset ? 0 : DatumGetInt64(offset), &wanted))
		return 0;
	return wanted;
}

static void
collect(Top *top)
{
	int64 wanted = rows_wanted(top);
	int64 bytes = 0;
	TxRowSet rows;

	top->phase = wanted > 0 ? HANDING_OUT : PASSING_ON;
	if (wanted <= 0)
		return;
	tx_candidates_reset(top->candidates, wanted);
	while (bytes <= work_mem * (int64) 1024 && next_rows(top, &rows))
	{
		add_rows(top, &rows);
		bytes = tx_candidates_memory(top->candidates);
		top->counters.peak_bytes = Max(top->counters.peak_bytes, bytes);
	}
	top->counters.overflows += !top->exhausted;
	tx_candidates_close(top->candidates, top->bound);
}

static TxFrame *
next_frame(TxOperator *op)
{
	Top *top = (Top *) op;
	TxFrame *frame;
	TxRowSet rows;

	if (top->phase == NOT_STARTED)
		collect(top);
	if (top->phase == HANDING_OUT)
	{
		if ((frame = tx_candidates_next(top->candidates)) != NULL)
			return frame;
		tx_candidates_reset(top->candidates, 1); /* the Sort above has them now */
		top->phase = PASSING_ON;
	}
	if (!next_rows(top, &rows))
		return NULL;
	rows.frame->live = rows;
	return rows.frame;
}

static void
rescan_top(TxOperator *op)
{
	Top *top = (Top *) op;

	top->phase = NOT_STARTED;
	top->exhausted = false;
	top->bound = NULL;
	top->first_key.is_set = false;
	top->version_seen = 0;
	tx_expr_pool_forget(top->pool);
	tx_intake_rescan(top->intake, op->css.ss.ps.chgParam);
}

static void
explain_top(TxOperator *op, List *ancestors, ExplainState *es)
{
	Top *top = (Top *) op;
	CustomScan *plan = (CustomScan *) op->css.ss.ps.plan;
	List *context = set_deparse_context_plan(es->deparse_cxt, &plan->scan.plan, ancestors);
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, linitial(plan->custom_exprs))
		keys =
			lappend(keys, deparse_expression(lfirst(cell), context,
											 es->verbose || tx_explained_relations(es) > 1, false));
	ExplainPropertyList("Bound Key", keys, es);
	if (!es->analyze)
		return;
	ExplainPropertyInteger("Rows Within Bound", NULL, top->counters.kept, es);
	ExplainPropertyInteger("Peak Memory Usage", "kB", (top->counters.peak_bytes + 1023) / 1024, es);
	if (top->counters.overflows > 0 || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyInteger("Overflows", NULL, top->counters.overflows, es);
}

static Size
estimate_shared(TxOperator *op, ParallelContext *context)
{
	return sizeof(SharedTop);
}

static void
attach_shared(TxOperator *op, void *shared)
{
	((Top *) op)->shared = shared;
}

static void
initialize_shared(TxOperator *op, ParallelContext *context, void *shared)
{
	memset(shared, 0, sizeof(SharedTop));
	SpinLockInit(&((SharedTop *) shared)->mutex);
	attach_shared(op, shared);
}

static void
reinitialize_shared(TxOperator *op, ParallelContext *context, void *shared)
{
	((SharedTop *) shared)->bound.version = 0;
}

static void
move_counters(TopCounters *to, TopCounters *from)
{
	to->kept += from->kept;
	to->overflows += from->overflows;
	to->peak_bytes = Max(to->peak_bytes, from->peak_bytes);
	*from = (TopCounters){0};
}

static void
shut_down_top(TxOperator *op)
{
	Top *top = (Top *) op;

	if (top->shared == NULL)
		return;
	SpinLockAcquire(&top->shared->mutex);
	if (IsParallelWorker())
		move_counters(&top->shared->counters, &top->counters);
	else
		move_counters(&top->counters, &top->shared->counters);
	SpinLockRelease(&top->shared->mutex);
	top->shared = NULL;
}

static const TxOperatorMethods top_methods = {
	.size = sizeof(Top),
	.begin = begin_top,
	.next = next_frame,
	.rescan = rescan_top,
	.explain = explain_top,
	.estimate_shared = estimate_shared,
	.initialize_shared = initialize_shared,
	.reinitialize_shared = reinitialize_shared,
	.attach_shared = attach_shared,
	.shut_down = shut_down_top,
};

static Node *
create_top(CustomScan *plan)
{
	return tx_operator_create(plan, &top_methods);
}

const CustomScanMethods tx_top_methods = {TX_TOP_NAME, create_top};
