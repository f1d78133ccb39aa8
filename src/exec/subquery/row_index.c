/*
 * row_index.c
 *	  Sorts rows by hash value into one run of records, with a directory by the leading bits.
 *
 * Sorting keeps a key's rows together, so that a search of the part on disk reads in one place.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "commands/tablespace.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "storage/buffile.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"

#include "exec/subquery/row_index.h"

/* A minimal tuple follows. */
typedef struct Record
{
	uint32 hash;
	uint32 size; /* with this header, and padded */
} Record;

struct TxRowIndex
{
	MemoryContext context;
	int ncolumns; /* the slots have one more, by which rows are sorted */
	TupleTableSlot *input;
	TupleTableSlot *output;
	Tuplesortstate *sort;
	int64 nrows;

	/* The run's first `in_memory` bytes are here, and the rest in the file. */
	char *memory;
	int64 allocated;
	int64 in_memory;
	int64 size;
	BufFile *file;
	int64 file_position;
	StringInfoData fetched;

	int bits;
	int64 *starts; /* for each value of that many leading bits, and one more for the end */

	uint32 wanted;
	int64 position;
	int64 end;
};

TxRowIndex *
tx_row_index_create(MemoryContext context, TupleDesc desc)
{
	MemoryContext caller = MemoryContextSwitchTo(context);
	TxRowIndex *index = palloc0(sizeof(TxRowIndex));
	AttrNumber last = desc->natts + 1;
	TupleDesc wider = CreateTemplateTupleDesc(last);

	for (AttrNumber attno = 1; attno < last; attno++)
		TupleDescCopyEntry(wider, attno, desc, attno);
	TupleDescInitEntry(wider, last, NULL, INT8OID, -1, 0);

	index->context = context;
	index->ncolumns = desc->natts;
	index->input = MakeSingleTupleTableSlot(wider, &TTSOpsVirtual);
	index->output = MakeSingleTupleTableSlot(wider, &TTSOpsMinimalTuple);
	index->sort =
		tuplesort_begin_heap(wider, 1, &last, &(Oid){Int8LessOperator}, &(Oid){InvalidOid},
							 &(bool){false}, work_mem, NULL, TUPLESORT_NONE);
	initStringInfo(&index->fetched);
	MemoryContextSwitchTo(caller);
	return index;
}

void
tx_row_index_add(TxRowIndex *index, uint32 hash, TupleTableSlot *row)
{
	TupleTableSlot *input = index->input;
	uint64 order = (uint64) hash << 31 | (index->nrows++ & PG_INT32_MAX);

	slot_getallattrs(row);
	ExecClearTuple(input);
	memcpy(input->tts_values, row->tts_values, index->ncolumns * sizeof(Datum));
	memcpy(input->tts_isnull, row->tts_isnull, index->ncolumns * sizeof(bool));
	input->tts_values[index->ncolumns] = Int64GetDatum(order);
	input->tts_isnull[index->ncolumns] = false;
	tuplesort_puttupleslot(index->sort, ExecStoreVirtualTuple(input));
}

static void
append_record(TxRowIndex *index, uint32 hash, MinimalTuple tuple, int64 room)
{
	Record record = {hash, sizeof(Record) + MAXALIGN(tuple->t_len)};

	StaticAssertStmt(sizeof(Record) == MAXALIGN(sizeof(Record)), "tuples must stay aligned");
	if (index->file == NULL && index->size + record.size <= room)
	{
		if (index->size + record.size > index->allocated)
		{
			index->allocated = Min(2 * (index->size + record.size), room);
			index->memory = repalloc_huge(index->memory, index->allocated);
		}
		memcpy(index->memory + index->size, &record, sizeof(Record));
		memcpy(index->memory + index->size + sizeof(Record), tuple, tuple->t_len);
		index->in_memory += record.size;
	}
	else
	{
		if (index->file == NULL)
		{
			PrepareTempTablespaces();
			index->file = BufFileCreateTemp(false);
		}
		record.size = sizeof(Record) + tuple->t_len;
		BufFileWrite(index->file, &record, sizeof(Record));
		BufFileWrite(index->file, tuple, tuple->t_len);
	}
	index->size += record.size;
}

static int64
slot_of(const TxRowIndex *index, uint32 hash)
{
	return (uint64) hash >> (32 - index->bits);
}

void
tx_row_index_finish(TxRowIndex *index)
{
	MemoryContext caller = MemoryContextSwitchTo(index->context);
	int64 budget = (int64) work_mem * 1024;
	int64 most_slots = Min(budget / 4, MaxAllocSize / 2) / sizeof(int64);
	int64 filled = 0;

	index->bits = pg_leftmost_one_pos64(Min(index->nrows / 2 + 1, most_slots));
	index->starts = palloc(((1 << index->bits) + 1) * sizeof(int64));
	index->memory = palloc(1);
	tuplesort_performsort(index->sort);
	while (tuplesort_gettupleslot(index->sort, true, false, index->output, NULL))
	{
		bool isnull;
		bool is_copy;
		uint32 hash =
			DatumGetInt64(slot_getattr(index->output, index->ncolumns + 1, &isnull)) >> 31;

		CHECK_FOR_INTERRUPTS();
		while (filled <= slot_of(index, hash))
			index->starts[filled++] = index->size;
		append_record(index, hash, ExecFetchSlotMinimalTuple(index->output, &is_copy),
					  budget - budget / 4);
		Assert(!is_copy);
	}
	while (filled <= 1 << index->bits)
		index->starts[filled++] = index->size;
	index->file_position = index->size;
	tuplesort_end(index->sort);
	index->sort = NULL;
	MemoryContextSwitchTo(caller);
}

void
tx_row_index_search(TxRowIndex *index, uint32 hash)
{
	Assert(index->sort == NULL);
	index->wanted = hash;
	index->position = index->starts[slot_of(index, hash)];
	index->end = index->starts[slot_of(index, hash) + 1];
}

static void
read_file(TxRowIndex *index, void *to, size_t size)
{
	if (BufFileRead(index->file, to, size) != size)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not read from a subquery's temporary file"));
	index->file_position += size;
}

static Record *
fetch_record(TxRowIndex *index)
{
	int64 offset = index->position - index->in_memory;
	Record record;

	if (offset < 0)
		return (Record *) (index->memory + index->position);
	if (index->file_position != index->position &&
		(BufFileSeekBlock(index->file, offset / BLCKSZ) != 0 ||
		 BufFileSeek(index->file, 0, offset % BLCKSZ, SEEK_CUR) != 0))
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not seek in a subquery's temporary file"));
	index->file_position = index->position;
	read_file(index, &record, sizeof(Record));
	resetStringInfo(&index->fetched);
	enlargeStringInfo(&index->fetched, record.size);
	memcpy(index->fetched.data, &record, sizeof(Record));
	read_file(index, index->fetched.data + sizeof(Record), record.size - sizeof(Record));
	return (Record *) index->fetched.data;
}

bool
tx_row_index_next(TxRowIndex *index, TupleTableSlot *row)
{
	ExecClearTuple(row);
	while (index->position < index->end)
	{
		Record *record = fetch_record(index);

		CHECK_FOR_INTERRUPTS();
		index->position =
			record->hash > index->wanted ? index->end : index->position + record->size;
		if (record->hash != index->wanted)
			continue;
		ExecStoreMinimalTuple((MinimalTuple) (record + 1), index->output, false);
		slot_getsomeattrs(index->output, index->ncolumns);
		memcpy(row->tts_values, index->output->tts_values, index->ncolumns * sizeof(Datum));
		memcpy(row->tts_isnull, index->output->tts_isnull, index->ncolumns * sizeof(bool));
		ExecStoreVirtualTuple(row);
		return true;
	}
	return false;
}

int64
tx_row_index_rows(const TxRowIndex *index)
{
	return index->nrows;
}

int64
tx_row_index_disk_bytes(const TxRowIndex *index)
{
	return index->size - index->in_memory;
}

void
tx_row_index_close(TxRowIndex *index)
{
	Assert(index->sort == NULL);
	if (index->file != NULL)
		BufFileClose(index->file);
}
