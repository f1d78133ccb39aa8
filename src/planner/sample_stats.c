/*
 * sample_stats.c
 *	  Stands in for ANALYZE until it has run, and tells how columns lie in row groups.
 *
 * A column can be sampled from a few dozen of its chunks in a millisecond or two.  The server's own
 * routines turn the sample into statistics, which this backend keeps until the table's size has
 * changed much.  Records are taken as they are stored, so a replaced row may count.
 */
#include "postgres.h"

#include <math.h>

#include "access/table.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_statistic.h"
#include "commands/vacuum.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rls.h"
#include "utils/selfuncs.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "format/file.h"
#include "planner/sample_stats.h"
#include "planner/scan_path.h"
#include "support/budget.h"
#include "support/owner.h"
#include "txn/snapshot.h"

#define MIN_TABLE_ROWS 10000 /* any plan will do for fewer */
#define SAMPLED_GROUPS 64
#define ROWS_PER_GROUP 48
#define SAMPLE_ROWS (SAMPLED_GROUPS * ROWS_PER_GROUP)
#define MAX_VALUE_BYTES 1024 /* as in ANALYZE */
#define MAX_GROUP_BYTES (4 * 1024 * 1024)
#define STATISTICS_TARGET 50
#define STALE_RATIO 1.25
#define CACHE_ENTRIES 256
#define PROBED_PAIRS 4

typedef struct Sample
{
	int count;
	Datum values[SAMPLE_ROWS];
	bool isnull[SAMPLE_ROWS];
} Sample;

typedef struct CacheEntry
{
	TxKept kept;
	uint64 storage;
	AttrNumber attno;
	Oid type;
	Oid collation;
	double table_rows;
	HeapTuple statistics; /* or NULL, if there was nothing to sample */
} CacheEntry;

/* Indexed by hash; a newcomer evicts the entry in its place. */
static CacheEntry cache[CACHE_ENTRIES];
static MemoryContext cache_context;

static size_t
measure_entry(TxKept *kept)
{
	HeapTuple statistics = ((CacheEntry *) kept)->statistics;

	return sizeof(CacheEntry) + (statistics != NULL ? GetMemoryChunkSpace(statistics) : 0);
}

static void
evict_entry(TxKept *kept)
{
	CacheEntry *entry = (CacheEntry *) kept;

	if (entry->statistics != NULL)
		heap_freetuple(entry->statistics);
	*entry = (CacheEntry){0};
}

static const TxKeptKind entry_kind = {measure_entry, evict_entry};

/* Planning must not fail on a damaged file that the scan would leave out. */
static bool
files_are_skipped(void)
{
	return GetConfigOption("txtable.skip_files", false, false)[0] != '\0';
}

/* The committed files that a scan would read, less those whose rows are too wide to be cheap. */
static List *
list_files(const TxView *view, int64 *rows)
{
	TxVersion version = tx_view_base_limit(view);
	List *files = NIL;
	ListCell *cell;

	*rows = 0;
	if (files_are_skipped())
		return NIL;
	for (int i = 0; i < view->manifest->nbuckets; i++)
	{
		const TxBucket *bucket = &view->manifest->buckets[i];
		const TxBase *base = tx_bucket_base(bucket, version);

		for (int j = 0; base != NULL && j < base->nfiles; j++)
			files = lappend(files, &base->files[j]);
		for (int j = tx_bucket_deltas_after(bucket, base != NULL ? base->version : 0);
			 j < bucket->ndeltas && bucket->deltas[j].max_version <= version; j++)
		{
			if (tx_manifest_undecided(view->manifest, bucket->deltas[j].max_version) == NULL)
				files = lappend(files, &bucket->deltas[j]);
		}
	}

	foreach(cell, files)
	{
		const TxFile *file = lfirst(cell);

		if (file->bytes / Max(file->rows, 1) > MAX_GROUP_BYTES / TX_GROUP_ROWS)
			files = foreach_delete_current(files, cell);
		else
			*rows += file->rows;
	}
	return files;
}

/* Adds evenly spaced rows of the group; `phase`, below one, shifts them. */
static void
sample_group(Sample *sample, TxFileReader *file, int group, Form_pg_attribute attribute,
			 double phase, MemoryContext keep)
{
	int nrows = tx_file_group_rows(file, group);
	int count = Min(nrows, ROWS_PER_GROUP);
	uint16 rows[ROWS_PER_GROUP];
	const TxVector *flags;
	const TxVector *column;

	for (int i = 0; i < count; i++)
		rows[i] = (i + phase) * nrows / count;
	flags = tx_file_read_column(file, group, TX_ATTR_FLAGS, rows, count);
	column = tx_file_read_column(file, group, attribute->attnum, rows, count);

	for (int i = 0; i < count; i++)
	{
		bool isnull = tx_vector_isnull(column, rows[i]);
		Datum value = isnull ? (Datum) 0 : tx_vector_datum(column, rows[i]);
		MemoryContext old;

		/* A delete has no values, and a partial record's may be mere defaults. */
		if (flags->values[rows[i]] & TX_RECORD_DELETE ||
			(isnull && flags->values[rows[i]] & TX_RECORD_PARTIAL))
			continue;
		if (!isnull &&
			datumGetSize(value, attribute->attbyval, attribute->attlen) > MAX_VALUE_BYTES)
			continue;
		old = MemoryContextSwitchTo(keep);
		sample->values[sample->count] =
			isnull ? value : datumCopy(value, attribute->attbyval, attribute->attlen);
		sample->isnull[sample->count++] = isnull;
		MemoryContextSwitchTo(old);
	}
}

static Sample *
take_sample(Relation rel, Form_pg_attribute attribute)
{
	MemoryContext keep = CurrentMemoryContext;
	MemoryContext work = AllocSetContextCreate(keep, "txtable chunk", ALLOCSET_DEFAULT_SIZES);
	Sample *sample = palloc0(sizeof(Sample));
	TxView *view = tx_view_latest(rel);
	int64 rows;
	List *files = list_files(view, &rows);
	int64 start = 0;
	int index = 0;

	/* Steps of the golden ratio spread evenly, yet do not fall alike in every bucket. */
	for (int i = 0; rows > 0 && i < SAMPLED_GROUPS; i++)
	{
		double phase = fmod(i * 0.6180339887, 1);
		int64 position = Min((int64) ((i + phase) * rows / SAMPLED_GROUPS), rows - 1);
		TxFileReader *file;

		CHECK_FOR_INTERRUPTS();
		while (position >= start + ((TxFile *) list_nth(files, index))->rows)
			start += ((TxFile *) list_nth(files, index++))->rows;
		MemoryContextSwitchTo(work);
		file = tx_file_open(view->schema, &view->storage, list_nth(files, index));
		sample_group(sample, file, tx_file_group_of_row(file, position - start), attribute, phase,
					 keep);
		MemoryContextSwitchTo(keep);
		MemoryContextReset(work);
	}
	return sample;
}

static Datum
fetch_sampled(VacAttrStatsP stats, int row, bool *isnull)
{
	*isnull = stats->exprnulls[row];
	return stats->exprvals[row];
}

static HeapTuple
form_statistics(const VacAttrStats *stats)
{
	Relation catalog = table_open(StatisticRelationId, AccessShareLock);
	Datum values[Natts_pg_statistic] = {0};
	bool isnull[Natts_pg_statistic] = {0};
	HeapTuple tuple;

	values[Anum_pg_statistic_stanullfrac - 1] = Float4GetDatum(stats->stanullfrac);
	values[Anum_pg_statistic_stawidth - 1] = Int32GetDatum(stats->stawidth);
	values[Anum_pg_statistic_stadistinct - 1] = Float4GetDatum(stats->stadistinct);
	for (int slot = 0; slot < STATISTIC_NUM_SLOTS; slot++)
	{
		int nnumbers = stats->numnumbers[slot];
		Datum *numbers = palloc(sizeof(Datum) * nnumbers);

		for (int i = 0; i < nnumbers; i++)
			numbers[i] = Float4GetDatum(stats->stanumbers[slot][i]);
		values[Anum_pg_statistic_stakind1 - 1 + slot] = Int16GetDatum(stats->stakind[slot]);
		values[Anum_pg_statistic_staop1 - 1 + slot] = ObjectIdGetDatum(stats->staop[slot]);
		values[Anum_pg_statistic_stacoll1 - 1 + slot] = ObjectIdGetDatum(stats->stacoll[slot]);
		values[Anum_pg_statistic_stanumbers1 - 1 + slot] = PointerGetDatum(
			construct_array(numbers, nnumbers, FLOAT4OID, sizeof(float4), true, TYPALIGN_INT));
		values[Anum_pg_statistic_stavalues1 - 1 + slot] = PointerGetDatum(construct_array(
			stats->stavalues[slot], stats->numvalues[slot], stats->attrtypid,
			stats->attrtype->typlen, stats->attrtype->typbyval, stats->attrtype->typalign));
	}
	tuple = heap_form_tuple(RelationGetDescr(catalog), values, isnull);
	table_close(catalog, AccessShareLock);
	return tuple;
}

/* A row as pg_statistic would have it, or NULL. */
static HeapTuple
compute_statistics(Relation rel, Form_pg_attribute attribute, double table_rows)
{
	Sample *sample = take_sample(rel, attribute);
	HeapTuple type = SearchSysCacheCopy1(TYPEOID, ObjectIdGetDatum(attribute->atttypid));
	VacAttrStats stats = {
		.attrtypid = attribute->atttypid,
		.attrtypmod = attribute->atttypmod,
		.attrtype = (Form_pg_type) GETSTRUCT(type),
		.attrcollid = attribute->attcollation,
		.anl_context = CurrentMemoryContext,
		.exprvals = sample->values,
		.exprnulls = sample->isnull,
	};

	tx_set_statistics_target(&stats, attribute, STATISTICS_TARGET);
	if (sample->count == 0 || !std_typanalyze(&stats))
		return NULL;
	stats.compute_stats(&stats, fetch_sampled, sample->count, table_rows);
	return stats.stats_valid ? form_statistics(&stats) : NULL;
}

static HeapTuple
cached_statistics(Relation rel, AttrNumber attno, double table_rows)
{
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(rel), attno - 1);
	CacheEntry wanted = {{&entry_kind},		  tx_table(rel)->storage.id, attno,
						 attribute->atttypid, attribute->attcollation,	 table_rows};
	CacheEntry *entry = &cache[(wanted.storage + attno) % CACHE_ENTRIES];
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext work;
	TxIdentity former;

	if (entry->storage == wanted.storage && entry->attno == attno && entry->type == wanted.type &&
		entry->collation == wanted.collation && table_rows < entry->table_rows * STALE_RATIO &&
		table_rows > entry->table_rows / STALE_RATIO)
	{
		tx_budget_touch(&entry->kept);
		return entry->statistics;
	}
	if (cache_context == NULL)
		cache_context = tx_budget_context("txtable samples");

	work = AllocSetContextCreate(caller, "txtable sample", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(work);
	tx_become_owner(rel->rd_rel->relowner, &former); /* as ANALYZE does */
	wanted.statistics = compute_statistics(rel, attribute, table_rows);
	tx_restore_identity(&former);
	MemoryContextSwitchTo(cache_context);
	wanted.statistics = heap_copytuple(wanted.statistics);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(work);

	tx_budget_forget(&entry->kept);
	evict_entry(&entry->kept);
	*entry = wanted;
	tx_budget_keep(&entry->kept);
	return entry->statistics;
}

/* The entry's relation, if the column is one to sample.  Not all callers set VariableStatData.rel.
 */
static RelOptInfo *
rel_to_sample(PlannerInfo *root, RangeTblEntry *rte, AttrNumber attno)
{
	if (attno <= 0 || rte->rtekind != RTE_RELATION || rte->inh ||
		!tx_relid_is_txtable(rte->relid) ||
		SearchSysCacheExists3(STATRELATTINH, ObjectIdGetDatum(rte->relid), Int16GetDatum(attno),
							  BoolGetDatum(false)))
		return NULL;
	for (int i = 1; i < root->simple_rel_array_size; i++)
	{
		RelOptInfo *rel = root->simple_rel_array[i];

		if (root->simple_rte_array[i] == rte && rel != NULL && rel->tuples >= MIN_TABLE_ROWS)
			return tx_rel_schema(root, rel) != NULL && !files_are_skipped() ? rel : NULL;
	}
	return NULL;
}

bool
tx_supply_statistics(PlannerInfo *root, RangeTblEntry *rte, AttrNumber attno,
					 VariableStatData *data)
{
	RelOptInfo *planned;
	Relation rel;

	planned = rel_to_sample(root, rte, attno);
	if (planned == NULL)
		return false;

	rel = table_open(rte->relid, NoLock);
	data->statsTuple = heap_copytuple(cached_statistics(rel, attno, planned->tuples));
	data->freefunc = heap_freetuple;
	table_close(rel, NoLock);

	/* Otherwise only leakproof operators are shown the sampled values. */
	data->acl_ok = pg_class_aclcheck(rte->relid, GetUserId(), ACL_SELECT) == ACLCHECK_OK &&
				   rte->securityQuals == NIL &&
				   check_enable_rls(rte->relid, InvalidOid, true) != RLS_ENABLED;
	return data->statsTuple != NULL;
}

static bool
bounds_are_disjoint(TxFileReader *file, int group, AttrNumber attno, FmgrInfo *compare)
{
	TxChunkStats a;
	TxChunkStats b;

	/* Neighbors may overlap a little. */
	tx_file_chunk_stats(file, group, attno, &a);
	tx_file_chunk_stats(file, group + 2, attno, &b);
	return a.has_bounds && b.has_bounds &&
		   (DatumGetInt32(FunctionCall2Coll(compare, C_COLLATION_OID, a.max, b.min)) < 0 ||
			DatumGetInt32(FunctionCall2Coll(compare, C_COLLATION_OID, a.min, b.max)) > 0);
}

bool
tx_column_is_clustered(Oid relid, AttrNumber attno)
{
	Relation rel = table_open(relid, NoLock);
	Oid type = getBaseType(TupleDescAttr(RelationGetDescr(rel), attno - 1)->atttypid);
	FmgrInfo *compare = &lookup_type_cache(type, TYPECACHE_CMP_PROC_FINFO)->cmp_proc_finfo;
	TxView *view = tx_view_latest(rel);
	const TxFile *largest = NULL;
	bool clustered = false;
	int64 rows;
	ListCell *cell;

	foreach(cell, list_files(view, &rows))
		if (largest == NULL || ((TxFile *) lfirst(cell))->rows > largest->rows)
			largest = lfirst(cell);
	if (largest != NULL && OidIsValid(compare->fn_oid))
	{
		TxFileReader *file = tx_file_open(view->schema, &view->storage, largest);
		int npairs = tx_file_ngroups(file) - 2;

		clustered = npairs > 0;
		for (int i = 0; clustered && i < PROBED_PAIRS; i++)
			clustered = bounds_are_disjoint(file, npairs * i / PROBED_PAIRS, attno, compare);
	}
	table_close(rel, NoLock);
	return clustered;
}
