/*
 * table.h
 *	  Rows in memory, by column, and their order.
 */
#ifndef TX_SORT_TABLE_H
#define TX_SORT_TABLE_H

#include "exec/partitions.h"
#include "vector/hash.h"
#include "vector/order.h"

#define TX_MAX_SORT_KEYS 64

/* What to sort, and how. */
typedef struct TxSortSpec
{
	int ncolumns;
	TxColumnType *types;
	int nkeys;
	int *key_columns;
	TxSortKey *keys;

	/* Rows that are equal in these first keys need only come together, in any order of groups. */
	int ngrouped;
	TxHashKey *hash_keys;
	bool first_only; /* of each group */
} TxSortSpec;

typedef struct TxSortTable
{
	int nrows;
	TxVector *columns; /* flat or decimal, of nrows each, as they were loaded */
	uint32 *order;	   /* the row at each place */
	uint8 *shared;	   /* how many leading keys each place has in common with the one before */
} TxSortTable;

/* The memory that a table takes for each row, but for data passed by reference. */
extern Size tx_sort_row_bytes(int ncolumns);

/*
 * Loads and sorts a partition, in the current memory context, which must be its own.  NULL if that
 * would then exceed the budget.
 */
extern TxSortTable *tx_sort_table_make(const TxSortSpec *spec, TxBlocks *blocks, int partition,
									   Size budget);

/* A dense vector of a column's rows, in the current memory context. */
extern TxVector *tx_sort_table_gather(const TxSortTable *table, int column, const uint32 *rows,
									  int count);

#endif
