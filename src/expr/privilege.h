/*
 * privilege.h
 *	  The server's executor checks the functions that it calls; kernels must not get around that.
 */
#ifndef TX_EXPR_PRIVILEGE_H
#define TX_EXPR_PRIVILEGE_H

#include "nodes/parsenodes.h"

/* Raises an error unless the current user may execute it. */
extern void tx_check_function(Oid function, ObjectType kind);

/* The same for each aggregate, operator and function call in an expression or a list. */
extern void tx_check_calls(Node *expr);

#endif
