/*
 * judge.h
 *	  Turns records of a versioned table into overwrites, by comparing their versions alone.
 *
 * Once its versions have won or lost, a record just sets some columns, or none.  The read then
 * handles it as it would under last_row, and copies no value.
 */
#ifndef TX_JUDGE_H
#define TX_JUDGE_H

#include "merge/engine.h"

/* A record under more version columns than this is folded instead. */
#define TX_MAX_JUDGED 6

/* What a record comes to. */
typedef struct TxOutcome
{
	const bytea *mask; /* the columns that it overwrites */
	TxEffect effect;   /* of that, on the judge's columns */
} TxOutcome;

/* For the records with one mask.  In a verdict, bit i says that versions[i] has won. */
typedef struct TxContest
{
	const bytea *mask;
	int nversions;
	AttrNumber versions[TX_MAX_JUDGED];
	TxOutcome outcomes[FLEXIBLE_ARRAY_MEMBER]; /* by verdict; no mask until it is asked for */
} TxContest;

typedef struct TxJudge
{
	TxSchema *schema;
	MemoryContext context;
	const AttrNumber *columns; /* those that must come out right */
	int ncolumns;
	List *contests;
} TxJudge;

/* The columns must last.  All that the judge makes is in the current memory context. */
extern void tx_judge_init(TxJudge *judge, TxSchema *schema, const AttrNumber *columns,
						  int ncolumns);

/* NULL if records with this mask must be folded. */
extern TxContest *tx_judge_contest(TxJudge *judge, const bytea *mask);

extern void tx_judge_fill_outcome(const TxJudge *judge, TxContest *contest, uint8 verdict);

static inline const TxOutcome *
tx_judge_outcome(const TxJudge *judge, TxContest *contest, uint8 verdict)
{
	Assert(verdict < 1 << contest->nversions);
	if (unlikely(contest->outcomes[verdict].mask == NULL))
		tx_judge_fill_outcome(judge, contest, verdict);
	return &contest->outcomes[verdict];
}

#endif
