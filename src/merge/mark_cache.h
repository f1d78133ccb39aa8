/*
 * mark_cache.h
 *	  Marks (marks.h) and gaps (gaps.h) in shared memory, within txtable.merge_cache.
 *
 * An entry says which writes it covers, and stays true of those for ever, so nothing needs to be
 * invalidated.  Entries that have not been used of late make way for new ones.
 */
#ifndef TX_MARK_CACHE_H
#define TX_MARK_CACHE_H

#include "storage/storage.h"

/* It has no padding. */
typedef struct TxMarksName
{
	uint64 storage;
	uint64 file;
	int64 first_group; /* negative for a gap, whose other fields gaps.c uses as it likes */
	TxVersion start;   /* records up to this version are left out of account */
	uint64 writer;	   /* for a transaction's own writes, its xid; else zero */
	int64 variant;	   /* tells apart entries that would otherwise replace each other */
} TxMarksName;

extern bool tx_mark_cache_enabled(void);

/* In bytes: all of it, and about how much is free. */
extern size_t tx_mark_cache_size(void);
extern size_t tx_mark_cache_room(void);

typedef struct TxCachedMarks
{
	char *data; /* NULL if there is no such entry */
	size_t size;
	uint64 stamp; /* no other contents of any entry have it */
} TxCachedMarks;

/* These are about the present database.  The entry is copied to the current memory context. */
extern TxCachedMarks tx_mark_cache_get(const TxMarksName *name);

/* Replaces any entry of that name.  Does nothing if it would push out too many others. */
extern void tx_mark_cache_put(const TxMarksName *name, const char *data, size_t size);

/* Adds to the end of an entry.  False if that has changed or gone since it had this stamp. */
extern bool tx_mark_cache_append(const TxMarksName *name, uint64 stamp, const char *data,
								 size_t size);

extern void tx_mark_cache_init(void);
extern void tx_mark_cache_shmem_request(void);
extern void tx_mark_cache_shmem_startup(void);

#endif
