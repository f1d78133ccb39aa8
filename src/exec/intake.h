/*
 * intake.h
 *	  How an operator reads a child: by frames, whatever plan that is.
 *
 * Operators, directly below or under Appends, hand over their frames.  The rows of any other plan
 * are collected into frames.  Columns go by position in the child's target list.
 */
#ifndef TX_INTAKE_H
#define TX_INTAKE_H

#include "nodes/execnodes.h"

#include "vector/frame.h"

typedef struct TxIntake
{
	PlanState *child;
	TupleDesc desc;
	TxRowSet current;
	MemoryContext scratch; /* lives as long as `current` */

	List *filters; /* TxFilterUses, which every row must pass */

	/* The rest is private. */
	TxRowSet rest;	  /* of the frame */
	TxFrame *waiting; /* it came while rows were being collected */
	bool exhausted;
	TxFrame collected;
	MemoryContext collected_context;
} TxIntake;

extern TxIntake *tx_intake_create(PlanState *child);

/* Moves `current` on to the next rows, no more than `limit` and all of one frame. */
extern bool tx_intake_next(TxIntake *intake, int limit);

/* Starts again.  `changed` is the consumer's chgParam. */
extern void tx_intake_rescan(TxIntake *intake, Bitmapset *changed);

/* Dense vectors of the current rows, in the current memory context. */
extern const TxVector *tx_intake_column(TxIntake *intake, int column);
extern const TxVector **tx_intake_columns(TxIntake *intake, List *columns);

#endif
