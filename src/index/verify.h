/*
 * verify.h
 *	  Checks that an index's tree has just the entries of its table's rows.
 */
#ifndef TX_INDEX_VERIFY_H
#define TX_INDEX_VERIFY_H

#include "txn/tree.h"

/* As of the commits so far.  Returns what is wrong, or NULL. */
extern char *tx_index_verify(Relation rel, Relation index);

#endif
