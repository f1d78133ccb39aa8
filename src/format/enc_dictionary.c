/*
 * enc_dictionary.c
 *	  Strings that repeat: how many are distinct, a stream of codes, and a stream of the distinct
 *	  strings.  Strings are the same only if their bytes are.
 */
#include "postgres.h"

#include "format/spans.h"

#define SLOT_BITS 12

/* A string's first sixteen bytes, which tell most strings apart without a memcmp. */
typedef struct Head
{
	uint64 first;
	uint64 second;
} Head;

typedef struct Dictionary
{
	int count;
	size_t total_length;
	uint32 starts[TX_GROUP_ROWS];
	uint32 lengths[TX_GROUP_ROWS];
	Head heads[TX_GROUP_ROWS];
	uint16 slots[1 << SLOT_BITS]; /* code + 1 */
} Dictionary;

static inline Head
head_of(const char *string, uint32 length)
{
	static const uint64 ones[4] = {PG_UINT64_MAX, PG_UINT64_MAX};
	const char *mask = (const char *) ones + sizeof(Head) - Min(length, sizeof(Head));

	return (Head){tx_load64(string) & tx_load64(mask), tx_load64(string + 8) & tx_load64(mask + 8)};
}

static inline uint64
hash_string(const char *string, uint32 length, Head head)
{
	uint64 hash = (head.first ^ (head.second * TX_HASH_MULTIPLIER >> 7)) + length;

	for (uint32 i = sizeof(Head); unlikely(i < length); i += sizeof(uint64))
		hash = (hash ^ (hash >> 32)) * TX_HASH_MULTIPLIER + tx_load_prefix(string + i, length - i);
	return (hash ^ (hash >> 32)) * TX_HASH_MULTIPLIER;
}

/* Returns the code of the string, or -1 and the slot where it belongs. */
static inline int
find_string(const Dictionary *dictionary, const char *bytes, uint32 start, uint32 length, Head head,
			uint32 *slot)
{
	int code;

	for (*slot = hash_string(bytes + start, length, head) >> (64 - SLOT_BITS);
		 (code = dictionary->slots[*slot] - 1) >= 0; *slot = (*slot + 1) % (1 << SLOT_BITS))
		if (likely(((dictionary->heads[code].first ^ head.first) |
					(dictionary->heads[code].second ^ head.second) |
					(dictionary->lengths[code] ^ length)) == 0 &&
				   (length <= sizeof(Head) ||
					memcmp(bytes + dictionary->starts[code], bytes + start, length) == 0)))
			break;
	return code;
}

/* False if too many strings are distinct. */
static pg_noinline bool
assign_codes(const TxValues *values, Dictionary *dictionary, int64 *codes)
{
	const char *bytes = values->bytes;
	const uint32 *starts = values->starts;
	const uint32 *lengths = values->lengths;
	int count = values->count;

	for (int i = 0; i < count; i++)
	{
		Head head = head_of(bytes + starts[i], lengths[i]);
		uint32 slot;
		int code = find_string(dictionary, bytes, starts[i], lengths[i], head, &slot);

		if (unlikely(code < 0))
		{
			code = dictionary->count++;
			if (code >= count * 3 / 4 || tx_sample_has_no_repeats(i, code))
				return false;
			dictionary->slots[slot] = code + 1;
			dictionary->heads[code] = head;
			dictionary->starts[code] = starts[i];
			dictionary->lengths[code] = lengths[i];
			dictionary->total_length += lengths[i];
		}
		codes[i] = code;
	}
	return true;
}

static bool
dictionary_encode(const TxValues *values, size_t budget, StringInfo out)
{
	Dictionary dictionary;
	int64 codes[TX_GROUP_ROWS];
	TxValues entries = *values;

	if (values->count == 1)
		return false;
	dictionary.count = 0;
	dictionary.total_length = 0;
	memset(dictionary.slots, 0, sizeof(dictionary.slots));
	if (!assign_codes(values, &dictionary, codes))
		return false;

	entries.count = dictionary.count;
	entries.starts = dictionary.starts;
	entries.lengths = dictionary.lengths;
	entries.total_length = dictionary.total_length;
	tx_put_varint(out, dictionary.count);
	tx_encode_integers(codes, values->count, TX_ENCODING_LOOKUP, out); /* they are dense already */
	tx_encode(&entries, TX_ENCODING_DICTIONARY, out);
	if (values->distinct != NULL)
	{
		values->distinct->count = dictionary.count;
		memcpy(values->distinct->starts, dictionary.starts, dictionary.count * sizeof(uint32));
		memcpy(values->distinct->lengths, dictionary.lengths, dictionary.count * sizeof(uint32));
	}
	return true;
}

static bool
dictionary_decode(TxBytes *in, const TxRequest *request, TxVector *out)
{
	uint16 picks[TX_GROUP_ROWS];
	TxRequest entries = *request;

	if (!tx_take_count(in, request->count, &entries.count))
		return false;

	/* For a few rows, make just their strings. */
	if (request->nwanted < entries.count || request->nwanted == 1)
	{
		entries.picks = picks;
		return tx_decode_codes(in, request, TX_ENCODING_DICTIONARY, entries.count, picks) &&
			   tx_decode(in, &entries, TX_ENCODING_DICTIONARY, out);
	}

	entries.picks = NULL;
	entries.nwanted = entries.count;
	out->codes = palloc(request->nwanted * sizeof(uint16));
	if (!tx_decode_codes(in, request, TX_ENCODING_DICTIONARY, entries.count, out->codes) ||
		!tx_decode(in, &entries, TX_ENCODING_DICTIONARY, out))
		return false;
	out->form = TX_VECTOR_DICTIONARY;
	out->nvalues = entries.count;
	return true;
}

static bool
dictionary_search(TxBytes *in, int count, const TxNeedle *needle, bool *found)
{
	uint16 codes[TX_GROUP_ROWS];
	bool entry_found[TX_GROUP_ROWS];
	TxRequest all = {.count = count, .nwanted = count};
	TxRequest none = {.count = count, .picks = codes};
	TxBytes at_codes;
	int nentries;

	/* The codes are stepped over, and read only if some entry matches. */
	if (!tx_take_count(in, count, &nentries))
		return false;
	at_codes = *in;
	memset(entry_found, false, nentries);
	if (!tx_decode_codes(in, &none, TX_ENCODING_DICTIONARY, nentries, codes) ||
		!tx_search(in, nentries, TX_ENCODING_DICTIONARY, needle, entry_found))
		return false;
	if (memchr(entry_found, true, nentries) == NULL)
		return true;
	if (!tx_decode_codes(&at_codes, &all, TX_ENCODING_DICTIONARY, nentries, codes))
		return false;
	for (int i = 0; i < count; i++)
		found[i] |= entry_found[codes[i]];
	return true;
}

const TxCodec tx_dictionary_codec = {"dictionary",		TX_KINDS_STRING,   4,
									 dictionary_encode, dictionary_decode, dictionary_search};
