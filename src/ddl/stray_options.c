/*
 * stray_options.c
 *	  Drops txtable's options from other tables, and deals with tools that expect heap.
 */
#include "postgres.h"

#include "catalog/index.h"
#include "catalog/namespace.h"
#include "commands/extension.h"
#include "utils/lsyscache.h"

#include "ddl/reloptions.h"
#include "ddl/stray_options.h"
#include "support/refuse.h"
#include "txn/table.h"

static const char *
remedy(bool is_new)
{
	if (!OidIsValid(tx_access_method_oid()))
		return "For a txtable table, run CREATE EXTENSION txtable, and create the table USING txtable.";
	return is_new ?
			   "For a txtable table, add USING txtable." :
			   "For a txtable table, add SET ACCESS METHOD txtable, or create it USING txtable.";
}

List *
tx_drop_our_options(List *defs, const char *table, bool is_new)
{
	StringInfoData names;
	List *others = NIL;
	int ndropped = 0;
	ListCell *cell;

	initStringInfo(&names);
	foreach(cell, defs)
	{
		TxOptionId id;

		if (tx_option_identify(lfirst_node(DefElem, cell), &id))
			appendStringInfo(&names, "%s\"%s\"", ndropped++ > 0 ? ", " : "", tx_option_name(id));
		else
			others = lappend(others, lfirst(cell));
	}
	if (ndropped > 0)
		ereport(WARNING,
				errmsg_plural("ignoring option %s, since \"%s\" is not a txtable table",
							  "ignoring options %s, since \"%s\" is not a txtable table", ndropped,
							  names.data, table),
				errhint("%s", remedy(is_new)));
	return others;
}

/*
 * pg_partman sets its template table's options on partitions, even after it has attached them, and
 * a txtable table always has a merge engine.
 */
static bool
is_partman_template(const RangeVar *table)
{
	return table->schemaname != NULL &&
		   strncmp(table->relname, "template_", strlen("template_")) == 0 &&
		   OidIsValid(get_relname_relid("part_config", get_namespace_oid(table->schemaname, true)));
}

/* pg_repack names each copy for the OID of its original. */
static Oid
original_of(const char *name, const char *prefix)
{
	char *end;
	Oid oid;

	if (name == NULL || strncmp(name, prefix, strlen(prefix)) != 0)
		return InvalidOid;
	oid = (Oid) strtoul(name + strlen(prefix), &end, 10);
	return *end == '\0' && OidIsValid(get_namespace_oid("repack", true)) ? oid : InvalidOid;
}

static Oid
repacked_table(const RangeVar *copy, const char *prefix)
{
	if (copy->schemaname == NULL || strcmp(copy->schemaname, "repack") != 0)
		return InvalidOid;
	return original_of(copy->relname, prefix);
}

/*
 * An extension's C code may read and write its own tables as heap, and pg_repack gives a heap table
 * the file of its copy.
 */
bool
tx_belongs_on_heap(const RangeVar *table, List *options)
{
	return (creating_extension && !tx_reloptions_mention_ours(options)) ||
		   OidIsValid(repacked_table(table, "table_")) ||
		   OidIsValid(repacked_table(table, "log_")) || is_partman_template(table);
}

/* It swaps the copy's file in behind the access method's back, which would lose every row. */
void
tx_refuse_repacking(Node *statement)
{
	Oid table = InvalidOid;

	if (IsA(statement, CreateTableAsStmt))
		table = repacked_table(((CreateTableAsStmt *) statement)->into->rel, "table_");
	else if (IsA(statement, IndexStmt) && ((IndexStmt *) statement)->concurrent)
	{
		Oid index = original_of(((IndexStmt *) statement)->idxname, "index_");

		table = OidIsValid(index) ? IndexGetRelation(index, true) : InvalidOid;
	}
	if (OidIsValid(table) && tx_relid_is_txtable(table))
		tx_refuse(get_rel_name(table), "pg_repack",
				  "Use txtable.compact(), which blocks neither readers nor writers.");
}
