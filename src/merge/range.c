/*
 * range.c
 *	  Binary searches for key bounds among files, row groups and a run's records.
 */
#include "postgres.h"

#include "merge/range.h"

int
tx_range_first_file(const TxView *view, const TxMergeSource *source, const TxKeyBound *lower)
{
	int low = 0;
	int high = source->nfiles - 1;

	while (lower->ncolumns > 0 && low < high)
	{
		int middle = low + (high - low) / 2;
		TxFileReader *file = tx_file_open(view->schema, &view->storage, &source->files[middle]);

		if (tx_key_is_below(&view->schema->key, tx_file_last_key(file, tx_file_ngroups(file) - 1),
							lower))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void
tx_range_groups(const TxKeyDesc *desc, TxFileReader *file, const TxReadSpec *spec, int *first,
				int *end)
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
