/*
 * agg_groups.c
 *	  Finds the group of each row.
 *
 * A hash table with linear probing knows every group.  When the keys of a batch are dictionary
 * codes or words from a narrow range, an array indexed by them (the map) remembers its answers, so
 * that most rows are neither hashed nor compared.
 */
#include "postgres.h"

#include "compat/agg.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "port/pg_bitutils.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "executor/agg_groups.h"
#include "executor/agg_operator.h"
#include "format/simd.h"

#define MAX_MAP_ENTRIES (4 * 1024 * 1024)
#define PREFETCH_DISTANCE 16

/* Each row earns the clearing of so many entries of the map. */
#define MAP_CREDIT_PER_ROW 8

typedef enum KeyMethod
{
	BY_WORD,
	BY_BYTES,
	BY_FUNCTION
} KeyMethod;

static KeyMethod
choose_method(Oid equality, Oid collation)
{
	switch (equality)
	{
		case F_BOOLEQ:
		case F_CHAREQ:
		case F_INT2EQ:
		case F_INT4EQ:
		case F_INT8EQ:
		case F_OIDEQ:
		case F_ENUM_EQ:
		case F_DATE_EQ:
		case F_TIME_EQ:
		case F_TIMESTAMP_EQ:
		case F_TIMESTAMPTZ_EQ:
			return BY_WORD;
		case F_BYTEAEQ:
			return BY_BYTES;
		case F_TEXTEQ:
			return OidIsValid(collation) && get_collation_isdeterministic(collation) ? BY_BYTES :
																					   BY_FUNCTION;
		default:
			return BY_FUNCTION;
	}
}

TxGroups *
tx_groups_create(List *exprs, List *operators, MemoryContext value_context, Size map_bytes)
{
	TxGroups *groups = palloc0(sizeof(TxGroups));

	groups->nkeys = list_length(operators);
	groups->ncolumns = list_length(exprs);
	groups->columns = palloc0(groups->ncolumns * sizeof(TxGroupColumn));
	groups->context = CurrentMemoryContext;
	groups->value_context = value_context;
	groups->map_limit = Min(map_bytes / sizeof(uint32), MAX_MAP_ENTRIES);
	for (int i = 0; i < groups->ncolumns; i++)
	{
		TxGroupColumn *column = &groups->columns[i];
		Node *expr = list_nth(exprs, i);
		Oid equality, hash;

		get_typlenbyval(exprType(expr), &column->typlen, &column->typbyval);
		if (i >= groups->nkeys)
			continue;
		equality = list_nth_oid(operators, i);
		if (!get_op_hash_functions(equality, &hash, NULL))
			elog(ERROR, "could not find hash function for hash operator %u", equality);
		column->collation = exprCollation(expr);
		column->method = choose_method(get_opcode(equality), column->collation);
		fmgr_info(hash, &column->hash);
		fmgr_info(get_opcode(equality), &column->equal);
	}
	return groups;
}

static uint32
slots_for(uint32 capacity)
{
	return pg_nextpower2_32(2 * capacity);
}

Size
tx_groups_bytes(const TxGroups *groups, uint32 capacity)
{
	return capacity * (groups->ncolumns * (sizeof(Datum) + sizeof(bool)) + sizeof(uint32)) +
		   slots_for(capacity) * sizeof(uint32);
}

MemoryContext
tx_value_context_create(Size budget)
{
	return AllocSetContextCreate(CurrentMemoryContext, "txtable hashed values", 0,
								 ALLOCSET_SMALL_INITSIZE,
								 pg_prevpower2_size_t(Min(budget / 16, ALLOCSET_DEFAULT_MAXSIZE)));
}

void *
tx_agg_resize(MemoryContext context, void *array, Size size)
{
	return array != NULL ? repalloc_huge(array, size) : MemoryContextAllocHuge(context, size);
}

void
tx_groups_grow(TxGroups *groups, uint32 capacity)
{
	for (int i = 0; i < groups->ncolumns; i++)
	{
		TxGroupColumn *column = &groups->columns[i];

		column->values = tx_agg_resize(groups->context, column->values, capacity * sizeof(Datum));
		column->isnull = tx_agg_resize(groups->context, column->isnull, capacity);
	}
	groups->hashes = tx_agg_resize(groups->context, groups->hashes, capacity * sizeof(uint32));
	groups->capacity = capacity;
	if (slots_for(capacity) == groups->nslots)
		return;

	groups->nslots = slots_for(capacity);
	groups->slots = tx_agg_resize(groups->context, groups->slots, groups->nslots * sizeof(uint32));
	memset(groups->slots, 0, groups->nslots * sizeof(uint32));
	for (uint32 group = 0; group < groups->ngroups; group++)
	{
		uint32 slot = groups->hashes[group];

		while (groups->slots[slot &= groups->nslots - 1] != 0)
			slot++;
		groups->slots[slot] = group + 1;
	}
}

void
tx_groups_reset(TxGroups *groups)
{
	if (groups->ngroups > 0)
		memset(groups->slots, 0, groups->nslots * sizeof(uint32));
	groups->ngroups = 0;
	groups->map_valid = false;
}

static inline uint32
mix(uint32 hash, uint64 word)
{
	word = (word + ((uint64) hash << 32 | hash)) * UINT64CONST(0x9E3779B97F4A7C15);
	return (word ^ word >> 32) * UINT64CONST(0xD6E8FEB86659FD93) >> 32;
}

/* The word that stands for a key in its row's hash. */
static uint64
key_word(TxGroupColumn *column, Datum value)
{
	if (column->method == BY_WORD)
		return value;
	if (column->method == BY_BYTES)
		return hash_bytes((unsigned char *) VARDATA_ANY(DatumGetPointer(value)),
						  VARSIZE_ANY_EXHDR(DatumGetPointer(value)));
	CHECK_FOR_INTERRUPTS();
	return DatumGetUInt32(FunctionCall1Coll(&column->hash, column->collation, value));
}

static uint32
hash_row(TxGroups *groups, const TxVector *const *columns, int row)
{
	uint32 hash = 0;

	for (int k = 0; k < groups->nkeys; k++)
		hash = mix(hash, tx_vector_isnull(columns[k], row) ?
							 0 :
							 key_word(&groups->columns[k], tx_vector_datum(columns[k], row)));
	return hash;
}

/* Mixes a column into hashes, as hash_row() would. */
static void
hash_column(TxGroupColumn *column, const TxVector *vector, int count, uint32 *hashes)
{
	if (column->method == BY_WORD)
	{
		const Datum *values = vector->values;

		for (int i = 0; i < count; i++)
			hashes[i] = mix(hashes[i], values[i]);
	}
	else if (vector->form == TX_VECTOR_DICTIONARY)
	{
		uint32 *words = palloc0(vector->nvalues * sizeof(uint32));

		for (int i = 0; i < count; i++)
		{
			uint32 *word = &words[vector->codes[i]];
			bool isnull = tx_vector_isnull(vector, i);

			if (!isnull && *word == 0)
				*word = key_word(column, vector->values[vector->codes[i]]);
			hashes[i] = mix(hashes[i], isnull ? 0 : *word);
		}
	}
	else
		for (int i = 0; i < count; i++)
			hashes[i] =
				mix(hashes[i],
					tx_vector_isnull(vector, i) ? 0 : key_word(column, tx_vector_datum(vector, i)));
}

static inline bool
values_equal(TxGroupColumn *column, Datum a, Datum b)
{
	Pointer x = DatumGetPointer(a);
	Pointer y = DatumGetPointer(b);

	if (column->method == BY_WORD)
		return a == b;
	if (column->method == BY_BYTES)
		return VARSIZE_ANY_EXHDR(x) == VARSIZE_ANY_EXHDR(y) &&
			   memcmp(VARDATA_ANY(x), VARDATA_ANY(y), VARSIZE_ANY_EXHDR(x)) == 0;
	return DatumGetBool(FunctionCall2Coll(&column->equal, column->collation, a, b));
}

static inline bool
row_is_in_group(TxGroups *groups, const TxVector *const *columns, int row, uint32 group)
{
	for (int k = 0; k < groups->nkeys; k++)
	{
		TxGroupColumn *column = &groups->columns[k];
		bool isnull = tx_vector_isnull(columns[k], row);

		if (isnull != column->isnull[group] ||
			(!isnull &&
			 !values_equal(column, tx_vector_datum(columns[k], row), column->values[group])))
			return false;
	}
	return true;
}

static inline uint32
add_group(TxGroups *groups, const TxVector *const *columns, int row, uint32 hash)
{
	uint32 group = groups->ngroups++;

	Assert(group < groups->capacity);
	groups->hashes[group] = hash;
	for (int i = 0; i < groups->ncolumns; i++)
	{
		TxGroupColumn *column = &groups->columns[i];
		bool isnull = tx_vector_isnull(columns[i], row);
		Datum value = isnull ? 0 : tx_vector_datum(columns[i], row);

		if (!column->typbyval && !isnull)
		{
			MemoryContext caller = MemoryContextSwitchTo(groups->value_context);

			value = datumCopy(value, false, column->typlen);
			MemoryContextSwitchTo(caller);
		}
		column->values[group] = value;
		column->isnull[group] = isnull;
	}
	return group;
}

static pg_attribute_always_inline uint32
probe(TxGroups *groups, const TxVector *const *columns, int row, uint32 hash, bool add)
{
	uint32 mask = groups->nslots - 1;
	uint32 slot = hash & mask;

	for (; groups->slots[slot] != 0; slot = (slot + 1) & mask)
	{
		uint32 group = groups->slots[slot] - 1;

		if (groups->hashes[group] == hash && row_is_in_group(groups, columns, row, group))
			return group;
	}
	if (!add)
		return TX_NO_GROUP;
	groups->slots[slot] = add_group(groups, columns, row, hash) + 1;
	return groups->slots[slot] - 1;
}

static pg_noinline uint32
find_row(TxGroups *groups, const TxVector *const *columns, int row)
{
	return probe(groups, columns, row, hash_row(groups, columns, row), true);
}

/* probe() for each row, where the only key is a word and is not NULL. */
static pg_attribute_always_inline void
probe_words(TxGroups *groups, const TxVector *const *columns, int count, const uint32 *hashes,
			uint32 *ids, bool add)
{
	const Datum *values = columns[0]->values;
	Datum *known = groups->columns[0].values;
	bool *known_null = groups->columns[0].isnull;
	uint32 *slots = groups->slots;
	uint32 mask = groups->nslots - 1;
	bool only_key = groups->ncolumns == 1;

	for (int i = 0; i < count; i++)
	{
		uint32 slot = hashes[i] & mask;
		uint32 group;

		__builtin_prefetch(&slots[hashes[i + PREFETCH_DISTANCE] & mask]);
		while ((group = slots[slot] - 1) != TX_NO_GROUP &&
			   (known[group] != values[i] || (values[i] == 0 && known_null[group])))
			slot = (slot + 1) & mask;
		if (add && group == TX_NO_GROUP)
		{
			if (only_key)
			{
				group = groups->ngroups++;
				groups->hashes[group] = hashes[i];
				known[group] = values[i];
				known_null[group] = false;
			}
			else
				group = add_group(groups, columns, i, hashes[i]);
			slots[slot] = group + 1;
		}
		ids[i] = group;
	}
}

static pg_attribute_always_inline uint32 *
find_by_hash(TxGroups *groups, const TxVector *const *columns, int count, bool add)
{
	uint32 *hashes = palloc0((count + PREFETCH_DISTANCE) * sizeof(uint32));
	uint32 *ids = palloc(count * sizeof(uint32));

	for (int k = 0; k < groups->nkeys; k++)
		hash_column(&groups->columns[k], columns[k], count, hashes);
	if (groups->nkeys == 1 && groups->columns[0].method == BY_WORD && columns[0]->isnull == NULL)
		probe_words(groups, columns, count, hashes, ids, add);
	else
		for (int i = 0; i < count; i++)
		{
			__builtin_prefetch(
				&groups->slots[hashes[i + PREFETCH_DISTANCE] & (groups->nslots - 1)]);
			ids[i] = probe(groups, columns, i, hashes[i], add);
		}
	return ids;
}

uint32 *
tx_groups_look_up(TxGroups *groups, const TxVector *const *columns, int count)
{
	return find_by_hash(groups, columns, count, false);
}

/* The words of a key in one batch; min > max if all are NULL. */
typedef struct KeyRange
{
	int64 min;
	int64 max;
} KeyRange;

static int
scale_of(const TxVector *vector)
{
	return vector->form == TX_VECTOR_DECIMAL ? vector->scale : -1;
}

/* False if some key is neither a word nor a code. */
static bool
measure_keys(TxGroups *groups, const TxVector *const *columns, KeyRange *ranges)
{
	for (int k = 0; k < groups->nkeys; k++)
		if (columns[k]->form == TX_VECTOR_FLAT && !groups->columns[k].typbyval)
			return false;
	for (int k = 0; k < groups->nkeys; k++)
		if (columns[k]->form == TX_VECTOR_DICTIONARY)
			ranges[k] = (KeyRange){0, columns[k]->nvalues - 1};
		else
			tx_vector_range(columns[k], &ranges[k].min, &ranges[k].max);
	return true;
}

static bool
keys_are_constant(TxGroups *groups, const TxVector *const *columns, const KeyRange *ranges)
{
	for (int k = 0; k < groups->nkeys; k++)
		if (ranges[k].min != ranges[k].max || columns[k]->isnull != NULL)
			return false;
	return true;
}

static bool
map_covers(TxGroups *groups, const TxVector *const *columns, const KeyRange *ranges)
{
	for (int k = 0; k < groups->nkeys; k++)
	{
		TxGroupColumn *column = &groups->columns[k];

		if (columns[k]->form == TX_VECTOR_DICTIONARY || scale_of(columns[k]) != column->scale)
			return false;
		if (ranges[k].min <= ranges[k].max &&
			((uint64) ranges[k].min - column->low >= column->width ||
			 (uint64) ranges[k].max - column->low >= column->width ||
			 (uint64) ranges[k].max - ranges[k].min >= column->width))
			return false;
	}
	return true;
}

/* Enters the known groups of a single key in an empty map, which beats finding them one by one. */
static void
prime_map(TxGroups *groups)
{
	const TxGroupColumn *key = &groups->columns[0];

	for (uint32 group = 0; group < groups->ngroups; group++)
		if (!key->isnull[group] && key->values[group] - (uint64) key->low < key->width)
			groups->map[key->values[group] - (uint64) key->low] = group + 1;
}

/* Starts a map for these ranges, with room around them.  False if it is not worth it. */
static bool
start_map(TxGroups *groups, const TxVector *const *columns, const KeyRange *ranges)
{
	uint64 size = 1;

	groups->map_valid = false;
	for (int k = 0; k < groups->nkeys; k++)
	{
		TxGroupColumn *column = &groups->columns[k];
		uint64 span = ranges[k].min <= ranges[k].max ? (uint64) ranges[k].max - ranges[k].min : 0;
		uint64 margin = columns[k]->form == TX_VECTOR_DICTIONARY ? 0 : span / 16;

		if (span >= groups->map_limit)
			return false;
		column->low = (int64) ((uint64) ranges[k].min - margin);
		column->width = span + 1 + 2 * margin;
		column->scale = scale_of(columns[k]);
		size *= column->width + 1;
		if (size > groups->map_credit)
			return false;
	}
	groups->map_credit -= size;
	if (size > groups->map_allocated)
	{
		groups->map = tx_agg_resize(groups->context, groups->map, size * sizeof(uint32));
		groups->map_allocated = size;
	}
	memset(groups->map, 0, size * sizeof(uint32));

	if (groups->nkeys == 1 && groups->columns[0].typbyval && groups->ngroups <= size)
		prime_map(groups);

	/* Codes mean something else in the next batch. */
	groups->map_valid = true;
	for (int k = 0; k < groups->nkeys; k++)
		groups->map_valid &= columns[k]->form != TX_VECTOR_DICTIONARY;
	return true;
}

/* Appends a key, as one more digit, to each row's place in the map. */
static TX_KERNEL void
append_digit(uint32 *restrict places, const TxVector *vector, int count, uint64 low, uint32 width)
{
	const Datum *values = vector->values;
	const uint16 *codes = vector->codes;
	const bool *isnull = vector->isnull;
	bool coded = vector->form == TX_VECTOR_DICTIONARY;

	if (isnull != NULL)
		for (int i = 0; i < count; i++)
		{
			uint32 digit = coded ? codes[i] : values[i] - low;

			places[i] = places[i] * (width + 1) + (isnull[i] ? width : digit);
		}
	else if (coded)
		for (int i = 0; i < count; i++)
			places[i] = places[i] * (width + 1) + codes[i];
	else
		for (int i = 0; i < count; i++)
			places[i] = places[i] * (width + 1) + (uint32) (values[i] - low);
}

static uint32 *
find_by_map(TxGroups *groups, const TxVector *const *columns, int count)
{
	uint32 *ids = palloc0(count * sizeof(uint32));
	uint32 *map = groups->map;

	for (int k = 0; k < groups->nkeys; k++)
		append_digit(ids, columns[k], count, groups->columns[k].low, groups->columns[k].width);
	for (int i = 0; i < count; i++)
	{
		uint32 entry = map[ids[i]];

		if (unlikely(entry == 0))
			entry = map[ids[i]] = find_row(groups, columns, i) + 1;
		ids[i] = entry - 1;
	}
	return ids;
}

void
tx_groups_find(TxGroups *groups, const TxVector *const *columns, int count, TxGroupIds *result)
{
	KeyRange *ranges = palloc(groups->nkeys * sizeof(KeyRange));
	bool measured = !groups->mostly_new && measure_keys(groups, columns, ranges);
	uint32 before = groups->ngroups;

	*result = (TxGroupIds){.count = count};
	groups->map_credit = Min(groups->map_credit + count * MAP_CREDIT_PER_ROW, groups->map_limit);
	if (measured && keys_are_constant(groups, columns, ranges))
		result->only = find_row(groups, columns, 0);
	else if (measured && ((groups->map_valid && map_covers(groups, columns, ranges)) ||
						  start_map(groups, columns, ranges)))
		result->ids = find_by_map(groups, columns, count);
	else
		result->ids = find_by_hash(groups, columns, count, true);
	result->ngroups = groups->ngroups;
	groups->mostly_new = groups->ngroups - before > count / 8 + 1;
}
