/*
 * folds.c
 *	  Merges records that may fail, before they are committed.
 */
#include "postgres.h"

#include "txn/folds.h"
#include "txn/isolation.h"

typedef struct Settlement
{
	Relation rel;
	TxWriteSet *set;
} Settlement;

/* Trying each of a key's many records would fold all the earlier ones again; commit does it once.
 */
void
tx_try_fold(Relation rel, TxWriteSet *set, const TxRow *record)
{
	Datum values[TX_MAX_KEY_COLUMNS];
	TxRecordInfo own_write;
	TxRow merged;
	TxKey key;

	set->has_folds = true;
	tx_row_key(set->schema, record, values);
	tx_key_init(&key, rel, values);
	if (tx_key_own_write(&key, &own_write) && (own_write.flags & TX_RECORD_PARTIAL) != 0)
		return;
	tx_table_refresh(rel);
	(void) tx_key_merge(&key, record, &merged);
}

static void
settle_key(const Datum *values, void *arg)
{
	const Settlement *settlement = arg;
	const TxSchema *schema = settlement->set->schema;
	TxRecordInfo last;
	TxRow result;
	TxKey key;

	tx_key_init(&key, settlement->rel, values);
	tx_lock_as_first_writer(&key, LockTupleNoKeyExclusive);
	(void) tx_key_own_write(&key, &last);
	if ((last.flags & TX_RECORD_DELETE) == 0)
		result = *tx_key_latest_row(&key);
	else
	{
		tx_row_init(schema, &result);
		for (int i = 0; i < schema->layout.nkeys; i++)
		{
			result.values[schema->layout.key_attno[i] - 1] = values[i];
			result.isnull[schema->layout.key_attno[i] - 1] = false;
		}
		result.detail = last.detail;
	}
	result.flags = last.flags & (TX_RECORD_DELETE | TX_RECORD_MOVED | TX_RECORD_EXPIRED);
	result.version = FirstCommandId;
	tx_write_set_add_locked(settlement->set, &result);
}

/* Keys come by bucket and in order, the same for every committer. */
void
tx_settle_folds(Relation rel, TxWriteSet *set)
{
	Assert(set->has_folds && tx_write_sets_closed());
	tx_write_set_begin_replacing(set);
	tx_write_set_each_key(set, settle_key, &(Settlement){rel, set});
	tx_write_set_end_replacing(set);
	set->blind = false;
}
