/*
 * unsynced.h
 *	  The files that redo has written, until it must sync them.
 *
 * Recovery starts again from a checkpoint, and checkpoints do not know these files.  So they are
 * synced before redo gets to the next checkpoint record, and when it ends.
 */
#ifndef TX_UNSYNCED_H
#define TX_UNSYNCED_H

/* In the startup process, around redo. */
extern void tx_unsynced_begin(void);
extern void tx_unsynced_end(void);

extern void tx_unsynced_add(const char *path);

#endif
