/*
 * spans.c
 *	  Offsets of strings, their Datums, and the search for a substring in many at once.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "format/simd.h"
#include "format/spans.h"

#define SEARCH_STEP 32

typedef char Step __attribute__((vector_size(SEARCH_STEP), aligned(1), may_alias));

void
tx_spans_write(const uint32 *lengths, int count, TxEncoding within, StringInfo out)
{
	int64 ends[TX_GROUP_ROWS];
	int64 total = 0;

	for (int i = 0; i < count; i++)
		ends[i] = total += lengths[i];
	tx_put_varint(out, total);
	tx_encode_integers(ends, count, within, out);
}

static TX_KERNEL bool
check_spans(const uint64 *starts, const uint64 *ends, int count, uint64 total, uint64 *sum)
{
	uint64 negative = 0;
	uint64 lengths = 0;

	for (int i = 0; i < count; i++)
	{
		negative |= starts[i] | ends[i] | (ends[i] - starts[i]) | (total - ends[i]);
		lengths += ends[i] - starts[i];
	}
	*sum = lengths;
	return (int64) negative >= 0;
}

/* A string starts where the one before it ends, so this reads both ends in one pass. */
static bool
read_picked_spans(TxBytes *in, const TxRequest *request, TxEncoding within, TxSpans *spans)
{
	int64 offsets[TX_GROUP_ROWS + 1];
	uint16 pairs[TX_GROUP_ROWS];
	int count = request->nwanted;
	TxRequest both = {.count = request->count, .nwanted = 2 * count, .picks = pairs};
	bool few = 2 * count < request->count;

	for (int i = 0; few && i < count; i++)
	{
		pairs[2 * i] = Max(request->picks[i], 1) - 1;
		pairs[2 * i + 1] = request->picks[i];
	}
	offsets[0] = 0;
	if (few ? !tx_decode_integers(in, &both, within, offsets) :
			  !tx_decode_all_integers(in, request->count, within, offsets + 1))
		return false;
	for (int i = 0; i < count; i++)
	{
		int at = few ? 2 * i : request->picks[i];

		spans->space[i] = request->picks[i] == 0 ? 0 : offsets[at];
		spans->space[count + i] = offsets[at + 1];
	}
	return true;
}

bool
tx_spans_read(TxBytes *in, const TxRequest *request, TxEncoding within, TxSpans *spans)
{
	if (!tx_take_varint(in, &spans->total) || spans->total > MaxAllocSize)
		return false;
	spans->space[0] = 0;
	spans->starts = spans->space;
	spans->ends = spans->space + (request->picks != NULL ? request->nwanted : 1);
	if (request->picks != NULL ?
			!read_picked_spans(in, request, within, spans) :
			!tx_decode_all_integers(in, request->count, within, spans->space + 1))
		return false;
	return check_spans((const uint64 *) spans->starts, (const uint64 *) spans->ends,
					   request->nwanted, spans->total, &spans->wanted_total);
}

bool
tx_spans_translate(TxSpans *spans, const TxRequest *request, const uint32 *offsets)
{
	int count = request->picks != NULL ? 2 * request->nwanted : request->nwanted + 1;

	for (int i = 0; i < count; i++)
		spans->space[i] = offsets[spans->space[i]];
	spans->total = offsets[spans->total];
	return spans->total <= MaxAllocSize &&
		   check_spans((const uint64 *) spans->starts, (const uint64 *) spans->ends,
					   request->nwanted, spans->total, &spans->wanted_total);
}

void
tx_strings_gather(const TxValues *values, char *out)
{
	for (int i = 0; i < values->count; i++)
	{
		uint32 length = values->lengths[i];

		tx_copy_with_slack(out, values->bytes + values->starts[i], length);
		out += length;
	}
}

bool
tx_sink_begin(TxSink *sink, const TxRequest *request, uint64 total_length, TxVector *out)
{
	uint64 size;

	sink->header = request->kind == TX_KIND_FIXED ? 0 : VARHDRSZ;
	sink->alignment = Max(request->alignment, sink->header);
	size = total_length + request->nwanted * (sink->header + sink->alignment - 1) + TX_SLACK;
	if (!AllocSizeIsValid(size))
		return false;
	sink->next = palloc(size);
	out->padded = true;
	return true;
}

/* A copy of a fixed width that most strings fit in has no branch to mispredict. */
static pg_attribute_always_inline void
copy_by_width(const TxSpans *spans, const char *bytes, int count, int width, TxSink sink,
			  Datum *restrict values)
{
	const int64 *starts = spans->starts;
	const int64 *ends = spans->ends;
	int64 last_start = (int64) spans->total + TX_SLACK - width;

	for (int i = 0; i < count; i++)
	{
		int64 length = ends[i] - starts[i];

		if (likely(length <= width && starts[i] <= last_start))
			for (int done = 0; done < width; done += sizeof(Step))
				*(Step *) (tx_sink_space(&sink) + done) =
					*(const Step *) (bytes + starts[i] + done);
		else
			memcpy(tx_sink_space(&sink), bytes + starts[i], length);
		values[i] = tx_sink_finish(&sink, length);
	}
}

static TX_KERNEL void
copy_strings(const TxSpans *spans, const char *bytes, int count, const TxSink *sink, Datum *values)
{
	if (spans->wanted_total <= (uint64) count * TX_SLACK / 2)
		copy_by_width(spans, bytes, count, TX_SLACK, *sink, values);
	else
		copy_by_width(spans, bytes, count, 2 * TX_SLACK, *sink, values);
}

bool
tx_spans_to_datums(const TxSpans *spans, const char *bytes, const TxRequest *request, TxVector *out)
{
	TxSink sink;

	for (int i = 0; request->kind == TX_KIND_FIXED && i < request->nwanted; i++)
		if (spans->ends[i] - spans->starts[i] != request->typlen)
			return false;
	if (!tx_sink_begin(&sink, request, spans->wanted_total + TX_SLACK, out))
		return false;
	copy_strings(spans, bytes, request->nwanted, &sink, out->values);
	return true;
}

/* The first step at or after `from` in which the needle's first, middle and last bytes match. */
static TX_KERNEL int64
skip_to_candidate(const char *bytes, int64 from, int64 limit, const TxNeedle *needle)
{
	typedef uint64 Words __attribute__((vector_size(SEARCH_STEP)));

	int last = needle->length - 1;
	char first_byte = needle->bytes[0];
	char middle_byte = needle->bytes[last / 2];
	char last_byte = needle->bytes[last];

	for (; from < limit; from += SEARCH_STEP)
	{
		Words hits = (Words) ((*(const Step *) (bytes + from) == first_byte) &
							  (*(const Step *) (bytes + from + last / 2) == middle_byte) &
							  (*(const Step *) (bytes + from + last) == last_byte));

		if (hits[0] | hits[1] | hits[2] | hits[3])
			break;
	}
	return from;
}

void
tx_search_spans(const char *bytes, const int64 *starts, const int64 *ends, int count,
				const TxNeedle *needle, bool *found)
{
	int64 limit = ends[count - 1] - needle->length + 1; /* no match starts here or later */
	int64 at = starts[0];
	int index = 0;

	while ((at = skip_to_candidate(bytes, at, limit, needle)) < limit)
	{
		int64 stop = Min(at + SEARCH_STEP, limit);

		CHECK_FOR_INTERRUPTS();
		while (at < stop)
		{
			const char *hit = memchr(bytes + at, needle->bytes[0], stop - at);

			at = hit != NULL ? hit - bytes : stop;
			if (hit == NULL)
				break;
			while (ends[index] <= at)
				index++;
			if (at >= starts[index] && at + needle->length <= ends[index] &&
				memcmp(hit, needle->bytes, needle->length) == 0)
			{
				found[index] = true;
				at = ends[index];
			}
			else
				at++;
		}
	}
}

bool
tx_search_decoded(const TxCodec *codec, TxBytes *in, const TxRequest *all, const TxNeedle *needle,
				  bool *found)
{
	Datum values[TX_GROUP_ROWS];
	int64 starts[TX_GROUP_ROWS];
	int64 ends[TX_GROUP_ROWS];
	int count = all->count;
	TxVector vector = {.values = values};
	char *bytes;

	if (!codec->decode(in, all, &vector))
		return false;
	Assert(vector.form == TX_VECTOR_FLAT);
	bytes = DatumGetPointer(values[0]);
	for (int i = 0; i < count; i++)
	{
		char *value = DatumGetPointer(values[i]);

		starts[i] = value - bytes + VARHDRSZ;
		ends[i] = value - bytes + VARSIZE(value);
	}
	tx_search_spans(bytes, starts, ends, count, needle, found);
	pfree(bytes);
	return true;
}
