/*
 * source.c
 *	  Decides which of a view's files and runs a read must merge.
 */
#include "postgres.h"

#include "merge/source.h"

#define BASE_FLAGS (TX_FILE_UNIQUE_KEYS | TX_FILE_NO_DELETES | TX_FILE_NO_PARTIALS)

/* What a commit leaves in the tail was written after any file that it spilled. */
#define TAIL_RANK PG_UINT64_MAX

bool
tx_version_visible(const TxVisibility *visibility, TxVersion version)
{
	int low = 0;
	int high = visibility->nhidden;

	Assert(high == 0 || visibility->hidden[0] <= visibility->hidden[high - 1]);
	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (visibility->hidden[middle] == version)
			return false;
		if (visibility->hidden[middle] < version)
			low = middle + 1;
		else
			high = middle;
	}
	return version <= visibility->upto;
}

TxVersion
tx_view_base_limit_past_undecided(const TxView *view)
{
	const TxManifest *manifest = view->manifest;
	const TxVisibility *visibility = &view->visibility;
	int next_hidden = 0;

	/* Both lists ascend.  The limit lies before the first version on which they differ. */
	for (int i = 0; i < manifest->nundecided; i++)
	{
		const TxUndecided *undecided = &manifest->undecided[i];
		TxVersion hidden =
			next_hidden < visibility->nhidden ? visibility->hidden[next_hidden] : TX_VERSION_MAX;

		if (hidden < undecided->version || undecided->version > visibility->upto)
			break;
		if (hidden == undecided->version)
			next_hidden++;
		else if (undecided->has_files)
			return undecided->version - 1;
	}
	return next_hidden < visibility->nhidden ? visibility->hidden[next_hidden] - 1 :
											   visibility->upto;
}

bool
tx_merge_source_of_base(const TxBase *base, TxMergeSource *source)
{
	if (base == NULL || base->nfiles == 0)
		return false;
	*source = (TxMergeSource){.files = base->files,
							  .nfiles = base->nfiles,
							  .bucket = base->files[0].bucket,
							  .base = true,
							  .flags = BASE_FLAGS,
							  .version = base->version};
	return true;
}

bool
tx_merge_source_of_remembered(const TxBase *base, TxMergeSource *source)
{
	if (base == NULL || !tx_merge_source_of_base(
							&(TxBase){base->version, base->nremembered, base->remembered}, source))
		return false;
	source->flags &= ~TX_FILE_NO_DELETES;
	return true;
}

static void
describe_file(const TxFile *file, TxMergeSource *source)
{
	*source =
		(TxMergeSource){.files = file, .nfiles = 1, .bucket = file->bucket, .flags = file->flags};
}

bool
tx_merge_source_of_delta(const TxView *view, const TxFile *file, TxVersion after,
						 TxMergeSource *source)
{
	describe_file(file, source);
	source->after = after;
	source->rank = file->sequence;
	if (unlikely(view->schema->remembers) && (file->flags & TX_FILE_STAMPED) == 0)
		source->committed_at = tx_manifest_file_time(view->manifest, file->min_version);
	if ((file->flags & TX_FILE_STAMPED) == 0 || file->min_version == file->max_version)
	{
		source->version = file->min_version;
		return tx_merge_source_shows(view, source, file->min_version);
	}
	source->version = TX_VERSION_VARIES;
	source->filtered = file->min_version <= after || file->max_version > tx_view_base_limit(view);
	return file->max_version > after && file->min_version <= view->visibility.upto;
}

static bool
describe_run(TxMemRun *run, int count, int bucket, TxMergeSource *source)
{
	if (run == NULL || count == 0)
		return false;
	*source = (TxMergeSource){.run = run, .count = count, .bucket = bucket, .filtered = true};
	if (count <= run->before_deletes)
		source->flags |= TX_FILE_NO_DELETES;
	if (count <= run->before_partials)
		source->flags |= TX_FILE_NO_PARTIALS;
	return true;
}

bool
tx_merge_source_of_tail(const TxView *view, int bucket, TxVersion after, TxMergeSource *source)
{
	if (!describe_run(view->tail, view->tail_count, bucket, source))
		return false;
	source->after = after;
	source->version = TX_VERSION_VARIES;
	source->rank = TAIL_RANK;

	/* The tail is in order of version, so its last record tells whether any is new enough. */
	return view->visibility.upto > after &&
		   view->tail->records[view->tail_count - 1]->version > after;
}

bool
tx_merge_source_of_own_writes(const TxView *view, int bucket, int index, TxMergeSource *source)
{
	if (index < view->nspilled)
	{
		const TxFile *file = &view->spilled[index];

		if (file->bucket != bucket || file->min_version >= (TxVersion) view->command)
			return false;
		describe_file(file, source);
		source->filtered = file->max_version >= (TxVersion) view->command;
	}
	else if (!describe_run(view->buffer, view->buffer_count, bucket, source))
		return false;
	source->own = true;
	source->version = TX_VERSION_MAX;
	source->rank = index;
	source->committed_at = view->own_time;
	return true;
}

static List *
append_source(List *sources, const TxMergeSource *source)
{
	return lappend(sources, memcpy(palloc(sizeof(TxMergeSource)), source, sizeof(TxMergeSource)));
}

List *
tx_merge_sources_after(List *sources, const TxView *view, int bucket, TxVersion after)
{
	const TxBucket *files = &view->manifest->buckets[bucket];
	TxMergeSource source;

	for (int i = tx_bucket_deltas_after(files, after); i < files->ndeltas; i++)
		if (tx_merge_source_of_delta(view, &files->deltas[i], after, &source))
			sources = append_source(sources, &source);
	if (tx_merge_source_of_tail(view, bucket, after, &source))
		sources = append_source(sources, &source);
	for (int i = 0; i <= view->nspilled; i++)
		if (tx_merge_source_of_own_writes(view, bucket, i, &source))
			sources = append_source(sources, &source);
	return sources;
}

List *
tx_merge_sources_from_base(List *sources, const TxView *view, int bucket, TxVersion version)
{
	const TxBase *base = tx_bucket_base(&view->manifest->buckets[bucket], version);
	TxMergeSource source;

	if (tx_merge_source_of_base(base, &source))
		sources = append_source(sources, &source);
	return tx_merge_sources_after(sources, view, bucket, base != NULL ? base->version : 0);
}

List *
tx_merge_sources_remembered(List *sources, const TxView *view, int bucket, TxVersion version)
{
	TxMergeSource source;

	if (tx_merge_source_of_remembered(tx_bucket_base(&view->manifest->buckets[bucket], version),
									  &source))
		sources = append_source(sources, &source);
	return sources;
}

bool
tx_merge_sources_have_deletes(const List *sources)
{
	const ListCell *cell;

	foreach(cell, sources)
		if ((((const TxMergeSource *) lfirst(cell))->flags & TX_FILE_NO_DELETES) == 0)
			return true;
	return false;
}

TxVersion
tx_merge_source_least_version(const TxMergeSource *source)
{
	if (source->version != TX_VERSION_VARIES)
		return source->version;
	return Max(source->after + 1,
			   source->run != NULL ? source->run->records[0]->version : source->files->min_version);
}

TxVersion
tx_merge_source_last_version(const TxMergeSource *source)
{
	if (source->version != TX_VERSION_VARIES)
		return source->version;
	return source->run != NULL ? source->run->records[source->count - 1]->version :
								 source->files->max_version;
}

bool
tx_merge_source_is_oldest(const List *sources, int index)
{
	const TxMergeSource *source = list_nth(sources, index);

	if (source->run != NULL || source->own)
		return false;
	for (int i = index + 1; i < list_length(sources); i++)
		if (tx_merge_source_least_version(list_nth(sources, i)) <= source->files->max_version)
			return false;
	return true;
}

int64
tx_merge_source_rows(const TxView *view, const TxMergeSource *source)
{
	int64 rows = 0;

	if (source->run != NULL)
		return 1 + source->count / view->schema->layout.nbuckets;
	for (int i = 0; i < source->nfiles; i++)
		rows += source->files[i].rows;
	return rows;
}

const TxMergeSource *
tx_merge_sources_largest_in_files(const TxView *view, const List *sources)
{
	const TxMergeSource *largest = NULL;
	int64 most = -1;
	const ListCell *cell;

	foreach(cell, sources)
	{
		const TxMergeSource *source = lfirst(cell);
		int64 rows = tx_merge_source_rows(view, source);

		if (source->run == NULL && rows > most)
		{
			largest = source;
			most = rows;
		}
	}
	return largest;
}
