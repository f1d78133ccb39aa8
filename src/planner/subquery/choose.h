/*
 * choose.h
 *	  Plans a statement as it is written and with its subqueries as joins, and takes the cheaper.
 */
#ifndef TX_SUBQUERY_CHOOSE_H
#define TX_SUBQUERY_CHOOSE_H

#include "optimizer/planner.h"

extern bool tx_enable_decorrelation;

/* The join hook counts its calls here, as a measure of how long planning takes. */
extern uint64 tx_pairs_planned;

/* Calls `planner` once, or several times if the statement is costly and reads a txtable table. */
extern PlannedStmt *tx_plan_best_form(planner_hook_type planner, Query *query, const char *text,
									  int options, ParamListInfo params);

extern void tx_decorrelation_init(void);

#endif
