/*
 * segment.c
 *	  Sets marks, takes them back, and stores them.
 */
#include "postgres.h"

#include "compat.h"

#include "merge/bits.h"
#include "utils/datum.h"

#include "merge/segment.h"

#define BITMAP_BYTES sizeof(TxRowBits)

/* Steps are kept for snapshots that are a moment older than the newest. */
#define MAX_STEPS 32
#define MAX_CHANGES 4096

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

/* Then come the steps, and what each group has. */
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
		step->changes[step->nchanges++] = (offset * TX_GROUP_ROWS + row) * TX_MARKS + mark;
	else
		segment->steps = list_delete_first_n(segment->steps, list_length(segment->steps) - 1);
}

bool
tx_segment_mark(TxSegment *segment, int offset, int row, TxMark mark)
{
	uint64 **bits = &segment->groups[offset].bits[mark];

	Assert(offset >= 0 && offset < segment->ngroups);
	if (*bits == NULL)
		*bits = MemoryContextAllocZero(segment->context, BITMAP_BYTES);
	else if (tx_bit_is_set(*bits, row))
		return false;
	tx_set_bit(*bits, row);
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
		int record = step->changes[i] / TX_MARKS;
		uint64 *bits = segment->groups[record / TX_GROUP_ROWS].bits[step->changes[i] % TX_MARKS];

		tx_clear_bit(bits, record % TX_GROUP_ROWS);
	}
	segment->steps = list_delete_last(segment->steps);
}

static void
append_aligned(StringInfo out, const void *data, size_t size)
{
	enlargeStringInfo(out, (int) MAXALIGN(size));
	if (size > 0)
		memcpy(out->data + out->len, data, size);
	out->len += (int) MAXALIGN(size);
}

void
tx_segment_keep_keys(TxSegment *segment, int offset, const TxKeyDesc *desc, const Datum *keys)
{
	TxGroupMarks *group = &segment->groups[offset];
	uint16 rows[TX_GROUP_ROWS];
	int count = tx_list_bits(group->bits[TX_MARK_PATCHED], TX_GROUP_ROWS, rows);
	size_t size = KEYS_OFFSET(count) + count * desc->ncolumns * sizeof(Datum);
	union
	{
		TxSparseKeys sparse;
		Datum words[MAX_SPARSE_BYTES / sizeof(Datum)];
		char bytes[MAX_SPARSE_BYTES];
	} out;
	Datum *next = out.words + KEYS_OFFSET(count) / sizeof(Datum);

	group->keys = NULL;
	if (count > MAX_SPARSE_KEYS || size > MAX_SPARSE_BYTES)
		return;
	for (int i = 0; i < count; i++)
		for (int k = 0; k < desc->ncolumns; k++)
		{
			const TxKeyColumn *column = &desc->columns[k];
			Datum value = keys[rows[i] * desc->ncolumns + k];
			size_t length = column->typbyval ? 0 : datumGetSize(value, false, column->typlen);

			if (size + MAXALIGN(length) > MAX_SPARSE_BYTES)
				return;
			if (length > 0)
				memcpy(out.bytes + size, DatumGetPointer(value), length);
			*next++ = column->typbyval ? value : size;
			size += MAXALIGN(length);
		}
	out.sparse.size = size;
	out.sparse.count = count;
	memcpy(out.bytes + offsetof(TxSparseKeys, rows), rows, count * sizeof(uint16));
	group->keys = memcpy(MemoryContextAlloc(segment->context, size), out.bytes, size);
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

	initStringInfo(out);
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

static void *
take(char **data, size_t size)
{
	*data += MAXALIGN(size);
	return *data - MAXALIGN(size);
}

static void
load_step(TxSegment *segment, char **data)
{
	const StoredStep *stored = take(data, sizeof(StoredStep));
	TxVersion *hidden = take(data, stored->nhidden * sizeof(TxVersion));
	TxMarkingStep *step;

	tx_segment_begin_step(segment, &(TxVisibility){stored->upto, stored->nhidden, hidden});
	step = llast(segment->steps);
	step->nchanges = stored->nchanges;
	step->changes = take(data, stored->nchanges * sizeof(int32));
}

void
tx_segment_load(TxSegment *segment, char *data)
{
	const StoredSegment *stored = data != NULL ? take(&data, sizeof(StoredSegment)) : NULL;

	memset(segment->groups, 0, segment->ngroups * sizeof(TxGroupMarks));
	segment->steps = NIL;
	segment->own_progress = stored != NULL ? stored->own_progress : 0;
	for (int i = 0; stored != NULL && i < stored->nsteps; i++)
		load_step(segment, &data);
	for (int i = 0; stored != NULL && i < segment->ngroups; i++)
	{
		TxGroupMarks *group = &segment->groups[i];

		for (int mark = 0; mark < TX_MARKS; mark++)
			if (stored->parts[i] & 1 << mark)
				group->bits[mark] = take(&data, BITMAP_BYTES);
		if (stored->parts[i] & HAS_KEYS)
			group->keys = take(&data, ((const TxSparseKeys *) data)->size);
	}
}
