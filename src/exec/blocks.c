/*
 * blocks.c
 *	  A store of blocks by partition, private or shared.
 *
 * Each writer fills memory and then one file of its own, and notes where each block went.  When it
 * has finished, it publishes those notes, sorted by partition, as its index.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/barrier.h"
#include "storage/sharedfileset.h"
#include "utils/dsa.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "exec/blocks.h"
#include "exec/spill_file.h"

#define PHASE_WRITING 0

/*
 * Shared memory is new for each query.  Every process takes faults to map it, one makes it while
 * the others wait, and the leader frees it alone.  A file in the kernel's cache costs a third as
 * much, so a process shares no more than this in memory, unless files are limited.
 */
#define MAX_SHARED_MEMORY (1024 * 1024)

typedef enum Home
{
	IN_MEMORY,
	IN_FILE,
	RELEASED
} Home;

typedef struct BlockNote
{
	uint64 place; /* in memory (see address_of()), or in the writer's file */
	Size size;
	Home home;
	int partition;
} BlockNote;

/* A writer's index has one of these for each partition, and then the notes. */
typedef struct IndexEntry
{
	int64 first;
	int64 nblocks;
	int64 rows;
	int64 bytes;
} IndexEntry;

struct TxSharedBlocks
{
	Barrier barrier;
	pg_atomic_uint32 next_partition;
	pg_atomic_uint64 next_block; /* of a partition that is read in shares */
	dsm_handle segment;
	SharedFileSet files;
	int nwriters;
	dsa_pointer indexes[FLEXIBLE_ARRAY_MEMBER]; /* the leader's first */
};

struct TxBlocks
{
	EState *estate;
	MemoryContext context; /* emptied at a reset */
	int npartitions;
	Size budget;
	TxSharedBlocks *shared; /* or NULL */
	dsa_area *area;

	/* This process's blocks, until they are published. */
	bool writing;
	BlockNote *notes;
	int64 nnotes;
	int64 notes_allocated;
	IndexEntry *totals;
	Size memory;
	int64 disk;

	/* By writer. */
	int nwriters;
	IndexEntry **indexes;
	TxSpillFile **files;

	int next_partition;
	int open_partition;
	int open_writer;
	int64 open_block;
	int64 share_position; /* among all of the partition's blocks; -1 unless it is read in shares */

	char *buffer; /* for a block that is read from a file */
	Size buffer_size;

	int64 peak_memory;
	int64 peak_disk;
};

TxBlocks *
tx_blocks_create(PlanState *parent, int npartitions, Size budget)
{
	TxBlocks *blocks = palloc0(sizeof(TxBlocks));

	blocks->estate = parent->state;
	blocks->context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable blocks", ALLOCSET_SMALL_SIZES);
	blocks->npartitions = npartitions;
	blocks->budget = budget;
	return blocks;
}

static uint64
allocate(TxBlocks *blocks, Size size)
{
	if (blocks->shared != NULL)
		return dsa_allocate_extended(blocks->area, size, DSA_ALLOC_HUGE);
	return (uintptr_t) MemoryContextAllocHuge(blocks->context, size);
}

static void *
address_of(const TxBlocks *blocks, uint64 place)
{
	return blocks->shared != NULL ? dsa_get_address(blocks->area, place) : (void *) place;
}

static BlockNote *
notes_of(const TxBlocks *blocks, IndexEntry *index, int partition)
{
	return (BlockNote *) (index + blocks->npartitions) + index[partition].first;
}

static void
release_blocks(TxBlocks *blocks, IndexEntry *index, int partition)
{
	BlockNote *note = notes_of(blocks, index, partition);

	for (int64 i = 0; i < index[partition].nblocks; i++, note++)
	{
		if (note->home == IN_MEMORY && blocks->shared != NULL)
			dsa_free(blocks->area, note->place);
		else if (note->home == IN_MEMORY)
			pfree(address_of(blocks, note->place));
		note->home = RELEASED;
	}
}

void
tx_blocks_reset(TxBlocks *blocks)
{
	for (int i = 0; i < blocks->nwriters; i++)
		if (blocks->files[i] != NULL)
			tx_spill_file_close(blocks->files[i]);
	MemoryContextReset(blocks->context);
	*blocks = (TxBlocks){blocks->estate,
						 blocks->context,
						 blocks->npartitions,
						 blocks->budget,
						 blocks->shared,
						 blocks->area,
						 .peak_memory = blocks->peak_memory,
						 .peak_disk = blocks->peak_disk};
}

void
tx_blocks_destroy(TxBlocks *blocks)
{
	tx_blocks_reset(blocks);
	MemoryContextDelete(blocks->context);
	pfree(blocks);
}

Size
tx_blocks_estimate_shared(int npartitions, ParallelContext *context)
{
	return MAXALIGN(offsetof(TxSharedBlocks, indexes) +
					(context->nworkers + 1) * sizeof(dsa_pointer));
}

static void
clear_shared(TxSharedBlocks *shared)
{
	BarrierInit(&shared->barrier, 0);
	pg_atomic_init_u32(&shared->next_partition, 0);
	pg_atomic_init_u64(&shared->next_block, 0);
	for (int i = 0; i < shared->nwriters; i++)
		shared->indexes[i] = InvalidDsaPointer;
}

void
tx_blocks_initialize_shared(TxBlocks *blocks, ParallelContext *context, TxSharedBlocks *shared)
{
	tx_blocks_reset(blocks);
	if (context->seg == NULL)
		return;
	shared->nwriters = context->nworkers + 1;
	shared->segment = dsm_segment_handle(context->seg);
	clear_shared(shared);
	SharedFileSetInit(&shared->files, context->seg);
	blocks->shared = shared;
	blocks->area = blocks->estate->es_query_dsa;
}

void
tx_blocks_reinitialize_shared(TxBlocks *blocks)
{
	TxSharedBlocks *shared = blocks->shared;

	tx_blocks_reset(blocks);
	if (shared == NULL)
		return;
	for (int i = 0; i < shared->nwriters; i++)
	{
		if (!DsaPointerIsValid(shared->indexes[i]))
			continue;
		for (int partition = 0; partition < blocks->npartitions; partition++)
			release_blocks(blocks, address_of(blocks, shared->indexes[i]), partition);
		dsa_free(blocks->area, shared->indexes[i]);
	}
	SharedFileSetDeleteAll(&shared->files);
	clear_shared(shared);
}

void
tx_blocks_attach_shared(TxBlocks *blocks, TxSharedBlocks *shared)
{
	SharedFileSetAttach(&shared->files, dsm_find_mapping(shared->segment));
	blocks->shared = shared;
	blocks->area = blocks->estate->es_query_dsa;
}

/* The server also calls for this between a cursor's fetches, when nothing is shared. */
void
tx_blocks_shut_down(TxBlocks *blocks)
{
	if (blocks->shared == NULL)
		return;
	tx_blocks_reset(blocks);
	blocks->shared = NULL;
	blocks->area = NULL;
}

static int
own_number(const TxBlocks *blocks)
{
	return blocks->shared != NULL ? ParallelWorkerNumber + 1 : 0;
}

bool
tx_blocks_begin_writing(TxBlocks *blocks)
{
	MemoryContext context = blocks->context;
	int nwriters = blocks->shared != NULL ? blocks->shared->nwriters : 1;

	Assert(blocks->nwriters == 0);
	blocks->indexes = MemoryContextAllocZero(context, nwriters * sizeof(IndexEntry *));
	blocks->files = MemoryContextAllocZero(context, nwriters * sizeof(TxSpillFile *));
	blocks->totals = MemoryContextAllocZero(context, blocks->npartitions * sizeof(IndexEntry));
	blocks->nwriters = nwriters;
	blocks->writing =
		blocks->shared == NULL || BarrierAttach(&blocks->shared->barrier) == PHASE_WRITING;
	return blocks->writing;
}

static TxSpillFile *
file_of(TxBlocks *blocks, int writer)
{
	FileSet *set = blocks->shared != NULL ? &blocks->shared->files.fs : NULL;
	Size buffer_bytes = blocks->budget > 0 ? blocks->budget / 8 : get_hash_memory_limit() / 32;
	MemoryContext caller;

	if (blocks->files[writer] != NULL)
		return blocks->files[writer];
	caller = MemoryContextSwitchTo(blocks->context);
	blocks->files[writer] = blocks->writing ? tx_spill_file_create(set, writer, buffer_bytes) :
											  tx_spill_file_open(set, writer);
	MemoryContextSwitchTo(caller);
	return blocks->files[writer];
}

static void *
buffer_for(TxBlocks *blocks, Size size)
{
	if (size > blocks->buffer_size)
	{
		if (blocks->buffer != NULL)
			pfree(blocks->buffer);
		blocks->buffer_size = size + size / 4;
		blocks->buffer = MemoryContextAllocHuge(blocks->context, blocks->buffer_size);
	}
	return blocks->buffer;
}

static Size
memory_limit(const TxBlocks *blocks)
{
	return blocks->shared != NULL && temp_file_limit < 0 ? Min(blocks->budget, MAX_SHARED_MEMORY) :
														   blocks->budget;
}

static BlockNote *
add_note(TxBlocks *blocks)
{
	if (blocks->notes == NULL)
	{
		blocks->notes_allocated = 64;
		blocks->notes =
			MemoryContextAlloc(blocks->context, blocks->notes_allocated * sizeof(BlockNote));
	}
	else if (blocks->nnotes == blocks->notes_allocated)
	{
		blocks->notes_allocated *= 2;
		blocks->notes = repalloc_huge(blocks->notes, blocks->notes_allocated * sizeof(BlockNote));
	}
	return &blocks->notes[blocks->nnotes++];
}

void *
tx_blocks_add(TxBlocks *blocks, int partition, Size size, int64 nrows)
{
	IndexEntry *total = &blocks->totals[partition];
	BlockNote *note;

	Assert(blocks->writing && size > 0 && partition >= 0 && partition < blocks->npartitions);
	note = add_note(blocks);
	*note = (BlockNote){0, size, IN_MEMORY, partition};
	total->nblocks++;
	total->rows += nrows;
	total->bytes += MAXALIGN(size);

	if (blocks->memory + size > memory_limit(blocks))
	{
		note->home = IN_FILE;
		blocks->disk += size;
		blocks->peak_disk = Max(blocks->peak_disk, blocks->disk);
		return tx_spill_file_append(file_of(blocks, own_number(blocks)), size, &note->place);
	}
	blocks->memory += size;
	blocks->peak_memory = Max(blocks->peak_memory, blocks->memory);
	note->place = allocate(blocks, size);
	return address_of(blocks, note->place);
}

static uint64
make_index(TxBlocks *blocks)
{
	uint64 place = allocate(blocks, blocks->npartitions * sizeof(IndexEntry) +
										blocks->nnotes * sizeof(BlockNote));
	IndexEntry *index = address_of(blocks, place);
	int64 first = 0;

	for (int i = 0; i < blocks->npartitions; i++)
	{
		index[i] = (IndexEntry){first, 0, blocks->totals[i].rows, blocks->totals[i].bytes};
		first += blocks->totals[i].nblocks;
	}
	for (int64 i = 0; i < blocks->nnotes; i++)
	{
		int partition = blocks->notes[i].partition;

		notes_of(blocks, index, partition)[index[partition].nblocks++] = blocks->notes[i];
	}
	if (blocks->notes != NULL)
		pfree(blocks->notes);
	blocks->notes = NULL;
	return place;
}

void
tx_blocks_end_writing(TxBlocks *blocks)
{
	TxSharedBlocks *shared = blocks->shared;
	int own = own_number(blocks);

	if (blocks->files[own] != NULL)
		tx_spill_file_finish(blocks->files[own]);
	if (shared == NULL)
		blocks->indexes[0] = address_of(blocks, make_index(blocks));
	else
	{
		if (blocks->writing)
		{
			shared->indexes[own] = make_index(blocks);
			BarrierArriveAndWait(&shared->barrier, WAIT_EVENT_HASH_BUILD_HASH_INNER);
		}
		BarrierDetach(&shared->barrier);
		for (int i = 0; i < blocks->nwriters; i++)
			if (DsaPointerIsValid(shared->indexes[i]))
				blocks->indexes[i] = address_of(blocks, shared->indexes[i]);
	}
	blocks->writing = false;
}

static IndexEntry
total_of(const TxBlocks *blocks, int partition)
{
	IndexEntry total = {0};

	Assert(blocks->nwriters > 0 && !blocks->writing);
	for (int i = 0; i < blocks->nwriters; i++)
	{
		if (blocks->indexes[i] == NULL)
			continue;
		total.rows += blocks->indexes[i][partition].rows;
		total.bytes += blocks->indexes[i][partition].bytes;
	}
	return total;
}

int64
tx_blocks_rows(const TxBlocks *blocks, int partition)
{
	return total_of(blocks, partition).rows;
}

int64
tx_blocks_bytes(const TxBlocks *blocks, int partition)
{
	return total_of(blocks, partition).bytes;
}

int
tx_blocks_claim(TxBlocks *blocks)
{
	if (blocks->shared != NULL && blocks->next_partition < blocks->npartitions)
		blocks->next_partition = (int) pg_atomic_fetch_add_u32(&blocks->shared->next_partition, 1);
	if (blocks->next_partition >= blocks->npartitions)
		return -1;
	return blocks->shared != NULL ? blocks->next_partition : blocks->next_partition++;
}

void
tx_blocks_open(TxBlocks *blocks, int partition)
{
	Assert(blocks->nwriters > 0 && !blocks->writing);
	blocks->open_partition = partition;
	blocks->open_writer = 0;
	blocks->open_block = 0;
	blocks->share_position = -1;
}

void
tx_blocks_open_share(TxBlocks *blocks, int partition)
{
	tx_blocks_open(blocks, partition);
	if (blocks->shared != NULL)
		blocks->share_position = 0;
}

void
tx_blocks_skip(TxBlocks *blocks, int64 count)
{
	for (; blocks->open_writer < blocks->nwriters; blocks->open_writer++, blocks->open_block = 0)
	{
		IndexEntry *index = blocks->indexes[blocks->open_writer];
		int64 left = index != NULL ? index[blocks->open_partition].nblocks - blocks->open_block : 0;

		if (count < left)
		{
			blocks->open_block += count;
			return;
		}
		count -= left;
	}
}

static const void *
read_block(TxBlocks *blocks, int writer, const BlockNote *note)
{
	void *block = buffer_for(blocks, note->size);

	tx_spill_file_read(file_of(blocks, writer), note->place, note->size, block);
	return block;
}

const void *
tx_blocks_next(TxBlocks *blocks, Size *size)
{
	int partition = blocks->open_partition;

	CHECK_FOR_INTERRUPTS();
	if (blocks->share_position >= 0)
	{
		int64 claimed = (int64) pg_atomic_fetch_add_u64(&blocks->shared->next_block, 1);

		tx_blocks_skip(blocks, claimed - blocks->share_position);
		blocks->share_position = claimed + 1;
	}
	for (; blocks->open_writer < blocks->nwriters; blocks->open_writer++, blocks->open_block = 0)
	{
		IndexEntry *index = blocks->indexes[blocks->open_writer];
		const BlockNote *note;

		if (index == NULL || blocks->open_block == index[partition].nblocks)
			continue;
		note = notes_of(blocks, index, partition) + blocks->open_block++;
		Assert(note->home != RELEASED);
		*size = note->size;
		return note->home == IN_MEMORY ? address_of(blocks, note->place) :
										 read_block(blocks, blocks->open_writer, note);
	}
	return NULL;
}

void
tx_blocks_release(TxBlocks *blocks, int partition)
{
	for (int i = 0; i < blocks->nwriters; i++)
		if (blocks->indexes[i] != NULL)
			release_blocks(blocks, blocks->indexes[i], partition);
}

int64
tx_blocks_peak_memory(const TxBlocks *blocks)
{
	return blocks->peak_memory;
}

int64
tx_blocks_peak_disk(const TxBlocks *blocks)
{
	return blocks->peak_disk;
}
