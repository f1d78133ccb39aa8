/*
 * sample.c
 *	  TABLESAMPLE, which thinks in blocks, over a table that has none.
 */
#include "postgres.h"

#include "access/tsmapi.h"
#include "nodes/execnodes.h"
#include "pgstat.h"

#include "access/callbacks.h"
#include "access/scan.h"
#include "history/time_travel.h"

#define ROWS_PER_SAMPLE_BLOCK 64

static void
start_sampling(TxScan *scan, SampleScanState *state)
{
	TxView *view = tx_time_travel_sample_view(state);

	scan->sampling = true;
	scan->whole_view = view != NULL;
	scan->block = InvalidBlockNumber;
	if (view != NULL)
		scan->view = view;
	tx_scan_prepare(scan, RelationGetDescr(scan->base.rs_rd));
	if (view == NULL)
	{
		/* Counting decodes nothing where there is nothing to merge. */
		tx_scan_advance(scan, PG_INT64_MAX);
		scan->nblocks =
			(BlockNumber) ((scan->position + ROWS_PER_SAMPLE_BLOCK - 1) / ROWS_PER_SAMPLE_BLOCK);
		scan->nrows = scan->position;
		tx_scan_restart(scan);
	}
}

/* A block is so many consecutive rows. */
bool
tx_sample_next_block(TableScanDesc base, SampleScanState *state)
{
	TxScan *scan = (TxScan *) base;

	if (!scan->sampling)
		start_sampling(scan, state);
	if (scan->whole_view)
		return !scan->finished;
	if (scan->nblocks == 0)
		return false;
	if (state->tsmroutine->NextSampleBlock != NULL)
		scan->block = state->tsmroutine->NextSampleBlock(state, scan->nblocks);
	else
		scan->block++;
	return scan->block < scan->nblocks;
}

static bool
move_to_next_sample(TxScan *scan, SampleScanState *state)
{
	int64 before = (int64) scan->block * ROWS_PER_SAMPLE_BLOCK;
	OffsetNumber offset = state->tsmroutine->NextSampleTuple(
		state, scan->block, (OffsetNumber) Min(scan->nrows - before, ROWS_PER_SAMPLE_BLOCK));

	if (offset == InvalidOffsetNumber)
		return false;
	if (before + offset < scan->position)
		tx_scan_restart(scan);
	return tx_scan_advance(scan, before + offset - scan->position);
}

bool
tx_sample_next_tuple(TableScanDesc base, SampleScanState *state, TupleTableSlot *slot)
{
	TxScan *scan = (TxScan *) base;

	if (!(scan->whole_view ? tx_scan_advance(scan, 1) : move_to_next_sample(scan, state)))
	{
		ExecClearTuple(slot);
		return false;
	}
	tx_scan_store(scan, slot);
	pgstat_count_heap_getnext(base->rs_rd);
	return true;
}
