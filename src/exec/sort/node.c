/*
 * node.c
 *	  Deals rows out to parts, and hands each part up in order.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "storage/spin.h"
#include "utils/memutils.h"
#include "utils/ruleutils.h"

#include "compat.h"
#include "exec/intake.h"
#include "exec/operator.h"
#include "exec/sort/external.h"
#include "exec/sort/node.h"

/* With less, a part of a few rows would not fit beside its memory contexts' own blocks. */
#define MIN_BUDGET (128 * 1024)
#define BUFFER_BYTES_PER_PART (32 * 1024)

typedef struct SortCounters
{
	int64 parts_in_memory;
	int64 parts_external;
	int64 peak_memory;
	int64 disk;
} SortCounters;

/* Followed by the block store's share. */
typedef struct SharedSort
{
	slock_t mutex;
	SortCounters counters; /* the workers' */
} SharedSort;

struct TxSort
{
	TxOperator op;
	TxIntake *intake;
	TxSortSpec spec;
	int nparts;
	bool steered;

	TxBlocks *blocks;
	bool dealt;

	/* The present part. */
	MemoryContext context;
	int part; /* or -1 */
	TxSortTable *table;
	int place;
	TxExternalSort *external; /* begun when its rows are first asked for */

	TxFrame frame;
	MemoryContext frame_context;
	const uint32 *frame_rows;
	int frame_count;
	uint32 first_rows[TX_GROUP_ROWS];

	SharedSort *shared;
	SortCounters counters;
};

enum
{
	PRIVATE_CLAUSES,
	PRIVATE_COLUMNS,
	PRIVATE_NUMBERS
};

static const TxOperatorMethods sort_methods;

void
tx_sort_describe(CustomScan *plan, List *clauses, List *columns, int ngrouped, int nparts,
				 bool first_only)
{
	Assert(nparts == 1 || ngrouped > 0);
	plan->methods = &tx_sort_methods;
	plan->custom_private =
		list_make3(clauses, columns, list_make3_int(ngrouped, nparts, first_only));
}

static List *
private_list(const TxSort *sort, int which)
{
	return list_nth(((CustomScan *) sort->op.css.ss.ps.plan)->custom_private, which);
}

static void
init_spec(TxSort *sort, TupleDesc desc)
{
	TxSortSpec *spec = &sort->spec;

	spec->ncolumns = desc->natts;
	spec->types = palloc(desc->natts * sizeof(TxColumnType));
	for (int i = 0; i < desc->natts; i++)
		spec->types[i] =
			(TxColumnType){TupleDescAttr(desc, i)->attlen, TupleDescAttr(desc, i)->attbyval};
	spec->nkeys = list_length(private_list(sort, PRIVATE_CLAUSES));
	spec->ngrouped = linitial_int(private_list(sort, PRIVATE_NUMBERS));
	spec->key_columns = palloc(spec->nkeys * sizeof(int));
	spec->keys = palloc(spec->nkeys * sizeof(TxSortKey));
	spec->hash_keys = palloc(spec->ngrouped * sizeof(TxHashKey));
	for (int i = 0; i < spec->nkeys; i++)
	{
		SortGroupClause *clause = list_nth(private_list(sort, PRIVATE_CLAUSES), i);
		int column = spec->key_columns[i] = list_nth_int(private_list(sort, PRIVATE_COLUMNS), i);
		Form_pg_attribute attr = TupleDescAttr(desc, column);

		tx_sort_key_init(&spec->keys[i], attr->atttypid, clause->sortop, attr->attcollation,
						 clause->nulls_first);
		if (i < spec->ngrouped)
			tx_hash_key_init(&spec->hash_keys[i], clause->eqop, attr->attcollation, false);
	}
}

static const TxVector *
read_column(TxFrame *frame, int column)
{
	TxSort *sort = frame->owner;
	MemoryContext caller = MemoryContextSwitchTo(sort->frame_context);
	const TxVector *vector =
		tx_sort_table_gather(sort->table, column, sort->frame_rows, sort->frame_count);

	MemoryContextSwitchTo(caller);
	return vector;
}

/* A part has work_mem.  The rows that wait have the rest of what a hash table may take. */
static Size
waiting_budget(void)
{
	return Max(get_hash_memory_limit() - Min(get_hash_memory_limit(), work_mem * (Size) 1024),
			   work_mem * (Size) 1024 / 2);
}

static void
begin_sort(TxOperator *op, int eflags)
{
	TxSort *sort = (TxSort *) op;

	sort->intake = tx_intake_create(op->css.custom_ps != NIL ? linitial(op->css.custom_ps) :
															   outerPlanState(op));
	init_spec(sort, sort->intake->desc);
	sort->nparts = lsecond_int(private_list(sort, PRIVATE_NUMBERS));
	sort->spec.first_only = lthird_int(private_list(sort, PRIVATE_NUMBERS));
	sort->blocks = tx_blocks_create(&op->css.ss.ps, sort->nparts, waiting_budget());
	sort->part = -1;
	sort->context = AllocSetContextCreate(CurrentMemoryContext, "txtable sort", 0,
										  ALLOCSET_DEFAULT_INITSIZE, MIN_BUDGET / 2);
	sort->frame_context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable sorted rows", ALLOCSET_DEFAULT_SIZES);
	tx_frame_init(&sort->frame, sort->spec.ncolumns, read_column, sort);
}

static void
deal_rows(TxSort *sort, TxPartitioner *partitioner)
{
	const TxSortSpec *spec = &sort->spec;
	MemoryContext caller = MemoryContextSwitchTo(sort->intake->scratch);
	const TxVector **columns = palloc(spec->ncolumns * sizeof(TxVector *));
	int count = sort->intake->current.count;
	uint16 *targets = NULL;

	for (int i = 0; i < spec->ncolumns; i++)
		columns[i] = tx_intake_column(sort->intake, i);
	if (sort->nparts > 1)
	{
		uint64 *hashes = palloc0(count * sizeof(uint64));

		for (int i = 0; i < spec->ngrouped; i++)
			tx_hash_vector(&spec->hash_keys[i], columns[spec->key_columns[i]], hashes);
		targets = palloc(count * sizeof(uint16));
		for (int i = 0; i < count; i++)
			targets[i] = (uint64) (uint32) hashes[i] * sort->nparts >> 32;
	}
	tx_partitioner_put(partitioner, columns, targets, count);
	MemoryContextSwitchTo(caller);
}

/* The buffers take the memory that a part will have later. */
static void
deal_input(TxSort *sort)
{
	if (tx_blocks_begin_writing(sort->blocks))
	{
		MemoryContext caller = MemoryContextSwitchTo(sort->context);
		TxPartitioner *partitioner = tx_partitioner_create(
			sort->blocks, sort->nparts, sort->spec.ncolumns, sort->spec.types,
			Min(sort->nparts * (Size) BUFFER_BYTES_PER_PART, work_mem * (Size) 1024));

		MemoryContextSwitchTo(caller);
		while (tx_intake_next(sort->intake, TX_GROUP_ROWS))
			deal_rows(sort, partitioner);
		tx_partitioner_flush(partitioner);
	}
	tx_blocks_end_writing(sort->blocks);
	sort->counters.disk = Max(sort->counters.disk, tx_blocks_peak_disk(sort->blocks));
	sort->dealt = true;
}

static void
drop_part(TxSort *sort)
{
	if (sort->external != NULL)
		tx_external_sort_end(sort->external);
	MemoryContextReset(sort->context);
	sort->external = NULL;
	sort->table = NULL;
	sort->place = 0;
	sort->part = -1;
}

static bool
next_part(TxSort *sort)
{
	SortCounters *counters = &sort->counters;
	MemoryContext caller;

	if (!sort->dealt)
		deal_input(sort);
	drop_part(sort);
	do
		if ((sort->part = tx_blocks_claim(sort->blocks)) < 0)
			return false;
	while (tx_blocks_rows(sort->blocks, sort->part) == 0);

	caller = MemoryContextSwitchTo(sort->context);
	sort->table = tx_sort_table_make(&sort->spec, sort->blocks, sort->part,
									 Max(work_mem * (Size) 1024, MIN_BUDGET));
	MemoryContextSwitchTo(caller);
	counters->peak_memory = Max(counters->peak_memory, (int64) sort->context->mem_allocated +
														   tx_blocks_peak_memory(sort->blocks));
	if (sort->table != NULL)
		tx_blocks_release(sort->blocks, sort->part);
	else
		MemoryContextReset(sort->context);
	counters->parts_in_memory += sort->table != NULL;
	counters->parts_external += sort->table == NULL;
	return true;
}

static bool
fill_from_table(TxSort *sort)
{
	const TxSortTable *table = sort->table;
	int count = 0;

	sort->frame_rows = sort->spec.first_only ? sort->first_rows : table->order + sort->place;
	if (!sort->spec.first_only)
		sort->place += count = Min(table->nrows - sort->place, TX_GROUP_ROWS);
	for (; sort->spec.first_only && sort->place < table->nrows && count < TX_GROUP_ROWS;
		 sort->place++)
	{
		sort->first_rows[count] = table->order[sort->place];
		count += table->shared[sort->place] < sort->spec.ngrouped;
	}
	if ((sort->frame_count = count) > 0)
		tx_frame_fill(&sort->frame, count, 0, NULL);
	return count > 0;
}

static bool
fill_from_external(TxSort *sort)
{
	MemoryContext caller = MemoryContextSwitchTo(sort->context);
	bool found;

	if (sort->external == NULL)
		sort->external =
			tx_external_sort(&sort->spec, sort->intake->desc, private_list(sort, PRIVATE_CLAUSES),
							 sort->blocks, sort->part);
	MemoryContextSwitchTo(sort->frame_context);
	found = tx_external_sort_fill(sort->external, &sort->frame);
	MemoryContextSwitchTo(caller);
	return found;
}

static TxFrame *
next_frame(TxOperator *op)
{
	TxSort *sort = (TxSort *) op;

	MemoryContextReset(sort->frame_context);
	while (sort->part < 0 || !(sort->table != NULL ? fill_from_table : fill_from_external)(sort))
		if (sort->steered || (sort->nparts == 1 && sort->dealt) || !next_part(sort))
			return NULL;
	return &sort->frame;
}

TxSort *
tx_sort_steer(PlanState *node)
{
	TxSort *sort = (TxSort *) tx_operator_of(node, &sort_methods);

	if (sort == NULL)
		elog(ERROR, "a vector sort was expected");
	sort->steered = true;
	return sort;
}

bool
tx_sort_next_part(TxSort *sort, const TxSortTable **table)
{
	Instrumentation *instrument = sort->op.css.ss.ps.instrument;
	bool found;

	if (instrument != NULL)
		InstrStartNode(instrument);
	found = next_part(sort);
	if (instrument != NULL)
		InstrStopNode(instrument, sort->table != NULL ? sort->table->nrows : 0);
	*table = sort->table;
	return found;
}

void
tx_sort_restart(TxSort *sort)
{
	drop_part(sort);
	tx_blocks_reset(sort->blocks);
	sort->dealt = false;
	tx_intake_rescan(sort->intake, NULL);
}

/* A steered sort only passes on which parameters have changed. */
static void
rescan_sort(TxOperator *op)
{
	TxSort *sort = (TxSort *) op;

	if (op->css.ss.ps.chgParam != NULL)
		UpdateChangedParamSet(sort->intake->child, op->css.ss.ps.chgParam);
	if (sort->steered)
		return;

	/* As a Sort does, keep the rows if they will be the same. */
	if (sort->nparts == 1 && sort->table != NULL && sort->intake->child->chgParam == NULL)
		sort->place = 0;
	else
		tx_sort_restart(sort);
}

static void
end_sort(TxOperator *op)
{
	drop_part((TxSort *) op);
	tx_blocks_destroy(((TxSort *) op)->blocks);
}

static void
explain_sort(TxOperator *op, List *ancestors, ExplainState *es)
{
	TxSort *sort = (TxSort *) op;
	CustomScan *plan = (CustomScan *) op->css.ss.ps.plan;
	List *context = set_deparse_context_plan(es->deparse_cxt, &plan->scan.plan, ancestors);
	List *names[2] = {NIL, NIL};

	for (int i = 0; i < sort->spec.nkeys; i++)
	{
		const SortSupportData *order = &sort->spec.keys[i].support;
		TargetEntry *entry = list_nth(plan->custom_scan_tlist, sort->spec.key_columns[i]);
		char *name = deparse_expression((Node *) makeVarFromTargetEntry(INDEX_VAR, entry), context,
										es->verbose || tx_explained_relations(es) > 1, false);
		bool ordered = i >= sort->spec.ngrouped;

		if (ordered)
			name = psprintf("%s%s%s", name, order->ssup_reverse ? " DESC" : "",
							order->ssup_nulls_first == order->ssup_reverse ? "" :
							order->ssup_nulls_first						   ? " NULLS FIRST" :
																			 " NULLS LAST");
		names[ordered] = lappend(names[ordered], name);
	}
	if (names[0] != NIL)
		ExplainPropertyList("Group Key", names[0], es);
	if (names[1] != NIL)
		ExplainPropertyList("Sort Key", names[1], es);
	if (sort->spec.first_only)
		ExplainPropertyBool("First of Each Group", true, es);
	if (!es->analyze)
		return;
	ExplainPropertyInteger("Parts in Memory", NULL, sort->counters.parts_in_memory, es);
	if (sort->counters.parts_external > 0 || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyInteger("Parts Too Large", NULL, sort->counters.parts_external, es);
	ExplainPropertyInteger("Peak Memory Usage", "kB", (sort->counters.peak_memory + 1023) / 1024,
						   es);
	if (sort->counters.disk > 0 || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyInteger("Disk Usage", "kB", (sort->counters.disk + 1023) / 1024, es);
}

static TxSharedBlocks *
shared_blocks(void *shared)
{
	return (TxSharedBlocks *) ((char *) shared + MAXALIGN(sizeof(SharedSort)));
}

static Size
estimate_shared(TxOperator *op, ParallelContext *context)
{
	return MAXALIGN(sizeof(SharedSort)) +
		   tx_blocks_estimate_shared(((TxSort *) op)->nparts, context);
}

static void
initialize_shared(TxOperator *op, ParallelContext *context, void *shared)
{
	TxSort *sort = (TxSort *) op;

	sort->shared = memset(shared, 0, sizeof(SharedSort));
	SpinLockInit(&sort->shared->mutex);
	tx_blocks_initialize_shared(sort->blocks, context, shared_blocks(shared));
}

static void
reinitialize_shared(TxOperator *op, ParallelContext *context, void *shared)
{
	tx_blocks_reinitialize_shared(((TxSort *) op)->blocks);
}

static void
attach_shared(TxOperator *op, void *shared)
{
	((TxSort *) op)->shared = shared;
	tx_blocks_attach_shared(((TxSort *) op)->blocks, shared_blocks(shared));
}

static void
move_counters(SortCounters *to, SortCounters *from)
{
	to->parts_in_memory += from->parts_in_memory;
	to->parts_external += from->parts_external;
	to->peak_memory = Max(to->peak_memory, from->peak_memory);
	to->disk += from->disk;
	*from = (SortCounters){0};
}

static void
shut_down_sort(TxOperator *op)
{
	TxSort *sort = (TxSort *) op;

	if (sort->shared == NULL)
		return;
	SpinLockAcquire(&sort->shared->mutex);
	if (IsParallelWorker())
		move_counters(&sort->shared->counters, &sort->counters);
	else
		move_counters(&sort->counters, &sort->shared->counters);
	SpinLockRelease(&sort->shared->mutex);
	sort->shared = NULL;
	tx_blocks_shut_down(sort->blocks);
}

static const TxOperatorMethods sort_methods = {
	.size = sizeof(TxSort),
	.begin = begin_sort,
	.next = next_frame,
	.rescan = rescan_sort,
	.end = end_sort,
	.explain = explain_sort,
	.estimate_shared = estimate_shared,
	.initialize_shared = initialize_shared,
	.reinitialize_shared = reinitialize_shared,
	.attach_shared = attach_shared,
	.shut_down = shut_down_sort,
};

static Node *
create_sort(CustomScan *plan)
{
	return tx_operator_create(plan, &sort_methods);
}

const CustomScanMethods tx_sort_methods = {TX_SORT_NAME, create_sort};
