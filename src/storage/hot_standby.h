/*
 * hot_standby.h
 *	  Tells a standby's replay which transactions may need the files that it is about to remove.
 *
 * Each transaction notes in shared memory which storages' logs it has read, and how far.  One that
 * reads a log only after a file has become garbage never hears of the file: it finds its rows
 * elsewhere, or is told that its snapshot's versions have expired.
 */
#ifndef TX_HOT_STANDBY_H
#define TX_HOT_STANDBY_H

#include "storage/storage.h"

/* Before a transaction first reads a manifest for the sake of its files, and at its end. */
extern void tx_standby_begin_notes(void);
extern void tx_standby_end_notes(void);

/* With the metapage locked, so that replay sees the note before it can change the manifest. */
extern void tx_standby_note_read(uint64 storage_id, uint64 log_end, TxVersion last_version);

/* Bounds the states of the log in which a file was in use.  Stored in WAL. */
typedef struct TxFileLife
{
	TxVersion version; /* not before this was handed out */
	uint64 log_offset; /* not once the log had reached this */
} TxFileLife;

typedef struct TxRemoval
{
	TxStorage storage;
	uint64 xid; /* a snapshot whose xmin is later was taken after the files became garbage */

	/* Release 1.0's records lack these, so any reader of the storage may need their files. */
	Oid relid;
	int nlives;
	TxFileLife *lives;
} TxRemoval;

/* In the startup process: waits for those transactions, and cancels them as the settings say. */
extern void tx_standby_resolve_conflict(const TxRemoval *removal);

extern void tx_standby_shmem_request(void);
extern void tx_standby_shmem_startup(void);

#endif
