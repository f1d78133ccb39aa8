/*
 * keys.c
 *	  Finds the group of each row.
 *
 * A hash table with linear probing knows every group, and where it can, a map (map.h) remembers its
 * answers.  A slot holds its group's number plus one in the bits of `mask`, and more bits of the
 * hash above them.  So a batch first finds its likely groups from the slots alone; keys are then
 * copied and compared column by column, and the few rows that were misled search again.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "port/pg_bitutils.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "exec/aggregate/keys.h"
#include "vector/dense.h"
#include "vector/hash.h"

#define PREFETCH_DISTANCE 48

/* A table that the processor's cache can hold gets more slots, to spare it collisions. */
#define ROOMY_GROUPS (64 * 1024)

#define MAX_PAGE_SIZE (64 * 1024)

/* What a column passed by reference holds, if not decimals of some scale. */
#define ONLY_NULLS (-1)
#define POINTERS (-2)

typedef struct KeptColumn
{
	TxHashKey key; /* for keys only */
	TxColumnType type;
	bool may_shorten; /* its header */
	int scale;
	bool has_nulls;
	Datum *values; /* by group; zero under a NULL */
	bool *isnull;  /* valid if has_nulls */
} KeptColumn;

TxGroupKeys *
tx_group_keys_create(List *exprs, List *equalities, Size budget)
{
	TxGroupKeys *keys = palloc0(sizeof(TxGroupKeys));

	keys->nkeys = list_length(equalities);
	keys->ncolumns = list_length(exprs);
	keys->types = palloc(keys->ncolumns * sizeof(TxColumnType));
	keys->columns = palloc0(keys->ncolumns * sizeof(KeptColumn));
	keys->context = CurrentMemoryContext;
	keys->page_size = Min(pg_prevpower2_size_t(budget / 16), MAX_PAGE_SIZE);
	keys->hashes_are_cheap = true;
	for (int i = 0; i < keys->ncolumns; i++)
	{
		KeptColumn *column = &keys->columns[i];
		Node *expr = list_nth(exprs, i);

		get_typlenbyval(exprType(expr), &column->type.typlen, &column->type.typbyval);
		keys->types[i] = column->type;
		column->may_shorten =
			column->type.typlen == -1 && get_typstorage(exprType(expr)) != TYPSTORAGE_PLAIN;
		column->scale = ONLY_NULLS;
		if (i >= keys->nkeys)
			continue;
		tx_hash_key_init(&column->key, list_nth_oid(equalities, i), exprCollation(expr), false);
		keys->hashes_are_cheap &= column->key.method == TX_KEY_WORD;
	}
	keys->map = tx_group_map_create(keys->nkeys, keys->types, budget / 8);
	return keys;
}

static uint32
slots_for(uint32 ngroups)
{
	return pg_nextpower2_32(Max(2 * ngroups + Min(ngroups, ROOMY_GROUPS), 2));
}

Size
tx_group_keys_bytes(const TxGroupKeys *keys, uint32 capacity)
{
	return capacity * (keys->ncolumns * (sizeof(Datum) + sizeof(bool)) + sizeof(uint64)) +
		   slots_for(capacity) * sizeof(uint32);
}

void
tx_group_keys_grow(TxGroupKeys *keys, uint32 capacity)
{
	for (int i = 0; i < keys->ncolumns; i++)
	{
		KeptColumn *column = &keys->columns[i];

		column->values = tx_resize_array(keys->context, column->values, capacity * sizeof(Datum));
		column->isnull = tx_resize_array(keys->context, column->isnull, capacity);
	}
	keys->hashes = tx_resize_array(keys->context, keys->hashes, capacity * sizeof(uint64));
	keys->slots = tx_resize_array(keys->context, keys->slots, slots_for(capacity) * sizeof(uint32));
	keys->capacity = capacity;

	/* The budget may have had room for this only because they were empty. */
	while (list_length(keys->pages) > keys->pages_used)
	{
		pfree(llast(keys->pages));
		keys->pages = list_delete_last(keys->pages);
	}
}

static void
spread_over_slots(TxGroupKeys *keys, uint32 nslots)
{
	uint32 mask = keys->mask = nslots - 1;
	uint32 *slots = memset(keys->slots, 0, nslots * sizeof(uint32));
	const uint64 *hashes = keys->hashes;

	for (uint32 group = 0, count = keys->ngroups; group < count; group++)
	{
		uint32 slot = (uint32) hashes[group] & mask;

		__builtin_prefetch(&slots[hashes[Min(group + PREFETCH_DISTANCE, count - 1)] & mask]);
		while (slots[slot] != 0)
			slot = (slot + 1) & mask;
		slots[slot] = ((uint32) hashes[group] & ~mask) | (group + 1);
	}
}

void
tx_group_keys_reset(TxGroupKeys *keys, int64 expected)
{
	for (int i = 0; i < keys->ncolumns; i++)
	{
		keys->columns[i].scale = ONLY_NULLS;
		keys->columns[i].has_nulls = false;
	}
	list_free_deep(keys->large_values);
	keys->large_values = NIL;
	keys->free_start = keys->free_end = NULL;
	keys->pages_used = 0;
	keys->value_bytes = 0;
	keys->ngroups = 0;
	keys->appending = false;
	tx_group_map_reset(keys->map);
	keys->mask = 0;
	if (expected > 0 && keys->capacity > 0)
		spread_over_slots(keys, slots_for((uint32) Min(expected, keys->capacity)));
}

/* Keeping values */

static pg_noinline char *
allocate_elsewhere(TxGroupKeys *keys, Size size)
{
	MemoryContext caller = MemoryContextSwitchTo(keys->context);
	char *space;

	if (size > keys->page_size / 4)
	{
		keys->large_values = lappend(keys->large_values, space = palloc(size));
		keys->value_bytes += GetMemoryChunkSpace(space);
	}
	else
	{
		if (keys->pages_used == list_length(keys->pages))
			keys->pages = lappend(keys->pages, palloc(keys->page_size));
		space = list_nth(keys->pages, keys->pages_used++);
		keys->free_start = space + size;
		keys->free_end = space + keys->page_size;
		keys->value_bytes += keys->page_size;
	}
	MemoryContextSwitchTo(caller);
	return space;
}

static inline char *
allocate(TxGroupKeys *keys, Size size, bool aligned)
{
	char *space = aligned ? (char *) MAXALIGN(keys->free_start) : keys->free_start;

	if (unlikely(size > keys->free_end - space))
		return allocate_elsewhere(keys, size);
	keys->free_start = space + size;
	return space;
}

/* Knowing that the size is small, a compiler would make memcpy() a slow "rep movs". */
static pg_attribute_always_inline void
copy_few_bytes(char *restrict to, const char *restrict from, Size size)
{
	if (size >= 16)
	{
		for (Size done = 0; done < size - 16; done += 16)
			memcpy(to + done, from + done, 16);
		memcpy(to + size - 16, from + size - 16, 16);
	}
	else if (size >= 8)
	{
		memcpy(to, from, 8);
		memcpy(to + size - 8, from + size - 8, 8);
	}
	else if (size >= 4)
	{
		memcpy(to, from, 4);
		memcpy(to + size - 4, from + size - 4, 4);
	}
	else if (size > 0)
	{
		to[0] = from[0];
		to[size / 2] = from[size / 2];
		to[size - 1] = from[size - 1];
	}
}

static pg_attribute_always_inline Datum
keep_value(TxGroupKeys *keys, const KeptColumn *column, Datum value)
{
	Pointer from = DatumGetPointer(value);
	Size size;
	char *copy;

	if (column->may_shorten && (size = VARSIZE_ANY_EXHDR(from)) < VARATT_SHORT_MAX)
	{
		copy = allocate(keys, VARHDRSZ_SHORT + size, false);
		SET_VARSIZE_SHORT(copy, VARHDRSZ_SHORT + size);
		copy_few_bytes(copy + VARHDRSZ_SHORT, VARDATA_ANY(from), size);
		return PointerGetDatum(copy);
	}
	size = datumGetSize(value, false, column->type.typlen);
	return PointerGetDatum(memcpy(allocate(keys, size, true), from, size));
}

static inline bool
is_null_in(const KeptColumn *column, uint32 group)
{
	return column->has_nulls && column->isnull[group];
}

static inline Datum
kept_datum(const KeptColumn *column, uint32 group)
{
	return column->scale >= 0 ?
			   tx_decimal_to_numeric((int64) column->values[group], column->scale) :
			   column->values[group];
}

static inline bool
has_same_words(const KeptColumn *column, const TxVector *vector)
{
	return column->type.typbyval ||
		   (vector->form == TX_VECTOR_DECIMAL && vector->scale == column->scale);
}

/* Numerics stay decimals for as long as they all come so, and with one scale. */
static void
adapt_column(TxGroupKeys *keys, KeptColumn *column, const TxVector *vector)
{
	if (vector->isnull != NULL && !column->has_nulls)
	{
		memset(column->isnull, false, keys->ngroups);
		column->has_nulls = true;
	}
	if (column->scale == POINTERS || has_same_words(column, vector) ||
		(vector->isnull != NULL && memchr(vector->isnull, false, vector->nrows) == NULL))
		return;
	if (column->scale == ONLY_NULLS && vector->form == TX_VECTOR_DECIMAL)
	{
		column->scale = vector->scale;
		return;
	}
	for (uint32 group = 0; column->scale >= 0 && group < keys->ngroups; group++)
		if (!is_null_in(column, group))
		{
			Datum numeric = kept_datum(column, group);

			column->values[group] = keep_value(keys, column, numeric);
			pfree(DatumGetPointer(numeric));
		}
	column->scale = POINTERS;
}

static void
append_column(TxGroupKeys *keys, KeptColumn *column, const TxVector *restrict vector,
			  const uint16 *rows, int count)
{
	Datum *restrict to = column->values + keys->ngroups;
	const Datum *from = vector->values;
	Datum *copies = NULL;

	adapt_column(keys, column, vector);
	for (int i = 0; column->has_nulls && i < count; i++)
		column->isnull[keys->ngroups + i] = tx_vector_isnull(vector, rows[i]);
	if (has_same_words(column, vector))
	{
		for (int i = 0; i < count; i++)
			to[i] = from[rows[i]];
		return;
	}

	/* Gathering first lets the cache misses overlap. */
	for (int i = 0; i < count; i++)
	{
		to[i] = tx_vector_isnull(vector, rows[i]) ? 0 : tx_vector_datum(vector, rows[i]);
		__builtin_prefetch(DatumGetPointer(to[i]));
	}
	if (vector->form == TX_VECTOR_DICTIONARY && keys->ncolumns > 1 && vector->nvalues <= 4 * count)
		copies = palloc0(vector->nvalues * sizeof(Datum));
	for (int i = 0; i < count; i++)
	{
		Datum *copy = copies != NULL ? &copies[vector->codes[rows[i]]] : NULL;

		if (to[i] == 0)
			continue;
		to[i] = copy != NULL && *copy != 0 ? *copy : keep_value(keys, column, to[i]);
		if (copy != NULL)
			*copy = to[i];
	}
}

static void
append_groups(TxGroupKeys *keys, const TxVector *const *columns, const uint64 *hashes,
			  const uint16 *rows, int count)
{
	uint64 *restrict to = keys->hashes + keys->ngroups;

	Assert(keys->ngroups + count <= keys->capacity);
	for (int i = 0; i < count; i++)
		to[i] = hashes[rows[i]];
	for (int i = 0; i < keys->ncolumns; i++)
		append_column(keys, &keys->columns[i], columns[i], rows, count);
	keys->ngroups += count;
}

/* Searching */

uint64 *
tx_group_keys_hash(TxGroupKeys *keys, const TxVector *const *columns, int count)
{
	uint64 *hashes = palloc0(count * sizeof(uint64));

	for (int k = 0; k < keys->nkeys; k++)
		tx_hash_vector(&keys->columns[k].key, columns[k], hashes);
	return hashes;
}

static inline bool
key_matches(KeptColumn *column, const TxVector *vector, int row, uint32 group)
{
	if (tx_vector_isnull(vector, row) || is_null_in(column, group))
		return tx_vector_isnull(vector, row) && is_null_in(column, group);
	if (vector->form == TX_VECTOR_DECIMAL && vector->scale == column->scale)
		return vector->values[row] == column->values[group];
	return tx_keys_equal(&column->key, tx_vector_datum(vector, row), kept_datum(column, group));
}

static bool
words_match(const KeptColumn *column, const TxVector *vector, const uint32 *ids, int count)
{
	const Datum *kept = column->values;
	const Datum *values = vector->values;
	Datum differences = 0;

	for (int i = 0; i < count; i++)
		differences |= kept[ids[i]] ^ values[i];
	for (int i = 0; (column->has_nulls || vector->isnull != NULL) && i < count; i++)
		differences |= is_null_in(column, ids[i]) ^ tx_vector_isnull(vector, i);
	return differences == 0;
}

/* Compares one key of these rows with that of their groups, and marks the rows where it differs. */
static bool
column_matches(KeptColumn *column, const TxVector *vector, const uint32 *ids, const uint16 *rows,
			   int count, bool *misled)
{
	bool all = true;

	for (int i = 0; column->scale == POINTERS && i < count; i++)
		__builtin_prefetch(DatumGetPointer(column->values[ids[rows[i]]]));
	for (int i = 0; i < count; i++)
		if (unlikely(!key_matches(column, vector, rows[i], ids[rows[i]])))
		{
			misled[rows[i]] = true;
			all = false;
		}
	return all;
}

static uint32
search_row(TxGroupKeys *keys, const TxVector *const *columns, const uint64 *hashes, uint16 row,
		   bool add)
{
	uint32 mask = keys->mask;
	uint32 slot = (uint32) hashes[row] & mask;

	for (; keys->slots[slot] != 0; slot = (slot + 1) & mask)
	{
		uint32 group = (keys->slots[slot] & mask) - 1;
		bool same = keys->hashes[group] == hashes[row];

		for (int k = 0; same && k < keys->nkeys; k++)
			same = key_matches(&keys->columns[k], columns[k], row, group);
		if (same)
			return group;
	}
	if (!add)
		return TX_GROUP_UNKNOWN;
	append_groups(keys, columns, hashes, &row, 1);
	keys->slots[slot] = ((uint32) hashes[row] & ~mask) | keys->ngroups;
	return keys->ngroups - 1;
}

/* The number plus one in a row's slot; zero if it stays free, and above `mask` if it is another's.
 */
static pg_attribute_always_inline uint32
try_slot(uint32 *slots, uint32 mask, uint32 hash, int distance, bool add, uint32 *ngroups)
{
	uint32 *slot = &slots[(hash + distance) & mask];
	uint32 entry = *slot;
	uint32 is_free = entry == 0;

	entry |= ((hash & ~mask) | (add ? *ngroups + 1 : 0)) & -is_free;
	if (add)
	{
		*slot = entry;
		*ngroups += is_free;
	}
	return entry ^ (hash & ~mask);
}

/*
 * Whether a slot is free, or another group's, cannot be predicted.  So instead of branching, all
 * rows try their first slots, then those that collided try their second, and so on.  Returns how
 * many new groups there are.
 */
static pg_attribute_always_inline int
find_likely_groups(TxGroupKeys *keys, const uint64 *hashes, int count, bool add,
				   uint32 *restrict ids, uint16 *restrict new_rows)
{
	uint32 *restrict slots = keys->slots;
	uint32 mask = keys->mask;
	uint32 first_new = keys->ngroups;
	uint32 ngroups = first_new;
	uint16 left[TX_GROUP_ROWS];
	int nleft = 0;

	for (int i = 0; i < count; i++)
	{
		if (i + PREFETCH_DISTANCE < count)
			__builtin_prefetch(&slots[hashes[i + PREFETCH_DISTANCE] & mask]);
		new_rows[ngroups - first_new] = i;
		ids[i] = try_slot(slots, mask, (uint32) hashes[i], 0, add, &ngroups) - 1;
	}
	for (int i = 0; i < count; i++)
	{
		left[nleft] = i;
		nleft += ids[i] + 1 > mask;
	}
	for (int distance = 1; nleft > 0; distance++)
	{
		int tried = nleft;

		nleft = 0;
		for (int j = 0; j < tried; j++)
		{
			int i = left[nleft] = new_rows[ngroups - first_new] = left[j];

			ids[i] = try_slot(slots, mask, (uint32) hashes[i], distance, add, &ngroups) - 1;
			nleft += ids[i] + 1 > mask;
		}
	}
	return ngroups - first_new;
}

/* The rows that have a group, and did not found it. */
static int
list_joiners(const uint32 *ids, int count, const uint16 *new_rows, int nnew, uint16 *rows)
{
	bool founder[TX_GROUP_ROWS];
	int listed = 0;

	memset(founder, false, count);
	for (int i = 0; i < nnew; i++)
		founder[new_rows[i]] = true;
	for (int i = 0; i < count; i++)
	{
		rows[listed] = i;
		listed += !founder[i] & (ids[i] != TX_GROUP_UNKNOWN);
	}
	return listed;
}

static pg_attribute_always_inline void
search(TxGroupKeys *keys, const TxVector *const *columns, const uint64 *hashes, int count,
	   uint32 *ids, bool add)
{
	uint16 *new_rows = palloc(count * sizeof(uint16));
	uint16 joiners[TX_GROUP_ROWS];
	bool misled[TX_GROUP_ROWS];
	int nnew = find_likely_groups(keys, hashes, count, add, ids, new_rows);
	int njoiners = -1;
	bool all_match = true;

	if (nnew > 0)
		append_groups(keys, columns, hashes, new_rows, nnew);
	memset(misled, false, count);
	for (int k = 0; nnew < count && k < keys->nkeys; k++)
	{
		KeptColumn *column = &keys->columns[k];

		if (add && has_same_words(column, columns[k]) &&
			words_match(column, columns[k], ids, count))
			continue;
		if (njoiners < 0)
			njoiners = list_joiners(ids, count, new_rows, nnew, joiners);
		all_match &= column_matches(column, columns[k], ids, joiners, njoiners, misled);
	}
	for (int i = 0; !all_match && i < count; i++)
		if (misled[i])
			ids[i] = search_row(keys, columns, hashes, i, add);
}

uint32 *
tx_group_keys_look_up(TxGroupKeys *keys, const TxVector *const *columns, const uint64 *hashes,
					  int count)
{
	uint32 *ids = palloc(count * sizeof(uint32));

	search(keys, columns, hashes, count, ids, false);
	return ids;
}

static uint32 *
find_by_hash(TxGroupKeys *keys, const TxVector *const *columns, const uint64 *hashes, int count)
{
	uint32 *ids = palloc(count * sizeof(uint32));

	if (hashes == NULL)
		hashes = tx_group_keys_hash(keys, columns, count);
	if (keys->appending)
	{
		uint16 rows[TX_GROUP_ROWS];
		uint32 first = keys->ngroups;

		for (int i = 0; i < count; i++)
			ids[i] = first + (rows[i] = i);
		append_groups(keys, columns, hashes, rows, count);
		return ids;
	}
	if (slots_for(keys->ngroups + count) > keys->mask + 1)
		spread_over_slots(keys, slots_for(Min(2 * keys->ngroups + count, keys->capacity)));
	search(keys, columns, hashes, count, ids, true);
	return ids;
}

static uint32 *
find_rows(TxGroupKeys *keys, const TxVector *const *columns, const uint16 *rows, int count)
{
	const TxVector **chosen = palloc(keys->ncolumns * sizeof(TxVector *));

	for (int i = 0; i < keys->ncolumns; i++)
		chosen[i] = tx_vector_take(columns[i], rows, count);
	return find_by_hash(keys, chosen, NULL, count);
}

/* False if some entry is yet to be set. */
static bool
read_map(const uint32 *entries, const uint32 *places, int count, uint32 *restrict ids)
{
	uint32 any = 0;

#pragma GCC unroll 4
	for (int i = 0; i < count; i++)
		any |= ids[i] = entries[places[i]] - 1;
	return (int32) any >= 0;
}

static uint32 *
find_by_map(TxGroupKeys *keys, const TxVector *const *columns, const uint32 *places, int count)
{
	uint32 *entries = keys->map->entries;
	uint32 *ids = palloc(count * sizeof(uint32));
	uint16 rows[TX_GROUP_ROWS];
	const uint32 *found;
	int nmissing = 0;

	if (read_map(entries, places, count, ids))
		return ids;

	/* Only the first row of each place is looked up; any entry will do to mark that. */
	for (int i = 0; i < count; i++)
	{
		uint32 missing = entries[places[i]] == 0;

		entries[places[i]] += missing;
		rows[nmissing] = i;
		nmissing += missing;
	}
	found = find_rows(keys, columns, rows, nmissing);
	for (int i = 0; i < nmissing; i++)
		entries[places[rows[i]]] = found[i] + 1;
	read_map(entries, places, count, ids);
	return ids;
}

TxGroupIds
tx_group_keys_find(TxGroupKeys *keys, const TxVector *const *columns, const uint64 *hashes,
				   int count)
{
	static const uint16 first_row = 0;
	TxGroupIds result = {.count = count};
	uint32 before = keys->ngroups;
	uint32 *places = NULL;
	TxPlacing placing = TX_PLACES_NONE;

	if (keys->nkeys == 0 && before > 0)
		return (TxGroupIds){.count = count, .ngroups = before};
	if (keys->nkeys == 0 || (hashes == NULL && !keys->mostly_new))
		placing = tx_group_map_place(keys->map, columns, count, &places);

	if (placing == TX_PLACES_NEEDLESS)
		result.only = *find_rows(keys, columns, &first_row, 1);
	else if (placing == TX_PLACES_FOUND)
		result.ids = find_by_map(keys, columns, places, count);
	else
		result.ids = find_by_hash(keys, columns, hashes, count);
	result.ngroups = keys->ngroups;
	keys->mostly_new = keys->ngroups - before > count - count / 4;
	return result;
}

/* Reading back */

static const TxVector *
with_form(const KeptColumn *column, TxVector *vector)
{
	if (vector->isnull != NULL && memchr(vector->isnull, true, vector->nrows) == NULL)
		vector->isnull = NULL;
	if (column->scale >= 0)
	{
		vector->form = TX_VECTOR_DECIMAL;
		vector->scale = column->scale;
	}
	return vector;
}

const TxVector *
tx_group_keys_run(const TxGroupKeys *keys, int number, uint32 first, int count)
{
	const KeptColumn *column = &keys->columns[number];
	TxVector *vector = palloc(sizeof(TxVector));

	*vector = (TxVector){TX_VECTOR_FLAT, count, .values = column->values + first,
						 .isnull = column->has_nulls ? column->isnull + first : NULL};
	return with_form(column, vector);
}

const TxVector *
tx_group_keys_take(const TxGroupKeys *keys, int number, const uint32 *groups, int count)
{
	const KeptColumn *column = &keys->columns[number];
	TxVector *vector = tx_vector_create(count);
	Datum *restrict to = vector->values;
	const Datum *from = column->values;

	for (int i = 0; i < count; i++)
		to[i] = from[groups[i]];
	for (int i = 0; column->scale == POINTERS && i < count; i++)
		__builtin_prefetch(DatumGetPointer(to[i]));
	if (column->has_nulls)
	{
		vector->isnull = palloc(count);
		for (int i = 0; i < count; i++)
			vector->isnull[i] = column->isnull[groups[i]];
	}
	return with_form(column, vector);
}
