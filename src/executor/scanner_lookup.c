/*
 * scanner_lookup.c
 *	  Fetches rows by their keys: those that the conditions give, or those found in a short range.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/memutils.h"

#include "executor/scan_state.h"
#include "merge/range_keys.h"

/* After a range has proved too long, so many of the next are not tried. */
#define RANGES_AFTER_MISS 4

void
tx_scanner_list_key(TxScanner *scanner)
{
	TxListedKeys *listed = &scanner->listed;

	listed->keys = scanner->range.lower.key;
	listed->count = listed->remaining = 1;
}

bool
tx_scanner_list_range(TxScanner *scanner)
{
	TxListedKeys *listed = &scanner->listed;
	const TxReadSpec *spec = &scanner->read_spec;
	MemoryContext old;
	Datum *keys = NULL;

	if (!listed->may_list_ranges || spec->lower.ncolumns == 0 || spec->upper.ncolumns == 0 ||
		spec->lower.seam || spec->upper.seam)
		return false;
	if (listed->ranges_to_skip > 0)
	{
		listed->ranges_to_skip--;
		return false;
	}

	if (listed->context == NULL)
		listed->context = AllocSetContextCreate(scanner->scan->ps.state->es_query_cxt,
												"txtable range keys", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(listed->context);
	old = MemoryContextSwitchTo(listed->context);
	listed->count = tx_range_keys(scanner->view, spec, &keys);
	MemoryContextSwitchTo(old);

	listed->keys = keys;
	listed->remaining = Max(listed->count, 0);
	listed->ranges_to_skip = listed->count < 0 ? RANGES_AFTER_MISS : 0;
	return listed->count >= 0;
}

static void
begin_lookups(TxScanner *scanner)
{
	TxListedKeys *listed = &scanner->listed;
	MemoryContext old = MemoryContextSwitchTo(scanner->scan->ps.state->es_query_cxt);

	if (listed->filter == NULL && (scanner->vector_filter != NULL || scanner->batch_filters != NIL))
	{
		List *clauses = list_concat_copy(scanner->spec.vector_clauses, scanner->spec.batch_clauses);

		listed->filter = tx_row_filter_create(scanner->scan, clauses,
											  ExecInitQual(clauses, &scanner->scan->ps), false);
	}

	/* A range's files were counted when its keys were listed. */
	MemoryContextSwitchTo(scanner->history_context != NULL ? scanner->history_context :
															 CurrentMemoryContext);
	listed->lookup = tx_lookup_begin(scanner->view, scanner->columns, scanner->needs_tids,
									 scanner->spec.lookup ? &scanner->counters.read : NULL);
	MemoryContextSwitchTo(old);
}

const TxRow *
tx_scanner_next_listed(TxScanner *scanner, TxOrigin *origin)
{
	TxListedKeys *listed = &scanner->listed;

	while (listed->remaining > 0)
	{
		int index =
			scanner->spec.backward ? listed->remaining - 1 : listed->count - listed->remaining;
		const TxRow *row;

		if (listed->lookup == NULL)
			begin_lookups(scanner);
		listed->remaining--;
		row = tx_lookup_row(listed->lookup, listed->keys + index * scanner->schema->key.ncolumns,
							origin);
		if (row == NULL)
			continue;
		scanner->rows_read++;
		if (listed->filter == NULL ||
			tx_row_filter_test(listed->filter, scanner->view, row, origin))
			return row;
		if (scanner->vector_filter != NULL)
			scanner->counters.removed_by_vector++;
		else
			scanner->counters.removed_by_batch++;
	}
	return NULL;
}
