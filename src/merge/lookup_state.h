/*
 * lookup_state.h
 *	  The search in lookup.c, as lookup_row.c and lookup_records.c use it.
 *
 * Each source that has the key gives a stretch of records.
 */
#ifndef TX_LOOKUP_STATE_H
#define TX_LOOKUP_STATE_H

#include "lib/binaryheap.h"

#include "merge/fold.h"
#include "merge/fold_memo.h"
#include "merge/lookup.h"
#include "merge/unread.h"

/* The key's records in one source: places first .. end - 1, not all of which need count. */
typedef struct TxStretch
{
	TxMergeSource source;
	const TxFile *file;
	List *indexes; /* in a run, place i is record indexes[length - 1 - i] */
	int64 first;
	int64 end;
	TxVersion version; /* of the record at `first` */
} TxStretch;

/* How far back a search goes. */
typedef enum TxReach
{
	TX_REACH_NEWEST,
	TX_REACH_ROW,	  /* to a record that is not PARTIAL */
	TX_REACH_COMMAND, /* to an own write of a command before `since` */
	TX_REACH_ALL
} TxReach;

struct TxLookup
{
	TxView *view;
	const Bitmapset *columns;
	bool expects_all_columns; /* of a row that it finds, someone will read them soon */
	bool spares_reading;
	TxReadStats *stats;
	TxReadStats unwanted_stats;
	MemoryContext parent;
	MemoryContext files_context;
	struct open_files_hash *files;
	TxFolder folder;

	/* For one call. */
	MemoryContext context;
	const Datum *key;
	uint64 hash;
	int bucket;
	TxReach reach;
	CommandId since;
	bool spares_text;
	List *stretches;
	const TxStretch *floor; /* it starts with the newest record found that ends the search */
	const TxFoldMemo *memo; /* stands for the own records up to its index; or NULL */
	bool passed_own_write;	/* one that the view hides, though it shows a later one */
	TxUnread unread;		/* of the folder's row */
	TxRemembered remembered;
	bool hangs_on_time;
};

static inline int
tx_stretch_index_in_run(const TxStretch *stretch, int64 place)
{
	return list_nth_int(stretch->indexes, list_length(stretch->indexes) - 1 - place);
}

/* Switches to the call's memory context, and returns the caller's. */
extern MemoryContext tx_lookup_begin_call(TxLookup *lookup, const Datum *key, TxReach reach);

/* These add to `stretches`, and go from newer records to older ones. */
extern void tx_lookup_search_own_writes(TxLookup *lookup);
extern void tx_lookup_search_committed(TxLookup *lookup);
extern void tx_lookup_search_versions(TxLookup *lookup, TxVersion after);

/* Adds those of undecided commits at or below a version. */
extern void tx_lookup_search_undecided(TxLookup *lookup, TxVersion upto);

/* `replaces` says that its first record ends the search. */
extern void tx_lookup_add_stretch(TxLookup *lookup, const TxStretch *found, bool replaces);

/* Its top is the stretch with the oldest record. */
extern binaryheap *tx_lookup_queue_stretches(const TxLookup *lookup);
extern void tx_lookup_pass_oldest_record(TxLookup *lookup, binaryheap *queue);

/* With values, or with its hidden columns only.  Allocates in the current memory context. */
extern void tx_lookup_read_record(TxLookup *lookup, const TxStretch *stretch, int64 place,
								  bool values, TxRow *row);

/* Reads a record's hidden columns into the folder's `record`, and says whether it counts. */
extern bool tx_lookup_read_header(TxLookup *lookup, const TxStretch *stretch, int64 place);

#endif
