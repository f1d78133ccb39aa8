/*
 * text.c
 *	  Counts, searches and copies the bytes of strings, without reading past their ends.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"

#include "expr/kernels/text.h"
#include "format/simd.h"

#define EACH_BYTE(byte) (UINT64CONST(0x0101010101010101) * (byte))
#define HIGH_BITS EACH_BYTE(0x80)

/* As format/vector.h promises for a vector that is `padded`. */
#define PADDING 64
#define MAX_BLOCK_BYTES (64 * 1024)

/* The C library searches for a longer needle in linear time. */
#define MAX_SHORT_NEEDLE 32

bool
tx_collation_is_bytewise(Oid collation)
{
	return OidIsValid(collation) && get_collation_isdeterministic(collation);
}

bool
tx_collation_has_ascii_case(Oid collation)
{
	char all[128] = {0};
	char folded[128] = {0};
	TxText text = {all, sizeof(all) - 1};

	if (!OidIsValid(collation))
		return false;
	for (int i = 0; i < text.length; i++)
		all[i] = (char) (i + 1);
	tx_text_fold_ascii(text, false, folded);
	if (strcmp(str_tolower(all, text.length, collation), folded) != 0)
		return false;
	tx_text_fold_ascii(text, true, folded);
	return strcmp(str_toupper(all, text.length, collation), folded) == 0;
}

static inline uint64
load(const char *bytes)
{
	uint64 word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

bool
tx_text_is_ascii(TxText text)
{
	uint64 bits = 0;

	if (text.length < 8)
	{
		for (int i = 0; i < text.length; i++)
			bits |= (uint8) text.bytes[i];
		return (bits & HIGH_BITS) == 0;
	}
	if (text.length < 16)
		return ((load(text.bytes) | load(text.bytes + text.length - 8)) & HIGH_BITS) == 0;
	else
	{
		TxBytes16 all = *(const TxBytes16 *) (text.bytes + text.length - 16);

		for (int i = 0; i < text.length - 16; i += 16)
			all |= *(const TxBytes16 *) (text.bytes + i);
		return ((load((char *) &all) | load((char *) &all + 8)) & HIGH_BITS) == 0;
	}
}

static inline void
fold_block(const char *in, uint8 first, char *out)
{
	TxBytes16 bytes = *(const TxBytes16 *) in;

	*(TxBytes16 *) out = bytes ^ ((TxBytes16) ((TxBytes16) (bytes - first) < 26) & 0x20);
}

bool
tx_text_fold_ascii(TxText text, bool upper, char *out)
{
	uint8 first = upper ? 'a' : 'A';

	if (text.length < 16)
		for (int i = 0; i < text.length; i++)
			out[i] = (char) (text.bytes[i] ^ ((uint8) (text.bytes[i] - first) < 26) << 5);
	else
	{
		for (int i = 0; i < text.length - 16; i += 16)
			fold_block(text.bytes + i, first, out + i);
		fold_block(text.bytes + text.length - 16, first, out + text.length - 16);
	}
	return tx_text_is_ascii(text);
}

static inline bool
continues_character(char byte)
{
	return (byte & 0xC0) == 0x80;
}

int
tx_text_count(TxText text, bool utf8)
{
	int count = text.length;
	int i = 0;

	if (!utf8 || tx_text_is_ascii(text))
		return count;
	for (; i + 8 <= text.length; i += 8)
	{
		uint64 word = load(text.bytes + i);

		count -= (int) (((word & ~(word << 1) & HIGH_BITS) >> 7) * EACH_BYTE(1) >> 56);
	}
	for (; i < text.length; i++)
		count -= continues_character(text.bytes[i]);
	return count;
}

int
tx_text_skip(TxText text, int64 characters, bool utf8)
{
	int offset = 0;

	if (characters <= 0 || characters >= text.length)
		return characters <= 0 ? 0 : text.length;
	if (!utf8 || tx_text_is_ascii((TxText){text.bytes, (int) characters}))
		return (int) characters;
	for (; offset < text.length; offset++)
		if ((characters -= !continues_character(text.bytes[offset])) < 0)
			break;
	return offset;
}

static inline bool
occurs_at(const char *bytes, TxText needle)
{
	for (int i = 1; i < needle.length - 1; i++)
		if (bytes[i] != needle.bytes[i])
			return false;
	return true;
}

/* Tries sixteen places at once, by the needle's first and last bytes. */
static inline int
find_in_block(const char *bytes, TxText needle)
{
	TxBytes16 hits = (TxBytes16) ((*(const TxBytes16 *) bytes == (uint8) needle.bytes[0]) &
								  (*(const TxBytes16 *) (bytes + needle.length - 1) ==
								   (uint8) needle.bytes[needle.length - 1]));

	if (likely((load((char *) &hits) | load((char *) &hits + 8)) == 0))
		return -1;
	for (int half = 0; half < 16; half += 8)
	{
		uint64 bits = load((char *) &hits + half) & HIGH_BITS;

#ifdef WORDS_BIGENDIAN
		bits = __builtin_bswap64(bits);
#endif
		for (; bits != 0; bits &= bits - 1)
			if (occurs_at(bytes + half + pg_rightmost_one_pos64(bits) / 8, needle))
				return half + pg_rightmost_one_pos64(bits) / 8;
	}
	return -1;
}

int
tx_text_find(TxText text, TxText needle, int from)
{
	int end = text.length - needle.length + 1; /* no match starts here or later */
	const char *found;

	if (from >= end || needle.length == 0)
		return from < end ? from : -1;
	if (needle.length == 1 || needle.length > MAX_SHORT_NEEDLE)
	{
		found = needle.length == 1 ?
					memchr(text.bytes + from, needle.bytes[0], end - from) :
					memmem(text.bytes + from, text.length - from, needle.bytes, needle.length);
		return found != NULL ? (int) (found - text.bytes) : -1;
	}
	if (end - from < 16)
	{
		for (int at = from; at < end; at++)
			if (((text.bytes[at] == needle.bytes[0]) &
				 (text.bytes[at + needle.length - 1] == needle.bytes[needle.length - 1])) &&
				occurs_at(text.bytes + at, needle))
				return at;
		return -1;
	}

	/* The last block overlaps the one before. */
	for (int at = from;; at = Min(at + 16, end - 16))
	{
		int place = find_in_block(text.bytes + at, needle);

		if (place >= 0 || at == end - 16)
			return place >= 0 ? at + place : -1;
	}
}

TxTextSink
tx_text_sink(int count)
{
	TxTextSink sink = {tx_vector_create(count), .block_size = (Size) count * 16};

	sink.vector->padded = true;
	return sink;
}

void
tx_text_sink_grow(TxTextSink *sink, Size length)
{
	Size size = INTALIGN(Max(sink->block_size, VARHDRSZ + length));

	sink->next = palloc_extended(size + PADDING, MCXT_ALLOC_HUGE);
	sink->end = sink->next + size;
	sink->block_size = Min(2 * sink->block_size, MAX_BLOCK_BYTES);
}

int
tx_decimal_to_text(int64 value, int scale, char *out)
{
	char digits[TX_DECIMAL_TEXT_BYTES];
	char *end = digits + sizeof(digits);
	char *first = end;
	uint64 rest = value < 0 ? -(uint64) value : (uint64) value;

	Assert(scale <= TX_MAX_DECIMAL_SCALE);
	for (int place = 0; rest != 0 || place <= scale; place++, rest /= 10)
	{
		if (place == scale && scale > 0)
			*--first = '.';
		*--first = (char) ('0' + rest % 10);
	}
	if (value < 0)
		*--first = '-';
	memcpy(out, first, end - first);
	return (int) (end - first);
}
