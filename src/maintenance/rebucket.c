/*
 * rebucket.c
 *	  Makes new bases and deltas from the old buckets' rows and records.
 *
 * Each old bucket has bases at versions of its own, so its files cannot just be dealt out.  What
 * they must serve is the same in all buckets, though:
 *
 *	  tags before kept_version	 a base at the first, and for each later one its difference
 *	  kept_version				 a base
 *	  every version after it	 the records as they were written, and now and then a base
 *
 * A further base comes only after as many records as the last one had rows.  That bounds both the
 * space that bases take, and what a read of any version must merge.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "maintenance/cluster.h"
#include "maintenance/inventory.h"
#include "maintenance/rebucket.h"
#include "maintenance/sorter.h"
#include "merge/merger.h"
#include "merge/remembered_scan.h"
#include "support/wait_point.h"
#include "txn/commit_history.h"

/* An old delta may span any number of the new bases, and is read again for each. */
#define MOST_BASES 16

/* A row group's worth of records in each bucket is quick to merge, however few rows there are. */
#define MIN_RECORDS_PER_BUCKET TX_GROUP_ROWS

/* Deltas of less than this part of the base are left to the policy of maintenance. */
#define SMALL_SHARE_OF_BASE 16

typedef struct Rebucketing
{
	TxTask *task;
	const TxView *old;
	TxRefit *refit;
	MemoryContext scratch; /* for one old bucket */
	int64 base_rows;	   /* of the last base that was written */
} Rebucketing;

/* Goes through an old bucket's rows at one version, in key order. */
typedef struct RowWalk
{
	TxView view;
	TxReader *reader;
	TxSlice slice; /* starts at the present row; empty at the end */
	bool has_row;  /* the next two are filled in */
	TxRow row;
	Datum key[TX_MAX_KEY_COLUMNS];
} RowWalk;

static TxView
view_at(const Rebucketing *r, TxVersion version)
{
	TxView view = *r->old;
	TxVisibility *visibility = &view.visibility;

	visibility->upto = version;
	while (visibility->nhidden > 0 && visibility->hidden[visibility->nhidden - 1] > version)
		visibility->nhidden--;
	return view;
}

static void
walk_past(RowWalk *walk, int count)
{
	CHECK_FOR_INTERRUPTS();
	walk->has_row = false;
	walk->slice.first += count;
	walk->slice.count -= count;
	if (walk->slice.count == 0 && !tx_reader_next(walk->reader, &walk->slice))
		walk->slice.count = 0;
}

static void
begin_walk(const Rebucketing *r, RowWalk *walk, int bucket, TxVersion version)
{
	*walk = (RowWalk){view_at(r, version)};
	walk->reader = tx_reader_begin(
		&walk->view, &(TxReadSpec){.bucket = bucket, .ordered = true, .all_columns = true});
	tx_row_init(walk->view.schema, &walk->row);
	walk_past(walk, 0);
}

static void
add_present_row(Rebucketing *r, TxSorter *sorter, RowWalk *walk)
{
	tx_sorter_add(sorter, tx_refit_row(r->refit, walk->slice.batch, walk->slice.first,
									   walk->view.visibility.upto));
}

typedef struct Deletes
{
	TxSorter *sorter;
	TxVersion version;
	TimestampTz until;
} Deletes;

static void
add_remembered(TxRow *record, TimestampTz until, void *arg)
{
	Deletes *deletes = arg;

	record->version = deletes->version;
	tx_sorter_add(deletes->sorter, record);
	deletes->until = Max(deletes->until, until);
}

static void
write_base(Rebucketing *r, TxVersion version)
{
	TxSorter *sorter = tx_sorter_begin(r->task);
	Deletes deletes = {tx_sorter_begin(r->task), version};

	for (int bucket = 0; bucket < r->old->manifest->nbuckets; bucket++)
	{
		MemoryContext caller = MemoryContextSwitchTo(r->scratch);
		RowWalk walk;

		for (begin_walk(r, &walk, bucket, version); walk.slice.count > 0; walk_past(&walk, 1))
			add_present_row(r, sorter, &walk);
		tx_reader_end(walk.reader);
		if (r->refit->to->remembers && r->old->schema->remembers)
			tx_each_remembered(&walk.view, bucket, DT_NOBEGIN, add_remembered, &deletes);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(r->scratch);
	}
	r->base_rows = tx_sorter_count(sorter);
	tx_sorter_end_as_base(sorter, deletes.sorter, deletes.until, version);
}

/* Versions share most of their files, so most rows are found to be the same without being read. */
static int
count_shared_rows(const TxSlice *a, const TxSlice *b)
{
	if (a->count == 0 || b->count == 0 || a->batch->file == NULL || b->batch->file == NULL ||
		tx_file_info(a->batch->file)->number != tx_file_info(b->batch->file)->number ||
		a->batch->group != b->batch->group ||
		tx_batch_stored_row(a->batch, a->first) != tx_batch_stored_row(b->batch, b->first))
		return 0;
	return Min(a->count, b->count);
}

static const Datum *
present_key(RowWalk *walk)
{
	if (!walk->has_row)
	{
		tx_batch_row(walk->slice.batch, walk->slice.first, &walk->row);
		tx_row_key(walk->view.schema, &walk->row, walk->key);
		walk->has_row = true;
	}
	return walk->key;
}

static int
compare_walks(RowWalk *a, RowWalk *b)
{
	const TxKeyDesc *desc = &a->view.schema->key;

	if (a->slice.count == 0 || b->slice.count == 0)
		return a->slice.count == 0 ? 1 : -1;
	return tx_key_compare(desc, present_key(a), present_key(b), desc->ncolumns);
}

static void
add_delete(Rebucketing *r, TxSorter *sorter, RowWalk *walk, TxVersion version)
{
	TxRow *record = tx_refit_row(r->refit, walk->slice.batch, walk->slice.first, version);
	const TxSchema *schema = r->refit->to;

	memset(record->isnull, true, schema->desc->natts);
	for (int i = 0; i < schema->layout.nkeys; i++)
		record->isnull[schema->layout.key_attno[i] - 1] = false;
	record->flags = TX_RECORD_DELETE;
	record->detail = NULL;
	tx_sorter_add(sorter, record);
}

static void
add_difference(Rebucketing *r, TxSorter *sorter, RowWalk *before, RowWalk *after)
{
	while (before->slice.count > 0 || after->slice.count > 0)
	{
		int shared = count_shared_rows(&before->slice, &after->slice);
		int order = shared > 0 ? 0 : compare_walks(before, after);

		if (order < 0)
			add_delete(r, sorter, before, after->view.visibility.upto);
		else if (order > 0 ||
				 (shared == 0 && !tx_rows_identical(r->old->schema, &before->row, &after->row)))
			add_present_row(r, sorter, after);
		if (order <= 0)
			walk_past(before, Max(shared, 1));
		if (order >= 0)
			walk_past(after, Max(shared, 1));
	}
}

/* The records that lead from one version to another, as if one commit had written them. */
static void
add_differences(Rebucketing *r, TxSorter *sorter, TxVersion from, TxVersion to)
{
	for (int bucket = 0; bucket < r->old->manifest->nbuckets; bucket++)
	{
		MemoryContext caller = MemoryContextSwitchTo(r->scratch);
		RowWalk before;
		RowWalk after;

		begin_walk(r, &before, bucket, from);
		begin_walk(r, &after, bucket, to);
		add_difference(r, sorter, &before, &after);
		tx_reader_end(before.reader);
		tx_reader_end(after.reader);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(r->scratch);
	}
}

/* The first tagged version above `after` that is not kept otherwise, or zero. */
static TxVersion
next_old_tag(const Rebucketing *r, TxVersion after)
{
	const TxManifest *manifest = r->task->view.manifest;
	TxVersion next = manifest->kept_version;

	for (int i = 0; i < manifest->ntags; i++)
		if (manifest->tags[i].version > after)
			next = Min(next, manifest->tags[i].version);
	return next < manifest->kept_version ? next : 0;
}

static void
copy_old_tags(Rebucketing *r)
{
	for (TxVersion version = next_old_tag(r, 0); version > 0;)
	{
		TxVersion previous = version;
		TxSorter *sorter;

		write_base(r, version);
		sorter = tx_sorter_begin(r->task);
		while ((version = next_old_tag(r, previous)) > 0 && tx_sorter_count(sorter) < r->base_rows)
		{
			add_differences(r, sorter, previous, version);
			previous = version;
		}
		tx_sorter_end_as_deltas(sorter);
	}
}

static void
add_merged(Rebucketing *r, TxSorter *sorter, TxMerger *merger)
{
	TxRecords records;

	while (tx_merger_next(merger, &records))
		for (int i = records.first; i < records.first + records.count; i++)
			tx_sorter_add(sorter, tx_refit_record(r->refit, records.batch, i));
	tx_merger_end(merger);
}

/* Deltas' versions overlap, so if they are too many for one merge, the sorter must be told. */
static void
add_records(Rebucketing *r, TxSorter *sorter, TxView *view, int bucket, TxVersion after)
{
	const TxBucket *files = &view->manifest->buckets[bucket];
	TxReadSpec spec = {.bucket = bucket, .ordered = true, .all_columns = true};
	TxMerger *merger = tx_merger_begin(view, &spec);
	int first = tx_bucket_deltas_after(files, after);
	int fan_in = tx_fan_in(view->schema, files->deltas + first, files->ndeltas - first);
	int added = 0;

	for (int i = first; i < files->ndeltas; i++)
	{
		if (files->deltas[i].min_version > view->visibility.upto)
			continue;
		if (added++ == fan_in)
		{
			add_merged(r, sorter, merger);
			tx_sorter_break(sorter);
			MemoryContextReset(r->scratch);
			merger = tx_merger_begin(view, &spec);
			added = 1;
		}
		tx_merger_add_delta(merger, &files->deltas[i], after);
	}
	tx_merger_add_tail(merger, bucket, after);
	add_merged(r, sorter, merger);
}

/* Returns how many there were. */
static int64
copy_records(Rebucketing *r, TxVersion after, TxVersion upto)
{
	TxSorter *sorter = tx_sorter_begin(r->task);
	TxView view = view_at(r, upto);
	int64 count;

	for (int bucket = 0; bucket < view.manifest->nbuckets; bucket++)
	{
		MemoryContext caller = MemoryContextSwitchTo(r->scratch);

		add_records(r, sorter, &view, bucket, after);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(r->scratch);
	}
	tx_wait_point("rewrite-sorting");
	count = tx_sorter_count(sorter);
	tx_sorter_end_as_deltas(sorter);
	return count;
}

typedef struct Stretch
{
	int64 wanted; /* records */
	int64 records;
	TxVersion end;
} Stretch;

static bool
extend_stretch(const TxCommitInfo *commit, void *arg)
{
	Stretch *stretch = arg;

	stretch->records += commit->upserted + commit->deleted;
	stretch->end = commit->version;
	return stretch->records < stretch->wanted;
}

/* The commits after a version, until they have so many records. */
static Stretch
find_stretch(const Rebucketing *r, TxVersion after, int64 records)
{
	Stretch stretch = {records, 0, after};

	tx_history_walk(r->task->job->original, after, extend_stretch, &stretch);
	return stretch;
}

/* No fewer than the table has now. */
static int64
most_rows(const TxView *view)
{
	int64 rows = view->tail_count;

	for (int number = 0; number < view->manifest->nbuckets; number++)
	{
		const TxBucket *bucket = &view->manifest->buckets[number];
		const TxBase *base = tx_bucket_base(bucket, TX_VERSION_MAX);
		int first = tx_bucket_deltas_after(bucket, base != NULL ? base->version : 0);

		rows += tx_files_rows(bucket->deltas + first, bucket->ndeltas - first) +
				(base != NULL ? tx_files_rows(base->files, base->nfiles) : 0);
	}
	return rows;
}

/* Returns how many records follow the last base. */
static int64
copy_kept_versions(Rebucketing *r, TxVersion version)
{
	int64 left = find_stretch(r, version, PG_INT64_MAX).records;
	int64 least = Max(Max(most_rows(r->old), left / MOST_BASES),
					  (int64) MIN_RECORDS_PER_BUCKET * r->refit->to->layout.nbuckets);

	for (;;)
	{
		Stretch stretch;

		if (version > 0)
			write_base(r, version);
		stretch = find_stretch(r, version, Max(least, r->base_rows));
		left -= stretch.records;

		/* A base so near the end would be all but a copy of the one that compaction makes. */
		if (left < stretch.wanted / 2)
			return copy_records(r, version, r->old->visibility.upto);
		(void) copy_records(r, version, stretch.end);
		version = stretch.end;
	}
}

bool
tx_rebucket(TxTask *task, const TxView *old, TxRefit *refit)
{
	Rebucketing r = {task, old, refit};
	int64 backlog;

	r.scratch =
		AllocSetContextCreate(CurrentMemoryContext, "txtable old bucket", ALLOCSET_DEFAULT_SIZES);
	copy_old_tags(&r);
	backlog = copy_kept_versions(&r, old->manifest->kept_version);
	MemoryContextDelete(r.scratch);
	return backlog > r.base_rows / SMALL_SHARE_OF_BASE;
}
