/*
 * types.c
 *	  Finds the txtable columns that contain a type, however deeply.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "access/table.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_am.h"
#include "catalog/pg_amproc.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "ddl/types.h"
#include "support/refuse.h"
#include "txn/table.h"

/*
 * Appends their ObjectAddresses.  Arrays, domains and ranges depend on the types that they contain,
 * as columns do.
 */
static List *
find_columns(List *columns, Oid type)
{
	Relation depend;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	check_stack_depth();
	if (!OidIsValid(type))
		return columns;
	depend = table_open(DependRelationId, AccessShareLock);
	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(TypeRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(type));
	scan = systable_beginscan(depend, DependReferenceIndexId, true, NULL, 2, keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_depend user = (Form_pg_depend) GETSTRUCT(tuple);

		CHECK_FOR_INTERRUPTS();
		if (user->classid == TypeRelationId)
			columns = find_columns(columns, user->objid);
		else if (user->classid == RelationRelationId && user->objsubid > 0)
		{
			if (tx_relid_is_txtable(user->objid))
			{
				ObjectAddress *column = palloc(sizeof(ObjectAddress));

				ObjectAddressSubSet(*column, RelationRelationId, user->objid, user->objsubid);
				columns = lappend(columns, column);
			}
			columns = find_columns(columns, get_rel_type_id(user->objid));
		}
	}
	systable_endscan(scan);
	table_close(depend, AccessShareLock);
	return columns;
}

/* Goes by the catalog, since a table may be another session's. */
void
tx_check_row_type_change(Oid relid)
{
	ListCell *cell;

	foreach(cell, find_columns(NIL, get_rel_type_id(relid)))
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

	foreach(cell, find_columns(NIL, type))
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
