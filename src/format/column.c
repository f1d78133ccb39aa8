/*
 * column.c
 *	  The writer's buffer for one column.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type_d.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "format/bloom.h"
#include "format/column.h"
#include "format/simd.h"
#include "format/statistics.h"
#include "support/owner.h"

/* A buffer that grew past this for some large value is not kept. */
#define MAX_KEPT_BYTES (1024 * 1024)

static TxKind
kind_of(const TxColumnType *type, Oid base_type)
{
	if (type->byval)
		return base_type == FLOAT4OID ? TX_KIND_FLOAT4 :
			   base_type == FLOAT8OID ? TX_KIND_FLOAT8 :
										TX_KIND_INTEGER;
	if (type->typlen > 0)
		return TX_KIND_FIXED;
	if (type->typlen != -1)
		elog(ERROR, "cannot store a type of length %d", type->typlen);
	return base_type == NUMERICOID ? TX_KIND_NUMERIC : TX_KIND_VARLENA;
}

/*
 * NULL unless the type has a hash that will stay the same.  That of a container changes when a
 * composite type is altered, and that of a nondeterministic collation with its library.
 */
static FmgrInfo *
stable_hash_function(Oid base_type, Oid collation)
{
	TypeCacheEntry *entry = lookup_type_cache(base_type, TYPECACHE_HASH_EXTENDED_PROC_FINFO);

	if (!OidIsValid(entry->hash_extended_proc) ||
		(entry->typtype != TYPTYPE_BASE && entry->typtype != TYPTYPE_ENUM) ||
		type_is_array(base_type))
		return NULL;
	if (OidIsValid(entry->typcollation) &&
		(!OidIsValid(collation) || !get_collation_isdeterministic(collation)))
		return NULL;
	return &entry->hash_extended_proc_finfo;
}

void
tx_column_init(TxColumnBuffer *column, const TxSchema *schema, AttrNumber attno)
{
	TxColumnType type = tx_column_type(schema, attno);

	memset(column, 0, sizeof(*column));
	column->base_type = type.type < FirstGenbkiObjectId ? type.type : getBaseType(type.type);
	column->collation = type.collation;
	column->typlen = type.typlen;
	column->form = column->kind = kind_of(&type, column->base_type);
	column->context = column->memory.context = CurrentMemoryContext;
	column->compression.level = schema->compression_level;
	if (attno > 0 && OidIsValid(type.type) && bms_is_member(attno, schema->indexed_columns))
	{
		column->hash = stable_hash_function(column->base_type, type.collation);
		column->hash_role = tx_support_role(column->base_type, schema->owner);
	}
}

static void *
resize(MemoryContext context, void *old, size_t size)
{
	return old != NULL ? repalloc(old, size) : MemoryContextAlloc(context, size);
}

void
tx_column_reserve(TxColumnBuffer *column, int old_rows, int new_rows)
{
	Assert(old_rows % 8 == 0 && new_rows % 8 == 0);
	column->integers = resize(column->context, column->integers, new_rows * sizeof(int64));
	column->nulls = resize(column->context, column->nulls, new_rows / 8);
	memset(column->nulls + old_rows / 8, 0, (new_rows - old_rows) / 8);
	if (column->hash != NULL)
		column->hashes = resize(column->context, column->hashes, new_rows * sizeof(uint64));
}

/* Unlike enlargeStringInfo(), this starts small and adds little to a large value. */
static pg_noinline void
grow_bytes(TxColumnBuffer *column, size_t needed)
{
	size_t size = needed + Min(needed, MAX_KEPT_BYTES);

	column->bytes.data = resize(column->context, column->bytes.data, size);
	column->bytes.maxlen = size;
}

static inline void
add_string(TxColumnBuffer *column, const char *string, size_t length)
{
	StringInfo bytes = &column->bytes;
	size_t start = bytes->len;

	if (unlikely(start + length + TX_SLACK > (size_t) bytes->maxlen))
		grow_bytes(column, start + length + TX_SLACK);
	bytes->len += length;
	column->integers[column->count++] = length;
	memcpy(bytes->data + start, string, length);
}

static inline void
add_varlena(TxColumnBuffer *column, Datum value)
{
	const char *stored = DatumGetPointer(value);

	if (unlikely(VARATT_IS_EXTERNAL(stored) || VARATT_IS_COMPRESSED(stored)))
		elog(ERROR, "a toasted value reached a txtable file");
	add_string(column, VARDATA_ANY(stored), VARSIZE_ANY_EXHDR(stored));
}

/* From here to the end of the group, numerics are kept as they are. */
static void
abandon_decimals(TxColumnBuffer *column)
{
	int count = column->count;

	column->form = TX_KIND_VARLENA;
	column->count = 0;
	for (int i = 0; i < count; i++)
	{
		Datum numeric = tx_decimal_to_numeric(column->integers[i], column->scale);

		add_varlena(column, numeric);
		pfree(DatumGetPointer(numeric));
	}
}

static inline bool
takes_decimals(TxColumnBuffer *column, int scale)
{
	if (column->form != TX_KIND_NUMERIC || scale > TX_MAX_DECIMAL_SCALE)
		return false;
	if (column->count == 0)
		column->scale = scale;
	return scale == column->scale;
}

void
tx_column_add_any(TxColumnBuffer *column, Datum value)
{
	int64 decimal;
	int scale;

	if (unlikely(column->hash != NULL))
		column->hashes[column->count] = DatumGetUInt64(tx_call_support(
			column->hash_role, column->hash, column->collation, value, UInt64GetDatum(0)));

	if (column->form == TX_KIND_VARLENA)
		add_varlena(column, value);
	else if (column->form == TX_KIND_FIXED)
		add_string(column, DatumGetPointer(value), column->typlen);
	else if (column->form != TX_KIND_NUMERIC)
		column->integers[column->count++] = value;
	else if (tx_numeric_to_decimal(value, &decimal, &scale) && takes_decimals(column, scale))
		column->integers[column->count++] = decimal;
	else
	{
		abandon_decimals(column);
		add_varlena(column, value);
	}
}

/* Strings from a file are plain, and have slack. */
static void
add_decoded_varlenas(TxColumnBuffer *column, const TxVector *vector, int first, int count)
{
	int64 *lengths = column->integers + column->count;
	size_t end = column->bytes.len;

	for (int i = 0; i < count; i++)
	{
		int index = vector->form == TX_VECTOR_DICTIONARY ? vector->codes[first + i] : first + i;
		const char *value = DatumGetPointer(vector->values[index]);
		size_t length = VARSIZE(value) - VARHDRSZ;

		if (unlikely(end + length + TX_SLACK > (size_t) column->bytes.maxlen))
			grow_bytes(column, end + length + TX_SLACK);
		tx_copy_with_slack(column->bytes.data + end, VARDATA(value), length);
		lengths[i] = length;
		end += length;
	}
	column->bytes.len = end;
	column->count += count;
}

void
tx_column_add_vector(TxColumnBuffer *column, int row, const TxVector *vector, int first, int count)
{
	bool as_they_are = column->hash == NULL &&
					   (vector->form == TX_VECTOR_DECIMAL ?
							takes_decimals(column, vector->scale) :
							vector->form == TX_VECTOR_FLAT && TX_KIND_BY_VALUE(column->form));

	if (vector->isnull == NULL && as_they_are)
	{
		memcpy(column->integers + column->count, vector->values + first, count * sizeof(Datum));
		column->count += count;
	}
	else if (vector->isnull == NULL && vector->padded && column->form == TX_KIND_VARLENA &&
			 column->hash == NULL)
		add_decoded_varlenas(column, vector, first, count);
	else
		for (int i = 0; i < count; i++)
		{
			if (tx_vector_isnull(vector, first + i))
				tx_column_add_null(column, row + i);
			else if (as_they_are)
				column->integers[column->count++] = vector->values[first + i];
			else
				tx_column_add_any(column, tx_vector_datum(vector, first + i));
		}
}

void
tx_column_add_nulls(TxColumnBuffer *column, int row, int count)
{
	for (int end = row + count; row < end; row++)
		if (row % 8 == 0 && row + 8 <= end)
		{
			column->nulls[row / 8] = PG_UINT8_MAX;
			row += 7;
		}
		else
			tx_column_add_null(column, row);
}

void
tx_column_add_zeros(TxColumnBuffer *column, int count)
{
	memset(column->integers + column->count, 0, count * sizeof(int64));
	column->count += count;
}

void
tx_column_write_filter(TxColumnBuffer *column, StringInfo out)
{
	int64 bits = 0;

	/* See tx_file_chunk_may_have(). */
	for (int i = 0; column->kind == TX_KIND_INTEGER && column->typlen == 1 && i < column->count;
		 i++)
		bits |= column->integers[i];
	if (column->count > 0 && !IS_HIGHBIT_SET(bits))
		tx_bloom_write(column->hashes, tx_bloom_distinct(column->hashes, column->count), out);
}

/*
 * Makes each Datum what fetch_att() would give.  An Oid's, for one, is not sign-extended.  A single
 * byte is stored unsigned, whatever the sign of the platform's char.
 */
static TX_KERNEL void
normalize_datums(int64 *values, int count, int typlen)
{
	if (typlen == sizeof(int32))
		for (int i = 0; i < count; i++)
			values[i] = (int32) values[i];
	else if (typlen == sizeof(int16))
		for (int i = 0; i < count; i++)
			values[i] = (int16) values[i];
	else if (typlen == sizeof(char))
		for (int i = 0; i < count; i++)
			values[i] = (uint8) values[i];
}

static TX_KERNEL bool
all_equal(const int64 *values, int count)
{
	int64 differences = 0;

	for (int i = 1; i < count; i++)
		differences |= values[i] ^ values[0];
	return differences == 0;
}

static void
write_integers(TxColumnBuffer *column, int nrows, TxChunkEntry *entry, StringInfo out)
{
	TxValues values = {column->form, column->count, column->integers, column->scale};

	normalize_datums(column->integers, column->count, column->typlen);
	if (TX_KIND_BY_VALUE(column->form) && column->count == nrows &&
		all_equal(column->integers, nrows))
	{
		entry->encoding = TX_ENCODING_CONSTANT;
		values.count = 1;
	}
	else
		tx_chunk_write(&values, nrows, column->nulls, &column->compression, entry, out);
	tx_statistics_compute(&values, column->base_type, entry, NULL);
}

static void
write_strings(TxColumnBuffer *column, int nrows, TxSharing *sharing, TxChunkEntry *entry,
			  StringInfo literals, StringInfo out)
{
	uint32 starts[TX_GROUP_ROWS];
	uint32 lengths[TX_GROUP_ROWS];
	uint32 end = 0;
	TxDistinct distinct;
	TxValues values = {.kind = column->form,
					   .count = column->count,
					   .bytes = column->bytes.data,
					   .starts = starts,
					   .lengths = lengths,
					   .total_length = column->bytes.len,
					   .memory = &column->memory,
					   .distinct = &distinct,
					   .sharing = sharing};

	for (int i = 0; i < values.count; i++)
	{
		starts[i] = end;
		end += lengths[i] = column->integers[i];
	}
	distinct.count = 0;
	tx_chunk_write(&values, nrows, column->nulls, &column->compression, entry, out);
	if (distinct.count > 0)
	{
		values.count = distinct.count;
		values.starts = distinct.starts;
		values.lengths = distinct.lengths;
	}
	tx_statistics_compute(&values, column->base_type, entry, literals);
}

void
tx_column_flush(TxColumnBuffer *column, int nrows, TxSharing *sharing, TxChunkEntry *entry,
				StringInfo literals, StringInfo out)
{
	memset(entry, 0, sizeof(*entry));
	if (column->count > 0)
		entry->nnulls = nrows - column->count;
	if (column->count == 0)
		entry->flags = TX_CHUNK_ALL_NULL;
	else if (TX_KIND_IS_STRING(column->form))
		write_strings(column, nrows, sharing, entry, literals, out);
	else
		write_integers(column, nrows, entry, out);

	memset(column->nulls, 0, (nrows + 7) / 8);
	column->count = 0;
	column->form = column->kind;
	column->bytes.len = 0;
	if (column->bytes.maxlen > MAX_KEPT_BYTES)
	{
		pfree(column->bytes.data);
		column->bytes = (StringInfoData){0};
	}
}
