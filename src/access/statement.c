/*
 * statement.c
 *	  Keeps track of the running statement, and vets plans as they start.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "commands/copy.h"
#include "executor/executor.h"
#include "utils/memutils.h"

#include "access/explain.h"
#include "access/keyindex.h"
#include "access/slot.h"
#include "access/statement.h"
#include "access/transition.h"
#include "compat.h"
#include "txn/citus.h"
#include "txn/table.h"

/* A ModifyTable node whose execution is bracketed. */
typedef struct Wrapped
{
	TxStatement statement;
	ExecProcNodeMtd run;
	dlist_node node;
	MemoryContextCallback cleanup;
} Wrapped;

TxStatement *tx_statement;

static dlist_head wrapped_nodes = DLIST_STATIC_INIT(wrapped_nodes);

/* A procedure may commit while its CALL runs, so this is in no transaction's memory. */
TxStatement *
tx_statement_begin_utility(Node *node)
{
	TxStatement *statement = MemoryContextAllocZero(TopMemoryContext, sizeof(TxStatement));

	statement->outer = tx_statement;
	statement->copy = IsA(node, CopyStmt) ? (CopyStmt *) node : NULL;
	return tx_statement = statement;
}

void
tx_statement_end_utility(TxStatement *statement)
{
	tx_statement = statement->outer;
	if (statement->context != NULL)
		MemoryContextDelete(statement->context);
	pfree(statement);
}

void
tx_statement_plan_takeover(TxTakeover *takeover)
{
	tx_statement->takeover = takeover;
}

void
tx_statement_attempt_takeover(Relation old, const TxSchema *scanned)
{
	TxTakeover *takeover = tx_statement != NULL ? tx_statement->takeover : NULL;

	if (takeover == NULL || takeover->old != RelationGetRelid(old))
		return;
	tx_statement->takeover = NULL;
	if (takeover->attempt(takeover, old, scanned))
		tx_statement->filled = takeover->transient;
}

TxStatement *
tx_writing_statement(void)
{
	return tx_citus_is_loaded && tx_citus_local_copy() != NULL ? NULL : tx_statement;
}

/* Core passes it to no hook.  Looking up the statement's names again could find another table. */
CopyFromState
tx_statement_copy_state(const TxStatement *statement)
{
	if (statement == NULL)
		return tx_citus_local_copy();
	if (statement->copy == NULL || !statement->copy->is_from)
		return NULL;
	for (ErrorContextCallback *entry = error_context_stack; entry != NULL; entry = entry->previous)
	{
		if (entry->callback == CopyFromErrorCallback)
			return entry->arg;
	}
	elog(ERROR, "COPY FROM wrote a row outside its error context");
}

static Wrapped *
find_wrapped(const PlanState *state)
{
	Wrapped *wrapped = dlist_head_element(Wrapped, node, &wrapped_nodes);

	while (&wrapped->statement.modify->ps != state)
		wrapped = dlist_container(Wrapped, node, dlist_next_node(&wrapped_nodes, &wrapped->node));
	return wrapped;
}

TxStatement *
tx_statement_of(const ModifyTableState *modify)
{
	return &find_wrapped(&modify->ps)->statement;
}

static TupleTableSlot *
run_wrapped(PlanState *state)
{
	TxStatement *outer = tx_statement;
	Wrapped *wrapped = find_wrapped(state);
	TupleTableSlot *volatile result = NULL;

	tx_statement = &wrapped->statement;
	PG_TRY();
	{
		result = wrapped->run(state);
	}
	PG_FINALLY();
	{
		tx_statement = outer;
	}
	PG_END_TRY();
	return result;
}

static void
forget_wrapped(void *arg)
{
	dlist_delete(&((Wrapped *) arg)->node);
}

static void
wrap(PlanState *state, int eflags)
{
	EState *estate = state->state;
	Wrapped *wrapped;

	/* PL/pgSQL can open a SCROLL cursor for a statement with RETURNING. */
	if (IsA(state, MaterialState))
		state = outerPlanState(state);
	if (!IsA(state, ModifyTableState) || state->ExecProcNodeReal == run_wrapped)
		return;
	wrapped = palloc0(sizeof(Wrapped));
	wrapped->statement.modify = (ModifyTableState *) state;
	wrapped->statement.context = wrapped->statement.ascent.context = estate->es_query_cxt;
	wrapped->run = state->ExecProcNodeReal;
	wrapped->cleanup = (MemoryContextCallback){forget_wrapped, wrapped};
	MemoryContextRegisterResetCallback(estate->es_query_cxt, &wrapped->cleanup);
	dlist_push_head(&wrapped_nodes, &wrapped->node);
	ExecSetExecProcNode(state, run_wrapped);
	tx_skip_indexes(wrapped->statement.modify);
	tx_transition_watch_source(&wrapped->statement);

	if ((eflags & EXEC_FLAG_EXPLAIN_ONLY) != 0 || estate->es_instrument != 0)
		tx_explain_write_path(&wrapped->statement, eflags);
}

void
tx_statement_watch_query(QueryDesc *query, int eflags)
{
	MemoryContext caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
	ListCell *cell;

	wrap(query->planstate, eflags);
	foreach(cell, query->estate->es_auxmodifytables)
		wrap(lfirst(cell), eflags);
	MemoryContextSwitchTo(caller);
}

void
tx_refuse_system_columns(const List *permissions)
{
	const bitmapword lacking =
		0xF << (MaxCommandIdAttributeNumber - FirstLowInvalidHeapAttributeNumber);
	ListCell *cell;

	/* These four have consecutive numbers, from cmax up to xmin. */
	StaticAssertStmt(MinTransactionIdAttributeNumber - MaxCommandIdAttributeNumber == 3,
					 "xmin, cmin, xmax and cmax are not neighbors");

	foreach(cell, permissions)
	{
		const TxPermissions *entry = lfirst(cell);
		const Bitmapset *columns = entry->selectedCols;

		if (columns != NULL && unlikely(columns->words[0] & lacking) &&
			tx_relid_is_txtable(entry->relid))
			tx_refuse_system_column(entry->relid);
	}
}
