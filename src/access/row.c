/*
 * row.c
 *	  Steps that the callbacks on single rows share.
 */
#include "postgres.h"

#include "access/genam.h"
#include "nodes/execnodes.h"
#include "utils/memutils.h"

#include "access/row.h"
#include "access/statement.h"
#include "access/tid.h"
#include "support/budget.h"
#include "support/owner.h"
#include "txn/isolation.h"

/* It has the last row written, which may be large. */
static MemoryContext row_context;

static const TxUnread none_unread;

static size_t
measure_row(TxKept *kept)
{
	return MemoryContextMemAllocated(row_context, true);
}

static void
evict_row(TxKept *kept)
{
	MemoryContextReset(row_context);
}

static const TxKeptKind row_kind = {measure_row, evict_row};
static TxKept kept_row = {&row_kind};

MemoryContext
tx_row_context_enter(void)
{
	tx_callout_check_write();
	if (unlikely(row_context == NULL))
		row_context =
			AllocSetContextCreate(TopMemoryContext, "txtable write", ALLOCSET_DEFAULT_SIZES);
	tx_budget_hold(&kept_row);
	MemoryContextReset(row_context);
	return MemoryContextSwitchTo(row_context);
}

static inline void
name_row(Relation rel, const TxRow *row, const TxUnread *unread, bool deletes, TupleTableSlot *slot)
{
	const ModifyTableState *modify = tx_statement != NULL ? tx_statement->modify : NULL;

	slot->tts_tableOid = RelationGetRelid(rel);
	if (rel->trigdesc != NULL ||
		(modify != NULL && ((ModifyTable *) modify->ps.plan)->returningLists != NIL))
		tx_tid_of_latest_row(tx_table(rel),
							 &(TxNamedRow){*row, .own = true, .deletes = deletes,
										   .command = (CommandId) row->version + 1,
										   .folded = PG_INT32_MAX, .unread = *unread},
							 &slot->tts_tid);
	else
		tx_tid_unused(&slot->tts_tid);
}

void
tx_name_updated_row(Relation rel, const TxRow *row, const TxUnread *unread, TupleTableSlot *slot)
{
	name_row(rel, row, unread, false, slot);
}

void
tx_name_new_row(Relation rel, const TxRow *row, TupleTableSlot *slot)
{
	name_row(rel, row, &none_unread, false, slot);
}

void
tx_name_deleting_row(Relation rel, const TxRow *row, TupleTableSlot *slot)
{
	name_row(rel, row, &none_unread, true, slot);
}

static void
report_duplicate(const TxKey *key, const char *hint)
{
	Oid index_oid = tx_primary_index(key->rel)->indexrelid;
	Relation index = index_open(index_oid, AccessShareLock);
	bool isnull[TX_MAX_KEY_COLUMNS] = {0};
	char *description = BuildIndexValueDescription(index, (Datum *) key->values, isnull);

	ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
			errmsg("duplicate key value violates unique constraint \"%s\"",
				   RelationGetRelationName(index)),
			description != NULL ? errdetail("Key %s already exists.", description) : 0,
			hint != NULL ? errhint("%s", hint) : 0,
			errtableconstraint(key->rel, RelationGetRelationName(index)));
}

static const TxRow *
latest_row(TxKey *key, bool whole)
{
	const TxSchema *schema = key->table->schema;
	TxRow *row;

	if (whole)
		return tx_key_latest_row(key);
	if (!tx_key_is_live(key))
		return NULL;
	tx_row_init(schema, row = palloc(sizeof(TxRow)));
	for (int i = 0; i < schema->layout.nkeys; i++)
	{
		row->values[schema->layout.key_attno[i] - 1] = key->values[i];
		row->isnull[schema->layout.key_attno[i] - 1] = false;
	}
	return row;
}

/* As on heap, a live row is found at once, even if someone has it locked. */
const TxRow *
tx_find_or_claim_key(TxKey *key, bool whole)
{
	bool locked = tx_key_lock(key, LockTupleExclusive, true, LockWaitSkip);
	const TxRow *row;

	if (!locked)
		tx_key_await_writers(key);
	row = latest_row(key, whole);
	if (row == NULL && !locked)
	{
		tx_key_lock(key, LockTupleExclusive, true, LockWaitBlock);
		row = latest_row(key, whole);
	}
	if (row != NULL)
		tx_key_unlock(key);
	else
		tx_key_keep(key, true);
	return row;
}

void
tx_claim_key(TxKey *key, const char *hint)
{
	bool is_live = tx_find_or_claim_key(key, false) != NULL;

	tx_declare_key_write(key);
	if (is_live)
		report_duplicate(key, hint);
	tx_check_first_writer(key);
}
