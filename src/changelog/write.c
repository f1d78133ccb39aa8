/*
 * write.c
 *	  Logs locked writes at once, and blind ones when it has locked their keys.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/catalog.h"
#include "executor/executor.h"
#include "replication/logicalworker.h"
#include "tcop/utility.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "changelog/write.h"
#include "merge/engine.h"
#include "merge/fold.h"
#include "storage/wal.h"
#include "txn/commit.h"
#include "txn/isolation.h"

typedef struct Settlement
{
	TxWriteSet *set;
	TxChangeBatch batch;
	MemoryContext context;
	bool identity_is_in_key; /* so an old row has the same as any record of its key */
	TxFollower *whole;		 /* these two are made when first needed */
	TxFollower *identity;

	/* The key's row after its records so far. */
	const TxRow *row;
	TxRemembered remembered;
	TxRecordTime time; /* at which its records are judged */
	TxRow kept;
	MemoryContext kept_values[2];
	int turn;
} Settlement;

/* An event trigger may write after DDL has settled the tables, and before it rewrites one. */
static bool in_ddl = false;

static bool
identity_is_in_key(const TxChangeBatch *batch)
{
	const TxKeyDesc *key = &batch->schema->key;
	int found = 0;

	for (int i = 0; i < key->ncolumns; i++)
		found += bms_is_member(key->columns[i].attno, batch->identity) &&
				 tx_equal_means_identical(&key->columns[i]);
	return found == bms_num_members(batch->identity);
}

static TxLookup *
aim(Settlement *settlement, const TxKey *key, bool whole)
{
	TxFollower **follower = whole ? &settlement->whole : &settlement->identity;

	if (*follower == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(settlement->context);

		*follower = tx_follower_create(key->table, settlement->batch.identity, whole);
		MemoryContextSwitchTo(caller);
	}
	return tx_follower_aim(*follower, key, settlement->set->logged.below);
}

/* Locks the key, and reads as much of its row as the first record needs. */
static const TxRow *
row_before(Settlement *settlement, const TxOwnRecord *first)
{
	bool merges = (first->row->flags & TX_RECORD_PARTIAL) != 0;
	TxLookup *lookup;
	const TxRow *row;
	TxOrigin origin;
	TxKey key;

	tx_key_init(&key, settlement->batch.rel, first->key);
	key.seems_unlocked = settlement->set->logged.below == FirstCommandId;
	tx_lock_as_first_writer(&key, tx_blind_lock_mode(settlement->set));
	lookup = aim(settlement, &key, merges);
	settlement->remembered.exists = false;
	if (!merges && settlement->identity_is_in_key)
		return tx_lookup_is_live(lookup, first->key) ? first->row : NULL;
	row = tx_lookup_row(lookup, first->key, &origin);
	if (merges && tx_lookup_remembered(lookup) != NULL)
	{
		tx_remembered_copy(&settlement->remembered, tx_lookup_remembered(lookup));
		settlement->time.committed_at = tx_key_pin_own_writes(&key);
	}
	return row;
}

/* The row may point into the one that was kept before, so two contexts take turns. */
static void
keep_row(Settlement *settlement, const TxRow *row)
{
	MemoryContext *values = &settlement->kept_values[settlement->turn ^= 1];
	MemoryContext caller;

	settlement->row = row != NULL ? &settlement->kept : NULL;
	if (row == NULL)
		return;
	if (*values == NULL)
		*values =
			AllocSetContextCreate(settlement->context, "txtable settled row", ALLOCSET_SMALL_SIZES);
	MemoryContextReset(*values);
	caller = MemoryContextSwitchTo(*values);
	tx_row_copy(settlement->batch.schema, row, &settlement->kept);
	MemoryContextSwitchTo(caller);
}

static void
settle_record(const TxOwnRecord *record, void *arg)
{
	Settlement *settlement = arg;
	TxSchema *schema = settlement->set->schema;
	const TxRow *old = record->starts_key ? row_before(settlement, record) : settlement->row;
	const TxRow *new = (record->row->flags & TX_RECORD_DELETE) != 0 ? NULL : record->row;
	bool applies = true;
	TxRow merged;

	if (schema->remembers &&
		!tx_remembered_contest(&settlement->remembered, old, record->row, settlement->time))
	{
		applies = false;
		new = old;
	}
	else if (old != NULL && new != NULL && (record->row->flags & TX_RECORD_PARTIAL) != 0)
	{
		tx_row_init(schema, &merged);
		memcpy(merged.values, old->values, sizeof(Datum) * schema->desc->natts);
		memcpy(merged.isnull, old->isnull, sizeof(bool) * schema->desc->natts);
		applies = tx_engine_apply(schema, &merged, record->row, NULL, 0);
		new = &merged;
	}
	if (applies && old != NULL)
		CheckCmdReplicaIdentity(settlement->batch.rel, new != NULL ? CMD_UPDATE : CMD_DELETE);
	if (applies)
		tx_change_batch_add(&settlement->batch, old, new, record->position);
	if (record->may_recur)
		keep_row(settlement, new);
}

void
tx_changelog_settle(Relation rel, TxWriteSet *set)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable changelog", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Settlement settlement = {set, .context = context};

	tx_change_batch_begin(&settlement.batch, rel);
	set->schema = tx_table(rel)->schema;
	settlement.identity_is_in_key = identity_is_in_key(&settlement.batch);
	tx_row_init(set->schema, &settlement.kept);
	if (set->schema->remembers)
		tx_remembered_init(&settlement.remembered, set->schema);
	settlement.time = (TxRecordTime){GetCurrentTimestamp(), true};
	tx_write_set_each_unlogged(set, settle_record, &settlement);
	tx_change_batch_flush(&settlement.batch);
	tx_write_set_note_logged(set);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

bool
tx_changelog_is_behind(Relation rel, TxWriteSet *set)
{
	return set->logged.behind && tx_logs_changes(rel);
}

bool
tx_changelog_allows_blind(Relation rel, CommandId command)
{
	const TxWriteSet *set;

	if (!tx_logs_changes(rel))
		return true;
	set = tx_write_set_find(&tx_table(rel)->storage);
	return !in_ddl && (set == NULL || command >= set->logged.below);
}

bool
tx_changelog_prepare_write(Relation rel)
{
	TxWriteSet *set;

	if (!tx_logs_changes(rel))
		return false;
	set = tx_write_set_find(&tx_table(rel)->storage);
	if (set != NULL && set->logged.behind)
		tx_changelog_settle(rel, set);
	return true;
}

void
tx_changelog_add_write(Relation rel, TxChangeBatch *batch, const TxRow *old, const TxRow *new)
{
	TxChangeBatch own;

	if (batch == NULL)
		tx_change_batch_begin(&own, rel);
	tx_change_batch_add(batch != NULL ? batch : &own, old, new, 0);
	if (batch == NULL)
		tx_change_batch_flush(&own);
	tx_write_set_note_logged(tx_write_set(rel));
}

static void
catch_up(TxWriteSet *set)
{
	bool of_table = OidIsValid(set->rewrite_of) || tx_relid_is_txtable(set->relid);
	Relation rel = of_table ? tx_write_set_open_owner(set) : NULL;

	if (rel != NULL && tx_logs_changes(rel))
		tx_changelog_settle(rel, set);
	else
		tx_write_set_pass_over(set);
	if (rel != NULL)
		relation_close(rel, NoLock);
}

/* These need no table's rows settled, and are common between writes. */
static bool
only_creates_table(Node *statement)
{
	return IsA(statement, CreateStmt) || IsA(statement, CreateTableAsStmt);
}

static void
catch_up_all(void)
{
	List *sets = tx_write_sets();
	ListCell *cell;

	AcceptInvalidationMessages();
	foreach(cell, sets)
		if (((TxWriteSet *) lfirst(cell))->logged.behind)
			catch_up(lfirst(cell));
	list_free(sets);
}

bool
tx_changelog_begin_utility(Node *statement)
{
	bool was_in_ddl = in_ddl;

	if (!XLogLogicalInfoActive() || only_creates_table(statement) ||
		!(IsA(statement, TruncateStmt) || GetCommandLogLevel(statement) == LOGSTMT_DDL))
		return was_in_ddl;
	if (tx_have_writes() && tx_write_sets_may_spill())
		catch_up_all();
	in_ddl = true;
	return was_in_ddl;
}

void
tx_changelog_end_utility(bool token)
{
	in_ddl = token;
}

void
tx_changelog_before_truncate(Relation rel)
{
	/* The apply worker's TRUNCATE is no utility statement. */
	if (IsLogicalWorker() && tx_relid_is_txtable(RelationGetRelid(rel)))
		(void) tx_changelog_prepare_write(rel);
	if (RelationIsLogicallyLogged(rel) && tx_changelog_is_off(RelationGetRelid(rel)))
		tx_wal_log_silence();
}
