/*
 * same_rows.h
 *	  Whether stored records give the same rows under other column types and another layout.
 */
#ifndef TX_SAME_ROWS_H
#define TX_SAME_ROWS_H

#include "utils/rel.h"

#include "format/schema.h"

/* Whether the merge might order or fold the column's values in another way after the change. */
extern bool tx_merges_differently(const TxLayout *layout, Form_pg_attribute before,
								  Form_pg_attribute after);

/*
 * For every version and for own writes.  `stored` reads the table's records as they were written,
 * and the relation has the new types.  May read all the files.
 */
extern bool tx_gives_same_rows(Relation rel, TxSchema *stored, const TxLayout *layout);

/* Whether the layout has the same key and version column, so that a remembered delete means the
 * same. */
extern bool tx_competes_alike(const TxLayout *before, const TxLayout *after);

/* If not, equal keys that a false hash has kept apart could meet, and one replace the other. */
extern bool tx_tells_keys_apart_alike(const TxLayout *before, const TxLayout *after);

/* For one of those columns: whether its stored values can stay as they are. */
extern bool tx_column_stays(const TxSchema *stored, TupleDesc after, AttrNumber attno);

#endif
