/*
 * update_record.h
 *	  Spares an UPDATE writing large values that it did not change.
 */
#ifndef TX_UPDATE_RECORD_H
#define TX_UPDATE_RECORD_H

#include "access/tid.h"

/*
 * The record that turns a locked key's newest row into `row`: that row itself, or a PARTIAL one.
 * Allocates in the current memory context.
 */
extern TxRow tx_update_record(const TxSchema *schema, const TxNamedRow *old, const TxRow *row);

#endif
