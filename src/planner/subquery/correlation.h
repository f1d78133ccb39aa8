/*
 * correlation.h
 *	  Takes a subquery apart: the conditions that mention the outer query, and a body that does not.
 */
#ifndef TX_SUBQUERY_CORRELATION_H
#define TX_SUBQUERY_CORRELATION_H

#include "planner/subquery/scope.h"

/*
 * Removes the conditions that mention the outer query from WHERE, and from the joins where they
 * could as well stand in WHERE, and returns them.
 */
extern List *tx_take_correlation(Query *body);

/*
 * Makes `body` output what the conditions need, and returns them as they read where it is entry
 * `index` and the outer query is `outer_level` up.  If `group`, it is grouped by those columns too.
 * `*marker` is set to one of them, which a match makes not NULL.
 *
 * NIL if a condition is neither an equality between the two sides nor about the outer side alone,
 * or if there is no equality.  The body is then of no more use.
 */
extern List *tx_join_conditions(Query *body, List *conditions, int index, int outer_level,
								bool group, Var **marker);

/* Whether the query only filters and projects the rows of its FROM. */
extern bool tx_is_plain_query(const Query *query);

/* Whether it aggregates those rows into one, and does no more than project and test that. */
extern bool tx_is_whole_aggregate(const Query *query);

/*
 * A plain query that gives the same rows in some order, and whose only mentions of the outer query
 * are in its own clauses; NULL if there is none.  The argument is used up.
 */
extern Query *tx_as_plain_query(Query *query);

#endif
