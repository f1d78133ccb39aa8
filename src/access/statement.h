/*
 * statement.h
 *	  Tells the table access method which statement is writing, and which columns it names.
 */
#ifndef TX_STATEMENT_H
#define TX_STATEMENT_H

#include "executor/execdesc.h"
#include "nodes/execnodes.h"

#include "format/schema.h"
#include "txn/ascent.h"

/* A rewrite by ALTER TABLE that may do without the rows that the server copies. */
typedef struct TxTakeover
{
	Oid old;
	Oid transient;

	/* Called once, with the columns as they were.  True if it has filled the transient table. */
	bool (*attempt)(struct TxTakeover *takeover, Relation old, const TxSchema *scanned);
} TxTakeover;

/* Private to access/. */
typedef struct TxStatement
{
	struct TxStatement *outer;
	MemoryContext context;
	struct ModifyTableState *modify; /* or NULL, for a utility statement */
	CopyStmt *copy;					 /* or NULL */
	struct HTAB *plans;				 /* TxInsertPlans by relation, once there are two */
	struct TxInsertPlan *last_plan;

	MemoryContext lazy_values; /* belongs to lazy_value.c */
	TxAscent ascent;
	struct TxExpiry *expiry; /* only of a ttl's own DELETE; belongs to ttl/query.c */
	bool has_locked_rows;	 /* that DELETE was handed only rows that are locked for it */

	/* The rest of a batch from COPY; see tx_multi_insert(). */
	struct TupleTableSlot **waiting;
	int nwaiting;
	CommandId command;

	/* The plan that feeds an INSERT, if transition.c watches it, and its latest row. */
	ExecProcNodeMtd run_source;
	TupleTableSlot *source_row;

	TxTakeover *takeover; /* that has yet to be attempted, or NULL */
	Oid filled;			  /* the transient table of the last one that succeeded */

	bool met_duplicate; /* ON CONFLICT has not inserted its row, and must be told so */
} TxStatement;

/* The innermost one running, or NULL. */
extern TxStatement *tx_statement;

/*
 * Bracket the execution of every utility statement, with the end in PG_FINALLY.  COPY FROM names
 * its columns; under any other, rows that reach a table directly are whole.
 */
extern TxStatement *tx_statement_begin_utility(Node *statement);
extern void tx_statement_end_utility(TxStatement *statement);

/* For the running statement's next rewrite; and when that starts to scan the old table. */
extern void tx_statement_plan_takeover(TxTakeover *takeover);
extern void tx_statement_attempt_takeover(Relation old, const TxSchema *scanned);

/* The server still hands such a table every row, having checked it against new constraints. */
static inline bool
tx_statement_has_filled(Relation rel)
{
	return tx_statement != NULL && tx_statement->filled == RelationGetRelid(rel);
}

/* While a row is inserted: the statement that inserts it, or NULL if a library does so directly. */
extern TxStatement *tx_writing_statement(void);

/* For that statement, or none: the state of the COPY FROM that has the row, or NULL. */
extern struct CopyFromStateData *tx_statement_copy_state(const TxStatement *statement);

/* After the executor has started: brackets the query's ModifyTable nodes. */
extern void tx_statement_watch_query(QueryDesc *query, int eflags);

/* For a node of such a query. */
extern TxStatement *tx_statement_of(const ModifyTableState *modify);

/* The check of privileges is where a query's columns are known, whatever plan reads them. */
extern void tx_refuse_system_columns(const List *permissions);

#endif
