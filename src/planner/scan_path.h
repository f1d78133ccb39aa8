/*
 * scan_path.h
 *	  Paths that scan a txtable table, for the planner and for nodes that consume slices.
 */
#ifndef TX_SCAN_PATH_H
#define TX_SCAN_PATH_H

#include "nodes/pathnodes.h"

#include "format/schema.h"

extern bool tx_enable_custom_scan;

/* The schema of a plain table or partition that the custom scan serves, otherwise NULL. */
extern const TxSchema *tx_rel_schema(PlannerInfo *root, RelOptInfo *rel);

/*
 * A new path, not added to the relation, that applies all of its restrictions.  Put it in a
 * CustomPath's custom_paths, and its plan is a scanner (exec/scan/scanner.h).  It is in stored
 * key order if `ordered`, and parallel-aware if `workers` is positive; not both.
 *
 * Its target is `target`, which must hold every Var that the consumer reads.  Its cost is that of
 * slices, decoding included; add tx_row_cost() for each row fetched with ExecProcNode().
 *
 * NULL if the custom scan does not serve the relation, if the relation has lateral references, or
 * if it has pseudoconstant restrictions, for which the server would put a Result above the scan.
 */
extern Path *tx_scanner_path(PlannerInfo *root, RelOptInfo *rel, PathTarget *target, bool ordered,
							 int workers);

/* How many workers a scan of the relation deserves; zero if it may not run in parallel. */
extern int tx_scan_workers(PlannerInfo *root, RelOptInfo *rel);

extern void tx_add_scan_paths(PlannerInfo *root, RelOptInfo *rel, RangeTblEntry *rte);

extern void tx_scan_path_init(void);

#endif
