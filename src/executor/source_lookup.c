/*
 * source_lookup.c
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
tx_source_list_key(TxSource *source)
{
	TxListedKeys *listed = &source->listed;

	listed->keys = source->range.lower.key;
	listed->count = listed->remaining = 1;
}

bool
tx_source_list_range(TxSource *source)
{
	TxListedKeys *listed = &source->listed;
	const TxReadSpec *spec = &source->read_spec;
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
		listed->context = AllocSetContextCreate(source->scan->ps.state->es_query_cxt,
												"txtable range keys", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(listed->context);
	old = MemoryContextSwitchTo(listed->context);
	listed->count = tx_range_keys(source->view, spec, &keys);
	MemoryContextSwitchTo(old);

	listed->keys = keys;
	listed->remaining = Max(listed->count, 0);
	listed->ranges_to_skip = listed->count < 0 ? RANGES_AFTER_MISS : 0;
	return listed->count >= 0;
}

static void
begin_lookups(TxSource *source)
{
	TxListedKeys *listed = &source->listed;
	MemoryContext old = MemoryContextSwitchTo(source->scan->ps.state->es_query_cxt);

	if (listed->filter == NULL && (source->vector_filter != NULL || source->batch_filters != NIL))
	{
		List *clauses = list_concat_copy(source->spec.vector_clauses, source->spec.batch_clauses);

		listed->filter = tx_row_filter_create(source->scan, clauses,
											  ExecInitQual(clauses, &source->scan->ps), false);
	}

	/* A range's files were counted when its keys were listed. */
	MemoryContextSwitchTo(source->history_context != NULL ? source->history_context :
															CurrentMemoryContext);
	listed->lookup = tx_lookup_begin(source->view, source->columns, source->needs_tids,
									 source->spec.lookup ? &source->counters.read : NULL);
	MemoryContextSwitchTo(old);
}

const TxRow *
tx_source_next_listed(TxSource *source, TxOrigin *origin)
{
	TxListedKeys *listed = &source->listed;

	while (listed->remaining > 0)
	{
		int index =
			source->spec.backward ? listed->remaining - 1 : listed->count - listed->remaining;
		const TxRow *row;

		if (listed->lookup == NULL)
			begin_lookups(source);
		listed->remaining--;
		row = tx_lookup_row(listed->lookup, listed->keys + index * source->schema->key.ncolumns,
							origin);
		if (row == NULL)
			continue;
		source->rows_read++;
		if (listed->filter == NULL || tx_row_filter_test(listed->filter, source->view, row, origin))
			return row;
		if (source->vector_filter != NULL)
			source->counters.removed_by_vector++;
		else
			source->counters.removed_by_batch++;
	}
	return NULL;
}
