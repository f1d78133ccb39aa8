/*
 * spill.c
 *	  Partitions both sides of a join, and walks the partitions.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "exec/join/spill.h"

#define MIN_FANOUT 4
#define MAX_FANOUT 256

/* Rows that wait for a block take a quarter of the memory, and a table half. */
#define BUFFER_BYTES_PER_PARTITION (32 * 1024)
#define TABLE_BUDGET(spill) ((spill)->hash_mem / 2)

/* Once rows are dealt out anyway, smaller tables cost nothing more, and stay in the cache. */
#define GOOD_TABLE_BYTES (1024 * 1024)

/* A partition with more of the rows that were dealt out has too few keys to be split further. */
#define MAX_SHARE 0.9

typedef struct Level
{
	TxBlocks *build;
	TxBlocks *probe;
	int fanout;
	int64 build_rows;
	int depth;
	struct Level *parent;
} Level;

struct TxJoinSpill
{
	MemoryContext context;
	MemoryContext scratch;
	const TxJoinSide *probe_side;
	TxJoinTable *table;
	const TxColumnSummary *summaries;
	Size hash_mem;
	int nkeys; /* that choose a row's partition */
	bool nothing_comes_out;

	/*
	 * Set if those include keys whose NULL matches all, which the build side must then be free of.
	 * Probe rows with such a NULL go to the first partition, and meet all of these build rows.
	 */
	TxBlocks *staged;
	int64 batches;
	int64 disk;

	Level *level;
	int partition;	  /* of the level; or -1 */
	TxBlocks *source; /* of the partition's build rows */
	int64 blocks_loaded;
	int64 rows_left; /* of the partition's build rows, after those in the table */

	TxFrame frame;

	/* If the partition takes several tables: for each probe row, whether it has found a match. */
	uint8 *history;
	int64 first_input; /* where the frame's rows are in that */
	int ninputs;
	bool flags[TX_GROUP_ROWS];
};

int
tx_join_spill_fanout(Size hash_mem)
{
	return (int) Max(MIN_FANOUT, Min(hash_mem / 4 / BUFFER_BYTES_PER_PARTITION, MAX_FANOUT));
}

static void
choose_keys(TxJoinSpill *spill, TxBlocks *staged)
{
	const TxJoinSide *side = spill->table->side;
	const TxJoinSpec *spec = side->spec;
	bool has_nulls = false;

	for (int k = side->nexact; k < spec->nkeys; k++)
		has_nulls |= spill->summaries[side->key_places[k]].has_nulls;
	spill->nkeys = has_nulls ? side->nexact : spec->nkeys;
	spill->staged = spill->nkeys > side->nexact ? staged : NULL;
	spill->nothing_comes_out = has_nulls && spec->nkeys == 1 && spec->match_clauses == NIL;
}

TxJoinSpill *
tx_join_spill_begin(const TxJoinSide *probe_side, TxJoinTable *table,
					const TxColumnSummary *summaries, Size hash_mem)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable join spill", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TxJoinSpill *spill = palloc(sizeof(TxJoinSpill));

	*spill = (TxJoinSpill){context, NULL, probe_side, table, summaries, hash_mem, .partition = -1};
	spill->scratch = AllocSetContextCreate(context, "txtable join block", ALLOCSET_DEFAULT_SIZES);
	tx_frame_init(&spill->frame, probe_side->intake->desc->natts, NULL, NULL);
	MemoryContextSwitchTo(caller);
	return spill;
}

/* For the rows of the table that has been planned. */
static void
push_level(TxJoinSpill *spill, int64 build_rows, int least_fanout)
{
	Level *level = MemoryContextAllocZero(spill->context, sizeof(Level));
	Size wanted = spill->table->bytes / Min(TABLE_BUDGET(spill) / 2, GOOD_TABLE_BYTES) + 1;

	level->fanout = (int) Min(Max(wanted, least_fanout), tx_join_spill_fanout(spill->hash_mem));
	level->build_rows = build_rows;
	level->parent = spill->level;
	level->depth = spill->level != NULL ? spill->level->depth + 1 : 0;
	spill->level = level;
	spill->batches += level->fanout - (level->parent != NULL);
}

static void
pop_level(TxJoinSpill *spill)
{
	Level *level = spill->level;

	spill->level = level->parent;
	if (level->parent != NULL)
	{
		tx_blocks_destroy(level->build);
		tx_blocks_destroy(level->probe);
	}
	pfree(level);
}

static void
deal_rows(TxJoinSpill *spill, const TxJoinSide *side, TxPartitioner *partitioner,
		  const TxVector **columns, int count)
{
	const Level *level = spill->level;
	int first = spill->staged != NULL && level->parent == NULL;
	uint16 targets[TX_GROUP_ROWS];
	const bool *has_null;
	const uint64 *hashes;

	if (count == 0)
		return;
	hashes = tx_join_side_hash(side, columns, spill->nkeys, count);

	/* Each level mixes the hash anew, so that the table and other levels find no pattern in it. */
	for (int i = 0; i < count; i++)
		targets[i] =
			first + ((tx_hash_mix(level->depth, hashes[i]) >> 32) * (level->fanout - first) >> 32);
	has_null = first > 0 ? tx_join_side_nulls(side, columns, TX_NULL_MATCHES_ALL, count) : NULL;
	for (int i = 0; has_null != NULL && i < count; i++)
		targets[i] = has_null[i] ? 0 : targets[i];
	tx_partitioner_put(partitioner, columns, targets, count);
}

/* The probe rows that can matter; false at their end. */
static bool
read_probe_rows(TxJoinSpill *spill, const TxVector **columns, int *count)
{
	const TxJoinSide *side = spill->probe_side;

	if (spill->nothing_comes_out || !tx_intake_next(side->intake, TX_GROUP_ROWS))
		return false;
	*count = tx_join_side_read(side, &side->intake->current, columns);
	return true;
}

static bool
read_block(TxBlocks *from, const TxJoinSide *side, const TxVector **columns, int *count)
{
	Size size;
	const void *block = tx_blocks_next(from, &size);

	if (block != NULL)
		*count = tx_block_unpack(block, side->ncolumns, side->types, columns);
	return block != NULL;
}

/* Deals out the open partition of `from`, or without that the probe side itself. */
static void
deal_side(TxJoinSpill *spill, const TxJoinSide *side, TxBlocks *from, TxBlocks *to)
{
	MemoryContext caller = MemoryContextSwitchTo(spill->context);
	int fanout = spill->level->fanout;
	TxPartitioner *partitioner =
		tx_partitioner_create(to, fanout, side->ncolumns, side->types,
							  Min(spill->hash_mem / 4, fanout * 4 * BUFFER_BYTES_PER_PARTITION));
	const TxVector **columns = palloc(side->ncolumns * sizeof(TxVector *));
	int count;

	MemoryContextSwitchTo(spill->scratch);
	while (from != NULL ? read_block(from, side, columns, &count) :
						  read_probe_rows(spill, columns, &count))
	{
		deal_rows(spill, side, partitioner, columns, count);
		MemoryContextReset(spill->scratch);
	}
	MemoryContextSwitchTo(caller);
	tx_partitioner_flush(partitioner);
	tx_partitioner_destroy(partitioner);
	pfree(columns);
}

bool
tx_join_spill_build(TxJoinSpill *spill, TxBlocks *staged, TxBlocks *to, int nprocesses)
{
	choose_keys(spill, staged);
	push_level(spill, tx_blocks_rows(staged, 0), MIN_FANOUT * nprocesses);
	spill->level->build = to;
	if (tx_blocks_begin_writing(to))
	{
		tx_blocks_open_share(staged, 0);
		deal_side(spill, spill->table->side, staged, to);
	}
	tx_blocks_end_writing(to);
	return spill->staged != NULL;
}

void
tx_join_spill_probe(TxJoinSpill *spill, TxBlocks *to)
{
	spill->level->probe = to;
	if (tx_blocks_begin_writing(to))
		deal_side(spill, spill->probe_side, NULL, to);
	tx_blocks_end_writing(to);
}

static TxBlocks *
split_side(TxJoinSpill *spill, const TxJoinSide *side, TxBlocks *from)
{
	MemoryContext caller = MemoryContextSwitchTo(spill->context);
	TxBlocks *to = tx_blocks_create(side->intake->child, spill->level->fanout, 0);

	MemoryContextSwitchTo(caller);
	tx_blocks_begin_writing(to);
	tx_blocks_open(from, spill->partition);
	deal_side(spill, side, from, to);
	tx_blocks_end_writing(to);
	tx_blocks_release(from, spill->partition);
	spill->disk += tx_blocks_peak_disk(to);
	return to;
}

static void
split_partition(TxJoinSpill *spill, int64 build_rows)
{
	Level *parent = spill->level;

	push_level(spill, build_rows, MIN_FANOUT);
	spill->level->build = split_side(spill, spill->table->side, parent->build);
	spill->level->probe = split_side(spill, spill->probe_side, parent->probe);
	spill->partition = -1;
}

static bool
plan_table(TxJoinSpill *spill, int64 nrows, int64 bytes)
{
	return tx_join_table_plan(spill->table, spill->summaries, nrows, bytes, TABLE_BUDGET(spill));
}

static void
open_unloaded(TxJoinSpill *spill)
{
	tx_blocks_open(spill->source, spill->partition);
	tx_blocks_skip(spill->source, spill->blocks_loaded);
}

static void
fill_table(TxJoinSpill *spill, int64 nblocks)
{
	open_unloaded(spill);
	tx_join_table_fill(spill->table, spill->source, nblocks);
	spill->rows_left -= spill->table->nrows;
	tx_blocks_open(spill->level->probe, spill->partition);
	spill->first_input = spill->ninputs = 0;
}

/* Loads as many more of the partition's blocks as fit, and at least one. */
static void
load_some(TxJoinSpill *spill)
{
	int64 nblocks = 0;
	int64 nrows = 0;
	int64 bytes = 0;
	const void *block;
	Size size;

	open_unloaded(spill);
	while ((block = tx_blocks_next(spill->source, &size)) != NULL &&
		   (nblocks == 0 ||
			plan_table(spill, nrows + tx_block_rows(block), bytes + (int64) MAXALIGN(size))))
	{
		nblocks++;
		nrows += tx_block_rows(block);
		bytes += (int64) MAXALIGN(size);
	}
	plan_table(spill, nrows, bytes);
	fill_table(spill, nblocks);
	spill->batches += spill->blocks_loaded > 0;
	spill->blocks_loaded += nblocks;
}

/* Returns whether it has made a table. */
static bool
start_partition(TxJoinSpill *spill)
{
	Level *level = spill->level;
	TxBlocks *from = spill->staged != NULL && level->parent == NULL && spill->partition == 0 ?
						 spill->staged :
						 level->build;
	int64 build_rows = tx_blocks_rows(from, spill->partition);
	int64 probe_rows = tx_blocks_rows(level->probe, spill->partition);

	if ((build_rows == 0 || spill->table->side->rule != TX_SIDE_PRESERVED) &&
		(probe_rows == 0 || (build_rows == 0 && spill->probe_side->rule != TX_SIDE_PRESERVED)))
		return false;
	spill->source = from;
	spill->blocks_loaded = 0;
	spill->rows_left = build_rows;
	if (plan_table(spill, build_rows, tx_blocks_bytes(from, spill->partition)) || build_rows == 0)
		fill_table(spill, PG_INT64_MAX);
	else if (build_rows < MAX_SHARE * level->build_rows)
	{
		spill->rows_left = 0;
		split_partition(spill, build_rows);
		return false;
	}
	else
	{
		spill->history = MemoryContextAllocExtended(spill->context, probe_rows / BITS_PER_BYTE + 1,
													MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
		load_some(spill);
	}
	return true;
}

static void
end_partition(TxJoinSpill *spill)
{
	if (spill->history != NULL)
		pfree(spill->history);
	spill->history = NULL;
	if (spill->partition < 0)
		return;
	tx_blocks_release(spill->level->build, spill->partition);
	tx_blocks_release(spill->level->probe, spill->partition);
}

bool
tx_join_spill_next_table(TxJoinSpill *spill)
{
	if (spill->rows_left > 0)
	{
		load_some(spill);
		return true;
	}
	while (spill->level != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		end_partition(spill);
		if ((spill->partition = tx_blocks_claim(spill->level->build)) < 0)
			pop_level(spill);
		else if (start_partition(spill))
			return true;
	}
	return false;
}

/* Saves the flags of the last frame, and sets them for the next `count` rows. */
static bool *
exchange_history(TxJoinSpill *spill, int count)
{
	int64 first = spill->first_input;

	if (spill->history == NULL)
		return NULL;
	for (int i = 0; i < spill->ninputs; i++)
		spill->history[(first + i) / BITS_PER_BYTE] |= spill->flags[i]
													   << (first + i) % BITS_PER_BYTE;
	first = spill->first_input += spill->ninputs;
	spill->ninputs = count;
	for (int i = 0; i < count; i++)
		spill->flags[i] =
			spill->history[(first + i) / BITS_PER_BYTE] >> (first + i) % BITS_PER_BYTE & 1;
	return spill->flags;
}

bool
tx_join_spill_next_input(TxJoinSpill *spill, TxProbe *probe)
{
	const TxJoinSide *side = spill->probe_side;
	MemoryContext caller = MemoryContextSwitchTo(spill->scratch);
	const TxVector **columns;
	bool *history;
	int count = 0;

	MemoryContextReset(spill->scratch);
	columns = palloc(side->ncolumns * sizeof(TxVector *));
	read_block(spill->level->probe, side, columns, &count);
	MemoryContextSwitchTo(caller);
	history = exchange_history(spill, count);
	if (count == 0)
		return false;

	tx_frame_fill(&spill->frame, count, 0, NULL);
	for (int place = 0; place < side->ncolumns; place++)
		spill->frame.columns[side->columns[place]] = columns[place];
	tx_probe_start(probe, &spill->frame.live, history, spill->rows_left == 0);
	return true;
}

int64
tx_join_spill_batches(const TxJoinSpill *spill)
{
	return spill->batches;
}

int64
tx_join_spill_disk(const TxJoinSpill *spill)
{
	return spill->disk;
}

void
tx_join_spill_end(TxJoinSpill *spill)
{
	while (spill->level != NULL)
		pop_level(spill);
	MemoryContextDelete(spill->context);
}
