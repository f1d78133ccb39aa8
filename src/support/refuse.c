/*
 * refuse.c
 *	  Words every refusal alike.
 */
#include "postgres.h"

#include "support/refuse.h"

void
tx_refuse(const char *table_name, const char *feature, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("%s is not supported on txtable table \"%s\"", feature, table_name),
			errhint("%s", hint));
}
