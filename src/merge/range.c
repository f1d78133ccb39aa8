/*
 * range.c
 *	  Binary searches for key bounds among files, row groups and a run's records.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "merge/range.h"

/* The first of the files that is not wholly below the bound, or else the last. */
static int
find_first_file(const TxView *view, const TxMergeSource *source, const TxKeyBound *lower)
{
	int low = 0;
	int high = source->nfiles - 1;

	while (lower->ncolumns > 0 && low < high)
	{
		int middle = low + (high - low) / 2;
		TxFileReader *file = tx_view_open_file(view, &source->files[middle]);

		if (tx_key_is_below(&view->schema->key, tx_file_last_key(file, tx_file_ngroups(file) - 1),
							lower))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void
find_groups(const TxKeyDesc *desc, TxFileReader *file, const TxReadSpec *spec, int *first, int *end)
{
	int low = 0;
	int high = tx_file_ngroups(file);

	*end = high;
	while (spec->lower.ncolumns > 0 && low < high)
	{
		int middle = low + (high - low) / 2;

		if (tx_key_is_below(desc, tx_file_last_key(file, middle), &spec->lower))
			low = middle + 1;
		else
			high = middle;
	}
	*first = low;
	while (spec->upper.ncolumns > 0 && low < *end)
	{
		int middle = low + (*end - low) / 2;

		if (tx_key_is_above(desc, tx_file_first_key(file, middle), &spec->upper))
			*end = middle;
		else
			low = middle + 1;
	}
}

static void
count_file(const TxKeyDesc *desc, const TxReadSpec *spec, const TxFileRange *range)
{
	TxReadStats *stats = spec->stats;

	if (!spec->lower.seam)
		stats->groups_skipped += range->group;
	if (!spec->upper.seam)
		stats->groups_skipped += tx_file_ngroups(range->reader) - range->end_group;

	/* A file belongs to the reader in whose part it starts. */
	if ((spec->lower.seam &&
		 tx_key_is_below(desc, tx_file_first_key(range->reader, 0), &spec->lower)) ||
		(spec->upper.seam && range->end_group == 0))
		return;
	if (range->group < range->end_group)
		stats->files_read++;
	else
		stats->files_skipped++;
}

bool
tx_range_next_file(const TxView *view, const TxMergeSource *source, const TxReadSpec *spec,
				   TxFileRange *range)
{
	const TxFile *end = source->files + source->nfiles;
	const TxFile *next = range->file;
	bool counts = spec->stats != NULL && !spec->is_counted;

	if (next != NULL)
		next++;
	else
	{
		next = source->files + find_first_file(view, source, &spec->lower);
		if (counts && !spec->lower.seam)
			spec->stats->files_skipped += next - source->files;
	}
	while (next < end &&
		   (range->file == NULL || range->end_group == tx_file_ngroups(range->reader)))
	{
		CHECK_FOR_INTERRUPTS();
		range->file = next++;
		range->reader = tx_view_open_file(view, range->file);
		find_groups(&view->schema->key, range->reader, spec, &range->group, &range->end_group);
		if (counts)
			count_file(&view->schema->key, spec, range);
		if (range->group < range->end_group)
			return true;
	}
	if (counts && !spec->upper.seam)
		spec->stats->files_skipped += end - next;
	return false;
}

void
tx_range_places(const TxView *view, const TxMergeSource *source, const TxReadSpec *spec, int *first,
				int *end)
{
	const TxKeyBound *lower = &spec->lower;
	const TxKeyBound *upper = &spec->upper;

	tx_memrun_order(source->run, view->schema, source->count);
	*first = tx_memrun_seek(source->run, view->schema, source->bucket, lower->key, lower->ncolumns,
							lower->ncolumns == 0 || lower->inclusive ? 0 : PG_INT32_MAX);
	*end = tx_memrun_seek(source->run, view->schema, source->bucket, upper->key, upper->ncolumns,
						  upper->ncolumns == 0 || upper->inclusive ? PG_INT32_MAX : 0);
}
