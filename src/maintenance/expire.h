/*
 * expire.h
 *	  Lets go of history past the retention, and of the files that nobody needs.
 *
 * It takes three steps, each safe without the next: move the oldest version forward; drop from
 * each bucket what no kept version or tag needs, which makes it garbage; and unlink the garbage
 * that no running query can still read.  Nothing is written unless something changes.
 */
#ifndef TX_EXPIRE_H
#define TX_EXPIRE_H

#include "maintenance/job.h"

/* Also settles the tags of transactions that have ended.  Only flushed versions can expire. */
extern void tx_expire(TxJob *job);

/* The first step alone. */
extern void tx_advance_versions(TxJob *job);

/* The last step alone, for the inputs that merging has replaced. */
extern void tx_collect_garbage(TxJob *job);

/* For any 64-bit xid, however old.  One not yet assigned is from before a crash. */
extern bool tx_xid_has_ended(uint64 xid);

#endif
