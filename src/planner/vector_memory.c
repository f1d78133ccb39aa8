/*
 * vector_memory.c
 *	  Estimates what scans in key order keep in memory.
 */
#include "postgres.h"

#include <math.h>

#include "access/sysattr.h"
#include "access/table.h"
#include "miscadmin.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "partitioning/partbounds.h"
#include "utils/lsyscache.h"

#include "planner/vector_memory.h"
#include "storage/options.h"
#include "txn/table.h"
#include "vector/frame.h"

/* A batch's own memory, spread over its rows. */
#define BATCH_ROW_BYTES 4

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

	if (scans * rows * whole_bytes <= tx_vector_budget())
		return TX_FIT_ROWS;

	/* Like a Sort under the MergeAppend, each scan may have a budget of its own, if it needs
	 * little. */
	if (rows * key_bytes * (buckets > TX_DEFAULT_BUCKETS ? scans : 1) > tx_vector_budget())
		return TX_FIT_NOTHING;
	return whole_bytes > key_bytes ? TX_FIT_KEYS : TX_FIT_ROWS;
}
