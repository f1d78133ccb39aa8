/*
 * sort_path.h
 *	  Offers the planner the vector sort (exec/sort/node.h) for ORDER BY and DISTINCT ON.
 */
#ifndef TX_SORT_PATH_H
#define TX_SORT_PATH_H

#include "nodes/pathnodes.h"

/* The server sorts fewer rows before the vector sort has started. */
#define TX_MIN_SORTED_ROWS 500

/* Keys to sort by, with none that is constant or repeats one before it. */
typedef struct TxSortKeys
{
	List *clauses; /* SortGroupClauses */
	List *pathkeys;
} TxSortKeys;

/* Returns how many keys there are afterwards. */
extern int tx_add_sort_keys(PlannerInfo *root, TxSortKeys *keys, List *clauses);

/* Whether the paths of this file and of window_path.c are worth considering over the relation. */
extern bool tx_sort_may_serve(PlannerInfo *root, RelOptInfo *input, const PathTarget *target);

/*
 * Sorts the input, whose target labels the keys, at the cost of frames.  The first `ngrouped` only
 * need equal values together.  If `shared`, the input is partial, and each process gets whole
 * groups.  NULL if that cannot be done.  *fits says whether the parts are expected to fit in
 * memory.
 */
extern CustomPath *tx_sort_path(PlannerInfo *root, RelOptInfo *rel, Path *input,
								const TxSortKeys *keys, int ngrouped, bool shared, bool *fits);

/* A copy that is charged for handing up rows. */
extern Path *tx_path_of_rows(const CustomPath *path);

extern Path *tx_gathered_path(PlannerInfo *root, Path *partial);

/* Gives its relation an operator at the cost of frames; and if that is partial, gathered too. */
extern void tx_offer_sorted_path(PlannerInfo *root, CustomPath *path, bool partial);

extern void tx_add_sort_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *ordered);
extern void tx_add_distinct_on_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *distinct);

extern bool tx_enable_vector_sort;

/* The setting, and the nodes that it governs. */
extern void tx_sort_path_init(void);

#endif
