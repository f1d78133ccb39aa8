/*
 * keep_history.h
 *	  The rewrites by ALTER TABLE that keep a table's history, tags and streams.
 */
#ifndef TX_KEEP_HISTORY_H
#define TX_KEEP_HISTORY_H

#include "ddl/command.h"

/*
 * The server is about to copy the old table's rows to the transient one, which has been readied for
 * them.  If the statement only widens types, the stored records will be copied instead, and the
 * touch loses TX_TOUCH_REWRITTEN.  False if that is out of the question.
 */
extern bool tx_try_keeping_history(TxCommand *command, TxTouch *touch, Relation old,
								   Relation transient);

/* At the end of a statement: rewrites the table to this layout, if no version would read otherwise.
 */
extern void tx_change_layout_if_harmless(Relation rel, const TxLayout *layout);

/* Whether that is what makes a transient table just now. */
extern bool tx_is_changing_layout(void);

#endif
