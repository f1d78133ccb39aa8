/*
 * rel_notes.h
 *	  What txtable remembers about a relation of the planner's, which has no field for that.
 */
#ifndef TX_REL_NOTES_H
#define TX_REL_NOTES_H

#include "nodes/pathnodes.h"

/* How an operator reads a relation. */
typedef enum TxInputKind
{
	TX_INPUT_WHOLE,
	TX_INPUT_WHOLE_IN_WORKER,
	TX_INPUT_PARTIAL,
	TX_INPUT_KINDS
} TxInputKind;

typedef struct TxRelNotes
{
	/* The best operator of each kind, charged for rows as the relation's own paths are. */
	Path *operators[TX_INPUT_KINDS];

	/* Answers of tx_input_path() and its kin, each for the target beside it. */
	Path *inputs[TX_INPUT_KINDS];
	PathTarget *input_targets[TX_INPUT_KINDS];

	bool rows_mended; /* see join_rows.h */

	bool knows_tables;
	bool reads_txtable;
} TxRelNotes;

/* Zeroed at first.  They last as long as the relation, so what they point to must too. */
extern TxRelNotes *tx_rel_notes(RelOptInfo *rel);

#endif
