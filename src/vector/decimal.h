/*
 * decimal.h
 *	  Moves numeric vectors between their forms.  Results are in the current memory context.
 */
#ifndef TX_DECIMAL_H
#define TX_DECIMAL_H

#include "format/vector.h"

extern const int128 tx_powers_of_ten[TX_MAX_DECIMAL128_SCALE + 1];

static inline bool
tx_fits_int64(int128 value)
{
	return value == (int64) value;
}

/* True on overflow.  Most factors are small, and then one instruction does. */
static inline bool
tx_mul_s128_overflow(int128 a, int128 b, int128 *result)
{
	if (unlikely(!tx_fits_int64(a) || !tx_fits_int64(b)))
		return __builtin_mul_overflow(a, b, result);
	*result = (int128) (int64) a * (int64) b;
	return false;
}

/* Of a value that is not zero. */
static inline int
tx_bit_length(uint128 value)
{
	return value >> 64 != 0 ? 128 - __builtin_clzll(value >> 64) : 64 - __builtin_clzll(value);
}

/* With no NULLs, one display scale, and values that are yet to be set. */
extern TxVector *tx_decimal128_create(int nrows, int scale);

/* A dense numeric vector of any form as TX_VECTOR_DECIMAL128, or NULL if a value does not fit. */
extern const TxVector *tx_vector_as_decimal128(const TxVector *vector);

/* The same values and display scales at a scale no lower than the vector's; NULL on overflow. */
extern const int128 *tx_decimal128_at_scale(const TxVector *vector, int scale);

/* For a vector whose rows were each set at its own display scale.  False on overflow. */
extern bool tx_decimal128_align(TxVector *vector);

/* Returns a TX_VECTOR_DECIMAL if the values allow, and else the vector, tidied. */
extern const TxVector *tx_decimal128_narrow(TxVector *vector);

#endif
