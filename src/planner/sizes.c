/*
 * sizes.c
 *	  Stand-ins for the server's size functions, which have no hook, and puts them into plans.
 *
 * That is done to the finished plan, and not to the query.  So it reaches SQL functions that were
 * inlined, and nothing that is stored, or sent to another server, ever names a stand-in.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "maintenance/inventory.h"
#include "planner/plan_tree.h"
#include "planner/sizes.h"
#include "txn/privileges.h"
#include "txn/tree.h"

PG_FUNCTION_INFO_V1(txtable_table_size_with_files);
PG_FUNCTION_INFO_V1(txtable_indexes_size_with_files);
PG_FUNCTION_INFO_V1(txtable_total_size_with_files);
PG_FUNCTION_INFO_V1(txtable_database_size_with_files);
PG_FUNCTION_INFO_V1(txtable_named_database_size_with_files);

typedef struct StandIn
{
	Oid original;
	Oid argument;
	const char *name;
	PGFunction address;
} StandIn;

#define STAND_IN(original, argument, name)                                                         \
	{                                                                                              \
		original, argument, #name, txtable_##name                                                  \
	}

static const StandIn stand_ins[] = {
	STAND_IN(F_PG_TABLE_SIZE, REGCLASSOID, table_size_with_files),
	STAND_IN(F_PG_INDEXES_SIZE, REGCLASSOID, indexes_size_with_files),
	STAND_IN(F_PG_TOTAL_RELATION_SIZE, REGCLASSOID, total_size_with_files),
	STAND_IN(F_PG_DATABASE_SIZE_OID, OIDOID, database_size_with_files),
	STAND_IN(F_PG_DATABASE_SIZE_NAME, NAMEOID, named_database_size_with_files),
};

/* Sets fcinfo->isnull as the original does, which also makes its own checks. */
static int64
call_original(FunctionCallInfo fcinfo, Oid function, PGFunction original)
{
	AclResult access = tx_function_aclcheck(function, GetUserId(), ACL_EXECUTE);

	if (access != ACLCHECK_OK)
		aclcheck_error(access, OBJECT_FUNCTION, get_func_name(function));
	return DatumGetInt64(original(fcinfo));
}

/* A metapage names the directory, and only its own session can read that of a temporary table. */
static int64
files_of(Oid relid, bool own, bool indexes)
{
	Relation rel = try_relation_open(relid, AccessShareLock);
	int64 bytes = 0;
	ListCell *cell;

	if (rel == NULL)
		return 0;
	if (tx_is_reachable(rel) && !(RelationUsesLocalBuffers(rel) && IsParallelWorker()))
	{
		if (own && (tx_is_txtable(rel) || tx_index_has_tree(rel)))
			bytes = tx_size_of_files(rel);
		foreach(cell, indexes && tx_is_txtable(rel) ? RelationGetIndexList(rel) : NIL)
			bytes += files_of(lfirst_oid(cell), true, false);
	}
	relation_close(rel, AccessShareLock);
	return bytes;
}

Datum
txtable_table_size_with_files(PG_FUNCTION_ARGS)
{
	int64 bytes = call_original(fcinfo, F_PG_TABLE_SIZE, pg_table_size);

	PG_RETURN_INT64(bytes + files_of(PG_GETARG_OID(0), true, false));
}

Datum
txtable_indexes_size_with_files(PG_FUNCTION_ARGS)
{
	int64 bytes = call_original(fcinfo, F_PG_INDEXES_SIZE, pg_indexes_size);

	PG_RETURN_INT64(bytes + files_of(PG_GETARG_OID(0), false, true));
}

Datum
txtable_total_size_with_files(PG_FUNCTION_ARGS)
{
	int64 bytes = call_original(fcinfo, F_PG_TOTAL_RELATION_SIZE, pg_total_relation_size);

	PG_RETURN_INT64(bytes + files_of(PG_GETARG_OID(0), true, true));
}

Datum
txtable_database_size_with_files(PG_FUNCTION_ARGS)
{
	int64 bytes = call_original(fcinfo, F_PG_DATABASE_SIZE_OID, pg_database_size_oid);

	PG_RETURN_INT64(bytes + tx_size_of_database_files(PG_GETARG_OID(0)));
}

Datum
txtable_named_database_size_with_files(PG_FUNCTION_ARGS)
{
	int64 bytes = call_original(fcinfo, F_PG_DATABASE_SIZE_NAME, pg_database_size_name);
	Oid database = get_database_oid(NameStr(*PG_GETARG_NAME(0)), true);

	PG_RETURN_INT64(bytes + tx_size_of_database_files(database));
}

/* Anyone may have made a schema and a function of these names, so it is known by its address. */
static Oid
find_stand_in(const StandIn *stand_in)
{
	Oid function =
		GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(stand_in->name),
						PointerGetDatum(buildoidvector(&stand_in->argument, 1)),
						ObjectIdGetDatum(get_namespace_oid("txtable", true)));
	FmgrInfo info;

	if (!OidIsValid(function))
		return InvalidOid;
	fmgr_info(function, &info);
	return info.fn_addr == stand_in->address ? function : InvalidOid;
}

/* A plan that goes without is made again before long, since the extension may be updated. */
static void
replace_call(PlannedStmt *statement, FuncExpr *call, const StandIn *stand_in)
{
	Oid function = find_stand_in(stand_in);
	PlanInvalItem *dependency;

	if (!OidIsValid(function))
	{
		statement->transientPlan = true;
		return;
	}
	dependency = makeNode(PlanInvalItem);
	dependency->cacheId = PROCOID;
	dependency->hashValue = GetSysCacheHashValue1(PROCOID, ObjectIdGetDatum(function));
	statement->invalItems = lappend(statement->invalItems, dependency);
	if (tx_function_aclcheck(function, ACL_ID_PUBLIC, ACL_EXECUTE) != ACLCHECK_OK)
	{
		statement->dependsOnRole = true;
		if (tx_function_aclcheck(function, GetUserId(), ACL_EXECUTE) != ACLCHECK_OK)
			return;
	}
	call->funcid = function;
}

/* Most target lists are, and this is far quicker than walking them. */
static inline bool
is_list_of_columns(const Node *node)
{
	ListCell *cell;

	if (!IsA(node, List))
		return false;
	foreach(cell, (const List *) node)
	{
		const TargetEntry *target = lfirst(cell);

		if (target == NULL || !IsA(target, TargetEntry) || !IsA(target->expr, Var))
			return false;
	}
	return true;
}

static bool
replace_in_expression(Node *node, void *statement)
{
	if (node == NULL || IsA(node, Var) || is_list_of_columns(node))
		return false;
	if (IsA(node, FuncExpr))
		for (const StandIn *each = stand_ins; each < stand_ins + lengthof(stand_ins); each++)
			if (each->original == ((FuncExpr *) node)->funcid)
				replace_call(statement, (FuncExpr *) node, each);
	return expression_tree_walker(node, replace_in_expression, statement);
}

static Plan *
replace_in_plan(Plan *plan, void *statement)
{
	tx_visit_volatile_places(plan, replace_in_expression, statement);
	tx_visit_children(plan, replace_in_plan, statement);
	return plan;
}

void
tx_replace_size_calls(PlannedStmt *statement)
{
	tx_visit_roots(statement, replace_in_plan, statement);
}
