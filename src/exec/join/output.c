/*
 * output.c
 *	  Fills a join's frames, and reads their columns.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "exec/join/output.h"
#include "vector/dense.h"

#define BLOCK_BYTES (128 * 1024)

static const TxVector *
read_probe_column(TxJoinOutput *output, int column)
{
	const TxRowSet *live = &output->frame.live;
	TxFrame *input = output->input;
	TxVector *nulls;

	if (output->aligned)
	{
		if (live->count < input->live.count)
			input->live = tx_rows_of(input, live->count, live->first, live->rows);
		return tx_frame_column(input, column);
	}
	if (input != NULL)
		return tx_vector_take(tx_frame_column(input, column), output->sources, output->count);

	nulls = tx_vector_create(output->count);
	memset(nulls->values, 0, output->count * sizeof(Datum));
	nulls->isnull = memset(palloc(output->count), true, output->count);
	return nulls;
}

static const TxVector *
read_build_column(TxJoinOutput *output, int column)
{
	TxJoinTable *table = output->table;
	TxJoinColumn *stored = &table->columns[table->side->places[column]];

	Assert(table->side->places[column] >= 0);
	tx_join_column_note_reads(stored, output->frame.live.count, table->nrows, table->context);
	return tx_join_column_gather(stored, output->partners, &output->frame.live, output->missing);
}

static const TxVector *
read_column(TxFrame *frame, int column)
{
	TxJoinOutput *output = frame->owner;
	int probe_width = output->table->side->spec->probe_width;
	MemoryContext caller = MemoryContextSwitchTo(output->context);
	const TxVector *vector = column < probe_width ? read_probe_column(output, column) :
													read_build_column(output, column - probe_width);

	MemoryContextSwitchTo(caller);
	return vector;
}

TxJoinOutput *
tx_join_output_create(TxJoinTable *table, int ncolumns)
{
	TxJoinOutput *output = palloc(sizeof(TxJoinOutput));

	tx_frame_init(&output->frame, ncolumns, read_column, output);
	output->table = table;
	output->context = AllocSetContextCreate(CurrentMemoryContext, "txtable join output", 0,
											BLOCK_BYTES, BLOCK_BYTES);
	return output;
}

static TxFrame *
fill_unaligned(TxJoinOutput *output, TxFrame *input, const uint32 *rows, int count)
{
	MemoryContextReset(output->context);
	output->input = input;
	output->aligned = output->missing = false;
	output->count = count;
	memcpy(output->partners, rows, count * sizeof(uint32));
	tx_frame_fill(&output->frame, count, 0, NULL);
	return &output->frame;
}

static void
set_sources(TxJoinOutput *output, const TxRowSet *input, const uint16 *positions, int count)
{
	const uint16 *rows = input->rows;
	uint16 first = input->first;

	if (rows != NULL)
		for (int i = 0; i < count; i++)
			output->sources[i] = rows[positions[i]];
	else
		for (int i = 0; i < count; i++)
			output->sources[i] = first + positions[i];
}

TxFrame *
tx_join_output_unordered(TxJoinOutput *output, const TxRowSet *input, const uint16 *positions,
						 const uint32 *rows, int count)
{
	set_sources(output, input, positions, count);
	return fill_unaligned(output, input->frame, rows, count);
}

TxFrame *
tx_join_output_build_rows(TxJoinOutput *output, const uint32 *rows, int count)
{
	return fill_unaligned(output, NULL, rows, count);
}

/* The frame gets all of the input's rows, or else the first `count` of `sources`. */
static TxFrame *
fill_aligned(TxJoinOutput *output, const TxRowSet *input, int count, bool missing)
{
	MemoryContextReset(output->context);
	output->input = input->frame;
	output->aligned = true;
	output->missing = missing;
	if (count == input->count)
		tx_frame_fill(&output->frame, count, input->first, input->rows);
	else
		tx_frame_fill(&output->frame, count, 0, output->sources);
	return &output->frame;
}

static void
clear_partners(TxJoinOutput *output, const TxRowSet *input)
{
	int first = tx_row_at(input, 0);

	memset(output->partners + first, TX_NO_ROW,
		   (tx_row_at(input, input->count - 1) + 1 - first) * sizeof(uint32));
}

TxFrame *
tx_join_output_rising(TxJoinOutput *output, const TxRowSet *input, const uint16 *positions,
					  const uint32 *rows, int count, bool others)
{
	bool missing = others && count < input->count;

	if (count == input->count && input->rows == NULL)
		memcpy(output->partners + input->first, rows, count * sizeof(uint32));
	else
	{
		if (missing)
			clear_partners(output, input);
		set_sources(output, input, positions, count);
		for (int i = 0; i < count; i++)
			output->partners[output->sources[i]] = rows[i];
	}
	return fill_aligned(output, input, others ? input->count : count, missing);
}

TxFrame *
tx_join_output_probe_rows(TxJoinOutput *output, const TxRowSet *input, const uint16 *positions,
						  int count)
{
	clear_partners(output, input);
	if (count < input->count)
		set_sources(output, input, positions, count);
	return fill_aligned(output, input, count, true);
}
