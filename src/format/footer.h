/*
 * footer.h
 *	  The structures at the end of a file, which are used in place.
 *
 * A file is its chunks and filters, then the footer, then the trailer.  The footer is a head and
 * arrays of groups, chunks, filters and columns, then the literals: keys, and bounds that are
 *strings.  docs/format.md has the details.
 */
#ifndef TX_FOOTER_H
#define TX_FOOTER_H

#include "format/encoding.h"

#define TX_FILE_MAGIC 0x31465854 /* "TXF1" */

#define TX_MAX_FOOTER_SIZE (768 * 1024 * 1024)

/* One filter of keys serves this many row groups. */
#define TX_KEY_FILTER_GROUPS 16

typedef struct TxTrailer
{
	uint32 footer_size;
	uint32 format_version;
	uint32 crc; /* of the footer and the two fields above */
	uint32 magic;
} TxTrailer;

typedef struct TxFooterHead
{
	uint64 storage_id;
	uint64 file_number;
	uint32 ngroups;
	uint32 nchunks;
	uint32 nfilters;
	uint32 nkey_filters; /* the first of the filters; zero in a base file */
	uint32 ncolumns;	 /* by TX_COLUMN_INDEX */
	uint32 literals_size;
} TxFooterHead;

typedef struct TxGroupEntry
{
	uint64 offset;
	int64 end_row;
	int64 first_prefix; /* tx_key_prefix() */
	int64 last_prefix;
	uint32 first_key; /* in the literals */
	uint32 last_key;
} TxGroupEntry;

#define TX_CHUNK_ALL_NULL 0x01
#define TX_CHUNK_ZSTD 0x02
#define TX_CHUNK_BOUNDS 0x04
#define TX_CHUNK_EXACT_BOUNDS 0x08
#define TX_CHUNK_SUM 0x10

/*
 * A chunk of size zero is all NULL or has `min` in every row.  Its entry says nothing that depends
 * on the group, so that one entry can serve a whole column.
 */
typedef struct TxChunkEntry
{
	uint32 offset; /* from the group's */
	uint32 size;
	uint32 crc;
	uint16 nnulls;
	uint8 flags;
	uint8 encoding; /* the stream's; for decimals, TX_CHUNK_DECIMAL plus the scale */
	int64 min;		/* a Datum, a decimal, or a string's TX_LITERAL */
	int64 max;
	int64 sum;
} TxChunkEntry;

#define TX_CHUNK_DECIMAL 0x80

static inline TxEncoding
tx_chunk_encoding(const TxChunkEntry *chunk)
{
	return chunk->encoding & TX_CHUNK_DECIMAL ? TX_ENCODING_DECIMAL : (TxEncoding) chunk->encoding;
}

#define TX_LITERAL(offset, length) ((int64) (((uint64) (length) << 32) | (offset)))

/* Where a filter lies.  Size zero stands for a filter of no values. */
typedef struct TxExtent
{
	uint64 offset;
	uint32 size;
	uint32 crc;
} TxExtent;

#define TX_COLUMN_UNIFORM 0x01	/* one chunk entry serves every group */
#define TX_COLUMN_FILTERED 0x02 /* it has a filter for each group */

typedef struct TxColumnEntry
{
	Oid type; /* as declared when the file was written; zero if dropped */
	Oid collation;
	uint32 first_chunk;
	uint32 first_filter;
	int16 typlen;
	uint8 kind;
	uint8 flags;
} TxColumnEntry;

StaticAssertDecl(sizeof(TxTrailer) == 16 && sizeof(TxFooterHead) == 40 &&
					 sizeof(TxGroupEntry) == 40 && sizeof(TxChunkEntry) == 40 &&
					 sizeof(TxExtent) == 16 && sizeof(TxColumnEntry) == 20,
				 "these are stored on disk");

typedef struct TxFooter
{
	TxFooterHead head;
	const TxGroupEntry *groups;
	const TxChunkEntry *chunks;
	const TxExtent *filters;
	const TxColumnEntry *columns;
	const char *literals;
} TxFooter;

/*
 * Points into the data, which is MAXALIGNed.  False if it is malformed.  Afterwards groups have
 * from 1 to TX_GROUP_ROWS rows, and the indexes in groups and columns are in range.  Chunk and
 * filter entries are checked when they are used.
 */
extern bool tx_footer_open(TxFooter *footer, const char *data, size_t size);

/* NULL if the reference is malformed. */
extern const char *tx_footer_string(const TxFooter *footer, int64 reference, uint32 *length);

static inline int64
tx_footer_group_start(const TxFooter *footer, int group)
{
	return group > 0 ? footer->groups[group - 1].end_row : 0;
}

static inline int
tx_footer_group_rows(const TxFooter *footer, int group)
{
	return footer->groups[group].end_row - tx_footer_group_start(footer, group);
}

static inline const TxChunkEntry *
tx_footer_chunk(const TxFooter *footer, const TxColumnEntry *column, int group)
{
	return &footer->chunks[column->first_chunk + (column->flags & TX_COLUMN_UNIFORM ? 0 : group)];
}

#endif
