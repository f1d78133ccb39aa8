/*
 * fuzz_log.c
 *	  Replays the input as a table's log, and walks it as its history.  Checksums are all zero here.
 */
#include "postgres.h"

#include "access/transam.h"
#include "storage/procarray.h"
#include "utils/memutils.h"

#include "fuzz.h"
#include "storage/section.h"
#include "txn/commit_history.h"
#include "txn/log.h"

static FuzzInput ring;
static TxSchema *schema;
static FormData_pg_class class_row;
static RelationData relation = {.rd_rel = &class_row};

static pg_crc32c
no_checksum(pg_crc32c crc, const void *data, size_t size)
{
	return crc;
}

bool
tx_ring_read(Relation rel, TxRingKind kind, TxRingPosition *position, void *data, size_t size)
{
	if (position->offset > ring.size || size > ring.size - position->offset)
		return false;
	memcpy(data, ring.data + position->offset, size);
	position->offset += size;
	return true;
}

/* Pages are short here, so that entries straddle them. */
size_t
tx_ring_peek(Relation rel, TxRingKind kind, TxRingPosition position, uint64 end, void *data)
{
	size_t size = Min(end - position.offset, 255 - position.offset % 256);

	return tx_ring_read(rel, kind, &position, data, size) ? size : 0;
}

void
tx_meta_read(Relation rel, TxMeta *meta)
{
	memset(meta, 0, sizeof(*meta));
}

bool
TransactionIdIsInProgress(TransactionId xid)
{
	return xid % 3 == 0;
}

bool
TransactionIdDidCommit(TransactionId xid)
{
	return xid % 3 == 1;
}

static void
put_entry(StringInfo seed, uint32 type, int64 argument, const StringInfoData *body)
{
	TxEntry entry = {.type = type, .size = body->len, .argument = argument};

	appendBinaryStringInfo(seed, (char *) &entry, sizeof(entry));
	appendBinaryStringInfo(seed, body->data, body->len);
}

/* With no tag it has no section, as in format version 1. */
static void
put_commit(StringInfo seed, TxVersion version, uint16 tag)
{
	TxCommitHeader header = {.xid = version, .nfiles = 1, .nlocks = 1, .nrecords = 1};
	TxFile file = {.number = version, .kind = TX_FILE_DELTA};
	TxHeldLock lock = {.hash = 1};
	const TxRecord *record;
	StringInfoData body;
	TxRow row;

	fuzz_row(version, 0, &row);
	record = tx_memrun_add(tx_memrun_create(CurrentMemoryContext), schema, &row);
	initStringInfo(&body);
	appendBinaryStringInfo(&body, (char *) &header, sizeof(header));
	appendBinaryStringInfo(&body, (char *) &file, sizeof(file));
	appendBinaryStringInfo(&body, (char *) &lock, sizeof(lock));
	appendBinaryStringInfo(&body, (const char *) record, record->size);
	if (tag != 0)
		tx_section_put(&body, tag, 0, 1, "later", 5);
	put_entry(seed, TX_ENTRY_COMMIT, version, &body);
}

void
fuzz_begin(void)
{
	StringInfoData seed;
	TxEdit edit;

	pg_comp_crc32c = no_checksum;
	schema = fuzz_schema(1);
	tx_edit_init(&edit);
	initStringInfo(&seed);
	put_entry(&seed, TX_ENTRY_CHECKPOINT, 0, &edit.steps);
	for (TxVersion version = 1; version <= 6; version++)
		put_commit(&seed, version, 0);
	tx_edit_set_flushed(&edit, 2, &(TxHistoryMark){.version = 1});
	put_entry(&seed, TX_ENTRY_EDIT, 0, &edit.steps);
	fuzz_seed(seed.data, seed.len);

	put_commit(&seed, 7, TX_TAG_SKIPPABLE | 1000);
	put_entry(&seed, TX_TAG_SKIPPABLE | 1000, 0, &edit.steps);
	tx_section_put(&edit.steps, TX_TAG_SKIPPABLE | 1000, 0, 1, "later", 5);
	put_entry(&seed, TX_ENTRY_EDIT, 0, &edit.steps);
	fuzz_seed(seed.data, seed.len);
	put_commit(&seed, 8, 1000);
	fuzz_seed(seed.data, seed.len);

	resetStringInfo(&seed);
	for (TxVersion version = 1; version <= 3; version++)
		tx_edit_record_commit(&edit, &(TxCommitInfo){version, 700 + version, 1000000 * version, 5});
	put_entry(&seed, TX_ENTRY_HISTORY, 0, &edit.history);
	fuzz_seed(seed.data, seed.len);
	put_entry(&seed, TX_TAG_SKIPPABLE | 1000, 0, &edit.history);
	fuzz_seed(seed.data, seed.len);
}

static bool
check_commit(const TxCommitInfo *commit, void *last_version)
{
	Assert(commit->version > *(TxVersion *) last_version);
	*(TxVersion *) last_version = commit->version;
	return true;
}

void
fuzz_one(FuzzInput *input)
{
	TxTable table = {.schema = schema};
	TxEntry first;

	/* What replay keeps there should go with this input. */
	TopMemoryContext = CurrentMemoryContext;
	ring = *input;
	fuzz_bytes(input, &first, sizeof(first));
	table.meta.log.end.offset = table.meta.history.end.offset = ring.size;
	table.meta.checkpoint.block = first.type == TX_ENTRY_CHECKPOINT ? 1 : InvalidBlockNumber;

	if (first.type == TX_ENTRY_HISTORY)
	{
		TxVersion last_version = 0;

		table.manifest = tx_manifest_create(1);
		table.manifest->newest.version = TX_VERSION_MAX;
		(void) tx_history_walk_flushed(&relation, &table, 0, check_commit, &last_version);
	}
	else if (tx_log_replay(&relation, &table))
	{
		tx_log_settle(&table);
		Assert(table.nsettled <= table.ncommits);
		for (int i = 0; i < table.ncommits; i++)
			Assert(table.commits[i].first_record + table.commits[i].nrecords <= table.tail->count);
	}
}
