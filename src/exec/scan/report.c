/*
 * report.c
 *	  What EXPLAIN and the cumulative statistics show of a scan.
 */
#include "postgres.h"

#include "access/relation.h"
#include "nodes/makefuncs.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "compat.h"
#include "exec/scan/state.h"
#include "maintenance/readers.h"
#include "maintenance/row_counts.h"
#include "storage/layout.h"

static char *
deparse(TxScanner *scanner, Node *expr, List *ancestors, ExplainState *es)
{
	List *context = set_deparse_context_plan(es->deparse_cxt, scanner->scan->ps.plan, ancestors);

	return deparse_expression(expr, context, es->verbose, false);
}

static void
show_clauses(TxScanner *scanner, const char *label, List *clauses, List *ancestors,
			 ExplainState *es)
{
	if (clauses != NIL)
		ExplainPropertyText(
			label, deparse(scanner, (Node *) make_ands_explicit(clauses), ancestors, es), es);
}

static void
show_count(const char *label, int64 count, ExplainState *es)
{
	if (count > 0 || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyInteger(label, NULL, count, es);
}

static void
show_read_and_skipped(const char *what, int64 read, int64 skipped, ExplainState *es)
{
	if (es->format == EXPLAIN_FORMAT_TEXT)
		ExplainPropertyText(
			what, psprintf("read=" INT64_FORMAT " skipped=" INT64_FORMAT, read, skipped), es);
	else
	{
		ExplainPropertyInteger(psprintf("%s Read", what), NULL, read, es);
		ExplainPropertyInteger(psprintf("%s Skipped", what), NULL, skipped, es);
	}
}

static void
show_counters(const TxScanCounters *counters, ExplainState *es)
{
	show_count("Rows Removed by Top-N", counters->removed_by_bound, es);
	show_count("Rows Removed by Vector Filter", counters->removed_by_vector, es);
	show_count("Rows Removed by Hash Join", counters->removed_by_join, es);
	show_count("Rows Removed by Batch Filter", counters->removed_by_batch, es);
	show_count("Key Lookups", counters->lookups, es);
	show_read_and_skipped("Buckets", counters->buckets_read, counters->buckets_skipped, es);
	show_read_and_skipped("Files", counters->read.files_read, counters->read.files_skipped, es);
	show_read_and_skipped("Row Groups", counters->read.groups_read, counters->read.groups_skipped,
						  es);
	show_count("Rows Folded", counters->read.rows_folded, es);
	show_count("Survivor Maps Built", counters->read.maps_built, es);
	show_count("Survivor Maps Reused", counters->read.maps_reused, es);
}

void
tx_scanner_tally(TxScanner *scanner)
{
	int64 read = scanner->meter.bytes + scanner->fetch_meter.bytes;
	int64 cached = scanner->meter.cached_bytes + scanner->fetch_meter.cached_bytes;
	const TxScanner *arm;

	for (int i = 0; (arm = tx_scanner_arm(scanner, i)) != NULL; i++)
	{
		read += arm->meter.bytes;
		cached += arm->meter.cached_bytes;
	}
	scanner->counters.bytes_read += read - scanner->tallied_read;
	scanner->counters.bytes_cached += cached - scanner->tallied_cached;
	scanner->tallied_read = read;
	scanner->tallied_cached = cached;
}

static void
show_bytes(TxScanner *scanner, ExplainState *es)
{
	tx_scanner_tally(scanner);
	ExplainPropertyInteger("Bytes Read", NULL, scanner->counters.bytes_read, es);
	show_count("Bytes From Cache", scanner->counters.bytes_cached, es);
}

static void
show_index(TxScanner *scanner, const TxScanSpec *spec, List *ancestors, ExplainState *es)
{
	Oid index =
		OidIsValid(spec->index) ? spec->index : tx_primary_index(scanner->table)->indexrelid;

	ExplainPropertyText("Index Name",
						es->format == EXPLAIN_FORMAT_TEXT ? quote_identifier(get_rel_name(index)) :
															get_rel_name(index),
						es);
	if (spec->backward)
		ExplainPropertyText("Scan Direction", "Backward", es);
	show_clauses(scanner, "Index Cond", spec->key_clauses, ancestors, es);
}

static void
explain_index_scan(TxScanner *scanner, List *ancestors, ExplainState *es)
{
	const TxScanSpec *spec = &scanner->spec;
	ListCell *cell;

	if (list_length(spec->arms) <= 1)
		show_index(scanner, spec->arms != NIL ? linitial(spec->arms) : spec, ancestors, es);
	else
	{
		ExplainOpenGroup("Indexes", "Indexes", false, es);
		foreach(cell, spec->arms)
		{
			ExplainOpenGroup("Index", NULL, true, es);
			show_index(scanner, lfirst(cell), ancestors, es);
			ExplainCloseGroup("Index", NULL, true, es);
		}
		ExplainCloseGroup("Indexes", "Indexes", false, es);
	}
	show_clauses(scanner, "Vector Filter", spec->vector_clauses, ancestors, es);
	show_clauses(scanner, "Batch Filter", spec->batch_clauses, ancestors, es);
	if (es->analyze && scanner->arms == NULL)
		show_counters(&scanner->counters, es);
	else if (es->analyze)
		ExplainPropertyInteger("Key Lookups", NULL, scanner->counters.lookups, es);
}

static void
explain_table_scan(TxScanner *scanner, List *ancestors, ExplainState *es)
{
	const TxScanSpec *spec = &scanner->spec;

	if (OidIsValid(spec->history_method))
		ExplainPropertyText("Time Travel",
							psprintf("%s (%s)", get_func_name(spec->history_method),
									 deparse(scanner, (Node *) spec->history_args, ancestors, es)),
							es);
	if (spec->ordered)
		ExplainPropertyText("Key Order", spec->backward ? "backward" : "forward", es);
	if (spec->by_key)
		ExplainPropertyBool("Rows Looked Up", true, es);
	show_clauses(scanner, spec->lookup ? "Key Lookup" : "Key Range", spec->key_clauses, ancestors,
				 es);
	show_clauses(scanner, "Vector Filter", spec->vector_clauses, ancestors, es);
	show_clauses(scanner, "Batch Filter", spec->batch_clauses, ancestors, es);
	if (es->analyze)
		show_counters(&scanner->counters, es);
}

void
tx_scanner_explain(TxScanner *scanner, List *ancestors, ExplainState *es)
{
	if (OidIsValid(scanner->spec.index) || scanner->spec.arms != NIL)
		explain_index_scan(scanner, ancestors, es);
	else
		explain_table_scan(scanner, ancestors, es);
	if (es->analyze && es->buffers)
		show_bytes(scanner, es);
}

static void
count_reads(Relation rel, int64 scans, int64 returned, int64 fetched)
{
	if (!pgstat_should_count_relation(rel))
		return;
	tx_pending_count(rel, numscans) += scans;
	tx_pending_count(rel, tuples_returned) += returned;
	tx_pending_count(rel, tuples_fetched) += fetched;
}

/* For an index that the scan has not opened, and that it would not wait for. */
static void
count_index_reads(Oid index_oid, int64 scans, int64 rows)
{
	Relation index;

	if (!OidIsValid(index_oid) || !ConditionalLockRelationOid(index_oid, AccessShareLock))
		return;
	index = try_relation_open(index_oid, NoLock);
	if (index != NULL)
	{
		count_reads(index, scans, rows, rows);
		relation_close(index, NoLock);
	}
	UnlockRelationOid(index_oid, AccessShareLock);
}

/* Else an index that stands for Bloom filters would look unused.  It yields no rows of its own. */
static void
count_filter_scans(const TxScanner *scanner)
{
	ListCell *cell;

	foreach(cell, tx_index_forms(scanner->table))
	{
		Form_pg_index index = lfirst(cell);
		bool probed = false;

		if (!tx_index_wants_filters(index))
			continue;
		for (int i = 0; i < index->indnkeyatts; i++)
			probed |= tx_meter_probed(&scanner->meter, index->indkey.values[i]);
		if (probed)
			count_index_reads(index->indexrelid, scanner->passes, 0);
	}
}

/* Reads by key count as scans of the key's index, as they would on heap. */
void
tx_scanner_report_usage(const TxScanner *scanner)
{
	Relation rel = scanner->rel;

	tx_count_file_reads(rel, &scanner->meter);
	tx_count_file_reads(scanner->table, &scanner->fetch_meter);
	if (scanner->passes > 0 && scanner->history_context == NULL)
		tx_maintenance_note_scan(rel, &scanner->counters.read);
	if (scanner->passes == 0 || !rel->pgstat_enabled)
		return;

	if (rel != scanner->table)
		count_reads(rel, scanner->passes, scanner->rows_read, scanner->rows_read);
	else if (scanner->spec.key_clauses == NIL && !scanner->spec.ordered)
		count_reads(rel, scanner->passes, scanner->rows_read, 0);
	else
	{
		if (!rel->rd_indexvalid)
			list_free(RelationGetIndexList(rel));
		count_index_reads(rel->rd_pkindex, scanner->passes, scanner->rows_read);
	}
	if (rel == scanner->table && scanner->meter.probed_filters)
		count_filter_scans(scanner);
}
