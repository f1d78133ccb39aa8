/*
 * rekey.c
 *	  Copies a table's rows into a storage with another layout, and rejects duplicate keys.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/xact.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"

#include "ddl/delete_column.h"
#include "ddl/rekey.h"
#include "merge/merger.h"
#include "txn/lifecycle.h"
#include "txn/snapshot.h"
#include "txn/writeset.h"

static void
allocate_row(TxRow *row, int natts)
{
	memset(row, 0, sizeof(*row));
	row->values = palloc0(sizeof(Datum) * natts);
	row->isnull = palloc0(sizeof(bool) * natts);
}

/* The same error as a B-tree's build would raise. */
static void
report_duplicate(Relation rel, TxBatch *batch, int position)
{
	Relation index = index_open(tx_primary_index(rel)->indexrelid, AccessShareLock);
	bool isnull[TX_MAX_KEY_COLUMNS] = {false};
	Datum key[TX_MAX_KEY_COLUMNS];
	char *description;
	TxRow row;

	allocate_row(&row, batch->schema->desc->natts);
	tx_batch_row(batch, position, &row);
	tx_row_key(batch->schema, &row, key);
	description = BuildIndexValueDescription(index, key, isnull);
	ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
			errmsg("could not create unique index \"%s\"", RelationGetRelationName(index)),
			description ? errdetail("Key %s is duplicated.", description) :
						  errdetail("Duplicate keys exist."),
			errtableconstraint(rel, RelationGetRelationName(index)));
}

void
tx_reject_duplicates(Relation rel)
{
	const TxLayout *layout = &tx_table(rel)->schema->layout;
	int nbuckets = layout->nbuckets;
	TxView *view;

	if (layout->nkeys == 0)
		return;
	view = tx_view_latest(rel);
	for (int bucket = 0; bucket < nbuckets; bucket++)
	{
		TxReadSpec spec = {.bucket = bucket};
		TxMerger *merger = tx_merger_begin(view, &spec);
		TxRecords records;

		tx_merger_add_own_writes(merger, bucket);
		while (tx_merger_next(merger, &records))
		{
			CHECK_FOR_INTERRUPTS();
			if (!records.alone && !(records.starts_key && records.ends_key))
				report_duplicate(rel, records.batch, records.first);
		}
		tx_merger_end(merger);
	}
}

/* A view may be older than the columns that its statement went on to add or drop. */
static void
fit_to_columns(TxRow *row, int view_natts, TupleDesc desc)
{
	for (int i = 0; i < desc->natts; i++)
	{
		if (TupleDescAttr(desc, i)->attisdropped)
			row->isnull[i] = true;
		else if (i >= view_natts)
			row->values[i] = getmissingattr(desc, i + 1, &row->isnull[i]);
	}
}

/* Returns whether there were any.  An empty table gets no write set, and so no version. */
static bool
copy_rows(TxView *view, Relation rel, bool keyed)
{
	TxReadSpec spec = {.bucket = TX_ALL_BUCKETS, .all_columns = true};
	TxReader *reader = tx_reader_begin(view, &spec);
	CommandId command = GetCurrentCommandId(true);
	TxWriteSet *set = NULL;
	TxSlice slice;
	TxRow row;

	allocate_row(&row, RelationGetDescr(rel)->natts);
	while (tx_reader_next(reader, &slice))
	{
		CHECK_FOR_INTERRUPTS();
		if (set == NULL)
			set = tx_write_set(rel);
		for (int i = 0; i < slice.count; i++)
		{
			tx_batch_row(slice.batch, tx_slice_row(&slice, i), &row);
			fit_to_columns(&row, view->schema->desc->natts, RelationGetDescr(rel));
			row.row_number = keyed ? 0 : tx_write_set_next_row_number(set, rel);
			row.version = command;
			row.flags = 0;
			row.detail = NULL;
			tx_write_set_add(set, &row);
		}
	}
	tx_reader_end(reader);
	if (set != NULL)
		tx_write_set_pass_over(set);
	return set != NULL;
}

static void
rekey(Relation rel, const TxLayout *layout, TxView *old_view)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "txtable re-key", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	TxView *view;
	bool copied;

	LockRelation(rel, AccessExclusiveLock);
	view = old_view ? old_view : tx_view_latest(rel);
	tx_storage_replace(rel, layout, TX_META_REKEYED);
	tx_carry_remembered(view, rel, NULL);
	copied = copy_rows(view, rel, layout->nkeys > 0);
	CommandCounterIncrement();
	if (copied)
		tx_reject_duplicates(rel);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/*
 * Collations are left out: a change of one that matters comes with an old view.  So are the flags,
 * which no command asks for: a storage keeps those that it was made with.
 */
static bool
same_layout(const TxLayout *a, const TxLayout *b)
{
	TxLayout copy = *a;

	memcpy(copy.key_collation, b->key_collation, sizeof(copy.key_collation));
	copy.flags = b->flags;
	return memcmp(&copy, b, sizeof(copy)) == 0;
}

static void
continue_versions(Relation rel, const TxMeta *old, const TxLayout *layout)
{
	TxMeta meta;

	tx_meta_init(&meta, old->last_version);
	meta.last_time = old->last_time;
	tx_storage_reset(rel, &meta, layout);
}

/* Whether it has had no row and no tag, and would go as a whole if the present statement failed. */
static bool
is_pristine(Relation rel)
{
	TxMeta meta;

	if (rel->rd_createSubid != GetCurrentSubTransactionId())
		return false;
	tx_meta_read(rel, &meta);
	return meta.log.end.offset == 0 && tx_write_set_find(&tx_table(rel)->storage) == NULL;
}

bool
tx_layout_needs_copy(Relation rel, const TxLayout *layout)
{
	return !IsBinaryUpgrade && !RELATION_IS_OTHER_TEMP(rel) &&
		   !same_layout(&tx_table(rel)->schema->layout, layout) && !is_pristine(rel);
}

void
tx_rekey_if_needed(Relation rel, const TxLayout *layout, TxView *old_view)
{
	/* pg_upgrade brings the main fork, but leaves an unlogged table the init fork made here. */
	if (IsBinaryUpgrade)
		tx_meta_reset_init_fork(rel, layout);
	if (IsBinaryUpgrade || RELATION_IS_OTHER_TEMP(rel))
		return;
	if (old_view == NULL && same_layout(&tx_table(rel)->schema->layout, layout))
		return;
	if (is_pristine(rel))
		continue_versions(rel, &(TxMeta){0}, layout);
	else
	{
		CheckTableNotInUse(rel, "ALTER TABLE");
		rekey(rel, layout, old_view);
	}
}

void
tx_rekey_to_row_numbers(Relation rel)
{
	TxLayout layout;

	tx_layout_default(&layout);
	layout.nbuckets = tx_table(rel)->schema->layout.nbuckets;
	rekey(rel, &layout, NULL);
}

void
tx_rekey_transient(Relation transient, Relation old, const TxLayout *layout)
{
	TxMeta meta = {0};

	if (tx_is_txtable(old))
	{
		tx_meta_check_writable(old);
		tx_meta_read(old, &meta);
	}
	continue_versions(transient, &meta, layout);
}
