/*
 * delete_column.c
 *	  Looks for rows that a dump would turn into deletes, and carries remembered deletes over.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "ddl/command.h"
#include "ddl/delete_column.h"
#include "ddl/same_rows.h"
#include "history/functions.h"
#include "merge/reader.h"
#include "merge/record.h"
#include "merge/remembered_scan.h"
#include "txn/snapshot.h"
#include "txn/writeset.h"

static bool
is_true_in_some_row(Relation rel, AttrNumber attno)
{
	TxReadSpec spec = {
		.bucket = TX_ALL_BUCKETS, .columns = bms_make_singleton(attno), .without_keys = true};
	TxReader *reader = tx_reader_begin(tx_view_latest(rel), &spec);
	bool found = false;
	TxSlice slice;

	while (!found && tx_reader_next(reader, &slice))
	{
		const TxVector *values = tx_batch_column(slice.batch, attno);

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < slice.count && !found; i++)
			found = !tx_vector_isnull(values, tx_slice_row(&slice, i)) &&
					DatumGetBool(tx_vector_datum(values, tx_slice_row(&slice, i)));
	}
	tx_reader_end(reader);
	return found;
}

void
tx_check_delete_column(Relation rel)
{
	AttrNumber attno = tx_table(rel)->options.delete_column;
	const char *name;

	if (attno == InvalidAttrNumber || !is_true_in_some_row(rel, attno))
		return;
	name = NameStr(TupleDescAttr(RelationGetDescr(rel), attno - 1)->attname);
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg(
			"column \"%s\" of table \"%s\" cannot become its delete_column while it is true in some rows",
			name, RelationGetRelationName(rel)),
		errhint("First run DELETE FROM %s WHERE %s.", tx_quoted_table_name(RelationGetRelid(rel)),
				quote_identifier(name)));
}

static bool
is_computed_anew(const AlterTableStmt *statement, const char *column)
{
	ListCell *cell;

	foreach(cell, statement != NULL ? statement->cmds : NIL)
	{
		const AlterTableCmd *cmd = lfirst_node(AlterTableCmd, cell);

		if (tx_subcommand_has_expression(cmd) && strcmp(cmd->name, column) == 0)
			return true;
	}
	return false;
}

/* The name of a column of the key, or the version column, whose values change; or NULL. */
static const char *
find_changed_column(const TxSchema *stored, Relation rel, const AlterTableStmt *statement)
{
	const TxLayout *layout = &stored->layout;

	for (int i = 0; i <= layout->nkeys; i++)
	{
		AttrNumber attno = i < layout->nkeys ? layout->key_attno[i] : layout->version_column;
		const char *name = NameStr(TupleDescAttr(stored->desc, attno - 1)->attname);

		if (!tx_column_stays(stored, RelationGetDescr(rel), attno) ||
			is_computed_anew(statement, name))
			return name;
	}
	return NULL;
}

typedef struct Carrying
{
	Relation rel; /* NULL if they are only counted */
	int old_natts;
	TxRow row;
	int64 count;
} Carrying;

static void
carry_record(TxRow *record, TimestampTz until, void *arg)
{
	Carrying *carrying = arg;
	TxRow *row = &carrying->row;

	if (carrying->count++ == 0 && carrying->rel != NULL)
		tx_meta_note_remembering(carrying->rel);
	if (carrying->rel == NULL)
		return;
	memcpy(row->values, record->values, sizeof(Datum) * carrying->old_natts);
	memcpy(row->isnull, record->isnull, sizeof(bool) * carrying->old_natts);
	row->version = GetCurrentCommandId(true);
	row->flags = record->flags;
	row->detail = record->detail;
	tx_write_set_add_locked(tx_write_set(carrying->rel), row);
}

void
tx_carry_remembered(TxView *old, Relation rel, const AlterTableStmt *statement)
{
	const TxSchema *schema = tx_table(rel)->schema;
	Carrying carrying = {rel, old->schema->desc->natts};
	const char *changed;

	if (!old->schema->remembers || !tx_competes_alike(&old->schema->layout, &schema->layout))
		return;
	changed = find_changed_column(old->schema, rel, statement);
	if (changed != NULL || !tx_tells_keys_apart_alike(&old->schema->layout, &schema->layout))
		carrying.rel = NULL;
	tx_row_init(schema, &carrying.row);

	/* No one else can commit to the table before this transaction does. */
	for (int bucket = 0; bucket < old->manifest->nbuckets; bucket++)
		tx_each_remembered(old, bucket, GetCurrentTimestamp(), carry_record, &carrying);
	if (carrying.count == 0)
		return;
	if (carrying.rel == NULL)
		ereport(
			WARNING,
			changed != NULL ?
				errmsg(
					"table \"%s\" forgets its remembered deletes, since the values of column \"%s\" change",
					old->schema->name, changed) :
				errmsg(
					"table \"%s\" forgets its remembered deletes, since its keys get another hash",
					old->schema->name),
			errdetail("A late row can bring back any of %lld deleted keys.",
					  (long long) carrying.count));
	else
	{
		tx_write_set_pass_over(tx_write_set(rel));
		tx_table_reread(rel);
	}
}
