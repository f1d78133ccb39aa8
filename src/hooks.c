/*
 * hooks.c
 *	  Every hook and transaction callback that txtable has, in the order in which they run.
 *
 * No other file installs one, and "make lint" sees to that.  Each function here only says which
 * parts are called, and in what order; `next` is the server, or a library loaded before this one.
 * They run for statements on heap tables too, so each part must leave quickly when it has no work.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "changelog/listing.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/planner.h"
#include "parser/analyze.h"
#include "planner/sort_input.h"
#include "replication/logicalworker.h"
#include "replication/walsender.h"
#include "storage/ipc.h"
#include "tcop/utility.h"
#include "utils/inval.h"
#include "utils/selfuncs.h"
#include "utils/syscache.h"

#include "access/conflict.h"
#include "access/foreign.h"
#include "access/keyindex.h"
#include "access/statement.h"
#include "access/tid.h"
#include "changelog/write.h"
#include "compat.h"
#include "ddl/database.h"
#include "ddl/utility.h"
#include "format/chunk_cache.h"
#include "format/file.h"
#include "history/as_of.h"
#include "history/guard.h"
#include "history/rewrite.h"
#include "history/security.h"
#include "history/time_travel.h"
#include "hooks.h"
#include "index/pending.h"
#include "index/rebuild.h"
#include "index/settle.h"
#include "maintenance/progress.h"
#include "maintenance/queue.h"
#include "maintenance/ttl.h"
#include "maintenance/writers.h"
#include "merge/mark_cache.h"
#include "planner/agg_path.h"
#include "planner/hedge.h"
#include "planner/jit.h"
#include "planner/join_path.h"
#include "planner/join_rows.h"
#include "planner/project.h"
#include "planner/sample_stats.h"
#include "planner/scan_path.h"
#include "planner/set_operations.h"
#include "planner/sizes.h"
#include "planner/sort_path.h"
#include "planner/subquery/choose.h"
#include "planner/subquery/repeat.h"
#include "planner/subquery/statistics.h"
#include "planner/top_path.h"
#include "planner/window_path.h"
#include "storage/backup.h"
#include "storage/directory.h"
#include "storage/hot_standby.h"
#include "support/budget.h"
#include "txn/citus.h"
#include "txn/commit.h"
#include "txn/isolation.h"
#include "txn/keyaccess.h"
#include "txn/late_writes.h"
#include "txn/lifecycle.h"
#include "txn/locktable.h"
#include "txn/pin.h"
#include "txn/snapshot.h"
#include "txn/tree.h"
#include "txn/wait.h"
#include "txn/writeset.h"
#include "txn/writeset_export.h"

static struct
{
	shmem_request_hook_type request_shmem;
	shmem_startup_hook_type start_shmem;
	post_parse_analyze_hook_type after_parse_analysis;
	planner_hook_type plan_query;
	get_relation_info_hook_type inspect_relation;
	get_relation_stats_hook_type find_statistics;
	set_rel_pathlist_hook_type add_scan_paths;
	set_join_pathlist_hook_type add_join_paths;
	create_upper_paths_hook_type add_upper_paths;
	ExecutorStart_hook_type start_executor;
	ExecutorCheckPerms_hook_type check_permissions;
	ExecutorRun_hook_type run_executor;
	ExecutorFinish_hook_type finish_executor;
	needs_fmgr_hook_type watches_function;
	fmgr_hook_type function_called;
	ProcessUtility_hook_type process_utility;
	object_access_hook_type object_accessed;
} next;

static bool has_early_callback = false;

/* Until then the planner hooks have nothing to do, so that they cost other sessions next to
 * nothing. */
static bool has_planned_txtable = false;

/* A cursor that is not declared SCROLL may move backward if its plan can, as the server's sort can.
 */
static bool plans_plain_cursor = false;

static void stay_first_at_commit(void);

/* Server start */

static void
request_shmem(void)
{
	if (next.request_shmem)
		next.request_shmem();
	tx_chunk_cache_shmem_request();
	tx_meta_shmem_request();
	tx_standby_shmem_request();
	tx_mark_cache_shmem_request();
	tx_pin_shmem_request();
	tx_write_sets_export_shmem_request();
	tx_lock_table_shmem_request();
	tx_queue_shmem_request();
	tx_progress_shmem_request();
}

static void
start_shmem(void)
{
	if (next.start_shmem)
		next.start_shmem();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	tx_chunk_cache_shmem_startup();
	tx_meta_shmem_startup();
	tx_standby_shmem_startup();
	tx_mark_cache_shmem_startup();
	tx_pin_shmem_startup();
	tx_write_sets_export_shmem_startup();
	tx_lock_table_shmem_startup();
	tx_queue_shmem_startup();
	tx_progress_shmem_startup();
	LWLockRelease(AddinShmemInitLock);
	if (!IsUnderPostmaster)
		tx_log_backup_problems();
}

/* Parsing and planning */

/* Whether it holds no other query, and nothing in its FROM can be a call of a history function. */
static inline bool
is_flat(const Query *query)
{
	ListCell *cell;

	foreach(cell, query->rtable)
	{
		const RangeTblEntry *rte = lfirst(cell);

		if (rte->rtekind == RTE_SUBQUERY || rte->rtekind == RTE_FUNCTION ||
			(rte->rtekind == RTE_RELATION && rte->tablesample != NULL))
			return false;
	}
	return query->commandType != CMD_UTILITY && !query->hasSubLinks && query->cteList == NIL;
}

static void
after_parse_analysis(ParseState *pstate, Query *query, JumbleState *jumble)
{
	if (!is_flat(query))
		tx_rewrite_history_calls(pstate, query);
	tx_foreign_read_note(pstate, query);
	if (next.after_parse_analysis)
		next.after_parse_analysis(pstate, query, jumble);
}

static PlannedStmt *
plan_query(Query *query, const char *text, int options, ParamListInfo params)
{
	int mark = tx_budget_mark();
	int token = tx_history_begin_planning();
	bool flat = is_flat(query);
	bool outer_is_cursor = plans_plain_cursor;
	planner_hook_type next_planner = next.plan_query ? next.plan_query : standard_planner;
	PlannedStmt *plan;

	plans_plain_cursor =
		(options & (CURSOR_OPT_FAST_PLAN | CURSOR_OPT_SCROLL | CURSOR_OPT_NO_SCROLL)) ==
		CURSOR_OPT_FAST_PLAN;
	if (!flat)
		tx_rewrite_late_history_calls(query, options);
	if (am_db_walsender)
		tx_hide_silent_tables(query);

	/*
	 * A flat query has no other form to try.  Citus may refuse one that it was not given, and the
	 * shards try their own.
	 */
	if (tx_citus_prepare_query(query) || flat)
		plan = next_planner(query, text, options, params);
	else
	{
		tx_group_set_operations(query);
		plan = tx_plan_best_form(next_planner, query, text, options, params);
	}
	plans_plain_cursor = outer_is_cursor;
	tx_make_conflicts_blind(plan);
	if (has_planned_txtable)
	{
		tx_project_frames(plan);
		tx_reconsider_jit(plan);
	}
	tx_replace_size_calls(plan);
	tx_history_end_planning(token);
	tx_budget_release(mark);
	return plan;
}

static void
inspect_relation(PlannerInfo *root, Oid relid, bool is_parent, RelOptInfo *rel)
{
	has_planned_txtable = has_planned_txtable || tx_relid_is_txtable(relid);
	tx_check_historical_relation(root, relid, is_parent, rel);
	if (next.inspect_relation)
		next.inspect_relation(root, relid, is_parent, rel);

	/* Last, so as to hide any that another library has made up. */
	if (has_planned_txtable)
	{
		tx_hide_indexes(relid, rel);
		tx_forbid_parallel_build(root, relid, rel);
	}
}

static bool
find_statistics(PlannerInfo *root, RangeTblEntry *rte, AttrNumber attno, VariableStatData *data)
{
	return (next.find_statistics && next.find_statistics(root, rte, attno, data)) ||
		   (has_planned_txtable && (tx_supply_statistics(root, rte, attno, data) ||
									tx_derive_statistics(root, rte, attno, data)));
}

static void
add_scan_paths(PlannerInfo *root, RelOptInfo *rel, Index rti, RangeTblEntry *rte)
{
	if (has_planned_txtable)
	{
		tx_add_scan_paths(root, rel, rte);
		tx_assume_foreign_keys(root, rel);
		tx_add_rescan_path(root, rel);
	}
	if (next.add_scan_paths)
		next.add_scan_paths(root, rel, rti, rte);
}

static void
add_join_paths(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer, RelOptInfo *inner,
			   JoinType type, JoinPathExtraData *extra)
{
	tx_pairs_planned++;
	if (has_planned_txtable)
	{
		tx_mend_join_rows(root, rel, outer, type, extra);
		tx_hedge_nested_loops(root, rel, outer, inner, type, extra);
		if (!tx_is_hedging)
			tx_add_join_paths(root, rel, outer, inner, type, extra);
	}
	if (next.add_join_paths)
		next.add_join_paths(root, rel, outer, inner, type, extra);
}

static void
add_own_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
					RelOptInfo *output, void *extra)
{
	tx_add_upper_paths(root, stage, input, output, extra);
	if (stage == UPPERREL_WINDOW)
		tx_add_window_paths(root, input, output);
	if (stage == UPPERREL_DISTINCT)
		tx_add_distinct_on_paths(root, input, output);
	if (stage == UPPERREL_ORDERED && !plans_plain_cursor &&
		tx_recover_sort_input(root, input, output))
	{
		tx_add_top_paths(root, input, output);
		tx_add_sort_paths(root, input, output);
	}
	if (stage == UPPERREL_FINAL)
		tx_estimate_set_operation(root, output);
}

static void
add_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
				void *extra)
{
	if (has_planned_txtable)
		add_own_upper_paths(root, stage, input, output, extra);
	if (next.add_upper_paths)
		next.add_upper_paths(root, stage, input, output, extra);
	if (has_planned_txtable && stage == UPPERREL_FINAL)
		tx_memoize_subquery(root, output);
}

/* Execution */

/* Planning and starting make no room, since the run that follows wants what they have read. */
static inline void
give_back_memory(int mark)
{
	tx_budget_release(mark);
	tx_budget_make_room(0);
}

static inline bool
is_plain_select(const QueryDesc *query)
{
	return query->operation == CMD_SELECT && query->estate->es_auxmodifytables == NIL;
}

static void
start_executor(QueryDesc *query, int eflags)
{
	int mark = tx_budget_mark();

	if (tx_as_of_is_set())
		tx_guard_plan(query);
	(next.start_executor ? next.start_executor : standard_ExecutorStart)(query, eflags);
	if (!is_plain_select(query))
		tx_statement_watch_query(query, eflags);
	if (tx_as_of_is_set())
		tx_guard_remember_query(query);
	tx_budget_release(mark);
}

/* Called from within the start of the executor, and by COPY. */
static bool
check_permissions(TX_PERMISSION_PARAMS)
{
	tx_refuse_system_columns(permissions);
	tx_citus_watch_tables(permissions, tx_as_of_is_set());
	return next.check_permissions == NULL || next.check_permissions(TX_PERMISSION_ARGS);
}

static void
run_executor(QueryDesc *query, TX_EXECUTOR_RUN_PARAMS)
{
	TxRunningQuery running = {query, tx_innermost_query};
	int mark = tx_budget_mark();

	tx_innermost_query = &running;
	PG_TRY();
	{
		int token = tx_as_of_was_ever_set() ? tx_guard_resume_query(query) : 0;
		dsm_segment *writes =
			query->plannedstmt->parallelModeNeeded ? tx_write_sets_export() : NULL;

		(next.run_executor ? next.run_executor : standard_ExecutorRun)(query, TX_EXECUTOR_RUN_ARGS);
		if (writes != NULL)
			dsm_detach(writes);
		tx_guard_suspend_query(token);
		give_back_memory(mark);
	}
	PG_FINALLY();
	{
		tx_innermost_query = running.outer;
	}
	PG_END_TRY();
}

static pg_noinline void
finish_writer(ExecutorFinish_hook_type finish, QueryDesc *query)
{
	TxRunningQuery running = {query, tx_innermost_query};
	int mark = tx_budget_mark();

	tx_innermost_query = &running;
	PG_TRY();
	{
		finish(query);
		give_back_memory(mark);
	}
	PG_FINALLY();
	{
		tx_innermost_query = running.outer;
	}
	PG_END_TRY();
}

/* Writes in WITH and AFTER triggers may run only now.  Nothing of a plain SELECT does. */
static void
finish_executor(QueryDesc *query)
{
	ExecutorFinish_hook_type finish =
		next.finish_executor ? next.finish_executor : standard_ExecutorFinish;

	if (is_plain_select(query) && (query->estate->es_top_eflags & EXEC_FLAG_SKIP_TRIGGERS) != 0)
		finish(query);
	else
		finish_writer(finish, query);
	stay_first_at_commit();
}

/* Asked of each function that is not built in, as it is looked up. */
static bool
watches_function(Oid function)
{
	return tx_is_postgres_fdw_handler(function) ||
		   (next.watches_function && next.watches_function(function));
}

/* Also for functions that are SECURITY DEFINER, or have settings. */
static void
function_called(FmgrHookEventType event, FmgrInfo *call, Datum *arg)
{
	if (event == FHET_START)
		tx_foreign_watch_call(call);
	if (next.function_called)
		next.function_called(event, call, arg);
}

/* Utility statements */

static void
process_utility(PlannedStmt *planned, const char *text, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo params, QueryEnvironment *environment,
				DestReceiver *dest, QueryCompletion *completion)
{
	bool needed_present = tx_as_of_needs_present;
	int mark = tx_budget_mark();
	bool token = tx_changelog_begin_utility(planned->utilityStmt);

	tx_as_of_needs_present |= tx_utility_needs_present(planned->utilityStmt);
	PG_TRY();
	{
		tx_settle_late_writes_before(planned->utilityStmt);
		tx_citus_watch_utility(planned->utilityStmt, tx_as_of_is_set());
		tx_run_utility(next.process_utility ? next.process_utility : standard_ProcessUtility,
					   planned, text, read_only_tree, context, params, environment, dest,
					   completion);
		give_back_memory(mark);
	}
	PG_FINALLY();
	{
		tx_as_of_needs_present = needed_present;
		tx_changelog_end_utility(token);
	}
	PG_END_TRY();
	stay_first_at_commit();
}

static pg_noinline void
note_object_access(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id, void *arg)
{
	bool whole_relation = class_id == RelationRelationId && sub_id == 0;

	if (access == OAT_TRUNCATE && whole_relation)
		tx_guard_write(object_id);
	if (next.object_accessed)
		next.object_accessed(access, class_id, object_id, sub_id, arg);
	if (access == OAT_DROP && whole_relation && tx_relid_is_txtable(object_id))
		tx_storage_of_table_dropped(object_id);
	tx_ddl_object_accessed(access, class_id, object_id, sub_id);

	/* ALTER TABLE may have turned maintenance on, or shortened the retention. */
	if (access == OAT_POST_ALTER && whole_relation && tx_relid_is_txtable(object_id))
		tx_maintenance_notice(object_id);
}

/* Every query reports each function that it calls. */
static void
object_accessed(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id, void *arg)
{
	if (access != OAT_FUNCTION_EXECUTE)
		note_object_access(access, class_id, object_id, sub_id, arg);
	else if (next.object_accessed)
		next.object_accessed(access, class_id, object_id, sub_id, arg);
}

/* The end of a transaction */

static void
subtransaction_event(SubXactEvent event, SubTransactionId subid, SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_COMMIT_SUB)
		tx_write_sets_end_subtransaction(subid, parent, true);
	else if (event == SUBXACT_EVENT_ABORT_SUB)
	{
		tx_progress_end();
		tx_ttl_abort_subtransaction(subid);
		tx_locks_abort_subtransaction(subid);
		tx_write_sets_end_subtransaction(subid, parent, false);
		tx_pending_abort_subtransaction(subid);
		tx_storages_abort_subtransaction(subid);
		tx_remove_provisional_files(subid);
		tx_tables_abort_subtransaction();
		tx_budget_abort_subtransaction(subid);
	}
}

static void
publish_before_commit(XactEvent event, void *arg)
{
	static const TxCommitSteps steps = {tx_writer_before_publish, tx_changelog_is_behind,
										tx_changelog_settle, tx_indexes_settle};

	if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE)
		return;
	if (tx_citus_is_loaded)
		tx_citus_before_commit();
	tx_commit_publish(event == XACT_EVENT_PRE_PREPARE, &steps);
}

static void
drop_early_callback(void)
{
	if (has_early_callback)
		UnregisterXactCallback(publish_before_commit, NULL);
	has_early_callback = false;
}

/*
 * Publishing can fail, so it must come before postgres_fdw and its like commit elsewhere.  The
 * server calls the newest callback first, and they register theirs at first use; so after each
 * statement of a transaction that has written, this registers an early one again.  The apply worker
 * writes with no statement, and so may write after the last one.
 *
 * Once the commit has begun, the server is walking the list, which must then stay as it is.
 */
static void
stay_first_at_commit(void)
{
	if (!(tx_have_writes() || IsLogicalWorker()) || tx_write_sets_closed())
		return;
	drop_early_callback();
	RegisterXactCallback(publish_before_commit, NULL);
	has_early_callback = true;
}

/* The outcome is decided, but the server still holds the transaction's locks.  Nothing may fail. */
static void
end_transaction(XactEvent event)
{
	drop_early_callback(); /* being newer than this one, it has been passed */
	tx_wait_end_transaction();
	tx_citus_end_transaction();
	if (event == XACT_EVENT_COMMIT)
		tx_maintenance_post_notices();
	tx_ttl_end_transaction(event == XACT_EVENT_COMMIT);
	tx_progress_end();
	tx_database_end_transaction(event == XACT_EVENT_ABORT);
	tx_isolation_end_transaction();
	tx_pending_end_transaction();
	tx_trees_end_transaction();
	tx_rebuilds_end_transaction();
	if (tx_has_used_tables)
	{
		tx_tids_end_transaction();

		/* This looks at the write sets, so it comes before their end. */
		tx_commit_end_transaction(tx_writer_after_publish);
		tx_key_access_end_transaction();

		/* Waiters need not wait for the removal of files, which follows. */
		tx_locks_end_transaction();
	}
	tx_write_sets_end_transaction();
	tx_storages_end_transaction(event);
	tx_unpin_files();

	/* Views point into tables, and both into files. */
	if (tx_has_used_tables)
		tx_views_end_transaction();
	tx_files_end_transaction();
	tx_budget_release(0);
	if (tx_has_used_tables)
		tx_tables_end_transaction();
	tx_budget_make_room(0);
	tx_remove_provisional_files(InvalidSubTransactionId);
}

static void
transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
		publish_before_commit(event, arg); /* unless the early callback has */
	else if (event != XACT_EVENT_PARALLEL_PRE_COMMIT)
		end_transaction(event);
}

#define INSTALL(hook, function) (next.function = (hook), (hook) = function)

void
tx_install_hooks(void)
{
	INSTALL(shmem_request_hook, request_shmem);
	INSTALL(shmem_startup_hook, start_shmem);
	INSTALL(post_parse_analyze_hook, after_parse_analysis);
	INSTALL(planner_hook, plan_query);
	INSTALL(get_relation_info_hook, inspect_relation);
	INSTALL(get_relation_stats_hook, find_statistics);
	INSTALL(set_rel_pathlist_hook, add_scan_paths);
	INSTALL(set_join_pathlist_hook, add_join_paths);
	INSTALL(create_upper_paths_hook, add_upper_paths);
	INSTALL(ExecutorStart_hook, start_executor);
	INSTALL(ExecutorCheckPerms_hook, check_permissions);
	INSTALL(ExecutorRun_hook, run_executor);
	INSTALL(ExecutorFinish_hook, finish_executor);
	INSTALL(needs_fmgr_hook, watches_function);
	INSTALL(fmgr_hook, function_called);
	INSTALL(ProcessUtility_hook, process_utility);
	INSTALL(object_access_hook, object_accessed);
	RegisterSubXactCallback(subtransaction_event, NULL);
	RegisterXactCallback(transaction_event, NULL);

	/* At any time that the server accepts invalidations. */
	CacheRegisterRelcacheCallback(tx_table_invalidate, (Datum) 0);
	CacheRegisterSyscacheCallback(PUBLICATIONOID, tx_publications_invalidate, (Datum) 0);
	CacheRegisterSyscacheCallback(PUBLICATIONRELMAP, tx_publications_invalidate, (Datum) 0);
	CacheRegisterSyscacheCallback(PUBLICATIONNAMESPACEMAP, tx_publications_invalidate, (Datum) 0);
}
