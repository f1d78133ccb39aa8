/*
 * ring.c
 *	  Reads, extends and trims the byte streams in the main fork.
 *
 * Recycled pages form a list through the same links as the rings, and the metapage counts them.
 * Taking pages from it in order changes none of the links that the old count covers, which is why
 * an append that is never finished does no harm.
 */
#include "postgres.h"

#include "storage/meta.h"
#include "storage/page.h"

static uint16
page_offset(const TxRingPosition *position, size_t capacity)
{
	return (uint16) (position->offset % capacity);
}

bool
tx_ring_read(Relation rel, TxRingKind kind, TxRingPosition *position, void *data, size_t size)
{
	size_t capacity = tx_page_capacity(rel);
	char *out = data;

	while (size > 0)
	{
		uint16 offset = page_offset(position, capacity);
		size_t part = Min(size, capacity - offset);
		Buffer buffer;
		Page page;
		TxPageHeader header;
		bool intact;

		if (!BlockNumberIsValid(position->block))
			return false;
		buffer = ReadBuffer(rel, position->block);
		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		page = BufferGetPage(buffer);
		header = *tx_page_header(page);
		intact = header.kind == (kind == TX_RING_LOG ? TX_PAGE_LOG : TX_PAGE_HISTORY) &&
				 header.start == position->offset - offset;
		if (intact)
			memcpy(out, tx_page_payload(page) + offset, part);
		UnlockReleaseBuffer(buffer);
		if (!intact)
			return false;

		out += part;
		size -= part;
		position->offset += part;
		if (page_offset(position, capacity) == 0)
			position->block = header.next;
	}
	return true;
}

/* A position after the page's last byte would be on the next page. */
size_t
tx_ring_peek(Relation rel, TxRingKind kind, TxRingPosition position, uint64 end, void *data)
{
	size_t capacity = tx_page_capacity(rel);
	size_t size = Min(end - position.offset, capacity - 1 - page_offset(&position, capacity));

	return tx_ring_read(rel, kind, &position, data, size) ? size : 0;
}

/* Only the gate's holder changes pages, so it needs no lock to read them. */
static TxPageHeader
read_header(Relation rel, BlockNumber block)
{
	Buffer buffer = ReadBuffer(rel, block);
	TxPageHeader header = *tx_page_header(BufferGetPage(buffer));

	ReleaseBuffer(buffer);
	return header;
}

/* Returns the page's link, which must be kept while the old list of recycled pages may count. */
static BlockNumber
allocate_page(TxMetaChange *change, BlockNumber *block)
{
	TxMeta *meta = &change->meta;

	if (meta->nfree > 0)
	{
		*block = meta->free_block;
		meta->free_block = read_header(change->rel, *block).next;
		meta->nfree--;
		return meta->free_block;
	}
	*block = meta->nblocks++;
	while (RelationGetNumberOfBlocks(change->rel) <= *block)
		ReleaseBuffer(ReadBuffer(change->rel, P_NEW));
	return InvalidBlockNumber;
}

/* Makes this the write that waits for the metapage's WAL record. */
static void
defer_write(TxMetaChange *change, const TxPageWrite *write)
{
	Assert(write->block != tx_meta_block(change->rel) && write->block < change->meta.nblocks);
	if (change->has_deferred)
	{
		Buffer buffer = ReadBuffer(change->rel, change->deferred.block);

		tx_page_write(change->rel, &buffer, &change->deferred, 1);
		ReleaseBuffer(buffer);
	}
	change->deferred = *write;
	change->has_deferred = true;
}

/* A full page gets its successor at once, so that every position has a page. */
void
tx_meta_append(TxMetaChange *change, TxRing *ring, const void *data, size_t size)
{
	size_t capacity = tx_page_capacity(change->rel);
	TxRingPosition *end = &ring->end;
	TxPageWrite write = {.data = data};
	BlockNumber link = InvalidBlockNumber;

	Assert(LWLockHeldByMeInMode(change->gate, LW_EXCLUSIVE));
	Assert(ring == &change->meta.log || ring == &change->meta.history);
	write.header.kind = ring == &change->meta.log ? TX_PAGE_LOG : TX_PAGE_HISTORY;
	write.header.format = TX_FORMAT_VERSION;
	if (!BlockNumberIsValid(end->block))
	{
		link = allocate_page(change, &end->block);
		ring->head = *end;
	}
	for (;;)
	{
		write.block = end->block;
		write.offset = page_offset(end, capacity);
		write.size = (uint16) Min(size, capacity - write.offset);
		write.used = write.offset + write.size;
		write.init = write.offset == 0 ? tx_page_init_kind(change->rel) : 0;
		write.header.start = end->offset - write.offset;
		write.header.next = link;

		end->offset += write.size;
		if (write.used < capacity)
			break;
		link = allocate_page(change, &end->block);
		write.header.next = end->block;
		defer_write(change, &write);
		write.data += write.size;
		size -= write.size;
	}
	defer_write(change, &write);
}

void
tx_meta_trim(TxMetaChange *change, TxRing *ring, const TxRingPosition *head)
{
	size_t capacity = tx_page_capacity(change->rel);
	uint64 npages = head->offset / capacity - ring->head.offset / capacity;
	TxPageWrite write = {.block = ring->head.block, .used = capacity};

	Assert(LWLockHeldByMeInMode(change->gate, LW_EXCLUSIVE));
	Assert(head->offset >= ring->head.offset && head->offset <= ring->end.offset);
	if (npages > 0)
	{
		/* The walk must see the link of a page that was just appended to. */
		defer_write(change, &write);
		change->has_deferred = false;

		write.header = read_header(change->rel, write.block);
		for (uint64 i = 1; i < npages; i++)
		{
			write.block = write.header.next;
			if (write.block <= tx_meta_block(change->rel) || write.block >= change->meta.nblocks)
				tx_page_damaged(change->rel, ring->head.block, "a link between pages is wrong");
			write.header = read_header(change->rel, write.block);
		}
		if (write.header.next != head->block)
			tx_page_damaged(change->rel, write.block, "a link between pages is wrong");

		write.header.next = change->meta.free_block;
		defer_write(change, &write);
		change->meta.free_block = ring->head.block;
		change->meta.nfree += (uint32) npages;
	}
	ring->head = *head;
}
