/*
 * composite.c
 *	  Finds the txtable columns that contain a composite type, however deeply.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "access/table.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "ddl/composite.h"
#include "txn/table.h"
#include "txtable.h"

/* Goes by the catalog, since the table may be another session's. */
static void
check_column(Oid relid, AttrNumber attno)
{
	Relation rel = try_relation_open(relid, AccessShareLock);
	TxLayout layout;

	if (rel == NULL)
		return;
	tx_layout_from_catalog(rel, &layout);
	if (tx_layout_uses_column(&layout, attno))
		tx_refuse(RelationGetRelationName(rel),
				  "changing the attributes of a type in a key, version or aggregated column",
				  "Drop the primary key, change the type, and add the key again.");
	relation_close(rel, NoLock);
}

/* Arrays, domains and ranges depend on the types that they contain, as columns do. */
static void
check_users_of_type(Relation depend, Oid type)
{
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	check_stack_depth();
	if (!OidIsValid(type))
		return;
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
			check_users_of_type(depend, user->objid);
		else if (user->classid == RelationRelationId && user->objsubid > 0)
		{
			if (tx_relid_is_txtable(user->objid))
				check_column(user->objid, (AttrNumber) user->objsubid);
			check_users_of_type(depend, get_rel_type_id(user->objid));
		}
	}
	systable_endscan(scan);
}

void
tx_check_row_type_change(Oid relid)
{
	Relation depend = table_open(DependRelationId, AccessShareLock);

	check_users_of_type(depend, get_rel_type_id(relid));
	table_close(depend, AccessShareLock);
}
