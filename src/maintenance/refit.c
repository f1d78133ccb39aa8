/*
 * refit.c
 *	  Blanks dropped columns, and spells anew the key that a moved row's record holds.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "maintenance/refit.h"
#include "merge/pool.h"

void
tx_refit_init(TxRefit *refit, TxSchema *from, TxSchema *to)
{
	Assert(from->desc->natts == to->desc->natts && from->key.ncolumns == to->key.ncolumns);
	*refit = (TxRefit){from, to};
	for (int i = 0; i < from->key.ncolumns; i++)
		refit->widens_key |= from->key.columns[i].typlen != to->key.columns[i].typlen;
	tx_row_init(from, &refit->row);
	refit->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "txtable refit", ALLOCSET_SMALL_SIZES);
}

bool
tx_refit_changes_file(const TxRefit *refit, const TxFile *file)
{
	return refit->widens_key && (file->flags & TX_FILE_NO_DELETES) == 0;
}

static const bytea *
widen_key(TxRefit *refit, const bytea *old)
{
	MemoryContext caller = MemoryContextSwitchTo(refit->scratch);
	const char *data = VARDATA_ANY(old);
	Datum key[TX_MAX_KEY_COLUMNS];
	StringInfoData wide;

	MemoryContextReset(refit->scratch);
	if (!tx_key_deserialize(&refit->from->key, &data, data + VARSIZE_ANY_EXHDR(old), key))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("a record of txtable table \"%s\" has a malformed key", refit->from->name));
	initStringInfo(&wide);
	appendStringInfoSpaces(&wide, VARHDRSZ);
	tx_key_serialize(&refit->to->key, key, &wide);
	SET_VARSIZE(wide.data, wide.len);
	MemoryContextSwitchTo(caller);
	return (const bytea *) wide.data;
}

static TxRow *
refit_in_place(TxRefit *refit)
{
	const uint8 moved_away = TX_RECORD_DELETE | TX_RECORD_MOVED;
	TupleDesc desc = refit->to->desc;
	TxRow *row = &refit->row;

	CHECK_FOR_INTERRUPTS();
	for (int i = 0; i < desc->natts; i++)
		row->isnull[i] |= TupleDescAttr(desc, i)->attisdropped;
	if (refit->widens_key && (row->flags & moved_away) == moved_away && row->detail != NULL)
		row->detail = widen_key(refit, row->detail);
	return row;
}

TxRow *
tx_refit_record(TxRefit *refit, TxBatch *batch, int index)
{
	tx_batch_row(batch, index, &refit->row);
	refit->row.version = tx_batch_version(batch, index);
	refit->row.flags = tx_batch_flags(batch, index);
	refit->row.detail = refit->row.flags != 0 ? tx_batch_detail(batch, index) : NULL;
	if (refit->from->remembers)
		refit->row.row_number = tx_batch_commit_time(batch, index);
	return refit_in_place(refit);
}

TxRow *
tx_refit_packed(TxRefit *refit, const TxRecord *record)
{
	tx_record_unpack(refit->from, record, &refit->row);
	if (refit->from->remembers)
		refit->row.row_number = *tx_record_time(record);
	return refit_in_place(refit);
}

TxRow *
tx_refit_row(TxRefit *refit, TxBatch *batch, int index, TxVersion version)
{
	tx_batch_row(batch, index, &refit->row);
	refit->row.version = version;
	return refit_in_place(refit);
}
