/*
 * log.c
 *	  Frames and checks entries, and appends edits to the log.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "storage/directory.h"
#include "storage/section.h"
#include "txn/log.h"

/* The log is trimmed once this much of it is useless, and more than a checkpoint would add. */
#define MIN_TRIM_BYTES (32 * 1024)

static pg_crc32c
finish_checksum(pg_crc32c crc, const TxEntry *entry)
{
	COMP_CRC32C(crc, &entry->type, sizeof(TxEntry) - offsetof(TxEntry, type));
	FIN_CRC32C(crc);
	return crc;
}

static pg_crc32c
start_checksum(const char *body, size_t size)
{
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, body, size);
	return crc;
}

void
tx_entry_start(StringInfo entry, TxEntryType type)
{
	TxEntry header = {.type = type};

	initStringInfo(entry);
	appendBinaryStringInfo(entry, (const char *) &header, sizeof(header));
}

void
tx_entry_seal(StringInfo entry)
{
	TxEntry *header = (TxEntry *) entry->data;

	header->size = entry->len - sizeof(TxEntry);
	header->crc = start_checksum(entry->data + sizeof(TxEntry), header->size);
}

void
tx_entry_append(StringInfo entry, TxMetaChange *change, TxRing *ring, int64 argument,
				TimestampTz time)
{
	TxEntry *header = (TxEntry *) entry->data;

	header->argument = argument;
	header->time = time;
	header->crc = finish_checksum(header->crc, header);
	tx_meta_append(change, ring, entry->data, entry->len);
}

static const TxRing *
ring_of(const TxMeta *meta, TxRingKind kind)
{
	return kind == TX_RING_LOG ? &meta->log : &meta->history;
}

static bool
read_entry(Relation rel, TxRingKind kind, uint64 end, TxRingPosition *position, TxEntry *entry,
		   StringInfo body)
{
	if (end - position->offset < sizeof(*entry) ||
		!tx_ring_read(rel, kind, position, entry, sizeof(*entry)) ||
		entry->size > Min(end - position->offset, MaxAllocSize - 1))
		return false;
	resetStringInfo(body);
	enlargeStringInfo(body, (int) entry->size);
	body->len = (int) entry->size;
	return tx_ring_read(rel, kind, position, body->data, body->len) &&
		   entry->crc == finish_checksum(start_checksum(body->data, body->len), entry);
}

bool
tx_entry_read(Relation rel, TxRingKind kind, const TxMeta *meta, TxRingPosition *position,
			  TxEntry *entry, StringInfo body)
{
	TxRingPosition start = *position;
	const TxRingPosition *head;
	TxMeta now;

	if (read_entry(rel, kind, ring_of(meta, kind)->end.offset, position, entry, body))
		return true;
	tx_meta_read(rel, &now);
	head = &ring_of(&now, kind)->head;

	/* Trimming redirects the link that leads to the head's page, which the caller may have used. */
	if (head->offset < start.offset || (head->offset == start.offset && head->block == start.block))
		tx_page_damaged(rel, start.block, "a log entry fails its checksum");
	return false;
}

bool
tx_entry_parse(const char *data, size_t size, TxEntry *entry)
{
	if (size < sizeof(*entry))
		return false;
	memcpy(entry, data, sizeof(*entry));
	return entry->size <= size - sizeof(*entry) &&
		   entry->crc == finish_checksum(start_checksum(data + sizeof(*entry), entry->size), entry);
}

bool
tx_entry_skip(Relation rel, const TxEntry *entry)
{
	if (entry->type <= TX_ENTRY_HISTORY || entry->type > PG_UINT16_MAX)
		return false;
	tx_section_skip(entry->type, RelationGetRelationName(rel));
	return true;
}

static void
make_entry(StringInfo entry, TxEntryType type, const StringInfoData *body)
{
	tx_entry_start(entry, type);
	appendBinaryStringInfo(entry, body->data, body->len);
	tx_entry_seal(entry);
}

static void
append_edit(Relation rel, LWLock *gate, TxEdit *edit)
{
	TxMetaChange change;
	TxMeta *meta = &change.meta;
	StringInfoData history;
	StringInfoData entry;

	make_entry(&history, TX_ENTRY_HISTORY, &edit->history);

	LWLockAcquire(gate, LW_EXCLUSIVE);
	tx_meta_begin(&change, rel);
	if (edit->flushed_version > 0)
	{
		if (edit->history.len > 0)
			tx_entry_append(&history, &change, &meta->history, 0, 0);
		edit->newest.position = meta->history.end;
		tx_edit_set_flushed(edit, edit->flushed_version, &edit->newest);
		meta->tail_bytes -= edit->flushed_tail_bytes;
		meta->pending_files -= edit->flushed_files;
		if (meta->locks_version <= edit->flushed_version)
			meta->locks_version = edit->locks_version;
	}
	make_entry(&entry, TX_ENTRY_EDIT, &edit->steps);
	tx_entry_append(&entry, &change, &meta->log, 0, 0);
	tx_meta_finish(&change);

	/* Nothing may fail before this: an abort would remove files that the log names. */
	for (int at = 0; at < edit->new_files.len; at += sizeof(uint64))
		tx_file_keep(*(uint64 *) (edit->new_files.data + at));
	LWLockRelease(gate);
	pfree(history.data);
	pfree(entry.data);
}

/*
 * Writes the manifest out whole, as of what this backend has replayed, and recycles the log before
 * the oldest unflushed commit.  Entries that arrive meanwhile are replayed on top of it.
 *
 * Steps that replay skipped are not in the manifest, and so end here.  Copying them would be wrong,
 * as there is no telling whether our edits have made them untrue.
 */
static void
trim_log(Relation rel, LWLock *gate, const TxTable *table)
{
	TxRingPosition head = table->ncommits > table->nundecided ?
							  table->commits[table->nundecided].position :
							  table->position;
	uint64 useless = head.offset - table->meta.log.head.offset;
	uint64 worthwhile = MIN_TRIM_BYTES + 4 * sizeof(TxFile) * table->manifest->nfiles;
	TxMetaChange change;
	StringInfoData entry;
	TxEdit edit;

	for (int i = 0; i < table->manifest->nundecided; i++)
		worthwhile += table->manifest->undecided[i].locks_size;
	if (useless < worthwhile)
		return;
	tx_edit_init(&edit);
	tx_edit_from_manifest(&edit, table->manifest);
	make_entry(&entry, TX_ENTRY_CHECKPOINT, &edit.steps);

	LWLockAcquire(gate, LW_EXCLUSIVE);
	tx_meta_begin(&change, rel);
	if (change.meta.checkpoint.offset == table->meta.checkpoint.offset)
	{
		change.meta.checkpoint = change.meta.log.end;
		tx_entry_append(&entry, &change, &change.meta.log, (int64) table->position.offset, 0);
		tx_meta_trim(&change, &change.meta.log, &head);
		tx_meta_finish(&change);
	}
	else
		ReleaseBuffer(change.buffer);
	LWLockRelease(gate);
	pfree(entry.data);
	pfree(edit.steps.data);
	pfree(edit.new_files.data);
}

static void
trim_history(Relation rel, LWLock *gate, const TxTable *table)
{
	const TxManifest *manifest = table->manifest;
	TxMetaChange change;

	if (manifest->nmarks == 0 || manifest->marks[0].version >= manifest->kept_version ||
		manifest->marks[0].position.offset <= table->meta.history.head.offset)
		return;
	LWLockAcquire(gate, LW_EXCLUSIVE);
	tx_meta_begin(&change, rel);
	if (manifest->marks[0].position.offset > change.meta.history.head.offset)
		tx_meta_trim(&change, &change.meta.history, &manifest->marks[0].position);
	tx_meta_finish(&change);
	LWLockRelease(gate);
}

void
tx_edit_publish(Relation rel, TxEdit *edit)
{
	LWLock *gate = tx_gate(tx_gate_index(tx_table_for_write(rel)->storage.id));
	const TxTable *table;

	append_edit(rel, gate, edit);
	table = tx_table_refresh(rel);
	trim_log(rel, gate, table);
	trim_history(rel, gate, table);
}
