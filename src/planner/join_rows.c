/*
 * join_rows.c
 *	  Corrects estimates of the rows of joins that read txtable tables.
 */
#include "postgres.h"

#include <math.h>

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/plancat.h"
#include "utils/selfuncs.h"

#include "expr/operand.h"
#include "planner/frames.h"
#include "planner/join_rows.h"
#include "planner/rel_notes.h"

#define MIN_UNMATCHED_SHARE 0.1

/* A table is mostly unused if it has so many times more keys than are referred to. */
#define MIN_UNUSED_RATIO 4

/* NULL unless the expression is a plain column. */
static Var *
column_of(void *expr)
{
	Var *var = (Var *) tx_strip_relabel(expr);

	return IsA(var, Var) && var->varattno > 0 ? var : NULL;
}

static bool
is_column(void *expr, Index relid, AttrNumber attno)
{
	Var *var = column_of(expr);

	return var != NULL && var->varno == relid && var->varattno == attno;
}

/*
 * Notes that another table's column equals the next column of the key.  `references` has, for each
 * table, what it has matched so far; the result is that, or NULL if it has missed an earlier
 * column.
 */
static ForeignKeyOptInfo *
extend_reference(ForeignKeyOptInfo **references, const IndexOptInfo *key, int column, Var *var)
{
	ForeignKeyOptInfo *reference;

	if (var == NULL || var->varno == key->rel->relid)
		return NULL;
	if (column == 0 && references[var->varno] == NULL)
		references[var->varno] = makeNode(ForeignKeyOptInfo);
	if ((reference = references[var->varno]) == NULL || reference->nkeys != column)
		return NULL;
	reference->con_relid = var->varno;
	reference->ref_relid = key->rel->relid;
	reference->conkey[column] = var->varattno;
	reference->confkey[column] = (AttrNumber) key->indexkeys[column];
	reference->nkeys++;
	return reference;
}

static void
match_class(ForeignKeyOptInfo **references, const IndexOptInfo *key, int column,
			EquivalenceClass *class)
{
	bool has_column = false;
	ListCell *cell;

	foreach(cell, class->ec_members)
		has_column |= is_column(lfirst_node(EquivalenceMember, cell)->em_expr, key->rel->relid,
								key->indexkeys[column]);
	foreach(cell, has_column && !class->ec_has_const ? class->ec_members : NIL)
	{
		EquivalenceMember *member = lfirst(cell);
		ForeignKeyOptInfo *reference = extend_reference(
			references, key, column, member->em_is_child ? NULL : column_of(member->em_expr));

		if (reference == NULL)
			continue;
		reference->eclass[column] = class;
		reference->fk_eclass_member[column] = member;
		reference->nmatched_ec++;
	}
}

/* An outer join's equalities are in no class. */
static void
match_clause(ForeignKeyOptInfo **references, const IndexOptInfo *key, int column,
			 RestrictInfo *clause)
{
	List *args = OidIsValid(clause->hashjoinoperator) ? ((OpExpr *) clause->clause)->args : NIL;

	for (int i = 0; i < list_length(args); i++)
	{
		ForeignKeyOptInfo *reference =
			is_column(list_nth(args, i), key->rel->relid, key->indexkeys[column]) ?
				extend_reference(references, key, column, column_of(list_nth(args, 1 - i))) :
				NULL;

		if (reference == NULL)
			continue;
		reference->rinfos[column] = list_make1(clause);
		reference->nmatched_rcols++;
		reference->nmatched_ri++;
	}
}

/* Of two tables that are joined on both their keys, the smaller refers to the larger. */
static void
add_reference(PlannerInfo *root, ForeignKeyOptInfo *reference)
{
	RelOptInfo **rels = root->simple_rel_array;
	ListCell *cell;

	foreach(cell, root->fkey_list)
	{
		ForeignKeyOptInfo *known = lfirst(cell);

		if (known->con_relid == reference->ref_relid && known->ref_relid == reference->con_relid &&
			rels[known->ref_relid]->tuples < rels[reference->ref_relid]->tuples)
		{
			root->fkey_list = lcons(reference, root->fkey_list);
			return;
		}
	}
	root->fkey_list = lappend(root->fkey_list, reference);
}

static void
assume_references_to(PlannerInfo *root, const IndexOptInfo *key)
{
	ForeignKeyOptInfo **references =
		palloc0(root->simple_rel_array_size * sizeof(ForeignKeyOptInfo *));
	ListCell *cell;

	for (int column = 0; column < key->nkeycolumns; column++)
	{
		for (int i = -1; (i = bms_next_member(key->rel->eclass_indexes, i)) >= 0;)
			match_class(references, key, column, list_nth(root->eq_classes, i));
		foreach(cell, key->rel->joininfo)
			match_clause(references, key, column, lfirst(cell));
	}
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
		if (references[relid] != NULL && references[relid]->nkeys == key->nkeycolumns)
			add_reference(root, references[relid]);
	pfree(references);
}

/* A query asks whether a row exists only where it need not. */
static bool
is_tested_for_existence(PlannerInfo *root, const RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, root->join_info_list)
	{
		SpecialJoinInfo *join = lfirst(cell);

		if ((join->jointype == JOIN_SEMI || join->jointype == JOIN_ANTI) &&
			bms_equal(join->min_righthand, rel->relids))
			return true;
	}
	return false;
}

void
tx_assume_foreign_keys(PlannerInfo *root, RelOptInfo *rel)
{
	ListCell *cell;

	if (rel->reloptkind != RELOPT_BASEREL || (!rel->has_eclass_joins && rel->joininfo == NIL))
		return;
	foreach(cell, rel->indexlist)
	{
		IndexOptInfo *index = lfirst(cell);

		if (index->unique && index->nkeycolumns > 1 && index->indpred == NIL &&
			tx_rel_reads_txtable(root, rel) && !is_tested_for_existence(root, rel))
			assume_references_to(root, index);
	}
}

static void
scale_rows(List *paths, double factor)
{
	ListCell *cell;

	foreach(cell, paths)
		if (((Path *) lfirst(cell))->param_info == NULL)
			((Path *) lfirst(cell))->rows = clamp_row_est(((Path *) lfirst(cell))->rows * factor);
}

/*
 * A calendar spans centuries, and the facts that refer to it a few years.  The server spreads a
 * condition on the calendar evenly over all its days, but whoever names a few days means some of
 * those in use.  Returns how many times more rows that makes.
 */
static double
overlap_factor(PlannerInfo *root, Var *key, Var *reference)
{
	RelOptInfo *table = find_base_rel(root, key->varno);
	VariableStatData statistics;
	bool is_default;
	double used;

	if (table->rtekind != RTE_RELATION || table->rows * MIN_UNUSED_RATIO > table->tuples ||
		!has_unique_index(table, key->varattno))
		return 1;
	examine_variable(root, (Node *) reference, 0, &statistics);
	used = get_variable_numdistinct(&statistics, &is_default);
	ReleaseVariableStats(statistics);
	if (is_default || used * MIN_UNUSED_RATIO > table->tuples)
		return 1;

	/* The more days are named beyond those in use, the less that holds. */
	return Max(table->tuples / used * pow(Min(used / table->rows, 1), 2), 1);
}

static double
inner_join_factor(PlannerInfo *root, List *clauses)
{
	RestrictInfo *clause = list_length(clauses) == 1 ? linitial(clauses) : NULL;
	Var *left;
	Var *right;

	if (clause == NULL || !OidIsValid(clause->hashjoinoperator) ||
		(left = column_of(get_leftop(clause->clause))) == NULL ||
		(right = column_of(get_rightop(clause->clause))) == NULL)
		return 1;
	return overlap_factor(root, left, right) * overlap_factor(root, right, left);
}

void
tx_mend_join_rows(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer, JoinType type,
				  JoinPathExtraData *extra)
{
	TxRelNotes *notes;
	double factor = 1;

	/* The estimate comes from the first pair. */
	if (!tx_rel_reads_txtable(root, rel) || (notes = tx_rel_notes(rel))->rows_mended)
		return;
	notes->rows_mended = true;

	/* Whoever asks for the rows that have no partner expects some, whatever the statistics say. */
	if (type == JOIN_ANTI)
		factor = outer->rows * MIN_UNMATCHED_SHARE / rel->rows;
	else if (type == JOIN_INNER)
		factor = inner_join_factor(root, extra->restrictlist);
	if (factor <= 1)
		return;
	scale_rows(rel->pathlist, factor);
	scale_rows(rel->partial_pathlist, factor);
	rel->rows = clamp_row_est(rel->rows * factor);
}
