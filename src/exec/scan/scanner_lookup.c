/*
 * scanner_lookup.c
 *	  Fetches rows by their keys: the conditions' own, those of a short range, or a slice's.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/memutils.h"

#include "access/tid.h"
#include "exec/scan/state.h"
#include "merge/range_keys.h"

/* After a range has proved too long, so many of the next are not tried. */
#define RANGES_AFTER_MISS 4

static void
begin_lookups(TxScanner *scanner)
{
	TxListedKeys *listed = &scanner->listed;
	MemoryContext old = MemoryContextSwitchTo(scanner->scan->ps.state->es_query_cxt);

	if (listed->filter == NULL && scanner->pool != NULL)
	{
		List *clauses = list_concat_copy(scanner->spec.vector_clauses, scanner->spec.batch_clauses);

		listed->filter =
			tx_row_filter_create(scanner->scan, clauses, ExecInitQual(clauses, &scanner->scan->ps));
	}

	/* A range's files were counted when its keys were listed. */
	MemoryContextSwitchTo(scanner->history_context != NULL ? scanner->history_context :
															 CurrentMemoryContext);
	listed->lookup = tx_lookup_begin(scanner->view, scanner->columns, scanner->needs_tids,
									 scanner->spec.lookup ? &scanner->counters.read : NULL);
	tx_lookup_spare_reading(listed->lookup,
							scanner->scan->ps.state->es_plannedstmt->commandType != CMD_DELETE);
	MemoryContextSwitchTo(old);
}

TxLookup *
tx_scanner_lookup(TxScanner *scanner)
{
	if (scanner->listed.lookup == NULL)
		begin_lookups(scanner);
	return scanner->listed.lookup;
}

void
tx_scanner_list_key(TxScanner *scanner)
{
	TxListedKeys *listed = &scanner->listed;

	listed->keys = scanner->range.lower.key;
	listed->count = listed->remaining = 1;
	listed->base_rows.file = NULL;
	listed->tested = false;
}

/* Switches to empty memory for the keys, and returns the caller's context. */
static MemoryContext
begin_list(TxScanner *scanner)
{
	TxListedKeys *listed = &scanner->listed;

	if (listed->context == NULL)
		listed->context = AllocSetContextCreate(scanner->scan->ps.state->es_query_cxt,
												"txtable range keys", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(listed->context);
	listed->base_rows.file = NULL;
	return MemoryContextSwitchTo(listed->context);
}

/* The keys may point into the batch: the reader does not move until they are all looked up. */
void
tx_scanner_list_slice(TxScanner *scanner, const TxSlice *slice)
{
	TxListedKeys *listed = &scanner->listed;
	const TxKeyDesc *desc = &scanner->schema->key;
	MemoryContext old = begin_list(scanner);
	Datum *keys = palloc(sizeof(Datum) * desc->ncolumns * slice->count);

	for (int column = 0; column < desc->ncolumns; column++)
	{
		const TxVector *vector = tx_batch_column(slice->batch, desc->columns[column].attno);

		for (int i = 0; i < slice->count; i++)
			keys[i * desc->ncolumns + column] = tx_vector_datum(vector, tx_slice_row(slice, i));
	}
	MemoryContextSwitchTo(old);
	listed->keys = keys;
	listed->count = listed->remaining = slice->count;
	listed->tested = true;
}

bool
tx_scanner_list_range(TxScanner *scanner)
{
	TxListedKeys *listed = &scanner->listed;
	const TxReadSpec *spec = &scanner->read_spec;
	MemoryContext old;
	Datum *keys = NULL;

	if (!listed->may_list_ranges || scanner->spec.long_ranges || spec->lower.ncolumns == 0 ||
		spec->upper.ncolumns == 0 || spec->lower.seam || spec->upper.seam)
		return false;
	if (listed->ranges_to_skip > 0)
	{
		listed->ranges_to_skip--;
		return false;
	}

	old = begin_list(scanner);
	listed->count =
		tx_range_keys(scanner->view, tx_scanner_lookup(scanner), spec, &keys, &listed->base_rows);
	MemoryContextSwitchTo(old);

	listed->keys = keys;
	listed->remaining = Max(listed->count, 0);
	listed->tested = false;
	listed->ranges_to_skip = listed->count < 0 ? RANGES_AFTER_MISS : 0;
	return listed->count >= 0;
}

const TxRow *
tx_scanner_next_listed(TxScanner *scanner, TxOrigin *origin)
{
	TxListedKeys *listed = &scanner->listed;

	while (listed->remaining > 0)
	{
		int index =
			scanner->spec.backward ? listed->remaining - 1 : listed->count - listed->remaining;
		const Datum *key = listed->keys + index * scanner->schema->key.ncolumns;
		const TxRow *row;

		listed->remaining--;
		if (!listed->tested && !tx_key_ranges_allow(scanner->ranges, key))
			continue;
		if (listed->base_rows.file != NULL)
			row = tx_lookup_base_row(listed->lookup, key, &listed->base_rows, index, origin);
		else
			row = tx_lookup_row(tx_scanner_lookup(scanner), key, origin);
		if (row == NULL)
			continue;
		scanner->ordered.before_first_row = false;
		if (scanner->needs_tids &&
			scanner->scan->ps.state->es_plannedstmt->commandType == CMD_DELETE)
			tx_tid_offer_key(scanner->view, origin, key);
		if (listed->tested)
			return row;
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
