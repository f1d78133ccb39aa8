/*
 * remembered.c
 *	  Judges records against a remembered delete.
 */
#include "postgres.h"

#include "common/int.h"

#include "merge/engine.h"
#include "merge/fold.h"
#include "merge/record.h"
#include "merge/remembered.h"

void
tx_remembered_init(TxRemembered *remembered, TxSchema *schema)
{
	Assert(schema->remembers);
	*remembered = (TxRemembered){.schema = schema, .context = CurrentMemoryContext};
	tx_row_init(schema, &remembered->row);
}

static inline bool
is_not_older(TxSchema *schema, const TxRow *row, const TxRow *record)
{
	return tx_engine_accepts(schema, schema->layout.version_column, row, record);
}

/* ON CONFLICT, MERGE and UPDATE set what they say, as they do over a row of a higher version. */
bool
tx_remembered_beats(const TxRemembered *remembered, const TxRow *record, TimestampTz committed_at)
{
	return remembered->exists &&
		   (record->flags & (TX_RECORD_PARTIAL | TX_RECORD_OVERWRITE)) == TX_RECORD_PARTIAL &&
		   (remembered->own_retention >= 0 || committed_at <= remembered->until) &&
		   !is_not_older(remembered->schema, &remembered->row, record);
}

static int64
read_detail(const TxSchema *schema, const bytea *detail)
{
	int64 microseconds;

	if (detail == NULL || VARSIZE_ANY_EXHDR(detail) != sizeof(microseconds))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("a remembered delete of txtable table \"%s\" has no time", schema->name));
	memcpy(&microseconds, VARDATA_ANY(detail), sizeof(microseconds));
	return microseconds;
}

static void
keep_version(TxRemembered *remembered, const TxRow *from)
{
	int column = remembered->schema->layout.version_column - 1;
	size_t size = tx_referenced_size(remembered->schema, from, column);

	if (remembered->copied_version != NULL)
		pfree(remembered->copied_version);
	remembered->copied_version = NULL;
	remembered->row.isnull[column] = from->isnull[column];
	remembered->row.values[column] = from->values[column];
	if (size == 0)
		return;
	remembered->copied_version = memcpy(MemoryContextAlloc(remembered->context, size),
										DatumGetPointer(from->values[column]), size);
	remembered->row.values[column] = PointerGetDatum(remembered->copied_version);
}

void
tx_remembered_copy(TxRemembered *to, const TxRemembered *from)
{
	to->exists = from != NULL;
	if (from == NULL)
		return;
	to->until = from->until;
	to->own_retention = from->own_retention;
	keep_version(to, &from->row);
}

static void
remember(TxRemembered *remembered, const TxRow *record, TxRecordTime time)
{
	int64 microseconds = read_detail(remembered->schema, record->detail);
	bool dated = (record->flags & TX_RECORD_DATED) != 0;

	if (pg_add_s64_overflow(dated ? 0 : time.committed_at, microseconds, &remembered->until))
		remembered->until = DT_NOEND;
	remembered->own_retention = time.own && !dated ? microseconds : -1;
	keep_version(remembered, record);
}

bool
tx_remembered_contest(TxRemembered *remembered, const TxRow *row, const TxRow *record,
					  TxRecordTime time)
{
	Assert(row == NULL || !remembered->exists);
	if (row != NULL ?
			tx_is_rival_delete(record->flags) && !is_not_older(remembered->schema, row, record) :
			tx_remembered_beats(remembered, record, time.committed_at))
		return false;
	remembered->exists = (record->flags & TX_RECORD_REMEMBERED) != 0;
	if (remembered->exists)
		remember(remembered, record, time);
	return true;
}

const bytea *
tx_remembered_detail(int64 microseconds)
{
	bytea *detail = palloc(VARHDRSZ + sizeof(microseconds));

	SET_VARSIZE(detail, VARHDRSZ + sizeof(microseconds));
	memcpy(VARDATA(detail), &microseconds, sizeof(microseconds));
	return detail;
}

TxRow *
tx_remembered_record(const TxRemembered *remembered, const Datum *key)
{
	const TxSchema *schema = remembered->schema;
	TxRow *record = palloc(sizeof(TxRow));
	bool dated = remembered->own_retention < 0;

	Assert(remembered->exists);
	tx_row_init(schema, record);
	tx_row_copy(schema, &remembered->row, record);
	for (int i = 0; i < schema->layout.nkeys; i++)
	{
		record->values[schema->layout.key_attno[i] - 1] = key[i];
		record->isnull[schema->layout.key_attno[i] - 1] = false;
	}
	record->flags = TX_RECORD_DELETE | TX_RECORD_REMEMBERED | (dated ? TX_RECORD_DATED : 0);
	record->detail = tx_remembered_detail(dated ? remembered->until : remembered->own_retention);
	return record;
}
