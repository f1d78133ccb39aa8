/*
 * table.c
 *	  A table to fuzz with, and stand-ins for what the catalog would say of its types.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_collation_d.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "format/vector.h"
#include "fuzz.h"
#include "support/collation.h"

static const struct
{
	Oid type;
	int16 typlen;
	char align;
} columns[FUZZ_NATTS] = {{INT4OID, 4, 'i'},		{TEXTOID, -1, 'i'}, {FLOAT8OID, 8, 'd'},
						 {NUMERICOID, -1, 'i'}, {UUIDOID, 16, 'c'}, {TEXTOID, -1, 'i'},
						 {FLOAT4OID, 4, 'i'}};

void
get_typlenbyval(Oid type, int16 *typlen, bool *byval)
{
	*typlen = sizeof(int64);
	for (int i = 0; i < FUZZ_NATTS; i++)
		if (columns[i].type == type)
			*typlen = columns[i].typlen;
	*byval = *typlen > 0 && *typlen <= (int) sizeof(Datum);
}

/* Keys of these types never call their support functions. */
TypeCacheEntry *
lookup_type_cache(Oid type, int flags)
{
	static TypeCacheEntry entry = {.cmp_proc = 1, .hash_extended_proc = 1};

	return &entry;
}

void
fmgr_info(Oid function, FmgrInfo *info)
{
}

bool
get_collation_isdeterministic(Oid collation)
{
	return true;
}

bool
tx_collation_sorts_bytes(Oid collation)
{
	return true;
}

bool
bms_is_member(int member, const Bitmapset *set)
{
	return false;
}

int
pg_mbcliplen(const char *string, int length, int limit)
{
	return Min(length, limit);
}

Datum
getmissingattr(TupleDesc desc, int attno, bool *isnull)
{
	*isnull = true;
	return (Datum) 0;
}

Size
datumGetSize(Datum value, bool byval, int typlen)
{
	return typlen > 0 ? (Size) typlen : VARSIZE_ANY(DatumGetPointer(value));
}

Datum
datumCopy(Datum value, bool byval, int typlen)
{
	Size size = datumGetSize(value, byval, typlen);

	return byval ? value : PointerGetDatum(memcpy(palloc(size), DatumGetPointer(value), size));
}

text *
cstring_to_text_with_len(const char *string, int length)
{
	text *result = palloc(VARHDRSZ + length);

	SET_VARSIZE(result, VARHDRSZ + length);
	memcpy(VARDATA(result), string, length);
	return result;
}

typedef struct Sharing
{
	TxSharing sharing;
	TxBytes *table;
} Sharing;

static void
keep_table(TxSharing *sharing, TxEncoding encoding, int first_group, StringInfo table)
{
	char *copy = fuzz_copy_with_slack(table->data, table->len);

	*((Sharing *) sharing)->table = (TxBytes){copy, copy + table->len};
}

TxSharing *
fuzz_sharing(TxBytes *table)
{
	Sharing *result = palloc(sizeof(Sharing));

	*result = (Sharing){{CurrentMemoryContext, 64 * 1024, .store = keep_table}, table};
	return &result->sharing;
}

void
fuzz_touch(Datum value, bool byval, int typlen)
{
	if (!byval)
		pfree(DatumGetPointer(datumCopy(value, byval, typlen)));
}

TxSchema *
fuzz_schema(int nkeys)
{
	TxSchema *schema = palloc0(sizeof(TxSchema));

	schema->context = CurrentMemoryContext;
	schema->name = "t";
	schema->desc = palloc0(sizeof(TupleDescData) + FUZZ_NATTS * sizeof(FormData_pg_attribute));
	schema->desc->natts = FUZZ_NATTS;
	schema->layout.nbuckets = 1;
	schema->layout.nkeys = nkeys;
	for (int i = 0; i < FUZZ_NATTS; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(schema->desc, i);

		attr->attnum = i + 1;
		attr->atttypid = columns[i].type;
		attr->attalign = columns[i].align;
		attr->attcacheoff = -1;
		attr->attcollation = columns[i].type == TEXTOID ? C_COLLATION_OID : InvalidOid;
		get_typlenbyval(attr->atttypid, &attr->attlen, &attr->attbyval);
		if (i >= nkeys)
			continue;
		schema->layout.key_attno[i] = attr->attnum;
		schema->layout.key_type[i] = attr->atttypid;
		schema->layout.key_collation[i] = attr->attcollation;
	}
	tx_key_desc_init(&schema->key, &schema->layout, InvalidOid);
	return schema;
}

static Datum
text_datum(const char *string)
{
	return PointerGetDatum(cstring_to_text_with_len(string, strlen(string)));
}

/* Keys rise with the number.  Each style leads to other encodings. */
void
fuzz_row(int number, int style, TxRow *row)
{
	static const char *const words[] = {"new", "paid", "on its way", "", "lost, sadly"};
	uint32 hash = hash_bytes_uint32(style == 0 ? number : style == 1 ? number % 5 : number / 40);
	uint64 *uuid = palloc0(2 * sizeof(uint64));

	*row = (TxRow){palloc(FUZZ_NATTS * sizeof(Datum)), palloc0(FUZZ_NATTS), .row_number = number,
				   .version = 1};
	uuid[0] = hash;
	row->values[0] = Int32GetDatum(number * 3);
	row->values[1] = text_datum(psprintf("%s-%x", words[hash % 2], hash));
	if (style == 0 && number > 100 && number % 50 == 7)
		row->values[1] = text_datum(number % 100 == 7 ? "Odd" : "new-NOT HEXADECIMAL");
	row->values[2] = Float8GetDatum((int32) hash / (style == 0 ? 7.0 : 100.0));
	row->values[3] = tx_decimal_to_numeric(hash % 1000, 2);
	row->values[4] = PointerGetDatum(uuid);
	row->values[5] = text_datum(words[hash % lengthof(words)]);
	row->values[6] = Float4GetDatum(hash % 100 / 10.0);
	row->isnull[2 + number % 5] = number % 3 == 0;
}
