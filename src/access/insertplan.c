/*
 * insertplan.c
 *	  Works out which columns a statement names, and whether its rows can be written blindly.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/copyfrom_internal.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "replication/logicalworker.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/partcache.h"
#include "utils/rls.h"

#include "access/conflict.h"
#include "access/groups.h"
#include "access/insertplan.h"
#include "access/slot.h"
#include "compat.h"
#include "merge/engine.h"
#include "txn/citus.h"
#include "txn/table.h"

/* What the statement says, of the table that it names: the relation, or a partitioned ancestor. */
typedef struct Request
{
	Relation rel;
	TxSchema *schema;
	Relation root;
	bool all_named;
	Bitmapset *root_columns; /* attribute numbers in the root */
	Bitmapset *columns;		 /* and in the relation */
	Oid view_owner;			 /* whose privileges count as well, or invalid */
	TransitionCaptureState *transitions;
	bool overwrite;
	bool sees_result;
	bool sees_old_row;
} Request;

static void
read_modify(const ModifyTableState *modify, Request *request)
{
	const ModifyTable *plan = (const ModifyTable *) modify->ps.plan;
	ResultRelInfo *root = modify->rootResultRelInfo;
	EState *estate = modify->ps.state;
	const TxPermissions *permissions =
		tx_permissions_of(estate, exec_rt_fetch(root->ri_RangeTableIndex, estate));
	ListCell *cell;

	request->root = root->ri_RelationDesc;
	request->all_named = false;
	request->view_owner = permissions->checkAsUser;
	request->transitions = modify->mt_transition_capture;
	request->overwrite = tx_conflict_is_blind(plan);
	request->sees_old_row = tx_returns_old(&modify->resultRelInfo[0]);
	request->sees_result = plan->returningLists != NIL || plan->withCheckOptionLists != NIL;
	foreach(cell, request->overwrite ? plan->onConflictCols : NIL)
		request->root_columns = bms_add_member(request->root_columns, lfirst_int(cell));
	for (int bit = -1;
		 !request->overwrite && (bit = bms_next_member(permissions->insertedCols, bit)) >= 0;)
		request->root_columns =
			bms_add_member(request->root_columns, bit + FirstLowInvalidHeapAttributeNumber);
}

static void
read_copy(CopyFromState copy, Request *request)
{
	ListCell *cell;

	request->root = copy->rel;
	request->all_named = false;
	request->transitions = copy->transition_capture;
	foreach(cell, copy->attnumlist)
		request->root_columns = bms_add_member(request->root_columns, lfirst_int(cell));
}

static const TxKeyColumn *
find_key_column(const TxSchema *schema, int attno)
{
	for (int i = 0; i < schema->key.ncolumns; i++)
	{
		if (schema->key.columns[i].attno == attno)
			return &schema->key.columns[i];
	}
	return NULL;
}

static AttrNumber
column_in(Relation to, Relation from, int attno)
{
	if (to == from)
		return (AttrNumber) attno;
	return get_attnum(RelationGetRelid(to),
					  NameStr(TupleDescAttr(RelationGetDescr(from), attno - 1)->attname));
}

static void
find_columns(Request *request)
{
	TupleDesc desc = RelationGetDescr(request->rel);

	for (int attno = -1; (attno = bms_next_member(request->root_columns, attno)) >= 0;)
		request->columns =
			bms_add_member(request->columns, column_in(request->rel, request->root, attno));
	for (int i = 0; request->all_named && i < desc->natts; i++)
	{
		if (!TupleDescAttr(desc, i)->attisdropped && !TupleDescAttr(desc, i)->attgenerated)
			request->columns = bms_add_member(request->columns, i + 1);
	}
}

/* Whether the proposed row is the result, whatever was there. */
static bool
replaces_row(const Request *request)
{
	const TxSchema *schema = request->schema;
	TxEngine engine = schema->layout.engine;

	if (!request->overwrite && engine != TX_ENGINE_LAST_ROW && engine != TX_ENGINE_STRICT)
		return false;
	for (int i = 0; i < schema->key.ncolumns; i++)
	{
		if (!bms_is_member(schema->key.columns[i].attno, request->columns) &&
			!tx_equal_means_identical(&schema->key.columns[i]))
			return false;
	}
	for (int i = 0; i < schema->desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(schema->desc, i);

		if (!column->attisdropped && !column->attgenerated &&
			!bms_is_member(i + 1, request->columns) && find_key_column(schema, i + 1) == NULL)
			return false;
	}
	return true;
}

/* The key is not changed, so it takes no privilege. */
static bool
may_update(const Request *request, Oid role)
{
	Oid root = RelationGetRelid(request->root);

	if (pg_class_aclcheck(root, role, ACL_UPDATE) == ACLCHECK_OK)
		return true;
	for (int attno = -1; (attno = bms_next_member(request->columns, attno)) >= 0;)
	{
		if (find_key_column(request->schema, attno) == NULL &&
			pg_attribute_aclcheck(root, column_in(request->root, request->rel, attno), role,
								  ACL_UPDATE) != ACLCHECK_OK)
			return false;
	}
	return pg_attribute_aclcheck_all(root, role, ACL_UPDATE, ACLMASK_ANY) == ACLCHECK_OK;
}

bool
tx_has_update_triggers(Relation rel)
{
	for (int i = 0; rel->trigdesc != NULL && i < rel->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &rel->trigdesc->triggers[i];

		if (TRIGGER_FOR_UPDATE(trigger->tgtype) && !trigger->tgisinternal &&
			trigger->tgenabled != TRIGGER_DISABLED)
			return true;
	}
	return false;
}

bool
tx_insert_is_under_row_security(const TxInsertPlan *plan)
{
	Oid root = RelationGetRelid(plan->root);

	return plan->root->rd_rel->relrowsecurity &&
		   (check_enable_rls(root, InvalidOid, true) == RLS_ENABLED ||
			check_enable_rls(root, plan->view_owner, true) == RLS_ENABLED);
}

/*
 * Core has checked only INSERT privileges and policies.  Through a view, both its owner and the
 * role must be able to update the table, or the view would be a way to rows that it hides.
 */
static const char *
why_not_overwrite(const Request *request, const TxInsertPlan *plan)
{
	if (!may_update(request, GetUserId()) ||
		(OidIsValid(request->view_owner) && !may_update(request, request->view_owner)))
		return "the role lacks the UPDATE privilege";
	if (tx_insert_is_under_row_security(plan))
		return "row security applies";
	if (tx_has_update_triggers(request->rel) || tx_has_update_triggers(request->root))
		return "the table has UPDATE triggers";
	return NULL;
}

/*
 * A constraint holds for the merged row if its columns all come from the proposed row, which core
 * has checked; or all from the stored row, provided that what held then still holds.
 */
static bool
needs_merged_row(const Request *request, Node *constraint)
{
	Bitmapset *named = NULL;
	bool has_kept = false;
	bool may_keep_all = false; /* while other columns change */
	Bitmapset *bits = NULL;

	pull_varattnos(constraint, 1, &bits);
	for (int bit = -1; (bit = bms_next_member(bits, bit)) >= 0;)
	{
		int attno = bit + FirstLowInvalidHeapAttributeNumber;
		const TxKeyColumn *key = find_key_column(request->schema, attno);

		if (attno <= 0)
			return true;
		if (key != NULL && tx_equal_means_identical(key))
			continue;
		if (bms_is_member(attno, request->columns))
			named = bms_add_member(named, attno);
		else
			has_kept = true;
	}
	if (named != NULL && !request->overwrite)
	{
		if (tx_engine_mixes(request->schema, named))
			return true;
		may_keep_all = tx_engine_has_groups(request->schema);
	}
	return (has_kept && named != NULL) ||
		   ((has_kept || may_keep_all) && contain_mutable_functions(constraint));
}

static bool
triggers_see_rows(Relation rel)
{
	return rel->trigdesc != NULL &&
		   (rel->trigdesc->trig_insert_after_row || rel->trigdesc->trig_insert_new_table);
}

static const char *
why_merge(const Request *request, const TxInsertPlan *plan)
{
	TupleDesc desc = RelationGetDescr(request->rel);

	if (triggers_see_rows(request->rel) || triggers_see_rows(request->root))
		return "triggers or foreign keys see the row";
	if (plan->effect.names_unique)
		return "it sets a column of a unique index";
	if (request->sees_old_row)
		return "RETURNING reads the old row";
	if (plan->mask == NULL)
		return NULL;
	if (request->sees_result)
		return "the statement sees the merged row";
	for (int i = 0; i < desc->natts; i++)
	{
		if (TupleDescAttr(desc, i)->attgenerated)
			return "the table has generated columns";
		if (tx_not_null_is_unproven(desc, i))
			return "a NOT NULL constraint needs the merged row";
	}
	for (int i = 0; desc->constr != NULL && i < desc->constr->num_check; i++)
	{
		const ConstrCheck *check = &desc->constr->check[i];

		if (tx_check_is_enforced(check) &&
			(!check->ccvalid || needs_merged_row(request, stringToNode(check->ccbin))))
			return "a CHECK constraint needs the merged row";
	}

	/* A partition can have a key of its own, without the columns that it is partitioned by. */
	if (needs_merged_row(request, (Node *) RelationGetPartitionQual(request->rel)))
		return "the partition constraint needs the merged row";
	return NULL;
}

/* A table with rows by the last count is spared the look at its metapage. */
static bool
has_had_commits(Relation rel)
{
	TxMeta meta;

	if (rel->rd_rel->reltuples > 0)
		return true;
	tx_meta_read(rel, &meta);
	return meta.log.end.offset != 0;
}

/*
 * The rows of a moving shard are merged already.  Taken for events, they would lose the groups that
 * have no version, or delete their keys.  Its first COPY finds it empty, unlike any user's.
 */
static bool
takes_moved_rows(const Request *request)
{
	Relation rel = request->rel;

	return (tx_engine_has_groups(request->schema) ||
			tx_table(rel)->options.delete_column != InvalidAttrNumber) &&
		   tx_citus_is_filling(RelationGetRelid(rel)) &&
		   (IsLogicalWorker() || !has_had_commits(rel));
}

static void
plan_upsert(const TxStatement *statement, Request *request, TxInsertPlan *plan)
{
	CopyFromState copy = tx_statement_copy_state(statement);

	if (statement != NULL && statement->modify != NULL)
		read_modify(statement->modify, request);
	else
	{
		if (copy != NULL)
			read_copy(copy, request);
		request->overwrite = takes_moved_rows(request);
	}
	find_columns(request);
	plan->transitions = request->transitions;
	plan->root = request->root;
	plan->view_owner = request->view_owner;
	plan->returns_old = request->sees_old_row;

	if (!request->overwrite && tx_engine_has_groups(request->schema))
	{
		plan->given = tx_mask_make(request->columns);
		plan->constrained = tx_groups_constrained_columns(request->rel);
	}
	if (!request->overwrite)
	{
		plan->delete_column = tx_table(request->rel)->options.delete_column;
		plan->path = TX_PATH_UNIQUE;
		plan->reason = "the merge engine is strict";
		if (request->schema->layout.engine == TX_ENGINE_STRICT)
			return;
		plan->reason = why_not_overwrite(request, plan);
		if (plan->reason != NULL)
		{
			plan->back_door_hint = psprintf(
				"A plain INSERT or COPY does not overwrite rows when %s. Use INSERT ... ON CONFLICT.",
				plan->reason);
			return;
		}
	}
	if (!replaces_row(request))
	{
		plan->flags = TX_RECORD_PARTIAL | (request->overwrite ? TX_RECORD_OVERWRITE : 0);
		plan->mask = tx_mask_make(request->columns);
		plan->may_fail = !request->overwrite && tx_engine_may_fail(request->schema, plan->mask);
	}
	tx_blind_effect(&plan->effect, request->rel, plan->flags, request->columns);
	plan->reason = why_merge(request, plan);
	plan->path = plan->reason != NULL ? TX_PATH_MERGE : TX_PATH_BLIND;
	plan->may_overwrite = has_had_commits(request->rel);
}

static TxInsertPlan
make_plan(const TxStatement *statement, Relation rel)
{
	Request request = {rel, tx_table(rel)->schema, rel, .all_named = true};
	TxInsertPlan plan = {RelationGetRelid(rel), .context = CurrentMemoryContext};
	const ModifyTable *modify = statement != NULL && statement->modify != NULL ?
									(const ModifyTable *) statement->modify->ps.plan :
									NULL;

	if (request.schema->layout.nkeys == 0)
		plan.path = TX_PATH_APPEND;
	else if (OidIsValid(rel->rd_rel->relrewrite))
		plan.path = TX_PATH_BLIND; /* the rewrite ends with a check for duplicates */
	else if (modify != NULL &&
			 (modify->operation != CMD_INSERT || modify->onConflictAction != ONCONFLICT_NONE))
	{
		plan.path = TX_PATH_UNIQUE;
		plan.reason = "ON CONFLICT needs the old row";
	}
	else
		plan_upsert(statement, &request, &plan);
	return plan;
}

TxInsertPlan *
tx_insert_plan(TxStatement *statement, Relation rel)
{
	Oid relid = RelationGetRelid(rel);
	MemoryContext caller;
	TxInsertPlan made;
	TxInsertPlan *plan;

	if (statement == NULL)
	{
		plan = palloc(sizeof(TxInsertPlan));
		*plan = make_plan(NULL, rel);
		return plan;
	}
	plan = statement->last_plan;
	if (plan != NULL && plan->relid != relid)
		plan = statement->plans != NULL ? hash_search(statement->plans, &relid, HASH_FIND, NULL) :
										  NULL;
	if (likely(plan != NULL))
		return statement->last_plan = plan;

	if (statement->context == NULL)
		statement->context =
			AllocSetContextCreate(TopMemoryContext, "txtable statement", ALLOCSET_SMALL_SIZES);
	caller = MemoryContextSwitchTo(statement->context);
	made = make_plan(statement, rel);
	if (statement->last_plan != NULL && statement->plans == NULL)
	{
		HASHCTL control = {
			.keysize = sizeof(Oid), .entrysize = sizeof(TxInsertPlan), .hcxt = statement->context};

		statement->plans = hash_create("txtable insert plans", 16, &control,
									   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	plan = statement->plans != NULL ? hash_search(statement->plans, &relid, HASH_ENTER, NULL) :
									  palloc(sizeof(TxInsertPlan));
	*plan = made;
	MemoryContextSwitchTo(caller);
	return statement->last_plan = plan;
}

/* Nothing ends this executor, so its slot must not pin the table's own description. */
void
tx_insert_ready_executor(TxInsertPlan *plan, Relation rel)
{
	if (plan->estate == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(plan->context);

		plan->result = makeNode(ResultRelInfo);
		InitResultRelInfo(plan->result, rel, 0, NULL, 0);
		plan->result->ri_TrigOldSlot =
			MakeSingleTupleTableSlot(tx_table(rel)->schema->desc, tx_slot_ops());
		plan->estate = CreateExecutorState();
		MemoryContextSwitchTo(caller);
	}
	ResetPerTupleExprContext(plan->estate);
}
