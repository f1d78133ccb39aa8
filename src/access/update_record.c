/*
 * update_record.c
 *	  Chooses between a whole record, which is quicker to read, and a PARTIAL one.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "access/update_record.h"
#include "merge/engine.h"
#include "merge/fold.h"

#define MIN_OMITTED_VALUE_BYTES 128
#define MIN_OMITTED_BYTES 1024

/*
 * Reading a record of a chain costs about as much as writing so many bytes.  So a row is written
 * whole again once its chain has cost as much as that does.
 */
#define BYTES_PER_LINK 128

static bool
is_in_key(const TxSchema *schema, int column)
{
	for (int i = 0; i < schema->layout.nkeys; i++)
		if (schema->layout.key_attno[i] == column + 1)
			return true;
	return false;
}

/* A client may well send a value back as it got it. */
static bool
is_unchanged(Relation rel, const TxNamedRow *old, const TxRow *row, int column)
{
	for (int i = 0; i < old->unread.count; i++)
		if (old->unread.attnos[i] == column + 1)
			return datum_image_eq(
				row->values[column],
				tx_unread_value(&old->unread, tx_tid_open_file(rel, &old->unread.file), column + 1),
				false, -1);
	return !old->row.isnull[column] &&
		   datum_image_eq(row->values[column], old->row.values[column], false,
						  tx_attr_len(RelationGetDescr(rel), column));
}

/* NULL if the row is better written whole. */
static Bitmapset *
columns_to_omit(Relation rel, const TxNamedRow *old, const TxRow *row, const TxUnread *unread)
{
	const TxSchema *schema = tx_table(rel)->schema;
	Bitmapset *omitted = NULL;
	size_t omitted_bytes = unread->count > 0 ? unread->count * unread->bytes : 0;
	size_t total_bytes = omitted_bytes;

	for (int i = 0; i < unread->count; i++)
		omitted = bms_add_member(omitted, unread->attnos[i]);
	for (int i = 0; i < schema->desc->natts; i++)
	{
		size_t size = tx_referenced_size(schema, row, i);

		total_bytes += size;
		if (size < MIN_OMITTED_VALUE_BYTES || is_in_key(schema, i) ||
			!is_unchanged(rel, old, row, i))
			continue;
		omitted = bms_add_member(omitted, i + 1);
		omitted_bytes += size;
	}
	if (omitted_bytes < Max(MIN_OMITTED_BYTES, total_bytes / 2) ||
		(size_t) old->folded >= omitted_bytes / BYTES_PER_LINK)
		return NULL;
	return omitted;
}

TxRow
tx_update_record(Relation rel, const TxNamedRow *old, TxRow *row, TxUnread *unread)
{
	int natts = RelationGetDescr(rel)->natts;
	Bitmapset *omitted = old != NULL ? columns_to_omit(rel, old, row, unread) : NULL;
	TxRow record = *row;

	if (omitted == NULL)
	{
		while (unread->count > 0)
			tx_unread_fill(unread, 0, tx_tid_open_file(rel, &unread->file), row);
		return *row;
	}

	/* The key is live and locked, so the record will never be a row by itself. */
	record.isnull = memcpy(palloc(natts), row->isnull, natts);
	for (int attno = -1; (attno = bms_next_member(omitted, attno)) >= 0;)
		record.isnull[attno - 1] = true;
	record.flags = TX_RECORD_PARTIAL | TX_RECORD_OVERWRITE;
	record.detail = tx_mask_make(bms_del_members(bms_add_range(NULL, 1, natts), omitted));
	return record;
}
