/*
 * fuzz_record.c
 *	  Reads the input as a serialized key, and as the packed records of a commit in the tail.
 *	  Both are the same in every format version.
 */
#include "postgres.h"

#include "fuzz.h"
#include "merge/memrun.h"

static TxSchema *schemas[3];

void
fuzz_begin(void)
{
	for (int nkeys = 0; nkeys < lengthof(schemas); nkeys++)
	{
		TxMemRun *run = tx_memrun_create(CurrentMemoryContext);
		Datum key[TX_MAX_KEY_COLUMNS];
		StringInfoData seed;
		TxRow row;

		schemas[nkeys] = fuzz_schema(nkeys);
		initStringInfo(&seed);
		appendStringInfoChar(&seed, nkeys);
		for (int i = 0; i < 4; i++)
		{
			const TxRecord *record;

			fuzz_row(i, 0, &row);
			row.flags = i;
			row.detail = i & TX_RECORD_PARTIAL ? (bytea *) DatumGetPointer(row.values[1]) : NULL;
			record = tx_memrun_add(run, schemas[nkeys], &row);
			appendBinaryStringInfo(&seed, (const char *) record, record->size);
		}
		fuzz_seed(seed.data, seed.len);

		seed.len = 1;
		tx_row_key(schemas[nkeys], &row, key);
		tx_key_serialize(&schemas[nkeys]->key, key, &seed);
		fuzz_seed(seed.data, seed.len);
	}
}

static void
read_key(const TxKeyDesc *desc, const FuzzInput *input)
{
	Datum key[TX_MAX_KEY_COLUMNS];
	const char *next = input->data;
	StringInfoData again;

	if (!tx_key_deserialize(desc, &next, input->data + input->size, key))
		return;
	initStringInfo(&again);
	tx_key_serialize(desc, key, &again);
	Assert(again.len == next - input->data && memcmp(again.data, input->data, again.len) == 0);
}

static void
read_record(const TxSchema *schema, const TxRecord *record)
{
	/* A run packs its records into large blocks, where an overrun would not show. */
	TxRecord *copy = memcpy(palloc(record->size), record, record->size);
	Datum key[TX_MAX_KEY_COLUMNS];
	TxRow row;

	tx_row_init(schema, &row);
	tx_record_unpack(schema, copy, &row);
	for (int i = 0; i < FUZZ_NATTS; i++)
		if (!row.isnull[i])
			fuzz_touch(row.values[i], TupleDescAttr(schema->desc, i)->attbyval,
					   TupleDescAttr(schema->desc, i)->attlen);
	if (row.detail != NULL)
		fuzz_touch(PointerGetDatum(row.detail), false, -1);
	tx_record_key(schema, copy, key);
	(void) tx_key_hash(&schema->key, key, NULL);
}

void
fuzz_one(FuzzInput *input)
{
	const TxSchema *schema = schemas[fuzz_number(input, 1) % lengthof(schemas)];
	TxMemRun *run = tx_memrun_create(CurrentMemoryContext);
	const TxRecord *record;

	read_key(&schema->key, input);
	while ((record = tx_memrun_add_packed(run, input->data, input->size)) != NULL)
	{
		read_record(schema, record);
		Assert(tx_memrun_newest(run, record->hash) == run->count - 1);
		input->data += record->size;
		input->size -= record->size;
	}
}
