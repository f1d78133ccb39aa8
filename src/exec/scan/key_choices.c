/*
 * key_choices.c
 *	  Evaluates key conditions into sorted values and bounds, and tests keys against them.
 */
#include "postgres.h"

#include "lib/qunique.h"
#include "miscadmin.h"

#include "exec/scan/key_choices.h"
#include "expr/int_range.h"

void
tx_key_choices_init(TxKeyChoices *all, const TxScanSpec *spec, const TxKeyDesc *desc,
					PlanState *parent)
{
	ListCell *cell;

	all->spec = spec;
	all->desc = desc;
	all->operands = palloc(sizeof(TxOperand) * list_length(spec->key_conditions));
	all->columns = palloc0(sizeof(TxColumnChoices) * desc->ncolumns);
	all->lower.key = palloc0(sizeof(Datum) * desc->ncolumns * 2);
	all->upper.key = all->lower.key + desc->ncolumns;

	foreach(cell, spec->key_conditions)
	{
		TxKeyCondition *condition = lfirst(cell);
		const TxKeyColumn *column = &desc->columns[condition->column];

		/* Operands of another type than the column's are by-value, as it is. */
		tx_operand_init(&all->operands[foreach_current_index(cell)], condition->operand,
						condition->is_array ? -1 : column->typlen,
						!condition->is_array && column->typbyval, parent);
	}
}

/* Describes `count` of the key's columns as a key of their own, for comparisons. */
static TxKeyDesc
some_columns(const TxKeyDesc *desc, int first, int count)
{
	TxKeyDesc some = *desc;

	some.columns += first;
	some.ncolumns = count;
	return some;
}

static int
compare_tuples(const void *a, const void *b, void *desc)
{
	CHECK_FOR_INTERRUPTS();
	return tx_key_compare(desc, a, b, ((TxKeyDesc *) desc)->ncolumns);
}

/* Sorts `count` tuples of `width` values, and makes them the choices of the columns from `first`.
 */
static void
set_choices(TxKeyChoices *all, int first, int width, Datum *tuples, int count)
{
	if (count > 1)
	{
		TxKeyDesc columns = some_columns(all->desc, first, width);

		qsort_arg(tuples, count, sizeof(Datum) * width, compare_tuples, &columns);
		count = qunique_arg(tuples, count, sizeof(Datum) * width, compare_tuples, &columns);
	}
	for (int i = 0; i < width; i++)
		all->columns[first + i] = (TxColumnChoices){.restricted = true,
													.paired = i > 0,
													.count = count,
													.values = tuples + i,
													.stride = width};
	all->empty |= count == 0;
}

static TxIntRange
equal_integers(const TxKeyChoices *all, const TxKeyCondition *condition, Datum operand)
{
	return tx_int_range(all->desc->columns[condition->column].type, BTEqualStrategyNumber,
						condition->type, operand, condition->compare);
}

/* Even for the same type: the hash functions, for one, return an int4 without extending its sign.
 */
static bool
needs_conversion(const TxKeyChoices *all, const TxKeyCondition *condition)
{
	return tx_int_range_supports(all->desc->columns[condition->column].type, condition->type);
}

/* Replaces the values with those of the column's own type that equal them. */
static int
convert_values(TxKeyChoices *all, const TxKeyCondition *condition, Datum **values, int count)
{
	Datum *converted = palloc(sizeof(Datum) * count * 2);
	int kept = 0;

	for (int i = 0; i < count; i++)
	{
		TxIntRange equal = equal_integers(all, condition, (*values)[i]);

		/* Two dates begin at once where a time zone skipped one; infinity is an end, too. */
		if (equal.low <= equal.high)
			converted[kept++] = Int64GetDatum(equal.low);
		if (equal.low < equal.high)
			converted[kept++] = Int64GetDatum(equal.high);
	}
	*values = converted;
	return kept;
}

static void
evaluate_equality(TxKeyChoices *all, const TxKeyCondition *condition, const TxOperand *operand)
{
	Datum *values = palloc(sizeof(Datum));
	int count = tx_operand_evaluate(operand, values) ? 1 : 0;
	bool has_null;

	if (count > 0 && condition->is_array)
		count = tx_array_elements(values[0], &values, &has_null);
	if (needs_conversion(all, condition))
		count = convert_values(all, condition, &values, count);
	set_choices(all, condition->column, 1, values, count);
}

/* Evaluates `width` conditions from the prefix's column `first` on, whose arrays are paired. */
static void
evaluate_paired(TxKeyChoices *all, int first, int width)
{
	Datum *elements[TX_MAX_KEY_COLUMNS];
	bool *isnull[TX_MAX_KEY_COLUMNS];
	Datum *tuples;
	int count = 0;
	int kept = 0;

	for (int i = 0; i < width; i++)
	{
		Datum array;

		tx_operand_evaluate(&all->operands[first + i], &array);
		count = tx_array_contents(array, &elements[i], &isnull[i]);
	}
	tuples = palloc(sizeof(Datum) * width * count);
	for (int tuple = 0; tuple < count; tuple++)
	{
		bool possible = true;

		for (int i = 0; possible && i < width; i++)
		{
			TxKeyCondition *condition = list_nth(all->spec->key_conditions, first + i);
			Datum *value = &tuples[kept * width + i];

			*value = elements[i][tuple];
			possible = !isnull[i][tuple];
			if (possible && needs_conversion(all, condition))
			{
				TxIntRange equal = equal_integers(all, condition, *value);

				*value = Int64GetDatum(equal.low);
				possible = equal.low == equal.high;
			}
		}
		kept += possible;
	}
	set_choices(all, first, width, tuples, kept);
}

/* Extends one end by a column. */
static void
evaluate_bound(TxKeyChoices *all, const TxKeyCondition *condition, const TxOperand *operand)
{
	Oid type = all->desc->columns[condition->column].type;
	bool is_lower = condition->strategy > BTEqualStrategyNumber;
	TxKeyEnd *end =
		is_lower != all->desc->columns[condition->column].descending ? &all->lower : &all->upper;
	bool inclusive = condition->strategy != BTLessStrategyNumber &&
					 condition->strategy != BTGreaterStrategyNumber;
	bool satisfiable;
	bool exact = true;
	Datum value;

	if (end->complete)
		return;
	satisfiable = tx_operand_evaluate(operand, &value);
	if (satisfiable && tx_int_range_supports(type, condition->type))
	{
		TxIntRange range =
			tx_int_range(type, condition->strategy, condition->type, value, condition->compare);
		TxIntRange equal =
			tx_int_range(type, BTEqualStrategyNumber, condition->type, value, condition->compare);

		satisfiable = range.low <= range.high;
		exact = equal.low == equal.high;
		value = Int64GetDatum(is_lower ? range.low : range.high);
		inclusive = true;
	}

	end->complete = !satisfiable || !exact;
	if (satisfiable)
	{
		end->key[end->ncolumns++] = value;
		end->inclusive = inclusive;
	}
	else if (condition->column == all->spec->nprefix)
		all->empty = true;
}

void
tx_key_choices_evaluate(TxKeyChoices *all)
{
	List *conditions = all->spec->key_conditions;

	all->empty = false;
	all->lower = (TxKeyEnd){all->lower.key, all->spec->nprefix, true, false};
	all->upper = (TxKeyEnd){all->upper.key, all->spec->nprefix, true, false};

	for (int i = 0, width; i < list_length(conditions); i += width)
	{
		TxKeyCondition *condition = list_nth(conditions, i);

		width = 1;
		while (i + width < all->spec->nprefix &&
			   ((TxKeyCondition *) list_nth(conditions, i + width))->paired)
			width++;
		if (width > 1)
			evaluate_paired(all, i, width);
		else if (condition->strategy == TX_NO_VALUE)
			set_choices(all, condition->column, 1, palloc0(sizeof(Datum)), 1);
		else if (condition->strategy == BTEqualStrategyNumber)
			evaluate_equality(all, condition, &all->operands[i]);
		else
			evaluate_bound(all, condition, &all->operands[i]);
	}
}

static bool
is_chosen(const TxKeyChoices *all, const Datum *key, int first)
{
	const TxColumnChoices *choices = &all->columns[first];
	TxKeyDesc columns = some_columns(all->desc, first, choices->stride);

	Assert(!choices->paired);
	return bsearch_arg(key + first, choices->values, choices->count,
					   sizeof(Datum) * choices->stride, compare_tuples, &columns) != NULL;
}

/* `side` is 1 for a lower bound, and -1 for an upper one. */
static bool
is_within(const TxKeyChoices *all, const Datum *key, const TxKeyEnd *end, int side)
{
	int nprefix = all->spec->nprefix;
	TxKeyDesc columns = some_columns(all->desc, nprefix, end->ncolumns - nprefix);
	int order;

	if (columns.ncolumns == 0)
		return true;
	order = tx_key_compare(&columns, key + nprefix, end->key + nprefix, columns.ncolumns);
	return order == 0 ? end->inclusive : (order > 0) == (side > 0);
}

bool
tx_key_choices_allow(const TxKeyChoices *all, const Datum *key, int first)
{
	for (int column = first; column < all->spec->nprefix; column += all->columns[column].stride)
		if (((TxKeyCondition *) list_nth(all->spec->key_conditions, column))->strategy !=
				TX_NO_VALUE &&
			!is_chosen(all, key, column))
			return false;
	return is_within(all, key, &all->lower, 1) && is_within(all, key, &all->upper, -1);
}
