/*
 * conflict.c
 *	  Turns an ON CONFLICT that only copies EXCLUDED into a plain insertion, after planning.
 *
 * The arbiter has been checked by then, and the range table still demands the UPDATE privilege.
 * Whatever else this depends on invalidates the plan when it changes.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_trigger.h"
#include "nodes/execnodes.h"
#include "parser/parsetree.h"

#include "access/conflict.h"
#include "access/insertplan.h"
#include "access/statement.h"
#include "txn/table.h"

bool
tx_conflict_is_blind(const ModifyTable *plan)
{
	return plan->onConflictAction == ONCONFLICT_NONE && plan->onConflictCols != NIL;
}

static bool
copies_excluded(const ModifyTable *plan)
{
	ListCell *entry;
	ListCell *column;

	if (plan->onConflictAction != ONCONFLICT_UPDATE || plan->onConflictWhere != NULL ||
		list_length(plan->onConflictSet) != list_length(plan->onConflictCols))
		return false;
	forboth(entry, plan->onConflictSet, column, plan->onConflictCols)
	{
		Expr *value = lfirst_node(TargetEntry, entry)->expr;

		if (!IsA(value, Var) || ((Var *) value)->varno != INNER_VAR ||
			((Var *) value)->varattno != lfirst_int(column))
			return false;
	}
	return true;
}

bool
tx_statement_copies_excluded(void)
{
	return tx_statement != NULL && tx_statement->modify != NULL &&
		   copies_excluded((ModifyTable *) tx_statement->modify->ps.plan);
}

bool
tx_statement_ignores_conflicts(void)
{
	return tx_statement != NULL && tx_statement->modify != NULL &&
		   ((ModifyTable *) tx_statement->modify->ps.plan)->onConflictAction == ONCONFLICT_NOTHING;
}

/* All but a referenced table's, which care only about keys that change or go. */
static bool
has_triggers_that_matter(Relation rel)
{
	for (int i = 0; rel->trigdesc != NULL && i < rel->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &rel->trigdesc->triggers[i];

		if (TRIGGER_FOR_INSERT(trigger->tgtype) ||
			(TRIGGER_FOR_UPDATE(trigger->tgtype) && !trigger->tgisinternal))
			return true;
	}
	return false;
}

/* A generated key may move; foreign keys act when an equal key is spelled anew, as 1.0 to 1.00. */
static bool
keeps_key(Relation rel, const ModifyTable *plan)
{
	const TxSchema *schema = tx_table(rel)->schema;

	for (int i = 0; i < schema->layout.nkeys; i++)
	{
		const TxKeyColumn *column = &schema->key.columns[i];

		if (TupleDescAttr(schema->desc, column->attno - 1)->attgenerated ||
			(rel->trigdesc != NULL && list_member_int(plan->onConflictCols, column->attno) &&
			 !tx_equal_means_identical(column)))
			return false;
	}
	return schema->layout.nkeys > 0;
}

static bool
key_is_arbiter(Relation rel, const ModifyTable *plan)
{
	Form_pg_index key = tx_primary_index(rel);

	return key != NULL && list_member_oid(plan->arbiterIndexes, key->indexrelid);
}

static void
make_blind_if_possible(Plan *node, const List *rtable)
{
	ModifyTable *plan = (ModifyTable *) node;
	Relation rel;

	if (node == NULL || !IsA(node, ModifyTable) || !copies_excluded(plan) ||
		plan->returningLists != NIL || plan->withCheckOptionLists != NIL)
		return;
	rel = table_open(rt_fetch(linitial_int(plan->resultRelations), rtable)->relid, NoLock);
	if (tx_is_txtable(rel) && !has_triggers_that_matter(rel) && keeps_key(rel, plan) &&
		key_is_arbiter(rel, plan))
	{
		plan->onConflictAction = ONCONFLICT_NONE;
		plan->onConflictSet = NIL;
		plan->arbiterIndexes = NIL;
	}
	table_close(rel, NoLock);
}

void
tx_make_conflicts_blind(PlannedStmt *statement)
{

	ListCell *cell;

	make_blind_if_possible(statement->planTree, statement->rtable);
	foreach(cell, statement->subplans)
		make_blind_if_possible(lfirst(cell), statement->rtable);
}
