/*
 * unsynced.c
 *	  Syncs the files that redo has written: each once, and not at all if it is soon removed.
 *
 * A resource manager hears nothing of checkpoints, and the checkpointer syncs only the server's own
 * kinds of file.  So while redo runs, this process's entry for the server's XLOG records leads
 * here.
 */
#include "postgres.h"

#include "access/xlog_internal.h"
#include "catalog/pg_control.h"
#include "nodes/pg_list.h"
#include "utils/memutils.h"

#include "storage/disk.h"
#include "storage/unsynced.h"

/* Bounds the memory, and the pause in replay. */
#define MAX_UNSYNCED 4096

static MemoryContext context;
static List *paths; /* files whose records alternate are in it several times */
static void (*server_redo)(XLogReaderState *record);

static int
compare_paths(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

static bool
in_one_directory(const char *a, const char *b)
{
	return strncmp(a, b, last_dir_separator(a) - a + 1) == 0;
}

/* A failure ends the startup process.  The next one writes the same bytes again before it syncs. */
static void
sync_all(void)
{
	MemoryContext caller = MemoryContextSwitchTo(context);
	const char *previous = NULL; /* the last file that is still there */
	ListCell *cell;

	list_sort(paths, compare_paths);
	foreach(cell, paths)
	{
		const char *path = lfirst(cell);

		if ((previous != NULL && strcmp(path, previous) == 0) || !tx_disk_sync_if_present(path))
			continue;
		if (previous == NULL || !in_one_directory(path, previous))
			tx_disk_sync_parents(path);
		previous = path;
	}
	paths = NIL;
	MemoryContextSwitchTo(caller);
	MemoryContextReset(context);
}

void
tx_unsynced_add(const char *path)
{
	MemoryContext caller;

	Assert(server_redo != NULL);
	if (paths != NIL && strcmp(llast(paths), path) == 0)
		return;
	if (list_length(paths) == MAX_UNSYNCED)
		sync_all();
	caller = MemoryContextSwitchTo(context);
	paths = lappend(paths, pstrdup(path));
	MemoryContextSwitchTo(caller);
}

/* The checkpointer may make a restartpoint of a checkpoint record as soon as it is replayed. */
static void
redo_server_record(XLogReaderState *record)
{
	uint8 type = XLogRecGetInfo(record) & ~XLR_INFO_MASK;

	if (type == XLOG_CHECKPOINT_ONLINE || type == XLOG_CHECKPOINT_SHUTDOWN)
		sync_all();
	server_redo(record);
}

void
tx_unsynced_begin(void)
{
	Assert(server_redo == NULL);
	context = AllocSetContextCreate(TopMemoryContext, "txtable unsynced", ALLOCSET_DEFAULT_SIZES);
	server_redo = RmgrTable[RM_XLOG_ID].rm_redo;
	RmgrTable[RM_XLOG_ID].rm_redo = redo_server_record;
}

/* The entry stays: no record follows, and another extension may have put itself in front. */
void
tx_unsynced_end(void)
{
	sync_all();
}
