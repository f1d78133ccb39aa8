/*
 * restore.c
 *	  txtable.restore(): makes a table's rows those of an earlier version.
 *
 * One SQL statement finds the rows that differ, then deletes, updates and inserts them.  So
 * constraints and triggers act as for any other statement, and foreign keys are checked once all
 * three are done.  It calls column n "cn", so that no name of the user's can clash with its own.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "history/as_of.h"
#include "history/functions.h"
#include "history/versions.h"
#include "maintenance/inventory.h"
#include "support/refuse.h"
#include "txn/commit_history.h"
#include "txn/privileges.h"
#include "txn/snapshot.h"
#include "txn/writeset.h"

#define NEEDED_PRIVILEGES (ACL_SELECT | ACL_INSERT | ACL_UPDATE | ACL_DELETE)

#define ROWS_SCANNED_PER_LOOKUP 20

typedef enum ColumnSet
{
	ALL_COLUMNS,
	INSERTABLE_COLUMNS,
	UPDATABLE_COLUMNS,
	FIXED_COLUMNS /* identity columns that an UPDATE cannot set */
} ColumnSet;

typedef enum Spelling
{
	OWN_NAME,	  /* price */
	NUMBERED,	  /* alias.c2 */
	RENAMED,	  /* price AS c2 */
	ASSIGNED_FROM /* price = alias.c2 */
} Spelling;

static bool
is_in_set(Form_pg_attribute column, ColumnSet set)
{
	bool fixed = column->attidentity == ATTRIBUTE_IDENTITY_ALWAYS;

	if (column->attisdropped)
		return false;
	if (set == FIXED_COLUMNS)
		return fixed;
	return set == ALL_COLUMNS || (!column->attgenerated && (set == INSERTABLE_COLUMNS || !fixed));
}

static const char *
column_name(Relation rel, AttrNumber attno)
{
	return quote_identifier(NameStr(TupleDescAttr(RelationGetDescr(rel), attno - 1)->attname));
}

/* Separated by commas; maybe empty. */
static char *
columns(Relation rel, ColumnSet set, Spelling spelling, const char *alias)
{
	StringInfoData list;

	initStringInfo(&list);
	for (AttrNumber attno = 1; attno <= RelationGetNumberOfAttributes(rel); attno++)
	{
		if (!is_in_set(TupleDescAttr(RelationGetDescr(rel), attno - 1), set))
			continue;
		if (list.len > 0)
			appendStringInfoString(&list, ", ");
		if (spelling != NUMBERED)
			appendStringInfoString(&list, column_name(rel, attno));
		if (spelling == RENAMED)
			appendStringInfo(&list, " AS c%d", attno);
		else if (spelling != OWN_NAME)
			appendStringInfo(&list, "%s%s.c%d", spelling == NUMBERED ? "" : " = ", alias, attno);
	}
	return list.data;
}

static const char *
after_comma(const char *list)
{
	return list[0] == '\0' ? "" : psprintf(", %s", list);
}

/* Bytewise, which needs no equality operator and tells 1.0 from 1.00. */
static char *
differs(Relation rel, ColumnSet set)
{
	return psprintf("NOT pg_catalog.record_image_eq(ROW(%s), ROW(%s))",
					columns(rel, set, NUMBERED, "past"), columns(rel, set, NUMBERED, "present"));
}

/* The sides are prefixes of numbered columns; without `left`, it is the target table's own. */
static char *
same_key(Relation rel, const char *left, const char *right)
{
	const TxLayout *layout = &tx_table(rel)->schema->layout;
	StringInfoData condition;

	initStringInfo(&condition);
	for (int i = 0; i < layout->nkeys; i++)
	{
		AttrNumber attno = layout->key_attno[i];
		Oid type = TupleDescAttr(RelationGetDescr(rel), attno - 1)->atttypid;

		if (i > 0)
			appendStringInfoString(&condition, " AND ");
		generate_operator_clause(&condition,
								 left != NULL ? psprintf("%s%d", left, attno) :
												psprintf("target.%s", column_name(rel, attno)),
								 type, lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr,
								 psprintf("%s%d", right, attno), type);
	}
	return condition.data;
}

static bool
count_records(const TxCommitInfo *commit, void *arg)
{
	*(int64 *) arg += commit->upserted + commit->deleted;
	return true;
}

/* Whether txtable.changes() knows every key written since, and they are few enough to look up. */
static bool
few_keys_changed(Relation rel, TxVersion version)
{
	const TxTable *table = tx_table(rel);
	int64 written = 0;
	int64 stored = table->tail->count;

	if (table->schema->layout.nkeys == 0 || version < tx_oldest_readable(table) ||
		tx_write_set_find(&table->storage) != NULL)
		return false;
	for (int i = 0; i < table->manifest->nbuckets; i++)
	{
		const TxBucket *bucket = &table->manifest->buckets[i];
		const TxBase *base = tx_bucket_base(bucket, TX_VERSION_MAX);
		int first = tx_bucket_deltas_after(bucket, base != NULL ? base->version : 0);

		stored += base != NULL ? tx_files_rows(base->files, base->nfiles) : 0;
		stored += tx_files_rows(bucket->deltas + first, bucket->ndeltas - first);
	}
	tx_history_walk(rel, version, count_records, &written);
	return written < stored / ROWS_SCANNED_PER_LOOKUP;
}

/* `past` and `present` have at least the rows that differ. */
static void
append_sides(StringInfo sql, Relation rel, TxVersion version)
{
	const TxLayout *layout = &tx_table(rel)->schema->layout;
	const char *table = tx_quoted_table_name(RelationGetRelid(rel));
	const char *renamed = after_comma(columns(rel, ALL_COLUMNS, RENAMED, NULL));
	const char *filter = "";

	appendStringInfoString(sql, "WITH ");
	if (few_keys_changed(rel, version))
	{
		appendStringInfoString(sql, "changed AS MATERIALIZED (SELECT ");
		for (int i = 0; i < layout->nkeys; i++)
			appendStringInfo(sql, "%s(COALESCE(new_row, old_row)).%s AS c%d", i > 0 ? ", " : "",
							 column_name(rel, layout->key_attno[i]), layout->key_attno[i]);
		appendStringInfo(sql, " FROM txtable.changes(NULL::%s, %lld, %lld)), ", table,
						 (long long) version, (long long) tx_latest_readable(tx_table(rel)));
		filter = psprintf(" WHERE EXISTS (SELECT FROM changed WHERE %s)",
						  same_key(rel, NULL, "changed.c"));
	}
	appendStringInfo(sql,
					 "past AS (SELECT true AS was%s FROM ONLY %s target "
					 "TABLESAMPLE txtable.version_as_of(%lld)%s), "
					 "present AS (SELECT true AS lives%s%s FROM ONLY %s target%s), ",
					 renamed, table, (long long) version, filter,
					 layout->nkeys > 0 ? "" : ", ctid AS place", renamed, table, filter);
}

/* `difference` has the past row (if `was`), and the present key (if `lives`). */
static void
append_difference_by_key(StringInfo sql, Relation rel)
{
	const TxLayout *layout = &tx_table(rel)->schema->layout;

	appendStringInfo(sql,
					 "difference AS MATERIALIZED (SELECT past.*, present.lives, "
					 "past.was AND present.lives AND %s AS stuck",
					 differs(rel, FIXED_COLUMNS));
	for (int i = 0; i < layout->nkeys; i++)
		appendStringInfo(sql, ", present.c%d AS k%d", layout->key_attno[i], layout->key_attno[i]);
	appendStringInfo(sql,
					 " FROM past FULL JOIN present ON %s "
					 "WHERE past.was IS NULL OR present.lives IS NULL OR %s)",
					 same_key(rel, "past.c", "present.c"), differs(rel, ALL_COLUMNS));
}

/* With no key, equal rows are paired off, and `difference` has those left over on either side. */
static void
append_difference_by_contents(StringInfo sql, Relation rel)
{
	appendStringInfo(
		sql,
		"sides AS (SELECT NULL::boolean AS lives, NULL::pg_catalog.tid AS place, was%s FROM past "
		"UNION ALL SELECT lives, place, NULL%s FROM present), "
		"alike AS (SELECT *, pg_catalog.rank() OVER peers AS contents, "
		"pg_catalog.count(was) OVER peers AS in_past, "
		"pg_catalog.count(lives) OVER peers AS in_present FROM sides WINDOW peers AS "
		"(ORDER BY ROW(%s) USING OPERATOR(pg_catalog.*<) RANGE CURRENT ROW)), "
		"numbered AS (SELECT *, pg_catalog.row_number() OVER (PARTITION BY contents, was) AS copy "
		"FROM alike), "
		"difference AS MATERIALIZED (SELECT *, false AS stuck FROM numbered "
		"WHERE copy OPERATOR(pg_catalog.>) CASE WHEN was THEN in_present ELSE in_past END)",
		after_comma(columns(rel, ALL_COLUMNS, NUMBERED, "past")),
		after_comma(columns(rel, ALL_COLUMNS, NUMBERED, "present")),
		columns(rel, ALL_COLUMNS, NUMBERED, "sides"));
}

/*
 * A plain INSERT could lose to a remembered delete, delete its key, or leave out a group with no
 * version.  No key conflicts, under our lock.
 */
static const char *
clause_to_insert_as_is(Relation rel)
{
	const TxTable *table = tx_table(rel);
	const TxLayout *layout = &table->schema->layout;

	if (layout->nkeys == 0 || (layout->engine != TX_ENGINE_VERSIONED &&
							   table->options.delete_column == InvalidAttrNumber))
		return "";
	return psprintf(" ON CONFLICT ON CONSTRAINT %s DO NOTHING",
					quote_identifier(get_rel_name(tx_primary_index(rel)->indexrelid)));
}

/* Returns the number of rows that differed, and how many of them cannot be mended. */
static char *
restoring_statement(Relation rel, TxVersion version)
{
	bool keyed = tx_table(rel)->schema->layout.nkeys > 0;
	const char *table = tx_quoted_table_name(RelationGetRelid(rel));
	const char *inserted = columns(rel, INSERTABLE_COLUMNS, OWN_NAME, NULL);
	const char *assignments = columns(rel, UPDATABLE_COLUMNS, ASSIGNED_FROM, "d");
	bool updates = keyed && assignments[0] != '\0';
	const char *same_row =
		keyed ? same_key(rel, NULL, "d.k") : "target.ctid OPERATOR(pg_catalog.=) d.place";
	StringInfoData sql;

	initStringInfo(&sql);
	append_sides(&sql, rel, version);
	if (keyed)
		append_difference_by_key(&sql, rel);
	else
		append_difference_by_contents(&sql, rel);

	appendStringInfo(&sql,
					 ", deleted AS (DELETE FROM ONLY %s target USING difference d "
					 "WHERE d.was IS NULL AND %s RETURNING true)",
					 table, same_row);
	if (updates)
		appendStringInfo(&sql,
						 ", updated AS (UPDATE ONLY %s target SET %s FROM difference d "
						 "WHERE d.was AND d.lives AND %s RETURNING true)",
						 table, assignments, same_row);

	/* Reading their counts runs those two first, so that they free unique values for the rest. */
	appendStringInfo(&sql,
					 ", inserted AS (INSERT INTO %s %s SELECT %s FROM difference d "
					 "WHERE d.lives IS NULL%s) "
					 "SELECT pg_catalog.count(*), pg_catalog.count(*) FILTER (WHERE stuck), "
					 "(SELECT pg_catalog.count(*) FROM deleted)%s FROM difference",
					 table,
					 inserted[0] == '\0' ? "" : psprintf("(%s) OVERRIDING SYSTEM VALUE", inserted),
					 columns(rel, INSERTABLE_COLUMNS, NUMBERED, "d"), clause_to_insert_as_is(rel),
					 updates ? ", (SELECT pg_catalog.count(*) FROM updated)" : "");
	return sql.data;
}

/* Writers are locked out, or their rows would outlive the restore. */
static Relation
open_for_restore(Oid relid)
{
	Relation rel;

	PreventCommandDuringRecovery("txtable.restore()");
	if (!isTempNamespace(get_rel_namespace(relid)))
		PreventCommandIfReadOnly("txtable.restore()");
	if (tx_user_has_right(relid, TX_RIGHT_READ) &&
		pg_class_aclmask(relid, GetUserId(), NEEDED_PRIVILEGES, ACLMASK_ALL) != NEEDED_PRIVILEGES)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for table %s", get_rel_name(relid)),
				errdetail("txtable.restore() needs SELECT, INSERT, UPDATE and DELETE."));
	rel = tx_user_open(relid, TX_RIGHT_READ, ShareRowExclusiveLock);
	tx_as_of_refuse_write(rel);

	if (check_enable_rls(relid, InvalidOid, false) == RLS_ENABLED)
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("cannot restore table \"%s\" under row security", RelationGetRelationName(rel)),
			errhint("Restore it as a role that bypasses row security."));
	if (rel->rd_rules != NULL)
		tx_refuse(RelationGetRelationName(rel),
				  "txtable.restore() of a materialized view or under rules",
				  "Write the rows of txtable.version_as_of() back with statements of your own.");
	return rel;
}

static void
check_snapshot_is_current(Relation rel)
{
	TxVersion seen = tx_readable_prefix(rel, GetTransactionSnapshot());

	if (seen < tx_latest_readable(tx_table(rel)))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to concurrent update"),
				errdetail("Table \"%s\" has changed since this transaction's snapshot.",
						  RelationGetRelationName(rel)));
}

static int64
result_column(int column)
{
	bool isnull;

	return DatumGetInt64(
		SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, column, &isnull));
}

PG_FUNCTION_INFO_V1(txtable_restore);

Datum
txtable_restore(PG_FUNCTION_ARGS)
{
	Relation rel;
	TxVersion version;
	int64 changed;

	tx_refuse_null_arguments(fcinfo, 0);
	rel = open_for_restore(PG_GETARG_OID(0));
	version = PG_GETARG_INT64(1);
	tx_check_version(tx_table_refresh(rel), version);
	if (IsolationUsesXactSnapshot())
		check_snapshot_is_current(rel);

	SPI_connect();
	if (SPI_execute(restoring_statement(rel, version), false, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not restore table \"%s\"", RelationGetRelationName(rel));
	if (result_column(2) > 0)
		tx_refuse(RelationGetRelationName(rel),
				  "restoring an earlier value of a column that is GENERATED ALWAYS AS IDENTITY",
				  "Make the column GENERATED BY DEFAULT first.");
	changed = result_column(1);
	SPI_finish();
	table_close(rel, NoLock);
	PG_RETURN_INT64(changed);
}
