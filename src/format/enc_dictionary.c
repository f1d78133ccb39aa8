/*
 * enc_dictionary.c
 *	  Strings that repeat: how many are distinct, a stream of codes, and a stream of the distinct
 *	  strings.  Strings are the same only if their bytes are.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "format/spans.h"

#define MAX_SLOTS (2 * TX_GROUP_ROWS)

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
	uint16 slots[MAX_SLOTS]; /* code + 1 */
} Dictionary;

static inline uint64
hash_string(const char *string, uint32 length, Head head)
{
	uint64 hash = (head.first + length) * TX_HASH_MULTIPLIER;

	hash = (hash ^ (hash >> 32) ^ head.second) * TX_HASH_MULTIPLIER;
	for (uint32 i = sizeof(Head); i < length; i += sizeof(uint64))
		hash = (hash ^ (hash >> 32) ^ tx_load_prefix(string + i, length - i)) * TX_HASH_MULTIPLIER;
	return hash;
}

static inline int
find_or_add(Dictionary *dictionary, int slot_bits, const char *bytes, uint32 start, uint32 length)
{
	const char *string = bytes + start;
	Head head = {tx_load_prefix(string, length), tx_load_prefix(string + 8, Max(length, 8) - 8)};
	uint32 slot = hash_string(string, length, head) >> (64 - slot_bits);
	int code;

	for (; (code = dictionary->slots[slot] - 1) >= 0; slot = (slot + 1) & ((1 << slot_bits) - 1))
		if (((dictionary->heads[code].first ^ head.first) |
			 (dictionary->heads[code].second ^ head.second) |
			 (dictionary->lengths[code] ^ length)) == 0 &&
			(length <= sizeof(Head) ||
			 memcmp(bytes + dictionary->starts[code], string, length) == 0))
			return code;

	code = dictionary->count++;
	dictionary->slots[slot] = code + 1;
	dictionary->heads[code] = head;
	dictionary->starts[code] = start;
	dictionary->lengths[code] = length;
	dictionary->total_length += length;
	return code;
}

static bool
dictionary_encode(const TxValues *values, size_t budget, StringInfo out)
{
	Dictionary dictionary;
	int64 codes[TX_GROUP_ROWS];
	int slot_bits = pg_ceil_log2_32(2 * values->count);
	int max_entries = values->count * 3 / 4;
	TxValues entries = *values;

	if (max_entries == 0)
		return false;
	dictionary.count = 0;
	dictionary.total_length = 0;
	memset(dictionary.slots, 0, sizeof(uint16) << slot_bits);
	for (int i = 0; i < values->count; i++)
	{
		codes[i] = find_or_add(&dictionary, slot_bits, values->bytes, values->starts[i],
							   values->lengths[i]);
		if (dictionary.count > max_entries || tx_sample_has_no_repeats(i, dictionary.count))
			return false;
	}

	entries.count = dictionary.count;
	entries.starts = dictionary.starts;
	entries.lengths = dictionary.lengths;
	entries.total_length = dictionary.total_length;
	tx_put_varint(out, dictionary.count);
	tx_encode_integers(codes, values->count, TX_ENCODING_DICTIONARY, out);
	tx_encode(&entries, TX_ENCODING_DICTIONARY, out);
	return true;
}

static bool
dictionary_decode(TxCursor *in, const TxRequest *request, TxVector *out)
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
dictionary_search(TxCursor *in, int count, const TxNeedle *needle, bool *found)
{
	uint16 codes[TX_GROUP_ROWS];
	bool entry_found[TX_GROUP_ROWS];
	TxRequest all = {.count = count, .nwanted = count};
	int nentries;

	if (!tx_take_count(in, count, &nentries) ||
		!tx_decode_codes(in, &all, TX_ENCODING_DICTIONARY, nentries, codes))
		return false;
	memset(entry_found, false, nentries);
	if (!tx_search(in, nentries, TX_ENCODING_DICTIONARY, needle, entry_found))
		return false;
	if (memchr(entry_found, true, nentries) != NULL)
		for (int i = 0; i < count; i++)
			found[i] |= entry_found[codes[i]];
	return true;
}

const TxCodec tx_dictionary_codec = {"dictionary",		TX_KINDS_STRING,   4,
									 dictionary_encode, dictionary_decode, dictionary_search};
