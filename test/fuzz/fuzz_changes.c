/*
 * fuzz_changes.c
 *	  Parses the input as the body of a WAL record for logical decoding.
 */
#include "postgres.h"

#include "changelog/change.h"
#include "fuzz.h"

static HeapTuple
make_tuple(int natts, bool has_nulls)
{
	uint8 offset = MAXALIGN(SizeofHeapTupleHeader + (has_nulls ? BITMAPLEN(natts) : 0));
	HeapTuple tuple = palloc0(sizeof(HeapTupleData));

	tuple->t_len = offset + sizeof(int32) * natts;
	tuple->t_data = palloc0(tuple->t_len);
	tuple->t_data->t_hoff = offset;
	tuple->t_data->t_infomask = has_nulls ? HEAP_HASNULL : 0;
	HeapTupleHeaderSetNatts(tuple->t_data, natts);
	return tuple;
}

static void
seed_changes(int rounds)
{
	StringInfoData changes;
	StringInfoData body;

	initStringInfo(&changes);
	for (int i = 0; i < rounds; i++)
	{
		tx_change_put(&changes, TX_CHANGE_INSERT, NULL, make_tuple(i, false));
		tx_change_put(&changes, TX_CHANGE_UPDATE, make_tuple(i, true), make_tuple(i, false));
		tx_change_put(&changes, TX_CHANGE_DELETE, NULL, NULL);
	}
	initStringInfo(&body);
	appendStringInfoChar(&body, (char) tx_changes_pack(&changes));
	appendBinaryStringInfo(&body, changes.data, changes.len);
	fuzz_seed(body.data, body.len);
}

void
fuzz_begin(void)
{
	seed_changes(2);
	seed_changes(30);
}

/* What an output plugin relies on before it looks at any value. */
static void
check_tuple(const TxTupleImage *image)
{
	HeapTupleHeader tuple = palloc0(TX_TUPLE_IMAGE_START + image->size);

	if (image->size == 0)
		return;
	memcpy((char *) tuple + TX_TUPLE_IMAGE_START, image->data, image->size);
	Assert(tuple->t_hoff <= TX_TUPLE_IMAGE_START + image->size);
	if ((tuple->t_infomask & HEAP_HASNULL) != 0)
		fuzz_copy_with_slack((const char *) tuple->t_bits,
							 BITMAPLEN(HeapTupleHeaderGetNatts(tuple)));
}

void
fuzz_one(FuzzInput *input)
{
	TxBytes changes;
	TxLoggedChange change;

	(void) tx_changes_unpack((TxBytes){input->data, input->data + input->size}, &changes);
	while (tx_change_take(&changes, &change))
	{
		check_tuple(&change.old);
		check_tuple(&change.new);
	}
}
