/*
 * backup.c
 *	  Removes directories only while no base backup runs, and finds those that a backup would miss.
 *
 * Each leftover has an empty file in txtable/leftovers, named as its path is but with dashes.  They
 * are not synced: if one is lost, so is no more than the removal of an empty directory.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "catalog/pg_class.h"
#include "common/file_perm.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/fd.h"
#include "storage/lwlock.h"

#include "storage/backup.h"
#include "storage/directory.h"

#define ROOT_PREFIX TX_ROOT_DIRECTORY "/"
#define MARKERS ROOT_PREFIX "leftovers"

#define LINK_PROBLEM                                                                               \
	"backups will lack the files of txtable tables, because \"%s\" is a symbolic link"
#define LINK_REMEDY "Use a mount point in its place."

static bool
backup_is_running(void)
{
	bool running = false;

	for (int i = 0; i < max_wal_senders && !running; i++)
	{
		WalSnd *sender = &WalSndCtl->walsnds[i];

		SpinLockAcquire(&sender->mutex);
		running = sender->pid != 0 && sender->state == WALSNDSTATE_BACKUP;
		SpinLockRelease(&sender->mutex);
	}
	return running;
}

/* A temporary table's directory is not, and backups leave it out. */
static bool
is_under_root(const char *path)
{
	return strncmp(path, ROOT_PREFIX, strlen(ROOT_PREFIX)) == 0;
}

static char *
replace_all(char *text, char from, char to)
{
	for (char *at = text; (at = strchr(at, from)) != NULL;)
		*at = to;
	return text;
}

static char *
marker_of(const char *path)
{
	Assert(is_under_root(path));
	return psprintf(MARKERS "/%s", replace_all(pstrdup(path + strlen(ROOT_PREFIX)), '/', '-'));
}

static void
leave_over(const char *path)
{
	char *marker = marker_of(path);
	int file;

	(void) MakePGDirectory(MARKERS);
	if ((file = BasicOpenFile(marker, O_WRONLY | O_CREAT | PG_BINARY)) >= 0)
		close(file);
	else
		ereport(LOG, errcode_for_file_access(), errmsg("could not create file \"%s\": %m", marker));
}

static void
warn_unless_gone(const char *path)
{
	if (errno != ENOENT)
		ereport(WARNING, errcode_for_file_access(),
				errmsg("could not remove file or directory \"%s\": %m", path));
}

/*
 * A backup shows its state, and then reads the control file before it looks at any directory.  So
 * with this lock held, one that does not show yet will never see the directory.
 */
static bool
hold_off_backups(void)
{
	LWLockAcquire(ControlFileLock, LW_EXCLUSIVE);
	if (!backup_is_running())
		return true;
	LWLockRelease(ControlFileLock);
	return false;
}

/* False if that must wait. */
static bool
remove_emptied(const char *path)
{
	bool in_backups = is_under_root(path);
	int error;

	if (in_backups && !hold_off_backups())
		return false;
	error = rmdir(path) == 0 || (errno == ENOTDIR && unlink(path) == 0) ? 0 : errno;
	if (in_backups)
		LWLockRelease(ControlFileLock);
	errno = error;
	if (error != 0)
		warn_unless_gone(path);
	return true;
}

/* The paths of a directory's entries.  This runs in aborts and in the postmaster, and cannot fail.
 */
static List *
list_entries(const char *path)
{
	DIR *directory = AllocateDir(path);
	struct dirent *entry;
	List *entries = NIL;

	if (directory == NULL && errno == ENOENT)
		return NIL;
	while ((entry = ReadDirExtended(directory, path, WARNING)) != NULL)
	{
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			entries = lappend(entries, psprintf("%s/%s", path, entry->d_name));
	}
	FreeDir(directory);
	return entries;
}

static bool
has_type(const char *path, mode_t type)
{
	struct stat status;

	return lstat(path, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

/* False if it is left over. */
static bool
remove_or_leave(const char *path)
{
	List *entries = list_entries(path);
	bool emptied = true;
	ListCell *cell;

	foreach(cell, entries)
	{
		if (has_type(lfirst(cell), S_IFDIR))
			emptied &= remove_or_leave(lfirst(cell));
		else if (unlink(lfirst(cell)) != 0)
			warn_unless_gone(lfirst(cell));
	}
	list_free_deep(entries);
	if (emptied && remove_emptied(path))
		return true;
	leave_over(path);
	return false;
}

void
tx_remove_tree(const char *path)
{
	(void) remove_or_leave(path);
}

static int
compare_descending(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(b), lfirst(a));
}

/* In this order storages go before their database.  One that has been filled again stays. */
void
tx_remove_leftovers(void)
{
	List *markers = backup_is_running() ? NIL : list_entries(MARKERS);
	ListCell *cell;

	list_sort(markers, compare_descending);
	foreach(cell, markers)
	{
		const char *name = last_dir_separator(lfirst(cell)) + 1;
		char *path = replace_all(psprintf(ROOT_PREFIX "%s", name), '-', '/');

		if (name[strspn(name, "0123456789abcdef-")] != '\0')
			continue;
		if (!hold_off_backups())
			return;
		if (unlink(lfirst(cell)) == 0)
			(void) rmdir(path);
		LWLockRelease(ControlFileLock);
	}
}

bool
tx_is_leftover(const char *path)
{
	return access(marker_of(path), F_OK) == 0;
}

/* The lock keeps this from coming between the removal of the marker and that of the directory. */
void
tx_reclaim_leftover(const char *path)
{
	char *marker = marker_of(path);

	LWLockAcquire(ControlFileLock, LW_SHARED);
	(void) unlink(marker);
	LWLockRelease(ControlFileLock);
}

char *
tx_backup_problem(const TxStorage *storage, const TxFile *file)
{
	char *path;

	/* No backup has the rows of any other. */
	if (storage->persistence != RELPERSISTENCE_PERMANENT)
		return NULL;
	path = file != NULL ? tx_file_path(storage, file) : tx_storage_path(storage);
	while (!has_type(path, S_IFLNK))
	{
		get_parent_directory(path);
		if (file != NULL || path[0] == '\0')
			return NULL;
	}
	return psprintf(LINK_PROBLEM ". " LINK_REMEDY, path);
}

static void
log_problems_from(const char *path, int levels_below)
{
	List *entries;
	ListCell *cell;

	if (has_type(path, S_IFLNK))
		ereport(WARNING, errmsg(LINK_PROBLEM, path), errhint(LINK_REMEDY));
	else if (!has_type(path, S_IFDIR))
		return;
	else if (access(path, R_OK | X_OK) != 0)
		ereport(WARNING, errcode_for_file_access(),
				errmsg("backups will fail, because directory \"%s\" cannot be read: %m", path),
				errhint("Give it to the server's user, or remove it."));
	else if (levels_below > 0)
	{
		entries = list_entries(path);
		foreach(cell, entries)
			log_problems_from(lfirst(cell), levels_below - 1);
		list_free_deep(entries);
	}
}

void
tx_log_backup_problems(void)
{
	log_problems_from(TX_ROOT_DIRECTORY, 2);
}
