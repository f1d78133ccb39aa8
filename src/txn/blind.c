/*
 * blind.c
 *	  Checks a write set's keys against other transactions' locks.
 *
 * Keys in memory are checked under the gate.  Those in spilled files cannot be, so the locks are
 * copied out and checked at leisure, until every lock present under the gate is one already
 * cleared.
 */
#include "postgres.h"

#include "txn/blind.h"
#include "txn/keyaccess.h"

/* With more records than this, it is quicker to go through the locks than through the keys. */
#define FEW_RECORDS 2048

typedef struct HashEntry
{
	uint64 hash;
	TransactionId xid;
	char status;
} HashEntry;

#define SH_PREFIX hashes
#define SH_ELEMENT_TYPE HashEntry
#define SH_KEY_TYPE uint64
#define SH_KEY hash
#define SH_HASH_KEY(table, key) ((uint32) ((key) >> 16))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

typedef struct KeySearch
{
	const TxKeyDesc *desc;
	hashes_hash *wanted;
	TransactionId blocker;
} KeySearch;

static bool
run_has_hash(TxMemRun *run, uint64 hash)
{
	for (int i = tx_memrun_newest(run, hash); i >= 0; i = tx_memrun_older(run, i))
	{
		if (!run->records[i]->dead)
			return true;
	}
	return false;
}

static inline LockTupleMode
lock_mode_of(const TxRecord *record)
{
	return (record->flags & TX_RECORD_DELETE) != 0 ? LockTupleExclusive : LockTupleNoKeyExclusive;
}

static bool
few_records_are_clear(TxBlindCheck *check)
{
	for (int i = 0; i < check->records->count && !TransactionIdIsValid(check->blocker); i++)
	{
		const TxRecord *record = check->records->records[i];

		if (!record->dead)
			check->blocker =
				tx_lock_upsert_blocker(&check->set->storage, record->hash, lock_mode_of(record));
	}
	return !TransactionIdIsValid(check->blocker);
}

bool
tx_blind_is_clear(TxBlindCheck *check, const TxMeta *meta)
{
	int count;

	Assert(tx_gate_is_held(&check->set->storage) && !check->set->published);
	check->blocker = InvalidTransactionId;
	check->ndoubts = 0;

	/* A prepared transaction's locks are in the log, which cannot be read under the gate. */
	if (meta->locks_version > check->locks_version)
		return false;
	if (tx_lock_gate_is_empty(&check->set->storage))
		return true;
	if (check->records != NULL && check->records->count <= FEW_RECORDS)
		return few_records_are_clear(check);

	if (check->doubts != NULL)
		pfree(check->doubts);
	count = tx_lock_upsert_blockers(&check->set->storage, tx_blind_lock_mode(check->set),
									&check->doubts);
	for (int i = 0; i < count; i++)
	{
		TxForeignLock lock = check->doubts[i];

		if (lock.whole_table || (check->records != NULL && run_has_hash(check->records, lock.hash)))
			check->blocker = lock.xid;
		else if (check->records == NULL &&
				 (check->cleared == NULL || hashes_lookup(check->cleared, lock.hash) == NULL))
			check->doubts[check->ndoubts++] = lock;
	}
	return check->ndoubts == 0 && !TransactionIdIsValid(check->blocker);
}

static void
match_key(const Datum *key, void *arg)
{
	KeySearch *search = arg;
	HashEntry *entry = hashes_lookup(search->wanted, tx_key_hash(search->desc, key, NULL));

	if (entry != NULL)
	{
		search->blocker = entry->xid;
		hashes_delete_item(search->wanted, entry);
	}
}

/* Returns the holder of one of the wanted locks that is on a key of the set, and clears the rest.
 */
static TransactionId
search_keys(TxBlindCheck *check, hashes_hash *wanted)
{
	KeySearch search = {&check->set->schema->key, wanted};
	hashes_iterator iterator;
	HashEntry *entry;
	bool found;

	if (wanted->members == 0)
		return InvalidTransactionId;
	if (check->records == NULL)
		tx_write_set_each_key(check->set, match_key, &search);
	if (check->cleared == NULL)
		check->cleared = hashes_create(CurrentMemoryContext, wanted->members, NULL);
	hashes_start_iterate(wanted, &iterator);
	while ((entry = hashes_iterate(wanted, &iterator)) != NULL)
	{
		if (check->records != NULL && run_has_hash(check->records, entry->hash))
			search.blocker = entry->xid;
		else
			hashes_insert(check->cleared, entry->hash, &found);
	}
	return search.blocker;
}

static void
want(hashes_hash *wanted, uint64 hash, TransactionId xid)
{
	bool found;

	hashes_insert(wanted, hash, &found)->xid = xid;
}

static void
want_prepared_locks(TxBlindCheck *check, const TxTable *table, hashes_hash *wanted)
{
	for (int i = 0; i < table->nin_flight; i++)
	{
		const TxCommit *commit = &table->commits[table->in_flight[i]];

		for (int l = 0; l < commit->nlocks; l++)
		{
			if (!tx_lock_modes_conflict(commit->locks[l].mode, tx_blind_lock_mode(check->set)))
				continue;
			if (commit->locks[l].whole_table)
				check->blocker = (TransactionId) commit->info.xid;
			want(wanted, commit->locks[l].hash, (TransactionId) commit->info.xid);
		}
	}
}

/* Every commit comes here while a prepared transaction has locks, and it may have very many. */
static void
check_few_records_against_prepared(TxBlindCheck *check, const TxTable *table)
{
	for (int i = 0; i < check->records->count && !TransactionIdIsValid(check->blocker); i++)
	{
		const TxRecord *record = check->records->records[i];

		if (!record->dead)
			check->blocker = tx_prepared_blocker(table, record->hash, lock_mode_of(record));
	}
}

void
tx_blind_resolve(TxBlindCheck *check)
{
	hashes_hash *wanted = hashes_create(CurrentMemoryContext, check->ndoubts, NULL);
	TxVersion locks_version = check->locks_version;
	TxMeta meta;

	Assert(!tx_gate_is_held(&check->set->storage) && !check->set->published);
	tx_meta_read(check->rel, &meta);
	if (meta.locks_version > locks_version)
	{
		const TxTable *table = tx_table_refresh(check->rel);

		locks_version = table->meta.last_version;
		if (check->records != NULL && check->records->count <= FEW_RECORDS)
			check_few_records_against_prepared(check, table);
		else
			want_prepared_locks(check, table, wanted);
	}
	for (int i = 0; i < check->ndoubts; i++)
		want(wanted, check->doubts[i].hash, check->doubts[i].xid);
	if (!TransactionIdIsValid(check->blocker))
		check->blocker = search_keys(check, wanted);
	hashes_destroy(wanted);

	if (TransactionIdIsValid(check->blocker))
		tx_wait_for_blocker(check->blocker);
	else
		check->locks_version = locks_version;
}
