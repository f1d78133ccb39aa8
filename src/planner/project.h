/*
 * project.h
 *	  Keeps Result and Subquery Scan nodes from breaking a chain of operators.
 *
 * The server adds and drops such nodes until the very end of planning, so this is done to the
 * finished plan: between two operators, each becomes a projection on frames (exec/project.h).
 */
#ifndef TX_PLANNER_PROJECT_H
#define TX_PLANNER_PROJECT_H

#include "nodes/plannodes.h"

extern void tx_project_frames(PlannedStmt *statement);

/* For a finished plan's node that reads only `child`: a CustomScan like it, less its methods. */
extern CustomScan *tx_operator_in_place_of(Plan *plan, Plan *child);

#endif
