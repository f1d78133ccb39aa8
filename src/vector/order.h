/*
 * order.h
 *	  Compares values as one key of an ORDER BY does: singly, a vector at a time, or by words.
 */
#ifndef TX_ORDER_H
#define TX_ORDER_H

#include "utils/sortsupport.h"

#include "format/vector.h"

/* All but the last are the order of chunk statistics too, and cannot fail. */
typedef enum TxOrderMethod
{
	TX_ORDER_INTEGER,
	TX_ORDER_FLOAT4,
	TX_ORDER_FLOAT8,
	TX_ORDER_NUMERIC,
	TX_ORDER_BYTES,
	TX_ORDER_PADDED, /* the same, but for trailing spaces */
	TX_ORDER_UUID,
	TX_ORDER_FUNCTION
} TxOrderMethod;

typedef struct TxSortKey
{
	TxOrderMethod method;
	int16 typlen;
	bool typbyval;
	SortSupportData support; /* with the direction, and the place of NULLs */
} TxSortKey;

/* The operator may be invalid, for the type's default order. */
extern TxOrderMethod tx_order_method(Oid type, Oid operator, Oid collation);

extern void tx_sort_key_init(TxSortKey *key, Oid type, Oid operator, Oid collation,
							 bool nulls_first);

static inline int
tx_order_compare(TxSortKey *key, NullableDatum a, NullableDatum b)
{
	return ApplySortComparator(a.value, a.isnull, b.value, b.isnull, &key->support);
}

/* A decimal is built in the current memory context. */
static inline NullableDatum
tx_vector_value(const TxVector *vector, int row)
{
	bool isnull = tx_vector_isnull(vector, row);

	return (NullableDatum){isnull ? (Datum) 0 : tx_vector_datum(vector, row), isnull};
}

/* A word that never falls from one value to the next in order.  Equal words decide nothing. */
extern uint64 tx_order_word(const TxSortKey *key, NullableDatum value);

/*
 * Words that decide in full, one after another, for a value that is not NULL.  A float has one.  A
 * string has more until one is its last.
 */
extern uint64 tx_order_word_at(const TxSortKey *key, Datum value, int depth);
extern bool tx_order_word_is_last(const TxSortKey *key, uint64 word);

/*
 * Lists the positions in a dense vector of the values that do not come after `bound`, and returns
 * how many.  Those that tie with it are listed apart, if `tied` is given; it may be `before`, for
 * one list of both.  Leaves garbage in the current memory context.
 */
extern int tx_order_select(TxSortKey *key, const TxVector *vector, NullableDatum bound,
						   uint16 *before, uint16 *tied, int *ntied);

#endif
