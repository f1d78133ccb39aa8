/*
 * disk.c
 *	  File system calls shared by normal running and by redo.
 *
 * A failed sync is an ordinary error here, where core would panic: the file is new, nothing names
 * it yet, and it is thrown away rather than synced again.  In redo it is written again first.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "catalog/pg_class.h"
#include "common/file_perm.h"
#include "miscadmin.h"
#include "utils/wait_event.h"

#include "storage/backup.h"
#include "storage/directory.h"
#include "storage/disk.h"

/* For larger writes Linux takes long runs of free pages, which virtual machines map slowly. */
#define WRITE_STEP (64 * 1024)

/* The last storage whose directory this process has made sure of. */
static TxStorage synced_storage;

void
tx_disk_sync_parents(const char *path)
{
	char *parent = pstrdup(path);

	do
	{
		get_parent_directory(parent);
		(void) fsync_fname_ext(parent[0] != '\0' ? parent : ".", true, false, ERROR);
	} while (parent[0] != '\0');
	pfree(parent);
}

static void
make_directory(const char *path)
{
	char *copy = pstrdup(path);

	/* Another process may be making the same directories, which can fail one attempt for each. */
	for (int attempt = 0; pg_mkdir_p(strcpy(copy, path), pg_dir_create_mode) != 0; attempt++)
	{
		if (errno != EEXIST || attempt == 3)
			ereport(ERROR, errcode_for_file_access(),
					errmsg("could not create directory \"%s\": %m", path));
	}
	pfree(copy);
}

void
tx_disk_make_database_directory(Oid database)
{
	char *path = tx_database_path(database);

	tx_reclaim_leftover(path);
	make_directory(path);
	tx_disk_sync_parents(path);
	pfree(path);
}

File
tx_disk_create(const TxStorage *storage, const char *path, bool exclusive)
{
	int flags = O_WRONLY | O_CREAT | PG_BINARY | (exclusive ? O_EXCL : 0);
	File file = PathNameOpenFile(path, flags);

	if (file < 0 && errno == ENOENT)
	{
		make_directory(tx_storage_path(storage));
		synced_storage.id = 0;
		file = PathNameOpenFile(path, flags);
	}
	if (file < 0)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not create file \"%s\": %m", path));
	return file;
}

void
tx_disk_write(File file, const char *data, size_t size, off_t offset)
{
	while (size > 0)
	{
		int step = (int) Min(size, WRITE_STEP);
		int written = (int) FileWrite(file, (char *) data, step, offset, PG_WAIT_EXTENSION);

		if (written <= 0)
			ereport(ERROR, errcode_for_file_access(),
					errmsg("could not write to file \"%s\": %m", FilePathName(file)),
					errhint("Check free disk space."));
		data += written;
		size -= written;
		offset += written;
	}
}

/* Not FileWriteback(), which panics on a failure.  The sync will report it. */
void
tx_disk_start_sync(const TxStorage *storage, File file, off_t offset, size_t size)
{
#ifdef HAVE_SYNC_FILE_RANGE
	if (enableFsync && storage->persistence != RELPERSISTENCE_TEMP && size > 0)
		(void) sync_file_range(FileGetRawDesc(file), offset, size, SYNC_FILE_RANGE_WRITE);
#endif
}

void
tx_disk_sync(const TxStorage *storage, File file)
{
	if (storage->persistence != RELPERSISTENCE_TEMP && FileSync(file, PG_WAIT_EXTENSION) != 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not fsync file \"%s\": %m", FilePathName(file)));
}

void
tx_disk_sync_directory(const TxStorage *storage)
{
	char *directory;

	if (storage->persistence == RELPERSISTENCE_TEMP)
		return;
	directory = tx_storage_path(storage);
	(void) fsync_fname_ext(directory, true, false, ERROR);

	/* Whoever made the directories may have failed before syncing them. */
	if (synced_storage.id != storage->id || synced_storage.database != storage->database)
	{
		tx_disk_sync_parents(directory);
		synced_storage = *storage;
	}
	pfree(directory);
}

bool
tx_disk_sync_if_present(const char *path)
{
	if (access(path, F_OK) != 0 && errno == ENOENT)
		return false;
	(void) fsync_fname_ext(path, false, false, ERROR);
	return true;
}

void
tx_disk_unlink(const char *path)
{
	if (unlink(path) != 0 && errno != ENOENT)
		ereport(WARNING, errcode_for_file_access(),
				errmsg("could not remove file \"%s\": %m", path));
}

void
tx_disk_sync_removals(const char *directory)
{
	if (access(directory, F_OK) == 0)
		(void) fsync_fname_ext(directory, true, false, LOG);
}

void
tx_disk_remove_tree(const char *path)
{
	char *parent;

	if (access(path, F_OK) != 0 && errno == ENOENT)
		return;
	tx_remove_tree(path);
	parent = pstrdup(path);
	get_parent_directory(parent);
	tx_disk_sync_removals(parent);
	pfree(parent);
}
