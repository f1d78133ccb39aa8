/*
 * create.c
 *	  Gives a new table its options: those of its parent or model, then those of the statement.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "commands/defrem.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "ddl/create.h"
#include "ddl/database.h"
#include "ddl/reloptions.h"
#include "ddl/stray_options.h"

struct TxCreation
{
	List *options; /* all of the statement's */
	Oid model;	   /* the relation whose options it inherits, if any */
};

/* EXPLAIN ANALYZE and CREATE TABLE AS carry the statement that matters inside. */
static IntoClause *
into_clause(Node *statement)
{
	if (IsA(statement, ExplainStmt) && IsA(((ExplainStmt *) statement)->query, Query))
		statement = ((Query *) ((ExplainStmt *) statement)->query)->utilityStmt;
	if (statement == NULL || !IsA(statement, CreateTableAsStmt))
		return NULL;
	return ((CreateTableAsStmt *) statement)->into;
}

bool
tx_statement_creates_table(Node *statement)
{
	return IsA(statement, CreateStmt) || into_clause(statement) != NULL;
}

static bool
has_access_method(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	bool result;

	if (!HeapTupleIsValid(tuple))
		return false;
	result = OidIsValid(((Form_pg_class) GETSTRUCT(tuple))->relam);
	ReleaseSysCache(tuple);
	return result;
}

/* PostgreSQL locks these relations, and checks the user's rights, before their options are read. */
static Oid
partition_parent(const CreateStmt *create)
{
	if (create->partbound == NULL)
		return InvalidOid;
	return RangeVarGetRelid(linitial_node(RangeVar, create->inhRelations), NoLock, true);
}

static Oid
like_model(const CreateStmt *create)
{
	ListCell *cell;

	foreach(cell, create->tableElts)
	{
		const TableLikeClause *like = lfirst(cell);

		if (IsA(like, TableLikeClause) &&
			like->options & (CREATE_TABLE_LIKE_INDEXES | CREATE_TABLE_LIKE_STORAGE))
			return RangeVarGetRelid(like->relation, NoLock, true);
	}
	return InvalidOid;
}

static bool
is_ours(const char *method)
{
	return strcmp(method ? method : default_table_access_method, TX_ACCESS_METHOD) == 0;
}

static bool
create_is_ours(const CreateStmt *create, Oid parent)
{
	if (create->accessMethod != NULL)
		return is_ours(create->accessMethod);
	if (tx_relid_is_parent(parent))
		return true;
	if (has_access_method(parent))
		return false;

	/* pg_dump writes a parent with options and no USING.  The default never applies to one. */
	return create->partspec ? tx_reloptions_mention_ours(create->options) : is_ours(NULL);
}

static void
default_to_heap(char **method, const RangeVar *table, List *options)
{
	if (*method == NULL && is_ours(NULL) && tx_belongs_on_heap(table, options))
		*method = pstrdup(DEFAULT_TABLE_ACCESS_METHOD);
}

static TxCreation *
take_options(List **options, Oid model)
{
	TxCreation *creation = palloc(sizeof(TxCreation));
	TxOptionSet checked;

	tx_option_set_load(model, &checked);
	creation->options = *options;
	creation->model = model;
	*options = tx_reloptions_apply(&checked, *options, false);
	return creation;
}

/* Of a statement that makes some other table, or that will fail for want of the extension. */
static TxCreation *
drop_options(List **options, const RangeVar *table, bool asks_for_ours)
{
	if (asks_for_ours && tx_reloptions_mention_ours(*options))
		(void) get_table_am_oid(TX_ACCESS_METHOD, false);
	*options = tx_drop_our_options(*options, table->relname, true);
	return NULL;
}

TxCreation *
tx_create_prepare(Node *statement)
{
	IntoClause *into = into_clause(statement);
	CreateStmt *create = (CreateStmt *) statement;
	bool installed = OidIsValid(tx_access_method_oid());
	Oid parent;

	if (into != NULL)
	{
		default_to_heap(&into->accessMethod, into->rel, into->options);
		if (!installed || !is_ours(into->accessMethod))
			return drop_options(&into->options, into->rel, is_ours(into->accessMethod));
		tx_check_upgrade_directory();
		return take_options(&into->options, InvalidOid);
	}

	if (!installed)
		return drop_options(&create->options, create->relation,
							(create->accessMethod != NULL || create->partspec == NULL) &&
								is_ours(create->accessMethod));
	parent = partition_parent(create);
	if (create->partspec == NULL && !tx_relid_is_parent(parent) && !has_access_method(parent))
		default_to_heap(&create->accessMethod, create->relation, create->options);
	if (!create_is_ours(create, parent))
		return drop_options(&create->options, create->relation, false);
	if (create->partspec == NULL)
		tx_check_upgrade_directory();
	create->accessMethod = create->partspec == NULL || TX_PARENTS_HAVE_ACCESS_METHODS ?
							   pstrdup(TX_ACCESS_METHOD) :
							   NULL;
	return take_options(&create->options, OidIsValid(parent) ? parent : like_model(create));
}

void
tx_create_store_options(const TxCreation *creation, Relation rel)
{
	TxOptionSet own;
	TxOptionSet set;

	tx_option_set_load(RelationGetRelid(rel), &own);
	tx_option_set_load(creation->model, &set);
	set.others = own.others;
	if (rel->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		set.values[TX_OPTION_ADOPT_PARTITIONS] = NULL;
	(void) tx_reloptions_apply(&set, creation->options, false);
	tx_reloptions_store(RelationGetRelid(rel), &set);
	if (rel->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
		tx_parent_depend(RelationGetRelid(rel), true);
	CommandCounterIncrement();
}

void
tx_parent_depend(Oid relid, bool is_parent)
{
	ObjectAddress table;
	ObjectAddress method;

	if (TX_PARENTS_HAVE_ACCESS_METHODS)
		return;
	ObjectAddressSet(table, RelationRelationId, relid);
	ObjectAddressSet(method, AccessMethodRelationId, tx_access_method_oid());
	if (is_parent)
		recordDependencyOn(&table, &method, DEPENDENCY_NORMAL);
	else
		deleteDependencyRecordsForClass(RelationRelationId, relid, AccessMethodRelationId,
										DEPENDENCY_NORMAL);
}
