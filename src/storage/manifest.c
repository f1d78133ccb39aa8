/*
 * manifest.c
 *	  The manifest in memory, and what each step of an edit does to it.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "storage/manifest.h"
#include "storage/step.h"

#define MAX_MARKS 512
#define MIN_MARK_SPACING 4096 /* bytes of the history ring */

typedef struct GarbagePlace
{
	uint64 number;
	int place;
	char status;
} GarbagePlace;

#define SH_PREFIX places
#define SH_ELEMENT_TYPE GarbagePlace
#define SH_KEY_TYPE uint64
#define SH_KEY number
#define SH_HASH_KEY(table, key) ((uint32) (key)) /* file numbers are random */
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* Finds garbage by number during one edit, which may name all that a long reader has held back. */
typedef struct GarbageIndex
{
	places_hash *places; /* NULL until needed */
	int count;			 /* garbage from here on has yet to be entered */
} GarbageIndex;

/* Arrays have room for a power of two of elements, so their length tells when they are full. */
static void *
copy_array(MemoryContext context, const void *elements, int count, size_t size)
{
	void *copy;

	if (count == 0)
		return NULL;
	copy = MemoryContextAlloc(context, size * pg_nextpower2_32(count));
	memcpy(copy, elements, size * count);
	return copy;
}

static void *
insert_element(MemoryContext context, void *array, int *count, int index, const void *element,
			   size_t size)
{
	char *elements = array;

	if (elements == NULL)
		elements = MemoryContextAlloc(context, size);
	else if (*count > 0 && (*count & (*count - 1)) == 0)
		elements = repalloc(elements, size * *count * 2);
	memmove(elements + size * (index + 1), elements + size * index, size * (*count - index));
	memcpy(elements + size * index, element, size);
	(*count)++;
	return elements;
}

static void
remove_element(void *array, int *count, int index, size_t size)
{
	char *elements = array;

	(*count)--;
	memmove(elements + size * index, elements + size * (index + 1), size * (*count - index));
}

#define COPY(manifest, array, count)                                                               \
	((array) = copy_array((manifest)->context, array, count, sizeof(*(array))))
#define INSERT(manifest, array, count, index, element)                                             \
	((array) =                                                                                     \
		 insert_element((manifest)->context, array, &(count), index, element, sizeof(*(array))))
#define REMOVE(array, count, index) remove_element(array, &(count), index, sizeof(*(array)))

TxManifest *
tx_manifest_create(int nbuckets)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "txtable manifest", ALLOCSET_START_SMALL_SIZES);
	TxManifest *manifest = MemoryContextAllocZero(context, sizeof(TxManifest));

	manifest->context = context;
	manifest->refcount = 1;
	manifest->nbuckets = nbuckets;
	manifest->buckets = MemoryContextAllocZero(context, sizeof(TxBucket) * nbuckets);
	manifest->newest.position.block = InvalidBlockNumber;
	return manifest;
}

TxManifest *
tx_manifest_retain(TxManifest *manifest)
{
	manifest->refcount++;
	return manifest;
}

void
tx_manifest_release(TxManifest *manifest)
{
	if (--manifest->refcount == 0)
		MemoryContextDelete(manifest->context);
}

static char *
copy_bytes(MemoryContext context, const char *bytes, size_t size)
{
	return size > 0 ? memcpy(MemoryContextAlloc(context, size), bytes, size) : NULL;
}

TxManifest *
tx_manifest_unshare(TxManifest *manifest)
{
	TxManifest *copy;
	TxManifest fresh;

	if (manifest->refcount == 1)
		return manifest;
	copy = tx_manifest_create(manifest->nbuckets);
	fresh = *copy;
	*copy = *manifest;
	copy->context = fresh.context;
	copy->refcount = 1;
	copy->buckets = fresh.buckets;
	for (int b = 0; b < copy->nbuckets; b++)
	{
		TxBucket *bucket = &copy->buckets[b];

		*bucket = manifest->buckets[b];
		COPY(copy, bucket->deltas, bucket->ndeltas);
		COPY(copy, bucket->bases, bucket->nbases);
		for (int i = 0; i < bucket->nbases; i++)
		{
			COPY(copy, bucket->bases[i].files, bucket->bases[i].nfiles);
			COPY(copy, bucket->bases[i].remembered, bucket->bases[i].nremembered);
		}
	}
	COPY(copy, copy->garbage, copy->ngarbage);
	COPY(copy, copy->tags, copy->ntags);
	COPY(copy, copy->marks, copy->nmarks);
	COPY(copy, copy->voids, copy->nvoids);
	COPY(copy, copy->times, copy->ntimes);
	COPY(copy, copy->undecided, copy->nundecided);
	for (int i = 0; i < copy->nundecided; i++)
		copy->undecided[i].locks =
			copy_bytes(copy->context, copy->undecided[i].locks, copy->undecided[i].locks_size);
	tx_manifest_release(manifest);
	return copy;
}

const TxBase *
tx_bucket_base(const TxBucket *bucket, TxVersion version)
{
	for (int i = bucket->nbases - 1; i >= 0; i--)
	{
		if (bucket->bases[i].version <= version)
			return &bucket->bases[i];
	}
	return NULL;
}

int
tx_bucket_deltas_after(const TxBucket *bucket, TxVersion version)
{
	int low = 0;
	int high = bucket->ndeltas;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (bucket->deltas[middle].max_version > version)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

bool
tx_bucket_has_version(const TxBucket *bucket, TxVersion version)
{
	int after = tx_bucket_deltas_after(bucket, version);

	return after > 0 && bucket->deltas[after - 1].max_version == version;
}

/* Undecided commits, voids and times all start with their version. */
static int
compare_versions(const void *a, const void *b)
{
	TxVersion left = *(const TxVersion *) a;
	TxVersion right = *(const TxVersion *) b;

	return (left > right) - (left < right);
}

const TxUndecided *
tx_manifest_undecided(const TxManifest *manifest, TxVersion version)
{
	if (manifest->nundecided == 0)
		return NULL;
	return bsearch(&version, manifest->undecided, manifest->nundecided, sizeof(TxUndecided),
				   compare_versions);
}

bool
tx_manifest_is_void(const TxManifest *manifest, TxVersion version)
{
	return manifest->nvoids > 0 && bsearch(&version, manifest->voids, manifest->nvoids,
										   sizeof(TxVersion), compare_versions) != NULL;
}

TimestampTz
tx_manifest_file_time(const TxManifest *manifest, TxVersion version)
{
	const TxFileTime *time = manifest->ntimes > 0 ?
								 bsearch(&version, manifest->times, manifest->ntimes,
										 sizeof(TxFileTime), compare_versions) :
								 NULL;

	return time != NULL ? time->committed_at : 0;
}

static void
prune_file_times(TxManifest *manifest)
{
	int kept = 0;

	for (int i = 0; i < manifest->ntimes; i++)
	{
		bool needed = false;

		for (int b = 0; b < manifest->nbuckets && !needed; b++)
			needed = tx_bucket_has_version(&manifest->buckets[b], manifest->times[i].version);
		if (needed)
			manifest->times[kept++] = manifest->times[i];
	}
	manifest->ntimes = kept;
}

void
tx_manifest_add_file_time(TxManifest *manifest, TxFileTime time)
{
	if (manifest->ntimes > 2 * manifest->nfiles)
		prune_file_times(manifest);
	if (manifest->ntimes == 0 || manifest->times[manifest->ntimes - 1].version < time.version)
		INSERT(manifest, manifest->times, manifest->ntimes, manifest->ntimes, &time);
}

static int
find_delta(const TxBucket *bucket, const TxFile *file)
{
	for (int i = tx_bucket_deltas_after(bucket, file->max_version) - 1;
		 i >= 0 && bucket->deltas[i].max_version == file->max_version; i--)
	{
		if (bucket->deltas[i].number == file->number)
			return i;
	}
	return -1;
}

/* The file has lost a mention; if that was its last, it is garbage. */
static void
retire(TxManifest *manifest, const TxBucket *bucket, const TxFile *file)
{
	TxGarbage garbage = {.file = *file};

	manifest->nfiles--;
	if (find_delta(bucket, file) >= 0)
		return;
	for (int b = 0; b < bucket->nbases; b++)
	{
		for (int i = 0; i < tx_base_all_files(&bucket->bases[b]); i++)
		{
			if (tx_base_file(&bucket->bases[b], i)->number == file->number)
				return;
		}
	}
	INSERT(manifest, manifest->garbage, manifest->ngarbage, manifest->ngarbage, &garbage);
	manifest->nfiles++;
}

void
tx_manifest_add_delta(TxManifest *manifest, const TxFile *file)
{
	TxBucket *bucket = &manifest->buckets[file->bucket];
	int index = tx_bucket_deltas_after(bucket, file->max_version);

	if (find_delta(bucket, file) >= 0)
		return;
	while (index > 0 && bucket->deltas[index - 1].max_version == file->max_version &&
		   bucket->deltas[index - 1].sequence > file->sequence)
		index--;
	INSERT(manifest, bucket->deltas, bucket->ndeltas, index, file);
	manifest->nfiles++;
}

static void
drop_delta(TxManifest *manifest, TxBucket *bucket, const TxFile *file)
{
	int index = find_delta(bucket, file);

	if (index >= 0)
	{
		REMOVE(bucket->deltas, bucket->ndeltas, index);
		retire(manifest, bucket, file);
	}
}

/* Puts `base`, or nothing, in the place of the base of this version. */
static void
replace_base(TxManifest *manifest, TxBucket *bucket, TxVersion version, const TxBase *base)
{
	TxBase old = {0};
	int index = 0;

	while (index < bucket->nbases && bucket->bases[index].version < version)
		index++;
	if (index < bucket->nbases && bucket->bases[index].version == version)
	{
		old = bucket->bases[index];
		REMOVE(bucket->bases, bucket->nbases, index);
	}
	if (base != NULL)
	{
		INSERT(manifest, bucket->bases, bucket->nbases, index, base);
		manifest->nfiles += tx_base_all_files(base);
	}
	for (int i = 0; i < tx_base_all_files(&old); i++)
		retire(manifest, bucket, tx_base_file(&old, i));
	if (old.files != NULL)
		pfree(old.files);
	if (old.remembered != NULL)
		pfree(old.remembered);
}

static void
note_garbage(const TxManifest *manifest, GarbageIndex *index, int place)
{
	bool found;

	places_insert(index->places, manifest->garbage[place].file.number, &found)->place = place;
}

/* Returns its place, or -1. */
static int
find_garbage(const TxManifest *manifest, GarbageIndex *index, uint64 number)
{
	const GarbagePlace *entry;

	if (index->places == NULL)
		index->places = places_create(CurrentMemoryContext, manifest->ngarbage, NULL);
	while (index->count < manifest->ngarbage)
		note_garbage(manifest, index, index->count++);
	entry = places_lookup(index->places, number);
	return entry != NULL ? entry->place : -1;
}

static void
replace_garbage(TxManifest *manifest, GarbageIndex *index, uint64 number, const TxGarbage *garbage)
{
	int place = find_garbage(manifest, index, number);

	manifest->nfiles -= manifest->ngarbage;
	if (place >= 0 && garbage != NULL)
		manifest->garbage[place] = *garbage;
	else if (place >= 0)
	{
		index->count = --manifest->ngarbage;
		manifest->garbage[place] = manifest->garbage[manifest->ngarbage];
		note_garbage(manifest, index, place);
		places_delete(index->places, number);
	}
	else if (garbage != NULL)
		INSERT(manifest, manifest->garbage, manifest->ngarbage, manifest->ngarbage, garbage);
	manifest->nfiles += manifest->ngarbage;
}

static void
replace_tag(TxManifest *manifest, TxTag *tag, bool keep)
{
	NameStr(tag->name)[NAMEDATALEN - 1] = '\0';
	for (int i = 0; i < manifest->ntags; i++)
	{
		if (manifest->tags[i].version == tag->version &&
			strcmp(NameStr(manifest->tags[i].name), NameStr(tag->name)) == 0)
		{
			REMOVE(manifest->tags, manifest->ntags, i);
			break;
		}
	}
	if (keep)
		INSERT(manifest, manifest->tags, manifest->ntags, manifest->ntags, tag);
}

static void
expire(TxManifest *manifest, TxVersion oldest_version, TxVersion kept_version)
{
	manifest->oldest_version = Max(manifest->oldest_version, oldest_version);
	manifest->kept_version = Max(manifest->kept_version, kept_version);
	while (manifest->nmarks > 1 && manifest->marks[1].version < manifest->kept_version)
		REMOVE(manifest->marks, manifest->nmarks, 0);
}

/* Marks stay few and about evenly spread, however long the history ring grows. */
static void
add_mark(TxManifest *manifest, const TxHistoryMark *mark)
{
	if (!BlockNumberIsValid(mark->position.block))
		return;
	if (manifest->nmarks > 0)
	{
		uint64 last = manifest->marks[manifest->nmarks - 1].position.offset;
		uint64 span = last - manifest->marks[0].position.offset;

		if (mark->position.offset - last < Max(MIN_MARK_SPACING, span / MAX_MARKS))
			return;
	}
	if (manifest->nmarks >= MAX_MARKS)
	{
		manifest->nmarks /= 2;
		for (int i = 1, from = 2; i < manifest->nmarks; i++, from += 2)
			manifest->marks[i] = manifest->marks[from];
	}
	INSERT(manifest, manifest->marks, manifest->nmarks, manifest->nmarks, mark);
}

static bool
add_undecided(TxManifest *manifest, const char *data, size_t size)
{
	TxUndecided commit;

	if (size < TX_UNDECIDED_HEAD_SIZE)
		return false;
	memcpy(&commit, data, TX_UNDECIDED_HEAD_SIZE);
	if (commit.previous < 0 || commit.version <= commit.previous ||
		(manifest->nundecided > 0 &&
		 commit.version <= manifest->undecided[manifest->nundecided - 1].version))
		return false;
	commit.locks_size = size - TX_UNDECIDED_HEAD_SIZE;
	commit.locks = copy_bytes(manifest->context, data + TX_UNDECIDED_HEAD_SIZE, commit.locks_size);
	INSERT(manifest, manifest->undecided, manifest->nundecided, manifest->nundecided, &commit);
	return true;
}

static void
drop_undecided(TxManifest *manifest, TxVersion version, bool committed)
{
	const TxUndecided *commit = tx_manifest_undecided(manifest, version);
	int index;

	if (commit == NULL)
		return;
	index = (int) (commit - manifest->undecided);
	for (int i = index + 1; i < manifest->nundecided && committed && !commit->locks_only; i++)
	{
		if (manifest->undecided[i].previous < version)
		{
			manifest->undecided[i].previous = version;
			manifest->undecided[i].previous_at = commit->committed_at;
		}
	}
	if (commit->locks != NULL)
		pfree(commit->locks);
	REMOVE(manifest->undecided, manifest->nundecided, index);
}

static void
replace_void(TxManifest *manifest, TxVersion version, bool keep)
{
	int index = manifest->nvoids;

	while (index > 0 && manifest->voids[index - 1] >= version)
		index--;
	if (index < manifest->nvoids && manifest->voids[index] == version)
		REMOVE(manifest->voids, manifest->nvoids, index);
	if (keep)
		INSERT(manifest, manifest->voids, manifest->nvoids, index, &version);
}

/* Only the files of remembered deletes, which come last, have any DELETE. */
static bool
add_base(TxManifest *manifest, const TxSection *step, TxFile *files, int count)
{
	TxBase base = {step->argument, count, files};

	while (base.nfiles > 0 && (files[base.nfiles - 1].flags & TX_FILE_NO_DELETES) == 0)
		base.nfiles--;
	for (int i = 0; i < base.nfiles; i++)
		if ((files[i].flags & TX_FILE_NO_DELETES) == 0)
			return false;
	if ((base.nremembered = count - base.nfiles) > 0)
		base.remembered =
			copy_array(manifest->context, files + base.nfiles, base.nremembered, sizeof(TxFile));
	replace_base(manifest, &manifest->buckets[step->bucket], base.version, &base);
	return true;
}

static bool
apply_list_step(TxManifest *manifest, const TxSection *step, const char *data)
{
	size_t size = step->tag == TX_STEP_MARKS ? sizeof(TxHistoryMark) : sizeof(TxFile);
	int count = (int) (step->size / size);
	void *elements;

	if (step->size % size != 0)
		return false;
	elements = copy_array(manifest->context, data, count, size);
	if (step->tag == TX_STEP_ADD_BASE)
		return add_base(manifest, step, elements, count);
	manifest->marks = elements;
	manifest->nmarks = count;
	return true;
}

/* The size of each known step's body; lists have any size. */
static const uint32 step_sizes[] = {
	[TX_STEP_ADD_DELTA] = sizeof(TxFile),		  [TX_STEP_DROP_DELTA] = sizeof(TxFile),
	[TX_STEP_PUT_GARBAGE] = TX_GARBAGE_BODY_SIZE, [TX_STEP_PUT_TAG] = sizeof(TxTag),
	[TX_STEP_DROP_TAG] = sizeof(TxTag),			  [TX_STEP_EXPIRE] = sizeof(TxVersion),
	[TX_STEP_FLUSHED] = sizeof(TxHistoryMark),	  [TX_STEP_FILE_TIME] = sizeof(TimestampTz)};

static bool
apply_step(TxManifest *manifest, GarbageIndex *index, const TxSection *step, const char *data)
{
	TxBucket *bucket = &manifest->buckets[step->bucket];
	union
	{
		TxFile file;
		TxGarbage garbage;
		TxTag tag;
		TxVersion version;
		TimestampTz time;
		TxHistoryMark mark;
	} body;

	if (step->tag == TX_STEP_ADD_BASE || step->tag == TX_STEP_MARKS)
		return apply_list_step(manifest, step, data);
	if (step->tag == TX_STEP_UNDECIDED)
		return add_undecided(manifest, data, step->size);
	if (step->size != step_sizes[step->tag])
		return false;
	memset(&body, 0, sizeof(body));
	memcpy(&body, data, step->size);

	switch (step->tag)
	{
		case TX_STEP_ADD_DELTA:
			if (body.file.bucket != step->bucket)
				return false;
			tx_manifest_add_delta(manifest, &body.file);
			break;
		case TX_STEP_DROP_DELTA:
			drop_delta(manifest, bucket, &body.file);
			break;
		case TX_STEP_DROP_BASE:
			replace_base(manifest, bucket, step->argument, NULL);
			break;
		case TX_STEP_PUT_GARBAGE:
			body.garbage.log_offset = (uint64) step->argument;
			replace_garbage(manifest, index, body.garbage.file.number, &body.garbage);
			break;
		case TX_STEP_DROP_GARBAGE:
			replace_garbage(manifest, index, (uint64) step->argument, NULL);
			break;
		case TX_STEP_PUT_TAG:
		case TX_STEP_DROP_TAG:
			replace_tag(manifest, &body.tag, step->tag == TX_STEP_PUT_TAG);
			break;
		case TX_STEP_EXPIRE:
			expire(manifest, step->argument, body.version);
			break;
		case TX_STEP_FLUSHED:
			manifest->flushed_version = step->argument;
			manifest->newest = body.mark;
			add_mark(manifest, &body.mark);
			break;
		case TX_STEP_COMMITTED:
		case TX_STEP_ABORTED:
			drop_undecided(manifest, step->argument, step->tag == TX_STEP_COMMITTED);
			break;
		case TX_STEP_PUT_VOID:
		case TX_STEP_DROP_VOID:
			replace_void(manifest, step->argument, step->tag == TX_STEP_PUT_VOID);
			break;
		case TX_STEP_FILE_TIME:
			tx_manifest_add_file_time(manifest, (TxFileTime){step->argument, body.time});
			break;
		default:
			return false;
	}
	return true;
}

bool
tx_manifest_apply(TxManifest *manifest, const char *steps, size_t size, const char *table)
{
	const char *end = steps + size;
	GarbageIndex index = {0};

	Assert(manifest->refcount == 1);
	while (steps < end)
	{
		TxSection step;
		const char *body = tx_section_take(&steps, end, &step);

		if (body == NULL)
			return false;
		if (step.tag >= lengthof(step_sizes))
			tx_section_skip(step.tag, table);
		else if (step.bucket >= manifest->nbuckets || !apply_step(manifest, &index, &step, body))
			return false;
	}
	if (index.places != NULL)
		places_destroy(index.places);
	return true;
}
