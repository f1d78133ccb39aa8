/*
 * partitions.h
 *	  Deals rows out to the partitions of a block store (blocks.h), and reads them back as vectors.
 */
#ifndef TX_PARTITIONS_H
#define TX_PARTITIONS_H

#include "exec/blocks.h"
#include "vector/frame.h"

/* Any struct without pointers can be a column, as a fixed-length type passed by reference. */
typedef struct TxColumnType
{
	int16 typlen;
	bool typbyval;
} TxColumnType;

typedef struct TxPartitioner TxPartitioner;

/* Rows wait in `buffer_bytes` of memory, so that blocks are not tiny; 32 kB a partition is good. */
extern TxPartitioner *tx_partitioner_create(TxBlocks *blocks, int npartitions, int ncolumns,
											const TxColumnType *types, Size buffer_bytes);

/*
 * The vectors are dense, and `targets` has each row's partition; NULL means the first.  Rows of a
 * partition keep their order.  Leaves garbage in the current memory context.
 */
extern void tx_partitioner_put(TxPartitioner *partitioner, const TxVector *const *columns,
							   const uint16 *targets, int count);

/* For a partitioner of one partition: adds the rows at once, to any partition of the store. */
extern void tx_partitioner_put_all(TxPartitioner *partitioner, const TxVector *const *columns,
								   int partition, int count);

/* Adds the waiting rows to the store.  More may be put afterwards. */
extern void tx_partitioner_flush(TxPartitioner *partitioner);

/* Drops the waiting rows. */
extern void tx_partitioner_reset(TxPartitioner *partitioner);
extern void tx_partitioner_destroy(TxPartitioner *partitioner);

/*
 * Sets the columns to dense vectors of a block's rows, and returns how many there are, at most
 * TX_GROUP_ROWS.  The vectors point into the block, and into the current memory context.  Decimals
 * stay decimals as a rule; dictionaries become flat.
 */
extern int tx_block_unpack(const void *block, int ncolumns, const TxColumnType *types,
						   const TxVector **columns);

/* Only counts them. */
extern int tx_block_rows(const void *block);

#endif
