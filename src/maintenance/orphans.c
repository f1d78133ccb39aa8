/*
 * orphans.c
 *	  Finds and removes files and directories that nothing refers to.
 *
 * The order matters: list the names, make sure that whoever made them has finished, and only then
 * read what refers to them.  A name that is not referred to by then never will be.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/relation.h"
#include "access/tableam.h"
#include "catalog/pg_am.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"

#include "maintenance/expire.h"
#include "maintenance/inventory.h"
#include "maintenance/orphans.h"
#include "storage/directory.h"
#include "support/wait_point.h"
#include "txn/tree.h"

static List *
list_directory(const char *path)
{
	DIR *directory = AllocateDir(path);
	struct dirent *entry;
	List *names = NIL;

	if (directory == NULL && errno == ENOENT)
		return NIL;
	while ((entry = ReadDir(directory, path)) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		names = lappend(names, pstrdup(entry->d_name));
	}
	FreeDir(directory);
	return names;
}

/* Those of the files that the table's manifest does not name. */
static List *
unnamed_files(const TxTable *table, List *files)
{
	TxInventory inventory;
	List *unnamed = NIL;
	ListCell *cell;

	tx_inventory_take(table, &inventory);
	foreach(cell, files)
		if (tx_inventory_find(&inventory, ((TxFile *) lfirst(cell))->number) == NULL)
			unnamed = lappend(unnamed, lfirst(cell));
	pfree(inventory.files);
	return unnamed;
}

/* Maintenance publishes its files before it lets go of its lock, so a free lock means finished. */
static bool
lock_was_free(TxJob *job, int lock)
{
	if (!tx_maintenance_lock(job->rel, lock, false))
		return false;
	tx_maintenance_unlock(job->rel, lock);
	return true;
}

static bool
writer_has_finished(TxJob *job, const TxFile *file)
{
	if (file->writer != 0)
		return tx_xid_has_ended(file->writer);
	return lock_was_free(job, TX_LOCK_FLUSH) && lock_was_free(job, TX_LOCK_BUCKET(file->bucket));
}

void
tx_sweep_table(TxJob *job)
{
	TxStorage storage = tx_table_refresh(job->rel)->storage;
	List *files = NIL;
	List *finished = NIL;
	TxTask *task;
	ListCell *cell;

	if (IsBinaryUpgrade || storage.id == 0)
		return;

	foreach(cell, list_directory(tx_storage_path(&storage)))
	{
		TxFile *file = palloc0(sizeof(TxFile));

		if (tx_parse_file_name(lfirst(cell), file) && file->bucket < job->schema->layout.nbuckets)
			files = lappend(files, file);
	}
	tx_wait_point("orphans-listed");

	foreach(cell, unnamed_files(tx_table_refresh(job->rel), files))
		if (writer_has_finished(job, lfirst(cell)))
			finished = lappend(finished, lfirst(cell));
	if (finished == NIL || (task = tx_task_begin(job, TX_TASK_SWEEP, TX_LOCK_EXPIRY)) == NULL)
		return;

	foreach(cell, unnamed_files(task->table, finished))
		tx_remove_files(&storage, lfirst(cell), 1);
	tx_task_end(task);
}

static int
compare_cell(const void *oid, const void *cell)
{
	return list_oid_cmp(&(ListCell){.oid_value = *(const Oid *) oid}, cell);
}

/* The indexes of these tables, which are sorted, but for their primary keys. */
static List *
list_indexes(List *tables, Snapshot snapshot)
{
	Relation catalog = table_open(IndexRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan(catalog, snapshot, 0, NULL);
	List *indexes = NIL;
	HeapTuple tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_index form = (Form_pg_index) GETSTRUCT(tuple);

		if (!form->indisprimary && bsearch(&form->indrelid, list_head(tables), list_length(tables),
										   sizeof(ListCell), compare_cell) != NULL)
			indexes = lappend_oid(indexes, form->indexrelid);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	list_sort(indexes, list_oid_cmp);
	list_deduplicate_oid(indexes);
	return indexes;
}

List *
tx_list_tables(Snapshot snapshot)
{
	List *tables = NIL;
	Relation catalog;
	TableScanDesc scan;
	HeapTuple tuple;

	catalog = table_open(RelationRelationId, AccessShareLock);
	scan = table_beginscan(catalog, snapshot, 0, NULL);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_class form = (Form_pg_class) GETSTRUCT(tuple);

		if (!RELKIND_HAS_TABLE_AM(form->relkind) || form->relam == HEAP_TABLE_AM_OID ||
			form->relpersistence == RELPERSISTENCE_TEMP)
			continue;
		tables = lappend_oid(tables, form->oid);

		/* A rewrite hands its storage over to a table that may, for now, be a heap. */
		if (OidIsValid(form->relrewrite))
			tables = lappend_oid(tables, form->relrewrite);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);

	list_sort(tables, list_oid_cmp);
	list_deduplicate_oid(tables);
	return tables != NIL ? list_concat(list_indexes(tables, snapshot), tables) : NIL;
}

/* Sets the id, or zero if the table is gone.  False if there is no telling. */
static bool
read_storage_id(Oid relid, uint64 *id)
{
	TxStorage storage = {0};
	bool known = true;
	Relation rel;

	/* DDL in progress, prepared or not, holds this lock against us. */
	if (!ConditionalLockRelationOid(relid, AccessShareLock))
		return false;
	rel = try_relation_open(relid, NoLock);
	if (rel != NULL)
	{
		if (tx_is_txtable(rel) || tx_index_has_tree(rel))
			known = tx_meta_try_storage(rel, &storage);
		relation_close(rel, NoLock);
	}
	UnlockRelationOid(relid, AccessShareLock);
	*id = storage.id;
	return known;
}

static int
compare_ids(const void *a, const void *b)
{
	uint64 left = *(const uint64 *) a;
	uint64 right = *(const uint64 *) b;

	return (left > right) - (left < right);
}

void
tx_sweep_database(void)
{
	List *names;
	List *tables;
	uint64 *owned;
	ListCell *cell;

	/* Without the extension, the directory may be a copy that waits for pg_upgrade. */
	if (IsBinaryUpgrade || !OidIsValid(get_table_am_oid("txtable", true)))
		return;

	names = list_directory(tx_database_path(MyDatabaseId));

	/* A table is in pg_class before it has a directory, but perhaps not yet committed. */
	tables = tx_list_tables(SnapshotAny);
	tx_wait_point("orphans-tables-listed");
	owned = palloc(list_length(tables) * sizeof(uint64));
	foreach(cell, tables)
	{
		CHECK_FOR_INTERRUPTS();
		if (!read_storage_id(lfirst_oid(cell), &owned[foreach_current_index(cell)]))
			return;
	}
	qsort(owned, list_length(tables), sizeof(uint64), compare_ids);

	foreach(cell, names)
	{
		TxStorage storage = {.database = MyDatabaseId, .persistence = RELPERSISTENCE_PERMANENT};

		if (tx_parse_storage_name(lfirst(cell), &storage.id) &&
			bsearch(&storage.id, owned, list_length(tables), sizeof(uint64), compare_ids) == NULL)
			tx_remove_storage(&storage);
	}
}
