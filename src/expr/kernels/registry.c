/*
 * registry.c
 *	  Finds kernels by the OID of the function that they stand in for.
 */
#include "postgres.h"

#include "access/transam.h"

#include "expr/kernels/kernel.h"

#define PLACE_BITS 10

static const TxKernel *const families[] = {
	tx_integer_kernels, tx_float_kernels, tx_numeric_kernels, tx_time_kernels,
	tx_string_kernels,	tx_like_kernels,  tx_regex_kernels,	  tx_jsonb_kernels};

/* For each built-in function, its family's number plus one, and its place there; or zero. */
static uint16 places[FirstGenbkiObjectId];

static void
fill_places(void)
{
	for (size_t family = 0; family < lengthof(families); family++)
		for (int place = 0; OidIsValid(families[family][place].function); place++)
		{
			Assert(place < 1 << PLACE_BITS && places[families[family][place].function] == 0);
			places[families[family][place].function] = (family + 1) << PLACE_BITS | place;
		}
}

const TxKernel *
tx_kernel_find(Oid function)
{
	int place;

	if (unlikely(places[families[0]->function] == 0))
		fill_places();
	if (function >= lengthof(places) || (place = places[function]) == 0)
		return NULL;
	return &families[(place >> PLACE_BITS) - 1][place % (1 << PLACE_BITS)];
}
