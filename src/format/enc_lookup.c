/*
 * enc_lookup.c
 *	  A few distinct integers, far apart: their number, a stream of them, and a stream of codes.
 */
#include "postgres.h"

#include "format/encoding.h"

#define MAX_CODE_BITS 10
#define MAX_ENTRIES (1 << MAX_CODE_BITS)
#define SLOT_BITS 12

static bool
lookup_encode(const TxValues *values, size_t budget, StringInfo out)
{
	uint16 slots[1 << SLOT_BITS]; /* code + 1 */
	int64 entries[MAX_ENTRIES];
	int64 codes[TX_GROUP_ROWS];
	int max_entries = 1 << Min(budget / Max(values->count / BITS_PER_BYTE, 1), MAX_CODE_BITS);
	int nentries = 0;

	max_entries = Min(max_entries, values->count / 2);
	if (max_entries < 2)
		return false;
	memset(slots, 0, sizeof(slots));
	for (int i = 0; i < values->count; i++)
	{
		uint64 value = values->integers[i];
		uint32 slot = ((value ^ (value >> 32)) * TX_HASH_MULTIPLIER) >> (64 - SLOT_BITS);

		while (slots[slot] != 0 && entries[slots[slot] - 1] != values->integers[i])
			slot = (slot + 1) % lengthof(slots);
		if (slots[slot] == 0)
		{
			if (nentries == max_entries || tx_sample_has_no_repeats(i, nentries))
				return false;
			entries[nentries++] = values->integers[i];
			slots[slot] = nentries;
		}
		codes[i] = slots[slot] - 1;
	}
	tx_put_varint(out, nentries);
	tx_encode_integers(entries, nentries, TX_ENCODING_LOOKUP, out);
	tx_encode_integers(codes, values->count, TX_ENCODING_LOOKUP, out);
	return true;
}

static bool
lookup_decode(TxBytes *in, const TxRequest *request, TxVector *out)
{
	int64 entries[MAX_ENTRIES];
	uint16 codes[TX_GROUP_ROWS];
	Datum *values = out->values;
	int nentries;

	if (!tx_take_count(in, MAX_ENTRIES, &nentries) ||
		!tx_decode_all_integers(in, nentries, TX_ENCODING_LOOKUP, entries) ||
		!tx_decode_codes(in, request, TX_ENCODING_LOOKUP, nentries, codes))
		return false;
	for (int i = 0, count = request->nwanted; i < count; i++)
		values[i] = entries[codes[i]];
	return true;
}

const TxCodec tx_lookup_codec = {"lookup", TX_KINDS_BY_VALUE, 2, lookup_encode, lookup_decode};
