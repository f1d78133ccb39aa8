/*
 * chunk.c
 *	  Adds NULLs and zstd to a stream of values, and takes them off again.
 */
#include "postgres.h"

#include <zstd.h>

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "port/pg_bswap.h"
#include "utils/memutils.h"

#include "format/chunk.h"
#include "format/crc.h"
#include "format/sharing.h"
#include "format/simd.h"
#include "support/budget.h"

#define BITMAP_SIZE(nrows) (((nrows) + 7) / 8)
#define EACH_BYTE(value) (UINT64CONST(0x0101010101010101) * (value))

/*
 * A compressed chunk must be inflated whole to read one row, and scans of it are several times
 * slower.  So it must save a quarter, and this many bytes.  Setting zstd to work takes as long as
 * reading many kilobytes, so a chunk that saves little must save half.
 */
#define MIN_SAVING 128
#define LITTLE_SAVING 1024
#define MAX_SKIPS 64
#define MAX_PLAIN_CHUNKS 16

#define MAX_INFLATED_SIZE (MaxAllocSize / 4 * 3)

/* Interrupts are checked after each piece of this size. */
#define ZSTD_STEP (4 * 1024 * 1024)

/* Those of high levels can take hundreds of megabytes. */
#define MAX_KEPT_ZSTD_CONTEXT (4 * 1024 * 1024)

static ZSTD_CCtx *compressor;
static ZSTD_DCtx *decompressor;

static size_t
measure_zstd(TxKept *kept)
{
	return ZSTD_sizeof_CCtx(compressor) + ZSTD_sizeof_DCtx(decompressor);
}

static void
evict_zstd(TxKept *kept)
{
	ZSTD_freeCCtx(compressor);
	ZSTD_freeDCtx(decompressor);
	compressor = NULL;
	decompressor = NULL;
}

static const TxKeptKind zstd_kind = {measure_zstd, evict_zstd};
static TxKept kept_zstd = {&zstd_kind};

static void
zstd_out_of_memory(void)
{
	ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"),
			errdetail("Failed to allocate a context for zstd."));
}

/* Returns the compressed size, or zero if that would be above the capacity. */
static size_t
compress(const char *data, size_t size, int level, char *out, size_t capacity)
{
	ZSTD_inBuffer input = {data, 0, 0};
	ZSTD_outBuffer output = {out, capacity, 0};
	size_t pending;

	tx_budget_hold(&kept_zstd);
	if (compressor == NULL && (compressor = ZSTD_createCCtx()) == NULL)
		zstd_out_of_memory();
	ZSTD_CCtx_reset(compressor, ZSTD_reset_session_only);
	ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, level);
	ZSTD_CCtx_setPledgedSrcSize(compressor, size);
	do
	{
		CHECK_FOR_INTERRUPTS();
		input.size = Min(input.pos + ZSTD_STEP, size);
		pending = ZSTD_compressStream2(compressor, &output, &input,
									   input.size == size ? ZSTD_e_end : ZSTD_e_continue);
	} while (!ZSTD_isError(pending) && input.pos < size && output.pos < capacity);

	if (ZSTD_sizeof_CCtx(compressor) > MAX_KEPT_ZSTD_CONTEXT)
	{
		ZSTD_freeCCtx(compressor);
		compressor = NULL;
	}
	return pending == 0 && input.pos == size && output.pos < capacity ? output.pos : 0;
}

static inline size_t
worthwhile_size(size_t size)
{
	return size - Max(Max(size / 4, MIN_SAVING), Min(size / 2, LITTLE_SAVING));
}

bool
tx_compress_whole(StringInfo bytes, int level)
{
	char *compressed;
	size_t size;

	if (level == 0 || bytes->len < 2 * MIN_SAVING || bytes->len > MAX_INFLATED_SIZE)
		return false;
	compressed = palloc(bytes->len);
	size = compress(bytes->data, bytes->len, level, compressed, worthwhile_size(bytes->len));
	if (size > 0)
		memcpy(bytes->data, compressed, bytes->len = size);
	pfree(compressed);
	return size > 0;
}

/*
 * Replaces the chunk at the end of the output if zstd makes it enough smaller.  Encodings that
 * break strings into bits hide their repeats, so for those it is the plain form that is tried.
 */
static void
try_zstd(const TxValues *values, int start, int bitmap_size, TxCompression *compression,
		 TxChunkEntry *entry, StringInfo out)
{
	size_t size = out->len - start;
	bool as_plain =
		entry->encoding == TX_ENCODING_ALPHABET || entry->encoding == TX_ENCODING_FIELDS ||
		entry->encoding == TX_ENCODING_SYMBOLS || entry->encoding == TX_ENCODING_MOSTLY_ALPHABET ||
		entry->encoding == TX_ENCODING_MOSTLY_FIELDS;
	StringInfoData plain;
	size_t capacity;
	size_t compressed_size;
	char *compressed;

	if (compression->level == 0 || size < 2 * MIN_SAVING ||
		(as_plain && size < values->total_length / 4))
		return;
	if (compression->nskips > 0 && size < ZSTD_STEP)
	{
		compression->nskips--;
		return;
	}

	capacity = worthwhile_size(size);
	compressed = palloc(capacity);
	if (as_plain)
	{
		initStringInfo(&plain);
		appendBinaryStringInfo(&plain, out->data + start, bitmap_size);
		tx_encode_as(values, TX_ENCODING_PLAIN, &plain);
		compressed_size = compress(plain.data, plain.len, compression->level, compressed, capacity);
		pfree(plain.data);
	}
	else
		compressed_size =
			compress(out->data + start, size, compression->level, compressed, capacity);

	if (compressed_size > 0)
	{
		memcpy(out->data + start, compressed, compressed_size);
		out->len = start + compressed_size;
		entry->flags |= TX_CHUNK_ZSTD;
		if (as_plain)
			entry->encoding = TX_ENCODING_PLAIN;
		if (as_plain && values->memory != NULL)
			values->memory->nplain = MAX_PLAIN_CHUNKS;
		compression->nfailures = 0;
	}
	else
	{
		/* Numbers that resisted once will again; strings get more chances. */
		compression->nfailures += values->bytes != NULL ? 1 : 4;
		compression->nskips = Min(compression->nfailures * compression->nfailures, MAX_SKIPS);
		compression->nfailures = Min(compression->nfailures, MAX_SKIPS);
	}
	pfree(compressed);
}

static void
note_shared_table(const TxValues *values, TxChunkEntry *entry)
{
	if (entry->encoding == TX_ENCODING_DICTIONARY)
		tx_dictionary_note_use(values->sharing);
	else if (entry->encoding == TX_ENCODING_SYMBOLS)
		tx_symbols_note_use(values->sharing, values->memory);
	else
		return;
	entry->flags |= TX_CHUNK_SHARED;
}

void
tx_chunk_write(const TxValues *values, int nrows, const uint8 *nulls, TxCompression *compression,
			   TxChunkEntry *entry, StringInfo out)
{
	int start = out->len;
	int bitmap_size = values->count < nrows ? BITMAP_SIZE(nrows) : 0;
	bool has_mark;

	appendBinaryStringInfo(out, (const char *) nulls, bitmap_size);
	entry->encoding = tx_encode(values, TX_OUTERMOST, out);
	has_mark = out->data[start + bitmap_size + 1] == TX_TABLE_IS_SHARED;
	try_zstd(values, start, bitmap_size, compression, entry, out);
	if (has_mark)
		note_shared_table(values, entry);
	if (values->memory != NULL && values->memory->nplain > 0)
		values->memory->nplain = entry->flags & TX_CHUNK_ZSTD ? values->memory->nplain - 1 : 0;
	if (entry->encoding == TX_ENCODING_DECIMAL)
		entry->encoding = TX_CHUNK_DECIMAL + values->scale;
	entry->size = out->len - start;
	entry->crc = tx_crc(out->data + start, entry->size);
}

bool
tx_chunk_inflated_size(const char *stored, size_t size, size_t *inflated_size)
{
	/* Its two error values are larger still. */
	*inflated_size = ZSTD_getFrameContentSize(stored, size);
	return *inflated_size <= MAX_INFLATED_SIZE;
}

bool
tx_chunk_inflate(const char *stored, size_t size, char *out, size_t inflated_size)
{
	tx_budget_hold(&kept_zstd);
	if (decompressor == NULL && (decompressor = ZSTD_createDCtx()) == NULL)
		zstd_out_of_memory();
	return ZSTD_decompressDCtx(decompressor, out, inflated_size, stored, size) == inflated_size;
}

static inline bool
bit_is_set(const uint8 *bitmap, int row)
{
	return (bitmap[row / 8] >> (row % 8)) & 1;
}

/* pg_popcount() goes byte by byte unless its input is aligned. */
static TX_KERNEL int
bits_set_before(const uint8 *bitmap, int row)
{
	int count = 0;
	int byte = 0;

	for (; byte + 8 <= row / 8; byte += 8)
		count += __builtin_popcountll(tx_load64((const char *) bitmap + byte));
	for (; byte < row / 8; byte++)
		count += pg_number_of_ones[bitmap[byte]];
	return row % 8 == 0 ? count : count + pg_number_of_ones[bitmap[row / 8] & ((1 << row % 8) - 1)];
}

/* Finds the bitmap (or NULL) and the stream, and prepares a request for all of its values. */
static inline bool
open_chunk(const TxChunk *chunk, const uint8 **nulls, TxBytes *in, TxRequest *request)
{
	int count = chunk->nrows - chunk->entry->nnulls;
	TxKind kind = chunk->kind;

	if (kind == TX_KIND_NUMERIC && tx_chunk_encoding(chunk->entry) != TX_ENCODING_DECIMAL)
		kind = TX_KIND_VARLENA;
	*request = (TxRequest){kind, count, count, NULL, chunk->typlen, chunk->alignment};
	if (chunk->entry->flags & TX_CHUNK_SHARED)
		request->shared = &chunk->shared;
	*in = chunk->bytes;
	*nulls = NULL;
	if (count == chunk->nrows)
		return true;
	*nulls = (const uint8 *) tx_take_bytes(in, BITMAP_SIZE(chunk->nrows));
	return count > 0 && *nulls != NULL &&
		   bits_set_before(*nulls, chunk->nrows) == chunk->entry->nnulls;
}

static TX_KERNEL void
fill_values(Datum *values, int count, Datum value)
{
	for (int i = 0; i < count; i++)
		values[i] = value;
}

/* The entry says all about a chunk that has no bytes. */
static inline bool
fetch_from_entry(const TxChunk *chunk, Datum *value, bool *isnull)
{
	*isnull = (chunk->entry->flags & TX_CHUNK_ALL_NULL) != 0;
	*value = *isnull ? (Datum) 0 : (Datum) chunk->entry->min;
	return *isnull || TX_KIND_BY_VALUE(chunk->kind);
}

static bool
decode_from_entry(const TxChunk *chunk, TxVector *vector)
{
	Datum value;
	bool isnull;

	if (!fetch_from_entry(chunk, &value, &isnull))
		return false;
	fill_values(vector->values, chunk->nrows, value);
	if (isnull)
		vector->isnull = memset(palloc(chunk->nrows), true, chunk->nrows);
	return true;
}

/* Moves each decoded entry i to row targets[i], which is never below i, and zeroes the others. */
static void
spread(TxVector *vector, const uint16 *targets, int count)
{
	if (vector->form == TX_VECTOR_DICTIONARY)
	{
		uint16 *codes = palloc0(vector->nrows * sizeof(uint16));

		for (int i = 0; i < count; i++)
			codes[targets[i]] = vector->codes[i];
		pfree(vector->codes);
		vector->codes = codes;
	}
	else
	{
		Datum *values = vector->values;

		memset(values + count, 0, (vector->nrows - count) * sizeof(Datum));
		for (int i = count - 1; i >= 0; i--)
		{
			Datum value = values[i];

			values[i] = 0;
			values[targets[i]] = value;
		}
	}
}

/* The same for all the rows that are not NULL, without a branch on each. */
static void
spread_over_nulls(TxVector *vector, int count)
{
	const bool *isnull = vector->isnull;
	Datum *values = vector->values;

	if (vector->form == TX_VECTOR_DICTIONARY)
	{
		uint16 *codes = vector->codes = repalloc(vector->codes, vector->nrows * sizeof(uint16));

		for (int row = vector->nrows - 1; row >= count; row--)
		{
			count -= !isnull[row];
			codes[row] = codes[count] & (isnull[row] - 1);
		}
	}
	else
		for (int row = vector->nrows - 1; row >= count; row--)
		{
			count -= !isnull[row];
			values[row] = values[count] & ((Datum) isnull[row] - 1);
		}
}

static bool *
expand_bitmap(const uint8 *bitmap, int nrows)
{
	bool *flags = palloc(BITMAP_SIZE(nrows) * 8);

	/* Copy the byte to all eight, keep a different bit of each, and carry it to the top. */
	for (int i = 0; i < BITMAP_SIZE(nrows); i++)
	{
		uint64 bits = (bitmap[i] * EACH_BYTE(1)) & pg_hton64(UINT64CONST(0x0102040810204080));

		bits = ((bits + EACH_BYTE(0x7F)) >> 7) & EACH_BYTE(1);
		memcpy(flags + i * 8, &bits, sizeof(bits));
	}
	return flags;
}

/* Of the rows, lists those that are not NULL, and their places in the stream. */
static int
skip_nulls(const uint8 *nulls, const uint16 *rows, int nrows, uint16 *targets, uint16 *picks)
{
	int nbefore = 0; /* NULLs in the bytes before `byte` */
	int byte = 0;
	int count = 0;

	for (int i = 0; i < nrows; i++)
	{
		int row = rows[i];

		for (; byte < row / 8; byte++)
			nbefore += pg_number_of_ones[nulls[byte]];
		targets[count] = row;
		picks[count] = row - nbefore - pg_number_of_ones[nulls[byte] & ((1 << row % 8) - 1)];
		count += !bit_is_set(nulls, row);
	}
	return count;
}

bool
tx_chunk_decode(const TxChunk *chunk, const uint16 *rows, int nrows, TxVector *vector)
{
	uint16 targets[TX_GROUP_ROWS];
	uint16 picks[TX_GROUP_ROWS];
	const uint8 *nulls;
	TxRequest request;
	TxBytes in;

	*vector = (TxVector){.nrows = chunk->nrows, .nvalues = chunk->nrows};
	vector->values = palloc(chunk->nrows * sizeof(Datum));
	if (chunk->entry->size == 0)
		return decode_from_entry(chunk, vector);
	if (!open_chunk(chunk, &nulls, &in, &request))
		return false;

	/* Picking many rows pays only for strings that are made one by one. */
	if (nrows == chunk->nrows ||
		(nrows > chunk->nrows / 16 &&
		 (!TX_KIND_IS_STRING(request.kind) || tx_chunk_is_mostly_codes(chunk->entry))))
		rows = NULL;
	if (rows != NULL)
	{
		request.nwanted = nulls != NULL ? skip_nulls(nulls, rows, nrows, targets, picks) : nrows;
		request.picks = nulls != NULL ? picks : rows;
	}
	if (!tx_decode(&in, &request, TX_OUTERMOST, vector) || in.next != in.end)
		return false;

	if (nulls != NULL)
		vector->isnull = expand_bitmap(nulls, chunk->nrows);
	if (rows != NULL)
		spread(vector, nulls != NULL ? targets : rows, request.nwanted);
	else if (nulls != NULL)
		spread_over_nulls(vector, request.count);
	return true;
}

bool
tx_chunk_fetch(const TxChunk *chunk, int row, Datum *value, bool *isnull)
{
	TxVector vector = {.values = value};
	const uint8 *nulls;
	TxRequest request;
	TxBytes in;
	uint16 pick;

	if (chunk->entry->size == 0)
		return fetch_from_entry(chunk, value, isnull);
	if (!open_chunk(chunk, &nulls, &in, &request))
		return false;
	*value = (Datum) 0;
	*isnull = nulls != NULL && bit_is_set(nulls, row);
	if (*isnull)
		return true;

	pick = nulls != NULL ? row - bits_set_before(nulls, row) : row;
	request.picks = &pick;
	request.nwanted = 1;
	if (!tx_decode(&in, &request, TX_OUTERMOST, &vector))
		return false;
	*value = tx_vector_datum(&vector, 0);
	return true;
}

bool
tx_chunk_fetch_rows(const TxChunk *chunk, const uint16 *rows, int nrows, Datum *values,
					bool *isnull)
{
	uint16 targets[TX_GROUP_ROWS];
	uint16 picks[TX_GROUP_ROWS];
	Datum decoded[TX_GROUP_ROWS];
	TxVector vector = {.values = decoded};
	const uint8 *nulls;
	TxRequest request;
	TxBytes in;

	Assert(nrows > 0 && rows[nrows - 1] < chunk->nrows);
	if (chunk->entry->size == 0)
	{
		if (!fetch_from_entry(chunk, values, isnull))
			return false;
		fill_values(values, nrows, values[0]);
		memset(isnull, isnull[0], nrows);
		return true;
	}
	if (!open_chunk(chunk, &nulls, &in, &request))
		return false;
	request.nwanted = nulls != NULL ? skip_nulls(nulls, rows, nrows, targets, picks) : nrows;
	request.picks = nulls != NULL ? picks : rows;
	if (!tx_decode(&in, &request, TX_OUTERMOST, &vector) || in.next != in.end)
		return false;

	for (int i = 0, next = 0; i < nrows; i++)
	{
		isnull[i] = nulls != NULL && bit_is_set(nulls, rows[i]);
		values[i] = isnull[i] ? (Datum) 0 : tx_vector_datum(&vector, next++);
	}
	return true;
}

bool
tx_chunk_seek(const TxChunk *chunk, int64 value, TxRange *rows)
{
	TxBytes in = chunk->bytes;

	if (chunk->kind != TX_KIND_INTEGER || chunk->entry->nnulls > 0 ||
		(chunk->entry->flags & TX_CHUNK_ALL_NULL))
		return false;
	if (chunk->entry->size > 0)
		return tx_seek(&in, chunk->nrows, value, rows);
	if (chunk->entry->min < value)
		rows->first = rows->end;
	else if (chunk->entry->min > value)
		rows->end = rows->first;
	return true;
}

bool
tx_chunk_search(const TxChunk *chunk, const TxNeedle *needle, uint16 *rows, int *nrows)
{
	bool found[TX_GROUP_ROWS + 1] = {0};
	const uint8 *nulls;
	TxRequest request;
	TxBytes in;
	int count = 0;

	*nrows = 0;
	if (chunk->entry->size == 0)
		return (chunk->entry->flags & TX_CHUNK_ALL_NULL) != 0;
	if (!open_chunk(chunk, &nulls, &in, &request) ||
		!tx_search(&in, &request, TX_OUTERMOST, needle, found))
		return false;

	if (nulls == NULL)
		for (const bool *hit = found; (hit = memchr(hit, true, found + request.count - hit)); hit++)
			rows[count++] = hit - found;
	else
		for (int row = 0, place = 0; row < chunk->nrows; row++)
		{
			bool present = !bit_is_set(nulls, row);

			rows[count] = row;
			count += present & found[place];
			place += present;
		}
	*nrows = count;
	return true;
}
