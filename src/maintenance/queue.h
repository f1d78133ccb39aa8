/*
 * queue.h
 *	  Which tables need a worker and when, and which worker has which table.
 *
 * A table has at most one request.  Anyone may post it or bring it forward, and a worker consumes
 * it before it reads the table, so no news is lost.  A worker that sees more than one thing to do
 * posts again before it starts; that is how several come to work on one table.
 *
 * The queue has a fixed size.  A request that finds it full is dropped, and the next round of the
 * database makes up for it.  A round is a request too, with an invalid table OID.
 */
#ifndef TX_QUEUE_H
#define TX_QUEUE_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

#include "storage/storage.h"

#define TX_NEVER DT_NOEND
#define TX_ERROR_BYTES 256

/* No row has a lower value in the column, unless a record after the version gave it one. */
typedef struct TxTtlFloor
{
	uint64 storage;
	AttrNumber column;
	TxVersion version;
	int64 least;
} TxTtlFloor;

/*
 * Rows that cannot be deleted must not hold other maintenance back, so a ttl has its own failures.
 * A cycle is the passes that it takes to come to every due row once.
 */
typedef struct TxTtlStatus
{
	TxTtlFloor floor;
	TimestampTz not_before;
	int64 nleft; /* due rows that this cycle has had to leave */
	bool cycle_has_failed;
	int failures; /* since the last cycle that had none */
	TimestampTz failed_at;
	char last_error[TX_ERROR_BYTES];
} TxTtlStatus;

/* How a pass ended. */
typedef struct TxTtlOutcome
{
	bool goes_on; /* its cycle does */
	int64 nleft;
	TimestampTz not_before;
	const char *error;
} TxTtlOutcome;

/* Kept since the server started, unless room was needed while the table was idle. */
typedef struct TxTableStatus
{
	TimestampTz due;
	TimestampTz not_before; /* holds the request back, after a failure or a visit in vain */
	double urgency;
	double pressure; /* see TxPlan */
	TimestampTz visited_at;
	int nworkers;
	int failures; /* since the table last had nothing to do */
	TimestampTz failed_at;
	char last_error[TX_ERROR_BYTES];
	int64 writer_bytes;
	int64 maintenance_bytes;

	/* Records that scans passed for want of compaction, less what compactions have been worth. */
	int64 read_waste;
	int64 read_price; /* see TxPlan */
	TimestampTz scanned_at;

	TxTtlStatus ttl;
} TxTableStatus;

/* How a visit ended. */
typedef struct TxOutcome
{
	TimestampTz due;
	int64 hold_off; /* microseconds */
	bool caught_up;
	bool gone;
	const char *error;
} TxOutcome;

/* The functions that take only a table are about the current database.  None of them fails. */
extern void tx_queue_post(Oid database, Oid relid, TimestampTz due, double urgency);
extern void tx_queue_retry_now(Oid relid);
extern void tx_queue_count_bytes(Oid relid, int64 writer_bytes, int64 maintenance_bytes);
extern void tx_queue_set_backlog(Oid relid, double urgency, double pressure, int64 read_price);

/* Posts a request if the waste reaches the price. */
extern void tx_queue_note_scan(Oid relid, int64 waste);
extern void tx_queue_spend_read_waste(Oid relid, int64 price);
extern void tx_queue_report(Oid relid, const TxOutcome *outcome);
extern void tx_queue_set_ttl_floor(Oid relid, const TxTtlFloor *floor);
extern void tx_queue_report_ttl(Oid relid, const TxTtlOutcome *outcome);
extern void tx_queue_status(Oid relid, TxTableStatus *copy);

/* Zero unless a worker is making progress on the table: otherwise waiting would help nobody. */
extern double tx_queue_pressure(Oid relid);

/* A place in the pool. */
typedef struct TxSeat
{
	Oid database; /* invalid if the seat is free */
	bool has_request;
	Oid relid;
	int pid;		  /* once the worker has connected */
	Oid locked_relid; /* the table that it has open */
	Oid locked_index;
	bool applies_ttl;
	bool must_leave;
} TxSeat;

extern void tx_seat_read(int seat, TxSeat *copy);
extern void tx_seat_announce(int seat, Oid locked_relid, Oid locked_index);
extern void tx_seat_evict(int seat);

/* For the rest of its request.  False if another seat applies that table's ttl, or just has. */
extern bool tx_seat_claim_ttl(int seat);

/* Gives a free seat the most pressing request.  If none is due, returns false and when one is. */
extern bool tx_seat_fill(int seat, TimestampTz *next_due);

/* Ends the seat's request and takes the next one of its database.  False if it is time to go. */
extern bool tx_seat_advance(int seat, const TxOutcome *outcome);

/* The outcome is for the request that the seat still has, if any. */
extern void tx_seat_free(int seat, const TxOutcome *outcome);

/* For the launcher. */
extern void tx_queue_attach_launcher(void);
extern void tx_queue_keep_databases(List *databases);
extern void tx_queue_set_starved(bool starved);

/* Whether there is no launcher, or it has found no slot for even one worker. */
extern bool tx_queue_is_starved(void);

extern void tx_queue_shmem_request(void);
extern void tx_queue_shmem_startup(void);

#endif
