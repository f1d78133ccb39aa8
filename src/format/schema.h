/*
 * schema.h
 *	  The columns and key of a table, as records and files need them.
 */
#ifndef TX_SCHEMA_H
#define TX_SCHEMA_H

#include "access/tupdesc.h"
#include "nodes/bitmapset.h"

#include "format/key.h"
#include "storage/storage.h"

/* Columns go by attribute number.  Every record also has these, which are never NULL but detail. */
#define TX_ATTR_ROW_NUMBER 0 /* int8; the key of a table that has none.  See also remembered.h */
#define TX_ATTR_VERSION (-1) /* int8 */
#define TX_ATTR_FLAGS (-2)	 /* int2 */
#define TX_ATTR_DETAIL (-3)	 /* bytea */
#define TX_HIDDEN_COLUMNS 4

/* A column's index in an array that holds the hidden ones too. */
#define TX_COLUMN_INDEX(attno) ((attno) + TX_HIDDEN_COLUMNS - 1)

/*
 * A record is an UPSERT unless it is a DELETE, which has only its key.  An UPSERT carries a whole
 * row, and that is the result if the key is not live.  If it is, a record that is not PARTIAL
 * replaces the row under every merge engine.  A PARTIAL one has a mask as its detail (bit
 * attno - 1, least significant first; columns past its end are not named) and goes through the
 * merge engine, or with OVERWRITE just sets the named columns.
 *
 * An UPDATE that changes the key leaves two MOVED records.  The DELETE's detail is the new key,
 * so that a concurrent writer can follow the row as it would on heap.
 *
 * An EXPIRED DELETE is one that the table's ttl made.  Only changes() tells it from any other.
 * A REMEMBERED DELETE also has the version column; merge/remembered.h tells the rest.
 */
#define TX_RECORD_DELETE 0x01
#define TX_RECORD_PARTIAL 0x02
#define TX_RECORD_OVERWRITE 0x04
#define TX_RECORD_MOVED 0x08
#define TX_RECORD_EXPIRED 0x10
#define TX_RECORD_REMEMBERED 0x20
#define TX_RECORD_DATED 0x40

/* One record or merged row, taken apart. */
typedef struct TxRow
{
	Datum *values; /* by attribute number less one; never toasted or compressed */
	bool *isnull;
	int64 row_number;
	TxVersion version;
	uint8 flags;
	const bytea *detail; /* or NULL; may have a short header */
} TxRow;

/* Lives at least to the end of the transaction in which it was obtained. */
typedef struct TxSchema
{
	MemoryContext context;
	const char *name; /* the table's, for errors */
	Oid owner;		  /* the table's; see support/owner.h */
	TupleDesc desc;	  /* with the missing values of columns added later */
	TxLayout layout;
	TxKeyDesc key;
	bool remembers; /* it may have REMEMBERED records */
	int compression_level;
	Bitmapset *indexed_columns;				/* attribute numbers that get Bloom filters */
	struct TxEngineState *engine;			/* made on first use by the merge */
	struct TxIndexExpressions *expressions; /* a tree's, if index/entry.c has kept them */
} TxSchema;

/* The row's key.  By-reference values point into the row. */
static inline void
tx_row_key(const TxSchema *schema, const TxRow *row, Datum *key)
{
	for (int i = 0; i < schema->key.ncolumns; i++)
	{
		AttrNumber attno = schema->key.columns[i].attno;

		key[i] =
			attno == TX_ATTR_ROW_NUMBER ? Int64GetDatum(row->row_number) : row->values[attno - 1];
	}
}

#endif
