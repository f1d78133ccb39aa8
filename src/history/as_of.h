/*
 * as_of.h
 *	  The txtable.as_of setting, under which every table reads as it was at some time.
 */
#ifndef TX_AS_OF_H
#define TX_AS_OF_H

#include "utils/snapshot.h"

#include "txn/table.h"

typedef enum TxAsOfState
{
	TX_AS_OF_NEVER_SET,
	TX_AS_OF_SET,
	TX_AS_OF_RESET
} TxAsOfState;

extern TxAsOfState tx_as_of_state;

static inline bool
tx_as_of_is_set(void)
{
	return tx_as_of_state == TX_AS_OF_SET;
}

/* In this process. */
static inline bool
tx_as_of_was_ever_set(void)
{
	return tx_as_of_state != TX_AS_OF_NEVER_SET;
}

/* tx_view_of_snapshot(), or the view at the time that the setting names. */
extern TxView *tx_view_for_query(Relation rel, Snapshot snapshot);

/* Set while a command runs that must see the present; tx_view_for_query() then refuses the past. */
extern bool tx_as_of_needs_present;

/* Raises an error if txtable.as_of is set. */
extern void tx_as_of_refuse_write(Relation rel);

extern void tx_as_of_init(void);

#endif
