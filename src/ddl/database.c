/*
 * database.c
 *	  CREATE DATABASE, DROP DATABASE and pg_upgrade.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "commands/dbcommands.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/memutils.h"

#include "ddl/database.h"
#include "storage/backup.h"
#include "storage/directory.h"

/* CREATE DATABASE is alone in its transaction, so there is at most one. */
static Oid unfinished_copy = InvalidOid;

static bool
has_directory(Oid database)
{
	char *path = tx_database_path(database);
	struct stat status;

	if (stat(path, &status) == 0)
		return !tx_is_leftover(path);
	if (errno != ENOENT)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not stat directory \"%s\": %m", path));
	return false;
}

/*
 * The directory does not tell which storages are unlogged, so all are logged.  A standby keeps
 * the surplus until it is promoted, when it is swept as any orphan is.
 */
static void
copy_storage(uint64 id, Oid source, Oid target)
{
	TxStorage from = {id, source, RELPERSISTENCE_PERMANENT};
	TxStorage to = {id, target, RELPERSISTENCE_PERMANENT};
	char *path = tx_storage_path(&from);
	DIR *directory = AllocateDir(path);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "txtable file copy", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	struct dirent *entry;

	while ((entry = ReadDir(directory, path)) != NULL)
	{
		TxFile file = {0};

		CHECK_FOR_INTERRUPTS();
		if (tx_parse_file_name(entry->d_name, &file))
			tx_copy_file(&from, &to, &file);
		MemoryContextReset(scratch);
	}
	FreeDir(directory);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

static Oid
template_of(const CreatedbStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->options)
	{
		DefElem *option = lfirst_node(DefElem, cell);

		if (strcmp(option->defname, "template") == 0 && option->arg != NULL)
			return get_database_oid(defGetString(option), false);
	}
	return get_database_oid("template1", false);
}

void
tx_database_created(Oid database, const CreatedbStmt *statement)
{
	Oid source = template_of(statement);
	char *path = tx_database_path(source);
	struct dirent *entry;
	DIR *directory;

	if (IsBinaryUpgrade)
		return;

	/* A crash may have left the files of an unfinished copy under this OID. */
	if (has_directory(database))
		tx_remove_database(database);
	if (!has_directory(source))
		return;

	unfinished_copy = database;
	tx_create_database_directory(database);
	directory = AllocateDir(path);
	while ((entry = ReadDir(directory, path)) != NULL)
	{
		uint64 id;

		if (tx_parse_storage_name(entry->d_name, &id))
			copy_storage(id, source, database);
	}
	FreeDir(directory);
}

void
tx_database_dropped(Oid database)
{
	if (!IsBinaryUpgrade && has_directory(database))
		tx_remove_database(database);
}

void
tx_ensure_database_directory(void)
{
	if (!IsBinaryUpgrade && !has_directory(MyDatabaseId))
		tx_create_database_directory(MyDatabaseId);
}

void
tx_check_upgrade_directory(void)
{
	if (IsBinaryUpgrade && !has_directory(MyDatabaseId))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the files of txtable tables are missing from the new cluster"),
			errdetail("pg_upgrade does not copy directory \"%s\".", tx_database_path(MyDatabaseId)),
			errhint("Initialize the new cluster again, run \"cp -a OLD_DATA_DIRECTORY/%s "
					"NEW_DATA_DIRECTORY/\" with the old server stopped, then run pg_upgrade.",
					TX_ROOT_DIRECTORY));
}

void
tx_database_end_transaction(bool aborted)
{
	Oid database = unfinished_copy;

	unfinished_copy = InvalidOid;
	if (aborted && OidIsValid(database))
		tx_remove_database(database);
}
