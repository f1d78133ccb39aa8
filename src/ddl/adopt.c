/*
 * adopt.c
 *	  Converts the empty tables that ATTACH PARTITION brings under a parent that adopts them.
 *
 * By then PostgreSQL has checked the user's rights, and holds the table and its partitions
 * exclusively.  Each conversion is an ALTER TABLE of its own, with all the usual checks.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "ddl/adopt.h"
#include "ddl/reloptions.h"
#include "history/security.h"
#include "txn/citus.h"
#include "txn/table.h"

static char *
qualified_name(Oid relid)
{
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)),
									  get_rel_name(relid));
}

/* Returns the number of rows. */
static uint64
run(const char *sql)
{
	uint64 nrows;

	SPI_connect();
	if (SPI_execute(sql, false, 0) < 0)
		elog(ERROR, "could not run \"%s\"", sql);
	nrows = SPI_processed;
	SPI_finish();
	return nrows;
}

static bool
stores_no_row(Oid relid)
{
	Relation rel = table_open(relid, NoLock);
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TupleTableSlot *slot = table_slot_create(rel, NULL);
	TableScanDesc scan = table_beginscan(rel, snapshot, 0, NULL);
	bool empty = !table_scan_getnextslot(scan, ForwardScanDirection, slot);

	ExecDropSingleTupleTableSlot(slot);
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(rel, NoLock);
	return empty;
}

/* Only a query reaches Citus's shards.  One that a policy would restrict proves nothing. */
static bool
is_empty(Oid relid)
{
	if (!tx_is_citus_table(relid))
		return stores_no_row(relid);
	return check_enable_rls(relid, InvalidOid, true) != RLS_ENABLED &&
		   run(psprintf("SELECT FROM %s LIMIT 1", qualified_name(relid))) == 0;
}

/* The table's own txtable options all go; PostgreSQL's parameters stay. */
static void
adopt(Oid relid, const TxOptionSet *parent)
{
	bool is_leaf = get_rel_relkind(relid) == RELKIND_RELATION;
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfo(&sql,
					 "ALTER TABLE ONLY %s SET ACCESS METHOD " TX_ACCESS_METHOD
					 ", RESET (%s), SET (merge_engine = %s",
					 qualified_name(relid), tx_option_names(),
					 quote_literal_cstr(parent->values[TX_OPTION_MERGE_ENGINE]));
	for (int id = 0; id < TX_OPTION_COUNT; id++)
		if (parent->values[id] != NULL && id != TX_OPTION_MERGE_ENGINE &&
			!(is_leaf && id == TX_OPTION_ADOPT_PARTITIONS))
			appendStringInfo(&sql, ", %s = %s", tx_option_name(id),
							 quote_literal_cstr(parent->values[id]));
	appendStringInfoChar(&sql, ')');
	(void) run(sql.data);
}

/* An INSERT through the parent would treat a repeated key otherwise than in its other partitions.
 */
static void
notice_if_unlike(Oid relid, Oid parent, const TxOptionSet *parents, const char *hint)
{
	TxOptionSet own;

	tx_option_set_load(relid, &own);
	if (!tx_relid_is_txtable(relid))
		ereport(NOTICE,
				errmsg("partition \"%s\" of \"%s\" is not a txtable table", get_rel_name(relid),
					   get_rel_name(parent)),
				errhint("%s", hint));
	else if (tx_option_engine(&own) != tx_option_engine(parents))
		ereport(NOTICE,
				errmsg("partition \"%s\" has another merge engine than \"%s\"", get_rel_name(relid),
					   get_rel_name(parent)),
				errhint("%s", hint));
}

static void
visit(Oid relid, Oid parent, const TxOptionSet *options)
{
	char relkind = get_rel_relkind(relid);
	bool adopts = tx_option_adopts_partitions(options);

	if (relkind == RELKIND_FOREIGN_TABLE)
		return;
	if (adopts && (relkind == RELKIND_PARTITIONED_TABLE || is_empty(relid)))
		adopt(relid, options);
	else if (adopts)
		notice_if_unlike(
			relid, parent, options,
			"Only empty tables are adopted. Change this one with ALTER TABLE ... SET ACCESS METHOD txtable, SET (...).");
	else if (relkind == RELKIND_RELATION && is_empty(relid))
		notice_if_unlike(
			relid, parent, options,
			"With the option adopt_partitions = on, a parent gives its access method and options to the empty tables that are attached to it.");
}

static Oid
attached_table(const TxCommand *command)
{
	ListCell *cell;

	foreach(cell, command->touched)
		if (((TxTouch *) lfirst(cell))->flags & TX_TOUCH_REPARENTED)
			return ((TxTouch *) lfirst(cell))->relid;
	return InvalidOid;
}

/*
 * A restore attaches each partition before it fills it, and must get it back as it was.  pg_dump
 * writes ONLY.  Citus does not, when it makes or moves shards; those follow their shell.
 */
void
tx_adopt_attached(const TxCommand *command)
{
	const AlterTableStmt *alter = (const AlterTableStmt *) command->statement;
	TxOptionSet options;
	ListCell *cell;
	Oid parent;
	Oid relid;

	if (!tx_command_alters(command, AT_AttachPartition) || alter->objtype != OBJECT_TABLE ||
		!alter->relation->inh || IsBinaryUpgrade || !OidIsValid(relid = attached_table(command)))
		return;
	if (tx_citus_is_repeating(tx_innermost_query ? tx_innermost_query->query : NULL))
		return;
	CommandCounterIncrement();

	/* An event trigger may have dropped or detached it. */
	if (!get_rel_relispartition(relid) ||
		!tx_relid_is_parent(parent = get_partition_parent(relid, true)))
		return;
	tx_option_set_load(parent, &options);
	foreach(cell, find_all_inheritors(relid, NoLock, NULL))
		visit(lfirst_oid(cell), parent, &options);
}
