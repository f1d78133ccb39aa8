/*
 * update_record.h
 *	  Spares an UPDATE writing large values that it did not change.
 */
#ifndef TX_UPDATE_RECORD_H
#define TX_UPDATE_RECORD_H

#include "access/tid.h"

/*
 * The record that turns a locked key's newest row into `row`: that row itself, or a PARTIAL one.
 * With no `old` it is the row itself, and then the row's unread values are read.  Allocates in the
 * current memory context.
 */
extern TxRow tx_update_record(Relation rel, const TxNamedRow *old, TxRow *row, TxUnread *unread);

#endif
