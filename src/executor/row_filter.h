/*
 * row_filter.h
 *	  Runs any clause on the rows of a slice, through the server's expression machinery.
 *
 * Only the clause's own columns are decoded, and it sees no value but those of the slice's rows.
 */
#ifndef TX_ROW_FILTER_H
#define TX_ROW_FILTER_H

#include "nodes/execnodes.h"

#include "merge/reader.h"

typedef struct TxRowFilter TxRowFilter;

/*
 * `qual` is the compiled form of `clauses`.  If they are `immutable` and read one column, they run
 * once for each dictionary entry, however many row groups share the dictionary.
 */
extern TxRowFilter *tx_row_filter_create(ScanState *scan, List *clauses, ExprState *qual,
										 bool immutable);

/* As tx_vector_filter_apply().  The view gives TIDs, if the clauses read them. */
extern bool tx_row_filter_apply(TxRowFilter *filter, TxView *view, TxSlice *slice);

extern bool tx_row_filter_test(TxRowFilter *filter, TxView *view, const TxRow *row,
							   const TxOrigin *origin);

#endif
