/*
 * sample_stats.h
 *	  Statistics that the planner takes from a table's files.
 */
#ifndef TX_SAMPLE_STATS_H
#define TX_SAMPLE_STATS_H

#include "access/attnum.h"
#include "utils/selfuncs.h"

/* Whether the column rises or falls with the key, so that row groups hold disjoint values. */
extern bool tx_column_is_clustered(Oid relid, AttrNumber attno);

/* From then on, columns that have not been analyzed are sampled. */

/* For a column that ANALYZE has not seen.  False if there are none to offer. */
extern bool tx_supply_statistics(PlannerInfo *root, RangeTblEntry *rte, AttrNumber attno,
								 VariableStatData *data);

#endif
