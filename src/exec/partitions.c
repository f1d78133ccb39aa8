/*
 * partitions.c
 *	  Gathers rows by partition, and packs them into blocks.
 *
 * Every value is a word: the Datum, a decimal, or the offset of its bytes in the block's heap.  A
 * block holds its header, each column's words and nulls, and the heap.  Words are stored as their
 * distance from the least, in as few bytes as that takes.
 */
#include "postgres.h"

#include "compat.h"

#include "utils/datum.h"
#include "utils/memutils.h"

#include "exec/partitions.h"
#include "format/simd.h"
#include "vector/dense.h"

#define MIN_BUFFER_ROWS 8
#define NOT_DECIMAL (-1)

/* Each change of a column's scale ends all blocks early, so after these it is kept as numerics. */
#define MAX_SCALE_CHANGES 8

typedef struct PackedColumn
{
	int64 least;
	int16 scale; /* or NOT_DECIMAL */
	uint8 width; /* of a word: 0, 1, 2, 4 or 8 */
	bool has_nulls;
} PackedColumn;

typedef struct BlockHeader
{
	Size heap_offset;
	int nrows;
	PackedColumn columns[FLEXIBLE_ARRAY_MEMBER];
} BlockHeader;

/* The rows that wait for one partition's next block. */
typedef struct Waiting
{
	int nrows;
	int64 *words; /* `capacity` for each column; NULL until first needed */
	bool *isnull;
	char *heap;
	Size heap_used;
	Size heap_size;
} Waiting;

typedef struct Column
{
	TxColumnType type;
	int scale; /* of the waiting rows */
	int scale_changes;
	bool may_have_nulls; /* until then `isnull` is left as it was allocated */
} Column;

struct TxPartitioner
{
	TxBlocks *blocks;
	MemoryContext context;
	int npartitions;
	int ncolumns;
	Column *columns;
	PackedColumn *packed;
	int capacity;	 /* in rows, of a partition */
	Size heap_limit; /* a heap that has reached it is packed */
	Waiting *waiting;
	int first_partition; /* of the store */
};

TxPartitioner *
tx_partitioner_create(TxBlocks *blocks, int npartitions, int ncolumns, const TxColumnType *types,
					  Size buffer_bytes)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable partitions", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TxPartitioner *partitioner = palloc(sizeof(TxPartitioner));
	Size share = buffer_bytes / npartitions;
	Size word_bytes = ncolumns * (sizeof(int64) + sizeof(bool));
	Size heap_bytes = 0;

	*partitioner = (TxPartitioner){blocks, context, npartitions, ncolumns};
	partitioner->columns = palloc(ncolumns * sizeof(Column));
	partitioner->packed = palloc(ncolumns * sizeof(PackedColumn));
	partitioner->waiting = palloc0(npartitions * sizeof(Waiting));
	for (int i = 0; i < ncolumns; i++)
	{
		partitioner->columns[i] = (Column){types[i], NOT_DECIMAL};
		if (!types[i].typbyval)
			heap_bytes += types[i].typlen > 0 ? MAXALIGN(types[i].typlen) : 24;
	}
	partitioner->capacity =
		(int) Max(MIN_BUFFER_ROWS, Min(share / Max(word_bytes + heap_bytes, 1), TX_GROUP_ROWS));
	partitioner->heap_limit = Max(partitioner->capacity * heap_bytes,
								  share - Min(share, partitioner->capacity * word_bytes));
	MemoryContextSwitchTo(caller);
	return partitioner;
}

static TX_KERNEL void
narrow(void *restrict out, const int64 *restrict words, int count, int64 least, int width)
{
	if (width == 1)
		for (int i = 0; i < count; i++)
			((uint8 *) out)[i] = (uint8) (words[i] - least);
	else if (width == 2)
		for (int i = 0; i < count; i++)
			((uint16 *) out)[i] = (uint16) (words[i] - least);
	else if (width == 4)
		for (int i = 0; i < count; i++)
			((uint32 *) out)[i] = (uint32) (words[i] - least);
	else if (width == 8)
		memcpy(out, words, count * sizeof(int64));
}

static TX_KERNEL void
widen(int64 *restrict out, const void *restrict words, int count, int64 least, int width)
{
	if (width == 0)
		for (int i = 0; i < count; i++)
			out[i] = least;
	else if (width == 1)
		for (int i = 0; i < count; i++)
			out[i] = least + ((const uint8 *) words)[i];
	else if (width == 2)
		for (int i = 0; i < count; i++)
			out[i] = least + ((const uint16 *) words)[i];
	else if (width == 4)
		for (int i = 0; i < count; i++)
			out[i] = least + ((const uint32 *) words)[i];
	else
		for (int i = 0; i < count; i++)
			out[i] = least + ((const int64 *) words)[i];
}

static PackedColumn
plan_column(const Column *column, int64 *words, const bool *isnull, int count)
{
	PackedColumn packed = {.scale = (int16) column->scale};
	int64 greatest;
	uint64 span;

	tx_vector_range(&(TxVector){.nrows = count, .values = (Datum *) words}, &packed.least,
					&greatest);
	span = (uint64) greatest - (uint64) packed.least;
	packed.width = span == 0	   ? 0 :
				   span >> 8 == 0  ? 1 :
				   span >> 16 == 0 ? 2 :
				   span >> 32 == 0 ? 4 :
									 8;
	if (packed.width == 8)
		packed.least = 0;
	packed.has_nulls = column->may_have_nulls && memchr(isnull, true, count) != NULL;
	return packed;
}

static Size
packed_bytes(const PackedColumn *packed, int count)
{
	return MAXALIGN((Size) (packed->width + packed->has_nulls) * count);
}

static Size
header_bytes(int ncolumns)
{
	return MAXALIGN(offsetof(BlockHeader, columns) + ncolumns * sizeof(PackedColumn));
}

static void
pack_block(TxPartitioner *partitioner, int partition)
{
	Waiting *waiting = &partitioner->waiting[partition];
	PackedColumn *packed = partitioner->packed;
	Size capacity = partitioner->capacity;
	int ncolumns = partitioner->ncolumns;
	int count = waiting->nrows;
	Size size = header_bytes(ncolumns);
	BlockHeader *header;
	char *out;

	for (int i = 0; i < ncolumns; i++)
	{
		packed[i] = plan_column(&partitioner->columns[i], waiting->words + i * capacity,
								waiting->isnull + i * capacity, count);
		size += packed_bytes(&packed[i], count);
	}
	header = tx_blocks_add(partitioner->blocks, partitioner->first_partition + partition,
						   size + waiting->heap_used, count);
	header->heap_offset = size;
	header->nrows = count;
	out = (char *) header + header_bytes(ncolumns);
	for (int i = 0; i < ncolumns; i++)
	{
		header->columns[i] = packed[i];
		narrow(out, waiting->words + i * capacity, count, packed[i].least, packed[i].width);
		if (packed[i].has_nulls)
			memcpy(out + packed[i].width * count, waiting->isnull + i * capacity, count);
		out += packed_bytes(&packed[i], count);
	}
	if (waiting->heap_used > 0)
		memcpy(out, waiting->heap, waiting->heap_used);

	waiting->nrows = 0;
	waiting->heap_used = 0;
	if (waiting->heap_size > 2 * partitioner->heap_limit)
	{
		pfree(waiting->heap);
		waiting->heap = NULL;
		waiting->heap_size = 0;
	}
}

void
tx_partitioner_flush(TxPartitioner *partitioner)
{
	for (int i = 0; i < partitioner->npartitions; i++)
		if (partitioner->waiting[i].nrows > 0)
			pack_block(partitioner, i);
}

void
tx_partitioner_reset(TxPartitioner *partitioner)
{
	for (int i = 0; i < partitioner->npartitions; i++)
	{
		partitioner->waiting[i].nrows = 0;
		partitioner->waiting[i].heap_used = 0;
	}
}

void
tx_partitioner_destroy(TxPartitioner *partitioner)
{
	MemoryContextDelete(partitioner->context);
}

static pg_noinline void
grow_heap(TxPartitioner *partitioner, Waiting *waiting, Size needed)
{
	waiting->heap_size = Max(needed, partitioner->heap_limit);
	waiting->heap_size += waiting->heap_size / 4;
	waiting->heap = waiting->heap != NULL ?
						repalloc_huge(waiting->heap, waiting->heap_size) :
						MemoryContextAllocHuge(partitioner->context, waiting->heap_size);
}

/* Copies a value to the heap, and returns its offset. */
static inline Size
store_value(TxPartitioner *partitioner, Waiting *waiting, Datum value, int16 typlen)
{
	Pointer bytes = DatumGetPointer(value);
	Size size = typlen > 0 ? typlen : typlen == -1 ? VARSIZE_ANY(bytes) : strlen(bytes) + 1;
	Size offset =
		typlen == -1 && VARATT_IS_SHORT(bytes) ? waiting->heap_used : MAXALIGN(waiting->heap_used);

	if (unlikely(offset + size > waiting->heap_size))
		grow_heap(partitioner, waiting, offset + size);
	memcpy(waiting->heap + offset, bytes, size);
	waiting->heap_used = offset + size;
	return offset;
}

/* Each entry of a dictionary is copied once. */
static void
append_entries(TxPartitioner *partitioner, Waiting *waiting, const TxVector *vector,
			   const uint16 *rows, int count, int16 typlen, int64 *words)
{
	int64 offsets[TX_GROUP_ROWS];

	memset(offsets, -1, vector->nvalues * sizeof(int64));
	for (int i = 0; i < count; i++)
	{
		int code = vector->codes[rows[i]];
		bool isnull = tx_vector_isnull(vector, rows[i]);

		if (unlikely(offsets[code] < 0) && !isnull)
			offsets[code] = (int64) store_value(partitioner, waiting, vector->values[code], typlen);
		words[i] = isnull ? 0 : offsets[code];
	}
}

static void
append_column(TxPartitioner *partitioner, Waiting *waiting, int number, const TxVector *vector,
			  const uint16 *rows, int count)
{
	const Column *column = &partitioner->columns[number];
	Size start = (Size) number * partitioner->capacity + waiting->nrows;
	int64 *restrict words = waiting->words + start;
	bool *restrict isnull = waiting->isnull + start;

	if (vector->isnull != NULL)
		for (int i = 0; i < count; i++)
			isnull[i] = vector->isnull[rows[i]];
	else if (column->may_have_nulls)
		memset(isnull, false, count);

	if (column->type.typbyval || (vector->form == TX_VECTOR_DECIMAL && column->scale >= 0))
		for (int i = 0; i < count; i++)
			words[i] = (int64) vector->values[rows[i]];
	else if (vector->form == TX_VECTOR_DICTIONARY && vector->nvalues <= count)
		append_entries(partitioner, waiting, vector, rows, count, column->type.typlen, words);
	else
		for (int i = 0; i < count; i++)
			words[i] = isnull[i] ? 0 :
								   (int64) store_value(partitioner, waiting,
													   tx_vector_datum(vector, rows[i]),
													   column->type.typlen);
}

static void
append_rows(TxPartitioner *partitioner, int partition, const TxVector *const *columns,
			const uint16 *rows, int count)
{
	Waiting *waiting = &partitioner->waiting[partition];

	if (waiting->words == NULL)
	{
		Size entries = (Size) partitioner->ncolumns * partitioner->capacity;

		waiting->words =
			MemoryContextAlloc(partitioner->context, entries * (sizeof(int64) + sizeof(bool)));
		waiting->isnull = memset(waiting->words + entries, false, entries);
	}
	while (count > 0)
	{
		int taken = Min(count, partitioner->capacity - waiting->nrows);

		for (int i = 0; i < partitioner->ncolumns; i++)
			append_column(partitioner, waiting, i, columns[i], rows, taken);
		waiting->nrows += taken;
		rows += taken;
		count -= taken;
		if (waiting->nrows == partitioner->capacity || waiting->heap_used > partitioner->heap_limit)
			pack_block(partitioner, partition);
	}
}

/* Makes the column ready for this vector's entries. */
static void
adapt_column(TxPartitioner *partitioner, Column *column, const TxVector *vector)
{
	int scale = vector->form == TX_VECTOR_DECIMAL ? vector->scale : NOT_DECIMAL;

	column->may_have_nulls |= vector->isnull != NULL;
	if (scale == column->scale || column->scale_changes == MAX_SCALE_CHANGES ||
		(vector->isnull != NULL && memchr(vector->isnull, false, vector->nrows) == NULL))
		return;
	tx_partitioner_flush(partitioner);
	column->scale = ++column->scale_changes < MAX_SCALE_CHANGES ? scale : NOT_DECIMAL;
}

void
tx_partitioner_put(TxPartitioner *partitioner, const TxVector *const *columns,
				   const uint16 *targets, int count)
{
	uint16 *ends = palloc0((partitioner->npartitions + 1) * sizeof(uint16));
	uint16 rows[TX_GROUP_ROWS];
	int start = 0;

	Assert(count <= TX_GROUP_ROWS);
	for (int i = 0; i < partitioner->ncolumns; i++)
		adapt_column(partitioner, &partitioner->columns[i], columns[i]);

	if (targets == NULL)
	{
		for (int i = 0; i < count; i++)
			rows[i] = i;
		append_rows(partitioner, 0, columns, rows, count);
		return;
	}

	/* A counting sort, so that each partition's buffer is written in one go. */
	for (int i = 0; i < count; i++)
		ends[targets[i] + 1]++;
	for (int i = 1; i < partitioner->npartitions; i++)
		ends[i] += ends[i - 1];
	for (int i = 0; i < count; i++)
		rows[ends[targets[i]]++] = i;
	for (int i = 0; i < partitioner->npartitions; start = ends[i++])
		if (ends[i] > start)
			append_rows(partitioner, i, columns, rows + start, ends[i] - start);
}

void
tx_partitioner_put_all(TxPartitioner *partitioner, const TxVector *const *columns, int partition,
					   int count)
{
	Assert(partitioner->npartitions == 1);
	partitioner->first_partition = partition;
	tx_partitioner_put(partitioner, columns, NULL, count);
	tx_partitioner_flush(partitioner);
}

int
tx_block_unpack(const void *block, int ncolumns, const TxColumnType *types,
				const TxVector **columns)
{
	const BlockHeader *header = block;
	const char *heap = (const char *) block + header->heap_offset;
	const char *in = (const char *) block + header_bytes(ncolumns);
	int count = header->nrows;

	for (int i = 0; i < ncolumns; i++)
	{
		const PackedColumn *packed = &header->columns[i];
		bool in_heap = !types[i].typbyval && packed->scale == NOT_DECIMAL;
		TxVector *vector = tx_vector_create(count);

		widen((int64 *) vector->values, in, count,
			  packed->least + (in_heap ? (int64) (uintptr_t) heap : 0), packed->width);
		if (packed->has_nulls)
			vector->isnull = (bool *) (in + packed->width * count);
		if (packed->scale != NOT_DECIMAL)
		{
			vector->form = TX_VECTOR_DECIMAL;
			vector->scale = packed->scale;
		}
		columns[i] = vector;
		in += packed_bytes(packed, count);
	}
	return count;
}

int
tx_block_rows(const void *block)
{
	return ((const BlockHeader *) block)->nrows;
}
