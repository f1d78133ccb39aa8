/*
 * build.c
 *	  Stages a join's build side, and goes on from there.
 *
 * Of a process's hash memory, a quarter is for staged rows and a sixteenth for runtime filters.  A
 * table takes the rest, which for a shared one is pooled as in the server's Parallel Hash.
 * In a spill, filters get an eighth, the partitions that stay in memory another, and a table half.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "exec/filter_route.h"
#include "exec/join/build.h"

#define STAGED_BUDGET(build) ((build)->hash_mem / 4)
#define FILTER_BUDGET(build) ((build)->hash_mem / 16)
#define TABLE_BUDGET(build) ((build)->hash_mem - STAGED_BUDGET(build) - FILTER_BUDGET(build))

#define STAGING_BUFFER_BYTES (256 * 1024)

/* Followed by the stores. */
typedef struct TxSharedBuild
{
	TxTableWork work;
	pg_atomic_uint32 readers; /* who have asked to run a plan that is not partial */
	int nprocesses;
	Size store_offsets[TX_NUM_STORES];
	TxColumnSummary summaries[FLEXIBLE_ARRAY_MEMBER]; /* of each column, for each process */
} TxSharedBuild;

static int
count_partitions(const TxBuild *build, TxJoinStore store)
{
	return store == TX_STORE_STAGED ? 1 : tx_join_spill_fanout(build->hash_mem);
}

/* Only a row that needs a partner may be dropped for having none. */
static TxRuntimeFilter *
route_filter(TxBuild *build, int k)
{
	const TxJoinKey *key = &build->side->spec->keys[k];
	PlanState *child = build->probe_side->intake->child;
	TxRuntimeFilter *filter;

	if (build->probe_side->rule == TX_SIDE_PRESERVED || key->nulls != TX_NULL_MATCHES_NOTHING ||
		build->side->keys[k].method == TX_KEY_FUNCTION || child->state->es_epq_active != NULL)
		return NULL;
	filter = tx_filter_create(&build->side->keys[k]);
	return tx_filter_route(filter, child, key->probe_column) ? filter : NULL;
}

TxBuild *
tx_build_create(const TxJoinSide *side, const TxJoinSide *probe_side)
{
	TxBuild *build = palloc(sizeof(TxBuild));

	*build = (TxBuild){side, probe_side, tx_join_table_create(side),
					   .context = CurrentMemoryContext, .hash_mem = get_hash_memory_limit()};
	build->summaries = palloc(side->ncolumns * sizeof(TxColumnSummary));
	for (TxJoinStore store = 0; store < TX_NUM_STORES; store++)
		build->stores[store] =
			tx_blocks_create(side->intake->child, count_partitions(build, store),
							 STAGED_BUDGET(build) / (store == TX_STORE_STAGED ? 1 : 4));
	build->filters = palloc(side->spec->nkeys * sizeof(TxRuntimeFilter *));
	for (int k = 0; k < side->spec->nkeys; k++)
		build->filters[k] = route_filter(build, k);
	return build;
}

static void
read_side(TxBuild *build, TxColumnSummary *summaries)
{
	const TxJoinSide *side = build->side;
	TxIntake *intake = side->intake;
	TxPartitioner *partitioner =
		tx_partitioner_create(build->stores[TX_STORE_STAGED], 1, side->ncolumns, side->types,
							  Min(build->hash_mem / 8, STAGING_BUFFER_BYTES));

	while (tx_intake_next(intake, TX_GROUP_ROWS))
	{
		MemoryContext caller = MemoryContextSwitchTo(intake->scratch);
		const TxVector **columns = palloc(side->ncolumns * sizeof(TxVector *));
		int count = tx_join_side_read(side, &intake->current, columns);

		for (int place = 0; count > 0 && place < side->ncolumns; place++)
			tx_summary_add(&summaries[place], side->types[place], columns[place]);
		if (count > 0)
			tx_partitioner_put(partitioner, columns, NULL, count);
		MemoryContextSwitchTo(caller);
	}
	tx_partitioner_flush(partitioner);
	tx_partitioner_destroy(partitioner);
}

static void
stage(TxBuild *build)
{
	TxSharedBuild *shared = build->shared;
	int ncolumns = build->side->ncolumns;

	memset(build->summaries, 0, ncolumns * sizeof(TxColumnSummary));
	if (tx_blocks_begin_writing(build->stores[TX_STORE_STAGED]))
	{
		if (shared == NULL)
			read_side(build, build->summaries);
		else if (build->side->spec->mode == TX_BUILD_SHARED ||
				 pg_atomic_fetch_add_u32(&shared->readers, 1) == 0)
			read_side(build, shared->summaries + (Size) (ParallelWorkerNumber + 1) * ncolumns);
	}
	tx_blocks_end_writing(build->stores[TX_STORE_STAGED]);
	for (int i = 0; shared != NULL && i < shared->nprocesses * ncolumns; i++)
		tx_summary_merge(&build->summaries[i % ncolumns], &shared->summaries[i]);
}

static void
add_keys_of_table(TxBuild *build, TxRuntimeFilter *filter, int place)
{
	TxJoinTable *table = build->table;

	for (uint32 row = 1; row <= table->nrows; row += TX_GROUP_ROWS)
	{
		CHECK_FOR_INTERRUPTS();
		tx_filter_add(filter, tx_join_column_run(&table->columns[place], row,
												 Min(table->nrows + 1 - row, TX_GROUP_ROWS)));
		MemoryContextReset(table->scratch);
	}
}

static void
add_staged_keys(TxBuild *build, TxRuntimeFilter *filter, int place)
{
	const TxJoinSide *side = build->side;
	const void *block;
	Size size;

	tx_blocks_open(build->stores[TX_STORE_STAGED], 0);
	while ((block = tx_blocks_next(build->stores[TX_STORE_STAGED], &size)) != NULL)
	{
		const TxVector **columns = palloc(side->ncolumns * sizeof(TxVector *));

		tx_block_unpack(block, side->ncolumns, side->types, columns);
		tx_filter_add(filter, columns[place]);
		MemoryContextReset(build->table->scratch);
	}
}

/* Each process makes its own. */
static void
make_filters(TxBuild *build, int64 nrows, bool from_table)
{
	const TxJoinIndex *index = &build->table->index;
	MemoryContext caller = MemoryContextSwitchTo(build->table->scratch);
	int nkeys = build->side->spec->nkeys;

	for (int k = 0; k < nkeys; k++)
	{
		TxRuntimeFilter *filter = build->filters[k];
		int place = build->side->key_places[k];

		if (filter == NULL)
			continue;
		if (tx_filter_begin(filter, nrows, build->summaries[place].min, build->summaries[place].max,
							from_table && index->direct ? index->bits : NULL,
							FILTER_BUDGET(build) * (from_table ? 1 : 2) / nkeys))
			(from_table ? add_keys_of_table : add_staged_keys)(build, filter, place);
		tx_filter_finish(filter);
	}
	MemoryContextSwitchTo(caller);
}

/* False if the others have finished probing. */
static bool
fill_table(TxBuild *build)
{
	TxBlocks *staged = build->stores[TX_STORE_STAGED];
	TxSharedBuild *shared = build->shared;
	int phase;

	tx_blocks_open_share(staged, 0);
	if (shared == NULL)
	{
		tx_join_table_fill(build->table, staged, PG_INT64_MAX);
		tx_blocks_reset(staged);
		return true;
	}
	phase = tx_join_table_fill_shared(build->table, staged, &shared->work, build->area);
	if (phase > TX_TABLE_READY || build->side->rule != TX_SIDE_PRESERVED)
		BarrierDetach(&shared->work.barrier);
	return phase == TX_TABLE_READY;
}

bool
tx_build_leave(TxBuild *build)
{
	Assert(build->spill == NULL && build->side->rule == TX_SIDE_PRESERVED);
	return build->shared == NULL || BarrierArriveAndDetachExceptLast(&build->shared->work.barrier);
}

/* Shared staged rows must stay, for the filters of a process that comes late. */
static void
spill(TxBuild *build, int nprocesses)
{
	TxBlocks *staged = build->stores[TX_STORE_STAGED];

	make_filters(build, tx_blocks_rows(staged, 0), false);
	build->spill =
		tx_join_spill_begin(build->probe_side, build->table, build->summaries, build->hash_mem);
	if (!tx_join_spill_build(build->spill, staged, build->stores[TX_STORE_BUILD], nprocesses) &&
		build->shared == NULL)
		tx_blocks_reset(staged);
	tx_join_spill_probe(build->spill, build->stores[TX_STORE_PROBE]);
}

bool
tx_build_run(TxBuild *build)
{
	MemoryContext caller = MemoryContextSwitchTo(build->context);
	TxBlocks *staged = build->stores[TX_STORE_STAGED];
	int nprocesses = build->shared != NULL ? build->shared->nprocesses : 1;
	bool has_work = true;
	int64 nrows;

	stage(build);
	nrows = tx_blocks_rows(staged, 0);
	if (nrows == 0 && build->probe_side->rule != TX_SIDE_PRESERVED)
		has_work = false;
	else if (!tx_join_table_plan(build->table, build->summaries, nrows, tx_blocks_bytes(staged, 0),
								 Min(TABLE_BUDGET(build), MaxAllocHugeSize / nprocesses) *
									 nprocesses))
		spill(build, nprocesses);
	else if ((has_work = fill_table(build)))
		make_filters(build, nrows, true);
	MemoryContextSwitchTo(caller);
	return has_work;
}

void
tx_build_reset(TxBuild *build)
{
	for (int k = 0; k < build->side->spec->nkeys; k++)
		if (build->filters[k] != NULL)
			tx_filter_withdraw(build->filters[k]);
	if (build->spill != NULL)
		tx_join_spill_end(build->spill);
	build->spill = NULL;
	tx_join_table_reset(build->table);
	for (TxJoinStore store = 0; store < TX_NUM_STORES; store++)
		tx_blocks_reset(build->stores[store]);
}

int64
tx_build_disk(const TxBuild *build)
{
	int64 bytes = build->spill != NULL ? tx_join_spill_disk(build->spill) : 0;

	for (TxJoinStore store = 0; store < TX_NUM_STORES; store++)
		bytes += tx_blocks_peak_disk(build->stores[store]);
	return bytes;
}

static Size
summary_bytes(const TxBuild *build, int nprocesses)
{
	return (Size) nprocesses * build->side->ncolumns * sizeof(TxColumnSummary);
}

static Size
store_offset(const TxBuild *build, ParallelContext *context, TxJoinStore store)
{
	Size offset =
		MAXALIGN(offsetof(TxSharedBuild, summaries) + summary_bytes(build, context->nworkers + 1));

	for (TxJoinStore before = 0; before < store; before++)
		offset += tx_blocks_estimate_shared(count_partitions(build, before), context);
	return offset;
}

Size
tx_build_estimate_shared(TxBuild *build, ParallelContext *context)
{
	return store_offset(build, context, TX_NUM_STORES);
}

static void
clear_shared(TxBuild *build)
{
	tx_table_work_init(&build->shared->work);
	pg_atomic_init_u32(&build->shared->readers, 0);
	memset(build->shared->summaries, 0, summary_bytes(build, build->shared->nprocesses));
}

static TxSharedBlocks *
shared_store(TxBuild *build, TxJoinStore store)
{
	return (TxSharedBlocks *) ((char *) build->shared + build->shared->store_offsets[store]);
}

void
tx_build_initialize_shared(TxBuild *build, ParallelContext *context, void *memory)
{
	/* With no segment there are no workers either. */
	if (context->seg == NULL)
		return;
	build->shared = memory;
	build->area = build->side->intake->child->state->es_query_dsa;
	build->shared->nprocesses = context->nworkers + 1;
	clear_shared(build);
	for (TxJoinStore store = 0; store < TX_NUM_STORES; store++)
	{
		build->shared->store_offsets[store] = store_offset(build, context, store);
		tx_blocks_initialize_shared(build->stores[store], context, shared_store(build, store));
	}
}

void
tx_build_reinitialize_shared(TxBuild *build)
{
	if (build->shared == NULL)
		return;
	tx_build_reset(build);
	if (DsaPointerIsValid(build->shared->work.memory))
		dsa_free(build->area, build->shared->work.memory);
	clear_shared(build);
	for (TxJoinStore store = 0; store < TX_NUM_STORES; store++)
		tx_blocks_reinitialize_shared(build->stores[store]);
}

void
tx_build_attach_shared(TxBuild *build, void *memory)
{
	build->shared = memory;
	build->area = build->side->intake->child->state->es_query_dsa;
	for (TxJoinStore store = 0; store < TX_NUM_STORES; store++)
		tx_blocks_attach_shared(build->stores[store], shared_store(build, store));
}

void
tx_build_shut_down(TxBuild *build)
{
	if (build->shared == NULL)
		return;
	tx_build_reset(build);
	for (TxJoinStore store = 0; store < TX_NUM_STORES; store++)
		tx_blocks_shut_down(build->stores[store]);
	build->shared = NULL;
}
