/*
 * commit.c
 *	  Publishes write sets when their transaction commits or prepares.
 *
 * Files are written, and lock holders waited for, with nothing held.  Then, under the gates of all
 * its tables at once, the transaction takes a version in each and appends its entries.  Whether
 * they count is decided later, by its commit record.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/index.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "support/wait_point.h"
#include "txn/blind.h"
#include "txn/commit.h"
#include "txn/folds.h"
#include "txn/isolation.h"
#include "txn/tree.h"
#include "txn/wait.h"

/* A committer that has been turned back this often holds new lockers off, for longer each time. */
#define ROUNDS_BEFORE_BARRIER 2
#define FIRST_BARRIER_MS 5
#define LONGEST_BARRIER_MS 10000

/* Above the numbers that maintenance gives its locks on a table. */
#define SETTLING_LOCK PG_UINT16_MAX

typedef struct TableCommit
{
	Relation rel;
	Oid relid;
	TxStorage storage;
	TxWriteSet *set; /* NULL if there are only locks to store */
	TxBlindCheck check;
	bool has_locks;
	StringInfoData entry;
	TxMeta meta; /* afterwards */
} TableCommit;

static int tail_limit_kb = 256;
static List *publications;

static bool
is_tree(Oid relid)
{
	Oid table = IndexGetRelation(relid, true);
	Relation rel;
	bool found;

	if (!tx_relid_is_txtable(table))
		return false;
	rel = relation_open(table, NoLock);
	found = list_member_oid(tx_table_trees(rel), relid);
	relation_close(rel, NoLock);
	return found;
}

/* The relation if it has this storage now.  The transaction has a lock on it, if it exists. */
static Relation
open_if_owner(Oid relid, const TxStorage *storage)
{
	Relation rel;

	if (!OidIsValid(relid) || !(tx_relid_is_txtable(relid) || is_tree(relid)))
		return NULL;
	rel = relation_open(relid, NoLock);
	if (storage == NULL || tx_table(rel)->storage.id == storage->id)
		return rel;
	relation_close(rel, NoLock);
	return NULL;
}

Relation
tx_write_set_open_owner(const TxWriteSet *set)
{
	Relation rel = open_if_owner(set->relid, &set->storage);

	return rel != NULL ? rel : open_if_owner(set->rewrite_of, &set->storage);
}

static TableCommit *
add_publication(Relation rel, TxWriteSet *set)
{
	TableCommit *publication = palloc0(sizeof(TableCommit));

	publication->rel = rel;
	publication->relid = RelationGetRelid(rel);
	publication->storage = tx_table(rel)->storage;
	publication->set = set;
	publications = lappend(publications, publication);
	return publication;
}

static int
compare_storages(const ListCell *a, const ListCell *b)
{
	uint64 left = ((const TableCommit *) lfirst(a))->storage.id;
	uint64 right = ((const TableCommit *) lfirst(b))->storage.id;

	return (left > right) - (left < right);
}

/*
 * Returns the publications of the write sets that had none, in the one order of all committers.  A
 * storage that was truncated, rewritten or dropped since has no owner, and is left out.
 */
static List *
collect_write_sets(void)
{
	List *added = NIL;
	ListCell *cell;

	foreach(cell, tx_write_sets())
	{
		TxWriteSet *set = lfirst(cell);
		Relation rel;

		if (set->listed)
			continue;
		set->listed = true;
		if ((rel = tx_write_set_open_owner(set)) == NULL)
			continue;
		set->schema = tx_table(rel)->schema;
		added = lappend(added, add_publication(rel, set));
	}
	list_sort(added, compare_storages);
	return added;
}

static void
collect_locks(void)
{
	List *relids = NIL;
	ListCell *cell;

	foreach(cell, publications)
		relids = lappend_oid(relids, ((TableCommit *) lfirst(cell))->relid);
	foreach(cell, tx_locked_relations())
	{
		Oid relid = lfirst_oid(cell);
		Relation rel = list_member_oid(relids, relid) ? NULL : open_if_owner(relid, NULL);

		if (rel != NULL)
			relids = lappend_oid(relids, add_publication(rel, NULL)->relid);
	}
}

static bool
fits_tail(const TxWriteSet *set, const TxMeta *meta)
{
	size_t room = meta->tail_bytes < TX_TAIL_MAX_BYTES ? (size_t) tail_limit_kb * 1024 : 0;
	size_t size = 0;

	for (int i = 0; i < set->buffer->count && size <= room; i++)
		size += set->buffer->records[i]->dead ? 0 : set->buffer->records[i]->size;
	return size == 0 || (size <= room && set->nspilled == 0);
}

/*
 * Committers lock keys in one order, but a lock on the whole table would stop one that is already
 * under way, and then wait for it.  So one that may come to that goes alone.  But it may be waiting
 * for a key that this transaction's statements have locked, so then this one takes no turn.
 */
static void
settle_records(Relation rel, TxWriteSet *set, const TxCommitSteps *steps, bool takes_turn)
{
	LOCKMODE mode = tx_lock_may_escalate(set->upserted + set->deleted) ? ExclusiveLock : ShareLock;
	LOCKTAG turn;

	SET_LOCKTAG_OBJECT(turn, MyDatabaseId, RelationRelationId, RelationGetRelid(rel),
					   SETTLING_LOCK);
	tx_write_set_gather_for_commit(set, SIZE_MAX);
	if (takes_turn)
		tx_wait_for_lock(&turn, mode);
	PushActiveSnapshot(GetTransactionSnapshot());

	/* Settling sums forgets the records' command ids, which the other two need. */
	if (steps->changelog_is_behind(rel, set))
		steps->settle_changelog(rel, set);
	if (set->pending != NULL)
		steps->settle_indexes(rel, set);
	set->pending = NULL;
	if (set->has_folds)
		tx_settle_folds(rel, set);
	PopActiveSnapshot();
	if (takes_turn)
		LockRelease(&turn, mode, false);
}

/* Settling gives trees their write sets, hence the second round. */
static void
settle_all(const TxCommitSteps *steps)
{
	bool takes_turns = !tx_holds_key_locks();
	bool settled;

	do
	{
		List *added = collect_write_sets();
		ListCell *cell;

		settled = false;
		foreach(cell, added)
		{
			TableCommit *publication = lfirst(cell);

			tx_meta_read(publication->rel, &publication->meta);
			steps->before(publication->rel, tx_table(publication->rel), &publication->meta);
		}
		foreach(cell, added)
		{
			TableCommit *publication = lfirst(cell);

			if (!publication->set->has_folds && publication->set->pending == NULL &&
				!steps->changelog_is_behind(publication->rel, publication->set))
				continue;
			settle_records(publication->rel, publication->set, steps, takes_turns);
			settled = true;
		}
	} while (settled);
}

static void
write_files(TableCommit *publication)
{
	TxWriteSet *set = publication->set;

	Assert(!set->published && tx_write_sets_closed());
	publication->check = (TxBlindCheck){publication->rel, set};

	/* With its keys in files, a set would conflict with every serializable reader. */
	tx_write_set_gather_for_commit(set, IsolationIsSerializable() ? SIZE_MAX :
																	(size_t) tail_limit_kb * 1024);

	/* While all the keys are in memory, checking them against locks is cheap. */
	if (set->nspilled == 0)
		publication->check.records = tx_memrun_retain(set->buffer);
	if (!fits_tail(set, &publication->meta))
	{
		PushActiveSnapshot(GetTransactionSnapshot());
		tx_write_set_spill(set);
		PopActiveSnapshot();
	}
}

static void
build_entry(TableCommit *publication, bool prepare)
{
	TxWriteSet *set = publication->set;
	StringInfo entry = &publication->entry;
	TxCommitHeader header = {.xid = U64FromFullTransactionId(GetTopFullTransactionId()),
							 .locks_only = set == NULL};
	TxHeldLock *locks;

	if (set != NULL)
		tx_write_set_gather(set);
	tx_entry_start(entry, TX_ENTRY_COMMIT);
	appendBinaryStringInfo(entry, (const char *) &header, sizeof(header));
	if (set != NULL && set->nspilled > 0)
	{
		header.nfiles = set->nspilled;
		appendBinaryStringInfo(entry, (const char *) set->spilled,
							   (int) sizeof(TxFile) * set->nspilled);
	}
	if (prepare)
	{
		header.nlocks = tx_locks_held(&publication->storage, &locks);
		appendBinaryStringInfo(entry, (const char *) locks, (int) (sizeof(*locks) * header.nlocks));
		publication->has_locks = header.nlocks > 0;
		pfree(locks);
	}
	for (int i = 0; set != NULL && i < set->buffer->count; i++)
	{
		const TxRecord *record = set->buffer->records[i];

		if (!record->dead)
		{
			appendBinaryStringInfo(entry, (const char *) record, (int) record->size);
			header.nrecords++;
		}
	}
	header.upserted = set != NULL ? set->upserted : 0;
	header.deleted = set != NULL ? set->deleted : 0;
	memcpy(entry->data + sizeof(TxEntry), &header, sizeof(header));
	tx_entry_seal(entry);
}

/* In the order of their indexes, as all who take several must. */
static void
hold_gates(uint64 gates, bool hold)
{
	for (int i = 0; i < TX_GATES; i++)
	{
		if ((gates >> i & 1) == 0)
			continue;
		if (hold)
			LWLockAcquire(tx_gate(i), LW_EXCLUSIVE);
		else
			LWLockRelease(tx_gate(i));
	}
}

static TableCommit *
find_obstructed(void)
{
	ListCell *cell;

	foreach(cell, publications)
	{
		TableCommit *publication = lfirst(cell);

		if (publication->set == NULL || !publication->set->blind)
			continue;
		tx_meta_read(publication->rel, &publication->meta);
		if (!tx_blind_is_clear(&publication->check, &publication->meta))
			return publication;
	}
	return NULL;
}

static void
set_barriers(TimestampTz deadline)
{
	ListCell *cell;

	foreach(cell, publications)
		tx_lock_set_barrier(&((TableCommit *) lfirst(cell))->storage, deadline);
}

static void
append_entry(TableCommit *publication, TimestampTz now)
{
	TxMetaChange change;
	TxMeta *meta = &change.meta;

	Assert(tx_gate_is_held(&publication->storage));
	tx_lock_advance_epoch(&publication->storage);
	tx_meta_begin(&change, publication->rel);
	Assert(meta->storage_id == publication->storage.id);
	meta->last_version++;
	meta->last_time = Max(now, meta->last_time + 1);
	if (publication->set != NULL)
		meta->last_time = Max(meta->last_time, publication->set->judged_at);
	meta->tail_bytes += publication->entry.len;
	meta->pending_files += publication->set != NULL ? publication->set->nspilled : 0;
	if (publication->has_locks)
		meta->locks_version = meta->last_version;
	tx_entry_append(&publication->entry, &change, &meta->log, meta->last_version, meta->last_time);
	tx_meta_finish(&change);
	if (publication->set != NULL)
		publication->set->published = true;
	publication->meta = *meta;
}

/*
 * Checks and appends under one hold of all the gates.  A wait comes with none held and nothing
 * published, so no one ever waits for an entry whose writer is itself waiting for a lock.
 */
static void
publish_all(void)
{
	uint64 gates = 0;
	int round = 0;
	TableCommit *obstructed;
	TimestampTz now;
	ListCell *cell;

	foreach(cell, publications)
		gates |= UINT64CONST(1) << tx_gate_index(((TableCommit *) lfirst(cell))->storage.id);

	hold_gates(gates, true);
	while ((obstructed = find_obstructed()) != NULL)
	{
		if (++round > ROUNDS_BEFORE_BARRIER)
		{
			int64 pause = (int64) FIRST_BARRIER_MS << Min(round - ROUNDS_BEFORE_BARRIER - 1, 20);

			set_barriers(
				TimestampTzPlusMilliseconds(GetCurrentTimestamp(), Min(pause, LONGEST_BARRIER_MS)));
		}
		hold_gates(gates, false);
		CHECK_FOR_INTERRUPTS();
		PushActiveSnapshot(GetTransactionSnapshot());
		tx_blind_resolve(&obstructed->check);
		PopActiveSnapshot();
		hold_gates(gates, true);
	}
	if (round > ROUNDS_BEFORE_BARRIER)
		set_barriers(0);
	now = GetCurrentTimestamp();
	foreach(cell, publications)
		append_entry(lfirst(cell), now);
	hold_gates(gates, false);
}

static pg_noinline void
before_commit(bool prepare, const TxCommitSteps *steps)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	ListCell *cell;

	/* Subtransactions have ended, so nothing can take a write back; and no key is half locked. */
	Assert(publications == NIL && !IsSubTransaction() && !tx_lock_is_pending());
	tx_wait_begin_commit();

	/* A publication of all tables takes no lock on them, and may be newer than any that we took. */
	if (XLogLogicalInfoActive())
		AcceptInvalidationMessages();
	settle_all(steps);
	foreach(cell, publications)
		write_files(lfirst(cell));
	if (prepare)
		collect_locks();
	tx_wait_point("commit_after_files");
	foreach(cell, publications)
		build_entry(lfirst(cell), prepare);
	tx_wait_point("commit_before_publish");
	publish_all();
	tx_wait_point("commit_after_publish");

	foreach(cell, publications)
	{
		TableCommit *publication = lfirst(cell);

		if (publication->set != NULL && IsolationUsesXactSnapshot())
		{
			PushActiveSnapshot(GetTransactionSnapshot());
			tx_check_published_writes(publication->rel, publication->set,
									  publication->check.records, publication->meta.last_version);
			PopActiveSnapshot();
		}
		relation_close(publication->rel, NoLock);
	}
	MemoryContextSwitchTo(caller);
}

void
tx_commit_publish(bool prepare, const TxCommitSteps *steps)
{
	if (tx_write_sets_closed())
		return;

	/* First, since a domain's check may run from here on, and its writes would be lost. */
	tx_write_sets_close();
	if (tx_have_writes() || (prepare && tx_locked_relations() != NIL))
		before_commit(prepare, steps);
}

/* An entry that aborted or was prepared needs flushing as much as any. */
void
tx_commit_end_transaction(TxAfterPublish after)
{
	List *published = publications;
	ListCell *cell;

	publications = NIL;
	foreach(cell, published)
	{
		const TableCommit *publication = lfirst(cell);

		if (publication->set == NULL ? publication->meta.last_version > 0 :
									   publication->set->published)
			after(publication->relid, &publication->meta, publication->entry.len);
	}
}

void
tx_commit_init(void)
{
	DefineCustomIntVariable("txtable.tail_limit",
							"A commit larger than this writes delta files instead of the tail.",
							NULL, &tail_limit_kb, tail_limit_kb, 0, 16 * 1024, PGC_USERSET,
							GUC_UNIT_KB, NULL, NULL, NULL);
}
