/*
 * citus.c
 *	  What txtable does differently for Citus.  README.md has the reasons.
 *
 * This calls nothing of Citus's, and knows it only by its catalogs and by what it sends to shards.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_subscription.h"
#include "catalog/pg_subscription_rel.h"
#include "commands/copyfrom_internal.h"
#include "executor/execdesc.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "partitioning/partdesc.h"
#include "replication/logicalworker.h"
#include "rewrite/rewriteHandler.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "compat.h"
#include "storage/layout.h"
#include "storage/options.h"
#include "support/refuse.h"
#include "txn/citus.h"
#include "txn/table.h"
#include "txn/wait.h"
#include "txn/writeset.h"

/* How long a shard may wait while it is prepared, in multiples of deadlock_timeout. */
#define PREPARE_PATIENCE 10

/* A lock on a table, numbered apart from those of commit.c and of maintenance. */
#define TURN_LOCK (PG_UINT16_MAX - 1)

#define ON_EACH_SHARD "SELECT * FROM run_command_on_placements(%s, $$SELECT %s$$)"

typedef enum Placement
{
	NOT_IN_CITUS,
	ONE_COPY,
	REPLICATED /* a reference table, or a replication factor above one */
} Placement;

typedef bool (*MemberTest)(Relation member, const void *arg);

/* A column that a statement does not name, but that Citus would. */
typedef struct Unnamed
{
	const char *name;
	bool has_default;
} Unnamed;

bool tx_citus_is_loaded = false;

/* The shells whose turn this transaction must wait for; in TopTransactionContext. */
static List *turns_to_take = NIL;

/* Citus insists on being the first library. */
void
tx_citus_init(void)
{
	tx_citus_is_loaded = GetConfigOption("citus.version", true, false) != NULL;
}

/* Citus's catalogs */

/* A by-value column of the first row that matches.  False if there is none, or no such catalog. */
static bool
read_catalog(const char *name, const char *index, ScanKey key, const char *column, Datum *value)
{
	Oid relid = get_relname_relid(name, PG_CATALOG_NAMESPACE);
	Oid index_oid = index != NULL ? get_relname_relid(index, PG_CATALOG_NAMESPACE) : InvalidOid;
	Relation catalog;
	SysScanDesc scan;
	HeapTuple tuple;
	bool isnull = true;

	if (!OidIsValid(relid) || (catalog = try_table_open(relid, AccessShareLock)) == NULL)
		return false;
	scan = systable_beginscan(catalog, index_oid, OidIsValid(index_oid), NULL, key != NULL, key);
	if (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		AttrNumber attno = get_attnum(relid, column);

		if (attno == InvalidAttrNumber)
			elog(ERROR, "Citus's catalog %s has no column \"%s\"", name, column);
		*value = heap_getattr(tuple, attno, RelationGetDescr(catalog), &isnull);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return !isnull;
}

static Placement
placement_of(Oid relid)
{
	ScanKeyData key;
	Datum model;

	if (!tx_citus_is_loaded || relid < FirstNormalObjectId)
		return NOT_IN_CITUS;
	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
	if (!read_catalog("pg_dist_partition", "pg_dist_partition_logical_relid_index", &key,
					  "repmodel", &model))
		return NOT_IN_CITUS;
	return DatumGetChar(model) == 's' ? ONE_COPY : REPLICATED;
}

static bool
is_coordinator(void)
{
	Datum group;

	return !read_catalog("pg_dist_local_group", NULL, NULL, "groupid", &group) ||
		   DatumGetInt32(group) == 0;
}

static bool
is_named_by_citus(const char *name)
{
	return strncmp(name, "citus_", strlen("citus_")) == 0;
}

/* What a shell says of its shards */

/* Whether the table, or any of its partitions, is a txtable table that passes the test, if any. */
static bool
any_member(Oid relid, MemberTest test, const void *arg)
{
	Relation rel;
	bool found = false;

	if (get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE)
	{
		if (!tx_relid_is_txtable(relid))
			return false;
		if (test == NULL)
			return true;
	}
	if ((rel = try_relation_open(relid, AccessShareLock)) == NULL)
		return false;
	if (rel->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		found = tx_is_txtable(rel) && test(rel, arg);
	else
	{
		PartitionDirectory directory = CreatePartitionDirectory(CurrentMemoryContext, true);
		PartitionDesc partitions = PartitionDirectoryLookup(directory, rel);

		for (int i = 0; i < partitions->nparts && !found; i++)
			found = any_member(partitions->oids[i], test, arg);
		DestroyPartitionDirectory(directory);
	}
	relation_close(rel, AccessShareLock);
	return found;
}

/* Whether two INSERTs of one key both succeed, so that their order matters. */
static bool
upserts(Relation member, const void *unused)
{
	const TxLayout *layout = &tx_table(member)->schema->layout;

	return layout->nkeys > 0 && layout->engine != TX_ENGINE_STRICT;
}

/* Whether a commit may lock the keys that it wrote blindly, for a sum or for an index. */
static bool
may_settle(Relation member, const void *unused)
{
	return upserts(member, NULL) &&
		   (tx_table(member)->schema->layout.engine == TX_ENGINE_AGGREGATION ||
			list_length(RelationGetIndexList(member)) > 1);
}

static bool
has_ttl(Relation member, const void *unused)
{
	return tx_table(member)->options.ttl_column != InvalidAttrNumber;
}

/* Whether naming the column, with its default, could change a live row. */
static bool
must_stay_unnamed(Relation member, const void *arg)
{
	const Unnamed *column = arg;
	AttrNumber attno = get_attnum(RelationGetRelid(member), column->name);
	const TxLayout *layout = &tx_table(member)->schema->layout;

	if (!upserts(member, NULL) || layout->engine == TX_ENGINE_FIRST_ROW ||
		tx_layout_key_position(layout, attno) >= 0)
		return false;
	return layout->engine != TX_ENGINE_AGGREGATION || column->has_default ||
		   layout->group_version[attno - 1] != 0 || layout->folds[attno - 1] == TX_FOLD_LAST_VALUE;
}

bool
tx_is_citus_shell(Oid relid)
{
	return placement_of(relid) != NOT_IN_CITUS && any_member(relid, NULL, NULL);
}

bool
tx_is_citus_table(Oid relid)
{
	return placement_of(relid) != NOT_IN_CITUS;
}

/* For a shard on this node it uses no connection of its own, but calls the same function. */
bool
tx_citus_is_repeating(const QueryDesc *running)
{
	List *targets = running != NULL ? running->plannedstmt->planTree->targetlist : NIL;
	Expr *call = targets != NIL ? linitial_node(TargetEntry, targets)->expr : NULL;
	const char *name;

	if (!tx_citus_is_loaded)
		return false;
	if (strncmp(application_name, "citus_internal", strlen("citus_internal")) == 0)
		return true;
	name = call != NULL && IsA(call, FuncExpr) ? get_func_name(((FuncExpr *) call)->funcid) : NULL;
	return name != NULL && strcmp(name, "worker_apply_inter_shard_ddl_command") == 0;
}

bool
tx_citus_is_filling(Oid relid)
{
	ScanKeyData key;
	Datum subscription;
	const char *name;

	if (!tx_citus_is_loaded)
		return false;
	ScanKeyInit(&key, Anum_pg_subscription_rel_srrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	if (!read_catalog("pg_subscription_rel", "pg_subscription_rel_srrelid_srsubid_index", &key,
					  "srsubid", &subscription))
		return false;
	name = get_subscription_name(DatumGetObjectId(subscription), true);
	return name != NULL && is_named_by_citus(name);
}

/* A copy that deleted a row by itself would miss the UPDATE that renews it on the original. */
bool
tx_citus_suspends_ttl(Oid relid)
{
	return tx_is_citus_shell(relid) || tx_citus_is_filling(relid);
}

/* Refusals */

static char *
qualified_name(Oid relid)
{
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)),
									  get_rel_name(relid));
}

/* `query` is what follows SELECT, with %s for a shard's name. */
static void
refuse_on_shell(Oid relid, const char *feature, const char *query)
{
	if (tx_is_citus_shell(relid))
		tx_refuse(get_rel_name(relid), psprintf("%s through Citus", feature),
				  psprintf("Each shard has its own files and history. Ask the shards, as "
						   "in " ON_EACH_SHARD ".",
						   quote_literal_cstr(qualified_name(relid)), query));
}

void
tx_citus_refuse_function(Oid relid)
{
	refuse_on_shell(relid, "calling a txtable function", "txtable.latest_version('%s')");
}

void
tx_citus_refuse_conversion_check(Oid relid)
{
	if (tx_is_citus_table(relid))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("txtable.check_conversion() through Citus is not supported on table \"%s\"",
					   get_rel_name(relid)),
				errhint("The rows are in the shards. Ask those, as in " ON_EACH_SHARD ".",
						quote_literal_cstr(qualified_name(relid)),
						"array_agg(finding) FROM txtable.check_conversion('%s')"));
}

static void
refuse_history(Oid relid, const char *feature)
{
	refuse_on_shell(relid, feature, "count(*) FROM txtable.timestamp_as_of(NULL::%s, now())");
}

void
tx_citus_refuse_as_of(Oid relid)
{
	refuse_history(relid, "txtable.as_of");
}

/* Only writers on one node can take turns; see tx_citus_before_commit(). */
static void
check_writer_is_coordinator(Oid relid, Placement placement)
{
	if (placement == REPLICATED && any_member(relid, upserts, NULL) && !is_coordinator())
		tx_refuse(get_rel_name(relid), "a plain INSERT or COPY into replicas from a Citus worker",
				  "Run it on the coordinator, or use INSERT ... ON CONFLICT.");
}

/* INSERT */

static Node *
hide_clock_and_chance(Node *node, void *unused)
{
	if (node == NULL)
		return NULL;
	if (IsA(node, FuncExpr))
	{
		Oid function = ((FuncExpr *) node)->funcid;

		if (function == F_NOW || function == F_TRANSACTION_TIMESTAMP ||
			function == F_STATEMENT_TIMESTAMP || function == F_CLOCK_TIMESTAMP ||
			function == F_GEN_RANDOM_UUID)
			return (Node *) makeNullConst(exprType(node), -1, InvalidOid);
	}
	if (IsA(node, SQLValueFunction) &&
		(((SQLValueFunction *) node)->op == SVFOP_CURRENT_TIMESTAMP ||
		 ((SQLValueFunction *) node)->op == SVFOP_CURRENT_TIMESTAMP_N))
		return (Node *) makeNullConst(exprType(node), -1, InvalidOid);
	return expression_tree_mutator(node, hide_clock_and_chance, NULL);
}

/*
 * A shard has the table's defaults, less sequences, but neither a view's nor this session's
 * settings.  Replicas must also agree with each other.
 */
static bool
shard_can_supply(Relation rel, const TargetEntry *entry, Placement placement)
{
	Node *value = (Node *) entry->expr;

	return equal(value, build_column_default(rel, entry->resno)) &&
		   !contain_mutable_functions(placement == ONE_COPY ? hide_clock_and_chance(value, NULL) :
															  value);
}

/*
 * Citus names the columns of the target list.  The rewriter has added the defaults of unnamed
 * columns to that, and has taken out those that are named as DEFAULT and have none.
 */
static List *
named_targets(Relation rel, List *targets, const Bitmapset *inserted, Placement placement)
{
	TupleDesc desc = RelationGetDescr(rel);
	List *named = NIL;
	int next = 0;

	for (int attno = 1; attno <= desc->natts; attno++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, attno - 1);
		const char *name = NameStr(column->attname);
		bool is_named = bms_is_member(attno - FirstLowInvalidHeapAttributeNumber, inserted);
		TargetEntry *entry = NULL;

		if (next < list_length(targets) &&
			list_nth_node(TargetEntry, targets, next)->resno == attno)
			entry = list_nth(targets, next++);
		if (entry == NULL && is_named && !column->attgenerated)
			entry = makeTargetEntry(
				(Expr *) makeNullConst(column->atttypid, column->atttypmod, column->attcollation),
				attno, pstrdup(name), false);
		if (entry == NULL)
			continue;
		if (is_named ||
			!any_member(RelationGetRelid(rel), must_stay_unnamed, &(Unnamed){name, true}))
			named = lappend(named, entry);
		else if (!shard_can_supply(rel, entry, placement))
			tx_refuse(RelationGetRelationName(rel),
					  psprintf("an INSERT through Citus that leaves out column \"%s\"", name),
					  "The shards cannot work out its default. Name the column, or use "
					  "INSERT ... ON CONFLICT DO UPDATE.");
	}
	Assert(next == list_length(targets));
	return named;
}

static void
prepare_insert(Query *query)
{
	RangeTblEntry *target = rt_fetch(query->resultRelation, query->rtable);
	Placement placement = placement_of(target->relid);
	Relation rel;

	if (placement == NOT_IN_CITUS || !any_member(target->relid, upserts, NULL))
		return;
	check_writer_is_coordinator(target->relid, placement);
	rel = table_open(target->relid, NoLock);
	query->targetList =
		named_targets(rel, query->targetList, *tx_rte_inserted_columns(query, target), placement);
	table_close(rel, NoLock);
}

static bool
prepare_node(Node *node, bool *has_citus_table)
{
	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
	{
		const RangeTblEntry *rte = (RangeTblEntry *) node;

		if (rte->rtekind != RTE_RELATION)
			return false;
		*has_citus_table = *has_citus_table || placement_of(rte->relid) != NOT_IN_CITUS;
		if (rte->tablesample != NULL &&
			get_func_namespace(rte->tablesample->tsmhandler) == get_namespace_oid("txtable", true))
			refuse_history(rte->relid,
						   psprintf("txtable.%s()", get_func_name(rte->tablesample->tsmhandler)));
		return false;
	}
	if (!IsA(node, Query))
		return expression_tree_walker(node, prepare_node, has_citus_table);
	if (((Query *) node)->commandType == CMD_INSERT && ((Query *) node)->onConflict == NULL)
		prepare_insert((Query *) node);
	return query_tree_walker((Query *) node, prepare_node, has_citus_table,
							 QTW_EXAMINE_RTES_BEFORE);
}

bool
tx_citus_prepare_query(Query *query)
{
	bool has_citus_table = false;

	if (tx_citus_is_loaded)
		(void) prepare_node((Node *) query, &has_citus_table);
	return has_citus_table;
}

/* COPY */

static void
refuse_partial_copy(Oid relid, List *names, const char *unnamed)
{
	StringInfoData columns;
	ListCell *cell;

	initStringInfo(&columns);
	foreach(cell, names)
		appendStringInfo(&columns, "%s%s", columns.len > 0 ? ", " : "",
						 quote_identifier(strVal(lfirst(cell))));
	tx_refuse(get_rel_name(relid),
			  psprintf("a COPY through Citus that leaves out column \"%s\"", unnamed),
			  psprintf("COPY into a temporary table named staged, then run "
					   "INSERT INTO %s (%s) SELECT %s FROM staged.",
					   qualified_name(relid), columns.data, columns.data));
}

/* Citus's COPY names every column on the shards, and offers no way to change that. */
static void
check_copy_from(Oid relid, List *names)
{
	Placement placement = placement_of(relid);
	Relation rel;

	check_writer_is_coordinator(relid, placement);
	if (placement == NOT_IN_CITUS || names == NIL)
		return;
	rel = table_open(relid, NoLock);
	for (AttrNumber attno = 1; attno <= RelationGetNumberOfAttributes(rel); attno++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(rel), attno - 1);
		char *name = NameStr(column->attname);

		if (!column->attisdropped && !column->attgenerated &&
			!list_member(names, makeString(name)) &&
			any_member(relid, must_stay_unnamed,
					   &(Unnamed){name, build_column_default(rel, attno) != NULL}))
			refuse_partial_copy(relid, names, name);
	}
	table_close(rel, NoLock);
}

static void
watch_copy(const CopyStmt *copy, bool reads_past)
{
	Oid relid =
		RangeVarGetRelid(copy->relation, copy->is_from ? RowExclusiveLock : AccessShareLock, true);

	if (reads_past)
		tx_citus_refuse_as_of(relid);
	if (copy->is_from)
		check_copy_from(relid, copy->attlist);
}

/* Only a library's COPY reads from a callback.  A subscription's first copy writes whole rows. */
CopyFromState
tx_citus_local_copy(void)
{
	CopyFromState copy;

	if (!tx_citus_is_loaded || error_context_stack == NULL ||
		error_context_stack->callback != CopyFromErrorCallback || IsLogicalWorker())
		return NULL;
	copy = error_context_stack->arg;
	return copy->copy_src == COPY_CALLBACK ? copy : NULL;
}

/* ALTER TABLE */

static bool
names_engine(const AlterTableCmd *cmd)
{
	ListCell *cell;

	foreach(cell, castNode(List, cmd->def))
	{
		TxOptionId id;

		if (tx_option_identify(lfirst_node(DefElem, cell), &id) && id == TX_OPTION_MERGE_ENGINE)
			return true;
	}
	return false;
}

/*
 * Citus is not shown the options, and may send the shards its own text of just what it saw.  Nor
 * does it send this session's default merge engine.
 */
void
tx_citus_check_options(Oid relid, List *cmds, bool was_txtable, bool is_txtable)
{
	bool takes_default = !was_txtable;
	int noptions = 0;
	ListCell *cell;

	if (!tx_is_citus_table(relid))
		return;
	foreach(cell, cmds)
	{
		const AlterTableCmd *cmd = lfirst_node(AlterTableCmd, cell);
		bool has_options = cmd->subtype == AT_SetRelOptions || cmd->subtype == AT_ResetRelOptions;

		noptions += has_options || cmd->subtype == AT_SetAccessMethod;
		if (has_options && names_engine(cmd))
			takes_default = cmd->subtype == AT_ResetRelOptions;
	}
	if (noptions < list_length(cmds))
		tx_refuse(get_rel_name(relid), "setting options along with other changes through Citus",
				  "Set the options in an ALTER TABLE of their own.");
	if (is_txtable && takes_default)
		tx_refuse(get_rel_name(relid), "leaving the merge engine to its default through Citus",
				  psprintf("Each node has its own default. Name the engine in the same statement, "
						   "as in SET (merge_engine = %s).",
						   tx_default_engine_name()));
}

/* Commits */

/*
 * A blind write may wait while it is prepared.  If its transaction is prepared on another shard
 * already, Citus's detector has lost sight of it there, and would miss a deadlock for ever.
 */
static void
limit_waits_of_prepare(const TransactionStmt *statement)
{
	int64 limit = Min((int64) DeadlockTimeout * PREPARE_PATIENCE, INT_MAX);

	if (statement->kind == TRANS_STMT_PREPARE && LockTimeout == 0 && tx_have_writes() &&
		is_named_by_citus(statement->gid))
		(void) set_config_option("lock_timeout", psprintf("%d", (int) limit), PGC_USERSET,
								 PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0, false);
}

void
tx_citus_watch_utility(const Node *statement, bool reads_past)
{
	if (!tx_citus_is_loaded)
		return;
	if (IsA(statement, CopyStmt) && ((const CopyStmt *) statement)->relation != NULL)
		watch_copy((const CopyStmt *) statement, reads_past);
	else if (IsA(statement, TransactionStmt))
		limit_waits_of_prepare((const TransactionStmt *) statement);
}

static void
watch_write(Oid relid, bool inserts)
{
	Placement placement = placement_of(relid);

	/* Each replica expires rows at its own time, so a write may find a row on only some. */
	if (placement == REPLICATED && any_member(relid, has_ttl, NULL))
		tx_refuse(get_rel_name(relid), "writing to Citus replicas that have a ttl",
				  "Run ALTER TABLE ... RESET (ttl, ttl_column), and remove old rows with DELETE.");
	if (inserts && placement != NOT_IN_CITUS &&
		any_member(relid, placement == REPLICATED ? upserts : may_settle, NULL))
	{
		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

		turns_to_take = list_append_unique_oid(turns_to_take, relid);
		MemoryContextSwitchTo(caller);
	}
}

void
tx_citus_watch_tables(const List *permissions, bool reads_past)
{
	ListCell *cell;

	foreach(cell, tx_citus_is_loaded ? permissions : NIL)
	{
		const TxPermissions *entry = lfirst(cell);

		if (reads_past)
			tx_citus_refuse_as_of(entry->relid);
		if (entry->requiredPerms & (ACL_INSERT | ACL_UPDATE))
			watch_write(entry->relid, (entry->requiredPerms & ACL_INSERT) != 0);
	}
}

/*
 * Citus prepares all shards at once, and takes INSERTs to commute.  Two transactions could so reach
 * two shards in opposite orders, which would part replicas, and deadlock commits that lock their
 * keys.  This lock is kept until the shards have committed.
 */
void
tx_citus_before_commit(void)
{
	ListCell *cell;

	if (turns_to_take == NIL)
		return;
	tx_wait_begin_commit();
	list_sort(turns_to_take, list_oid_cmp);
	foreach(cell, turns_to_take)
	{
		LOCKTAG tag;

		SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId, lfirst_oid(cell), TURN_LOCK);
		tx_wait_for_lock(&tag, ExclusiveLock);
	}
	turns_to_take = NIL;
}

void
tx_citus_end_transaction(void)
{
	turns_to_take = NIL;
}
