/*
 * rel_notes.c
 *	  Finds a relation's notes by its address.
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "planner/rel_notes.h"

typedef struct Entry
{
	RelOptInfo *rel;
	TxRelNotes notes;
	MemoryContextCallback callback;
} Entry;

static HTAB *entries;

/* The genetic optimizer frees relations in the middle of planning, and reuses their addresses. */
static void
forget(void *rel)
{
	hash_search(entries, &rel, HASH_REMOVE, NULL);
}

TxRelNotes *
tx_rel_notes(RelOptInfo *rel)
{
	Entry *entry;
	bool found;

	if (entries == NULL)
		entries = hash_create("txtable planner notes", 64,
							  &(HASHCTL){.keysize = sizeof(void *), .entrysize = sizeof(Entry)},
							  HASH_ELEM | HASH_BLOBS);
	entry = hash_search(entries, &rel, HASH_ENTER, &found);
	if (!found)
	{
		*entry = (Entry){rel, .callback = {forget, rel}};
		MemoryContextRegisterResetCallback(GetMemoryChunkContext(rel), &entry->callback);
	}
	return &entry->notes;
}
