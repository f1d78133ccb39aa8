/*
 * file_verify.c
 *	  Reads all of a file, and checks it against itself and against the manifest's description.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "format/bloom.h"
#include "format/input.h"

/* A file of rubbish should not give a message for each chunk. */
#define MAX_PROBLEMS 20

typedef struct Verifier
{
	TxFileReader *reader;
	MemoryContext result_context;
	List *problems;
	Datum *previous_key; /* the last of the last sound group, in the reader's context */
} Verifier;

static bool
is_sound(Verifier *verifier, const char *problem)
{
	MemoryContext caller;

	if (problem == NULL)
		return true;
	caller = MemoryContextSwitchTo(verifier->result_context);
	verifier->problems = lappend(verifier->problems, pstrdup(problem));
	MemoryContextSwitchTo(caller);
	return false;
}

/* Whether the bounds and the sum of integers or decimals are those of the values. */
static bool
statistics_match(const TxChunk *chunk, const TxVector *vector)
{
	const TxChunkEntry *entry = chunk->entry;
	int64 min = PG_INT64_MAX;
	int64 max = PG_INT64_MIN;
	uint64 sum = 0;

	if (entry->size == 0 || (chunk->kind != TX_KIND_INTEGER && vector->form != TX_VECTOR_DECIMAL))
		return true;
	for (int row = 0; row < vector->nrows; row++)
		if (!tx_vector_isnull(vector, row))
		{
			min = Min(min, (int64) vector->values[row]);
			max = Max(max, (int64) vector->values[row]);
			sum += vector->values[row];
		}
	return (!(entry->flags & TX_CHUNK_BOUNDS) || (entry->min == min && entry->max == max)) &&
		   (!(entry->flags & TX_CHUNK_SUM) || entry->sum == (int64) sum);
}

static const char *
check_chunk(TxFileReader *reader, int group, AttrNumber attno, TxVector *vector)
{
	const TxColumnEntry *column = tx_input_column(reader, attno);
	const char *problem;
	TxBytes filter;
	TxChunk chunk;

	if ((problem = tx_input_chunk(reader, group, attno, TX_ACCESS_SCAN, &chunk)) != NULL)
		return problem;
	if (!tx_chunk_decode(&chunk, NULL, 0, vector))
		return tx_input_malformed(reader, group, attno);
	if (!statistics_match(&chunk, vector))
		return psprintf("column %d of row group %d has wrong statistics", attno, group);
	tx_input_convert_bytes(column, vector->values, vector->nrows);
	if (column->flags & TX_COLUMN_FILTERED)
		return tx_input_filter(reader, &reader->footer->filters[column->first_filter + group],
							   TX_ACCESS_SCAN, &filter);
	return NULL;
}

static const char *
check_hidden_columns(const TxFile *file, const TxVector *vectors)
{
	const TxVector *flags = &vectors[TX_COLUMN_INDEX(TX_ATTR_FLAGS)];
	const TxVector *details = &vectors[TX_COLUMN_INDEX(TX_ATTR_DETAIL)];
	const TxVector *versions = &vectors[TX_COLUMN_INDEX(TX_ATTR_VERSION)];
	bool has_versions = file->kind == TX_FILE_DELTA && (file->flags & TX_FILE_STAMPED);

	for (int row = 0; row < flags->nrows; row++)
	{
		TxVersion version = DatumGetInt64(versions->values[row]);

		if ((flags->values[row] & TX_RECORD_DELETE) && (file->flags & TX_FILE_NO_DELETES))
			return "a delete, where the manifest says there are none";
		if ((flags->values[row] & TX_RECORD_PARTIAL) && (file->flags & TX_FILE_NO_PARTIALS))
			return "a partial record, where the manifest says there are none";
		if ((flags->values[row] & TX_RECORD_PARTIAL) && tx_vector_isnull(details, row))
			return "a partial record with no mask";
		if (has_versions && (version < file->min_version || version > file->max_version))
			return "a version outside the range that the manifest gives";
	}
	return NULL;
}

static bool
is_footer_key(TxFileReader *reader, const Datum *key, uint32 place, int64 prefix)
{
	const TxKeyDesc *desc = &reader->schema->key;
	Datum stored[TX_MAX_KEY_COLUMNS];

	return tx_input_key(reader, place, stored) == NULL && tx_key_prefix(desc, key[0]) == prefix &&
		   tx_key_compare(desc, key, stored, desc->ncolumns) == 0;
}

/* `filter` is that of the group's keys, if it has one that could be read. */
static const char *
check_keys(Verifier *verifier, int group, const TxVector *vectors, const TxBytes *filter)
{
	TxFileReader *reader = verifier->reader;
	const TxKeyDesc *desc = &reader->schema->key;
	const TxGroupEntry *entry = &reader->footer->groups[group];
	const Datum *previous = verifier->previous_key;
	int least_order = reader->file.flags & TX_FILE_UNIQUE_KEYS ? 1 : 0;
	Datum keys[2][TX_MAX_KEY_COLUMNS];
	MemoryContext caller;

	for (int row = 0; row < tx_file_group_rows(reader, group); row++)
	{
		Datum *key = keys[row % 2];
		uint64 hash;
		int bucket;

		for (int i = 0; i < desc->ncolumns; i++)
		{
			const TxVector *vector = &vectors[TX_COLUMN_INDEX(desc->columns[i].attno)];

			key[i] = 0;
			if (tx_key_is_null(desc, key, i))
				continue;
			if (vector->values == NULL || tx_vector_isnull(vector, row))
				return "a key that is NULL";
			key[i] = tx_vector_datum(vector, row);
		}
		hash = tx_key_hash(desc, key, &bucket);
		if (previous != NULL && tx_key_compare(desc, key, previous, desc->ncolumns) < least_order)
			return "keys out of order";
		if (bucket != reader->file.bucket)
			return "a key of another bucket";
		if (filter != NULL && tx_key_hash_is_portable(desc, key) &&
			!tx_bloom_may_have(filter->next, filter->end - filter->next, hash))
			return "a key that is not in the Bloom filter";
		if (row == 0 && !is_footer_key(reader, key, entry->first_key, entry->first_prefix))
			return "another first key than the footer says";
		previous = key;
	}
	if (!is_footer_key(reader, previous, entry->last_key, entry->last_prefix))
		return "another last key than the footer says";

	caller = MemoryContextSwitchTo(reader->context);
	verifier->previous_key = tx_key_copy(desc, previous);
	MemoryContextSwitchTo(caller);
	return NULL;
}

static void
verify_group(Verifier *verifier, int group)
{
	TxFileReader *reader = verifier->reader;
	int natts = reader->schema->desc->natts;
	TxVector *vectors = palloc0((natts + TX_HIDDEN_COLUMNS) * sizeof(TxVector));
	const char *problem;
	bool sound = true;
	bool has_filter = false;
	TxBytes filter;

	for (AttrNumber attno = TX_ATTR_DETAIL; attno <= natts && tx_input_column(reader, attno);
		 attno++)
	{
		CHECK_FOR_INTERRUPTS();
		sound &=
			is_sound(verifier, check_chunk(reader, group, attno, &vectors[TX_COLUMN_INDEX(attno)]));
	}
	if (reader->footer->nkey_filters > 0)
	{
		problem =
			tx_input_filter(reader, &reader->footer->key_filters[group / TX_KEY_FILTER_GROUPS],
							TX_ACCESS_SCAN, &filter);
		has_filter = problem == NULL;
		if (group % TX_KEY_FILTER_GROUPS == 0)
			is_sound(verifier, problem);
	}
	if (sound &&
		((problem = check_hidden_columns(&reader->file, vectors)) != NULL ||
		 (problem = check_keys(verifier, group, vectors, has_filter ? &filter : NULL)) != NULL))
		is_sound(verifier, psprintf("row group %d has %s", group, problem));
	tx_input_release();
}

List *
tx_file_verify(TxSchema *schema, const TxStorage *storage, const TxFile *file)
{
	Verifier verifier = {.result_context = CurrentMemoryContext};
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable verify", ALLOCSET_DEFAULT_SIZES);
	MemoryContext group_context =
		AllocSetContextCreate(context, "txtable verify group", ALLOCSET_DEFAULT_SIZES);

	MemoryContextSwitchTo(context);
	if (is_sound(&verifier, tx_input_open(schema, storage, file, false, &verifier.reader)))
	{
		MemoryContextSwitchTo(group_context);
		is_sound(&verifier, tx_input_check_size(verifier.reader));
		for (int group = 0; group < tx_file_ngroups(verifier.reader) &&
							list_length(verifier.problems) < MAX_PROBLEMS;
			 group++)
		{
			verify_group(&verifier, group);
			MemoryContextReset(group_context);
		}
	}
	MemoryContextSwitchTo(verifier.result_context);
	MemoryContextDelete(context);
	return verifier.problems;
}
