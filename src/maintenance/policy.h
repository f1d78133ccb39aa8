/*
 * policy.h
 *	  Decides from a table's backlog what to do unasked, and when.  See README.md.
 */
#ifndef TX_POLICY_H
#define TX_POLICY_H

#include "maintenance/job.h"

/* Every reader replays the whole tail, so it is kept small. */
#define TX_FLUSH_BYTES (4 * 1024 * 1024)

/* So many commits take a new connection about as long to replay as the rest of its first query. */
#define TX_FLUSH_COMMITS 4096

/* Clustering or compaction of one bucket. */
typedef struct TxChore
{
	TxTaskKind kind;
	int bucket;
	double urgency;	  /* about 1 when it has just come due */
	bool takes_turns; /* not while another bucket is being compacted */
} TxChore;

typedef struct TxPlan
{
	int nchores;
	TxChore *chores; /* most urgent first */
	int nworkers;	 /* how many could be kept busy */

	/* The backlog as a multiple of what is tolerable; past 1, writers are slowed. */
	double pressure;

	/* The waste of readers (see TxTableStatus) at which a compaction is due; zero if at none. */
	int64 read_price;

	/* When time alone brings more to do, or TX_NEVER. */
	TimestampTz next_look;
} TxPlan;

/* Whether a commit is in flight, and has been for longer than the tail should wait. */
extern bool tx_policy_commit_lingers(const TxCommit *commit);

/*
 * How many of the table's commits a flush should cover.  When asked by hand, it passes any that is
 * prepared.
 */
extern int tx_policy_flush_extent(const TxTable *table, bool by_hand);

extern bool tx_policy_wants_flush(const TxTable *table);
extern void tx_policy_plan(Oid relid, const TxTable *table, TxPlan *plan);

/* Does the first chore, counting from `start`, that nobody else is doing.  False if none. */
extern bool tx_plan_run_one(TxJob *job, const TxPlan *plan, int start);

#endif
