/*
 * exceptions.c
 *	  Strings of which most suit an encoding, with the others set apart.
 *
 * The number of exceptions, a stream of their places, a stream of the usual strings, and a stream
 * of the exceptions.  So a few odd values cost what they themselves take to store and to search,
 * and do not spoil the encoding of the rest.
 */
#include "postgres.h"

#include "format/exceptions.h"

typedef struct Places
{
	int count;
	int64 places[TX_GROUP_ROWS]; /* rising */
} Places;

static void
begin_part(const TxValues *values, TxStringPart *part)
{
	part->values = (TxValues){.kind = values->kind,
							  .bytes = values->bytes,
							  .starts = part->starts,
							  .lengths = part->lengths};
}

void
tx_exceptions_leave_out(const TxExceptions *split, uint32 *starts, uint32 *lengths,
						size_t *total_length)
{
	int nodd = split->odd.values.count;

	for (int i = 0; i < nodd; i++)
	{
		int place = split->places[i];
		int end = i + 1 < nodd ? split->places[i + 1] : split->usual.values.count + nodd;
		size_t size = (end - place - 1) * sizeof(uint32);

		*total_length -= lengths[place];
		memmove(starts + place - i, starts + place + 1, size);
		memmove(lengths + place - i, lengths + place + 1, size);
	}
}

TxExceptions *
tx_exceptions_begin(const TxValues *values, const bool *is_exception, TxEncoding encoding,
					StringInfo out)
{
	const bool *end = is_exception + values->count;
	const bool *hit = memchr(is_exception, true, values->count);
	TxExceptions *split;
	TxStringPart *usual;
	TxStringPart *odd;

	if (hit == NULL || memchr(is_exception, false, values->count) == NULL)
		return NULL;
	split = palloc(sizeof(TxExceptions));
	split->encoding = encoding;
	begin_part(values, usual = &split->usual);
	begin_part(values, odd = &split->odd);
	for (; hit != NULL; hit = memchr(hit + 1, true, end - hit - 1))
	{
		int place = hit - is_exception;

		split->places[odd->values.count] = place;
		odd->starts[odd->values.count] = values->starts[place];
		odd->lengths[odd->values.count++] = values->lengths[place];
		odd->values.total_length += values->lengths[place];
	}
	memcpy(usual->starts, values->starts, values->count * sizeof(uint32));
	memcpy(usual->lengths, values->lengths, values->count * sizeof(uint32));
	usual->values.count = values->count - odd->values.count;
	usual->values.total_length = values->total_length;
	tx_exceptions_leave_out(split, usual->starts, usual->lengths, &usual->values.total_length);

	tx_put_varint(out, odd->values.count);
	tx_encode_integers(split->places, odd->values.count, encoding, out);
	return split;
}

bool
tx_exceptions_end(TxExceptions *split, bool suits, StringInfo out)
{
	if (suits)
		tx_encode(&split->odd.values, split->encoding, out);
	pfree(split);
	return suits;
}

static bool
read_places(TxBytes *in, int count, TxEncoding encoding, Places *odd)
{
	if (!tx_take_count(in, count - 1, &odd->count) ||
		!tx_decode_all_integers(in, odd->count, encoding, odd->places))
		return false;
	for (int i = 1; i < odd->count; i++)
		if (odd->places[i] <= odd->places[i - 1])
			return false;
	return odd->places[0] >= 0 && odd->places[odd->count - 1] < count;
}

static int
exceptions_before(const Places *odd, int place)
{
	int low = 0;
	int high = odd->count;

	while (low < high)
	{
		int middle = (low + high) / 2;

		if (odd->places[middle] < place)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool
decode_flat(TxBytes *in, const TxRequest *request, TxEncoding within, Datum *values)
{
	TxVector vector = {.values = values};
	Datum *entries;

	if (!tx_decode(in, request, within, &vector))
		return false;
	if (vector.form == TX_VECTOR_FLAT)
		return true;
	entries = palloc(vector.nvalues * sizeof(Datum));
	memcpy(entries, values, vector.nvalues * sizeof(Datum));
	for (int i = 0; i < request->nwanted; i++)
		values[i] = entries[vector.codes[i]];
	pfree(entries);
	return true;
}

/* Picks from each of the two streams, and lists the exceptions' places among the picks. */
static void
divide_picks(const TxRequest *request, const Places *odd, uint16 *usual_picks, uint16 *odd_picks,
			 Places *picked)
{
	picked->count = 0;
	for (int i = 0; i < request->nwanted; i++)
	{
		int place = request->picks[i];
		int before = exceptions_before(odd, place);

		if (before < odd->count && odd->places[before] == place)
		{
			odd_picks[picked->count] = before;
			picked->places[picked->count++] = i;
		}
		else
			usual_picks[i - picked->count] = place - before;
	}
}

/* The array starts with the usual items.  Moves them apart, and puts the others between them. */
static pg_attribute_always_inline void
interleave(char *items, int count, const char *odd_items, const Places *odd, size_t size)
{
	for (int i = odd->count - 1, end = count; i >= 0; end = odd->places[i--])
	{
		int place = odd->places[i];

		memmove(items + (place + 1) * size, items + (place - i) * size, (end - place - 1) * size);
		memcpy(items + place * size, odd_items + i * size, size);
	}
}

bool
tx_exceptions_decode(TxBytes *in, const TxRequest *request, TxEncoding encoding, TxVector *out)
{
	uint16 usual_picks[TX_GROUP_ROWS];
	uint16 odd_picks[TX_GROUP_ROWS];
	Datum odd_values[TX_GROUP_ROWS];
	TxRequest usual = *request;
	TxRequest odd = *request;
	Places stored;
	Places picked;
	const Places *wanted = &stored;

	if (!read_places(in, request->count, encoding, &stored))
		return false;
	if (request->picks != NULL)
	{
		divide_picks(request, &stored, usual_picks, odd_picks, &picked);
		usual.picks = usual_picks;
		odd.picks = odd_picks;
		wanted = &picked;
	}
	usual.count -= odd.count = stored.count;
	usual.nwanted -= odd.nwanted = wanted->count;
	if (!decode_flat(in, &usual, encoding, out->values) ||
		!decode_flat(in, &odd, encoding, odd_values))
		return false;
	interleave((char *) out->values, request->nwanted, (char *) odd_values, wanted, sizeof(Datum));
	out->padded = true;
	return true;
}

bool
tx_exceptions_search(TxBytes *in, const TxRequest *all, TxEncoding encoding, const TxNeedle *needle,
					 bool *found)
{
	bool hits[TX_GROUP_ROWS] = {0};
	bool odd_hits[TX_GROUP_ROWS] = {0};
	TxRequest usual = *all;
	TxRequest odd = *all;
	Places stored;

	if (!read_places(in, all->count, encoding, &stored))
		return false;
	odd.nwanted = odd.count = stored.count;
	usual.nwanted = usual.count = all->count - stored.count;
	if (!tx_search(in, &usual, encoding, needle, hits) ||
		!tx_search(in, &odd, encoding, needle, odd_hits))
		return false;
	interleave((char *) hits, all->count, (char *) odd_hits, &stored, sizeof(bool));
	for (const bool *hit = hits; (hit = memchr(hit, true, hits + all->count - hit)); hit++)
		found[hit - hits] = true;
	return true;
}
