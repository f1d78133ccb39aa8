/*
 * enc_words.c
 *	  Short values of a fixed length, as intervals, points and UUIDs are: a stream of the first
 *	  eight bytes of each, one of the next eight, and so on.
 */
#include "postgres.h"

#include "format/spans.h"

#define MAX_LENGTH 64

static bool
words_encode(const TxValues *values, size_t budget, StringInfo out)
{
	int64 words[TX_GROUP_ROWS];
	uint32 length = values->lengths[0];

	if (length > MAX_LENGTH)
		return false;
	for (uint32 offset = 0; offset < length; offset += sizeof(int64))
	{
		for (int i = 0; i < values->count; i++)
			words[i] = tx_load_prefix(values->bytes + values->starts[i] + offset, length - offset);
		tx_encode_integers(words, values->count, TX_ENCODING_WORDS, out);
	}
	return true;
}

static bool
words_decode(TxBytes *in, const TxRequest *request, TxVector *out)
{
	int64 words[TX_GROUP_ROWS];
	size_t length = request->typlen;
	TxSink sink;

	/* Each value gets room for whole words. */
	if (length > MAX_LENGTH ||
		!tx_sink_begin(&sink, request, request->nwanted * TYPEALIGN(sizeof(int64), length), out))
		return false;
	for (int i = 0; i < request->nwanted; i++)
		out->values[i] = tx_sink_finish(&sink, TYPEALIGN(sizeof(int64), length));
	for (size_t offset = 0; offset < length; offset += sizeof(int64))
	{
		if (!tx_decode_integers(in, request, TX_ENCODING_WORDS, words))
			return false;
		for (int i = 0; i < request->nwanted; i++)
			memcpy(DatumGetPointer(out->values[i]) + offset, &words[i], sizeof(int64));
	}
	return true;
}

const TxCodec tx_words_codec = {"words", 1 << TX_KIND_FIXED, 3, words_encode, words_decode};
