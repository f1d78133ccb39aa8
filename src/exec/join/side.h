/*
 * side.h
 *	  One input of a join: the columns that the join needs of it, and its keys among those.
 */
#ifndef TX_JOIN_SIDE_H
#define TX_JOIN_SIDE_H

#include "exec/intake.h"
#include "exec/join/spec.h"
#include "exec/partitions.h"
#include "vector/hash.h"

typedef struct TxJoinSide
{
	const TxJoinSpec *spec;
	TxIntake *intake;
	TxSideRule rule;

	/* The kept columns, which are those that are stored and spilled. */
	int ncolumns;
	int *columns; /* in the child's target list */
	TxColumnType *types;
	int *places; /* by the child's column: its place among the kept, or -1 */

	int *key_places;
	TxHashKey *keys;
	int nexact; /* how many keys come before those whose NULL matches all */
} TxJoinSide;

/* `read` has the child's columns that the join reads besides the keys, from zero. */
extern void tx_join_side_init(TxJoinSide *side, const TxJoinSpec *spec, bool is_build,
							  PlanState *child, const Bitmapset *read);

/* The rest allocate in the current memory context.  Vectors are dense, and go by place. */

/* Of a set of the child's columns. */
extern const TxVector *tx_join_side_column(const TxJoinSide *side, const TxRowSet *set, int place);

/* The hashes of the first `nkeys` keys. */
extern uint64 *tx_join_side_hash(const TxJoinSide *side, const TxVector *const *columns, int nkeys,
								 int count);

/* Flags the rows that have a NULL in some key with this rule; NULL if no vector has any. */
extern bool *tx_join_side_nulls(const TxJoinSide *side, const TxVector *const *columns,
								TxNullRule rule, int count);

/*
 * Sets all kept columns to those of the set's rows that can matter: one whose NULL matches nothing
 * does only if it comes out unmatched.  Returns how many there are.
 */
extern int tx_join_side_read(const TxJoinSide *side, const TxRowSet *set, const TxVector **columns);

/* Leaves out the flagged rows, and returns how many remain. */
extern int tx_join_side_drop(const TxJoinSide *side, const TxVector **columns, const bool *flags,
							 int count);

#endif
