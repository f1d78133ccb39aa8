/*
 * sharing.h
 *	  The dictionaries and symbol tables that a column's chunks share.
 *
 * A shared table is stored apart from its chunks, whose streams have a zero in its place.  It costs
 * a lookup one more read, so the first chunk to need a table keeps its own, and only those that
 * would repeat it share it.  A dictionary may grow until it is stored; its codes never change.
 */
#ifndef TX_SHARING_H
#define TX_SHARING_H

#include "format/encoding.h"

/* The first byte of an encoding's own, in a stream whose table is shared. */
#define TX_TABLE_IS_SHARED 0

/* If the stream's table is the shared one, steps over the mark and gives a cursor on the table. */
static inline bool
tx_take_shared_table(TxBytes *in, const TxRequest *request, TxBytes *table)
{
	if (request->shared == NULL || in->next == in->end || *in->next != TX_TABLE_IS_SHARED)
		return false;
	in->next++;
	*table = *request->shared;
	return true;
}

typedef struct TxSharing
{
	MemoryContext context;
	size_t max_bytes; /* for the dictionary */
	int group;		  /* that is being written */

	/* Takes a table that serves this encoding's chunks from that group on, until the next. */
	void (*store)(struct TxSharing *sharing, TxEncoding encoding, int first_group,
				  StringInfo table);

	struct TxSharedDictionary *dictionary;
} TxSharing;

/* An encoding may yet lose to another, so these say that a chunk does use the present table. */
extern void tx_dictionary_note_use(TxSharing *sharing);
extern void tx_symbols_note_use(TxSharing *sharing, TxEncoderMemory *memory);

/* Another table is now in force, which came with a copied chunk. */
extern void tx_symbols_note_displaced(TxEncoderMemory *memory);

/* Stores the dictionary if any chunk uses it, and empties it. */
extern void tx_dictionary_retire(TxSharing *sharing);

#endif
