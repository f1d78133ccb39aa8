/*
 * entry.c
 *	  Describes indexes, and evaluates their expressions.
 *
 * An entry is deleted by computing it again, perhaps at another role's commit.  So a user's
 * function always runs the same way: as the table's owner, with a fixed search_path.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/sysattr.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "compat.h"
#include "index/entry.h"
#include "merge/reader.h"
#include "support/owner.h"

/* Simplified, and kept with a tree's schema. */
typedef struct TxIndexExpressions
{
	List *columns;
	List *predicate;
} TxIndexExpressions;

static bool
is_interpreted(Oid function, void *unused)
{
	return !tx_function_is_compiled(function);
}

static bool
runs_user_code(Node *node, TxIndex *index)
{
	if (node == NULL)
		return false;
	if (IsA(node, CoerceToDomain) || check_functions_in_node(node, is_interpreted, NULL))
		return true;

	/* A built-in function of an array, say, calls those of its elements. */
	if ((IsA(node, Var) || IsA(node, Const) || IsA(node, FuncExpr)) &&
		exprType(node) >= FirstGenbkiObjectId &&
		OidIsValid(tx_support_role(exprType(node), index->table->owner)))
		return true;
	return expression_tree_walker(node, runs_user_code, index);
}

static void
find_inputs(TxIndex *index)
{
	const TxSchema *table = index->table;
	Bitmapset *read = NULL;

	pull_varattnos((Node *) list_make2(index->expressions, index->predicate), 1, &read);
	for (int attno = 1; attno <= table->desc->natts; attno++)
		if (bms_is_member(attno - FirstLowInvalidHeapAttributeNumber, read) ||
			(bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, read) &&
			 !TupleDescAttr(table->desc, attno - 1)->attisdropped))
			index->inputs = bms_add_member(index->inputs, attno);
	for (int i = 0; i < index->ncolumns; i++)
		if (index->attnos[i] != InvalidAttrNumber)
			index->inputs = bms_add_member(index->inputs, index->attnos[i]);

	/* A key that may be spelled anew, as 1.0 to 1.00, changes the entry as any column does. */
	for (int i = 0; i < table->layout.nkeys; i++)
	{
		const TxKeyColumn *column = &table->key.columns[i];

		index->inputs = (tx_equal_means_identical(column) ? bms_del_member : bms_add_member)(
			index->inputs, column->attno);
	}
}

static Expr *
stored_expression(Relation index_rel, AttrNumber column)
{
	bool isnull;
	Datum stored = SysCacheGetAttr(INDEXRELID, index_rel->rd_indextuple, column, &isnull);

	return isnull ? NULL : stringToNode(TextDatumGetCString(stored));
}

static bool
is_not_built_in(Oid function, void *unused)
{
	return function >= FirstGenbkiObjectId;
}

static bool
may_be_redefined(Node *node, void *unused)
{
	return node != NULL &&
		   (IsA(node, CoerceToDomain) || check_functions_in_node(node, is_not_built_in, NULL) ||
			expression_tree_walker(node, may_be_redefined, NULL));
}

static void
keep_expressions(const TxIndex *index)
{
	MemoryContext caller = MemoryContextSwitchTo(index->tree->context);
	TxIndexExpressions *kept = palloc(sizeof(TxIndexExpressions));

	kept->columns = copyObject(index->expressions);
	kept->predicate = copyObject(index->predicate);
	index->tree->expressions = kept;
	MemoryContextSwitchTo(caller);
}

/*
 * Simplifying calls functions, and looks up the names in those that it inlines.  The relcache's
 * copies are no use: they are simplified by whoever asks first, under that role's search_path.
 *
 * The result is not kept if it came from a domain or from a function that is not built in, since
 * the schema would hear of no change to those.
 */
static void
read_expressions(TxIndex *index, Relation index_rel)
{
	Expr *columns = stored_expression(index_rel, Anum_pg_index_indexprs);
	Expr *predicate = stored_expression(index_rel, Anum_pg_index_indpred);
	TxIdentity former;

	tx_become_owner(index->table->owner, &former);
	index->expressions = (List *) expression_planner(columns);
	index->predicate = make_ands_implicit(expression_planner(predicate));
	tx_restore_identity(&former);
	if (!may_be_redefined((Node *) list_make2(columns, predicate), NULL))
		keep_expressions(index);
}

static bool
some_may_fail_on_nulls(List *expressions)
{
	ListCell *cell;

	foreach(cell, expressions)
	{
		Bitmapset *read = NULL;

		pull_varattnos(lfirst(cell), 1, &read);
		if (contain_leaked_vars(lfirst(cell)) &&
			(contain_nonstrict_functions(lfirst(cell)) ||
			 bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, read)))
			return true;
	}
	return false;
}

TxIndex *
tx_index_describe(Relation rel, Relation index_rel)
{
	TxIndex *index = palloc0(sizeof(TxIndex));

	index->oid = RelationGetRelid(index_rel);
	index->tree = tx_table(index_rel)->schema;
	index->table = tx_table(rel)->schema;
	index->context = CurrentMemoryContext;
	index->ncolumns = IndexRelationGetNumberOfAttributes(index_rel);
	index->nranks = IndexRelationGetNumberOfKeyAttributes(index_rel);
	index->attnos = palloc(sizeof(AttrNumber) * index->ncolumns);
	memcpy(index->attnos, index_rel->rd_index->indkey.values, sizeof(AttrNumber) * index->ncolumns);
	index->null_ranks = palloc(sizeof(int16) * index->nranks);
	for (int i = 0; i < index->nranks; i++)
		index->null_ranks[i] =
			tx_null_rank((index_rel->rd_indoption[i] & INDOPTION_NULLS_FIRST) != 0);
	if (index->tree->expressions != NULL)
	{
		index->expressions = index->tree->expressions->columns;
		index->predicate = index->tree->expressions->predicate;
	}
	else if (!heap_attisnull(index_rel->rd_indextuple, Anum_pg_index_indexprs, NULL) ||
			 !heap_attisnull(index_rel->rd_indextuple, Anum_pg_index_indpred, NULL))
		read_expressions(index, index_rel);
	index->computes = index->expressions != NIL || index->predicate != NIL;
	index->may_fail = contain_leaked_vars((Node *) index->expressions) ||
					  contain_leaked_vars((Node *) index->predicate);
	index->may_fail_on_nulls =
		some_may_fail_on_nulls(index->expressions) || some_may_fail_on_nulls(index->predicate);
	index->runs_user_code =
		index->computes &&
		runs_user_code((Node *) list_make2(index->expressions, index->predicate), index);
	find_inputs(index);
	return index;
}

static void
add_index(Relation rel, Relation index_rel, TxIndexes *indexes)
{
	Form_pg_index form = index_rel->rd_index;
	TxIndex *index;

	if (!tx_tree_is_current(tx_table(index_rel), tx_table(rel)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("index \"%s\" has not been rebuilt since table \"%s\" was",
					   RelationGetRelationName(index_rel), RelationGetRelationName(rel)),
				errhint("Write after the statement that alters the table, or run REINDEX."));
	index = tx_index_describe(rel, index_rel);
	indexes->list = lappend(indexes->list, index);
	indexes->inputs = bms_add_members(indexes->inputs, index->inputs);
	indexes->has_unique |= form->indisunique;
	indexes->may_fail_on_earlier |=
		index->may_fail && tx_tree_built_before(&tx_table(index_rel)->storage) != FirstCommandId;
	indexes->may_refuse |= form->indisunique || index->computes;
	for (int i = 0; form->indisunique && !index->computes && i < form->indnkeyatts; i++)
		indexes->referable = bms_add_member(indexes->referable, form->indkey.values[i]);
}

TxIndexes *
tx_indexes(Relation rel)
{
	const List *trees = tx_table_trees(rel);
	TxIndexes *indexes;

	if (likely(trees == NIL))
		return NULL;
	if ((indexes = tx_table(rel)->indexes) == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
		const TxSchema *schema = tx_table(rel)->schema;

		indexes = palloc0(sizeof(TxIndexes));
		for (int i = 0; i < list_length(trees); i++)
		{
			Relation index = index_open(list_nth_oid(trees, i), RowExclusiveLock);

			if (index->rd_index->indisready)
				add_index(rel, index, indexes);
			index_close(index, NoLock);
		}
		if (tx_table(rel)->schema == schema)
			tx_table(rel)->indexes = indexes;
		MemoryContextSwitchTo(caller);
	}
	return indexes->list != NIL ? indexes : NULL;
}

bool
tx_changes_referable_column(const TxIndexes *indexes, const TxRow *old, const TxRow *new)
{
	for (int attno = -1;
		 indexes != NULL && (attno = bms_next_member(indexes->referable, attno)) >= 0;)
		if (!tx_values_identical(((TxIndex *) linitial(indexes->list))->table, old, new, attno - 1))
			return true;
	return false;
}

/* The right to call the functions is checked here. */
static void
prepare_expressions(TxIndex *index)
{
	MemoryContext caller = MemoryContextSwitchTo(index->context);
	TxIdentity former;

	tx_become_owner(index->table->owner, &former);
	index->expression_states = ExecInitExprList(index->expressions, NULL);
	index->predicate_state = ExecInitQual(index->predicate, NULL);
	tx_restore_identity(&former);
	index->econtext = makeNode(ExprContext);
	index->econtext->ecxt_per_query_memory = index->context;
	index->econtext->ecxt_scantuple = MakeSingleTupleTableSlot(index->table->desc, &TTSOpsVirtual);
	MemoryContextSwitchTo(caller);
}

/* False if the predicate does not hold. */
static bool
evaluate(TxIndex *index, const TxRow *row, TxRow *entry)
{
	ExprContext *econtext = index->econtext;
	TupleTableSlot *slot = ExecClearTuple(econtext->ecxt_scantuple);
	int next = 0;

	slot->tts_values = row->values;
	slot->tts_isnull = row->isnull;
	ExecStoreVirtualTuple(slot);
	econtext->ecxt_per_tuple_memory = CurrentMemoryContext;
	if (!ExecQual(index->predicate_state, econtext))
		return false;
	for (int i = 0; i < index->ncolumns; i++)
	{
		if (index->attnos[i] != InvalidAttrNumber)
			continue;
		entry->values[i] =
			ExecEvalExpr(list_nth(index->expression_states, next++), econtext, &entry->isnull[i]);
		if (!entry->isnull[i] && tx_attr_len(index->tree->desc, i) == -1)
			entry->values[i] = PointerGetDatum(PG_DETOAST_DATUM_PACKED(entry->values[i]));
	}
	return true;
}

static bool
evaluate_as_owner(TxIndex *index, const TxRow *row, TxRow *entry)
{
	TxCallout callout = {tx_callout, index->table->desc->tdtypeid};
	TxIdentity former;
	volatile bool wanted = false;

	tx_become_owner(index->table->owner, &former);
	tx_callout = &callout;
	PG_TRY();
	{
		wanted = evaluate(index, row, entry);
	}
	PG_FINALLY();
	{
		tx_callout = callout.outer;
	}
	PG_END_TRY();
	tx_restore_identity(&former);
	return wanted;
}

static bool
compute(TxIndex *index, const TxRow *row, TxRow *entry)
{
	bool wanted;

	if (!index->ready)
		prepare_expressions(index);

	/* An SQL function that has failed cannot be called again. */
	index->ready = false;
	wanted = (index->runs_user_code ? evaluate_as_owner : evaluate)(index, row, entry);
	index->ready = true;
	return wanted;
}

TxIndexEntry *
tx_index_entry(TxIndex *index, const TxRow *row)
{
	int natts = index->tree->desc->natts;
	int nkeys = index->tree->key.ncolumns;
	TxIndexEntry *entry;
	Datum *values;
	bool *isnull;

	if (row == NULL)
		return NULL;
	entry = palloc0(sizeof(TxIndexEntry) + (natts + nkeys) * sizeof(Datum) + natts);
	entry->key = (Datum *) (entry + 1);
	values = entry->row.values = entry->key + nkeys;
	isnull = entry->row.isnull = (bool *) (values + natts);
	if (index->computes && !compute(index, row, &entry->row))
		return NULL;
	for (int i = 0; i < index->ncolumns; i++)
	{
		if (index->attnos[i] != InvalidAttrNumber)
		{
			values[i] = row->values[index->attnos[i] - 1];
			isnull[i] = row->isnull[index->attnos[i] - 1];
		}
		if (i < index->nranks && isnull[i])
			values[index->ncolumns + i] = Int16GetDatum(index->null_ranks[i]);
	}
	tx_row_key(index->table, row, values + index->ncolumns + index->nranks);
	tx_row_key(index->tree, &entry->row, entry->key);
	return entry;
}

bool
tx_entries_identical(const TxIndex *index, const TxIndexEntry *a, const TxIndexEntry *b)
{
	return a == NULL || b == NULL ? a == b : tx_rows_identical(index->tree, &a->row, &b->row);
}

bool
tx_entries_share_key(const TxIndex *index, const TxIndexEntry *a, const TxIndexEntry *b)
{
	const TxKeyDesc *desc = &index->tree->key;

	return a != NULL && b != NULL && tx_key_compare(desc, a->key, b->key, desc->ncolumns) == 0;
}

Bitmapset *
tx_index_columns(const TxIndex *index)
{
	Bitmapset *columns = bms_copy(index->inputs);

	for (int i = 0; i < index->table->layout.nkeys; i++)
		columns = bms_add_member(columns, index->table->key.columns[i].attno);
	return columns;
}

/* Allocates in the current memory context. */
static int
visit_slice(TxIndex *index, const Bitmapset *columns, const TxSlice *slice, TxEntryVisitor visit,
			void *arg)
{
	int count = bms_num_members(columns);
	const TxVector **vectors = palloc(sizeof(TxVector *) * count);
	const TxVector *numbers =
		index->table->layout.nkeys == 0 ? tx_batch_column(slice->batch, TX_ATTR_ROW_NUMBER) : NULL;
	int *places = palloc(sizeof(int) * count);
	int nentries = 0;
	TxRow row;

	tx_row_init(index->table, &row);
	for (int i = 0, attno = -1; (attno = bms_next_member(columns, attno)) >= 0; i++)
	{
		places[i] = attno - 1;
		vectors[i] = tx_batch_column(slice->batch, (AttrNumber) attno);
	}
	for (int position = 0; position < slice->count; position++)
	{
		int at = tx_slice_row(slice, position);
		const TxIndexEntry *entry;

		for (int i = 0; i < count; i++)
		{
			row.isnull[places[i]] = tx_vector_isnull(vectors[i], at);
			row.values[places[i]] = row.isnull[places[i]] ? 0 : tx_vector_datum(vectors[i], at);
		}
		if (numbers != NULL)
			row.row_number = DatumGetInt64(tx_vector_datum(numbers, at));
		CHECK_FOR_INTERRUPTS();
		if ((entry = tx_index_entry(index, &row)) == NULL)
			continue;
		nentries++;
		if (visit != NULL)
			visit(entry, arg);
	}
	return nentries;
}

int64
tx_index_each_entry(TxIndex *index, TxView *view, TxEntryVisitor visit, void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch =
		AllocSetContextCreate(caller, "txtable entries", ALLOCSET_DEFAULT_SIZES);
	TxReadSpec spec = {.bucket = TX_ALL_BUCKETS, .columns = tx_index_columns(index)};
	TxReader *reader = tx_reader_begin(view, &spec);
	int64 count = 0;
	TxSlice slice;

	while (tx_reader_next(reader, &slice))
	{
		MemoryContextSwitchTo(scratch);
		count += visit_slice(index, spec.columns, &slice, visit, arg);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	tx_reader_end(reader);
	MemoryContextDelete(scratch);
	return count;
}

int64
tx_count_entries(TxView *tree)
{
	TxReadSpec spec = {.bucket = TX_ALL_BUCKETS};
	TxReader *reader = tx_reader_begin(tree, &spec);
	int64 count = 0;
	TxSlice slice;

	while (tx_reader_next(reader, &slice))
	{
		CHECK_FOR_INTERRUPTS();
		count += slice.count;
	}
	tx_reader_end(reader);
	return count;
}
