/*
 * directory.c
 *	  Names files, and makes and removes them with the WAL records that others need to follow.
 *
 * Bytes are written before their WAL record, so a base backup has whatever it will not replay.
 * A removal's record is flushed first, so that no crash can bring back a mention of the file.
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_class.h"
#include "common/file_utils.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "storage/backup.h"
#include "storage/directory.h"
#include "storage/disk.h"
#include "storage/manifest.h"
#include "storage/wal.h"

#define OUTPUT_BUFFER_SIZE (1024 * 1024)

/* A file that goes if its subtransaction aborts. */
typedef struct Provisional
{
	dlist_node node;
	TxStorage storage;
	TxFile file;
	File handle; /* negative once synced */
	bool finished;
	bool is_copy; /* it goes with its database, since another try would use its name again */
	SubTransactionId subid;
} Provisional;

struct TxOutput
{
	Provisional *target;
	off_t written;
	StringInfoData buffer;
};

static dlist_head provisional_files = DLIST_STATIC_INIT(provisional_files); /* newest first */

char *
tx_database_path(Oid database)
{
	return psprintf(TX_ROOT_DIRECTORY "/%u", database);
}

char *
tx_storage_path(const TxStorage *storage)
{
	unsigned long long id = storage->id;

	if (storage->persistence == RELPERSISTENCE_TEMP)
		return psprintf("base/" PG_TEMP_FILES_DIR "/" PG_TEMP_FILE_PREFIX "_txtable_%016llx", id);
	return psprintf(TX_ROOT_DIRECTORY "/%u/%016llx", storage->database, id);
}

static char *
file_name(const TxFile *file)
{
	return psprintf("%s-%04u-%llu-%016llx", file->kind == TX_FILE_BASE ? "base" : "delta",
					file->bucket, (unsigned long long) file->writer,
					(unsigned long long) file->number);
}

char *
tx_file_path(const TxStorage *storage, const TxFile *file)
{
	char *directory = tx_storage_path(storage);
	char *name = file_name(file);
	char *path = psprintf("%s/%s", directory, name);

	pfree(directory);
	pfree(name);
	return path;
}

bool
tx_parse_storage_name(const char *name, uint64 *id)
{
	if (strlen(name) != 16 || strspn(name, "0123456789abcdef") != 16)
		return false;
	*id = strtoull(name, NULL, 16);
	return true;
}

bool
tx_parse_file_name(const char *name, TxFile *file)
{
	char *next = strchr(name, '-');
	char *canonical;
	bool matches;

	if (next == NULL)
		return false;
	memset(file, 0, sizeof(*file));
	file->kind = name[0] == 'b' ? TX_FILE_BASE : TX_FILE_DELTA;
	file->bucket = (uint16) strtoul(next + 1, &next, 10);
	if (*next == '-')
		file->writer = strtoull(next + 1, &next, 10);
	if (*next == '-')
		file->number = strtoull(next + 1, &next, 16);

	canonical = file_name(file);
	matches = strcmp(canonical, name) == 0;
	pfree(canonical);
	return matches;
}

uint64
tx_random_id(void)
{
	uint64 id = 0;

	while (id == 0)
	{
		if (!pg_strong_random(&id, sizeof(id)))
			ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR),
					errmsg("could not generate a random number"));
	}
	return id;
}

static TxOutput *
open_output(const TxStorage *storage, const TxFile *file, bool is_copy)
{
	TxOutput *output = palloc0(sizeof(TxOutput));
	char *path = tx_file_path(storage, file);
	Provisional *target = MemoryContextAlloc(TopTransactionContext, sizeof(Provisional));

	initStringInfo(&output->buffer);
	target->storage = *storage;
	target->file = *file;
	target->subid = GetCurrentSubTransactionId();
	target->is_copy = is_copy;
	target->finished = false;
	target->handle = tx_disk_create(storage, path, !is_copy);
	dlist_push_head(&provisional_files, &target->node);
	output->target = target;
	pfree(path);
	return output;
}

TxOutput *
tx_output_create(const TxStorage *storage, TxFile *file)
{
	Assert(storage->id != 0 && !RecoveryInProgress());
	file->number = tx_random_id();
	return open_output(storage, file, false);
}

/* Files are synced before anything names them, so only other servers need their contents. */
static void
drain(TxOutput *output)
{
	Provisional *target = output->target;
	StringInfo buffer = &output->buffer;

	Assert(target->handle >= 0);
	tx_disk_write(target->handle, buffer->data, buffer->len, output->written);
	tx_disk_start_sync(&target->storage, target->handle, output->written, buffer->len);
	if (target->storage.persistence == RELPERSISTENCE_PERMANENT && XLogIsNeeded())
		tx_wal_log_data(&target->storage, &target->file, output->written, buffer->data,
						buffer->len);
	output->written += buffer->len;
	resetStringInfo(buffer);
}

void
tx_output_write(TxOutput *output, const void *data, size_t size)
{
	const char *next = data;

	while (size > 0)
	{
		size_t part = Min(size, (size_t) (OUTPUT_BUFFER_SIZE - 1 - output->buffer.len));

		if (part == 0)
		{
			CHECK_FOR_INTERRUPTS();
			drain(output);
			continue;
		}
		appendBinaryStringInfoNT(&output->buffer, next, (int) part);
		next += part;
		size -= part;
	}
}

void
tx_output_finish(TxOutput *output, TxFile *file)
{
	Provisional *target = output->target;

	drain(output);
	target->finished = true;
	file->bytes = output->written;
	pfree(output->buffer.data);
	pfree(output);
}

void
tx_sync_outputs(void)
{
	const TxStorage *storage = NULL;
	dlist_iter iter;

	dlist_foreach(iter, &provisional_files)
	{
		Provisional *entry = dlist_container(Provisional, node, iter.cur);

		if (!entry->finished || entry->handle < 0)
			continue;
		CHECK_FOR_INTERRUPTS();
		if (storage != NULL && storage->id != entry->storage.id)
			tx_disk_sync_directory(storage);
		storage = &entry->storage;
		tx_disk_sync(storage, entry->handle);
		FileClose(entry->handle);
		entry->handle = -1;
	}
	if (storage != NULL)
		tx_disk_sync_directory(storage);
}

void
tx_file_keep(uint64 number)
{
	dlist_iter iter;

	/* Files are mostly kept in the order in which they were made. */
	dlist_reverse_foreach(iter, &provisional_files)
	{
		Provisional *entry = dlist_container(Provisional, node, iter.cur);

		if (entry->file.number == number)
		{
			Assert(entry->handle < 0); /* nothing may name a file before it is synced */
			dlist_delete(&entry->node);
			pfree(entry);
			return;
		}
	}
}

void
tx_copy_file(const TxStorage *from, const TxStorage *to, const TxFile *file)
{
	char *path = tx_file_path(from, file);
	char *chunk = palloc(OUTPUT_BUFFER_SIZE);
	int source = OpenTransientFile(path, O_RDONLY | PG_BINARY);
	TxFile copy = *file;
	TxOutput *output;
	ssize_t size;

	if (source < 0)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not open file \"%s\": %m", path));
	output = open_output(to, file, true);
	while ((size = read(source, chunk, OUTPUT_BUFFER_SIZE)) > 0)
		tx_output_write(output, chunk, size);
	if (size < 0)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not read file \"%s\": %m", path));
	CloseTransientFile(source);
	tx_output_finish(output, &copy);
	tx_sync_outputs();
	tx_file_keep(file->number);
	pfree(chunk);
	pfree(path);
}

void
tx_remove_files(const TxStorage *storage, const TxFile *files, int count)
{
	TxGarbage *garbage;

	if (count == 0)
		return;
	garbage = palloc(sizeof(TxGarbage) * count);
	for (int i = 0; i < count; i++)
		garbage[i] = (TxGarbage){.file = files[i]};
	tx_remove_garbage(storage, InvalidOid, garbage, count);
	pfree(garbage);
}

void
tx_remove_garbage(const TxStorage *storage, Oid relid, const TxGarbage *garbage, int count)
{
	XLogRecPtr lsn = InvalidXLogRecPtr;
	char *directory;

	/* The flush also covers the edit that made the files garbage. */
	if (storage->persistence == RELPERSISTENCE_PERMANENT)
	{
		lsn = tx_wal_log_removal(storage, relid, garbage, count);
		XLogFlush(lsn);
	}
	for (int i = 0; i < count; i++)
	{
		char *path = tx_file_path(storage, &garbage[i].file);

		Assert(XLogRecPtrIsInvalid(lsn) || !XLogNeedsFlush(lsn));
		tx_disk_unlink(path);
		pfree(path);
	}
	directory = tx_storage_path(storage);
	if (storage->persistence != RELPERSISTENCE_TEMP)
		tx_disk_sync_removals(directory);
	pfree(directory);
}

void
tx_remove_storages(const List *storages)
{
	const TxStorage *logged = NULL;
	XLogRecPtr lsn = InvalidXLogRecPtr;
	List *paths = NIL;
	ListCell *cell;

	foreach(cell, storages)
	{
		const TxStorage *storage = lfirst(cell);
		char *path = tx_storage_path(storage);

		if (access(path, F_OK) != 0)
			continue;
		paths = lappend(paths, path);

		/* A base backup copies an unlogged table's files too. */
		if (storage->persistence != RELPERSISTENCE_TEMP)
		{
			Assert(logged == NULL || logged->database == storage->database);
			lsn = tx_wal_log_directory(TX_WAL_REMOVE_STORAGE, storage);
			logged = storage;
		}
	}
	if (logged != NULL)
		XLogFlush(lsn);
	Assert(logged == NULL || !XLogNeedsFlush(lsn));
	foreach(cell, paths)
		tx_remove_tree(lfirst(cell));
	if (logged != NULL)
		tx_disk_sync_removals(tx_database_path(logged->database));
	list_free_deep(paths);
}

void
tx_remove_storage(const TxStorage *storage)
{
	tx_remove_storages(list_make1((TxStorage *) storage));
}

void
tx_remove_database(Oid database)
{
	TxStorage storage = {.database = database};
	char *path = tx_database_path(database);

	if (access(path, F_OK) == 0)
	{
		/* Redo could not put back the files of a database that takes the OID next. */
		if (XLogIsNeeded())
			XLogFlush(tx_wal_log_directory(TX_WAL_REMOVE_DATABASE, &storage));
		tx_disk_remove_tree(path);
	}
	pfree(path);
}

void
tx_create_database_directory(Oid database)
{
	tx_disk_make_database_directory(database);
	(void) tx_wal_log_directory(TX_WAL_CREATE_DATABASE, &(TxStorage){.database = database});
}

void
tx_remove_provisional_files(SubTransactionId first_subid)
{
	while (!dlist_is_empty(&provisional_files))
	{
		Provisional *entry = dlist_head_element(Provisional, node, &provisional_files);

		if (entry->subid < first_subid)
			break;
		dlist_delete(&entry->node);
		if (entry->handle >= 0)
			FileClose(entry->handle);
		if (!entry->is_copy)
			tx_remove_files(&entry->storage, &entry->file, 1);
		pfree(entry);
	}
}
