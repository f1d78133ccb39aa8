/*
 * runtime_filter.h
 *	  The keys of a join's build side, with which the nodes below drop rows that have no partner.
 *
 * A filter passes every key that was added, and maybe others; never a NULL.  It has the range of
 * integer-like keys, and a bitmap of them if they lie close enough, or else a Bloom filter.
 * filter_route.h says where it goes.
 */
#ifndef TX_RUNTIME_FILTER_H
#define TX_RUNTIME_FILTER_H

#include "vector/frame.h"
#include "vector/hash.h"

typedef struct TxRuntimeFilter
{
	TxHashKey *key; /* not TX_KEY_FUNCTION, so that no user's code sees a row early */
	MemoryContext context;

	/* Set by its route. */
	List *nodes;	 /* through which it passes, and at which it is used */
	double at_stake; /* the rows that those expect to test */

	bool ready;
	uint32 generation; /* changes with the contents */

	/* For TX_KEY_WORD. */
	int64 min;
	int64 max;
	int64 *listed; /* if the keys are few, all of them, rising; else NULL */
	int nlisted;

	uint64 *bits;	 /* NULL if the range must do */
	int bloom_shift; /* zero if there is a bit for each word from `min` to `max` + 1 */
} TxRuntimeFilter;

extern TxRuntimeFilter *tx_filter_create(TxHashKey *key);

/*
 * Starts on a filter of `nrows` keys in this range, and says whether they must be added.  `bits` is
 * a bitmap of them that the caller happens to have, or NULL.  Processes that give the same keys and
 * arguments get filters that pass the same rows.
 */
extern bool tx_filter_begin(TxRuntimeFilter *filter, int64 nrows, int64 min, int64 max,
							uint64 *bits, Size budget);
extern void tx_filter_add(TxRuntimeFilter *filter, const TxVector *keys);
extern void tx_filter_finish(TxRuntimeFilter *filter);

/* It then passes everything. */
extern void tx_filter_clear(TxRuntimeFilter *filter);

/* One node's use of a filter. */
typedef struct TxFilterUse
{
	TxRuntimeFilter *filter;
	int column;		/* of the node's frames */
	bool by_bounds; /* the column's statistics are in the order of its words */

	/* It never rests, and drops each row that any other use might: all of a key's rows, or none. */
	bool steady;

	/* A use that drops too few rows rests for a while. */
	uint32 generation;
	int tested;
	int passed;
	int resting;
	float4 pass_rate;
} TxFilterUse;

extern TxFilterUse *tx_filter_use(TxRuntimeFilter *filter, int column, Oid type, double rows);

/*
 * As tx_expr_filter(), for a list of uses, which it keeps in the order of their merit.  Leaves
 * garbage in the current memory context.
 */
extern bool tx_filters_apply(List *uses, TxFrame *frame, uint16 *rows);

/* The share of rows that the best of them has lately passed; zero until all have been tried. */
extern double tx_filters_pass_rate(List *uses);

/* True if statistics show that no row of the group passes.  Columns are the table's. */
extern bool tx_filters_rule_out(List *uses, TxFileReader *file, int group);

#endif
