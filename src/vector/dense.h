/*
 * dense.h
 *	  Makes and reshapes vectors whose every entry is valid.  All is in the current memory context.
 */
#ifndef TX_DENSE_H
#define TX_DENSE_H

#include "executor/tuptable.h"

#include "format/vector.h"

/* Flat, with no NULLs, and with values that are yet to be set. */
extern TxVector *tx_vector_create(int nrows);

/* The entries at these rows, in any order; or a run of them, which is not copied. */
extern TxVector *tx_vector_take(const TxVector *vector, const uint16 *rows, int count);
extern TxVector *tx_vector_run(const TxVector *vector, int first, int count);

/* The entries at these codes: as a dictionary if the type is passed by reference. */
extern const TxVector *tx_vector_expand(const TxVector *entries, uint16 *codes, int count,
										bool by_reference);

extern TxVector *tx_vector_of_nulls(int count);

/* The vector with these NULLs as well as its own. */
extern const TxVector *tx_vector_with_nulls(const TxVector *vector, const bool *isnull);

/* Values for some rows of a result.  A vector of one row serves for all of them. */
typedef struct TxVectorPart
{
	const TxVector *vector;
	const uint16 *rows; /* NULL means all, and is for the first part only */
	int count;
} TxVectorPart;

/* Parts cover every row, and later ones prevail.  The result is a dictionary only if allowed. */
extern const TxVector *tx_vector_merge(const TxVectorPart *parts, int nparts, int count,
									   bool allow_dictionary);

/* The same entries as plain Datums. */
extern const TxVector *tx_vector_as_flat(const TxVector *vector);

/* A numeric vector as a decimal one, if all values fit and have one scale; otherwise as it is. */
extern const TxVector *tx_vector_as_decimal(const TxVector *vector);

/* A value as a vector holds it: detoasted, and a copy if it is passed by reference. */
extern Datum tx_vector_entry(Datum value, int16 typlen, bool typbyval);

/* Sets a row of flat vectors to such entries. */
extern void tx_vectors_set_row(TxVector **columns, int row, TupleTableSlot *slot);

/* An entry that is passed by value.  An oid or a "char" may or may not come sign-extended. */
static inline Datum
tx_vector_word(Datum value, int16 typlen)
{
	if (typlen == sizeof(char))
		return CharGetDatum(DatumGetChar(value));
	if (typlen == sizeof(int16))
		return Int16GetDatum(DatumGetInt16(value));
	return typlen == sizeof(int32) ? Int32GetDatum(DatumGetInt32(value)) : value;
}

/* The least and greatest entry that is not NULL, as int64.  If there is none, min > max. */
extern void tx_vector_range(const TxVector *vector, int64 *min, int64 *max);

static inline void
tx_vector_set_null(TxVector *vector, int row)
{
	if (vector->isnull == NULL)
		vector->isnull = palloc0(vector->nrows);
	vector->isnull[row] = true;
	vector->values[row] = 0;
}

extern int64 tx_power_of_ten(int exponent);

#endif
