/*
 * slot.h
 *	  The slot type of txtable tables: a virtual slot that can answer core's questions about xmin.
 */
#ifndef TX_SLOT_H
#define TX_SLOT_H

#include "access/sysattr.h"
#include "executor/tuptable.h"

#include "format/schema.h"
#include "merge/unread.h"

extern const TupleTableSlotOps *tx_slot_ops(void);

/* Copies the row into the slot.  `own`: this transaction wrote it. */
extern void tx_slot_store(TupleTableSlot *slot, Relation rel, const TxRow *row, ItemPointer tid,
						  bool own);

/* After that, in a slot of this type: adds lazy values, which materializing leaves as they are. */
extern void tx_slot_make_lazy(TupleTableSlot *slot, Relation rel, const TxUnread *unread);
extern bool tx_slot_is_lazy_row(TupleTableSlot *slot, ItemPointer tid);

/* The slot's values, detoasted into the current memory context where need be. */
extern void tx_slot_to_row(TupleTableSlot *slot, TxRow *row);

/* Gives a slot of any kind a copy of the row, whose values may be the slot's own. */
extern void tx_slot_replace_row(TupleTableSlot *slot, const TxRow *row);

/* The same for an UPDATE, whose new row may keep unread values of the old one unread. */
extern void tx_slot_to_new_row(TupleTableSlot *slot, const TxUnread *of_old_row, TxRow *row,
							   TxUnread *unread);

/* xmin, cmin, xmax and cmax, which have consecutive numbers. */
static inline bool
tx_lacks_system_column(int attno)
{
	return attno >= MaxCommandIdAttributeNumber && attno <= MinTransactionIdAttributeNumber;
}

/* Raises 0A000. */
extern void tx_refuse_system_column(Oid relid) __attribute__((noreturn));

#endif
