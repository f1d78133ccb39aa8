/*
 * fold_memo.c
 *	  A hash table of folded rows, by key and columns.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "merge/fold_memo.h"

typedef struct Entry
{
	uint64 hash;
	MemoryContext context; /* for what the memo points to */
	const TxSchema
		*schema; /* each change of the table's columns, and its rollback, makes a new one */
	TxFoldMemo memo;
} Entry;

typedef struct TxFoldMemos
{
	MemoryContext context;
	HTAB *entries;
	size_t bytes;
} TxFoldMemos;

static uint64
hash_of(const TxFolder *folder, uint64 key_hash)
{
	return hash_combine64(key_hash, bms_hash_value(folder->columns));
}

const TxFoldMemo *
tx_fold_memo_find(const TxView *view, const TxFolder *folder, uint64 hash)
{
	const Entry *entry;
	const TxFoldMemo *memo;

	if (view->buffer == NULL || view->buffer->memos == NULL)
		return NULL;
	hash = hash_of(folder, hash);
	entry = hash_search(view->buffer->memos->entries, &hash, HASH_FIND, NULL);
	if (entry == NULL || entry->schema != folder->schema)
		return NULL;

	/* A rollback takes the newest records, so if the last one stands, all do. */
	memo = &entry->memo;
	if (memo->index >= view->buffer_count || view->buffer->records[memo->index]->dead ||
		memo->command > view->command || memo->all_columns != folder->all_columns ||
		!bms_equal(memo->columns, folder->columns))
		return NULL;
	return memo;
}

static TxFoldMemos *
memos_with_room(TxMemRun *buffer)
{
	HASHCTL control = {.keysize = sizeof(uint64), .entrysize = sizeof(Entry)};
	TxFoldMemos *memos = buffer->memos;

	if (memos != NULL && memos->bytes <= (size_t) work_mem * 1024)
		return memos;
	buffer->memos = NULL;
	if (memos != NULL)
		MemoryContextDelete(memos->context);
	control.hcxt = AllocSetContextCreate(buffer->context, "txtable memos", ALLOCSET_SMALL_SIZES);
	memos = MemoryContextAllocZero(control.hcxt, sizeof(TxFoldMemos));
	memos->context = control.hcxt;
	memos->entries =
		hash_create("txtable memos", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	return buffer->memos = memos;
}

void
tx_fold_memo_keep(const TxView *view, const TxFolder *folder, uint64 hash, const TxFoldMemo *memo)
{
	TxFoldMemos *memos = memos_with_room(view->buffer);
	MemoryContext context =
		AllocSetContextCreate(memos->context, "txtable memo", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Entry fresh = {hash_of(folder, hash), context, folder->schema, *memo};
	Entry *entry;
	bool found;

	fresh.memo.all_columns = folder->all_columns;
	fresh.memo.columns = bms_copy(folder->columns);
	tx_row_init(folder->schema, &fresh.memo.row);
	tx_row_copy(folder->schema, &folder->row, &fresh.memo.row);
	MemoryContextSwitchTo(caller);

	entry = hash_search(memos->entries, &fresh.hash, HASH_ENTER, &found);
	if (found)
	{
		memos->bytes -= entry->context->mem_allocated;
		MemoryContextDelete(entry->context);
	}
	*entry = fresh;
	memos->bytes += context->mem_allocated;
}
