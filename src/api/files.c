/*
 * files.c
 *	  txtable.files, table_size and verify.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "catalog/index.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"

#include "api/attempt.h"
#include "format/file.h"
#include "index/verify.h"
#include "maintenance/inventory.h"
#include "maintenance/job.h"
#include "storage/backup.h"
#include "storage/directory.h"
#include "support/owner.h"
#include "txn/commit_history.h"
#include "txn/pin.h"
#include "txn/privileges.h"
#include "txn/tree.h"

PG_FUNCTION_INFO_V1(txtable_files);
PG_FUNCTION_INFO_V1(txtable_table_size);
PG_FUNCTION_INFO_V1(txtable_verify);

/* Runs the action on each table with a memory context of its own. */
static Datum
for_each_table(FunctionCallInfo fcinfo, TxRight right, void (*action)(Relation, ReturnSetInfo *))
{
	List *tables = tx_user_lock_tables(PG_GETARG_OID(0), right, AccessShareLock);
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable files", ALLOCSET_DEFAULT_SIZES);
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, tables)
	{
		Relation rel = relation_open(lfirst_oid(cell), NoLock);
		MemoryContext caller = MemoryContextSwitchTo(context);

		CHECK_FOR_INTERRUPTS();
		action(rel, (ReturnSetInfo *) fcinfo->resultinfo);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(context);
		relation_close(rel, NoLock);
	}
	return (Datum) 0;
}

static int
compare_places(const void *a, const void *b)
{
	const TxListedFile *left = a;
	const TxListedFile *right = b;

	if (left->file.bucket != right->file.bucket)
		return left->file.bucket - right->file.bucket;
	if (left->role != right->role)
		return (int) left->role - (int) right->role;
	return left->place - right->place;
}

static void
take_sorted_inventory(const TxTable *table, TxInventory *inventory)
{
	tx_inventory_take(table, inventory);
	qsort(inventory->files, inventory->count, sizeof(TxListedFile), compare_places);
}

static void
list_files(Relation rel, ReturnSetInfo *result)
{
	const TxTable *table = tx_table_refresh(rel);
	TxInventory inventory;

	take_sorted_inventory(table, &inventory);
	for (int i = 0; i < inventory.count; i++)
	{
		const TxFile *file = &inventory.files[i].file;
		TxFileRole role = inventory.files[i].role;
		bool is_base = role == TX_ROLE_BASE || role == TX_ROLE_OLD_BASE ||
					   (role == TX_ROLE_GARBAGE && file->kind == TX_FILE_BASE);
		Datum values[] = {CStringGetTextDatum(is_base ? "base" : "delta"),
						  Int32GetDatum(file->bucket),
						  Int64GetDatum(file->min_version),
						  Int64GetDatum(file->max_version),
						  Int64GetDatum(file->rows),
						  Int64GetDatum(file->bytes),
						  CStringGetTextDatum(tx_file_path(&table->storage, file)),
						  BoolGetDatum(role == TX_ROLE_BASE || role == TX_ROLE_DELTA)};
		bool nulls[lengthof(values)] = {false};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
}

Datum
txtable_files(PG_FUNCTION_ARGS)
{
	Oid table = IndexGetRelation(PG_GETARG_OID(0), true);
	Relation index;

	if (!OidIsValid(table))
		return for_each_table(fcinfo, TX_RIGHT_INSPECT, list_files);
	(void) tx_user_lock_tables(table, TX_RIGHT_INSPECT, AccessShareLock);
	InitMaterializedSRF(fcinfo, 0);
	index = index_open(PG_GETARG_OID(0), AccessShareLock);
	if (tx_index_has_tree(index))
		list_files(index, (ReturnSetInfo *) fcinfo->resultinfo);
	index_close(index, NoLock);
	return (Datum) 0;
}

Datum
txtable_table_size(PG_FUNCTION_ARGS)
{
	int64 bytes = 0;
	ListCell *cell;

	foreach(cell, tx_user_lock_tables(PG_GETARG_OID(0), TX_RIGHT_INSPECT, AccessShareLock))
	{
		Relation rel = relation_open(lfirst_oid(cell), NoLock);

		bytes += tx_size_on_disk(rel);
		relation_close(rel, NoLock);
	}
	PG_RETURN_INT64(bytes);
}

typedef struct Verification
{
	ReturnSetInfo *result;
	Relation rel;
	bool damaged;
	TxSchema *schema;
	TxStorage storage;
	TxInventory inventory;
	const TxListedFile *listed; /* the file in hand */
	List *problems;				/* its problems */

	/* The last key of the base file before, if that was sound and of the same bucket. */
	Datum *previous_key;
	bool previous_had_deletes;
	MemoryContext context;
} Verification;

/* An index's problems are listed as its table's. */
static void
report_problem(Verification *v, const TxFile *file, const char *problem)
{
	Relation rel = v->rel;
	Datum values[] = {
		ObjectIdGetDatum(tx_is_tree(rel) ? rel->rd_index->indrelid : RelationGetRelid(rel)),
		file != NULL ? CStringGetTextDatum(tx_file_path(&v->storage, file)) : 0,
		CStringGetTextDatum(tx_is_tree(rel) ? psprintf("index \"%s\" needs REINDEX: %s",
													   RelationGetRelationName(rel), problem) :
											  problem)};
	bool nulls[] = {false, file == NULL, false};

	v->damaged = true;
	tuplestore_putvalues(v->result->setResult, v->result->setDesc, values, nulls);
}

/* With no path: the files are sound, and must not be taken for ones to skip or replace. */
static void
verify_place_in_backups(Verification *v, const TxFile *file)
{
	const char *problem = tx_is_tree(v->rel) ? NULL : tx_backup_problem(&v->storage, file);
	bool damaged = v->damaged;

	if (problem != NULL)
		report_problem(v, NULL, problem);
	v->damaged = damaged;
}

static bool
pass_commit(const TxCommitInfo *commit, void *arg)
{
	return true;
}

static void
read_log(Relation rel, void *arg)
{
	Verification *v = arg;
	const TxTable *table = tx_table_refresh(rel);

	v->schema = table->schema;
	v->storage = table->storage;
	take_sorted_inventory(table, &v->inventory);
	tx_history_walk(rel, table->manifest->kept_version, pass_commit, NULL);
}

static void
verify_place_in_base(Verification *v, const TxFile *file)
{
	const TxKeyDesc *key = &v->schema->key;
	TxFileReader *reader = tx_file_open(v->schema, &v->storage, file);
	const Datum *last_key = tx_file_last_key(reader, tx_file_ngroups(reader) - 1);
	bool has_deletes = (file->flags & TX_FILE_NO_DELETES) == 0;
	MemoryContext caller;

	if (!(file->flags & TX_FILE_UNIQUE_KEYS) || (has_deletes && !v->schema->remembers))
		report_problem(v, file, "base file has repeated keys or deletes");

	/* The files of remembered deletes start again from the lowest key. */
	if (has_deletes && !v->previous_had_deletes)
		v->previous_key = NULL;
	v->previous_had_deletes = has_deletes;
	if (v->previous_key != NULL &&
		tx_key_compare(key, v->previous_key, tx_file_first_key(reader, 0), key->ncolumns) >= 0)
		report_problem(v, file, "keys are out of order with those of the base file before");

	caller = MemoryContextSwitchTo(v->context);
	v->previous_key = tx_key_copy(key, last_key);
	MemoryContextSwitchTo(caller);
}

static void
read_file(Relation rel, void *arg)
{
	Verification *v = arg;

	v->problems = tx_file_verify(v->schema, &v->storage, &v->listed->file);
}

static void
verify_file(Verification *v, Relation rel, const TxListedFile *listed)
{
	List *problems;
	char *damage;
	ListCell *cell;

	verify_place_in_backups(v, &listed->file);
	v->listed = listed;
	damage = tx_catch_damage(read_file, rel, v);
	problems = damage != NULL ? list_make1(damage) : v->problems;
	foreach(cell, problems)
		report_problem(v, &listed->file, lfirst(cell));
	if (problems != NIL || listed->place == 0)
		v->previous_key = NULL;
	if (problems == NIL && listed->role == TX_ROLE_BASE)
		verify_place_in_base(v, &listed->file);
}

/* Of a table or a tree.  Returns whether they are sound. */
static bool
verify_files(Relation rel, ReturnSetInfo *result)
{
	Verification v = {.result = result, .rel = rel, .context = CurrentMemoryContext};
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "txtable verify", ALLOCSET_DEFAULT_SIZES);
	TxIdentity identity;
	char *damage;

	tx_pin_files();
	damage = tx_catch_damage(read_log, rel, &v);
	if (damage != NULL)
		report_problem(&v, NULL, damage);
	verify_place_in_backups(&v, NULL);

	tx_become_owner(rel->rd_rel->relowner, &identity);
	for (int i = 0; i < v.inventory.count; i++)
	{
		if (v.inventory.files[i].role >= TX_ROLE_UNCOMMITTED)
			continue;
		CHECK_FOR_INTERRUPTS();
		MemoryContextSwitchTo(scratch);
		verify_file(&v, rel, &v.inventory.files[i]);
		MemoryContextSwitchTo(v.context);
		MemoryContextReset(scratch);
	}
	tx_restore_identity(&identity);
	return !v.damaged;
}

typedef struct IndexVerification
{
	Relation table;
	bool table_is_sound;
	ReturnSetInfo *result;
} IndexVerification;

static void
verify_index(Relation index, void *arg)
{
	const IndexVerification *of = arg;
	const char *problem;

	if (verify_files(index, of->result) && of->table_is_sound && index->rd_index->indisvalid &&
		(problem = tx_index_verify(of->table, index)) != NULL)
		report_problem(&(Verification){.result = of->result, .rel = index}, NULL, problem);
}

static void
verify_indexes(Relation rel, void *arg)
{
	tx_each_tree(rel, AccessShareLock, verify_index, arg);
}

static void
verify_table(Relation rel, ReturnSetInfo *result)
{
	IndexVerification indexes = {rel, verify_files(rel, result), result};

	/* What keeps the table from being opened has been reported. */
	if (indexes.table_is_sound)
		verify_indexes(rel, &indexes);
	else
		(void) tx_catch_damage(verify_indexes, rel, &indexes);
}

Datum
txtable_verify(PG_FUNCTION_ARGS)
{
	return for_each_table(fcinfo, TX_RIGHT_MAINTAIN, verify_table);
}
