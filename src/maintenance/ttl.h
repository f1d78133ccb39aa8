/*
 * ttl.h
 *	  Tells, without reading rows, whether any row has outlived its table's ttl.
 *
 * src/ttl deletes them, and its README.md argues why a floor is right.
 */
#ifndef TX_TTL_H
#define TX_TTL_H

#include "catalog/pg_type_d.h"
#include "utils/date.h"
#include "utils/relcache.h"

#include "maintenance/queue.h"
#include "merge/view.h"

/* A row is due if its column, as a number of days or microseconds, is below the limit. */
typedef struct TxCutoff
{
	AttrNumber column;
	Oid type; /* date, timestamp or timestamptz, also under a domain */
	int64 limit;
} TxCutoff;

/*
 * As of this time, in the session's time zone.  The column is InvalidAttrNumber if the table has no
 * ttl.  No earlier check rules that out, since a RESET waits for neither readers nor writers.
 */
extern TxCutoff tx_ttl_cutoff(Relation rel, TimestampTz time);

static inline int64
tx_ttl_number(const TxCutoff *cutoff, Datum value)
{
	return cutoff->type == DATEOID ? DatumGetDateADT(value) : DatumGetTimestamp(value);
}

/* No committed row has a lower number than this. */
extern int64 tx_ttl_floor(Relation rel, const TxCutoff *cutoff);

/* No row of the view has.  Others learn that if the current subtransaction commits. */
extern void tx_ttl_note_floor(Relation rel, const TxCutoff *cutoff, const TxView *view,
							  int64 floor);

/*
 * For a worker that has become the owner: when to come back for the ttl's sake, or TX_NEVER if the
 * next round is soon enough.  Sets `due` if there may be rows to delete now.
 */
extern TimestampTz tx_ttl_next_look(Relation rel, bool *due);

extern void tx_ttl_abort_subtransaction(SubTransactionId subid);
extern void tx_ttl_end_transaction(bool committed);

#endif
