/*
 * analyze.c
 *	  ANALYZE, which thinks in blocks, over a table whose rows are in none.
 *
 * The server samples blocks of the main fork, and all our rows are offered with the first.  Among
 * the members of a partitioned or inheritance tree it divides the sample by their numbers of
 * blocks, so while it does that, and only then, a table reports a size that goes by its rows.
 */
#include "postgres.h"

#include <math.h>

#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_statistic_ext.h"
#include "commands/progress.h"
#include "commands/vacuum.h"
#include "common/pg_prng.h"
#include "miscadmin.h"
#include "optimizer/plancat.h"
#include "utils/backend_status.h"
#include "utils/memutils.h"
#include "utils/sampling.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "access/callbacks.h"
#include "access/scan.h"
#include "txn/table.h"

/* The server keeps 300 rows for each unit of a statistics target; chance must not leave it short.
 */
#define ROWS_PER_TARGET 600

/* How many blocks of each heap member are read to learn how full they are. */
#define DENSITY_BLOCKS 30

/* Sampled rows need TIDs that rise; any number of rows to the block would do. */
#define ROWS_PER_TID_BLOCK 64

/* Of the tree that is being analyzed; zero until that is known. */
static double tree_rows_per_block;

/* The table whose tree ANALYZE is sampling, or InvalidOid.  Only the progress report tells. */
static Oid
sampled_parent(void)
{
	if (MyBEEntry == NULL || MyBEEntry->st_progress_command != PROGRESS_COMMAND_ANALYZE ||
		MyBEEntry->st_progress_param[PROGRESS_ANALYZE_PHASE] !=
			PROGRESS_ANALYZE_PHASE_ACQUIRE_SAMPLE_ROWS_INH)
		return InvalidOid;
	return MyBEEntry->st_progress_command_target;
}

/*
 * The server reports the number of members once it has weighed them.  The memory context tells its
 * own calls from those that it leads to, which want the true size.
 */
static bool
is_being_weighed(void)
{
	return OidIsValid(sampled_parent()) &&
		   MyBEEntry->st_progress_param[PROGRESS_ANALYZE_CHILD_TABLES_TOTAL] == 0 &&
		   strcmp(CurrentMemoryContext->name, "Analyze") == 0;
}

static double
estimate_heap_rows(Relation rel, BlockNumber nblocks)
{
	TupleTableSlot *slot = table_slot_create(rel, NULL);
	BlockSamplerData sampler;
	double rows = 0;

	BlockSampler_Init(&sampler, nblocks, DENSITY_BLOCKS, pg_prng_uint32(&pg_global_prng_state));
	while (BlockSampler_HasMore(&sampler))
	{
		BlockNumber block = BlockSampler_Next(&sampler);
		ItemPointerData first;
		ItemPointerData last;
		TableScanDesc scan;

		ItemPointerSet(&first, block, FirstOffsetNumber);
		ItemPointerSet(&last, block, MaxOffsetNumber);
		scan = table_beginscan_tidrange(rel, GetActiveSnapshot(), &first, &last);
		while (table_scan_getnextslot_tidrange(scan, ForwardScanDirection, slot))
			rows++;
		table_endscan(scan);
	}
	ExecDropSingleTupleTableSlot(slot);
	return sampler.m > 0 ? rows / sampler.m * nblocks : 0;
}

/* Adds what the server will weigh a member by, and the rows that this stands for. */
static void
add_member(Relation rel, double *rows, double *blocks)
{
	if (RELKIND_HAS_TABLE_AM(rel->rd_rel->relkind) && rel->rd_tableam->scan_set_tidrange != NULL)
	{
		BlockNumber nblocks = RelationGetNumberOfBlocks(rel);

		*rows += estimate_heap_rows(rel, nblocks);
		*blocks += nblocks;
	}
	else if (rel->rd_rel->reltuples > 0 && rel->rd_rel->relpages > 0)
	{
		*rows += rel->rd_rel->reltuples;
		*blocks += rel->rd_rel->relpages;
	}
}

/* How many rows a block of the other members holds.  The server has locked them all. */
static double
find_rows_per_block(Oid parent)
{
	double rows = 0;
	double blocks = 0;
	double guess = 1;
	ListCell *cell;

	foreach(cell, find_all_inheritors(parent, AccessShareLock, NULL))
	{
		Relation rel = table_open(lfirst_oid(cell), NoLock);

		if (!tx_is_txtable(rel) && !RELATION_IS_OTHER_TEMP(rel) &&
			rel->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		{
			add_member(rel, &rows, &blocks);

			/* For a foreign table that was never analyzed, as the planner would. */
			if (rows == 0)
				guess = (double) BLCKSZ / (get_rel_data_width(rel, NULL) +
										   MAXALIGN(SizeofHeapTupleHeader) + sizeof(ItemIdData));
		}
		table_close(rel, NoLock);
	}
	return rows > 0 ? rows / blocks : guess;
}

static void
forget_tree(void *arg)
{
	tree_rows_per_block = 0;
}

/* Decodes only keys, and only where there is something to merge. */
static double
count_rows(TxScan *scan)
{
	double rows;

	tx_scan_prepare(scan, RelationGetDescr(scan->base.rs_rd));
	tx_scan_advance(scan, PG_INT64_MAX);
	rows = (double) scan->position;
	tx_scan_restart(scan);
	return rows;
}

static BlockNumber
weigh(Relation rel)
{
	MemoryContext analysis = MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "txtable weighing", ALLOCSET_DEFAULT_SIZES));
	TableScanDesc scan;
	double blocks;

	if (tree_rows_per_block == 0)
	{
		MemoryContextCallback *end = MemoryContextAllocZero(analysis, sizeof(*end));

		end->func = forget_tree;
		MemoryContextRegisterResetCallback(analysis, end);
		tree_rows_per_block = find_rows_per_block(sampled_parent());
	}
	scan = table_beginscan_analyze(rel);
	blocks = ceil(count_rows((TxScan *) scan) / tree_rows_per_block);
	table_endscan(scan);
	MemoryContextDelete(MemoryContextSwitchTo(analysis));
	return (BlockNumber) Min(blocks, MaxBlockNumber);
}

uint64
tx_relation_size(Relation rel, ForkNumber fork)
{
	if (fork == MAIN_FORKNUM && is_being_weighed())
		return (uint64) weigh(rel) * BLCKSZ;
	return table_block_relation_size(rel, fork);
}

/* A target's type and its way to say "default" vary by version: NULL, or negative. */
static int
target_in(HeapTuple tuple, int cache, AttrNumber attno)
{
	bool isnull;
	Datum target = SysCacheGetAttr(cache, tuple, attno, &isnull);

	ReleaseSysCache(tuple);
	return isnull ? 0 : DatumGetInt32(target);
}

static int
highest_column_target(Oid relid)
{
	int highest = 0;
	HeapTuple tuple;

	for (AttrNumber attno = 1; HeapTupleIsValid(
			 tuple = SearchSysCache2(ATTNUM, ObjectIdGetDatum(relid), Int16GetDatum(attno)));
		 attno++)
	{
		int target = target_in(tuple, ATTNUM, Anum_pg_attribute_attstattarget);

		highest = Max(highest, target);
	}
	return highest;
}

/* Of all that the server sizes the sample by: columns, indexes' expressions, statistics objects. */
static int
highest_target(Oid relid)
{
	Relation rel = table_open(relid, NoLock);
	int highest = highest_column_target(relid);
	ListCell *cell;

	foreach(cell, RelationGetIndexList(rel))
	{
		int target = highest_column_target(lfirst_oid(cell));

		highest = Max(highest, target);
	}
	foreach(cell, RelationGetStatExtList(rel))
	{
		HeapTuple tuple = SearchSysCache1(STATEXTOID, ObjectIdGetDatum(lfirst_oid(cell)));
		int target = HeapTupleIsValid(tuple) ?
						 target_in(tuple, STATEXTOID, Anum_pg_statistic_ext_stxstattarget) :
						 0;

		highest = Max(highest, target);
	}
	table_close(rel, NoLock);
	return Max(highest, default_statistics_target);
}

bool
tx_analyze_next_block(TableScanDesc base, TX_ANALYZE_BLOCK_PARAMS)
{
	TxScan *scan = (TxScan *) base;

	if (scan->nblocks == 0)
	{
		MemoryContext caller = MemoryContextSwitchTo(scan->context);
		Oid parent = sampled_parent();
		double wanted;
		double rows;

		scan->nblocks = RelationGetNumberOfBlocks(base->rs_rd);
		wanted = (double) ROWS_PER_TARGET *
				 highest_target(OidIsValid(parent) ? parent : RelationGetRelid(base->rs_rd));
		rows = count_rows(scan);
		scan->sample_rate = wanted / Max(rows, wanted);
		MemoryContextSwitchTo(caller);
	}
	return tx_analyze_has_block();
}

/* How far it is to the next row, if each is picked with this probability. */
static int64
random_gap(double rate)
{
	if (rate >= 1)
		return 1;
	return 1 + (int64) (log(1 - pg_prng_double(&pg_global_prng_state)) / log(1 - rate));
}

bool
tx_analyze_next_tuple(TableScanDesc base, TransactionId oldest_xmin, double *live_rows,
					  double *dead_rows, TupleTableSlot *slot)
{
	TxScan *scan = (TxScan *) base;

	if (!tx_scan_advance(scan, random_gap(scan->sample_rate)))
	{
		/* Core scales the count up from the blocks that it sampled to all of them. */
		*live_rows += (double) scan->position / scan->nblocks;
		ExecClearTuple(slot);
		return false;
	}
	tx_scan_store(scan, slot);
	ItemPointerSet(&slot->tts_tid, (BlockNumber) (scan->position / ROWS_PER_TID_BLOCK),
				   scan->position % ROWS_PER_TID_BLOCK + 1);
	return true;
}
