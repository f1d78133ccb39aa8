/*
 * verify.c
 *	  Looks up each row's entry, and counts the entries that no row accounts for.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "index/entry.h"
#include "index/verify.h"
#include "merge/lookup.h"
#include "txn/snapshot.h"

typedef struct Comparison
{
	TxIndex *index;
	TxLookup *lookup;
	int64 found;
} Comparison;

static void
find_entry(const TxIndexEntry *entry, void *arg)
{
	Comparison *comparison = arg;
	TxOrigin origin;
	const TxRow *stored = tx_lookup_row(comparison->lookup, entry->key, &origin);

	comparison->found +=
		stored != NULL && tx_rows_identical(comparison->index->tree, stored, &entry->row);
}

/* Own writes may not have reached the tree yet, unless it was built with them. */
static TxView *
view_before(Relation rel, Snapshot snapshot, CommandId command)
{
	TxView *view =
		memcpy(palloc(sizeof(TxView)), tx_view_of_snapshot(rel, snapshot), sizeof(TxView));

	view->command = command;
	return view;
}

char *
tx_index_verify(Relation rel, Relation index)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TxView *tree = view_before(index, snapshot, FirstCommandId);
	TxView *table = view_before(rel, snapshot, tx_tree_built_before(&tree->storage));
	Comparison comparison = {tx_index_describe(rel, index),
							 tx_lookup_begin(tree, NULL, true, NULL)};
	int64 rows = tx_index_each_entry(comparison.index, table, find_entry, &comparison);
	int64 entries = tx_count_entries(tree);

	UnregisterSnapshot(snapshot);
	if (rows == comparison.found && entries == comparison.found)
		return NULL;
	return psprintf("it lacks the entries of %lld rows, and has %lld that no row has",
					(long long) (rows - comparison.found),
					(long long) (entries - comparison.found));
}
