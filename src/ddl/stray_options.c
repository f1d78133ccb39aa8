/*
 * stray_options.c
 *	  Drops txtable's options from other tables, and deals with two tools that copy options.
 */
#include "postgres.h"

#include "catalog/index.h"
#include "catalog/namespace.h"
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

bool
tx_is_partman_template(const CreateStmt *create)
{
	const RangeVar *table = create->relation;

	return create->partspec == NULL && create->partbound == NULL && table->schemaname != NULL &&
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

/* It swaps the copy's file in behind the access method's back, which would lose every row. */
void
tx_refuse_repacking(Node *statement)
{
	Oid table = InvalidOid;

	if (IsA(statement, CreateTableAsStmt))
	{
		const RangeVar *copy = ((CreateTableAsStmt *) statement)->into->rel;

		if (copy->schemaname != NULL && strcmp(copy->schemaname, "repack") == 0)
			table = original_of(copy->relname, "table_");
	}
	else if (IsA(statement, IndexStmt) && ((IndexStmt *) statement)->concurrent)
	{
		Oid index = original_of(((IndexStmt *) statement)->idxname, "index_");

		table = OidIsValid(index) ? IndexGetRelation(index, true) : InvalidOid;
	}
	if (OidIsValid(table) && tx_relid_is_txtable(table))
		tx_refuse(get_rel_name(table), "pg_repack",
				  "Use txtable.compact(), which blocks neither readers nor writers.");
}
