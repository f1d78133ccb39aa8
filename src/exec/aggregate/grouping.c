/*
 * grouping.c
 *	  Moves what a table cannot keep into partitions, and reads them back.
 *
 * If states can be merged, a full table is emptied into the partitions.  Otherwise it keeps the
 * groups that it has, and the rows of all others go there.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "port/pg_bitutils.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "exec/aggregate/grouping.h"
#include "exec/aggregate/pacing.h"
#include "vector/dense.h"

#define MIN_BITS 2
#define MAX_BITS 7

/* The table's slots use the other half of a hash. */
#define PARTITION_BITS 32

/* After a flush the next table may well be smaller; if not, its slots grow. */
#define MAX_EXPECTED_GROUPS (32 * 1024)

/* The memory that makes one more partition worth its smaller blocks, of states or of rows. */
#define STATES_PER_PARTITION (16 * 1024)
#define ROWS_PER_PARTITION (128 * 1024)

/* With less than this, most blocks go to files anyway, and the table is the better use. */
#define AMPLE_BUDGET (64 * 1024 * 1024)

/*
 * One kind of record in the partitions: the table's columns, then either all states or the
 * arguments of one feed.  A last stream of rows has no feed.  Each partition of the hash has a
 * partition of the store for each stream.
 */
typedef struct Stream
{
	int ncolumns;
	TxColumnType *types;
	TxPartitioner *partitioner; /* while overflowing */
} Stream;

static inline bool
moves_states(const TxGrouping *grouping)
{
	return grouping->table->recipe->mergeable;
}

/* As a last column. */
static inline bool
moves_hashes(const TxGrouping *grouping)
{
	return !grouping->table->keys->hashes_are_cheap;
}

static inline int
store_size(const TxGrouping *grouping)
{
	return grouping->nstreams << grouping->bits;
}

TxGrouping *
tx_grouping_create(List *columns, List *equalities, const TxAggRecipe *recipe, PlanState *parent,
				   Size budget)
{
	TxGrouping *grouping = palloc0(sizeof(TxGrouping));
	Size blocks = budget >= AMPLE_BUDGET ? budget / 2 : budget / 4;
	Size per_partition = STATES_PER_PARTITION;

	grouping->parent = parent;
	grouping->context = CurrentMemoryContext;
	grouping->table = tx_agg_table_create(columns, equalities, recipe, parent, budget - blocks);
	grouping->block_budget = blocks;
	grouping->nstreams = 1;
	if (!recipe->mergeable)
	{
		/* The other half is for rows that wait for their blocks. */
		grouping->block_budget /= 2;
		grouping->nstreams = list_length(recipe->feeds) + 1;
		per_partition = ROWS_PER_PARTITION * list_length(recipe->feeds);
	}
	if (equalities != NIL)
		grouping->bits =
			Max(MIN_BITS, Min(pg_leftmost_one_pos64(budget / per_partition + 1), MAX_BITS));
	return grouping;
}

static void
describe_stream(const TxGrouping *grouping, int number, Stream *stream)
{
	const TxAggTable *table = grouping->table;
	List *feeds = table->recipe->feeds;
	List *args = moves_states(grouping) || number == list_length(feeds) ?
					 NIL :
					 ((TxAggFeed *) list_nth(feeds, number))->args;
	int count = table->keys->ncolumns;
	TxColumnType *types =
		palloc((count + table->naccumulators + list_length(args) + 1) * sizeof(TxColumnType));
	ListCell *cell;

	memcpy(types, table->keys->types, count * sizeof(TxColumnType));
	for (int i = 0; moves_states(grouping) && i < table->naccumulators; i++)
		types[count++] = table->accumulators[i].exported;
	foreach(cell, args)
	{
		get_typlenbyval(exprType(lfirst(cell)), &types[count].typlen, &types[count].typbyval);
		count++;
	}
	if (moves_hashes(grouping))
		types[count++] = (TxColumnType){sizeof(uint64), true};
	*stream = (Stream){count, types};
}

/* Most aggregates need none of this. */
static void
prepare_for_partitions(TxGrouping *grouping)
{
	MemoryContext caller;

	if (grouping->first != NULL)
		return;
	caller = MemoryContextSwitchTo(grouping->context);
	grouping->first =
		tx_blocks_create(grouping->parent, store_size(grouping), grouping->block_budget);
	grouping->scratch =
		AllocSetContextCreate(grouping->context, "txtable partition", 0,
							  ALLOCSET_DEFAULT_INITSIZE * 16, ALLOCSET_DEFAULT_INITSIZE * 16);
	grouping->streams = palloc(grouping->nstreams * sizeof(Stream));
	for (int i = 0; i < grouping->nstreams; i++)
		describe_stream(grouping, i, &grouping->streams[i]);
	MemoryContextSwitchTo(caller);
}

/* Sharing */

Size
tx_grouping_estimate_shared(TxGrouping *grouping, ParallelContext *context)
{
	return tx_blocks_estimate_shared(store_size(grouping), context);
}

void
tx_grouping_initialize_shared(TxGrouping *grouping, ParallelContext *context, void *shared)
{
	prepare_for_partitions(grouping);
	tx_blocks_initialize_shared(grouping->first, context, shared);
	grouping->shared = context->seg != NULL;
}

void
tx_grouping_reinitialize_shared(TxGrouping *grouping)
{
	tx_grouping_reset(grouping);
	tx_blocks_reinitialize_shared(grouping->first);
}

void
tx_grouping_attach_shared(TxGrouping *grouping, void *shared)
{
	prepare_for_partitions(grouping);
	tx_blocks_attach_shared(grouping->first, shared);
	grouping->shared = true;
}

void
tx_grouping_shut_down(TxGrouping *grouping)
{
	if (!grouping->shared)
		return;
	tx_grouping_reset(grouping);
	tx_blocks_shut_down(grouping->first);
	grouping->shared = false;
}

/* Writing partitions */

static bool
can_divide(const TxGrouping *grouping)
{
	return grouping->bits > 0 &&
		   (list_length(grouping->stores) + 1) * grouping->bits <= PARTITION_BITS;
}

/* Each level of partitions takes the next bits from the top. */
typedef struct Divider
{
	int shift;
	uint32 mask;
} Divider;

static Divider
divider_of(const TxGrouping *grouping)
{
	return (Divider){64 - Max((list_length(grouping->stores) + 1) * grouping->bits, 1),
					 (1 << grouping->bits) - 1};
}

static inline uint32
partition_of(Divider divider, uint64 hash)
{
	return (uint32) (hash >> divider.shift) & divider.mask;
}

static bool
begin_overflow(TxGrouping *grouping)
{
	MemoryContext caller = MemoryContextSwitchTo(grouping->context);
	int size = store_size(grouping);

	prepare_for_partitions(grouping);
	grouping->overflow =
		grouping->stores == NIL ? grouping->first : tx_blocks_create(grouping->parent, size, 0);
	for (int i = 0; i < grouping->nstreams; i++)
	{
		Stream *stream = &grouping->streams[i];

		/* States come sorted by partition, and so need only one buffer. */
		stream->partitioner = tx_partitioner_create(
			grouping->overflow, moves_states(grouping) ? 1 : size, stream->ncolumns, stream->types,
			moves_states(grouping) ? Min(grouping->block_budget, 1024 * 1024) :
									 grouping->block_budget);
	}
	MemoryContextSwitchTo(caller);
	return tx_blocks_begin_writing(grouping->overflow);
}

static void
drop_partitioners(TxGrouping *grouping)
{
	for (int i = 0; i < grouping->nstreams; i++)
		tx_partitioner_destroy(grouping->streams[i].partitioner);
	grouping->overflow = NULL;
}

static void
end_overflow(TxGrouping *grouping)
{
	MemoryContext caller = MemoryContextSwitchTo(grouping->context);
	TxBlocks *store = grouping->overflow;

	for (int i = 0; i < grouping->nstreams; i++)
		tx_partitioner_flush(grouping->streams[i].partitioner);
	drop_partitioners(grouping);
	grouping->stores = lappend(grouping->stores, store);
	tx_blocks_end_writing(store);
	grouping->disk += tx_blocks_peak_disk(store);
	grouping->peak_disk = Max(grouping->peak_disk, grouping->disk);
	MemoryContextSwitchTo(caller);
}

static void
write_states(TxGrouping *grouping, int partition, const uint32 *groups, int count)
{
	Stream *stream = &grouping->streams[0];
	const TxVector **columns = palloc(stream->ncolumns * sizeof(TxVector *));

	CHECK_FOR_INTERRUPTS();
	tx_agg_table_export(grouping->table, groups, count, columns);
	if (moves_hashes(grouping))
	{
		TxVector *hashes = tx_vector_create(count);

		for (int i = 0; i < count; i++)
			hashes->values[i] = UInt64GetDatum(grouping->table->keys->hashes[groups[i]]);
		columns[stream->ncolumns - 1] = hashes;
	}
	tx_partitioner_put_all(stream->partitioner, columns, partition, count);
}

/* The table must be reset afterwards. */
static void
write_table(TxGrouping *grouping)
{
	const uint64 *hashes = grouping->table->keys->hashes;
	uint32 ngroups = grouping->table->keys->ngroups;
	uint32 *order = tx_group_keys_scratch(grouping->table->keys);
	Divider divider = divider_of(grouping);
	uint32 ends[(1 << MAX_BITS) + 1] = {0};
	MemoryContext context;
	MemoryContext caller;
	uint32 start = 0;

	if (grouping->overflow == NULL)
		begin_overflow(grouping);
	for (uint32 group = 0; group < ngroups; group++)
		ends[partition_of(divider, hashes[group]) + 1]++;
	for (int i = 1; i <= divider.mask; i++)
		ends[i] += ends[i - 1];
	for (uint32 group = 0; group < ngroups; group++)
		order[ends[partition_of(divider, hashes[group])]++] = group;

	context = AllocSetContextCreate(CurrentMemoryContext, "txtable exported groups", 0,
									ALLOCSET_DEFAULT_INITSIZE * 8, ALLOCSET_DEFAULT_INITSIZE * 8);
	caller = MemoryContextSwitchTo(context);
	for (int partition = 0; partition <= divider.mask; partition++)
		while (start < ends[partition])
		{
			int count = Min(ends[partition] - start, TX_GROUP_ROWS);

			write_states(grouping, partition, order + start, count);
			MemoryContextReset(context);
			start += count;
		}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/* Filling the table */

/* For a table whose states can move. */
static void
make_room(TxGrouping *grouping, int count)
{
	TxAggTable *table = grouping->table;
	bool paced = grouping->stores == NIL && !table->recipe->calls;
	uint32 ngroups = table->keys->ngroups;

	if ((paced && can_divide(grouping) && tx_pacing_wants_flush(grouping->pacing, table)) ||
		!tx_agg_table_reserve(table, count, !can_divide(grouping)))
	{
		bool appending = paced && tx_pacing_flushed(grouping->pacing, table);

		write_table(grouping);
		tx_agg_table_reset(table, appending ? 0 : Min(ngroups, MAX_EXPECTED_GROUPS));
		tx_agg_table_reserve(table, count, true);
		table->keys->appending = appending;
	}
	grouping->pacing->rows += count;
}

static const TxVector **
take_columns(const TxVector *const *columns, int ncolumns, const uint16 *positions, int count)
{
	const TxVector **taken = palloc((ncolumns + 1) * sizeof(TxVector *));

	for (int i = 0; i < ncolumns; i++)
		taken[i] = positions != NULL ? tx_vector_take(columns[i], positions, count) : columns[i];
	return taken;
}

static void
feed_record(TxGrouping *grouping, int stream, const TxVector **record, const TxGroupIds *ids)
{
	TxFeedRows rows = {stream, ids->count, .args = record + grouping->table->keys->ncolumns};

	tx_agg_table_feed(grouping->table, ids, &rows);
}

/* Feeds the rows whose groups the table has.  Lists the others, and returns how many there are. */
static int
feed_known_rows(TxGrouping *grouping, int stream, const TxVector **record, const uint64 *hashes,
				int count, uint16 *others)
{
	TxGroupKeys *keys = grouping->table->keys;
	uint32 *ids = tx_group_keys_look_up(keys, record, hashes, count);
	uint16 *known = palloc(count * sizeof(uint16));
	int nfields = grouping->streams[stream].ncolumns - moves_hashes(grouping);
	int nknown = 0;

	for (int i = 0; i < count; i++)
	{
		bool found = ids[i] != TX_GROUP_UNKNOWN;

		known[nknown] = others[i - nknown] = i;
		ids[nknown] = ids[i];
		nknown += found;
	}
	if (nknown > 0)
		feed_record(grouping, stream, take_columns(record, nfields, known, nknown),
					&(TxGroupIds){nknown, keys->ngroups, ids});
	return count - nknown;
}

/* For a table that takes no more groups.  `record` has room for the column of hashes. */
static void
divert_rows(TxGrouping *grouping, int number, const TxVector **record, const uint64 *hashes,
			int count)
{
	Stream *stream = &grouping->streams[number];
	Divider divider = divider_of(grouping);
	uint16 *targets = palloc(count * sizeof(uint16));
	uint16 *others = NULL;

	if (moves_hashes(grouping))
	{
		TxVector *vector = tx_vector_create(count);

		memcpy(vector->values, hashes, count * sizeof(uint64));
		record[stream->ncolumns - 1] = vector;
	}
	if (grouping->table->keys->ngroups > 0)
	{
		others = palloc(count * sizeof(uint16));
		count = feed_known_rows(grouping, number, record, hashes, count, others);
	}
	for (int i = 0; i < count; i++)
		targets[i] =
			partition_of(divider, hashes[others != NULL ? others[i] : i]) * grouping->nstreams +
			number;
	if (count > 0)
		tx_partitioner_put(stream->partitioner,
						   take_columns(record, stream->ncolumns, others, count), targets, count);
}

/* For a table whose states cannot move.  Once it has refused, it takes no more groups. */
static bool
takes_groups(TxGrouping *grouping, int count)
{
	if (grouping->overflow == NULL &&
		!tx_agg_table_reserve(grouping->table, count, !can_divide(grouping)))
		begin_overflow(grouping);
	return grouping->overflow == NULL;
}

static void
divert_feed(TxGrouping *grouping, const TxVector *const *columns, TxFeedRows *rows)
{
	TxGroupKeys *keys = grouping->table->keys;
	int ncolumns = grouping->streams[rows->feed].ncolumns;
	const TxVector **record =
		repalloc(take_columns(columns, keys->ncolumns, rows->positions, rows->count),
				 ncolumns * sizeof(TxVector *));

	for (int i = keys->ncolumns; i < ncolumns - moves_hashes(grouping); i++)
		record[i] = tx_feed_argument(rows, i - keys->ncolumns);
	divert_rows(grouping, rows->feed, record, tx_group_keys_hash(keys, record, rows->count),
				rows->count);
}

bool
tx_grouping_begin_input(TxGrouping *grouping)
{
	Assert(grouping->stores == NIL && grouping->table->keys->ngroups == 0);
	if (grouping->pacing == NULL)
		grouping->pacing = MemoryContextAlloc(grouping->context, sizeof(TxPacing));
	tx_pacing_start(grouping->pacing, grouping->shared);
	return !grouping->shared || begin_overflow(grouping);
}

void
tx_grouping_add(TxGrouping *grouping, const TxVector *const *columns, int count, TxFeedRows *feeds,
				int nfeeds)
{
	TxGroupIds ids;

	if (moves_states(grouping))
		make_room(grouping, count);
	else if (!takes_groups(grouping, count))
	{
		for (int i = 0; i < nfeeds; i++)
			divert_feed(grouping, columns, &feeds[i]);
		if (nfeeds == 0 || feeds[0].count < count)
			divert_feed(grouping, columns, &(TxFeedRows){grouping->nstreams - 1, count});
		return;
	}
	ids = tx_agg_table_find(grouping->table, columns, NULL, count);
	for (int i = 0; i < nfeeds; i++)
		tx_agg_table_feed(grouping->table, &ids, &feeds[i]);
}

void
tx_grouping_merge(TxGrouping *grouping, const TxVector *const *exported, int count)
{
	make_room(grouping, count);
	tx_agg_table_merge(grouping->table, exported, NULL, count);
}

/* Afterwards the table's groups are complete, if it has any. */
static void
end_pass(TxGrouping *grouping)
{
	if (grouping->overflow == NULL)
		return;
	if (moves_states(grouping))
	{
		write_table(grouping);
		tx_agg_table_reset(grouping->table, 0);
	}
	end_overflow(grouping);
}

void
tx_grouping_end_input(TxGrouping *grouping)
{
	end_pass(grouping);
	grouping->complete = grouping->table->keys->ngroups > 0;
}

/* Reading partitions */

static void
add_records(TxGrouping *grouping, int stream, const TxVector **record, int count)
{
	TxAggTable *table = grouping->table;
	const uint64 *hashes =
		moves_hashes(grouping) ?
			(const uint64 *) record[grouping->streams[stream].ncolumns - 1]->values :
			tx_group_keys_hash(table->keys, record, count);

	if (moves_states(grouping))
	{
		make_room(grouping, count);
		tx_agg_table_merge(table, record, hashes, count);
	}
	else if (takes_groups(grouping, count))
	{
		TxGroupIds ids = tx_agg_table_find(table, record, hashes, count);

		feed_record(grouping, stream, record, &ids);
	}
	else
		divert_rows(grouping, stream, record, hashes, count);
}

static void
read_block(TxGrouping *grouping, int number, const void *block)
{
	const Stream *stream = &grouping->streams[number];
	const TxVector **whole = palloc(stream->ncolumns * sizeof(TxVector *));
	const TxVector **part = palloc(stream->ncolumns * sizeof(TxVector *));
	int nrows = tx_block_unpack(block, stream->ncolumns, stream->types, whole);

	for (int first = 0, count; first < nrows; first += count)
	{
		count = Min(nrows - first, grouping->table->step);
		for (int i = 0; i < stream->ncolumns; i++)
			part[i] = count < nrows ? tx_vector_run(whole[i], first, count) : whole[i];
		add_records(grouping, number, part, count);
	}
}

/* `first` is its first stream's partition of the store. */
static void
read_partition(TxGrouping *grouping, TxBlocks *store, int first)
{
	MemoryContext caller = MemoryContextSwitchTo(grouping->scratch);
	const void *block;
	Size size;

	for (int stream = 0; stream < grouping->nstreams; stream++)
	{
		tx_blocks_open(store, first + stream);
		while ((block = tx_blocks_next(store, &size)) != NULL)
		{
			read_block(grouping, stream, block);
			MemoryContextReset(grouping->scratch);
		}
		tx_blocks_release(store, first + stream);
	}
	MemoryContextSwitchTo(caller);
}

static void
drop_store(TxGrouping *grouping, TxBlocks *store)
{
	grouping->disk -= tx_blocks_peak_disk(store);
	if (store == grouping->first)
		tx_blocks_reset(store);
	else
		tx_blocks_destroy(store);
}

/* Small partitions share the table, so that the frames that come of it are not tiny. */
static void
fill_from_store(TxGrouping *grouping)
{
	TxBlocks *store = llast(grouping->stores);
	TxAggTable *table = grouping->table;
	int64 rows = 0;

	do
	{
		int partition = tx_blocks_claim(store);

		if (partition < 0)
		{
			drop_store(grouping, store);
			grouping->stores = list_delete_last(grouping->stores);
			return;
		}
		if (partition % grouping->nstreams != 0)
			continue;
		for (int i = 0; i < grouping->nstreams; i++)
			rows += tx_blocks_rows(store, partition + i);
		if (table->keys->ngroups == 0 && rows > 0)
			tx_agg_table_reset(table, rows);
		read_partition(grouping, store, partition);
	} while (grouping->overflow == NULL && rows < TX_GROUP_ROWS);
	end_pass(grouping);
}

bool
tx_grouping_next(TxGrouping *grouping)
{
	if (!grouping->complete)
		tx_agg_table_reset(grouping->table, 0);
	grouping->complete = false;
	while (grouping->table->keys->ngroups == 0 && grouping->stores != NIL)
		fill_from_store(grouping);
	return grouping->table->keys->ngroups > 0;
}

void
tx_grouping_reset(TxGrouping *grouping)
{
	ListCell *cell;

	if (grouping->overflow != NULL)
	{
		drop_store(grouping, grouping->overflow);
		drop_partitioners(grouping);
	}
	foreach(cell, grouping->stores)
		drop_store(grouping, lfirst(cell));
	list_free(grouping->stores);
	grouping->stores = NIL;
	grouping->disk = 0;
	grouping->complete = false;
	tx_agg_table_reset(grouping->table, 0);
}

Size
tx_grouping_peak_memory(const TxGrouping *grouping)
{
	return grouping->table->peak_bytes +
		   (grouping->first != NULL ? tx_blocks_peak_memory(grouping->first) : 0);
}
