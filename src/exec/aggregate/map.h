/*
 * map.h
 *	  An array that remembers which group each combination of keys belongs to.
 *
 * When the keys of a batch are dictionary codes or words from a narrow range, they index the array,
 * so that most rows are neither hashed nor compared.  The map only knows that the same bytes mean
 * the same group; its user fills in the entries.
 */
#ifndef TX_AGG_GROUP_MAP_H
#define TX_AGG_GROUP_MAP_H

#include "exec/partitions.h"

/* Like repalloc(), but the array may be NULL, and huge. */
static inline void *
tx_resize_array(MemoryContext context, void *array, Size size)
{
	return array != NULL ? repalloc_huge(array, size) : MemoryContextAllocHuge(context, size);
}

typedef struct TxGroupMap
{
	uint32 *entries; /* zero until the user sets them */

	/* The rest is private. */
	int nkeys;
	struct Digit *digits;
	MemoryContext context;
	uint32 allocated;
	uint32 limit;
	uint32 credit;
	bool valid;
} TxGroupMap;

typedef enum TxPlacing
{
	TX_PLACES_NONE,		/* the keys do not fit */
	TX_PLACES_NEEDLESS, /* all rows have the same keys */
	TX_PLACES_FOUND
} TxPlacing;

extern TxGroupMap *tx_group_map_create(int nkeys, const TxColumnType *types, Size bytes);

/* The entries no longer hold. */
extern void tx_group_map_reset(TxGroupMap *map);

/* Finds each row's place among the entries.  Allocates in the current memory context. */
extern TxPlacing tx_group_map_place(TxGroupMap *map, const TxVector *const *keys, int count,
									uint32 **places);

#endif
