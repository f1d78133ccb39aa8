/*
 * conversion.c
 *	  txtable.check_conversion: what would stop, or change, if a table became a txtable table.
 *
 * It has no rules of its own for what is refused.  It runs the checks that the conversion would
 * run, one object at a time, and lists their errors.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/genam.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "commands/tablecmds.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "replication/slot.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "access/insertplan.h"
#include "access/slot.h"
#include "api/attempt.h"
#include "api/buckets.h"
#include "changelog/policy.h"
#include "compat.h"
#include "ddl/checks.h"
#include "ddl/findings.h"
#include "ddl/reloptions.h"
#include "index/rebuild.h"
#include "merge/record.h"
#include "support/owner.h"
#include "txn/citus.h"
#include "txn/privileges.h"

/* Files are commonly this many times smaller than the heap. */
#define TYPICAL_COMPRESSION 4

PG_FUNCTION_INFO_V1(txtable_check_conversion);

static bool
is_refusal(int code)
{
	return code == ERRCODE_FEATURE_NOT_SUPPORTED || code == ERRCODE_PROGRAM_LIMIT_EXCEEDED;
}

/* Lists the check's error, if it raises one.  Returns whether it passed. */
static bool
try_check(ReturnSetInfo *result, Relation rel, TxSeverity severity, const char *object,
		  void (*check)(Relation rel, void *arg), void *arg)
{
	const ErrorData *error = tx_attempt(check, rel, arg, is_refusal);

	if (error != NULL)
		tx_add_finding(result, rel, severity, object, error->message, error->hint);
	return error == NULL;
}

/* Refusals */

static void
check_index(Relation rel, void *index)
{
	tx_check_index(rel, index);
}

static void
check_key_column(Relation rel, void *column)
{
	tx_check_key_type(rel, ((Form_pg_attribute) column)->atttypid);
}

static void
check_row_type(Relation rel, void *unused)
{
	find_composite_type_dependencies(rel->rd_rel->reltype, rel, NULL);
}

/* The server's own conditions for a rewrite.  Not every minor release has the second. */
static void
inspect_rewrite(ReturnSetInfo *result, Relation rel)
{
	if (RelationIsUsedAsCatalogTable(rel))
		tx_add_finding(result, rel, TX_STOPS, NULL,
					   psprintf("cannot rewrite table \"%s\" used as a catalog table",
								RelationGetRelationName(rel)),
					   NULL);
	if (tx_attempt(check_row_type, rel, NULL, is_refusal) != NULL)
		tx_add_finding(
			result, rel, TX_HARMS, NULL, "another table has a column of this table's row type",
			"If PostgreSQL refuses the rewrite for that reason, give that column a composite type of its own.");
}

static size_t
value_size(TupleTableSlot *slot, int index)
{
	int length = tx_attr_len(slot->tts_tupleDescriptor, index);

	if (slot->tts_isnull[index] || TupleDescAttr(slot->tts_tupleDescriptor, index)->attisdropped)
		return 0;
	return length > 0 ? length : toast_raw_datum_size(slot->tts_values[index]) - VARHDRSZ;
}

/* Heap and its B-trees go by compressed sizes, and so take larger values than we do. */
static void
check_sizes(Relation rel, void *arg)
{
	Form_pg_index key = arg;
	TupleTableSlot *slot = table_slot_create(rel, NULL);
	TableScanDesc scan = table_beginscan(rel, GetActiveSnapshot(), 0, NULL);

	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		size_t key_size = 0;
		size_t row_size = 0;

		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(slot);
		for (int i = 0; key != NULL && i < key->indnkeyatts; i++)
			key_size += value_size(slot, key->indkey.values[i] - 1);
		for (int i = 0; i < slot->tts_nvalid; i++)
			row_size += value_size(slot, i);
		tx_limit_key_size(RelationGetRelationName(rel), key_size);
		tx_limit_row_size(RelationGetRelationName(rel), row_size);
	}
	ExecDropSingleTupleTableSlot(slot);
	table_endscan(scan);
}

/* Without values out of line, a row is at most a page that is compressed a few hundred times. */
static bool
may_have_large_values(Relation rel, Form_pg_index key)
{
	Relation toast;
	bool any;

	for (int i = 0; key != NULL && i < key->indnkeyatts; i++)
		if (tx_attr_len(RelationGetDescr(rel), key->indkey.values[i] - 1) < 0)
			return true;
	if (!OidIsValid(rel->rd_rel->reltoastrelid))
		return false;
	toast = table_open(rel->rd_rel->reltoastrelid, AccessShareLock);
	any = RelationGetNumberOfBlocks(toast) > 0;
	table_close(toast, AccessShareLock);
	return any;
}

/* Indexes, and what depends on the table */

/* The rows of pg_depend in which the relation is the object, or else the referenced object. */
static List *
dependencies(Oid relid, bool referenced)
{
	Relation catalog = table_open(DependRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;
	List *rows = NIL;

	ScanKeyInit(&keys[0], referenced ? Anum_pg_depend_refclassid : Anum_pg_depend_classid,
				BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(RelationRelationId));
	ScanKeyInit(&keys[1], referenced ? Anum_pg_depend_refobjid : Anum_pg_depend_objid,
				BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, referenced ? DependReferenceIndexId : DependDependerIndexId,
							  true, NULL, 2, keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
		rows = lappend(rows, GETSTRUCT(heap_copytuple(tuple)));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return rows;
}

static bool
goes_by_search_path(Oid function)
{
	HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));

	return HeapTupleIsValid(tuple) && !tx_function_is_compiled(function) &&
		   heap_attisnull(tuple, Anum_pg_proc_prosqlbody, NULL) &&
		   heap_attisnull(tuple, Anum_pg_proc_proconfig, NULL);
}

static void
find_index_functions(ReturnSetInfo *result, Relation rel, Oid index, const char *object)
{
	ListCell *cell;

	foreach(cell, dependencies(index, false))
	{
		Form_pg_depend on = lfirst(cell);

		if (on->refclassid == ProcedureRelationId && goes_by_search_path(on->refobjid))
			tx_add_finding(
				result, rel, TX_HARMS, object,
				psprintf(
					"function %s will run as the table's owner, with only pg_catalog in its search_path",
					get_func_name(on->refobjid)),
				"Write the schema before each name in the function, or give it a search_path of its own.");
	}
}

static void
inspect_index(ReturnSetInfo *result, Relation rel, Form_pg_index form)
{
	Oid constraint = get_index_constraint(form->indexrelid);
	const char *object = OidIsValid(constraint) ?
							 tx_describe_object(ConstraintRelationId, constraint, 0) :
							 tx_describe_object(RelationRelationId, form->indexrelid, 0);
	Relation index = try_relation_open(form->indexrelid, AccessShareLock);
	const char *useless;
	bool gets_tree;

	if (index == NULL)
		return;
	gets_tree = tx_new_index_gets_tree(index);
	relation_close(index, AccessShareLock);
	if (!try_check(result, rel, TX_STOPS, object, check_index, form))
		return;

	if (form->indisunique && !form->indisvalid)
		tx_add_finding(result, rel, TX_HARMS, object,
					   "the index is invalid, and the conversion fails if it cannot be built again",
					   "Drop the index, or remove any duplicates and run REINDEX.");
	if ((useless = tx_why_index_is_useless(form, gets_tree)) != NULL)
		tx_add_finding(result, rel, TX_HARMS, object, "the index will have no effect", useless);
	else if (gets_tree)
		find_index_functions(result, rel, form->indexrelid, object);
	else if (!form->indisprimary)
		tx_add_finding(result, rel, TX_CHANGES, object,
					   "the index will become Bloom filters, which serve only = and IN",
					   "For ranges, or to find single rows quickly, make it a real btree index.");
}

static void
refuse_system_column(Relation rel, void *unused)
{
	tx_refuse_system_column(RelationGetRelid(rel));
}

/* The server notes each column that a view, a rule, a policy or a function's parsed body reads. */
static void
find_system_column_readers(ReturnSetInfo *result, Relation rel)
{
	ObjectAddresses *seen = new_object_addresses();
	ListCell *cell;

	foreach(cell, dependencies(RelationGetRelid(rel), true))
	{
		Form_pg_depend on = lfirst(cell);
		ObjectAddress reader = {on->classid, on->objid, on->objsubid};

		if (!tx_lacks_system_column(on->refobjsubid) || object_address_present(&reader, seen))
			continue;
		add_exact_object_address(&reader, seen);
		(void) try_check(result, rel, TX_HARMS,
						 tx_describe_object(on->classid, on->objid, on->objsubid),
						 refuse_system_column, NULL);
	}
}

/* The name of a slot that decodes this database without publications, or NULL. */
static const char *
find_plugin_slot(void)
{
	const char *name = NULL;

	LWLockAcquire(ReplicationSlotControlLock, LW_SHARED);
	for (int i = 0; name == NULL && i < max_replication_slots; i++)
	{
		const ReplicationSlot *slot = &ReplicationSlotCtl->replication_slots[i];

		if (slot->in_use && slot->data.database == MyDatabaseId &&
			strcmp(NameStr(slot->data.plugin), "pgoutput") != 0)
			name = pstrdup(NameStr(slot->data.name));
	}
	LWLockRelease(ReplicationSlotControlLock);
	return name;
}

/* Storage */

static void
inspect_storage(ReturnSetInfo *result, Relation rel)
{
	int64 bytes = (int64) RelationGetNumberOfBlocks(rel) * BLCKSZ / TYPICAL_COMPRESSION;
	int nbuckets = tx_advise_more_buckets(bytes, TX_DEFAULT_BUCKETS);
	const char *tablespace = tx_tablespace_problem(rel);
	const char *slot = RelationIsLogicallyLogged(rel) && rel->rd_rel->relkind == RELKIND_RELATION ?
						   find_plugin_slot() :
						   NULL;

	if (tablespace != NULL)
		tx_add_finding(result, rel, TX_HARMS, NULL, tablespace, TX_TABLESPACE_DETAIL);
	if (slot != NULL && !tx_is_published(rel))
		tx_add_finding(
			result, rel, TX_HARMS, psprintf("replication slot %s", slot),
			"logical decoding will no longer see the table's changes, since no publication covers it",
			"Convert it with SET (changelog = on).");
	if (nbuckets > 0)
		tx_add_finding(result, rel, TX_CHANGES, NULL,
					   "the table is large for the default number of buckets",
					   psprintf("Convert it with SET (buckets = %d).", nbuckets));
}

/* The key */

/* Whether every column passes. */
static bool
inspect_key_types(ReturnSetInfo *result, Relation rel, Form_pg_index key)
{
	bool passed = true;

	for (int i = 0; i < key->indnkeyatts; i++)
	{
		AttrNumber attno = key->indkey.values[i];

		passed &= try_check(result, rel, TX_STOPS,
							tx_describe_object(RelationRelationId, RelationGetRelid(rel), attno),
							check_key_column, TupleDescAttr(RelationGetDescr(rel), attno - 1));
	}
	return passed;
}

static void
inspect_key_order(ReturnSetInfo *result, Relation rel)
{
	TxLayout layout;
	TxKeyDesc key;

	tx_layout_from_catalog(rel, &layout);
	tx_key_desc_init(&key, &layout, rel->rd_rel->relowner);
	for (const TxKeyColumn *column = key.columns; column < key.columns + key.ncolumns; column++)
	{
		const char *object =
			tx_describe_object(RelationRelationId, RelationGetRelid(rel), column->attno);

		if (!column->sql_order)
			tx_add_finding(
				result, rel, TX_CHANGES, object,
				"the primary key will not serve ranges or ORDER BY on this column, since it is stored in byte order",
				"Make the column COLLATE \"C\", or create an index on it.");
		else if (OidIsValid(column->collation) && !get_collation_isdeterministic(column->collation))
			tx_add_finding(
				result, rel, TX_CHANGES, object,
				"the files will be sorted by the column's collation, and REINDEX cannot mend a change in that",
				"Dump the table, or convert it to heap, before the collation's library is upgraded.");
	}
}

static void
inspect_inserts(ReturnSetInfo *result, Relation rel)
{
	const char *engine = tx_default_engine_name();

	if (strcmp(engine, "strict") == 0)
		return;
	tx_add_finding(result, rel, TX_HARMS, NULL,
				   strcmp(engine, "first_row") == 0 ?
					   "INSERT and COPY will ignore a row whose key exists, where they now fail" :
					   "INSERT and COPY will overwrite a row whose key exists, where they now fail",
				   "To keep the error, convert the table with SET (merge_engine = strict).");
	if (strcmp(engine, "first_row") != 0 &&
		(tx_has_update_triggers(rel) || rel->rd_rel->relrowsecurity))
		tx_add_finding(
			result, rel, TX_CHANGES, NULL,
			psprintf("they will still fail %s", tx_has_update_triggers(rel) ?
													"while the table has UPDATE triggers" :
													"where row security applies"),
			"Upsert with INSERT ... ON CONFLICT.");
}

/* Tables */

static void
inspect_leaf(ReturnSetInfo *result, Relation rel, Form_pg_index key)
{
	ListCell *cell;

	inspect_rewrite(result, rel);
	foreach(cell, tx_index_forms(rel))
		inspect_index(result, rel, lfirst(cell));
	if (key == NULL)
		tx_add_finding(
			result, rel, TX_CHANGES, NULL,
			"the table has no primary key, so its rows will be appended and never merged",
			"To upsert, add the key before converting; adding it later rewrites the table again.");
	else if (inspect_key_types(result, rel, key))
		inspect_key_order(result, rel);
	if (may_have_large_values(rel, key))
		(void) try_check(result, rel, TX_STOPS, NULL, check_sizes, key);
	inspect_storage(result, rel);
}

/* `key_is_known`: a partitioned table above has this key, and what INSERT will do has been said. */
static void
inspect(ReturnSetInfo *result, Relation rel, bool key_is_known)
{
	Form_pg_index key = tx_primary_index(rel);

	if (rel->rd_rel->relkind == RELKIND_FOREIGN_TABLE)
	{
		tx_add_finding(result, rel, TX_CHANGES, NULL, "a foreign partition stays as it is", NULL);
		return;
	}
	if (tx_is_txtable(rel))
		tx_add_finding(result, rel, TX_CHANGES, NULL, "the table is a txtable table already", NULL);
	else if (rel->rd_rel->relkind == RELKIND_PARTITIONED_TABLE &&
			 !tx_relid_is_parent(RelationGetRelid(rel)))
		tx_add_finding(result, rel, TX_CHANGES, NULL,
					   "converting a partitioned table affects only its future partitions",
					   "Convert each present partition too.");
	else if (rel->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		inspect_leaf(result, rel, key);
	find_system_column_readers(result, rel);

	if (key == NULL)
		return;
	if (!key_is_known && !tx_is_txtable(rel))
		inspect_inserts(result, rel);
	tx_find_lagging_sequences(result, rel, key, key_is_known);
}

static void
check_is_convertible_kind(Relation rel)
{
	char relkind = rel->rd_rel->relkind;

	if (IsSystemRelation(rel) || (relkind != RELKIND_RELATION && relkind != RELKIND_MATVIEW &&
								  relkind != RELKIND_PARTITIONED_TABLE))
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("\"%s\" cannot be converted to a txtable table", RelationGetRelationName(rel)),
			errhint("Name a table or a materialized view that is not a system catalog."));
}

/* As in a query, the right to a partitioned table is enough for its partitions. */
Datum
txtable_check_conversion(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	Relation top = tx_open_with_right(relid, TX_RIGHT_OWN, AccessShareLock);
	bool is_partitioned = top->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable conversion", ALLOCSET_DEFAULT_SIZES);
	bool has_key;
	ListCell *cell;

	check_is_convertible_kind(top);
	tx_citus_refuse_conversion_check(relid);
	has_key = tx_primary_index(top) != NULL;
	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, is_partitioned ? find_all_inheritors(relid, AccessShareLock, NULL) :
								   list_make1_oid(relid))
	{
		Relation rel = relation_open(lfirst_oid(cell), NoLock);
		MemoryContext caller = MemoryContextSwitchTo(context);

		tx_check_is_reachable(rel);
		inspect((ReturnSetInfo *) fcinfo->resultinfo, rel, has_key && rel != top);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(context);
		relation_close(rel, NoLock);
	}
	relation_close(top, NoLock);
	return (Datum) 0;
}
