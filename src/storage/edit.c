/*
 * edit.c
 *	  Builds edits of the manifest.
 */
#include "postgres.h"

#include "storage/manifest.h"
#include "storage/step.h"

StaticAssertDecl(TX_GARBAGE_BODY_SIZE == 72 && sizeof(TxTag) == 96 && sizeof(TxHistoryMark) == 40 &&
					 TX_UNDECIDED_HEAD_SIZE == 64,
				 "these are stored on disk");

void
tx_edit_init(TxEdit *edit)
{
	memset(edit, 0, sizeof(*edit));
	initStringInfo(&edit->steps);
	initStringInfo(&edit->history);
	initStringInfo(&edit->new_files);
}

static void
add_step(TxEdit *edit, TxStepType type, int bucket, int64 argument, const void *data, size_t size)
{
	tx_section_put(&edit->steps, type, bucket, argument, data, size);
}

static void
note_file(TxEdit *edit, const TxFile *file)
{
	appendBinaryStringInfo(&edit->new_files, (const char *) &file->number, sizeof(file->number));
}

void
tx_edit_add_delta(TxEdit *edit, const TxFile *file)
{
	add_step(edit, TX_STEP_ADD_DELTA, file->bucket, 0, file, sizeof(*file));
	note_file(edit, file);
}

void
tx_edit_drop_delta(TxEdit *edit, const TxFile *file)
{
	add_step(edit, TX_STEP_DROP_DELTA, file->bucket, 0, file, sizeof(*file));
}

void
tx_edit_add_base(TxEdit *edit, int bucket, const TxBase *base)
{
	int count = tx_base_all_files(base);
	TxFile *files = palloc(sizeof(TxFile) * count);

	for (int i = 0; i < count; i++)
	{
		files[i] = *tx_base_file(base, i);
		Assert((i < base->nfiles) == ((files[i].flags & TX_FILE_NO_DELETES) != 0));
		note_file(edit, &files[i]);
	}
	add_step(edit, TX_STEP_ADD_BASE, bucket, base->version, files, sizeof(TxFile) * count);
	pfree(files);
}

void
tx_edit_drop_base(TxEdit *edit, int bucket, TxVersion version)
{
	add_step(edit, TX_STEP_DROP_BASE, bucket, version, NULL, 0);
}

void
tx_edit_put_garbage(TxEdit *edit, const TxGarbage *garbage)
{
	add_step(edit, TX_STEP_PUT_GARBAGE, 0, (int64) garbage->log_offset, garbage,
			 TX_GARBAGE_BODY_SIZE);
}

void
tx_edit_drop_garbage(TxEdit *edit, uint64 number)
{
	add_step(edit, TX_STEP_DROP_GARBAGE, 0, (int64) number, NULL, 0);
}

void
tx_edit_put_tag(TxEdit *edit, const TxTag *tag)
{
	add_step(edit, TX_STEP_PUT_TAG, 0, 0, tag, sizeof(*tag));
}

void
tx_edit_drop_tag(TxEdit *edit, const TxTag *tag)
{
	add_step(edit, TX_STEP_DROP_TAG, 0, 0, tag, sizeof(*tag));
}

void
tx_edit_expire(TxEdit *edit, TxVersion oldest_version, TxVersion kept_version)
{
	add_step(edit, TX_STEP_EXPIRE, 0, oldest_version, &kept_version, sizeof(kept_version));
}

void
tx_edit_set_flushed(TxEdit *edit, TxVersion version, const TxHistoryMark *newest)
{
	add_step(edit, TX_STEP_FLUSHED, 0, version, newest, sizeof(*newest));
}

void
tx_edit_add_undecided(TxEdit *edit, const TxUndecided *commit)
{
	size_t size = TX_UNDECIDED_HEAD_SIZE + commit->locks_size;
	char *body = memcpy(palloc(size), commit, TX_UNDECIDED_HEAD_SIZE);

	if (commit->locks_size > 0)
		memcpy(body + TX_UNDECIDED_HEAD_SIZE, commit->locks, commit->locks_size);
	add_step(edit, TX_STEP_UNDECIDED, 0, 0, body, size);
	pfree(body);
}

void
tx_edit_drop_undecided(TxEdit *edit, TxVersion version, bool committed)
{
	add_step(edit, committed ? TX_STEP_COMMITTED : TX_STEP_ABORTED, 0, version, NULL, 0);
}

void
tx_edit_put_void(TxEdit *edit, TxVersion version)
{
	add_step(edit, TX_STEP_PUT_VOID, 0, version, NULL, 0);
}

void
tx_edit_drop_void(TxEdit *edit, TxVersion version)
{
	add_step(edit, TX_STEP_DROP_VOID, 0, version, NULL, 0);
}

void
tx_edit_from_manifest(TxEdit *edit, const TxManifest *manifest)
{
	for (int b = 0; b < manifest->nbuckets; b++)
	{
		const TxBucket *bucket = &manifest->buckets[b];

		for (int i = 0; i < bucket->nbases; i++)
			tx_edit_add_base(edit, b, &bucket->bases[i]);
		for (int i = 0; i < bucket->ndeltas; i++)
			tx_edit_add_delta(edit, &bucket->deltas[i]);
	}
	for (int i = 0; i < manifest->ngarbage; i++)
		tx_edit_put_garbage(edit, &manifest->garbage[i]);
	for (int i = 0; i < manifest->ntags; i++)
		tx_edit_put_tag(edit, &manifest->tags[i]);
	for (int i = 0; i < manifest->nundecided; i++)
		tx_edit_add_undecided(edit, &manifest->undecided[i]);
	for (int i = 0; i < manifest->nvoids; i++)
		tx_edit_put_void(edit, manifest->voids[i]);
	for (int i = 0; i < manifest->ntimes; i++)
		add_step(edit, TX_STEP_FILE_TIME, 0, manifest->times[i].version,
				 &manifest->times[i].committed_at, sizeof(TimestampTz));
	tx_edit_set_flushed(edit, manifest->flushed_version, &manifest->newest);
	tx_edit_expire(edit, manifest->oldest_version, manifest->kept_version);
	add_step(edit, TX_STEP_MARKS, 0, 0, manifest->marks, sizeof(TxHistoryMark) * manifest->nmarks);
}
