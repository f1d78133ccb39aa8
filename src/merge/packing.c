/*
 * packing.c
 *	  Pairs the holes among a group's first rows with the live rows after those.
 */
#include "postgres.h"

#include "merge/packing.h"

/* A swap takes about as long as copying this many listed rows. */
#define SWAP_COST 4

TxPacking *
tx_packing_create(const uint64 *live, int nrows, int count)
{
	int room = nrows - count + TX_LIST_SLACK;
	TxPacking *packing;

	if ((nrows - count) * SWAP_COST > count)
		return NULL;
	packing = palloc(sizeof(TxPacking) + (2 * room + nrows) * sizeof(uint16));
	packing->live = live;
	packing->count = count;
	packing->holes = (uint16 *) (packing + 1);
	packing->fillers = packing->holes + room;
	packing->partners = packing->fillers + room;
	tx_list_few_bits(live, 0, count, PG_UINT64_MAX, packing->holes);
	packing->nswaps = tx_list_few_bits(live, count, nrows, 0, packing->fillers);
	for (int i = 0; i < packing->nswaps; i++)
	{
		packing->partners[packing->holes[i]] = packing->fillers[i];
		packing->partners[packing->fillers[i]] = packing->holes[i];
	}
	return packing;
}

#define SWAP_ENTRIES(packing, type, array)                                                         \
	for (int i = 0; i < (packing)->nswaps; i++)                                                    \
	{                                                                                              \
		type *hole = (array) + (packing)->holes[i];                                                \
		type *filler = (array) + (packing)->fillers[i];                                            \
		type dead = *hole;                                                                         \
                                                                                                   \
		*hole = *filler;                                                                           \
		*filler = dead;                                                                            \
	}

void
tx_packing_apply(const TxPacking *packing, TxVector *vector)
{
	Assert(vector->form != TX_VECTOR_DECIMAL128 && vector->scales == NULL);
	if (vector->form == TX_VECTOR_DICTIONARY)
	{
		SWAP_ENTRIES(packing, uint16, vector->codes);
	}
	else
	{
		SWAP_ENTRIES(packing, Datum, vector->values);
	}
	if (vector->isnull != NULL)
	{
		SWAP_ENTRIES(packing, bool, vector->isnull);
	}
}

void
tx_packing_map_rows(const TxPacking *packing, const uint16 *rows, int count, uint16 *mapped)
{
	uint16 moved[TX_GROUP_ROWS];
	int nmoved = 0;
	int nfillers = 0;
	int nstaying = 0;

	for (int i = 0; i < count; i++)
	{
		int row = rows[i];
		int place = tx_packing_map(packing, row);

		if (likely(place == row))
			mapped[nstaying++] = row;
		else
		{
			moved[nmoved++] = place;
			nfillers += place > row;
		}
	}

	/* `moved` has ascending fillers, and then ascending holes.  Merge them in from the top. */
	for (int left = nmoved; left > 0; left--)
	{
		int place = moved[(nfillers + left - 1) % nmoved];

		for (; nstaying > 0 && mapped[nstaying - 1] > place; nstaying--)
			mapped[nstaying + left - 1] = mapped[nstaying - 1];
		mapped[nstaying + left - 1] = place;
	}
}
