/*
 * parallel.c
 *	  Divides a scan among parallel workers, and gathers their counters.
 *
 * The leader cuts the buckets into key ranges and lists those parts in shared memory; each process
 * takes the next one when it has finished its last.  Since parts are defined by keys, it does not
 * matter if maintenance gives the processes different files.
 */
#include "postgres.h"

#include "port/atomics.h"
#include "utils/memutils.h"

#include "exec/scan/state.h"

/*
 * Each part costs a little to start, but the processes should finish at about the same time.  So a
 * part is several pieces at first, and fewer as the work runs out.
 */
#define PIECES_PER_PROCESS 24
#define MAX_PART_PIECES 4

#define NCOUNTERS (sizeof(TxScanCounters) / sizeof(int64))
#define NO_KEY (-1)

typedef struct SharedPart
{
	int bucket;
	int lower; /* offsets among the serialized keys */
	int upper;
} SharedPart;

/* Followed by the keys. */
typedef struct SharedScan
{
	pg_atomic_uint64 counters[NCOUNTERS]; /* the workers' */
	pg_atomic_uint32 next_part;
	uint32 nparts; /* zero if each process reads all; a worker cannot tell that from its plan */
	int key_bytes;
	SharedPart parts[FLEXIBLE_ARRAY_MEMBER];
} SharedScan;

typedef struct TxParallelScan
{
	Plan *plan;			/* the node's own */
	SharedScan *shared; /* NULL while no workers are set up */

	/* Holds the current part's keys; before that, what the leader will share. */
	MemoryContext context;
	StringInfoData parts;
	StringInfoData keys;
} TxParallelScan;

void
tx_parallel_begin(TxScanner *scanner)
{
	PlanState *node = &scanner->scan->ps;
	EState *estate = node->state;
	bool counted = estate->es_instrument != 0 &&
				   (IsParallelWorker() || estate->es_plannedstmt->parallelModeNeeded);

	if (!node->plan->parallel_aware && !counted)
		return;
	scanner->parallel = palloc0(sizeof(TxParallelScan));
	scanner->parallel->plan = node->plan;
	scanner->parallel->context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable parts", ALLOCSET_SMALL_SIZES);

	/*
	 * Only parallel-aware nodes get shared memory.  A scan that each worker runs whole needs some
	 * for its counters, so under EXPLAIN ANALYZE it poses as one until it is shut down.
	 */
	if (!node->plan->parallel_aware)
	{
		node->plan = memcpy(palloc(sizeof(CustomScan)), node->plan, sizeof(CustomScan));
		node->plan->parallel_aware = true;
	}
}

/* `later` is how many pieces the buckets after this one have. */
static void
list_parts_of_bucket(TxScanner *scanner, int bucket, int npieces, int later, int nprocesses)
{
	TxParallelScan *parallel = scanner->parallel;
	SharedPart part = {bucket, NO_KEY, NO_KEY};
	List *cuts = npieces > 1 ? tx_scanner_split(scanner, bucket, npieces) : NIL;
	int taken = 0;
	ListCell *cell;

	foreach(cell, cuts)
	{
		int left = later + list_length(cuts) - foreach_current_index(cell);

		/* A bucket with fewer cuts than were asked for has larger pieces. */
		taken += npieces / (list_length(cuts) + 1);
		if (taken < Min(left / (2 * nprocesses), MAX_PART_PIECES))
			continue;
		taken = 0;
		part.upper = parallel->keys.len;
		tx_key_serialize(&scanner->schema->key, lfirst(cell), &parallel->keys);
		appendBinaryStringInfo(&parallel->parts, (char *) &part, sizeof(part));
		part.lower = part.upper;
	}
	part.upper = NO_KEY;
	appendBinaryStringInfo(&parallel->parts, (char *) &part, sizeof(part));
}

Size
tx_parallel_estimate(TxScanner *scanner, ParallelContext *context)
{
	TxParallelScan *parallel = scanner->parallel;
	int nbuckets = scanner->schema->key.nbuckets;
	int nprocesses = context->nworkers + 1;
	MemoryContext old = MemoryContextSwitchTo(parallel->context);

	initStringInfo(&parallel->parts);
	initStringInfo(&parallel->keys);
	if (parallel->plan->parallel_aware)
	{
		int nneeded;
		int npieces;

		tx_scanner_view(scanner);
		nneeded = tx_key_ranges_count_buckets(scanner->ranges);
		npieces = (nprocesses * PIECES_PER_PROCESS + nneeded - 1) / Max(nneeded, 1);
		for (int bucket = 0; bucket < nbuckets; bucket++)
		{
			bool needed = tx_scanner_needs_bucket(scanner, bucket);

			nneeded -= needed;
			list_parts_of_bucket(scanner, bucket, needed ? npieces : 1, nneeded * npieces,
								 nprocesses);
		}
	}
	MemoryContextSwitchTo(old);
	return offsetof(SharedScan, parts) + parallel->parts.len + parallel->keys.len;
}

void
tx_parallel_initialize(TxScanner *scanner, void *memory)
{
	TxParallelScan *parallel = scanner->parallel;
	SharedScan *shared = memory;

	for (int i = 0; i < NCOUNTERS; i++)
		pg_atomic_init_u64(&shared->counters[i], 0);
	pg_atomic_init_u32(&shared->next_part, 0);
	shared->nparts = parallel->parts.len / sizeof(SharedPart);
	shared->key_bytes = parallel->keys.len;
	memcpy(shared->parts, parallel->parts.data, parallel->parts.len);
	memcpy(&shared->parts[shared->nparts], parallel->keys.data, parallel->keys.len);
	parallel->shared = shared;
}

void
tx_parallel_reinitialize(void *shared)
{
	pg_atomic_write_u32(&((SharedScan *) shared)->next_part, 0);
}

void
tx_parallel_attach(TxScanner *scanner, void *shared)
{
	scanner->parallel->shared = shared;
}

bool
tx_parallel_divides(const TxScanner *scanner)
{
	return scanner->parallel != NULL && scanner->parallel->shared != NULL &&
		   scanner->parallel->shared->nparts > 0;
}

/* Workers hand their counts over; the leader takes what has been handed over. */
static void
exchange_counters(TxScanner *scanner)
{
	SharedScan *shared = scanner->parallel->shared;
	int64 *counters = (int64 *) &scanner->counters;

	tx_scanner_tally(scanner);
	for (int i = 0; i < NCOUNTERS; i++)
	{
		if (IsParallelWorker())
		{
			pg_atomic_fetch_add_u64(&shared->counters[i], counters[i]);
			counters[i] = 0;
		}
		else
			counters[i] += pg_atomic_exchange_u64(&shared->counters[i], 0);
	}
}

static TxKeyBound
read_bound(TxScanner *scanner, int offset, bool inclusive)
{
	const SharedScan *shared = scanner->parallel->shared;
	const TxKeyDesc *desc = &scanner->schema->key;
	const char *keys = (const char *) &shared->parts[shared->nparts];
	const char *next;
	Datum *key;

	if (offset == NO_KEY)
		return (TxKeyBound){0};
	next = keys + offset;
	key = palloc(sizeof(Datum) * desc->ncolumns);
	if (!tx_key_deserialize(desc, &next, keys + shared->key_bytes, key))
		elog(ERROR, "invalid key in a parallel scan of \"%s\"", scanner->schema->name);
	return (TxKeyBound){desc->ncolumns, inclusive, key};
}

bool
tx_parallel_next_part(TxScanner *scanner, TxPart *part)
{
	TxParallelScan *parallel = scanner->parallel;
	uint32 index = pg_atomic_fetch_add_u32(&parallel->shared->next_part, 1);
	const SharedPart *taken;
	MemoryContext old;

	/* Under a LIMIT, the leader may shut down before this process does. */
	if (scanner->scan->ps.instrument != NULL)
		exchange_counters(scanner);
	if (index >= parallel->shared->nparts)
		return false;

	taken = &parallel->shared->parts[index];
	MemoryContextReset(parallel->context);
	old = MemoryContextSwitchTo(parallel->context);
	part->bucket = taken->bucket;
	part->lower = read_bound(scanner, taken->lower, true);
	part->upper = read_bound(scanner, taken->upper, false);
	MemoryContextSwitchTo(old);
	return true;
}

void
tx_parallel_shutdown(TxScanner *scanner)
{
	if (scanner->parallel == NULL)
		return;
	if (scanner->parallel->shared != NULL)
		exchange_counters(scanner);
	scanner->parallel->shared = NULL;
	scanner->scan->ps.plan = scanner->parallel->plan;
}
