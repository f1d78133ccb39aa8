/*
 * security.h
 *	  Keeps txtable.as_of from reviving access that has been revoked.
 *
 * Any role may set it, and policies, security barriers and security definer functions often decide
 * by a table of members or passwords.  They must not be shown its past, so such a read is refused.
 */
#ifndef TX_HISTORY_SECURITY_H
#define TX_HISTORY_SECURITY_H

#include "executor/execdesc.h"

/* The stack of queries that the executor is running or finishing; hooks.c keeps it. */
typedef struct TxRunningQuery
{
	const QueryDesc *query;
	const struct TxRunningQuery *outer;
} TxRunningQuery;

extern const TxRunningQuery *tx_innermost_query;

/* As a read under txtable.as_of begins. */
extern void tx_check_as_of_read(Relation rel);

#endif
