/*
 * side.c
 *	  Reads and hashes the columns of a join's input.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "exec/join/side.h"
#include "vector/dense.h"

static int
keep_column(TxJoinSide *side, int column)
{
	Form_pg_attribute attr = TupleDescAttr(side->intake->desc, column);

	if (side->places[column] < 0)
	{
		side->columns[side->ncolumns] = column;
		side->types[side->ncolumns] = (TxColumnType){attr->attlen, attr->attbyval};
		side->places[column] = side->ncolumns++;
	}
	return side->places[column];
}

void
tx_join_side_init(TxJoinSide *side, const TxJoinSpec *spec, bool is_build, PlanState *child,
				  const Bitmapset *read)
{
	const TxJoinRules *rules = &tx_join_rules[spec->type];
	int natts = ExecGetResultType(child)->natts;

	*side = (TxJoinSide){spec, tx_intake_create(child), is_build ? rules->build : rules->probe};
	side->columns = palloc(natts * sizeof(int));
	side->types = palloc(natts * sizeof(TxColumnType));
	side->places = memset(palloc(natts * sizeof(int)), -1, natts * sizeof(int));
	side->key_places = palloc(spec->nkeys * sizeof(int));
	side->keys = palloc(spec->nkeys * sizeof(TxHashKey));
	for (int k = 0; k < spec->nkeys; k++)
	{
		const TxJoinKey *key = &spec->keys[k];

		side->key_places[k] = keep_column(side, is_build ? key->build_column : key->probe_column);
		tx_hash_key_init(&side->keys[k], key->equality, key->collation, is_build);
		side->nexact += key->nulls != TX_NULL_MATCHES_ALL;
		Assert(key->nulls == TX_NULL_MATCHES_ALL || side->nexact == k + 1);
	}
	for (int column = -1; (column = bms_next_member(read, column)) >= 0;)
		keep_column(side, column);
}

const TxVector *
tx_join_side_column(const TxJoinSide *side, const TxRowSet *set, int place)
{
	int column = side->columns[place];

	return tx_rows_column(set, column, TupleDescAttr(side->intake->desc, column)->atttypid);
}

uint64 *
tx_join_side_hash(const TxJoinSide *side, const TxVector *const *columns, int nkeys, int count)
{
	uint64 *hashes = palloc0(count * sizeof(uint64));

	for (int k = 0; k < nkeys; k++)
		tx_hash_vector(&side->keys[k], columns[side->key_places[k]], hashes);
	return hashes;
}

bool *
tx_join_side_nulls(const TxJoinSide *side, const TxVector *const *columns, TxNullRule rule,
				   int count)
{
	bool *flags = NULL;

	for (int k = 0; k < side->spec->nkeys; k++)
	{
		const bool *isnull = columns[side->key_places[k]]->isnull;

		if (isnull == NULL || side->spec->keys[k].nulls != rule)
			continue;
		if (flags == NULL)
			flags = palloc0(count);
		for (int i = 0; i < count; i++)
			flags[i] |= isnull[i];
	}
	return flags;
}

int
tx_join_side_drop(const TxJoinSide *side, const TxVector **columns, const bool *flags, int count)
{
	uint16 rows[TX_GROUP_ROWS];
	int kept = 0;

	if (flags == NULL)
		return count;
	for (int i = 0; i < count; i++)
	{
		rows[kept] = i;
		kept += !flags[i];
	}
	for (int place = 0; kept > 0 && kept < count && place < side->ncolumns; place++)
		columns[place] = tx_vector_take(columns[place], rows, kept);
	return kept;
}

int
tx_join_side_read(const TxJoinSide *side, const TxRowSet *set, const TxVector **columns)
{
	for (int place = 0; place < side->ncolumns; place++)
		columns[place] = tx_join_side_column(side, set, place);
	if (side->rule == TX_SIDE_PRESERVED)
		return set->count;
	return tx_join_side_drop(side, columns,
							 tx_join_side_nulls(side, columns, TX_NULL_MATCHES_NOTHING, set->count),
							 set->count);
}
