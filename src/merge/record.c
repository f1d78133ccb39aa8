/*
 * record.c
 *	  Packs rows into records and takes them apart.
 *
 * The tuple inside is laid out as heap_form_minimal_tuple() would.  It is built in place, since
 * every written row comes through here, and read with bounds checks, since the tail is on disk.
 */
#include "postgres.h"

#include "access/tupmacs.h"
#include "utils/datum.h"

#include "compat.h"
#include "merge/record.h"

#define RECORD_TUPLE(record) ((MinimalTuple) ((char *) (record) + sizeof(TxRecord)))
#define DETAIL_OFFSET(tuple_size) (sizeof(TxRecord) + MAXALIGN(tuple_size))
#define TUPLE_HEADER_SIZE(bitmap_size) MAXALIGN(SizeofMinimalTupleHeader + (bitmap_size))

static inline size_t
align_offset(size_t offset, Form_pg_attribute attribute)
{
	static const uint8 slack[128] = {[TYPALIGN_SHORT] = ALIGNOF_SHORT - 1,
									 [TYPALIGN_INT] = ALIGNOF_INT - 1,
									 [TYPALIGN_DOUBLE] = ALIGNOF_DOUBLE - 1};
	size_t mask = slack[attribute->attalign & 127];

	return (offset + mask) & ~mask;
}

static bool
is_key_column(const TxSchema *schema, AttrNumber attno)
{
	for (int i = 0; i < schema->key.ncolumns; i++)
		if (schema->key.columns[i].attno == attno)
			return true;
	return false;
}

static inline bool
is_left_out(const TxSchema *schema, const TxRow *row, int column)
{
	return row->isnull[column] ||
		   ((row->flags & (TX_RECORD_DELETE | TX_RECORD_REMEMBERED)) == TX_RECORD_DELETE &&
			!is_key_column(schema, column + 1));
}

static inline bool
gets_short_header(Form_pg_attribute attribute, const char *value)
{
	return VARATT_IS_SHORT(value) ||
		   (attribute->attstorage != TYPSTORAGE_PLAIN && VARATT_CAN_MAKE_SHORT(value));
}

void
tx_row_init(const TxSchema *schema, TxRow *row)
{
	int natts = schema->desc->natts;

	memset(row, 0, sizeof(TxRow));
	row->values = palloc(natts * (sizeof(Datum) + sizeof(bool)));
	row->isnull = (bool *) (row->values + natts);
	memset(row->isnull, true, natts);
}

bool
tx_values_identical(const TxSchema *schema, const TxRow *a, const TxRow *b, int column)
{
	Form_pg_attribute attribute = TupleDescAttr(schema->desc, column);

	if (a->isnull[column] || b->isnull[column])
		return a->isnull[column] == b->isnull[column];
	return datum_image_eq(a->values[column], b->values[column], attribute->attbyval,
						  attribute->attlen);
}

bool
tx_rows_identical(const TxSchema *schema, const TxRow *a, const TxRow *b)
{
	for (int i = 0; i < schema->desc->natts; i++)
		if (!TupleDescAttr(schema->desc, i)->attisdropped && !tx_values_identical(schema, a, b, i))
			return false;
	return true;
}

void
tx_limit_key_size(const char *table, size_t size)
{
	if (unlikely(size > TX_MAX_KEY_BYTES))
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("key size %zu exceeds maximum %d for txtable table \"%s\"", size,
					   TX_MAX_KEY_BYTES, table),
				errhint("Use a shorter key, such as a hash of the value."));
}

void
tx_limit_row_size(const char *table, size_t size)
{
	if (size > TX_MAX_ROW_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("row size %zu exceeds maximum %d for txtable table \"%s\"", size,
					   TX_MAX_ROW_BYTES, table),
				errhint("Split the value over several rows, or keep it in a heap table."));
}

void
tx_row_checked_key(const TxSchema *schema, const TxRow *row, Datum *key)
{
	tx_row_key(schema, row, key);
	if (schema->key.is_tree)
		return;
	for (int i = 0; i < schema->layout.nkeys; i++)
		if (unlikely(row->isnull[schema->key.columns[i].attno - 1]))
			ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
					errmsg("null value in the primary key of txtable table \"%s\"", schema->name));

	if (!schema->key.prefix_is_key)
		tx_limit_key_size(schema->name, tx_key_size(&schema->key, key));
}

/* The limit counts the values' own bytes, as users would, and not their headers or padding. */
void
tx_row_check_size(const TxSchema *schema, const TxRow *row)
{
	size_t size = 0;

	for (int i = 0; i < schema->desc->natts; i++)
	{
		int16 length = TupleDescAttr(schema->desc, i)->attlen;

		if (!is_left_out(schema, row, i))
			size += length > 0 ? length : VARSIZE_ANY_EXHDR(DatumGetPointer(row->values[i]));
	}
	tx_limit_row_size(schema->name, size);
}

void
tx_record_plan(const TxSchema *schema, const TxRow *row, TxRecordPlan *plan)
{
	int natts = schema->desc->natts;
	Form_pg_attribute attributes = natts > 0 ? TupleDescAttr(schema->desc, 0) : NULL;
	Datum key[TX_MAX_KEY_COLUMNS];
	size_t size = 0;
	bool has_nulls = false;
	int bucket;

	tx_row_checked_key(schema, row, key);
	for (int i = 0; i < natts; i++)
	{
		Form_pg_attribute attribute = &attributes[i];
		char *value = DatumGetPointer(row->values[i]);

		if (is_left_out(schema, row, i))
			has_nulls = true;
		else if (attribute->attlen > 0)
			size = align_offset(size, attribute) + attribute->attlen;
		else
		{
			Assert(attribute->attlen == -1 && !VARATT_IS_EXTERNAL(value) &&
				   !VARATT_IS_COMPRESSED(value));
			if (gets_short_header(attribute, value))
				size += VARHDRSZ_SHORT + VARSIZE_ANY_EXHDR(value);
			else
				size = align_offset(size, attribute) + VARSIZE(value);
		}
	}
	if (unlikely(size > TX_MAX_ROW_BYTES))
		tx_row_check_size(schema, row);

	plan->has_nulls = has_nulls;
	plan->data_offset = TUPLE_HEADER_SIZE(has_nulls ? BITMAPLEN(natts) : 0);
	plan->tuple_size = plan->data_offset + size;
	plan->header.hash = tx_key_hash(&schema->key, key, &bucket);
	plan->header.prefix = tx_key_prefix(&schema->key, key[0]);
	plan->header.version = row->version;
	plan->header.size = DETAIL_OFFSET(plan->tuple_size);
	if (row->detail != NULL)
		plan->header.size += MAXALIGN(VARSIZE_ANY(row->detail));
	plan->header.bucket = bucket;
	plan->header.flags = row->flags;
	plan->header.dead = false;
}

/* Returns the offset after the value. */
static inline size_t
pack_value(char *data, size_t offset, Form_pg_attribute attribute, Datum datum)
{
	char *value = DatumGetPointer(datum);
	size_t length = attribute->attlen;

	if (attribute->attlen < 0 && gets_short_header(attribute, value))
	{
		length = VARSIZE_ANY_EXHDR(value);
		SET_VARSIZE_SHORT(data + offset, VARHDRSZ_SHORT + length);
		memcpy(data + offset + VARHDRSZ_SHORT, VARDATA_ANY(value), length);
		return offset + VARHDRSZ_SHORT + length;
	}
	offset = align_offset(offset, attribute);
	if (attribute->attbyval)
		store_att_byval(data + offset, datum, attribute->attlen);
	else
	{
		if (attribute->attlen < 0)
			length = VARSIZE(value);
		memcpy(data + offset, value, length);
	}
	return offset + length;
}

void
tx_record_pack(const TxSchema *schema, const TxRow *row, const TxRecordPlan *plan, TxRecord *record)
{
	int natts = schema->desc->natts;
	Form_pg_attribute attributes = natts > 0 ? TupleDescAttr(schema->desc, 0) : NULL;
	MinimalTuple tuple = RECORD_TUPLE(record);
	char *data = (char *) tuple + plan->data_offset;
	bool has_nulls = plan->has_nulls;
	size_t offset = 0;

	*record = plan->header;
	memset(tuple, 0, plan->header.size - sizeof(TxRecord));
	tuple->t_len = plan->tuple_size;
	tuple->t_infomask2 = natts;
	tuple->t_infomask = has_nulls ? HEAP_HASNULL : 0;
	tuple->t_hoff = plan->data_offset + MINIMAL_TUPLE_OFFSET;
	for (int i = 0; i < natts; i++)
	{
		if (has_nulls)
		{
			if (is_left_out(schema, row, i))
				continue;
			tuple->t_bits[i / 8] |= 1 << (i % 8);
		}
		offset = pack_value(data, offset, &attributes[i], row->values[i]);
	}
	Assert(plan->data_offset + offset == plan->tuple_size);

	if (row->detail != NULL)
		memcpy((char *) record + DETAIL_OFFSET(plan->tuple_size), row->detail,
			   VARSIZE_ANY(row->detail));
}

int
tx_record_natts(const TxRecord *record)
{
	return RECORD_TUPLE(record)->t_infomask2 & HEAP_NATTS_MASK;
}

/* The size of the plain varlena that lies within these bytes; zero if there is none. */
static inline size_t
varlena_size(const char *value, size_t available)
{
	size_t size;

	if (available == 0 || VARATT_IS_EXTERNAL(value))
		return 0;
	if (VARATT_IS_SHORT(value))
		size = VARSIZE_SHORT(value);
	else if (available < VARHDRSZ || VARATT_IS_COMPRESSED(value) || VARSIZE(value) < VARHDRSZ)
		return 0;
	else
		size = VARSIZE(value);
	return size <= available ? size : 0;
}

bool
tx_record_is_sound(const TxRecord *record)
{
	MinimalTuple tuple = RECORD_TUPLE(record);
	size_t data_offset;
	size_t detail_offset;
	int natts;

	if (record->size < sizeof(TxRecord) + TUPLE_HEADER_SIZE(0) || record->bucket >= TX_MAX_BUCKETS)
		return false;
	natts = tx_record_natts(record);
	data_offset = TUPLE_HEADER_SIZE((tuple->t_infomask & HEAP_HASNULL) ? BITMAPLEN(natts) : 0);
	detail_offset = DETAIL_OFFSET((size_t) tuple->t_len);
	if (natts > MaxHeapAttributeNumber || tuple->t_hoff != data_offset + MINIMAL_TUPLE_OFFSET ||
		tuple->t_len < data_offset || detail_offset > record->size)
		return false;
	if (detail_offset == record->size)
		return (record->flags & TX_RECORD_PARTIAL) == 0;
	return varlena_size((const char *) record + detail_offset, record->size - detail_offset) > 0;
}

static void report_damage(const TxSchema *schema) __attribute__((noreturn));

static void
report_damage(const TxSchema *schema)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("damaged record in the tail of txtable table \"%s\"", schema->name),
			errhint("Restore the table from a backup."));
}

/* Takes out the first natts columns, which the record must have. */
static inline void
unpack_values(const TxSchema *schema, const TxRecord *record, int natts, Datum *values,
			  bool *isnull)
{
	Form_pg_attribute attributes = natts > 0 ? TupleDescAttr(schema->desc, 0) : NULL;
	MinimalTuple tuple = RECORD_TUPLE(record);
	char *start = (char *) tuple;
	bool has_nulls = (tuple->t_infomask & HEAP_HASNULL) != 0;
	size_t offset = tuple->t_hoff - MINIMAL_TUPLE_OFFSET;
	size_t end = tuple->t_len;

	for (int i = 0; i < natts; i++)
	{
		Form_pg_attribute attribute = &attributes[i];
		size_t length = attribute->attlen;

		isnull[i] = has_nulls && att_isnull(i, tuple->t_bits);
		if (isnull[i])
		{
			values[i] = (Datum) 0;
			continue;
		}

		/* Only a short header may be out of line, and padding never looks like one. */
		if (attribute->attlen > 0 || offset >= end || !VARATT_IS_1B(start + offset))
			offset = align_offset(offset, attribute);
		if (attribute->attlen < 0)
			length = offset < end ? varlena_size(start + offset, end - offset) : 0;
		if (unlikely(length == 0 || offset + length > end))
			report_damage(schema);
		values[i] = fetch_att(start + offset, attribute->attbyval, attribute->attlen);
		offset += length;
	}
}

void
tx_record_unpack(const TxSchema *schema, const TxRecord *record, TxRow *row)
{
	int natts = Min(tx_record_natts(record), schema->desc->natts);

	unpack_values(schema, record, natts, row->values, row->isnull);
	for (int i = natts; i < schema->desc->natts; i++)
		row->values[i] = getmissingattr(schema->desc, i + 1, &row->isnull[i]);
	row->row_number = schema->layout.nkeys == 0 ? record->prefix : 0;
	row->version = record->version;
	row->flags = record->flags;
	row->detail = tx_record_detail(record);
}

const bytea *
tx_record_detail(const TxRecord *record)
{
	size_t offset = DETAIL_OFFSET(RECORD_TUPLE(record)->t_len);

	return offset < record->size ? (const bytea *) ((const char *) record + offset) : NULL;
}

void
tx_record_key(const TxSchema *schema, const TxRecord *record, Datum *key)
{
	const TxKeyDesc *desc = &schema->key;
	Datum values[MaxHeapAttributeNumber];
	bool isnull[MaxHeapAttributeNumber];
	int natts = 0;

	if (desc->prefix_is_key)
	{
		key[0] = Int64GetDatum(record->prefix);
		return;
	}
	for (int i = 0; i < desc->ncolumns; i++)
		natts = Max(natts, desc->columns[i].attno);
	if (natts > tx_record_natts(record))
		report_damage(schema);
	unpack_values(schema, record, natts, values, isnull);
	for (int i = 0; i < desc->ncolumns; i++)
	{
		if (isnull[desc->columns[i].attno - 1] && !tx_key_is_null(desc, key, i))
			report_damage(schema);
		key[i] = values[desc->columns[i].attno - 1];
	}
}

bool
tx_records_share_key(const TxSchema *schema, const TxRecord *a, const TxRecord *b)
{
	Datum a_key[TX_MAX_KEY_COLUMNS];
	Datum b_key[TX_MAX_KEY_COLUMNS];

	if (a == NULL || a->hash != b->hash)
		return false;
	tx_record_key(schema, a, a_key);
	tx_record_key(schema, b, b_key);
	return tx_key_compare(&schema->key, a_key, b_key, schema->key.ncolumns) == 0;
}
