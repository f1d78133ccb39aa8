/*
 * functions.h
 *	  What the history functions share.
 */
#ifndef TX_HISTORY_FUNCTIONS_H
#define TX_HISTORY_FUNCTIONS_H

#include "fmgr.h"
#include "utils/relcache.h"

/* For functions that must not pass for done when given a NULL, as STRICT ones would. */
extern void tx_refuse_null_argument(FunctionCallInfo fcinfo, int number);
extern void tx_refuse_null_arguments(FunctionCallInfo fcinfo, int first);

/* Of a tag or a stream, as `kind` says. */
extern void tx_check_name(const char *kind, const char *name);

/*
 * For a function called as f(NULL::t, ...): the OID of t.  Raises an error if the first argument
 * is not of a table's row type.
 */
extern Oid tx_table_of_call(FunctionCallInfo fcinfo);

/* Schema-qualified and quoted, for SQL text. */
extern char *tx_quoted_table_name(Oid relid);

#endif
