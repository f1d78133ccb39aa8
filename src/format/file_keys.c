/*
 * file_keys.c
 *	  Finds keys in a file: the footer gives the row group, a filter may rule the key out, and a
 *	  binary search of the key's chunks gives the row.
 */
#include "postgres.h"

#include "format/input.h"

/* With more filters than this, their false answers add up and asking them all is slow. */
#define MAX_PROBED_FILTERS 16

/* So many probes find nearly any key among evenly spread ones, such as random UUIDs. */
#define MAX_GUESSES 5

typedef struct Sought
{
	const Datum *key;
	int ncolumns;
	int64 prefix;
} Sought;

static const Datum *
group_key(TxFileReader *reader, int group, bool last)
{
	const TxGroupEntry *entry = &reader->footer->groups[group];
	const Datum **slot;

	Assert(group >= 0 && group < tx_file_ngroups(reader));
	if (reader->group_keys == NULL)
		reader->group_keys =
			MemoryContextAllocZero(reader->context, 2 * tx_file_ngroups(reader) * sizeof(Datum *));
	slot = &reader->group_keys[2 * group + last];
	if (*slot == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(reader->context);
		Datum *key = palloc(reader->schema->key.ncolumns * sizeof(Datum));

		tx_input_check(reader,
					   tx_input_key(reader, last ? entry->last_key : entry->first_key, key));
		*slot = key;
		MemoryContextSwitchTo(caller);
	}
	return *slot;
}

const Datum *
tx_file_first_key(TxFileReader *reader, int group)
{
	return group_key(reader, group, false);
}

const Datum *
tx_file_last_key(TxFileReader *reader, int group)
{
	return group_key(reader, group, true);
}

/* The order of a group's first or last key against the one sought. */
static inline int
compare_group_key(TxFileReader *reader, int group, bool last, const Sought *sought)
{
	const TxKeyDesc *desc = &reader->schema->key;
	const TxGroupEntry *entry = &reader->footer->groups[group];
	int64 prefix = last ? entry->last_prefix : entry->first_prefix;

	if (prefix != sought->prefix)
		return prefix < sought->prefix ? -1 : 1;
	if (desc->first_is_prefix && sought->ncolumns == 1)
		return 0;
	return tx_key_compare(desc, group_key(reader, group, last), sought->key, sought->ncolumns);
}

/* The first group whose last key's order is at least `least` (0 or 1), or the number of groups. */
static int
search_groups(TxFileReader *reader, const Sought *sought, int least)
{
	int low = 0;
	int high = reader->footer->ngroups;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (compare_group_key(reader, middle, true, sought) < least)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* One of a key's columns in one row group. */
typedef struct KeyChunk
{
	TxFileReader *reader;
	int group;
	int column;
	AttrNumber attno;
	TxAccess access;
	TxChunk chunk;
} KeyChunk;

static void
load_key_chunk(KeyChunk *keys)
{
	if (tx_input_column(keys->reader, keys->attno) == NULL)
		tx_input_damaged(keys->reader, "a key is NULL");
	tx_input_check(keys->reader, tx_input_chunk(keys->reader, keys->group, keys->attno,
												keys->access, &keys->chunk));
}

static Datum
fetch_value(KeyChunk *keys, int row)
{
	TxFileReader *reader = keys->reader;
	Datum value;
	bool isnull;

	/* A type's own function may run a query, which may push the chunk out of the cache. */
	if (reader->schema->key.scratch != NULL)
		load_key_chunk(keys);
	if (!tx_chunk_fetch(&keys->chunk, row, &value, &isnull))
		tx_input_damaged(reader, tx_input_malformed(reader, keys->group, keys->attno));
	if (isnull)
		tx_input_damaged(reader, "a key is NULL");
	tx_input_convert_bytes(tx_input_column(reader, keys->attno), &value, 1);
	return value;
}

static int
compare_value(KeyChunk *keys, int row, Datum sought)
{
	return tx_key_compare_column(&keys->reader->schema->key, keys->column, fetch_value(keys, row),
								 sought);
}

/*
 * Narrows a group's rows by interpolating between prefixes.  Returns a row with the prefix sought,
 * or -1.
 */
static int
guess_row(KeyChunk *keys, int64 sought, TxRange *rows)
{
	const TxGroupEntry *entry = &keys->reader->footer->groups[keys->group];
	int64 low = entry->first_prefix;
	int64 high = entry->last_prefix;

	for (int i = 0; i < MAX_GUESSES && rows->first < rows->end && low < sought && sought < high;
		 i++)
	{
		double share = (double) ((uint64) sought - low) / (double) ((uint64) high - low);
		int row = Min(rows->first + (int) (share * (rows->end - rows->first)), rows->end - 1);
		int64 prefix = tx_key_prefix(&keys->reader->schema->key, fetch_value(keys, row));

		if (prefix == sought)
			return row;
		if (prefix < sought)
		{
			low = prefix;
			rows->first = row + 1;
		}
		else
		{
			high = prefix;
			rows->end = row;
		}
	}
	return -1;
}

/* The first of the rows whose order is at least `least`, or their end. */
static int
search_values(KeyChunk *keys, TxRange rows, Datum sought, int least)
{
	while (rows.first < rows.end)
	{
		int middle = (rows.first + rows.end) / 2;

		if (compare_value(keys, middle, sought) < least)
			rows.first = middle + 1;
		else
			rows.end = middle;
	}
	return rows.first;
}

/*
 * As tx_chunk_seek(), for any type.  With `distinct` values, the first match is the only one.  The
 * guess is a row to try first, or -1.
 */
static void
seek_value(KeyChunk *keys, Datum sought, bool distinct, int guess, TxRange *rows)
{
	for (; rows->first < rows->end; guess = -1)
	{
		int middle = guess >= 0 ? guess : (rows->first + rows->end) / 2;
		int order = compare_value(keys, middle, sought);

		if (order < 0)
			rows->first = middle + 1;
		else if (order > 0)
			rows->end = middle;
		else
		{
			rows->first =
				distinct ? middle : search_values(keys, (TxRange){rows->first, middle}, sought, 0);
			rows->end = distinct ? middle + 1 :
								   search_values(keys, (TxRange){middle + 1, rows->end}, sought, 1);
			return;
		}
	}
}

/* The group's rows that equal the key sought; or none, at its place.  Reads each chunk once. */
static TxRange
search_rows(TxFileReader *reader, int group, const Sought *sought, TxAccess access)
{
	const TxKeyDesc *desc = &reader->schema->key;
	TxRange rows = {0, tx_footer_group_rows(reader->footer, group)};
	int ncolumns = tx_key_significant_columns(desc, sought->key, sought->ncolumns);

	for (int i = 0; i < ncolumns && rows.first < rows.end; i++)
	{
		const TxKeyColumn *column = &desc->columns[i];
		KeyChunk keys;

		if (tx_key_is_null(desc, sought->key, i))
			continue;
		keys.reader = reader;
		keys.group = group;
		keys.column = i;
		keys.attno = column->attno;
		keys.access = access;
		load_key_chunk(&keys);
		if (!column->is_integer || (column->nullable && keys.chunk.entry->nnulls > 0))
			seek_value(&keys, sought->key[i],
					   i + 1 == desc->ncolumns && (reader->file.flags & TX_FILE_UNIQUE_KEYS),
					   i == 0 ? guess_row(&keys, sought->prefix, &rows) : -1, &rows);
		else if (!tx_chunk_seek(&keys.chunk, tx_key_integer(column, sought->key[i]), &rows))
			tx_input_damaged(reader, tx_input_malformed(reader, group, column->attno));
	}
	return rows;
}

static inline Sought
sought_key(const TxFileReader *reader, const Datum *key, int ncolumns)
{
	Assert(ncolumns > 0 && ncolumns <= reader->schema->key.ncolumns);
	return (Sought){key, ncolumns, tx_key_prefix(&reader->schema->key, key[0])};
}

int
tx_file_compare_end(TxFileReader *reader, int group, bool last, const Datum *key, int ncolumns)
{
	Sought sought = sought_key(reader, key, ncolumns);

	return compare_group_key(reader, group, last, &sought);
}

int64
tx_file_seek(TxFileReader *reader, const Datum *key, int ncolumns, bool past)
{
	Sought sought = sought_key(reader, key, ncolumns);
	int group = search_groups(reader, &sought, past);
	TxRange rows = {0};

	if (group == tx_file_ngroups(reader))
		return reader->file.rows;
	if (compare_group_key(reader, group, false, &sought) < past)
		rows = search_rows(reader, group, &sought, TX_ACCESS_RANDOM);
	return tx_footer_group_start(reader->footer, group) + (past ? rows.end : rows.first);
}

int
tx_file_find_group(TxFileReader *reader, const Datum *key)
{
	Sought sought = sought_key(reader, key, reader->schema->key.ncolumns);

	return search_groups(reader, &sought, 0);
}

static inline bool
passes_filter(TxFileReader *reader, int group, const Datum *key, uint64 hash)
{
	return reader->footer->nkey_filters == 0 ||
		   !tx_key_hash_is_portable(&reader->schema->key, key) ||
		   tx_input_may_have(reader, &reader->footer->key_filters[group / TX_KEY_FILTER_GROUPS],
							 hash);
}

bool
tx_file_group_may_have(TxFileReader *reader, int group, const Datum *key)
{
	return passes_filter(reader, group, key, tx_key_hash(&reader->schema->key, key, NULL));
}

int
tx_file_find_in_group(TxFileReader *reader, int group, const Datum *key)
{
	Sought sought = sought_key(reader, key, reader->schema->key.ncolumns);

	/* Chunks of integers are small.  Others would take long to cache, for a sweep that has no use
	 * for that. */
	TxRange rows =
		search_rows(reader, group, &sought,
					reader->schema->key.prefix_is_key ? TX_ACCESS_RANDOM : TX_ACCESS_SCAN);

	return rows.first < rows.end ? rows.first : -1;
}

int64
tx_file_find_key(TxFileReader *reader, const Datum *key, uint64 hash, int64 *first)
{
	const TxKeyDesc *desc = &reader->schema->key;
	Sought sought = sought_key(reader, key, desc->ncolumns);
	int group = search_groups(reader, &sought, 0);
	TxRange rows;

	*first = 0;
	if (group == tx_file_ngroups(reader) || compare_group_key(reader, group, false, &sought) > 0 ||
		!passes_filter(reader, group, key, hash))
		return 0;
	rows = search_rows(reader, group, &sought, TX_ACCESS_RANDOM);
	*first = tx_footer_group_start(reader->footer, group) + rows.first;

	/* The key's records may go on in the next groups. */
	if ((reader->file.flags & TX_FILE_UNIQUE_KEYS) == 0 &&
		rows.end == tx_file_group_rows(reader, group))
		return Max(tx_file_seek(reader, key, desc->ncolumns, true) - *first, 0);
	return rows.end - rows.first;
}

bool
tx_file_may_have_hash(TxFileReader *reader, uint64 hash)
{
	int nfilters = reader->footer->nkey_filters;

	if (nfilters == 0 || nfilters > MAX_PROBED_FILTERS ||
		!tx_key_hash_is_portable(&reader->schema->key, NULL))
		return true;
	for (int i = 0; i < nfilters; i++)
		if (tx_input_may_have(reader, &reader->footer->key_filters[i], hash))
			return true;
	return false;
}
