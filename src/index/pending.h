/*
 * pending.h
 *	  Blind records, whose entries are not known until their keys are locked at commit.
 *
 * Until then a reader gets *candidates*: entries that a row may turn out to have, beside the ones
 * that it has had.  It must test each entry against the row.  README.md says why none is missing.
 */
#ifndef TX_PENDING_H
#define TX_PENDING_H

#include "index/entry.h"
#include "txn/writeset.h"

/* What one statement's blind records mean to a table's indexes. */
typedef struct TxBlindEffect
{
	TxIndexes *indexes; /* or NULL */
	List *named;		/* the indexes with an input that the records set */
	bool names_unique;	/* then they must not be blind */
	bool mixes;			/* an entry may be neither the stored row's nor the record's */
} TxBlindEffect;

/* `columns` are those that the records set, if they have the flag of PARTIAL ones. */
extern void tx_blind_effect(TxBlindEffect *effect, Relation rel, uint8 flags,
							const Bitmapset *columns);

/* Whether the row would take a unique value if its key were not live; then it must not be blind. */
extern bool tx_blind_row_claims(const TxBlindEffect *effect, const TxRow *row);

/* Before a blind record is added; a DELETE has no effect to pass.  Raises the errors of index
 * expressions. */
extern void tx_pending_add(Relation rel, TxWriteSet *set, const TxBlindEffect *effect,
						   const TxRow *record);

/*
 * When a query starts, and again before it makes the tree's view.  Returns whether it must test
 * entries against rows.
 */
extern bool tx_pending_show(Relation rel, Snapshot snapshot);

typedef struct TxPending
{
	bool changes_entries;	   /* of keys that are live */
	bool mixes;				   /* then candidates come from merged rows, and none from records */
	SubTransactionId shown_in; /* invalid if there are no candidates yet */

	/* Mixed rows have candidates for views of just the versions up to this, or -1; and from this
	 * command. */
	TxVersion mixed_at;
	CommandId mixed_from;
} TxPending;

extern void tx_pending_abort_subtransaction(SubTransactionId subid);
extern void tx_pending_end_transaction(void);

#endif
