/*
 * writeset_export.c
 *	  Lays write sets out in a segment, which workers find by their leader's process number.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "storage/shmem.h"
#include "utils/memutils.h"

#include "txn/writeset.h"
#include "txn/writeset_export.h"

/* A larger buffer is better read from files than copied, and sorted again by each worker. */
#define MAX_COPIED_BYTES (4 * 1024 * 1024)

/* Followed by the spilled files, and by the buffer's records.  The segment's last has no size. */
typedef struct ExportedSet
{
	Size size;
	uint64 storage_id;
	int64 generation;
	CommandId last_command;
	int nspilled;
	int nrecords;
} ExportedSet;

/* By process number; DSM_HANDLE_INVALID unless that process has a segment attached. */
static dsm_handle *handles;

/* In a worker. */
static char *imported;
static List *imported_sets; /* of TxWriteSet */

static dsm_handle *
handle_of(const PGPROC *proc)
{
	Assert(proc - ProcGlobal->allProcs < MaxBackends);
	return &handles[proc - ProcGlobal->allProcs];
}

static Size
exported_size(const TxWriteSet *set)
{
	Size size = MAXALIGN(sizeof(ExportedSet)) + MAXALIGN(set->nspilled * sizeof(TxFile));

	for (int i = 0; i < set->buffer->count; i++)
		size += set->buffer->records[i]->size;
	return size;
}

static char *
export_set(const TxWriteSet *set, char *start)
{
	char *next = start + MAXALIGN(sizeof(ExportedSet));

	if (set->nspilled > 0)
		memcpy(next, set->spilled, set->nspilled * sizeof(TxFile));
	next += MAXALIGN(set->nspilled * sizeof(TxFile));
	for (int i = 0; i < set->buffer->count; i++)
	{
		const TxRecord *record = set->buffer->records[i];

		memcpy(next, record, record->size);
		next += record->size;
	}
	*(ExportedSet *) start = (ExportedSet){next - start,	  set->storage.id, set->generation,
										   set->last_command, set->nspilled,   set->buffer->count};
	return next;
}

static void
withdraw(dsm_segment *segment, Datum arg)
{
	*(dsm_handle *) DatumGetPointer(arg) = DSM_HANDLE_INVALID;
}

dsm_segment *
tx_write_sets_export(void)
{
	Size size = sizeof(ExportedSet);
	dsm_segment *segment;
	List *sets;
	ListCell *cell;
	char *next;

	if (!tx_have_writes() || IsInParallelMode())
		return NULL;
	sets = tx_write_sets();
	foreach(cell, sets)
	{
		TxWriteSet *set = lfirst(cell);

		if (set->dropped)
		{
			sets = foreach_delete_current(sets, cell);
			continue;
		}
		if (set->parked.bytes + set->bytes > MAX_COPIED_BYTES && tx_write_sets_may_spill())
			tx_write_set_spill(set);
		tx_write_set_gather(set);
		size += exported_size(set);
	}
	segment = dsm_create(size, 0);
	next = dsm_segment_address(segment);
	foreach(cell, sets)
		next = export_set(lfirst(cell), next);
	((ExportedSet *) next)->size = 0;
	list_free(sets);

	on_dsm_detach(segment, withdraw, PointerGetDatum(handle_of(MyProc)));
	*handle_of(MyProc) = dsm_segment_handle(segment);
	return segment;
}

static TxWriteSet *
import_set(ExportedSet *exported)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	TxWriteSet *set = palloc0(sizeof(TxWriteSet));
	char *next = (char *) exported + MAXALIGN(sizeof(ExportedSet));

	set->storage.id = exported->storage_id;
	set->lineage = set->generation = exported->generation;
	set->last_command = exported->last_command;
	set->nspilled = exported->nspilled;
	set->spilled = (TxFile *) next;
	set->buffer = tx_memrun_create(TopMemoryContext);
	next += MAXALIGN(set->nspilled * sizeof(TxFile));
	for (int i = 0; i < exported->nrecords; i++, next += ((TxRecord *) next)->size)
		tx_memrun_add_borrowed(set->buffer, (TxRecord *) next);
	imported_sets = lappend(imported_sets, set);
	MemoryContextSwitchTo(caller);
	return set;
}

/* A worker serves one plan and exits, so what it imports is never freed. */
static TxWriteSet *
find_exported(uint64 storage_id)
{
	dsm_handle handle = *handle_of(MyProc->lockGroupLeader);
	ListCell *cell;

	if (imported == NULL && handle != DSM_HANDLE_INVALID)
	{
		dsm_segment *segment = dsm_attach(handle);

		if (segment == NULL)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("could not map the parallel leader's txtable writes"));
		dsm_pin_mapping(segment);
		imported = dsm_segment_address(segment);
	}
	foreach(cell, imported_sets)
		if (((TxWriteSet *) lfirst(cell))->storage.id == storage_id)
			return lfirst(cell);
	for (ExportedSet *set = (ExportedSet *) imported; set != NULL && set->size > 0;
		 set = (ExportedSet *) ((char *) set + set->size))
		if (set->storage_id == storage_id)
			return import_set(set);
	return NULL;
}

void
tx_write_set_show_exported(TxView *view)
{
	Assert(IsParallelWorker());
	tx_write_set_show(find_exported(view->storage.id), view);
}

static Size
shared_size(void)
{
	return mul_size(MaxBackends, sizeof(dsm_handle));
}

void
tx_write_sets_export_shmem_request(void)
{
	RequestAddinShmemSpace(shared_size());
}

void
tx_write_sets_export_shmem_startup(void)
{
	bool found;

	handles = ShmemInitStruct("txtable exported writes", shared_size(), &found);
	for (int i = 0; !found && i < MaxBackends; i++)
		handles[i] = DSM_HANDLE_INVALID;
}
