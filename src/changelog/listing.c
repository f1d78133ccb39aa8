/*
 * listing.c
 *	  Leaves the tables whose changes are never sent out of a subscriber's list.
 *
 * The server has no hook for what a publication covers.  But each version's subscriber gets its
 *list by a query that joins pg_get_publication_tables() with pg_class.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_oper.h"
#include "utils/array.h"
#include "utils/fmgroids.h"

#include "changelog/listing.h"
#include "changelog/policy.h"
#include "maintenance/stream_places.h"

static bool
lists_published_tables(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcid == F_PG_GET_PUBLICATION_TABLES)
		return true;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, lists_published_tables, NULL, 0);
	return expression_tree_walker(node, lists_published_tables, NULL);
}

/* With their ancestors, which are listed only if they are published in their partitions' place. */
static ArrayBuildState *
find_silent_tables(void)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	ArrayBuildState *silent = NULL;
	Oid places = tx_stream_places_oid();
	HeapTuple tuple;

	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_class class = (Form_pg_class) GETSTRUCT(tuple);
		ListCell *cell;

		if (class->relpersistence != RELPERSISTENCE_PERMANENT ||
			(class->oid != places && !tx_changelog_is_off(class->oid)))
			continue;
		foreach(cell, lappend_oid(class->relispartition ? get_partition_ancestors(class->oid) : NIL,
								  class->oid))
			silent = accumArrayResult(silent, ObjectIdGetDatum(lfirst_oid(cell)), false, OIDOID,
									  CurrentMemoryContext);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return silent;
}

/* oid <> ALL (relids) */
static Node *
make_exclusion(Index rti, Const *relids)
{
	Var *oid = makeVar(rti, Anum_pg_class_oid, OIDOID, -1, InvalidOid, 0);

	return (Node *) make_scalar_array_op(make_parsestate(NULL),
										 list_make2(makeString("pg_catalog"), makeString("<>")),
										 false, (Node *) oid, (Node *) relids, -1);
}

static bool
exclude_from_pg_class(Node *node, void *relids)
{
	ListCell *cell;

	if (node == NULL)
		return false;
	if (!IsA(node, Query))
		return expression_tree_walker(node, exclude_from_pg_class, relids);
	foreach(cell, ((Query *) node)->rtable)
	{
		RangeTblEntry *rte = lfirst(cell);

		if (rte->rtekind == RTE_RELATION && rte->relid == RelationRelationId)
			rte->securityQuals = lappend(rte->securityQuals,
										 make_exclusion(foreach_current_index(cell) + 1, relids));
	}
	return query_tree_walker((Query *) node, exclude_from_pg_class, relids, 0);
}

void
tx_hide_silent_tables(Query *query)
{
	ArrayBuildState *silent;

	if (!lists_published_tables((Node *) query, NULL) || (silent = find_silent_tables()) == NULL)
		return;
	(void) exclude_from_pg_class(
		(Node *) query, makeConst(OIDARRAYOID, -1, InvalidOid, -1,
								  makeArrayResult(silent, CurrentMemoryContext), false, false));
}
