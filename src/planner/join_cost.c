/*
 * join_cost.c
 *	  The cost model of the hash join, and of what its runtime filters spare the nodes below.
 *
 * A filter makes its probe side cheaper than that side's own path says, so a join may cost less
 * than its input.  That is what makes the planner build on the side that filters.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "compat.h"
#include "planner/join_cost.h"
#include "planner/scan_cost.h"
#include "planner/scan_path.h"

#define BUILD_ROW_COST TX_NANOSECONDS(5)
#define PROBE_ROW_COST TX_NANOSECONDS(1.5)
#define PAIR_COST TX_NANOSECONDS(1)
#define GATHER_COST TX_NANOSECONDS(0.7) /* a value of the output */
#define FILTER_TEST_COST TX_NANOSECONDS(0.7)

/* Putting a value in a block and taking it out. */
#define WORD_COPY_COST TX_NANOSECONDS(2.5)
#define REFERENCE_COPY_COST TX_NANOSECONDS(10)
#define BYTE_COPY_COST TX_NANOSECONDS(0.5)
#define SPILLED_ROW_COST TX_NANOSECONDS(6)

/* A row's visit to a table, for each doubling of the table past the processor's own cache. */
#define CACHE_BYTES (512.0 * 1024)
#define MISS_COST TX_NANOSECONDS(0.7)

/*
 * What the node takes to start beyond the server's own joins.  A join with keys is not charged: if
 * its inputs seem small enough for this to matter, it is the one that best survives their not
 * being.
 */
#define SETUP_COST TX_NANOSECONDS(5000)

/* Shared memory, and waiting for each other. */
#define SHARED_TABLE_COST (parallel_setup_cost / 10)
#define SHARED_ROW_FACTOR 1.4

/* Decoding a value, and the share of that which is spared if a filter drops its row. */
#define SPARED_VALUE_COST TX_NANOSECONDS(0.7)
#define MAX_SPARED_SHARE 0.7

#define INDEX_ROW_BYTES 16
#define STORED_WORD_BYTES 4

static Cost
key_cost(const TxQueryKey *key)
{
	switch (key->method)
	{
		case TX_KEY_WORD:
			return TX_NANOSECONDS(1.5);
		case TX_KEY_FUNCTION:
			return TX_NANOSECONDS(25);
		default:
			return TX_NANOSECONDS(8);
	}
}

/* The cost of copying a row through a block.  Numerics are decimals as a rule. */
static Cost
copy_cost(const PathTarget *target, double *bytes)
{
	double reference_bytes = target->width;
	Cost cost = 0;
	ListCell *cell;

	*bytes = STORED_WORD_BYTES * list_length(target->exprs);
	foreach(cell, target->exprs)
	{
		Oid type = exprType(lfirst(cell));
		int16 typlen;
		bool typbyval;

		get_typlenbyval(type, &typlen, &typbyval);
		cost += typbyval || type == NUMERICOID ? WORD_COPY_COST : REFERENCE_COPY_COST;
		reference_bytes -= typbyval ? typlen : type == NUMERICOID ? sizeof(int64) : 0;
	}
	*bytes += Max(reference_bytes, 0);
	return cost + Max(reference_bytes, 0) * BYTE_COPY_COST;
}

/* The share of all pairs that pass, as if the join were an inner one. */
static Selectivity
pair_selectivity(PlannerInfo *root, const TxJoinQuery *query, List *clauses)
{
	SpecialJoinInfo inner = {.type = T_SpecialJoinInfo, .jointype = JOIN_INNER};

	inner.min_lefthand = inner.syn_lefthand = query->probe->relids;
	inner.min_righthand = inner.syn_righthand = query->build->relids;
	return clauselist_selectivity(root, clauses, 0, JOIN_INNER, &inner);
}

static double
count_pairs(PlannerInfo *root, const TxJoinQuery *query, const TxJoinEstimate *estimate)
{
	List *clauses = NIL;
	ListCell *cell;
	double pairs;

	if (query->type == TX_JOIN_INNER && query->output_clauses == NIL)
		return query->rel->rows;
	foreach(cell, query->keys)
		clauses = list_append_unique_ptr(clauses, ((TxQueryKey *) lfirst(cell))->clause);
	pairs = estimate->probe_rows * estimate->build_rows * pair_selectivity(root, query, clauses);
	return query->type == TX_JOIN_INNER ? Max(pairs, query->rel->rows) : pairs;
}

void
tx_estimate_join(PlannerInfo *root, const TxJoinQuery *query, double probe_rows, double build_rows,
				 TxJoinEstimate *estimate)
{
	Cost keys = 0;
	double probe_bytes;
	ListCell *cell;

	*estimate = (TxJoinEstimate){probe_rows, build_rows};
	estimate->pairs = count_pairs(root, query, estimate);
	foreach(cell, query->keys)
		keys += key_cost(lfirst(cell));
	estimate->spilled_build_row = copy_cost(query->build_target, &estimate->row_bytes);
	estimate->build_row = BUILD_ROW_COST + keys + estimate->spilled_build_row;
	estimate->spilled_build_row += SPILLED_ROW_COST + keys;
	estimate->spilled_probe_row =
		SPILLED_ROW_COST + keys + copy_cost(query->probe_target, &probe_bytes);
	estimate->row_bytes += INDEX_ROW_BYTES;
	estimate->probe_row = PROBE_ROW_COST + keys / 2;
	estimate->pair =
		PAIR_COST + keys / 2 + tx_expr_cost(root, (Node *) query->match_clauses) +
		tx_expr_cost(root, (Node *) query->output_clauses) +
		2 * GATHER_COST * (list_length(query->match_clauses) + list_length(query->output_clauses));
	foreach(cell, query->outputs)
		if (IsA(lfirst(cell), Var) &&
			bms_is_member(((Var *) lfirst(cell))->varno, query->build->relids))
			estimate->output_row += GATHER_COST;
}

static Cost thinnable_cost(PlannerInfo *root, Path *path, const Var *column, double nkeys);

static Cost
thinnable_cost_of_join(PlannerInfo *root, const TxJoinChoice *join, const Var *column, double nkeys)
{
	const TxJoinRules *rules = &tx_join_rules[join->query->type];
	bool in_probe = bms_is_member(column->varno, join->query->probe->relids);
	const Var *probe_column = column;
	Cost cost = join->output_cost;

	if ((in_probe ? rules->build : rules->probe) == TX_SIDE_PRESERVED)
		return 0;
	if (!in_probe)
	{
		/* With fewer build rows, the join's own filter drops more. */
		cost += join->build_cost + fmax(thinnable_cost(root, join->build, column, nkeys), 0);
		if (join->filter_key == NULL)
			return cost;
		probe_column = (Var *) join->filter_key->probe_expr;
		nkeys = join->build->parent->rows;
	}
	return cost + join->probe_cost +
		   join->filter_pass * fmax(thinnable_cost(root, join->probe, probe_column, nkeys), 0);
}

/* Fewer values are decoded; and few values of the key's first column lie in few row groups. */
static Cost
thinnable_cost_of_scan(PlannerInfo *root, Path *path, const Var *column, double nkeys)
{
	RelOptInfo *rel = path->parent;
	double groups = rel->tuples / TX_GROUP_ROWS;
	Cost decoding = Min(path->rows * (list_length(path->pathtarget->exprs) - 1) * SPARED_VALUE_COST,
						MAX_SPARED_SHARE * path->total_cost);
	const TxSchema *schema = nkeys < groups ? tx_rel_schema(root, rel) : NULL;

	if (schema == NULL || schema->key.columns[0].attno != column->varattno ||
		!schema->key.columns[0].typbyval)
		return decoding;
	if (schema->key.ncolumns > 1)
		nkeys *= schema->key.nbuckets;
	return decoding + (path->total_cost - decoding) * exp(-nkeys / groups);
}

/* A filter passes a subquery's joins, and its grouping if the column is a key of that. */
static Cost
thinnable_cost_of_subquery(RelOptInfo *rel, Path *path, const Var *column)
{
	Query *query = rel->subroot->parse;
	TargetEntry *entry = get_tle_by_resno(query->targetList, column->varattno);

	if (entry == NULL || !IsA(entry->expr, Var) || query->limitCount != NULL ||
		query->limitOffset != NULL || query->hasWindowFuncs || query->hasTargetSRFs ||
		query->setOperations != NULL || query->groupingSets != NIL || query->hasDistinctOn)
		return -1;
	for (Path *below = path; !tx_is_operator_path(below);)
		if (IsA(below, ProjectionPath))
			below = ((ProjectionPath *) below)->subpath;
		else if (IsA(below, SubqueryScanPath))
			below = ((SubqueryScanPath *) below)->subpath;
		else
			return -1;
	return MAX_SPARED_SHARE * path->total_cost;
}

/*
 * The part of a path's cost that goes with the number of rows that pass a filter on one of its
 * columns, which has `nkeys` values.  Negative if the filter would not get to a scan.
 */
static Cost
thinnable_cost(PlannerInfo *root, Path *path, const Var *column, double nkeys)
{
	RelOptInfo *rel = path->parent;
	Path *own = IsA(path, ProjectionPath) ? ((ProjectionPath *) path)->subpath : path;
	const TxJoinChoice *join = tx_join_choice_of(own);
	Cost cost;

	if (!IsA(column, Var) || column->varattno <= 0)
		return -1;
	if (join != NULL)
		cost = thinnable_cost_of_join(root, join, column, nkeys);
	else if (IS_JOIN_REL(rel))
		cost = tx_is_operator_path(own) ? MAX_SPARED_SHARE * path->total_cost / 2 : 0;
	else if (!tx_is_operator_path(own) && !tx_rel_reads_txtable(root, rel))
		return -1;
	else if (rel->rtekind == RTE_SUBQUERY && rel->subroot != NULL)
		cost = thinnable_cost_of_subquery(rel, path, column);
	else if (rel->rtekind == RTE_RELATION || rel->rtekind == RTE_SUBQUERY)
		cost = thinnable_cost_of_scan(root, path, column, nkeys);
	else
		return -1;
	return Min(cost, path->total_cost - Min(path->startup_cost, 0.1 * path->total_cost));
}

/* Chooses the key whose filter spares most, and returns how much. */
static Cost
count_filter(PlannerInfo *root, TxJoinChoice *choice, const TxJoinEstimate *estimate)
{
	const TxJoinQuery *query = choice->query;
	Selectivity pass = Min(estimate->pairs / estimate->probe_rows, 1);
	Cost best = -1;
	ListCell *cell;

	choice->filter_key = NULL;
	choice->filter_pass = 1;
	if (tx_join_rules[query->type].probe == TX_SIDE_PRESERVED)
		return 0;
	if (query->type == TX_JOIN_SEMI && query->match_clauses == NIL)
		pass = Min(pass, query->rel->rows / estimate->probe_rows);

	/* Each key is filtered alone, which lets more through than all together. */
	pass = pow(pass, 1.0 / Max(list_length(query->keys), 1));
	foreach(cell, query->keys)
	{
		const TxQueryKey *key = lfirst(cell);
		Cost cost =
			key->key.nulls == TX_NULL_MATCHES_NOTHING ?
				thinnable_cost(root, choice->probe, (Var *) key->probe_expr, estimate->build_rows) :
				-1;

		if (cost > best && key->method != TX_KEY_FUNCTION)
		{
			best = cost;
			choice->filter_key = key;
			choice->filter_pass = pass;
		}
	}
	return choice->filter_key != NULL ? best * (1 - pass) : 0;
}

/* A semi or anti join leaves a chain at its first match. */
static double
pairs_tested(const TxJoinQuery *query, const TxJoinEstimate *estimate)
{
	const TxJoinRules *rules = &tx_join_rules[query->type];

	if (!tx_join_needs_one_match(rules, rules->probe) &&
		!tx_join_needs_one_match(rules, rules->build))
		return estimate->pairs;
	if (query->match_clauses == NIL)
		return Min(estimate->pairs,
				   estimate->probe_rows + (rules->build != TX_SIDE_PLAIN) * estimate->build_rows);
	return rules->probe == TX_SIDE_ONCE ? estimate->pairs / 2 : estimate->pairs;
}

CustomPath *
tx_costed_join_path(PlannerInfo *root, TxJoinChoice *choice, const TxJoinEstimate *estimate,
					bool partial)
{
	const TxJoinQuery *query = choice->query;
	int workers = partial ? choice->probe->parallel_workers : 0;
	double share = Min(choice->probe->rows / estimate->probe_rows, 1);
	bool shared = choice->mode != TX_BUILD_PRIVATE;
	double table_rows = shared ? estimate->build_rows : choice->build->rows;
	double own_rows =
		shared ? table_rows * SHARED_ROW_FACTOR / tx_parallel_divisor(workers) : table_rows;
	double bytes = table_rows * estimate->row_bytes;
	bool spills = bytes > 0.7 * get_hash_memory_limit() * (shared ? workers + 1 : 1);
	Cost miss = MISS_COST * log2(spills ? 2 : Max(bytes / CACHE_BYTES, 1));
	Cost spared = count_filter(root, choice, estimate);
	double probe_rows = Max(choice->probe->rows * choice->filter_pass, 1);
	Cost before_probing;
	Cost probing;
	CustomPath *custom;
	Path *path;

	choice->build_cost =
		own_rows * (estimate->build_row + 2 * miss + spills * estimate->spilled_build_row);
	choice->probe_cost =
		probe_rows * (estimate->probe_row + miss + spills * estimate->spilled_probe_row);
	choice->output_cost =
		share * (pairs_tested(query, estimate) * estimate->pair +
				 query->rel->rows * estimate->output_row * (1 + miss / GATHER_COST / 2));

	custom = tx_join_path(choice);
	path = &custom->path;
	path->parallel_aware = partial;
	path->parallel_workers = workers;
	path->rows = clamp_row_est(query->rel->rows * share);
	before_probing = choice->build->total_cost + choice->build_cost + shared * SHARED_TABLE_COST +
					 (query->keys == NIL) * SETUP_COST;
	probing = choice->probe->total_cost - spared + choice->probe_cost +
			  (choice->probe->rows - probe_rows) * FILTER_TEST_COST;
	path->total_cost = before_probing + probing + choice->output_cost;

	/* The first row takes a whole frame of the probe side, if not all of it. */
	if (!spills && query->type != TX_JOIN_RIGHT_ANTI)
		probing = Min(probing, choice->probe->startup_cost + probing * TX_GROUP_ROWS / probe_rows);
	path->startup_cost = before_probing + probing;
	return custom;
}
