/*
 * policy.c
 *	  Reads the option "changelog" together with the publications.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/catalog.h"
#include "catalog/partition.h"
#include "catalog/pg_publication.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "changelog/policy.h"
#include "maintenance/stream_places.h"

uint64 tx_publications_generation = 1;

/*
 * Release 1.0 sent nothing, so the subscribers that a table had then have stale copies.  The update
 * to 1.1 turns the option off on such tables.  Until then, none can be told from the others.
 */
static bool
extension_is_updated(void)
{
	return OidIsValid(tx_stream_places_oid());
}

bool
tx_changelog_is_off(Oid relid)
{
	TxOptionSet set;

	if (!tx_relid_is_txtable(relid))
		return false;
	tx_option_set_load(relid, &set);
	if (set.values[TX_OPTION_CHANGELOG] == NULL)
		return !extension_is_updated();
	return tx_option_changelog(&set) == TX_CHANGELOG_OFF;
}

void
tx_publications_invalidate(Datum arg, int cache, uint32 hash)
{
	tx_publications_generation++;
}

/*
 * The relcache has this answer too, but keeps a wrong one for a table that joined a schema or a
 * partitioned table while its publication was in the making.
 */
bool
tx_is_published(Relation rel)
{
	Oid relid = RelationGetRelid(rel);
	List *lineage = rel->rd_rel->relispartition ? get_partition_ancestors(relid) : NIL;
	List *publications = GetAllTablesPublications();
	ListCell *cell;

	foreach(cell, lappend_oid(lineage, relid))
	{
		publications = list_concat(publications, GetRelationPublications(lfirst_oid(cell)));
		publications =
			list_concat(publications, GetSchemaPublications(get_rel_namespace(lfirst_oid(cell))));
	}
	foreach(cell, publications)
	{
		HeapTuple tuple = SearchSysCache1(PUBLICATIONOID, ObjectIdGetDatum(lfirst_oid(cell)));
		Form_pg_publication publication;
		bool has_rows;

		if (!HeapTupleIsValid(tuple))
			continue;
		publication = (Form_pg_publication) GETSTRUCT(tuple);
		has_rows = publication->pubinsert || publication->pubupdate || publication->pubdelete;
		ReleaseSysCache(tuple);
		if (has_rows)
			return true;
	}
	return false;
}

bool
tx_decide_logging(Relation rel, TxTable *table)
{
	uint64 generation = tx_publications_generation;

	table->logs_changes = tx_is_txtable(rel) && RelationIsLogicallyLogged(rel) &&
						  !OidIsValid(rel->rd_rel->relrewrite) &&
						  (table->options.changelog == TX_CHANGELOG_ON ||
						   (is_publishable_relation(rel) && tx_is_published(rel) &&
							!tx_changelog_is_off(RelationGetRelid(rel))));
	table->logging_known_at = generation;
	return table->logs_changes;
}
