/*
 * unread.h
 *	  Large values of a row that are left in their file until someone needs them.
 *
 * A row holds NULL in the place of each.  None of them is NULL, or part of the key, or a version.
 */
#ifndef TX_UNREAD_H
#define TX_UNREAD_H

#include "format/file.h"
#include "merge/view.h"

#define TX_MAX_UNREAD 11

/* Plain data, which holds to the end of the transaction. */
typedef struct TxUnread
{
	int16 count;
	AttrNumber attnos[TX_MAX_UNREAD];
	int64 bytes; /* of each, on average; a guess */
	int64 position;
	TxFile file;
} TxUnread;

/* Whether its rows are, in the main, large enough to have such values. */
extern bool tx_view_has_large_rows(const TxView *view);

/* Reads a record with all columns, but for large values that are not among those `needed`. */
extern void tx_read_small_values(const TxSchema *schema, TxFileReader *file, int64 position,
								 const Bitmapset *needed, TxRow *row, TxUnread *unread);

/* The same, where even a few bytes are large, since hardly any value will be needed. */
extern void tx_read_all_but_text(const TxSchema *schema, TxFileReader *file, int64 position,
								 TxRow *row, TxUnread *unread);

/* The reader is of the unread values' file.  These allocate in the current memory context. */
extern Datum tx_unread_value(const TxUnread *unread, TxFileReader *file, AttrNumber attno);

/* Puts one in the row, and takes it off the list; the last one takes its index. */
extern void tx_unread_fill(TxUnread *unread, int index, TxFileReader *file, TxRow *row);

static inline void
tx_unread_forget(TxUnread *unread, int index)
{
	unread->attnos[index] = unread->attnos[--unread->count];
}

#endif
