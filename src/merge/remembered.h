/*
 * remembered.h
 *	  Deletes that compete by version, and that late rows lose to.
 *
 * Such a DELETE is REMEMBERED.  It has its key and the version column, and its detail is for how
 * many microseconds after its commit it holds; or, if it is DATED, until when.  One that is PARTIAL
 * was written blindly, and may itself lose to a row or a delete of a higher version.  Any other
 * replaces whatever its key had.
 *
 * So where a table remembers deletes, a merge must know when each record was committed.  The tail
 * keeps that beside the record, a stamped delta has it in the place of the row number, and for a
 * transaction's own files it is in the manifest.  Records that are older than the table's first
 * remembered delete may have zero instead.
 */
#ifndef TX_REMEMBERED_H
#define TX_REMEMBERED_H

#include "datatype/timestamp.h"

#include "format/schema.h"

/* What a key that is not live remembers, as its records go by. */
typedef struct TxRemembered
{
	bool exists;
	TxRow row; /* has only the version column */
	TimestampTz until;
	int64 own_retention; /* if it is an own write whose time has yet to start; else -1 */

	/* The rest is private. */
	TxSchema *schema;
	MemoryContext context;
	void *copied_version;
} TxRemembered;

/* Where a record stands in time. */
typedef struct TxRecordTime
{
	TimestampTz committed_at;
	bool own; /* so it will commit later than that */
} TxRecordTime;

/* Allocates in the current memory context, now and later. */
extern void tx_remembered_init(TxRemembered *remembered, TxSchema *schema);

/* NULL stands for none. */
extern void tx_remembered_copy(TxRemembered *to, const TxRemembered *from);

/* These two need only a record's flags, its detail and its version column. */
extern bool tx_remembered_beats(const TxRemembered *remembered, const TxRow *record,
								TimestampTz committed_at);

/*
 * Takes note of a key's next record, which meets `row` or, if that is NULL, what is remembered.
 * False if a delete is involved and the record loses.
 */
extern bool tx_remembered_contest(TxRemembered *remembered, const TxRow *row, const TxRow *record,
								  TxRecordTime time);

/* The detail of a REMEMBERED record, in the current memory context. */
extern const bytea *tx_remembered_detail(int64 microseconds);

/* A record that gives the key this memory, whatever it had; in the current memory context. */
extern TxRow *tx_remembered_record(const TxRemembered *remembered, const Datum *key);

static inline bool
tx_is_rival_delete(uint8 flags)
{
	return (flags & TX_RECORD_DELETE) != 0 && (flags & TX_RECORD_PARTIAL) != 0;
}

#endif
