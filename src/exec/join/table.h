/*
 * table.h
 *	  The inner side of a vector join: rows stored by column, and found by key.
 */
#ifndef TX_JOIN_TABLE_H
#define TX_JOIN_TABLE_H

#include "exec/hash/groups.h"
#include "exec/intake.h"

#define TX_NO_ROW TX_NO_GROUP

typedef struct TxJoinKeys
{
	List *columns;	 /* of the input */
	List *exprs;	 /* for their types and collations */
	List *operators; /* equality, between two inner values or an inner and an outer one */
} TxJoinKeys;

typedef struct TxJoinTable
{
	uint32 nrows;
	uint32 *next; /* by row: another with the same key, or TX_NO_ROW */
	bool unique;  /* no key has two rows */
	Size peak_bytes;

	/* The rest is private. */
	TxIntake *input;
	List *key_columns;
	List *kept_columns;
	TxGroups *keys;
	uint32 *first;				/* by key */
	struct KeptColumn *columns; /* by column of the input */
	MemoryContext context;
	MemoryContext value_context;
	Size budget;
} TxJoinTable;

/* Only the input's columns in `kept` can be read back. */
extern TxJoinTable *tx_join_table_create(TxIntake *input, const TxJoinKeys *keys, List *kept,
										 Size budget);

/*
 * Replaces the contents with the input's next rows, until the budget is used up.  True if the
 * input is at its end.
 */
extern bool tx_join_table_fill(TxJoinTable *table);

/* These allocate in the current memory context. */

/* For each row of the keys, the first row that matches, or TX_NO_ROW.  A NULL matches nothing. */
extern uint32 *tx_join_table_probe(TxJoinTable *table, const TxVector *const *keys, int count);

/* TX_NO_ROW gives a NULL. */
extern const TxVector *tx_join_table_column(TxJoinTable *table, int column, const uint32 *rows,
											int count);

#endif
