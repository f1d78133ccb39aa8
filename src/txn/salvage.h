/*
 * salvage.h
 *	  The txtable.skip_files setting, with which a superuser reads around damaged files.
 */
#ifndef TX_SALVAGE_H
#define TX_SALVAGE_H

#include "txn/table.h"

/* Takes the listed files out of the view, with a warning.  Refuses if the table is being written.
 */
extern void tx_salvage_view(Relation rel, TxView *view);

extern void tx_salvage_init(void);

#endif
