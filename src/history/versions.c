/*
 * versions.c
 *	  Turns the versions and times that users name into readable versions, or into errors.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "history/versions.h"
#include "txn/commit_history.h"
#include "txn/pin.h"
#include "txn/snapshot.h"

#define RETENTION_HINT                                                                             \
	"Raise the table's retention, or keep single versions with txtable.create_tag()."

/* Counts the committed versions up to a bound. */
typedef struct CommitSearch
{
	TxVersion upto;
	int64 count;
	int64 wanted; /* which of them to keep, from one on */
	TxCommitInfo found;
} CommitSearch;

TxVersion
tx_oldest_readable(const TxTable *table)
{
	return Max(table->manifest->oldest_version, table->meta.first_version);
}

/* The newest settled commit at or below the version that has not been flushed, or NULL. */
static const TxCommit *
unflushed_commit_upto(const TxTable *table, TxVersion upto)
{
	for (int i = table->nsettled - 1; i >= table->nundecided; i--)
	{
		const TxCommit *commit = &table->commits[i];

		if (commit->state == TX_COMMIT_COMMITTED && !commit->locks_only &&
			commit->info.version <= upto)
			return commit;
	}
	return NULL;
}

/* The newest settled commit that a flush has covered; only its version and time are set. */
static TxCommitInfo
latest_flushed(const TxTable *table)
{
	const TxManifest *manifest = table->manifest;
	TxCommitInfo latest = {.version = manifest->newest.version,
						   .committed_at = manifest->newest.committed_at};

	if (table->nsettled < table->nundecided)
	{
		latest.version = manifest->undecided[table->nsettled].previous;
		latest.committed_at = manifest->undecided[table->nsettled].previous_at;
	}
	for (int i = 0; i < Min(table->nsettled, table->nundecided); i++)
	{
		if (tx_commit_is_version(&table->commits[i]) &&
			table->commits[i].info.version > latest.version)
			latest = table->commits[i].info;
	}
	return latest;
}

TxVersion
tx_latest_readable(const TxTable *table)
{
	const TxCommit *commit = unflushed_commit_upto(table, TX_VERSION_MAX);

	return commit != NULL ? commit->info.version : latest_flushed(table).version;
}

int
tx_errdetail_readable(const TxTable *table)
{
	TxVersion oldest = tx_oldest_readable(table);
	TxVersion latest = tx_latest_readable(table);

	if (latest < oldest)
		return errdetail("No version is readable until the transaction that truncated or "
						 "rewrote the table commits.");
	return errdetail("Versions %lld to %lld are readable.", (long long) oldest, (long long) latest);
}

static void
check_retained(const TxTable *table, TxVersion version)
{
	if (version < 0 || version > tx_latest_readable(table))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("version %lld of table \"%s\" does not exist", (long long) version,
					   table->schema->name),
				tx_errdetail_readable(table));
	if (version < tx_oldest_readable(table))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("version %lld of table \"%s\" has expired", (long long) version,
				   table->schema->name),
			tx_errdetail_readable(table),
			version < table->meta.first_version ?
				errhint("TRUNCATE and commands that rewrite a table start its history afresh.") :
				errhint(RETENTION_HINT));
}

static bool
is_tagged(const TxTable *table, TxVersion version)
{
	for (int i = 0; i < table->manifest->ntags; i++)
	{
		const TxTag *tag = &table->manifest->tags[i];

		if (tag->version == version && tx_tag_exists(tag))
			return true;
	}
	return false;
}

void
tx_check_version(const TxTable *table, TxVersion version)
{
	if (!is_tagged(table, version))
		check_retained(table, version);
}

void
tx_check_span(const TxTable *table, TxVersion after, TxVersion upto)
{
	check_retained(table, after);
	check_retained(table, upto);
	if (after > upto)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("start version %lld is after end version %lld", (long long) after,
					   (long long) upto));
}

static bool
count_commit(const TxCommitInfo *commit, void *arg)
{
	CommitSearch *search = arg;

	if (commit->version > search->upto)
		return false;
	if (++search->count == search->wanted)
		search->found = *commit;
	return true;
}

/* History is read oldest first, so this widens a window until it holds n commits. */
bool
tx_nth_commit_upto(Relation rel, TxVersion upto, int64 n, TxCommitInfo *commit)
{
	const TxTable *table = tx_table(rel);
	int64 width = Min(n, upto + 1);

	for (;;)
	{
		TxVersion after = Max(upto - width, 0);
		CommitSearch window = {.upto = upto};

		tx_history_walk(rel, after, count_commit, &window);
		if (window.count >= n)
		{
			CommitSearch again = {.upto = upto, .wanted = window.count - n + 1};

			/* The counts differ if expiry has come between the two walks. */
			tx_history_walk(rel, after, count_commit, &again);
			*commit = again.found;
			if (again.count == window.count)
				return true;
		}
		else if (after > 0)
			width *= 2;
		else
		{
			*commit = (TxCommitInfo){.version = 0, .committed_at = DT_NOBEGIN};
			return window.count == n - 1 && table->meta.first_version == 0 &&
				   (table->manifest->kept_version == 0 || table->meta.history.head.offset == 0);
		}
	}
}

TimestampTz
tx_commit_time(Relation rel, TxVersion version)
{
	const TxManifest *manifest = tx_table(rel)->manifest;
	TxCommitInfo commit;

	for (int i = 0; i < manifest->ntags; i++)
	{
		if (manifest->tags[i].version == version)
			return manifest->tags[i].committed_at;
	}
	return tx_nth_commit_upto(rel, version, 1, &commit) ? commit.committed_at : DT_NOBEGIN;
}

/* A commit that aborted is hidden for as long as it has files, but it is only a gap. */
TxVersion
tx_readable_prefix(Relation rel, Snapshot snapshot)
{
	const TxTable *table = tx_table(rel);
	TxVisibility visibility;
	TxVersion prefix;

	tx_visibility_of_snapshot(rel, snapshot, &visibility);
	prefix = visibility.upto;
	for (int i = visibility.nhidden - 1; i >= 0; i--)
	{
		const TxCommit *commit = tx_table_commit(table, visibility.hidden[i]);

		if (commit == NULL || commit->state != TX_COMMIT_ABORTED)
			prefix = visibility.hidden[i] - 1;
	}
	return Min(prefix, tx_latest_readable(table));
}

bool
tx_nth_latest_commit(Relation rel, Snapshot snapshot, int64 n, TxCommitInfo *commit)
{
	const TxTable *table = tx_table(rel);
	TxVersion upto = tx_readable_prefix(rel, snapshot);

	if (n == 1)
	{
		const TxCommit *unflushed = unflushed_commit_upto(table, upto);
		TxCommitInfo flushed = latest_flushed(table);

		if (unflushed != NULL)
		{
			*commit = unflushed->info;
			return true;
		}
		if (flushed.version > 0 && flushed.version <= upto)
		{
			*commit = flushed;
			return true;
		}
	}
	return tx_nth_commit_upto(rel, upto, n, commit) &&
		   (n == 1 || commit->version >= tx_oldest_readable(table));
}

TxView *
tx_view_of_version(Relation rel, Snapshot snapshot, TxVersion version)
{
	TxTable *table;
	TxCommitInfo present;

	tx_pin_files();
	table = tx_table_refresh(rel);

	/* Expiry keeps a snapshot's latest version, though on a standby it may overtake the search. */
	if (version < tx_oldest_readable(table) && tx_nth_latest_commit(rel, snapshot, 1, &present) &&
		present.version == version && version >= table->manifest->kept_version)
		return tx_view_at_version(table, version);
	tx_check_version(table, version);
	return tx_view_at_version(table, version);
}

static bool
take_first_commit(const TxCommitInfo *commit, void *arg)
{
	*(TxCommitInfo *) arg = *commit;
	return false;
}

bool
tx_next_commit(Relation rel, TxVersion after, TxCommitInfo *commit)
{
	commit->version = 0;
	tx_history_walk_unsettled(rel, after, take_first_commit, commit);
	return commit->version != 0;
}

static void
report_expired_time(Relation rel, TimestampTz time)
{
	const TxTable *table = tx_table(rel);
	char *asked = pstrdup(timestamptz_to_str(time));
	TxCommitInfo first;
	bool any = tx_next_commit(rel, Max(tx_oldest_readable(table) - 1, 0), &first);

	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("history of table \"%s\" does not reach back to %s", table->schema->name, asked),
			!any || first.version > tx_latest_readable(table) ?
				tx_errdetail_readable(table) :
				errdetail("Versions %lld to %lld are readable, from %s on.",
						  (long long) tx_oldest_readable(table),
						  (long long) tx_latest_readable(table),
						  timestamptz_to_str(first.committed_at)),
			errhint(RETENTION_HINT));
}

TxVersion
tx_version_at_time(Relation rel, TimestampTz time)
{
	const TxTable *table = tx_table(rel);
	TxVersion version = tx_history_version_at_time(rel, time);

	if (version < tx_oldest_readable(table))
		report_expired_time(rel, time);
	return version;
}

TxVersion
tx_seen_version_at_time(Relation rel, Snapshot snapshot, TimestampTz time)
{
	TxVersion version = tx_version_at_time(rel, time);
	TxCommitInfo seen = {0};

	(void) tx_nth_latest_commit(rel, snapshot, 1, &seen);
	return Min(version, seen.version);
}

TxView *
tx_view_at_time(Relation rel, Snapshot snapshot, TimestampTz time)
{
	TxVisibility visibility;
	TxVersion version;

	tx_pin_files();
	tx_visibility_of_snapshot(rel, snapshot, &visibility);
	version = tx_version_at_time(rel, time);
	if (tx_visible_prefix(&visibility) < tx_table(rel)->meta.first_version)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("table \"%s\" was truncated or rewritten after this snapshot was taken",
					   RelationGetRelationName(rel)),
				errhint("The transaction might succeed if retried."));
	return tx_view_of_visibility(tx_table(rel), &visibility, version);
}
