/*
 * encoding.c
 *	  The table of encodings, and the choice among them.
 */
#include "postgres.h"

#include "format/bitpack.h"
#include "format/encoding.h"
#include "format/simd.h"
#include "format/spans.h"

StaticAssertDecl(sizeof(Datum) == sizeof(int64), "txtable needs a 64-bit platform");

/* Longer strings are left to zstd, which finds more in them if their bytes are intact. */
#define MAX_SHORT_STRING 256

/* With more than one value in this many wanted, decoding all is quicker than picking. */
#define PICKING_RATIO 12

static const TxCodec *const codecs[TX_NENCODINGS] = {
	[TX_ENCODING_CONSTANT] = &tx_constant_codec,
	[TX_ENCODING_PACKED] = &tx_packed_codec,
	[TX_ENCODING_DELTA] = &tx_delta_codec,
	[TX_ENCODING_RUNS] = &tx_runs_codec,
	[TX_ENCODING_LOOKUP] = &tx_lookup_codec,
	[TX_ENCODING_DECIMAL] = &tx_decimal_codec,
	[TX_ENCODING_SCALED] = &tx_scaled_codec,
	[TX_ENCODING_SPLIT] = &tx_split_codec,
	[TX_ENCODING_PLAIN] = &tx_plain_codec,
	[TX_ENCODING_WORDS] = &tx_words_codec,
	[TX_ENCODING_ALPHABET] = &tx_alphabet_codec,
	[TX_ENCODING_DICTIONARY] = &tx_dictionary_codec,
	[TX_ENCODING_FIELDS] = &tx_fields_codec,
	[TX_ENCODING_SYMBOLS] = &tx_symbols_codec,
	[TX_ENCODING_MOSTLY_ALPHABET] = &tx_mostly_alphabet_codec,
	[TX_ENCODING_MOSTLY_FIELDS] = &tx_mostly_fields_codec,
};

static int unknown_encoding = -1;

/* The best encoding so far, which lies at the end of the output. */
typedef struct Contest
{
	const TxValues *values;
	TxEncoding within;
	StringInfo out;
	int start;
	TxEncoding best;
	size_t best_size;
} Contest;

const char *
tx_encoding_name(TxEncoding encoding)
{
	return encoding < TX_NENCODINGS ? codecs[encoding]->name : "unknown";
}

static inline bool
is_allowed(TxEncoding encoding, TxKind kind, TxEncoding within)
{
	return (codecs[encoding]->kinds & (1 << kind)) != 0 &&
		   (within == TX_OUTERMOST || codecs[encoding]->depth < codecs[within]->depth);
}

/* Later entrants are slower to read, so each must save a sixteenth, or a quarter of a dictionary.
 */
static void
enter(Contest *contest, TxEncoding encoding)
{
	StringInfo out = contest->out;
	size_t budget = contest->best_size -
					contest->best_size / (contest->best == TX_ENCODING_DICTIONARY ? 4 : 16);
	int mark = out->len;

	/* If `fields` took every value, there are no exceptions.  A dictionary has tried symbols. */
	if (!is_allowed(encoding, contest->values->kind, contest->within) ||
		(encoding == TX_ENCODING_MOSTLY_FIELDS && contest->best == TX_ENCODING_FIELDS) ||
		(encoding == TX_ENCODING_SYMBOLS && contest->best == TX_ENCODING_DICTIONARY))
		return;
	tx_put_byte(out, encoding);
	if (codecs[encoding]->encode(contest->values, budget, out) &&
		(size_t) (out->len - mark) < budget)
	{
		contest->best = encoding;
		contest->best_size = out->len - mark;
		memmove(out->data + contest->start, out->data + mark, contest->best_size);
		mark = contest->start + contest->best_size;
	}
	out->len = mark;
}

static TxEncoding
encode_by_value(const TxValues *values, TxEncoding within, StringInfo out)
{
	TxPacked packed;
	size_t packed_size = tx_packed_plan(&packed, values->integers, values->count);
	Contest contest = {values, within, out, out->len, TX_ENCODING_PACKED, packed_size};

	if (packed.width == 0)
	{
		tx_encode_as(values, TX_ENCODING_CONSTANT, out);
		return TX_ENCODING_CONSTANT;
	}
	enter(&contest, TX_ENCODING_DELTA);
	enter(&contest, TX_ENCODING_RUNS);
	enter(&contest, TX_ENCODING_SCALED);
	enter(&contest, TX_ENCODING_LOOKUP);
	enter(&contest, TX_ENCODING_SPLIT);
	if (contest.best == TX_ENCODING_PACKED)
	{
		tx_put_byte(out, TX_ENCODING_PACKED);
		tx_packed_write(&packed, values->integers, out);
	}
	return contest.best;
}

static TxEncoding
encode_strings(const TxValues *values, TxEncoding within, StringInfo out)
{
	/* None after SYMBOLS may learn a symbol table: the winner's is stored after the contest. */
	static const TxEncoding for_short_strings[] = {
		TX_ENCODING_WORDS,	  TX_ENCODING_FIELDS,  TX_ENCODING_MOSTLY_FIELDS,
		TX_ENCODING_ALPHABET, TX_ENCODING_SYMBOLS, TX_ENCODING_MOSTLY_ALPHABET};
	size_t plain_size = values->total_length + values->count / 2;
	Contest contest = {values, within, out, out->len, TX_ENCODING_PLAIN, plain_size};
	bool for_zstd = values->memory != NULL && values->memory->nplain > 0;

	enter(&contest, TX_ENCODING_DICTIONARY);

	/* Queries gain more from a dictionary than from a little space, and trying takes time. */
	if (!for_zstd && values->total_length <= (size_t) values->count * MAX_SHORT_STRING)
		for (int i = 0; i < lengthof(for_short_strings); i++)
			if (contest.best_size > plain_size / (contest.best == TX_ENCODING_DICTIONARY ? 2 : 3))
				enter(&contest, for_short_strings[i]);

	if (contest.best == TX_ENCODING_PLAIN)
		tx_encode_as(values, TX_ENCODING_PLAIN, out);
	return contest.best;
}

TxEncoding
tx_encode(const TxValues *values, TxEncoding within, StringInfo out)
{
	Assert(values->count > 0 && values->count <= TX_GROUP_ROWS);
	if (TX_KIND_BY_VALUE(values->kind))
		return encode_by_value(values, within, out);
	if (values->kind != TX_KIND_NUMERIC)
		return encode_strings(values, within, out);
	tx_encode_as(values, TX_ENCODING_DECIMAL, out);
	return TX_ENCODING_DECIMAL;
}

void
tx_encode_as(const TxValues *values, TxEncoding encoding, StringInfo out)
{
	tx_put_byte(out, encoding);
	if (!codecs[encoding]->encode(values, SIZE_MAX, out))
		elog(ERROR, "values do not suit encoding \"%s\"", codecs[encoding]->name);
}

void
tx_encode_integers(const int64 *integers, int count, TxEncoding within, StringInfo out)
{
	TxValues values = {.kind = TX_KIND_INTEGER, .count = count, .integers = integers};

	encode_by_value(&values, within, out);
}

static inline const TxCodec *
take_codec(TxBytes *in, TxKind kind, TxEncoding within)
{
	int encoding;

	if (!tx_take_byte(in, PG_UINT8_MAX, &encoding))
		return NULL;
	if (unlikely(encoding >= TX_NENCODINGS))
	{
		unknown_encoding = encoding;
		return NULL;
	}
	return is_allowed(encoding, kind, within) ? codecs[encoding] : NULL;
}

int
tx_take_unknown_encoding(void)
{
	int encoding = unknown_encoding;

	unknown_encoding = -1;
	return encoding;
}

static pg_noinline bool
decode_and_pick(const TxCodec *codec, TxBytes *in, const TxRequest *request, TxVector *out)
{
	Datum all[TX_GROUP_ROWS];
	TxRequest whole = {.kind = request->kind, .count = request->count, .nwanted = request->count};
	TxVector vector = {.values = all};

	if (!codec->decode(in, &whole, &vector))
		return false;
	for (int i = 0; i < request->nwanted; i++)
		out->values[i] = all[request->picks[i]];
	return true;
}

bool
tx_decode(TxBytes *in, const TxRequest *request, TxEncoding within, TxVector *out)
{
	const TxCodec *codec = take_codec(in, request->kind, within);

	if (codec == NULL)
		return false;
	if (request->picks != NULL && TX_KIND_BY_VALUE(request->kind) &&
		request->nwanted * PICKING_RATIO > request->count)
		return decode_and_pick(codec, in, request, out);
	return codec->decode(in, request, out);
}

bool
tx_search(TxBytes *in, const TxRequest *all, TxEncoding within, const TxNeedle *needle, bool *found)
{
	const TxCodec *codec = take_codec(in, TX_KIND_VARLENA, within);

	Assert(all->kind == TX_KIND_VARLENA && all->picks == NULL && all->nwanted == all->count);
	if (codec == NULL)
		return false;
	if (codec->search != NULL)
		return codec->search(in, all, needle, found);
	return tx_search_decoded(codec, in, all, needle, found);
}

static pg_noinline bool
seek_decoded(const TxCodec *codec, TxBytes *in, int count, int64 value, TxRange *range)
{
	int64 all[TX_GROUP_ROWS];
	uint16 picks[TX_GROUP_ROWS / PICKING_RATIO];
	TxRequest request = {TX_KIND_INTEGER, count, count};
	TxVector vector = {.values = (Datum *) all};

	if ((range->end - range->first) * PICKING_RATIO <= count)
	{
		request.nwanted = range->end - range->first;
		request.picks = picks;
		vector.values += range->first;
		for (int i = 0; i < request.nwanted; i++)
			picks[i] = range->first + i;
	}
	if (!codec->decode(in, &request, &vector))
		return false;
	tx_seek_in_array(all, value, range);
	return true;
}

bool
tx_seek(TxBytes *in, int count, int64 value, TxRange *range)
{
	const TxCodec *codec = take_codec(in, TX_KIND_INTEGER, TX_OUTERMOST);

	Assert(range->first >= 0 && range->first < range->end && range->end <= count);
	if (codec == NULL)
		return false;
	if (codec->seek != NULL)
		return codec->seek(in, count, value, range);
	return seek_decoded(codec, in, count, value, range);
}

bool
tx_decode_integers(TxBytes *in, const TxRequest *request, TxEncoding within, int64 *out)
{
	TxRequest integers = {TX_KIND_INTEGER, request->count, request->nwanted, request->picks};
	TxVector vector = {.values = (Datum *) out};

	return tx_decode(in, &integers, within, &vector);
}

bool
tx_decode_all_integers(TxBytes *in, int count, TxEncoding within, int64 *out)
{
	TxRequest all = {.count = count, .nwanted = count};

	return tx_decode_integers(in, &all, within, out);
}

static TX_KERNEL bool
narrow_codes(const int64 *restrict wide, int count, uint64 ncodes, uint16 *restrict codes)
{
	uint64 bad = 0;

	for (int i = 0; i < count; i++)
	{
		bad |= (uint64) wide[i] | (ncodes - 1 - wide[i]);
		codes[i] = (uint16) wide[i];
	}
	return (int64) bad >= 0;
}

bool
tx_decode_codes(TxBytes *in, const TxRequest *request, TxEncoding within, int ncodes, uint16 *codes)
{
	int64 wide[TX_GROUP_ROWS];

	return tx_decode_integers(in, request, within, wide) &&
		   narrow_codes(wide, request->nwanted, ncodes, codes);
}
