/*
 * grouping.h
 *	  Puts a query's grouping into a subquery of its own, so that a join can come after it.
 */
#ifndef TX_SUBQUERY_GROUPING_H
#define TX_SUBQUERY_GROUPING_H

#include "nodes/parsenodes.h"

extern bool tx_is_grouped(const Query *query);
extern bool tx_is_group_key(const Query *query, const TargetEntry *entry);

/*
 * Does so if subqueries that might become joins are evaluated for each group.  False if it should
 * but cannot; the query's grouping keys must then stay as they are, since others may repeat them.
 */
extern bool tx_separate_grouping(Query *query);

#endif
