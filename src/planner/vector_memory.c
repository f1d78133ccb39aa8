/*
 * vector_memory.c
 *	  Estimates what scans in key order, and the vector aggregate's expressions, keep in memory.
 */
#include "postgres.h"

#include <math.h>

#include "access/sysattr.h"
#include "access/table.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "partitioning/partbounds.h"
#include "utils/lsyscache.h"

#include "executor/agg_operator.h"
#include "planner/vector_memory.h"
#include "storage/options.h"
#include "txn/table.h"

/* Under the default work_mem, tables and queries of no unusual size would lose their plans. */
#define MIN_BUDGET (8.0 * 1024 * 1024)

/* A batch's own memory, spread over its rows. */
#define BATCH_ROW_BYTES 4

/* An expression's values, with their nulls and the list of their rows. */
#define VECTOR_BYTES (TX_GROUP_ROWS * (sizeof(Datum) + sizeof(bool) + sizeof(uint16)))

/* What executor/agg_rowwise.c remembers for an expression that has no kernel. */
#define MEMO_BYTES (128 * 1024)

static double
budget(void)
{
	return Max(work_mem * 1024.0, MIN_BUDGET);
}

/* The decoded width of the columns, which are numbered as pull_varattnos() does. */
static double
row_bytes(Relation table, const Bitmapset *columns)
{
	TupleDesc desc = RelationGetDescr(table);
	bool all = bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, columns);
	double bytes = BATCH_ROW_BYTES;

	for (int attno = 1; attno <= desc->natts; attno++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, attno - 1);
		int width;

		if (column->attisdropped ||
			!(all || bms_is_member(attno - FirstLowInvalidHeapAttributeNumber, columns)))
			continue;
		bytes += sizeof(Datum);
		if (column->attbyval)
			continue;
		width = get_attavgwidth(RelationGetRelid(table), column->attnum);
		bytes += width > 0 ? width : get_typavgwidth(column->atttypid, column->atttypmod);
	}
	return bytes;
}

/* The rows of one row group from each source, for the average bucket. */
static double
open_rows_per_bucket(const TxManifest *manifest)
{
	double total = 0;

	for (int number = 0; number < manifest->nbuckets; number++)
	{
		const TxBucket *bucket = &manifest->buckets[number];
		const TxBase *base = tx_bucket_base(bucket, TX_VERSION_MAX);
		double rows =
			base != NULL && base->nfiles > 0 ? Min(base->files[0].rows, TX_GROUP_ROWS) : 0;

		for (int i = tx_bucket_deltas_after(bucket, base != NULL ? base->version : 0);
			 i < bucket->ndeltas; i++)
			rows += Min(bucket->deltas[i].rows, TX_GROUP_ROWS);
		total += Max(rows, TX_GROUP_ROWS);
	}
	return total / manifest->nbuckets;
}

static int
count_children(PlannerInfo *root, const RelOptInfo *parent)
{
	ListCell *cell;
	int count = 0;

	if (parent->part_scheme != NULL)
		return bms_num_members(parent->live_parts);
	foreach(cell, root->append_rel_list)
		count += lfirst_node(AppendRelInfo, cell)->parent_relid == parent->relid;
	return count;
}

/* The server's test for an Append that reads its children in turn, in place of a MergeAppend. */
static bool
appends_in_order(PlannerInfo *root, RelOptInfo *parent, List *pathkeys, bool backward)
{
	List *order;
	bool partial;

	if (parent->part_scheme == NULL || parent->boundinfo == NULL ||
		!partitions_are_ordered(parent->boundinfo, parent->live_parts))
		return false;
	order = build_partition_pathkeys(
		root, parent, backward ? BackwardScanDirection : ForwardScanDirection, &partial);
	return pathkeys_contained_in(pathkeys, order) ||
		   (!partial && pathkeys_contained_in(order, pathkeys));
}

/* How many scans like this one MergeAppends above it would keep open at once. */
static double
count_scans_at_once(PlannerInfo *root, const Path *path, bool backward)
{
	double count = 1;

	for (Index relid = path->parent->relid;
		 root->append_rel_array != NULL && root->append_rel_array[relid] != NULL;)
	{
		RelOptInfo *parent = root->simple_rel_array[root->append_rel_array[relid]->parent_relid];

		if (!appends_in_order(root, parent, path->pathkeys, backward))
			count *= count_children(root, parent);
		relid = parent->relid;
	}
	return count;
}

/* A forward merge decodes a row group only when its first row is due; so a sure LIMIT spares some.
 */
static double
most_groups_decoded(PlannerInfo *root, const RelOptInfo *rel, const TxScanChoice *choice,
					const TxKeyMatch *match)
{
	if (choice->backward || root->limit_tuples < 0 ||
		bms_membership(root->all_baserels) != BMS_SINGLETON ||
		list_length(match->enforced) < list_length(rel->baserestrictinfo))
		return HUGE_VAL;
	return root->limit_tuples + 1;
}

/* The key, and the columns that are tested before a row is looked up. */
static Bitmapset *
merged_columns(const RelOptInfo *rel, const TxKeyDesc *key)
{
	Bitmapset *columns = NULL;

	pull_varattnos((Node *) extract_actual_clauses(rel->baserestrictinfo, false), rel->relid,
				   &columns);
	for (int i = 0; i < key->ncolumns; i++)
		columns =
			bms_add_member(columns, key->columns[i].attno - FirstLowInvalidHeapAttributeNumber);
	return columns;
}

TxOrderedFit
tx_ordered_scan_fit(PlannerInfo *root, const Path *path, const TxKeyDesc *key,
					const TxScanChoice *choice, const TxKeyMatch *match)
{
	RelOptInfo *rel = path->parent;
	double buckets = tx_buckets_per_range(root, key, choice, match);
	double scans = count_scans_at_once(root, path, choice->backward);
	Bitmapset *columns;
	Relation table;
	double rows;
	double key_bytes;
	double whole_bytes;

	/* Then no more is open than in a scan in no order. */
	if (match->lookup || buckets * scans <= 1)
		return TX_FIT_ROWS;

	table = table_open(planner_rt_fetch(rel->relid, root)->relid, NoLock);
	rows = Min(buckets * open_rows_per_bucket(tx_table_refresh(table)->manifest),
			   most_groups_decoded(root, rel, choice, match) * TX_GROUP_ROWS);
	columns = merged_columns(rel, key);
	key_bytes = row_bytes(table, columns);
	pull_varattnos((Node *) path->pathtarget->exprs, rel->relid, &columns);
	whole_bytes = row_bytes(table, columns);
	table_close(table, NoLock);

	if (scans * rows * whole_bytes <= budget())
		return TX_FIT_ROWS;

	/* Like a Sort under the MergeAppend, each scan may have a budget of its own, if it needs
	 * little. */
	if (rows * key_bytes * (buckets > TX_DEFAULT_BUCKETS ? scans : 1) > budget())
		return TX_FIT_NOTHING;
	return whole_bytes > key_bytes ? TX_FIT_KEYS : TX_FIT_ROWS;
}

static bool
has_kernel(Node *node)
{
	if (IsA(node, OpExpr))
	{
		set_opfuncid((OpExpr *) node);
		return tx_operator_find(((OpExpr *) node)->opfuncid) != NULL;
	}
	if (IsA(node, FuncExpr))
		return tx_operator_find(((FuncExpr *) node)->funcid) != NULL;
	return IsA(node, Var) || IsA(node, Const) || IsA(node, Param) || IsA(node, NullTest) ||
		   is_andclause(node) || is_orclause(node) ||
		   (IsA(node, CaseExpr) && ((CaseExpr *) node)->arg == NULL);
}

static bool
add_vectors(Node *node, double *bytes)
{
	if (node == NULL)
		return false;
	if (IsA(node, List) || IsA(node, TargetEntry) || IsA(node, RelabelType) || IsA(node, CaseWhen))
		return expression_tree_walker(node, add_vectors, bytes);
	if (has_kernel(node))
	{
		*bytes += VECTOR_BYTES;
		return expression_tree_walker(node, add_vectors, bytes);
	}

	/* The interpreter takes all that is below it, and needs a vector only for each column. */
	*bytes +=
		MEMO_BYTES +
		VECTOR_BYTES *
			(1 + list_length(list_union(NIL, pull_var_clause(node, PVC_INCLUDE_PLACEHOLDERS))));
	return false;
}

/* A bare column is the scan's own vector, which any plan would decode. */
static void
add_expression(Node *node, double *bytes)
{
	if (node != NULL && !IsA(node, Var))
		add_vectors(node, bytes);
}

bool
tx_expressions_fit(List *keys, List *aggregates)
{
	double bytes = 0;
	ListCell *cell;

	foreach(cell, keys)
		add_expression(lfirst(cell), &bytes);
	foreach(cell, aggregates)
	{
		Aggref *aggref = lfirst_node(Aggref, cell);

		if (aggref->args != NIL)
			add_expression((Node *) linitial_node(TargetEntry, aggref->args)->expr, &bytes);
		add_expression((Node *) aggref->aggfilter, &bytes);
	}
	return bytes <= budget();
}
