/*
 * policy.c
 *	  Reads the option "changelog" together with the publications.
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "catalog/pg_publication.h"

#include "changelog/policy.h"
#include "maintenance/stream_places.h"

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

static bool
is_published(Relation rel)
{
	PublicationDesc desc;

	RelationBuildPublicationDesc(rel, &desc);
	return desc.pubactions.pubinsert || desc.pubactions.pubupdate || desc.pubactions.pubdelete;
}

/* Any change to a publication invalidates the tables that it covers, and so this answer. */
bool
tx_decide_logging(Relation rel, TxTable *table)
{
	table->logs_changes = tx_is_txtable(rel) && RelationIsLogicallyLogged(rel) &&
						  !OidIsValid(rel->rd_rel->relrewrite) &&
						  (table->options.changelog == TX_CHANGELOG_ON ||
						   (is_published(rel) && !tx_changelog_is_off(RelationGetRelid(rel))));
	table->knows_logging = true;
	return table->logs_changes;
}
