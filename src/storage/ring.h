/*
 * ring.h
 *	  A byte stream in linked pages of the main fork, appended at one end and recycled at the other.
 *
 * A ring's bounds are in the metapage.  Appending writes past the end, where no reader looks, and
 * counts only once the metapage says so; a crash in between leaves nothing to repair.  Readers
 * take no lock on the ring: each page says which part of the stream it holds, so they notice when
 * it has been recycled under them.
 */
#ifndef TX_RING_H
#define TX_RING_H

#include "storage/block.h"
#include "utils/relcache.h"

typedef enum TxRingKind
{
	TX_RING_LOG,
	TX_RING_HISTORY
} TxRingKind;

typedef struct TxRingPosition
{
	uint64 offset; /* in the stream */
	BlockNumber block;
	uint32 unused;
} TxRingPosition;

typedef struct TxRing
{
	TxRingPosition head;
	TxRingPosition end;
} TxRing;

/* Reads and advances.  False if those bytes have been recycled. */
extern bool tx_ring_read(Relation rel, TxRingKind kind, TxRingPosition *position, void *data,
						 size_t size);

/*
 * Copies what follows the position on its page, up to `end`, and returns how much: none if it has
 * been recycled.  Within those bytes, a position moves by its offset alone.  `data` has room for a
 * page.
 */
extern size_t tx_ring_peek(Relation rel, TxRingKind kind, TxRingPosition position, uint64 end,
						   void *data);

#endif
