/*
 * ascent.c
 *	  Keeps each bucket's greatest key, and what the statement's snapshot sees.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "txn/ascent.h"
#include "txn/snapshot.h"
#include "txn/writeset.h"

/* Rolled-back writes are not counted, and no reader sees them. */
static int64
count_own_writes(const TxTable *table)
{
	const TxWriteSet *set = tx_write_set_find(&table->storage);

	return set != NULL ? set->upserted + set->deleted : 0;
}

static void
start_over(TxAscent *ascent, const TxTable *table)
{
	*ascent = (TxAscent){ascent->context, table->storage.id};
	if (count_own_writes(table) == 0)
		ascent->greatest =
			MemoryContextAllocZero(ascent->context, table->schema->key.nbuckets * sizeof(Datum *));
}

static void
remember_key(const TxAscent *ascent, const TxKeyDesc *desc, const Datum *key, Datum **greatest)
{
	MemoryContext caller = MemoryContextSwitchTo(ascent->context);

	if (*greatest == NULL)
		*greatest = tx_key_copy(desc, key);
	else
		for (int i = 0; i < desc->ncolumns; i++)
		{
			if (desc->columns[i].typbyval)
				(*greatest)[i] = key[i];
			else
			{
				pfree(DatumGetPointer((*greatest)[i]));
				(*greatest)[i] = datumCopy(key[i], false, desc->columns[i].typlen);
			}
		}
	MemoryContextSwitchTo(caller);
}

void
tx_ascent_reach(TxAscent *ascent, TxKey *key)
{
	const TxKeyDesc *desc = &key->table->schema->key;
	Datum **greatest;

	if (ascent->storage_id != key->table->storage.id)
		start_over(ascent, key->table);
	ascent->nkeys++;
	if (ascent->greatest != NULL && count_own_writes(key->table) != ascent->nwrites)
		ascent->greatest = NULL;
	if (ascent->greatest == NULL)
		return;
	greatest = &ascent->greatest[tx_key_bucket(desc, key->values)];
	key->is_unwritten =
		*greatest == NULL || tx_key_compare(desc, key->values, *greatest, desc->ncolumns) > 0;
	if (key->is_unwritten)
		remember_key(ascent, desc, key->values, greatest);
}

bool
tx_ascent_sees_all(TxAscent *ascent, const TxKey *key, Snapshot snapshot)
{
	Assert(ascent->storage_id == key->table->storage.id);
	if (ascent->snapshot != snapshot && ascent->nkeys > 1)
	{
		TxVisibility visibility;

		tx_visibility_of_snapshot(key->rel, snapshot, &visibility);
		ascent->snapshot = snapshot;
		ascent->seen = tx_visible_prefix(&visibility);
	}
	return ascent->snapshot == snapshot && ascent->seen >= key->table->meta.last_version;
}
