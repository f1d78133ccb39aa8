/*
 * scanner.c
 *	  Walks a scan's parts, key ranges and buckets, and filters what the readers return.
 */
#include "postgres.h"

#include "access/genam.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "exec/scan/sieves.h"
#include "exec/scan/slot_loader.h"
#include "exec/scan/state.h"
#include "history/as_of.h"
#include "merge/unread.h"
#include "txn/snapshot.h"
#include "txn/writeset.h"

static void
init_frame(TxScanner *scanner)
{
	tx_frame_init_stored(&scanner->frame, scanner->schema->desc->natts);
}

void
tx_scanner_init_filtering(TxScanner *scanner)
{
	if (scanner->filter_context != NULL)
		return;
	init_frame(scanner);
	scanner->filter_context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable filter", ALLOCSET_DEFAULT_SIZES);
	scanner->passing = palloc(TX_GROUP_ROWS * sizeof(uint16));
}

static void
init_filters(TxScanner *scanner)
{
	const TxScanSpec *spec = &scanner->spec;

	if (spec->vector_clauses == NIL && spec->batch_clauses == NIL)
		return;
	tx_scanner_init_filtering(scanner);
	scanner->pool = tx_expr_pool_create(&scanner->scan->ps, scanner->schema);
	if (spec->vector_clauses != NIL)
	{
		scanner->vector_filter = tx_expr_compile_qual(scanner->pool, spec->vector_clauses);
		scanner->sieves = tx_sieves_of_qual(scanner->vector_filter, scanner->filter_context);
	}
	scanner->judged_columns = tx_columns_read((Node *) spec->vector_clauses,
											  RelationGetDescr(scanner->rel), &(bool){false});
	if (spec->batch_clauses != NIL)
		scanner->batch_filter = tx_expr_compile_qual(scanner->pool, spec->batch_clauses);
	scanner->tested_columns =
		tx_columns_read((Node *) list_make2(spec->vector_clauses, spec->batch_clauses),
						scanner->schema->desc, &scanner->tests_tids);
}

static bool
skips_group(void *arg, TxFileReader *file, int group)
{
	TxScanner *scanner = arg;
	MemoryContext old;
	bool skip;

	if (scanner->sort_bound != NULL && tx_sort_bound_rules_out(scanner->sort_bound, file, group))
		return true;
	if (tx_filters_rule_out(scanner->join_filters, file, group))
		return true;
	if (scanner->vector_filter == NULL)
		return false;
	old = MemoryContextSwitchTo(scanner->filter_context);
	skip = tx_expr_rules_out(scanner->vector_filter, file, group);
	MemoryContextSwitchTo(old);
	MemoryContextReset(scanner->filter_context);
	return skip;
}

static uint64
rank_group(void *arg, TxFileReader *file, int group)
{
	return tx_sort_bound_rank(((TxScanner *) arg)->sort_bound, file, group);
}

/* Narrows the slice, and returns how many rows that removed. */
static int
apply_filter(TxScanner *scanner, TxExpr *filter, TxSlice *slice)
{
	MemoryContext old;
	int before = slice->count;

	if (filter == NULL || before == 0)
		return 0;
	old = MemoryContextSwitchTo(scanner->filter_context);
	tx_frame_fill_from_slice(&scanner->frame, slice);
	slice->count =
		tx_expr_filter(filter, &scanner->frame, scanner->passing) ? scanner->frame.live.count : 0;
	slice->rows = scanner->frame.live.rows;
	MemoryContextSwitchTo(old);
	MemoryContextReset(scanner->filter_context);
	return before - slice->count;
}

static void
init_history(TxScanner *scanner)
{
	ListCell *cell;

	scanner->history_context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable history", ALLOCSET_DEFAULT_SIZES);
	scanner->history_operands = palloc(sizeof(TxOperand) * TX_TIME_TRAVEL_MAX_ARGS);
	foreach(cell, scanner->spec.history_args)
		tx_operand_init(&scanner->history_operands[foreach_current_index(cell)], lfirst(cell),
						sizeof(int64), true, &scanner->scan->ps);
	scanner->read_declared = true;
}

void
tx_scanner_begin_reading(TxScanner *scanner, ScanState *scan, Relation table)
{
	scanner->scan = scan;
	scanner->rel = scanner->table = table;
	if (OidIsValid(scanner->spec.index))
	{
		const RangeTblEntry *rte =
			exec_rt_fetch(((Scan *) scan->ps.plan)->scanrelid, scan->ps.state);

		scanner->rel = index_open(scanner->spec.index, rte->rellockmode);
		tx_scanner_ready_tree(scanner);
	}
	scanner->schema = tx_table(scanner->rel)->schema;
	scanner->restriction.bucket = TX_ALL_BUCKETS;
	scanner->operand_context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable operands", ALLOCSET_SMALL_SIZES);
	scanner->ranges = tx_key_ranges_create(&scanner->spec, &scanner->schema->key, &scan->ps);
}

void
tx_scanner_begin(TxScanner *scanner, ScanState *scan)
{
	Plan *plan = scan->ps.plan;
	TxScanSpec *spec = &scanner->spec;
	List *reading;

	tx_scan_spec_load(spec, (CustomScan *) plan);
	tx_scanner_begin_reading(scanner, scan, scan->ss_currentRelation);
	scan->ss_ScanTupleSlot->tts_tableOid = RelationGetRelid(scanner->table);
	reading = list_make4(plan->targetlist, plan->qual, spec->vector_clauses, spec->batch_clauses);
	scanner->columns =
		tx_columns_read((Node *) reading, scanner->schema->desc, &scanner->needs_tids);
	init_filters(scanner);
	if (OidIsValid(spec->history_method))
		init_history(scanner);
	if (spec->arms != NIL)
		tx_scanner_begin_arms(scanner);
	tx_parallel_begin(scanner);
}

static void
use_view(TxScanner *scanner, TxView *view)
{
	scanner->view = tx_view_metered(view, &scanner->meter, &scanner->metered_view);
}

static void
open_historical_view(TxScanner *scanner)
{
	Datum args[TX_TIME_TRAVEL_MAX_ARGS] = {0};
	bool isnull[TX_TIME_TRAVEL_MAX_ARGS] = {0};
	bool same = scanner->view != NULL;

	for (int i = 0; i < list_length(scanner->spec.history_args); i++)
	{
		isnull[i] = !tx_operand_evaluate(&scanner->history_operands[i], &args[i]);
		same &= !isnull[i] && args[i] == scanner->history_args[i];
	}
	if (same)
		return;

	scanner->view = NULL;
	scanner->listed.lookup = NULL;
	MemoryContextReset(scanner->history_context);
	MemoryContextSwitchTo(scanner->history_context);
	use_view(scanner, tx_time_travel_view(scanner->rel, scanner->scan->ps.state->es_snapshot,
										  scanner->spec.history_method, args, isnull));
	memcpy(scanner->history_args, args, sizeof(args));
}

/* Evaluates the operands and opens the view, if that has not been done. */
static void
prepare(TxScanner *scanner)
{
	EState *estate = scanner->scan->ps.state;
	MemoryContext old;

	if (scanner->evaluated)
		return;
	MemoryContextReset(scanner->operand_context);
	if (scanner->pool != NULL)
		tx_expr_pool_forget(scanner->pool);

	old = MemoryContextSwitchTo(scanner->operand_context);
	tx_key_ranges_evaluate(scanner->ranges);
	if (scanner->history_context != NULL)
		open_historical_view(scanner);
	else if (scanner->view == NULL)
	{
		MemoryContextSwitchTo(estate->es_query_cxt);
		if (scanner->spec.key_conditions == NIL && !scanner->spec.ordered)
			tx_write_set_expect_scan(scanner->rel);
		if (scanner->rel != scanner->table)
			use_view(scanner, tx_scanner_open_tree(scanner));
		else
			use_view(scanner, tx_view_for_query(scanner->rel, estate->es_snapshot));
	}
	MemoryContextSwitchTo(old);
	scanner->evaluated = true;
}

TxView *
tx_scanner_view(TxScanner *scanner)
{
	prepare(scanner);
	return scanner->view;
}

bool
tx_scanner_has_arms(TxScanner *scanner)
{
	if (scanner->rel != scanner->table && scanner->arms == NULL)
	{
		prepare(scanner);
		if (scanner->tests_entries || scanner->needs_tids)
			tx_scanner_begin_arms(scanner);
	}
	return scanner->arms != NULL;
}

bool
tx_scanner_needs_bucket(TxScanner *scanner, int bucket)
{
	prepare(scanner);
	return tx_key_ranges_need_bucket(scanner->ranges, bucket);
}

List *
tx_scanner_split(TxScanner *scanner, int bucket, int nparts)
{
	TxReadSpec spec = {.bucket = bucket, .skip_group = skips_group, .skip_arg = scanner};
	bool one_range = true;
	TxPart range;
	ListCell *cell;

	prepare(scanner);
	foreach(cell, scanner->spec.key_conditions)
		one_range &= !((const TxKeyCondition *) lfirst(cell))->is_array;
	tx_key_ranges_rewind(scanner->ranges);
	if (one_range && tx_key_ranges_next(scanner->ranges, scanner->view, &(TxPart){bucket}, &range))
	{
		spec.lower = range.lower;
		spec.upper = range.upper;
	}
	return tx_reader_split(scanner->view, &spec, nparts);
}

/* A bucket that is cut into several parts counts with its first. */
static void
count_buckets(TxScanner *scanner, const TxPart *part)
{
	int total = 1;
	int needed;

	if (part->lower.ncolumns > 0)
		return;
	if (part->bucket == TX_ALL_BUCKETS)
	{
		total = scanner->schema->key.nbuckets;
		needed = tx_key_ranges_count_buckets(scanner->ranges);
	}
	else
		needed = tx_key_ranges_need_bucket(scanner->ranges, part->bucket);
	scanner->counters.buckets_read += needed;
	scanner->counters.buckets_skipped += total - needed;
}

static bool
next_part(TxScanner *scanner)
{
	bool first = !scanner->started;

	prepare(scanner);
	if (first && scanner->join_filters != NIL)
		tx_scanner_seek_join_keys(scanner);
	scanner->started = true;
	scanner->passes += first && !scanner->continues_pass;
	if (tx_parallel_divides(scanner))
		return tx_parallel_next_part(scanner, &scanner->part);
	scanner->part = scanner->restriction;
	return first;
}

/* Moves scanner->range on, and declares that it is read. */
static bool
next_range(TxScanner *scanner)
{
	Snapshot snapshot = scanner->scan->ps.state->es_snapshot;

	while (!scanner->in_part ||
		   !tx_key_ranges_next(scanner->ranges, scanner->view, &scanner->part, &scanner->range))
	{
		scanner->in_part = false;
		if (!next_part(scanner))
			return false;
		if (scanner->scan->ps.instrument != NULL)
			count_buckets(scanner, &scanner->part);
		tx_key_ranges_rewind(scanner->ranges);
		scanner->in_part = scanner->part.bucket == TX_ALL_BUCKETS ||
						   tx_key_ranges_need_bucket(scanner->ranges, scanner->part.bucket);
	}

	scanner->at_key = scanner->spec.lookup && !tx_key_ranges_is_loose(scanner->ranges);
	scanner->counters.lookups += scanner->at_key || (scanner->planned_ranges != NULL &&
													 !tx_key_ranges_is_loose(scanner->ranges));
	if (scanner->read_declared)
		return true;
	if (scanner->at_key && scanner->rel != scanner->table)
		tx_declare_entry_read(scanner->table, scanner->rel, snapshot, scanner->range.lower.key);
	else if (scanner->at_key)
		tx_declare_key_read(scanner->rel, snapshot, scanner->range.lower.key);
	else
	{
		tx_declare_table_read(scanner->table, snapshot);
		scanner->read_declared = true;
	}
	return true;
}

/* The next bucket to read scanner->range in, which may be all of them at once. */
static bool
next_bucket(TxScanner *scanner, int *bucket)
{
	const TxKeyDesc *key = &scanner->schema->key;

	for (;;)
	{
		while (scanner->in_part && scanner->next_bucket < key->nbuckets)
		{
			*bucket = scanner->next_bucket++;
			if (tx_key_ranges_need_bucket(scanner->ranges, *bucket))
				return true;
		}
		if (!next_range(scanner))
			return false;

		*bucket = scanner->range.bucket;
		scanner->next_bucket = key->nbuckets;
		if (*bucket != TX_ALL_BUCKETS || scanner->at_key || scanner->spec.ordered ||
			tx_key_ranges_count_buckets(scanner->ranges) == key->nbuckets)
			return true;
		scanner->next_bucket = 0;
	}
}

/* Moves on to the next range and bucket, and describes them in read_spec. */
static bool
next_read(TxScanner *scanner)
{
	int bucket;

	if (!next_bucket(scanner, &bucket))
		return false;
	scanner->read_spec = (TxReadSpec){
		.bucket = bucket,
		.lower = scanner->range.lower,
		.upper = scanner->range.upper,
		.ordered = scanner->spec.ordered,
		.backward = scanner->spec.backward,
		.columns = scanner->columns,
		.all_columns = scanner->needs_tids,
		.without_keys = !scanner->spec.ordered && !tx_key_ranges_is_loose(scanner->ranges),
		.skip_group = scanner->vector_filter != NULL || scanner->sort_bound != NULL ||
							  scanner->join_filters != NIL ?
						  skips_group :
						  NULL,
		.skip_arg = scanner,
		.skip_columns = scanner->judged_columns,
		.rank_group = scanner->sort_bound != NULL ? rank_group : NULL,
		.sieves = scanner->sieves,
		.stats = &scanner->counters.read,
	};
	scanner->read_spec.skip_patched = scanner->read_spec.skip_group;
	if (scanner->spec.ordered && !scanner->at_key)
		tx_scanner_start_in_order(scanner);
	return true;
}

static void
open_reader(TxScanner *scanner)
{
	MemoryContext old = MemoryContextSwitchTo(scanner->scan->ps.state->es_query_cxt);

	/* A group's statistics say nothing of a column that the merge lets PARTIAL records change. */
	Assert(scanner->read_spec.all_columns ||
		   bms_is_subset(scanner->judged_columns, scanner->read_spec.columns));
	if (scanner->at_key)
		scanner->read_spec.bucket = tx_key_bucket(&scanner->schema->key, scanner->range.lower.key);
	scanner->reader = tx_reader_begin(scanner->view, &scanner->read_spec);
	MemoryContextSwitchTo(old);
}

static void
close_reader(TxScanner *scanner)
{
	if (scanner->reader != NULL)
		tx_reader_end(scanner->reader);
	scanner->reader = NULL;
}

static bool
filter_slice(TxScanner *scanner, TxSlice *slice)
{
	bool joins_first = tx_scanner_joins_filter_best(scanner);

	if (tx_key_ranges_is_loose(scanner->ranges))
		tx_key_ranges_filter(scanner->ranges, slice);
	if (slice->count == 0)
		return false;
	scanner->rows_read += slice->count;
	if (scanner->sort_bound != NULL && scanner->sort_bound->comes_first)
		scanner->counters.removed_by_bound += tx_sort_bound_apply(scanner->sort_bound, slice);
	if (joins_first)
		scanner->counters.removed_by_join += tx_scanner_apply_join_filters(scanner, slice);
	scanner->vector_tested += slice->count;
	scanner->counters.removed_by_vector += apply_filter(scanner, scanner->vector_filter, slice);
	scanner->vector_passed += slice->count;
	if (scanner->sort_bound != NULL && !scanner->sort_bound->comes_first)
		scanner->counters.removed_by_bound += tx_sort_bound_apply(scanner->sort_bound, slice);
	if (!joins_first)
		scanner->counters.removed_by_join += tx_scanner_apply_join_filters(scanner, slice);
	scanner->counters.removed_by_batch += apply_filter(scanner, scanner->batch_filter, slice);
	return slice->count > 0;
}

/* The open reader's next slice with rows that pass; at its end, it is closed. */
static bool
read_slice(TxScanner *scanner, TxSlice *slice)
{
	while (scanner->reader != NULL && tx_reader_next(scanner->reader, slice))
	{
		CHECK_FOR_INTERRUPTS();
		if (scanner->ordered.before_first_row)
			tx_scanner_reach_first_row(scanner);
		if (filter_slice(scanner, slice))
			return true;
	}
	if (scanner->reader != NULL && scanner->ordered.before_first_row)
		tx_scanner_reach_first_row(scanner);
	close_reader(scanner);
	return false;
}

/* The next slice that passes all but the plan's qual. */
static bool
next_slice(TxScanner *scanner, TxSlice *slice)
{
	while (!read_slice(scanner, slice))
	{
		if (!next_read(scanner))
			return false;
		scanner->read_spec.shuffles = !scanner->spec.ordered;
		open_reader(scanner);
	}
	return true;
}

/* Starts on read_spec, for a consumer of rows. */
static void
begin_rows(TxScanner *scanner)
{
	if (scanner->at_key)
		tx_scanner_list_key(scanner);
	else if (!tx_scanner_list_first_keys(scanner) && !tx_scanner_list_range(scanner))
	{
		/* The planner cannot tell that a loose range will take all buckets at once. */
		scanner->reads_keys = scanner->spec.by_key ||
							  (scanner->spec.ordered && tx_key_ranges_is_loose(scanner->ranges) &&
							   scanner->read_spec.bucket == TX_ALL_BUCKETS);
		if (scanner->reads_keys)
		{
			scanner->read_spec.columns = scanner->tested_columns;
			scanner->read_spec.all_columns = scanner->tests_tids;
		}

		/* A lookup can name a folded row without reading its large values. */
		else if (scanner->needs_tids && !scanner->tests_tids &&
				 tx_view_has_large_rows(scanner->view))
		{
			scanner->reads_keys = true;
			scanner->read_spec.all_columns = scanner->read_spec.without_keys = false;
		}
		open_reader(scanner);
	}
}

bool
tx_scanner_step(TxScanner *scanner, TxSlice *slice, const TxRow **row, TxOrigin *origin)
{
	if (scanner->arms != NULL)
		return (*row = tx_scanner_next_of_arms(scanner, origin)) != NULL;
	for (;;)
	{
		if ((*row = tx_scanner_next_listed(scanner, origin)) != NULL)
			return true;
		if (read_slice(scanner, slice))
		{
			if (!scanner->reads_keys)
				return true;
			tx_scanner_list_slice(scanner, slice);
		}
		else if (scanner->ordered.goes_on || next_read(scanner))
			begin_rows(scanner);
		else
			return false;
	}
}

static bool
fetch_slice(TxScanner *scanner, TxSlice *slice)
{
	PlanState *node = &scanner->scan->ps;

	if (node->qual == NULL)
		return next_slice(scanner, slice);

	if (scanner->qual_filter == NULL)
	{
		MemoryContext old = MemoryContextSwitchTo(node->state->es_query_cxt);

		scanner->qual_filter = tx_row_filter_create(scanner->scan, node->plan->qual, node->qual);
		MemoryContextSwitchTo(old);
	}
	while (next_slice(scanner, slice))
	{
		int before = slice->count;

		tx_row_filter_apply(scanner->qual_filter, scanner->view, slice);
		InstrCountFiltered1(node, before - slice->count);
		if (slice->count > 0)
			return true;
	}
	return false;
}

TxFrame *
tx_scanner_next_frame(TxScanner *scanner)
{
	TxSlice slice;

	if (!fetch_slice(scanner, &slice))
		return NULL;
	if (scanner->frame.columns == NULL)
	{
		MemoryContext old = MemoryContextSwitchTo(scanner->scan->ps.state->es_query_cxt);

		init_frame(scanner);
		MemoryContextSwitchTo(old);
	}
	tx_frame_fill_from_slice(&scanner->frame, &slice);
	return &scanner->frame;
}

void
tx_scanner_rescan(TxScanner *scanner, bool parameters_changed)
{
	close_reader(scanner);
	tx_scanner_forget_join_keys(scanner);
	scanner->listed.remaining = 0;
	scanner->ordered.goes_on = false;
	scanner->started = scanner->continues_pass = false;
	scanner->in_part = false;
	scanner->next_bucket = TX_MAX_BUCKETS;
	if (parameters_changed)
		scanner->evaluated = false;
	if (scanner->arms != NULL)
		tx_scanner_rescan_arms(scanner, parameters_changed);
}

void
tx_scanner_restrict(TxScanner *scanner, const TxPart *part)
{
	tx_scan_forget_position(scanner->scan);
	tx_scanner_rescan(scanner, false);
	scanner->restriction = *part;
	scanner->continues_pass = scanner->passes > 0;
}

void
tx_scanner_end(TxScanner *scanner)
{
	close_reader(scanner);
	tx_scanner_report_usage(scanner);
	for (int i = 0; tx_scanner_arm(scanner, i) != NULL; i++)
		tx_scanner_end(tx_scanner_arm(scanner, i));
	if (scanner->rel != scanner->table)
		index_close(scanner->rel, NoLock);
}
