/*
 * spool.c
 *	  Keeps the newest bytes in memory, and the rest in a temporary file.
 */
#include "postgres.h"

#include "commands/tablespace.h"
#include "lib/stringinfo.h"
#include "storage/fd.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/wait_event.h"

#include "access/spool.h"
#include "storage/disk.h"

#define MEMORY_LIMIT (1024 * 1024)

static StringInfoData recent;
static uint64 written;
static File file = -1;

uint64
tx_spool_size(void)
{
	return written + recent.len;
}

static void
write_out(void)
{
	if (file < 0)
	{
		ResourceOwner owner = CurrentResourceOwner;

		PrepareTempTablespaces();
		CurrentResourceOwner = TopTransactionResourceOwner;
		file = OpenTemporaryFile(false);
		CurrentResourceOwner = owner;
	}
	tx_disk_write(file, recent.data, recent.len, (off_t) written);
	written += recent.len;
	resetStringInfo(&recent);
}

void
tx_spool_append(const void *header, size_t header_size, const void *body, size_t body_size)
{
	int size = (int) TYPEALIGN(8, header_size + body_size);
	char *target;

	if (recent.data == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

		initStringInfo(&recent);
		MemoryContextSwitchTo(caller);
	}
	if (recent.len > 0 && recent.len + size >= MEMORY_LIMIT)
		write_out();
	enlargeStringInfo(&recent, size);
	target = recent.data + recent.len;
	memset(target + size - 8, 0, 8);
	memcpy(target, header, header_size);
	memcpy(target + header_size, body, body_size);
	recent.len += size;
}

bool
tx_spool_read(uint64 offset, void *data, size_t size)
{
	if (offset + size > (offset >= written ? tx_spool_size() : written))
		return false;
	if (offset >= written)
		memcpy(data, recent.data + (offset - written), size);
	else if ((size_t) FileRead(file, data, (int) size, (off_t) offset, PG_WAIT_EXTENSION) != size)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not read file \"%s\": %m", FilePathName(file)));
	return true;
}

void
tx_spool_reset(void)
{
	File open_file = file;

	file = -1;
	written = 0;
	memset(&recent, 0, sizeof(recent));
	if (open_file >= 0)
		FileClose(open_file);
}
