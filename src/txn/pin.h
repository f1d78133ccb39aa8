/*
 * pin.h
 *	  Tells when no running query can need a garbage file any more.
 *
 * Before it first reads a manifest, a transaction notes the time on a shared clock.  A file that
 * was already garbage at a later tick is safe from transactions that noted that tick or a later.
 * Replay on a standby cannot go by that clock, and has storage/hot_standby.h instead.
 */
#ifndef TX_PIN_H
#define TX_PIN_H

#include "utils/rel.h"

/* Views do this themselves.  Lasts to the end of the transaction. */
extern void tx_pin_files(void);
extern bool tx_files_are_pinned(void);

/* Call after reading the manifest; the result is the clock of all garbage seen in it. */
extern uint64 tx_pin_clock_advance(void);

/* Any other tick is from another server or another run, and says nothing about our readers. */
extern bool tx_pin_clock_has_shown(uint64 tick);

/* Garbage of this table whose clock is at most the result can go, as far as this server cares. */
extern uint64 tx_pin_horizon(Relation rel);

/* Garbage whose xid is below the result can go, as far as standbys' feedback cares. */
extern uint64 tx_pin_standby_horizon(void);

/* At the end of the transaction. */
extern void tx_unpin_files(void);

extern void tx_pin_shmem_request(void);
extern void tx_pin_shmem_startup(void);

#endif
