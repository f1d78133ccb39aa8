/*
 * wait.c
 *	  Waits for other transactions, under statement_timeout even during a commit.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "txn/wait.h"

static bool timed = false; /* a commit is running, and its waits need the timer */
static int64 time_left;	   /* in microseconds */

void
tx_wait_begin_commit(void)
{
	TimestampTz deadline = get_timeout_finish_time(STATEMENT_TIMEOUT);
	int64 unused;

	/* A procedure commits under its CALL's timer, and a background process never sets one. */
	timed = StatementTimeout > 0 && deadline != 0 && !get_timeout_active(STATEMENT_TIMEOUT);
	if (!timed)
		return;

	/* A deadline in the past means only that the client was slow to send its Sync. */
	time_left = StatementTimeout * INT64CONST(1000);
	unused = deadline - GetCurrentTimestamp();
	if (unused > 0)
		time_left = Min(time_left, unused);
}

void
tx_wait_end_transaction(void)
{
	/* A wait that failed has left the timer running. */
	if (timed)
		disable_timeout(STATEMENT_TIMEOUT, false);
	timed = false;
}

static void
begin_wait(void)
{
	/* A lightweight lock would hold interrupts off, and hide the wait from the deadlock detector.
	 */
	Assert(INTERRUPTS_CAN_BE_PROCESSED());
	CHECK_FOR_INTERRUPTS();
	if (timed)
		enable_timeout_at(STATEMENT_TIMEOUT, GetCurrentTimestamp() + Max(time_left, 0));
}

static void
end_wait(void)
{
	if (timed)
	{
		time_left = get_timeout_finish_time(STATEMENT_TIMEOUT) - GetCurrentTimestamp();
		disable_timeout(STATEMENT_TIMEOUT, true);
	}

	/* A timeout that came just now must cancel this commit, and not the next statement. */
	CHECK_FOR_INTERRUPTS();
}

void
tx_wait_for_xid(TransactionId xid)
{
	begin_wait();
	XactLockTableWait(xid, NULL, NULL, XLTW_None);
	end_wait();
}

void
tx_wait_in_queue(Relation rel, ItemPointer place, LOCKMODE mode)
{
	begin_wait();
	LockTuple(rel, place, mode);
	end_wait();
}

void
tx_wait_for_lock(const LOCKTAG *tag, LOCKMODE mode)
{
	if (LockAcquire(tag, mode, false, true) != LOCKACQUIRE_NOT_AVAIL)
		return;
	begin_wait();
	(void) LockAcquire(tag, mode, false, false);
	end_wait();
}

void
tx_wait_briefly(long microseconds)
{
	begin_wait();
	pg_usleep(microseconds);
	end_wait();
}

int64
tx_wait_affordable(int64 pause)
{
	if (timed)
	{
		pause = Min(pause, Max(time_left, 0) / 2);
		time_left -= pause;
	}
	else if (get_timeout_active(STATEMENT_TIMEOUT))
		pause = Min(pause,
					Max(get_timeout_finish_time(STATEMENT_TIMEOUT) - GetCurrentTimestamp(), 0) / 2);
	return pause;
}
