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

#include "compat.h"
#include "maintenance/expire.h"
#include "maintenance/inventory.h"
#include "maintenance/orphans.h"
#include "storage/directory.h"
#include "txtable.h"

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
		tx_remove_files(&storage, lfirst(cell), 1, 0);
	tx_task_end(task);
}

/* Copies of the fixed parts of the pg_class rows that the snapshot sees and that may be ours. */
static List *
list_forms(Snapshot snapshot)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan(catalog, snapshot, 0, NULL);
	List *forms = NIL;
	HeapTuple tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_class form = (Form_pg_class) GETSTRUCT(tuple);

		if (RELKIND_HAS_TABLE_AM(form->relkind) && form->relam != HEAP_TABLE_AM_OID &&
			form->relpersistence != RELPERSISTENCE_TEMP)
			forms = lappend(forms, memcpy(palloc(CLASS_TUPLE_SIZE), form, CLASS_TUPLE_SIZE));
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	return forms;
}

List *
tx_list_tables(Snapshot snapshot)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, list_forms(snapshot))
	{
		Form_pg_class form = lfirst(cell);

		tables = lappend_oid(tables, form->oid);

		/* A rewrite hands its storage over to a table that may, for now, be a heap. */
		if (OidIsValid(form->relrewrite))
			tables = lappend_oid(tables, form->relrewrite);
	}
	list_sort(tables, list_oid_cmp);
	list_deduplicate_oid(tables);
	return tables;
}

/* The storages that have a directory, by id, and which of them some table has claimed. */
typedef struct Claims
{
	int count;
	int unclaimed;
	uint64 *ids;
	bool *claimed;
} Claims;

static int
compare_ids(const void *a, const void *b)
{
	uint64 left = *(const uint64 *) a;
	uint64 right = *(const uint64 *) b;

	return (left > right) - (left < right);
}

static Claims
list_storages(void)
{
	List *names = list_directory(tx_database_path(MyDatabaseId));
	Claims claims = {.ids = palloc(list_length(names) * sizeof(uint64)),
					 .claimed = palloc0(list_length(names) * sizeof(bool))};
	ListCell *cell;

	foreach(cell, names)
		if (tx_parse_storage_name(lfirst(cell), &claims.ids[claims.count]))
			claims.count++;
	qsort(claims.ids, claims.count, sizeof(uint64), compare_ids);
	claims.unclaimed = claims.count;
	return claims;
}

static void
claim(Claims *claims, uint64 id)
{
	const uint64 *found = bsearch(&id, claims->ids, claims->count, sizeof(uint64), compare_ids);

	if (found != NULL && !claims->claimed[found - claims->ids])
	{
		claims->claimed[found - claims->ids] = true;
		claims->unclaimed--;
	}
}

/* The caller has locked the table.  False if there is no telling which storage it has. */
static bool
claim_for_table(Claims *claims, Oid relid)
{
	Relation rel = try_relation_open(relid, NoLock);
	TxStorage storage = {0};
	bool known;

	if (rel == NULL)
		return true;
	known = !tx_is_txtable(rel) || tx_meta_try_storage(rel, &storage);
	relation_close(rel, NoLock);
	claim(claims, storage.id);
	return known;
}

static bool
was_read(const List *forms, Form_pg_class form)
{
	ListCell *cell;

	foreach(cell, forms)
	{
		Form_pg_class other = lfirst(cell);

		if (other->relfilenode == form->relfilenode && other->reltablespace == form->reltablespace)
			return true;
	}
	return false;
}

/*
 * DDL in progress, prepared or not, may end with any of the relation files that the versions of a
 * table's row name, so each makes its claim.  False as above.
 */
static bool
claim_for_locked_tables(Claims *claims, const List *tables)
{
	List *files_read = NIL;
	Snapshot snapshot;
	List *current;
	ListCell *cell;

	foreach(cell, list_forms(SnapshotAny))
	{
		Form_pg_class form = lfirst(cell);
		RelFileLocator locator = {OidIsValid(form->reltablespace) ? form->reltablespace :
																	MyDatabaseTableSpace,
								  MyDatabaseId, form->relfilenode};
		TxMeta meta;
		TxPeek result;

		CHECK_FOR_INTERRUPTS();
		if (!list_member_oid(tables, form->oid) || was_read(files_read, form))
			continue;
		result = tx_meta_peek(&locator, &meta);
		if (result == TX_PEEK_UNREADABLE)
			return false;
		if (result == TX_PEEK_READ)
		{
			claim(claims, meta.storage_id);
			files_read = lappend(files_read, form);
		}
	}

	/* A file that was gone may have been lost, or moved since to another tablespace. */
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	current = list_forms(snapshot);
	UnregisterSnapshot(snapshot);
	foreach(cell, current)
	{
		Form_pg_class form = lfirst(cell);

		if (list_member_oid(tables, form->oid) && !was_read(files_read, form))
			return false;
	}
	return true;
}

void
tx_sweep_database(void)
{
	List *locked = NIL;
	List *tables;
	Claims claims;
	ListCell *cell;

	/* Without the extension, the directory may be a copy that waits for pg_upgrade. */
	if (IsBinaryUpgrade || !OidIsValid(get_table_am_oid("txtable", true)))
		return;

	claims = list_storages();

	/* A table is in pg_class before it has a directory, but perhaps not yet committed. */
	tables = tx_list_tables(SnapshotAny);
	tx_wait_point("orphans-tables-listed");
	foreach(cell, tables)
	{
		Oid relid = lfirst_oid(cell);
		bool known;

		CHECK_FOR_INTERRUPTS();
		if (!ConditionalLockRelationOid(relid, AccessShareLock))
		{
			locked = lappend_oid(locked, relid);
			continue;
		}
		known = claim_for_table(&claims, relid);
		UnlockRelationOid(relid, AccessShareLock);

		/* Any directory may be the damaged table's, and have the only copy of its rows. */
		if (!known)
			return;
	}
	if (claims.unclaimed == 0 || (locked != NIL && !claim_for_locked_tables(&claims, locked)))
		return;

	for (int i = 0; i < claims.count; i++)
		if (!claims.claimed[i])
			tx_remove_storage(&(TxStorage){claims.ids[i], MyDatabaseId, RELPERSISTENCE_PERMANENT});
}
