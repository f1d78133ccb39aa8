/*
 * input.h
 *	  The inside of a file reader: gets checked footers, chunks and filters from disk or the cache.
 *
 * Functions that return a string return NULL, or what is wrong with the file.  Their callers
 * raise that as an error, or list it.
 */
#ifndef TX_INPUT_H
#define TX_INPUT_H

#include "catalog/pg_type_d.h"
#include "storage/fd.h"

#include "format/cache.h"
#include "format/chunk.h"
#include "format/chunk_cache.h"
#include "format/file.h"
#include "format/scan_buffer.h"

struct TxFileReader
{
	TxSchema *schema;
	TxStorage storage;
	TxFile file;
	MemoryContext context;
	MemoryContextCallback on_reset;

	const TxFooter *footer;
	bool uses_cache;
	TxBlock *footer_block;	/* pinned, if the footer is in this process's cache */
	TxChunkPin footer_pin;	/* or in the shared one */
	TxFooter shared_footer; /* then its pointers, into there */
	const char *contents;	/* a small file is kept whole, with its footer */
	uint64 footer_offset;
	TxFileMeter *meter; /* or NULL */

	uint64 read_ahead_to;
	TxScanBuffer **buffers; /* by TX_COLUMN_INDEX; made as scans need them */
	File descriptor;		/* or -1 */
	dlist_node open_node;

	const Datum **group_keys; /* first and last of each group, as they are asked for */
};

/* How likely bytes are to be wanted again. */
typedef enum TxAccess
{
	TX_ACCESS_SCAN, /* uses the cache, but does not add to it */
	TX_ACCESS_RANDOM
} TxAccess;

/* Makes a reader in the current memory context, even if there is a problem. */
extern const char *tx_input_open(TxSchema *schema, const TxStorage *storage, const TxFile *file,
								 bool use_cache, TxFileReader **result);

/* NULL for a column that was added after the file was written. */
static inline const TxColumnEntry *
tx_input_column(const TxFileReader *reader, AttrNumber attno)
{
	uint32 index = TX_COLUMN_INDEX(attno);

	return index < reader->footer->ncolumns ? &reader->footer->columns[index] : NULL;
}

/*
 * Makes stored values of a one-byte type Datums of this platform, whose char may have either sign.
 * Only the low byte counts: version 1 extended it as the writer's platform did.
 */
static inline void
tx_input_convert_bytes(const TxColumnEntry *column, Datum *values, int count)
{
	if (unlikely(column->typlen == 1) && column->kind == TX_KIND_INTEGER && column->type != BOOLOID)
		for (int i = 0; i < count; i++)
			values[i] = CharGetDatum((char) values[i]);
}

/* The bytes that these two give last until the next call of either, for any file. */
extern const char *tx_input_chunk(TxFileReader *reader, int group, AttrNumber attno,
								  TxAccess access, TxChunk *chunk);
extern const char *tx_input_filter(TxFileReader *reader, const TxExtent *entry, TxAccess access,
								   TxBytes *filter);

/* A chunk of this column and group, or a shared table if the group is -1, checked but not inflated.
 */
extern const char *tx_input_stored(TxFileReader *reader, const TxExtent *extent, int column,
								   int group, const char **data);

/* Whether the column's bounds and hashes still hold: ALTER TYPE may have relabelled it. */
extern bool tx_input_type_is_unchanged(const TxFileReader *reader, const TxColumnEntry *column,
									   AttrNumber attno);

/* Until this is called with zero, a read of a chunk may take in the bytes up to `end` as well. */
extern void tx_input_read_ahead(TxFileReader *reader, uint64 end);

/* Probes a filter, and raises any problem. */
extern bool tx_input_may_have(TxFileReader *reader, const TxExtent *entry, uint64 hash);

/* Lets go of the last chunk: frees the memory of a large one, and unpins its shared table. */
extern void tx_input_release(void);

/* Deserializes a key in the footer's literals into the current memory context. */
extern const char *tx_input_key(const TxFileReader *reader, uint32 place, Datum *key);

extern const char *tx_input_check_size(TxFileReader *reader);

/* Words for a chunk that passed its checksum but cannot be decoded.  Raises an error if that is
 * because a later release wrote it. */
extern const char *tx_input_malformed(const TxFileReader *reader, int group, AttrNumber attno);

extern void tx_input_damaged(const TxFileReader *reader, const char *problem)
	__attribute__((noreturn));

static inline void
tx_input_check(const TxFileReader *reader, const char *problem)
{
	if (unlikely(problem != NULL))
		tx_input_damaged(reader, problem);
}

#endif
