/*
 * enc_dictionary.c
 *	  Strings that repeat: how many are distinct, a stream of codes, and a stream of the distinct
 *	  strings.  Strings are the same only if their bytes are.
 *
 * A shared dictionary is the count and the stream of strings; its chunks keep only their codes.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "format/sharing.h"
#include "format/spans.h"

#define SLOT_BITS 12

/*
 * Every scan of a chunk decodes its whole dictionary, and a cold lookup reads it.  So a shared one
 * is at most twice as large as the chunk's own would be, plus these amounts.
 */
#define SPARE_ENTRIES 64
#define SPARE_BYTES 1024

#define NO_CODE PG_UINT16_MAX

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

typedef struct TxSharedDictionary
{
	TxKind kind;
	int count;
	int max_count;			/* a chunk with fewer values than entries would not decode to codes */
	int first_group;		/* that uses it, or -1 */
	StringInfoData lengths; /* uint32 */
	StringInfoData bytes;
} TxSharedDictionary;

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
static pg_attribute_always_inline int
find_string(const Dictionary *dictionary, const char *bytes, const char *string, uint32 length,
			Head head, uint32 *slot)
{
	int code;

	for (*slot = hash_string(string, length, head) >> (64 - SLOT_BITS);
		 (code = dictionary->slots[*slot] - 1) >= 0; *slot = (*slot + 1) % (1 << SLOT_BITS))
		if (likely(((dictionary->heads[code].first ^ head.first) |
					(dictionary->heads[code].second ^ head.second) |
					(dictionary->lengths[code] ^ length)) == 0 &&
				   (length <= sizeof(Head) ||
					memcmp(bytes + dictionary->starts[code], string, length) == 0)))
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
		int code = find_string(dictionary, bytes, bytes + starts[i], lengths[i], head, &slot);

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

void
tx_dictionary_note_use(TxSharing *sharing)
{
	if (sharing->dictionary->first_group < 0)
		sharing->dictionary->first_group = sharing->group;
}

static void
store_shared(TxSharing *sharing)
{
	TxSharedDictionary *shared = sharing->dictionary;
	uint32 starts[TX_GROUP_ROWS];
	TxValues entries = {.kind = shared->kind,
						.count = shared->count,
						.bytes = shared->bytes.data,
						.starts = starts,
						.lengths = (const uint32 *) shared->lengths.data};
	StringInfoData table;

	for (int i = 0; i < entries.count; i++)
	{
		starts[i] = entries.total_length;
		entries.total_length += entries.lengths[i];
	}
	initStringInfo(&table);
	tx_put_varint(&table, entries.count);
	tx_encode(&entries, TX_ENCODING_DICTIONARY, &table);
	sharing->store(sharing, TX_ENCODING_DICTIONARY, shared->first_group, &table);
	pfree(table.data);
}

void
tx_dictionary_retire(TxSharing *sharing)
{
	TxSharedDictionary *shared = sharing->dictionary;

	if (shared == NULL)
		return;
	if (shared->first_group >= 0)
		store_shared(sharing);
	shared->count = 0;
	shared->max_count = TX_GROUP_ROWS;
	shared->first_group = -1;
	resetStringInfo(&shared->lengths);
	resetStringInfo(&shared->bytes);
}

static int
add_shared(TxSharedDictionary *shared, const char *string, uint32 length)
{
	memcpy(tx_put_space(&shared->lengths, sizeof(length)), &length, sizeof(length));
	memcpy(tx_put_space(&shared->bytes, length), string, length);
	return shared->count++;
}

static inline bool
is_within_limit(const TxSharing *sharing, int count, size_t length)
{
	return count * sizeof(uint32) + length <= sharing->max_bytes;
}

/* Makes a chunk's own dictionary the one that later chunks may share. */
static void
offer_dictionary(const TxValues *values, const Dictionary *own)
{
	TxSharing *sharing = values->sharing;

	if (!is_within_limit(sharing, own->count, own->total_length))
		return;
	if (sharing->dictionary == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(sharing->context);

		sharing->dictionary = palloc(sizeof(TxSharedDictionary));
		*sharing->dictionary = (TxSharedDictionary){.kind = values->kind, .first_group = -1};
		initStringInfo(&sharing->dictionary->lengths);
		initStringInfo(&sharing->dictionary->bytes);
		MemoryContextSwitchTo(caller);
	}
	tx_dictionary_retire(sharing);
	for (int i = 0; i < own->count; i++)
		add_shared(sharing->dictionary, values->bytes + own->starts[i], own->lengths[i]);
}

/* Gives each of the chunk's entries its shared code or NO_CODE, and says whether sharing pays. */
static bool
match_shared(const TxValues *values, const Dictionary *own, uint16 *shared_codes)
{
	const TxSharedDictionary *shared = values->sharing->dictionary;
	const uint32 *lengths = (const uint32 *) shared->lengths.data;
	const char *string = shared->bytes.data;
	size_t known_length = 0;
	int nknown = 0;
	int highest = 0;
	int count;
	size_t length;
	int wider;

	memset(shared_codes, 0xFF, own->count * sizeof(uint16));
	for (int i = 0; i < shared->count; string += lengths[i++])
	{
		uint32 slot;
		int code =
			find_string(own, values->bytes, string, lengths[i], head_of(string, lengths[i]), &slot);

		if (code < 0)
			continue;
		shared_codes[code] = highest = i;
		known_length += lengths[i];
		nknown++;
	}
	count = shared->count + own->count - nknown;
	length = shared->bytes.len + own->total_length - known_length;
	wider =
		pg_ceil_log2_32(nknown < own->count ? count : highest + 1) - pg_ceil_log2_32(own->count);

	/* Encoded, the entries that are saved would have taken about half their length. */
	return 2 * nknown >= own->count &&
		   (size_t) wider * values->count / BITS_PER_BYTE <= known_length / 2 &&
		   count <= Min(shared->max_count, values->count) &&
		   count <= 2 * own->count + SPARE_ENTRIES &&
		   length <= 2 * own->total_length + SPARE_BYTES &&
		   is_within_limit(values->sharing, count, length);
}

/* Changes the codes to those of the shared dictionary, if that pays. */
static bool
share_dictionary(const TxValues *values, const Dictionary *own, int64 *codes)
{
	uint16 shared_codes[TX_GROUP_ROWS];
	TxSharedDictionary *shared;

	/* That a chunk has just one value is worth more to a query than its bytes. */
	if (values->sharing == NULL || own->count == 1)
		return false;
	shared = values->sharing->dictionary;
	if (shared == NULL || !match_shared(values, own, shared_codes))
	{
		offer_dictionary(values, own);
		return false;
	}
	shared->max_count = Min(shared->max_count, values->count);
	for (int i = 0; i < own->count; i++)
		if (shared_codes[i] == NO_CODE)
			shared_codes[i] = add_shared(shared, values->bytes + own->starts[i], own->lengths[i]);
#pragma GCC unroll 8
	for (int i = 0, count = values->count; i < count; i++)
		codes[i] = shared_codes[codes[i]];
	return true;
}

static bool
dictionary_encode(const TxValues *values, size_t budget, StringInfo out)
{
	Dictionary dictionary;
	int64 codes[TX_GROUP_ROWS];
	TxValues entries = *values;
	bool is_shared;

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
	entries.sharing = NULL;
	is_shared = share_dictionary(values, &dictionary, codes);
	tx_put_varint(out, is_shared ? TX_TABLE_IS_SHARED : dictionary.count);
	tx_encode_integers(codes, values->count, TX_ENCODING_LOOKUP, out); /* they are dense already */
	if (!is_shared)
		tx_encode(&entries, TX_ENCODING_DICTIONARY, out);
	if (values->distinct != NULL)
	{
		values->distinct->count = dictionary.count;
		memcpy(values->distinct->starts, dictionary.starts, dictionary.count * sizeof(uint32));
		memcpy(values->distinct->lengths, dictionary.lengths, dictionary.count * sizeof(uint32));
	}
	return true;
}

/* Reads the count, and returns the cursor from which to read the entries after the codes, or NULL.
 */
static inline TxBytes *
open_entries(TxBytes *in, const TxRequest *request, TxBytes *shared, int *count)
{
	if (!tx_take_shared_table(in, request, shared))
		return tx_take_count(in, request->count, count) ? in : NULL;
	return tx_take_count(shared, TX_GROUP_ROWS, count) ? shared : NULL;
}

static bool
dictionary_decode(TxBytes *in, const TxRequest *request, TxVector *out)
{
	uint16 picks[TX_GROUP_ROWS];
	TxRequest entries = *request;
	TxBytes shared;
	TxBytes *table = open_entries(in, request, &shared, &entries.count);

	if (table == NULL)
		return false;

	/* For a few rows, make just their strings. */
	if (request->nwanted < entries.count || request->nwanted == 1)
	{
		entries.picks = picks;
		return tx_decode_codes(in, request, TX_ENCODING_DICTIONARY, entries.count, picks) &&
			   tx_decode(table, &entries, TX_ENCODING_DICTIONARY, out);
	}

	entries.picks = NULL;
	entries.nwanted = entries.count;
	out->codes = palloc(request->nwanted * sizeof(uint16));
	if (!tx_decode_codes(in, request, TX_ENCODING_DICTIONARY, entries.count, out->codes) ||
		!tx_decode(table, &entries, TX_ENCODING_DICTIONARY, out))
		return false;
	out->form = TX_VECTOR_DICTIONARY;
	out->nvalues = entries.count;
	return true;
}

static bool
dictionary_search(TxBytes *in, const TxRequest *all, const TxNeedle *needle, bool *found)
{
	uint16 codes[TX_GROUP_ROWS];
	bool entry_found[TX_GROUP_ROWS];
	TxRequest none = {.count = all->count, .picks = codes};
	TxRequest entries = *all;
	TxBytes shared;
	int nentries;
	TxBytes *table = open_entries(in, all, &shared, &nentries);
	TxBytes at_codes = *in;

	if (table == NULL)
		return false;

	/* The codes are stepped over, and read only if some entry matches. */
	entries.nwanted = entries.count = nentries;
	memset(entry_found, false, nentries);
	if (!tx_decode_codes(in, &none, TX_ENCODING_DICTIONARY, nentries, codes) ||
		!tx_search(table, &entries, TX_ENCODING_DICTIONARY, needle, entry_found))
		return false;
	if (memchr(entry_found, true, nentries) == NULL)
		return true;
	if (!tx_decode_codes(&at_codes, all, TX_ENCODING_DICTIONARY, nentries, codes))
		return false;
	for (int i = 0, count = all->count; i < count; i++)
		found[i] |= entry_found[codes[i]];
	return true;
}

const TxCodec tx_dictionary_codec = {"dictionary",		TX_KINDS_STRING,   4,
									 dictionary_encode, dictionary_decode, dictionary_search};
