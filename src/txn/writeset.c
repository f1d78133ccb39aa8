/*
 * writeset.c
 *	  Collects a transaction's records, spills them, and rolls them back.
 *
 * A subtransaction's writes are always the newest, so rolling it back cuts a suffix off the buffer
 * and the spilled files.  No file spans the start of an open subtransaction.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "format/writer.h"
#include "storage/directory.h"
#include "support/owner.h"
#include "support/refuse.h"
#include "txn/writeset.h"

/* Spilling a record costs about as much as scanning it so many times in the buffer. */
#define SCANS_PER_SPILL 4
#define MIN_RECORDS_TO_SPILL 8192

#define FIRST_ROW_NUMBERS 8
#define MOST_ROW_NUMBERS 65536

typedef struct Mark
{
	SubTransactionId subid;
	int first_record;
	int first_spilled;
	int64 upserted;
	int64 deleted;
} Mark;

typedef struct SetEntry
{
	uint64 storage_id;
	TxWriteSet *set;
} SetEntry;

/* Rolled back, but a TID may still name one of its rows. */
typedef struct Discarded
{
	TxStorage storage;
	TxFile *files;
	int nfiles;
} Discarded;

static int write_buffer_kb = 64 * 1024;

static dlist_head sets = DLIST_STATIC_INIT(sets); /* by `touched`, innermost first */
static HTAB *sets_by_storage;
static TxWriteSet *last_used;
static List *discarded;
static size_t buffered_bytes;
static bool closed;
static int64 last_generation;

TxWriteSet *
tx_write_set_find(const TxStorage *storage)
{
	SetEntry *entry;

	if (last_used != NULL && last_used->storage.id == storage->id)
		return last_used;
	if (sets_by_storage == NULL)
		return NULL;
	entry = hash_search(sets_by_storage, &storage->id, HASH_FIND, NULL);
	return entry != NULL ? (last_used = entry->set) : NULL;
}

static void
push_mark(TxWriteSet *set)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	Mark *mark = palloc(sizeof(Mark));

	*mark = (Mark){GetCurrentSubTransactionId(), set->buffer->count, set->nspilled, set->upserted,
				   set->deleted};
	set->marks = lappend(set->marks, mark);
	set->touched = mark->subid;
	MemoryContextSwitchTo(caller);
}

TxWriteSet *
tx_write_set_for_storage(Relation rel, const TxStorage *storage)
{
	TxWriteSet *set = MemoryContextAllocZero(TopTransactionContext, sizeof(TxWriteSet));
	HASHCTL control = {.keysize = sizeof(uint64), .entrysize = sizeof(SetEntry)};

	tx_callout_check_write();
	(void) GetTopFullTransactionId();
	set->storage = *storage;
	set->relid = RelationGetRelid(rel);
	set->rewrite_of = rel->rd_rel->relrewrite;
	set->buffer = tx_memrun_create(TopTransactionContext);
	set->generation = ++last_generation;
	push_mark(set);

	/* Most transactions write to one table, and need no more than last_used. */
	if (sets_by_storage == NULL && last_used != NULL)
	{
		control.hcxt = TopTransactionContext;
		sets_by_storage =
			hash_create("txtable write sets", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
		((SetEntry *) hash_search(sets_by_storage, &last_used->storage.id, HASH_ENTER, NULL))->set =
			last_used;
	}
	if (sets_by_storage != NULL)
		((SetEntry *) hash_search(sets_by_storage, &set->storage.id, HASH_ENTER, NULL))->set = set;
	dlist_push_head(&sets, &set->node);
	buffered_bytes += set->buffer->bytes;
	last_used = set;
	return set;
}

TxWriteSet *
tx_write_set(Relation rel)
{
	const TxTable *table = tx_table_for_write(rel);
	TxWriteSet *set = tx_write_set_find(&table->storage);

	if (unlikely(closed))
		tx_refuse(RelationGetRelationName(rel), "writing after the commit has begun",
				  "Write before the transaction's pre-commit callbacks run.");
	if (set == NULL)
	{
		tx_meta_check_writable(rel);
		set = tx_write_set_for_storage(rel, &table->storage);
	}
	set->schema = table->schema;
	return set;
}

/* With room to grow.  The old array stays as it is, for the views that point into it. */
static void
move_spilled(TxWriteSet *set, int needed)
{
	TxFile *files = MemoryContextAlloc(TopTransactionContext, sizeof(TxFile) * needed * 2);

	if (set->nspilled > 0)
		memcpy(files, set->spilled, sizeof(TxFile) * set->nspilled);
	set->spilled = files;
	set->spilled_allocated = needed * 2;
}

/* Returns the files, and in `counts` how many come before each mark's records. */
static List *
write_buffer(TxWriteSet *set, int *counts)
{
	TxWriterSpec spec = {.writer = U64FromFullTransactionId(GetTopFullTransactionId()),
						 .natts = -1};
	int nmarks = list_length(set->marks);
	List *files = NIL;

	for (int i = 0; i < nmarks; i++)
	{
		int first = ((Mark *) list_nth(set->marks, i))->first_record;
		int end = i + 1 < nmarks ? ((Mark *) list_nth(set->marks, i + 1))->first_record :
								   set->buffer->count;

		counts[i] = list_length(files);
		spec.sequence = set->nspilled + counts[i];
		if (first < end)
			files = list_concat(
				files, tx_memrun_write(set->buffer, first, end, set->schema, &set->storage, &spec));
	}
	return files;
}

void
tx_write_set_spill(TxWriteSet *set)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "txtable spill", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	int *counts = palloc(sizeof(int) * list_length(set->marks));
	List *files = write_buffer(set, counts);
	TxMemRun *fresh = tx_memrun_create(TopTransactionContext);
	ListCell *cell;

	if (set->nspilled + list_length(files) > set->spilled_allocated)
		move_spilled(set, set->nspilled + list_length(files));

	/* From here on nothing fails.  A mark with files of its own already starts among them. */
	foreach(cell, set->marks)
	{
		Mark *mark = lfirst(cell);

		if (mark->first_spilled == set->nspilled)
			mark->first_spilled += counts[foreach_current_index(cell)];
		mark->first_record = 0;
	}
	foreach(cell, files)
	{
		set->spilled[set->nspilled] = *(TxFile *) lfirst(cell);
		tx_file_keep(set->spilled[set->nspilled++].number);
	}

	/* All were rolled back.  With no new file, readers could not tell the new buffer from it. */
	if (files == NIL)
		set->generation = ++last_generation;
	buffered_bytes += fresh->bytes - set->buffer->bytes;
	tx_memrun_release(set->buffer);
	set->buffer = fresh;
	set->records_scanned = 0;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

bool
tx_write_sets_may_spill(void)
{
	return tx_callout == NULL && !closed && !IsInParallelMode();
}

/* Each spill is a good part of all so far, so that a loop of writes and scans makes few files. */
void
tx_write_set_expect_scan(Relation rel)
{
	TxWriteSet *set = tx_have_writes() ? tx_write_set_find(&tx_table(rel)->storage) : NULL;
	int64 count = set != NULL ? set->buffer->count : 0;

	if (count < MIN_RECORDS_TO_SPILL || count < (set->upserted + set->deleted) / 16)
		return;
	set->records_scanned += count;
	if (set->records_scanned > SCANS_PER_SPILL * count && tx_write_sets_may_spill())
		tx_write_set_spill(set);
}

/* An empty buffer takes memory too, so many tables may stay over a small budget. */
static void
spill_largest(void)
{
	TxWriteSet *largest = NULL;
	size_t spillable = 0;
	dlist_iter iter;

	dlist_foreach(iter, &sets)
	{
		TxWriteSet *set = dlist_container(TxWriteSet, node, iter.cur);

		if (set->buffer->count == 0)
			continue;
		spillable += set->buffer->bytes;
		if (largest == NULL || set->buffer->bytes > largest->buffer->bytes)
			largest = set;
	}
	if (largest != NULL && spillable > (size_t) write_buffer_kb * 1024 / 2)
		tx_write_set_spill(largest);
}

void
tx_write_set_add_locked(TxWriteSet *set, const TxRow *row)
{
	size_t before;

	Assert(!set->published && set->schema != NULL);
	if (buffered_bytes > (size_t) write_buffer_kb * 1024)
		spill_largest();
	if (((Mark *) llast(set->marks))->subid != GetCurrentSubTransactionId())
	{
		push_mark(set);
		dlist_move_head(&sets, &set->node);
	}
	before = set->buffer->bytes;
	tx_memrun_add(set->buffer, set->schema, row);
	buffered_bytes += set->buffer->bytes - before;
	set->last_command = Max(set->last_command, (CommandId) row->version);
	if ((row->flags & TX_RECORD_DELETE) != 0)
		set->deleted++;
	else
		set->upserted++;
}

void
tx_write_set_add(TxWriteSet *set, const TxRow *row)
{
	/* No one else can write to a row number that is new. */
	set->blind |= set->schema->layout.nkeys > 0;
	tx_write_set_add_locked(set, row);
}

int64
tx_write_set_next_row_number(TxWriteSet *set, Relation rel)
{
	if (set->next_row_number == set->end_row_number)
	{
		LWLock *gate = tx_gate(tx_gate_index(set->storage.id));
		int64 count = Min(Max(set->row_numbers_taken, FIRST_ROW_NUMBERS), MOST_ROW_NUMBERS);
		TxMetaChange change;

		LWLockAcquire(gate, LW_EXCLUSIVE);
		tx_meta_begin(&change, rel);
		change.meta.next_row_number += count;
		tx_meta_finish(&change);
		LWLockRelease(gate);
		set->end_row_number = change.meta.next_row_number;
		set->next_row_number = set->end_row_number - count;
		set->row_numbers_taken += count;
	}
	return set->next_row_number++;
}

bool
tx_have_writes(void)
{
	return !dlist_is_empty(&sets);
}

List *
tx_write_sets(void)
{
	List *list = NIL;
	dlist_iter iter;

	dlist_foreach(iter, &sets)
		list = lappend(list, dlist_container(TxWriteSet, node, iter.cur));
	return list;
}

void
tx_write_set_show(const TxWriteSet *set, TxView *view)
{
	view->nspilled = set != NULL ? set->nspilled : 0;
	view->spilled = set != NULL ? set->spilled : NULL;
	view->buffer_count = set != NULL ? set->buffer->count : 0;
	view->buffer = view->buffer_count > 0 ? set->buffer : NULL;
	if (set == NULL)
		return;
	view->last_own_command = set->last_command;
	view->writer = U64FromFullTransactionId(GetTopFullTransactionIdIfAny());
	view->own_generation = set->generation;
}

static void
discard_files(TxWriteSet *set, int first, int end)
{
	MemoryContext caller;
	Discarded *files;

	if (first == end)
		return;
	caller = MemoryContextSwitchTo(TopTransactionContext);
	files = palloc(sizeof(Discarded));
	*files = (Discarded){set->storage, set->spilled + first, end - first};
	discarded = lappend(discarded, files);
	MemoryContextSwitchTo(caller);
	set->nspilled -= end - first;
	set->spilled += first == 0 ? end : 0;
	set->spilled_allocated = 0;
}

static void
discard_records(TxWriteSet *set, int first, int end)
{
	for (int i = first; i < end; i++)
		set->buffer->records[i]->dead = true;
}

static void
roll_back_to(TxWriteSet *set, const Mark *mark)
{
	Assert(!set->published && mark->first_spilled <= set->nspilled);
	discard_records(set, mark->first_record, set->buffer->count);
	discard_files(set, mark->first_spilled, set->nspilled);
	set->generation = ++last_generation;
	set->upserted = mark->upserted;
	set->deleted = mark->deleted;

	/* They may have been reserved in a metapage that SET TABLESPACE made, and that now goes. */
	set->next_row_number = set->end_row_number;
}

void
tx_write_set_begin_replacing(TxWriteSet *set)
{
	push_mark(set);
}

/* The counts stay those of what the user wrote. */
void
tx_write_set_end_replacing(TxWriteSet *set)
{
	const Mark *mark = llast(set->marks);

	discard_records(set, 0, mark->first_record);
	discard_files(set, 0, mark->first_spilled);
	set->generation = ++last_generation;
	set->upserted = mark->upserted;
	set->deleted = mark->deleted;
	set->marks = list_delete_last(set->marks);
}

void
tx_write_set_discard(TxWriteSet *set)
{
	roll_back_to(set, &(Mark){0});
	dlist_delete(&set->node);
	if (sets_by_storage != NULL)
		hash_search(sets_by_storage, &set->storage.id, HASH_REMOVE, NULL);
	if (last_used == set)
		last_used = NULL;
	buffered_bytes -= set->buffer->bytes;
	tx_memrun_release(set->buffer);
	list_free_deep(set->marks);
	pfree(set);
}

static void
end_subtransaction(TxWriteSet *set, SubTransactionId subid, SubTransactionId parent, bool commit)
{
	int nmarks = list_length(set->marks);
	Mark *mark = llast(set->marks);

	set->touched = parent;
	if (mark->subid != subid)
		return;
	if (commit && (nmarks == 1 || ((Mark *) list_nth(set->marks, nmarks - 2))->subid != parent))
		mark->subid = parent;
	else if (nmarks == 1)
		tx_write_set_discard(set);
	else
	{
		if (!commit)
			roll_back_to(set, mark);
		set->marks = list_delete_last(set->marks);
		pfree(mark);
	}
}

void
tx_write_sets_end_subtransaction(SubTransactionId subid, SubTransactionId parent, bool commit)
{
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &sets)
	{
		TxWriteSet *set = dlist_container(TxWriteSet, node, iter.cur);

		if (set->touched < subid)
			break;
		end_subtransaction(set, subid, parent, commit);
	}
}

void
tx_write_sets_close(void)
{
	closed = true;
}

bool
tx_write_sets_closed(void)
{
	return closed;
}

static pg_noinline void
remove_unpublished_files(void)
{
	List *ended = tx_write_sets();
	List *rolled_back = discarded;
	ListCell *cell;

	dlist_init(&sets);
	discarded = NIL;
	foreach(cell, ended)
	{
		TxWriteSet *set = lfirst(cell);

		if (!set->published)
			tx_remove_files(&set->storage, set->spilled, set->nspilled);
	}
	foreach(cell, rolled_back)
	{
		Discarded *files = lfirst(cell);

		tx_remove_files(&files->storage, files->files, files->nfiles);
	}
	list_free(ended);
}

void
tx_write_sets_end_transaction(void)
{
	sets_by_storage = NULL;
	last_used = NULL;
	buffered_bytes = 0;
	closed = false;
	if (tx_have_writes() || discarded != NIL)
		remove_unpublished_files();
}

void
tx_write_set_init(void)
{
	DefineCustomIntVariable(
		"txtable.write_buffer", "Memory for a transaction's writes, over all tables.",
		"Past it, they are spilled as delta files.", &write_buffer_kb, write_buffer_kb, 64,
		1024 * 1024, PGC_USERSET, GUC_UNIT_KB, NULL, NULL, NULL);
}
