/*
 * tid.h
 *	  TIDs: names for rows, which hold in this backend for one transaction.
 *
 * A row that is exactly one record of a file is named by its place.  Any other row is copied to a
 * spool, and named by its place there.  In one view a row always gets the same TID.
 */
#ifndef TX_TID_H
#define TX_TID_H

#include "storage/itemptr.h"

#include "merge/batch.h"
#include "merge/unread.h"
#include "txn/table.h"

/* A row that is not one record of a file must have all columns. */
extern void tx_tid_of_batch_row(TxView *view, TxBatch *batch, int index, ItemPointer tid);
extern void tx_tid_of_row(TxView *view, const TxRow *row, const TxOrigin *origin, ItemPointer tid);

/* The file's record that a TID from one of those names, or NULL if its row is in the spool. */
extern const TxFile *tx_tid_place(ItemPointer tid, int64 *position);

/* For a new row that no one will fetch.  It is well formed, and names nothing. */
extern void tx_tid_unused(ItemPointer tid);

typedef struct TxNamedRow
{
	TxRow row;
	bool own;		   /* this transaction wrote it */
	bool latest;	   /* from tx_tid_of_latest_row(); otherwise a snapshot saw it */
	bool deletes;	   /* it was inserted only to delete its key, and is never stored */
	TxVersion known;   /* it follows all versions up to this; zero unless latest */
	CommandId command; /* own writes from this command on came after it */
	int32 folded;	   /* as in TxOrigin; the greatest number if that is unknown */
	TxUnread unread;
} TxNamedRow;

/* A row that was read or written under its key's lock. */
extern void tx_tid_of_latest_row(const TxTable *table, const TxNamedRow *named, ItemPointer tid);

/* Lives until the next call.  Raises 0A000 for a TID that this transaction did not hand out. */
extern const TxNamedRow *tx_tid_fetch(Relation rel, ItemPointer tid);

/* The same, but the row may have unread values. */
extern const TxNamedRow *tx_tid_fetch_small(Relation rel, ItemPointer tid);

/* Opens the file of such values.  The reader lasts until the next call of anything here. */
extern TxFileReader *tx_tid_open_file(Relation rel, const TxFile *file);

/* As tx_tid_fetch(), but the row may lack the columns that are not in the key, or in `also`. */
extern const TxNamedRow *tx_tid_fetch_key(Relation rel, ItemPointer tid, const Bitmapset *also);

/* Spares that call from reading the key of a row that was just found by it.  Counts as a call. */
extern void tx_tid_offer_key(const TxView *view, const TxOrigin *origin, const Datum *key);

/* Whether this transaction handed the TID out, but not for the relation's present storage. */
extern bool tx_tid_is_of_other_storage(Relation rel, ItemPointer tid);

extern void tx_tids_end_transaction(void);

#endif
