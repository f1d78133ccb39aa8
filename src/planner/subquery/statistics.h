/*
 * statistics.h
 *	  How many distinct values a column of a grouped subquery, a UNION ALL or a CTE has.
 *
 * The server takes that to be 200, and so joins on such columns to multiply their rows.
 */
#ifndef TX_SUBQUERY_STATISTICS_H
#define TX_SUBQUERY_STATISTICS_H

#include "utils/selfuncs.h"

/* Gives that count and no values, so that it shows no more than EXPLAIN does.  False if unknown. */
extern bool tx_derive_statistics(PlannerInfo *root, RangeTblEntry *rte, AttrNumber attno,
								 VariableStatData *data);

#endif
