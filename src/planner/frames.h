/*
 * frames.h
 *	  How the planner chains operators, so that frames pass between them.
 *
 * The server keeps a relation's paths by what their *rows* cost, and would drop an operator for a
 * slightly cheaper plan that no operator can read as cheaply.  So an operator's path is made with
 * the cost of its frames, and the best of those are remembered here beside the server's lists.
 */
#ifndef TX_FRAMES_H
#define TX_FRAMES_H

#include "nodes/pathnodes.h"
#include "optimizer/optimizer.h"

/* Costs follow measured times, on a scale where cpu_operator_cost is ten nanoseconds. */
#define TX_NANOSECONDS(n) ((n) *cpu_operator_cost / 10)

/* What the expression engine spends on a row, for an expression or a list of them. */
extern Cost tx_expr_cost(PlannerInfo *root, Node *expr);

/* What it costs an operator to hand up a row rather than leave it in a frame. */
extern Cost tx_row_cost(const PathTarget *target);

/*
 * Offers a path to its parent relation.  Its cost must be that of frames, without its target's
 * expressions.  The relation gets a copy that is charged for rows; the path itself is never freed.
 */
extern void tx_add_operator_path(PlannerInfo *root, CustomPath *path);
extern void tx_add_partial_operator_path(PlannerInfo *root, CustomPath *path);

/* After the paths that may have displaced the relation's operators have been found dearer. */
extern void tx_offer_operators_again(RelOptInfo *rel);

/*
 * The cheapest way for an operator to read all of a relation whose paths are complete, with no
 * parameters from outside: a scan, operators, an Append or a subquery over those, or else any plan,
 * charged for collecting its rows.  It is in no order.  NULL if there is none.
 *
 * It yields exactly `target`, which has what the relation's paths yield or can compute from that;
 * NULL stands for the relation's own.  If `partial`, each process gets a share of the rows.  Other
 * callers may get the same path, so it must not be changed.
 */
extern Path *tx_input_path(PlannerInfo *root, RelOptInfo *rel, PathTarget *target, bool partial);

/* The same, for each process of a parallel plan to read all of it. */
extern Path *tx_worker_input_path(PlannerInfo *root, RelOptInfo *rel, PathTarget *target);

/* An operator's path is a plain CustomPath, so that it can be copied. */
extern bool tx_is_operator_path(const Path *path);
extern Path *tx_copy_operator_path(const Path *path);

/* The partitions, children or arms of UNION ALL right below a relation that may have rows. */
extern List *tx_child_rels(PlannerInfo *root, RelOptInfo *parent);

/* The planned query behind a subquery or a CTE; NULL if there is none, or none yet. */
extern PlannerInfo *tx_subquery_root(PlannerInfo *root, RelOptInfo *rel);

/* Whether a txtable table is read for the relation, also within subqueries and CTEs. */
extern bool tx_rel_reads_txtable(PlannerInfo *root, RelOptInfo *rel);

#endif
