/*
 * view.h
 *	  All that a read needs: which records exist, and which of them count.
 *
 * A view is plain data, and does not need the main fork.  txn/snapshot.h makes views of tables;
 * maintenance fills in its own.
 */
#ifndef TX_VIEW_H
#define TX_VIEW_H

#include "format/file.h"
#include "merge/memrun.h"
#include "storage/manifest.h"

/* Every version up to `upto`, less a few that were in flight. */
typedef struct TxVisibility
{
	TxVersion upto;
	int nhidden;
	TxVersion *hidden; /* ascending */
} TxVisibility;

/* Nothing at or below this version is hidden. */
static inline TxVersion
tx_visible_prefix(const TxVisibility *visibility)
{
	return visibility->nhidden > 0 ? visibility->hidden[0] - 1 : visibility->upto;
}

extern bool tx_version_visible(const TxVisibility *visibility, TxVersion version);

typedef struct TxView
{
	TxSchema *schema;
	TxStorage storage;
	TxManifest *manifest;
	TxVisibility visibility;
	bool
		complete; /* it has every record of the versions that it sees, so its marks may be shared */

	TxMemRun *tail; /* or NULL */
	int tail_count;

	/*
	 * The transaction's own writes, which follow every version: spilled files in the order
	 * written, then the buffer.  Those count whose command id is below `command`.
	 */
	CommandId command;
	int nspilled;
	const TxFile *spilled;
	TxMemRun *buffer; /* or NULL */
	int buffer_count;
	CommandId last_own_command; /* none of those records has a later one */
	uint64 writer;				/* the xid */
	TimestampTz own_time;		/* stands in for their commit time */
	int64 own_generation;		/* changes whenever own writes are taken back */
	int64 own_lineage;			/* the same, except where the buffer's `cuts` tell what went */

	/* An incremental query: only keys with a record above written_after. */
	bool incremental;
	TxVersion written_after;

	struct TxTidMemo *tids; /* belongs to access/tid.c */
	MemoryContext context;	/* lives as long as the view */

	/* Only of a copy that tx_view_metered() has made. */
	TxFileMeter *meter;
	struct TxView *original;
} TxView;

/* Scans share views, so one that counts what it reads works on a copy.  Returns the copy. */
static inline TxView *
tx_view_metered(TxView *view, TxFileMeter *meter, TxView *copy)
{
	Assert(view->original == NULL);
	*copy = *view;
	copy->meter = meter;
	copy->original = view;
	return copy;
}

static inline TxFileReader *
tx_view_open_file(const TxView *view, const TxFile *file)
{
	return tx_file_metered(tx_file_open(view->schema, &view->storage, file), view->meter);
}

extern TxVersion tx_view_base_limit_past_undecided(const TxView *view);

/*
 * The view may use a base up to this version, and sees all that files of several versions hold up
 * to it.  Neither has an undecided commit's records, so hiding those costs nothing.
 */
static inline TxVersion
tx_view_base_limit(const TxView *view)
{
	if (likely(view->manifest->nundecided == 0))
		return tx_visible_prefix(&view->visibility);
	return tx_view_base_limit_past_undecided(view);
}

/*
 * Where a merged row's newest record lies: the same in every read of one view.  If `file` is set
 * and the row is not folded, the row is exactly that record.
 */
typedef struct TxOrigin
{
	const TxFile *file; /* NULL for the tail and the buffer */
	int64 position;
	bool own;					   /* from the write set */
	int32 folded;				   /* how many PARTIAL records were applied to make it */
	const struct TxUnread *unread; /* the values that the row lacks, or NULL */
} TxOrigin;

#endif
