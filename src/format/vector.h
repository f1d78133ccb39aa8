/*
 * vector.h
 *	  One column of up to TX_GROUP_ROWS rows, decoded as far as is useful.
 */
#ifndef TX_VECTOR_H
#define TX_VECTOR_H

#define TX_GROUP_ROWS 2048
#define TX_MAX_DECIMAL_SCALE 18
#define TX_MAX_DECIMAL128_SCALE 38

typedef enum TxVectorForm
{
	/*
	 * values[row].  A by-value Datum is as fetch_att() gives it, so integers, dates and times can
	 * be read as int64.  A varlena may have a short header, and is never compressed.
	 */
	TX_VECTOR_FLAT,

	/* values[codes[row]], with nvalues entries, which may repeat.  For by-reference types. */
	TX_VECTOR_DICTIONARY,

	/* A numeric column: (int64) values[row] / 10^scale, each with display scale `scale`. */
	TX_VECTOR_DECIMAL,

	/*
	 * Computed numerics that are larger, or whose display scales differ: values128[row] / 10^scale.
	 * There are no `values`, so code that does not know this form must use tx_vector_datum().
	 */
	TX_VECTOR_DECIMAL128
} TxVectorForm;

/*
 * Dictionary vectors of one column that have the same identity, other than zeros, have equal
 * `values` in the same order, though each has its own copy and may use only some of them.  So what
 * was worked out for an entry holds for the next row group too.  An identity is never reused.
 */
typedef struct TxDictionaryId
{
	uint64 file_number;
	uint64 place;
} TxDictionaryId;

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

	/* The valid entries of `values` have 64 readable bytes after them, and four-byte headers. */
	bool padded;

	TxDictionaryId dictionary;

	int128 *values128;

	/* Each row's display scale, past which its digits are zeros.  NULL if it is always `scale`. */
	uint8 *scales;
} TxVector;

/* These allocate in the current memory context. */
extern Datum tx_decimal_to_numeric(int64 value, int scale);
extern Datum tx_decimal128_to_numeric(int128 value, int scale, int display_scale);

/* False if the numeric is special or does not fit.  The scale is its display scale. */
extern bool tx_numeric_to_decimal(Datum numeric, int64 *value, int *scale);
extern bool tx_numeric_to_decimal128(Datum numeric, int128 *value, int *scale);

static inline int
tx_vector_display_scale(const TxVector *vector, int row)
{
	return vector->scales != NULL ? vector->scales[row] : vector->scale;
}

static inline bool
tx_vector_isnull(const TxVector *vector, int row)
{
	return vector->isnull != NULL && vector->isnull[row];
}

static inline bool
tx_vector_has_dictionary(const TxVector *vector, TxDictionaryId id)
{
	return vector->form == TX_VECTOR_DICTIONARY && id.place != 0 &&
		   vector->dictionary.place == id.place && vector->dictionary.file_number == id.file_number;
}

/* The row must not be NULL.  A decimal is built in the current memory context. */
static inline Datum
tx_vector_datum(const TxVector *vector, int row)
{
	if (vector->form == TX_VECTOR_FLAT)
		return vector->values[row];
	if (vector->form == TX_VECTOR_DICTIONARY)
		return vector->values[vector->codes[row]];
	if (vector->form == TX_VECTOR_DECIMAL)
		return tx_decimal_to_numeric((int64) vector->values[row], vector->scale);
	return tx_decimal128_to_numeric(vector->values128[row], vector->scale,
									tx_vector_display_scale(vector, row));
}

#endif
