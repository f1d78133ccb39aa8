/*
 * chunk.h
 *	  One column of one row group: a bitmap of its NULLs if it has some, then a stream of the other
 *	  values, the whole perhaps compressed.
 */
#ifndef TX_CHUNK_H
#define TX_CHUNK_H

#include "format/footer.h"

/* Remembers how a column took to zstd, so that little time goes on trying in vain. */
typedef struct TxCompression
{
	int level;
	int nfailures; /* in a row */
	int nskips;	   /* chunks to leave alone before the next try */
} TxCompression;

/*
 * Appends a chunk of at least one value, and sets the entry's size, checksum, encoding,
 * TX_CHUNK_ZSTD and TX_CHUNK_SHARED.  `nulls` has a bit for each row, and is used if there are more
 * rows than values.
 */
extern void tx_chunk_write(const TxValues *values, int nrows, const uint8 *nulls,
						   TxCompression *compression, TxChunkEntry *entry, StringInfo out);

/* Replaces the bytes by a zstd frame, if that saves as much as it must for a chunk. */
extern bool tx_compress_whole(StringInfo bytes, int level);

/* These two return false if the chunk is malformed. */
extern bool tx_chunk_inflated_size(const char *stored, size_t size, size_t *inflated_size);
extern bool tx_chunk_inflate(const char *stored, size_t size, char *out, size_t inflated_size);

/* A chunk whose checksum matched, decompressed. */
typedef struct TxChunk
{
	const TxChunkEntry *entry;
	int nrows;
	TxKind kind;
	int16 typlen;
	uint8 alignment; /* that by-reference Datums need */
	TxBytes bytes;
	TxBytes shared;		 /* with TX_CHUNK_SHARED, the table */
	uint32 shared_place; /* and its place among those of the file, from 1 */
} TxChunk;

/* These return false if the chunk is malformed, and allocate in the current memory context. */

/* Given `rows` (ascending), the other entries are zero. */
extern bool tx_chunk_decode(const TxChunk *chunk, const uint16 *rows, int nrows, TxVector *vector);
extern bool tx_chunk_fetch(const TxChunk *chunk, int row, Datum *value, bool *isnull);

/* Gives one entry for each of the rows (ascending). */
extern bool tx_chunk_fetch_rows(const TxChunk *chunk, const uint16 *rows, int nrows, Datum *values,
								bool *isnull);

/* As TxCodec's seek, in a column of integers that should have no NULLs. */
extern bool tx_chunk_seek(const TxChunk *chunk, int64 value, TxRange *rows);

/* Lists the rows of a varlena column that contain the needle. */
extern bool tx_chunk_search(const TxChunk *chunk, const TxNeedle *needle, uint16 *rows, int *nrows);

#endif
