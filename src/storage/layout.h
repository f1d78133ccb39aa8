/*
 * layout.h
 *	  What the catalog asks of a table's storage: its layout and its Bloom filters.
 */
#ifndef TX_LAYOUT_H
#define TX_LAYOUT_H

#include "catalog/pg_index.h"
#include "utils/rel.h"

#include "storage/storage.h"

#define TX_DEFAULT_BUCKETS 4

/*
 * The layout that the primary key and the options ask for.  Raises an error if the options do not
 * fit the columns or each other.  Without a key only the number of buckets counts, but the other
 * options may be set, since a restore adds the key last.
 */
extern void tx_layout_from_catalog(Relation rel, TxLayout *layout);

/* The layout of a table with no key and no options. */
extern void tx_layout_default(TxLayout *layout);

/* See TX_LAYOUT_SIGNED_CHAR_HASH. */
extern bool tx_type_hashes_as_char(Oid type);

/* See TX_LAYOUT_SHUNS_FALSE_HASH. */
extern bool tx_type_has_false_hash(Oid type, Oid collation);

/* The column's place in the key, or -1. */
extern int tx_layout_key_position(const TxLayout *layout, AttrNumber attno);

/* Whether merging records needs this column's order or values. */
extern bool tx_layout_uses_column(const TxLayout *layout, AttrNumber attno);

/* Of a column that is folded by listagg. */
extern const char *tx_layout_delimiter(const TxLayout *layout, AttrNumber attno);

/* Copies of the relation's pg_index rows, as Form_pg_index, without the fields after indkey. */
extern List *tx_index_forms(Relation rel);

/* The one that is the primary key, or NULL. */
extern Form_pg_index tx_primary_index(Relation rel);

/* Whether Bloom filters can stand for it: a whole hash, BRIN or B-tree index on plain columns. */
extern bool tx_index_suits_filters(Form_pg_index index);

/* Whether they do, since it has no tree. */
extern bool tx_index_wants_filters(Form_pg_index index);

/* Attribute numbers of the columns of those. */
extern Bitmapset *tx_indexed_columns(Relation rel);

#endif
