/*
 * write.c
 *	  Turns a row's change into changes of its entries, and claims unique values.
 *
 * Whoever adds or removes an exclusive entry holds the lock on its key in the tree.  So under that
 * lock the newest entry tells whether the values are taken.
 */
#include "postgres.h"

#include "access/genam.h"
#include "miscadmin.h"

#include "index/write.h"
#include "txn/isolation.h"
#include "txn/writeset.h"

typedef struct Change
{
	TxIndex *index;
	TxIndexEntry *old; /* either may be NULL */
	TxIndexEntry *new;
	bool keeps_key;
} Change;

void
tx_index_put(const TxIndex *index, const TxIndexEntry *entry, uint8 flags, CommandId command)
{
	Relation rel = index_open(index->oid, RowExclusiveLock);
	TxRow record = entry->row;

	record.flags = flags;
	record.version = command;
	tx_write_set_add_locked(tx_write_set(rel), &record);
	index_close(rel, NoLock);
}

/* The newest version of the row that `row_key` names, if its entry has this key. */
static const TxRow *
row_with_entry(TxIndex *index, TxKey *row_key, const Datum *key)
{
	const TxRow *row = tx_key_latest_row(row_key);

	return tx_entries_share_key(index, tx_index_entry(index, row),
								&(TxIndexEntry){.key = (Datum *) key}) ?
			   row :
			   NULL;
}

/*
 * The row that has the key's values.  If there is none and `claim` is set, the key stays locked.
 *
 * Heap waits for any writer of that row before it answers, and so does this.  An entry may name a
 * row that lacks its values while the index is being built concurrently; that counts as none.
 */
static const TxRow *
find_holder(Relation rel, TxIndex *index, TxKey *key, bool claim, TxKey *row_key)
{
	const TxKeyDesc *desc = &index->table->key;
	const Datum *suspect = NULL;

	for (;;)
	{
		const TxRow *found;
		bool again;

		CHECK_FOR_INTERRUPTS();
		if (claim)
			tx_key_lock(key, LockTupleExclusive, true, LockWaitBlock);
		else
			tx_key_await_writers(key);
		if ((found = tx_key_latest_row(key)) == NULL)
		{
			tx_key_keep(key, true);
			return NULL;
		}
		again = suspect != NULL &&
				tx_key_compare(desc, suspect, tx_entry_row_key(index, found), desc->ncolumns) == 0;
		suspect = tx_key_copy(desc, tx_entry_row_key(index, found));
		if (again)
			tx_key_keep(key, true);
		else
			tx_key_unlock(key);

		tx_key_init(row_key, rel, suspect);

		/* Waiting reads the log.  A later read might count a version in flight as known. */
		if (claim && again)
			tx_table_refresh(rel);
		else
			tx_key_await_writers(row_key);
		if ((found = row_with_entry(index, row_key, key->values)) != NULL || again)
			return found;
	}
}

const TxRow *
tx_index_find_row(Relation rel, TxIndex *index, const Datum *values, const bool *isnull,
				  TxKey *row_key)
{
	Relation index_rel = index_open(index->oid, RowExclusiveLock);
	Datum *probe = palloc0(sizeof(Datum) * index->tree->key.ncolumns);
	const TxRow *row = NULL;
	TxKey key;

	for (int i = 0; i < index->nranks; i++)
	{
		probe[2 * i] = Int16GetDatum(isnull[i] ? index->null_ranks[i] : 0);
		probe[2 * i + 1] = values[i];
	}
	if (tx_key_is_exclusive(&index->tree->key, probe))
	{
		tx_key_init(&key, index_rel, probe);
		row = find_holder(rel, index, &key, false, row_key);
	}
	index_close(index_rel, NoLock);
	return row;
}

static void
report_duplicate(Relation rel, Relation index, const TxIndexEntry *entry)
{
	char *description = BuildIndexValueDescription(index, entry->row.values, entry->row.isnull);

	ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
			errmsg("duplicate key value violates unique constraint \"%s\"",
				   RelationGetRelationName(index)),
			description != NULL ? errdetail("Key %s already exists.", description) : 0,
			errtableconstraint(rel, RelationGetRelationName(index)));
}

/* False if the new values are taken, and that is no error. */
static bool
lock_entries(Relation rel, const Change *change, bool may_be_taken)
{
	TxIndex *index = change->index;
	Relation index_rel = index_open(index->oid, RowExclusiveLock);
	bool taken = false;
	TxKey row_key;
	TxKey key;

	if (tx_entry_is_exclusive(index, change->old))
	{
		tx_key_init(&key, index_rel, change->old->key);
		tx_key_lock(&key, LockTupleExclusive, true, LockWaitBlock);
		tx_key_keep(&key, true);
	}
	if (!change->keeps_key && tx_entry_is_exclusive(index, change->new))
	{
		tx_key_init(&key, index_rel, change->new->key);
		taken = find_holder(rel, index, &key, true, &row_key) != NULL;
		if (!taken || !may_be_taken)
			tx_declare_key_write(&key);
		if (taken && !may_be_taken)
			report_duplicate(rel, index_rel, change->new);
	}
	index_close(index_rel, NoLock);
	return !taken;
}

static bool
same_inputs(const TxIndex *index, const TxRow *old, const TxRow *new)
{
	const TxKeyDesc *desc = &index->table->key;
	Datum old_key[TX_MAX_KEY_COLUMNS];
	Datum new_key[TX_MAX_KEY_COLUMNS];

	for (int attno = -1; (attno = bms_next_member(index->inputs, attno)) >= 0;)
		if (!tx_values_identical(index->table, old, new, attno - 1))
			return false;
	tx_row_key(index->table, old, old_key);
	tx_row_key(index->table, new, new_key);
	return tx_key_compare(desc, old_key, new_key, desc->ncolumns) == 0;
}

static int
find_changes(const TxIndexes *indexes, const TxRow *old, const TxRow *new, Change *changes)
{
	int count = 0;
	ListCell *cell;

	foreach(cell, indexes->list)
	{
		TxIndex *index = lfirst(cell);
		Change *change = &changes[count];

		if (old != NULL && new != NULL && same_inputs(index, old, new))
			continue;
		*change = (Change){index, tx_index_entry(index, old), tx_index_entry(index, new)};
		change->keeps_key = tx_entries_share_key(index, change->old, change->new);
		count += !tx_entries_identical(index, change->old, change->new);
	}
	return count;
}

static bool
write_changes(Relation rel, TxIndexes *indexes, const TxRow *old, const TxRow *new,
			  CommandId command, const TxLenience *lenience)
{
	Change *changes = palloc(sizeof(Change) * list_length(indexes->list));
	int count = find_changes(indexes, old, new, changes);

	for (int i = 0; i < count; i++)
		if (changes[i].index->tree->key.uniqueness != TX_NOT_UNIQUE &&
			!lock_entries(rel, &changes[i], tx_is_lenient(lenience, changes[i].index->oid)))
			return false;
	for (const Change *change = changes; change < changes + count; change++)
	{
		if (change->old != NULL && !change->keeps_key)
			tx_index_put(change->index, change->old, TX_RECORD_DELETE, command);
		if (change->new != NULL)
			tx_index_put(change->index, change->new, 0, command);
	}
	return true;
}

void
tx_indexes_replace_row(Relation rel, TxIndexes *indexes, const TxRow *old, const TxRow *new,
					   CommandId command)
{
	(void) write_changes(rel, indexes, old, new, command, &(TxLenience){0});
}

bool
tx_indexes_try_insert(Relation rel, TxIndexes *indexes, const TxRow *row, CommandId command,
					  const TxLenience *lenience)
{
	return write_changes(rel, indexes, NULL, row, command, lenience);
}
