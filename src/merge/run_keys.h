/*
 * run_keys.h
 *	  The keys of the records that count in one bucket of a run, in order and side by side.
 *
 * A run's newest keys are sought in every file of their bucket.  A cursor would visit the records
 * again for each file, and they are scattered over memory.
 */
#ifndef TX_RUN_KEYS_H
#define TX_RUN_KEYS_H

#include "merge/keys.h"
#include "merge/source.h"

/* It starts as zeros but for the parent, and serves one bucket of one run, under one view. */
typedef struct TxRunKeys
{
	MemoryContext parent;
	int count;
	TxBatchKeys keys;
	TxVersion *versions;
	uint8 *flags;

	MemoryContext context;
	TxMergeSource listed;
} TxRunKeys;

/* The source has the run, or an excerpt of its end.  Does nothing if it was the last one, too. */
extern void tx_run_keys_list(TxRunKeys *list, const TxView *view, const TxMergeSource *source);

#endif
