/*
 * settle.c
 *	  Compares each written key's row before the transaction with its row after it.
 *
 * What the transaction has already written to a tree rests on rows that were not settled, or is
 * only a candidate.  So all of it is replaced.
 */
#include "postgres.h"

#include "access/genam.h"

#include "index/pending.h"
#include "index/settle.h"
#include "index/write.h"
#include "txn/isolation.h"

/* The table as of a command: the first, or the one after an index was built with own writes in it.
 */
typedef struct Baseline
{
	CommandId command;
	TxFollower *follower;
	const TxRow *row; /* of the key at hand */
} Baseline;

typedef struct Settlement
{
	Relation rel;
	List *indexes;
	Baseline **baseline_of; /* for each of those */
	List *baselines;
	TxFollower *latest;
	bool only_new_keys; /* no record can have changed the entries of a key that is live */
	LockTupleMode mode;
	bool is_blind; /* no other settling has locked the keys */
	bool deletes;
	bool adds;
} Settlement;

static void
settle_entry(const Settlement *settlement, TxIndex *index, const TxRow *old_row,
			 const TxRow *new_row)
{
	const TxIndexEntry *old = tx_index_entry(index, old_row);
	const TxIndexEntry *new = tx_index_entry(index, new_row);

	if (tx_entries_identical(index, old, new))
		return;
	if (old != NULL && settlement->deletes && !tx_entries_share_key(index, old, new))
		tx_index_put(index, old, TX_RECORD_DELETE, FirstCommandId);
	if (new != NULL && settlement->adds)
		tx_index_put(index, new, 0, FirstCommandId);
}

static const TxRow *
latest_row(const Settlement *settlement, TxKey *key)
{
	TxLookup *lookup = tx_follower_aim(settlement->latest, key, InvalidCommandId);
	const TxRow *row = tx_lookup_row(lookup, key->values, NULL);

	if (likely(!tx_lookup_hangs_on_time(lookup)))
		return row;
	tx_key_pin_own_writes(key);
	return tx_lookup_row(tx_follower_aim(settlement->latest, key, InvalidCommandId), key->values,
						 NULL);
}

static void
settle_key(const Datum *values, void *arg)
{
	const Settlement *settlement = arg;
	Baseline *first = linitial(settlement->baselines);
	const TxRow *latest;
	TxOrigin origin;
	ListCell *cell;
	TxKey key;

	tx_key_init(&key, settlement->rel, values);
	key.seems_unlocked = settlement->only_new_keys && settlement->is_blind;
	tx_lock_as_first_writer(&key, settlement->mode);
	if (settlement->only_new_keys &&
		tx_lookup_is_live(tx_follower_aim(first->follower, &key, first->command), values))
		return;

	foreach(cell, settlement->baselines)
	{
		Baseline *baseline = lfirst(cell);

		baseline->row =
			settlement->only_new_keys ?
				NULL :
				tx_lookup_row(tx_follower_aim(baseline->follower, &key, baseline->command), values,
							  &origin);
	}
	latest = latest_row(settlement, &key);
	foreach(cell, settlement->indexes)
		settle_entry(settlement, lfirst(cell),
					 settlement->baseline_of[foreach_current_index(cell)]->row, latest);
}

static Baseline *
baseline_at(Settlement *settlement, CommandId command, const Bitmapset *columns)
{
	Baseline *baseline;
	ListCell *cell;

	foreach(cell, settlement->baselines)
		if (((Baseline *) lfirst(cell))->command == command)
			return lfirst(cell);
	baseline = palloc(sizeof(Baseline));
	*baseline = (Baseline){command, tx_follower_create(tx_table(settlement->rel), columns, false)};
	settlement->baselines = lappend(settlement->baselines, baseline);
	return baseline;
}

void
tx_indexes_settle(Relation rel, TxWriteSet *set)
{
	TxIndexes *indexes = tx_indexes(rel);
	Settlement settlement = {rel, indexes != NULL ? indexes->list : NIL};
	Bitmapset *columns = NULL;
	List *replaced = NIL;
	bool moves_unique_values = false;
	ListCell *cell;

	if (indexes == NULL)
		return;
	foreach(cell, indexes->list)
		columns = bms_join(columns, tx_index_columns(lfirst(cell)));
	settlement.latest = tx_follower_create(tx_table(rel), columns, false);
	settlement.baseline_of = palloc(sizeof(Baseline *) * list_length(indexes->list));
	foreach(cell, indexes->list)
	{
		const TxIndex *index = lfirst(cell);
		Relation index_rel = index_open(index->oid, RowExclusiveLock);
		const TxStorage *storage = &tx_table(index_rel)->storage;
		TxWriteSet *written = tx_write_set_find(storage);

		settlement.baseline_of[foreach_current_index(cell)] =
			baseline_at(&settlement, tx_tree_built_before(storage), columns);
		if (written != NULL)
		{
			tx_write_set_begin_replacing(written);
			replaced = lappend(replaced, written);
			moves_unique_values |= index_rel->rd_index->indisunique;
		}
		index_close(index_rel, NoLock);
	}
	settlement.only_new_keys = !set->pending->changes_entries && replaced == NIL &&
							   set->deleted == 0 && list_length(settlement.baselines) == 1 &&
							   settlement.baseline_of[0]->command == FirstCommandId;

	/* One row's unique value may have gone to another, whose entry its deletion must not follow. */
	settlement.is_blind = set->blind;
	settlement.mode = tx_blind_lock_mode(set);
	settlement.deletes = true;
	settlement.adds = !moves_unique_values;
	tx_write_set_each_key(set, settle_key, &settlement);
	if (moves_unique_values)
	{
		settlement.deletes = false;
		settlement.adds = true;
		tx_write_set_each_key(set, settle_key, &settlement);
	}
	foreach(cell, replaced)
		tx_write_set_end_replacing(lfirst(cell));
	set->blind = false;
}
