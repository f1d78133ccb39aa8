/*
 * insertplan.h
 *	  Decides, once for each statement and table, how inserted rows are written.
 */
#ifndef TX_INSERTPLAN_H
#define TX_INSERTPLAN_H

#include "nodes/execnodes.h"

#include "access/statement.h"
#include "format/key.h"
#include "index/pending.h"

typedef enum TxWritePath
{
	TX_PATH_APPEND, /* the table has no key */
	TX_PATH_BLIND,	/* no lock and no read */
	TX_PATH_MERGE,	/* lock the key, and store the merged row */
	TX_PATH_UNIQUE	/* lock the key, which must not be live */
} TxWritePath;

typedef struct TxInsertPlan
{
	Oid relid;
	TxWritePath path;
	const char *reason; /* why the path is not blind, for EXPLAIN */
	const char
		*back_door_hint; /* set if it is UNIQUE only so that a plain INSERT may not overwrite */
	uint8 flags;		 /* of its records */
	bytea *mask;
	bool returns_old;	  /* core takes an INSERT's old row for NULL */
	bool may_fail;		  /* merging them may raise an error */
	bool may_overwrite;	  /* they are upserts, and the table may have committed rows */
	bool started;		  /* a row has been written */
	TxBlindEffect effect; /* of an upsert */

	/* Only for a plain INSERT into a table with version groups; see groups.h. */
	bytea *given; /* the mask of the columns that it names */
	Bitmapset *constrained;

	/* Of a plain INSERT or COPY. */
	Relation root;				  /* the table that it names: this one, or a partitioned ancestor */
	Oid view_owner;				  /* whose privileges count as well, or invalid */
	AttrNumber delete_column;	  /* or zero */
	struct TxDeletePlan *deletes; /* belongs to deleting_row.c */

	struct TxChangeBatch *changes; /* while several new rows are logged together */

	List *arbiters; /* the indexes in which ON CONFLICT has just looked for the row in vain */
	bool retried;	/* its last try met a duplicate */

	struct TransitionCaptureState *transitions; /* the statement's, or NULL */
	struct TupleConversionMap *to_root;			/* for them, or NULL if the columns match */
	bool has_to_root;

	/* Made when the first merged row needs checking. */
	MemoryContext context;
	EState *estate;
	ResultRelInfo *result;
} TxInsertPlan;

/* If so, a plain INSERT does not overwrite, since they would not fire. */
extern bool tx_has_update_triggers(Relation rel);

/* With no statement, the plan is for whole rows, and is made in the current memory context. */
extern TxInsertPlan *tx_insert_plan(TxStatement *statement, Relation rel);

extern bool tx_insert_is_under_row_security(const TxInsertPlan *plan);

/* Makes `estate` and `result` if need be, and frees the last row's memory in them. */
extern void tx_insert_ready_executor(TxInsertPlan *plan, Relation rel);

#endif
