/*
 * compat.h
 *	  What txtable needs of the server and the platform, and every difference between PostgreSQL
 *	  15, 16, 17 and 18, by the version that made it.
 */
#ifndef TX_COMPAT_H
#define TX_COMPAT_H

/*
 * Changes to pg_class take a tuple lock that came with 15.9, 16.5 and 17.1.  Those three releases
 * also changed the size of ResultRelInfo, which the next ones changed back.
 */
#define TX_SUPPORTED_SERVERS "15.10, 16.6, 17.2 or 18.0, or a later minor release of one of them"
#define TX_SUPPORTS_SERVER(version)                                                                \
	(((version) >= 150010 && (version) < 160000) || ((version) >= 160006 && (version) < 170000) || \
	 ((version) >= 170002 && (version) < 190000))

#if !TX_SUPPORTS_SERVER(PG_VERSION_NUM)
#error "txtable needs PostgreSQL 15.10, 16.6, 17.2 or 18.0, or a later minor release of one of them"
#endif

#if defined(WIN32) || !defined(__GNUC__)
#error "txtable needs a Unix-like system, and GCC or Clang"
#endif

/* Stored records and layouts are the server's own structures and Datums. */
#if SIZEOF_VOID_P != 8 || MAXIMUM_ALIGNOF != 8
#error "txtable needs a 64-bit platform"
#endif

#if NAMEDATALEN != 64 || INDEX_MAX_KEYS != 32 || BLCKSZ < 8192
#error "txtable needs the default NAMEDATALEN and INDEX_MAX_KEYS, and pages of 8 kB or more"
#endif

#include "commands/explain.h"
#include "commands/trigger.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteHandler.h"
#include "storage/bufmgr.h"
#include "utils/datetime.h"
#include "utils/guc.h"
#include "utils/pg_locale.h"
#include "utils/rel.h"

/* BEFORE DELETE triggers on a row that the caller has locked and read. */
static inline bool
tx_before_delete_triggers(EState *estate, ResultRelInfo *result, HeapTuple row)
{
#if PG_VERSION_NUM >= 180000
	return ExecBRDeleteTriggers(estate, NULL, result, NULL, row, NULL, NULL, NULL, false);
#elif PG_VERSION_NUM >= 160000
	return ExecBRDeleteTriggers(estate, NULL, result, NULL, row, NULL, NULL, NULL);
#else
	return ExecBRDeleteTriggers(estate, NULL, result, NULL, row, NULL);
#endif
}

#if PG_VERSION_NUM >= 160000

#include "catalog/pg_collation_d.h"
#include "catalog/pg_database_d.h"
#include "catalog/pg_proc_d.h"
#include "miscadmin.h"
#include "utils/syscache.h"
#include "varatt.h"

/* RelFileNode became RelFileLocator. */
#define TX_SMGR_LOCATOR(smgr) (&(smgr)->smgr_rlocator.locator)
#define tx_relation_tablespace(rel) ((rel)->rd_locator.spcOid)
#define tx_change_locator(change) ((change)->data.tp.rlocator)
#define TX_NEW_RELATION_FILE relation_set_new_filelocator
#define tx_new_relation_file RelationSetNewRelfilenumber
#define tx_relation_file_was_replaced(rel)                                                         \
	((rel)->rd_firstRelfilelocatorSubid != InvalidSubTransactionId)

/* Permissions moved out of range table entries. */
#define TX_PERMISSION_PARAMS List *rtable, List *permissions, bool report
#define TX_PERMISSION_ARGS rtable, permissions, report
#define TxPermissions RTEPermissionInfo
#define tx_permissions_of(estate, rte) getRTEPermissionInfo((estate)->es_rteperminfos, rte)
#define tx_rte_require_select(query, rte)                                                          \
	(addRTEPermissionInfo(&(query)->rteperminfos, rte)->requiredPerms = ACL_SELECT)
#define tx_query_permissions(query, rte) getRTEPermissionInfo((query)->rteperminfos, rte)
#define tx_rte_selected_columns(query, rte)                                                        \
	(&getRTEPermissionInfo((query)->rteperminfos, rte)->selectedCols)
#define tx_rte_inserted_columns(query, rte)                                                        \
	(&getRTEPermissionInfo((query)->rteperminfos, rte)->insertedCols)
#define tx_plan_permissions(plan) ((plan)->permInfos)
#define tx_move_permissions(to, from)                                                              \
	((to)->rteperminfos = (from)->rteperminfos, (from)->rteperminfos = NIL)
#define tx_owns_relation(relid, role) object_ownercheck(RelationRelationId, relid, role)
#define tx_function_aclcheck(function, role, mode)                                                 \
	object_aclcheck(ProcedureRelationId, function, role, mode)

#define TxUpdateIndexes TU_UpdateIndexes
#define TX_NO_INDEX_UPDATE TU_None
#define tx_count_update(rel) pgstat_count_heap_update(rel, false, false)
#define tx_pending_count(rel, name) ((rel)->pgstat_info->counts.name)
#define tx_pgstat_live_tuples(entry) ((entry)->live_tuples)
#define tx_pgstat_dead_tuples(entry) ((entry)->dead_tuples)
#define tx_group_clause(root) ((root)->processed_groupClause)
#define tx_translate_to_child(root, node, child)                                                   \
	adjust_appendrel_attrs_multilevel(root, node, child, (child)->top_parent)
#define tx_expression_pathkey(root, expr, opno, relids)                                            \
	build_expression_pathkey(root, expr, opno, relids, false)
#define tx_decode_datetime(...) DecodeDateTime(__VA_ARGS__, &(DateTimeErrorExtra){0})

/* A Var says which outer joins can make it NULL. */
#define tx_mark_nulled_by(var, join) ((var)->varnullingrels = bms_make_singleton(join))

/* An ICU collation may have rules of its own. */
static inline bool
tx_collation_has_rules(Oid collation)
{
	bool is_default = collation == DEFAULT_COLLATION_OID;
	int cache = is_default ? DATABASEOID : COLLOID;
	HeapTuple tuple =
		SearchSysCache1(cache, ObjectIdGetDatum(is_default ? MyDatabaseId : collation));
	bool isnull = false;

	if (HeapTupleIsValid(tuple))
	{
		(void) SysCacheGetAttr(
			cache, tuple,
			is_default ? Anum_pg_database_daticurules : Anum_pg_collation_collicurules, &isnull);
		ReleaseSysCache(tuple);
	}
	return !isnull;
}

/* For memory that a setting's check hook hands to the server. */
#define tx_guc_malloc(size) guc_malloc(LOG, size)
#define tx_guc_free guc_free

#else /* before 16 */

#define RelFileLocator RelFileNode
#define TX_SMGR_LOCATOR(smgr) (&(smgr)->smgr_rnode.node)
#define tx_relation_tablespace(rel) ((rel)->rd_node.spcNode)
#define tx_change_locator(change) ((change)->data.tp.relnode)
#define TX_NEW_RELATION_FILE relation_set_new_filenode
#define tx_new_relation_file RelationSetNewRelfilenode
#define tx_relation_file_was_replaced(rel)                                                         \
	((rel)->rd_firstRelfilenodeSubid != InvalidSubTransactionId)

#define TX_PERMISSION_PARAMS List *permissions, bool report
#define TX_PERMISSION_ARGS permissions, report
#define TxPermissions RangeTblEntry
#define tx_permissions_of(estate, rte) (rte)
#define tx_rte_require_select(query, rte) ((rte)->requiredPerms = ACL_SELECT)
#define tx_query_permissions(query, rte) (rte)
#define tx_rte_selected_columns(query, rte) (&(rte)->selectedCols)
#define tx_rte_inserted_columns(query, rte) (&(rte)->insertedCols)
#define tx_plan_permissions(plan) ((plan)->rtable)
#define tx_move_permissions(to, from) ((void) 0)
#define tx_owns_relation pg_class_ownercheck
#define tx_function_aclcheck pg_proc_aclcheck

#define TxUpdateIndexes bool
#define TX_NO_INDEX_UPDATE false
#define tx_count_update(rel) pgstat_count_heap_update(rel, false)
#define tx_pending_count(rel, name) ((rel)->pgstat_info->t_counts.t_##name)
#define tx_pgstat_live_tuples(entry) ((entry)->n_live_tuples)
#define tx_pgstat_dead_tuples(entry) ((entry)->n_dead_tuples)
#define tx_group_clause(root) ((root)->parse->groupClause)
#define tx_translate_to_child(root, node, child)                                                   \
	adjust_appendrel_attrs_multilevel(root, node, (child)->relids, (child)->top_parent_relids)
#define tx_expression_pathkey(root, expr, opno, relids)                                            \
	build_expression_pathkey(root, expr, NULL, opno, relids, false)
#define tx_decode_datetime DecodeDateTime

#define tx_mark_nulled_by(var, join) ((void) 0)

#define tx_collation_has_rules(collation) false
#define tx_guc_malloc malloc
#define tx_guc_free free

#endif

#if PG_VERSION_NUM >= 170000

#include "storage/read_stream.h"

/* Backend ids became process numbers. */
#define TX_MY_BACKEND_INDEX MyProcNumber
#define TX_VXID_BACKEND_INDEX(vxid) ((vxid).procNumber)

/* ANALYZE hands over a stream of blocks, which must be consumed. */
#define TX_ANALYZE_BLOCK_PARAMS ReadStream *stream
#define tx_analyze_has_block() tx_read_stream_skip(stream)

static inline bool
tx_read_stream_skip(ReadStream *stream)
{
	Buffer buffer = read_stream_next_buffer(stream, NULL);

	if (!BufferIsValid(buffer))
		return false;
	ReleaseBuffer(buffer);
	return true;
}

/* A partitioned table has an access method of its own, which new partitions take. */
#define TX_PARENTS_HAVE_ACCESS_METHODS true

/* A generated column can be given another expression. */
#define TX_SETS_EXPRESSION(subtype) ((subtype) == AT_SetExpression)

#define tx_reindex(index, persistence)                                                             \
	reindex_index(NULL, index, false, persistence, &(ReindexParams){0})

/* The planner looks into a CTE for its columns' statistics. */
#define TX_CTES_HAVE_STATISTICS true

/* The planner folds NULL tests on NOT NULL columns. */
#define tx_forget_not_null(rel) ((rel)->notnullattnums = NULL)

/* The reorder buffer holds plain tuples. */
#define TxDecodedTuple HeapTuple
#define tx_decoded_heap_tuple(decoded) (decoded)

#define TX_SLOT_OWNERSHIP_CALLBACK(ops, callback) ((ops).is_current_xact_tuple = (callback))
#define tx_lock_held_by_me(tag, mode) LockHeldByMe(tag, mode, false)
#define tx_has_maintain_privilege(relid, role)                                                     \
	(pg_class_aclcheck(relid, role, ACL_MAINTAIN) == ACLCHECK_OK)
#define tx_estimate_array_length estimate_array_length
#define tx_window_run_condition(path) ((path)->runCondition)
#define tx_set_statistics_target(stats, attribute, target) ((stats)->attstattarget = (target))

#else /* before 17 */

#include "storage/backendid.h"

#define TX_MY_BACKEND_INDEX (MyBackendId - 1)
#define TX_VXID_BACKEND_INDEX(vxid) ((vxid).backendId - 1)
#define TX_ANALYZE_BLOCK_PARAMS BlockNumber block, BufferAccessStrategy strategy
#define tx_analyze_has_block() true
#define TX_PARENTS_HAVE_ACCESS_METHODS false
#define TX_SETS_EXPRESSION(subtype) false
#define tx_reindex(index, persistence) reindex_index(index, false, persistence, &(ReindexParams){0})
#define TX_CTES_HAVE_STATISTICS false
#define tx_forget_not_null(rel) ((void) (rel))
#define TxDecodedTuple ReorderBufferTupleBuf *
#define tx_decoded_heap_tuple(decoded) (&(decoded)->tuple)
#define TX_SLOT_OWNERSHIP_CALLBACK(ops, callback) ((void) (callback))
#define tx_lock_held_by_me LockHeldByMe
#define tx_has_maintain_privilege(relid, role) false
#define tx_estimate_array_length(root, array) estimate_array_length(array)
#define tx_window_run_condition(path) ((path)->winclause->runCondition)
#define tx_set_statistics_target(stats, attribute, target)                                         \
	((stats)->attr =                                                                               \
		 memcpy(palloc(ATTRIBUTE_FIXED_PART_SIZE), attribute, ATTRIBUTE_FIXED_PART_SIZE),          \
	 (stats)->attr->attstattarget = (target))

#endif

#if PG_VERSION_NUM >= 180000

#include "commands/explain_format.h"
#include "commands/explain_state.h"
#include "rewrite/rewriteManip.h"

typedef const char *const TxOptionNamespace;

/* The expression of a virtual generated column, or NULL for any other column. */
static inline Expr *
tx_virtual_column_expression(Relation rel, AttrNumber attno)
{
	if (TupleDescAttr(RelationGetDescr(rel), attno - 1)->attgenerated !=
		ATTRIBUTE_GENERATED_VIRTUAL)
		return NULL;
	return (Expr *) build_generation_expression(rel, attno);
}

/* A description has a compact copy of each column. */
#define tx_copy_attribute(to, from, i)                                                             \
	(*TupleDescAttr(to, i) = *TupleDescAttr(from, i),                                              \
	 *TupleDescCompactAttr(to, i) = *TupleDescCompactAttr(from, i),                                \
	 TupleDescCompactAttr(to, i)->attcacheoff = -1)

/* NOT NULL can be NOT VALID, and CHECK can be NOT ENFORCED. */
#define tx_not_null_is_unproven(desc, i)                                                           \
	(TupleDescAttr(desc, i)->attnotnull &&                                                         \
	 TupleDescCompactAttr(desc, i)->attnullability != ATTNULLABLE_VALID)
#define tx_check_is_enforced(check) ((check)->ccenforced)

/* Grouping keys have a range table entry, to which the output refers. */
#define tx_entry_group_exprs(rte) ((rte)->groupexprs)
#define tx_without_group_vars(query, expr) flatten_group_exprs(NULL, query, (Node *) (expr))
#define tx_move_group_entry(to, from)                                                              \
	((to)->hasGroupRTE = (from)->hasGroupRTE, (from)->hasGroupRTE = false)

/* NOT NULL may be NOT VALID. */
#define tx_attr_is_not_null(desc, i)                                                               \
	(TupleDescCompactAttr(desc, i)->attnullability == ATTNULLABLE_VALID)
#define tx_btree_meanings get_op_index_interpretation

/* Disabled nodes are counted apart from costs. */
#define tx_inherit_disabled(path, child) ((path)->disabled_nodes = (child)->disabled_nodes)
#define tx_add_disabled(path, child) ((path)->disabled_nodes += (child)->disabled_nodes)

/* Above grouping sets, keys are marked as nullable by the grouping. */
#define tx_without_group_nulling(root, expr)                                                       \
	((root)->parse->hasGroupRTE && (root)->parse->groupingSets != NIL ?                            \
		 remove_nulling_relids(expr, bms_make_singleton((root)->group_rtindex), NULL) :            \
		 (Node *) (expr))

#define tx_reorder_new_change ReorderBufferAllocChange
#define tx_reorder_new_tuple ReorderBufferAllocTupleBuf
#define TX_EXECUTOR_RUN_PARAMS ScanDirection direction, uint64 count
#define TX_EXECUTOR_RUN_ARGS direction, count
#define tx_run_executor_to_end(query) ExecutorRun(query, ForwardScanDirection, 0)
#define tx_returns_old(result)                                                                     \
	((result)->ri_projectReturning != NULL &&                                                      \
	 ((result)->ri_projectReturning->pi_state.flags & EEO_FLAG_HAS_OLD) != 0)
#define tx_form_minimal_tuple(desc, values, isnull) heap_form_minimal_tuple(desc, values, isnull, 0)
#define tx_attr_len(desc, i) (TupleDescCompactAttr(desc, i)->attlen)
#define tx_attr_byval(desc, i) (TupleDescCompactAttr(desc, i)->attbyval)
#define tx_try_wait_for_xid(xid) ConditionalXactLockTableWait(xid, false)
#define tx_explained_relations(es) ((es)->rtable_size)
#define tx_row_compare_strategy(expr) ((int) (expr)->cmptype)
#define tx_collation_is_c(collation) (pg_newlocale_from_collation(collation)->collate_is_c)
#define tx_collation_has_c_case(collation) (pg_newlocale_from_collation(collation)->ctype_is_c)
#define tx_vac_update_relstats(rel, pages, tuples, xid, multi)                                     \
	vac_update_relstats(rel, pages, tuples, 0, 0, (rel)->rd_rel->relhasindex, xid, multi, NULL,    \
						NULL, false)
#define tx_pgstat_report_vacuum(relid, live, started)                                              \
	pgstat_report_vacuum(relid, false, live, 0, started)

#else /* before 18 */

typedef char *TxOptionNamespace;

#define ATTRIBUTE_GENERATED_VIRTUAL 'v'
#define F_REVERSE_TEXT F_REVERSE
#define tx_virtual_column_expression(rel, attno) ((Expr *) NULL)
#define tx_copy_attribute(to, from, i)                                                             \
	(*TupleDescAttr(to, i) = *TupleDescAttr(from, i), TupleDescAttr(to, i)->attcacheoff = -1)
#define tx_not_null_is_unproven(desc, i) false
#define tx_check_is_enforced(check) true

static inline List *
tx_entry_group_exprs(const RangeTblEntry *rte)
{
	return NIL;
}

#define tx_without_group_vars(query, expr) (expr)
#define tx_move_group_entry(to, from) ((void) 0)
#define tx_attr_is_not_null(desc, i) (TupleDescAttr(desc, i)->attnotnull)
#define tx_btree_meanings get_op_btree_interpretation
#define tx_inherit_disabled(path, child) ((void) 0)
#define tx_without_group_nulling(root, expr) ((Node *) (expr))
#define tx_add_disabled(path, child) ((void) 0)
#define tx_reorder_new_change ReorderBufferGetChange
#define tx_reorder_new_tuple ReorderBufferGetTupleBuf
#define TX_EXECUTOR_RUN_PARAMS ScanDirection direction, uint64 count, bool once
#define TX_EXECUTOR_RUN_ARGS direction, count, once
#define tx_run_executor_to_end(query) ExecutorRun(query, ForwardScanDirection, 0, true)
#define tx_returns_old(result) false
#define tx_form_minimal_tuple heap_form_minimal_tuple
#define tx_attr_len(desc, i) (TupleDescAttr(desc, i)->attlen)
#define tx_attr_byval(desc, i) (TupleDescAttr(desc, i)->attbyval)
#define tx_try_wait_for_xid ConditionalXactLockTableWait
#define tx_explained_relations(es) list_length((es)->rtable)
#define tx_row_compare_strategy(expr) ((int) (expr)->rctype)
#define tx_collation_is_c lc_collate_is_c
#define tx_collation_has_c_case lc_ctype_is_c
#define tx_vac_update_relstats(rel, pages, tuples, xid, multi)                                     \
	vac_update_relstats(rel, pages, tuples, 0, (rel)->rd_rel->relhasindex, xid, multi, NULL, NULL, \
						false)
#define tx_pgstat_report_vacuum(relid, live, started)                                              \
	((void) (started), pgstat_report_vacuum(relid, false, live, 0))

#endif

#endif
