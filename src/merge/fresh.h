/*
 * fresh.h
 *	  The writes that a view has and an earlier one had not, for keeping derived state up to date.
 *
 * The sources may also have older records.  Lists are in the current memory context.
 */
#ifndef TX_FRESH_H
#define TX_FRESH_H

#include "merge/source.h"

/* Some of a run's newest records, in a run of their own that is quick to sort and to walk. */
typedef struct TxExcerpt
{
	MemoryContext context;
	TxMemRun *run; /* NULL at first; it lasts until the excerpt is used again */
	int first;
} TxExcerpt;

extern bool tx_sees_all_of(const TxVisibility *seen, const TxVisibility *earlier);

/* The last version up to which `earlier` lacks nothing that is seen. */
extern TxVersion tx_agreed_version(const TxVisibility *seen, const TxVisibility *earlier);

extern List *tx_committed_sources_after(const TxView *view, int bucket, TxVersion after,
										TxExcerpt *excerpt);

/* Own writes only grow while their generation lasts, and this number grows with them. */
static inline int64
tx_own_progress(const TxView *view)
{
	return (int64) view->nspilled << 32 | view->buffer_count;
}

extern List *tx_own_sources_after(const TxView *view, int bucket, int64 progress,
								  TxExcerpt *excerpt);

#endif
