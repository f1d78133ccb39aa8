/*
 * column_run.h
 *	  Records in memory by column, on their way into delta files.
 *
 * It takes them in about half the time and space that a run does, but it can only be appended to,
 * cut short, and written out.  Whoever wants to search the records first copies them to a run.
 * All have one schema, and command ids as their versions.
 */
#ifndef TX_COLUMN_RUN_H
#define TX_COLUMN_RUN_H

#include "merge/memrun.h"

typedef struct TxColumnRun
{
	const TxSchema *schema;
	int count;
	size_t bytes; /* memory in use, with room for sorting */

	/* The rest is private. */
	MemoryContext context;
	int capacity;
	size_t record_bytes; /* what each takes but for its by-reference values */
	struct TxRecordHead *heads;
	struct TxRunColumn *columns; /* by TX_COLUMN_INDEX */
	bool *not_in_key;			 /* by attribute number less one */
	struct TxValueSpace *spaces; /* for by-reference values */
	struct TxValueSpace *space;	 /* of the record that is being added */
} TxColumnRun;

/* Whether records like these would not take far more memory by column, as sparse ones do. */
extern bool tx_column_run_suits(const TxMemRun *run, const TxSchema *schema);

/* Starts as a copy of the run, at the same indexes.  The capacity is only a hint. */
extern TxColumnRun *tx_column_run_create(MemoryContext parent, const TxSchema *schema,
										 const TxMemRun *start, int capacity);
extern void tx_column_run_free(TxColumnRun *run);

/* As tx_memrun_add(). */
extern void tx_column_run_add(TxColumnRun *run, const TxRow *row);

/* Cannot fail. */
extern void tx_column_run_truncate(TxColumnRun *run, int count);

/* Appends the records that the run it started from lacks.  May be repeated after an error. */
extern void tx_column_run_copy_back(const TxColumnRun *run, TxMemRun *start);

/* As tx_memrun_write(), with the natts of its own schema.  `schema` may be a later one. */
extern List *tx_column_run_write(const TxColumnRun *run, int first, int end, TxSchema *schema,
								 const TxStorage *storage, const struct TxWriterSpec *spec);

#endif
