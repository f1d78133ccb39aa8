/*
 * failure.h
 *	  Proves that something can be evaluated for rows that no one asked about.
 *
 * That is so if it raises no error whatever the tables hold, and has no side effects.
 */
#ifndef TX_SUBQUERY_FAILURE_H
#define TX_SUBQUERY_FAILURE_H

#include "planner/subquery/scope.h"

/* Pass over parts that use no column: unless guarded, they fail for every row or for none. */
#define TX_TRUST_CONSTANTS 0x01

/* It must also give the same rows each time, whatever the plan. */
#define TX_REPEATABLE 0x02

/*
 * For an expression of the scope's query, or a Query directly within that.  With no scope, it is an
 * expression on the columns of one table that the planner has already simplified.
 */
extern bool tx_cannot_fail(Node *node, const TxScope *scope, int flags);

/* The same for an operator alone, whatever the values of these arguments. */
extern bool tx_is_harmless_operator(Oid operator, List * args);

/* Under such a node, even a part that uses no column may have been kept from failing. */
extern bool tx_guards_arguments(Node *node);

#endif
