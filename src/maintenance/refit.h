/*
 * refit.h
 *	  Reads the records of one storage as another must have them.
 *
 * The columns' types may have widened, but a value's Datum is the same under both.
 */
#ifndef TX_REFIT_H
#define TX_REFIT_H

#include "merge/batch.h"

typedef struct TxRefit
{
	TxSchema *from;
	TxSchema *to;
	bool widens_key; /* a serialized key has other bytes */
	TxRow row;
	MemoryContext scratch;
} TxRefit;

extern void tx_refit_init(TxRefit *refit, TxSchema *from, TxSchema *to);

/* False if the file's records can be copied by whole columns. */
extern bool tx_refit_changes_file(const TxRefit *refit, const TxFile *file);

/*
 * The caller may change the result, which lasts until the next call.  The first two keep the
 * committed record's version, time, flags and detail; the last gives a merged row as a plain
 * upsert.
 */
extern TxRow *tx_refit_record(TxRefit *refit, TxBatch *batch, int index);
extern TxRow *tx_refit_packed(TxRefit *refit, const TxRecord *record);
extern TxRow *tx_refit_row(TxRefit *refit, TxBatch *batch, int index, TxVersion version);

#endif
