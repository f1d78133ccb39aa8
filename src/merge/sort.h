/*
 * sort.h
 *	  Sorts packed records by bucket, key and age.
 */
#ifndef TX_SORT_H
#define TX_SORT_H

#include "merge/record.h"

/* Memory that sorting takes for each record, unless many keys start alike. */
#define TX_SORT_BYTES (2 * sizeof(uint64) + sizeof(int32))

/*
 * Returns the indexes of those of records first .. end - 1 that are not dead, in order, in the
 * current memory context.
 */
extern int32 *tx_sort_records(const TxSchema *schema, TxRecord *const *records, int first, int end,
							  int *count);

#endif
