/*
 * budget.h
 *	  The one budget, txtable.read_cache, for all that this process keeps for later statements.
 *
 * What is kept waits in one queue, from which the least recently used is evicted first.  Pointers
 * into it are safe only while it is held or pinned.
 */
#ifndef TX_BUDGET_H
#define TX_BUDGET_H

#include "lib/ilist.h"

typedef enum TxKeptState
{
	TX_KEPT_NOWHERE, /* not known to the budget */
	TX_KEPT_QUEUED,
	TX_KEPT_PINNED,	 /* counted, but out of the queue */
	TX_KEPT_HELD,	 /* in use by a running statement, and not counted */
	TX_KEPT_OVERSIZE /* see `may_exceed` */
} TxKeptState;

/* Part of each thing that is kept.  It starts as zeros, but for its kind. */
typedef struct TxKept
{
	const struct TxKeptKind *kind;
	dlist_node node;
	size_t bytes;
	SubTransactionId held_in;
	uint8 state;
	uint8 reprieves; /* times that it will be passed over for eviction */
} TxKept;

/* Both functions run at the end of transactions too, so neither may fail. */
typedef struct TxKeptKind
{
	size_t (*measure)(TxKept *kept); /* zero if there is nothing to keep */
	void (*evict)(TxKept *kept);

	/*
	 * Too costly to make again for each statement.  So the last one used that is larger than the
	 * whole budget stays beside it, until another of its kind has to go.
	 */
	bool may_exceed;
} TxKeptKind;

/* Measures it, and queues it as the most recently used.  Making room is left to the caller. */
extern void tx_budget_keep(TxKept *kept);

/* It must be queued or pinned. */
extern void tx_budget_touch(TxKept *kept);

/* Until the next tx_budget_keep(). */
extern void tx_budget_pin(TxKept *kept);

/* Its owner is about to free it.  It must not be held. */
extern void tx_budget_forget(TxKept *kept);

extern size_t tx_budget_size(void);
extern bool tx_budget_has_room(size_t bytes);
extern void tx_budget_make_room(size_t bytes);

/*
 * Planning and execution are bracketed by a mark and its release, and they nest.  What is held
 * stays until the release of the bracket in which it was first held, or with none to the end of the
 * transaction; so a statement that a trigger or a comparison runs frees nothing under its caller.
 * After an error, the abort releases.
 */
extern int tx_budget_nheld;

extern void tx_budget_start_holding(TxKept *kept);
extern void tx_budget_stop_holding(int mark);

static inline void
tx_budget_hold(TxKept *kept)
{
	if (unlikely(kept->state != TX_KEPT_HELD))
		tx_budget_start_holding(kept);
}

static inline int
tx_budget_mark(void)
{
	return tx_budget_nheld;
}

static inline void
tx_budget_release(int mark)
{
	if (tx_budget_nheld > mark)
		tx_budget_stop_holding(mark);
}

extern void tx_budget_abort_subtransaction(SubTransactionId subid);

/* For things of many sizes that are freed one by one: each goes back to malloc(). */
extern MemoryContext tx_budget_context(const char *constant_name);

extern void tx_budget_init(void);

#endif
