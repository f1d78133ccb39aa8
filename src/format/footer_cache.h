/*
 * footer_cache.h
 *	  Large footers in shared memory, within txtable.footer_cache.
 *
 * A footer is read and checked once, and every process then uses it in place.  Files never change
 * and their numbers are never reused, so nothing needs to be invalidated.  Finding takes no lock.
 */
#ifndef TX_FOOTER_CACHE_H
#define TX_FOOTER_CACHE_H

#include "lib/ilist.h"

#include "format/footer.h"

/* A checked footer: this, the footer and trailer, and then a small file's other bytes. */
typedef struct TxFooterBlock
{
	TxFooter footer;
	uint64 footer_offset;
	const char *contents;
	int64 file_size;
	char bytes[FLEXIBLE_ARRAY_MEMBER];
} TxFooterBlock;

/* Keeps a footer in the cache.  It starts as zeros, and must not move. */
typedef struct TxFooterPin
{
	struct TxFooterSlot *slot;
	dlist_node node;
} TxFooterPin;

/* These two return NULL, or a footer that lasts until it is unpinned. */
extern const TxFooterBlock *tx_footer_cache_find(uint64 file_number, TxFooterPin *pin);

/* Copies the block, unless it is small or there is no room. */
extern const TxFooterBlock *tx_footer_cache_add(const TxFooterBlock *block, TxFooterPin *pin);

/* Does nothing if the pin holds nothing. */
extern void tx_footer_cache_unpin(TxFooterPin *pin);

extern void tx_footer_cache_init(void);
extern void tx_footer_cache_shmem_request(void);
extern void tx_footer_cache_shmem_startup(void);

#endif
