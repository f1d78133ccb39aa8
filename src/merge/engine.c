/*
 * engine.c
 *	  Merge engines: what a PARTIAL record does to a live row.
 *
 * Records are only ever applied one at a time, oldest first, to a whole row.  None is combined
 * with another ahead of time, so no result depends on when maintenance ran.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "merge/engine.h"
#include "support/owner.h"

typedef struct ColumnFold
{
	FmgrInfo *compare; /* for min, max and the version column */
	Oid role;		   /* as which to call it; see tx_support_role() */
	PGFunction add;	   /* for sum */
	PGFunction fit;	   /* makes a sum fit the typmod, if there is one */
	int32 typmod;
	Oid domain; /* whose constraints a sum must meet, or invalid */
	TxDomainChecks *domain_cache;
} ColumnFold;

typedef struct TxEngineState
{
	Bitmapset *sums;
	ColumnFold columns[FLEXIBLE_ARRAY_MEMBER];
} TxEngineState;

static PGFunction
addition_of(Oid base_type)
{
	switch (base_type)
	{
		case INT2OID:
			return int2pl;
		case INT4OID:
			return int4pl;
		case INT8OID:
			return int8pl;
		case FLOAT4OID:
			return float4pl;
		case FLOAT8OID:
			return float8pl;
		case NUMERICOID:
			return numeric_add;
		case MONEYOID:
			return cash_pl;
		case INTERVALOID:
			return interval_pl;
		default:
			return NULL;
	}
}

bool
tx_fold_supports(TxFold fold, Oid type)
{
	Oid base_type = getBaseType(type);

	switch (fold)
	{
		case TX_FOLD_SUM:
			return addition_of(base_type) != NULL;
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

/* A versioned table's version column is folded, in effect, by max. */
static TxFold
fold_of(const TxSchema *schema, int column)
{
	if (schema->layout.engine == TX_ENGINE_AGGREGATION)
		return schema->layout.folds[column];
	return column + 1 == schema->layout.version_column ? TX_FOLD_MAX : TX_FOLD_LAST_VALUE;
}

static void
prepare_column(const TxSchema *schema, TxEngineState *state, int column)
{
	Form_pg_attribute attribute = TupleDescAttr(schema->desc, column);
	ColumnFold *prepared = &state->columns[column];
	TxFold fold = fold_of(schema, column);
	Oid type;

	if (!tx_fold_supports(fold, attribute->atttypid))
		ereport(
			ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("the merge engine of txtable table \"%s\" cannot fold column \"%s\" of type %s",
				   schema->name, NameStr(attribute->attname), format_type_be(attribute->atttypid)));
	prepared->typmod = attribute->atttypmod;
	type = getBaseTypeAndTypmod(attribute->atttypid, &prepared->typmod);
	if (fold == TX_FOLD_MIN || fold == TX_FOLD_MAX)
	{
		prepared->compare = &lookup_type_cache(type, TYPECACHE_CMP_PROC_FINFO)->cmp_proc_finfo;
		prepared->role = tx_support_role(type, schema->owner);
	}
	else if (fold == TX_FOLD_SUM)
	{
		prepared->add = addition_of(type);
		prepared->domain = type != attribute->atttypid ? attribute->atttypid : InvalidOid;
		if (prepared->typmod >= 0)
			prepared->fit = type == NUMERICOID ? numeric : interval_scale;
		state->sums = bms_add_member(state->sums, column + 1);
	}
}

static TxEngineState *
engine_state(TxSchema *schema)
{
	if (unlikely(schema->engine == NULL))
	{
		MemoryContext caller = MemoryContextSwitchTo(schema->context);
		int natts = schema->desc->natts;
		TxEngineState *state =
			palloc0(offsetof(TxEngineState, columns) + natts * sizeof(ColumnFold));

		for (int i = 0; i < natts; i++)
			if (!TupleDescAttr(schema->desc, i)->attisdropped)
				prepare_column(schema, state, i);
		schema->engine = state;
		MemoryContextSwitchTo(caller);
	}
	return schema->engine;
}

static int
compare_values(TxSchema *schema, int column, Datum a, Datum b)
{
	const ColumnFold *fold = &engine_state(schema)->columns[column];

	return DatumGetInt32(tx_call_support(fold->role, fold->compare,
										 TupleDescAttr(schema->desc, column)->attcollation, a, b));
}

static Datum
add_values(TxSchema *schema, int column, Datum a, Datum b)
{
	ColumnFold *fold = &engine_state(schema)->columns[column];
	Datum sum = DirectFunctionCall2(fold->add, a, b);

	if (fold->fit != NULL)
		sum = DirectFunctionCall2(fold->fit, sum, Int32GetDatum(fold->typmod));
	if (OidIsValid(fold->domain))
		tx_check_domain_as_owner(schema->owner, schema->desc->tdtypeid, sum, fold->domain,
								 &fold->domain_cache, schema->context);
	return sum;
}

/* Neither value is NULL. */
static Datum
fold_values(TxSchema *schema, int column, TxFold fold, Datum stored, Datum proposed)
{
	switch (fold)
	{
		case TX_FOLD_SUM:
			return add_values(schema, column, stored, proposed);
		case TX_FOLD_MIN:
			return compare_values(schema, column, proposed, stored) < 0 ? proposed : stored;
		case TX_FOLD_MAX:
			return compare_values(schema, column, proposed, stored) > 0 ? proposed : stored;
		case TX_FOLD_BOOL_AND:
			return BoolGetDatum(DatumGetBool(stored) && DatumGetBool(proposed));
		case TX_FOLD_BOOL_OR:
			return BoolGetDatum(DatumGetBool(stored) || DatumGetBool(proposed));
		default:
			return proposed;
	}
}

/* Like SQL's aggregates, all but first_value and last_value pass over NULLs. */
static inline void
fold_column(TxSchema *schema, int column, TxFold fold, TxRow *row, const TxRow *record)
{
	if (fold == TX_FOLD_FIRST_VALUE)
		return;
	if (fold == TX_FOLD_LAST_VALUE || row->isnull[column])
	{
		row->values[column] = record->values[column];
		row->isnull[column] = record->isnull[column];
	}
	else if (!record->isnull[column] && !TupleDescAttr(schema->desc, column)->attisdropped)
		row->values[column] =
			fold_values(schema, column, fold, row->values[column], record->values[column]);
}

bool
tx_engine_accepts(TxSchema *schema, const TxRow *row, const TxRow *record)
{
	int column = schema->layout.version_column - 1;

	if (schema->layout.engine != TX_ENGINE_VERSIONED)
		return schema->layout.engine != TX_ENGINE_FIRST_ROW;
	if (row->isnull[column] || record->isnull[column])
		return row->isnull[column];
	return compare_values(schema, column, record->values[column], row->values[column]) >= 0;
}

bool
tx_engine_apply(TxSchema *schema, TxRow *row, const TxRow *record, const AttrNumber *attnos,
				int ncolumns)
{
	bool partial = (record->flags & TX_RECORD_PARTIAL) != 0;
	bool through_engine = partial && (record->flags & TX_RECORD_OVERWRITE) == 0;
	bool folds = through_engine && schema->layout.engine == TX_ENGINE_AGGREGATION;

	if (partial && record->detail == NULL)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("partial record of txtable table \"%s\" has no mask", schema->name));
	if (through_engine && !tx_engine_accepts(schema, row, record))
		return false;
	for (int i = 0; i < (attnos != NULL ? ncolumns : schema->desc->natts); i++)
	{
		int column = attnos != NULL ? attnos[i] - 1 : i;

		if (!partial || tx_mask_names(record->detail, column + 1))
			fold_column(schema, column, folds ? schema->layout.folds[column] : TX_FOLD_LAST_VALUE,
						row, record);
	}
	return true;
}

TxEffect
tx_engine_effect(const TxSchema *schema, uint8 flags, const bytea *mask, const AttrNumber *columns,
				 int ncolumns)
{
	TxEngine engine = (flags & TX_RECORD_OVERWRITE) ? TX_ENGINE_LAST_ROW : schema->layout.engine;
	int named = 0;

	if (mask == NULL)
		return TX_EFFECT_FOLDS;
	for (int i = 0; i < ncolumns; i++)
		named += tx_mask_names(mask, columns[i]);
	if (named == ncolumns &&
		(named == 0 || engine == TX_ENGINE_LAST_ROW || engine == TX_ENGINE_STRICT))
		return TX_EFFECT_REPLACES;
	return named == 0 || engine == TX_ENGINE_FIRST_ROW ? TX_EFFECT_NONE : TX_EFFECT_FOLDS;
}

Bitmapset *
tx_engine_columns(TxSchema *schema, Bitmapset *columns)
{
	if (schema->layout.engine == TX_ENGINE_VERSIONED && !bms_is_empty(columns))
		return bms_add_member(columns, schema->layout.version_column);
	return columns;
}

bool
tx_engine_may_fail(TxSchema *schema, const bytea *mask)
{
	const Bitmapset *sums;

	if (schema->layout.engine != TX_ENGINE_AGGREGATION)
		return false;
	sums = engine_state(schema)->sums;
	for (int attno = -1; (attno = bms_next_member(sums, attno)) >= 0;)
		if (mask == NULL || tx_mask_names(mask, attno))
			return true;
	return false;
}

bytea *
tx_mask_make(const Bitmapset *columns)
{
	int length = BITMAPLEN(Max(bms_prev_member(columns, -1), 0));
	bytea *mask = palloc0(VARHDRSZ + length);

	SET_VARSIZE(mask, VARHDRSZ + length);
	for (int attno = 0; (attno = bms_next_member(columns, attno)) > 0;)
		VARDATA(mask)[(attno - 1) / 8] |= 1 << ((attno - 1) % 8);
	return mask;
}
