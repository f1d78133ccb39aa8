/*
 * spill.c
 *	  Parcels of groups, and the temporary files that hold them.
 *
 * A parcel is the number of groups, then each column, then each accumulator.  A column is its NULL
 * flags and its values; an accumulator is its states, then the results of the boxed ones.
 */
#include "postgres.h"

#include "compat.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/datum.h"
#include "utils/logtape.h"
#include "utils/memutils.h"

#include "exec/aggregate/spill.h"
#include "vector/dense.h"

/* What the values passed by reference of one parcel should add up to. */
#define PARCEL_VALUE_BYTES (64 * 1024)

#define HASH_BITS 32
#define MAX_PARTITION_BITS 6

/* All of its groups agree in the first used_bits of their hashes. */
typedef struct Partition
{
	LogicalTape *tape;
	int used_bits;
} Partition;

struct TxSpill
{
	TxAggTable *table;
	MemoryContext context; /* NULL until the first spill */
	MemoryContext parcel_context;
	LogicalTapeSet *tapes;
	int bits; /* that a pass uses */
	Partition input;
	bool has_output;
	LogicalTape *output[1 << MAX_PARTITION_BITS];
	List *waiting;
	int64 peak_blocks;
};

static char *
extend(StringInfo out, Size size)
{
	enlargeStringInfo(out, (int) Min(size, MaxAllocSize));
	out->len += size;
	return out->data + out->len - size;
}

static void
pack_datum(StringInfo out, Datum value, bool typbyval, int16 typlen)
{
	char *place = extend(out, datumEstimateSpace(value, false, typbyval, typlen));

	datumSerialize(value, false, typbyval, typlen, &place);
}

static Datum
unpack_datum(char **data)
{
	bool isnull;

	return datumRestore(data, &isnull);
}

/* Inlined so that the size is a constant. */
static pg_attribute_always_inline void
pack_array(StringInfo out, const void *array, Size size, const uint32 *ids, int count)
{
	char *to = extend(out, count * size);

	for (int i = 0; i < count; i++)
		memcpy(to + i * size, (const char *) array + ids[i] * size, size);
}

static void *
unpack_array(char **data, Size size)
{
	*data += size;
	return memcpy(palloc(size), *data - size, size);
}

static void
pack_column(StringInfo out, const TxGroupColumn *column, const uint32 *ids, int count)
{
	pack_array(out, column->isnull, sizeof(bool), ids, count);
	if (column->typbyval)
		pack_array(out, column->values, sizeof(Datum), ids, count);
	else
		for (int i = 0; i < count; i++)
			if (!column->isnull[ids[i]])
				pack_datum(out, column->values[ids[i]], false, column->typlen);
}

static TxVector *
unpack_column(char **data, const TxGroupColumn *column, int count)
{
	TxVector *vector = tx_vector_create(count);
	bool *isnull = unpack_array(data, count);

	if (memchr(isnull, true, count) != NULL)
		vector->isnull = isnull;
	if (column->typbyval)
		vector->values = unpack_array(data, count * sizeof(Datum));
	else
		for (int i = 0; i < count; i++)
			vector->values[i] = isnull[i] ? 0 : unpack_datum(data);
	return vector;
}

static inline bool
is_boxed(const TxAccumulator *acc, const void *state)
{
	return acc->kind->add_result != NULL && ((const TxCell *) state)->form == TX_CELL_BOXED;
}

static void
pack_states(StringInfo out, TxAccumulator *acc, const uint32 *ids, int count)
{
	if (acc->kind->add_result == NULL)
	{
		pack_array(out, acc->states, acc->kind->size, ids, count);
		return;
	}
	pack_array(out, acc->states, sizeof(TxCell), ids, count);
	for (int i = 0; i < count; i++)
	{
		const TxCell *cell = (TxCell *) acc->states + ids[i];
		Datum value;

		if (cell->form == TX_CELL_BOXED && acc->kind->result(acc, cell, &value))
			pack_datum(out, value, acc->typbyval, acc->typlen);
	}
}

static void
merge_states(char **data, TxAccumulator *acc, const TxGroupIds *ids)
{
	Size size = acc->kind->size;
	char *states = unpack_array(data, ids->count * size);

	for (int i = 0; i < ids->count; i++)
	{
		void *state = tx_accumulator_state(acc, tx_group_of(ids, i));

		if (is_boxed(acc, states + i * size))
			acc->kind->add_result(acc, state, unpack_datum(data));
		else
			acc->kind->merge(acc, state, states + i * size);
	}
}

static int
groups_per_parcel(const TxAggTable *table)
{
	Size per_group = table->value_context->mem_allocated / table->groups->ngroups + 1;

	return Max(1, Min(table->max_step, Min(PARCEL_VALUE_BYTES, table->budget / 8) / per_group));
}

static bytea *
pack(TxAggTable *table, const uint32 *ids, int32 count)
{
	StringInfoData out;

	initStringInfo(&out);
	extend(&out, VARHDRSZ);
	memcpy(extend(&out, sizeof(count)), &count, sizeof(count));
	for (int i = 0; i < table->groups->ncolumns; i++)
		pack_column(&out, &table->groups->columns[i], ids, count);
	for (int i = 0; i < table->naccumulators; i++)
		pack_states(&out, &table->accumulators[i], ids, count);
	SET_VARSIZE(out.data, out.len);
	return (bytea *) out.data;
}

bytea *
tx_parcel_pack(TxAggTable *table, uint32 *next)
{
	int count = Min(table->groups->ngroups - *next, groups_per_parcel(table));
	uint32 *ids = palloc(count * sizeof(uint32));

	for (int i = 0; i < count; i++)
		ids[i] = (*next)++;
	return pack(table, ids, count);
}

int
tx_parcel_groups(const bytea *parcel)
{
	int32 count;

	memcpy(&count, VARDATA_ANY(parcel), sizeof(count));
	return count;
}

void
tx_parcel_merge(TxAggTable *table, const bytea *parcel)
{
	int ncolumns = table->groups->ncolumns;
	int count = tx_parcel_groups(parcel);
	char *data = VARDATA_ANY(parcel) + sizeof(int32);
	const TxVector **columns = palloc(ncolumns * sizeof(TxVector *));
	TxGroupIds ids;

	for (int i = 0; i < ncolumns; i++)
		columns[i] = unpack_column(&data, &table->groups->columns[i], count);
	tx_agg_table_find(table, columns, count, &ids);
	for (int i = 0; i < table->naccumulators; i++)
		merge_states(&data, &table->accumulators[i], &ids);
	Assert(data == (char *) parcel + VARSIZE_ANY(parcel));
}

TxSpill *
tx_spill_create(TxAggTable *table)
{
	TxSpill *spill = palloc0(sizeof(TxSpill));

	/* Each partition has a buffer of one block. */
	spill->bits = pg_leftmost_one_pos64(Max(table->budget / 8 / BLCKSZ, 4));
	spill->bits = Min(spill->bits, MAX_PARTITION_BITS);
	spill->table = table;
	return spill;
}

bool
tx_spill_possible(const TxSpill *spill)
{
	return spill->input.used_bits + spill->bits <= HASH_BITS;
}

static void
write_groups(TxSpill *spill, int partition, const uint32 *ids, uint32 count)
{
	uint32 step = groups_per_parcel(spill->table);

	if (count > 0 && spill->output[partition] == NULL)
		spill->output[partition] = LogicalTapeCreate(spill->tapes);
	for (uint32 done = 0; done < count; done += step)
	{
		bytea *parcel;

		CHECK_FOR_INTERRUPTS();
		MemoryContextSwitchTo(spill->parcel_context);
		parcel = pack(spill->table, ids + done, Min(step, count - done));
		MemoryContextSwitchTo(spill->context);
		LogicalTapeWrite(spill->output[partition], parcel, VARSIZE(parcel));
		MemoryContextReset(spill->parcel_context);
	}
}

static void
open_files(TxSpill *spill)
{
	spill->context = AllocSetContextCreate(spill->table->context, "txtable aggregate spill",
										   ALLOCSET_DEFAULT_SIZES);
	spill->parcel_context =
		AllocSetContextCreate(spill->context, "txtable aggregate parcel", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(spill->context);
	spill->tapes = LogicalTapeSetCreate(true, NULL, -1);
}

static inline int
partition_of(const TxSpill *spill, uint32 hash)
{
	return hash << spill->input.used_bits >> (HASH_BITS - spill->bits);
}

void
tx_spill_table(TxSpill *spill)
{
	MemoryContext caller = CurrentMemoryContext;
	TxGroups *groups = spill->table->groups;
	uint32 *ids = tx_groups_scratch(groups);
	uint32 place[(1 << MAX_PARTITION_BITS) + 1] = {0};
	int npartitions = 1 << spill->bits;
	uint32 start = 0;

	if (spill->context == NULL)
		open_files(spill);
	MemoryContextSwitchTo(spill->context);

	/* A counting sort, after which place[p] is the end of partition p. */
	for (uint32 group = 0; group < groups->ngroups; group++)
		place[partition_of(spill, groups->hashes[group]) + 1]++;
	for (int p = 0; p < npartitions; p++)
		place[p + 1] += place[p];
	for (uint32 group = 0; group < groups->ngroups; group++)
		ids[place[partition_of(spill, groups->hashes[group])]++] = group;

	for (int p = 0; p < npartitions; start = place[p++])
		write_groups(spill, p, ids + start, place[p] - start);
	spill->has_output = true;
	spill->peak_blocks = Max(spill->peak_blocks, LogicalTapeSetBlocks(spill->tapes));
	MemoryContextSwitchTo(caller);
	tx_agg_table_reset(spill->table);
}

void
tx_spill_end_pass(TxSpill *spill)
{
	MemoryContext caller;

	if (!spill->has_output)
		return;
	if (spill->table->groups->ngroups > 0)
		tx_spill_table(spill);
	caller = MemoryContextSwitchTo(spill->context);
	for (int p = 0; p < 1 << spill->bits; p++)
		if (spill->output[p] != NULL)
		{
			Partition *partition = palloc(sizeof(Partition));

			LogicalTapeRewindForRead(spill->output[p], BLCKSZ);
			*partition = (Partition){spill->output[p], spill->input.used_bits + spill->bits};
			spill->waiting = lappend(spill->waiting, partition);
			spill->output[p] = NULL;
		}
	spill->has_output = false;
	MemoryContextSwitchTo(caller);
}

bool
tx_spill_next_pass(TxSpill *spill)
{
	if (spill->waiting == NIL)
		return false;
	if (spill->input.tape != NULL)
		LogicalTapeClose(spill->input.tape);
	spill->input = *(Partition *) llast(spill->waiting);
	pfree(llast(spill->waiting));
	spill->waiting = list_delete_last(spill->waiting);
	return true;
}

/* A tape allocates its buffer in whatever context is current. */
static Size
read_bytes(TxSpill *spill, void *data, Size size)
{
	MemoryContext caller = MemoryContextSwitchTo(spill->context);

	size = LogicalTapeRead(spill->input.tape, data, size);
	MemoryContextSwitchTo(caller);
	return size;
}

bytea *
tx_spill_read(TxSpill *spill)
{
	varattrib_4b header;
	Size size = read_bytes(spill, &header, VARHDRSZ);
	bytea *parcel;

	if (size == 0)
		return NULL;
	if (size == VARHDRSZ)
	{
		parcel = palloc(VARSIZE(&header));
		SET_VARSIZE(parcel, VARSIZE(&header));
		size = VARSIZE(parcel) - VARHDRSZ;
		if (read_bytes(spill, VARDATA(parcel), size) == size)
			return parcel;
	}
	ereport(ERROR, errcode(ERRCODE_IO_ERROR),
			errmsg("unexpected end of a temporary file of aggregated groups"));
}

void
tx_spill_reset(TxSpill *spill)
{
	if (spill->context == NULL)
		return;
	LogicalTapeSetClose(spill->tapes);
	MemoryContextDelete(spill->context);
	*spill =
		(TxSpill){.table = spill->table, .bits = spill->bits, .peak_blocks = spill->peak_blocks};
}

int64
tx_spill_peak_bytes(const TxSpill *spill)
{
	return spill->peak_blocks * BLCKSZ;
}
