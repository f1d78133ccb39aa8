/*
 * column.h
 *	  Collects one column's values for a row group, and turns them into a chunk.
 */
#ifndef TX_COLUMN_H
#define TX_COLUMN_H

#include "compat/format.h"
#include "format/chunk.h"
#include "format/schema.h"

/* What the format needs to know of a column's type. */
typedef struct TxColumnType
{
	Oid type; /* zero if the column is dropped */
	Oid collation;
	int16 typlen;
	bool byval;
	uint8 alignment; /* in bytes */
} TxColumnType;

/* For hidden columns too. */
extern TxColumnType tx_column_type(const TxSchema *schema, AttrNumber attno);

typedef struct TxColumnBuffer
{
	TxKind form; /* the kind, or VARLENA once a numeric has proved to be no decimal */
	int16 typlen;
	int count;		 /* of values; NULLs are only bits */
	int64 *integers; /* Datums, decimals, or the lengths of strings */
	uint8 *nulls;
	int scale;
	StringInfoData bytes; /* strings, end to end; unallocated until there is one */

	FmgrInfo *hash; /* NULL unless the column gets filters */
	uint64 *hashes;

	TxKind kind;
	Oid base_type;
	Oid collation;
	MemoryContext context;
	TxCompression compression;
	TxEncoderMemory memory;
} TxColumnBuffer;

/* The buffer lives in the current memory context, and has room for no rows at first. */
extern void tx_column_init(TxColumnBuffer *column, const TxSchema *schema, AttrNumber attno);
extern void tx_column_reserve(TxColumnBuffer *column, int old_rows, int new_rows);

static inline void
tx_column_add_null(TxColumnBuffer *column, int row)
{
	column->nulls[row / 8] |= 1 << (row % 8);
}

extern void tx_column_add_any(TxColumnBuffer *column, Datum value);

/* Copies a value that is not NULL.  May leave garbage in the current memory context. */
static inline void
tx_column_add(TxColumnBuffer *column, Datum value)
{
	if (TX_KIND_BY_VALUE(column->form) && column->hash == NULL)
		column->integers[column->count++] = value;
	else
		tx_column_add_any(column, value);
}

/* Adds rows first .. first + count - 1 of the vector as the group's rows from `row` on. */
extern void tx_column_add_vector(TxColumnBuffer *column, int row, const TxVector *vector, int first,
								 int count);

/* Appends the filter of the values so far, if there are any.  Call before tx_column_flush(). */
extern void tx_column_write_filter(TxColumnBuffer *column, StringInfo out);

/* Appends the chunk and describes it, but for its offset.  The buffer is then empty. */
extern void tx_column_flush(TxColumnBuffer *column, int nrows, TxChunkEntry *entry, StringInfo heap,
							StringInfo out);

#endif
