/*
 * spill_file.h
 *	  A temporary file that is written at its end, and then read at any place.
 *
 * A BufFile moves 8 kB with each system call.  Large aligned writes let the kernel cache the file
 * in large pages, which makes writing, reading and removing it several times cheaper.
 */
#ifndef TX_SPILL_FILE_H
#define TX_SPILL_FILE_H

#include "storage/fileset.h"

typedef struct TxSpillFile TxSpillFile;

/*
 * These allocate in the current memory context.  With no set the file is private, and goes when it
 * is closed.  About `buffer_bytes` of memory gather what is appended.
 */
extern TxSpillFile *tx_spill_file_create(FileSet *set, int number, Size buffer_bytes);
extern TxSpillFile *tx_spill_file_open(FileSet *set, int number);

/* MAXALIGNed room, to be filled before the next call.  Sets the place in the file. */
extern void *tx_spill_file_append(TxSpillFile *file, Size size, uint64 *place);

/* Ends writing.  Any process may then open and read it. */
extern void tx_spill_file_finish(TxSpillFile *file);

extern void tx_spill_file_read(TxSpillFile *file, uint64 place, Size size, char *to);
extern void tx_spill_file_close(TxSpillFile *file);

#endif
