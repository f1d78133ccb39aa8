/*
 * resolve.h
 *	  Turns the records of each key, oldest first, into its live row or none.
 */
#ifndef TX_RESOLVE_H
#define TX_RESOLVE_H

#include "merge/engine.h"
#include "merge/merger.h"
#include "merge/pairs.h"
#include "merge/slices.h"

typedef struct TxResolver TxResolver;

/*
 * Lives in the current memory context.  With changes_only, the records are just those above an
 * incremental view's written_after, and the row under a PARTIAL one is looked up.
 */
extern TxResolver *tx_resolver_create(TxView *view, TxSlices *slices, bool changes_only);

/* Adds to the slices whatever rows these records settle. */
extern void tx_resolve(TxResolver *resolver, const TxRecords *records);
extern void tx_resolve_pairs(TxResolver *resolver, const TxPairs *pairs);

/* Whether all records of a key are alike in what the read wants. */
extern bool tx_resolver_wants_no_values(TxResolver *resolver);

/* Whether any PARTIAL record with this mask leaves a live row as it is, in what the read wants. */
extern bool tx_resolver_ignores(TxResolver *resolver, const bytea *mask);

#endif
