/*
 * as_of.h
 *	  Which versions users may read, and the txtable.as_of setting.
 */
#ifndef TX_AS_OF_H
#define TX_AS_OF_H

#include "txn/table.h"

extern bool tx_as_of_is_set(void);

/* The version that txtable.as_of names, checked to be readable.  Refreshes the table. */
extern TxVersion tx_as_of_version(Relation rel);

/* Raises an error if txtable.as_of is set. */
extern void tx_as_of_refuse_write(Relation rel);

extern void tx_as_of_init(void);

#endif
