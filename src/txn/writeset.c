/*
 * writeset.c
 *	  Collects a transaction's records, spills them, and rolls them back.
 *
 * A subtransaction's writes are always the newest, so rolling it back cuts a suffix off the buffer
 * and the spilled files.  No file spans the start of an open subtransaction.
 *
 * The records since the last spill are numbered from zero, and keep their numbers wherever they
 * are.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "format/writer.h"
#include "storage/directory.h"
#include "support/owner.h"
#include "support/refuse.h"
#include "txn/writeset.h"

/* Spilling a record costs about as much as scanning it so many times in the buffer. */
#define SCANS_PER_SPILL 4
#define MIN_RECORDS_TO_SPILL 8192

/* So many records in a row with no read between them are taken for a load. */
#define RECORDS_BEFORE_COLUMNS 2048

/* Files are worth their making and syncing for records that take this share of the budget. */
#define SMALLEST_SPILL_SHARE 8

#define FIRST_ROW_NUMBERS 8
#define MOST_ROW_NUMBERS 65536

typedef struct Mark
{
	SubTransactionId subid;
	int first_record;
	int first_spilled;
	int64 upserted;
	int64 deleted;
	TxLogProgress logged;
	bool blind;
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
static size_t held_bytes; /* of spilled buffers that the commit keeps, for their keys */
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

static inline size_t
budget(void)
{
	return (size_t) write_buffer_kb * 1024;
}

static inline bool
is_worth_files(size_t bytes)
{
	return bytes >= budget() / SMALLEST_SPILL_SHARE;
}

static inline void
count_bytes(TxWriteSet *set)
{
	buffered_bytes -= set->bytes;
	set->bytes = set->buffer->bytes + (set->columns != NULL ? set->columns->bytes : 0);
	buffered_bytes += set->bytes;
}

static inline int
count_in_memory(const TxWriteSet *set)
{
	return set->columns != NULL ? set->columns->count : set->buffer->count;
}

static inline int
count_records(const TxWriteSet *set)
{
	return set->parked.count + count_in_memory(set);
}

int
tx_write_set_unspilled(const TxWriteSet *set, size_t *bytes)
{
	*bytes = set->parked.bytes + set->bytes;
	return count_records(set);
}

static void
push_mark(TxWriteSet *set)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	Mark *mark = palloc(sizeof(Mark));

	*mark = (Mark){GetCurrentSubTransactionId(),
				   count_records(set),
				   set->nspilled,
				   set->upserted,
				   set->deleted,
				   set->logged,
				   set->blind};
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
	set->lineage = set->generation = ++last_generation;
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
	count_bytes(set);
	last_used = set;
	return set;
}

TxWriteSet *
tx_write_set(Relation rel)
{
	const TxTable *table = tx_table_for_write(rel);
	TxWriteSet *set = tx_write_set_find(&table->storage);

	/* Trees get their entries until the end. */
	if (unlikely(closed) && !tx_is_tree(rel))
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

static void
drop_columns(TxWriteSet *set)
{
	if (set->columns != NULL)
		tx_column_run_free(set->columns);
	set->columns = NULL;
	count_bytes(set);
}

static void
replace_buffer(TxWriteSet *set, TxMemRun *buffer)
{
	tx_memrun_release(set->buffer);
	set->buffer = buffer;
	drop_columns(set);
}

static void
leave_columns(TxWriteSet *set)
{
	if (set->columns != NULL)
		tx_column_run_copy_back(set->columns, set->buffer);
	drop_columns(set);
}

static void
park(TxWriteSet *set)
{
	TxMemRun *fresh;

	leave_columns(set);
	fresh = tx_memrun_create(TopTransactionContext);
	tx_park(&set->parked, set->buffer);
	replace_buffer(set, fresh);
}

static void
unpark(TxWriteSet *set)
{
	if (set->parked.pieces == NIL)
		return;
	Assert(set->columns == NULL);
	replace_buffer(set, tx_parked_read(&set->parked, set->buffer, TopTransactionContext));
	tx_parked_clear(&set->parked);
	set->was_unparked = true;

	/* What readers remember of the old buffer goes with it. */
	set->lineage = set->generation = ++last_generation;
}

static inline bool
has_vanished(int cache, Oid object)
{
	return object >= FirstNormalObjectId && !SearchSysCacheExists1(cache, ObjectIdGetDatum(object));
}

/*
 * A column's type or collation may have gone since the set's last write.  Its values are then
 * written as a dropped column's are, which still serves if a rollback brings it back.
 */
static TxSchema *
schema_for_files(TxSchema *schema)
{
	TupleDesc desc = NULL;

	for (int i = 0; i < schema->desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(schema->desc, i);

		if (column->attisdropped || !(has_vanished(TYPEOID, column->atttypid) ||
									  has_vanished(COLLOID, column->attcollation)))
			continue;
		if (desc == NULL)
			desc = CreateTupleDescCopyConstr(schema->desc);
		TupleDescAttr(desc, i)->attisdropped = true;
	}
	return desc != NULL ? tx_schema_with_columns(schema, desc) : schema;
}

/* Returns the files, and in `counts` how many come before each mark's records. */
static List *
write_buffer(TxWriteSet *set, int *counts)
{
	TxWriterSpec spec = {.writer = U64FromFullTransactionId(GetTopFullTransactionId()),
						 .natts = -1};
	TxSchema *schema = count_records(set) > 0 ? schema_for_files(set->schema) : NULL;
	int nmarks = list_length(set->marks);
	List *files = NIL;

	for (int i = 0; i < nmarks; i++)
	{
		int first = ((Mark *) list_nth(set->marks, i))->first_record;
		int end = i + 1 < nmarks ? ((Mark *) list_nth(set->marks, i + 1))->first_record :
								   count_records(set);

		counts[i] = list_length(files);
		spec.sequence = set->nspilled + counts[i];
		if (first < end && set->columns != NULL)
			files = list_concat(
				files, tx_column_run_write(set->columns, first, end, schema, &set->storage, &spec));
		else if (first < end)
			files = list_concat(
				files, tx_memrun_write(set->buffer, first, end, schema, &set->storage, &spec));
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
	List *files;
	TxMemRun *fresh;
	ListCell *cell;

	unpark(set);
	files = write_buffer(set, counts);
	fresh = tx_memrun_create(TopTransactionContext);
	if (set->nspilled + list_length(files) > set->spilled_allocated)
		move_spilled(set, set->nspilled + list_length(files));

	/* From here on nothing fails.  A mark with files of its own already starts among them. */
	foreach(cell, set->marks)
	{
		Mark *mark = lfirst(cell);

		if (mark->first_spilled == set->nspilled)
			mark->first_spilled += counts[foreach_current_index(cell)];
		mark->first_record = mark->logged.first_record = 0;
	}
	set->logged.first_record = 0;
	foreach(cell, files)
	{
		set->spilled[set->nspilled] = *(TxFile *) lfirst(cell);
		tx_file_keep(set->spilled[set->nspilled++].number);
	}

	/* All were rolled back.  With no new file, readers could not tell the new buffer from it. */
	if (files == NIL)
		set->lineage = set->generation = ++last_generation;
	if (closed && set->buffer->refcount > 1)
		held_bytes += set->buffer->bytes;
	replace_buffer(set, fresh);
	set->records_scanned = 0;
	set->was_unparked = false;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

bool
tx_write_sets_may_spill(void)
{
	return tx_callout == NULL && !closed && !IsInParallelMode();
}

/* A load's commit, or a read of every partition, must not bring the whole load into memory. */
static void
gather(TxWriteSet *set, bool many, bool may_spill)
{
	bool crowded =
		set->parked.count > 0 && buffered_bytes + held_bytes + set->parked.bytes > 2 * budget();

	if ((many || crowded) && may_spill)
		tx_write_set_spill(set);
	unpark(set);
	leave_columns(set);
}

void
tx_write_set_gather(TxWriteSet *set)
{
	set->unread = 0;
	if (unlikely(set->columns != NULL || set->parked.pieces != NIL))
		gather(set, set->columns != NULL && is_worth_files(set->columns->bytes),
			   tx_write_sets_may_spill());
}

void
tx_write_set_gather_for_commit(TxWriteSet *set, size_t most_bytes)
{
	Assert(closed);
	if (set->columns == NULL && set->parked.pieces == NIL)
		return;
	PushActiveSnapshot(GetTransactionSnapshot());
	gather(set,
		   set->columns != NULL &&
			   (set->nspilled > 0 || set->columns->count * sizeof(TxRecord) > most_bytes),
		   true);
	PopActiveSnapshot();
}

/* Each spill is a good part of all so far, so that a loop of writes and scans makes few files. */
void
tx_write_set_expect_scan(Relation rel)
{
	TxWriteSet *set = tx_have_writes() ? tx_write_set_find(&tx_table(rel)->storage) : NULL;
	int64 count = set != NULL ? count_records(set) : 0;

	if (count < MIN_RECORDS_TO_SPILL || count < (set->upserted + set->deleted) / 16)
		return;
	set->records_scanned += count;
	if (set->records_scanned > SCANS_PER_SPILL * count && tx_write_sets_may_spill())
		tx_write_set_spill(set);
}

/*
 * Parking is no use to a set that is read as it is written, nor once the commit has begun.  But it
 * alone needs no type's functions.
 */
static void
move_out(TxWriteSet *set)
{
	if (!set->dropped &&
		(is_worth_files(set->parked.bytes + set->bytes) || set->was_unparked || closed))
		tx_write_set_spill(set);
	else
		park(set);
}

/* An empty buffer takes memory too, so many tables may stay over a small budget. */
static pg_noinline void
make_room(void)
{
	TxWriteSet *largest = NULL;
	size_t spillable = 0;
	size_t large;
	dlist_iter iter;

	dlist_foreach(iter, &sets)
	{
		TxWriteSet *set = dlist_container(TxWriteSet, node, iter.cur);

		if (count_in_memory(set) == 0)
			continue;
		spillable += set->bytes;
		if (largest == NULL || set->bytes > largest->bytes)
			largest = set;
	}
	if (largest == NULL || spillable <= budget() / 2)
		return;

	/* Among many small sets, enough go at once to repay the search. */
	large = largest->bytes - largest->bytes / 4;
	move_out(largest);
	dlist_foreach(iter, &sets)
	{
		TxWriteSet *set = dlist_container(TxWriteSet, node, iter.cur);

		if (buffered_bytes <= budget() - budget() / 16)
			break;
		if (set->bytes >= large && count_in_memory(set) > 0)
			move_out(set);
	}
}

/* Copying the buffer costs less than the records that have been added since it was last read. */
static inline bool
wants_columns(const TxWriteSet *set)
{
	return set->unread >= Max(RECORDS_BEFORE_COLUMNS, set->buffer->count / 2) &&
		   set->parked.pieces == NIL && !is_worth_files(set->bytes) &&
		   tx_column_run_suits(set->buffer, set->schema);
}

static inline void
add_record(TxWriteSet *set, const TxRow *row)
{
	if (unlikely(set->columns != NULL && set->columns->schema != set->schema))
	{
		leave_columns(set);
		set->unread = 0;
	}
	if (set->columns == NULL && unlikely(wants_columns(set)))
		set->columns = tx_column_run_create(TopTransactionContext, set->schema, set->buffer,
											RECORDS_BEFORE_COLUMNS);
	if (set->columns != NULL)
		tx_column_run_add(set->columns, row);
	else
	{
		tx_memrun_add(set->buffer, set->schema, row);
		set->unread += set->unread < PG_INT32_MAX;
	}
	count_bytes(set);
}

static inline void
prepare_for_rollback(TxWriteSet *set)
{
	if (((Mark *) llast(set->marks))->subid == GetCurrentSubTransactionId())
		return;
	push_mark(set);
	dlist_move_head(&sets, &set->node);
}

void
tx_write_set_add_locked(TxWriteSet *set, const TxRow *row)
{
	Assert(!set->published && set->schema != NULL);
	if (buffered_bytes > budget())
		make_room();
	prepare_for_rollback(set);
	if (unlikely(!set->logged.behind))
	{
		set->logged.behind = true;
		set->logged.first_spilled = set->nspilled;
		set->logged.first_record = count_records(set);
	}
	add_record(set, row);
	set->last_command = Max(set->last_command, (CommandId) row->version);
	if ((row->flags & TX_RECORD_DELETE) != 0)
		set->deleted++;
	else
		set->upserted++;
}

void
tx_write_set_add(TxWriteSet *set, const TxRow *row)
{
	tx_write_set_add_locked(set, row);

	/* No one else can write to a row number that is new. */
	set->blind |= set->schema->layout.nkeys > 0;
	set->deletes_blindly |= (row->flags & TX_RECORD_DELETE) != 0;
}

void
tx_write_set_note_logged(TxWriteSet *set)
{
	prepare_for_rollback(set);
	set->logged.below = set->last_command + 1;
	set->logged.behind = false;
	set->blind = set->logged.passed_blind;
}

void
tx_write_set_pass_over(TxWriteSet *set)
{
	prepare_for_rollback(set);
	set->logged.passed_blind = set->blind;
	tx_write_set_note_logged(set);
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
tx_write_set_show(TxWriteSet *set, TxView *view)
{
	if (set != NULL)
		tx_write_set_gather(set);
	view->nspilled = set != NULL ? set->nspilled : 0;
	view->spilled = set != NULL ? set->spilled : NULL;
	view->buffer_count = set != NULL ? set->buffer->count : 0;
	view->buffer = view->buffer_count > 0 ? set->buffer : NULL;
	if (set == NULL)
		return;
	view->last_own_command = set->last_command;
	view->writer = U64FromFullTransactionId(GetTopFullTransactionIdIfAny());
	view->own_generation = set->generation;
	view->own_lineage = set->lineage;

	/* Parallel workers have the same two.  In a procedure, the transaction may be the younger. */
	view->own_time =
		Max(GetCurrentStatementStartTimestamp(), GetCurrentTransactionStartTimestamp());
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
roll_back_to(TxWriteSet *set, const Mark *mark)
{
	Assert(!set->published && mark->first_spilled <= set->nspilled);

	/* Columns with no record of their own would keep their values, and perhaps an undone schema. */
	if (set->columns != NULL && mark->first_record > set->buffer->count)
		tx_column_run_truncate(set->columns, mark->first_record);
	else
	{
		drop_columns(set);
		set->unread = 0;
		set->parked.count = Min(set->parked.count, mark->first_record);
		tx_memrun_roll_back(set->buffer, mark->first_record - set->parked.count);
	}
	count_bytes(set);
	set->generation = ++last_generation;
	if (mark->first_spilled < set->nspilled)
		set->lineage = set->generation;
	discard_files(set, mark->first_spilled, set->nspilled);
	set->upserted = mark->upserted;
	set->deleted = mark->deleted;
	set->logged = mark->logged;
	set->blind = mark->blind;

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

	unpark(set);
	leave_columns(set);
	for (int i = 0; i < mark->first_record; i++)
		set->buffer->records[i]->dead = true;
	discard_files(set, 0, mark->first_spilled);
	set->lineage = set->generation = ++last_generation;
	set->upserted = mark->upserted;
	set->deleted = mark->deleted;
	set->marks = list_delete_last(set->marks);
}

void
tx_write_set_note_dropped(const TxStorage *storage, bool dropped)
{
	TxWriteSet *set = tx_write_set_find(storage);

	if (set == NULL)
		return;

	/* Packing a record hashes its key, which this type may not be there to do later. */
	if (dropped && set->columns != NULL && set->columns->schema->key.scratch != NULL)
		leave_columns(set);
	set->dropped = dropped;
}

void
tx_write_set_discard(TxWriteSet *set)
{
	roll_back_to(set, &(Mark){0});
	drop_columns(set);
	dlist_delete(&set->node);
	if (sets_by_storage != NULL)
		hash_search(sets_by_storage, &set->storage.id, HASH_REMOVE, NULL);
	if (last_used == set)
		last_used = NULL;
	buffered_bytes -= set->bytes;
	tx_memrun_release(set->buffer);
	tx_parked_clear(&set->parked);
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
	buffered_bytes = held_bytes = 0;
	closed = false;
	tx_parking_end_transaction();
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
