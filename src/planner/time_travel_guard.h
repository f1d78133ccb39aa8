/*
 * time_travel_guard.h
 *	  Keeps txtable.as_of from deciding anything about the present.
 *
 * Foreign key checks, the validation of constraints and table rewrites all read with ordinary
 * scans.  Shown the past, they would let bad rows in or lose good ones, so they are refused.
 */
#ifndef TX_TIME_TRAVEL_GUARD_H
#define TX_TIME_TRAVEL_GUARD_H

extern void tx_time_travel_guard_init(void);

#endif
