/*
 * cache.h
 *	  This process's cache of checked parts of files, within txtable.read_cache.
 *
 * Files never change and their numbers are never reused, so nothing needs to be invalidated.
 * A block that is not pinned lasts until the next call of tx_cache_allocate() or tx_cache_unpin().
 */
#ifndef TX_CACHE_H
#define TX_CACHE_H

#include "lib/ilist.h"

typedef struct TxBlockId
{
	uint64 file_number;
	uint64 offset;
} TxBlockId;

typedef struct TxBlock
{
	dlist_node node; /* in the queue for eviction, unless pinned */
	TxBlockId id;
	size_t size;
	int32 pins;
	int32 reprieves;				  /* times that it will be passed over for eviction */
	char data[FLEXIBLE_ARRAY_MEMBER]; /* MAXALIGNed, with slack */
} TxBlock;

extern TxBlock *tx_cache_find(TxBlockId id);

/*
 * Whether a block is worth keeping.  A full cache takes only those that were asked for twice in a
 * short while, so that reads at random from a large table do not pay for churning it.
 */
extern bool tx_cache_wants(TxBlockId id, size_t size);

/* Allocate, fill, insert.  A block that is not inserted, after an error say, is freed in time. */
extern TxBlock *tx_cache_allocate(size_t size);
extern void tx_cache_insert(TxBlock *block, TxBlockId id);

extern void tx_cache_pin(TxBlock *block);
extern void tx_cache_unpin(TxBlock *block);

extern void tx_cache_init(void);

#endif
