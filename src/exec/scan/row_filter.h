/*
 * row_filter.h
 *	  Runs the clauses that the expression engine does not take, or a single row's, through the
 * server's expression machinery.
 *
 * Only the clause's own columns are decoded, and it sees no value but those of the slice's rows.
 */
#ifndef TX_ROW_FILTER_H
#define TX_ROW_FILTER_H

#include "nodes/execnodes.h"

#include "merge/reader.h"

typedef struct TxRowFilter TxRowFilter;

/* `qual` is the compiled form of `clauses`. */
extern TxRowFilter *tx_row_filter_create(ScanState *scan, List *clauses, ExprState *qual);

/*
 * Narrows the slice to the rows that pass, and returns false if none does.  Its list of rows lasts
 * until the next call.  The view gives TIDs, if the clauses read them. */
extern bool tx_row_filter_apply(TxRowFilter *filter, TxView *view, TxSlice *slice);

extern bool tx_row_filter_test(TxRowFilter *filter, TxView *view, const TxRow *row,
							   const TxOrigin *origin);

#endif
