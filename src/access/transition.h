/*
 * transition.h
 *	  Makes a partitioned table's transition tables take the merged row of an upsert.
 */
#ifndef TX_TRANSITION_H
#define TX_TRANSITION_H

#include "access/insertplan.h"

/* As the executor starts a ModifyTable node. */
extern void tx_transition_watch_source(TxStatement *statement);

/* The slot has the merged row, in the columns of the table that stores it. */
extern void tx_transition_use_merged(TxInsertPlan *plan, TupleTableSlot *slot);

#endif
