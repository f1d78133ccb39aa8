/*
 * regroup.c
 *	  Notes where each row of the next group lies, and gathers the columns once the group is known.
 *
 * Replacing rows leaves the others at their places, so the new groups stay in step with the stored
 * ones.  Inserting or deleting does not.  The next stored group that comes whole then ends the new
 * one early, or is split with it if that would leave it small.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "format/gather.h"
#include "maintenance/regroup.h"
#include "merge/pool.h"

/*
 * So many batches may be kept that the merge is done with.  A row group of one row counts for all,
 * since only such a group has no limit on its bytes.
 */
#define MAX_KEPT_BATCHES 8

/* Decoding picks out rows only if they are fewer than one in this many. */
#define PICKING_RATIO 16

typedef struct Source
{
	TxBatch *batch;
	TxVersion version;
	bool as_records;
	bool in_step; /* each of its rows is at the place that it has in the batch */
	int count;
} Source;

struct TxRegrouper
{
	const TxSchema *schema;
	MemoryContext scratch;

	int nrows;
	int limit; /* at which the writer's group is full */
	uint16 source_of[TX_GROUP_ROWS];
	uint16 row_of[TX_GROUP_ROWS];

	int nsources;
	Source sources[TX_GROUP_ROWS];
	int guide; /* the stored group that has the most rows in step, or -1 */
};

TxRegrouper *
tx_regrouper_create(const TxSchema *schema)
{
	TxRegrouper *regrouper = palloc(sizeof(TxRegrouper));

	regrouper->schema = schema;
	regrouper->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "txtable regroup", ALLOCSET_DEFAULT_SIZES);
	regrouper->nrows = regrouper->nsources = 0;
	regrouper->guide = -1;
	return regrouper;
}

/* A part for each source, with no vector yet. */
static TxGatherPart *
list_parts(const TxRegrouper *regrouper)
{
	TxGatherPart *parts = palloc(regrouper->nsources * sizeof(TxGatherPart));
	uint16 *rows = palloc(2 * regrouper->nrows * sizeof(uint16));
	uint16 *places = rows + regrouper->nrows;
	uint16 next[TX_GROUP_ROWS];

	for (int i = 0, start = 0; i < regrouper->nsources; start += regrouper->sources[i++].count)
	{
		parts[i] = (TxGatherPart){NULL, regrouper->sources[i].count, rows + start, places + start};
		next[i] = start;
	}
	for (int place = 0; place < regrouper->nrows; place++)
	{
		int at = next[regrouper->source_of[place]]++;

		rows[at] = regrouper->row_of[place];
		places[at] = place;
	}
	return parts;
}

static const TxVector *
commit_times(TxBatch *batch)
{
	TxVector *vector = palloc(sizeof(TxVector) + batch->nrows * sizeof(Datum));
	Datum *values = (Datum *) (vector + 1);

	for (int i = 0; i < batch->nrows; i++)
		values[i] = Int64GetDatum(tx_batch_commit_time(batch, i));
	*vector = (TxVector){
		.form = TX_VECTOR_FLAT, .nrows = batch->nrows, .nvalues = batch->nrows, .values = values};
	return vector;
}

static void
fill_part(const Source *source, AttrNumber attno, TxGatherPart *part)
{
	bool is_stored = attno == TX_ATTR_VERSION ? source->version < 0 :
												attno >= TX_ATTR_ROW_NUMBER || source->as_records;

	if (attno == TX_ATTR_ROW_NUMBER && source->batch->schema->remembers)
		part->vector = source->as_records ? commit_times(source->batch) : NULL;
	else
		part->vector = is_stored ? tx_batch_column(source->batch, attno) : NULL;
	part->otherwise = attno == TX_ATTR_VERSION ? Int64GetDatum(source->version) : (Datum) 0;
}

static const TxVector *
gather_column(const TxRegrouper *regrouper, TxGatherPart *parts, AttrNumber attno)
{
	const TxSchema *schema = regrouper->schema;
	TxColumnType type = tx_column_type(schema, attno);
	bool all_zeros = true;

	if (!OidIsValid(type.type) ||
		(attno == TX_ATTR_ROW_NUMBER && schema->layout.nkeys > 0 && !schema->remembers))
		return NULL;
	for (int i = 0; i < regrouper->nsources; i++)
	{
		fill_part(&regrouper->sources[i], attno, &parts[i]);
		all_zeros &= parts[i].vector == NULL && parts[i].otherwise == 0;
	}
	if (all_zeros)
		return NULL;
	if (regrouper->nsources == 1 && regrouper->sources[0].in_step && parts[0].vector != NULL)
		return parts[0].vector;
	return tx_gather(parts, regrouper->nsources, regrouper->nrows, type.byval);
}

/* The stored group of which the new one is a version, or NULL. */
static inline const Source *
complete_guide(const TxRegrouper *regrouper)
{
	const Source *guide = regrouper->guide >= 0 ? &regrouper->sources[regrouper->guide] : NULL;

	if (guide == NULL || !guide->in_step || guide->batch->nrows != regrouper->nrows ||
		guide->count < regrouper->nrows / 2)
		return NULL;
	return guide;
}

static bool
is_unchanged(const TxRegrouper *regrouper, TxGatherPart *parts, AttrNumber attno)
{
	const Source *guide = &regrouper->sources[regrouper->guide];
	TxColumnType type = tx_column_type(regrouper->schema, attno);
	uint16 replaced[TX_GROUP_ROWS / PICKING_RATIO];
	int nreplaced = regrouper->nrows - guide->count;
	const TxVector *stored;

	if (nreplaced == 0)
		return true;
	if (nreplaced >= regrouper->nrows / PICKING_RATIO)
		stored = tx_batch_column(guide->batch, attno);
	else
	{
		for (int place = 0, count = 0; count < nreplaced; place++)
			if (regrouper->source_of[place] != regrouper->guide)
				replaced[count++] = place;
		stored = tx_batch_column_rows(guide->batch, attno, replaced, nreplaced);
	}
	for (int i = 0; i < regrouper->nsources; i++)
	{
		if (i == regrouper->guide)
			continue;
		fill_part(&regrouper->sources[i], attno, &parts[i]);
		if (!tx_gather_changes_nothing(&parts[i], stored, &type))
			return false;
	}
	return true;
}

static bool
is_key_column(const TxSchema *schema, AttrNumber attno)
{
	for (int i = 0; i < schema->layout.nkeys; i++)
		if (schema->key.columns[i].attno == attno)
			return true;
	return false;
}

/* The writer is at the start of a group.  False if nothing was written. */
static bool
write_like_guide(const TxRegrouper *regrouper, TxWriter *writer, TxGatherPart *parts,
				 const TxVector **vectors)
{
	const TxBatch *stored = regrouper->sources[regrouper->guide].batch;
	int natts = regrouper->schema->desc->natts;
	bool *copied = palloc0((natts + TX_HIDDEN_COLUMNS) * sizeof(bool));

	for (int attno = TX_ATTR_DETAIL; attno <= natts; attno++)
	{
		int index = TX_COLUMN_INDEX(attno);

		copied[index] = attno > 0 &&
						tx_writer_can_copy(writer, stored->file, stored->group, attno) &&
						is_unchanged(regrouper, parts, attno);
		if (!copied[index] || is_key_column(regrouper->schema, attno))
			vectors[index] = gather_column(regrouper, parts, attno);
	}
	return tx_writer_add_group(writer, vectors, stored->file, stored->group, copied);
}

void
tx_regrouper_drain(TxRegrouper *regrouper, TxWriter *writer)
{
	int natts = regrouper->schema->desc->natts;
	MemoryContext caller;
	const TxVector **vectors;
	TxGatherPart *parts;

	if (regrouper->nrows == 0)
		return;
	caller = MemoryContextSwitchTo(regrouper->scratch);
	vectors = palloc0((natts + TX_HIDDEN_COLUMNS) * sizeof(TxVector *));
	parts = list_parts(regrouper);
	if (complete_guide(regrouper) == NULL || !tx_writer_is_between_groups(writer) ||
		!write_like_guide(regrouper, writer, parts, vectors))
	{
		for (int attno = TX_ATTR_DETAIL; attno <= natts; attno++)
		{
			CHECK_FOR_INTERRUPTS();
			if (vectors[TX_COLUMN_INDEX(attno)] == NULL)
				vectors[TX_COLUMN_INDEX(attno)] = gather_column(regrouper, parts, attno);
		}
		tx_writer_add_vectors(writer, vectors, 0, regrouper->nrows);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(regrouper->scratch);

	while (regrouper->nsources > 0)
		tx_batch_release(regrouper->sources[--regrouper->nsources].batch);
	regrouper->nrows = 0;
	regrouper->guide = -1;
}

/* A file's last group may be of any size; the others were large enough when they were made. */
static inline bool
may_stay_a_group(const TxBatch *batch)
{
	return batch->file != NULL &&
		   (batch->nrows >= TX_GROUP_ROWS / 2 || batch->group + 1 < tx_file_ngroups(batch->file));
}

static bool
keeps_too_much(const TxRegrouper *regrouper)
{
	int kept = 0;

	for (int i = 0; i < regrouper->nsources; i++)
	{
		const TxBatch *batch = regrouper->sources[i].batch;

		if (batch->state->refcount == 1)
			kept += batch->nrows == 1 ? MAX_KEPT_BATCHES : 1;
	}
	return kept >= MAX_KEPT_BATCHES;
}

/* Returns -1 if there is no room for the batch. */
static pg_noinline int
add_source(TxRegrouper *regrouper, const TxEntries *entries)
{
	if (keeps_too_much(regrouper))
		return -1;
	tx_batch_retain(entries->batch);
	entries->batch->state->source_number = regrouper->nsources;
	regrouper->sources[regrouper->nsources] =
		(Source){entries->batch, entries->version, entries->as_records, true, 0};
	return regrouper->nsources++;
}

/* A batch keeps the number that it had in an earlier group, or zero, until it is added. */
static inline int
find_source(TxRegrouper *regrouper, const TxEntries *entries)
{
	int index = entries->batch->state->source_number;

	if (likely(index < regrouper->nsources && regrouper->sources[index].batch == entries->batch))
		return index;
	return add_source(regrouper, entries);
}

static inline void
take_entries(TxRegrouper *regrouper, int index, TxEntries *entries, int count)
{
	Source *source = &regrouper->sources[index];
	uint16 *source_of = regrouper->source_of + regrouper->nrows;
	uint16 *row_of = regrouper->row_of + regrouper->nrows;

	Assert(source->version == entries->version && source->as_records == entries->as_records);
	for (int i = 0, first = entries->first; i < count; i++)
	{
		source_of[i] = index;
		row_of[i] = first + i;
	}
	source->in_step &= entries->first == regrouper->nrows;
	source->count += count;
	if (source->in_step && index != regrouper->guide && may_stay_a_group(source->batch) &&
		(regrouper->guide < 0 || source->count > regrouper->sources[regrouper->guide].count))
		regrouper->guide = index;
	regrouper->nrows += count;
	entries->first += count;
	entries->count -= count;
}

/* Tries to end the group before a stored one that comes whole. */
static pg_noinline void
fall_in_step(TxRegrouper *regrouper, TxWriter *writer, TxEntries *entries)
{
	tx_regrouper_drain(regrouper, writer);
	if (tx_writer_end_group(writer))
		return;
	take_entries(regrouper, find_source(regrouper, entries), entries, (entries->count + 1) / 2);
	tx_regrouper_drain(regrouper, writer);
	(void) tx_writer_end_group(writer);
}

bool
tx_regrouper_add(TxRegrouper *regrouper, TxWriter *writer, TxEntries *entries)
{
	int index;
	int end;

	if (unlikely(entries->count == entries->batch->nrows) && may_stay_a_group(entries->batch))
		fall_in_step(regrouper, writer, entries);
	if (unlikely(entries->count == 0 || (index = find_source(regrouper, entries)) < 0))
	{
		tx_regrouper_drain(regrouper, writer);
		return true;
	}
	if (regrouper->nrows == 0)
		regrouper->limit = tx_writer_room(writer);

	end = regrouper->limit;
	if (regrouper->guide >= 0 && regrouper->sources[regrouper->guide].in_step &&
		regrouper->sources[regrouper->guide].batch->nrows > regrouper->nrows)
		end = Min(end, regrouper->sources[regrouper->guide].batch->nrows);
	take_entries(regrouper, index, entries, Min(entries->count, end - regrouper->nrows));
	if (likely(regrouper->nrows < regrouper->limit && complete_guide(regrouper) == NULL))
		return false;
	tx_regrouper_drain(regrouper, writer);
	return true;
}
