/*
 * enc_alphabet.c
 *	  Strings of few distinct bytes, as digits, hexadecimal and base 64 are.
 *
 * The alphabet, the spans, and each byte's place in the alphabet in as few bits as that takes.
 * Eight places of w bits make a group of w bytes, least significant first.
 *
 * Where a few strings would widen the alphabet for all, they become exceptions.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "port/pg_bswap.h"
#include "utils/memutils.h"

#include "format/exceptions.h"
#include "format/simd.h"
#include "format/spans.h"

#define MAX_WIDTH 6
#define MAX_LETTERS (1 << MAX_WIDTH)
#define GROUP_LETTERS 8
#define NGROUPS(letters) (((letters) + GROUP_LETTERS - 1) / GROUP_LETTERS)

/* The encoder takes so many letters at a step, and reads and writes the last step whole. */
#define STEP_LETTERS TX_SLACK

/* Looking at this many strings rules out most columns. */
#define SAMPLE_STRINGS 32

/* The usual letters are chosen from at most this many strings, and about this many bytes. */
#define SURVEY_STRINGS 64
#define SURVEY_BYTES 1024

/* About what an exception's place and span take. */
#define EXCEPTION_BYTES 3

typedef uint64 Groups __attribute__((vector_size(4 * GROUP_LETTERS), aligned(1), may_alias));

StaticAssertDecl(STEP_LETTERS % sizeof(Groups) == 0, "a step must be packed whole");

typedef struct Alphabet
{
	int nletters;
	int width;
	char letters[MAX_LETTERS];
	const char *groups;
} Alphabet;

/* An alphabet as ranges of bytes.  Comparing with each vectorizes, as a table's lookup does not. */
typedef struct Ranges
{
	int count;
	uint8 firsts[MAX_LETTERS];
	uint8 lengths[MAX_LETTERS];
	uint8 gaps[MAX_LETTERS]; /* the bytes that lie between it and the one before */
} Ranges;

static pg_attribute_always_inline void
swap_if_big_endian(Groups *words)
{
#ifdef WORDS_BIGENDIAN
	for (int i = 0; i < 4; i++)
		(*words)[i] = pg_bswap64((*words)[i]);
#endif
}

static inline int
width_for(int nletters)
{
	return pg_ceil_log2_32(Max(nletters, 2));
}

/* Lists the bytes that were seen.  False if they are too many, or too many for the budget. */
static bool
make_alphabet(const bool *seen, size_t total_length, size_t budget, Alphabet *alphabet)
{
	alphabet->nletters = 0;
	for (int byte = 0; byte <= PG_UINT8_MAX; byte++)
		if (seen[byte])
		{
			if (alphabet->nletters == MAX_LETTERS)
				return false;
			alphabet->letters[alphabet->nletters++] = (char) byte;
		}
	alphabet->width = width_for(alphabet->nletters);
	return NGROUPS(total_length) * alphabet->width < budget;
}

static inline void
mark_seen(const uint8 *bytes, size_t length, bool *seen)
{
#pragma GCC unroll 8
	for (size_t i = 0; i < length; i++)
		seen[bytes[i]] = true;
}

static void
find_ranges(const Alphabet *alphabet, Ranges *ranges)
{
	ranges->count = 0;
	for (int i = 0, next = 0; i < alphabet->nletters; i++)
	{
		uint8 letter = alphabet->letters[i];

		if (i == 0 || letter != next)
		{
			ranges->firsts[ranges->count] = letter;
			ranges->lengths[ranges->count] = 0;
			ranges->gaps[ranges->count++] = letter - next;
		}
		ranges->lengths[ranges->count - 1]++;
		next = letter + 1;
	}
}

/* Returns the start of the next step that has a byte outside the alphabet, or else the total. */
static TX_KERNEL size_t
skip_known_letters(const uint8 *bytes, size_t done, size_t total, const Alphabet *alphabet)
{
	Ranges ranges;

	find_ranges(alphabet, &ranges);
	for (; done < total; done += STEP_LETTERS)
	{
		uint8 known[STEP_LETTERS] = {0};
		uint8 all_known = 1;

		for (int range = 0; range < ranges.count; range++)
			for (int i = 0; i < STEP_LETTERS; i++)
				known[i] |=
					(uint8) (bytes[done + i] - ranges.firsts[range]) < ranges.lengths[range];
		for (int i = 0; i < STEP_LETTERS; i++)
			all_known &= known[i];
		if (!all_known)
			return done;
	}
	return total;
}

/* Adds the letters that the sample lacked.  Returns as make_alphabet() does. */
static bool
complete_alphabet(const uint8 *bytes, size_t total, bool *seen, size_t budget, Alphabet *alphabet)
{
	for (size_t done = 0; (done = skip_known_letters(bytes, done, total, alphabet)) < total;
		 done += STEP_LETTERS)
	{
		mark_seen(bytes + done, STEP_LETTERS, seen);
		if (!make_alphabet(seen, total, budget, alphabet))
			return false;
	}
	return true;
}

/* The low `half` bits of every `2 * room`. */
static pg_attribute_always_inline uint64
lower_halves(int half, int room)
{
	return ((UINT64CONST(1) << half) - 1) * (PG_UINT64_MAX / (PG_UINT64_MAX >> (64 - 2 * room)));
}

/* Undoes spread_halves(). */
static pg_attribute_always_inline void
join_halves(Groups *words, int half, int room)
{
	uint64 mask = lower_halves(half, room);

	*words = (*words & mask) | ((*words >> room) & mask) << half;
}

/* Packs as many places as there are bytes in Groups. */
static pg_attribute_always_inline void
pack_places(const uint8 *places, int width, char *out)
{
	Groups words = *(const Groups *) places;

	swap_if_big_endian(&words);
	join_halves(&words, width, 8);
	join_halves(&words, 2 * width, 16);
	join_halves(&words, 4 * width, 32);
	swap_if_big_endian(&words);
	for (int i = 0; i < 4; i++)
		memcpy(out + i * width, &(uint64){words[i]}, sizeof(uint64));
}

static TX_KERNEL void
pack_letters(const uint8 *bytes, size_t total, const Alphabet *alphabet, char *restrict out)
{
	int width = alphabet->width;
	Ranges ranges;

	find_ranges(alphabet, &ranges);
	for (size_t done = 0; done < total; done += STEP_LETTERS)
	{
		uint8 places[STEP_LETTERS];

		for (int i = 0; i < STEP_LETTERS; i++)
			places[i] = bytes[done + i] - ranges.gaps[0];
		for (int range = 1; range < ranges.count; range++)
		{
			uint8 first = ranges.firsts[range];
			uint8 gap = ranges.gaps[range];

			for (int i = 0; i < STEP_LETTERS; i++)
				places[i] -= bytes[done + i] >= first ? gap : 0;
		}
		for (int i = 0; i < STEP_LETTERS; i += sizeof(Groups), out += 4 * width)
			pack_places(places + i, width, out);
	}
}

static bool
alphabet_encode(const TxValues *values, size_t budget, StringInfo out)
{
	bool seen[PG_UINT8_MAX + 1] = {0};
	size_t total = values->total_length;
	Alphabet alphabet;
	char *bytes;
	bool suits;

	for (int i = 0; i < Min(values->count, SAMPLE_STRINGS); i++)
		mark_seen((const uint8 *) values->bytes + values->starts[i], values->lengths[i], seen);
	if (total == 0 || !make_alphabet(seen, total, budget, &alphabet))
		return false;

	bytes = palloc(total + TX_SLACK);
	tx_strings_gather(values, bytes);
	memset(bytes + total, bytes[0], STEP_LETTERS);
	suits = complete_alphabet((const uint8 *) bytes, total, seen, budget, &alphabet);
	if (suits)
	{
		tx_put_varint(out, alphabet.nletters);
		appendBinaryStringInfo(out, alphabet.letters, alphabet.nletters);
		tx_spans_write(values->lengths, values->count, TX_ENCODING_ALPHABET, out);
		pack_letters((const uint8 *) bytes, total, &alphabet,
					 tx_put_space(out, NGROUPS(total) * alphabet.width));
	}
	pfree(bytes);
	return suits;
}

static bool
alphabet_open(TxBytes *in, const TxRequest *request, Alphabet *alphabet, TxSpans *spans)
{
	const char *letters;

	if (!tx_take_count(in, MAX_LETTERS, &alphabet->nletters) ||
		(letters = tx_take_bytes(in, alphabet->nletters)) == NULL ||
		!tx_spans_read(in, request, TX_ENCODING_ALPHABET, spans))
		return false;
	memset(alphabet->letters, 0, MAX_LETTERS);
	memcpy(alphabet->letters, letters, alphabet->nletters);
	alphabet->width = width_for(alphabet->nletters);
	alphabet->groups = tx_take_bytes(in, NGROUPS(spans->total) * alphabet->width);
	return alphabet->groups != NULL && spans->total <= MaxAllocSize - TX_SLACK - GROUP_LETTERS;
}

/* Of each word's `2 * half` low bits in every `2 * room`, moves the upper half up to bit `room`. */
static pg_attribute_always_inline void
spread_halves(Groups *words, int half, int room)
{
	uint64 mask = lower_halves(half, room);

	*words = (*words & mask) | ((*words >> half) & mask) << room;
}

static pg_attribute_always_inline void
unpack_with_tables(const Alphabet *alphabet, int ntables, uint64 first, uint64 count,
				   char *restrict out)
{
	int width = alphabet->width;
	const char *groups = alphabet->groups + first * width / 8;

	for (uint64 done = 0; done < count; done += sizeof(Groups), groups += 4 * width)
	{
		Groups words = {tx_load64(groups), tx_load64(groups + width), tx_load64(groups + 2 * width),
						tx_load64(groups + 3 * width)};

		swap_if_big_endian(&words);

		/* Seven bits of shift and eight letters fit in a word, wherever they start. */
		words >>= first * width % 8;
		spread_halves(&words, 4 * width, 32);
		spread_halves(&words, 2 * width, 16);
		spread_halves(&words, width, 8);
		swap_if_big_endian(&words);
		*(Groups *) (out + done) = words;
		tx_translate16(alphabet->letters, ntables, out + done);
		tx_translate16(alphabet->letters, ntables, out + done + 16);
	}
}

/* `out` has slack. */
static TX_KERNEL void
unpack_letters(const Alphabet *alphabet, uint64 first, uint64 count, char *restrict out)
{
	if (alphabet->width <= 4)
		unpack_with_tables(alphabet, 1, first, count, out);
	else if (alphabet->width == 5)
		unpack_with_tables(alphabet, 2, first, count, out);
	else
		unpack_with_tables(alphabet, 4, first, count, out);
}

static bool
alphabet_decode(TxBytes *in, const TxRequest *request, TxVector *out)
{
	Alphabet alphabet;
	TxSpans spans;
	TxSink sink;

	if (!alphabet_open(in, request, &alphabet, &spans))
		return false;
	if (request->picks == NULL)
	{
		char *bytes = palloc(spans.total + TX_SLACK);
		bool sound;

		unpack_letters(&alphabet, 0, spans.total, bytes);
		sound = tx_spans_to_datums(&spans, bytes, request, out);
		pfree(bytes);
		return sound;
	}
	if (!tx_sink_begin(&sink, request, spans.wanted_total, out))
		return false;
	for (int i = 0; i < request->nwanted; i++)
	{
		size_t length = spans.ends[i] - spans.starts[i];

		unpack_letters(&alphabet, spans.starts[i], length, tx_sink_space(&sink));
		out->values[i] = tx_sink_finish(&sink, length);
	}
	return true;
}

static bool
alphabet_search(TxBytes *in, const TxRequest *all, const TxNeedle *needle, bool *found)
{
	Alphabet alphabet;
	TxSpans spans;
	char *bytes;

	if (!alphabet_open(in, all, &alphabet, &spans))
		return false;
	for (int i = 0; i < needle->length; i++)
		if (memchr(alphabet.letters, needle->bytes[i], alphabet.nletters) == NULL)
			return true;
	bytes = palloc(spans.total + TX_SLACK);
	unpack_letters(&alphabet, 0, spans.total, bytes);
	tx_search_spans(bytes, spans.starts, spans.ends, all->count, needle, found);
	pfree(bytes);
	return true;
}

const TxCodec tx_alphabet_codec = {"alphabet",		1 << TX_KIND_VARLENA, 3,
								   alphabet_encode, alphabet_decode,	  alphabet_search};

/* Numbers the bytes of every step-th string from the most frequent on.  Returns how many there are.
 */
static int
rank_letters(const TxValues *values, int step, uint8 *ranks)
{
	uint32 counts[PG_UINT8_MAX + 1] = {0};
	uint8 letters[PG_UINT8_MAX + 1];
	int nletters = 0;

	for (int i = 0; i < values->count; i += step)
		for (uint32 at = 0; at < values->lengths[i]; at++)
			counts[(uint8) values->bytes[values->starts[i] + at]]++;
	for (int byte = 0; byte <= PG_UINT8_MAX; byte++)
	{
		int place = nletters;

		if (counts[byte] == 0)
			continue;
		for (nletters++; place > 0 && counts[letters[place - 1]] < counts[byte]; place--)
			letters[place] = letters[place - 1];
		letters[place] = byte;
	}
	memset(ranks, PG_UINT8_MAX, PG_UINT8_MAX + 1);
	for (int i = 0; i < nletters; i++)
		ranks[letters[i]] = i;
	return nletters;
}

/* A string fits a width if this is below two to that power. */
static inline int
rank_bits(const TxValues *values, int index, const uint8 *ranks)
{
	const uint8 *bytes = (const uint8 *) values->bytes + values->starts[index];
	int bits = 0;

#pragma GCC unroll 4
	for (uint32 at = 0, length = values->lengths[index]; at < length; at++)
		bits |= ranks[bytes[at]];
	return bits;
}

/* The width at which the surveyed strings promise the least size, if that is within the budget. */
static int
choose_width(const TxValues *values, int step, const uint8 *ranks, size_t budget)
{
	size_t bits[MAX_WIDTH + 1] = {0};
	size_t length = 0;
	int best = 1;

	for (int i = 0; i < values->count; i += step)
	{
		int needed = rank_bits(values, i, ranks);

		length += values->lengths[i];
		for (int width = 1; width <= MAX_WIDTH; width++)
			bits[width] += needed >> width == 0 ?
							   (size_t) values->lengths[i] * width :
							   (size_t) (values->lengths[i] + EXCEPTION_BYTES) * BITS_PER_BYTE;
	}
	for (int width = 2; width <= MAX_WIDTH; width++)
		if (bits[width] < bits[best])
			best = width;
	if ((double) bits[best] * values->total_length >= (double) budget * length * BITS_PER_BYTE)
		return 0;
	return best;
}

static bool
mostly_alphabet_encode(const TxValues *values, size_t budget, StringInfo out)
{
	int step =
		Max((size_t) values->count / SURVEY_STRINGS, values->total_length / SURVEY_BYTES) | 1;
	bool is_exception[TX_GROUP_ROWS];
	uint8 ranks[PG_UINT8_MAX + 1];
	TxExceptions *split;
	int width;

	if (values->count < SURVEY_STRINGS || rank_letters(values, step, ranks) == 0 ||
		(width = choose_width(values, step, ranks, budget)) == 0)
		return false;
	for (int i = 0; i < values->count; i++)
		is_exception[i] = rank_bits(values, i, ranks) >> width != 0;
	split = tx_exceptions_begin(values, is_exception, TX_ENCODING_MOSTLY_ALPHABET, out);
	if (split == NULL)
		return false;
	tx_put_byte(out, TX_ENCODING_ALPHABET);
	return tx_exceptions_end(split, alphabet_encode(&split->usual.values, budget, out), out);
}

static bool
mostly_alphabet_decode(TxBytes *in, const TxRequest *request, TxVector *out)
{
	return tx_exceptions_decode(in, request, TX_ENCODING_MOSTLY_ALPHABET, out);
}

static bool
mostly_alphabet_search(TxBytes *in, const TxRequest *all, const TxNeedle *needle, bool *found)
{
	return tx_exceptions_search(in, all, TX_ENCODING_MOSTLY_ALPHABET, needle, found);
}

const TxCodec tx_mostly_alphabet_codec = {"alphabet",
										  1 << TX_KIND_VARLENA,
										  4,
										  mostly_alphabet_encode,
										  mostly_alphabet_decode,
										  mostly_alphabet_search};
