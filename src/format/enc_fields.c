/*
 * enc_fields.c
 *	  Strings of one pattern, as codes, addresses, paths and UUIDs in text are.
 *
 * The separators, then a stream for each field between them, which gets the encoding that suits
 * it.  The separators are the ASCII punctuation that most strings have, or else that of the first.
 * A field ends at the first place where the next separator occurs, and the last field is the rest.
 * Strings that lack a separator become exceptions.
 */
#include "postgres.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "port/pg_bitutils.h"

#include "format/exceptions.h"
#include "format/spans.h"

#define MAX_SEPARATORS 15

/* Fewer strings do not repay a stream for each field. */
#define MIN_STRINGS 64

/* So many strings vote on the pattern.  Half of them must agree, which free text seldom does. */
#define NVOTERS 16

typedef struct Pattern
{
	int nseparators;
	char separators[MAX_SEPARATORS + 1]; /* and one to spare */
} Pattern;

typedef struct Field
{
	uint32 starts[TX_GROUP_ROWS];
	uint32 lengths[TX_GROUP_ROWS];
	size_t total_length;
} Field;

static inline bool
is_separator(char byte)
{
	return !IS_HIGHBIT_SET(byte) && !(byte >= '0' && byte <= '9') &&
		   !((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

static void
find_pattern(const TxValues *values, int index, Pattern *pattern)
{
	const char *string = values->bytes + values->starts[index];

	*pattern = (Pattern){0};
	for (uint32 i = 0; i < values->lengths[index] && pattern->nseparators < MAX_SEPARATORS; i++)
		if (is_separator(string[i]))
			pattern->separators[pattern->nseparators++] = string[i];
}

/* False if no pattern has half the votes; the result is then the first string's. */
static bool
elect_pattern(const TxValues *values, Pattern *elected)
{
	Pattern patterns[NVOTERS];
	int votes[NVOTERS] = {0};
	int most = 0;

	for (int i = 0; i < NVOTERS && most + NVOTERS - i >= NVOTERS / 2; i++)
	{
		int same = 0;

		/* Uneven steps, so that exceptions at regular intervals cannot get every vote. */
		find_pattern(values, (i * (values->count / NVOTERS) + i * i / 3) % values->count,
					 &patterns[i]);
		while (patterns[same].nseparators != patterns[i].nseparators ||
			   memcmp(patterns[same].separators, patterns[i].separators,
					  sizeof(elected->separators)) != 0)
			same++;
		if (++votes[same] == NVOTERS / 2)
		{
			*elected = patterns[same];
			return true;
		}
		most = Max(most, votes[same]);
	}
	*elected = patterns[0];
	return false;
}

/* Returns the length if the byte is not there.  Fields are too short to repay a call of memchr. */
static inline uint32
find_byte(const char *string, uint32 length, char byte)
{
#ifdef __SSE2__
	for (uint32 at = 0; at < length; at += sizeof(__m128i))
	{
		__m128i bytes = _mm_loadu_si128((const __m128i *) (string + at));
		uint32 hits = _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte)));

		if (likely(hits != 0))
			return Min(at + pg_rightmost_one_pos32(hits), length);
	}
	return length;
#else
	const char *hit = memchr(string, byte, length);

	return hit != NULL ? hit - string : length;
#endif
}

/*
 * Takes a field and its separator off the front of each string.  One that has no separator is all
 * field, and is marked as an exception; or if there are to be none, the result is false.
 */
static bool
split_field(const char *bytes, int count, char separator, Field *restrict rest,
			Field *restrict field, bool *restrict is_exception)
{
	size_t total = 0;
	int nfound = count;

	for (int row = 0; row < count; row++)
	{
		uint32 length = find_byte(bytes + rest->starts[row], rest->lengths[row], separator);

		field->starts[row] = rest->starts[row];
		field->lengths[row] = length;
		total += length;
		if (likely(length < rest->lengths[row]))
		{
			rest->starts[row] += length + 1;
			rest->lengths[row] -= length + 1;
		}
		else if (is_exception == NULL)
			return false;
		else
		{
			is_exception[row] = true;
			rest->lengths[row] = 0;
			nfound--;
		}
	}
	field->total_length = total;
	rest->total_length -= total + nfound;
	return true;
}

/* Returns one field more than there are separators, or NULL where split_field() fails. */
static Field *
split_strings(const TxValues *values, const Pattern *pattern, bool *is_exception)
{
	Field *fields = palloc((pattern->nseparators + 1) * sizeof(Field));
	Field *rest = &fields[pattern->nseparators];

	memcpy(rest->starts, values->starts, values->count * sizeof(uint32));
	memcpy(rest->lengths, values->lengths, values->count * sizeof(uint32));
	rest->total_length = values->total_length;
	for (int i = 0; i < pattern->nseparators; i++)
		if (!split_field(values->bytes, values->count, pattern->separators[i], rest, &fields[i],
						 is_exception))
		{
			pfree(fields);
			return NULL;
		}
	return fields;
}

static bool
put_fields(const TxValues *values, const Pattern *pattern, const Field *fields, size_t budget,
		   StringInfo out)
{
	int start = out->len;

	tx_put_varint(out, pattern->nseparators);
	appendBinaryStringInfo(out, pattern->separators, pattern->nseparators);
	for (int i = 0; i <= pattern->nseparators; i++)
	{
		TxValues field = *values;

		field.distinct = NULL;
		field.sharing = NULL;
		field.starts = fields[i].starts;
		field.lengths = fields[i].lengths;
		field.total_length = fields[i].total_length;
		tx_encode(&field, TX_ENCODING_FIELDS, out);
		if ((size_t) (out->len - start) >= budget)
			return false;
	}
	return true;
}

static bool
fields_encode(const TxValues *values, size_t budget, StringInfo out)
{
	Pattern pattern;
	Field *fields;
	bool suits;

	if (values->count < MIN_STRINGS)
		return false;
	(void) elect_pattern(values, &pattern);
	if (pattern.nseparators == 0 || (fields = split_strings(values, &pattern, NULL)) == NULL)
		return false;
	suits = put_fields(values, &pattern, fields, budget, out);
	pfree(fields);
	return suits;
}

static bool
mostly_fields_encode(const TxValues *values, size_t budget, StringInfo out)
{
	bool is_exception[TX_GROUP_ROWS] = {0};
	TxExceptions *split;
	Pattern pattern;
	Field *fields;
	bool suits = false;

	if (values->count < MIN_STRINGS || !elect_pattern(values, &pattern) || pattern.nseparators == 0)
		return false;
	fields = split_strings(values, &pattern, is_exception);
	split = tx_exceptions_begin(values, is_exception, TX_ENCODING_MOSTLY_FIELDS, out);
	if (split != NULL)
	{
		for (Field *field = fields; field <= fields + pattern.nseparators; field++)
			tx_exceptions_leave_out(split, field->starts, field->lengths, &field->total_length);
		tx_put_byte(out, TX_ENCODING_FIELDS);
		suits = tx_exceptions_end(
			split, put_fields(&split->usual.values, &pattern, fields, budget, out), out);
	}
	pfree(fields);
	return suits;
}

static bool
read_pattern(TxBytes *in, Pattern *pattern)
{
	const char *separators;

	if (!tx_take_count(in, MAX_SEPARATORS, &pattern->nseparators) ||
		(separators = tx_take_bytes(in, pattern->nseparators)) == NULL)
		return false;
	memcpy(pattern->separators, separators, pattern->nseparators);
	pattern->separators[pattern->nseparators] = '\0';
	return true;
}

/* Sets pieces[row * stride] for each wanted row, and adds up their lengths. */
static bool
decode_field(TxBytes *in, const TxRequest *request, Datum *scratch, const char **pieces, int stride,
			 uint64 *total_length)
{
	TxVector field = {.values = scratch};
	uint64 total = 0;

	if (!tx_decode(in, request, TX_ENCODING_FIELDS, &field))
		return false;
	for (int row = 0, count = request->nwanted; row < count; row++)
	{
		const char *piece = DatumGetPointer(scratch[field.codes != NULL ? field.codes[row] : row]);

		pieces[row * stride] = piece;
		total += VARSIZE(piece) - VARHDRSZ;
	}
	*total_length += total;
	return true;
}

static bool
fields_decode(TxBytes *in, const TxRequest *request, TxVector *out)
{
	int count = request->nwanted;
	const char **pieces;
	uint64 total_length;
	Pattern pattern;
	TxSink sink;
	int nfields;

	if (!read_pattern(in, &pattern))
		return false;
	nfields = pattern.nseparators + 1;
	total_length = count * pattern.nseparators;
	pieces = palloc(count * nfields * sizeof(char *));
	for (int i = 0; i < nfields; i++)
		if (!decode_field(in, request, out->values, pieces + i, nfields, &total_length))
			return false;
	if (!tx_sink_begin(&sink, request, total_length, out))
		return false;

	for (int row = 0; row < count; row++)
	{
		char *start = tx_sink_space(&sink);
		char *next = start;

		for (int i = 0; i < nfields; i++)
		{
			const char *piece = pieces[row * nfields + i];
			size_t length = VARSIZE(piece) - VARHDRSZ;

			tx_copy_with_slack(next, VARDATA(piece), length);
			next[length] = pattern.separators[i];
			next += length + 1;
		}
		out->values[row] = tx_sink_finish(&sink, next - 1 - start);
	}
	pfree(pieces);
	return true;
}

static bool
fields_search(TxBytes *in, const TxRequest *all, const TxNeedle *needle, bool *found)
{
	TxBytes start = *in;
	Pattern pattern;

	if (!read_pattern(in, &pattern))
		return false;

	/* Only a needle with a separator in it can lie across fields. */
	for (int i = 0; i < pattern.nseparators; i++)
		if (memchr(needle->bytes, pattern.separators[i], needle->length) != NULL)
		{
			*in = start;
			return tx_search_decoded(&tx_fields_codec, in, all, needle, found);
		}
	for (int i = 0; i <= pattern.nseparators; i++)
		if (!tx_search(in, all, TX_ENCODING_FIELDS, needle, found))
			return false;
	return true;
}

const TxCodec tx_fields_codec = {"fields",		1 << TX_KIND_VARLENA, 5,
								 fields_encode, fields_decode,		  fields_search};

static bool
mostly_fields_decode(TxBytes *in, const TxRequest *request, TxVector *out)
{
	return tx_exceptions_decode(in, request, TX_ENCODING_MOSTLY_FIELDS, out);
}

static bool
mostly_fields_search(TxBytes *in, const TxRequest *all, const TxNeedle *needle, bool *found)
{
	return tx_exceptions_search(in, all, TX_ENCODING_MOSTLY_FIELDS, needle, found);
}

const TxCodec tx_mostly_fields_codec = {"fields",
										1 << TX_KIND_VARLENA,
										6,
										mostly_fields_encode,
										mostly_fields_decode,
										mostly_fields_search};
