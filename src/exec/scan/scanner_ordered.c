/*
 * scanner_ordered.c
 *	  Starts a read in key order cheaply: past the deleted keys, and key by key if few are wanted.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "exec/scan/state.h"
#include "merge/gaps.h"
#include "merge/range_keys.h"

#define STEP_GROWTH 4

/* After single keys have proved too few, so many of the next reads go straight to a reader. */
#define READS_AFTER_MISS 4

/* The rest of the read is then watched for deleted keys before its next row. */
static bool
skip_gap(TxScanner *scanner)
{
	TxOrderedStart *start = &scanner->ordered;
	MemoryContext caller = MemoryContextSwitchTo(start->context);
	bool found;

	start->whole = scanner->read_spec;
	start->deleted_before = scanner->counters.read.keys_deleted;
	start->before_first_row = true;
	found = tx_gap_skip(scanner->view, &scanner->read_spec);
	MemoryContextSwitchTo(caller);
	return found;
}

void
tx_scanner_start_in_order(TxScanner *scanner)
{
	TxOrderedStart *start = &scanner->ordered;

	if (start->context == NULL)
		start->context = AllocSetContextCreate(scanner->scan->ps.state->es_query_cxt,
											   "txtable ordered start", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(start->context);
	start->step = start->reads_to_skip > 0 ? 0 : scanner->spec.rows_wanted;
	start->reads_to_skip -= start->reads_to_skip > 0;
	skip_gap(scanner);
}

void
tx_scanner_reach_first_row(TxScanner *scanner)
{
	TxOrderedStart *start = &scanner->ordered;

	start->before_first_row = false;
	if (scanner->counters.read.keys_deleted - start->deleted_before >= TX_GAP_MIN_KEYS)
	{
		MemoryContext caller = MemoryContextSwitchTo(start->context);

		tx_gap_start(scanner->view, &start->whole);
		MemoryContextSwitchTo(caller);
	}
}

bool
tx_scanner_list_first_keys(TxScanner *scanner)
{
	TxOrderedStart *start = &scanner->ordered;
	TxListedKeys *listed = &scanner->listed;
	TxReadSpec *spec = &scanner->read_spec;
	int ncolumns = scanner->schema->key.ncolumns;
	MemoryContext caller;
	Datum *keys;

	/* A queue's head may be held up by a slow job, and then the deleted keys come after it. */
	if (start->goes_on && start->step > TX_SHORT_RANGE_RECORDS && !start->before_first_row &&
		skip_gap(scanner))
		start->step = scanner->spec.rows_wanted;
	start->goes_on = false;
	if (start->step > TX_SHORT_RANGE_RECORDS)
		start->reads_to_skip = READS_AFTER_MISS;
	if (!listed->may_list_ranges || start->step == 0 || start->step > TX_SHORT_RANGE_RECORDS)
		return false;

	caller = MemoryContextSwitchTo(start->context);
	listed->count = tx_first_keys(scanner->view, tx_scanner_lookup(scanner), spec, start->step,
								  &keys, &start->goes_on);
	MemoryContextSwitchTo(caller);
	listed->keys = keys;
	listed->base_rows.file = NULL;
	listed->remaining = listed->count;
	listed->tested = false;
	if (start->goes_on)
		*tx_starting_bound(spec) = (TxKeyBound){
			ncolumns, false, keys + (spec->backward ? 0 : listed->count - 1) * ncolumns};
	start->step *= STEP_GROWTH;
	return true;
}
