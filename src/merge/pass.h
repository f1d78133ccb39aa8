/*
 * pass.h
 *	  One forward merge of some sources over a range of keys.  A read is a series of passes.
 */
#ifndef TX_PASS_H
#define TX_PASS_H

#include "merge/reader.h"

/* What a pass merges. */
typedef struct TxPassInput
{
	List *sources;	   /* of TxMergeSource */
	bool changes_only; /* see tx_resolver_create() */
} TxPassInput;

/* For buckets first .. end - 1, in the current memory context. */
extern void tx_pass_input(const TxView *view, int first, int end, TxPassInput *input);

extern bool tx_pass_has_partials(const TxPassInput *input);

typedef struct TxPass TxPass;

/*
 * Lives in a child of the current memory context.  The spec's stats must not be NULL.  If it is
 * backward, the whole range is merged before the first slice is returned.
 */
extern TxPass *tx_pass_begin(TxView *view, const TxReadSpec *spec, const TxPassInput *input);

/* The caller gets a reference to the batch.  After false the pass is gone, but for such batches. */
extern bool tx_pass_next(TxPass *pass, TxSlice *slice);

#endif
