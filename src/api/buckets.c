/*
 * buckets.c
 *	  Weighs a table's buckets, and advises on their key and number.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "api/buckets.h"
#include "maintenance/inventory.h"
#include "storage/layout.h"

#define MB INT64CONST(1048576)

/*
 * One process compacts a bucket, at some 100 MB of files a second, and the disk holds both copies
 * meanwhile.  Advice aims well inside the limits, so that it holds while the table grows.
 */
#define LARGE_BUCKET (4096 * MB)
#define GOOD_BUCKET (1024 * MB)

/* Below this, a bucket's files are too small to compress or to be read well. */
#define SMALL_BUCKET MB

/* Chance does not double a share of this many records. */
#define HEAVY_SKEW 2.0
#define MIN_SKEWED_RECORDS 10000

int
tx_advise_more_buckets(int64 bytes, int nbuckets)
{
	if (bytes / nbuckets <= LARGE_BUCKET || nbuckets == TX_MAX_BUCKETS)
		return 0;
	return (int) pg_nextpower2_32(Min(bytes / GOOD_BUCKET, TX_MAX_BUCKETS));
}

static void
add_file(TxBucketWeight *weight, const TxListedFile *listed)
{
	if (listed->role == TX_ROLE_BASE)
		weight->base_rows += listed->file.rows;
	else
		weight->delta_rows += listed->file.rows;
	weight->files++;
	weight->bytes += listed->file.bytes;
}

static int64
records_of(const TxBucketWeight *weight)
{
	return weight->base_rows + weight->delta_rows;
}

/* Of two buckets, neither can have more than twice the mean; the test is against the others. */
static bool
is_heavy(const TxBucketWeight *weight, const TxBucketWeight *total, int nbuckets)
{
	int64 records = records_of(weight);

	return nbuckets > 1 && records >= MIN_SKEWED_RECORDS &&
		   (double) records * (nbuckets - 1) > HEAVY_SKEW * (double) (records_of(total) - records);
}

static const char *
advise(const TxBucketWeight *weight, const TxBucketWeight *total, const TxLayout *layout)
{
	int nbuckets = layout->nbuckets;
	int more = tx_advise_more_buckets(total->bytes, nbuckets);

	if (layout->nkeys > 0 && is_heavy(weight, total, nbuckets))
		return "heavy: choose a bucket_key whose values are more evenly used";
	if (more > 0)
		return psprintf("large: set buckets = %d, or partition the table", more);
	if (nbuckets > TX_DEFAULT_BUCKETS && total->bytes > 0 && total->bytes / nbuckets < SMALL_BUCKET)
		return "small: use fewer buckets, unless the table will grow";
	return NULL;
}

List *
tx_weigh_buckets(const TxTable *table)
{
	int nbuckets = table->manifest->nbuckets;
	TxBucketWeight *weights = palloc0(nbuckets * sizeof(TxBucketWeight));
	TxBucketWeight total = {0};
	TxInventory inventory;
	List *list = NIL;

	tx_inventory_take(table, &inventory);
	for (int i = 0; i < inventory.count; i++)
	{
		const TxListedFile *listed = &inventory.files[i];

		if (listed->role != TX_ROLE_BASE && listed->role != TX_ROLE_DELTA)
			continue;
		Assert(listed->file.bucket < nbuckets);
		add_file(&weights[listed->file.bucket], listed);
		add_file(&total, listed);
	}
	for (TxBucketWeight *weight = weights; weight < weights + nbuckets; weight++)
	{
		weight->skew = records_of(&total) > 0 ?
						   (double) records_of(weight) * nbuckets / (double) records_of(&total) :
						   1;
		weight->advice = advise(weight, &total, &table->schema->layout);
		list = lappend(list, weight);
	}
	return list;
}
