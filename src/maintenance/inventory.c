/*
 * inventory.c
 *	  Lists and weighs a table's files.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/fd.h"

#include "maintenance/inventory.h"
#include "storage/directory.h"

static int
compare_numbers(const void *a, const void *b)
{
	uint64 left = ((const TxListedFile *) a)->file.number;
	uint64 right = ((const TxListedFile *) b)->file.number;

	return (left > right) - (left < right);
}

static int
compare_numbers_and_roles(const void *a, const void *b)
{
	int order = compare_numbers(a, b);

	if (order != 0)
		return order;
	return (int) ((const TxListedFile *) a)->role - (int) ((const TxListedFile *) b)->role;
}

static TxFileRole
delta_role(const TxTable *table, const TxBucket *bucket, const TxFile *file)
{
	const TxCommit *commit = tx_table_commit(table, file->max_version);

	if (commit != NULL)
		return commit->state == TX_COMMIT_COMMITTED ? TX_ROLE_DELTA : TX_ROLE_UNCOMMITTED;
	if (bucket->nbases > 0 && file->max_version <= bucket->bases[bucket->nbases - 1].version)
		return TX_ROLE_OLD_DELTA;
	return TX_ROLE_DELTA;
}

static size_t
count_mentions(const TxManifest *manifest)
{
	size_t count = manifest->ngarbage;

	for (int b = 0; b < manifest->nbuckets; b++)
	{
		count += manifest->buckets[b].ndeltas;
		for (int i = 0; i < manifest->buckets[b].nbases; i++)
			count += tx_base_all_files(&manifest->buckets[b].bases[i]);
	}
	return count;
}

void
tx_inventory_take(const TxTable *table, TxInventory *inventory)
{
	const TxManifest *manifest = table->manifest;
	TxListedFile *files =
		palloc_extended(count_mentions(manifest) * sizeof(TxListedFile), MCXT_ALLOC_HUGE);
	size_t count = 0;

	for (int b = 0; b < manifest->nbuckets; b++)
	{
		const TxBucket *bucket = &manifest->buckets[b];

		for (int i = 0; i < bucket->nbases; i++)
		{
			TxFileRole role = i == bucket->nbases - 1 ? TX_ROLE_BASE : TX_ROLE_OLD_BASE;

			for (int f = 0; f < tx_base_all_files(&bucket->bases[i]); f++)
				files[count++] = (TxListedFile){*tx_base_file(&bucket->bases[i], f), role, f};
		}
		for (int i = 0; i < bucket->ndeltas; i++)
			files[count++] =
				(TxListedFile){bucket->deltas[i], delta_role(table, bucket, &bucket->deltas[i]), i};
	}
	for (int i = 0; i < manifest->ngarbage; i++)
		files[count++] = (TxListedFile){manifest->garbage[i].file, TX_ROLE_GARBAGE, i};

	qsort(files, count, sizeof(TxListedFile), compare_numbers_and_roles);
	inventory->files = files;
	inventory->count = 0;
	for (size_t i = 0; i < count; i++)
		if (i == 0 || files[i].file.number != files[inventory->count - 1].file.number)
			files[inventory->count++] = files[i];
}

TxListedFile *
tx_inventory_find(const TxInventory *inventory, uint64 number)
{
	TxListedFile key = {.file.number = number};

	return bsearch(&key, inventory->files, inventory->count, sizeof(TxListedFile), compare_numbers);
}

const TxFile *
tx_decided_deltas(const TxManifest *manifest, int bucket, TxVersion after, TxVersion upto,
				  int *count)
{
	const TxBucket *files = &manifest->buckets[bucket];
	int first = tx_bucket_deltas_after(files, after);
	int end = tx_bucket_deltas_after(files, upto);
	TxFile *decided;

	*count = Max(end - first, 0);
	if (*count == 0)
		return NULL;
	if (manifest->nundecided == 0)
		return &files->deltas[first];

	decided = palloc(sizeof(TxFile) * *count);
	*count = 0;
	for (int i = first; i < end; i++)
	{
		if (tx_manifest_undecided(manifest, files->deltas[i].max_version) == NULL)
			decided[(*count)++] = files->deltas[i];
	}
	return decided;
}

void
tx_backlog_of_bucket(const TxManifest *manifest, int bucket, TxBacklog *backlog)
{
	const TxBucket *files = &manifest->buckets[bucket];
	const TxBase *base = tx_bucket_base(files, manifest->flushed_version);

	*backlog = (TxBacklog){.base = base};
	if (base != NULL)
	{
		backlog->base_rows = tx_files_rows(base->files, base->nfiles);
		backlog->base_bytes = tx_base_bytes(base);
	}
	backlog->deltas = tx_decided_deltas(manifest, bucket, base != NULL ? base->version : 0,
										manifest->flushed_version, &backlog->ndeltas);
	backlog->delta_rows = tx_files_rows(backlog->deltas, backlog->ndeltas);
	backlog->delta_bytes = tx_files_bytes(backlog->deltas, backlog->ndeltas);
}

int64
tx_files_bytes(const TxFile *files, int nfiles)
{
	int64 bytes = 0;

	for (int i = 0; i < nfiles; i++)
		bytes += files[i].bytes;
	return bytes;
}

int64
tx_base_bytes(const TxBase *base)
{
	return tx_files_bytes(base->files, base->nfiles) +
		   tx_files_bytes(base->remembered, base->nremembered);
}

int64
tx_files_rows(const TxFile *files, int nfiles)
{
	int64 rows = 0;

	for (int i = 0; i < nfiles; i++)
		rows += files[i].rows;
	return rows;
}

int64
tx_commits_bytes(const TxTable *table, int ncommits)
{
	const TxManifest *manifest = table->manifest;
	int64 bytes = 0;

	if (ncommits == 0)
		return 0;
	for (int i = 0; i < ncommits; i++)
		bytes += table->commits[i].tail_bytes;
	for (int b = 0; b < manifest->nbuckets; b++)
	{
		const TxBucket *bucket = &manifest->buckets[b];
		int end = tx_bucket_deltas_after(bucket, table->commits[ncommits - 1].info.version);

		for (int i = tx_bucket_deltas_after(bucket, manifest->flushed_version); i < end; i++)
			bytes += bucket->deltas[i].bytes;
	}
	return bytes;
}

/* Anything may be removed meanwhile.  `depth` is how many levels of directories lie below. */
static int64
directory_size(const char *path, int depth)
{
	DIR *directory = AllocateDir(path);
	struct dirent *entry;
	int64 bytes = 0;

	if (directory == NULL && errno == ENOENT)
		return 0;
	while ((entry = ReadDir(directory, path)) != NULL)
	{
		char name[MAXPGPATH * 2];
		struct stat status;

		CHECK_FOR_INTERRUPTS();
		snprintf(name, sizeof(name), "%s/%s", path, entry->d_name);
		if (stat(name, &status) != 0)
		{
			if (errno != ENOENT)
				ereport(ERROR, errcode_for_file_access(),
						errmsg("could not stat file \"%s\": %m", name));
		}
		else if (S_ISREG(status.st_mode))
			bytes += status.st_size;
		else if (S_ISDIR(status.st_mode) && depth > 0 && entry->d_name[0] != '.')
			bytes += directory_size(name, depth - 1);
	}
	FreeDir(directory);
	return bytes;
}

int64
tx_size_of_files(Relation rel)
{
	TxStorage storage;

	return tx_meta_try_storage(rel, &storage) ? directory_size(tx_storage_path(&storage), 0) : 0;
}

int64
tx_size_of_database_files(Oid database)
{
	return directory_size(tx_database_path(database), 1);
}

int64
tx_size_on_disk(Relation rel)
{
	return (int64) RelationGetNumberOfBlocks(rel) * BLCKSZ + tx_size_of_files(rel);
}
