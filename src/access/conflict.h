/*
 * conflict.h
 *	  The ON CONFLICT that only copies EXCLUDED, which is an upsert and needs no old row.
 */
#ifndef TX_CONFLICT_H
#define TX_CONFLICT_H

#include "nodes/plannodes.h"

/* Whether the planner made the clause a blind upsert of the columns in onConflictCols. */
extern bool tx_conflict_is_blind(const ModifyTable *plan);

/* Whether the running statement is such an ON CONFLICT that had to stay on core's path. */
extern bool tx_statement_copies_excluded(void);

/* Whether it is an ON CONFLICT DO NOTHING, which looks at no column of the row that it finds. */
extern bool tx_statement_ignores_conflicts(void);

/* After planning. */
extern void tx_make_conflicts_blind(PlannedStmt *statement);

#endif
