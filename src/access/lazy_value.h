/*
 * lazy_value.h
 *	  Datums that stand for unread values, as TOAST pointers do on heap.
 *
 * The old row of an UPDATE, or of a subscription's change, has them, and passes those that it does
 * not set on to the new one.  They are read-only expanded objects, so whatever does look at one,
 * say a trigger or a constraint, reads it by detoasting it.
 */
#ifndef TX_LAZY_VALUE_H
#define TX_LAZY_VALUE_H

#include "executor/tuptable.h"
#include "utils/relcache.h"

#include "merge/unread.h"

/* Whether it is the running statement's slot for the rows that it is about to update. */
extern bool tx_slot_takes_lazy_values(const TupleTableSlot *slot);

/* Puts them in such a slot.  They last until the statement does that again. */
extern void tx_slot_add_lazy_values(TupleTableSlot *slot, Relation rel, const TxUnread *unread);

/*
 * Whether a subscription itself is writing, and not a statement of some trigger.  Then nearly every
 * value of a row that is found is about to be replaced by the publisher's.
 */
extern bool tx_is_applying(void);

/* Puts them in such a row's slot.  They last as long as the slot's memory. */
extern void tx_slot_keep_lazy_values(TupleTableSlot *slot, Relation rel, const TxUnread *unread);

/* Whether the running statement has made any. */
extern bool tx_have_lazy_values(void);

/* The Datum is a varlena. */
extern bool tx_value_is_lazy(Datum value);

/* Lists those of a row's unread values that the slot still has in their places. */
extern void tx_slot_find_lazy_values(const TupleTableSlot *slot, const TxUnread *unread,
									 TxUnread *found);

#endif
