/*
 * map.h
 *	  An array that remembers which group each combination of keys belongs to.
 *
 * When the keys of a batch are dictionary codes or words from a narrow range, they index the array,
 * so that most rows are neither hashed nor compared.  The map only knows that the same bytes mean
 * the same group; its user fills in the entries.
 */
#ifndef TX_AGG_MAP_H
#define TX_AGG_MAP_H

#include "format/vector.h"

/* Like repalloc(), but the array may be NULL, and huge. */
static inline void *
tx_agg_resize(MemoryContext context, void *array, Size size)
{
	return array != NULL ? repalloc_huge(array, size) : MemoryContextAllocHuge(context, size);
}

typedef struct TxKeyMap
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
} TxKeyMap;

typedef enum TxMapOutcome
{
	TX_MAP_UNFIT,	 /* the keys have no places */
	TX_MAP_CONSTANT, /* all rows have the same keys, and need none */
	TX_MAP_FRESH,	 /* every entry is zero */
	TX_MAP_KEPT
} TxMapOutcome;

extern TxKeyMap *tx_key_map_create(int nkeys, Size bytes);
extern void tx_key_map_set_type(TxKeyMap *map, int key, int16 typlen, bool typbyval);

/* The entries no longer hold. */
extern void tx_key_map_reset(TxKeyMap *map);

/* Finds each row's place among the entries.  Allocates in the current memory context. */
extern TxMapOutcome tx_key_map_place(TxKeyMap *map, const TxVector *const *keys, int count,
									 uint32 **places);

/* For a fresh map of one key that is passed by value: entry = i + 1 for each values[i]. */
extern void tx_key_map_prime(TxKeyMap *map, const Datum *values, const bool *isnull, uint32 count);

#endif
