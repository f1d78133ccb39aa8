/*
 * tree.c
 *	  Finds a table's trees, and describes their entries.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/pg_am_d.h"
#include "catalog/pg_type_d.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "txn/commit_history.h"
#include "txn/snapshot.h"
#include "txn/tree.h"
#include "txn/visibility.h"
#include "txn/writeset.h"

/* A tree that this transaction has filled. */
typedef struct Built
{
	uint64 storage_id;
	CommandId next_command;
	bool has_own_writes;
	bool has_unseen_commits; /* that the transaction's one snapshot does not see */
} Built;

static List *built;

/* The sorted files are the primary key's index, whatever its file may have held before. */
bool
tx_index_has_tree(Relation index)
{
	return tx_is_tree(index) && !index->rd_index->indisprimary &&
		   tx_relid_is_txtable(index->rd_index->indrelid) && tx_meta_has_tree(index);
}

static List *
find_trees(Relation rel)
{
	List *trees = NIL;
	ListCell *cell;

	foreach(cell, tx_index_forms(rel))
	{
		Form_pg_index form = lfirst(cell);
		Relation index =
			form->indisprimary ? NULL : try_relation_open(form->indexrelid, AccessShareLock);

		if (index == NULL)
			continue;
		if (tx_index_has_tree(index))
			trees = lappend_oid(trees, form->indexrelid);
		relation_close(index, AccessShareLock);
	}
	return trees;
}

const List *
tx_table_trees(Relation rel)
{
	TxTable *table = tx_table(rel);

	/* Locking an index may bring news of the table. */
	while (unlikely(!table->knows_trees))
	{
		const TxSchema *schema = table->schema;
		List *trees = find_trees(rel);
		MemoryContext caller;

		if (tx_table(rel)->schema != schema)
			continue;
		caller = MemoryContextSwitchTo(schema->context);
		table->trees = list_copy(trees);
		table->knows_trees = true;
		MemoryContextSwitchTo(caller);

		/* They have the table's options, but hear of no change in those. */
		for (int i = 0; i < list_length(trees); i++)
			tx_table_invalidate(0, list_nth_oid(trees, i));
	}
	return table->trees;
}

void
tx_each_tree(Relation rel, LOCKMODE mode, void (*action)(Relation index, void *arg), void *arg)
{
	const List *trees = tx_table_trees(rel);

	for (int i = 0; i < list_length(trees); i++)
	{
		Relation index = try_relation_open(list_nth_oid(trees, i), mode);

		if (index == NULL)
			continue;
		if (tx_index_has_tree(index))
			action(index, arg);
		relation_close(index, NoLock);
	}
}

typedef struct Sight
{
	Snapshot snapshot;
	TxVersion upto;
	bool sees_all;
} Sight;

static bool
test_commit(const TxCommitInfo *commit, void *arg)
{
	Sight *sight = arg;

	if (commit->version > sight->upto)
		return false;
	sight->sees_all = !tx_commit_is_concurrent(commit, sight->snapshot);
	return sight->sees_all;
}

static bool
sees_commits(Relation rel, Snapshot snapshot, TxVersion upto)
{
	Sight sight = {snapshot, upto, true};
	TxVisibility visibility;

	tx_visibility_of_snapshot(rel, snapshot, &visibility);
	tx_history_walk_unsettled(rel, tx_visible_prefix(&visibility), test_commit, &sight);
	return sight.sees_all;
}

void
tx_tree_note_build(Relation rel, const TxStorage *storage)
{
	Built *tree = MemoryContextAlloc(TopTransactionContext, sizeof(Built));
	MemoryContext caller;

	*tree = (Built){storage->id, GetCurrentCommandId(true) + 1,
					tx_write_set_find(&tx_table(rel)->storage) != NULL};
	tree->has_unseen_commits =
		IsolationUsesXactSnapshot() && !sees_commits(rel, GetTransactionSnapshot(), TX_VERSION_MAX);
	caller = MemoryContextSwitchTo(TopTransactionContext);
	built = lappend(built, tree);
	MemoryContextSwitchTo(caller);
}

static const Built *
find_built(const TxStorage *storage)
{
	ListCell *cell;

	foreach(cell, built)
		if (((Built *) lfirst(cell))->storage_id == storage->id)
			return lfirst(cell);
	return NULL;
}

CommandId
tx_tree_built_before(const TxStorage *storage)
{
	const Built *tree = find_built(storage);

	return tree != NULL && tree->has_own_writes ? tree->next_command : FirstCommandId;
}

void
tx_trees_end_transaction(void)
{
	built = NIL;
}

bool
tx_tree_serves(const TxTable *tree, Relation rel, Snapshot snapshot)
{
	uint64 built_by = tree->source.built_by;
	const Built *own;

	if (built_by == 0 || !IsMVCCSnapshot(snapshot))
		return true;
	if (built_by != U64FromFullTransactionId(GetTopFullTransactionIdIfAny()))
		return !tx_commit_is_concurrent(&(TxCommitInfo){.xid = built_by}, snapshot) ||
			   (tree->source.table_version > 0 &&
				sees_commits(rel, snapshot, tree->source.table_version));
	own = find_built(&tree->storage);
	return own == NULL || (snapshot->curcid >= own->next_command && !own->has_unseen_commits);
}

static void
add_column(TupleDesc desc, AttrNumber attno, Oid type, int32 typmod, Oid collation)
{
	TupleDescInitEntry(desc, attno, psprintf("c%d", attno), type, typmod, 0);
	TupleDescInitEntryCollation(desc, attno, collation);
}

/* With the types that the values have, which need not be those that a B-tree would store. */
static TupleDesc
describe_entries(Relation index, const TxSchema *table)
{
	int natts = IndexRelationGetNumberOfAttributes(index);
	int nranks = IndexRelationGetNumberOfKeyAttributes(index);
	TupleDesc desc = CreateTemplateTupleDesc(natts + nranks + table->key.ncolumns);
	List *expressions = RelationGetDummyIndexExpressions(index);
	AttrNumber attno = 0;
	int nexpressions = 0;

	for (int i = 0; i < natts; i++)
	{
		AttrNumber source = index->rd_index->indkey.values[i];
		Form_pg_attribute column = source > 0 ? TupleDescAttr(table->desc, source - 1) : NULL;
		Node *expression = source > 0 ? NULL : list_nth(expressions, nexpressions++);

		if (column != NULL)
			add_column(desc, ++attno, column->atttypid, column->atttypmod, column->attcollation);
		else
			add_column(desc, ++attno, exprType(expression), exprTypmod(expression),
					   exprCollation(expression));
	}
	for (int i = 0; i < nranks; i++)
		add_column(desc, ++attno, INT2OID, -1, InvalidOid);
	for (int i = 0; i < table->key.ncolumns; i++)
		add_column(desc, ++attno, table->key.columns[i].type, -1, table->key.columns[i].collation);
	return desc;
}

TxTreeHashing
tx_tree_choose_hashing(Relation rel, Relation index)
{
	return tx_key_choose_hashing(index, describe_entries(index, tx_table(rel)->schema));
}

void
tx_tree_describe(TxSchema *schema, Relation index, const TxSchema *table, TxTreeHashing hashing)
{
	schema->desc = describe_entries(index, table);
	tx_key_desc_init_tree(&schema->key, index, schema->desc, &table->key, hashing);
	schema->layout = (TxLayout){.nbuckets = 1, .nkeys = (uint8) schema->key.ncolumns};
}
