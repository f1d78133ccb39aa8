/*
 * cache.h
 *	  This process's cache of checked parts of files, within its budget.
 *
 * Files never change and their numbers are never reused, so nothing needs to be invalidated.
 * A block that is not pinned lasts until room is next made in the budget, as tx_cache_allocate()
 * and tx_cache_unpin() do.
 */
#ifndef TX_CACHE_H
#define TX_CACHE_H

#include "support/budget.h"

typedef struct TxBlockId
{
	uint64 file_number;
	uint64 offset;
} TxBlockId;

typedef struct TxBlock
{
	TxKept kept;
	TxBlockId id;
	size_t size;
	int64 pins;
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
extern void tx_cache_abandon(TxBlock *block);

extern void tx_cache_pin(TxBlock *block);
extern void tx_cache_unpin(TxBlock *block);

extern void tx_cache_init(void);

#endif
