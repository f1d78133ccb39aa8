/*
 * groups.h
 *	  Makes NULL, in a plain INSERT's row, the version groups whose version it does not give.
 *
 * Core has checked the row as it was proposed, with its defaults.  If this changes the row, those
 * checks no longer hold for it.
 */
#ifndef TX_GROUPS_H
#define TX_GROUPS_H

#include "access/insertplan.h"

/*
 * For a record that is to be written blindly.  False if a constraint may care about the change: it
 * must hold only if the key is new, which takes a lock to know.
 */
extern bool tx_groups_clear_record(const TxInsertPlan *plan, Relation rel, TxRow *row);

/*
 * For a key that is not live.  Returns whether the slot's row changed; then its domains have been
 * checked, and the caller sees to generated columns and constraints, and then to the policies.
 */
extern bool tx_groups_clear_new_row(const TxInsertPlan *plan, Relation rel, TupleTableSlot *slot);
extern void tx_groups_check_policies(Relation rel, TupleTableSlot *slot);

/* The columns of groups in which a constraint of the table or a domain may refuse NULL. */
extern Bitmapset *tx_groups_constrained_columns(Relation rel);

#endif
