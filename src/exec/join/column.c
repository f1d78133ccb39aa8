/*
 * column.c
 *	  Stores and gathers the values of a join's table.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datum.h"

#include "exec/join/column.h"
#include "exec/join/index.h"
#include "format/simd.h"
#include "vector/dense.h"
#include "vector/hash.h"

/* Coding so many rows in order costs about what a grouping above spends on one that is gathered. */
#define ROWS_PER_READ 8

#define RECENT_VALUES 256
#define DICTIONARY_SLOTS (4 * TX_GROUP_ROWS)

/* No file has this number. */
#define DICTIONARY_OWNER PG_UINT64_MAX

void
tx_summary_merge(TxColumnSummary *summary, const TxColumnSummary *other)
{
	summary->has_nulls |= other->has_nulls;
	summary->has_references |= other->has_references;
	summary->widest = Max(summary->widest, other->widest);
	if (!other->has_words)
		return;
	summary->has_references |= summary->has_words && summary->scale != other->scale;
	summary->min = summary->has_words ? Min(summary->min, other->min) : other->min;
	summary->max = summary->has_words ? Max(summary->max, other->max) : other->max;
	summary->scale = other->scale;
	summary->has_words = true;
}

void
tx_summary_add(TxColumnSummary *summary, TxColumnType type, const TxVector *vector)
{
	TxColumnSummary own = {vector->isnull != NULL && memchr(vector->isnull, true, vector->nrows)};

	if (type.typbyval || vector->form == TX_VECTOR_DECIMAL)
	{
		tx_vector_range(vector, &own.min, &own.max);
		own.has_words = own.min <= own.max;
		own.scale = type.typbyval ? 0 : vector->scale;
	}
	else
		own.has_references = !own.has_nulls || memchr(vector->isnull, false, vector->nrows);
	for (int i = 0; own.has_references && i < vector->nrows; i++)
	{
		Size bytes = tx_varying_bytes(type, vector, i);

		own.widest = Max(own.widest, bytes);
	}
	tx_summary_merge(summary, &own);
}

static Size
word_bytes(const TxJoinColumn *column, uint32 nrows)
{
	return MAXALIGN((Size) column->width * (nrows + 1));
}

Size
tx_join_column_plan(TxJoinColumn *column, TxColumnType type, const TxColumnSummary *summary,
					uint32 nrows, Size heap_bytes)
{
	uint64 span =
		summary->has_references ? heap_bytes : (uint64) summary->max - (uint64) summary->min;

	*column = (TxJoinColumn){type, *summary, .least = summary->min};
	column->width = span >> 8 == 0 ? 1 : span >> 16 == 0 ? 2 : span >> 32 == 0 ? 4 : 8;

	column->until_dictionary = summary->has_references ? nrows / ROWS_PER_READ : PG_INT64_MAX;
	return word_bytes(column, nrows) + (summary->has_nulls ? MAXALIGN(nrows + 1) : 0);
}

void
tx_join_column_place(TxJoinColumn *column, char *memory, uint32 nrows, char *heap)
{
	column->words = memory;
	if (column->summary.has_nulls)
		column->isnull = (bool *) memory + word_bytes(column, nrows);
	if (column->summary.has_references)
		column->least = (int64) (uintptr_t) heap;
}

/* Runs a statement with `Word` as the unsigned type of that width. */
#define WITH_WIDTH(width, ...)                                                                     \
	do                                                                                             \
	{                                                                                              \
		if ((width) == 1)                                                                          \
		{                                                                                          \
			typedef uint8 Word;                                                                    \
			__VA_ARGS__;                                                                           \
		}                                                                                          \
		else if ((width) == 2)                                                                     \
		{                                                                                          \
			typedef uint16 Word;                                                                   \
			__VA_ARGS__;                                                                           \
		}                                                                                          \
		else if ((width) == 4)                                                                     \
		{                                                                                          \
			typedef uint32 Word;                                                                   \
			__VA_ARGS__;                                                                           \
		}                                                                                          \
		else                                                                                       \
		{                                                                                          \
			typedef uint64 Word;                                                                   \
			__VA_ARGS__;                                                                           \
		}                                                                                          \
	} while (0)

static TX_KERNEL void
store_words(char *restrict words, int width, int64 least, const Datum *restrict values, int count)
{
	WITH_WIDTH(width,
			   for (int i = 0; i < count; i++)((Word *) words)[i] = (Word) (values[i] - least));
}

void
tx_join_column_store(TxJoinColumn *column, uint32 first_row, const TxVector *vector)
{
	store_words(column->words + (Size) first_row * column->width, column->width, column->least,
				vector->values, vector->nrows);
	if (column->isnull != NULL && vector->isnull != NULL)
		memcpy(column->isnull + first_row, vector->isnull, vector->nrows);
	else if (column->isnull != NULL)
		memset(column->isnull + first_row, false, vector->nrows);
}

static TxVector *
create_vector(const TxJoinColumn *column, int nrows)
{
	TxVector *vector = tx_vector_create(nrows);

	if (!column->type.typbyval && !column->summary.has_references)
	{
		vector->form = TX_VECTOR_DECIMAL;
		vector->scale = column->summary.scale;
	}
	return vector;
}

static TX_KERNEL void
load_words(Datum *restrict values, const char *restrict words, int width, int64 least, int count)
{
	WITH_WIDTH(width,
			   for (int i = 0; i < count; i++) values[i] = least + ((const Word *) words)[i]);
}

const TxVector *
tx_join_column_run(const TxJoinColumn *column, uint32 first_row, int count)
{
	TxVector *vector = create_vector(column, count);

	load_words(vector->values, column->words + (Size) first_row * column->width, column->width,
			   column->least, count);
	if (column->isnull != NULL)
	{
		vector->isnull = column->isnull + first_row;
		for (int i = 0; i < count; i++)
			vector->values[i] = vector->isnull[i] ? 0 : vector->values[i];
	}
	return vector;
}

/* Runs a statement for each `row` of a set. */
#define FOR_EACH_ROW(set, ...)                                                                     \
	do                                                                                             \
	{                                                                                              \
		const uint16 *rows_ = (set)->rows;                                                         \
		int count_ = (set)->count;                                                                 \
		if (rows_ == NULL)                                                                         \
			for (int row = (set)->first, end_ = row + count_; row < end_; row++)                   \
			{                                                                                      \
				__VA_ARGS__;                                                                       \
			}                                                                                      \
		else                                                                                       \
			for (int i_ = 0; i_ < count_; i_++)                                                    \
			{                                                                                      \
				int row = rows_[i_];                                                               \
				__VA_ARGS__;                                                                       \
			}                                                                                      \
	} while (0)

static void
gather_words(const TxJoinColumn *column, const uint32 *restrict partners, const TxRowSet *set,
			 Datum *restrict values)
{
	const char *words = column->words;
	int64 least = column->least;

	WITH_WIDTH(column->width,
			   FOR_EACH_ROW(set, values[row] = least + ((const Word *) words)[partners[row]]));
}

static TxVector *
gather_codes(const TxVector *dictionary, const uint32 *restrict partners, const TxRowSet *set,
			 int nrows)
{
	TxVector *vector = palloc(sizeof(TxVector));
	const uint16 *from = dictionary->codes;
	uint16 *restrict codes = palloc0(nrows * sizeof(uint16));

	*vector = *dictionary;
	vector->nrows = nrows;
	vector->codes = codes;
	FOR_EACH_ROW(set, codes[row] = from[partners[row]]);
	return vector;
}

const TxVector *
tx_join_column_gather(const TxJoinColumn *column, const uint32 *partners, const TxRowSet *set,
					  bool missing)
{
	int nrows = tx_row_at(set, set->count - 1) + 1;
	const bool *stored = column->isnull;
	TxVector *vector;
	bool *isnull;

	if (column->dictionary != NULL)
		vector = gather_codes(column->dictionary, partners, set, nrows);
	else
	{
		vector = create_vector(column, nrows);
		gather_words(column, partners, set, vector->values);
	}
	if (!missing && stored == NULL)
		return vector;

	isnull = vector->isnull = palloc0(nrows);
	FOR_EACH_ROW(set, isnull[row] =
						  partners[row] == TX_NO_ROW || (stored != NULL && stored[partners[row]]));
	if (column->dictionary == NULL)
		FOR_EACH_ROW(set, vector->values[row] &= (Datum) isnull[row] - 1);
	return vector;
}

/* Zero for a NULL. */
static Datum
reference_at(const TxJoinColumn *column, uint32 row)
{
	if (column->isnull == NULL || !column->isnull[row])
		WITH_WIDTH(column->width, return column->least + ((const Word *) column->words)[row]);
	return 0;
}

Size
tx_join_column_bytes(const TxJoinColumn *column, uint32 row)
{
	Datum value = column->summary.widest > 0 ? reference_at(column, row) : 0;

	return value != 0 ? VARSIZE_ANY(DatumGetPointer(value)) : 0;
}

/* The value's code, which is new if its bytes are; or -1 if the dictionary is full. */
static int
intern(TxVector *dictionary, int16 *slots, Datum value, int16 typlen)
{
	Size size = datumGetSize(value, false, typlen);
	uint64 slot = tx_hash_bytes(DatumGetPointer(value), size) % DICTIONARY_SLOTS;

	for (; slots[slot] >= 0; slot = (slot + 1) % DICTIONARY_SLOTS)
		if (datumIsEqual(dictionary->values[slots[slot]], value, false, typlen))
			return slots[slot];
	if (dictionary->nvalues == TX_GROUP_ROWS)
		return -1;
	dictionary->values[dictionary->nvalues] = value;
	return slots[slot] = (int16) dictionary->nvalues++;
}

/* False if there are too many values. */
static bool
fill_dictionary(const TxJoinColumn *column, uint32 nrows, TxVector *dictionary)
{
	int16 slots[DICTIONARY_SLOTS];

	/* Rows that came from one entry of a dictionary share its bytes. */
	Datum recent[RECENT_VALUES] = {0};
	int16 recent_codes[RECENT_VALUES];

	memset(slots, -1, sizeof(slots));
	dictionary->codes[TX_NO_ROW] = 0;
	for (uint32 row = 1; row <= nrows; row++)
	{
		Datum value = reference_at(column, row);
		int i = (int) (tx_hash_mix(0, value) % RECENT_VALUES);

		CHECK_FOR_INTERRUPTS();
		dictionary->codes[row] = 0;
		if (value == 0)
			continue;
		if (recent[i] != value)
		{
			recent[i] = value;
			if ((recent_codes[i] = (int16) intern(dictionary, slots, value, column->type.typlen)) <
				0)
				return false;
		}
		dictionary->codes[row] = recent_codes[i];
	}
	return dictionary->nvalues > 0;
}

void
tx_join_column_note_reads(TxJoinColumn *column, int count, uint32 nrows, MemoryContext context)
{
	static uint64 last_dictionary;
	Size values_bytes = Min(nrows, TX_GROUP_ROWS) * sizeof(Datum);
	TxVector *dictionary;

	if ((column->until_dictionary -= count) > 0)
		return;
	column->until_dictionary = PG_INT64_MAX;
	dictionary = MemoryContextAllocHuge(context, sizeof(TxVector) + values_bytes +
													 (nrows + 1) * sizeof(uint16));
	*dictionary = (TxVector){.form = TX_VECTOR_DICTIONARY,
							 .values = (Datum *) (dictionary + 1),
							 .codes = (uint16 *) ((char *) (dictionary + 1) + values_bytes),
							 .dictionary = {DICTIONARY_OWNER, ++last_dictionary}};
	if (fill_dictionary(column, nrows, dictionary))
		column->dictionary = dictionary;
	else
		pfree(dictionary);
}
