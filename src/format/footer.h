/*
 * footer.h
 *	  The structures at the end of a file, which are used in place.
 *
 * A file is its stripes, shared tables and filters, then the footer, then the trailer.  The footer
 * is a list of tagged sections.  Version 1 had the same arrays in a fixed order, so one TxFooter
 * describes either.  docs/format.md has the details, and says how to add a section.
 */
#ifndef TX_FOOTER_H
#define TX_FOOTER_H

#include "format/encoding.h"

#define TX_FILE_MAGIC 0x31465854 /* "TXF1" */

/* What the writer writes.  Every earlier version is read too. */
#define TX_FILE_VERSION 2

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
} TxFooterHead;

/* Stored on disk. */
typedef enum TxSectionTag
{
	TX_SECTION_GROUPS = 1,
	TX_SECTION_CHUNKS,
	TX_SECTION_COLUMNS,
	TX_SECTION_LITERALS,
	TX_SECTION_KEY_FILTERS,
	TX_SECTION_COLUMN_FILTERS,
	TX_SECTION_SHARED_TABLES,
	TX_END_OF_SECTIONS
} TxSectionTag;

/* A reader that does not know the section must refuse the file.  Otherwise it skips it. */
#define TX_SECTION_REQUIRED 0x01

#define TX_SECTION_ALIGNMENT 8

/* Followed by the section's bytes, and zeros up to the alignment.  An absent section is empty. */
typedef struct TxSectionHead
{
	uint16 tag;
	uint16 flags;
	uint32 size;
} TxSectionHead;

typedef struct TxGroupEntry
{
	uint64 offset; /* of its stripe */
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
#define TX_CHUNK_SHARED 0x20 /* its dictionary or symbol table is a shared one */

/*
 * A chunk of size zero is all NULL or has `min` in every row.  Its entry says nothing that depends
 * on the group, so that one entry can serve a whole column.
 */
typedef struct TxChunkEntry
{
	uint32 offset; /* from the stripe's */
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

/* Whether it is a dictionary whose strings cost little to make, beside its codes. */
static inline bool
tx_chunk_is_mostly_codes(const TxChunkEntry *chunk)
{
	return chunk->encoding == TX_ENCODING_DICTIONARY && chunk->size <= 4 * TX_GROUP_ROWS;
}

#define TX_LITERAL(offset, length) ((int64) (((uint64) (length) << 32) | (offset)))

/* Where a filter or a shared table lies.  Size zero stands for a filter of no values. */
typedef struct TxExtent
{
	uint64 offset;
	uint32 size;
	uint32 crc;
} TxExtent;

/* In order of column, encoding and first group.  It serves until the next for both of those. */
typedef struct TxSharedEntry
{
	TxExtent extent;
	uint32 first_group;
	uint16 column; /* TX_COLUMN_INDEX */
	uint8 encoding;
	uint8 flags; /* TX_CHUNK_ZSTD */
} TxSharedEntry;

static inline uint64
tx_shared_entry_order(const TxSharedEntry *entry)
{
	return (uint64) entry->column << 40 | (uint64) entry->encoding << 32 | entry->first_group;
}

#define TX_COLUMN_UNIFORM 0x01	/* one chunk entry serves every group */
#define TX_COLUMN_FILTERED 0x02 /* it has a filter for each group */

/* From this bit up: one more than the compression level, or zero if that is not known. */
#define TX_COLUMN_LEVEL_SHIFT 3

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

StaticAssertDecl(sizeof(TxTrailer) == 16 && sizeof(TxFooterHead) == 16 &&
					 sizeof(TxSectionHead) == 8 && sizeof(TxSharedEntry) == 24 &&
					 sizeof(TxGroupEntry) == 40 && sizeof(TxChunkEntry) == 40 &&
					 sizeof(TxExtent) == 16 && sizeof(TxColumnEntry) == 20,
				 "these are stored on disk");

typedef struct TxFooter
{
	TxFooterHead head;
	uint32 ngroups;
	uint32 nchunks;
	uint32 ncolumns; /* by TX_COLUMN_INDEX */
	uint32 literals_size;
	uint32 nkey_filters; /* may be zero */
	uint32 nfilters;
	uint32 nshared;
	const TxGroupEntry *groups;
	const TxChunkEntry *chunks;
	const TxColumnEntry *columns;
	const char *literals; /* keys, and bounds that are strings */
	const TxExtent *key_filters;
	const TxExtent *filters; /* of columns */
	const TxSharedEntry *shared;
} TxFooter;

/*
 * Points into the data, which is MAXALIGNed.  False if it is malformed, or has a required section
 * that this release lacks; *unknown_tag is then its tag, and otherwise -1.  Afterwards groups have
 * from 1 to TX_GROUP_ROWS rows, and the indexes in groups and columns are in range.  The other
 * entries are checked when they are used.
 */
extern bool tx_footer_open(TxFooter *footer, uint32 version, const char *data, size_t size,
						   int *unknown_tag);

/* After the data has been copied, maybe by another process. */
extern void tx_footer_move(TxFooter *footer, const char *from, const char *to);

/* The table that a chunk with TX_CHUNK_SHARED uses.  NULL if there is none. */
extern const TxSharedEntry *tx_footer_shared_table(const TxFooter *footer, int column, int encoding,
												   int group);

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

/* Whether no other group is in its stripe, as always in version 1.  Its chunks then lie together.
 */
static inline bool
tx_footer_group_is_alone(const TxFooter *footer, int group)
{
	const TxGroupEntry *entry = &footer->groups[group];

	return (group == 0 || entry[-1].offset != entry->offset) &&
		   ((uint32) group + 1 == footer->ngroups || entry[1].offset != entry->offset);
}

static inline const TxChunkEntry *
tx_footer_chunk(const TxFooter *footer, const TxColumnEntry *column, int group)
{
	return &footer->chunks[column->first_chunk + (column->flags & TX_COLUMN_UNIFORM ? 0 : group)];
}

#endif
