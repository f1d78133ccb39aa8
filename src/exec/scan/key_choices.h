/*
 * key_choices.h
 *	  What a scan's key conditions allow: values for some key columns, and bounds after the prefix.
 */
#ifndef TX_KEY_CHOICES_H
#define TX_KEY_CHOICES_H

#include "exec/scan/spec.h"
#include "expr/operand.h"
#include "format/key.h"

/* The values that a key column may equal.  With those paired to them, they rise and are distinct.
 */
typedef struct TxColumnChoices
{
	bool restricted;
	bool paired; /* its values go with those of the column before, one for one */
	int count;
	Datum *values;
	int stride; /* how many columns are paired */
} TxColumnChoices;

/* A bound.  The first nprefix values of its key are for the caller to fill in. */
typedef struct TxKeyEnd
{
	Datum *key;
	int ncolumns;
	bool inclusive;
	bool complete; /* further columns of a row comparison would exclude too much */
} TxKeyEnd;

typedef struct TxKeyChoices
{
	const TxScanSpec *spec;
	const TxKeyDesc *desc;
	TxOperand *operands; /* one for each condition */

	/* Once evaluated. */
	TxColumnChoices *columns;
	TxKeyEnd lower;
	TxKeyEnd upper;
	bool empty;
} TxKeyChoices;

extern void tx_key_choices_init(TxKeyChoices *all, const TxScanSpec *spec, const TxKeyDesc *desc,
								PlanState *parent);

/* Evaluates the operands.  The choices hold until the current memory context is reset. */
extern void tx_key_choices_evaluate(TxKeyChoices *all);

/* Whether the key's columns from `first` on have allowed values, and are within the bounds. */
extern bool tx_key_choices_allow(const TxKeyChoices *all, const Datum *key, int first);

#endif
