/*
 * options.h
 *	  A table's options, as kept in pg_class.reloptions.
 */
#ifndef TX_OPTIONS_H
#define TX_OPTIONS_H

#include "utils/rel.h"

#include "storage/storage.h"

/* The options that can change without a rewrite.  The others make up the TxLayout. */
typedef struct TxOptions
{
	int64 retention; /* microseconds */
	int compression_level;
	bool auto_maintenance;
} TxOptions;

extern void tx_options_read(Relation rel, TxOptions *options);

/* The layout that the catalog asks for: the primary key and the options. */
extern void tx_layout_from_catalog(Relation rel, TxLayout *layout);

/* The layout of a table with no key and no options. */
extern void tx_layout_default(TxLayout *layout);

/* Attribute numbers of the plain columns of non-unique indexes: files get Bloom filters on them. */
extern Bitmapset *tx_indexed_columns(Relation rel);

extern void tx_options_init(void);

#endif
