/*
 * publication.c
 *	  Refuses and warns of publications that cover tables whose changes are not logged.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_publication.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "replication/slot.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

#include "changelog/policy.h"
#include "ddl/publication.h"
#include "ddl/reloptions.h"
#include "support/refuse.h"

/* Those of the relations that log nothing, and that a publication could cover. */
static List *
silent_tables(List *relids)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, relids)
	{
		Oid relid = lfirst_oid(cell);

		if (tx_changelog_is_off(relid) && get_rel_relkind(relid) == RELKIND_RELATION &&
			get_rel_persistence(relid) == RELPERSISTENCE_PERMANENT)
			tables = lappend_oid(tables, relid);
	}
	list_sort(tables, list_oid_cmp);
	list_deduplicate_oid(tables);
	return tables;
}

static bool
has_option(Oid relid)
{
	TxOptionSet set;

	tx_option_set_load(relid, &set);
	return set.values[TX_OPTION_CHANGELOG] != NULL;
}

static const char *
remedy(Oid relid)
{
	return has_option(relid) ?
			   "The table's option changelog is off. Set it to auto to publish the table." :
			   "Run ALTER EXTENSION txtable UPDATE to publish txtable tables.";
}

static void
refuse(Oid publication, Oid relid)
{
	tx_refuse(get_rel_name(relid),
			  psprintf("publication \"%s\"", get_publication_name(publication, false)),
			  remedy(relid));
}

/* A subscriber that has copied the rows would go on showing them as if they were live. */
static void
refuse_if_followed(Oid publication, Oid relid)
{
	int nslots;
	int nactive;

	if (has_option(relid) && ReplicationSlotsCountDBSlots(MyDatabaseId, &nslots, &nactive))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("txtable table \"%s\" cannot have changelog = off while publication \"%s\" "
				   "may have subscribers",
				   get_rel_name(relid), get_publication_name(publication, false)),
			errdetail_plural("The database has %d logical replication slot.",
							 "The database has %d logical replication slots.", nslots, nslots),
			errhint("Leave the option as auto, or take the table out of the publication first."));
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
			errhint("%s", remedy(relid)));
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

	tables = silent_tables(GetPublicationRelations(publication->oid, PUBLICATION_PART_LEAF));
	if (tables != NIL)
		refuse(publication->oid, linitial_oid(tables));

	tables = silent_tables(publication->alltables ? GetAllTablesPublicationRelations(false) :
													GetAllSchemaPublicationRelations(
														publication->oid, PUBLICATION_PART_LEAF));
	if (tables != NIL)
		warn(publication->oid, linitial_oid(tables), list_length(tables) - 1);
}

static void
check_table(Oid relid, bool silenced)
{
	bool is_partition = get_rel_relispartition(relid);
	List *lineage = is_partition ? get_partition_ancestors(relid) : NIL;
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
	{
		if (silenced || (is_partition && GetPublication(lfirst_oid(cell))->pubviaroot))
			refuse_if_followed(lfirst_oid(cell), relid);
		warn(lfirst_oid(cell), relid, 0);
	}
}

void
tx_check_joined_publications(Oid relid, bool silenced)
{
	List *relids = get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE ?
					   find_all_inheritors(relid, NoLock, NULL) :
					   list_make1_oid(relid);
	ListCell *cell;

	/* When a partitioned table moves to a published schema, the server tells no partition. */
	for_each_from(cell, relids, 1)
		if (tx_relid_is_txtable(lfirst_oid(cell)))
			CacheInvalidateRelcacheByRelid(lfirst_oid(cell));
	foreach(cell, silent_tables(relids))
		check_table(lfirst_oid(cell), silenced);
}
