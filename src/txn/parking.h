/*
 * parking.h
 *	  Records that wait in the transaction's one temporary file, to make room in memory.
 *
 * A load over many tables leaves each too few records for delta files of a useful size.  Parked
 * records cost no file of their own, no sync and no WAL, but cannot be read where they are.
 */
#ifndef TX_PARKING_H
#define TX_PARKING_H

#include "merge/memrun.h"

/* All zeros is empty. */
typedef struct TxParked
{
	int count;	  /* may be lowered, to forget the newest */
	size_t bytes; /* that they took in memory */
	List *pieces; /* private */
} TxParked;

/* Appends the run's records, dead ones too.  An error leaves those parked before as they were. */
extern void tx_park(TxParked *parked, const TxMemRun *run);

/* A new run of the parked records, followed by copies of the newer ones. */
extern TxMemRun *tx_parked_read(const TxParked *parked, const TxMemRun *newer,
								MemoryContext parent);

extern void tx_parked_clear(TxParked *parked);
extern void tx_parking_end_transaction(void);

#endif
