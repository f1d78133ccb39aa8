/*
 * source.h
 *	  The sorted sources that a view's records come from: which count, and which is older.
 */
#ifndef TX_MERGE_SOURCE_H
#define TX_MERGE_SOURCE_H

#include "merge/view.h"

#define TX_VERSION_VARIES (-1)

/* One bucket's share of a base, a delta, the tail or a write set. */
typedef struct TxMergeSource
{
	const TxFile *files; /* of disjoint key ranges, in key order */
	int nfiles;
	TxMemRun *run; /* instead of files */
	int count;	   /* how many of the run's records the view has */
	int bucket;

	bool base;
	bool own;
	bool filtered;	/* tx_merge_source_shows() must be asked about each record */
	bool skippable; /* no record patches its rows or is hidden by them, so groups may be left out */
	bool standing;	/* its marks leave only the keys that later records patch; see standings.h */
	uint8 flags;	/* TX_FILE_* that hold for all of it */
	TxVersion after;

	/* Records of one key are ordered by version, then rank, then position. */
	TxVersion version; /* or TX_VERSION_VARIES; TX_VERSION_MAX for own writes */
	uint64 rank;

	TimestampTz committed_at; /* of all its records, or zero; see remembered.h */
} TxMergeSource;

/* These return false if the source has nothing that counts: nothing visible above `after`. */
extern bool tx_merge_source_of_base(const TxBase *base, TxMergeSource *source);
extern bool tx_merge_source_of_remembered(const TxBase *base, TxMergeSource *source);
extern bool tx_merge_source_of_delta(const TxView *view, const TxFile *file, TxVersion after,
									 TxMergeSource *source);
extern bool tx_merge_source_of_tail(const TxView *view, int bucket, TxVersion after,
									TxMergeSource *source);

/* The index is a spilled file's, or nspilled for the buffer. */
extern bool tx_merge_source_of_own_writes(const TxView *view, int bucket, int index,
										  TxMergeSource *source);

/* Appends the bucket's sources above a version, own writes included, to a list of TxMergeSource. */
extern List *tx_merge_sources_after(List *sources, const TxView *view, int bucket, TxVersion after);

/* The same, from the newest base at or below `version` on. */
extern List *tx_merge_sources_from_base(List *sources, const TxView *view, int bucket,
										TxVersion version);

/* Appends the deletes that the same base remembers.  Only PARTIAL records need to meet them. */
extern List *tx_merge_sources_remembered(List *sources, const TxView *view, int bucket,
										 TxVersion version);

/* Whether it has a base's rows, and not its remembered deletes. */
static inline bool
tx_merge_source_is_base_rows(const TxMergeSource *source)
{
	return source->base && (source->flags & TX_FILE_NO_DELETES) != 0;
}

extern bool tx_merge_sources_have_deletes(const List *sources);

/* No record that counts has a lower version. */
extern TxVersion tx_merge_source_least_version(const TxMergeSource *source);

/* Nor a higher one. */
extern TxVersion tx_merge_source_last_version(const TxMergeSource *source);

/* Whether one of a bucket's sources is a delta whose records are older than all later sources'. */
extern bool tx_merge_source_is_oldest(const List *sources, int index);

/* An estimate. */
extern int64 tx_merge_source_rows(const TxView *view, const TxMergeSource *source);

/* NULL if there are only runs. */
extern const TxMergeSource *tx_merge_sources_largest_in_files(const TxView *view,
															  const List *sources);

/* Whether a record counts, given what its version column holds. */
static inline bool
tx_merge_source_shows(const TxView *view, const TxMergeSource *source, TxVersion stored)
{
	if (source->own)
		return stored < (TxVersion) view->command;
	return stored > source->after && (stored <= tx_visible_prefix(&view->visibility) ||
									  tx_version_visible(&view->visibility, stored));
}

static inline TxVersion
tx_merge_source_version(const TxMergeSource *source, TxVersion stored)
{
	return source->version == TX_VERSION_VARIES ? stored : source->version;
}

/* What a row's version field says: for an own write, that is the command id. */
static inline TxVersion
tx_merge_source_row_version(const TxMergeSource *source, TxVersion stored)
{
	return source->own ? stored : tx_merge_source_version(source, stored);
}

#endif
