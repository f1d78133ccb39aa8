/*
 * deleting_row.h
 *	  Inserted rows that delete their key, since their delete_column is true.
 */
#ifndef TX_DELETING_ROW_H
#define TX_DELETING_ROW_H

#include "access/insertplan.h"

static inline bool
tx_row_deletes(const TxInsertPlan *plan, TupleTableSlot *slot)
{
	bool isnull;

	return unlikely(plan->delete_column != InvalidAttrNumber) &&
		   DatumGetBool(slot_getattr(slot, plan->delete_column, &isnull)) && !isnull;
}

/* Whether writing one may raise an error that belongs to that row. */
extern bool tx_deleting_rows_may_fail(const TxInsertPlan *plan, Relation rel);

extern void tx_write_deleting_row(TxInsertPlan *plan, Relation rel, TupleTableSlot *slot,
								  CommandId command);

#endif
