/*
 * types.c
 *	  Finds the txtable columns that contain a type, however deeply.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "access/table.h"
#include "catalog/index.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_am.h"
#include "catalog/pg_amproc.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "ddl/types.h"
#include "support/refuse.h"
#include "txn/table.h"

/* The ObjectAddresses of what depends directly on an object. */
static List *
dependents_of(Oid class_id, Oid object_id)
{
	Relation depend = table_open(DependRelationId, AccessShareLock);
	List *dependents = NIL;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(class_id));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(object_id));
	scan = systable_beginscan(depend, DependReferenceIndexId, true, NULL, 2, keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_depend user = (Form_pg_depend) GETSTRUCT(tuple);
		ObjectAddress *dependent = palloc(sizeof(ObjectAddress));

		CHECK_FOR_INTERRUPTS();
		ObjectAddressSubSet(*dependent, user->classid, user->objid, user->objsubid);
		dependents = lappend(dependents, dependent);
	}
	systable_endscan(scan);
	table_close(depend, AccessShareLock);
	return dependents;
}

typedef struct Uses
{
	List *types;   /* the OIDs of a type, and of those that contain it */
	List *columns; /* the ObjectAddresses of txtable columns that have one of them */
	List *others;  /* and of whatever else depends on one */
} Uses;

/* Arrays, domains and ranges depend on the types that they contain, as columns do. */
static void
find_uses(Uses *uses, Oid type)
{
	ListCell *cell;

	check_stack_depth();
	if (!OidIsValid(type))
		return;
	uses->types = lappend_oid(uses->types, type);
	foreach(cell, dependents_of(TypeRelationId, type))
	{
		ObjectAddress *user = lfirst(cell);

		if (user->classId == TypeRelationId)
			find_uses(uses, user->objectId);
		else if (user->classId != RelationRelationId || user->objectSubId == 0)
			uses->others = lappend(uses->others, user);
		else
		{
			if (tx_relid_is_txtable(user->objectId))
				uses->columns = lappend(uses->columns, user);
			find_uses(uses, get_rel_type_id(user->objectId));
		}
	}
}

static List *
find_columns(Oid type)
{
	Uses uses = {0};

	find_uses(&uses, type);
	return uses.columns;
}

static List *
add_table_of_index(List *tables, const ObjectAddress *object)
{
	Oid table = object->classId == RelationRelationId ? IndexGetRelation(object->objectId, true) :
														InvalidOid;

	return tx_relid_is_txtable(table) ? lappend_oid(tables, table) : tables;
}

/* An expression has its type from a column, the row, a cast, a function or an operator. */
static List *
tables_that_may_index(Oid relid, const Uses *uses)
{
	List *tables = tx_relid_is_txtable(relid) ? list_make1_oid(relid) : NIL;
	ListCell *cell;
	ListCell *caller;

	foreach(cell, uses->columns)
		tables = lappend_oid(tables, ((ObjectAddress *) lfirst(cell))->objectId);
	foreach(cell, uses->others)
	{
		const ObjectAddress *user = lfirst(cell);

		tables = add_table_of_index(tables, user);
		if (user->classId == ProcedureRelationId || user->classId == OperatorRelationId)
			foreach(caller, dependents_of(user->classId, user->objectId))
				tables = add_table_of_index(tables, lfirst(caller));
	}
	list_sort(tables, list_oid_cmp);
	list_deduplicate_oid(tables);
	return tables;
}

static bool
holds_one_of(Oid index_oid, const List *types)
{
	Oid type;

	for (AttrNumber attno = 1; OidIsValid(type = get_atttype(index_oid, attno)); attno++)
		if (list_member_oid(types, type))
			return true;
	return false;
}

/* One field of a column stays as it is, whatever becomes of the others. */
static bool
handles_one_of(Node *node, List *types)
{
	if (node == NULL)
		return false;
	if (IsA(node, FieldSelect) && IsA(((FieldSelect *) node)->arg, Var))
		return list_member_oid(types, exprType(node));
	if ((IsA(node, Var) || IsA(node, FuncExpr) || IsA(node, OpExpr) || IsA(node, RowExpr)) &&
		list_member_oid(types, exprType(node)))
		return true;
	return expression_tree_walker(node, handles_one_of, types);
}

static Node *
stored_node(HeapTuple index, AttrNumber column)
{
	bool isnull;
	Datum stored = SysCacheGetAttr(INDEXRELID, index, column, &isnull);

	return isnull ? NULL : stringToNode(TextDatumGetCString(stored));
}

/* An entry is deleted by computing it again, which must give the same. */
static bool
computes_with_one_of(Oid index_oid, List *types)
{
	HeapTuple index = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index_oid));
	bool found;

	if (!HeapTupleIsValid(index))
		return false;
	found = handles_one_of(stored_node(index, Anum_pg_index_indexprs), types) ||
			handles_one_of(stored_node(index, Anum_pg_index_indpred), types);
	ReleaseSysCache(index);
	return found;
}

List *
tx_indexes_holding_row_type(Oid relid)
{
	Uses uses = {0};
	List *indexes = NIL;
	ListCell *cell;
	ListCell *index;

	find_uses(&uses, get_rel_type_id(relid));
	foreach(cell, tables_that_may_index(relid, &uses))
	{
		Relation rel = try_relation_open(lfirst_oid(cell), AccessShareLock);

		if (rel == NULL)
			continue;
		foreach(index, RelationGetIndexList(rel))
			if (holds_one_of(lfirst_oid(index), uses.types) ||
				computes_with_one_of(lfirst_oid(index), uses.types))
				indexes = lappend_oid(indexes, lfirst_oid(index));
		relation_close(rel, NoLock);
	}
	return indexes;
}

/* Goes by the catalog, since a table may be another session's. */
void
tx_check_row_type_change(Oid relid)
{
	ListCell *cell;

	foreach(cell, find_columns(get_rel_type_id(relid)))
	{
		const ObjectAddress *column = lfirst(cell);
		Relation rel = try_relation_open(column->objectId, AccessShareLock);
		TxLayout layout;

		if (rel == NULL)
			continue;
		tx_layout_from_catalog(rel, &layout);
		if (tx_layout_uses_column(&layout, (AttrNumber) column->objectSubId))
			tx_refuse(RelationGetRelationName(rel),
					  "changing the attributes of a type in a key, version or aggregated column",
					  "Drop the primary key, change the type, and add the key again.");
		relation_close(rel, NoLock);
	}
}

/* Goes by the storage, since the primary key may have gone already.  Only keys are hashed. */
static List *
tables_merged_by(Oid type, Oid method)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, find_columns(type))
	{
		const ObjectAddress *column = lfirst(cell);
		AttrNumber attno = (AttrNumber) column->objectSubId;
		Relation rel = try_relation_open(column->objectId, AccessExclusiveLock);

		if (rel == NULL)
			continue;
		if (tx_is_txtable(rel) && !RELATION_IS_OTHER_TEMP(rel))
		{
			const TxLayout *layout = &tx_table(rel)->schema->layout;

			if (method == HASH_AM_OID ? tx_layout_key_position(layout, attno) >= 0 :
										tx_layout_uses_column(layout, attno))
				tables = list_append_unique_oid(tables, column->objectId);
		}
		relation_close(rel, NoLock);
	}
	return tables;
}

static List *
tables_needing_class(Oid class_oid)
{
	HeapTuple tuple = SearchSysCacheCopy1(CLAOID, ObjectIdGetDatum(class_oid));
	Form_pg_opclass class;

	if (!HeapTupleIsValid(tuple))
		return NIL;
	class = (Form_pg_opclass) GETSTRUCT(tuple);
	if (!class->opcdefault || (class->opcmethod != BTREE_AM_OID && class->opcmethod != HASH_AM_OID))
		return NIL;
	return tables_merged_by(class->opcintype, class->opcmethod);
}

static List *
tables_needing_support_function(Oid entry_oid)
{
	Relation catalog = table_open(AccessMethodProcedureRelationId, AccessShareLock);
	HeapTuple tuple = get_catalog_object_by_oid(catalog, Anum_pg_amproc_oid, entry_oid);
	Form_pg_amproc entry;
	TypeCacheEntry *type;

	table_close(catalog, AccessShareLock);
	if (!HeapTupleIsValid(tuple))
		return NIL;
	entry = (Form_pg_amproc) GETSTRUCT(tuple);
	if (!get_typisdefined(entry->amproclefttype))
		return NIL;

	/* The cache judges the hash function by the equality operator, which must not be stale. */
	type = lookup_type_cache(entry->amproclefttype,
							 TYPECACHE_EQ_OPR | TYPECACHE_CMP_PROC | TYPECACHE_HASH_EXTENDED_PROC);
	if (entry->amprocfamily == type->btree_opf && entry->amproc == type->cmp_proc)
		return tables_merged_by(type->type_id, BTREE_AM_OID);
	if (entry->amprocfamily == type->hash_opf && entry->amproc == type->hash_extended_proc)
		return tables_merged_by(type->type_id, HASH_AM_OID);
	return NIL;
}

List *
tx_tables_needing(Oid class_id, Oid object_id)
{
	if (class_id == RelationRelationId && get_rel_relkind(object_id) == RELKIND_COMPOSITE_TYPE)
		return tables_merged_by(get_rel_type_id(object_id), BTREE_AM_OID);
	if (class_id == OperatorClassRelationId)
		return tables_needing_class(object_id);
	if (class_id == AccessMethodProcedureRelationId)
		return tables_needing_support_function(object_id);
	return NIL;
}
