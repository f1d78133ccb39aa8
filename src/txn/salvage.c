/*
 * salvage.c
 *	  Leaves named files out of reads.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/varlena.h"

#include "storage/directory.h"
#include "txn/salvage.h"

static char *skip_files;

/* Appends the files' numbers; false if the text is not a list of files' names or paths. */
static bool
parse_files(const char *text, StringInfo numbers)
{
	List *paths;
	ListCell *cell;

	initStringInfo(numbers);
	if (!SplitDirectoriesString(pstrdup(text), ',', &paths))
		return false;
	foreach(cell, paths)
	{
		const char *slash = strrchr(lfirst(cell), '/');
		TxFile file;

		if (!tx_parse_file_name(slash != NULL ? slash + 1 : lfirst(cell), &file))
			return false;
		appendBinaryStringInfo(numbers, (const char *) &file.number, sizeof(file.number));
	}
	return true;
}

static bool
check_setting(char **value, void **extra, GucSource source)
{
	StringInfoData numbers;

	if (parse_files(*value, &numbers))
		return true;
	GUC_check_errhint("Give paths as txtable.files() shows them, separated by commas.");
	return false;
}

static bool
is_listed(const StringInfoData *numbers, const TxFile *file)
{
	for (int at = 0; at < numbers->len; at += sizeof(uint64))
	{
		if (memcmp(numbers->data + at, &file->number, sizeof(uint64)) == 0)
			return true;
	}
	return false;
}

static int
remove_listed(const StringInfoData *numbers, TxFile *files, int *count)
{
	int before = *count;

	*count = 0;
	for (int i = 0; i < before; i++)
	{
		if (!is_listed(numbers, &files[i]))
			files[(*count)++] = files[i];
	}
	return before - *count;
}

void
tx_salvage_view(Relation rel, TxView *view)
{
	StringInfoData numbers;
	int removed = 0;

	if (likely(skip_files[0] == '\0') || !parse_files(skip_files, &numbers))
		return;
	view->manifest = tx_manifest_unshare(view->manifest);
	for (int b = 0; b < view->manifest->nbuckets; b++)
	{
		TxBucket *bucket = &view->manifest->buckets[b];

		removed += remove_listed(&numbers, bucket->deltas, &bucket->ndeltas);
		for (int i = 0; i < bucket->nbases; i++)
		{
			TxBase *base = &bucket->bases[i];

			removed += remove_listed(&numbers, base->files, &base->nfiles);
			removed += remove_listed(&numbers, base->remembered, &base->nremembered);
		}
	}
	if (removed == 0)
		return;
	view->complete = false;
	if (CheckRelationLockedByMe(rel, RowShareLock, true))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot change txtable table \"%s\" while some of its files are skipped",
					   RelationGetRelationName(rel)),
				errhint("Copy its rows to another table, or reset txtable.skip_files."));
	ereport(WARNING,
			errmsg("reading txtable table \"%s\" without the files in txtable.skip_files",
				   RelationGetRelationName(rel)),
			errdetail("Rows of their buckets may be missing, out of date, or back from deletion."));
}

void
tx_salvage_init(void)
{
	DefineCustomStringVariable(
		"txtable.skip_files", "Damaged files to leave out of reads, so as to save the rest.", NULL,
		&skip_files, "", PGC_SUSET, GUC_NOT_IN_SAMPLE, check_setting, NULL, NULL);
}
