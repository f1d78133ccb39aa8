/*
 * groups.c
 *	  Keeps a new row sound when version groups are left out of it.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/partcache.h"
#include "utils/typcache.h"

#include "access/groups.h"
#include "access/row.h"
#include "access/slot.h"
#include "merge/engine.h"
#include "txn/table.h"

static bool
has_constrained_domain(Form_pg_attribute column)
{
	return !column->attisdropped && get_typtype(column->atttypid) == TYPTYPE_DOMAIN &&
		   DomainHasConstraints(column->atttypid);
}

Bitmapset *
tx_groups_constrained_columns(Relation rel)
{
	TupleDesc desc = RelationGetDescr(rel);
	const TxLayout *layout = &tx_table(rel)->schema->layout;
	Bitmapset *columns = NULL;
	Bitmapset *read = NULL;

	pull_varattnos((Node *) RelationGetPartitionQual(rel), 1, &read);
	for (int i = 0; desc->constr != NULL && i < desc->constr->num_check; i++)
		pull_varattnos(stringToNode(desc->constr->check[i].ccbin), 1, &read);
	for (int attno = 1; attno <= desc->natts; attno++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, attno - 1);

		if (layout->group_version[attno - 1] == InvalidAttrNumber)
			continue;
		if (column->attnotnull || has_constrained_domain(column) ||
			bms_is_member(attno - FirstLowInvalidHeapAttributeNumber, read) ||
			bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, read))
			columns = bms_add_member(columns, attno);
	}
	return columns;
}

bool
tx_groups_clear_record(const TxInsertPlan *plan, Relation rel, TxRow *row)
{
	return !bms_overlap(tx_engine_clear_groups(tx_table(rel)->schema, row, plan->given),
						plan->constrained);
}

static void
check_null_in_domain(Oid domain)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable domain check", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	domain_check((Datum) 0, true, domain, NULL, context);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

bool
tx_groups_clear_new_row(const TxInsertPlan *plan, Relation rel, TupleTableSlot *slot)
{
	MemoryContext caller;
	Bitmapset *cleared;
	List *domains = NIL;
	ListCell *cell;
	TxRow row;

	if (plan->given == NULL)
		return false;
	caller = tx_row_context_enter();
	tx_slot_to_row(slot, &row);
	cleared = tx_engine_clear_groups(tx_table(rel)->schema, &row, plan->given);
	if (cleared != NULL)
		tx_slot_replace_row(slot, &row);
	MemoryContextSwitchTo(caller);

	/* A domain's check may write in turn, which resets the row's context. */
	for (int attno = 0; (attno = bms_next_member(cleared, attno)) > 0;)
		if (has_constrained_domain(TupleDescAttr(RelationGetDescr(rel), attno - 1)))
			domains =
				lappend_oid(domains, TupleDescAttr(RelationGetDescr(rel), attno - 1)->atttypid);
	foreach(cell, domains)
		check_null_in_domain(lfirst_oid(cell));
	list_free(domains);
	return cleared != NULL;
}

/* COPY FROM is not allowed under row security. */
void
tx_groups_check_policies(Relation rel, TupleTableSlot *slot)
{
	ModifyTableState *modify = tx_statement != NULL ? tx_statement->modify : NULL;
	ResultRelInfo *result = modify != NULL ? modify->resultRelInfo : NULL;
	ListCell *cell;

	if (result == NULL || result->ri_WithCheckOptions == NIL)
		return;
	foreach(cell, modify->ps.state->es_tuple_routing_result_relations)
	{
		ResultRelInfo *partition = lfirst(cell);

		if (partition->ri_RelationDesc == rel &&
			partition->ri_RootResultRelInfo == modify->rootResultRelInfo)
			result = partition;
	}
	if (result->ri_RelationDesc != rel)
		elog(ERROR, "could not find the policies of table \"%s\"", RelationGetRelationName(rel));
	ExecWithCheckOptions(WCO_RLS_INSERT_CHECK, result, slot, modify->ps.state);
}
