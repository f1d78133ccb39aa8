/*
 * constraints.h
 *	  What NOT NULL and unique keys prove about a query.
 *
 * A plan that relies on these names the tables in its range table, so DDL on them invalidates it.
 */
#ifndef TX_SUBQUERY_CONSTRAINTS_H
#define TX_SUBQUERY_CONSTRAINTS_H

#include "planner/subquery/scope.h"

extern bool tx_is_never_null(Expr *expr, const TxScope *scope);

/* Whether a query's FROM and WHERE give at most one row once these conditions are added to them. */
extern bool tx_is_unique_under(const TxScope *scope, List *conditions);

#endif
