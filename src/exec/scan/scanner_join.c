/*
 * scanner_join.c
 *	  What a scan does with the runtime filters of the joins above it.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "exec/scan/state.h"

/* Seeking a key in one bucket takes as long as ruling out so many row groups by their bounds. */
#define GROUPS_PER_SEEK 8

/* Unless few rows are left, a vector filter decodes and tests all of them anyway. */
#define MAX_LEADING_RATE 0.1

bool
tx_scanner_take_filter(TxScanner *scanner, TxRuntimeFilter *filter, int column)
{
	Oid type = TupleDescAttr(scanner->schema->desc, column)->atttypid;

	if (scanner->spec.lookup || scanner->spec.arms != NIL)
		return false;
	tx_scanner_init_filtering(scanner);
	scanner->judged_columns = bms_add_member(scanner->judged_columns, column + 1);
	scanner->tested_columns = bms_add_member(scanner->tested_columns, column + 1);
	scanner->join_filters =
		lappend(scanner->join_filters,
				tx_filter_use(filter, column, type, scanner->scan->ps.plan->plan_rows));
	return true;
}

bool
tx_scanner_joins_filter_best(const TxScanner *scanner)
{
	double rate = scanner->join_filters != NIL ? tx_filters_pass_rate(scanner->join_filters) : 1;

	return rate < MAX_LEADING_RATE && rate * scanner->vector_tested <= scanner->vector_passed;
}

int
tx_scanner_apply_join_filters(TxScanner *scanner, TxSlice *slice)
{
	TxFrame *frame = &scanner->frame;
	int before = slice->count;
	MemoryContext caller;

	/* A join can do without its filter, whose column a scan by key has no room to decode. */
	if (scanner->join_filters == NIL || before == 0 || scanner->reads_keys)
		return 0;
	caller = MemoryContextSwitchTo(scanner->filter_context);
	tx_frame_fill_from_slice(frame, slice);
	slice->count =
		tx_filters_apply(scanner->join_filters, frame, scanner->passing) ? frame->live.count : 0;
	slice->rows = frame->live.rows;
	MemoryContextSwitchTo(caller);
	MemoryContextReset(scanner->filter_context);
	return before - slice->count;
}

/* A filter that lists few values of the key's first column, or NULL. */
static const TxRuntimeFilter *
filter_to_seek(TxScanner *scanner)
{
	const TxKeyDesc *key = &scanner->schema->key;
	double most = scanner->rel->rd_rel->reltuples / TX_GROUP_ROWS / GROUPS_PER_SEEK;
	const TxRuntimeFilter *best = NULL;
	ListCell *cell;

	for (int i = 1; i < key->ncolumns && most > 0; i++)
		if (key->columns[i].in_bucket_key)
		{
			most /= key->nbuckets;
			break;
		}
	foreach(cell, scanner->join_filters)
	{
		const TxFilterUse *use = lfirst(cell);
		const TxRuntimeFilter *filter = use->filter;

		if (use->column == key->columns[0].attno - 1 && use->by_bounds && filter->ready &&
			filter->listed != NULL && filter->nlisted <= most)
		{
			best = filter;
			most = filter->nlisted;
		}
	}
	return best;
}

/* "column = ANY (array)", for those of the filter's words that the column's type has. */
static TxKeyCondition *
list_condition(const TxRuntimeFilter *filter, const TxKeyColumn *column)
{
	TxKeyCondition *condition = palloc(sizeof(TxKeyCondition));
	int64 greatest = PG_INT64_MAX >> (sizeof(int64) - column->typlen) * BITS_PER_BYTE;
	Oid type = getBaseType(column->type);
	Datum *values = palloc(filter->nlisted * sizeof(Datum));
	ArrayType *array;
	int count = 0;
	int16 typlen;
	bool typbyval;
	char typalign;

	for (int i = 0; i < filter->nlisted; i++)
		if (filter->listed[i] <= greatest && filter->listed[i] >= -greatest - 1)
			values[count++] = Int64GetDatum(filter->listed[i]);
	get_typlenbyvalalign(type, &typlen, &typbyval, &typalign);
	array = construct_array(values, count, type, typlen, typbyval, typalign);
	*condition =
		(TxKeyCondition){.strategy = BTEqualStrategyNumber, .is_array = true, .type = type};
	condition->operand = (Expr *) makeConst(get_array_type(type), -1, InvalidOid, -1,
											PointerGetDatum(array), false, false);
	return condition;
}

void
tx_scanner_seek_join_keys(TxScanner *scanner)
{
	const TxKeyDesc *key = &scanner->schema->key;
	const TxRuntimeFilter *filter;
	MemoryContext caller;
	TxScanSpec *spec;

	/* The node that restricts a scan asks for its buckets before the filter is made. */
	if (scanner->spec.key_conditions != NIL || scanner->spec.ordered ||
		scanner->restriction.bucket != TX_ALL_BUCKETS || (filter = filter_to_seek(scanner)) == NULL)
		return;
	Assert(scanner->planned_ranges == NULL);
	scanner->join_keys_context = AllocSetContextCreate(scanner->scan->ps.state->es_query_cxt,
													   "txtable join keys", ALLOCSET_SMALL_SIZES);
	caller = MemoryContextSwitchTo(scanner->join_keys_context);
	spec = palloc0(sizeof(TxScanSpec));
	spec->nprefix = 1;
	spec->key_conditions = list_make1(list_condition(filter, &key->columns[0]));
	scanner->planned_ranges = scanner->ranges;
	scanner->ranges = tx_key_ranges_create(spec, key, &scanner->scan->ps);
	tx_key_ranges_evaluate(scanner->ranges);
	MemoryContextSwitchTo(caller);
}

void
tx_scanner_forget_join_keys(TxScanner *scanner)
{
	if (scanner->planned_ranges == NULL)
		return;
	scanner->ranges = scanner->planned_ranges;
	scanner->planned_ranges = NULL;
	MemoryContextDelete(scanner->join_keys_context);
}
