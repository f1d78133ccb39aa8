/*
 * agg.h
 *	  Differences between PostgreSQL versions that aggregates and joins meet.
 */
#ifndef TX_COMPAT_AGG_H
#define TX_COMPAT_AGG_H

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#define tx_explained_relations(es) ((es)->rtable_size)
#else
#define tx_explained_relations(es) list_length((es)->rtable)
#endif

#if PG_VERSION_NUM >= 160000
#include "catalog/pg_proc_d.h"
#define tx_function_aclcheck(function, role, mode)                                                 \
	object_aclcheck(ProcedureRelationId, function, role, mode)
#define tx_group_clause(root) ((root)->processed_groupClause)
#else
#define tx_function_aclcheck(function, role, mode) pg_proc_aclcheck(function, role, mode)
#define tx_group_clause(root) ((root)->parse->groupClause)
#endif

/* 18 counts disabled nodes apart from costs. */
#if PG_VERSION_NUM >= 180000
#define tx_inherit_disabled(path, child) ((path)->disabled_nodes = (child)->disabled_nodes)
#else
#define tx_inherit_disabled(path, child) ((void) 0)
#endif

#endif
