/*
 * scan_clauses.h
 *	  Assigns a scan's clauses to its stages (exec/scan/spec.h).
 */
#ifndef TX_SCAN_CLAUSES_H
#define TX_SCAN_CLAUSES_H

#include "nodes/pathnodes.h"

#include "exec/scan/spec.h"
#include "format/schema.h"

/* Which key conditions to use. */
typedef struct TxKeyMatch
{
	int nprefix;
	bool lookup;
	bool has_arrays; /* in the prefix */
	List *conditions;
	List *enforced;	 /* RestrictInfos that need no further test */
	List *bounding;	 /* those that narrow the key ranges, enforced or not */
	List *bucketing; /* those that only pick buckets */
} TxKeyMatch;

/* Finds key conditions among RestrictInfos.  IN lists join the prefix only if `use_arrays`. */
extern void tx_match_key(TxKeyMatch *match, PlannerInfo *root, RelOptInfo *rel,
						 const TxKeyDesc *key, List *clauses, bool use_arrays);

/* Whether the clause could be one of them, given the right others. */
extern bool tx_is_key_clause(PlannerInfo *root, RelOptInfo *rel, const TxKeyDesc *key,
							 RestrictInfo *clause);

/* The clause as a vector filter takes it, or NULL if it is not one or may not run early. */
extern Expr *tx_vector_clause(PlannerInfo *root, RelOptInfo *rel, RestrictInfo *clause);

/* Whether the clause may run on rows before they are asked for, in a scan that is ordered or not.
 */
extern bool tx_is_batch_clause(PlannerInfo *root, RestrictInfo *clause, bool ordered);

#endif
