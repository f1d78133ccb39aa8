/*
 * choice.c
 *	  The nodes that choose among their arguments: AND, OR, CASE, COALESCE, NULLIF, GREATEST, LEAST.
 */
#include "postgres.h"

#include "expr/node.h"

static uint16 *
every_position(int count)
{
	uint16 *positions = palloc(count * sizeof(uint16));

	for (int i = 0; i < count; i++)
		positions[i] = i;
	return positions;
}

/* Each argument sees the rows that the earlier ones left open. */
const TxVector *
tx_eval_connective(TxExpr *expr, const TxRowSet *set)
{
	bool decisive = expr->kind == TX_EXPR_OR;
	TxVector *result = tx_vector_create(set->count);
	bool *isnull = palloc0(set->count);
	uint16 *open = every_position(set->count);
	int nopen = set->count;

	for (int a = 0; a < list_length(expr->args) && nopen > 0; a++)
	{
		TxRowSet subset = tx_rows_subset(set, open, nopen);
		const TxVector *arg = tx_expr_values(list_nth(expr->args, a), &subset);

		nopen = 0;
		for (int i = 0; i < subset.count; i++)
		{
			int position = open[i];
			bool unknown = tx_vector_isnull(arg, i);
			bool decided = !unknown & (DatumGetBool(arg->values[i]) == decisive);

			isnull[position] = (!decided) & (isnull[position] | unknown);
			result->values[position] = !isnull[position] & (decided == decisive);
			open[nopen] = position;
			nopen += !decided;
		}
	}
	result->isnull = memchr(isnull, true, set->count) != NULL ? isnull : NULL;
	return result;
}

/* The arms that have been taken so far, and the positions that none has. */
typedef struct Choice
{
	const TxRowSet *set;
	TxVectorPart *parts; /* the first is kept for a constant that fills the rest */
	int nparts;
	uint16 *open; /* NULL while all are */
	int nopen;
} Choice;

static Choice
begin_choice(const TxRowSet *set, int narms)
{
	return (Choice){set, palloc((narms + 1) * sizeof(TxVectorPart)), 1, NULL, set->count};
}

static TxRowSet
open_rows(const Choice *choice)
{
	return tx_rows_subset(choice->set, choice->open, choice->nopen);
}

/* Takes the open positions at these indexes (ascending).  The others are listed only if `go_on`. */
static void
take_arm(Choice *choice, const TxVector *values, const uint16 *indexes, int count, bool go_on)
{
	const uint16 *positions = indexes;

	if (choice->open != NULL)
	{
		uint16 *taken = palloc(count * sizeof(uint16));

		for (int i = 0; i < count; i++)
			taken[i] = choice->open[indexes[i]];
		positions = taken;
	}
	choice->parts[choice->nparts++] = (TxVectorPart){values, positions, count};
	if (go_on && count < choice->nopen)
	{
		uint16 *open = choice->open != NULL ? choice->open : every_position(choice->nopen);
		bool stays[TX_GROUP_ROWS];

		memset(stays, true, choice->nopen);
		for (int i = 0; i < count; i++)
			stays[indexes[i]] = false;
		for (int i = 0, kept = 0, nopen = choice->nopen; i < nopen; i++)
		{
			open[kept] = open[i];
			kept += stays[i];
		}
		choice->open = open;
	}
	choice->nopen -= count;
}

static const TxVector *
end_choice(const TxExpr *expr, Choice *choice, TxExpr *otherwise)
{
	int count = choice->set->count;
	int first = 1;

	if (choice->nopen == count)
		return tx_expr_values(otherwise, choice->set);
	if (choice->nopen > 0 && otherwise->kind == TX_EXPR_CONSTANT)
		choice->parts[--first] =
			(TxVectorPart){tx_expr_operand(otherwise, choice->set), NULL, count};
	else if (choice->nopen > 0)
	{
		TxRowSet rest = open_rows(choice);

		choice->parts[choice->nparts++] =
			(TxVectorPart){tx_expr_operand(otherwise, &rest), choice->open, choice->nopen};
	}
	return tx_vector_merge(choice->parts + first, choice->nparts - first, count,
						   expr->by_reference);
}

const TxVector *
tx_eval_case(TxExpr *expr, const TxRowSet *set)
{
	int last = list_length(expr->args) - 1;
	TxExpr *otherwise = llast(expr->args);
	Choice choice = begin_choice(set, last / 2 + 1);
	TxRowSet rest = *set;

	for (int a = 0; a < last && choice.nopen > 0; a += 2)
	{
		TxExpr *arm = list_nth(expr->args, a + 1);
		TxRowSet chosen;
		uint16 *indexes;
		int count;

		if (rest.count != choice.nopen)
			rest = open_rows(&choice);
		if ((count = tx_expr_positions(list_nth(expr->args, a), &rest, &indexes)) == 0)
			continue;
		chosen = arm->kind == TX_EXPR_CONSTANT ? rest : tx_rows_subset(&rest, indexes, count);
		take_arm(&choice, tx_expr_operand(arm, &chosen), indexes, count,
				 a + 2 < last || otherwise->kind != TX_EXPR_CONSTANT);
	}
	return end_choice(expr, &choice, otherwise);
}

/* Returns how many there are. */
static int
positions_not_null(const TxVector *vector, uint16 **positions)
{
	uint16 *found = *positions = palloc(vector->nrows * sizeof(uint16));
	int nfound = 0;

	for (int i = 0, count = vector->nrows; i < count; i++)
	{
		found[nfound] = i;
		nfound += !tx_vector_isnull(vector, i);
	}
	return nfound;
}

const TxVector *
tx_eval_coalesce(TxExpr *expr, const TxRowSet *set)
{
	int last = list_length(expr->args) - 1;
	TxExpr *otherwise = llast(expr->args);
	Choice choice = begin_choice(set, last + 1);

	for (int a = 0; a < last && choice.nopen > 0; a++)
	{
		TxRowSet rest = open_rows(&choice);
		const TxVector *arg = tx_expr_values(list_nth(expr->args, a), &rest);
		uint16 *indexes;
		int count;

		if (rest.count == set->count &&
			(arg->isnull == NULL || memchr(arg->isnull, true, rest.count) == NULL))
			return arg;
		if ((count = positions_not_null(arg, &indexes)) > 0)
			take_arm(&choice, tx_vector_take(arg, indexes, count), indexes, count,
					 a + 1 < last || otherwise->kind != TX_EXPR_CONSTANT);
	}
	return end_choice(expr, &choice, otherwise);
}

const TxVector *
tx_eval_nullif(TxExpr *expr, const TxRowSet *set)
{
	const TxVector *value = tx_expr_values(linitial(expr->args), set);
	uint8 *equal = palloc(set->count);

	tx_mask_from_booleans(equal, set->count, tx_expr_values(lsecond(expr->args), set)->values);
	return memchr(equal, 1, set->count) != NULL ? tx_vector_with_nulls(value, (bool *) equal) :
												  value;
}

const TxVector *
tx_eval_extreme(TxExpr *expr, const TxRowSet *set)
{
	const TxVector *first = tx_expr_values(linitial(expr->args), set);
	const TxVector *second = tx_expr_operand(lsecond(expr->args), set);
	const Datum *wins = tx_expr_values(lthird(expr->args), set)->values;
	uint16 *positions = palloc(set->count * sizeof(uint16));
	TxVectorPart parts[2] = {{first, NULL, set->count}, {second, positions}};
	int count = 0;

	for (int i = 0; i < set->count; i++)
	{
		positions[count] = i;
		count += DatumGetBool(wins[i]) | tx_vector_isnull(first, i);
	}
	if (count == 0)
		return first;
	if (second->nrows > 1)
		parts[1].vector = tx_vector_take(second, positions, count);
	parts[1].count = count;
	return tx_vector_merge(parts, lengthof(parts), set->count, expr->by_reference);
}
