/*
 * afresh.h
 *	  Tells users what they lose when a command starts a table's history afresh.
 */
#ifndef TX_AFRESH_H
#define TX_AFRESH_H

#include "utils/relcache.h"

/* While the table still has its old storage.  Silent if it has no tag and no stream to lose. */
extern void tx_warn_of_fresh_start(Relation rel);

#endif
