/*
 * column.h
 *	  One column of a join's table.
 *
 * Each row has a word, stored as its distance from the least in as few bytes as that takes: the
 * Datum, a decimal, or the address of the value's bytes in the table's heap.
 */
#ifndef TX_JOIN_COLUMN_H
#define TX_JOIN_COLUMN_H

#include "compat.h"
#include "exec/partitions.h"

/* What must be known of all of a column's values before the first is stored.  Starts as zeros. */
typedef struct TxColumnSummary
{
	bool has_nulls;
	bool has_words;		 /* values passed by value, or decimals */
	bool has_references; /* or decimals of several scales */
	int scale;
	int64 min; /* of the words */
	int64 max;
	Size widest; /* of the references */
} TxColumnSummary;

/* The bytes that a vector's entry refers to, if their number varies; else zero. */
static inline Size
tx_varying_bytes(TxColumnType type, const TxVector *vector, int row)
{
	if (type.typlen != -1 || tx_vector_isnull(vector, row) ||
		(vector->form != TX_VECTOR_FLAT && vector->form != TX_VECTOR_DICTIONARY))
		return 0;
	return VARSIZE_ANY(DatumGetPointer(tx_vector_datum(vector, row)));
}

extern void tx_summary_add(TxColumnSummary *summary, TxColumnType type, const TxVector *vector);
extern void tx_summary_merge(TxColumnSummary *summary, const TxColumnSummary *other);

/* The heap that a decimal takes in a column that also has references. */
#define TX_NUMERIC_HEAP_BYTES 24

typedef struct TxJoinColumn
{
	TxColumnType type;
	TxColumnSummary summary;
	int width;
	int64 least;
	char *words;
	bool *isnull; /* or NULL */

	/* A column that is read much and has few values gets a dictionary, in private memory. */
	int64 until_dictionary;
	TxVector *dictionary; /* with a code for each row */
} TxJoinColumn;

/* Returns the bytes that rows 1 to `nrows` need, besides the heap. */
extern Size tx_join_column_plan(TxJoinColumn *column, TxColumnType type,
								const TxColumnSummary *summary, uint32 nrows, Size heap_bytes);
extern void tx_join_column_place(TxJoinColumn *column, char *memory, uint32 nrows, char *heap);

/* A dense vector whose references lead into the heap.  It is decimal only if all are. */
extern void tx_join_column_store(TxJoinColumn *column, uint32 first_row, const TxVector *vector);

/*
 * These allocate in the current memory context.  Each row r of the set gets the value of the
 * table's row partners[r]; or NULL for TX_NO_ROW, which may occur only if `missing`.
 */
extern const TxVector *tx_join_column_gather(const TxJoinColumn *column, const uint32 *partners,
											 const TxRowSet *set, bool missing);
extern const TxVector *tx_join_column_run(const TxJoinColumn *column, uint32 first_row, int count);

/* As tx_varying_bytes(), for a row of the table. */
extern Size tx_join_column_bytes(const TxJoinColumn *column, uint32 row);

/* Counts rows that are about to be gathered for output, and makes the dictionary when it is due. */
extern void tx_join_column_note_reads(TxJoinColumn *column, int count, uint32 nrows,
									  MemoryContext context);

#endif
