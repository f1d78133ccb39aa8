/*
 * checks.c
 *	  Refusals, notices and warnings about a txtable table's definition.
 *
 * Uniqueness is enforced at once, and by equality alone.  Any other constraint that rests on an
 * index would go unenforced, and is refused.
 */
#include "postgres.h"

#include "access/genam.h"
#include "catalog/dependency.h"
#include "catalog/pg_am.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "commands/tablespace.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "ddl/checks.h"
#include "merge/fold_functions.h"
#include "storage/option_columns.h"
#include "support/refuse.h"
#include "txn/table.h"
#include "txn/tree.h"

#define USE_HEAP_HINT "Create the table USING heap, or run ALTER TABLE ... SET ACCESS METHOD heap."

static Oid
method_of(Oid index_oid)
{
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(index_oid));

	return HeapTupleIsValid(tuple) ? ((Form_pg_class) GETSTRUCT(tuple))->relam : BTREE_AM_OID;
}

void
tx_check_index(Relation rel, Form_pg_index index)
{
	const char *table = RelationGetRelationName(rel);

	if (index->indisexclusion)
		tx_refuse(table, "an exclusion constraint", USE_HEAP_HINT);
	if (index->indisprimary && !index->indimmediate)
		tx_refuse(table, "a deferrable primary key", USE_HEAP_HINT);
	if (!index->indimmediate)
		tx_refuse(table, "a deferrable unique constraint", USE_HEAP_HINT);
	if (index->indisunique && method_of(index->indexrelid) != BTREE_AM_OID)
		tx_refuse(table, "a unique index that is not a B-tree", USE_HEAP_HINT);
}

/* Asking for equality first makes the type cache pass over a hash class that disagrees with it. */
static TypeCacheEntry *
lookup_key_type(Oid type)
{
	return lookup_type_cache(getBaseType(type),
							 TYPECACHE_EQ_OPR | TYPECACHE_CMP_PROC | TYPECACHE_HASH_EXTENDED_PROC);
}

void
tx_check_key_type(Relation rel, Oid key_type)
{
	TypeCacheEntry *type = lookup_key_type(key_type);

	if (!OidIsValid(type->cmp_proc) || !OidIsValid(type->hash_extended_proc))
		tx_refuse(RelationGetRelationName(rel),
				  psprintf("a primary key column of type %s", format_type_be(type->type_id)),
				  "Key types need default btree and hash operator classes. " USE_HEAP_HINT);
}

static void
reject_type(Relation rel, TxOptionId id, Form_pg_attribute attr, const char *types)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("option \"%s\" of table \"%s\" cannot use column \"%s\", of type %s",
				   tx_option_name(id), RelationGetRelationName(rel), NameStr(attr->attname),
				   format_type_be(attr->atttypid)),
			errhint("Name a column of type %s.", types));
}

static void
check_option_column(Relation rel, TxOptionId id, const TxOptionColumn *column)
{
	AttrNumber attno = tx_option_column_find(rel, id, column);
	Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(rel), attno - 1);
	const char *name = NameStr(attr->attname);
	Oid type = getBaseType(attr->atttypid);
	bool is_version =
		id == TX_OPTION_VERSION_COLUMN || (id == TX_OPTION_VERSION_GROUPS && !column->in_group);

	if (attr->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL ||
		(attr->attgenerated && (id == TX_OPTION_AGGREGATES || id == TX_OPTION_VERSION_GROUPS)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"%s\" of table \"%s\" cannot use generated column \"%s\"",
					   tx_option_name(id), RelationGetRelationName(rel), name));
	if (is_version && !OidIsValid(lookup_key_type(type)->cmp_proc))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("version column \"%s\" of table \"%s\" has type %s, which has no ordering",
					   name, RelationGetRelationName(rel), format_type_be(attr->atttypid)));
	if (id == TX_OPTION_AGGREGATES && !tx_fold_supports(column->fold, attr->atttypid))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("function %s cannot aggregate column \"%s\" of table \"%s\", of type %s",
					   tx_fold_name(column->fold), name, RelationGetRelationName(rel),
					   format_type_be(attr->atttypid)));
	if (id == TX_OPTION_DELETE_COLUMN && type != BOOLOID)
		reject_type(rel, id, attr, "boolean");
	if (id == TX_OPTION_TTL_COLUMN && type != DATEOID && type != TIMESTAMPOID &&
		type != TIMESTAMPTZOID)
		reject_type(rel, id, attr, "date, timestamp or timestamptz");
}

void
tx_check_table(Relation rel, TxLayout *layout)
{
	bool has_storage = rel->rd_rel->relkind != RELKIND_PARTITIONED_TABLE;
	TxOptionSet set;
	ListCell *cell;

	foreach(cell, has_storage ? tx_index_forms(rel) : NIL)
		tx_check_index(rel, lfirst(cell));
	tx_layout_from_catalog(rel, layout);
	for (int i = 0; has_storage && i < layout->nkeys; i++)
		tx_check_key_type(rel, layout->key_type[i]);

	tx_option_set_load(RelationGetRelid(rel), &set);
	for (int id = 0; id < TX_OPTION_COUNT; id++)
		if (tx_option_has_columns(id) && id != TX_OPTION_BUCKET_KEY)
			foreach(cell, tx_option_columns(id, set.values[id]))
				check_option_column(rel, id, lfirst(cell));
	if (rel->rd_rel->relkind == RELKIND_MATVIEW && set.values[TX_OPTION_TTL] != NULL)
		tx_refuse(RelationGetRelationName(rel), "a ttl on a materialized view",
				  "Leave the old rows out in its query.");
	if (has_storage && set.values[TX_OPTION_ADOPT_PARTITIONS] != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"adopt_partitions\" needs a partitioned table, which \"%s\" is not",
					   RelationGetRelationName(rel)),
				errhint("Set it on the table that partitions are attached to."));
}

static Form_pg_index
index_form(Oid index_oid)
{
	HeapTuple tuple = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(index_oid));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for index %u", index_oid);
	return (Form_pg_index) GETSTRUCT(tuple);
}

const char *
tx_why_index_is_useless(Form_pg_index index, bool has_tree)
{
	if (has_tree || index->indisunique || index->indisexclusion || tx_index_suits_filters(index))
		return NULL;
	return method_of(index->indexrelid) == BTREE_AM_OID ?
			   "With txtable.real_indexes off, only indexes on plain columns, without WHERE, speed up its scans." :
			   "Only btree indexes speed up its scans, and hash and brin indexes on plain columns, without WHERE.";
}

bool
tx_warn_of_useless_index(Oid index_oid)
{
	Form_pg_index form = index_form(index_oid);
	Relation index = index_open(index_oid, AccessShareLock);
	const char *reason = tx_why_index_is_useless(form, tx_index_has_tree(index));
	bool is_btree = index->rd_rel->relam == BTREE_AM_OID;

	index_close(index, AccessShareLock);
	if (reason != NULL)
		ereport(is_btree ? NOTICE : WARNING,
				errmsg("index \"%s\" has no effect on txtable table \"%s\"",
					   get_rel_name(index_oid), get_rel_name(form->indrelid)),
				errdetail("%s", reason));
	return reason != NULL;
}

const char *
tx_tablespace_problem(Relation rel)
{
	Oid tablespace = rel->rd_rel->reltablespace;

	if (!OidIsValid(tablespace))
		return NULL;
	return psprintf("tablespace \"%s\" will not hold the files of txtable table \"%s\"",
					get_tablespace_name(tablespace), RelationGetRelationName(rel));
}

void
tx_warn_of_tablespace(Relation rel)
{
	const char *problem = tx_tablespace_problem(rel);

	if (problem != NULL)
		ereport(WARNING, errmsg("%s", problem), errdetail(TX_TABLESPACE_DETAIL));
}

/* Objects that are built in are passed over. */
static void
depend_on(Oid constraint, Oid catalog, Oid object)
{
	ObjectAddress key;
	ObjectAddress needed;

	ObjectAddressSet(key, ConstraintRelationId, constraint);
	ObjectAddressSet(needed, catalog, object);
	if (OidIsValid(object))
		recordDependencyOn(&key, &needed, DEPENDENCY_NORMAL);
}

void
tx_depend_on_key_hashes(Oid index_oid)
{
	Form_pg_index index = index_form(index_oid);

	for (int i = 0; index->indisprimary && i < index->indnkeyatts; i++)
	{
		TypeCacheEntry *type =
			lookup_key_type(get_atttype(index->indrelid, index->indkey.values[i]));
		Oid constraint = get_index_constraint(index_oid);

		depend_on(constraint, ProcedureRelationId, type->hash_extended_proc);
		depend_on(constraint, OperatorFamilyRelationId, type->hash_opf);
		depend_on(constraint, OperatorClassRelationId,
				  GetDefaultOpClass(type->type_id, HASH_AM_OID));
	}
}
