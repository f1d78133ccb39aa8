/*
 * column.h
 *	  Collects one column's values for a row group, and turns them into a chunk.
 */
#ifndef TX_COLUMN_H
#define TX_COLUMN_H

#include "catalog/pg_type_d.h"

#include "compat.h"
#include "format/chunk.h"
#include "format/schema.h"
#include "format/sharing.h"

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
static inline TxColumnType
tx_column_type(const TxSchema *schema, AttrNumber attno)
{
	Form_pg_attribute attr;

	if (attno == TX_ATTR_DETAIL)
		return (TxColumnType){BYTEAOID, InvalidOid, -1, false, ALIGNOF_INT};
	if (attno == TX_ATTR_FLAGS)
		return (TxColumnType){INT2OID, InvalidOid, sizeof(int16), true, ALIGNOF_SHORT};
	if (attno <= 0)
		return (TxColumnType){INT8OID, InvalidOid, sizeof(int64), true, ALIGNOF_DOUBLE};

	attr = TupleDescAttr(schema->desc, attno - 1);
	return (TxColumnType){attr->attisdropped ? InvalidOid : attr->atttypid, attr->attcollation,
						  attr->attlen, attr->attbyval,
						  attr->attalign == TYPALIGN_DOUBLE ? ALIGNOF_DOUBLE : ALIGNOF_INT};
}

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
	Oid hash_role;	/* see tx_support_role() */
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
static pg_attribute_always_inline void
tx_column_add(TxColumnBuffer *column, Datum value)
{
	const char *stored = DatumGetPointer(value);

	if (TX_KIND_BY_VALUE(column->form) && column->hash == NULL)
		column->integers[column->count++] = value;
	else if (column->form == TX_KIND_VARLENA && column->hash == NULL && VARATT_IS_SHORT(stored) &&
			 !VARATT_IS_EXTERNAL(stored) &&
			 column->bytes.len + VARATT_SHORT_MAX + TX_SLACK <= column->bytes.maxlen)
	{
		size_t length = VARSIZE_SHORT(stored) - VARHDRSZ_SHORT;
		char *end = column->bytes.data + column->bytes.len;

		column->bytes.len += length;
		column->integers[column->count++] = length;
		memcpy(end, VARDATA_SHORT(stored), length);
	}
	else
		tx_column_add_any(column, value);
}

/* Adds rows first .. first + count - 1 of the vector as the group's rows from `row` on. */
extern void tx_column_add_vector(TxColumnBuffer *column, int row, const TxVector *vector, int first,
								 int count);
extern void tx_column_add_nulls(TxColumnBuffer *column, int row, int count);

/* For hidden columns, which have no filters. */
extern void tx_column_add_zeros(TxColumnBuffer *column, int count);

/* Appends the filter of the values so far, if there are any.  Call before tx_column_flush(). */
extern void tx_column_write_filter(TxColumnBuffer *column, StringInfo out);

/* Appends the chunk and describes it, but for its offset.  The buffer is then empty. */
extern void tx_column_flush(TxColumnBuffer *column, int nrows, TxSharing *sharing,
							TxChunkEntry *entry, StringInfo literals, StringInfo out);

#endif
