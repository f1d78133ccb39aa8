/*
 * narrowing.h
 *	  Finds the ranges of keys outside which no row can pass a read's sieves.
 *
 * Where PARTIAL records are merged, no row group may go unread for its own statistics: a newer
 * record may give its rows other values.  But unless the engine computes a column, a row has the
 * value of one of its key's records.  So a key of which no record passes need not be merged.
 */
#ifndef TX_NARROWING_H
#define TX_NARROWING_H

#include "merge/pass.h"

/*
 * Specs that stand for this one in a read of one bucket, in the current memory context.  There may
 * be none.  False if there is too little to gain.
 */
extern bool tx_narrow_read(TxView *view, const TxReadSpec *spec, const TxPassInput *input,
						   List **narrowed);

#endif
