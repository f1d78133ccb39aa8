/*
 * commit_history.c
 *	  Reads and packs the record of commits.
 *
 * Flushed commits are in the history ring, each as five variable-length integers: its version, xid
 * and time as differences from the one before it in the entry, and its two counts.  The ring is
 * in order of version, so an undecided commit takes its place there as soon as a later one does.
 * If it then aborts, the manifest calls that place void.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "txn/commit_history.h"
#include "txn/log.h"

#define COMMIT_FIELDS 5

typedef enum Reach
{
	REACH_FLUSHED, /* leaves out the table's `commits` */
	REACH_SETTLED,
	REACH_UNSETTLED
} Reach;

typedef struct Walk
{
	Reach reach;
	TxVersion after;
	TxCommitVisitor visit;
	void *arg;
	const TxTable *table;
	bool stopped;
} Walk;

static void
put_number(StringInfo out, int64 number)
{
	uint64 bits = ((uint64) number << 1) ^ (uint64) (number >> 63);

	for (; bits >= 0x80; bits >>= 7)
		appendStringInfoCharMacro(out, (char) (bits | 0x80));
	appendStringInfoCharMacro(out, (char) bits);
}

static bool
get_number(StringInfo in, int64 *number)
{
	uint64 bits = 0;

	for (int shift = 0; shift < 64 && in->cursor < in->len; shift += 7)
	{
		uint8 byte = (uint8) in->data[in->cursor++];

		bits |= (uint64) (byte & 0x7f) << shift;
		if (byte < 0x80)
		{
			*number = (int64) ((bits >> 1) ^ -(bits & 1));
			return true;
		}
	}
	return false;
}

void
tx_edit_record_commit(TxEdit *edit, const TxCommitInfo *commit)
{
	TxHistoryMark *newest = &edit->newest;
	bool first = edit->history.len == 0;

	put_number(&edit->history, commit->version - (first ? 0 : newest->version));
	put_number(&edit->history, (int64) (commit->xid - (first ? 0 : edit->newest_xid)));
	put_number(&edit->history, commit->committed_at - (first ? 0 : newest->committed_at));
	put_number(&edit->history, commit->upserted);
	put_number(&edit->history, commit->deleted);
	newest->version = commit->version;
	newest->committed_at = commit->committed_at;
	newest->max_xid = Max(newest->max_xid, commit->xid);
	edit->newest_xid = commit->xid;
}

static void
offer(Walk *walk, const TxCommitInfo *commit)
{
	if (commit->version <= walk->after)
		return;
	if (walk->reach == REACH_SETTLED && commit->version > tx_table_settled_version(walk->table))
	{
		walk->stopped = true;
		return;
	}
	walk->after = commit->version;
	walk->stopped = !walk->visit(commit, walk->arg);
}

static void
offer_unflushed(Walk *walk, const TxCommit *commit)
{
	if (walk->reach != REACH_FLUSHED && commit->state != TX_COMMIT_ABORTED && !commit->locks_only)
		offer(walk, &commit->info);
}

static void
offer_recorded(Walk *walk, const TxCommitInfo *commit)
{
	const TxManifest *manifest = walk->table->manifest;
	const TxUndecided *undecided;

	if (commit->version <= walk->after)
		return;
	undecided = tx_manifest_undecided(manifest, commit->version);
	if (undecided != NULL)
		offer_unflushed(walk, &walk->table->commits[undecided - manifest->undecided]);
	else if (!tx_manifest_is_void(manifest, commit->version))
		offer(walk, commit);
}

static bool
walk_entry(Walk *walk, StringInfo body)
{
	TxCommitInfo commit = {0};

	while (body->cursor < body->len && !walk->stopped)
	{
		int64 fields[COMMIT_FIELDS];

		for (int i = 0; i < COMMIT_FIELDS; i++)
		{
			if (!get_number(body, &fields[i]))
				return false;
		}
		commit = (TxCommitInfo){commit.version + fields[0], commit.xid + (uint64) fields[1],
								commit.committed_at + fields[2], fields[3], fields[4]};
		offer_recorded(walk, &commit);
	}
	return true;
}

/* False if expiry overtook the walk. */
static bool
walk_ring(Relation rel, const TxTable *table, Walk *walk)
{
	const TxManifest *manifest = table->manifest;
	TxRingPosition position = table->meta.history.head;
	StringInfoData body;
	bool complete = true;

	walk->table = table;
	if (walk->after >= manifest->newest.version)
		return true;
	for (int i = 0; i < manifest->nmarks && manifest->marks[i].version <= walk->after; i++)
	{
		if (manifest->marks[i].position.offset > position.offset)
			position = manifest->marks[i].position;
	}
	initStringInfo(&body);
	while (complete && !walk->stopped && position.offset < table->meta.history.end.offset)
	{
		BlockNumber block = position.block;
		TxEntry entry;

		CHECK_FOR_INTERRUPTS();
		complete = tx_entry_read(rel, TX_RING_HISTORY, &table->meta, &position, &entry, &body);
		if (complete && !(entry.type == TX_ENTRY_HISTORY ? walk_entry(walk, &body) :
														   tx_entry_skip(rel, &entry)))
			tx_page_damaged(rel, block, "a history entry is malformed");
	}
	pfree(body.data);
	return complete;
}

bool
tx_history_walk_flushed(Relation rel, const TxTable *table, TxVersion after, TxCommitVisitor visit,
						void *arg)
{
	return walk_ring(rel, table, &(Walk){REACH_FLUSHED, after, visit, arg});
}

static void
walk_all(Relation rel, Walk *walk)
{
	const TxTable *table;
	const TxCommit *last_seen;

	do
		table = tx_table_refresh(rel);
	while (!walk_ring(rel, table, walk));

	last_seen = tx_table_commit(table, Min(walk->after, table->meta.last_version));
	for (int64 i = last_seen != NULL ? last_seen - table->commits + 1 : 0;
		 i < table->ncommits && !walk->stopped; i++)
		offer_unflushed(walk, &table->commits[i]);
}

void
tx_history_walk(Relation rel, TxVersion after, TxCommitVisitor visit, void *arg)
{
	walk_all(rel, &(Walk){REACH_SETTLED, after, visit, arg});
}

void
tx_history_walk_unsettled(Relation rel, TxVersion after, TxCommitVisitor visit, void *arg)
{
	walk_all(rel, &(Walk){REACH_UNSETTLED, after, visit, arg});
}

typedef struct TimeSearch
{
	TimestampTz time;
	TxCommitInfo *found;
} TimeSearch;

static bool
note_if_not_later(const TxCommitInfo *commit, void *arg)
{
	TimeSearch *search = arg;

	if (commit->committed_at > search->time)
		return false;
	*search->found = *commit;
	return true;
}

static bool
search_time(Relation rel, Reach reach, TimestampTz time, TxCommitInfo *commit)
{
	const TxTable *table = tx_table_refresh(rel);
	const TxManifest *manifest = table->manifest;
	TxVersion last = reach == REACH_SETTLED ? tx_table_settled_version(table) : TX_VERSION_MAX;
	TxVersion after = 0;

	/* A mark's own commit lies before its position. */
	for (int i = 0; i < manifest->nmarks && manifest->marks[i].committed_at <= time &&
					manifest->marks[i].version <= last;
		 i++)
		after = manifest->marks[i].version - 1;
	commit->version = 0;
	walk_all(rel, &(Walk){reach, after, note_if_not_later, &(TimeSearch){time, commit}});
	return commit->version > 0;
}

bool
tx_history_at_time(Relation rel, TimestampTz time, TxCommitInfo *commit)
{
	return search_time(rel, REACH_SETTLED, time, commit);
}

TxVersion
tx_history_version_at_time(Relation rel, TimestampTz time)
{
	TxCommitInfo commit;

	return search_time(rel, REACH_UNSETTLED, time, &commit) ? commit.version : 0;
}

typedef struct HorizonSearch
{
	uint64 horizon;
	TxVersion version;
} HorizonSearch;

static bool
stop_at_horizon(const TxCommitInfo *commit, void *arg)
{
	HorizonSearch *search = arg;

	if (commit->xid >= search->horizon)
		return false;
	search->version = commit->version;
	return true;
}

TxVersion
tx_history_visible_to_all(Relation rel, TransactionId horizon)
{
	HorizonSearch search = {tx_full_xid(horizon)};
	const TxManifest *manifest = tx_table_refresh(rel)->manifest;
	TxVersion after = manifest->kept_version;

	for (int i = 0; i < manifest->nmarks && manifest->marks[i].max_xid < search.horizon; i++)
		after = Max(after, manifest->marks[i].version);
	if (manifest->newest.max_xid < search.horizon)
		after = manifest->newest.version;
	search.version = after;
	tx_history_walk(rel, after, stop_at_horizon, &search);
	return search.version;
}
