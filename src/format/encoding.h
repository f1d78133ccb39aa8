/*
 * encoding.h
 *	  The encodings of a sequence of values, none of them NULL.
 *
 * A stream is one byte that names an encoding, then that encoding's bytes, which may hold further
 * streams.  Its reader knows how many values it has.  Each encoding is in a file enc_<name>.c.
 *
 * Decoders trust nothing: they return false on malformed input, and never touch memory outside the
 * cursor's range and its slack.  What they return does not point into the input.
 */
#ifndef TX_ENCODING_H
#define TX_ENCODING_H

#include "format/bytes.h"
#include "format/vector.h"

/* How a column's values are represented.  Stored on disk. */
typedef enum TxKind
{
	TX_KIND_INTEGER = 0, /* any other type that is passed by value */
	TX_KIND_FLOAT4,
	TX_KIND_FLOAT8,
	TX_KIND_NUMERIC, /* decimals where possible, or else as a varlena */
	TX_KIND_VARLENA,
	TX_KIND_FIXED, /* passed by reference */
	TX_NKINDS
} TxKind;

#define TX_KIND_BY_VALUE(kind) ((kind) <= TX_KIND_FLOAT8)
#define TX_KIND_IS_STRING(kind) ((kind) >= TX_KIND_VARLENA)

/* Stored on disk. */
typedef enum TxEncoding
{
	TX_ENCODING_CONSTANT = 0,
	TX_ENCODING_PACKED,
	TX_ENCODING_DELTA,
	TX_ENCODING_RUNS,
	TX_ENCODING_LOOKUP,
	TX_ENCODING_DECIMAL,
	TX_ENCODING_SCALED,
	TX_ENCODING_SPLIT,
	TX_ENCODING_PLAIN,
	TX_ENCODING_WORDS,
	TX_ENCODING_ALPHABET,
	TX_ENCODING_DICTIONARY,
	TX_ENCODING_FIELDS,
	TX_ENCODING_SYMBOLS,
	TX_ENCODING_MOSTLY_ALPHABET,
	TX_ENCODING_MOSTLY_FIELDS,
	TX_NENCODINGS
} TxEncoding;

/* What stands for the enclosing encoding of a chunk's own stream. */
#define TX_OUTERMOST TX_NENCODINGS

/* What encoders keep from one chunk of a column to the next.  Decoders need none of it. */
typedef struct TxEncoderMemory
{
	MemoryContext context;
	struct TxSymbolMemo *symbols;
	int nplain; /* this many more chunks are left to zstd, which beat the other encodings */
} TxEncoderMemory;

/* The distinct strings among some values, if an encoder came to list them. */
typedef struct TxDistinct
{
	int count;
	uint32 starts[TX_GROUP_ROWS];
	uint32 lengths[TX_GROUP_ROWS];
} TxDistinct;

/* From 1 to TX_GROUP_ROWS values to encode. */
typedef struct TxValues
{
	TxKind kind; /* numerics that are not decimals are VARLENA here */
	int count;

	const int64 *integers; /* Datums or decimals */
	int scale;

	/* Strings: the values of by-reference types, less any header.  `bytes` has slack. */
	const char *bytes;
	const uint32 *starts;
	const uint32 *lengths;
	size_t total_length;	   /* exactly the sum of `lengths` */
	TxEncoderMemory *memory;   /* or NULL */
	TxDistinct *distinct;	   /* an output, or NULL */
	struct TxSharing *sharing; /* or NULL, as it is for all but a chunk's own stream */
} TxValues;

/* Lets an encoder that lists distinct values give up early. */
static inline bool
tx_sample_has_no_repeats(int nseen, int ndistinct)
{
	return nseen == 384 && ndistinct > 378;
}

/* Which of a stream's values to decode, and as what. */
typedef struct TxRequest
{
	TxKind kind;
	int count;			 /* in the stream */
	int nwanted;		 /* at most TX_GROUP_ROWS */
	const uint16 *picks; /* their indexes, in any order; NULL for all */
	int16 typlen;		 /* for strings */
	uint8 alignment;
	const TxBytes *shared; /* the table that the chunk shares with others, or NULL */
} TxRequest;

static inline int
tx_request_index(const TxRequest *request, int i)
{
	return request->picks != NULL ? request->picks[i] : i;
}

typedef struct TxNeedle
{
	const char *bytes;
	int length; /* at least one */
} TxNeedle;

/* Values first .. end - 1 of a stream. */
typedef struct TxRange
{
	int first;
	int end;
} TxRange;

typedef struct TxCodec
{
	const char *name;
	uint8 kinds; /* bit mask of those that it can hold */
	uint8 depth; /* the streams inside it have encodings of a lesser depth */

	/* Appends.  May give up, leaving rubbish, if it cannot or would take `budget` bytes or more. */
	bool (*encode)(const TxValues *values, size_t budget, StringInfo out);

	/*
	 * Given a flat vector with room for the wanted values, fills in one entry for each, or makes
	 * it a vector of another form with as many rows.  Leaves the cursor after the stream.
	 */
	bool (*decode)(TxBytes *in, const TxRequest *request, TxVector *out);

	/* Optional.  Sets found[i] where string i contains the needle, and leaves the rest alone. */
	bool (*search)(TxBytes *in, const TxRequest *all, const TxNeedle *needle, bool *found);

	/*
	 * Optional.  Given a range of integers that never fall, narrows it to those that equal the
	 * value; or to nothing, at the value's place.  Whatever they are, the result is within the
	 * range.
	 */
	bool (*seek)(TxBytes *in, int count, int64 value, TxRange *range);
} TxCodec;

/* The same for integers in an array. */
static inline void
tx_seek_in_array(const int64 *values, int64 value, TxRange *range)
{
	int end = range->end;

	for (int high = end; range->first < high;)
	{
		int middle = (range->first + high) / 2;

		if (values[middle] < value)
			range->first = middle + 1;
		else
			high = middle;
	}
	for (range->end = range->first; range->end < end && values[range->end] == value;)
		range->end++;
}

#define TX_KINDS_FLOAT ((1 << TX_KIND_FLOAT4) | (1 << TX_KIND_FLOAT8))
#define TX_KINDS_BY_VALUE ((1 << TX_KIND_INTEGER) | TX_KINDS_FLOAT)
#define TX_KINDS_STRING ((1 << TX_KIND_VARLENA) | (1 << TX_KIND_FIXED))

extern const TxCodec tx_constant_codec;
extern const TxCodec tx_packed_codec;
extern const TxCodec tx_delta_codec;
extern const TxCodec tx_runs_codec;
extern const TxCodec tx_lookup_codec;
extern const TxCodec tx_decimal_codec;
extern const TxCodec tx_scaled_codec;
extern const TxCodec tx_split_codec;
extern const TxCodec tx_plain_codec;
extern const TxCodec tx_words_codec;
extern const TxCodec tx_alphabet_codec;
extern const TxCodec tx_dictionary_codec;
extern const TxCodec tx_fields_codec;
extern const TxCodec tx_symbols_codec;
extern const TxCodec tx_mostly_alphabet_codec;
extern const TxCodec tx_mostly_fields_codec;

extern const char *tx_encoding_name(TxEncoding encoding);

/* Appends a stream in the best encoding that may stand inside `within`, and returns that. */
extern TxEncoding tx_encode(const TxValues *values, TxEncoding within, StringInfo out);
extern void tx_encode_as(const TxValues *values, TxEncoding encoding, StringInfo out);
extern void tx_encode_integers(const int64 *integers, int count, TxEncoding within, StringInfo out);

/* As TxCodec's functions, for a whole stream.  They allocate in the current memory context. */
extern bool tx_decode(TxBytes *in, const TxRequest *request, TxEncoding within, TxVector *out);
extern bool tx_search(TxBytes *in, const TxRequest *all, TxEncoding within, const TxNeedle *needle,
					  bool *found);

extern bool tx_seek(TxBytes *in, int count, int64 value, TxRange *range);

/* After a failure: the encoding, if it was one that this release lacks, or else -1.  Says it once.
 */
extern int tx_take_unknown_encoding(void);

/* Reads the values that the request picks, whatever its kind, or else all `count`. */
extern bool tx_decode_integers(TxBytes *in, const TxRequest *request, TxEncoding within,
							   int64 *out);
extern bool tx_decode_all_integers(TxBytes *in, int count, TxEncoding within, int64 *out);

/* Reads indexes into a table of ncodes entries. */
extern bool tx_decode_codes(TxBytes *in, const TxRequest *request, TxEncoding within, int ncodes,
							uint16 *codes);

#endif
