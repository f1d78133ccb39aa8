/*
 * vector.h
 *	  One column of up to TX_GROUP_ROWS rows, decoded as far as is useful.
 */
#ifndef TX_VECTOR_H
#define TX_VECTOR_H

#define TX_GROUP_ROWS 2048
#define TX_MAX_DECIMAL_SCALE 18

typedef enum TxVectorForm
{
	/*
	 * values[row].  A by-value Datum is as fetch_att() gives it, so integers, dates and times can
	 * be read as int64.  A varlena may have a short header, and is never compressed.
	 */
	TX_VECTOR_FLAT,

	/* values[codes[row]], with nvalues entries.  Only for by-reference types. */
	TX_VECTOR_DICTIONARY,

	/* A numeric column: (int64) values[row] / 10^scale, each with display scale `scale`. */
	TX_VECTOR_DECIMAL
} TxVectorForm;

/* Read-only.  Under a NULL, a code is valid and a by-value or decimal entry is zero. */
typedef struct TxVector
{
	TxVectorForm form;
	int nrows;
	int nvalues;
	int scale;
	Datum *values;
	uint16 *codes;
	bool *isnull; /* NULL if there are no NULLs */

	/*
	 * The valid entries of `values` point into one allocation, at rising addresses, with 64 bytes
	 * to spare at its end.  Varlenas have four-byte headers.
	 */
	bool contiguous;
} TxVector;

/* Allocates in the current memory context. */
extern Datum tx_decimal_to_numeric(int64 value, int scale);

/* False if the numeric is special or does not fit.  The scale is its display scale. */
extern bool tx_numeric_to_decimal(Datum numeric, int64 *value, int *scale);

static inline bool
tx_vector_isnull(const TxVector *vector, int row)
{
	return vector->isnull != NULL && vector->isnull[row];
}

/* The row must not be NULL.  A decimal is built in the current memory context. */
static inline Datum
tx_vector_datum(const TxVector *vector, int row)
{
	if (vector->form == TX_VECTOR_FLAT)
		return vector->values[row];
	if (vector->form == TX_VECTOR_DICTIONARY)
		return vector->values[vector->codes[row]];
	return tx_decimal_to_numeric((int64) vector->values[row], vector->scale);
}

#endif
