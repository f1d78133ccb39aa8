/*
 * segment.c
 *	  Sets marks, takes them back, and stores them.
 */
#include "postgres.h"

#include "compat.h"

#include "utils/datum.h"

#include "merge/segment.h"

#define BITMAP_BYTES sizeof(TxRowBits)

/* Steps are kept for snapshots that are a moment older than the newest. */
#define MAX_STEPS 32
#define MAX_CHANGES 4096

/* Each load repeats the steps that were added to a stored segment, so they must be few and small.
 */
#define MAX_ADDED_STEPS 16
#define MAX_ADDED_SHARE 0.25

/* Past these, decoding a group's keys costs little beside folding its rows. */
#define MAX_SPARSE_KEYS (TX_GROUP_ROWS / 8)
#define MAX_SPARSE_BYTES 8192

/* The rows are followed by their keys, in which offsets stand for pointers, and by the values. */
typedef struct TxSparseKeys
{
	uint16 size;
	uint16 count;
	uint16 rows[FLEXIBLE_ARRAY_MEMBER];
} TxSparseKeys;

#define KEYS_OFFSET(count) MAXALIGN(offsetof(TxSparseKeys, rows) + (count) * sizeof(uint16))

#define HAS_KEYS (1 << TX_MARKS)

/*
 * Then come the steps, and what each group has.  Steps may be added at the end, whose changes the
 * groups lack.  Each is followed by StoredKeys for the groups in which it patched rows.
 */
typedef struct StoredSegment
{
	int64 own_progress;
	int64 nsteps;
	uint8 parts[TX_SEGMENT_GROUPS]; /* a bit for each bitmap, and HAS_KEYS */
} StoredSegment;

typedef struct StoredStep
{
	TxVersion upto;
	int nhidden;
	int nchanges;
} StoredStep;

/* Followed by the keys, if the group has any. */
typedef struct StoredKeys
{
	int offset; /* END_OF_KEYS after the last */
	int size;
} StoredKeys;

#define END_OF_KEYS (-1)

#define CHANGE(offset, row, mark) (((offset) *TX_GROUP_ROWS + (row)) * TX_MARKS + (mark))
#define CHANGED_GROUP(change) ((change) / TX_MARKS / TX_GROUP_ROWS)
#define CHANGED_ROW(change) ((change) / TX_MARKS % TX_GROUP_ROWS)
#define CHANGED_MARK(change) ((change) % TX_MARKS)

void
tx_segment_begin_step(TxSegment *segment, const TxVisibility *seen)
{
	MemoryContext caller = MemoryContextSwitchTo(segment->context);
	TxMarkingStep *step = palloc(sizeof(TxMarkingStep));

	*step = (TxMarkingStep){*seen};
	segment->steps = lappend(segment->steps, step);
	MemoryContextSwitchTo(caller);
}

static void
note_change(TxSegment *segment, int offset, int row, TxMark mark)
{
	TxMarkingStep *step = llast(segment->steps);

	if (step->changes == NULL)
		step->changes = MemoryContextAlloc(segment->context, MAX_CHANGES * sizeof(int32));
	if (step->nchanges < MAX_CHANGES)
		step->changes[step->nchanges++] = CHANGE(offset, row, mark);
	else
		segment->steps = list_delete_first_n(segment->steps, list_length(segment->steps) - 1);
}

static inline uint64 *
bitmap_of(TxSegment *segment, int offset, TxMark mark)
{
	uint64 **bits = &segment->groups[offset].bits[mark];

	Assert(offset >= 0 && offset < segment->ngroups);
	if (*bits == NULL)
		*bits = MemoryContextAllocZero(segment->context, BITMAP_BYTES);
	return *bits;
}

bool
tx_segment_mark(TxSegment *segment, int offset, int row, TxMark mark)
{
	uint64 *bits = bitmap_of(segment, offset, mark);

	if (tx_bit_is_set(bits, row))
		return false;
	tx_set_bit(bits, row);
	if (list_length(segment->steps) > 1)
		note_change(segment, offset, row, mark);
	return true;
}

void
tx_segment_undo_step(TxSegment *segment)
{
	const TxMarkingStep *step = llast(segment->steps);

	Assert(list_length(segment->steps) > 1);
	for (int i = 0; i < step->nchanges; i++)
	{
		int32 change = step->changes[i];

		tx_clear_bit(bitmap_of(segment, CHANGED_GROUP(change), CHANGED_MARK(change)),
					 CHANGED_ROW(change));
	}
	segment->steps = list_delete_last(segment->steps);
	segment->room_for_steps = 0;
}

static void
append_aligned(StringInfo out, const void *data, size_t size)
{
	enlargeStringInfo(out, (int) MAXALIGN(size));
	if (size > 0)
		memcpy(out->data + out->len, data, size);
	out->len += (int) MAXALIGN(size);
}

/* NULL if they take too much room. */
static const TxSparseKeys *
make_sparse_keys(TxSegment *segment, const TxKeyDesc *desc, const uint16 *rows,
				 const Datum *const *keys, int count)
{
	size_t size = KEYS_OFFSET(count) + count * desc->ncolumns * sizeof(Datum);
	union
	{
		TxSparseKeys sparse;
		Datum words[MAX_SPARSE_BYTES / sizeof(Datum)];
		char bytes[MAX_SPARSE_BYTES];
	} out;
	Datum *next = out.words + KEYS_OFFSET(count) / sizeof(Datum);

	if (size > MAX_SPARSE_BYTES)
		return NULL;
	for (int i = 0; i < count; i++)
		for (int k = 0; k < desc->ncolumns; k++)
		{
			const TxKeyColumn *column = &desc->columns[k];
			Datum value = keys[i][k];
			size_t length = column->typbyval ? 0 : datumGetSize(value, false, column->typlen);

			if (size + MAXALIGN(length) > MAX_SPARSE_BYTES)
				return NULL;
			if (length > 0)
				memcpy(out.bytes + size, DatumGetPointer(value), length);
			*next++ = column->typbyval ? value : size;
			size += MAXALIGN(length);
		}
	out.sparse.size = size;
	out.sparse.count = count;
	memcpy(out.bytes + offsetof(TxSparseKeys, rows), rows, count * sizeof(uint16));
	return memcpy(MemoryContextAlloc(segment->context, size), out.bytes, size);
}

void
tx_segment_keep_keys(TxSegment *segment, int offset, const TxKeyDesc *desc, const Datum *keys)
{
	TxGroupMarks *group = &segment->groups[offset];
	uint16 rows[TX_GROUP_ROWS];
	const Datum *chosen[MAX_SPARSE_KEYS];
	int count = tx_list_bits(group->bits[TX_MARK_PATCHED], TX_GROUP_ROWS, rows);

	group->keys = NULL;
	if (count > MAX_SPARSE_KEYS)
		return;
	for (int i = 0; i < count; i++)
		chosen[i] = keys + rows[i] * desc->ncolumns;
	group->keys = make_sparse_keys(segment, desc, rows, chosen, count);
}

void
tx_segment_add_keys(TxSegment *segment, int offset, const TxKeyDesc *desc, const TxKeyedRow *known,
					int nknown)
{
	TxGroupMarks *group = &segment->groups[offset];
	const TxSparseKeys *old = group->keys;
	uint16 rows[TX_GROUP_ROWS + TX_LIST_SLACK];
	const Datum *chosen[MAX_SPARSE_KEYS];
	int count = tx_list_few_bits(group->bits[TX_MARK_PATCHED], 0, TX_GROUP_ROWS, 0, rows);
	int nold = old != NULL ? old->count : 0;
	Datum *old_keys;

	group->keys = NULL;
	if (count > MAX_SPARSE_KEYS)
		return;
	old_keys = palloc(nold * desc->ncolumns * sizeof(Datum));
	if (old != NULL)
		tx_sparse_keys_read(old, desc, old->rows, nold, old_keys);
	for (int i = 0, place = 0; i < count; i++)
	{
		while (place < nold && old->rows[place] < rows[i])
			place++;
		chosen[i] =
			place < nold && old->rows[place] == rows[i] ? old_keys + place * desc->ncolumns : NULL;
		for (int k = 0; k < nknown && chosen[i] == NULL; k++)
			if (known[k].row == rows[i])
				chosen[i] = known[k].key;

		/* The earlier ones were too long to keep. */
		if (chosen[i] == NULL)
			return;
	}
	group->keys = make_sparse_keys(segment, desc, rows, chosen, count);
}

void
tx_sparse_keys_read(const TxSparseKeys *sparse, const TxKeyDesc *desc, const uint16 *rows,
					int count, Datum *keys)
{
	char *copy = memcpy(palloc(sparse->size), sparse, sparse->size);
	const Datum *stored = (const Datum *) (copy + KEYS_OFFSET(sparse->count));

	for (int i = 0, place = 0; i < count; i++)
	{
		while (sparse->rows[place] < rows[i])
			place++;
		Assert(place < sparse->count && sparse->rows[place] == rows[i]);
		for (int k = 0; k < desc->ncolumns; k++)
		{
			Datum value = stored[place * desc->ncolumns + k];

			*keys++ = desc->columns[k].typbyval ? value : PointerGetDatum(copy + value);
		}
	}
}

/* The oldest step that is worth storing. */
static int
first_stored_step(const TxSegment *segment)
{
	int first = list_length(segment->steps) - 1;
	int changes = 0;

	for (; first > 0 && list_length(segment->steps) - first < MAX_STEPS; first--)
	{
		changes += ((TxMarkingStep *) list_nth(segment->steps, first))->nchanges;
		if (changes > MAX_CHANGES)
			break;
	}
	return first;
}

static void
store_step(const TxMarkingStep *step, bool oldest, StringInfo out)
{
	StoredStep stored = {step->seen.upto, step->seen.nhidden, oldest ? 0 : step->nchanges};

	append_aligned(out, &stored, sizeof(stored));
	append_aligned(out, step->seen.hidden, stored.nhidden * sizeof(TxVersion));
	append_aligned(out, step->changes, stored.nchanges * sizeof(int32));
}

void
tx_segment_store(const TxSegment *segment, StringInfo out)
{
	int first = first_stored_step(segment);
	StoredSegment stored = {segment->own_progress, list_length(segment->steps) - first};

	resetStringInfo(out);
	append_aligned(out, &stored, sizeof(stored));
	for (int i = first; i < list_length(segment->steps); i++)
		store_step(list_nth(segment->steps, i), i == first, out);
	for (int i = 0; i < segment->ngroups; i++)
	{
		const TxGroupMarks *group = &segment->groups[i];

		for (int mark = 0; mark < TX_MARKS; mark++)
			if (group->bits[mark] != NULL)
			{
				stored.parts[i] |= 1 << mark;
				append_aligned(out, group->bits[mark], BITMAP_BYTES);
			}
		if (group->keys != NULL)
		{
			stored.parts[i] |= HAS_KEYS;
			append_aligned(out, group->keys, group->keys->size);
		}
	}
	memcpy(out->data, &stored, sizeof(stored));
}

bool
tx_segment_store_step(const TxSegment *segment, StringInfo out)
{
	const TxMarkingStep *step = llast(segment->steps);
	bool stored[TX_SEGMENT_GROUPS] = {0};

	/* A step of too many changes has dropped the earlier ones. */
	if (segment->room_for_steps <= 0 || list_length(segment->steps) != segment->nloaded_steps + 1)
		return false;
	store_step(step, false, out);
	for (int i = 0; i < step->nchanges && out->len <= segment->room_for_bytes; i++)
	{
		int offset = CHANGED_GROUP(step->changes[i]);
		const TxSparseKeys *keys = segment->groups[offset].keys;
		StoredKeys header = {offset};

		if (CHANGED_MARK(step->changes[i]) != TX_MARK_PATCHED || stored[offset])
			continue;
		stored[offset] = true;
		header.size = keys != NULL ? keys->size : 0;
		append_aligned(out, &header, sizeof(header));
		append_aligned(out, keys, header.size);
	}
	append_aligned(out, &(StoredKeys){END_OF_KEYS}, sizeof(StoredKeys));
	return out->len <= segment->room_for_bytes;
}

static void *
take(char **data, size_t size)
{
	*data += MAXALIGN(size);
	return *data - MAXALIGN(size);
}

static const TxMarkingStep *
load_step(TxSegment *segment, char **data)
{
	const StoredStep *stored = take(data, sizeof(StoredStep));
	TxVersion *hidden = take(data, stored->nhidden * sizeof(TxVersion));
	TxMarkingStep *step;

	tx_segment_begin_step(segment, &(TxVisibility){stored->upto, stored->nhidden, hidden});
	step = llast(segment->steps);
	step->nchanges = stored->nchanges;
	step->changes = take(data, stored->nchanges * sizeof(int32));
	return step;
}

static void
load_added_step(TxSegment *segment, char **data)
{
	const TxMarkingStep *step = load_step(segment, data);
	const StoredKeys *header;

	for (int i = 0; i < step->nchanges; i++)
	{
		int32 change = step->changes[i];

		tx_set_bit(bitmap_of(segment, CHANGED_GROUP(change), CHANGED_MARK(change)),
				   CHANGED_ROW(change));
	}
	while ((header = take(data, sizeof(StoredKeys)))->offset != END_OF_KEYS)
		segment->groups[header->offset].keys = header->size > 0 ? take(data, header->size) : NULL;
}

static void
load_whole(TxSegment *segment, char **data)
{
	const StoredSegment *stored = take(data, sizeof(StoredSegment));

	segment->own_progress = stored->own_progress;
	for (int i = 0; i < stored->nsteps; i++)
		load_step(segment, data);
	for (int i = 0; i < segment->ngroups; i++)
	{
		TxGroupMarks *group = &segment->groups[i];

		for (int mark = 0; mark < TX_MARKS; mark++)
			if (stored->parts[i] & 1 << mark)
				group->bits[mark] = take(data, BITMAP_BYTES);
		if (stored->parts[i] & HAS_KEYS)
			group->keys = take(data, ((const TxSparseKeys *) *data)->size);
	}
}

void
tx_segment_load(TxSegment *segment, char *data, size_t size)
{
	char *next = data;

	memset(segment->groups, 0, segment->ngroups * sizeof(TxGroupMarks));
	segment->steps = NIL;
	segment->own_progress = 0;
	segment->room_for_steps = 0;
	if (size == 0)
		return;

	load_whole(segment, &next);
	segment->room_for_bytes =
		(int64) ((double) (next - data) * (1 + MAX_ADDED_SHARE)) - (int64) size;
	for (segment->room_for_steps = MAX_ADDED_STEPS; next < data + size; segment->room_for_steps--)
		load_added_step(segment, &next);
	Assert(next == data + size);
	segment->nloaded_steps = list_length(segment->steps);
}
