/*
 * scan_cost.c
 *	  The cost model of scans.
 *
 * Scans are bound by the processor, so costs are multiples of cpu_operator_cost.  They are scaled
 * so that a unit takes about as long here as in the rest of a plan.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_type_d.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
#include "utils/syscache.h"

#include "compat.h"
#include "expr/expr.h"
#include "expr/predicate.h"
#include "planner/frames.h"
#include "planner/sample_stats.h"
#include "planner/scan_cost.h"
#include "planner/scan_path.h"

#define TEST_COST (0.5 * TX_VALUE_COST)	   /* a vector test of a decoded value */
#define BYTE_COST (0.3 * TX_VALUE_COST)	   /* decoding a byte of a value that is in no dictionary */
#define MERGE_COST (2 * cpu_operator_cost) /* a row, for each level of an ordered merge */
#define LOOKUP_COST (120 * cpu_operator_cost)	  /* finding a key */
#define SEEK_COST (400 * cpu_operator_cost)		  /* starting to read a bucket */
#define COLUMN_SEEK_COST (30 * cpu_operator_cost) /* one column, at either of those */

#define FIRST_KEY_COST (40 * cpu_operator_cost) /* finding a bucket's first key in a range */

/* The keys that an index finds lie all over the table, and each misses the caches. */
#define SCATTERING 2

/* Up to so many rows are found sooner one by one than by starting a merge. */
#define FEW_ROWS 16

/* A column with no more values is taken to be stored as a dictionary. */
#define DICTIONARY_VALUES 1000

/* In a smaller table, neither the skipping of row groups nor the width of values changes a plan. */
#define MIN_ROWS_TO_PROBE 200000

static double
count_values(PlannerInfo *root, const TxKeyCondition *condition)
{
	return condition->is_array ?
			   Max(tx_estimate_array_length(root, (Node *) condition->operand), 1) :
			   1;
}

double
tx_estimate_ranges(PlannerInfo *root, const TxKeyMatch *match)
{
	double ranges = 1;

	for (int i = 0; i < match->nprefix; i++)
		if (!((TxKeyCondition *) list_nth(match->conditions, i))->paired)
			ranges = clamp_row_est(ranges * count_values(root, list_nth(match->conditions, i)));
	return ranges;
}

double
tx_buckets_per_range(PlannerInfo *root, const TxKeyDesc *key, const TxScanChoice *choice,
					 const TxKeyMatch *match)
{
	double buckets = 1;

	if (match->bucketing == NIL)
	{
		for (int i = match->nprefix; i < key->ncolumns; i++)
			if (key->columns[i].in_bucket_key)
				return key->nbuckets;
		return match->nprefix > 0 ? 1 : key->nbuckets;
	}
	for (int i = 1; i <= list_length(match->bucketing); i++)
		buckets *=
			count_values(root, list_nth(match->conditions, list_length(match->conditions) - i));
	return buckets > 1 && choice->ordered ? key->nbuckets : Min(buckets, key->nbuckets);
}

static int
count_columns(const RelOptInfo *rel, Node *expr)
{
	Bitmapset *columns = NULL;

	pull_varattnos(expr, rel->relid, &columns);
	if (bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, columns))
		return rel->max_attr;
	return bms_num_members(columns);
}

static Cost
column_cost(Oid relid, AttrNumber attno)
{
	Oid type = get_atttype(relid, attno);
	HeapTuple tuple;
	Form_pg_statistic stats;
	int width;

	if (type == NUMERICOID || !OidIsValid(type) || get_typbyval(type))
		return TX_VALUE_COST;
	tuple = SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(relid), Int16GetDatum(attno),
							BoolGetDatum(false));
	if (!HeapTupleIsValid(tuple))
		return TX_VALUE_COST + get_typavgwidth(type, -1) * BYTE_COST;
	stats = (Form_pg_statistic) GETSTRUCT(tuple);
	width = stats->stadistinct > 0 && stats->stadistinct <= DICTIONARY_VALUES ? 0 : stats->stawidth;
	ReleaseSysCache(tuple);
	return TX_VALUE_COST + width * BYTE_COST;
}

/* For one row of the columns that the expression reads. */
static Cost
decoding_cost(PlannerInfo *root, const RelOptInfo *rel, Node *expr)
{
	Oid relid = planner_rt_fetch(rel->relid, root)->relid;
	Bitmapset *columns = NULL;
	Cost cost = 0;

	if (rel->tuples < MIN_ROWS_TO_PROBE)
		return count_columns(rel, expr) * TX_VALUE_COST;
	pull_varattnos(expr, rel->relid, &columns);
	for (AttrNumber attno = 1; attno <= rel->max_attr; attno++)
		if (bms_is_member(attno - FirstLowInvalidHeapAttributeNumber, columns) ||
			bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, columns))
			cost += column_cost(relid, attno);
	return cost;
}

/* The share of row groups that their bounds will not rule out. */
static double
fraction_not_skipped(PlannerInfo *root, RelOptInfo *rel, List *clauses)
{
	List *effective = NIL;
	ListCell *cell;

	if (rel->tuples < MIN_ROWS_TO_PROBE)
		return 1;
	foreach(cell, clauses)
	{
		Expr *clause = tx_vector_clause(root, rel, lfirst(cell));
		TxPredicate predicate;

		/* In an arm of UNION ALL, a join clause may be left with only other relations' columns. */
		if (count_columns(rel, (Node *) clause) > 0 && tx_predicate_parse(&predicate, clause) &&
			(predicate.kind == TX_PREDICATE_COMPARE || predicate.kind == TX_PREDICATE_IN) &&
			predicate.comparison.collation_free &&
			tx_column_is_clustered(planner_rt_fetch(rel->relid, root)->relid, predicate.attno))
			effective = lappend(effective, lfirst(cell));
	}
	return clauselist_selectivity(root, effective, rel->relid, JOIN_INNER, NULL);
}

static Cost
vector_test_cost(PlannerInfo *root, RelOptInfo *rel, RestrictInfo *clause)
{
	Expr *expr = tx_vector_clause(root, rel, clause);

	return decoding_cost(root, rel, (Node *) expr) +
		   (is_orclause(expr) ? list_length(((BoolExpr *) expr)->args) : 1) * TEST_COST;
}

/* Adds the cost of testing `rows` rows against the clauses that key ranges do not enforce. */
static void
cost_filters(PlannerInfo *root, Path *path, const TxKeyMatch *match, List *clauses, double rows)
{
	RelOptInfo *rel = path->parent;
	List *vector = NIL;
	List *others = NIL;
	QualCost cost;
	Node *exprs;
	ListCell *cell;

	foreach(cell, clauses)
	{
		RestrictInfo *clause = lfirst(cell);

		if (list_member_ptr(match->enforced, clause))
			continue;
		if (!match->lookup && !clause->pseudoconstant &&
			tx_vector_clause(root, rel, clause) != NULL)
			vector = lappend(vector, clause);
		else
			others = lappend(others, clause);
	}

	if (vector != NIL)
	{
		double tested = rows * fraction_not_skipped(root, rel, vector);

		foreach(cell, vector)
			path->total_cost += tested * vector_test_cost(root, rel, lfirst(cell));
		rows *= clauselist_selectivity(root, vector, rel->relid, JOIN_INNER, NULL);
	}
	if (others == NIL)
		return;
	cost_qual_eval(&cost, others, root);
	exprs = (Node *) extract_actual_clauses(others, false);
	if (!match->lookup && rel->tuples >= MIN_ROWS_TO_PROBE && tx_expr_is_supported(exprs))
		cost.per_tuple = decoding_cost(root, rel, exprs) + tx_expr_cost(root, exprs);
	else
		cost.per_tuple += cpu_operator_cost;
	path->startup_cost += cost.startup;
	path->total_cost += cost.startup + rows * cost.per_tuple;
}

static bool
is_joined_bound(const TxKeyMatch *match, bool lower)
{
	ListCell *cell;

	foreach(cell, match->conditions)
	{
		const TxKeyCondition *condition = lfirst(cell);

		if (condition->column == match->nprefix && condition->strategy != BTEqualStrategyNumber &&
			(condition->strategy > BTEqualStrategyNumber) == lower &&
			contain_var_clause((Node *) condition->operand))
			return true;
	}
	return false;
}

bool
tx_is_joined_band(const TxKeyMatch *match)
{
	return is_joined_bound(match, true) && is_joined_bound(match, false);
}

/*
 * The server takes a join's lower and upper bound to be independent, so that each outer row meets a
 * ninth of the table.  They mark a band, as two parameters would.
 */
static double
band_factor(const TxKeyMatch *match)
{
	return tx_is_joined_band(match) ?
			   DEFAULT_RANGE_INEQ_SEL / (DEFAULT_INEQ_SEL * DEFAULT_INEQ_SEL) :
			   1;
}

int
tx_few_rows_wanted(PlannerInfo *root, const RelOptInfo *rel)
{
	double wanted = root->tuple_fraction;

	if (wanted < 1)
		return 0;

	/* Partitions that are merged each give their share. */
	if (rel->reloptkind == RELOPT_OTHER_MEMBER_REL)
	{
		RelOptInfo *parent = find_base_rel(root, bms_singleton_member(rel->top_parent_relids));

		wanted = ceil(wanted * rel->rows / Max(parent->rows, 1));
	}
	return wanted <= FEW_ROWS ? (int) wanted : 0;
}

/* Adds the cost of reading the key ranges, and returns how many rows they hold. */
static double
cost_ranges(PlannerInfo *root, Path *path, const TxKeyDesc *key, const TxScanChoice *choice,
			const TxKeyMatch *match, int ncolumns)
{
	RelOptInfo *rel = path->parent;
	double ranges = tx_estimate_ranges(root, match);
	double buckets = tx_buckets_per_range(root, key, choice, match);
	Cost seek = SEEK_COST + ncolumns * COLUMN_SEEK_COST;
	double rows =
		rel->tuples * clauselist_selectivity(root, match->bounding, rel->relid, JOIN_INNER, NULL);

	if (match->bucketing != NIL)
		rows *= buckets / key->nbuckets;
	rows = clamp_row_est(rows * band_factor(match));
	path->rows = clamp_row_est(path->rows * band_factor(match));

	path->total_cost += ranges * buckets * seek + rows * TX_VALUE_COST / 16;
	if (!choice->ordered)
	{
		path->startup_cost += seek;
		return rows;
	}
	path->total_cost += rows * (log2(buckets) * MERGE_COST + TX_VALUE_COST);

	/* The first row needs a row group of every bucket, unless the first few keys will do. */
	if (!choice->slices && tx_few_rows_wanted(root, rel) > 0 && path->rows > rows / 2)
		path->startup_cost += buckets * FIRST_KEY_COST + LOOKUP_COST + ncolumns * COLUMN_SEEK_COST;
	else
		path->startup_cost +=
			buckets * seek + Min(path->rows, buckets * TX_GROUP_ROWS) * ncolumns * TX_VALUE_COST;
	return rows;
}

/* The server's rule: the leader does less of the work, the more workers it serves. */
double
tx_parallel_divisor(int workers)
{
	return workers + (parallel_leader_participation ? Max(1 - 0.3 * workers, 0) : 0);
}

void
tx_cost_scan(PlannerInfo *root, Path *path, const TxKeyDesc *key, const TxScanChoice *choice,
			 const TxKeyMatch *match, List *clauses)
{
	RelOptInfo *rel = path->parent;
	PathTarget *target = path->pathtarget;
	int ncolumns = count_columns(rel, (Node *) target->exprs);
	Cost lookup = LOOKUP_COST + ncolumns * COLUMN_SEEK_COST;
	double rows;

	path->rows = path->param_info != NULL ? path->param_info->ppi_rows : rel->rows;
	path->startup_cost = path->total_cost = target->cost.startup;
	if (match->lookup)
	{
		rows = tx_estimate_ranges(root, match);
		path->rows = Min(path->rows, rows);
		path->startup_cost += lookup;
		path->total_cost += rows * lookup;
	}
	else if (choice->by_key)
	{
		rows = cost_ranges(root, path, key, choice, match, key->ncolumns);
		path->total_cost += path->rows * lookup;
	}
	else
		rows = cost_ranges(root, path, key, choice, match, ncolumns);

	cost_filters(root, path, match, clauses, rows);
	if (!match->lookup)
		path->total_cost += path->rows * decoding_cost(root, rel, (Node *) target->exprs);
	if (!choice->slices)
		path->total_cost += path->rows * (tx_row_cost(target) + target->cost.per_tuple);

	if (path->parallel_workers > 0)
	{
		double divisor = tx_parallel_divisor(path->parallel_workers);

		path->rows = clamp_row_est(path->rows / divisor);
		path->total_cost = path->startup_cost + (path->total_cost - path->startup_cost) / divisor;

		/* A fresh process has none of the table's state, nor a page of memory to decode into. */
		if (rel->reloptkind == RELOPT_BASEREL)
		{
			path->startup_cost += parallel_setup_cost;
			path->total_cost += parallel_setup_cost;
		}
	}
}

void
tx_cost_index_scan(PlannerInfo *root, Path *path, const TxIndexWork *work, List *clauses)
{
	RelOptInfo *rel = path->parent;
	Node *target = (Node *) path->pathtarget->exprs;
	TxKeyMatch match = {.enforced = work->only != NULL ? work->only->enforced : NIL};
	int ncolumns = count_columns(
		rel, (Node *) list_make2(target, extract_actual_clauses(
											 list_difference_ptr(clauses, match.enforced), false)));
	Cost seek = LOOKUP_COST + (work->covers ? ncolumns + 1 : 2) * COLUMN_SEEK_COST;
	Cost fetch = work->covers ? 0 : SCATTERING * (LOOKUP_COST + ncolumns * COLUMN_SEEK_COST);

	path->rows =
		Min(path->param_info != NULL ? path->param_info->ppi_rows : rel->rows, work->entries);
	path->startup_cost = path->pathtarget->cost.startup + seek;
	path->total_cost = path->pathtarget->cost.startup + work->ranges * seek +
					   work->entries * (fetch + TX_VALUE_COST);
	match.lookup = !work->covers;
	cost_filters(root, path, &match, clauses, work->entries);
	if (work->covers)
		path->total_cost += path->rows * decoding_cost(root, rel, target);
}
