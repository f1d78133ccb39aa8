/*
 * entry.h
 *	  Makes an index's entries of a table's rows.
 */
#ifndef TX_ENTRY_H
#define TX_ENTRY_H

#include "nodes/execnodes.h"

#include "txn/tree.h"

/* Lives in the memory context that it was made in, and no longer than the transaction. */
typedef struct TxIndex
{
	Oid oid;
	const TxSchema *table;
	TxSchema *tree;
	Bitmapset *inputs;		/* the table's columns that decide an entry, besides its key */
	bool computes;			/* it has expressions or a predicate */
	bool may_fail;			/* and those may raise an error */
	bool may_fail_on_nulls; /* even if all inputs are NULL */

	/* The rest is private. */
	MemoryContext context;
	int ncolumns;
	int nranks;
	AttrNumber *attnos; /* zero for an expression */
	int16 *null_ranks;
	List *expressions;
	List *predicate;
	bool runs_user_code;
	bool ready; /* the states below exist, and no error has cut them off */
	List *expression_states;
	ExprState *predicate_state;
	ExprContext *econtext;
} TxIndex;

extern TxIndex *tx_index_describe(Relation rel, Relation index);

/* The indexes that writers of a table keep up. */
typedef struct TxIndexes
{
	List *list;
	Bitmapset *inputs; /* of any of them */
	bool has_unique;
	bool may_fail_on_earlier; /* on this transaction's records from before a build */
	bool may_refuse;		  /* a row: by its uniqueness, or by an error in an expression */
	Bitmapset *referable; /* the columns that a foreign key could reference through one of them */
} TxIndexes;

/* NULL if there are none.  They last for the transaction. */
extern TxIndexes *tx_indexes(Relation rel);

/* Whether a change of a row must keep out those who reference it.  `indexes` may be NULL. */
extern bool tx_changes_referable_column(const TxIndexes *indexes, const TxRow *old,
										const TxRow *new);

/* An entry, with its key in the tree.  Its values may point into the table's row. */
typedef struct TxIndexEntry
{
	TxRow row;
	Datum *key;
} TxIndexEntry;

/* In the current memory context.  NULL if there is no row, or if the predicate leaves it out. */
extern TxIndexEntry *tx_index_entry(TxIndex *index, const TxRow *row);

/* Either may be NULL. */
extern bool tx_entries_identical(const TxIndex *index, const TxIndexEntry *a,
								 const TxIndexEntry *b);
extern bool tx_entries_share_key(const TxIndex *index, const TxIndexEntry *a,
								 const TxIndexEntry *b);

/* Whether no other row may have its key. */
static inline bool
tx_entry_is_exclusive(const TxIndex *index, const TxIndexEntry *entry)
{
	return entry != NULL && tx_key_is_exclusive(&index->tree->key, entry->key);
}

/* The table's key, among the columns of one of the tree's rows. */
static inline const Datum *
tx_entry_row_key(const TxIndex *index, const TxRow *entry)
{
	return entry->values + index->ncolumns + index->nranks;
}

/* What the rank of a NULL is in one of the index's key columns. */
static inline int16
tx_null_rank(bool nulls_first)
{
	return nulls_first ? -1 : 1;
}

/* The inputs, and the table's key columns. */
extern Bitmapset *tx_index_columns(const TxIndex *index);

/* Visits the entry of each of the view's rows, in memory that does not last.  Returns how many. */
typedef void (*TxEntryVisitor)(const TxIndexEntry *entry, void *arg);

extern int64 tx_index_each_entry(TxIndex *index, TxView *view, TxEntryVisitor visit, void *arg);

/* Those that a view of a tree has. */
extern int64 tx_count_entries(TxView *tree);

#endif
