/*
 * map.c
 *	  Turns the keys of a row into its place in an array: each key is one digit of the place.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "exec/aggregate/map.h"
#include "format/simd.h"
#include "vector/dense.h"
#include "vector/hash.h"

#define MAX_ENTRIES (4 * 1024 * 1024)

/* Each row earns the clearing of so many entries. */
#define CREDIT_PER_ROW 8

/*
 * The codes of a dictionary with no identity hold for one batch, so each combination of them would
 * have to be looked up anew in the next.  With several keys, short values therefore get lasting
 * numbers, while they are few.
 */
#define MAX_NAMES 1024
#define NAME_BYTES 58

typedef struct KnownName
{
	uint32 number; /* from one; zero if the slot is free */
	uint16 size;
	char bytes[NAME_BYTES];
} KnownName;

/* What a digit's words stand for, unless they are decimals: then it is their scale. */
#define PLAIN_WORDS (-1)
#define CODES (-2)
#define NAMES (-3)

/* One key in one batch; min > max if it is all NULL. */
typedef struct Reading
{
	const TxVector *vector;
	int meaning;
	int64 min;
	int64 max;
} Reading;

typedef struct Digit
{
	int16 typlen;
	bool typbyval;

	/* The map covers `width` words from `low` on, and NULL. */
	int meaning;
	uint64 low;
	uint32 width;
	TxDictionaryId dictionary; /* of codes */

	KnownName *names; /* a hash table of 2 * MAX_NAMES slots */
	uint32 nnames;
	bool nameless;
} Digit;

TxGroupMap *
tx_group_map_create(int nkeys, const TxColumnType *types, Size bytes)
{
	uint32 names_share = 2 * MAX_NAMES * sizeof(KnownName) / sizeof(uint32);
	TxGroupMap *map = palloc0(sizeof(TxGroupMap));

	map->nkeys = nkeys;
	map->digits = palloc0(nkeys * sizeof(Digit));
	map->context = CurrentMemoryContext;
	map->limit = Min(bytes / sizeof(uint32), MAX_ENTRIES);
	for (int k = 0; k < nkeys; k++)
	{
		Digit *digit = &map->digits[k];

		digit->typlen = types[k].typlen;
		digit->typbyval = types[k].typbyval;
		digit->nameless = digit->typbyval || nkeys == 1 || map->limit < 2 * names_share;
		if (!digit->nameless)
			map->limit -= names_share;
	}
	return map;
}

void
tx_group_map_reset(TxGroupMap *map)
{
	map->valid = false;
}

/* Zero if the value gets no number. */
static uint32
number_of(Digit *digit, Datum value)
{
	Size size = datumGetSize(value, false, digit->typlen);
	const char *bytes = DatumGetPointer(value);
	KnownName *name;

	if (size > NAME_BYTES)
		return 0;
	for (uint32 slot = (uint32) tx_hash_bytes(bytes, size);; slot++)
	{
		name = &digit->names[slot % (2 * MAX_NAMES)];
		if (name->number == 0)
			break;
		if (name->size == size && memcmp(name->bytes, bytes, size) == 0)
			return name->number;
	}
	if (digit->nnames == MAX_NAMES)
		return 0;
	name->size = size;
	memcpy(name->bytes, bytes, size);
	return name->number = ++digit->nnames;
}

static void
read_names(TxGroupMap *map, Digit *digit, Reading *reading)
{
	const TxVector *coded = reading->vector;
	const uint16 *codes = coded->codes;
	const bool *isnull = coded->isnull;
	uint16 *numbers = palloc0(coded->nvalues * sizeof(uint16));
	uint16 *renamed = palloc(coded->nrows * sizeof(uint16));
	TxVector *named = palloc(sizeof(TxVector));

	if (digit->names == NULL)
		digit->names = MemoryContextAllocZero(map->context, 2 * MAX_NAMES * sizeof(KnownName));
	for (int i = 0, count = coded->nrows; i < count; i++)
	{
		uint16 *number = &numbers[codes[i]];

		if (unlikely(*number == 0) && (isnull == NULL || !isnull[i]) &&
			(*number = number_of(digit, coded->values[codes[i]])) == 0)
		{
			digit->nameless = true;
			return;
		}
		renamed[i] = *number;
	}
	*named =
		(TxVector){TX_VECTOR_DICTIONARY, coded->nrows, .codes = renamed, .isnull = coded->isnull};
	*reading = (Reading){named, NAMES, 1, digit->nnames};
}

/* False if some key is neither a word nor a code. */
static bool
read_keys(TxGroupMap *map, const TxVector *const *keys, Reading *readings)
{
	for (int k = 0; k < map->nkeys; k++)
		if ((keys[k]->form == TX_VECTOR_FLAT && !map->digits[k].typbyval) ||
			keys[k]->form == TX_VECTOR_DECIMAL128)
			return false;
	for (int k = 0; k < map->nkeys; k++)
	{
		Reading *reading = &readings[k];

		*reading = (Reading){keys[k], CODES, 0, keys[k]->nvalues - 1};
		if (keys[k]->form != TX_VECTOR_DICTIONARY)
		{
			reading->meaning = keys[k]->form == TX_VECTOR_DECIMAL ? keys[k]->scale : PLAIN_WORDS;
			tx_vector_range(keys[k], &reading->min, &reading->max);
		}
	}
	return true;
}

static bool
are_constant(const TxGroupMap *map, const Reading *readings)
{
	for (int k = 0; k < map->nkeys; k++)
		if (readings[k].min != readings[k].max || readings[k].vector->isnull != NULL)
			return false;
	return true;
}

static bool
covers(const TxGroupMap *map, const Reading *readings)
{
	for (int k = 0; k < map->nkeys; k++)
	{
		const Digit *digit = &map->digits[k];
		const Reading *reading = &readings[k];

		if (reading->meaning != digit->meaning ||
			(reading->meaning == CODES &&
			 !tx_vector_has_dictionary(reading->vector, digit->dictionary)))
			return false;
		if (reading->min <= reading->max && (reading->min - digit->low >= digit->width ||
											 reading->max - digit->low >= digit->width ||
											 (uint64) reading->max - reading->min >= digit->width))
			return false;
	}
	return true;
}

/* Starts an empty map for these ranges, with room around them.  False if it is not worth it. */
static bool
start(TxGroupMap *map, const Reading *readings)
{
	uint64 size = 1;

	map->valid = false;
	for (int k = 0; k < map->nkeys; k++)
	{
		Digit *digit = &map->digits[k];
		const Reading *reading = &readings[k];
		uint64 span = reading->min <= reading->max ? (uint64) reading->max - reading->min : 0;
		uint64 margin = reading->meaning == CODES ? 0 : span / 16;

		if (span >= map->limit)
			return false;
		digit->meaning = reading->meaning;
		digit->dictionary = reading->vector->dictionary;
		digit->low = reading->min - margin;
		digit->width = span + 1 + 2 * margin;
		size *= digit->width + 1;
		if (size > map->credit)
			return false;
	}
	map->credit -= size;
	if (size > map->allocated)
	{
		map->entries = tx_resize_array(map->context, map->entries, size * sizeof(uint32));
		map->allocated = size;
	}
	memset(map->entries, 0, size * sizeof(uint32));
	map->valid = true;
	return true;
}

static TX_KERNEL void
append_digit(uint32 *restrict places, const TxVector *vector, int count, uint32 low, uint32 width)
{
	const Datum *values = vector->values;
	const uint16 *codes = vector->codes;
	const bool *isnull = vector->isnull;
	bool coded = vector->form == TX_VECTOR_DICTIONARY;

	if (isnull != NULL)
		for (int i = 0; i < count; i++)
		{
			uint32 digit = (coded ? codes[i] : (uint32) values[i]) - low;

			places[i] = places[i] * (width + 1) + (isnull[i] ? width : digit);
		}
	else if (coded)
		for (int i = 0; i < count; i++)
			places[i] = places[i] * (width + 1) + (codes[i] - low);
	else
		for (int i = 0; i < count; i++)
			places[i] = places[i] * (width + 1) + ((uint32) values[i] - low);
}

TxPlacing
tx_group_map_place(TxGroupMap *map, const TxVector *const *keys, int count, uint32 **places)
{
	Reading *readings = palloc(map->nkeys * sizeof(Reading));

	map->credit = Min(map->credit + count * CREDIT_PER_ROW, map->limit);
	if (!read_keys(map, keys, readings))
		return TX_PLACES_NONE;
	if (are_constant(map, readings))
		return TX_PLACES_NEEDLESS;
	for (int k = 0; k < map->nkeys; k++)
		if (readings[k].meaning == CODES && !map->digits[k].nameless &&
			keys[k]->dictionary.place == 0)
			read_names(map, &map->digits[k], &readings[k]);

	if (!(map->valid && covers(map, readings)) && !start(map, readings))
		return TX_PLACES_NONE;
	*places = palloc0(count * sizeof(uint32));
	for (int k = 0; k < map->nkeys; k++)
		append_digit(*places, readings[k].vector, count, (uint32) map->digits[k].low,
					 map->digits[k].width);
	return TX_PLACES_FOUND;
}
