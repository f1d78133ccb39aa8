/*
 * change_rows.h
 *	  The result of the functions that return changes: as the caller may see them, row by row.
 */
#ifndef TX_CHANGE_ROWS_H
#define TX_CHANGE_ROWS_H

#include "fmgr.h"
#include "utils/relcache.h"

#include "storage/storage.h"

/* What versions (after, upto] did to the table or to one partition, which is locked. */
typedef struct TxChangeSpan
{
	Oid relid;
	TxVersion after;
	TxVersion upto;
	bool initial; /* the rows at `after` come first, as inserts */

	/* If set, called at the end with the rows that the span and its sequels gave; may make it a
	 * sequel. */
	bool (*go_on)(struct TxChangeSpan *span, int64 rows);

	/* If set, called before each row is returned. */
	void (*before_row)(struct TxChangeSpan *span);
} TxChangeSpan;

/* Runs once, in memory that lasts, with the privileges checked.  Returns TxChangeSpans. */
typedef List *(*TxSpanFinder)(FunctionCallInfo fcinfo, Relation rel);

/* The body of a function that is called as f(NULL::t, ...). */
extern Datum tx_return_changes(FunctionCallInfo fcinfo, TxSpanFinder find_spans);

/* The OIDs of the table or of its partitions, locked.  Refuses any that is not txtable. */
extern List *tx_lock_all_members(Relation rel);

#endif
