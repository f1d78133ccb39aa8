/*
 * chunk_cache.h
 *	  Large footers, and the chunks and filters that single rows are read from, in shared memory:
 *	  txtable.chunk_cache.
 *
 * They are checked and inflated once, and every process then uses them in place.  As in cache.h,
 * nothing needs to be invalidated.  Finding takes no lock.
 */
#ifndef TX_CHUNK_CACHE_H
#define TX_CHUNK_CACHE_H

#include "format/bytes.h"
#include "format/cache.h"

extern bool tx_chunk_cache_enabled(void);

/* The bytes have slack, and last until the next call of this or of tx_chunk_cache_release(). */
extern bool tx_chunk_cache_find(TxBlockId id, TxBytes *bytes);
extern void tx_chunk_cache_release(void);

/* Keeps a block for longer.  It starts as zeros, and must not move while it holds one. */
typedef struct TxChunkPin
{
	struct TxChunkSlot *slot;
	dlist_node node;
} TxChunkPin;

/* The bytes are MAXALIGNed; NULL if the cache lacks them.  Unpinning an empty pin does nothing. */
extern const char *tx_chunk_cache_pin(TxBlockId id, TxChunkPin *pin);
extern void tx_chunk_cache_unpin(TxChunkPin *pin);

/*
 * Hints that a row's value will be read from a chunk, which starts with a bitmap of NULLs of this
 * size.  The second stage needs the first to have landed.
 */
extern void tx_chunk_cache_prefetch_slot(TxBlockId id);
extern void tx_chunk_cache_prefetch_bytes(TxBlockId id, int bitmap_size, int row, int nrows);

/* Copies the bytes, or does nothing.  A full cache takes only a few of those that are cheap to
 * read. */
extern void tx_chunk_cache_offer(TxBlockId id, const char *data, size_t size, bool costly);

extern void tx_chunk_cache_init(void);
extern void tx_chunk_cache_shmem_request(void);
extern void tx_chunk_cache_shmem_startup(void);

#endif
