/*
 * same_rows.c
 *	  Compares types and layouts, and looks for records that a column's new rule would affect.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "ddl/same_rows.h"
#include "format/file.h"
#include "maintenance/inventory.h"
#include "merge/engine.h"
#include "storage/layout.h"
#include "txn/snapshot.h"

/* What the stored records hold in one column. */
typedef struct Usage
{
	TxSchema *schema;
	AttrNumber attno;
	bool has_values;
	bool is_merged; /* a record that goes through the merge engine names it */
} Usage;

static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

static bool
is_string(Oid type)
{
	return type == TEXTOID || type == VARCHAROID;
}

/* For base types: a value has the same Datum, order and hash under both. */
static bool
type_includes(Oid after, Oid before)
{
	if (is_integer(before) && is_integer(after))
		return get_typlen(after) >= get_typlen(before);
	return before == after || (is_string(before) && is_string(after));
}

static bool
typmod_includes(Oid type, int32 after, int32 before)
{
	if (after < 0 || after == before)
		return true;
	if (before < 0 || after < before)
		return false;

	/* A numeric's has the precision in its high half, and the scale in the low. */
	return type == VARCHAROID || (type == NUMERICOID && (after & 0xffff) == (before & 0xffff));
}

static bool
keeps_values(Form_pg_attribute before, Form_pg_attribute after)
{
	int32 old_typmod = before->atttypmod;
	int32 new_typmod = after->atttypmod;
	Oid old_type = getBaseTypeAndTypmod(before->atttypid, &old_typmod);
	Oid new_type = getBaseTypeAndTypmod(after->atttypid, &new_typmod);

	return type_includes(new_type, old_type) && typmod_includes(new_type, new_typmod, old_typmod);
}

static bool
is_deterministic(Oid collation)
{
	return !OidIsValid(collation) || get_collation_isdeterministic(collation);
}

/* Keys are compared bytewise under every deterministic collation; other columns are not. */
bool
tx_merges_differently(const TxLayout *layout, Form_pg_attribute before, Form_pg_attribute after)
{
	if (!tx_layout_uses_column(layout, before->attnum))
		return false;
	if (!type_includes(getBaseType(after->atttypid), getBaseType(before->atttypid)))
		return true;
	return before->attcollation != after->attcollation &&
		   !(tx_layout_key_position(layout, before->attnum) >= 0 &&
			 is_deterministic(before->attcollation) && is_deterministic(after->attcollation));
}

static void
note_record(Usage *usage, uint8 flags, const bytea *detail)
{
	if ((flags & (TX_RECORD_PARTIAL | TX_RECORD_OVERWRITE)) == TX_RECORD_PARTIAL)
		usage->is_merged |= detail == NULL || tx_mask_names(detail, usage->attno);
}

static void
search_group(Usage *usage, TxFileReader *file, int group)
{
	const TxVector *values = tx_file_read_column(file, group, usage->attno, NULL, 0);
	const TxVector *flags = tx_file_read_column(file, group, TX_ATTR_FLAGS, NULL, 0);
	const TxVector *details = tx_file_read_column(file, group, TX_ATTR_DETAIL, NULL, 0);

	for (int row = 0; row < tx_file_group_rows(file, group); row++)
	{
		uint8 its_flags = (uint8) tx_vector_datum(flags, row);

		usage->has_values |= (its_flags & TX_RECORD_DELETE) == 0 && !tx_vector_isnull(values, row);
		note_record(usage, its_flags,
					tx_vector_isnull(details, row) ?
						NULL :
						(const bytea *) DatumGetPointer(tx_vector_datum(details, row)));
	}
}

static void
search_file(Usage *usage, const TxStorage *storage, const TxFile *file)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable search", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TxFileReader *reader = tx_file_open(usage->schema, storage, file);

	MemoryContextSwitchTo(AllocSetContextCreate(context, "txtable group", ALLOCSET_DEFAULT_SIZES));
	for (int group = 0; group < tx_file_ngroups(reader); group++)
	{
		CHECK_FOR_INTERRUPTS();
		search_group(usage, reader, group);
		MemoryContextReset(CurrentMemoryContext);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

static void
search_run(Usage *usage, const TxMemRun *run, int count)
{
	TxRow row;

	tx_row_init(usage->schema, &row);
	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (run->records[i]->dead)
			continue;
		tx_record_unpack(usage->schema, run->records[i], &row);
		usage->has_values |= (row.flags & TX_RECORD_DELETE) == 0 && !row.isnull[usage->attno - 1];
		note_record(usage, row.flags, row.detail);
	}
}

static Usage
find_usage(Relation rel, TxSchema *stored, AttrNumber attno)
{
	const TxView *view = tx_view_latest(rel);
	Usage usage = {stored, attno};
	TxInventory inventory;

	tx_inventory_take(tx_table(rel), &inventory);
	search_run(&usage, view->tail, view->tail_count);
	search_run(&usage, view->buffer, view->buffer_count);
	for (int i = 0; i < view->nspilled; i++)
		search_file(&usage, &view->storage, &view->spilled[i]);
	for (int i = 0; i < inventory.count && !(usage.has_values && usage.is_merged); i++)
		if (inventory.files[i].role != TX_ROLE_UNCOMMITTED &&
			inventory.files[i].role != TX_ROLE_GARBAGE)
			search_file(&usage, &view->storage, &inventory.files[i].file);
	pfree(inventory.files);
	return usage;
}

static bool
has_rule(const TxLayout *layout, AttrNumber attno)
{
	return layout->folds[attno - 1] != TX_FOLD_LAST_NON_NULL ||
		   layout->group_version[attno - 1] != InvalidAttrNumber;
}

static bool
has_same_rule(const TxLayout *a, const TxLayout *b, AttrNumber attno)
{
	return a->folds[attno - 1] == b->folds[attno - 1] &&
		   a->group_version[attno - 1] == b->group_version[attno - 1] &&
		   (a->folds[attno - 1] != TX_FOLD_LISTAGG ||
			strcmp(tx_layout_delimiter(a, attno), tx_layout_delimiter(b, attno)) == 0);
}

/*
 * No rule applies to a record that does not name its column, and no fold makes anything of NULLs.
 * A group does: it decides whether such a record is a change at all.
 *
 * Sums are stored as their results, so a column that had a rule may be named by no record, and
 * still not be new.
 */
static bool
may_change_rule(Relation rel, TxSchema *stored, AttrNumber attno)
{
	Usage usage;

	if (TupleDescAttr(RelationGetDescr(rel), attno - 1)->attisdropped)
		return false;
	usage = find_usage(rel, stored, attno);
	if (usage.is_merged)
		return !usage.has_values && stored->layout.engine == TX_ENGINE_AGGREGATION;
	return !usage.has_values || !has_rule(&stored->layout, attno);
}

/* Types and collations of the key are judged by the columns. */
static bool
has_same_key_and_engine(const TxLayout *a, const TxLayout *b)
{
	return a->nkeys == b->nkeys && memcmp(a->key_attno, b->key_attno, sizeof(a->key_attno)) == 0 &&
		   a->engine == b->engine && a->version_column == b->version_column;
}

bool
tx_gives_same_rows(Relation rel, TxSchema *stored, const TxLayout *layout)
{
	TupleDesc desc = RelationGetDescr(rel);

	Assert(stored->desc->natts == desc->natts);
	if (!(stored->remembers ? tx_competes_alike : has_same_key_and_engine)(&stored->layout,
																		   layout) ||
		!tx_tells_keys_apart_alike(&stored->layout, layout))
		return false;
	for (int i = 0; i < layout->nkeys; i++)
		if (!type_includes(layout->key_type[i], stored->layout.key_type[i]))
			return false;
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute before = TupleDescAttr(stored->desc, i);
		Form_pg_attribute after = TupleDescAttr(desc, i);

		if (!after->attisdropped &&
			(!keeps_values(before, after) || tx_merges_differently(&stored->layout, before, after)))
			return false;
	}
	for (int attno = 1; attno <= desc->natts; attno++)
		if (!has_same_rule(&stored->layout, layout, attno) && !may_change_rule(rel, stored, attno))
			return false;
	return true;
}

bool
tx_competes_alike(const TxLayout *before, const TxLayout *after)
{
	for (int i = 0; i < MaxHeapAttributeNumber; i++)
		if (after->group_version[i] != InvalidAttrNumber)
			return false;
	return has_same_key_and_engine(before, after);
}

bool
tx_tells_keys_apart_alike(const TxLayout *before, const TxLayout *after)
{
	return ((before->flags ^ after->flags) & TX_LAYOUT_SHUNS_FALSE_HASH) == 0;
}

bool
tx_column_stays(const TxSchema *stored, TupleDesc after, AttrNumber attno)
{
	Form_pg_attribute old = TupleDescAttr(stored->desc, attno - 1);
	Form_pg_attribute new = TupleDescAttr(after, attno - 1);

	return keeps_values(old, new) && (attno == stored->layout.version_column ||
									  !tx_merges_differently(&stored->layout, old, new));
}
