/*
 * sort_input.c
 *	  Finds a path of the input again below the server's sorts, or else gathers a partial one.
 */
#include "postgres.h"

#include "optimizer/pathnode.h"

#include "planner/frames.h"
#include "planner/scan_cost.h"
#include "planner/sort_input.h"

/* NULL unless the path sorts, and so has a child that was not in order. */
static Path *
path_below_sort(Path *path)
{
	if (IsA(path, ProjectionPath))
		path = ((ProjectionPath *) path)->subpath;
	if (IsA(path, SortPath) || IsA(path, IncrementalSortPath))
		return ((SortPath *) path)->subpath;
	return NULL;
}

static Path *
gathered_path(PlannerInfo *root, RelOptInfo *input)
{
	Path *partial = linitial(input->partial_pathlist);
	double rows = clamp_row_est(partial->rows * tx_parallel_divisor(partial->parallel_workers));

	return (Path *) create_gather_path(root, input, partial, partial->pathtarget, NULL, &rows);
}

bool
tx_recover_sort_input(PlannerInfo *root, RelOptInfo *input, RelOptInfo *ordered)
{
	Path *best = NULL;
	ListCell *cell;

	if (!tx_rel_reads_txtable(root, input))
		return false;
	foreach(cell, ordered->pathlist)
	{
		Path *path = path_below_sort(lfirst(cell));

		if (path != NULL && (best == NULL || compare_path_costs(path, best, TOTAL_COST) < 0))
			best = path;
	}
	if (best == NULL && ordered->consider_parallel && input->partial_pathlist != NIL)
		best = gathered_path(root, input);
	if (best == NULL)
		return false;
	input->pathlist = list_make1(best);
	set_cheapest(input);
	return true;
}
