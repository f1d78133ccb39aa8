/*
 * findings.c
 *	  Words and stores the rows of txtable.check_conversion.
 */
#include "postgres.h"

#include "catalog/objectaddress.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/tuplestore.h"

#include "ddl/findings.h"

void
tx_add_finding(ReturnSetInfo *result, Relation rel, TxSeverity severity, const char *object,
			   const char *finding, const char *advice)
{
	static const char *const severities[] = {
		[TX_STOPS] = "error", [TX_HARMS] = "warning", [TX_CHANGES] = "notice"};
	const char *texts[] = {severities[severity], object, finding, advice};
	Datum values[1 + lengthof(texts)] = {ObjectIdGetDatum(RelationGetRelid(rel))};
	bool nulls[lengthof(values)] = {false};

	for (size_t i = 0; i < lengthof(texts); i++)
	{
		nulls[1 + i] = texts[i] == NULL;
		values[1 + i] = texts[i] != NULL ? CStringGetTextDatum(texts[i]) : 0;
	}
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

const char *
tx_describe_object(Oid catalog, Oid object, int column)
{
	return getObjectDescription(&(ObjectAddress){catalog, object, column}, true);
}
