/*
 * joins.h
 *	  Writes one subquery as a join.
 *
 * Each function either changes the outer query and returns what stands for the subquery, or changes
 * nothing and returns NULL.  The subquery must call no volatile function.
 */
#ifndef TX_SUBQUERY_JOINS_H
#define TX_SUBQUERY_JOINS_H

#include "planner/subquery/scope.h"

/* Where in the outer query a subquery stands. */
typedef struct TxSite
{
	const TxScope *scope;
	Node **trees[2]; /* the parts of FROM to which it may be joined; the second may be NULL */
	int proof_flags; /* for tx_cannot_fail() */

	/* Conditions that we do not see may be applied to its value. */
	bool exported;
} TxSite;

/* Whether the server needs no help with a whole condition, [NOT] subquery. */
extern bool tx_is_left_to_server(SubLink *sublink, bool negated);

/* For a whole condition, [NOT] subquery: an EXISTS that the server makes a semi or anti join. */
extern Node *tx_sublink_as_exists(SubLink *sublink, bool negated, const TxSite *site);

/* For any part of an expression: a left join that matches at most one row. */
extern Node *tx_sublink_as_left_join(SubLink *sublink, bool null_is_false, const TxSite *site);

/* For a LATERAL subquery: another, which the server dissolves into the outer query. */
extern Query *tx_lateral_as_join(Query *lateral, const TxSite *site);

#endif
