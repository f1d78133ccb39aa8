/*
 * candidates.c
 *	  Keeps, prunes and hands out the rows of a top-N.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "exec/top/candidates.h"
#include "vector/dense.h"

/* Each pins its footer.  Rows of further files are copied. */
#define MAX_FILES 256

/* Up to this many of a group's values are fetched singly, through the cache that lookups use. */
#define MAX_FETCHED_ROWS 4

#define KEPT (-1)

/* A file, and where it has the frames' columns. */
typedef struct StoredColumns
{
	TxFileReader *file;
	AttrNumber attnos[FLEXIBLE_ARRAY_MEMBER];
} StoredColumns;

/* One allocation, with the data of its values. */
typedef struct Row
{
	const StoredColumns *stored; /* or NULL */
	int group;
	int16 row;		/* in that group */
	int16 position; /* among the rows being added, whose values are not copied yet; or KEPT */
	NullableDatum values[FLEXIBLE_ARRAY_MEMBER]; /* the keys; and unless stored, the columns */
} Row;

typedef struct Candidate
{
	uint64 word; /* of the first key */
	Row *row;
} Candidate;

struct TxCandidates
{
	TupleDesc desc;
	TxSortKey *keys;
	int nkeys;
	bool with_ties;
	int64 wanted;

	MemoryContext context;
	Candidate *all;
	int64 count;
	int64 capacity;
	int64 prune_at;
	Size bytes;
	List *files;
	pg_prng_state pivots;

	/* Handing out. */
	int64 first; /* of the frame's rows */
	int nframed;
	TxFrame frame;
	MemoryContext frame_context;
};

static const TxVector *read_column(TxFrame *frame, int column);

TxCandidates *
tx_candidates_create(TupleDesc desc, TxSortKey *keys, int nkeys, bool with_ties)
{
	TxCandidates *candidates = palloc(sizeof(TxCandidates));

	*candidates = (TxCandidates){desc, keys, nkeys, with_ties};
	candidates->context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable top rows", ALLOCSET_DEFAULT_SIZES);
	candidates->frame_context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable top frame", ALLOCSET_DEFAULT_SIZES);
	tx_frame_init(&candidates->frame, desc->natts, read_column, candidates);
	return candidates;
}

void
tx_candidates_reset(TxCandidates *candidates, int64 wanted)
{
	Assert(wanted > 0);
	MemoryContextReset(candidates->context);
	candidates->wanted = candidates->prune_at = wanted;
	candidates->capacity = TX_GROUP_ROWS / 4;
	candidates->all =
		MemoryContextAlloc(candidates->context, candidates->capacity * sizeof(Candidate));
	candidates->count = candidates->first = 0;
	candidates->nframed = 0;
	candidates->bytes = 0;
	candidates->files = NIL;
	pg_prng_seed(&candidates->pivots, 0);
}

Size
tx_candidates_memory(const TxCandidates *candidates)
{
	return candidates->bytes + candidates->capacity * sizeof(Candidate);
}

int
tx_candidates_compare(const TxCandidates *candidates, const NullableDatum *a,
					  const NullableDatum *b)
{
	int order = 0;

	for (int i = 0; order == 0 && i < candidates->nkeys; i++)
		order = tx_order_compare(&candidates->keys[i], a[i], b[i]);
	return order;
}

static inline int
compare(const TxCandidates *candidates, Candidate a, Candidate b)
{
	if (a.word != b.word)
		return a.word < b.word ? -1 : 1;
	return tx_candidates_compare(candidates, a.row->values, b.row->values);
}

/* Puts the wanted rows first, and after them those that tie with the last; returns where they end.
 */
static int64
select_wanted(TxCandidates *candidates)
{
	Candidate *all = candidates->all;
	int64 low = 0;
	int64 high = candidates->count;

	for (;;)
	{
		Candidate pivot = all[pg_prng_uint64_range(&candidates->pivots, low, high - 1)];
		int64 first_tied = low;
		int64 end_tied = high;

		for (int64 i = low; i < end_tied;)
		{
			Candidate taken = all[i];
			int order = taken.row == pivot.row ? 0 : compare(candidates, taken, pivot);
			int64 place = order < 0 ? first_tied++ : order > 0 ? --end_tied : i;

			all[i] = all[place];
			all[place] = taken;
			i += order <= 0;
			CHECK_FOR_INTERRUPTS();
		}
		if (candidates->wanted <= first_tied)
			high = first_tied;
		else if (candidates->wanted > end_tied)
			low = end_tied;
		else
			return end_tied;
	}
}

static void
prune(TxCandidates *candidates)
{
	int64 end_tied = select_wanted(candidates);
	int64 kept = candidates->with_ties ? end_tied : candidates->wanted;

	while (candidates->count > kept)
	{
		Row *row = candidates->all[--candidates->count].row;

		if (row->position != KEPT)
			continue;
		candidates->bytes -= GetMemoryChunkSpace(row);
		pfree(row);
	}
	candidates->prune_at = kept + kept / 4 + 1;
}

/* NULL if the frame's rows must be copied. */
static const StoredColumns *
find_stored(TxCandidates *candidates, const TxFrame *frame)
{
	Size size = frame->ncolumns * sizeof(AttrNumber);
	StoredColumns *stored;
	MemoryContext caller;

	if (frame->batch == NULL || frame->batch->file == NULL)
		return NULL;
	for (int i = list_length(candidates->files) - 1; i >= 0; i--)
	{
		stored = list_nth(candidates->files, i);
		if (tx_file_info(stored->file)->number == tx_file_info(frame->batch->file)->number &&
			memcmp(stored->attnos, frame->attnos, size) == 0)
			return stored;
	}
	if (list_length(candidates->files) == MAX_FILES)
		return NULL;
	caller = MemoryContextSwitchTo(candidates->context);
	stored = palloc(offsetof(StoredColumns, attnos) + size);
	stored->file = tx_file_reopen(frame->batch->file);
	memcpy(stored->attnos, frame->attnos, size);
	candidates->files = lappend(candidates->files, stored);
	MemoryContextSwitchTo(caller);
	return stored;
}

/* The bytes that the i-th of a row's values points to. */
static inline Size
data_size(const TxCandidates *candidates, int i, NullableDatum value)
{
	int column = i - candidates->nkeys;
	bool byval = column < 0 ? candidates->keys[i].typbyval :
							  TupleDescAttr(candidates->desc, column)->attbyval;

	if (byval || value.isnull)
		return 0;
	return datumGetSize(value.value, false,
						column < 0 ? candidates->keys[i].typlen :
									 TupleDescAttr(candidates->desc, column)->attlen);
}

static Row *
copy_row(TxCandidates *candidates, const NullableDatum *values, int count)
{
	Size head = MAXALIGN(offsetof(Row, values) + count * sizeof(NullableDatum));
	Size size = head;
	char *data;
	Row *row;

	for (int i = 0; i < count; i++)
		size += MAXALIGN(data_size(candidates, i, values[i]));
	row = MemoryContextAllocHuge(candidates->context, size);
	candidates->bytes += GetMemoryChunkSpace(row);
	data = (char *) row + head;
	for (int i = 0; i < count; i++)
	{
		row->values[i] = values[i];
		if ((size = data_size(candidates, i, values[i])) == 0)
			continue;
		row->values[i].value = PointerGetDatum(memcpy(data, (char *) values[i].value, size));
		data += MAXALIGN(size);
	}
	return row;
}

/* Gives a row that has just been added a life beyond its frame. */
static Row *
keep_row(TxCandidates *candidates, const Row *added, const TxRowSet *rows,
		 const StoredColumns *stored, NullableDatum *values)
{
	int index = tx_row_at(rows, added->position);
	int count = candidates->nkeys;
	Row *row;

	memcpy(values, added->values, count * sizeof(NullableDatum));
	for (int i = 0; stored == NULL && i < candidates->desc->natts; i++)
		values[count++] = tx_vector_value(tx_frame_column(rows->frame, i), index);
	row = copy_row(candidates, values, count);
	row->stored = stored;
	row->group = stored != NULL ? rows->frame->batch->group : 0;
	row->row = (int16) (stored != NULL ? tx_batch_stored_row(rows->frame->batch, index) : index);
	row->position = KEPT;
	return row;
}

const NullableDatum *
tx_candidates_add(TxCandidates *candidates, const TxRowSet *rows, const TxVector *const *keys)
{
	Size size = offsetof(Row, values) + candidates->nkeys * sizeof(NullableDatum);
	char *space = palloc(rows->count * size);
	NullableDatum *values =
		palloc((candidates->nkeys + candidates->desc->natts) * sizeof(NullableDatum));
	const StoredColumns *stored = find_stored(candidates, rows->frame);
	int64 first_added = candidates->count;
	bool pruned;

	if (candidates->count + rows->count > candidates->capacity)
	{
		candidates->capacity = candidates->count * 3 / 2 + rows->count;
		candidates->all = repalloc_huge(candidates->all, candidates->capacity * sizeof(Candidate));
	}
	for (int position = 0; position < rows->count; position++, space += size)
	{
		Row *row = (Row *) space;

		row->position = (int16) position;
		for (int i = 0; i < candidates->nkeys; i++)
			row->values[i] = tx_vector_value(keys[i], position);
		candidates->all[candidates->count++] =
			(Candidate){tx_order_word(candidates->keys, row->values[0]), row};
	}
	if ((pruned = candidates->count >= candidates->prune_at))
		prune(candidates);
	for (int64 i = pruned ? 0 : first_added; i < candidates->count; i++)
		if (candidates->all[i].row->position != KEPT)
			candidates->all[i].row =
				keep_row(candidates, candidates->all[i].row, rows, stored, values);
	return pruned ? candidates->all[candidates->wanted - 1].row->values : NULL;
}

static int
by_place(const void *left, const void *right)
{
	const Row *a = ((const Candidate *) left)->row;
	const Row *b = ((const Candidate *) right)->row;

	if (a->stored != b->stored)
		return (uintptr_t) a->stored < (uintptr_t) b->stored ? -1 : 1;
	return a->group != b->group ? a->group - b->group : a->row - b->row;
}

void
tx_candidates_close(TxCandidates *candidates, const NullableDatum *bound)
{
	int64 count = 0;

	if (candidates->count > candidates->wanted)
		prune(candidates);
	for (int64 i = 0; i < candidates->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (bound == NULL ||
			tx_candidates_compare(candidates, candidates->all[i].row->values, bound) <= 0)
			candidates->all[count++] = candidates->all[i];
	}
	candidates->count = count;
	if (candidates->files != NIL)
		qsort(candidates->all, count, sizeof(Candidate), by_place);
}

static const TxVector *
decode_column(const Candidate *first, int count, int column)
{
	const StoredColumns *stored = first->row->stored;
	uint16 rows[TX_GROUP_ROWS];

	for (int i = 0; i < count; i++)
		rows[i] = first[i].row->row;
	return tx_vector_take(
		tx_file_read_column(stored->file, first->row->group, stored->attnos[column], rows, count),
		rows, count);
}

static const TxVector *
gather_column(const TxCandidates *candidates, const Candidate *first, int count, int column)
{
	TxVector *vector = tx_vector_create(count);

	for (int i = 0; i < count; i++)
	{
		const Row *row = first[i].row;
		NullableDatum value;

		if (row->stored == NULL)
			value = row->values[candidates->nkeys + column];
		else
			value.value = tx_file_read_value(row->stored->file, row->group, row->row,
											 row->stored->attnos[column], &value.isnull);
		vector->values[i] = value.value;
		if (value.isnull)
			tx_vector_set_null(vector, i);
	}
	return vector;
}

static const TxVector *
read_column(TxFrame *frame, int column)
{
	TxCandidates *candidates = frame->owner;
	const Candidate *first = &candidates->all[candidates->first];
	MemoryContext caller = MemoryContextSwitchTo(candidates->frame_context);
	const TxVector *vector = first->row->stored != NULL && candidates->nframed > MAX_FETCHED_ROWS ?
								 decode_column(first, candidates->nframed, column) :
								 gather_column(candidates, first, candidates->nframed, column);

	MemoryContextSwitchTo(caller);
	return vector;
}

TxFrame *
tx_candidates_next(TxCandidates *candidates)
{
	const Candidate *first = &candidates->all[candidates->first += candidates->nframed];
	int most = (int) Min(candidates->count - candidates->first, TX_GROUP_ROWS);
	int count = 0;

	MemoryContextReset(candidates->frame_context);
	while (count < most && first[count].row->stored == first->row->stored &&
		   first[count].row->group == first->row->group)
		count++;
	if ((candidates->nframed = count) == 0)
		return NULL;
	tx_frame_fill(&candidates->frame, count, 0, NULL);
	return &candidates->frame;
}
