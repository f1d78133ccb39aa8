/*
 * privilege.c
 *	  Checks EXECUTE on the functions that kernels and accumulators stand in for.
 */
#include "postgres.h"

#include "compat.h"

#include "catalog/objectaccess.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "expr/privilege.h"

void
tx_check_function(Oid function, ObjectType kind)
{
	AclResult result = tx_function_aclcheck(function, GetUserId(), ACL_EXECUTE);

	if (result != ACLCHECK_OK)
		aclcheck_error(result, kind, get_func_name(function));
	InvokeFunctionExecuteHook(function);
}

static bool
check_calls(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Aggref))
		tx_check_function(((Aggref *) node)->aggfnoid, OBJECT_AGGREGATE);
	else if (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, NullIfExpr))
		tx_check_function(((OpExpr *) node)->opfuncid, OBJECT_FUNCTION);
	else if (IsA(node, ScalarArrayOpExpr))
		tx_check_function(((ScalarArrayOpExpr *) node)->opfuncid, OBJECT_FUNCTION);
	else if (IsA(node, FuncExpr))
		tx_check_function(((FuncExpr *) node)->funcid, OBJECT_FUNCTION);
	return expression_tree_walker(node, check_calls, context);
}

void
tx_check_calls(Node *expr)
{
	check_calls(expr, NULL);
}
