/*
 * file_keys.c
 *	  Finds keys in a file: the footer gives the row group, a filter may rule the key out, and a
 *	  binary search of the key's chunks gives the row.
 */
#include "postgres.h"

#include "format/input.h"

/* With more filters than this, their false answers add up and asking them all is slow. */
#define MAX_PROBED_FILTERS 16

/* Integers are searched this many at a time, which is a block of the delta encoding. */
#define FAN_OUT 64

typedef struct Sought
{
	const Datum *key;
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
	if (desc->prefix_is_key)
		return 0;
	return tx_key_compare(desc, group_key(reader, group, last), sought->key, desc->ncolumns);
}

/* The first group whose last key's order is at least `least` (0 or 1), or the number of groups. */
static int
search_groups(TxFileReader *reader, int low, const Sought *sought, int least)
{
	int high = tx_file_ngroups(reader);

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

/* Reads no more of the row's key than it takes. */
static int
compare_row(TxFileReader *reader, int group, int row, const Sought *sought)
{
	const TxKeyDesc *desc = &reader->schema->key;
	Datum key[TX_MAX_KEY_COLUMNS];

	for (int i = 0; i < desc->ncolumns; i++)
	{
		bool isnull;

		key[i] = tx_file_read_value(reader, group, row, desc->columns[i].attno, &isnull);
		if (isnull)
			tx_input_damaged(reader, "a key is NULL");
		if (i == 0 && desc->ncolumns > 1)
		{
			int order = tx_key_compare(desc, key, sought->key, 1);

			if (order != 0)
				return order;
		}
	}
	return tx_key_compare(desc, key, sought->key, desc->ncolumns);
}

/* The first row whose first column, an integer, is at least `least` in order; or the last row. */
static int
search_integers(TxFileReader *reader, int group, int64 sought, int least, bool *is_equal)
{
	AttrNumber attno = reader->schema->key.columns[0].attno;
	uint16 rows[FAN_OUT] = {0};
	int64 values[FAN_OUT];
	TxChunk chunk;
	int low = 0;

	StaticAssertStmt(FAN_OUT * FAN_OUT >= TX_GROUP_ROWS, "two rounds must be enough");
	if (tx_input_column(reader, attno) == NULL)
		tx_input_damaged(reader, "a key is NULL");
	tx_input_check(reader, tx_input_chunk(reader, group, attno, TX_ACCESS_RANDOM, &chunk));
	for (int stride = FAN_OUT;; stride = 1)
	{
		int count = Min((chunk.nrows - low + stride - 1) / stride, FAN_OUT);
		int below = 0;

		for (int i = 0; i < count; i++)
			rows[i] = low + i * stride;
		if (!tx_chunk_pick(&chunk, rows, count, values))
			tx_input_damaged(reader, tx_input_malformed(reader, group, attno));
		for (int i = 0; i < count; i++)
			below += least == 0 ? values[i] < sought : values[i] <= sought;
		if (stride == 1 || below == 0)
		{
			below = Min(below, count - 1);
			*is_equal = values[below] == sought;
			return rows[below];
		}
		low = Min(rows[below - 1] + 1, chunk.nrows - 1);
	}
}

/* As search_groups() for a row, in a group whose last row qualifies.  Also says if it is equal. */
static int
search_rows(TxFileReader *reader, int group, const Sought *sought, int least, bool *is_equal)
{
	const TxKeyDesc *desc = &reader->schema->key;
	int low = 0;
	int high = tx_file_group_rows(reader, group) - 1;

	if (desc->prefix_is_key)
		return search_integers(reader, group, sought->prefix, least, is_equal);
	if (desc->first_is_prefix)
	{
		low = search_integers(reader, group, sought->prefix, 0, is_equal);
		high = search_integers(reader, group, sought->prefix, 1, is_equal);
	}
	while (low < high)
	{
		int middle = (low + high) / 2;

		if (compare_row(reader, group, middle, sought) < least)
			low = middle + 1;
		else
			high = middle;
	}
	*is_equal = compare_row(reader, group, low, sought) == 0;
	return low;
}

/* The position after the last record of a key, given its first. */
static int64
find_end(TxFileReader *reader, int group, int row, const Sought *sought)
{
	int last_group;
	bool is_equal;

	if ((reader->file.flags & TX_FILE_UNIQUE_KEYS) ||
		(row + 1 < tx_file_group_rows(reader, group) &&
		 compare_row(reader, group, row + 1, sought) != 0))
		return tx_file_group_start(reader, group) + row + 1;

	last_group = search_groups(reader, group, sought, 1);
	if (last_group == tx_file_ngroups(reader))
		return reader->file.rows;
	return tx_file_group_start(reader, last_group) +
		   search_rows(reader, last_group, sought, 1, &is_equal);
}

int64
tx_file_find_key(TxFileReader *reader, const Datum *key, uint64 hash, int64 *first)
{
	Sought sought = {key, tx_key_prefix(&reader->schema->key, key[0])};
	int group = search_groups(reader, 0, &sought, 0);
	bool is_equal;
	int row;

	*first = 0;
	if (group == tx_file_ngroups(reader) || compare_group_key(reader, group, false, &sought) > 0 ||
		(reader->footer->nkey_filters > 0 && tx_key_hash_is_portable(&reader->schema->key, key) &&
		 !tx_input_may_have(reader, &reader->footer->key_filters[group / TX_KEY_FILTER_GROUPS],
							hash)))
		return 0;
	row = search_rows(reader, group, &sought, 0, &is_equal);
	if (!is_equal)
		return 0;
	*first = tx_file_group_start(reader, group) + row;
	return find_end(reader, group, row, &sought) - *first;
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
