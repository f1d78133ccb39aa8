/*
 * pool.h
 *	  How the merge makes batches, and what it keeps in them.
 *
 * A batch is a row group, some records of a run, or folded or layered rows.  It is freed with its
 * last reference, and in any case with its pool, whose memory also holds the open files.
 */
#ifndef TX_POOL_H
#define TX_POOL_H

#include "merge/batch.h"
#include "merge/fold.h"
#include "merge/remembered.h"
#include "merge/source.h"

/* Batches of rows in memory end at about this size. */
#define TX_BATCH_BYTES (1024 * 1024)

typedef struct TxBatchPool
{
	MemoryContext context;
	TxSchema *schema;
	int nlive;
	int64 ncreated;
	bool abandoned;

	/* Takes over the last reference to a batch that awaits its slice. */
	void (*finished)(void *arg, TxBatch *batch);
	void *finished_arg;
} TxBatchPool;

typedef enum TxSkipState
{
	TX_SKIP_UNKNOWN,
	TX_SKIP_NO,
	TX_SKIP_YES
} TxSkipState;

typedef struct TxBatchState
{
	TxBatchPool *pool;
	int refcount;
	uint8 flags;			   /* TX_FILE_* */
	uint8 skip;				   /* what the spec's skip_group said */
	uint8 skip_patched;		   /* and its skip_patched */
	const TxMergeSource *from; /* NULL for folded or layered rows */
	const TxFile *file;
	int32 *indexes;	   /* of a run's records */
	TxRow *rows;	   /* a run's, once unpacked */
	TxOrigin *origins; /* of folded rows */
	int capacity;
	size_t bytes;

	const TxVector **columns;	/* by TX_COLUMN_INDEX */
	struct TxColumnPart *parts; /* likewise, for those decoded only in part */
	const Datum *record_flags;
	uint64 *survivors; /* a bit for each live row found so far, or NULL */
	bool awaits_slice;
	struct TxPacking *packing; /* once its rows have been swapped about */

	struct TxLayered *layered; /* of layered rows */
	int nborrowers;			   /* batches of those, which keep it alive but not from its slice */
	uint8 lent_as;			   /* belongs to layered.c */

	uint16 source_number; /* belongs to regroup.c */
} TxBatchState;

/* In a child of the current memory context. */
extern TxBatchPool *tx_pool_create(TxSchema *schema);

/* Ends the pool as soon as it has no batches. */
extern void tx_pool_abandon(TxBatchPool *pool);

/* Each comes with one reference. */
extern TxBatch *tx_batch_create(TxBatchPool *pool, const TxMergeSource *from, int capacity);
extern TxBatch *tx_batch_of_group(TxBatchPool *pool, const TxMergeSource *from, const TxFile *file,
								  TxFileReader *reader, int group);
extern TxBatch *tx_batch_for_records(TxBatchPool *pool, const TxMergeSource *from, int capacity);

/* Ends a borrowing. */
extern void tx_batch_give_back(TxBatch *batch);

/* Whether all of the column has been decoded. */
extern bool tx_batch_has_column(const TxBatch *batch, AttrNumber attno);

/* Moves a group's `count` survivors to its front, if that pays.  Only borrowers may be reading it.
 */
extern bool tx_batch_pack(TxBatch *batch, int count);

/* Rows are added before any is read. */
extern void tx_batch_add_record(TxBatch *batch, int index);

static inline bool
tx_batch_is_full(const TxBatch *batch)
{
	return batch->nrows == batch->state->capacity || batch->state->bytes >= TX_BATCH_BYTES;
}

/* The record that lies at a place in a batch of a run. */
static inline const TxRecord *
tx_batch_record(const TxBatch *batch, int index)
{
	return batch->state->from->run->records[batch->state->indexes[index]];
}

/* These read a record's hidden columns, and decode no more than they must. */

extern const bytea *tx_batch_detail(TxBatch *batch, int index);
extern TxVersion tx_batch_version(TxBatch *batch, int index);
extern TimestampTz tx_batch_commit_time(TxBatch *batch, int index); /* see remembered.h */
extern const Datum *tx_batch_decode_flags(TxBatch *batch);

/* Sets the bits of a row group's records that have this flag. */
extern void tx_batch_find_flag(TxBatch *batch, uint8 flag, uint64 *bits);

static inline uint8
tx_batch_flags(TxBatch *batch, int index)
{
	const TxBatchState *state = batch->state;

	if (state->record_flags != NULL)
		return state->record_flags[index];
	if ((state->flags & TX_FILE_NO_DELETES) && (state->flags & TX_FILE_NO_PARTIALS))
		return 0;
	if (batch->file == NULL)
		return tx_batch_record(batch, index)->flags;
	return tx_batch_decode_flags(batch)[index];
}

/*
 * Fills in the folder's columns of a record and its hidden ones, and leaves the others.  Values
 * live as long as both the batch and the current memory context.
 */
extern void tx_batch_read(TxBatch *batch, int index, const TxFolder *folder, TxRow *row);
extern void tx_batch_read_value(TxBatch *batch, int index, AttrNumber attno, TxRow *row);

/* As much of a record as tx_remembered_contest() needs. */
extern TxRecordTime tx_batch_read_rival(TxBatch *batch, int index, TxRow *record);

#endif
