/*
 * lookup_records.c
 *	  Lists the records that a lookup has found, without their rows.
 */
#include "postgres.h"

#include "compat.h"
#include "merge/lookup_state.h"

/* Describes the record that tx_lookup_read_header() read last. */
static void
describe_record(const TxLookup *lookup, const TxStretch *stretch, TxRecordInfo *info)
{
	const TxRow *record = &lookup->folder.record;

	info->version = tx_merge_source_row_version(&stretch->source, record->version);
	info->flags = record->flags;
	info->detail = NULL;
	if (record->detail != NULL)
		info->detail = memcpy(palloc(VARSIZE_ANY(record->detail)), record->detail,
							  VARSIZE_ANY(record->detail));
}

static int
describe_stretches(TxLookup *lookup, const TxRecordInfo **records)
{
	TxRecordInfo *infos;
	binaryheap *queue;
	ListCell *cell;
	size_t most = 0;
	int count = 0;

	*records = NULL;
	if (lookup->stretches == NIL)
		return 0;
	foreach(cell, lookup->stretches)
		most += ((TxStretch *) lfirst(cell))->end - ((TxStretch *) lfirst(cell))->first;
	*records = infos = palloc_extended(most * sizeof(TxRecordInfo), MCXT_ALLOC_HUGE);
	for (queue = tx_lookup_queue_stretches(lookup); !binaryheap_empty(queue);
		 tx_lookup_pass_oldest_record(lookup, queue))
	{
		const TxStretch *stretch = (const TxStretch *) DatumGetPointer(binaryheap_first(queue));

		tx_lookup_read_header(lookup, stretch, stretch->first);
		describe_record(lookup, stretch, &infos[count++]);
	}
	return count;
}

int
tx_lookup_records(TxLookup *lookup, const Datum *key, TxVersion after, bool with_undecided,
				  const TxRecordInfo **records)
{
	MemoryContext caller = tx_lookup_begin_call(lookup, key, TX_REACH_ALL);
	int count;

	tx_lookup_search_versions(lookup, after);
	if (with_undecided)
		tx_lookup_search_undecided(lookup, after);
	count = describe_stretches(lookup, records);
	MemoryContextSwitchTo(caller);
	return count;
}

int
tx_lookup_own_records(TxLookup *lookup, const Datum *key, CommandId since,
					  const TxRecordInfo **records)
{
	MemoryContext caller = tx_lookup_begin_call(lookup, key, TX_REACH_COMMAND);
	int count;

	lookup->since = since;
	tx_lookup_search_own_writes(lookup);
	count = describe_stretches(lookup, records);
	MemoryContextSwitchTo(caller);
	return count;
}

bool
tx_lookup_own_write(TxLookup *lookup, const Datum *key, TxRecordInfo *record)
{
	MemoryContext caller = tx_lookup_begin_call(lookup, key, TX_REACH_NEWEST);

	tx_lookup_search_own_writes(lookup);
	if (lookup->stretches != NIL)
	{
		const TxStretch *newest = linitial(lookup->stretches);

		tx_lookup_read_header(lookup, newest, newest->end - 1);
		describe_record(lookup, newest, record);
	}
	MemoryContextSwitchTo(caller);
	return lookup->stretches != NIL;
}
