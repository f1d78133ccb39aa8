/*
 * fold_functions.c
 *	  Sums, products, lists, least and greatest values, and their like.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "merge/fold_functions.h"
#include "storage/layout.h"
#include "support/owner.h"

typedef struct Computable
{
	Oid type;
	PGFunction add;
	PGFunction multiply;
	PGFunction fit;
} Computable;

static const Computable computables[] = {
	{INT2OID, int2pl, int2mul},
	{INT4OID, int4pl, int4mul},
	{INT8OID, int8pl, int8mul},
	{FLOAT4OID, float4pl, float4mul},
	{FLOAT8OID, float8pl, float8mul},
	{NUMERICOID, numeric_add, numeric_mul, numeric},
	{MONEYOID, cash_pl},
	{INTERVALOID, interval_pl, NULL, interval_scale},
	{VARCHAROID, NULL, NULL, varchar},
	{InvalidOid},
};

static const Computable *
find_computable(Oid base_type)
{
	const Computable *found = computables;

	while (OidIsValid(found->type) && found->type != base_type)
		found++;
	return found;
}

bool
tx_fold_supports(TxFold fold, Oid type)
{
	Oid base_type = getBaseType(type);

	switch (fold)
	{
		case TX_FOLD_SUM:
			return find_computable(base_type)->add != NULL;
		case TX_FOLD_PRODUCT:
			return find_computable(base_type)->multiply != NULL;
		case TX_FOLD_LISTAGG:
			return base_type == TEXTOID || base_type == VARCHAROID;
		case TX_FOLD_MIN:
		case TX_FOLD_MAX:
			return OidIsValid(lookup_type_cache(base_type, TYPECACHE_CMP_PROC)->cmp_proc);
		case TX_FOLD_BOOL_AND:
		case TX_FOLD_BOOL_OR:
			return base_type == BOOLOID;
		default:
			return true;
	}
}

static bool
orders_as_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID || type == DATEOID ||
		   type == TIMEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

void
tx_fold_prepare(TxFoldFunction *function, const TxSchema *schema, AttrNumber attno, TxFold fold)
{
	Form_pg_attribute column = TupleDescAttr(schema->desc, attno - 1);
	Oid type;

	if (!tx_fold_supports(fold, column->atttypid))
		ereport(
			ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("the merge engine of txtable table \"%s\" cannot fold column \"%s\" of type %s",
				   schema->name, NameStr(column->attname), format_type_be(column->atttypid)));
	function->fold = fold;
	function->column = column;
	function->typmod = column->atttypmod;
	type = getBaseTypeAndTypmod(column->atttypid, &function->typmod);
	if (fold == TX_FOLD_MIN || fold == TX_FOLD_MAX)
	{
		function->is_integer = orders_as_integer(type);
		function->compare = &lookup_type_cache(type, TYPECACHE_CMP_PROC_FINFO)->cmp_proc_finfo;
		function->role = tx_support_role(type, schema->owner);
	}
	else if (tx_fold_computes(fold))
	{
		const Computable *computable = find_computable(type);

		if (fold == TX_FOLD_LISTAGG)
			function->delimiter = tx_layout_delimiter(&schema->layout, attno);
		else
			function->arithmetic = fold == TX_FOLD_SUM ? computable->add : computable->multiply;
		function->fit = function->typmod >= 0 ? computable->fit : NULL;
		function->domain = type != column->atttypid ? column->atttypid : InvalidOid;
	}
}

int
tx_fold_compare(const TxFoldFunction *function, Datum a, Datum b)
{
	if (function->is_integer)
	{
		int64 left = tx_fold_integer(function, a);
		int64 right = tx_fold_integer(function, b);

		return (left > right) - (left < right);
	}
	return DatumGetInt32(
		tx_call_support(function->role, function->compare, function->column->attcollation, a, b));
}

static Datum
join_texts(const TxFoldFunction *function, const TxSchema *schema, const text *list,
		   const text *item)
{
	size_t list_size = VARSIZE_ANY_EXHDR(list);
	size_t delimiter_size = strlen(function->delimiter);
	size_t size = VARHDRSZ + list_size + delimiter_size + VARSIZE_ANY_EXHDR(item);
	text *joined;

	if (size > TX_MAX_ROW_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the list in column \"%s\" of txtable table \"%s\" would be too long",
					   NameStr(function->column->attname), schema->name),
				errdetail("A row may have %d bytes.", TX_MAX_ROW_BYTES),
				errhint("Shorten the list with UPDATE."));
	joined = palloc(size);
	SET_VARSIZE(joined, size);
	memcpy(VARDATA(joined), VARDATA_ANY(list), list_size);
	memcpy(VARDATA(joined) + list_size, function->delimiter, delimiter_size);
	memcpy(VARDATA(joined) + list_size + delimiter_size, VARDATA_ANY(item),
		   VARSIZE_ANY_EXHDR(item));
	return PointerGetDatum(joined);
}

/* As an assignment to the column would.  Only varchar() takes the third argument. */
static Datum
fit_to_column(TxFoldFunction *function, const TxSchema *schema, Datum value)
{
	if (function->fit != NULL)
		value = DirectFunctionCall3(function->fit, value, Int32GetDatum(function->typmod),
									BoolGetDatum(false));
	if (OidIsValid(function->domain))
		tx_check_domain_as_owner(schema->owner, schema->desc->tdtypeid, value, function->domain,
								 &function->domain_cache, schema->context);
	return value;
}

Datum
tx_fold_values(TxFoldFunction *function, const TxSchema *schema, Datum stored, Datum proposed)
{
	switch (function->fold)
	{
		case TX_FOLD_SUM:
		case TX_FOLD_PRODUCT:
			return fit_to_column(function, schema,
								 DirectFunctionCall2(function->arithmetic, stored, proposed));
		case TX_FOLD_LISTAGG:
			return fit_to_column(function, schema,
								 join_texts(function, schema,
											(const text *) DatumGetPointer(stored),
											(const text *) DatumGetPointer(proposed)));
		case TX_FOLD_MIN:
			return tx_fold_compare(function, proposed, stored) < 0 ? proposed : stored;
		case TX_FOLD_MAX:
			return tx_fold_compare(function, proposed, stored) > 0 ? proposed : stored;
		case TX_FOLD_BOOL_AND:
			return BoolGetDatum(DatumGetBool(stored) && DatumGetBool(proposed));
		case TX_FOLD_BOOL_OR:
			return BoolGetDatum(DatumGetBool(stored) || DatumGetBool(proposed));
		case TX_FOLD_FIRST_VALUE:
		case TX_FOLD_FIRST_NON_NULL:
			return stored;
		case TX_FOLD_LAST_VALUE:
		case TX_FOLD_LAST_NON_NULL:
			return proposed;
	}
	pg_unreachable();
}
