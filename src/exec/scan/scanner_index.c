/*
 * scanner_index.c
 *	  Opens an index's tree for a scanner, and fetches the rows that other scanners name.
 *
 * Each *arm* is a scanner of its own, on a tree or on the table's key, and yields only keys.  A
 * scan of a covering index needs none, unless its entries must be tested or its rows need TIDs.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/plancache.h"

#include "access/tid.h"
#include "exec/scan/slot_loader.h"
#include "exec/scan/state.h"
#include "history/as_of.h"
#include "index/pending.h"
#include "txn/snapshot.h"

typedef struct Arm
{
	TxScanner scanner;
	TxRowFilter *finds; /* with several arms, the rows that are this one's to find */
	TxIndex *index;		/* if entries are needed */
	TxSlice slice;
	int remaining;
} Arm;

struct TxArms
{
	int count;
	int current;
	MemoryContext row_context;
	TxView *view; /* the table's; NULL before the first row */
	TxView metered_view;
	TxLookup *lookup;
	TxRowFilter *filter; /* of a covering scan: its vector and batch clauses */
	const TxRow *row;	 /* the table's, last fetched */
	Arm arms[FLEXIBLE_ARRAY_MEMBER];
};

static void
refuse_plan(const TxScanner *scanner)
{
	ResetPlanCache();
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("could not serialize access due to concurrent build of index \"%s\"",
				   RelationGetRelationName(scanner->rel)),
			errhint("The transaction might succeed if retried."));
}

/* The planner knows this too, but a kept plan may be run under an older snapshot. */
static void
check_tree_serves(const TxScanner *scanner, Snapshot snapshot)
{
	const TxTable *tree = tx_table(scanner->rel);

	if (tx_as_of_is_set() || !tx_tree_is_current(tree, tx_table(scanner->table)) ||
		!tx_tree_serves(tree, scanner->table, snapshot))
		refuse_plan(scanner);
}

TxView *
tx_scanner_open_tree(TxScanner *scanner)
{
	Snapshot snapshot = scanner->scan->ps.state->es_snapshot;

	check_tree_serves(scanner, snapshot);
	scanner->tests_entries = tx_pending_show(scanner->table, snapshot);
	return tx_view_of_snapshot(scanner->rel, snapshot);
}

/*
 * This cannot wait for the first row.  Workers know neither own builds nor blind records, and a
 * cursor's first fetch may be in a savepoint, whose rollback would take the candidates away.
 */
void
tx_scanner_ready_tree(TxScanner *scanner)
{
	EState *estate = scanner->scan->ps.state;

	if (IsParallelWorker())
		return;

	/* The index's lock may have been held by a REINDEX that has left it no tree. */
	if (!list_member_oid(tx_table_trees(scanner->table), scanner->spec.index))
		refuse_plan(scanner);
	if ((estate->es_top_eflags & EXEC_FLAG_EXPLAIN_ONLY) != 0)
		return;
	if (estate->es_plannedstmt->parallelModeNeeded)
		check_tree_serves(scanner, estate->es_snapshot);
	(void) tx_pending_show(scanner->table, estate->es_snapshot);
}

static void
begin_arm(TxScanner *scanner, Arm *arm, const TxScanSpec *spec)
{
	arm->scanner.spec = *spec;
	arm->scanner.spec.vector_clauses = arm->scanner.spec.batch_clauses = NIL;
	tx_scanner_begin_reading(&arm->scanner, scanner->scan, scanner->table);
}

/* Where the part of its key starts that is needed: all of it, or only the table's key. */
static int
first_needed(const TxArms *arms, const Arm *arm)
{
	return arm->index != NULL ?
			   0 :
			   arm->scanner.schema->key.ncolumns - arms->view->schema->key.ncolumns;
}

void
tx_scanner_begin_arms(TxScanner *scanner)
{
	ScanState *scan = scanner->scan;
	MemoryContext caller = MemoryContextSwitchTo(scan->ps.state->es_query_cxt);
	List *specs = scanner->spec.arms != NIL ? scanner->spec.arms : list_make1(&scanner->spec);
	TxArms *arms = palloc0(offsetof(TxArms, arms) + list_length(specs) * sizeof(Arm));
	List *clauses = list_concat_copy(scanner->spec.vector_clauses, scanner->spec.batch_clauses);
	bool reads_tid;

	arms->count = list_length(specs);
	for (int i = 0; i < arms->count; i++)
	{
		const TxScanSpec *spec = list_nth(specs, i);

		begin_arm(scanner, &arms->arms[i], spec);
		if (arms->count == 1)
			continue;
		arms->arms[i].finds = tx_row_filter_create(scan, spec->batch_clauses,
												   ExecInitQual(spec->batch_clauses, &scan->ps));
		scanner->columns =
			bms_join(scanner->columns, tx_columns_read((Node *) spec->batch_clauses,
													   scanner->schema->desc, &reads_tid));
	}
	if (clauses != NIL)
		arms->filter = tx_row_filter_create(scan, clauses, ExecInitQual(clauses, &scan->ps));
	arms->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable entry", ALLOCSET_SMALL_SIZES);
	scanner->arms = arms;
	MemoryContextSwitchTo(caller);
}

/* All views are made now, so that they agree about own writes. */
static void
begin_lookups(TxScanner *scanner)
{
	TxArms *arms = scanner->arms;
	EState *estate = scanner->scan->ps.state;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	bool covers = scanner->rel != scanner->table;
	Bitmapset *columns = covers ? NULL : bms_copy(scanner->columns);

	for (Arm *arm = arms->arms; arm < arms->arms + arms->count; arm++)
	{
		(void) tx_scanner_view(&arm->scanner);
		arm->scanner.listed.may_list_ranges = scanner->listed.may_list_ranges;
		if (!covers && !arm->scanner.tests_entries)
			continue;
		arm->index = tx_index_describe(scanner->table, arm->scanner.rel);
		columns = bms_join(columns, tx_index_columns(arm->index));
	}
	arms->view = tx_view_metered(tx_view_of_snapshot(scanner->table, estate->es_snapshot),
								 &scanner->fetch_meter, &arms->metered_view);
	for (Arm *arm = arms->arms; arm < arms->arms + arms->count; arm++)
		for (int i = first_needed(arms, arm); i < arm->scanner.schema->layout.nkeys; i++)
			arm->scanner.columns =
				bms_add_member(arm->scanner.columns, arm->scanner.schema->key.columns[i].attno);
	arms->lookup = tx_lookup_begin(arms->view, columns, scanner->needs_tids, NULL);
	tx_lookup_spare_reading(arms->lookup, false);
	MemoryContextSwitchTo(caller);
}

/* The arm's next key, from its column `first` on. */
static bool
next_key(TxArms *arms, Arm *arm, int first, Datum *key)
{
	const TxKeyDesc *desc = &arm->scanner.schema->key;
	const TxRow *row = NULL;
	MemoryContext caller;
	TxOrigin origin;
	int at;

	if (arm->remaining == 0)
	{
		if (!tx_scanner_step(&arm->scanner, &arm->slice, &row, &origin))
			return false;
		if (row != NULL)
		{
			tx_row_key(arm->scanner.schema, row, key);
			return true;
		}
		arm->remaining = arm->slice.count;
	}
	arm->remaining--;
	at = tx_slice_row(&arm->slice, arm->scanner.spec.backward ?
									   arm->remaining :
									   arm->slice.count - 1 - arm->remaining);
	caller = MemoryContextSwitchTo(arms->row_context);
	for (int i = first; i < desc->ncolumns; i++)
	{
		const TxVector *vector = tx_batch_column(arm->slice.batch, desc->columns[i].attno);

		key[i] = tx_vector_isnull(vector, at) ? 0 : tx_vector_datum(vector, at);
	}
	MemoryContextSwitchTo(caller);
	return true;
}

/* A row is found by the first arm whose conditions it meets, so none comes twice. */
static bool
belongs_to_arm(TxArms *arms, const TxOrigin *origin)
{
	for (int i = 0; i <= arms->current; i++)
		if (tx_row_filter_test(arms->arms[i].finds, arms->view, arms->row, origin))
			return i == arms->current;
	return false;
}

/* What the scan yields for a key of the current arm, if anything. */
static const TxRow *
fetch(TxScanner *scanner, Datum *key, const Datum *row_key, TxOrigin *origin)
{
	TxArms *arms = scanner->arms;
	Arm *arm = &arms->arms[arms->current];
	TxIndexEntry *entry = NULL;

	if (!arm->scanner.read_declared && arm->scanner.rel != scanner->table)
		tx_declare_key_read(scanner->table, scanner->scan->ps.state->es_snapshot, row_key);
	scanner->counters.lookups++;
	if ((arms->row = tx_lookup_row(arms->lookup, row_key, origin)) == NULL)
		return NULL;
	if (arm->index != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(arms->row_context);

		entry = tx_index_entry(arm->index, arms->row);
		MemoryContextSwitchTo(caller);
		if (!tx_entries_share_key(arm->index, entry, &(TxIndexEntry){.key = key}))
			return NULL;
	}
	if (scanner->rel == scanner->table)
		return arms->count == 1 || belongs_to_arm(arms, origin) ? arms->row : NULL;
	Assert(entry != NULL);
	return arms->filter == NULL ||
				   tx_row_filter_test(arms->filter, arms->view, &entry->row, origin) ?
			   &entry->row :
			   NULL;
}

const TxRow *
tx_scanner_next_of_arms(TxScanner *scanner, TxOrigin *origin)
{
	TxArms *arms = scanner->arms;

	if (arms->view == NULL)
		begin_lookups(scanner);
	while (arms->current < arms->count)
	{
		Arm *arm = &arms->arms[arms->current];
		int row_key = arm->scanner.schema->key.ncolumns - arms->view->schema->key.ncolumns;
		Datum key[TX_MAX_KEY_COLUMNS];
		const TxRow *row;

		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(arms->row_context);
		if (!next_key(arms, arm, first_needed(arms, arm), key))
			arms->current++;
		else if ((row = fetch(scanner, key, key + row_key, origin)) != NULL)
			return row;
	}
	return NULL;
}

void
tx_scanner_name_row(TxScanner *scanner, const TxRow *row, const TxOrigin *origin, ItemPointer tid)
{
	if (scanner->arms != NULL)
		tx_tid_of_row(scanner->arms->view, scanner->arms->row, origin, tid);
	else
		tx_tid_of_row(scanner->view, row, origin, tid);
}

void
tx_scanner_rescan_arms(TxScanner *scanner, bool parameters_changed)
{
	TxArms *arms = scanner->arms;

	arms->current = 0;
	for (Arm *arm = arms->arms; arm < arms->arms + arms->count; arm++)
	{
		arm->remaining = 0;
		tx_scanner_rescan(&arm->scanner, parameters_changed);
	}
}

TxScanner *
tx_scanner_arm(const TxScanner *scanner, int number)
{
	return scanner->arms != NULL && number < scanner->arms->count ?
			   &scanner->arms->arms[number].scanner :
			   NULL;
}
