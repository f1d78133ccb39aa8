/*
 * fold_functions.h
 *	  The functions that fold a proposed value into a stored one.
 */
#ifndef TX_FOLD_FUNCTIONS_H
#define TX_FOLD_FUNCTIONS_H

#include "fmgr.h"

#include "format/schema.h"
#include "support/domain.h"

/* One column's function, ready to be called. */
typedef struct TxFoldFunction
{
	TxFold fold;
	Form_pg_attribute column;

	/* For min and max. */
	bool is_integer; /* it orders as the signed number in its Datum */
	FmgrInfo *compare;
	Oid role; /* as which to call that; see tx_support_role() */

	/* For those that compute a value, which may not suit the column. */
	PGFunction arithmetic;
	const char *delimiter;
	PGFunction fit; /* makes it fit the typmod, if there is one */
	int32 typmod;
	Oid domain; /* whose constraints it must meet, or invalid */
	TxDomainChecks *domain_cache;
} TxFoldFunction;

/* Whether the function can fold a column of this type. */
extern bool tx_fold_supports(TxFold fold, Oid type);

/* Whether it makes new values, and so may fail.  The others choose one of the two. */
static inline bool
tx_fold_computes(TxFold fold)
{
	return fold == TX_FOLD_SUM || fold == TX_FOLD_PRODUCT || fold == TX_FOLD_LISTAGG;
}

/* The function is zeroed, and lives as long as the schema. */
extern void tx_fold_prepare(TxFoldFunction *function, const TxSchema *schema, AttrNumber attno,
							TxFold fold);

/* Neither value is NULL.  A result that is neither of them is in the current memory context. */
extern Datum tx_fold_values(TxFoldFunction *function, const TxSchema *schema, Datum stored,
							Datum proposed);

/* In the order that min and max go by. */
extern int tx_fold_compare(const TxFoldFunction *function, Datum a, Datum b);

static inline int64
tx_fold_integer(const TxFoldFunction *function, Datum value)
{
	Assert(function->is_integer);
	if (function->column->attlen == sizeof(int64))
		return DatumGetInt64(value);
	return function->column->attlen == sizeof(int32) ? DatumGetInt32(value) : DatumGetInt16(value);
}

#endif
