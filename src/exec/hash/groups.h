/*
 * groups.h
 *	  Numbers the distinct values of the grouping keys, from zero, in order of appearance.
 *
 * Equality is that of the grouping operators.  A group keeps the values of its first row, also of
 * columns that are not keys but depend on them.
 */
#ifndef TX_AGG_GROUPS_H
#define TX_AGG_GROUPS_H

#include "exec/aggregate/accum.h"
#include "exec/hash/map.h"

typedef struct TxGroupColumn
{
	int16 typlen;
	bool typbyval;
	Datum *values; /* by group; zero under a NULL */
	bool *isnull;

	/* The rest is private, and for keys only. */
	uint8 method;
	Oid collation;
	FmgrInfo hash;
	FmgrInfo equal;
} TxGroupColumn;

typedef struct TxGroups
{
	int nkeys; /* they come first */
	int ncolumns;
	TxGroupColumn *columns;
	uint32 ngroups;
	uint32 capacity;
	uint32 *hashes; /* by group */

	/* The rest is private.  Slots and the map hold a group's number plus one, or zero. */
	MemoryContext context;
	MemoryContext value_context;
	uint32 *slots;
	uint32 nslots;
	TxKeyMap *map;
	bool mostly_new; /* in the last batch, so that a map would not help */
} TxGroups;

/*
 * The first expressions are the keys, one for each equality operator.  Values are copied into
 * value_context.  Besides the groups themselves, up to map_bytes are used to find them faster.
 */
extern TxGroups *tx_groups_create(List *exprs, List *operators, MemoryContext value_context,
								  Size map_bytes);

/* What a capacity costs, values passed by reference apart. */
extern Size tx_groups_bytes(const TxGroups *groups, uint32 capacity);
extern void tx_groups_grow(TxGroups *groups, uint32 capacity);
extern void tx_groups_reset(TxGroups *groups);

/* There must be room for `count` new groups.  Allocates in the current memory context. */
extern void tx_groups_find(TxGroups *groups, const TxVector *const *columns, int count,
						   TxGroupIds *result);

#define TX_NO_GROUP PG_UINT32_MAX

/* The same, but adds nothing: the group of each row, or TX_NO_GROUP.  Capacity must not be zero. */
extern uint32 *tx_groups_look_up(TxGroups *groups, const TxVector *const *columns, int count);

/* Space for `ngroups` numbers.  Whoever uses it must reset the groups before the next search. */
static inline uint32 *
tx_groups_scratch(TxGroups *groups)
{
	return groups->slots;
}

/* A context whose blocks are small beside the budget. */
extern MemoryContext tx_value_context_create(Size budget);

#endif
