/*
 * layout.c
 *	  Works out a table's layout and Bloom filters from its indexes and options.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_am.h"
#include "catalog/pg_range.h"
#include "miscadmin.h"
#include "storage/sinval.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "storage/layout.h"
#include "storage/option_columns.h"

#define DEFAULT_DELIMITER ","

List *
tx_index_forms(Relation rel)
{
	List *forms = NIL;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(rel))
	{
		HeapTuple tuple = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(lfirst_oid(cell)));

		/* DROP INDEX CONCURRENTLY does not wait for our lock on the table. */
		if (HeapTupleIsValid(tuple))
			forms = lappend(forms, GETSTRUCT(tuple));
	}
	return forms;
}

/* News of a REINDEX CONCURRENTLY may come after the indexes were listed, and hide both keys. */
Form_pg_index
tx_primary_index(Relation rel)
{
	uint64 messages;

	do
	{
		ListCell *cell;

		messages = SharedInvalidMessageCounter;
		foreach(cell, tx_index_forms(rel))
			if (((Form_pg_index) lfirst(cell))->indisprimary)
				return lfirst(cell);
	} while (messages != SharedInvalidMessageCounter);
	return NULL;
}

/* A tree takes a second block.  Until the count is taken, filters are written that no one needs. */
static bool
suits_filters(Form_pg_index index, bool even_with_tree)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(index->indexrelid));
	Form_pg_class class;
	bool suits;

	if (!HeapTupleIsValid(tuple))
		return false;
	class = (Form_pg_class) GETSTRUCT(tuple);
	suits = class->relam == HASH_AM_OID || class->relam == BRIN_AM_OID ||
			(class->relam == BTREE_AM_OID && (even_with_tree || class->relpages <= 1));
	ReleaseSysCache(tuple);
	if (!suits || index->indisunique)
		return false;

	tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index->indexrelid));
	if (!HeapTupleIsValid(tuple))
		return false;
	suits = heap_attisnull(tuple, Anum_pg_index_indexprs, NULL) &&
			heap_attisnull(tuple, Anum_pg_index_indpred, NULL);
	ReleaseSysCache(tuple);
	return suits;
}

bool
tx_index_suits_filters(Form_pg_index index)
{
	return suits_filters(index, true);
}

bool
tx_index_wants_filters(Form_pg_index index)
{
	return suits_filters(index, false);
}

Bitmapset *
tx_indexed_columns(Relation rel)
{
	Bitmapset *columns = NULL;
	ListCell *cell;

	/* The transient table of a rewrite has no indexes, but its files will be the old table's. */
	if (OidIsValid(rel->rd_rel->relrewrite))
	{
		Relation old = RelationIdGetRelation(rel->rd_rel->relrewrite);

		if (RelationIsValid(old))
		{
			columns = tx_indexed_columns(old);
			RelationClose(old);
		}
		return columns;
	}

	foreach(cell, tx_index_forms(rel))
	{
		Form_pg_index index = lfirst(cell);

		if (!tx_index_wants_filters(index))
			continue;
		for (int i = 0; i < index->indnkeyatts; i++)
			columns = bms_add_member(columns, index->indkey.values[i]);
	}
	return columns;
}

int
tx_layout_key_position(const TxLayout *layout, AttrNumber attno)
{
	for (int i = 0; i < layout->nkeys; i++)
		if (layout->key_attno[i] == attno)
			return i;
	return -1;
}

/* A boolean has the same function, but never the high bit. */
bool
tx_type_hashes_as_char(Oid type)
{
	return type != BOOLOID &&
		   lookup_type_cache(type, TYPECACHE_HASH_EXTENDED_PROC)->hash_extended_proc ==
			   F_HASHCHAREXTENDED;
}

static bool
some_field_has_false_hash(Oid type)
{
	TupleDesc desc = lookup_rowtype_tupdesc_copy(type, -1);
	bool found = false;

	for (int i = 0; !found && i < desc->natts; i++)
	{
		Form_pg_attribute field = TupleDescAttr(desc, i);

		found =
			!field->attisdropped && tx_type_has_false_hash(field->atttypid, field->attcollation);
	}
	FreeTupleDesc(desc);
	return found;
}

/* Its bounds are hashed by their type's default class, whichever class orders them. */
static bool
range_has_false_hash(Oid type)
{
	HeapTuple tuple = SearchSysCacheCopy1(RANGETYPE, ObjectIdGetDatum(type));
	Form_pg_range range;
	Oid input;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for range type %u", type);
	range = (Form_pg_range) GETSTRUCT(tuple);
	input = get_opclass_input_type(range->rngsubopc);
	return get_opfamily_member(get_opclass_family(range->rngsubopc), input, input,
							   BTEqualStrategyNumber) !=
			   lookup_type_cache(range->rngsubtype, TYPECACHE_EQ_OPR)->eq_opr ||
		   tx_type_has_false_hash(range->rngsubtype, range->rngcollation);
}

bool
tx_type_has_false_hash(Oid type, Oid collation)
{
	check_stack_depth();
	type = getBaseType(type);

	/* A name's hash ignores the collation. */
	if (type == NAMEOID)
		return OidIsValid(collation) && !get_collation_isdeterministic(collation);
	switch (get_typtype(type))
	{
		case TYPTYPE_COMPOSITE:
			return some_field_has_false_hash(type);
		case TYPTYPE_MULTIRANGE:
			return range_has_false_hash(get_multirange_range(type));
		case TYPTYPE_RANGE:
			return range_has_false_hash(type);
		default:
			type = get_element_type(type);
			return OidIsValid(type) && tx_type_has_false_hash(type, collation);
	}
}

static void
add_key(Relation rel, TxLayout *layout)
{
	Form_pg_index index = tx_primary_index(rel);

	for (int i = 0; index != NULL && i < index->indnkeyatts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(rel), index->indkey.values[i] - 1);

		layout->key_attno[i] = attr->attnum;
		layout->key_type[i] = getBaseType(attr->atttypid);
		layout->key_collation[i] = attr->attcollation;
		layout->nkeys++;
		if (attr->attlen == 1 && tx_type_hashes_as_char(layout->key_type[i]))
			layout->flags |= TX_LAYOUT_SIGNED_CHAR_HASH;
		if (tx_type_has_false_hash(layout->key_type[i], attr->attcollation))
			layout->flags |= TX_LAYOUT_SHUNS_FALSE_HASH;
	}
}

/* An expiry is no part of merging, so it may go by the key. */
static void
check_place(Relation rel, const TxLayout *layout, TxOptionId id, AttrNumber attno)
{
	const char *name = NameStr(TupleDescAttr(RelationGetDescr(rel), attno - 1)->attname);
	bool in_key = tx_layout_key_position(layout, attno) >= 0;

	if (id == TX_OPTION_BUCKET_KEY && !in_key && layout->nkeys > 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("column \"%s\" of option \"%s\" is not in the primary key of table \"%s\"",
					   name, tx_option_name(id), RelationGetRelationName(rel)),
				errhint("The bucket key must be a subset of the primary key."));
	if (id != TX_OPTION_BUCKET_KEY && id != TX_OPTION_TTL_COLUMN && in_key)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("column \"%s\" of option \"%s\" is in the primary key of table \"%s\"", name,
					   tx_option_name(id), RelationGetRelationName(rel)),
				errhint("Rows are merged only when their keys are equal. Name another column."));
	if (id == TX_OPTION_VERSION_GROUPS && attno == layout->version_column)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("column \"%s\" of option \"%s\" is the version_column of table \"%s\"", name,
					   tx_option_name(id), RelationGetRelationName(rel)),
				errhint("Leave version_column for the columns that are in no group, or reset it."));
}

/* They go in order of column, so that the order in which the option lists them does not count. */
static void
add_delimiters(Relation rel, TxLayout *layout, const char **delimiters)
{
	size_t used = 0;

	for (int i = 0; i < RelationGetDescr(rel)->natts; i++)
	{
		const char *delimiter = delimiters[i] != NULL ? delimiters[i] : DEFAULT_DELIMITER;
		size_t size = strlen(delimiter) + 1;

		if (layout->folds[i] != TX_FOLD_LISTAGG)
			continue;
		if (used + size > TX_MAX_DELIMITER_BYTES)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("the listagg delimiters of table \"%s\" are too long",
						   RelationGetRelationName(rel)),
					errdetail("Together they may have %d bytes, less one for each column.",
							  TX_MAX_DELIMITER_BYTES));
		memcpy(layout->delimiters + used, delimiter, size);
		used += size;
	}
}

const char *
tx_layout_delimiter(const TxLayout *layout, AttrNumber attno)
{
	const char *delimiter = layout->delimiters;

	Assert(layout->folds[attno - 1] == TX_FOLD_LISTAGG);
	for (int i = 0; i < attno - 1; i++)
		if (layout->folds[i] == TX_FOLD_LISTAGG)
			delimiter += strlen(delimiter) + 1;
	return delimiter;
}

static void
add_option_columns(Relation rel, TxLayout *layout, const TxOptionSet *set, TxOptionId id)
{
	const char **delimiters = palloc0(RelationGetDescr(rel)->natts * sizeof(char *));
	AttrNumber group = InvalidAttrNumber;
	Bitmapset *seen = NULL;
	ListCell *cell;

	foreach(cell, tx_option_columns(id, set->values[id]))
	{
		TxOptionColumn *column = lfirst(cell);
		AttrNumber attno = tx_option_column_find(rel, id, column);

		if (bms_is_member(attno, seen))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("column \"%s\" appears twice in option \"%s\"", column->name,
						   tx_option_name(id)));
		seen = bms_add_member(seen, attno);
		check_place(rel, layout, id, attno);

		if (id == TX_OPTION_BUCKET_KEY && layout->nkeys > 0)
			layout->bucket_key |= (uint32) 1 << tx_layout_key_position(layout, attno);
		else if (id == TX_OPTION_VERSION_COLUMN)
			layout->version_column = attno;
		else if (id == TX_OPTION_VERSION_GROUPS)
			layout->group_version[attno - 1] = group = column->in_group ? group : attno;
		else if (id == TX_OPTION_AGGREGATES)
			layout->folds[attno - 1] = (uint8) column->fold;
		delimiters[attno - 1] = column->delimiter;
	}
	if (id == TX_OPTION_AGGREGATES)
		add_delimiters(rel, layout, delimiters);
	pfree(delimiters);
}

void
tx_layout_from_catalog(Relation rel, TxLayout *layout)
{
	TxOptionSet set;

	tx_option_set_load(RelationGetRelid(rel), &set);
	tx_layout_default(layout);
	layout->engine = (uint8) tx_option_engine(&set);
	tx_option_set_check(&set);
	add_key(rel, layout);
	for (int id = 0; id < TX_OPTION_COUNT; id++)
		if (tx_option_has_columns(id))
			add_option_columns(rel, layout, &set, id);

	if (layout->nkeys == 0)
		tx_layout_default(layout);
	else if (layout->bucket_key == 0)
		layout->bucket_key = (uint32) ((UINT64CONST(1) << layout->nkeys) - 1);
	layout->nbuckets = (uint16) tx_option_buckets(&set);
}

void
tx_layout_default(TxLayout *layout)
{
	memset(layout, 0, sizeof(*layout));
	layout->nbuckets = TX_DEFAULT_BUCKETS;
}

bool
tx_layout_uses_column(const TxLayout *layout, AttrNumber attno)
{
	return tx_layout_key_position(layout, attno) >= 0 || layout->version_column == attno ||
		   layout->group_version[attno - 1] == attno ||
		   layout->folds[attno - 1] != TX_FOLD_LAST_NON_NULL;
}
