/*
 * enc_symbols.c
 *	  Free text, spelled with one byte for each of up to 255 frequent substrings.  Unlike with zstd,
 *	  one value can be read alone.
 *
 * The number of symbols, their lengths, their bytes, the spans of each value's codes, the codes.
 * A shared table is the first three of those.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "format/sharing.h"
#include "format/spans.h"
#include "format/symbols.h"

/* Less text than this does not repay learning and storing a table. */
#define MIN_TOTAL_LENGTH 8192

/* A column's table is learned again after this many chunks, or when it does an eighth worse. */
#define MAX_USES 32

/* With more than one string in this many wanted, spelling all is quicker than picking. */
#define PICKING_RATIO 4

typedef struct TxSymbolMemo
{
	TxSymbolTable table;
	bool is_stored; /* as a shared table */
	int uses_left;
	double ratio; /* of codes to bytes, when it was new */
} TxSymbolMemo;

typedef struct Speller
{
	uint64 bytes[PG_UINT8_MAX + 1];
	uint8 lengths[PG_UINT8_MAX + 1];
} Speller;

static void
put_table(const TxSymbolTable *table, StringInfo out)
{
	tx_put_byte(out, table->count);
	for (int i = 0; i < table->count; i++)
		tx_put_byte(out, table->symbols[i].length);
	for (int i = 0; i < table->count; i++)
		appendBinaryStringInfo(out, (const char *) &table->symbols[i].bytes,
							   table->symbols[i].length);
}

void
tx_symbols_note_use(TxSharing *sharing, TxEncoderMemory *memory)
{
	StringInfoData table;

	if (memory->symbols->is_stored)
		return;
	initStringInfo(&table);
	put_table(&memory->symbols->table, &table);
	sharing->store(sharing, TX_ENCODING_SYMBOLS, sharing->group, &table);
	pfree(table.data);
	memory->symbols->is_stored = true;
}

void
tx_symbols_note_displaced(TxEncoderMemory *memory)
{
	if (memory->symbols != NULL)
		memory->symbols->is_stored = false;
}

static bool
symbols_encode(const TxValues *values, size_t budget, StringInfo out)
{
	uint32 ncodes[TX_GROUP_ROWS];
	TxSymbolMemo *memo;
	uint8 *codes;
	size_t total = 0;
	double ratio;
	bool is_new;

	if (values->total_length < MIN_TOTAL_LENGTH || values->memory == NULL)
		return false;
	if (values->memory->symbols == NULL)
		values->memory->symbols =
			MemoryContextAllocZero(values->memory->context, sizeof(TxSymbolMemo));
	memo = values->memory->symbols;
	is_new = memo->uses_left-- == 0;
	if (is_new)
		tx_symbols_learn(&memo->table, values);
	else if (memo->ratio * values->total_length >= budget)
		return false;

	codes = palloc(2 * values->total_length + TX_SLACK);
	for (int i = 0; i < values->count; i++)
		total += ncodes[i] = tx_symbols_spell(&memo->table, values->bytes + values->starts[i],
											  values->lengths[i], codes + total);
	ratio = (double) total / values->total_length;
	if (is_new)
	{
		memo->is_stored = false;
		memo->uses_left = MAX_USES;
		memo->ratio = ratio;
	}
	else if (ratio > memo->ratio * 1.125)
		memo->uses_left = 0;

	/* Any text gives a symbol, so a table's own first byte is never the mark. */
	Assert(memo->table.count != TX_TABLE_IS_SHARED);
	if (values->sharing != NULL && !is_new)
		tx_put_byte(out, TX_TABLE_IS_SHARED);
	else
		put_table(&memo->table, out);
	tx_spans_write(ncodes, values->count, TX_ENCODING_SYMBOLS, out);
	memcpy(tx_put_space(out, total), codes, total);
	pfree(codes);
	return true;
}

/* A code that has no symbol spells nothing. */
static bool
read_table(TxBytes *in, Speller *speller)
{
	const char *lengths;
	int count;

	if (!tx_take_byte(in, TX_MAX_SYMBOLS, &count) || (lengths = tx_take_bytes(in, count)) == NULL)
		return false;
	memset(speller, 0, sizeof(*speller));
	memcpy(speller->lengths, lengths, count);
	speller->lengths[TX_SYMBOL_ESCAPE] = 1;
	for (int i = 0; i < count; i++)
	{
		const char *bytes = tx_take_bytes(in, speller->lengths[i]);

		if (bytes == NULL || speller->lengths[i] > TX_MAX_SYMBOL_LENGTH)
			return false;
		speller->bytes[i] = tx_load64(bytes);
	}
	return true;
}

/* A little too much where there are escapes. */
static inline uint64
room_for(const Speller *speller, const uint8 *codes, const uint8 *end)
{
	uint64 length = 0;

#pragma GCC unroll 4
	for (; codes < end; codes++)
		length += speller->lengths[*codes];
	return length;
}

/* Returns the end of the output, or NULL if the codes end in an escape. */
static inline char *
expand(const Speller *speller, const uint8 *codes, const uint8 *end, char *out)
{
	while (codes < end)
	{
		uint8 code = *codes++;

		if (unlikely(code == TX_SYMBOL_ESCAPE))
			*out++ = *codes++;
		else
		{
			memcpy(out, &speller->bytes[code], sizeof(uint64));
			out += speller->lengths[code];
		}
	}
	return codes == end ? out : NULL;
}

static pg_attribute_always_inline uint64
put_symbol(const Speller *speller, uint8 code, char *out, uint64 at, uint32 *start)
{
	uint64 end = at + speller->lengths[code];

	memcpy(out + at, &speller->bytes[code], sizeof(uint64));
	*start = at;
	return end;
}

/*
 * Spells all of a stream's codes in one go, which spares a mispredicted branch for each string.
 * Notes where each code's bytes start, and where the last end.  The byte after an escape starts
 * nothing.  Both outputs have room for the longest symbols.
 */
static void
expand_all(const Speller *speller, const uint8 *codes, uint64 count, char *restrict out,
		   uint32 *restrict starts)
{
	const uint64 each_byte = UINT64CONST(0x0101010101010101);
	uint64 at = 0;
	uint64 i = 0;

	StaticAssertStmt(TX_SYMBOL_ESCAPE == PG_UINT8_MAX, "only an escape carries into its top bit");
	while (i < count)
	{
		uint64 eight = tx_load64((const char *) codes + i);

		if (likely(i + sizeof(eight) <= count &&
				   (((eight & each_byte * 0x7F) + each_byte) & eight & each_byte * 0x80) == 0))
		{
#pragma GCC unroll 8
			for (int j = 0; j < (int) sizeof(eight); j++)
				at = put_symbol(speller, codes[i + j], out, at, &starts[i + j]);
			i += sizeof(eight);
			continue;
		}
		for (; i < count && codes[i] != TX_SYMBOL_ESCAPE; i++)
			at = put_symbol(speller, codes[i], out, at, &starts[i]);
		if (i < count)
		{
			starts[i] = at;
			starts[i + 1] = PG_UINT32_MAX;
			out[at++] = (char) codes[i + 1];
			i += 2;
		}
	}
	if (i == count)
		starts[count] = at;
}

static const uint8 *
symbols_open(TxBytes *in, const TxRequest *request, Speller *speller, TxSpans *spans)
{
	TxBytes shared;

	if (!read_table(tx_take_shared_table(in, request, &shared) ? &shared : in, speller) ||
		!tx_spans_read(in, request, TX_ENCODING_SYMBOLS, spans))
		return NULL;
	return (const uint8 *) tx_take_bytes(in, spans->total);
}

/* Returns all the strings end to end, and changes the spans to theirs; or NULL. */
static char *
spell_out(const Speller *speller, const uint8 *codes, const TxRequest *request, TxSpans *spans)
{
	Size size = spans->total * TX_MAX_SYMBOL_LENGTH + TX_SLACK;
	Size room = size + (spans->total + 1) * sizeof(uint32);
	char *bytes;

	if (!AllocSizeIsValid(room))
		return NULL;
	bytes = palloc(room);
	expand_all(speller, codes, spans->total, bytes, (uint32 *) (bytes + size));
	return tx_spans_translate(spans, request, (const uint32 *) (bytes + size)) ? bytes : NULL;
}

static bool
decode_each(const Speller *speller, const uint8 *codes, const TxSpans *spans,
			const TxRequest *request, TxVector *out)
{
	uint64 room = 0;
	TxSink sink;

	for (int i = 0; i < request->nwanted; i++)
		room += room_for(speller, codes + spans->starts[i], codes + spans->ends[i]);
	if (!tx_sink_begin(&sink, request, room, out))
		return false;
	for (int i = 0; i < request->nwanted; i++)
	{
		char *start = tx_sink_space(&sink);
		char *end = expand(speller, codes + spans->starts[i], codes + spans->ends[i], start);

		if (end == NULL)
			return false;
		out->values[i] = tx_sink_finish(&sink, end - start);
	}
	return true;
}

static bool
symbols_decode(TxBytes *in, const TxRequest *request, TxVector *out)
{
	Speller speller;
	TxSpans spans;
	const uint8 *codes = symbols_open(in, request, &speller, &spans);
	char *bytes;
	bool sound;

	if (codes == NULL)
		return false;
	if (request->nwanted * PICKING_RATIO < request->count)
		return decode_each(&speller, codes, &spans, request, out);
	if ((bytes = spell_out(&speller, codes, request, &spans)) == NULL)
		return false;
	sound = tx_spans_to_datums(&spans, bytes, request, out);
	pfree(bytes);
	return sound;
}

static bool
symbols_search(TxBytes *in, const TxRequest *all, const TxNeedle *needle, bool *found)
{
	Speller speller;
	TxSpans spans;
	const uint8 *codes = symbols_open(in, all, &speller, &spans);
	char *bytes = codes != NULL ? spell_out(&speller, codes, all, &spans) : NULL;

	if (bytes == NULL)
		return false;
	tx_search_spans(bytes, spans.starts, spans.ends, all->count, needle, found);
	pfree(bytes);
	return true;
}

const TxCodec tx_symbols_codec = {"symbols",	  1 << TX_KIND_VARLENA, 3,
								  symbols_encode, symbols_decode,		symbols_search};
