/*
 * enc_symbols.c
 *	  Free text, spelled with one byte for each of up to 255 frequent substrings.  Unlike with zstd,
 *	  one value can be read alone.
 *
 * The number of symbols, their lengths, their bytes, the spans of each value's codes, the codes.
 * A shared table is the first three of those.
 */
#include "postgres.h"

#include "format/sharing.h"
#include "format/spans.h"
#include "format/symbols.h"

/* Less text than this does not repay learning and storing a table. */
#define MIN_TOTAL_LENGTH 8192

/* A column's table is learned again after this many chunks, or when it does an eighth worse. */
#define MAX_USES 32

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

static bool
symbols_decode(TxBytes *in, const TxRequest *request, TxVector *out)
{
	const uint8 *codes;
	uint64 room = 0;
	Speller speller;
	TxSpans spans;
	TxSink sink;
	TxBytes shared;

	if (!read_table(tx_take_shared_table(in, request, &shared) ? &shared : in, &speller) ||
		!tx_spans_read(in, request, TX_ENCODING_SYMBOLS, &spans) ||
		(codes = (const uint8 *) tx_take_bytes(in, spans.total)) == NULL)
		return false;
	if (request->picks == NULL)
		room = room_for(&speller, codes, codes + spans.total);
	else
		for (int i = 0; i < request->nwanted; i++)
			room += room_for(&speller, codes + spans.starts[i], codes + spans.ends[i]);
	if (!tx_sink_begin(&sink, request, room, out))
		return false;

	for (int i = 0; i < request->nwanted; i++)
	{
		char *start = tx_sink_space(&sink);
		char *end = expand(&speller, codes + spans.starts[i], codes + spans.ends[i], start);

		if (end == NULL)
			return false;
		out->values[i] = tx_sink_finish(&sink, end - start);
	}
	return true;
}

const TxCodec tx_symbols_codec = {"symbols", 1 << TX_KIND_VARLENA, 5, symbols_encode,
								  symbols_decode};
