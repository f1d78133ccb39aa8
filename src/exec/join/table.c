/*
 * table.c
 *	  Lays a join's table out, and fills it alone or with other processes.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "exec/join/table.h"
#include "vector/dense.h"

/* A direct index is so much quicker that it may be larger than a hashed one, within the budget. */
#define DIRECT_BITS_PER_ROW 256
#define SMALL_DIRECT_BITS (1 << 18)

#define SCRATCH_BLOCK_BYTES (64 * 1024)

TxJoinTable *
tx_join_table_create(const TxJoinSide *side)
{
	TxJoinTable *table = palloc0(sizeof(TxJoinTable));

	table->side = side;
	table->context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable join table", ALLOCSET_SMALL_SIZES);
	table->scratch = AllocSetContextCreate(CurrentMemoryContext, "txtable join build", 0,
										   SCRATCH_BLOCK_BYTES, SCRATCH_BLOCK_BYTES);
	table->columns = palloc(side->ncolumns * sizeof(TxJoinColumn));
	table->column_bytes = palloc(side->ncolumns * sizeof(Size));
	return table;
}

void
tx_join_table_reset(TxJoinTable *table)
{
	MemoryContextReset(table->context);
	table->nrows = 0;
	table->loose[false] = table->loose[true] = NULL;
}

static Size
plan_hashed_index(TxJoinIndex *index, uint32 nrows, int nkeys)
{
	return tx_index_plan_hashed(index, nrows, nkeys > 0 ? nrows : 1);
}

/* Chooses the kind of index, which should take no more than `room`. */
static Size
plan_index(TxJoinTable *table, const TxColumnSummary *summaries, Size room)
{
	const TxJoinSide *side = table->side;
	Size hashed_bytes = plan_hashed_index(&table->index, table->nrows, side->spec->nkeys);
	const TxColumnSummary *key;
	TxJoinIndex direct;
	Size direct_bytes;

	if (side->spec->nkeys != 1 || side->keys[0].method != TX_KEY_WORD)
		return hashed_bytes;
	key = &summaries[side->key_places[0]];
	if ((side->spec->keys[0].nulls == TX_NULL_MATCHES_NULL) ||
		(uint64) key->max - (uint64) key->min >
			(uint64) table->nrows * DIRECT_BITS_PER_ROW + SMALL_DIRECT_BITS)
		return hashed_bytes;
	direct_bytes = tx_index_plan_direct(&direct, table->nrows, key->min, key->max);
	if (direct_bytes > Max(hashed_bytes, room))
		return hashed_bytes;
	table->index = direct;
	return direct_bytes;
}

/* The blocks are copied whole if they have references. */
static Size
plan_heap(const TxJoinSide *side, const TxColumnSummary *summaries, int64 nrows, int64 block_bytes)
{
	bool needed = false;
	Size bytes = block_bytes;

	for (int place = 0; place < side->ncolumns; place++)
	{
		needed |= summaries[place].has_references;
		if (summaries[place].has_references && summaries[place].has_words)
			bytes += nrows * TX_NUMERIC_HEAP_BYTES;
	}
	return needed ? bytes : 0;
}

bool
tx_join_table_plan(TxJoinTable *table, const TxColumnSummary *summaries, int64 nrows,
				   int64 block_bytes, Size budget)
{
	const TxJoinSide *side = table->side;
	Size later_bytes = 0; /* for dictionaries and loose indexes */
	TxJoinIndex loose;

	tx_join_table_reset(table);
	table->nrows = Min(nrows, TX_MAX_JOIN_ROWS);
	table->bytes = table->heap_bytes = plan_heap(side, summaries, nrows, block_bytes);
	for (int place = 0; place < side->ncolumns; place++)
		table->bytes += table->column_bytes[place] =
			tx_join_column_plan(&table->columns[place], side->types[place], &summaries[place],
								table->nrows, table->heap_bytes);
	table->widest_row = 0;
	for (int place = 0; place < side->ncolumns; place++)
	{
		table->widest_row += summaries[place].widest;
		later_bytes += summaries[place].has_references * table->nrows * sizeof(uint16);
	}
	if (side->rule != TX_SIDE_PLAIN)
		table->bytes += MAXALIGN(table->nrows + 1);
	table->index_bytes = MAXALIGN(plan_index(table, summaries, budget - Min(table->bytes, budget)));
	table->bytes += table->index_bytes;

	if (side->nexact < side->spec->nkeys)
		later_bytes +=
			lengthof(table->loose) * plan_hashed_index(&loose, table->nrows, side->nexact);
	return nrows <= TX_MAX_JOIN_ROWS && table->bytes + later_bytes <= budget;
}

static void
place_parts(TxJoinTable *table, char *memory, bool shared)
{
	table->heap = memory + table->bytes - table->heap_bytes;
	tx_index_place(&table->index, memory, shared);
	memory += table->index_bytes;
	for (int place = 0; place < table->side->ncolumns; memory += table->column_bytes[place++])
		tx_join_column_place(&table->columns[place], memory, table->nrows, table->heap);
	table->matched = table->side->rule != TX_SIDE_PLAIN ? (bool *) memory : NULL;
}

static void
clear_parts(TxJoinTable *table)
{
	tx_index_clear(&table->index);
	if (table->matched != NULL)
		memset(table->matched, false, table->nrows + 1);
}

static char *
take_heap(TxJoinTable *table, TxTableWork *work, Size size)
{
	uint64 offset = pg_atomic_fetch_add_u64(&work->heap_used, (int64) MAXALIGN(size));

	Assert(offset + size <= table->heap_bytes);
	return table->heap + offset;
}

static const TxVector *
decimals_to_heap(TxJoinTable *table, TxTableWork *work, const TxVector *decimals)
{
	TxVector *vector = tx_vector_create(decimals->nrows);
	char *heap = take_heap(table, work, (Size) decimals->nrows * TX_NUMERIC_HEAP_BYTES);

	vector->isnull = decimals->isnull;
	for (int i = 0; i < vector->nrows; i++, heap += TX_NUMERIC_HEAP_BYTES)
	{
		Pointer numeric =
			DatumGetPointer(tx_decimal_to_numeric((int64) decimals->values[i], decimals->scale));

		Assert(VARSIZE(numeric) <= TX_NUMERIC_HEAP_BYTES);
		vector->values[i] = PointerGetDatum(memcpy(heap, numeric, VARSIZE(numeric)));
	}
	return vector;
}

static void
store_block(TxJoinTable *table, TxTableWork *work, const void *block, Size size)
{
	const TxJoinSide *side = table->side;
	const TxVector **vectors = palloc(side->ncolumns * sizeof(TxVector *));
	uint32 first_row;
	int count;

	if (table->heap_bytes > 0)
		block = memcpy(take_heap(table, work, size), block, size);
	count = tx_block_unpack(block, side->ncolumns, side->types, vectors);
	first_row = 1 + pg_atomic_fetch_add_u32(&work->rows_used, count);
	Assert(first_row + count - 1 <= table->nrows);
	for (int place = 0; place < side->ncolumns; place++)
	{
		TxJoinColumn *column = &table->columns[place];
		const TxVector *vector = vectors[place];

		if (column->summary.has_references && column->summary.has_words &&
			vector->form == TX_VECTOR_DECIMAL)
			vector = decimals_to_heap(table, work, vector);
		tx_join_column_store(column, first_row, vector);
	}
	if (table->index.direct)
		tx_index_announce(&table->index, (const uint64 *) vectors[side->key_places[0]]->values,
						  vectors[side->key_places[0]]->isnull, count);
}

static void
store_blocks(TxJoinTable *table, TxTableWork *work, TxBlocks *blocks, int64 nblocks)
{
	const void *block;
	Size size;

	while (nblocks-- > 0 && (block = tx_blocks_next(blocks, &size)) != NULL)
	{
		store_block(table, work, block, size);
		MemoryContextReset(table->scratch);
	}
}

const bool *
tx_join_skipped_rows(const TxJoinSide *side, const TxVector *const *columns, int count,
					 bool with_null, bool without_null)
{
	bool *skip = tx_join_side_nulls(side, columns, TX_NULL_MATCHES_NOTHING, count);
	const bool *has_null = tx_join_side_nulls(side, columns, TX_NULL_MATCHES_ALL, count);

	if (has_null == NULL && !without_null)
		return skip;
	if (skip == NULL)
		skip = palloc0(count);
	for (int i = 0; i < count; i++)
		skip[i] |= has_null != NULL && has_null[i] ? with_null : without_null;
	return skip;
}

/* Links the rows of one stretch of the table; false if it has none. */
static bool
link_stretch(TxJoinTable *table, TxJoinIndex *index, uint32 stretch, bool only_nulls)
{
	const TxJoinSide *side = table->side;
	bool loose = index != &table->index;
	int64 first_row = 1 + (int64) stretch * TX_GROUP_ROWS;
	int count = (int) Min(table->nrows + 1 - first_row, TX_GROUP_ROWS);
	const TxVector **vectors;
	const uint64 *words;

	CHECK_FOR_INTERRUPTS();
	MemoryContextReset(table->scratch);
	if (count <= 0)
		return false;
	vectors = palloc(side->ncolumns * sizeof(TxVector *));
	for (int k = 0; k < side->spec->nkeys; k++)
		vectors[side->key_places[k]] =
			tx_join_column_run(&table->columns[side->key_places[k]], first_row, count);
	words = index->direct ?
				(const uint64 *) vectors[side->key_places[0]]->values :
				tx_join_side_hash(side, vectors, loose ? side->nexact : side->spec->nkeys, count);
	tx_index_link(index, words, tx_join_skipped_rows(side, vectors, count, !loose, only_nulls),
				  count, first_row);
	return true;
}

static uint32
claim(TxTableWork *work, TxTableStep step)
{
	return pg_atomic_fetch_add_u32(&work->claims[step], 1);
}

static void
take_step(TxJoinTable *table, TxTableWork *work, TxTableStep step, TxBlocks *blocks, int64 nblocks)
{
	MemoryContext caller = MemoryContextSwitchTo(table->scratch);

	if (step == TX_TABLE_STORE)
		store_blocks(table, work, blocks, nblocks);
	else if (step == TX_TABLE_RANK && table->index.direct && claim(work, step) == 0)
		tx_index_rank(&table->index);
	else if (step == TX_TABLE_LINK)
		while (link_stretch(table, &table->index, claim(work, step), false))
			;
	MemoryContextSwitchTo(caller);
}

void
tx_table_work_init(TxTableWork *work)
{
	BarrierInit(&work->barrier, 0);
	for (int i = 0; i < lengthof(work->claims); i++)
		pg_atomic_init_u32(&work->claims[i], 0);
	pg_atomic_init_u32(&work->rows_used, 0);
	pg_atomic_init_u64(&work->heap_used, 0);
	work->memory = InvalidDsaPointer;
}

void
tx_join_table_fill(TxJoinTable *table, TxBlocks *blocks, int64 nblocks)
{
	TxTableWork work;

	tx_table_work_init(&work);
	place_parts(table, MemoryContextAllocHuge(table->context, table->bytes), false);
	clear_parts(table);
	for (TxTableStep step = TX_TABLE_STORE; step < TX_TABLE_READY; step++)
		take_step(table, &work, step, blocks, nblocks);
}

int
tx_join_table_fill_shared(TxJoinTable *table, TxBlocks *blocks, TxTableWork *work, dsa_area *area)
{
	int phase = BarrierAttach(&work->barrier);

	if (phase == TX_TABLE_ALLOCATE)
	{
		if (claim(work, TX_TABLE_ALLOCATE) == 0)
		{
			work->memory = dsa_allocate_extended(area, table->bytes, DSA_ALLOC_HUGE);
			place_parts(table, dsa_get_address(area, work->memory), true);
			clear_parts(table);
		}
		BarrierArriveAndWait(&work->barrier, WAIT_EVENT_HASH_BUILD_ALLOCATE);
		phase++;
	}
	place_parts(table, dsa_get_address(area, work->memory), true);
	for (; phase < TX_TABLE_READY; phase++)
	{
		take_step(table, work, phase, blocks, PG_INT64_MAX);
		if (BarrierArriveAndWait(&work->barrier, WAIT_EVENT_HASH_BUILD_HASH_INNER) &&
			phase == TX_TABLE_STORE)
			tx_blocks_release(blocks, 0);
	}
	return phase;
}

const TxJoinIndex *
tx_join_table_loose_index(TxJoinTable *table, bool only_nulls)
{
	const TxJoinSide *side = table->side;
	TxJoinIndex *index = table->loose[only_nulls];
	bool any = !only_nulls;
	MemoryContext caller;

	for (int k = side->nexact; k < side->spec->nkeys; k++)
		any |= table->columns[side->key_places[k]].summary.has_nulls;
	if (index != NULL || !any)
		return index;

	index = table->loose[only_nulls] = MemoryContextAlloc(table->context, sizeof(TxJoinIndex));
	tx_index_place(index,
				   MemoryContextAllocHuge(table->context,
										  plan_hashed_index(index, table->nrows, side->nexact)),
				   false);
	tx_index_clear(index);
	caller = MemoryContextSwitchTo(table->scratch);
	for (uint32 stretch = 0; link_stretch(table, index, stretch, only_nulls); stretch++)
		;
	MemoryContextSwitchTo(caller);
	return index;
}
