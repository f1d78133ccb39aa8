/*
 * fold.h
 *	  Makes one row of a key's records as they stream by, in bounded memory.
 */
#ifndef TX_FOLD_H
#define TX_FOLD_H

#include "format/schema.h"

typedef struct TxFolder
{
	TxSchema *schema;

	/* The columns asked for, the key, and those that the engine must see. */
	bool all_columns;
	Bitmapset *columns;

	TxRow row;	  /* the result so far; other columns stay NULL unless the caller fills them */
	TxRow record; /* for the caller to read each record into */

	/* For the values of both.  It changes when the row is moved. */
	MemoryContext context;
	size_t move_at;
} TxFolder;

/* Allocates in the current memory context. */
extern void tx_folder_init(TxFolder *folder, TxSchema *schema, const Bitmapset *columns,
						   bool all_columns);

/* Frees the last row's values. */
extern void tx_folder_reset(TxFolder *folder);

/* Applies `record` to `row`.  Call it in the folder's context; it returns in the new one. */
extern void tx_folder_apply(TxFolder *folder);

/* Copies the row's values to a new context, so that they point into no record.  As above. */
extern void tx_folder_move(TxFolder *folder);

/* Makes a copy with arrays of its own and no flags or detail, and returns its size. */
extern size_t tx_row_copy(const TxSchema *schema, const TxRow *row, TxRow *copy,
						  MemoryContext context);

#endif
