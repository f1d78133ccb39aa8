/*
 * table.c
 *	  The cache of tables that this backend has used.
 *
 * An invalidation only marks an entry.  Its schema is rebuilt at the next use, and the old one is
 * left to the transaction's memory, since scans and write sets may still point to it.  For
 * the same reason the budget gets a schema only once the transactions that use it have ended.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/tableam.h"
#include "access/transam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_am.h"
#include "catalog/pg_collation.h"
#include "storage/procarray.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "storage/directory.h"
#include "support/owner.h"
#include "txn/log.h"
#include "txn/tree.h"

bool tx_has_used_tables = false;

static HTAB *tables;
static TxTable *last_used;
static uint64 invalidations;
static bool have_invalid_tables;
static slist_head used_tables = SLIST_STATIC_INIT(used_tables); /* by this transaction */

/* The last relation found to be heap, or no table.  Planning a query asks of each several times. */
static Oid last_plain_relid = InvalidOid;

/* The last access method found to be ours, which spares calling its handler. */
static Oid last_own_am = InvalidOid;

bool
tx_is_txtable(Relation rel)
{
	return rel->rd_tableam == &tx_table_am;
}

/* The access method may have been renamed, so go by its handler. */
bool
tx_relid_is_txtable(Oid relid)
{
	HeapTuple tuple;
	Oid am = InvalidOid;
	Oid handler;

	if (relid == last_plain_relid)
		return false;
	tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	if (!HeapTupleIsValid(tuple))
		return false;
	if (RELKIND_HAS_TABLE_AM(((Form_pg_class) GETSTRUCT(tuple))->relkind))
		am = ((Form_pg_class) GETSTRUCT(tuple))->relam;
	ReleaseSysCache(tuple);
	if (!OidIsValid(am) || am == HEAP_TABLE_AM_OID)
	{
		last_plain_relid = relid;
		return false;
	}
	if (am == last_own_am)
		return true;

	tuple = SearchSysCache1(AMOID, ObjectIdGetDatum(am));
	if (!HeapTupleIsValid(tuple))
		return false;
	handler = ((Form_pg_am) GETSTRUCT(tuple))->amhandler;
	ReleaseSysCache(tuple);
	if (GetTableAmRoutine(handler) != &tx_table_am)
		return false;
	last_own_am = am;
	return true;
}

TxSchema *
tx_schema_with_columns(const TxSchema *schema, TupleDesc desc)
{
	TxSchema *copy = palloc(sizeof(TxSchema));

	*copy = *schema;
	copy->context = CurrentMemoryContext;
	copy->desc = CreateTupleDescCopyConstr(desc);
	copy->engine = NULL;
	return copy;
}

/*
 * The stored collation may have been dropped since, or renumbered by pg_upgrade, so the column's
 * counts.  But an ALTER TABLE that changes the keys' order must go on reading the old storage as
 * it was `before`, until it has replaced it.
 */
static Oid
key_collation(const TxKeyColumn *before, Oid of_column)
{
	if (before == NULL || (before->sort_collation == C_COLLATION_OID && OidIsValid(of_column) &&
						   get_collation_isdeterministic(of_column)))
		return of_column;
	return before->collation;
}

static void
describe_table(TxSchema *schema, Relation rel, const TxLayout *layout, const TxSchema *before)
{
	schema->desc = CreateTupleDescCopyConstr(RelationGetDescr(rel));
	schema->layout = *layout;
	for (int i = 0; i < layout->nkeys; i++)
	{
		Form_pg_attribute column = TupleDescAttr(schema->desc, layout->key_attno[i] - 1);

		if (OidIsValid(layout->key_collation[i]))
			schema->layout.key_collation[i] = key_collation(
				before != NULL ? &before->key.columns[i] : NULL, column->attcollation);
	}
	tx_key_desc_init(&schema->key, &schema->layout, schema->owner);
}

/* Users do not know the transient table of a rewrite. */
static const char *
name_for_messages(Relation rel)
{
	const char *name =
		OidIsValid(rel->rd_rel->relrewrite) ? get_rel_name(rel->rd_rel->relrewrite) : NULL;

	return name != NULL ? name : RelationGetRelationName(rel);
}

/* In a child of the transaction's memory, so that an error leaks nothing. */
static TxSchema *
new_schema(Relation rel, const TxOptions *options)
{
	MemoryContext context =
		AllocSetContextCreate(TopTransactionContext, "txtable schema", ALLOCSET_SMALL_SIZES);
	TxSchema *schema = MemoryContextAllocZero(context, sizeof(TxSchema));

	schema->context = context;
	schema->name = MemoryContextStrdup(context, name_for_messages(rel));
	schema->owner = rel->rd_rel->relowner;
	schema->compression_level = options->compression_level;
	return schema;
}

static TxSchema *
read_table_schema(Relation rel, TxTable *table, TxMeta *meta)
{
	Bitmapset *indexed = tx_indexed_columns(rel);
	MemoryContext caller;
	TxSchema *schema;
	TxLayout layout;

	tx_meta_read_layout(rel, meta, &layout);
	tx_options_read(rel, &table->options);
	schema = new_schema(rel, &table->options);
	caller = MemoryContextSwitchTo(schema->context);
	schema->indexed_columns = bms_copy(indexed);
	describe_table(schema, rel, &layout,
				   meta->storage_id == table->storage.id ? table->schema : NULL);
	schema->remembers = layout.engine == TX_ENGINE_VERSIONED &&
						(table->options.delete_column != InvalidAttrNumber ||
						 (meta->flags & TX_META_REMEMBERS) != 0);
	MemoryContextSwitchTo(caller);
	return schema;
}

/* A tree has no history: only old snapshots keep its old files. */
static TxSchema *
read_tree_schema(Relation index, TxTable *tree, TxMeta *meta)
{
	Relation rel = relation_open(index->rd_index->indrelid, NoLock);
	const TxTable *table = tx_table(rel);
	MemoryContext caller;
	TxSchema *schema;

	tx_meta_read_tree(index, meta, &tree->source);
	tree->options = table->options;
	tree->options.retention = 0;
	tree->options.ttl_column = InvalidAttrNumber; /* entries go when their rows do */
	schema = new_schema(index, &tree->options);
	caller = MemoryContextSwitchTo(schema->context);
	tx_tree_describe(schema, index, table->schema, tree->source.hashing);
	MemoryContextSwitchTo(caller);
	relation_close(rel, NoLock);
	return schema;
}

static void
rebuild(Relation rel, TxTable *table)
{
	uint64 invalidations_before = invalidations;
	TxSchema *schema;
	TxMeta meta;

	if (RELATION_IS_OTHER_TEMP(rel))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot access temporary tables of other sessions"));
	have_invalid_tables = true;
	schema = (tx_is_tree(rel) ? read_tree_schema : read_table_schema)(rel, table, &meta);

	/* SET TABLESPACE keeps the storage id, and its rollback loses what the new file's log got. */
	if (table->schema == NULL || meta.storage_id != table->storage.id ||
		schema->layout.nbuckets != table->schema->layout.nbuckets ||
		rel->rd_rel->reltablespace != table->tablespace ||
		rel->rd_rel->relfilenode != table->relation_file)
		tx_log_forget(table);
	table->tablespace = rel->rd_rel->reltablespace;
	table->relation_file = rel->rd_rel->relfilenode;
	if (!table->replayed)
		table->meta = meta;
	tx_meta_storage(rel, &meta, &table->storage);

	if (table->schema != NULL)
		MemoryContextSetParent(table->schema->context, TopTransactionContext);
	MemoryContextSetParent(schema->context, CacheMemoryContext);
	table->schema = schema;
	table->knows_trees = false;
	table->logging_known_at = 0;
	table->indexes = NULL;
	table->schema_valid = invalidations == invalidations_before;
}

#define TABLE_OF(kept, member) ((TxTable *) ((char *) (kept) -offsetof(TxTable, member)))

static size_t
measure_log(TxKept *kept)
{
	const TxTable *table = TABLE_OF(kept, kept_log);
	size_t bytes = 0;

	/* An error in replay may have left any of them unmade. */
	if (table->context != NULL)
		bytes += MemoryContextMemAllocated(table->context, true);
	if (table->manifest != NULL)
		bytes += MemoryContextMemAllocated(table->manifest->context, true);
	if (table->tail != NULL)
		bytes += MemoryContextMemAllocated(table->tail->context, true);
	return bytes;
}

static void
evict_log(TxKept *kept)
{
	TxTable *table = TABLE_OF(kept, kept_log);

	tx_log_forget(table);

	/* Its schema was spared for its sake. */
	if (!table->in_transaction && table->kept_schema.state == TX_KEPT_NOWHERE &&
		table->schema_valid)
		tx_budget_keep(&table->kept_schema);
}

static size_t
measure_schema(TxKept *kept)
{
	return sizeof(TxTable) +
		   MemoryContextMemAllocated(TABLE_OF(kept, kept_schema)->schema->context, true);
}

/* The caller sees to its schema. */
static void
remove_table(TxTable *table)
{
	Assert(!table->in_transaction);
	tx_budget_forget(&table->kept_log);
	tx_budget_forget(&table->kept_schema);
	tx_log_forget(table);
	if (last_used == table)
		last_used = NULL;
	hash_search(tables, &table->relid, HASH_REMOVE, NULL);
}

static void
evict_schema(TxKept *kept)
{
	TxTable *table = TABLE_OF(kept, kept_schema);

	/* A log that is larger than the budget is no use without its schema. */
	if (table->kept_log.state == TX_KEPT_OVERSIZE)
		return;
	MemoryContextDelete(table->schema->context);
	remove_table(table);
}

static const TxKeptKind log_kind = {measure_log, evict_log, .may_exceed = true};
static const TxKeptKind schema_kind = {measure_schema, evict_schema};

static pg_noinline void
start_using(TxTable *table)
{
	tx_budget_hold(&table->kept_log);
	table->gate_epoch = 0;
	if (table->in_transaction)
		return;
	tx_budget_forget(&table->kept_schema);
	table->in_transaction = true;
	slist_push_head(&used_tables, &table->used);
}

TxTable *
tx_table(Relation rel)
{
	Oid relid = RelationGetRelid(rel);
	TxTable *table = last_used;

	Assert(tx_is_txtable(rel) || tx_is_tree(rel));
	if (unlikely(tx_callout != NULL) && !tx_is_tree(rel))
		tx_callout_check_read(RelationGetRelationName(rel), RelationGetDescr(rel)->tdtypeid);
	if (table == NULL || table->relid != relid)
	{
		bool found;

		tx_has_used_tables = true;
		table = hash_search(tables, &relid, HASH_ENTER, &found);
		if (!found)
			*table =
				(TxTable){.relid = relid, .kept_log = {&log_kind}, .kept_schema = {&schema_kind}};
		last_used = table;
	}
	if (unlikely(table->kept_log.state != TX_KEPT_HELD))
		start_using(table);
	if (!table->schema_valid)
		rebuild(rel, table);
	return table;
}

TxTable *
tx_table_for_write(Relation rel)
{
	TxTable *table = tx_table(rel);
	TxMetaChange change;

	if (likely(table->storage.id != 0))
		return table;

	/* Once there is an id, another gate guards the metapage: a write here could undo a commit. */
	LWLockAcquire(tx_gate(0), LW_EXCLUSIVE);
	tx_meta_begin(&change, rel);
	if (change.meta.storage_id == 0)
	{
		change.meta.storage_id = tx_random_id();
		tx_meta_finish(&change);
	}
	else
		ReleaseBuffer(change.buffer);
	LWLockRelease(tx_gate(0));
	rebuild(rel, table);
	return table;
}

TxTable *
tx_table_refresh(Relation rel)
{
	TxTable *table = tx_table(rel);

	table->gate_epoch = 0;
	do
	{
		tx_meta_read(rel, &table->meta);
		if (table->meta.storage_id != table->storage.id)
			rebuild(rel, table);
	} while (!tx_log_replay(rel, table));
	tx_log_settle(table);
	return table;
}

void
tx_table_reread(Relation rel)
{
	tx_table_invalidate((Datum) 0, RelationGetRelid(rel));
}

void
tx_table_forget(Oid relid)
{
	TxTable *table = hash_search(tables, &relid, HASH_FIND, NULL);

	if (table != NULL)
	{
		if (table->kept_log.state != TX_KEPT_HELD)
			tx_budget_forget(&table->kept_log);
		tx_log_forget(table);
		table->schema_valid = false;
		have_invalid_tables = true;
	}
}

TxVersion
tx_table_settled_version(const TxTable *table)
{
	if (table->nsettled < table->ncommits)
		return table->commits[table->nsettled].info.version - 1;
	return table->meta.last_version;
}

/* Versions are handed out one by one, and each that is not flushed has an entry. */
const TxCommit *
tx_table_commit(const TxTable *table, TxVersion version)
{
	int64 index;

	if (table->ncommits == 0)
		return NULL;
	if (version <= table->manifest->flushed_version)
	{
		const TxUndecided *undecided = tx_manifest_undecided(table->manifest, version);

		if (undecided == NULL)
			return NULL;
		index = undecided - table->manifest->undecided;
	}
	else
		index = table->ncommits - 1 - (table->commits[table->ncommits - 1].info.version - version);
	if (index < 0 || index >= table->ncommits)
		return NULL;
	Assert(table->commits[index].info.version == version);
	return &table->commits[index];
}

TxVersion
tx_table_seen_prefix(const TxTable *table, const TxVisibility *visibility)
{
	for (int i = 0; i < visibility->nhidden; i++)
	{
		const TxCommit *commit = tx_table_commit(table, visibility->hidden[i]);

		if (commit == NULL || commit - table->commits >= table->nundecided ||
			commit->state == TX_COMMIT_COMMITTED)
			return visibility->hidden[i] - 1;
	}
	return visibility->upto;
}

bool
tx_commit_is_prepared(const TxCommit *commit)
{
	TransactionId xid = (TransactionId) commit->info.xid;

	return commit->state == TX_COMMIT_IN_FLIGHT && !RecoveryInProgress() &&
		   BackendXidGetPid(xid) == 0 && TransactionIdIsInProgress(xid);
}

static bool
took_effect(uint64 full_xid)
{
	TransactionId xid = (TransactionId) full_xid;

	return TransactionIdIsCurrentTransactionId(xid) ||
		   (!TransactionIdIsInProgress(xid) && TransactionIdDidCommit(xid));
}

bool
tx_tag_exists(const TxTag *tag)
{
	return (tag->created_by == 0 || took_effect(tag->created_by)) &&
		   (tag->dropped_by == 0 || !took_effect(tag->dropped_by));
}

static uint64
older_xid(uint64 a, uint64 b)
{
	return a == 0 || (b != 0 && b < a) ? b : a;
}

uint64
tx_table_oldest_xid(const TxTable *table)
{
	const TxManifest *manifest = table->manifest;
	uint64 oldest = 0;

	for (int i = 0; i < table->ncommits; i++)
		oldest = older_xid(oldest, table->commits[i].info.xid);
	for (int i = 0; i < manifest->ntags; i++)
	{
		oldest = older_xid(oldest, manifest->tags[i].created_by);
		oldest = older_xid(oldest, manifest->tags[i].dropped_by);
	}
	return oldest;
}

uint64
tx_full_xid(TransactionId xid)
{
	FullTransactionId next = ReadNextFullTransactionId();

	return U64FromFullTransactionId(next) + (int32) (xid - XidFromFullTransactionId(next));
}

void
tx_table_invalidate(Datum arg, Oid relid)
{
	HASH_SEQ_STATUS scan;
	TxTable *table;

	last_plain_relid = last_own_am = InvalidOid;
	if (OidIsValid(relid))
	{
		table = hash_search(tables, &relid, HASH_FIND, NULL);
		if (table == NULL)
			return;
		table->schema_valid = false;
	}
	else
	{
		hash_seq_init(&scan, tables);
		while ((table = hash_seq_search(&scan)) != NULL)
			table->schema_valid = false;
	}
	invalidations++;
	have_invalid_tables = true;
}

/* It may have released a table's lock, without which maintenance heeds no pin. */
void
tx_tables_abort_subtransaction(void)
{
	slist_iter iter;

	slist_foreach(iter, &used_tables) slist_container(TxTable, used, iter.cur)->gate_epoch = 0;
}

/* This is also how the entries of dropped tables go. */
void
tx_tables_end_transaction(void)
{
	HASH_SEQ_STATUS scan;
	TxTable *table;

	Assert(tx_budget_mark() == 0);
	while (!slist_is_empty(&used_tables))
	{
		table = slist_container(TxTable, used, slist_pop_head_node(&used_tables));
		table->in_transaction = false;
		table->indexes = NULL;
		if (table->schema_valid)
			tx_budget_keep(&table->kept_schema);
	}
	if (!have_invalid_tables)
		return;
	have_invalid_tables = false;
	hash_seq_init(&scan, tables);
	while ((table = hash_seq_search(&scan)) != NULL)
	{
		if (table->schema_valid)
			continue;
		if (table->schema != NULL)
			MemoryContextSetParent(table->schema->context, TopTransactionContext);
		remove_table(table);
	}
}

void
tx_table_init(void)
{
	HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(TxTable)};

	tables = hash_create("txtable tables", 16, &control, HASH_ELEM | HASH_BLOBS);
}
