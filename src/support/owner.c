/*
 * owner.c
 *	  Switches to a table's owner, and tells which types need that.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "support/owner.h"
#include "support/refuse.h"

const TxCallout *tx_callout = NULL;

void
tx_become_owner(Oid owner, TxIdentity *former)
{
	Assert(OidIsValid(owner));
	GetUserIdAndSecContext(&former->user, &former->security);
	SetUserIdAndSecContext(owner, former->security | SECURITY_RESTRICTED_OPERATION);
	former->settings_level = NewGUCNestLevel();
	(void) set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, 0, false);
}

void
tx_restore_identity(const TxIdentity *former)
{
	AtEOXact_GUC(false, former->settings_level);
	SetUserIdAndSecContext(former->user, former->security);
}

void
tx_callout_check_read(const char *table_name, Oid row_type)
{
	for (const TxCallout *callout = tx_callout; callout != NULL; callout = callout->outer)
	{
		if (!OidIsValid(callout->row_type))
			tx_refuse(table_name, "a query by an operator class's function",
					  "Compare and hash values by their contents alone.");
		if (callout->row_type == row_type)
			tx_refuse(table_name, "a query by one of its own index expressions or domain checks",
					  "Make the query in a trigger instead.");
	}
}

void
tx_callout_check_write(void)
{
	if (unlikely(tx_callout != NULL))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"cannot change or lock rows of a txtable table while the rows of one are being merged"),
			errdetail(
				"The statement comes from a domain's check, an index expression or an operator class's function."),
			errhint("Make the change in a trigger instead."));
}

void
tx_check_domain_as_owner(Oid owner, Oid row_type, Datum value, Oid domain, TxDomainChecks **cache,
						 MemoryContext context)
{
	TxCallout callout = {tx_callout, row_type};
	TxIdentity former;

	tx_become_owner(owner, &former);
	tx_callout = &callout;
	PG_TRY();
	{
		tx_domain_check(value, domain, cache, context);
	}
	PG_FINALLY();
	{
		tx_callout = callout.outer;
	}
	PG_END_TRY();
	tx_restore_identity(&former);
}

Datum
tx_call_as_owner(Oid owner, FmgrInfo *function, Oid collation, Datum a, Datum b)
{
	TxCallout callout = {tx_callout, InvalidOid};
	TxIdentity former;
	volatile Datum result = (Datum) 0;

	tx_become_owner(owner, &former);
	tx_callout = &callout;
	PG_TRY();
	{
		result = FunctionCall2Coll(function, collation, a, b);
	}
	PG_FINALLY();
	{
		tx_callout = callout.outer;
	}
	PG_END_TRY();
	tx_restore_identity(&former);
	return result;
}

bool
tx_function_is_compiled(Oid function)
{
	HeapTuple tuple;
	Oid language;

	if (function < FirstGenbkiObjectId)
		return true;
	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	language = ((Form_pg_proc) GETSTRUCT(tuple))->prolang;
	ReleaseSysCache(tuple);
	return language == INTERNALlanguageId || language == ClanguageId;
}

static bool runs_only_compiled_code(Oid type);

static bool
fields_run_only_compiled_code(Oid type)
{
	TupleDesc desc = lookup_rowtype_tupdesc_copy(type, -1);
	bool compiled = true;

	for (int i = 0; compiled && i < desc->natts; i++)
	{
		Form_pg_attribute field = TupleDescAttr(desc, i);

		compiled = field->attisdropped || runs_only_compiled_code(field->atttypid);
	}
	FreeTupleDesc(desc);
	return compiled;
}

/*
 * The functions of arrays, composites and ranges are built in, but call those of their parts.  A
 * built-in type that comes with no order, such as point, may have been given one.
 */
static bool
runs_only_compiled_code(Oid type)
{
	TypeCacheEntry *entry;

	check_stack_depth();
	if (!OidIsValid(type))
		return true;
	type = getBaseType(type);
	entry = lookup_type_cache(type,
							  TYPECACHE_EQ_OPR | TYPECACHE_CMP_PROC | TYPECACHE_HASH_EXTENDED_PROC);
	if (!tx_function_is_compiled(entry->cmp_proc) ||
		!tx_function_is_compiled(entry->hash_extended_proc))
		return false;

	switch (entry->typtype)
	{
		case TYPTYPE_COMPOSITE:
			return fields_run_only_compiled_code(type);
		case TYPTYPE_MULTIRANGE:
			return runs_only_compiled_code(get_multirange_range(type));
		case TYPTYPE_RANGE:
			/* A range may order its bounds by a class that is not their default. */
			entry = lookup_type_cache(type, TYPECACHE_RANGE_INFO);
			return tx_function_is_compiled(entry->rng_cmp_proc_finfo.fn_oid) &&
				   runs_only_compiled_code(entry->rngelemtype->type_id);
		default:
			return runs_only_compiled_code(get_element_type(type));
	}
}

Oid
tx_support_role(Oid type, Oid owner)
{
	return runs_only_compiled_code(type) ? InvalidOid : owner;
}
