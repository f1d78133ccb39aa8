/*
 * unread.c
 *	  Tells from a file's footer which of a record's values are large.
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"

#include "merge/engine.h"
#include "merge/unread.h"

#define LARGE_BYTES 1024

/* Values that take less come from a dictionary, and are read about as soon as they are listed. */
#define TEXT_BYTES 4

static inline bool
has_large_rows(const TxFile *file)
{
	return file->bytes >= file->rows * LARGE_BYTES;
}

/* A file of a few rows is mostly its footer. */
bool
tx_view_has_large_rows(const TxView *view)
{
	for (int i = 0; i < view->manifest->nbuckets; i++)
	{
		const TxBucket *bucket = &view->manifest->buckets[i];
		const TxBase *base = tx_bucket_base(bucket, tx_view_base_limit(view));
		const TxFile *oldest = base != NULL && base->nfiles > 0 ? base->files :
							   bucket->ndeltas > 0				? bucket->deltas :
																  NULL;

		if (oldest != NULL && oldest->bytes >= 16 * LARGE_BYTES)
			return has_large_rows(oldest);
	}
	return false;
}

/* The executor gets them as expanded objects, so their types must have none of their own. */
static bool
may_stay_unread(const TxSchema *schema, AttrNumber attno)
{
	Oid type = TupleDescAttr(schema->desc, attno - 1)->atttypid;

	for (int i = 0; i < schema->layout.nkeys; i++)
		if (schema->key.columns[i].attno == attno)
			return false;
	return attno != tx_engine_version_of(schema, attno) &&
		   (type == TEXTOID || type == VARCHAROID || type == BYTEAOID || type == JSONOID ||
			type == JSONBOID || type == XMLOID);
}

static void
find_large_values(const TxSchema *schema, TxFileReader *file, int64 position,
				  const Bitmapset *needed, int least_bytes, TxUnread *unread)
{
	int group = tx_file_group_of_row(file, position);
	int64 nrows = tx_file_group_rows(file, group);
	int64 total = 0;

	*unread = (TxUnread){.position = position, .file = *tx_file_info(file)};
	for (AttrNumber attno = 1; attno <= schema->desc->natts && unread->count < TX_MAX_UNREAD;
		 attno++)
	{
		TxChunkLayout layout;
		TxChunkStats stats;

		if (!may_stay_unread(schema, attno) || bms_is_member(attno, needed) ||
			!tx_file_chunk_layout(file, group, attno, &layout) ||
			layout.bytes < nrows * least_bytes)
			continue;
		tx_file_chunk_stats(file, group, attno, &stats);
		if (stats.nnulls > 0)
			continue;
		unread->attnos[unread->count++] = attno;
		total += layout.bytes / nrows;
	}
	unread->bytes = total / Max(unread->count, 1);
}

static void
read_the_rest(const TxSchema *schema, TxFileReader *file, int64 position, const TxUnread *unread,
			  TxRow *row)
{
	Bitmapset *columns = unread->count > 0 ? bms_add_range(NULL, 1, schema->desc->natts) : NULL;

	for (int i = 0; i < unread->count; i++)
		columns = bms_del_member(columns, unread->attnos[i]);
	tx_file_read_row(file, position, columns, unread->count == 0, row);
}

void
tx_read_small_values(const TxSchema *schema, TxFileReader *file, int64 position,
					 const Bitmapset *needed, TxRow *row, TxUnread *unread)
{
	unread->count = 0;
	if (has_large_rows(tx_file_info(file)))
		find_large_values(schema, file, position, needed, LARGE_BYTES, unread);
	read_the_rest(schema, file, position, unread, row);
}

void
tx_read_all_but_text(const TxSchema *schema, TxFileReader *file, int64 position, TxRow *row,
					 TxUnread *unread)
{
	find_large_values(schema, file, position, NULL, TEXT_BYTES, unread);
	read_the_rest(schema, file, position, unread, row);
}

Datum
tx_unread_value(const TxUnread *unread, TxFileReader *file, AttrNumber attno)
{
	int group = tx_file_group_of_row(file, unread->position);
	bool isnull;
	Datum value = tx_file_read_value(
		file, group, unread->position - tx_file_group_start(file, group), attno, &isnull);

	Assert(tx_file_info(file)->number == unread->file.number && !isnull);
	return value;
}

void
tx_unread_fill(TxUnread *unread, int index, TxFileReader *file, TxRow *row)
{
	AttrNumber attno = unread->attnos[index];

	row->values[attno - 1] = tx_unread_value(unread, file, attno);
	row->isnull[attno - 1] = false;
	tx_unread_forget(unread, index);
}
