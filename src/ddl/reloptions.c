/*
 * reloptions.c
 *	  Changes and stores a table's options, and keeps them in step with its columns.
 */
#include "postgres.h"

#include "access/reloptions.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "ddl/reloptions.h"
#include "storage/option_columns.h"
#include "storage/option_fields.h"

Oid
tx_access_method_oid(void)
{
	return get_table_am_oid(TX_ACCESS_METHOD, true);
}

bool
tx_relid_is_parent(Oid relid)
{
	TxOptionSet set;

	if (get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE)
		return false;
	tx_option_set_load(relid, &set);
	return set.values[TX_OPTION_MERGE_ENGINE] != NULL;
}

bool
tx_reloptions_mention_ours(List *defs)
{
	ListCell *cell;
	TxOptionId id;

	foreach(cell, defs)
		if (tx_option_identify(lfirst_node(DefElem, cell), &id))
			return true;
	return false;
}

/* Every parameter that PostgreSQL knows has a lock level.  One that is stored can be reset. */
static void
check_other_name(const TxOptionSet *set, DefElem *def, bool reset)
{
	ListCell *cell;

	if (def->defnamespace != NULL || strcmp(def->defname, "oids") == 0 ||
		AlterTableGetRelOptionsLockLevel(list_make1(def)) != NoLock)
		return;
	foreach(cell, set->others)
		if (reset && strcmp(lfirst_node(DefElem, cell)->defname, def->defname) == 0)
			return;
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unrecognized parameter \"%s\"", def->defname),
			errhint("The options of a txtable table are %s.", tx_option_names()));
}

List *
tx_reloptions_apply(TxOptionSet *set, List *defs, bool reset)
{
	bool named[TX_OPTION_COUNT] = {false};
	List *fields = NIL;
	List *others = NIL;
	ListCell *cell;

	foreach(cell, defs)
	{
		DefElem *def = lfirst_node(DefElem, cell);
		TxOptionId id;

		if (reset && def->arg != NULL)
			ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
					errmsg("RESET must not include values for parameters"));
		if (!tx_option_identify(def, &id))
		{
			check_other_name(set, def, reset);
			others = lappend(others, def);
			continue;
		}
		if (tx_option_is_field(def))
		{
			fields = lappend(fields, def);
			continue;
		}
		if (named[id] && !reset)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("parameter \"%s\" specified more than once", tx_option_name(id)));
		named[id] = true;
		set->values[id] = reset ? NULL : tx_option_value(def, id);
	}
	if (fields != NIL)
	{
		set->values[TX_OPTION_AGGREGATES] = tx_option_apply_fields(
			set->values[TX_OPTION_AGGREGATES], named[TX_OPTION_AGGREGATES], fields, reset);
		named[TX_OPTION_AGGREGATES] = true;
	}

	if (set->values[TX_OPTION_MERGE_ENGINE] == NULL)
		set->values[TX_OPTION_MERGE_ENGINE] = tx_default_engine_name();

	/* An engine that is replaced takes its own options along. */
	for (int id = 0; named[TX_OPTION_MERGE_ENGINE] && id < TX_OPTION_COUNT; id++)
		if (!named[id] && tx_option_is_foreign(id, tx_option_engine(set)))
			set->values[id] = NULL;
	return others;
}

void
tx_reloptions_apply_others(TxOptionSet *set, List *defs, bool reset, char relkind)
{
	static TxOptionNamespace namespaces[] = HEAP_RELOPT_NAMESPACES;
	Datum array = transformRelOptions((Datum) 0, set->others, NULL, NULL, false, false);

	array = transformRelOptions(array, defs, NULL, namespaces, false, reset);
	if (relkind == RELKIND_PARTITIONED_TABLE)
		(void) partitioned_table_reloptions(array, true);
	else
		(void) heap_reloptions(relkind, array, true);
	set->others = untransformRelOptions(array);
}

void
tx_reloptions_store(Oid relid, const TxOptionSet *set)
{
	Relation pg_class = table_open(RelationRelationId, RowExclusiveLock);
	HeapTuple tuple = SearchSysCacheLockedCopy1(RELOID, ObjectIdGetDatum(relid));
	List *defs = list_copy(set->others);
	int column = Anum_pg_class_reloptions;
	ItemPointerData tid;
	Datum array;
	bool isnull;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	for (int id = 0; id < TX_OPTION_COUNT; id++)
		if (set->values[id] != NULL)
			defs = lappend(defs, makeDefElem(pstrdup(tx_option_name(id)),
											 (Node *) makeString(pstrdup(set->values[id])), -1));
	array = transformRelOptions((Datum) 0, defs, NULL, NULL, false, false);
	isnull = defs == NIL;

	tid = tuple->t_self;
	tuple =
		heap_modify_tuple_by_cols(tuple, RelationGetDescr(pg_class), 1, &column, &array, &isnull);
	CatalogTupleUpdate(pg_class, &tid, tuple);
	UnlockTuple(pg_class, &tid, InplaceUpdateTupleLock);
	table_close(pg_class, RowExclusiveLock);
}

/* Changes an item of an option in place, or returns false to drop it. */
typedef bool (*ColumnEditor)(TxOptionId id, TxOptionColumn *column, void *arg);

/* A group goes with its version column. */
static List *
edit_list(TxOptionId id, List *columns, ColumnEditor edit, void *arg)
{
	bool group_stays = true;
	List *kept = NIL;
	ListCell *cell;

	foreach(cell, columns)
	{
		TxOptionColumn *column = lfirst(cell);
		bool stays = edit(id, column, arg) && (group_stays || !column->in_group);

		if (!column->in_group)
			group_stays = stays;
		if (stays)
			kept = lappend(kept, column);
	}
	return kept;
}

/* Drops what is left without a column to go by. */
static void
drop_dependents(TxOptionSet *set, TxOptionId gone)
{
	if (gone == TX_OPTION_TTL_COLUMN)
		set->values[TX_OPTION_TTL] = NULL;
	else if ((gone == TX_OPTION_VERSION_COLUMN || gone == TX_OPTION_VERSION_GROUPS) &&
			 set->values[TX_OPTION_VERSION_COLUMN] == NULL &&
			 set->values[TX_OPTION_VERSION_GROUPS] == NULL)
		set->values[TX_OPTION_MERGE_ENGINE] = "last_row";
}

/* Leaves the new options in the set, and returns whether they differ. */
static bool
edit_columns(Oid relid, ColumnEditor edit, void *arg, TxOptionSet *set)
{
	bool changed = false;

	tx_option_set_load(relid, set);
	for (int id = 0; id < TX_OPTION_COUNT; id++)
	{
		const char *before = set->values[id];
		List *kept;

		if (!tx_option_has_columns(id) || before == NULL)
			continue;
		kept = edit_list(id, tx_option_columns(id, before), edit, arg);
		set->values[id] = tx_option_columns_text(id, kept);
		changed |= kept == NIL || strcmp(before, set->values[id]) != 0;
		if (kept == NIL)
			drop_dependents(set, id);
	}
	if (changed)
		tx_reloptions_store(relid, set);
	return changed;
}

static bool
spell_exactly(TxOptionId id, TxOptionColumn *column, void *arg)
{
	Relation rel = arg;

	column->name =
		get_attname(RelationGetRelid(rel), tx_option_column_find(rel, id, column), false);
	column->quoted = true;
	return true;
}

void
tx_reloptions_tidy(Relation rel)
{
	TxOptionSet set;

	if (edit_columns(RelationGetRelid(rel), spell_exactly, rel, &set))
		CommandCounterIncrement();
}

static bool
follow_rename(TxOptionId id, TxOptionColumn *column, void *arg)
{
	const char **names = arg;

	if (strcmp(column->name, names[0]) == 0)
		column->name = names[1];
	column->quoted = true;
	return true;
}

void
tx_reloptions_rename_column(Oid relid, const char *old_name, const char *new_name)
{
	const char *names[] = {old_name, new_name};
	TxOptionSet set;

	(void) edit_columns(relid, follow_rename, names, &set);
}

typedef struct DroppedColumn
{
	const char *table;
	const char *name;
	bool cascade;
	bool named[TX_OPTION_COUNT];
} DroppedColumn;

static bool
survives_drop(TxOptionId id, TxOptionColumn *column, void *arg)
{
	DroppedColumn *dropped = arg;

	if (strcmp(column->name, dropped->name) != 0)
		return true;
	if (!dropped->cascade)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop column \"%s\" of table \"%s\" because option \"%s\" needs it",
					   dropped->name, dropped->table, tx_option_name(id)),
				errhint("Change or reset the option first, with ALTER TABLE ... SET or RESET."));
	dropped->named[id] = true;
	return false;
}

void
tx_reloptions_drop_column(Relation rel, AttrNumber attno, bool cascade)
{
	DroppedColumn dropped = {RelationGetRelationName(rel),
							 get_attname(RelationGetRelid(rel), attno, false), cascade};
	TxOptionSet set;

	if (!edit_columns(RelationGetRelid(rel), survives_drop, &dropped, &set))
		return;
	CommandCounterIncrement();
	for (int id = 0; id < TX_OPTION_COUNT; id++)
		if (dropped.named[id])
			ereport(NOTICE,
					errmsg("column \"%s\" is dropped from option \"%s\" of table \"%s\"",
						   dropped.name, tx_option_name(id), dropped.table),
					tx_option_is_foreign(id, tx_option_engine(&set)) ?
						errdetail("The merge engine becomes last_row.") :
						0);
}
