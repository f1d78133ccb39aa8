/*
 * parking.c
 *	  Appends packed records to a temporary file, and reads them back.
 *
 * It is no BufFile, because closing one writes, and this one is closed when nothing may fail.
 */
#include "postgres.h"

#include "commands/tablespace.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/wait_event.h"

#include "storage/disk.h"
#include "txn/parking.h"

#define PIECE_BYTES (256 * 1024)

/* Has the records from `first` up to the next piece's first.  Any more were forgotten. */
typedef struct Piece
{
	off_t offset;
	int size;
	int first;
} Piece;

static File file = -1;
static off_t file_size;

static void
open_file(void)
{
	ResourceOwner caller = CurrentResourceOwner;

	PrepareTempTablespaces();

	/* After an error, the abort switches back. */
	CurrentResourceOwner = TopTransactionResourceOwner;
	file = OpenTemporaryFile(false);
	CurrentResourceOwner = caller;
	file_size = 0;
}

static void
write_piece(TxParked *parked, int first, StringInfo bytes)
{
	MemoryContext caller;
	Piece *piece;

	CHECK_FOR_INTERRUPTS();
	tx_disk_write(file, bytes->data, bytes->len, file_size);
	caller = MemoryContextSwitchTo(TopTransactionContext);
	piece = palloc(sizeof(Piece));
	*piece = (Piece){file_size, bytes->len, first};
	parked->pieces = lappend(parked->pieces, piece);
	MemoryContextSwitchTo(caller);
	file_size += bytes->len;
	resetStringInfo(bytes);
}

void
tx_park(TxParked *parked, const TxMemRun *run)
{
	StringInfoData bytes;

	if (file < 0)
		open_file();
	while (parked->pieces != NIL && ((Piece *) llast(parked->pieces))->first >= parked->count)
	{
		pfree(llast(parked->pieces));
		parked->pieces = list_delete_last(parked->pieces);
	}
	initStringInfo(&bytes);
	for (int i = 0, first = 0; i < run->count; i++)
	{
		appendBinaryStringInfoNT(&bytes, (const char *) run->records[i], run->records[i]->size);
		if (bytes.len < PIECE_BYTES && i + 1 < run->count)
			continue;
		write_piece(parked, parked->count + first, &bytes);
		first = i + 1;
	}
	pfree(bytes.data);
	parked->count += run->count;
	parked->bytes += run->bytes;
}

static void
read_piece(const Piece *piece, int end, TxMemRun *run)
{
	char *bytes = palloc(piece->size);
	int size = (int) FileRead(file, bytes, piece->size, piece->offset, WAIT_EVENT_BUFFILE_READ);

	Assert(run->count == piece->first);
	if (size < 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not read file \"%s\": %m", FilePathName(file)));
	for (int done = 0; run->count < end;)
	{
		const TxRecord *record = tx_memrun_add_packed(run, bytes + done, size - done);

		if (record == NULL)
			ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
					errmsg("damaged txtable record in file \"%s\"", FilePathName(file)));
		done += record->size;
	}
	pfree(bytes);
}

TxMemRun *
tx_parked_read(const TxParked *parked, const TxMemRun *newer, MemoryContext parent)
{
	TxMemRun *run = tx_memrun_create(CurrentMemoryContext);

	for (int i = 0; run->count < parked->count; i++)
	{
		int end = i + 1 < list_length(parked->pieces) ?
					  ((Piece *) list_nth(parked->pieces, i + 1))->first :
					  parked->count;

		CHECK_FOR_INTERRUPTS();
		read_piece(list_nth(parked->pieces, i), Min(end, parked->count), run);
	}
	for (int i = 0; i < newer->count; i++)
		tx_memrun_add_packed(run, (const char *) newer->records[i], newer->records[i]->size);
	Assert(run->count == parked->count + newer->count);
	MemoryContextSetParent(run->context, parent);
	return run;
}

void
tx_parked_clear(TxParked *parked)
{
	list_free_deep(parked->pieces);
	*parked = (TxParked){0};
}

void
tx_parking_end_transaction(void)
{
	File ended = file;

	file = -1;
	if (ended >= 0)
		FileClose(ended);
}
