/*
 * query.c
 *	  Builds and runs the SELECTs and the DELETE of a ttl.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "parser/parse_oper.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "access/statement.h"
#include "access/tid.h"
#include "compat.h"
#include "maintenance/progress.h"
#include "ttl/query.h"
#include "txn/snapshot.h"

#define QUERY_TEXT "txtable: delete rows past their ttl"
#define TABLE_ENTRY 1
#define ROWS_PER_REPORT 1024

typedef struct KeyReceiver
{
	DestReceiver dest;
	Relation rel;
	TxDueKeyVisitor visit;
	void *arg;
} KeyReceiver;

typedef struct FloorReceiver
{
	DestReceiver dest;
	const TxCutoff *cutoff;
	int64 floor;
} FloorReceiver;

/* Stands between the DELETE and its scan. */
typedef struct TxExpiry
{
	ExecProcNodeMtd scan;
	TxDueRowSource source;
	void *arg;
	TupleTableSlot *slot;
	ItemPointerData tid;
	int64 rows;
} TxExpiry;

/*
 * The owner's code must not find another role's temporary tables first.  And a deferred trigger
 * would run at commit, as whoever commits; in a restricted operation the server refuses to defer.
 */
void
tx_ttl_become_owner(Relation rel, TxIdentity *former)
{
	char *path = pstrdup(namespace_search_path);

	if (rel->trigdesc != NULL)
		AfterTriggerSetState(makeNode(ConstraintsSetStmt));
	tx_become_owner(rel->rd_rel->relowner, former);
	tx_use_search_path(path);
}

static Query *
make_query(Relation rel, CmdType command)
{
	Query *query = makeNode(Query);
	RangeTblEntry *rte = makeNode(RangeTblEntry);
	RangeTblRef *from = makeNode(RangeTblRef);

	rte->rtekind = RTE_RELATION;
	rte->relid = RelationGetRelid(rel);
	rte->relkind = rel->rd_rel->relkind;
	rte->rellockmode = RowExclusiveLock;
	rte->eref = makeAlias(RelationGetRelationName(rel), NIL);
	rte->inFromCl = true;
	from->rtindex = TABLE_ENTRY;

	query->commandType = command;
	query->canSetTag = true;
	query->rtable = list_make1(rte);
	query->jointree = makeFromExpr(list_make1(from), NULL);
	tx_rte_require_select(query, rte);
	tx_query_permissions(query, rte)->checkAsUser = rel->rd_rel->relowner;
	if (command == CMD_DELETE)
	{
		query->resultRelation = TABLE_ENTRY;
		tx_query_permissions(query, rte)->requiredPerms |= ACL_DELETE;
	}
	return query;
}

static Expr *
make_column(Relation rel, AttrNumber attno)
{
	Form_pg_attribute column;

	if (attno == SelfItemPointerAttributeNumber)
		return (Expr *) makeVar(TABLE_ENTRY, attno, TIDOID, -1, InvalidOid, 0);
	column = TupleDescAttr(RelationGetDescr(rel), attno - 1);
	return (Expr *) makeVar(TABLE_ENTRY, attno, column->atttypid, column->atttypmod,
							column->attcollation, 0);
}

static Expr *
make_time(Relation rel, const TxCutoff *cutoff)
{
	Expr *column = make_column(rel, cutoff->column);

	if (((Var *) column)->vartype == cutoff->type)
		return column;
	return (Expr *) makeRelabelType(column, cutoff->type, -1, InvalidOid, COERCE_IMPLICIT_CAST);
}

static TargetEntry *
add_target(Query *query, Expr *expr)
{
	TargetEntry *target = makeTargetEntry(expr, list_length(query->targetList) + 1, NULL, false);

	query->targetList = lappend(query->targetList, target);
	return target;
}

static Query *
make_query_of_due_rows(Relation rel, CmdType command, const TxCutoff *cutoff)
{
	Query *query = make_query(rel, command);
	Datum limit = cutoff->type == DATEOID ? DateADTGetDatum((DateADT) cutoff->limit) :
											TimestampGetDatum(cutoff->limit);

	query->jointree->quals =
		(Node *) make_opclause(lookup_type_cache(cutoff->type, TYPECACHE_LT_OPR)->lt_opr, BOOLOID,
							   false, make_time(rel, cutoff),
							   (Expr *) makeConst(cutoff->type, -1, InvalidOid,
												  get_typlen(cutoff->type), limit, false, true),
							   InvalidOid, InvalidOid);
	return query;
}

/* As a statement of a volatile function, it sees all earlier ones. */
static QueryDesc *
start_query(Query *query, DestReceiver *dest)
{
	QueryDesc *running;

	CommandCounterIncrement();
	PushCopiedSnapshot(GetTransactionSnapshot());
	UpdateActiveSnapshotCommandId();
	running = CreateQueryDesc(pg_plan_query(query, QUERY_TEXT, 0, NULL), QUERY_TEXT,
							  GetActiveSnapshot(), InvalidSnapshot, dest, NULL, NULL, 0);
	ExecutorStart(running, 0);
	return running;
}

static int64
finish_query(QueryDesc *running)
{
	int64 processed;

	tx_run_executor_to_end(running);
	processed = (int64) running->estate->es_processed;
	ExecutorFinish(running);
	ExecutorEnd(running);
	FreeQueryDesc(running);
	PopActiveSnapshot();
	return processed;
}

/* The TID comes first.  A row number is no column, but the TID leads to it. */
static bool
receive_key(TupleTableSlot *slot, DestReceiver *dest)
{
	KeyReceiver *receiver = (KeyReceiver *) dest;
	ItemPointer tid;
	Datum row_number;

	slot_getallattrs(slot);
	tid = (ItemPointer) DatumGetPointer(slot->tts_values[0]);
	if (slot->tts_nvalid > 1)
		return receiver->visit(slot->tts_values + 1, tid, receiver->arg);
	row_number = Int64GetDatum(tx_tid_fetch_key(receiver->rel, tid, NULL)->row.row_number);
	return receiver->visit(&row_number, tid, receiver->arg);
}

void
tx_ttl_find_keys(Relation rel, const TxCutoff *cutoff, TxDueKeyVisitor visit, void *arg)
{
	const TxLayout *layout = &tx_table(rel)->schema->layout;
	Query *query = make_query_of_due_rows(rel, CMD_SELECT, cutoff);
	KeyReceiver receiver = {*None_Receiver, rel, visit, arg};

	receiver.dest.receiveSlot = receive_key;
	add_target(query, make_column(rel, SelfItemPointerAttributeNumber));
	for (int i = 0; i < layout->nkeys; i++)
		add_target(query, make_column(rel, layout->key_attno[i]));
	finish_query(start_query(query, &receiver.dest));
}

static TupleTableSlot *
next_due_row(PlanState *scan)
{
	TxExpiry *expiry = tx_statement->expiry;

	if (++expiry->rows % ROWS_PER_REPORT == 0)
		tx_progress_add(0, ROWS_PER_REPORT, 0);
	if (expiry->source == NULL)
		return expiry->scan(scan);

	ExecClearTuple(expiry->slot);
	if (!expiry->source(scan->state->es_snapshot, &expiry->tid, expiry->arg))
		return NULL;
	expiry->slot->tts_values[0] = PointerGetDatum(&expiry->tid);
	expiry->slot->tts_isnull[0] = false;
	return ExecStoreVirtualTuple(expiry->slot);
}

/* With a source, the plan's own scan only rechecks rows that have changed since the snapshot. */
int64
tx_ttl_delete(Relation rel, const TxCutoff *cutoff, TxDueRowSource source, void *arg)
{
	QueryDesc *running =
		start_query(make_query_of_due_rows(rel, CMD_DELETE, cutoff), None_Receiver);
	ModifyTableState *modify = castNode(ModifyTableState, running->planstate);
	PlanState *scan = outerPlanState(modify);
	TxExpiry expiry = {scan->ExecProcNodeReal, source, arg};

	/* The TID is all that a DELETE takes from its scan. */
	Assert(ExecGetResultType(scan)->natts == 1 && modify->resultRelInfo->ri_RowIdAttNo == 1);
	expiry.slot = ExecInitExtraTupleSlot(running->estate, ExecGetResultType(scan), &TTSOpsVirtual);
	tx_statement_of(modify)->expiry = &expiry;
	tx_statement_of(modify)->has_locked_rows = source != NULL;
	ExecSetExecProcNode(scan, next_due_row);
	return finish_query(running);
}

static bool
receive_floor(TupleTableSlot *slot, DestReceiver *dest)
{
	FloorReceiver *receiver = (FloorReceiver *) dest;
	bool isnull;
	Datum oldest = slot_getattr(slot, 1, &isnull);

	if (!isnull)
		receiver->floor = tx_ttl_number(receiver->cutoff, oldest);
	return true;
}

/* ORDER BY with LIMIT 1, which an index or the chunks' bounds answer. */
void
tx_ttl_raise_floor(Relation rel, const TxCutoff *cutoff)
{
	Query *query = make_query(rel, CMD_SELECT);
	SortGroupClause *order = makeNode(SortGroupClause);
	FloorReceiver receiver = {*None_Receiver, cutoff, PG_INT64_MAX};
	QueryDesc *running;
	const TxView *view;

	order->tleSortGroupRef = add_target(query, make_time(rel, cutoff))->ressortgroupref = 1;
	get_sort_group_operators(cutoff->type, true, true, false, &order->sortop, &order->eqop, NULL,
							 &order->hashable);
	query->sortClause = list_make1(order);
	query->limitCount =
		(Node *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(1), false, true);
	query->limitOption = LIMIT_OPTION_COUNT;

	receiver.dest.receiveSlot = receive_floor;
	running = start_query(query, &receiver.dest);
	view = tx_view_of_snapshot(rel, running->snapshot);
	finish_query(running);
	tx_ttl_note_floor(rel, cutoff, view, receiver.floor);
}
