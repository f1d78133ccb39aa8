/*
 * fuzz_chunk.c
 *	  Makes a chunk of values drawn from the input, and checks that every way of reading it gives
 *	  them back.  Then damages it as the rest of the input says, and reads it again.
 */
#include "postgres.h"

#include "common/pg_prng.h"

#include "compat.h"
#include "format/chunk.h"
#include "fuzz.h"

#define MAX_PIECES 8
#define MAX_PIECE_LENGTH 12
#define MAX_STRING 96

typedef struct Column
{
	int nrows;
	int16 typlen;
	uint8 nulls[TX_GROUP_ROWS / 8];
	TxValues values;
	int64 integers[TX_GROUP_ROWS];
	uint32 starts[TX_GROUP_ROWS];
	uint32 lengths[TX_GROUP_ROWS];
	int places[TX_GROUP_ROWS]; /* of each row among the values, or -1 */
} Column;

static pg_prng_state prng;

static uint64
draw(uint64 limit)
{
	return pg_prng_uint64(&prng) % limit;
}

static void
draw_integers(FuzzInput *input, Column *column)
{
	uint64 base = fuzz_number(input, 8);
	uint64 step = fuzz_number(input, 2);
	uint64 factor = fuzz_number(input, 8) >> fuzz_number(input, 1) % 64;
	uint64 mask = PG_UINT64_MAX >> fuzz_number(input, 1) % 64;
	int run = 1 + fuzz_number(input, 1);
	int ndistinct = fuzz_number(input, 2);
	double divisor = fuzz_number(input, 2);
	uint64 value = 0;

	for (int i = 0; i < column->values.count; i++)
	{
		uint64 noise = ndistinct > 0 ? draw(ndistinct) * TX_HASH_MULTIPLIER : draw(PG_UINT64_MAX);

		if (i == 0 || draw(run) == 0)
			value = base + step * i + (noise & mask) * factor;
		column->integers[i] = value;
		if (column->values.kind == TX_KIND_FLOAT8 && divisor > 0)
			column->integers[i] = Float8GetDatum((int64) value / divisor);
		if (column->values.kind == TX_KIND_FLOAT4)
			column->integers[i] =
				divisor > 0 ? (int64) Float4GetDatum((int64) value / divisor) : (int32) value;
	}
}

/* Each string is a few pieces of the input, each perhaps followed by random letters.  Some are odd.
 */
static void
draw_strings(FuzzInput *input, Column *column)
{
	char *bytes = palloc(column->values.count * MAX_STRING + TX_SLACK);
	char pieces[MAX_PIECES][MAX_PIECE_LENGTH];
	int npieces = 1 + fuzz_number(input, 1) % MAX_PIECES;
	int nletters = 1 + fuzz_number(input, 1);
	int max_letters = fuzz_number(input, 1) % 12;
	bool in_order = fuzz_number(input, 1) % 2;
	int odd_share = Max((int) fuzz_number(input, 1) - 96, 0) / 4;
	uint32 end = 0;

	fuzz_bytes(input, pieces, sizeof(pieces));
	for (int i = 0; i < column->values.count; i++)
	{
		bool is_odd = (int) draw(PG_UINT8_MAX) < odd_share;

		column->starts[i] = end;
		for (int n = is_odd ? draw(MAX_PIECE_LENGTH) : 0; n > 0; n--)
			bytes[end++] = (char) draw(PG_UINT8_MAX);
		for (int part = is_odd ? 1 + draw(4) : 0; part < 4; part++)
		{
			const char *piece = pieces[in_order ? part % npieces : draw(npieces)];

			memcpy(bytes + end, piece, MAX_PIECE_LENGTH);
			end += strnlen(piece, MAX_PIECE_LENGTH);
			for (int n = draw(max_letters + 1); n > 0; n--)
				bytes[end++] = (char) ('a' + draw(nletters));
		}
		for (; column->typlen > 0 && end < column->starts[i] + column->typlen; end++)
			bytes[end] = 0;
		column->lengths[i] = column->typlen > 0 ? (uint32) column->typlen : end - column->starts[i];
		column->values.total_length += column->lengths[i];
	}
	column->values.bytes = bytes;
}

static Column *
draw_column(FuzzInput *input)
{
	Column *column = palloc0(sizeof(Column));
	TxValues *values = &column->values;
	int null_share = fuzz_number(input, 1);

	*values = (TxValues){fuzz_number(input, 1) % TX_NKINDS, 0, column->integers,
						 .starts = column->starts, .lengths = column->lengths};
	values->memory = palloc0(sizeof(TxEncoderMemory));
	values->memory->context = CurrentMemoryContext;

	/* Small chunks are far quicker, and reach most of the same code. */
	column->nrows = fuzz_number(input, 2) % TX_GROUP_ROWS;
	column->nrows = 1 + (column->nrows >> fuzz_number(input, 1) % 8);
	column->typlen = values->kind == TX_KIND_FIXED ? 1 + fuzz_number(input, 1) % MAX_STRING : -1;
	for (int row = 0; row < column->nrows; row++)
	{
		bool isnull = (int) draw(PG_UINT8_MAX) < null_share && row != column->nrows / 2;

		column->nulls[row / 8] |= isnull << (row % 8);
		column->places[row] = isnull ? -1 : values->count++;
	}
	if (values->kind <= TX_KIND_NUMERIC)
		draw_integers(input, column);
	else
		draw_strings(input, column);
	return column;
}

/* Without a column, only that the value can be read. */
static void
check_value(const Column *column, const TxChunk *chunk, int row, Datum value, bool isnull)
{
	int place = column != NULL ? column->places[row] : 0;
	const char *bytes = DatumGetPointer(value);

	Assert(column == NULL || isnull == (place < 0));
	if (isnull)
		return;
	if (chunk->kind <= TX_KIND_NUMERIC)
	{
		Assert(column == NULL || (int64) value == column->integers[place]);
		return;
	}
	Assert(value % chunk->alignment == 0);
	fuzz_touch(value, false, chunk->typlen);
	Assert(column == NULL || chunk->typlen > 0 ||
		   VARSIZE_ANY_EXHDR(bytes) == column->lengths[place]);
	Assert(column == NULL ||
		   memcmp(chunk->typlen > 0 ? bytes : VARDATA(bytes),
				  column->values.bytes + column->starts[place], column->lengths[place]) == 0);
}

static void
check_rows(const Column *column, const TxChunk *chunk, int one_in)
{
	uint16 rows[TX_GROUP_ROWS];
	int nrows = 0;
	TxVector vector;

	for (int row = 0; row < chunk->nrows; row++)
		if (draw(one_in) == 0)
			rows[nrows++] = row;
	if (!tx_chunk_decode(chunk, rows, nrows, &vector))
	{
		Assert(column == NULL);
		return;
	}
	for (int i = 0; i < nrows; i++)
		check_value(
			column, chunk, rows[i],
			vector.values[vector.form == TX_VECTOR_DICTIONARY ? vector.codes[rows[i]] : rows[i]],
			tx_vector_isnull(&vector, rows[i]));
}

static void
check_search(const Column *column, const TxChunk *chunk, const TxNeedle *needle)
{
	uint16 rows[TX_GROUP_ROWS];
	int nrows;
	int next = 0;
	bool sound = tx_chunk_search(chunk, needle, rows, &nrows);

	if (column == NULL)
		return;
	for (int row = 0; row < chunk->nrows; row++)
	{
		int place = column->places[row];

		if (place >= 0 && memmem(column->values.bytes + column->starts[place],
								 column->lengths[place], needle->bytes, needle->length) != NULL)
			sound &= next < nrows && rows[next++] == row;
	}
	Assert(sound && next == nrows);
}

static void
check_chunk(const Column *column, const TxChunk *chunk, const TxNeedle *needle)
{
	int row = draw(chunk->nrows);
	Datum value;
	bool isnull;

	check_rows(column, chunk, 1);
	check_rows(column, chunk, 2);
	check_rows(column, chunk, 30);
	if (!tx_chunk_fetch(chunk, row, &value, &isnull))
		Assert(column == NULL);
	else if (chunk->kind == TX_KIND_NUMERIC && column != NULL && !isnull)
	{
		int64 decimal;
		int scale;

		if (tx_numeric_to_decimal(value, &decimal, &scale))
			Assert(decimal == column->integers[column->places[row]] &&
				   scale == column->values.scale);
		else
			Assert(column->integers[column->places[row]] == PG_INT64_MIN);
	}
	else
		check_value(column, chunk, row, value, isnull);
	if (chunk->kind == TX_KIND_VARLENA)
		check_search(column, chunk, needle);
}

/*
 * Writes most of the values as an earlier chunk, whose dictionary or symbols may then be shared.
 * Says whether it shares a table itself, as it can one that a losing encoding learned.
 */
static bool
write_predecessor(const Column *column)
{
	TxValues values = column->values;
	TxCompression compression = {0};
	TxChunkEntry entry = {0};
	StringInfoData out;

	for (int n = draw(values.count / 2 + 1); n > 0; n--)
		values.total_length -= column->lengths[--values.count];
	initStringInfo(&out);
	tx_chunk_write(&values, values.count, column->nulls, &compression, &entry, &out);
	return (entry.flags & TX_CHUNK_SHARED) != 0;
}

void
fuzz_begin(void)
{
	/* Random bytes of full length reach every kind of column sooner than short inputs grow to. */
	pg_prng_seed(&prng, 1);
	for (int i = 0; i < 200; i++)
	{
		uint8 seed[160];

		for (size_t at = 0; at < sizeof(seed); at++)
			seed[at] = draw(3) == 0 ? 0 : draw(i % 2 == 0 ? 256 : 128);
		fuzz_seed(seed, sizeof(seed));
	}
}

void
fuzz_one(FuzzInput *input)
{
	TxCompression compression = {0};
	TxChunkEntry entry = {0};
	TxNeedle needle = {"a", 1};
	TxBytes table = {0};
	bool predecessor_shares = false;
	StringInfoData out;
	Column *column;
	TxChunk chunk;
	char *bytes;

	pg_prng_seed(&prng, fuzz_number(input, 1));
	column = draw_column(input);
	column->values.scale = draw(TX_MAX_DECIMAL_SCALE + 1);
	if (column->values.kind == TX_KIND_VARLENA && column->values.total_length > 0)
	{
		size_t start = draw(column->values.total_length);

		needle.bytes = column->values.bytes + start;
		needle.length = 1 + draw(Min(column->values.total_length - start, 8));
	}

	column->values.sharing = fuzz_sharing(&table);
	if (TX_KIND_IS_STRING(column->values.kind) && draw(2) == 0)
		predecessor_shares = write_predecessor(column);

	initStringInfo(&out);
	entry.nnulls = column->nrows - column->values.count;
	tx_chunk_write(&column->values, column->nrows, column->nulls, &compression, &entry, &out);
	tx_dictionary_retire(column->values.sharing);
	Assert((table.next != NULL) == (predecessor_shares || (entry.flags & TX_CHUNK_SHARED) != 0));
	bytes = fuzz_copy_with_slack(out.data, out.len);
	chunk = (TxChunk){
		&entry, column->nrows, column->values.kind, column->typlen, 8, {bytes, bytes + out.len},
		table};
	check_chunk(column, &chunk, &needle);

	/* Headers are near the start of a stream, so most changes go there. */
	for (int round = 0; round < 4 && input->size > 0; round++)
	{
		int start = entry.nnulls > 0 && round > 0 ? (column->nrows + 7) / 8 : 0;
		size_t at = fuzz_number(input, 2) >> fuzz_number(input, 1) % 16;

		if (table.next != NULL && round % 2 == 1)
			unconstify(char *, table.next)[at % (table.end - table.next)] = fuzz_number(input, 1);
		else
			bytes[(start + at) % out.len] = fuzz_number(input, 1);
		check_chunk(NULL, &chunk, &needle);
	}
}
