/*
 * enc_fields.c
 *	  Strings of one pattern, as codes, addresses, paths and UUIDs in text are.
 *
 * The separators, then a stream for each field between them, which gets the encoding that suits
 * it.  The separators are the ASCII punctuation of the first string.  A field ends at the first
 * place where the next separator occurs, and the last field is the rest.
 */
#include "postgres.h"

#include "format/spans.h"

#define MAX_SEPARATORS 15

/* Fewer strings do not repay a stream for each field. */
#define MIN_STRINGS 64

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

static bool
find_pattern(const char *string, uint32 length, Pattern *pattern)
{
	pattern->nseparators = 0;
	for (uint32 i = 0; i < length && pattern->nseparators < MAX_SEPARATORS; i++)
		if (is_separator(string[i]))
			pattern->separators[pattern->nseparators++] = string[i];
	return pattern->nseparators > 0;
}

/* False if some string lacks a separator. */
static bool
split_strings(const TxValues *values, const Pattern *pattern, Field *fields)
{
	for (int i = 0; i <= pattern->nseparators; i++)
		fields[i].total_length = 0;
	for (int row = 0; row < values->count; row++)
	{
		const char *next = values->bytes + values->starts[row];
		const char *end = next + values->lengths[row];

		for (int i = 0; i <= pattern->nseparators; i++)
		{
			const char *stop =
				i < pattern->nseparators ? memchr(next, pattern->separators[i], end - next) : end;

			if (stop == NULL)
				return false;
			fields[i].starts[row] = next - values->bytes;
			fields[i].lengths[row] = stop - next;
			fields[i].total_length += stop - next;
			next = stop + 1;
		}
	}
	return true;
}

static bool
fields_encode(const TxValues *values, size_t budget, StringInfo out)
{
	int start = out->len;
	Pattern pattern;
	Field *fields;
	bool suits;

	if (values->count < MIN_STRINGS ||
		!find_pattern(values->bytes + values->starts[0], values->lengths[0], &pattern))
		return false;
	fields = palloc((pattern.nseparators + 1) * sizeof(Field));
	suits = split_strings(values, &pattern, fields);

	tx_put_varint(out, pattern.nseparators);
	appendBinaryStringInfo(out, pattern.separators, pattern.nseparators);
	for (int i = 0; suits && i <= pattern.nseparators; i++)
	{
		TxValues field = *values;

		field.starts = fields[i].starts;
		field.lengths = fields[i].lengths;
		field.total_length = fields[i].total_length;
		tx_encode(&field, TX_ENCODING_FIELDS, out);
		suits = (size_t) (out->len - start) < budget;
	}
	pfree(fields);
	return suits;
}

static bool
read_pattern(TxCursor *in, Pattern *pattern)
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
decode_field(TxCursor *in, const TxRequest *request, Datum *scratch, const char **pieces,
			 int stride, uint64 *total_length)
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
fields_decode(TxCursor *in, const TxRequest *request, TxVector *out)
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
fields_search(TxCursor *in, int count, const TxNeedle *needle, bool *found)
{
	TxCursor start = *in;
	Pattern pattern;

	if (!read_pattern(in, &pattern))
		return false;

	/* Only a needle with a separator in it can lie across fields. */
	for (int i = 0; i < pattern.nseparators; i++)
		if (memchr(needle->bytes, pattern.separators[i], needle->length) != NULL)
		{
			*in = start;
			return tx_search_decoded(&tx_fields_codec, in, count, needle, found);
		}
	for (int i = 0; i <= pattern.nseparators; i++)
		if (!tx_search(in, count, TX_ENCODING_FIELDS, needle, found))
			return false;
	return true;
}

const TxCodec tx_fields_codec = {"fields",		1 << TX_KIND_VARLENA, 5,
								 fields_encode, fields_decode,		  fields_search};
