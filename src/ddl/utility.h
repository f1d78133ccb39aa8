/*
 * utility.h
 *	  What utility statements, and the objects that they touch, mean for txtable tables.
 */
#ifndef TX_UTILITY_H
#define TX_UTILITY_H

#include "catalog/objectaccess.h"
#include "tcop/utility.h"

/* Has `run` carry the statement out, and does txtable's part before and after. */
extern void tx_run_utility(ProcessUtility_hook_type run, PlannedStmt *planned, const char *query,
						   bool read_only_tree, ProcessUtilityContext context, ParamListInfo params,
						   QueryEnvironment *environment, DestReceiver *dest,
						   QueryCompletion *completion);

extern void tx_ddl_object_accessed(ObjectAccessType access, Oid class_id, Oid object_id,
								   int sub_id);

#endif
