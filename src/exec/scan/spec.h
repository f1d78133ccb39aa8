/*
 * spec.h
 *	  What the planner tells a scan, and how that is kept in a CustomScan plan.
 *
 * A scan applies its clauses in four stages, each to the rows that the one before has left:
 *
 *	key clauses		become the key ranges and buckets that are read (key_ranges.h)
 *	vector clauses	skip row groups, and run on column vectors in any order
 *	batch clauses	run in order on a slice at a time, in the same engine (expr/expr.h)
 *	the plan's qual	runs on each row as it is fetched
 */
#ifndef TX_SCAN_SPEC_H
#define TX_SCAN_SPEC_H

#include "access/stratnum.h"
#include "nodes/plannodes.h"

#define TX_SCAN_NAME "TxScan"
#define TX_INDEX_SCAN_NAME "TxIndexScan"
#define TX_COVERING_SCAN_NAME "TxIndexOnlyScan"

/* In place of a strategy: the rank before this column of a tree says that it is NULL. */
#define TX_NO_VALUE InvalidStrategy

/* "key column <strategy> operand", with all that is needed to use it without the catalog. */
typedef struct TxKeyCondition
{
	int column; /* among the key's */
	StrategyNumber strategy;
	bool is_array; /* equal to any element */
	Oid type;	   /* of the operand, or of its elements */
	Oid compare;   /* btree support function for the column and that type */
	Expr *operand;
	bool paired; /* its elements go with those of the condition before, one for one */
} TxKeyCondition;

typedef struct TxScanSpec
{
	bool ordered;
	bool backward;
	int rows_wanted; /* in key order, if the plan is likely to stop after a few; else zero */
	bool lookup;	 /* the prefix is the whole key */
	bool by_key;	 /* to save memory, slices give only keys, and rows are then looked up */

	/*
	 * The first nprefix key columns have one equality each, which come first; any other equality
	 * only picks buckets. A lower or upper bound starts at the next column.  If it spans several,
	 * it is inclusive.
	 */
	int nprefix;
	List *key_conditions;

	List *key_clauses; /* those behind the ranges; one that they do not enforce is in a later stage
						  too */
	List *vector_clauses;
	List *batch_clauses;

	bool long_ranges; /* there is no use in trying to list their keys */

	/*
	 * The index whose tree is read in place of the table.  Or else, with no conditions of its own,
	 * the scan looks up the keys that its arms find: TxScanSpecs, of trees or of the table.  If
	 * there are several, an arm's batch clauses say which rows it is sure to find.
	 */
	Oid index;
	List *arms;

	Oid history_method; /* history/time_travel.h; invalid for the present */
	List *history_args;
} TxScanSpec;

/* Fills custom_exprs and custom_private. */
extern void tx_scan_spec_store(const TxScanSpec *spec, CustomScan *plan);
extern void tx_scan_spec_load(TxScanSpec *spec, const CustomScan *plan);

#endif
