/*
 * radix.h
 *	  Sorts a table's rows one key at a time, by words that are in the order of its values.
 */
#ifndef TX_RADIX_H
#define TX_RADIX_H

#include "exec/sort/table.h"

typedef struct TxSortItem
{
	uint64 word;
	uint32 row;
} TxSortItem;

/*
 * Sets the table's `order` and fills its `shared`.  There is room for two items a row, which the
 * table takes over.  If `hashed`, the first items' words are the hashes of the grouped keys.
 */
extern void tx_radix_sort(const TxSortSpec *spec, TxSortTable *table, TxSortItem *items,
						  bool hashed);

#endif
