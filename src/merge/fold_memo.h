/*
 * fold_memo.h
 *	  Remembers what long chains of a transaction's own PARTIAL records come to.
 *
 * Otherwise a loop that upserts a key and reads it back would fold the whole chain each time.  The
 * memos belong to the write set's buffer, and together keep to work_mem.
 */
#ifndef TX_FOLD_MEMO_H
#define TX_FOLD_MEMO_H

#include "merge/fold.h"
#include "merge/unread.h"

/* A shorter chain is folded about as soon as its memo is made. */
#define TX_MIN_MEMO_CHAIN 32

typedef struct TxFoldMemo
{
	int index;		   /* in the buffer, of the last record that went into it */
	CommandId command; /* a view from this command on sees all of those */
	uint64 footing; /* stands for the committed records that did; zero if none had to be sought */
	int32 folded;	/* as in TxOrigin */
	TxRow row;
	TxUnread unread;
	bool all_columns;
	Bitmapset *columns;
} TxFoldMemo;

/* One whose own records the view sees, in the folder's columns; or NULL.  The key is unchecked. */
extern const TxFoldMemo *tx_fold_memo_find(const TxView *view, const TxFolder *folder, uint64 hash);

/* Of the folder's row.  The memo's own row and columns are ignored. */
extern void tx_fold_memo_keep(const TxView *view, const TxFolder *folder, uint64 hash,
							  const TxFoldMemo *memo);

#endif
