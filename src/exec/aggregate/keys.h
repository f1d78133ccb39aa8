/*
 * keys.h
 *	  Numbers the distinct values of the grouping keys, from zero.
 *
 * Equality is that of the grouping operators.  A group keeps the values of one of its rows, also of
 * columns that are not keys but depend on them.  Vectors are dense, and every function may allocate
 * in the current memory context.
 */
#ifndef TX_AGG_KEYS_H
#define TX_AGG_KEYS_H

#include "exec/aggregate/accum.h"
#include "exec/aggregate/map.h"

typedef struct TxGroupKeys
{
	int nkeys; /* they come first */
	int ncolumns;
	TxColumnType *types;
	bool hashes_are_cheap;
	uint32 ngroups;
	uint32 capacity;
	uint64 *hashes;	  /* by group */
	Size value_bytes; /* taken by values that are passed by reference */

	/* Set it while there are no groups, and keys are no longer looked up: they may then repeat. */
	bool appending;

	/* The rest is private. */
	struct KeptColumn *columns;
	MemoryContext context;
	uint32 *slots;
	uint32 mask; /* of the slots in use */
	TxGroupMap *map;
	bool mostly_new; /* in the last batch, so that a map would not help */

	Size page_size;
	List *pages; /* for values; kept across resets */
	int pages_used;
	char *free_start;
	char *free_end;
	List *large_values;
} TxGroupKeys;

/*
 * The first expressions are the keys, one for each equality operator.  Besides the groups
 * themselves, an eighth of the budget is used to find them faster.
 */
extern TxGroupKeys *tx_group_keys_create(List *exprs, List *equalities, Size budget);

/* What a capacity costs, values passed by reference apart. */
extern Size tx_group_keys_bytes(const TxGroupKeys *keys, uint32 capacity);
extern void tx_group_keys_grow(TxGroupKeys *keys, uint32 capacity);

/* `expected` is a guess at the number of groups to come. */
extern void tx_group_keys_reset(TxGroupKeys *keys, int64 expected);

extern uint64 *tx_group_keys_hash(TxGroupKeys *keys, const TxVector *const *columns, int count);

/* There must be room for `count` new groups.  `hashes` may be NULL. */
extern TxGroupIds tx_group_keys_find(TxGroupKeys *keys, const TxVector *const *columns,
									 const uint64 *hashes, int count);

#define TX_GROUP_UNKNOWN PG_UINT32_MAX

/* The same, but adds nothing.  There must be some group. */
extern uint32 *tx_group_keys_look_up(TxGroupKeys *keys, const TxVector *const *columns,
									 const uint64 *hashes, int count);

/* A column's values, which last until the next change: of a run of groups, or of chosen ones. */
extern const TxVector *tx_group_keys_run(const TxGroupKeys *keys, int column, uint32 first,
										 int count);
extern const TxVector *tx_group_keys_take(const TxGroupKeys *keys, int column, const uint32 *groups,
										  int count);

/* Space for `ngroups` numbers.  Whoever uses it must reset the keys before the next search. */
static inline uint32 *
tx_group_keys_scratch(TxGroupKeys *keys)
{
	return keys->slots;
}

#endif
