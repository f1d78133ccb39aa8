/*
 * partials.h
 *	  Finds out whether a pass under marks can do without merging its PARTIAL records.
 */
#ifndef TX_PARTIALS_H
#define TX_PARTIALS_H

#include "merge/marks.h"
#include "merge/resolve.h"

/* The answer does not depend on what the cache holds. */
extern TxPartialsUse tx_choose_partials_use(TxView *view, const TxReadSpec *spec,
											const List *sources, TxMarker *marker,
											TxResolver *resolver);

#endif
