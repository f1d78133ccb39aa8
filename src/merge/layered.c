/*
 * layered.c
 *	  Notes where a layered row's values lie, and gathers them by column.
 */
#include "postgres.h"

#include "merge/bits.h"
#include "merge/engine.h"
#include "merge/layered.h"
#include "merge/packing.h"
#include "merge/pairs.h"

#define MAX_LENDERS 64
#define MAX_ROWS (TX_GROUP_ROWS / 2)
#define FIRST_ROWS 64

typedef struct Layer
{
	const bytea *mask;
	uint16 index; /* as stored */
	uint8 lender;
} Layer;

typedef struct Row
{
	int32 nfolded;
	int32 end_layer; /* its layers start where the last row's end */
} Row;

typedef struct TxLayered
{
	const TxFolder *folder;
	Row *rows;
	Layer *layers;
	int room; /* for rows */
	int nlenders;
	TxBatch *lenders[MAX_LENDERS];
} TxLayered;

/* Where each wanted row has its value of one column. */
typedef struct Picks
{
	int count;
	uint16 rows[MAX_ROWS];
	uint16 places[MAX_ROWS];
	uint8 lenders[MAX_ROWS];
	const TxVector *vectors[MAX_LENDERS];
	const TxVector *decimals; /* one of those, if any is of decimals */
	bool has_nulls;
} Picks;

TxBatch *
tx_batch_for_layered(TxBatchPool *pool, const TxFolder *folder)
{
	TxBatch *batch = tx_batch_create(pool, NULL, MAX_ROWS);
	TxLayered *layered = MemoryContextAlloc(batch->context, sizeof(TxLayered));

	layered->folder = folder;
	layered->room = FIRST_ROWS;
	layered->rows = MemoryContextAlloc(batch->context, FIRST_ROWS * sizeof(Row));
	layered->layers =
		MemoryContextAlloc(batch->context, FIRST_ROWS * TX_MAX_LAYERS * sizeof(Layer));
	layered->nlenders = 0;
	batch->state->layered = layered;
	return batch;
}

static inline int
first_layer(const TxLayered *layered, int row)
{
	return row > 0 ? layered->rows[row - 1].end_layer : 0;
}

static inline int
borrow(TxLayered *layered, TxBatch *lender)
{
	TxBatchState *state = lender->state;

	Assert(state->packing == NULL);
	if (state->lent_as >= layered->nlenders || layered->lenders[state->lent_as] != lender)
	{
		state->lent_as = layered->nlenders++;
		state->nborrowers++;
		layered->lenders[state->lent_as] = lender;
	}
	return state->lent_as;
}

bool
tx_layered_has_room(const TxBatch *batch, int nrows)
{
	return batch->nrows + nrows <= MAX_ROWS &&
		   batch->state->layered->nlenders + TX_MAX_LAYERS <= MAX_LENDERS;
}

static inline void
reserve_rows(TxBatch *batch, int nrows)
{
	TxLayered *layered = batch->state->layered;

	Assert(tx_layered_has_room(batch, nrows));
	if (batch->nrows + nrows <= layered->room)
		return;
	layered->room = Min(Max(4 * layered->room, batch->nrows + nrows), MAX_ROWS);
	layered->rows = repalloc(layered->rows, layered->room * sizeof(Row));
	layered->layers = repalloc(layered->layers, layered->room * TX_MAX_LAYERS * sizeof(Layer));
}

void
tx_batch_add_layered(TxBatch *batch, const TxLayer *layers, int nlayers, int32 nfolded)
{
	TxLayered *layered = batch->state->layered;
	int next = first_layer(layered, batch->nrows);

	Assert(nlayers <= TX_MAX_LAYERS);
	reserve_rows(batch, 1);
	for (int i = 0; i < nlayers; i++)
		layered->layers[next++] =
			(Layer){layers[i].mask, layers[i].index, borrow(layered, layers[i].batch)};
	layered->rows[batch->nrows++] = (Row){nfolded, next};
}

void
tx_batch_add_pairs(TxBatch *batch, const TxPairs *pairs, const bytea *mask)
{
	TxLayered *layered = batch->state->layered;
	int next = first_layer(layered, batch->nrows);
	int base;
	int newer;

	reserve_rows(batch, pairs->count);
	base = borrow(layered, pairs->base);
	newer = borrow(layered, pairs->newer);
	for (int i = 0; i < pairs->count; i++)
	{
		layered->layers[next++] = (Layer){NULL, pairs->base_rows[i], base};
		layered->layers[next++] = (Layer){mask, pairs->newer_rows[i], newer};
		layered->rows[batch->nrows++] = (Row){1, next};
	}
}

void
tx_layered_return_batches(TxBatch *batch)
{
	const TxLayered *layered = batch->state->layered;

	for (int i = 0; i < layered->nlenders; i++)
		tx_batch_give_back(layered->lenders[i]);
}

/* A row has its newest record's version, and its oldest one's row number. */
static inline const Layer *
layer_with(const TxLayered *layered, int row, AttrNumber attno)
{
	const Layer *first = &layered->layers[first_layer(layered, row)];
	const Layer *layer = &layered->layers[layered->rows[row].end_layer - 1];

	if (attno == TX_ATTR_VERSION)
		return layer;
	while (layer > first && (attno == TX_ATTR_ROW_NUMBER || layer->mask == NULL ||
							 !tx_mask_names(layer->mask, attno)))
		layer--;
	return layer;
}

static void
choose_values(const TxLayered *layered, AttrNumber attno, Picks *picks)
{
	for (int i = 0; i < picks->count; i++)
	{
		const Layer *layer = layer_with(layered, picks->rows[i], attno);
		const TxPacking *packing = layered->lenders[layer->lender]->state->packing;

		picks->lenders[i] = layer->lender;
		picks->places[i] = packing != NULL ? tx_packing_map(packing, layer->index) : layer->index;
	}
}

/* Decodes a lender's column, if no one has, for the picks from `first` on that are its own. */
static const TxVector *
read_lender(TxBatch *lender, AttrNumber attno, const Picks *picks, int first)
{
	TxRowBits wanted = {0};
	uint16 rows[TX_GROUP_ROWS];

	if (tx_batch_has_column(lender, attno))
		return tx_batch_column(lender, attno);
	for (int i = first; i < picks->count; i++)
		if (picks->lenders[i] == picks->lenders[first])
			tx_set_bit(wanted, picks->places[i]);
	return tx_batch_column_rows(lender, attno, rows, tx_list_bits(wanted, lender->nrows, rows));
}

static void
read_lenders(const TxLayered *layered, AttrNumber attno, Picks *picks)
{
	picks->decimals = NULL;
	picks->has_nulls = false;
	memset(picks->vectors, 0, layered->nlenders * sizeof(TxVector *));
	for (int i = 0; i < picks->count; i++)
	{
		const TxVector **vector = &picks->vectors[picks->lenders[i]];

		if (*vector != NULL)
			continue;
		*vector = read_lender(layered->lenders[picks->lenders[i]], attno, picks, i);
		if ((*vector)->form == TX_VECTOR_DECIMAL)
			picks->decimals = *vector;
		picks->has_nulls |= (*vector)->isnull != NULL;
	}
}

static void
gather_nulls(const Picks *picks, TxVector *out)
{
	for (int i = 0; i < picks->count; i++)
		if (tx_vector_isnull(picks->vectors[picks->lenders[i]], picks->places[i]))
		{
			if (out->isnull == NULL)
				out->isnull = palloc0(out->nrows);
			out->isnull[picks->rows[i]] = true;
		}
}

/* False if some value is no decimal of this scale. */
static bool
gather_decimals(const Picks *picks, int scale, TxVector *out)
{
	for (int i = 0; i < picks->count; i++)
	{
		const TxVector *from = picks->vectors[picks->lenders[i]];
		int its_scale = from->scale;
		int64 value;

		if (tx_vector_isnull(out, picks->rows[i]))
			continue;
		if (from->form == TX_VECTOR_DECIMAL)
			value = (int64) from->values[picks->places[i]];
		else if (!tx_numeric_to_decimal(tx_vector_datum(from, picks->places[i]), &value,
										&its_scale))
			return false;
		if (its_scale != scale)
			return false;
		out->values[picks->rows[i]] = Int64GetDatum(value);
	}
	out->form = TX_VECTOR_DECIMAL;
	out->scale = scale;
	return true;
}

static void
gather_datums(const Picks *picks, TxVector *out)
{
	for (int i = 0; i < picks->count; i++)
		if (!tx_vector_isnull(out, picks->rows[i]))
			out->values[picks->rows[i]] =
				tx_vector_datum(picks->vectors[picks->lenders[i]], picks->places[i]);
}

static bool
has_column(const TxFolder *folder, AttrNumber attno)
{
	if (attno <= 0)
		return attno == TX_ATTR_VERSION || attno == TX_ATTR_ROW_NUMBER;
	return folder->all_columns || bms_is_member(attno, folder->columns);
}

const TxVector *
tx_layered_column(TxBatch *batch, AttrNumber attno, const uint16 *rows, int nrows)
{
	const TxLayered *layered = batch->state->layered;
	TxVector *out = palloc0(sizeof(TxVector) + batch->nrows * sizeof(Datum));
	Picks picks;

	out->form = TX_VECTOR_FLAT;
	out->nrows = out->nvalues = batch->nrows;
	out->values = (Datum *) (out + 1);
	if (!has_column(layered->folder, attno))
	{
		out->isnull = memset(palloc(batch->nrows), true, batch->nrows);
		return out;
	}

	picks.count = rows != NULL ? nrows : batch->nrows;
	for (int i = 0; i < picks.count; i++)
		picks.rows[i] = rows != NULL ? rows[i] : i;
	choose_values(layered, attno, &picks);
	if (attno == TX_ATTR_VERSION)
	{
		for (int i = 0; i < picks.count; i++)
			out->values[picks.rows[i]] = Int64GetDatum(
				tx_batch_version(layered->lenders[picks.lenders[i]], picks.places[i]));
		return out;
	}
	read_lenders(layered, attno, &picks);
	if (picks.has_nulls)
		gather_nulls(&picks, out);
	if (picks.decimals == NULL || !gather_decimals(&picks, picks.decimals->scale, out))
		gather_datums(&picks, out);
	return out;
}

void
tx_layered_origin(TxBatch *batch, int index, TxOrigin *origin)
{
	const TxLayered *layered = batch->state->layered;
	const Layer *newest = layer_with(layered, index, TX_ATTR_VERSION);
	TxBatch *lender = layered->lenders[newest->lender];

	tx_batch_origin(lender, tx_batch_stored_row(lender, newest->index), origin);
	origin->folded = layered->rows[index].nfolded;
}
