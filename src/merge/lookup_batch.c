/*
 * lookup_batch.c
 *	  Finds where the keys' rows lie as they are added, and reads them as they are taken.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "merge/lookup.h"
#include "merge/lookup_batch.h"

/* Fewer rows of a group are read sooner one by one. */
#define MIN_PICKED_ROWS 6

/* Bounds the memory, when the keys' rows lie in many files by turns. */
#define MAX_PICKS 8

/* Some rows of one row group, decoded. */
typedef struct Pick
{
	MemoryContext context;
	int count;
	int untaken;
	Datum *values; /* column after column; NULL where dropped, or known from the key */
	bool *isnull;
} Pick;

typedef struct Entry
{
	const Datum *key;
	TxPlace place;
	TxOrigin origin;
	Pick *pick; /* or NULL */
} Entry;

struct TxLookupBatch
{
	TxView *view;
	TxLookup *lookup;
	Bitmapset *known_columns;
	TxRow row;
	int count;
	int next;
	Pick picks[MAX_PICKS];
	Entry entries[TX_LOOKUP_BATCH_KEYS];
};

/* Equal integers are identical, so the key that was sought has the stored value. */
static inline bool
is_known_from_key(const TxKeyColumn *column)
{
	return column->is_integer && column->attno != TX_ATTR_ROW_NUMBER;
}

TxLookupBatch *
tx_lookup_batch_create(TxView *view)
{
	const TxKeyDesc *key = &view->schema->key;
	TxLookupBatch *batch = palloc(sizeof(TxLookupBatch));

	memset(batch, 0, offsetof(TxLookupBatch, entries));
	batch->view = view;
	batch->lookup = tx_lookup_begin(view, NULL, true, NULL);
	tx_row_init(view->schema, &batch->row);
	for (int i = 0; i < key->ncolumns; i++)
		if (is_known_from_key(&key->columns[i]))
			batch->known_columns = bms_add_member(batch->known_columns, key->columns[i].attno);
	return batch;
}

void
tx_lookup_batch_add(TxLookupBatch *batch, const Datum *key)
{
	Entry *entry;

	if (batch->next == batch->count)
		batch->next = batch->count = 0;
	Assert(batch->next == 0 && batch->count < TX_LOOKUP_BATCH_KEYS);
	entry = &batch->entries[batch->count++];
	*entry = (Entry){key};
	entry->place = tx_lookup_place(batch->lookup, key, &entry->origin);
}

static Pick *
free_pick(TxLookupBatch *batch)
{
	for (Pick *pick = batch->picks; pick < batch->picks + MAX_PICKS; pick++)
		if (pick->untaken == 0)
			return pick;
	return NULL;
}

static void
decode_rows(TxLookupBatch *batch, Pick *pick, TxFileReader *file, int group, const uint16 *rows)
{
	TupleDesc desc = batch->view->schema->desc;
	size_t nvalues = (size_t) desc->natts * pick->count;
	MemoryContext caller;

	if (pick->context == NULL)
		pick->context = AllocSetContextCreate(GetMemoryChunkContext(batch), "txtable picked rows",
											  ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(pick->context);
	caller = MemoryContextSwitchTo(pick->context);
	pick->values = palloc0_array(Datum, nvalues);
	pick->isnull = memset(palloc(nvalues), true, nvalues);
	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped && !bms_is_member(i + 1, batch->known_columns))
			tx_file_read_values(file, group, i + 1, rows, pick->count,
								pick->values + i * pick->count, pick->isnull + i * pick->count);
	MemoryContextSwitchTo(caller);
}

/* Decodes the entry's row together with the later ones of its group, if that pays. */
static void
try_picking(TxLookupBatch *batch, Entry *first, TxFileReader *file)
{
	int group = tx_file_group_of_row(file, first->origin.position);
	int64 start = tx_file_group_start(file, group);
	int64 end = start + tx_file_group_rows(file, group);
	Pick *pick = free_pick(batch);
	Entry *entries[TX_LOOKUP_BATCH_KEYS];
	uint16 rows[TX_LOOKUP_BATCH_KEYS];
	int count = 0;

	for (Entry *entry = first; pick != NULL && entry < batch->entries + batch->count; entry++)
	{
		if (entry->place != TX_PLACE_STORED || entry->origin.file != first->origin.file)
			continue;
		if (entry->origin.position >= end)
			break;
		Assert(entry->origin.position - start > (count > 0 ? rows[count - 1] : -1));
		rows[count] = entry->origin.position - start;
		entries[count++] = entry;
	}
	if (count < MIN_PICKED_ROWS)
		return;
	pick->count = pick->untaken = count;
	decode_rows(batch, pick, file, group, rows);
	for (int i = 0; i < count; i++)
		entries[i]->pick = pick;
}

static void
take_picked_row(TxLookupBatch *batch, const Entry *entry)
{
	const TxKeyDesc *key = &batch->view->schema->key;
	Pick *pick = entry->pick;
	int index = pick->count - pick->untaken--;
	TxRow *row = &batch->row;

	for (int i = 0; i < batch->view->schema->desc->natts; i++, index += pick->count)
	{
		row->isnull[i] = pick->isnull[index];
		row->values[i] = pick->values[index];
	}
	for (int i = 0; i < key->ncolumns; i++)
	{
		if (!is_known_from_key(&key->columns[i]))
			continue;
		row->values[key->columns[i].attno - 1] = entry->key[i];
		row->isnull[key->columns[i].attno - 1] = false;
	}
}

const TxRow *
tx_lookup_batch_take(TxLookupBatch *batch)
{
	Entry *entry = &batch->entries[batch->next++];

	Assert(batch->next <= batch->count);
	if (entry->place != TX_PLACE_STORED)
		return entry->place == TX_PLACE_NONE ? NULL :
											   tx_lookup_row(batch->lookup, entry->key, NULL);
	if (entry->pick == NULL)
	{
		TxFileReader *file = tx_lookup_file(batch->lookup, entry->origin.file);

		try_picking(batch, entry, file);
		if (entry->pick == NULL)
			tx_file_read_row(file, entry->origin.position, NULL, true, &batch->row);
	}
	if (entry->pick != NULL)
		take_picked_row(batch, entry);
	return &batch->row;
}
