/*
 * spill_file.c
 *	  Writes a temporary file in whole steps.
 */
#include "postgres.h"

#include <fcntl.h>

#include "commands/tablespace.h"
#include "executor/instrument.h"
#include "port/pg_bitutils.h"
#include "storage/bufmgr.h"
#include "utils/wait_event.h"

#include "exec/spill_file.h"

/* Larger writes save no more, and push the rows out of the processor's cache. */
#define MAX_STEP (256 * 1024)

#define MAX_TRANSFER (1024 * 1024 * 1024)

struct TxSpillFile
{
	File descriptor;
	Size step;
	uint64 written;

	char *buffer; /* the bytes that follow those; NULL once writing has ended */
	Size used;
	Size capacity;
};

TxSpillFile *
tx_spill_file_create(FileSet *set, int number, Size buffer_bytes)
{
	TxSpillFile *file = palloc0(sizeof(TxSpillFile));

	file->step = pg_prevpower2_size_t(Max(Min(buffer_bytes, MAX_STEP), BLCKSZ));
	file->capacity = file->step;
	file->buffer = palloc(file->capacity);
	if (set == NULL)
		PrepareTempTablespaces();
	file->descriptor =
		set != NULL ? FileSetCreate(set, psprintf("%d", number)) : OpenTemporaryFile(false);
	return file;
}

TxSpillFile *
tx_spill_file_open(FileSet *set, int number)
{
	TxSpillFile *file = palloc0(sizeof(TxSpillFile));

	if ((file->descriptor = FileSetOpen(set, psprintf("%d", number), O_RDONLY)) <= 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not open the temporary file of a parallel process: %m"));
	return file;
}

static instr_time
start_transfer(void)
{
	instr_time start;

	INSTR_TIME_SET_ZERO(start);
	if (track_io_timing)
		INSTR_TIME_SET_CURRENT(start);
	return start;
}

/* For EXPLAIN and pg_stat_statements.  A block counts when its first byte is moved. */
static void
count_transfer(instr_time start, uint64 place, Size size, int64 *blocks, instr_time *time)
{
	instr_time end;

	*blocks += (place + size + BLCKSZ - 1) / BLCKSZ - (place + BLCKSZ - 1) / BLCKSZ;
	if (!track_io_timing)
		return;
	INSTR_TIME_SET_CURRENT(end);
	INSTR_TIME_ACCUM_DIFF(*time, end, start);
}

static void
write_first(TxSpillFile *file, Size size)
{
	instr_time start = start_transfer();

	for (Size done = 0; done < size;)
	{
		int count = FileWrite(file->descriptor, file->buffer + done, Min(size - done, MAX_TRANSFER),
							  file->written + done, WAIT_EVENT_BUFFILE_WRITE);

		if (count <= 0)
			ereport(ERROR, errcode_for_file_access(),
					errmsg("could not write to file \"%s\": %m", FilePathName(file->descriptor)));
		done += count;
	}
	count_transfer(start, file->written, size, &pgBufferUsage.temp_blks_written,
				   &pgBufferUsage.temp_blk_write_time);
	file->written += size;
	file->used -= size;
	memmove(file->buffer, file->buffer + size, file->used);
}

void *
tx_spill_file_append(TxSpillFile *file, Size size, uint64 *place)
{
	char *room;

	Assert(file->buffer != NULL);
	if (file->used >= file->step)
		write_first(file, TYPEALIGN_DOWN(file->step, file->used));
	if (file->used + MAXALIGN(size) > file->capacity)
	{
		file->capacity = file->step + MAXALIGN(size + size / 4);
		file->buffer = repalloc_huge(file->buffer, file->capacity);
	}
	*place = file->written + file->used;
	room = file->buffer + file->used;
	memset(room + size, 0, MAXALIGN(size) - size);
	file->used += MAXALIGN(size);
	return room;
}

void
tx_spill_file_finish(TxSpillFile *file)
{
	write_first(file, file->used);
	pfree(file->buffer);
	file->buffer = NULL;
}

void
tx_spill_file_read(TxSpillFile *file, uint64 place, Size size, char *to)
{
	instr_time start = start_transfer();

	Assert(file->buffer == NULL);
	for (Size done = 0; done < size;)
	{
		int count = FileRead(file->descriptor, to + done, Min(size - done, MAX_TRANSFER),
							 place + done, WAIT_EVENT_BUFFILE_READ);

		if (count < 0)
			ereport(ERROR, errcode_for_file_access(),
					errmsg("could not read file \"%s\": %m", FilePathName(file->descriptor)));
		if (count == 0)
			ereport(ERROR, errcode(ERRCODE_IO_ERROR),
					errmsg("temporary file \"%s\" is shorter than was written",
						   FilePathName(file->descriptor)));
		done += count;
	}
	count_transfer(start, place, size, &pgBufferUsage.temp_blks_read,
				   &pgBufferUsage.temp_blk_read_time);
}

void
tx_spill_file_close(TxSpillFile *file)
{
	FileClose(file->descriptor);
}
