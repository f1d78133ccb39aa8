/*
 * compact.c
 *	  Builds a bucket's next base, rewriting only the key ranges that its deltas touch.
 *
 * A base of n files cuts the keys into n + 1 ranges.  Range i ends with the last key of file i,
 * and the last range has the keys past all files.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "maintenance/cluster.h"
#include "maintenance/compact.h"
#include "maintenance/decide.h"
#include "maintenance/filesink.h"
#include "maintenance/inventory.h"
#include "maintenance/remember.h"
#include "maintenance/settings.h"
#include "merge/merger.h"
#include "support/wait_point.h"

typedef struct Compaction
{
	TxView *view;
	int bucket;
	TxVersion version; /* of the new base */
	int ndeltas;
	const TxFile *deltas;
	int nfiles; /* of the old base */
	const TxFile *files;
	bool remembers;	   /* it has remembered deletes, which new keys may lose to */
	Datum **last_keys; /* by file */
	bool *changed;	   /* by range */
	int64 file_bytes;  /* at which a new file ends */
	TxFileSink *sink;

	/* The new files carry each row's own version, and replace the deltas in history too. */
	bool replaces_deltas;
} Compaction;

static TxReadSpec
spec_of_ranges(const Compaction *c, int first, int last)
{
	TxReadSpec spec = {.bucket = c->bucket, .ordered = true, .all_columns = true};
	int ncolumns = c->view->schema->key.ncolumns;

	if (first > 0)
		spec.lower = (TxKeyBound){ncolumns, false, c->last_keys[first - 1]};
	if (last < c->nfiles)
		spec.upper = (TxKeyBound){ncolumns, true, c->last_keys[last]};
	return spec;
}

static TxMerger *
merge_deltas(const Compaction *c, const TxReadSpec *spec)
{
	TxMerger *merger = tx_merger_begin(c->view, spec);

	for (int i = 0; i < c->ndeltas; i++)
		tx_merger_add_delta(merger, &c->deltas[i], 0);
	return merger;
}

/* Returns whether any delta has a key in the range of a file. */
static bool
find_changed_ranges(Compaction *c)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "txtable ranges", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = CurrentMemoryContext;
	bool any_file = false;

	c->last_keys = palloc(c->nfiles * sizeof(Datum *));
	c->changed = palloc((c->nfiles + 1) * sizeof(bool));
	for (int i = 0; i <= c->nfiles; i++)
	{
		TxReadSpec spec;
		TxMerger *merger;
		TxRecords records;

		CHECK_FOR_INTERRUPTS();
		MemoryContextSwitchTo(scratch);
		if (i < c->nfiles)
		{
			TxFileReader *file = tx_file_open(c->view->schema, &c->view->storage, &c->files[i]);
			const Datum *key = tx_file_last_key(file, tx_file_ngroups(file) - 1);

			MemoryContextSwitchTo(caller);
			c->last_keys[i] = tx_key_copy(&c->view->schema->key, key);
			MemoryContextSwitchTo(scratch);
		}
		spec = spec_of_ranges(c, i, i);
		merger = merge_deltas(c, &spec);
		c->changed[i] = tx_merger_next(merger, &records);
		tx_merger_end(merger);
		any_file |= c->changed[i] && i < c->nfiles;

		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	return any_file;
}

static bool
is_small(const Compaction *c, int64 bytes)
{
	return bytes < c->file_bytes / 4;
}

/* Rewrites small files along with their changed neighbours, so that they do not pile up. */
static bool
absorb_small_files(Compaction *c)
{
	bool previous_changed = false;
	bool absorbed = false;

	for (int i = 0; i < c->nfiles; i++)
	{
		bool changed = c->changed[i];

		if (!changed && is_small(c, c->files[i].bytes) && (previous_changed || c->changed[i + 1]))
			c->changed[i] = absorbed = true;
		previous_changed = changed;
	}
	return absorbed;
}

static bool
deltas_have_flags(const Compaction *c, uint8 flags)
{
	for (int i = 0; i < c->ndeltas; i++)
		if ((c->deltas[i].flags & flags) != flags)
			return false;
	return true;
}

static bool
deltas_are_one_commit(const Compaction *c)
{
	for (int i = 0; i < c->ndeltas; i++)
		if (c->deltas[i].min_version != c->version)
			return false;
	return true;
}

static bool
some_key_has_two_versions(const Compaction *c)
{
	TxReadSpec spec = spec_of_ranges(c, 0, c->nfiles);
	TxMerger *merger;
	TxRecords records;
	TxVersion previous = 0;
	bool found = false;

	if (deltas_are_one_commit(c))
		return false;

	merger = merge_deltas(c, &spec);
	while (!found && tx_merger_next(merger, &records))
	{
		TxVersion version = records.version;

		CHECK_FOR_INTERRUPTS();
		if (records.alone)
			continue;
		if (version < 0)
			version = DatumGetInt64(
				tx_vector_datum(tx_batch_column(records.batch, TX_ATTR_VERSION), records.first));
		found = !records.starts_key && version != previous;
		previous = version;
	}
	tx_merger_end(merger);
	return found;
}

/* The version of all the file's records, or -1 if only its version column can tell. */
static TxVersion
version_of_file(const TxFile *file)
{
	return (file->flags & TX_FILE_STAMPED) && file->min_version != file->max_version ?
			   -1 :
			   file->min_version;
}

static void
add_slice(Compaction *c, const TxSlice *slice)
{
	TxBatch *batch = slice->batch;
	TxEntries entries = {batch, slice->first, slice->count, c->version, false};

	if (c->replaces_deltas)
	{
		entries.as_records = batch->file != NULL;
		entries.version = batch->file != NULL ? version_of_file(tx_file_info(batch->file)) : -1;
	}
	tx_filesink_add(c->sink, entries);
}

static void
rewrite_ranges(Compaction *c, int first, int last)
{
	TxReadSpec spec = spec_of_ranges(c, first, last);
	TxReader *reader = tx_reader_begin(c->view, &spec);
	TxSlice slice;
	bool started = false;

	while (tx_reader_next(reader, &slice))
	{
		add_slice(c, &slice);
		if (!started)
			tx_wait_point("compact-midway");
		started = true;
	}
	tx_filesink_cut(c->sink);
	tx_reader_end(reader);
}

static void
write_base(Compaction *c)
{
	tx_progress_add(tx_files_rows(c->deltas, c->ndeltas), 0, 0);
	for (int i = 0; i < c->nfiles; i++)
		tx_progress_add(c->changed[i] ? c->files[i].rows : 0, 0, 0);

	for (int i = 0; i <= c->nfiles; i++)
	{
		int first = i;

		if (c->changed[i])
		{
			while (i < c->nfiles && c->changed[i + 1])
				i++;
			rewrite_ranges(c, first, i);
		}
		else if (i < c->nfiles)
			tx_filesink_reuse(c->sink, &c->files[i]);
	}
}

/*
 * Deltas that only add keys past the old base, as a first load does, hold what the base would.
 * Storing that twice for the whole retention is avoided where history allows.
 */
static void
build_base(Compaction *c)
{
	bool appends = !find_changed_ranges(c);

	if (!appends || is_small(c, tx_files_bytes(c->deltas, c->ndeltas)))
		appends &= !absorb_small_files(c);
	appends = appends && !c->remembers && deltas_have_flags(c, TX_FILE_NO_DELETES);

	if (appends && c->ndeltas == 1 && deltas_have_flags(c, TX_FILE_UNIQUE_KEYS))
	{
		for (int i = 0; i < c->nfiles; i++)
			tx_filesink_reuse(c->sink, &c->files[i]);
		tx_filesink_reuse(c->sink, &c->deltas[0]);
		return;
	}

	/* An undecided commit may yet have put a row under a partial record, which must stay one. */
	c->replaces_deltas =
		appends && c->view->manifest->nundecided == 0 && !some_key_has_two_versions(c);
	write_base(c);
}

static void
publish_base(TxTask *task, const Compaction *c, const TxBase *base)
{
	TxEdit edit;

	tx_edit_init(&edit);
	tx_edit_add_base(&edit, c->bucket, base);
	if (c->replaces_deltas)
	{
		for (int i = c->nfiles; i < base->nfiles; i++)
			tx_edit_add_delta(&edit, &base->files[i]);
		for (int i = 0; i < c->ndeltas; i++)
			tx_edit_drop_delta(&edit, &c->deltas[i]);
	}
	tx_task_publish(task, &edit);
}

/* However they have ended by now: readers rely on every base lacking them. */
static void
hide_undecided(TxView *view)
{
	const TxManifest *manifest = view->manifest;
	TxVisibility *visibility = &view->visibility;

	Assert(visibility->nhidden == 0);
	visibility->hidden = palloc(sizeof(TxVersion) * manifest->nundecided);
	for (int i = 0; i < manifest->nundecided && manifest->undecided[i].version <= visibility->upto;
		 i++)
		visibility->hidden[visibility->nhidden++] = manifest->undecided[i].version;
}

bool
tx_compact_bucket(TxJob *job, int bucket)
{
	TxTask *task = tx_task_begin(job, TX_TASK_COMPACT, TX_LOCK_BUCKET(bucket));
	Compaction c = {.bucket = bucket, .file_bytes = (int64) tx_base_file_size * 1024};
	TimestampTz unseen_from;
	TxBacklog backlog;
	bool worth_it;

	if (task == NULL)
		return false;

	tx_cluster_for_compaction(task, bucket);
	unseen_from = job->schema->remembers ? tx_earliest_unseen_commit(task) : DT_NOBEGIN;
	if (tx_bucket_awaits_decision(task->table, bucket))
	{
		tx_task_end(task);
		return false;
	}
	hide_undecided(&task->view);
	tx_backlog_of_bucket(task->view.manifest, bucket, &backlog);
	c.view = &task->view;
	c.deltas = backlog.deltas;
	c.version = backlog.base != NULL ? backlog.base->version : 0;
	while (c.ndeltas < backlog.ndeltas &&
		   c.deltas[c.ndeltas].max_version <= c.view->visibility.upto)
		c.version = c.deltas[c.ndeltas++].max_version;

	worth_it = c.ndeltas > 0 || tx_remembered_lapse_at(backlog.base) <= unseen_from;
	if (worth_it)
	{
		TxBase base;

		c.remembers = backlog.base != NULL && backlog.base->nremembered > 0;
		c.nfiles = backlog.base != NULL ? backlog.base->nfiles : 0;
		c.files = backlog.base != NULL ? backlog.base->files : NULL;
		c.sink = tx_filesink_begin(task, TX_FILE_BASE, bucket, 0);
		c.sink->file_bytes = c.file_bytes;

		tx_wait_point("compact-begin");
		build_base(&c);
		base = (TxBase){c.version, c.sink->nfiles, c.sink->files};
		if (job->schema->remembers)
			tx_write_remembered(task, c.view, bucket, unseen_from, &base);
		tx_wait_point("compact-written");
		publish_base(task, &c, &base);
		tx_wait_point("compact-published");
	}
	tx_task_end(task);
	return worth_it;
}
