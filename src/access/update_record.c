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

TxRow
tx_update_record(const TxSchema *schema, const TxNamedRow *old, const TxRow *row)
{
	int natts = schema->desc->natts;
	Bitmapset *omitted = NULL;
	Bitmapset *named;
	size_t omitted_bytes = 0;
	size_t total_bytes = 0;
	TxRow record = *row;

	for (int i = 0; i < natts; i++)
	{
		size_t size = tx_referenced_size(schema, row, i);

		total_bytes += size;
		if (size < MIN_OMITTED_VALUE_BYTES || old->row.isnull[i] || is_in_key(schema, i) ||
			!datum_image_eq(row->values[i], old->row.values[i], false,
							tx_attr_len(schema->desc, i)))
			continue;
		omitted = bms_add_member(omitted, i + 1);
		omitted_bytes += size;
	}
	if (omitted_bytes < Max(MIN_OMITTED_BYTES, total_bytes / 2) ||
		(size_t) old->folded >= omitted_bytes / BYTES_PER_LINK)
		return record;

	/* The key is live and locked, so the record will never be a row by itself. */
	named = bms_del_members(bms_add_range(NULL, 1, natts), omitted);
	record.isnull = memcpy(palloc(natts), row->isnull, natts);
	for (int attno = -1; (attno = bms_next_member(omitted, attno)) >= 0;)
		record.isnull[attno - 1] = true;
	record.flags = TX_RECORD_PARTIAL | TX_RECORD_OVERWRITE;
	record.detail = tx_mask_make(named);
	return record;
}
