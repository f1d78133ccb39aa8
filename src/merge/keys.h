/*
 * keys.h
 *	  The keys of some records of a batch, in order, laid out for comparing.
 */
#ifndef TX_MERGE_KEYS_H
#define TX_MERGE_KEYS_H

#include "merge/batch.h"

typedef struct TxBatchKeys
{
	const int64 *prefixes;
	const Datum *keys; /* row after row */
} TxBatchKeys;

/* Of these rows of a row group, or of all if `rows` is NULL.  They last as long as the batch. */
extern TxBatchKeys tx_batch_keys(TxBatch *batch, const uint16 *rows, int count);
extern const Datum *tx_batch_bare_keys(TxBatch *batch, const uint16 *rows, int count);

/* Adds the prefixes, in the current memory context. */
extern TxBatchKeys tx_keys_with_prefixes(const TxKeyDesc *desc, const Datum *keys, int count);

static inline int
tx_compare_prefixed(const TxKeyDesc *desc, int64 a_prefix, const Datum *a, int64 b_prefix,
					const Datum *b)
{
	if (a_prefix != b_prefix)
		return a_prefix < b_prefix ? -1 : 1;
	return desc->prefix_is_key ? 0 : tx_key_compare(desc, a, b, desc->ncolumns);
}

static inline int
tx_keys_compare(const TxKeyDesc *desc, const TxBatchKeys *keys, int place, int64 prefix,
				const Datum *key)
{
	return tx_compare_prefixed(desc, keys->prefixes[place], keys->keys + place * desc->ncolumns,
							   prefix, key);
}

/* The first place in from .. end - 1 that is not before this key, or else `end`. */
extern int tx_keys_search(const TxKeyDesc *desc, const TxBatchKeys *keys, int from, int end,
						  int64 prefix, const Datum *key);

#endif
