/*
 * keys.c
 *	  Decodes a row group's keys, and searches them.
 */
#include "postgres.h"

#include "merge/keys.h"

static const TxVector *
key_column(TxBatch *batch, int column)
{
	const TxVector *vector = tx_batch_column(batch, batch->schema->key.columns[column].attno);

	if (vector->isnull != NULL && !batch->schema->key.columns[column].nullable &&
		memchr(vector->isnull, true, batch->nrows) != NULL)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("a file of txtable table \"%s\" holds a null key", batch->schema->name),
				errhint("Run txtable.verify() on the table."));
	return vector;
}

TxBatchKeys
tx_keys_with_prefixes(const TxKeyDesc *desc, const Datum *keys, int count)
{
	int64 *prefixes;

	StaticAssertStmt(sizeof(Datum) == sizeof(int64), "integer keys serve as their own prefixes");
	if (desc->first_is_prefix && desc->ncolumns == 1)
		return (TxBatchKeys){(const int64 *) keys, keys};
	prefixes = palloc(count * sizeof(int64));
	for (int i = 0; i < count; i++)
		prefixes[i] = desc->first_is_prefix ? (int64) keys[i * desc->ncolumns] :
											  tx_key_prefix(desc, keys[i * desc->ncolumns]);
	return (TxBatchKeys){prefixes, keys};
}

const Datum *
tx_batch_bare_keys(TxBatch *batch, const uint16 *rows, int count)
{
	const TxKeyDesc *desc = &batch->schema->key;
	MemoryContext caller = MemoryContextSwitchTo(batch->context);
	const TxVector *leading = key_column(batch, 0);
	Datum *keys = leading->values;

	if (rows != NULL || desc->ncolumns > 1 || leading->form != TX_VECTOR_FLAT)
	{
		keys = palloc(count * desc->ncolumns * sizeof(Datum));
		for (int column = 0; column < desc->ncolumns; column++)
		{
			const TxVector *vector = key_column(batch, column);

			for (int i = 0; i < count; i++)
				keys[i * desc->ncolumns + column] = tx_vector_datum(vector, rows ? rows[i] : i);
		}
	}
	MemoryContextSwitchTo(caller);
	return keys;
}

TxBatchKeys
tx_batch_keys(TxBatch *batch, const uint16 *rows, int count)
{
	MemoryContext caller = MemoryContextSwitchTo(batch->context);
	TxBatchKeys result =
		tx_keys_with_prefixes(&batch->schema->key, tx_batch_bare_keys(batch, rows, count), count);

	MemoryContextSwitchTo(caller);
	return result;
}

/* Gallops, so that the cost goes by the logarithm of the distance. */
int
tx_keys_search(const TxKeyDesc *desc, const TxBatchKeys *keys, int from, int end, int64 prefix,
			   const Datum *key)
{
	int low = from;
	int high = from;

	Assert(from <= end);
	for (int step = 1; high < end && tx_keys_compare(desc, keys, high, prefix, key) < 0; step *= 2)
	{
		low = high + 1;
		high += step;
	}
	high = Min(high, end);
	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (tx_keys_compare(desc, keys, middle, prefix, key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}
