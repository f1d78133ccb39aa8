/*
 * scanner.h
 *	  A scanner: the rows of a table that pass a scan's conditions, by slices.
 *
 * It is the inside of a scan node.  Operators read that node through exec/intake.h; this is for
 * those that steer it.  A parallel-aware scan hands each process a share
 * of the rows.  Any other gives each process all of them, and the consumer may divide the work
 * itself with tx_scanner_restrict().
 */
#ifndef TX_SCANNER_H
#define TX_SCANNER_H

#include "nodes/execnodes.h"

#include "merge/reader.h"

typedef struct TxScanner TxScanner;

/* NULL if the node is not a txtable scan. */
extern TxScanner *tx_scanner_of(PlanState *node);

/* A column in which at least the slice's rows are valid. */
static inline const TxVector *
tx_slice_column(const TxSlice *slice, AttrNumber attno)
{
	if (slice->rows == NULL)
		return tx_batch_column(slice->batch, attno);
	return tx_batch_column_rows(slice->batch, attno, slice->rows, slice->count);
}

/* A share of a table.  The bounds' keys must last while it is read. */
typedef struct TxPart
{
	int bucket; /* or TX_ALL_BUCKETS */
	TxKeyBound lower;
	TxKeyBound upper;
} TxPart;

/*
 * Starts again, for slices or for rows, and reads only this part until the next restriction,
 * across rescans too.  Cheap, like a rescan with no changed parameter.  Not for a parallel-aware
 * scan.
 */
extern void tx_scanner_restrict(TxScanner *scanner, const TxPart *part);

/* False if the conditions rule out every row of the bucket.  Evaluates parameters. */
extern bool tx_scanner_needs_bucket(TxScanner *scanner, int bucket);

/* What the scanner reads; for tx_reader_split().  Valid until a rescan.  Not under plain EXPLAIN.
 */
extern TxView *tx_scanner_view(TxScanner *scanner);

#endif
