/*
 * text.h
 *	  What the kernels on strings share: slices of bytes, characters, search, and making results.
 */
#ifndef TX_TEXT_H
#define TX_TEXT_H

#include "mb/pg_wchar.h"

#include "expr/kernels/kernel.h"
#include "vector/collator.h"

typedef struct TxText
{
	const char *bytes;
	int length;
} TxText;

static inline TxText
tx_text_of(Datum value)
{
	Pointer pointer = DatumGetPointer(value);

	return (TxText){VARDATA_ANY(pointer), (int) VARSIZE_ANY_EXHDR(pointer)};
}

static inline TxText
tx_text_arg(const TxKernelCall *call, int number, int row)
{
	return tx_text_of(tx_arg(call, number, row));
}

static inline TxText
tx_text_between(TxText text, int start, int end)
{
	Assert(start >= 0 && start <= end && end <= text.length);
	return (TxText){text.bytes + start, end - start};
}

/* A char(n) as it is compared. */
static inline TxText
tx_text_unpadded(TxText text)
{
	while (text.length > 0 && text.bytes[text.length - 1] == ' ')
		text.length--;
	return text;
}

/* Most strings that differ do so at an end, and then no function need be called. */
static inline bool
tx_text_equal(TxText a, TxText b)
{
	return a.length == b.length &&
		   (a.length == 0 ||
			(((a.bytes[0] == b.bytes[0]) & (a.bytes[a.length - 1] == b.bytes[a.length - 1])) &&
			 (a.length <= 2 || memcmp(a.bytes, b.bytes, a.length) == 0)));
}

/* As the collation "C" has it. */
static inline int
tx_text_order(TxText a, TxText b)
{
	int order = memcmp(a.bytes, b.bytes, Min(a.length, b.length));

	return order != 0 ? order : a.length - b.length;
}

/* Without a collator, by bytes. */
static inline int
tx_text_collate(TxCollator *collator, TxText a, TxText b)
{
	return collator != NULL ? tx_collate(collator, a.bytes, a.length, b.bytes, b.length) :
							  tx_text_order(a, b);
}

/* In other encodings, a character's bytes can straddle two others. */
static inline bool
tx_encoding_is_simple(void)
{
	return GetDatabaseEncoding() == PG_UTF8 || pg_database_encoding_max_length() == 1;
}

/* Whether strings are equal, and contain each other, just when their bytes do. */
extern bool tx_collation_is_bytewise(Oid collation);

/* Whether lower() and upper() change the case of ASCII letters as in English; Turkish does not. */
extern bool tx_collation_has_ascii_case(Oid collation);

extern bool tx_text_is_ascii(TxText text);

/* Copies with ASCII letters in one case; returns whether there is only ASCII. */
extern bool tx_text_fold_ascii(TxText text, bool upper, char *out);

/* The number of characters; and the offset after the first so many, or else the length. */
extern int tx_text_count(TxText text, bool utf8);
extern int tx_text_skip(TxText text, int64 characters, bool utf8);

/* The offset of the needle's first occurrence at or after `from`, or -1. */
extern int tx_text_find(TxText text, TxText needle, int from);

/* Makes a flat vector of strings in the current memory context. */
typedef struct TxTextSink
{
	TxVector *vector;
	char *next;
	char *end;
	Size block_size;
} TxTextSink;

extern TxTextSink tx_text_sink(int count);
extern void tx_text_sink_grow(TxTextSink *sink, Size length);

/* Where the bytes of a string of at most this length go. */
static inline char *
tx_text_reserve(TxTextSink *sink, Size length)
{
	if (unlikely(VARHDRSZ + length > (Size) (sink->end - sink->next)))
		tx_text_sink_grow(sink, length);
	return sink->next + VARHDRSZ;
}

static inline void
tx_text_finish(TxTextSink *sink, int row, Size length)
{
	SET_VARSIZE(sink->next, VARHDRSZ + length);
	sink->vector->values[row] = PointerGetDatum(sink->next);
	sink->next += INTALIGN(VARHDRSZ + length);
}

static inline void
tx_text_put(TxTextSink *sink, int row, TxText text)
{
	memcpy(tx_text_reserve(sink, text.length), text.bytes, text.length);
	tx_text_finish(sink, row, text.length);
}

/* The row's result is a part of its first argument, which is not copied if it is long and whole. */
static inline void
tx_text_put_part(TxTextSink *sink, const TxKernelCall *call, int row, TxText part)
{
	const int short_bytes = 32; /* less than the padding on either side */

	if (call->args[0]->padded && part.length <= short_bytes)
	{
		memcpy(tx_text_reserve(sink, part.length), part.bytes, short_bytes);
		tx_text_finish(sink, row, part.length);
	}
	else if (part.length < tx_text_arg(call, 0, row).length)
		tx_text_put(sink, row, part);
	else
	{
		sink->vector->values[row] = tx_arg(call, 0, row);
		sink->vector->padded &= call->args[0]->padded;
	}
}

/* Longer results are left to the server, which knows its own limits. */
#define TX_MAX_TEXT_BYTES (64 * 1024 * 1024)

/* The text of a decimal takes no more than this.  Returns the length. */
#define TX_DECIMAL_TEXT_BYTES 22
extern int tx_decimal_to_text(int64 value, int scale, char *out);

#endif
