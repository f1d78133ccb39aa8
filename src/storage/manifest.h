/*
 * manifest.h
 *	  Which files make up a table, and the edits that change that.
 *
 * The manifest is what results from replaying the table's log: commits add delta files, and
 * maintenance adds edits.  Edits are not transactional; each takes effect whole, at once.
 *
 * To read a bucket at version v, take its newest base at or below v (or none), and apply those
 * records of its deltas whose versions are above the base's and at most v, in order of version,
 * file sequence and position.  Deltas' version ranges may overlap each other and a base's.
 * Bases lack the undecided commits, so whoever sees one of those must take a base below it.
 */
#ifndef TX_MANIFEST_H
#define TX_MANIFEST_H

#include "datatype/timestamp.h"
#include "lib/stringinfo.h"

#include "storage/ring.h"
#include "storage/storage.h"

/*
 * A bucket's live rows at one version, in files of disjoint key ranges, in key order.  Each file
 * has unique keys and no deletes, and its version column means nothing here.  A file may be
 * in several bases, and among the deltas as well.
 *
 * The deletes that are remembered at that version lie in files of their own, ordered likewise, so
 * that a read with no late rows to judge never meets them.
 */
typedef struct TxBase
{
	TxVersion version;
	int nfiles;
	TxFile *files;
	int nremembered;
	TxFile
		*remembered; /* `sequence` is the time, in seconds, by which all of a file's have lapsed */
} TxBase;

/* Those with rows, and then the others. */
static inline int
tx_base_all_files(const TxBase *base)
{
	return base->nfiles + base->nremembered;
}

static inline TxFile *
tx_base_file(const TxBase *base, int index)
{
	return index < base->nfiles ? &base->files[index] : &base->remembered[index - base->nfiles];
}

typedef struct TxBucket
{
	int nbases;
	int ndeltas;
	TxBase *bases;	/* oldest first */
	TxFile *deltas; /* by max_version, then sequence; past flushed_version, maybe uncommitted */
} TxBucket;

/* A file that no base or delta list names any more, but that a running query may still read. */
typedef struct TxGarbage
{
	TxFile file;
	uint64 clock;	   /* tx_pin_clock_advance() at some time after it became garbage, or zero */
	uint64 xid;		   /* the next 64-bit xid at that time */
	uint64 log_offset; /* the end of the log at that time; zero if release 1.0 set the others */
} TxGarbage;

/* The xids are 64 bits wide, and zero once known committed (created_by) or if there is none. */
typedef struct TxTag
{
	NameData name;
	TxVersion version;
	TimestampTz committed_at;
	uint64 created_by;
	uint64 dropped_by;
} TxTag;

/* A place in the history ring: commits after `version` start at `position`. */
typedef struct TxHistoryMark
{
	TxVersion version;
	TimestampTz committed_at;
	uint64 max_xid; /* among commits up to version */
	TxRingPosition position;
} TxHistoryMark;

/*
 * A commit that was in flight when a flush passed it.  Its records are in delta files that hold
 * nothing else, and whether they count is still for its xid to say.
 */
typedef struct TxUndecided
{
	TxVersion version;
	uint64 xid;
	TimestampTz committed_at;
	int64 upserted;
	int64 deleted;
	TxVersion previous; /* the last decided version before it that committed, or zero */
	TimestampTz previous_at;
	uint32 has_files;
	uint32 locks_only;
	char *locks; /* as its log entry had them */
	size_t locks_size;
} TxUndecided;

/* When a commit that wrote its own files was made, which those could not say. */
typedef struct TxFileTime
{
	TxVersion version;
	TimestampTz committed_at;
} TxFileTime;

typedef struct TxManifest
{
	MemoryContext context;
	int refcount; /* a manifest with several holders is never changed */

	/*
	 * Commits up to flushed_version are in files and in the history ring; those of them that
	 * aborted have left no trace.  `newest` describes the last of them that committed.  The
	 * undecided ones are the exception to all this, but `max_xid` covers them too.
	 */
	TxVersion flushed_version;
	TxHistoryMark newest;

	TxVersion oldest_version; /* users may read from here on, and tagged versions */
	TxVersion kept_version;	  /* files serve reads from here on, for old snapshots' sake */

	int nbuckets;
	int ngarbage;
	int ntags;
	int nmarks;
	int nundecided;
	int nvoids;
	int ntimes;
	int64 nfiles; /* mentions, garbage included */
	TxBucket *buckets;
	TxGarbage *garbage; /* in no order */
	TxTag *tags;
	TxHistoryMark *marks;	/* oldest first; sparse */
	TxUndecided *undecided; /* oldest first */
	TxVersion *voids;		/* ascending; in the history ring, although they aborted */
	TxFileTime *times;		/* ascending; only while the table remembers deletes */
} TxManifest;

extern TxManifest *tx_manifest_create(int nbuckets);
extern TxManifest *tx_manifest_retain(TxManifest *manifest);
extern void tx_manifest_release(TxManifest *manifest);

/* Trades the caller's reference for one to a manifest that it may change. */
extern TxManifest *tx_manifest_unshare(TxManifest *manifest);

/* The newest base at or below the version, or NULL. */
extern const TxBase *tx_bucket_base(const TxBucket *bucket, TxVersion version);

/* The index of the first delta that has records above the version. */
extern int tx_bucket_deltas_after(const TxBucket *bucket, TxVersion version);

/* Whether a delta ends with this version, as those of an unflushed or undecided commit do. */
extern bool tx_bucket_has_version(const TxBucket *bucket, TxVersion version);

/* NULL if the version is not undecided. */
extern const TxUndecided *tx_manifest_undecided(const TxManifest *manifest, TxVersion version);
extern bool tx_manifest_is_void(const TxManifest *manifest, TxVersion version);

/* For a version that has files which are not stamped.  Zero if it is not on record. */
extern TimestampTz tx_manifest_file_time(const TxManifest *manifest, TxVersion version);

/* The last flushed commit with nothing undecided before it.  No later one may expire. */
static inline TxVersion
tx_manifest_last_decided(const TxManifest *manifest)
{
	return manifest->nundecided > 0 ? manifest->undecided[0].previous : manifest->newest.version;
}

/*
 * An edit is a list of steps, applied in order.  A file that loses its last mention becomes
 * garbage, so add before dropping.  Dropping what is not there does nothing.
 */
typedef struct TxEdit
{
	StringInfoData steps;
	StringInfoData history;	   /* commits that move to the history ring */
	StringInfoData new_files;  /* numbers of the files that it names */
	TxVersion flushed_version; /* zero if it flushes nothing */
	TxHistoryMark newest;	   /* the last commit in `history`, or before it */
	uint64 newest_xid;		   /* of the last commit in `history` */
	int64 flushed_tail_bytes;
	int64 flushed_files;
	TxVersion locks_version; /* the last commit with locks that it leaves undecided, or zero */
} TxEdit;

extern void tx_edit_init(TxEdit *edit);
extern void tx_edit_add_delta(TxEdit *edit, const TxFile *file);
extern void tx_edit_drop_delta(TxEdit *edit, const TxFile *file);

/* Replaces any base of the same version. */
extern void tx_edit_add_base(TxEdit *edit, int bucket, const TxBase *base);
extern void tx_edit_drop_base(TxEdit *edit, int bucket, TxVersion version);
extern void tx_edit_put_garbage(TxEdit *edit, const TxGarbage *garbage);
extern void tx_edit_drop_garbage(TxEdit *edit, uint64 number);

/* Tags are told apart by name and version. */
extern void tx_edit_put_tag(TxEdit *edit, const TxTag *tag);
extern void tx_edit_drop_tag(TxEdit *edit, const TxTag *tag);

/* Neither version ever moves back, and kept_version <= oldest_version <= the last decided. */
extern void tx_edit_expire(TxEdit *edit, TxVersion oldest_version, TxVersion kept_version);

extern void tx_edit_set_flushed(TxEdit *edit, TxVersion version, const TxHistoryMark *newest);

/* A new undecided commit must be later than the others. */
extern void tx_edit_add_undecided(TxEdit *edit, const TxUndecided *commit);
extern void tx_edit_drop_undecided(TxEdit *edit, TxVersion version, bool committed);
extern void tx_edit_put_void(TxEdit *edit, TxVersion version);
extern void tx_edit_drop_void(TxEdit *edit, TxVersion version);

/* Steps that rebuild the whole manifest from an empty one. */
extern void tx_edit_from_manifest(TxEdit *edit, const TxManifest *manifest);

/*
 * False if the steps are malformed; raises 0A000, naming the table, at one that is unknown and not
 * skippable.  Either way the manifest is then useless.
 */
extern bool tx_manifest_apply(TxManifest *manifest, const char *steps, size_t size,
							  const char *table);
extern void tx_manifest_add_delta(TxManifest *manifest, const TxFile *file);

/* After the files of the newest commit were added. */
extern void tx_manifest_add_file_time(TxManifest *manifest, TxFileTime time);

#endif
