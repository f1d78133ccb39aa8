/*
 * owner.c
 *	  Switches to a table's owner, and tells which types need that.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_db_role_setting.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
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
	tx_use_setting("search_path", "pg_catalog, pg_temp");
}

void
tx_restore_identity(const TxIdentity *former)
{
	AtEOXact_GUC(false, former->settings_level);
	SetUserIdAndSecContext(former->user, former->security);
}

void
tx_use_setting(const char *name, const char *value)
{
	(void) set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
							 false);
}

void
tx_use_search_path(const char *path)
{
	bool is_empty = path[strspn(path, " \t\r\n\f")] == '\0';

	tx_use_setting("search_path", is_empty ? "pg_temp" : psprintf("%s, pg_temp", path));
}

/* NULL if the catalog has none for just this database and role. */
static const char *
stored_setting(Relation catalog, Oid database, Oid role, const char *name)
{
	size_t length = strlen(name);
	const char *value = NULL;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;
	Datum *settings = NULL;
	int nsettings = 0;

	ScanKeyInit(&keys[0], Anum_pg_db_role_setting_setdatabase, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(database));
	ScanKeyInit(&keys[1], Anum_pg_db_role_setting_setrole, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(role));
	scan = systable_beginscan(catalog, DbRoleSettingDatidRolidIndexId, true, NULL, 2, keys);
	if (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		bool isnull;
		Datum array = heap_getattr(tuple, Anum_pg_db_role_setting_setconfig,
								   RelationGetDescr(catalog), &isnull);

		if (!isnull)
			deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT,
							  &settings, NULL, &nsettings);
	}
	for (int i = 0; i < nsettings; i++)
	{
		const char *setting = TextDatumGetCString(settings[i]);

		if (pg_strncasecmp(setting, name, length) == 0 && setting[length] == '=')
			value = setting + length + 1;
	}
	systable_endscan(scan);
	return value;
}

const char *
tx_default_setting(Oid role, const char *name)
{
	const Oid scopes[][2] = {{MyDatabaseId, role},
							 {InvalidOid, role},
							 {MyDatabaseId, InvalidOid},
							 {InvalidOid, InvalidOid}};
	Relation catalog = table_open(DbRoleSettingRelationId, AccessShareLock);
	const char *value = NULL;

	for (size_t i = 0; value == NULL && i < lengthof(scopes); i++)
		value = stored_setting(catalog, scopes[i][0], scopes[i][1], name);
	table_close(catalog, AccessShareLock);
	return value != NULL ? value : pstrdup(GetConfigOptionResetString(name));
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
