/*
 * groups.c
 *	  Finds the group of each row.
 *
 * A hash table with linear probing knows every group.  Where it can, a map (exec/hash/map.h)
 * remembers its answers.
 */
#include "postgres.h"

#include "compat.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "port/pg_bitutils.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "exec/hash/groups.h"

#define PREFETCH_DISTANCE 16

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
	groups->map = tx_key_map_create(groups->nkeys, map_bytes);
	for (int i = 0; i < groups->ncolumns; i++)
	{
		TxGroupColumn *column = &groups->columns[i];
		Node *expr = list_nth(exprs, i);
		Oid equality, hash;

		get_typlenbyval(exprType(expr), &column->typlen, &column->typbyval);
		if (i >= groups->nkeys)
			continue;
		tx_key_map_set_type(groups->map, i, column->typlen, column->typbyval);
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
	tx_key_map_reset(groups->map);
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

/* Turns places in the map into groups. */
static void
find_by_map(TxGroups *groups, const TxVector *const *columns, int count, uint32 *ids)
{
	uint32 *entries = groups->map->entries;

#pragma GCC unroll 4
	for (int i = 0; i < count; i++)
	{
		uint32 entry = entries[ids[i]];

		if (unlikely(entry == 0))
			entry = entries[ids[i]] = find_row(groups, columns, i) + 1;
		ids[i] = entry - 1;
	}
}

void
tx_groups_find(TxGroups *groups, const TxVector *const *columns, int count, TxGroupIds *result)
{
	uint32 before = groups->ngroups;
	uint32 *ids = NULL;
	TxMapOutcome outcome =
		groups->mostly_new ? TX_MAP_UNFIT : tx_key_map_place(groups->map, columns, count, &ids);

	*result = (TxGroupIds){.count = count};
	if (outcome == TX_MAP_FRESH && groups->nkeys == 1 && groups->columns[0].typbyval)
		tx_key_map_prime(groups->map, groups->columns[0].values, groups->columns[0].isnull, before);

	if (outcome == TX_MAP_CONSTANT)
		result->only = find_row(groups, columns, 0);
	else if (outcome == TX_MAP_UNFIT)
		ids = find_by_hash(groups, columns, count, true);
	else
		find_by_map(groups, columns, count, ids);
	result->ids = ids;
	result->ngroups = groups->ngroups;
	groups->mostly_new = groups->ngroups - before > count / 8 + 1;
}
