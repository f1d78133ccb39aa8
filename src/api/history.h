/*
 * history.h
 *	  What the history functions share.
 */
#ifndef TX_API_HISTORY_H
#define TX_API_HISTORY_H

#include "fmgr.h"
#include "utils/relcache.h"

/*
 * For a function called as f(NULL::t, ...): the OID of t.  Raises an error if the first argument
 * is not of a table's row type, or another is NULL.
 */
extern Oid tx_table_of_call(FunctionCallInfo fcinfo);

/* Schema-qualified and quoted, for SQL text. */
extern char *tx_quoted_table_name(Oid relid);

#endif
