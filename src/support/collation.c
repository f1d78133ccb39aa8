/*
 * collation.c
 *	  Tells which collations order text as memcmp() does.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_database.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/pg_locale.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "compat.h"
#include "support/collation.h"

static bool
names_c_utf8(int cache, Oid object, AttrNumber provider_column, AttrNumber name_column)
{
	HeapTuple tuple = SearchSysCache1(cache, ObjectIdGetDatum(object));
	bool named = false;
	bool isnull;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for the collation of object %u", object);
	if (DatumGetChar(SysCacheGetAttr(cache, tuple, provider_column, &isnull)) == COLLPROVIDER_LIBC)
	{
		char *name = TextDatumGetCString(SysCacheGetAttr(cache, tuple, name_column, &isnull));

		named = pg_strcasecmp(name, "C.UTF-8") == 0 || pg_strcasecmp(name, "C.utf8") == 0;
		pfree(name);
	}
	ReleaseSysCache(tuple);
	return named;
}

/* Before 2.35, glibc misplaced unassigned code points, and those past the first plane. */
static bool
orders_code_points(Oid collation)
{
	static const pg_wchar rising[] = {'B',	  'a',	   0xE9,	0x378,	 0x800,	  0xD7FF,  0xE000,
									  0xFFFF, 0x10000, 0x1F600, 0x40000, 0xE0001, 0x10FFFF};

	for (size_t i = 1; i < lengthof(rising); i++)
	{
		unsigned char low[MAX_MULTIBYTE_CHAR_LEN + 1] = {0};
		unsigned char high[MAX_MULTIBYTE_CHAR_LEN + 1] = {0};
		int nlow = pg_utf_mblen(unicode_to_utf8(rising[i - 1], low));
		int nhigh = pg_utf_mblen(unicode_to_utf8(rising[i], high));

		/* The letters would decide if the code points tied. */
		low[nlow] = 'z';
		high[nhigh] = 'a';
		if (varstr_cmp((char *) low, nlow + 1, (char *) high, nhigh + 1, collation) >= 0)
			return false;
	}
	return true;
}

bool
tx_collation_sorts_bytes(Oid collation)
{
	static Oid last_asked = InvalidOid;
	static bool answer;

	if (tx_collation_is_c(collation))
		return true;
	if (collation != last_asked)
	{
		answer = GetDatabaseEncoding() == PG_UTF8 &&
				 (collation == DEFAULT_COLLATION_OID ?
					  names_c_utf8(DATABASEOID, MyDatabaseId, Anum_pg_database_datlocprovider,
								   Anum_pg_database_datcollate) :
					  names_c_utf8(COLLOID, collation, Anum_pg_collation_collprovider,
								   Anum_pg_collation_collcollate)) &&
				 orders_code_points(collation);
		last_asked = collation;
	}
	return answer;
}
