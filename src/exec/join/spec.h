/*
 * spec.h
 *	  What the planner tells a hash join, and how that is kept in a CustomScan plan.
 *
 * The plan's first child is the probe side and its second the build side.  Each computes its own
 * keys, so that they are columns here.  The scan tuple has the probe side's leading columns, and
 * then the build side's.
 */
#ifndef TX_JOIN_SPEC_H
#define TX_JOIN_SPEC_H

#include "nodes/plannodes.h"

#define TX_JOIN_NAME "TxHashJoin"

/* The probe side is the left one. */
typedef enum TxJoinType
{
	TX_JOIN_INNER,
	TX_JOIN_LEFT,
	TX_JOIN_RIGHT,
	TX_JOIN_FULL,
	TX_JOIN_SEMI,
	TX_JOIN_ANTI,
	TX_JOIN_RIGHT_SEMI,
	TX_JOIN_RIGHT_ANTI
} TxJoinType;

typedef enum TxSideRule
{
	TX_SIDE_PLAIN,
	TX_SIDE_ONCE,	  /* a row keeps just one match, whose columns the plan above may well read */
	TX_SIDE_PRESERVED /* a row with no match comes out alone, with NULLs for the other side */
} TxSideRule;

typedef struct TxJoinRules
{
	const char *name;
	bool pairs; /* rows that match come out together */
	TxSideRule probe;
	TxSideRule build;
} TxJoinRules;

extern const TxJoinRules tx_join_rules[];

/* Whether a row of a side with this rule is done with at its first match. */
static inline bool
tx_join_needs_one_match(const TxJoinRules *rules, TxSideRule side)
{
	return side == TX_SIDE_ONCE || (side == TX_SIDE_PRESERVED && !rules->pairs);
}

typedef enum TxNullRule
{
	TX_NULL_MATCHES_NOTHING,
	TX_NULL_MATCHES_NULL,
	TX_NULL_MATCHES_ALL /* as NOT IN needs; only in anti joins, and such keys come last */
} TxNullRule;

typedef struct TxJoinKey
{
	int probe_column; /* in the child's target list, from zero */
	int build_column;
	Oid equality; /* takes the probe side's value first */
	Oid collation;
	TxNullRule nulls;
} TxJoinKey;

/* Who makes the table, if there are parallel workers. */
typedef enum TxBuildMode
{
	TX_BUILD_PRIVATE,	 /* each process its own */
	TX_BUILD_SHARED,	 /* all of them one, from a partial plan */
	TX_BUILD_SHARED_ONCE /* the same, from a plan that only one of them runs */
} TxBuildMode;

typedef struct TxJoinSpec
{
	TxJoinType type;
	TxBuildMode mode;
	int probe_width; /* how many columns of the scan tuple are the probe side's */
	int nkeys;		 /* with none, every pair is tested */
	TxJoinKey *keys;

	List *key_clauses;	 /* for EXPLAIN, and for checking privileges */
	List *match_clauses; /* what else a pair needs to match; none in an inner join */
	List *output_clauses;
} TxJoinSpec;

/* Fills custom_exprs and custom_private. */
extern void tx_join_spec_store(const TxJoinSpec *spec, CustomScan *plan);
extern void tx_join_spec_load(TxJoinSpec *spec, const CustomScan *plan);

#endif
