/*
 * fold.h
 *	  Makes one row of a key's records as they stream by, in bounded memory.
 */
#ifndef TX_FOLD_H
#define TX_FOLD_H

#include "compat.h"
#include "format/schema.h"

typedef struct TxFolder
{
	TxSchema *schema;

	/* The columns asked for, those that the engine must see, and maybe the key; in two forms. */
	bool all_columns;
	bool with_keys;
	Bitmapset *columns;
	AttrNumber *attnos;
	int ncolumns;

	TxRow row;	  /* the result so far; other columns stay NULL unless the caller fills them */
	TxRow record; /* for the caller to read each record into */

	/* For the values of both.  It changes when the row is moved. */
	MemoryContext context;
	size_t move_at;
} TxFolder;

/* Allocates in the current memory context. */
extern void tx_folder_init(TxFolder *folder, TxSchema *schema, const Bitmapset *columns,
						   bool all_columns, bool with_keys);

/* Frees the last row's values. */
extern void tx_folder_reset(TxFolder *folder);

/* Applies `record` to `row`.  Call it in the folder's context; it returns in the new one. */
extern void tx_folder_apply(TxFolder *folder);

/* Copies the row's values to a new context, so that they point into no record.  As above. */
extern void tx_folder_move(TxFolder *folder);

/* Into the arrays of `to`, which may be `from`, and the current memory context; without flags. */
extern void tx_row_copy(const TxSchema *schema, const TxRow *from, TxRow *to);

/* Zero if the value is all in its Datum. */
static inline size_t
tx_referenced_size(const TxSchema *schema, const TxRow *row, int column)
{
	Form_pg_attribute attribute;

	if (row->isnull[column])
		return 0;
	attribute = TupleDescAttr(schema->desc, column);
	if (attribute->attbyval)
		return 0;
	return attribute->attlen > 0 ? (size_t) attribute->attlen :
								   VARSIZE_ANY(DatumGetPointer(row->values[column]));
}

#endif
