/*
 * index_path.c
 *	  Has the server match clauses and orders to indexes, and makes paths of what it finds.
 *
 * The server's IndexPaths never reach a plan.  They are asked for one index at a time, so that its
 * costs, which are a heap's, do not choose among indexes.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/parallel.h"
#include "access/table.h"
#include "access/xact.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/snapmgr.h"

#include "history/as_of.h"
#include "planner/index_clauses.h"
#include "planner/index_path.h"
#include "planner/index_plan.h"
#include "txn/tree.h"

/* Each row of an arm is tested against all earlier ones. */
#define MAX_ARMS 64

typedef struct Planning
{
	PlannerInfo *root;
	RelOptInfo *rel;
	Relation table;
	const TxSchema *schema;
	List *indexes; /* copies of the IndexOptInfos of those that have trees */
} Planning;

/* A plan that passes over a tree for its snapshot's sake must not outlive that. */
static bool
may_read(PlannerInfo *root, const TxTable *tree, Relation table)
{
	if (tx_tree_is_current(tree, tx_table(table)) &&
		(!ActiveSnapshotSet() || tx_tree_serves(tree, table, GetActiveSnapshot())) &&
		(!IsolationUsesXactSnapshot() || !FirstSnapshotSet ||
		 tx_tree_serves(tree, table, GetTransactionSnapshot())))
		return true;
	root->glob->transientPlan = true;
	return false;
}

static IndexOptInfo *
copy_index(const IndexOptInfo *index)
{
	return memcpy(palloc(sizeof(IndexOptInfo)), index, sizeof(IndexOptInfo));
}

static void
find_trees(Planning *planning)
{
	const List *oids = tx_table_trees(planning->table);
	ListCell *cell;

	/* A worker cannot give blind records their candidates; only its leader can, beforehand. */
	if (oids == NIL || (IsParallelWorker() && GetTopTransactionIdIfAny() != InvalidTransactionId))
		return;
	foreach(cell, planning->rel->indexlist)
		if (list_member_oid(oids, lfirst_node(IndexOptInfo, cell)->indexoid))
			planning->indexes = lappend(planning->indexes, copy_index(lfirst(cell)));
}

/* Returns the paths that the server makes of these indexes, in order or by bitmaps. */
static List *
ask_server(Planning *planning, List *indexes, bool bitmaps)
{
	RelOptInfo *rel = planning->rel;
	RelOptInfo before = *rel;
	List *paths;
	ListCell *cell;

	foreach(cell, indexes)
	{
		lfirst_node(IndexOptInfo, cell)->amhasgettuple = !bitmaps;
		lfirst_node(IndexOptInfo, cell)->amhasgetbitmap = bitmaps;
	}
	rel->indexlist = indexes;
	rel->pathlist = rel->partial_pathlist = NIL;
	create_index_paths(planning->root, rel);
	paths = rel->pathlist;
	rel->indexlist = before.indexlist;
	rel->pathlist = before.pathlist;
	rel->partial_pathlist = before.partial_pathlist;
	return paths;
}

/* NULL if the tree may not be read.  Only now is it opened, so its damage stops no other query. */
static TxIndexArm *
tree_arm(Planning *planning, const IndexPath *path)
{
	Relation index = index_open(path->indexinfo->indexoid, NoLock);
	TxIndexArm *arm = NULL;

	if (may_read(planning->root, tx_table(index), planning->table))
	{
		arm = palloc0(sizeof(TxIndexArm));
		arm->index = path->indexinfo;
		arm->tree = tx_table(index)->schema;
		tx_match_tree(&arm->match, path, &arm->tree->key);
	}
	index_close(index, NoLock);
	return arm;
}

static bool
narrows(const TxIndexArm *arm)
{
	return arm->match.conditions != NIL || arm->index->indpred != NIL;
}

static void
add_tree_paths(Planning *planning, IndexOptInfo *index)
{
	ListCell *cell;

	foreach(cell, ask_server(planning, list_make1(index), false))
	{
		const IndexPath *path = lfirst_node(IndexPath, cell);
		TxIndexArm *arm;

		if (path->indexclauses == NIL && index->indpred == NIL && path->path.pathkeys == NIL)
			continue;
		if ((arm = tree_arm(planning, path)) != NULL &&
			(narrows(arm) || path->path.pathkeys != NIL))
			tx_add_index_path(planning->root, planning->schema, list_make1(arm), &path->path,
							  ScanDirectionIsBackward(path->indexscandir));
	}
}

static bool
seeks_null(const IndexPath *path)
{
	ListCell *cell;

	foreach(cell, path->indexclauses)
	{
		const NullTest *test = (NullTest *) lfirst_node(IndexClause, cell)->rinfo->clause;

		if (IsA(test, NullTest) && test->nulltesttype == IS_NULL)
			return true;
	}
	return false;
}

static TxIndexArm *
key_arm(Planning *planning, const IndexPath *path)
{
	TxIndexArm *arm = palloc0(sizeof(TxIndexArm));
	List *clauses = NIL;
	ListCell *cell;

	foreach(cell, path->indexclauses)
		clauses = lappend(clauses, lfirst_node(IndexClause, cell)->rinfo);
	arm->index = path->indexinfo;
	tx_match_key(&arm->match, planning->root, planning->rel, &planning->schema->key, clauses, true);
	return arm;
}

/* Adds arms that together find all of the bitmap's rows; false if one would have to read
 * everything. */
static bool
add_arms(Planning *planning, Path *bitmap, List **arms)
{
	const IndexPath *path = (IndexPath *) bitmap;
	TxIndexArm *arm;
	ListCell *cell;

	/* The server puts the cheapest first. */
	if (IsA(bitmap, BitmapAndPath))
		return add_arms(planning, linitial(((BitmapAndPath *) bitmap)->bitmapquals), arms);
	if (IsA(bitmap, BitmapOrPath))
	{
		foreach(cell, ((BitmapOrPath *) bitmap)->bitmapquals)
			if (!add_arms(planning, lfirst(cell), arms))
				return false;
		return true;
	}
	if (list_member_ptr(planning->indexes, path->indexinfo))
		arm = tree_arm(planning, path);
	else if (seeks_null(path))
		return true;
	else
		arm = key_arm(planning, path);
	*arms = lappend(*arms, arm);
	return arm != NULL && narrows(arm);
}

static bool
has_or(List *clauses)
{
	ListCell *cell;

	foreach(cell, clauses)
		if (restriction_is_or_clause(lfirst(cell)))
			return true;
	return false;
}

static bool
starts_with_or(const Path *bitmap)
{
	return IsA(bitmap, BitmapAndPath) ?
			   starts_with_or(linitial(((BitmapAndPath *) bitmap)->bitmapquals)) :
			   IsA(bitmap, BitmapOrPath);
}

static void
add_or_paths(Planning *planning)
{
	Form_pg_index key = tx_primary_index(planning->table);
	List *indexes = list_copy(planning->indexes);
	ListCell *cell;

	foreach(cell,
			key != NULL && planning->schema->layout.nkeys > 0 ? planning->rel->indexlist : NIL)
		if (lfirst_node(IndexOptInfo, cell)->indexoid == key->indexrelid)
			indexes = lappend(indexes, copy_index(lfirst(cell)));
	foreach(cell, ask_server(planning, indexes, true))
	{
		const BitmapHeapPath *path = lfirst_node(BitmapHeapPath, cell);
		List *arms = NIL;

		if (starts_with_or(path->bitmapqual) && add_arms(planning, path->bitmapqual, &arms) &&
			arms != NIL && list_length(arms) <= MAX_ARMS)
			tx_add_index_path(planning->root, planning->schema, arms, &path->path, false);
	}
}

void
tx_add_index_paths(PlannerInfo *root, RelOptInfo *rel, const TxSchema *schema)
{
	const RangeTblEntry *rte = planner_rt_fetch(rel->relid, root);
	Planning planning = {root, rel, .schema = schema};

	/* A tree knows only the present. */
	if (rel->indexlist == NIL || rte->tablesample != NULL || tx_as_of_is_set())
		return;
	planning.table = table_open(rte->relid, NoLock);
	find_trees(&planning);
	for (int i = 0; enable_indexscan && i < list_length(planning.indexes); i++)
		add_tree_paths(&planning, list_nth(planning.indexes, i));
	if (enable_bitmapscan &&
		(has_or(rel->joininfo) || (planning.indexes != NIL && has_or(rel->baserestrictinfo))))
		add_or_paths(&planning);
	table_close(planning.table, NoLock);
}
