/*
 * afresh.c
 *	  Names the tags that go with a storage, and the streams that cannot go on without it.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "access/afresh.h"
#include "api/attempt.h"
#include "maintenance/stream_places.h"
#include "txn/table.h"

typedef struct Losses
{
	List *tags; /* names, quoted */
	List *streams;
	TxVersion oldest; /* a stream that is further back is lost already */
} Losses;

static void
read_log(Relation rel, void *arg)
{
	const TxManifest *manifest = tx_table_refresh(rel)->manifest;
	Losses *losses = arg;

	losses->oldest = Max(losses->oldest, manifest->oldest_version);
	for (int i = 0; i < manifest->ntags; i++)
		if (tx_tag_exists(&manifest->tags[i]))
			losses->tags =
				lappend(losses->tags, psprintf("\"%s\"", NameStr(manifest->tags[i].name)));
}

/* Until a table's first commit, a new storage starts at the same version as the old one. */
static void
find_streams(Relation rel, TxVersion last_version, Losses *losses)
{
	ListCell *cell;

	foreach(cell, last_version > 0 ? tx_places_of_member(RelationGetRelid(rel)) : NIL)
	{
		const TxStreamPlace *place = lfirst(cell);
		const TxStreamRow *row = &place->row;

		if (tx_place_is_lost(place) || row->version < losses->oldest || row->version > last_version)
			continue;
		losses->streams =
			lappend(losses->streams, row->relid == row->member ?
										 psprintf("\"%s\"", NameStr(row->name)) :
										 psprintf("\"%s\" of table \"%s\"", NameStr(row->name),
												  get_rel_name(row->relid)));
	}
}

static int
compare_names(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

static void
append_names(StringInfo text, const char *verb, const char *noun, List *names)
{
	ListCell *cell;

	if (names == NIL)
		return;
	appendStringInfo(text, "%s%s %s%s", text->len > 0 ? " and " : "", verb, noun,
					 list_length(names) > 1 ? "s" : "");
	list_sort(names, compare_names);
	foreach(cell, names)
		appendStringInfo(text, "%s %s", foreach_current_index(cell) > 0 ? "," : "",
						 (const char *) lfirst(cell));
}

void
tx_warn_of_fresh_start(Relation rel)
{
	Losses losses = {0};
	StringInfoData text;
	TxLayout layout;
	TxMeta meta;
	bool is_sound = tx_meta_try_read_for_write(rel, &meta, &layout);

	/* A table that is being created has no metapage yet. */
	if (is_sound ? meta.log.end.offset == 0 : rel->rd_createSubid != InvalidSubTransactionId)
		return;

	/* TRUNCATE is a way out of damage, which must not stop it here. */
	if (is_sound)
	{
		losses.oldest = meta.first_version;
		(void) tx_catch_damage(read_log, rel, &losses);
	}
	find_streams(rel, is_sound ? meta.last_version : TX_VERSION_MAX, &losses);
	if (is_sound && losses.tags == NIL && losses.streams == NIL)
		return;

	initStringInfo(&text);
	if (!is_sound)
		appendStringInfoString(&text, "drops any tags");
	append_names(&text, "drops", "tag", losses.tags);
	append_names(&text, "breaks", "stream", losses.streams);
	ereport(WARNING,
			errmsg("history of table \"%s\" starts afresh, which %s", RelationGetRelationName(rel),
				   text.data),
			is_sound ? 0 : errdetail("Its metapage is damaged, so version numbers jump ahead."),
			losses.streams != NIL ?
				errhint("Drop a broken stream, empty what it feeds, and create it again with "
						"initial_rows => true.") :
				0);
}
