/*
 * source.c
 *	  Walks a scan's parts, key ranges and buckets, and filters what the readers return.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "executor/hash_filter.h"
#include "executor/hash_links.h"
#include "executor/scan_state.h"
#include "executor/slot_loader.h"
#include "txn/snapshot.h"

static void
init_filters(TxSource *source)
{
	PlanState *node = &source->scan->ps;
	ListCell *cell;

	if (source->spec.vector_clauses != NIL)
		source->vector_filter = tx_vector_filter_create(source->spec.vector_clauses, source->schema,
														node, source->operand_context);
	foreach(cell, source->spec.batch_clauses)
	{
		List *clause = list_make1(lfirst(cell));

		source->batch_filters =
			lappend(source->batch_filters,
					tx_row_filter_create(source->scan, clause, ExecInitQual(clause, node), true));
	}
}

static void
init_history(TxSource *source)
{
	ListCell *cell;

	source->history_context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable history", ALLOCSET_DEFAULT_SIZES);
	source->history_operands = palloc(sizeof(TxOperand) * TX_TIME_TRAVEL_MAX_ARGS);
	foreach(cell, source->spec.history_args)
		tx_operand_init(&source->history_operands[foreach_current_index(cell)], lfirst(cell),
						sizeof(int64), true, &source->scan->ps);
	source->read_declared = true;
}

void
tx_source_begin(TxSource *source, ScanState *scan)
{
	Plan *plan = scan->ps.plan;
	TxScanSpec *spec = &source->spec;
	List *reading;

	source->scan = scan;
	source->rel = scan->ss_currentRelation;
	source->schema = tx_table(source->rel)->schema;
	source->restriction.bucket = TX_ALL_BUCKETS;
	source->operand_context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable operands", ALLOCSET_SMALL_SIZES);
	scan->ss_ScanTupleSlot->tts_tableOid = RelationGetRelid(source->rel);

	tx_scan_spec_load(spec, (CustomScan *) plan);
	reading = list_make4(plan->targetlist, plan->qual, spec->vector_clauses, spec->batch_clauses);
	source->columns =
		tx_columns_read((Node *) reading, RelationGetDescr(source->rel), &source->needs_tids);
	source->ranges = tx_key_ranges_create(spec, &source->schema->key, &scan->ps);
	init_filters(source);
	if (OidIsValid(spec->history_method))
		init_history(source);
	if (!spec->lookup && plan->plan_rows > TX_GROUP_ROWS)
		tx_hash_links_wanted();
	tx_parallel_begin(source);
}

static void
open_historical_view(TxSource *source)
{
	Datum args[TX_TIME_TRAVEL_MAX_ARGS] = {0};
	bool isnull[TX_TIME_TRAVEL_MAX_ARGS] = {0};
	bool same = source->view != NULL;

	for (int i = 0; i < list_length(source->spec.history_args); i++)
	{
		isnull[i] = !tx_operand_evaluate(&source->history_operands[i], &args[i]);
		same &= !isnull[i] && args[i] == source->history_args[i];
	}
	if (same)
		return;

	source->view = NULL;
	source->listed.lookup = NULL;
	MemoryContextReset(source->history_context);
	MemoryContextSwitchTo(source->history_context);
	source->view = tx_time_travel_view(source->rel, source->scan->ps.state->es_snapshot,
									   source->spec.history_method, args, isnull);
	memcpy(source->history_args, args, sizeof(args));
}

/* Evaluates the operands and opens the view, if that has not been done. */
static void
prepare(TxSource *source)
{
	EState *estate = source->scan->ps.state;
	MemoryContext old;

	if (source->evaluated)
		return;
	MemoryContextReset(source->operand_context);
	if (source->vector_filter != NULL)
		tx_vector_filter_reset(source->vector_filter);

	old = MemoryContextSwitchTo(source->operand_context);
	tx_key_ranges_evaluate(source->ranges);
	if (source->history_context != NULL)
		open_historical_view(source);
	else if (source->view == NULL)
	{
		MemoryContextSwitchTo(estate->es_query_cxt);
		source->view = tx_view_of_snapshot(source->rel, estate->es_snapshot);
	}
	MemoryContextSwitchTo(old);
	source->evaluated = true;
}

TxView *
tx_source_view(TxSource *source)
{
	prepare(source);
	return source->view;
}

bool
tx_source_needs_bucket(TxSource *source, int bucket)
{
	prepare(source);
	return tx_key_ranges_need_bucket(source->ranges, bucket);
}

/* A bucket that is cut into several parts counts with its first. */
static void
count_buckets(TxSource *source, const TxPart *part)
{
	int total = 1;
	int needed;

	if (part->lower.ncolumns > 0)
		return;
	if (part->bucket == TX_ALL_BUCKETS)
	{
		total = source->schema->key.nbuckets;
		needed = tx_key_ranges_count_buckets(source->ranges);
	}
	else
		needed = tx_key_ranges_need_bucket(source->ranges, part->bucket);
	source->counters.buckets_read += needed;
	source->counters.buckets_skipped += total - needed;
}

static bool
next_part(TxSource *source)
{
	bool first = !source->started;

	prepare(source);
	source->started = true;
	source->passes += first;
	if (tx_parallel_divides(source))
		return tx_parallel_next_part(source, &source->part);
	source->part = source->restriction;
	return first;
}

/* Moves source->range on, and declares that it is read. */
static bool
next_range(TxSource *source)
{
	Snapshot snapshot = source->scan->ps.state->es_snapshot;

	while (!source->in_part || !tx_key_ranges_next(source->ranges, &source->part, &source->range))
	{
		source->in_part = false;
		if (!next_part(source))
			return false;
		if (source->scan->ps.instrument != NULL)
			count_buckets(source, &source->part);
		tx_key_ranges_rewind(source->ranges);
		source->in_part = source->part.bucket == TX_ALL_BUCKETS ||
						  tx_key_ranges_need_bucket(source->ranges, source->part.bucket);
	}

	source->counters.lookups += source->spec.lookup;
	if (source->read_declared)
		return true;
	if (source->spec.lookup)
		tx_declare_key_read(source->rel, snapshot, source->range.lower.key);
	else
	{
		tx_declare_table_read(source->rel, snapshot);
		source->read_declared = true;
	}
	return true;
}

/* The next bucket to read source->range in, which may be all of them at once. */
static bool
next_bucket(TxSource *source, int *bucket)
{
	const TxKeyDesc *key = &source->schema->key;

	for (;;)
	{
		while (source->in_part && source->next_bucket < key->nbuckets)
		{
			*bucket = source->next_bucket++;
			if (tx_key_ranges_need_bucket(source->ranges, *bucket))
				return true;
		}
		if (!next_range(source))
			return false;

		*bucket = source->range.bucket;
		source->next_bucket = key->nbuckets;
		if (source->spec.lookup)
			*bucket = tx_key_bucket(key, source->range.lower.key);
		if (*bucket != TX_ALL_BUCKETS || source->spec.ordered ||
			tx_key_ranges_count_buckets(source->ranges) == key->nbuckets)
			return true;
		source->next_bucket = 0;
	}
}

/* Moves on to the next range and bucket, and describes them in read_spec. */
static bool
next_read(TxSource *source)
{
	int bucket;

	if (!next_bucket(source, &bucket))
		return false;
	source->read_spec = (TxReadSpec){
		.bucket = bucket,
		.lower = source->range.lower,
		.upper = source->range.upper,
		.ordered = source->spec.ordered,
		.backward = source->spec.backward,
		.columns = source->columns,
		.all_columns = source->needs_tids,
		.skip_group = source->vector_filter != NULL ? tx_vector_filter_skips_group : NULL,
		.skip_arg = source->vector_filter,
		.stats = &source->counters.read,
	};
	return true;
}

static void
open_reader(TxSource *source)
{
	MemoryContext old = MemoryContextSwitchTo(source->scan->ps.state->es_query_cxt);

	source->reader = tx_reader_begin(source->view, &source->read_spec);
	MemoryContextSwitchTo(old);
}

static void
close_reader(TxSource *source)
{
	if (source->reader != NULL)
		tx_reader_end(source->reader);
	source->reader = NULL;
}

static bool
filter_slice(TxSource *source, TxSlice *slice)
{
	int before = slice->count;
	ListCell *cell;

	source->rows_read += slice->count;
	if (source->vector_filter != NULL)
	{
		tx_vector_filter_apply(source->vector_filter, slice);
		source->counters.removed_by_vector += before - slice->count;
		before = slice->count;
	}
	foreach(cell, source->hash_filters)
		if (slice->count == 0 || !tx_hash_filter_apply(lfirst(cell), slice))
			break;
	source->counters.removed_by_hash += before - slice->count;
	before = slice->count;
	foreach(cell, source->batch_filters)
		if (slice->count == 0 || !tx_row_filter_apply(lfirst(cell), source->view, slice))
			break;
	source->counters.removed_by_batch += before - slice->count;
	return slice->count > 0;
}

/* The open reader's next slice with rows that pass; at its end, it is closed. */
static bool
read_slice(TxSource *source, TxSlice *slice)
{
	while (source->reader != NULL && tx_reader_next(source->reader, slice))
	{
		CHECK_FOR_INTERRUPTS();
		if (filter_slice(source, slice))
			return true;
	}
	close_reader(source);
	return false;
}

bool
tx_source_read(TxSource *source, TxSlice *slice)
{
	while (!read_slice(source, slice))
	{
		if (!next_read(source))
			return false;
		open_reader(source);
	}
	return true;
}

bool
tx_source_step(TxSource *source, TxSlice *slice, const TxRow **row, TxOrigin *origin)
{
	for (;;)
	{
		if ((*row = tx_source_next_listed(source, origin)) != NULL || read_slice(source, slice))
			return true;
		if (source->spec.lookup)
		{
			if (!next_range(source))
				return false;
			tx_source_list_key(source);
		}
		else if (!next_read(source))
			return false;
		else if (!tx_source_list_range(source))
			open_reader(source);
	}
}

bool
tx_source_fetch(TxSource *source, TxSlice *slice)
{
	PlanState *node = &source->scan->ps;

	if (node->qual == NULL)
		return tx_source_read(source, slice);

	if (source->qual_filter == NULL)
	{
		MemoryContext old = MemoryContextSwitchTo(node->state->es_query_cxt);

		source->qual_filter =
			tx_row_filter_create(source->scan, node->plan->qual, node->qual, false);
		MemoryContextSwitchTo(old);
	}
	while (tx_source_read(source, slice))
	{
		int before = slice->count;

		tx_row_filter_apply(source->qual_filter, source->view, slice);
		InstrCountFiltered1(node, before - slice->count);
		if (slice->count > 0)
			return true;
	}
	return false;
}

bool
tx_source_next(TxSource *source, TxSlice *slice)
{
	PlanState *node = &source->scan->ps;
	bool found;

	if (node->chgParam != NULL)
		ExecReScan(node);
	if (node->instrument != NULL)
		InstrStartNode(node->instrument);
	found = tx_source_fetch(source, slice);
	if (node->instrument != NULL)
		InstrStopNode(node->instrument, found ? slice->count : 0);
	return found;
}

void
tx_source_rescan(TxSource *source, bool parameters_changed)
{
	ListCell *cell;

	foreach(cell, source->hash_filters)
		tx_hash_filter_reset(lfirst(cell));
	close_reader(source);
	source->listed.remaining = 0;
	source->started = false;
	source->in_part = false;
	source->next_bucket = TX_MAX_BUCKETS;
	if (parameters_changed)
		source->evaluated = false;
}

void
tx_source_restrict(TxSource *source, const TxPart *part)
{
	tx_scan_forget_position(source->scan);
	tx_source_rescan(source, false);
	source->restriction = *part;
}

void
tx_source_end(TxSource *source)
{
	close_reader(source);
	tx_source_report_usage(source);
}
