/*
 * sort.h
 *	  Sorts records in memory by bucket, key and age.
 */
#ifndef TX_SORT_H
#define TX_SORT_H

#include "merge/record.h"

/* Memory that sorting takes for each record, unless many keys start alike. */
#define TX_SORT_BYTES (2 * sizeof(uint64) + sizeof(int32))

#define TX_SORT_INDEX_BITS 31

typedef void (*TxKeyReader)(const void *records, const TxSchema *schema, int index, Datum *key);

typedef struct TxSort
{
	const TxSchema *schema;
	const void *records;
	TxKeyReader read_key;
	uint64 *words;
	uint64 *digits;
	int count;
	uint32 buckets; /* all their bits */
} TxSort;

extern void tx_sort_begin(TxSort *sort, const TxSchema *schema, const void *records,
						  TxKeyReader read_key, int capacity);

/* Records are added oldest first, by rising index. */
static inline void
tx_sort_add(TxSort *sort, int index, int bucket, int64 prefix)
{
	sort->buckets |= bucket;
	sort->words[sort->count] = (uint64) bucket << TX_SORT_INDEX_BITS | index;
	sort->digits[sort->count++] = prefix;
}

/* Returns the indexes in order, in the current memory context. */
extern int32 *tx_sort_finish(TxSort *sort, int *count);

/*
 * Returns the indexes of those of records first .. end - 1 that are not dead, in order, in the
 * current memory context.
 */
extern int32 *tx_sort_records(const TxSchema *schema, TxRecord *const *records, int first, int end,
							  int *count);

#endif
