/*
 * key.c
 *	  Order, equality and hashes of keys.
 *
 * Common types are handled inline, with the results that their own btree and hash support
 * functions give.  Any other type goes through those functions.
 */
#include "postgres.h"

#include <math.h>

#include "access/genam.h"
#include "access/nbtree.h"
#include "access/tupmacs.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "port/pg_bswap.h"
#include "support/collation.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/numeric.h"
#include "utils/rel.h"
#include "utils/typcache.h"
#include "utils/uuid.h"

#include "compat.h"
#include "format/bytes.h"
#include "format/key.h"
#include "format/vector.h"
#include "storage/layout.h"
#include "support/owner.h"

typedef enum KeyMethod
{
	KEY_INT16,
	KEY_INT32,
	KEY_INT64,
	KEY_TEXT,	/* bytewise, and never holds a zero byte */
	KEY_PADDED, /* the same, less trailing spaces */
	KEY_BYTEA,
	KEY_UUID,
	KEY_FLOAT, /* these two have prefixes, and are otherwise generic */
	KEY_NUMERIC,
	KEY_SIGNED_CHAR, /* generic but for its hash */
	KEY_IMAGE,		 /* generic, but hashed as it is stored */
	KEY_GENERIC
} KeyMethod;

#define IS_INTEGER(column) ((column)->method <= KEY_INT64)
#define IS_BYTES(column) ((column)->method >= KEY_TEXT && (column)->method <= KEY_UUID)

#define ROW_NUMBER_RUN_BITS 16
#define GOLDEN_RATIO UINT64CONST(0x9E3779B97F4A7C15)

static KeyMethod
method_of_type(Oid type, bool deterministic)
{
	switch (type)
	{
		case INT2OID:
			return KEY_INT16;
		case INT4OID:
		case DATEOID:
			return KEY_INT32;
		case INT8OID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return KEY_INT64;
		case TEXTOID:
		case VARCHAROID:
			return deterministic ? KEY_TEXT : KEY_GENERIC;
		case BPCHAROID:
			return deterministic ? KEY_PADDED : KEY_GENERIC;
		case BYTEAOID:
			return KEY_BYTEA;
		case UUIDOID:
			return KEY_UUID;
		case FLOAT4OID:
		case FLOAT8OID:
			return KEY_FLOAT;
		case NUMERICOID:
			return KEY_NUMERIC;
		default:
			return KEY_GENERIC;
	}
}

static void
find_support_functions(TxKeyDesc *desc, TxKeyColumn *column)
{
	TypeCacheEntry *type = lookup_type_cache(column->type, TYPECACHE_EQ_OPR | TYPECACHE_CMP_PROC |
															   TYPECACHE_HASH_EXTENDED_PROC);

	if (!OidIsValid(type->cmp_proc) || !OidIsValid(type->hash_extended_proc))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("type %s cannot be part of a txtable table's primary key",
					   format_type_be(column->type)),
				errhint("Use a type that has default btree and hash operator classes."));
	fmgr_info(type->cmp_proc, &column->compare);
	fmgr_info(type->hash_extended_proc, &column->hash);
	if (desc->scratch == NULL)
		desc->scratch =
			AllocSetContextCreate(CurrentMemoryContext, "txtable key", ALLOCSET_SMALL_SIZES);
}

void
tx_key_desc_init(TxKeyDesc *desc, const TxLayout *layout, Oid owner)
{
	bool keyless = layout->nkeys == 0;

	desc->ncolumns = keyless ? 1 : layout->nkeys;
	desc->nbuckets = layout->nbuckets;
	desc->columns = palloc0(desc->ncolumns * sizeof(TxKeyColumn));
	desc->scratch = NULL;
	desc->hashes_by_platform = desc->is_tree = desc->filters_bases = false;
	desc->uniqueness = TX_NOT_UNIQUE;
	for (int i = 0; i < desc->ncolumns; i++)
	{
		TxKeyColumn *column = &desc->columns[i];
		Oid collation = keyless ? InvalidOid : layout->key_collation[i];
		bool bytewise = OidIsValid(collation) && get_collation_isdeterministic(collation);

		column->attno = keyless ? 0 : layout->key_attno[i];
		column->type = keyless ? INT8OID : layout->key_type[i];
		column->collation = collation;
		column->sort_collation = bytewise ? C_COLLATION_OID : collation;
		column->sql_order = !bytewise || tx_collation_sorts_bytes(collation);
		column->in_bucket_key = layout->bucket_key == 0 || (layout->bucket_key >> i & 1) != 0;
		column->method = method_of_type(column->type, bytewise);
		column->is_integer = IS_INTEGER(column);
		get_typlenbyval(column->type, &column->typlen, &column->typbyval);

		/* A new process, such as a parallel worker, would take long to look them up. */
		if (IS_INTEGER(column) || IS_BYTES(column))
			continue;
		find_support_functions(desc, column);
		column->role = tx_support_role(column->type, owner);
		column->unhashed = (layout->flags & TX_LAYOUT_SHUNS_FALSE_HASH) != 0;
		if (column->typlen != 1 || !tx_type_hashes_as_char(column->type))
			continue;
		if (layout->flags & TX_LAYOUT_SIGNED_CHAR_HASH)
			column->method = KEY_SIGNED_CHAR;
		else
			desc->hashes_by_platform = column->hashes_by_platform = true;
	}
	desc->first_is_prefix = IS_INTEGER(&desc->columns[0]);
	desc->prefix_is_key = desc->first_is_prefix && desc->ncolumns == 1;
}

static KeyMethod
method_of_family(Oid family, Oid type, Oid collation)
{
	if (family == TEXT_PATTERN_BTREE_FAM_OID)
		return KEY_TEXT;
	if (family == BPCHAR_PATTERN_BTREE_FAM_OID)
		return KEY_PADDED;
	if (family != lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf)
		return KEY_GENERIC;
	return method_of_type(type, OidIsValid(collation) && tx_collation_sorts_bytes(collation));
}

/* The type's own, if it hashes alike what the index's operator class takes for equal. */
static Oid
hash_function_of(Relation index, int place, Oid type)
{
	Oid input = index->rd_opcintype[place];
	TypeCacheEntry *entry =
		lookup_type_cache(type, TYPECACHE_EQ_OPR | TYPECACHE_HASH_EXTENDED_PROC);

	if (entry->eq_opr !=
			get_opfamily_member(index->rd_opfamily[place], input, input, BTEqualStrategyNumber) ||
		tx_type_has_false_hash(type, index->rd_indcollation[place]))
		return InvalidOid;
	return entry->hash_extended_proc;
}

TxTreeHashing
tx_key_choose_hashing(Relation index, TupleDesc row)
{
	TxTreeHashing hashing = {0};

	StaticAssertStmt(INDEX_MAX_KEYS <= 32, "each column of an index needs a bit");
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		if (OidIsValid(hash_function_of(index, i, getBaseType(TupleDescAttr(row, i)->atttypid))))
			hashing.by_type |= 1U << i;
		else if (index_getprocid(index, (AttrNumber) (i + 1), BTEQUALIMAGE_PROC) == F_BTEQUALIMAGE)
			hashing.as_stored |= 1U << i;
	}
	return hashing;
}

static void
init_hash(TxKeyColumn *column, Relation index, int place, TxTreeHashing hashing)
{
	Oid function;

	if ((hashing.by_type >> place & 1) == 0)
	{
		column->unhashed = (hashing.as_stored >> place & 1) == 0;
		column->method = column->unhashed ? KEY_GENERIC : KEY_IMAGE;
		return;
	}
	if (!OidIsValid(function = hash_function_of(index, place, column->type)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("index \"%s\" was built with a hash function that type %s no longer has",
					   RelationGetRelationName(index), format_type_be(column->type)),
				errhint("Run REINDEX on it."));
	fmgr_info(function, &column->hash);
	if (column->typlen == 1 && tx_type_hashes_as_char(column->type))
		column->method = KEY_SIGNED_CHAR;
}

static void
init_indexed_column(TxKeyColumn *column, Relation index, int place, Form_pg_attribute attribute,
					TxTreeHashing hashing)
{
	Oid family = index->rd_opfamily[place];
	Oid collation = index->rd_indcollation[place];
	Oid compare = index_getprocid(index, (AttrNumber) (place + 1), BTORDER_PROC);

	*column = (TxKeyColumn){.attno = attribute->attnum,
							.type = getBaseType(attribute->atttypid),
							.collation = collation,
							.sort_collation = collation,
							.typlen = attribute->attlen,
							.typbyval = attribute->attbyval,
							.sql_order = true,
							.nullable = true,
							.descending = (index->rd_indoption[place] & INDOPTION_DESC) != 0};
	column->method = method_of_family(family, column->type, collation);
	column->is_integer = IS_INTEGER(column) && !column->descending;
	if (IS_INTEGER(column) || IS_BYTES(column))
		return;
	if (!OidIsValid(compare))
		elog(ERROR, "index \"%s\" has no comparison function", RelationGetRelationName(index));
	fmgr_info(compare, &column->compare);
	init_hash(column, index, place, hashing);
	column->role = tx_function_is_compiled(compare) ?
					   tx_support_role(column->type, index->rd_rel->relowner) :
					   index->rd_rel->relowner;
}

/*
 * A base has most of the keys that are sought, but not those that a unique index must check.
 * Chunks of integers are smaller than a filter, and as quick to search.  And a base lasts, so the
 * indexed columns must have hashes that no catalog, library or platform can change.
 */
static bool
filters_suit_base(const TxKeyColumn *columns, int count)
{
	bool has_bytes = false;

	for (const TxKeyColumn *column = columns; column < columns + count; column++)
	{
		if (IS_INTEGER(column))
			continue;
		if (!IS_BYTES(column) && (column->method != KEY_GENERIC ||
								  (column->hash.fn_oid != F_HASHTEXTEXTENDED &&
								   column->hash.fn_oid != F_HASHBPCHAREXTENDED) ||
								  !get_collation_isdeterministic(column->collation)))
			return false;
		has_bytes = true;
	}
	return has_bytes;
}

void
tx_key_desc_init_tree(TxKeyDesc *desc, Relation index, TupleDesc row, const TxKeyDesc *table_key,
					  TxTreeHashing hashing)
{
	int nindexed = IndexRelationGetNumberOfKeyAttributes(index);
	AttrNumber attno = IndexRelationGetNumberOfAttributes(index);
	TxKeyColumn *column;

	*desc = (TxKeyDesc){.ncolumns = 2 * nindexed + table_key->ncolumns,
						.nbuckets = 1,
						.first_is_prefix = true,
						.is_tree = true};
	if (index->rd_index->indisunique)
		desc->uniqueness = index->rd_index->indnullsnotdistinct ? TX_UNIQUE : TX_UNIQUE_UNLESS_NULL;
	column = desc->columns = palloc(desc->ncolumns * sizeof(TxKeyColumn));
	for (int i = 0; i < nindexed; i++)
	{
		*column++ = (TxKeyColumn){.attno = ++attno,
								  .type = INT2OID,
								  .typlen = sizeof(int16),
								  .typbyval = true,
								  .in_bucket_key = i == 0,
								  .is_integer = true,
								  .method = KEY_INT16};
		init_indexed_column(column++, index, i, TupleDescAttr(row, i), hashing);
	}
	desc->filters_bases =
		desc->uniqueness != TX_NOT_UNIQUE && filters_suit_base(desc->columns, 2 * nindexed);
	for (int i = 0; i < table_key->ncolumns; i++, column++)
	{
		*column = table_key->columns[i];
		column->attno = ++attno;
		column->names_row = true;
		column->in_bucket_key = false;
		if (column->hashes_by_platform)
			column->method = KEY_SIGNED_CHAR;
		column->hashes_by_platform = false;
		if (OidIsValid(column->compare.fn_oid))
		{
			fmgr_info(column->compare.fn_oid, &column->compare);
			fmgr_info(column->hash.fn_oid, &column->hash);
		}
	}
	Assert(attno == row->natts);
	for (int i = 0; i < desc->ncolumns && desc->scratch == NULL; i++)
		if (OidIsValid(desc->columns[i].compare.fn_oid))
			desc->scratch =
				AllocSetContextCreate(CurrentMemoryContext, "txtable key", ALLOCSET_SMALL_SIZES);
}

bool
tx_key_is_exclusive(const TxKeyDesc *desc, const Datum *key)
{
	for (int i = 0; desc->uniqueness == TX_UNIQUE_UNLESS_NULL && !desc->columns[i].names_row; i++)
		if (tx_key_is_null(desc, key, i))
			return false;
	return desc->uniqueness != TX_NOT_UNIQUE;
}

/* Whether a tree's order and hash end before this column. */
static inline bool
is_past_key(const TxKeyDesc *desc, const Datum *key, int column)
{
	return unlikely(desc->uniqueness != TX_NOT_UNIQUE) && desc->columns[column].names_row &&
		   tx_key_is_exclusive(desc, key);
}

int
tx_key_significant_columns(const TxKeyDesc *desc, const Datum *key, int ncolumns)
{
	for (int i = 0; desc->uniqueness != TX_NOT_UNIQUE && i < ncolumns; i++)
		if (is_past_key(desc, key, i))
			return i;
	return ncolumns;
}

static inline int64
integer_of(const TxKeyColumn *column, Datum value)
{
	if (column->method == KEY_INT64)
		return DatumGetInt64(value);
	return column->method == KEY_INT32 ? DatumGetInt32(value) : DatumGetInt16(value);
}

static inline const char *
bytes_of(const TxKeyColumn *column, Datum value, int *length)
{
	char *pointer = DatumGetPointer(value);

	if (column->method == KEY_UUID)
	{
		*length = column->typlen;
		return pointer;
	}
	*length = VARSIZE_ANY_EXHDR(pointer);
	if (column->method == KEY_PADDED)
		*length = bpchartruelen(VARDATA_ANY(pointer), *length);
	return VARDATA_ANY(pointer);
}

static Datum
call_support(const TxKeyDesc *desc, const TxKeyColumn *column, const FmgrInfo *function, Datum a,
			 Datum b)
{
	MemoryContext caller = MemoryContextSwitchTo(desc->scratch);
	Datum result = tx_call_support(column->role, unconstify(FmgrInfo *, function),
								   column->sort_collation, a, b);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(desc->scratch);
	return result;
}

/* Calling memcmp() takes several times as long. */
static inline int
compare_uuids(const char *a, const char *b)
{
	int half = tx_load64(a) == tx_load64(b) ? UUID_LEN / 2 : 0;
	uint64 left = pg_ntoh64(tx_load64(a + half));
	uint64 right = pg_ntoh64(tx_load64(b + half));

	return (left > right) - (left < right);
}

static inline int
compare_column(const TxKeyDesc *desc, const TxKeyColumn *column, Datum a, Datum b)
{
	if (IS_INTEGER(column))
	{
		int64 left = integer_of(column, a);
		int64 right = integer_of(column, b);

		return (left > right) - (left < right);
	}
	if (column->method == KEY_UUID)
		return compare_uuids(DatumGetPointer(a), DatumGetPointer(b));
	if (IS_BYTES(column))
	{
		int left_length;
		int right_length;
		const char *left = bytes_of(column, a, &left_length);
		const char *right = bytes_of(column, b, &right_length);
		int order = memcmp(left, right, Min(left_length, right_length));

		return order != 0 ? order : left_length - right_length;
	}
	return DatumGetInt32(call_support(desc, column, &column->compare, a, b));
}

/* Where the ranks have tied, both values are NULL or neither is. */
static pg_noinline int
compare_entries(const TxKeyDesc *desc, const Datum *a, const Datum *b, int ncolumns)
{
	for (int i = 0; i < ncolumns && !is_past_key(desc, a, i); i++)
	{
		const TxKeyColumn *column = &desc->columns[i];
		int order = tx_key_is_null(desc, a, i) ? 0 : compare_column(desc, column, a[i], b[i]);

		if (order != 0)
			return (order < 0) != column->descending ? -1 : 1;
	}
	return 0;
}

int
tx_key_compare(const TxKeyDesc *desc, const Datum *a, const Datum *b, int ncolumns)
{
	if (desc->is_tree)
		return compare_entries(desc, a, b, ncolumns);
	for (int i = 0; i < ncolumns; i++)
	{
		int order = compare_column(desc, &desc->columns[i], a[i], b[i]);

		if (order != 0)
			return order < 0 ? -1 : 1;
	}
	return 0;
}

int
tx_key_compare_column(const TxKeyDesc *desc, int column, Datum a, Datum b)
{
	if (unlikely(desc->columns[column].descending))
		return compare_column(desc, &desc->columns[column], b, a);
	return compare_column(desc, &desc->columns[column], a, b);
}

int64
tx_key_integer(const TxKeyColumn *column, Datum value)
{
	return integer_of(column, value);
}

/* The eight bytes from an offset on, padded with zeros, as a number in the same order. */
static inline int64
digit_of_bytes(const char *bytes, int length, int offset)
{
	uint64 word = 0;

	if (length - offset >= (int) sizeof(word))
		memcpy(&word, bytes + offset, sizeof(word));
	else if (length > offset)
		memcpy(&word, bytes + offset, length - offset);
	return (int64) (pg_ntoh64(word) ^ (uint64) PG_INT64_MIN);
}

static int64
digit_of_float(double value)
{
	int64 bits;

	if (isnan(value))
		return PG_INT64_MAX;
	memcpy(&bits, &value, sizeof(bits));

	/* From sign and magnitude to two's complement, which also makes the two zeros one. */
	return bits < 0 ? -(bits & PG_INT64_MAX) : bits;
}

static int64
digit_of_long_numeric(Datum value)
{
	Datum limit = NumericGetDatum(int64_to_numeric(PG_INT64_MAX));

	if (DatumGetBool(DirectFunctionCall2(numeric_ge, value, limit)))
		return PG_INT64_MAX;
	if (DatumGetBool(
			DirectFunctionCall2(numeric_lt, value, DirectFunctionCall1(numeric_uminus, limit))))
		return PG_INT64_MIN;
	value = DirectFunctionCall2(numeric_trunc, value, Int32GetDatum(0));
	return DatumGetInt64(DirectFunctionCall1(numeric_int8, value));
}

/* Its whole part, as far as that fits. */
static int64
digit_of_numeric(const TxKeyDesc *desc, Datum value)
{
	MemoryContext caller = MemoryContextSwitchTo(desc->scratch);
	int64 digit;
	int scale;

	if (tx_numeric_to_decimal(value, &digit, &scale))
	{
		for (; scale > 0; scale--)
			digit /= 10;
	}
	else
		digit = digit_of_long_numeric(value);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(desc->scratch);
	return digit;
}

int64
tx_key_digit(const TxKeyDesc *desc, const Datum *key, int level)
{
	for (int i = 0; i < desc->ncolumns && !is_past_key(desc, key, i); i++)
	{
		const TxKeyColumn *column = &desc->columns[i];
		int64 flip = -(int64) column->descending;
		int ndigits = 1;

		if (tx_key_is_null(desc, key, i))
			continue;
		if (IS_BYTES(column))
		{
			int length;
			const char *bytes = bytes_of(column, key[i], &length);

			/* A zero byte marks where text ends.  Nothing can mark that in a bytea. */
			ndigits = length / 8 + (column->method != KEY_UUID);
			if (level < ndigits || column->method == KEY_BYTEA)
				return digit_of_bytes(bytes, length, level * 8) ^ flip;
		}
		else if (column->method == KEY_NUMERIC && level == 0)
			return digit_of_numeric(desc, key[i]) ^ flip;
		else if (column->method >= KEY_NUMERIC)
			break;
		else if (level == 0 && IS_INTEGER(column))
			return integer_of(column, key[i]) ^ flip;
		else if (level == 0)
			return digit_of_float(column->type == FLOAT4OID ? DatumGetFloat4(key[i]) :
															  DatumGetFloat8(key[i])) ^
				   flip;
		level -= ndigits;
	}
	return 0;
}

int64
tx_key_prefix(const TxKeyDesc *desc, Datum first)
{
	if (desc->first_is_prefix)
		return integer_of(&desc->columns[0], first);
	if (desc->columns[0].method == KEY_UUID && !desc->columns[0].descending)
		return digit_of_bytes(DatumGetPointer(first), UUID_LEN, 0);
	return tx_key_digit(desc, &first, 0);
}

/* What the upper half adds to an integer: nothing, if it fits 32 bits. */
static inline uint32
upper_half(int64 value)
{
	return (uint32) ((value < 0 ? ~value : value) >> 32);
}

static inline uint64
hash_column(const TxKeyDesc *desc, const TxKeyColumn *column, Datum value)
{
	if (IS_INTEGER(column))
	{
		int64 integer = integer_of(column, value);

		return hash_bytes_uint32_extended((uint32) integer ^ upper_half(integer), 0);
	}
	if (IS_BYTES(column))
	{
		int length;
		const char *bytes = bytes_of(column, value, &length);

		return hash_bytes_extended((const unsigned char *) bytes, length, 0);
	}
	if (column->unhashed)
		return 0;
	if (column->method == KEY_SIGNED_CHAR)
		return hash_bytes_uint32_extended((int8) value, 0);
	if (column->method == KEY_IMAGE)
		return datum_image_hash(value, column->typbyval, column->typlen) * GOLDEN_RATIO;
	return DatumGetUInt64(call_support(desc, column, &column->hash, value, UInt64GetDatum(0)));
}

static inline uint64
add_to_hash(uint64 hash, uint64 column_hash)
{
	return (hash ^ hash >> 32) * GOLDEN_RATIO + column_hash;
}

/* Mixes again, so that the hashes within a bucket still spread over a Bloom filter. */
static inline int
bucket_of_hash(const TxKeyDesc *desc, uint64 hash)
{
	return (int) ((hash * GOLDEN_RATIO >> 32) * desc->nbuckets >> 32);
}

static inline int
bucket_of_row_number(const TxKeyDesc *desc, Datum number)
{
	return (int) ((DatumGetUInt64(number) >> ROW_NUMBER_RUN_BITS) % desc->nbuckets);
}

uint64
tx_key_hash(const TxKeyDesc *desc, const Datum *key, int *bucket)
{
	uint64 hash = 0;
	uint64 bucket_hash = 0;

	for (int i = 0; i < desc->ncolumns && !is_past_key(desc, key, i); i++)
	{
		const TxKeyColumn *column = &desc->columns[i];
		uint64 column_hash;

		if (tx_key_is_null(desc, key, i))
			continue;
		column_hash = hash_column(desc, column, key[i]);
		if (column->in_bucket_key)
			bucket_hash = add_to_hash(bucket_hash, column_hash);

		/* The type's hash folds the halves together, so keys packed from two numbers collide. */
		if (column->method == KEY_INT64)
			column_hash += upper_half(DatumGetInt64(key[i])) * GOLDEN_RATIO;
		hash = add_to_hash(hash, column_hash);
	}
	if (bucket != NULL)
		*bucket = desc->columns[0].attno == 0 ? bucket_of_row_number(desc, key[0]) :
												bucket_of_hash(desc, bucket_hash);
	return hash;
}

bool
tx_key_hash_is_portable(const TxKeyDesc *desc, const Datum *key)
{
	for (int i = 0; desc->hashes_by_platform && i < desc->ncolumns; i++)
		if (desc->columns[i].hashes_by_platform && (key == NULL || IS_HIGHBIT_SET(key[i])))
			return false;
	return true;
}

int
tx_key_bucket(const TxKeyDesc *desc, const Datum *key)
{
	uint64 hash = 0;

	if (desc->nbuckets == 1)
		return 0;
	if (desc->columns[0].attno == 0)
		return bucket_of_row_number(desc, key[0]);
	for (int i = 0; i < desc->ncolumns; i++)
		if (desc->columns[i].in_bucket_key)
			hash = add_to_hash(hash, hash_column(desc, &desc->columns[i], key[i]));
	return bucket_of_hash(desc, hash);
}

bool
tx_equal_means_identical(const TxKeyColumn *column)
{
	switch (column->type)
	{
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case OIDOID:
		case DATEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
		case UUIDOID:
		case BYTEAOID:
			return true;
		case TEXTOID:
		case VARCHAROID:
			return get_collation_isdeterministic(column->collation);
		default:
			return false;
	}
}

size_t
tx_key_size(const TxKeyDesc *desc, const Datum *key)
{
	size_t size = 0;

	for (int i = 0; i < desc->ncolumns; i++)
	{
		int16 typlen = desc->columns[i].typlen;

		size += typlen > 0 ? typlen : VARSIZE_ANY_EXHDR(DatumGetPointer(key[i]));
	}
	return size;
}

Datum *
tx_key_copy(const TxKeyDesc *desc, const Datum *key)
{
	Datum *copy = palloc(desc->ncolumns * sizeof(Datum));

	for (int i = 0; i < desc->ncolumns; i++)
		copy[i] = tx_key_is_null(desc, key, i) ?
					  0 :
					  datumCopy(key[i], desc->columns[i].typbyval, desc->columns[i].typlen);
	return copy;
}

/* A value of fixed length is its bytes; any other is a 32-bit length and that many bytes; a NULL,
 * nothing. */
void
tx_key_serialize(const TxKeyDesc *desc, const Datum *key, StringInfo out)
{
	for (int i = 0; i < desc->ncolumns; i++)
	{
		const TxKeyColumn *column = &desc->columns[i];
		char *pointer = DatumGetPointer(key[i]);

		if (tx_key_is_null(desc, key, i))
			continue;
		if (column->typbyval)
		{
			char bytes[sizeof(Datum)] pg_attribute_aligned(sizeof(Datum));

			store_att_byval(bytes, key[i], column->typlen);
			appendBinaryStringInfo(out, bytes, column->typlen);
		}
		else if (column->typlen > 0)
			appendBinaryStringInfo(out, pointer, column->typlen);
		else
		{
			uint32 length = VARSIZE_ANY_EXHDR(pointer);

			appendBinaryStringInfo(out, (const char *) &length, sizeof(length));
			appendBinaryStringInfo(out, VARDATA_ANY(pointer), length);
		}
	}
}

bool
tx_key_deserialize(const TxKeyDesc *desc, const char **data, const char *end, Datum *key)
{
	const char *next = *data;

	for (int i = 0; i < desc->ncolumns; i++)
	{
		const TxKeyColumn *column = &desc->columns[i];
		uint32 length = column->typlen;

		key[i] = 0;
		if (tx_key_is_null(desc, key, i))
			continue;
		if (column->typlen < 0)
		{
			if (end - next < (ptrdiff_t) sizeof(length))
				return false;
			memcpy(&length, next, sizeof(length));
			next += sizeof(length);
		}
		if ((length > TX_MAX_KEY_BYTES && !desc->is_tree) || end - next < (ptrdiff_t) length)
			return false;

		if (column->typbyval)
		{
			char bytes[sizeof(Datum)] pg_attribute_aligned(sizeof(Datum));

			memcpy(bytes, next, length);
			key[i] = fetch_att(bytes, true, column->typlen);
		}
		else if (column->typlen > 0)
			key[i] = PointerGetDatum(memcpy(palloc(length), next, length));
		else
			key[i] = PointerGetDatum(cstring_to_text_with_len(next, length));
		next += length;
	}
	*data = next;
	return true;
}
