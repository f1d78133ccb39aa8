/*
 * scan_buffer.c
 *	  Decides how far a scan reads ahead in each column, within one budget.
 */
#include "postgres.h"

#include "lib/ilist.h"
#include "utils/memutils.h"

#include "format/scan_buffer.h"

/* Larger reads save no time to speak of, and push the other columns out of the processor's cache.
 */
#define MAX_BUFFER_BYTES (128 * 1024)
#define BUDGET_BYTES (4 * 1024 * 1024)

/* A read takes this many chunks for each that the scan has just taken in a row. */
#define GROWTH 3

/*
 * The kernel is told of this many for each, within the next two limits.  Its own read-ahead cannot
 * follow a column from stripe to stripe, and takes in the columns between.
 */
#define FORESIGHT 16
#define MAX_FORESEEN_GROUPS 512
#define MAX_FORESEEN_BYTES (8 * 1024 * 1024)

/* A buffer is taken for abandoned after this many reads elsewhere, and two for each column. */
#define IDLE_READS 1024

/* One that was not after all must then take this many chunks in a row before it reads ahead again.
 */
#define PENALTY 16

struct TxScanBuffer
{
	const TxFooter *footer;
	const TxColumnEntry *column;
	int last_group;
	int streak;	  /* groups that followed each other, up to the last */
	int foreseen; /* the groups from the last up to here have been prefetched */

	char *data; /* or NULL, when the rest is unset */
	size_t capacity;
	uint64 start; /* in the file */
	uint64 end;
	uint64 last_read; /* by the clock */
	dlist_node node;
};

static dlist_head buffered = DLIST_STATIC_INIT(buffered); /* the last used first */
static int nbuffered;
static size_t used_bytes;
static uint64 read_clock;

TxScanBuffer *
tx_scan_buffer_create(MemoryContext context, const TxFooter *footer, int column)
{
	TxScanBuffer *buffer = MemoryContextAlloc(context, sizeof(TxScanBuffer));

	*buffer = (TxScanBuffer){footer, &footer->columns[column], .last_group = PG_INT32_MAX};
	return buffer;
}

void
tx_scan_buffer_empty(TxScanBuffer *buffer)
{
	if (buffer->data == NULL)
		return;
	pfree(buffer->data);
	buffer->data = NULL;
	dlist_delete(&buffer->node);
	used_bytes -= buffer->capacity;
	nbuffered--;
}

void
tx_scan_buffers_empty_all(void)
{
	while (!dlist_is_empty(&buffered))
		tx_scan_buffer_empty(dlist_head_element(TxScanBuffer, node, &buffered));
}

bool
tx_scan_buffer_holds(const TxScanBuffer *buffer, const TxExtent *chunk)
{
	return buffer->data != NULL && chunk->offset >= buffer->start &&
		   chunk->offset + chunk->size <= buffer->end;
}

const char *
tx_scan_buffer_find(TxScanBuffer *buffer, int group, const TxExtent *chunk)
{
	/* Passing over one group, by its statistics or because it is cached, breaks no streak. */
	if (group < buffer->last_group)
		buffer->foreseen = group;
	if (group < buffer->last_group || group - buffer->last_group > 2)
		buffer->streak = Min(buffer->streak, 0);
	else if (group != buffer->last_group)
		buffer->streak++;
	buffer->last_group = group;
	buffer->last_read = ++read_clock;

	if (buffer->data == NULL)
		return NULL;
	dlist_move_head(&buffered, &buffer->node);
	if (!tx_scan_buffer_holds(buffer, chunk))
		return NULL;
	return buffer->data + (chunk->offset - buffer->start);
}

static void
empty_abandoned_buffers(void)
{
	while (!dlist_is_empty(&buffered))
	{
		TxScanBuffer *buffer = dlist_tail_element(TxScanBuffer, node, &buffered);

		if (read_clock - buffer->last_read <= IDLE_READS + 2 * (uint64) buffer->footer->ncolumns)
			break;
		tx_scan_buffer_empty(buffer);
		buffer->streak = -PENALTY;
	}
}

/*
 * Moves *group past chunks that lie end to end, within these limits.  Returns their size, and in
 * *start where they begin.
 */
static size_t
run_of_chunks(const TxScanBuffer *buffer, int *group, int64 max_groups, uint64 max_bytes,
			  uint64 *start)
{
	const TxFooter *footer = buffer->footer;
	int64 end_group = Min(*group + max_groups, footer->ngroups);
	uint64 size = 0;

	for (; *group < end_group; ++*group)
	{
		const TxChunkEntry *chunk = tx_footer_chunk(footer, buffer->column, *group);
		uint64 offset = footer->groups[*group].offset + chunk->offset;

		if (chunk->size == 0)
			continue;
		if (size == 0)
			*start = offset;
		if (offset != *start + size || size + chunk->size > max_bytes)
			break;
		size += chunk->size;
	}
	return size;
}

bool
tx_scan_buffer_foresee(TxScanBuffer *buffer, uint64 *offset, size_t *size)
{
	int group = buffer->last_group;
	uint32 chunk_bytes = tx_footer_chunk(buffer->footer, buffer->column, group)->size;
	int64 distance = Min((int64) FORESIGHT * buffer->streak,
						 Min(MAX_FORESEEN_GROUPS, MAX_FORESEEN_BYTES / Max(chunk_bytes, 1)));

	buffer->foreseen = Max(buffer->foreseen, group);
	*size = 0;

	/* Waiting until half of the distance is used up keeps the requests large. */
	if (buffer->foreseen - group < distance / 2)
		*size = run_of_chunks(buffer, &buffer->foreseen, group + distance - buffer->foreseen,
							  MAX_FORESEEN_BYTES, offset);
	return *size > 0;
}

/*
 * A scan frees its vectors after each row group.  glibc gives such memory back to the kernel, and
 * faults it in again, until it has seen one block of this size freed: then it keeps twice as much.
 */
static void
settle_allocator(void)
{
	static bool settled;

	if (!settled)
		pfree(palloc(BUDGET_BYTES));
	settled = true;
}

char *
tx_scan_buffer_move(TxScanBuffer *buffer, int group, uint64 limit, size_t *size)
{
	const TxChunkEntry *chunk = tx_footer_chunk(buffer->footer, buffer->column, group);
	size_t room;

	tx_scan_buffer_empty(buffer);
	if (buffer->streak <= 0)
		return NULL;
	settle_allocator();
	empty_abandoned_buffers();

	/* Half of an even share leaves room for buffers that have yet to open. */
	room = Min(BUDGET_BYTES / 2 / (size_t) (nbuffered + 1), BUDGET_BYTES - used_bytes);
	room = Min(Min(room, MAX_BUFFER_BYTES),
			   limit - (buffer->footer->groups[group].offset + chunk->offset));
	*size = run_of_chunks(buffer, &group, (int64) GROWTH * buffer->streak, room, &(uint64){0});
	if (*size <= chunk->size)
		return NULL;

	buffer->data = MemoryContextAlloc(TopMemoryContext, *size + TX_SLACK);
	buffer->capacity = *size;
	buffer->start = buffer->end = 0;
	dlist_push_head(&buffered, &buffer->node);
	used_bytes += *size;
	nbuffered++;
	return buffer->data;
}

void
tx_scan_buffer_filled(TxScanBuffer *buffer, uint64 offset, size_t size)
{
	Assert(buffer->data != NULL && size <= buffer->capacity);
	buffer->start = offset;
	buffer->end = offset + size;
}
