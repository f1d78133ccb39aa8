/*
 * engine.c
 *	  Merge engines: what a PARTIAL record does to a live row.
 *
 * Records are only ever applied one at a time, oldest first, to a whole row.  None is combined
 * with another ahead of time, so no result depends on when maintenance ran.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "merge/engine.h"
#include "merge/fold_functions.h"

typedef struct TxEngineState
{
	Bitmapset *fallible; /* the attribute numbers whose functions may fail */
	AttrNumber *grouped; /* those in version groups */
	int ngrouped;
	TxFoldFunction functions[FLEXIBLE_ARRAY_MEMBER];
} TxEngineState;

/* A version column is folded, in effect, by max. */
static TxFold
fold_of(const TxSchema *schema, AttrNumber attno)
{
	if (schema->layout.engine == TX_ENGINE_AGGREGATION)
		return schema->layout.folds[attno - 1];
	return attno == tx_engine_version_of(schema, attno) ? TX_FOLD_MAX : TX_FOLD_LAST_VALUE;
}

static pg_noinline void
prepare_state(TxSchema *schema)
{
	MemoryContext caller = MemoryContextSwitchTo(schema->context);
	int natts = schema->desc->natts;
	TxEngineState *state =
		palloc0(offsetof(TxEngineState, functions) + natts * sizeof(TxFoldFunction));

	state->grouped = palloc(natts * sizeof(AttrNumber));
	for (int attno = 1; attno <= natts; attno++)
	{
		if (TupleDescAttr(schema->desc, attno - 1)->attisdropped)
			continue;
		tx_fold_prepare(&state->functions[attno - 1], schema, attno, fold_of(schema, attno));
		if (tx_fold_computes(fold_of(schema, attno)))
			state->fallible = bms_add_member(state->fallible, attno);
		if (schema->layout.group_version[attno - 1] != InvalidAttrNumber)
			state->grouped[state->ngrouped++] = attno;
	}
	schema->engine = state;
	MemoryContextSwitchTo(caller);
}

static inline TxEngineState *
engine_state(TxSchema *schema)
{
	if (unlikely(schema->engine == NULL))
		prepare_state(schema);
	return schema->engine;
}

bool
tx_engine_has_groups(TxSchema *schema)
{
	return schema->layout.engine == TX_ENGINE_VERSIONED && engine_state(schema)->ngrouped > 0;
}

bool
tx_engine_computes(const TxSchema *schema, AttrNumber attno)
{
	return tx_fold_computes(fold_of(schema, attno));
}

static inline bool
is_grouped(const TxSchema *schema, AttrNumber attno)
{
	return schema->layout.group_version[attno - 1] != InvalidAttrNumber;
}

static const TxKeyColumn *
key_column(const TxSchema *schema, AttrNumber attno)
{
	for (int i = 0; i < schema->layout.nkeys; i++)
		if (schema->key.columns[i].attno == attno)
			return &schema->key.columns[i];
	return NULL;
}

static inline bool
gives_version(const TxRow *record, const bytea *mask, AttrNumber version)
{
	return !record->isnull[version - 1] && tx_mask_names(mask, version);
}

/* A group's version must be given.  The table's own need not: then its default competes. */
bool
tx_engine_accepts(TxSchema *schema, AttrNumber version, const TxRow *row, const TxRow *record)
{
	int column = version - 1;

	Assert(version == tx_engine_version_of(schema, version));
	if (is_grouped(schema, version) && !gives_version(record, record->detail, version))
		return false;
	if (row->isnull[column] || record->isnull[column])
		return row->isnull[column];
	return tx_fold_compare(&engine_state(schema)->functions[column], record->values[column],
						   row->values[column]) >= 0;
}

void
tx_engine_accept_many(TxSchema *schema, AttrNumber version, const bytea *mask,
					  TxVersionValues stored, TxVersionValues proposed, int count, uint8 bit,
					  uint8 *verdicts)
{
	const TxFoldFunction *function = &engine_state(schema)->functions[version - 1];
	bool must_be_given = is_grouped(schema, version);

	if (must_be_given && !tx_mask_names(mask, version))
		return;
	for (int i = 0; i < count; i++)
	{
		int old = stored.rows[i];
		int new = proposed.rows[i];
		bool accepted;

		if (tx_vector_isnull(proposed.vector, new))
			accepted = !must_be_given && tx_vector_isnull(stored.vector, old);
		else if (tx_vector_isnull(stored.vector, old))
			accepted = true;
		else if (function->is_integer)
			accepted = (int64) proposed.vector->values[new] >= (int64) stored.vector->values[old];
		else
			accepted = tx_fold_compare(function, tx_vector_datum(proposed.vector, new),
									   tx_vector_datum(stored.vector, old)) >= 0;
		verdicts[i] |= accepted ? bit : 0;
	}
}

bool
tx_engine_accept_by_bounds(TxSchema *schema, AttrNumber version, const bytea *mask,
						   const TxChunkStats *stored, TxVersionValues proposed, int count,
						   uint8 bit, uint8 *verdicts)
{
	const TxFoldFunction *function = &engine_state(schema)->functions[version - 1];
	bool must_be_given = is_grouped(schema, version);
	bool all_null = stored->nnulls == stored->nrows;
	int64 wins_from = PG_INT64_MIN;
	int64 loses_below = PG_INT64_MIN;
	bool in_doubt = false;

	if (must_be_given && !tx_mask_names(mask, version))
		return true;
	if (!function->is_integer || !(all_null || stored->has_bounds))
		return false;
	if (!all_null)
		wins_from = tx_fold_integer(function, stored->max);
	if (stored->nnulls == 0)
		loses_below = tx_fold_integer(function, stored->min);
	for (int i = 0; i < count; i++)
	{
		int64 value = (int64) proposed.vector->values[proposed.rows[i]];

		if (tx_vector_isnull(proposed.vector, proposed.rows[i]))
			in_doubt |= !must_be_given && stored->nnulls > 0;
		else
		{
			verdicts[i] |= value >= wins_from ? bit : 0;
			in_doubt |= value < wins_from && value >= loses_below;
		}
	}
	return !in_doubt;
}

static inline void
take_value(TxRow *row, const TxRow *record, AttrNumber attno)
{
	row->values[attno - 1] = record->values[attno - 1];
	row->isnull[attno - 1] = record->isnull[attno - 1];
}

/* Like SQL's aggregates, all but first_value and last_value pass over NULLs. */
static inline void
fold_column(TxSchema *schema, TxRow *row, const TxRow *record, AttrNumber attno)
{
	int column = attno - 1;
	TxFold fold = schema->layout.folds[column];

	if (fold == TX_FOLD_FIRST_VALUE)
		return;
	if (fold == TX_FOLD_LAST_VALUE || row->isnull[column])
		take_value(row, record, attno);
	else if (!record->isnull[column] && !TupleDescAttr(schema->desc, column)->attisdropped)
		row->values[column] = tx_fold_values(&engine_state(schema)->functions[column], schema,
											 row->values[column], record->values[column]);
}

/* Every record names the key, which changes only if it is spelled anew, as 1.0 to 1.00. */
static bool
repeats_key(const TxSchema *schema, const TxRow *row, const TxRow *record, AttrNumber attno)
{
	const TxKeyColumn *key = key_column(schema, attno);

	return key != NULL && (row->isnull[attno - 1] || record->isnull[attno - 1] ||
						   datum_image_eq(row->values[attno - 1], record->values[attno - 1],
										  key->typbyval, key->typlen));
}

/*
 * Each version is judged before it is set, and once.  A record whose groups all lose, and that has
 * nothing else to say, is ignored.
 */
static bool
apply_by_groups(TxSchema *schema, TxRow *row, const TxRow *record, const AttrNumber *attnos,
				int ncolumns)
{
	int8 verdicts[MaxHeapAttributeNumber + 1]; /* by version column; negative until known */
	bool names_group = false;
	bool takes_key = false;
	bool takes_more = false;

	memset(verdicts, -1, schema->desc->natts + 1);
	verdicts[InvalidAttrNumber] = true;
	for (int i = 0; i < ncolumns; i++)
	{
		AttrNumber attno = attnos != NULL ? attnos[i] : i + 1;
		AttrNumber version = tx_engine_version_of(schema, attno);

		if (!tx_mask_names(record->detail, attno))
			continue;
		names_group |= is_grouped(schema, attno);
		if (verdicts[version] < 0)
			verdicts[version] = tx_engine_accepts(schema, version, row, record);
		if (!verdicts[version])
			continue;
		if (!takes_more && repeats_key(schema, row, record, attno))
			takes_key = true;
		else
			takes_more = true;
		take_value(row, record, attno);
	}
	return takes_more || (takes_key && !names_group);
}

bool
tx_engine_apply(TxSchema *schema, TxRow *row, const TxRow *record, const AttrNumber *attnos,
				int ncolumns)
{
	bool partial = (record->flags & TX_RECORD_PARTIAL) != 0;
	TxEngine engine = partial && (record->flags & TX_RECORD_OVERWRITE) == 0 ?
						  schema->layout.engine :
						  TX_ENGINE_LAST_ROW;

	if (partial && record->detail == NULL)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("partial record of txtable table \"%s\" has no mask", schema->name));
	if (attnos == NULL)
		ncolumns = schema->desc->natts;
	if (engine == TX_ENGINE_VERSIONED && tx_engine_has_groups(schema))
		return apply_by_groups(schema, row, record, attnos, ncolumns);
	if (engine == TX_ENGINE_FIRST_ROW ||
		(engine == TX_ENGINE_VERSIONED && schema->layout.version_column != InvalidAttrNumber &&
		 !tx_engine_accepts(schema, schema->layout.version_column, row, record)))
		return false;
	for (int i = 0; i < ncolumns; i++)
	{
		AttrNumber attno = attnos != NULL ? attnos[i] : i + 1;

		if (partial && !tx_mask_names(record->detail, attno))
			continue;
		if (engine == TX_ENGINE_AGGREGATION)
			fold_column(schema, row, record, attno);
		else
			take_value(row, record, attno);
	}
	return true;
}

TxEffect
tx_engine_effect(const TxSchema *schema, uint8 flags, const bytea *mask, const AttrNumber *columns,
				 int ncolumns)
{
	TxEngine engine = (flags & TX_RECORD_OVERWRITE) ? TX_ENGINE_LAST_ROW : schema->layout.engine;
	bool overwrites = engine != TX_ENGINE_FIRST_ROW && engine != TX_ENGINE_AGGREGATION;
	int named = 0;

	if (mask == NULL)
		return TX_EFFECT_FOLDS;
	for (int i = 0; i < ncolumns; i++)
		named += tx_mask_names(mask, columns[i]);
	for (int i = 0; engine == TX_ENGINE_VERSIONED && overwrites && i < ncolumns; i++)
		overwrites = tx_engine_version_of(schema, columns[i]) == InvalidAttrNumber;
	if (named == ncolumns && (named == 0 || overwrites))
		return TX_EFFECT_REPLACES;
	return named == 0 || engine == TX_ENGINE_FIRST_ROW ? TX_EFFECT_NONE : TX_EFFECT_FOLDS;
}

Bitmapset *
tx_engine_columns(TxSchema *schema, Bitmapset *columns)
{
	if (schema->remembers)
		columns = bms_add_member(columns, schema->layout.version_column);
	for (int attno = 0; (attno = bms_next_member(columns, attno)) > 0;)
		if (tx_engine_version_of(schema, attno) != InvalidAttrNumber)
			columns = bms_add_member(columns, tx_engine_version_of(schema, attno));
	return columns;
}

Bitmapset *
tx_engine_clear_groups(TxSchema *schema, TxRow *row, const bytea *mask)
{
	const TxEngineState *state = engine_state(schema);
	int natts = schema->desc->natts;
	Bitmapset *cleared = NULL;

	for (int i = 0; i < state->ngrouped; i++)
	{
		AttrNumber attno = state->grouped[i];

		if (!row->isnull[attno - 1] &&
			!gives_version(row, mask, schema->layout.group_version[attno - 1]))
			cleared = bms_add_member(cleared, attno);
	}
	if (cleared == NULL)
		return NULL;
	row->values = memcpy(palloc(natts * sizeof(Datum)), row->values, natts * sizeof(Datum));
	row->isnull = memcpy(palloc(natts), row->isnull, natts);
	for (int attno = 0; (attno = bms_next_member(cleared, attno)) > 0;)
	{
		row->values[attno - 1] = (Datum) 0;
		row->isnull[attno - 1] = true;
	}
	return cleared;
}

bool
tx_engine_mixes(const TxSchema *schema, const Bitmapset *columns)
{
	int version = -1; /* of the columns so far */

	for (int attno = 0; (attno = bms_next_member(columns, attno)) > 0;)
	{
		const TxKeyColumn *key = key_column(schema, attno);

		if (key != NULL && tx_equal_means_identical(key))
			continue;
		if (key == NULL && schema->layout.engine == TX_ENGINE_AGGREGATION)
			return true;
		if (version >= 0 && version != tx_engine_version_of(schema, attno))
			return true;
		version = tx_engine_version_of(schema, attno);
	}
	return false;
}

bool
tx_engine_may_fail(TxSchema *schema, const bytea *mask)
{
	const Bitmapset *fallible;

	if (schema->layout.engine != TX_ENGINE_AGGREGATION)
		return false;
	fallible = engine_state(schema)->fallible;
	for (int attno = -1; (attno = bms_next_member(fallible, attno)) >= 0;)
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
