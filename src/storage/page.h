/*
 * page.h
 *	  The pages of the main fork, and the one WAL-logged way to change them.
 */
#ifndef TX_PAGE_H
#define TX_PAGE_H

#include "access/xlogreader.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

typedef enum TxPageKind
{
	TX_PAGE_META = 0x7801,
	TX_PAGE_LOG = 0x7802,
	TX_PAGE_HISTORY = 0x7803
} TxPageKind;

/* Follows the standard page header.  The payload follows this, and ends at pd_lower. */
typedef struct TxPageHeader
{
	uint16 kind;
	uint16 format;
	BlockNumber next; /* in its ring, or in the list of recycled pages */
	uint64 start;	  /* the stream offset of the payload */
} TxPageHeader;

#define TX_PAGE_PAYLOAD_START (MAXALIGN(SizeOfPageHeaderData) + sizeof(TxPageHeader))
#define TX_PAGE_PAYLOAD_SIZE (BLCKSZ - TX_PAGE_PAYLOAD_START)

/*
 * An index's tree shares its file with the server's empty B-tree, which has the first block.  The
 * server reads every block when it builds an index concurrently, so ours end with the zeroed
 * special space of an inner B-tree page, which it passes over.
 */
#define TX_INDEX_SPECIAL_SIZE 16

static inline bool
tx_is_tree(Relation rel)
{
	return rel->rd_rel->relkind == RELKIND_INDEX;
}

static inline size_t
tx_page_capacity(Relation rel)
{
	return TX_PAGE_PAYLOAD_SIZE - (tx_is_tree(rel) ? TX_INDEX_SPECIAL_SIZE : 0);
}

/* Nothing of the old page is kept, unless this is zero. */
#define TX_INIT_TABLE_PAGE 1
#define TX_INIT_INDEX_PAGE 2
#define tx_page_init_kind(rel) (tx_is_tree(rel) ? TX_INIT_INDEX_PAGE : TX_INIT_TABLE_PAGE)

static inline TxPageHeader *
tx_page_header(Page page)
{
	return (TxPageHeader *) PageGetContents(page);
}

static inline char *
tx_page_payload(Page page)
{
	return (char *) page + TX_PAGE_PAYLOAD_START;
}

/* Sets the header and a stretch of the payload.  Up to `data`, this is what the WAL holds. */
typedef struct TxPageWrite
{
	TxPageHeader header;
	uint16 offset;
	uint16 size;
	uint16 used; /* the payload's length afterwards */
	uint16 init; /* zero, or TX_INIT_...; the WAL has flags of its own here too */

	const char *data;
	BlockNumber block;
} TxPageWrite;

#define TX_PAGE_WRITE_SIZE offsetof(TxPageWrite, data)

extern void tx_page_apply(Page page, const TxPageWrite *write);

/* One or two writes to pinned buffers, atomically.  The metapage comes first. */
extern void tx_page_write(Relation rel, const Buffer *buffers, const TxPageWrite *writes,
						  int count);

extern bool tx_page_redo(XLogReaderState *record); /* false if it is malformed */
extern void tx_page_mask(char *page, BlockNumber block);

/* Raises XX001. */
extern void tx_page_damaged(Relation rel, BlockNumber block, const char *problem)
	__attribute__((noreturn));

#endif
