/*
 * publication.c
 *	  Refuses and warns of publications that cover txtable tables.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_publication.h"
#include "nodes/parsenodes.h"
#include "utils/lsyscache.h"

#include "ddl/publication.h"
#include "ddl/reloptions.h"
#include "support/refuse.h"
#include "txn/table.h"

/* Those of the relations that are txtable tables, and that a publication could cover. */
static List *
our_tables(List *relids)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, relids)
	{
		Oid relid = lfirst_oid(cell);

		if (tx_relid_is_txtable(relid) && get_rel_relkind(relid) == RELKIND_RELATION &&
			get_rel_persistence(relid) == RELPERSISTENCE_PERMANENT)
			tables = list_append_unique_oid(tables, relid);
	}
	return tables;
}

static void
refuse(Oid publication, Oid relid)
{
	tx_refuse(get_rel_name(relid),
			  psprintf("publication \"%s\"", get_publication_name(publication, false)),
			  "Follow the table with txtable.changes(), or publish it after ALTER TABLE ... SET "
			  "ACCESS METHOD heap.");
}

static void
warn(Oid publication, Oid relid, int nothers)
{
	ereport(WARNING,
			errmsg("publication \"%s\" will not carry changes of txtable table \"%s\"",
				   get_publication_name(publication, false), get_rel_name(relid)),
			nothers == 0 ?
				0 :
				errdetail_plural("The same holds for %d other table.",
								 "The same holds for %d other tables.", nothers, nothers),
			errhint("Logical replication from txtable tables is not supported."));
}

/* The publication to which the statement adds tables, or NULL. */
static const char *
growing_publication(Node *statement)
{
	AlterPublicationStmt *alter = (AlterPublicationStmt *) statement;

	if (IsA(statement, CreatePublicationStmt))
		return ((CreatePublicationStmt *) statement)->pubname;
	if (IsA(statement, AlterPublicationStmt) && alter->pubobjects != NIL &&
		alter->action != AP_DropObjects)
		return alter->pubname;
	return NULL;
}

void
tx_check_publication(Node *statement)
{
	const char *name = growing_publication(statement);
	Publication *publication;
	List *tables;

	if (name == NULL || !OidIsValid(tx_access_method_oid()))
		return;
	CommandCounterIncrement();
	publication = GetPublicationByName(name, true);
	if (publication == NULL)
		return;

	tables = our_tables(GetPublicationRelations(publication->oid, PUBLICATION_PART_LEAF));
	if (tables != NIL)
		refuse(publication->oid, linitial_oid(tables));

	tables =
		our_tables(publication->alltables ?
					   GetAllTablesPublicationRelations(false) :
					   GetAllSchemaPublicationRelations(publication->oid, PUBLICATION_PART_LEAF));
	list_sort(tables, list_oid_cmp);
	if (tables != NIL)
		warn(publication->oid, linitial_oid(tables), list_length(tables) - 1);
}

static void
check_table(Oid relid)
{
	List *lineage = get_rel_relispartition(relid) ? get_partition_ancestors(relid) : NIL;
	List *broad = GetAllTablesPublications();
	ListCell *cell;

	foreach(cell, lappend_oid(lineage, relid))
	{
		List *naming = GetRelationPublications(lfirst_oid(cell));

		if (naming != NIL)
			refuse(linitial_oid(naming), relid);
		broad = list_concat_unique_oid(broad,
									   GetSchemaPublications(get_rel_namespace(lfirst_oid(cell))));
	}
	foreach(cell, broad)
		warn(lfirst_oid(cell), relid, 0);
}

void
tx_check_joined_publications(Oid relid)
{
	List *relids = get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE ?
					   find_all_inheritors(relid, NoLock, NULL) :
					   list_make1_oid(relid);
	ListCell *cell;

	foreach(cell, our_tables(relids))
		check_table(lfirst_oid(cell));
}
