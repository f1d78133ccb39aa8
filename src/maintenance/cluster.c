/*
 * cluster.c
 *	  Chooses runs of neighbouring delta files, and merges each into one.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "maintenance/cluster.h"
#include "maintenance/filesink.h"
#include "maintenance/inventory.h"
#include "support/wait_point.h"

#define MB ((int64) 1024 * 1024)

#define MIN_FAN_IN 8
#define MAX_FAN_IN 256

/* Files of few rows may hold huge values, which their compressed size does not betray. */
#define FEW_ROWS (4 * TX_GROUP_ROWS)
#define FEW_ROWS_FAN_IN 32

/* Below this, the cost of a file is in making it; so all such files count as equals. */
#define SMALL_FILE_BYTES (64 * 1024)

/* Larger files than this part of the base are few, and compaction will soon take them anyway. */
#define MAX_SHARE_OF_BASE 8
#define MIN_RESULT_LIMIT (2 * MB)

/* Which runs of files are worth merging. */
typedef struct Rule
{
	int min_files;
	int max_files;
	int growth; /* the result is at least this many times the largest input */
	int64 max_bytes;
	const TxBase *base; /* its files are left alone, or they would be stored twice */
} Rule;

typedef struct Run
{
	const TxFile *files;
	int nfiles;
	int64 weight;
} Run;

/* Merging tiny files writes little, so lookups need not put up with many. */
static const Rule tiny_rule = {.min_files = 4, .growth = 3, .max_bytes = 8 * SMALL_FILE_BYTES};
static const Rule current_rule = {.min_files = 8, .growth = 4, .max_bytes = 256 * MB};
static const Rule history_rule = {.min_files = 8, .growth = 4, .max_bytes = 16 * MB};
static const Rule eager_rule = {.min_files = 2, .growth = 1, .max_bytes = 64 * MB};

/* A merge holds about one decoded row group of each input. */
int
tx_fan_in(const TxSchema *schema, const TxFile *files, int nfiles)
{
	int64 rows = Max(tx_files_rows(files, nfiles), 1);
	int64 width = (schema->desc->natts + TX_HIDDEN_COLUMNS) * (int64) sizeof(Datum) +
				  4 * tx_files_bytes(files, nfiles) / rows;
	int64 inputs = (int64) maintenance_work_mem * 1024 / (width * TX_GROUP_ROWS);
	int most = rows >= (int64) nfiles * FEW_ROWS ? MAX_FAN_IN : FEW_ROWS_FAN_IN;

	return (int) Max(MIN_FAN_IN, Min(most, inputs));
}

static bool
base_has_file(const TxBase *base, const TxFile *file)
{
	for (int i = 0; base != NULL && i < base->nfiles; i++)
		if (base->files[i].number == file->number)
			return true;
	return false;
}

/*
 * The files of one transaction share a version, and only their sequence orders them.  A merged
 * file has one sequence, so it must hold either all of them or nothing else.
 */
static bool
keeps_order(const TxFile *files, int nfiles, int first, int last)
{
	return files[first].max_version == files[last].max_version ||
		   ((first == 0 || files[first - 1].max_version != files[first].max_version) &&
			(last == nfiles - 1 || files[last + 1].max_version != files[last].max_version));
}

/* The longest run that the rule allows, and the lightest of those. */
static Run
find_run(const TxFile *files, int nfiles, const Rule *rule)
{
	Run best = {0};
	int limit = 0; /* files from `first` up to here are known not to be in the base */

	for (int first = 0; first + rule->min_files <= nfiles; first++)
	{
		int64 weight = 0;
		int64 heaviest = 0;

		CHECK_FOR_INTERRUPTS();
		limit = Max(limit, first);
		while (limit < Min(nfiles, first + rule->max_files) &&
			   !base_has_file(rule->base, &files[limit]))
			limit++;

		for (int last = first; last < limit; last++)
		{
			int count = last - first + 1;

			weight += Max(files[last].bytes, SMALL_FILE_BYTES);
			heaviest = Max(heaviest, Max(files[last].bytes, SMALL_FILE_BYTES));
			if (weight > rule->max_bytes)
				break;
			if (count >= rule->min_files && weight >= heaviest * rule->growth &&
				(count > best.nfiles || (count == best.nfiles && weight < best.weight)) &&
				keeps_order(files, nfiles, first, last))
				best = (Run){&files[first], count, weight};
		}
	}
	return best;
}

static Run
find_current_run(const TxBucket *bucket, const TxFile *deltas, int count, int max_files)
{
	const TxBase *base = tx_bucket_base(bucket, TX_VERSION_MAX);
	int64 base_bytes = base != NULL ? tx_files_bytes(base->files, base->nfiles) : 0;
	Rule rule = current_rule;
	Run run;

	rule.max_files = max_files;
	rule.max_bytes = Min(rule.max_bytes, Max(base_bytes / MAX_SHARE_OF_BASE, MIN_RESULT_LIMIT));
	run = find_run(deltas, count, &rule);
	if (run.nfiles > 0)
		return run;
	rule = tiny_rule;
	rule.max_files = max_files;
	return find_run(deltas, count, &rule);
}

/* Looks between each two bases, newest first.  What only tags keep is not worth merging. */
static Run
choose_run(const TxSchema *schema, const TxManifest *manifest, int bucket, TxClusterMode mode)
{
	const TxBucket *files = &manifest->buckets[bucket];
	Run run = {0};

	for (int i = files->nbases; i >= 0 && run.nfiles == 0; i--)
	{
		const TxBase *next = i < files->nbases ? &files->bases[i] : NULL;
		const TxFile *deltas;
		int count;
		Rule rule = mode == TX_CLUSTER_ALL ? eager_rule : history_rule;

		if (next != NULL && next->version <= manifest->oldest_version)
			break;
		deltas = tx_decided_deltas(manifest, bucket, i > 0 ? files->bases[i - 1].version : 0,
								   next ? next->version : manifest->flushed_version, &count);
		if (count < 2)
			continue;
		rule.base = next;
		rule.max_files = tx_fan_in(schema, deltas, count);
		run = mode == TX_CLUSTER_TIERED && next == NULL ?
				  find_current_run(files, deltas, count, rule.max_files) :
				  find_run(deltas, count, &rule);
	}
	return run;
}

static void
merge_run(TxTask *task, int bucket, const Run *run)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable clustering", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TxFileSink *sink = tx_filesink_begin(task, TX_FILE_DELTA, bucket, run->files[0].sequence);
	TxEdit edit;

	tx_wait_point("cluster-begin");
	tx_filesink_add_merged(sink, &task->view, run->files, run->nfiles);
	tx_filesink_cut(sink);
	if (sink->nfiles != 1 || sink->files[0].rows != tx_files_rows(run->files, run->nfiles))
		elog(ERROR, "clustering of table \"%s\" would change its records", task->view.schema->name);

	tx_edit_init(&edit);
	tx_edit_add_delta(&edit, &sink->files[0]);
	for (int i = 0; i < run->nfiles; i++)
		tx_edit_drop_delta(&edit, &run->files[i]);
	tx_wait_point("cluster-written");
	tx_task_publish(task, &edit);
	tx_wait_point("cluster-published");

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

int
tx_cluster_candidates(const TxSchema *schema, const TxManifest *manifest, int bucket,
					  TxClusterMode mode)
{
	return choose_run(schema, manifest, bucket, mode).nfiles;
}

bool
tx_cluster_bucket(TxJob *job, int bucket, TxClusterMode mode)
{
	TxTask *task = tx_task_begin(job, TX_TASK_CLUSTER, TX_LOCK_BUCKET(bucket));
	bool merged = false;
	int64 merges_left;

	if (task == NULL)
		return false;

	/* Enough for the files that are there now: writers must not keep the caller forever. */
	merges_left = mode == TX_CLUSTER_ALL ? task->view.manifest->buckets[bucket].ndeltas : 1;
	while (merges_left > 0)
	{
		Run run = choose_run(job->schema, task->view.manifest, bucket, mode);

		if (run.nfiles == 0)
			break;
		merge_run(task, bucket, &run);
		merged = true;
		merges_left -= run.nfiles - 1;
	}
	tx_task_end(task);
	return merged;
}

void
tx_cluster_for_compaction(TxTask *task, int bucket)
{
	TxVersion upto = task->view.manifest->flushed_version;

	for (;;)
	{
		Rule rule = {.min_files = 2, .growth = 1, .max_bytes = PG_INT64_MAX};
		TxBacklog backlog;
		int inputs;
		Run run;

		tx_backlog_of_bucket(task->view.manifest, bucket, &backlog);
		inputs = tx_fan_in(task->view.schema, backlog.deltas, backlog.ndeltas);

		/* Files that are flushed meanwhile are left for the next compaction. */
		while (backlog.ndeltas > 0 && backlog.deltas[backlog.ndeltas - 1].max_version > upto)
			backlog.ndeltas--;
		if (backlog.ndeltas <= inputs)
			break;

		rule.max_files = Min(inputs, backlog.ndeltas - inputs + 1);
		run = find_run(backlog.deltas, backlog.ndeltas, &rule);
		Assert(run.nfiles >= 2);
		merge_run(task, bucket, &run);
	}
	task->view.visibility.upto = upto;
}
