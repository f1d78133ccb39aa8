/*
 * keep_history.c
 *	  Takes over the server's rewrite for wider types, and runs one of its own for a new layout.
 *
 * Either way the table gets its new storage as it does from VACUUM FULL: by a transfer to a
 * transient table, with which the server then swaps it, and by building its indexes again.
 */
#include "postgres.h"

#include "access/multixact.h"
#include "access/relation.h"
#include "access/tupdesc_details.h"
#include "access/xact.h"
#include "commands/cluster.h"
#include "commands/tablecmds.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "access/afresh.h"
#include "access/statement.h"
#include "compat.h"
#include "ddl/delete_column.h"
#include "ddl/keep_history.h"
#include "ddl/rekey.h"
#include "ddl/same_rows.h"
#include "maintenance/transfer.h"
#include "txn/snapshot.h"

typedef struct Widening
{
	TxTakeover base;
	const AlterTableStmt *statement;
	TxTouch *touch;
	bool may_widen; /* or else the rewrite is watched only for the sake of remembered deletes */
} Widening;

static bool changing_layout = false;

static bool
gives_value(const Constraint *constraint)
{
	if (constraint->contype == CONSTR_DEFAULT)
		return constraint->raw_expr == NULL || !IsA(constraint->raw_expr, A_Const) ||
			   !((A_Const *) constraint->raw_expr)->isnull;
	return constraint->contype == CONSTR_IDENTITY || constraint->contype == CONSTR_GENERATED;
}

static bool
defines_value(const ColumnDef *definition)
{
	ListCell *cell;

	foreach(cell, definition->constraints)
		if (gives_value(lfirst_node(Constraint, cell)))
			return true;
	return definition->raw_default != NULL || definition->cooked_default != NULL ||
		   definition->identity != '\0' || definition->generated != '\0';
}

/*
 * For a column that the statement adds.  Its default in the catalog says nothing, since a later
 * subcommand may have set that.  A serial one is NOT NULL.
 */
static bool
is_computed_by_row(const AlterTableStmt *statement, Form_pg_attribute column)
{
	ListCell *cell;

	if (column->atthasmissing)
		return false;
	foreach(cell, statement->cmds)
	{
		const AlterTableCmd *cmd = lfirst_node(AlterTableCmd, cell);

		if (cmd->subtype == AT_AddColumn &&
			strcmp(castNode(ColumnDef, cmd->def)->colname, NameStr(column->attname)) == 0)
			return defines_value(castNode(ColumnDef, cmd->def)) || column->attnotnull ||
				   get_typdefault(column->atttypid) != NULL;
	}
	return true;
}

/* The old columns, and then those that have been added, each with its missing value. */
static TupleDesc
extend_columns(TupleDesc old, TupleDesc new)
{
	TupleDesc desc = CreateTemplateTupleDesc(new->natts);

	desc->tdtypeid = old->tdtypeid;
	desc->constr = palloc0(sizeof(TupleConstr));
	desc->constr->missing = palloc0(sizeof(AttrMissing) * new->natts);
	for (int i = 0; i < new->natts; i++)
	{
		TupleDesc source = i < old->natts ? old : new;

		tx_copy_attribute(desc, source, i);
		if (source->constr != NULL && source->constr->missing != NULL)
			desc->constr->missing[i] = source->constr->missing[i];
	}
	return desc;
}

static bool
transfer_if_widened(const Widening *widening, Relation old, const TxSchema *scanned)
{
	TupleDesc desc = RelationGetDescr(old);
	TxSchema *stored;
	Relation transient;
	TxLayout layout;
	TxJob job;

	for (int i = scanned->desc->natts; i < desc->natts; i++)
		if (is_computed_by_row(widening->statement, TupleDescAttr(desc, i)))
			return false;
	stored = tx_schema_with_columns(scanned, extend_columns(scanned->desc, desc));
	tx_layout_from_catalog(old, &layout);
	if (!tx_gives_same_rows(old, stored, &layout))
		return false;

	transient = relation_open(widening->base.transient, NoLock);
	tx_transfer(&job, old, stored, transient, &layout);
	relation_close(transient, NoLock);
	return true;
}

static void
start_afresh(const Widening *widening, Relation old, const TxSchema *scanned)
{
	Relation transient = relation_open(widening->base.transient, NoLock);
	TxView view = *tx_view_latest(old);

	tx_warn_of_fresh_start(old);
	view.schema = tx_schema_with_columns(scanned, scanned->desc);
	view.complete = false;
	tx_carry_remembered(&view, transient, widening->statement);
	relation_close(transient, NoLock);
}

static bool
take_over(TxTakeover *takeover, Relation old, const TxSchema *scanned)
{
	const Widening *widening = (Widening *) takeover;
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "txtable widening", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	bool copied = widening->may_widen && transfer_if_widened(widening, old, scanned);

	if (copied)
		widening->touch->flags &= ~TX_TOUCH_REWRITTEN;
	else
		start_afresh(widening, old, scanned);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return copied;
}

static bool
has_expressions(const AlterTableStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->cmds)
		if (tx_subcommand_has_expression(lfirst_node(AlterTableCmd, cell)))
			return true;
	return false;
}

static bool
remembers_deletes(Relation rel)
{
	TxMeta meta;

	tx_meta_read(rel, &meta);
	return (meta.flags & TX_META_REMEMBERS) != 0;
}

/* The catalog has lost the old types and missing values by now.  Only the server's scan has them.
 */
bool
tx_try_keeping_history(TxCommand *command, TxTouch *touch, Relation old, Relation transient)
{
	Widening *widening;
	bool may_widen = tx_command_alters(command, AT_AlterColumnType) &&
					 !has_expressions((AlterTableStmt *) command->statement) &&
					 old->rd_rel->relpersistence == transient->rd_rel->relpersistence;

	if (!may_widen && !(IsA(command->statement, AlterTableStmt) && remembers_deletes(old)))
		return false;
	widening = MemoryContextAlloc(command->context, sizeof(Widening));
	*widening = (Widening){{RelationGetRelid(old), RelationGetRelid(transient), take_over},
						   (AlterTableStmt *) command->statement,
						   touch,
						   may_widen};
	tx_statement_plan_takeover(&widening->base);
	return true;
}

static Oid
make_transient(Relation rel)
{
	Oid transient;

	changing_layout = true;
	PG_TRY();
	{
		transient =
			make_new_heap(RelationGetRelid(rel), rel->rd_rel->reltablespace, rel->rd_rel->relam,
						  rel->rd_rel->relpersistence, AccessExclusiveLock);
	}
	PG_FINALLY();
	{
		changing_layout = false;
	}
	PG_END_TRY();
	return transient;
}

bool
tx_is_changing_layout(void)
{
	return changing_layout;
}

void
tx_change_layout_if_harmless(Relation rel, const TxLayout *layout)
{
	Relation transient;
	Oid transient_oid;
	TxJob job;

	if (!tx_layout_needs_copy(rel, layout))
		return;
	CheckTableNotInUse(rel, "ALTER TABLE");
	LockRelation(rel, AccessExclusiveLock);
	if (!tx_gives_same_rows(rel, tx_table(rel)->schema, layout))
		return;

	transient_oid = make_transient(rel);
	transient = relation_open(transient_oid, AccessExclusiveLock);
	tx_transfer(&job, rel, tx_table(rel)->schema, transient, layout);
	relation_close(transient, NoLock);

	/* The new storage has no xid left to look up, and no row that a constraint has not seen. */
	finish_heap_swap(RelationGetRelid(rel), transient_oid, false, false, false, true, RecentXmin,
					 ReadNextMultiXactId(), rel->rd_rel->relpersistence);
	CommandCounterIncrement();
}
