/*
 * relation.c
 *	  Callbacks on a table as a whole: its relation file, and its size.
 */
#include "postgres.h"

#include <math.h>

#include "access/heapam.h"
#include "access/multixact.h"
#include "catalog/storage.h"
#include "storage/smgr.h"
#include "utils/snapmgr.h"

#include "access/afresh.h"
#include "access/callbacks.h"
#include "changelog/write.h"
#include "index/rebuild.h"
#include "txn/lifecycle.h"
#include "txn/writeset.h"

/* As for heap, a table that was never analysed is not taken to be tiny: plans are cached. */
#define UNKNOWN_TABLE_ROWS 1000
#define UNKNOWN_TABLE_PAGES 10

void
tx_set_new_file(Relation rel, const RelFileLocator *locator, char persistence,
				TransactionId *frozen_xid, MultiXactId *min_multi)
{
	SMgrRelation smgr;

	tx_warn_of_fresh_start(rel);
	tx_changelog_before_truncate(rel);
	if (rel->rd_rel->relhasindex)
		tx_indexes_expect_rebuild(rel);
	smgr = RelationCreateStorage(*locator, persistence, true);
	*frozen_xid = RecentXmin;
	*min_multi = GetOldestMultiXactId();
	tx_storage_start(rel, smgr, persistence);
	smgrclose(smgr);
}

/* ON COMMIT DELETE ROWS comes here at every commit, mostly with nothing to do. */
void
tx_truncate_in_place(Relation rel)
{
	TxLayout layout;
	TxMeta old;
	TxMeta meta;

	tx_changelog_before_truncate(rel);
	tx_indexes_expect_rebuild(rel);
	tx_meta_read_layout(rel, &old, &layout);
	if (old.log.end.offset == 0 && tx_write_set_find(&tx_table(rel)->storage) == NULL)
		return;
	if (!tx_write_sets_closed())
		tx_warn_of_fresh_start(rel);
	tx_meta_init(&meta, old.last_version);
	if (old.first_version > old.last_version)
		meta.first_version = old.first_version;
	meta.last_time = old.last_time;
	tx_storage_reset(rel, &meta, &layout);
}

/* SET TABLESPACE moves the forks alone, block by block, just as for heap. */
void
tx_copy_data(Relation rel, const RelFileLocator *locator)
{
	GetHeapamTableAmRoutine()->relation_copy_data(rel, locator);
}

typedef struct Totals
{
	double base_rows;
	double delta_rows;
	double bytes;
} Totals;

static void
add_files(const TxFile *files, int count, double *rows, double *bytes)
{
	for (int i = 0; i < count; i++)
	{
		*rows += (double) files[i].rows;
		*bytes += (double) files[i].bytes;
	}
}

static Totals
count_records(const TxTable *table)
{
	const TxWriteSet *set = tx_write_set_find(&table->storage);
	Totals totals = {0, table->tail->count, (double) table->meta.tail_bytes};

	for (int b = 0; b < table->manifest->nbuckets; b++)
	{
		const TxBucket *bucket = &table->manifest->buckets[b];
		const TxBase *base = tx_bucket_base(bucket, TX_VERSION_MAX);
		int first = tx_bucket_deltas_after(bucket, base != NULL ? base->version : 0);

		if (base != NULL)
			add_files(base->files, base->nfiles, &totals.base_rows, &totals.bytes);
		add_files(bucket->deltas + first, bucket->ndeltas - first, &totals.delta_rows,
				  &totals.bytes);
	}
	if (set != NULL)
	{
		size_t bytes;

		add_files(set->spilled, set->nspilled, &totals.delta_rows, &totals.bytes);
		totals.delta_rows += tx_write_set_unspilled(set, &bytes);
		totals.bytes += (double) bytes;
	}
	return totals;
}

/* Records beyond the base may be new rows, or changes to old ones: few of them, mostly changes. */
void
tx_estimate_size(Relation rel, int32 *widths, BlockNumber *pages, double *tuples,
				 double *all_visible)
{
	Totals totals = count_records(tx_table_refresh(rel));
	double records = totals.base_rows + totals.delta_rows;
	double known = Max(totals.base_rows, Min(rel->rd_rel->reltuples, records));
	double unknown = records - known;

	*tuples = rint(known + (records > 0 ? unknown * unknown / records : 0));
	*pages = (BlockNumber) Min(ceil(totals.bytes / BLCKSZ), MaxBlockNumber);
	*all_visible = 1;
	if (rel->rd_rel->reltuples < 0 && !rel->rd_rel->relhassubclass && *tuples < UNKNOWN_TABLE_ROWS)
	{
		*tuples = UNKNOWN_TABLE_ROWS;
		*pages = Max(*pages, UNKNOWN_TABLE_PAGES);
	}
}
