/*
 * enc_plain.c
 *	  Any strings: their spans, then their bytes end to end.
 */
#include "postgres.h"

#include "format/spans.h"

static bool
plain_encode(const TxValues *values, size_t budget, StringInfo out)
{
	tx_spans_write(values->lengths, values->count, TX_ENCODING_PLAIN, out);
	tx_strings_gather(values, tx_put_space(out, values->total_length));
	return true;
}

static const char *
plain_open(TxBytes *in, const TxRequest *request, TxSpans *spans)
{
	if (!tx_spans_read(in, request, TX_ENCODING_PLAIN, spans))
		return NULL;
	return tx_take_bytes(in, spans->total);
}

static bool
plain_decode(TxBytes *in, const TxRequest *request, TxVector *out)
{
	TxSpans spans;
	const char *bytes = plain_open(in, request, &spans);

	return bytes != NULL && tx_spans_to_datums(&spans, bytes, request, out);
}

static bool
plain_search(TxBytes *in, const TxRequest *all, const TxNeedle *needle, bool *found)
{
	TxSpans spans;
	const char *bytes = plain_open(in, all, &spans);

	if (bytes == NULL)
		return false;
	tx_search_spans(bytes, spans.starts, spans.ends, all->count, needle, found);
	return true;
}

const TxCodec tx_plain_codec = {"plain",	  TX_KINDS_STRING, 3,
								plain_encode, plain_decode,	   plain_search};
