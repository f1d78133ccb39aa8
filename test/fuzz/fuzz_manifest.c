/*
 * fuzz_manifest.c
 *	  Applies the input as the steps of an edit.  Whatever manifest results must be one that can be
 *	  copied, and written out and read back.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "fuzz.h"
#include "storage/manifest.h"
#include "storage/step.h"

#define NBUCKETS 3

void
fuzz_begin(void)
{
	TxFile files[] = {{.number = 1,
					   .min_version = 1,
					   .max_version = 1,
					   .kind = TX_FILE_DELTA,
					   .flags = TX_FILE_NO_DELETES},
					  {.number = 2, .min_version = 2, .max_version = 3, .kind = TX_FILE_DELTA}};
	TxTag tag = {.name = {"tag"}, .version = 2};
	TxHistoryMark mark = {.version = 3, .position = {5000, 1}};
	TxEdit edit;

	tx_edit_init(&edit);
	tx_edit_add_delta(&edit, &files[0]);
	tx_edit_add_delta(&edit, &files[1]);
	tx_edit_add_base(&edit, 0, &(TxBase){3, 1, files});
	tx_edit_set_flushed(&edit, 3, &mark);
	tx_edit_put_tag(&edit, &tag);
	fuzz_seed(edit.steps.data, edit.steps.len);
	tx_edit_drop_delta(&edit, &files[0]);
	tx_edit_drop_base(&edit, 0, 3);
	tx_edit_put_garbage(&edit, &(TxGarbage){files[0], 1, 1});
	tx_edit_drop_garbage(&edit, 1);
	tx_edit_drop_tag(&edit, &tag);
	tx_edit_expire(&edit, 3, 2);
	fuzz_seed(edit.steps.data, edit.steps.len);

	/* So far format version 1 could have written it. */
	tx_edit_put_garbage(&edit, &(TxGarbage){files[1], 1, 1, 9000});
	tx_edit_add_base(&edit, 0, &(TxBase){3, 1, files, 1, files + 1});
	tx_section_put(&edit.steps, TX_STEP_FILE_TIME, 0, 3, &(TimestampTz){7}, sizeof(TimestampTz));
	tx_section_put(&edit.steps, TX_TAG_SKIPPABLE | 1000, NBUCKETS, 1, "later", 5);
	tx_edit_put_tag(&edit, &tag);
	fuzz_seed(edit.steps.data, edit.steps.len);
	tx_section_put(&edit.steps, 1000, 0, 1, "later", 5);
	fuzz_seed(edit.steps.data, edit.steps.len);
}

void
fuzz_one(FuzzInput *input)
{
	TxManifest *manifest;
	TxManifest *rebuilt;
	TxEdit edit;

	/* Manifests are made there, and should go with this input. */
	TopMemoryContext = CurrentMemoryContext;
	manifest = tx_manifest_create(NBUCKETS);
	rebuilt = tx_manifest_create(NBUCKETS);
	if (tx_manifest_apply(manifest, input->data, input->size, "t"))
	{
		manifest = tx_manifest_unshare(tx_manifest_retain(manifest));
		tx_edit_init(&edit);
		tx_edit_from_manifest(&edit, manifest);
		Assert(tx_manifest_apply(rebuilt, edit.steps.data, edit.steps.len, "t"));
		Assert(rebuilt->flushed_version == manifest->flushed_version);
		Assert(rebuilt->ntags == manifest->ntags);
		for (int i = 0; i < NBUCKETS; i++)
			Assert(rebuilt->buckets[i].nbases == manifest->buckets[i].nbases &&
				   rebuilt->buckets[i].ndeltas == manifest->buckets[i].ndeltas);
	}
}
