/*
 * spans.h
 *	  What the encodings of strings share: offsets, making Datums, and substring search.
 */
#ifndef TX_SPANS_H
#define TX_SPANS_H

#include "compat.h"
#include "format/encoding.h"

/* Where the wanted strings lie among `total` units that were laid end to end. */
typedef struct TxSpans
{
	uint64 total;
	uint64 wanted_total;
	const int64 *starts;
	const int64 *ends;
	int64 space[2 * TX_GROUP_ROWS];
} TxSpans;

/* The total, then a stream of ends.  Each span that is read is known to lie within the total. */
extern void tx_spans_write(const uint32 *lengths, int count, TxEncoding within, StringInfo out);
extern bool tx_spans_read(TxBytes *in, const TxRequest *request, TxEncoding within, TxSpans *spans);

/* Changes the unit: offsets[i] is where unit i starts, up to the total.  Checks the spans again. */
extern bool tx_spans_translate(TxSpans *spans, const TxRequest *request, const uint32 *offsets);

/* Lays the strings end to end.  `out` has slack. */
extern void tx_strings_gather(const TxValues *values, char *out);

/* Makes Datums one after another in one allocation, aligned and with four-byte headers. */
typedef struct TxSink
{
	char *next;
	int header;
	int alignment;
} TxSink;

/* Has room for the wanted strings, and slack.  False if they cannot be that long. */
extern bool tx_sink_begin(TxSink *sink, const TxRequest *request, uint64 total_length,
						  TxVector *out);

/* Where the next string's bytes go. */
static inline char *
tx_sink_space(const TxSink *sink)
{
	return sink->next + sink->header;
}

static inline Datum
tx_sink_finish(TxSink *sink, size_t length)
{
	char *datum = sink->next;

	if (sink->header > 0)
		SET_VARSIZE(datum, VARHDRSZ + length);
	sink->next += TYPEALIGN(sink->alignment, sink->header + length);
	return PointerGetDatum(datum);
}

/* Makes the Datums of spans of bytes, which have slack after their total. */
extern bool tx_spans_to_datums(const TxSpans *spans, const char *bytes, const TxRequest *request,
							   TxVector *out);

/* Searches spans of bytes that are in rising order and do not overlap.  `bytes` has slack. */
extern void tx_search_spans(const char *bytes, const int64 *starts, const int64 *ends, int count,
							const TxNeedle *needle, bool *found);

/* A search for any encoding that decodes to a flat vector through one sink. */
extern bool tx_search_decoded(const TxCodec *codec, TxBytes *in, const TxRequest *all,
							  const TxNeedle *needle, bool *found);

#endif
