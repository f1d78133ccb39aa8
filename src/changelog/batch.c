/*
 * batch.c
 *	  Turns pairs of rows into the tuples that decoding a heap table would give.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/xact.h"

#include "changelog/batch.h"
#include "changelog/change.h"
#include "storage/wal.h"

/* A record is ended once it has so much, before compression. */
#define RECORD_BYTES (4 * 1024 * 1024)

typedef struct TxPlacedChange
{
	int64 position;
	int start;
	int size;
} TxPlacedChange;

#define ST_SORT sort_changes
#define ST_ELEMENT_TYPE TxPlacedChange
#define ST_COMPARE(a, b)                                                                           \
	((a)->position != (b)->position ? ((a)->position > (b)->position ? 1 : -1) :                   \
									  (a)->start - (b)->start)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

Bitmapset *
tx_identity_columns(Relation rel)
{
	Bitmapset *columns = NULL;
	Bitmapset *bits;

	if (rel->rd_rel->relreplident == REPLICA_IDENTITY_FULL)
	{
		for (int i = 0; i < RelationGetDescr(rel)->natts; i++)
			if (!TupleDescAttr(RelationGetDescr(rel), i)->attisdropped)
				columns = bms_add_member(columns, i + 1);
		return columns;
	}
	bits = RelationGetIndexAttrBitmap(rel, INDEX_ATTR_BITMAP_IDENTITY_KEY);
	for (int bit = -1; (bit = bms_next_member(bits, bit)) >= 0;)
		columns = bms_add_member(columns, bit + FirstLowInvalidHeapAttributeNumber);
	bms_free(bits);
	return columns;
}

void
tx_change_batch_begin(TxChangeBatch *batch, Relation rel)
{
	Bitmapset *identity = tx_identity_columns(rel);

	*batch = (TxChangeBatch){rel, tx_table(rel)->schema, identity, CurrentMemoryContext};
	initStringInfo(&batch->changes);
}

static bool
changes_identity(const TxChangeBatch *batch, const TxRow *old, const TxRow *new)
{
	for (int attno = -1; (attno = bms_next_member(batch->identity, attno)) >= 0;)
		if (!tx_values_identical(batch->schema, old, new, attno - 1))
			return true;
	return false;
}

/* By the rules of the server's ExtractReplicaIdentity(). */
static HeapTuple
form_old_tuple(const TxChangeBatch *batch, const TxRow *old, const TxRow *new)
{
	bool isnull[MaxTupleAttributeNumber];
	TupleDesc desc = batch->schema->desc;

	if (batch->rel->rd_rel->relreplident != REPLICA_IDENTITY_FULL &&
		(new != NULL ? !changes_identity(batch, old, new) : bms_is_empty(batch->identity)))
		return NULL;
	for (int i = 0; i < desc->natts; i++)
		isnull[i] = !bms_is_member(i + 1, batch->identity) || old->isnull[i];
	return heap_form_tuple(desc, old->values, isnull);
}

static void
note_place(TxChangeBatch *batch, int64 position, int start)
{
	if (batch->count == batch->capacity)
	{
		int capacity = Max(batch->capacity * 2, 8);
		size_t size = sizeof(TxPlacedChange) * capacity;

		batch->places = batch->places != NULL ? repalloc(batch->places, size) :
												MemoryContextAlloc(batch->context, size);
		batch->capacity = capacity;
	}
	batch->places[batch->count++] = (TxPlacedChange){position, start, batch->changes.len - start};
}

void
tx_change_batch_add(TxChangeBatch *batch, const TxRow *old, const TxRow *new, int64 position)
{
	HeapTuple old_tuple = old != NULL ? form_old_tuple(batch, old, new) : NULL;
	HeapTuple new_tuple =
		new != NULL ? heap_form_tuple(batch->schema->desc, new->values, new->isnull) : NULL;
	size_t size = (size_t) (old_tuple != NULL ? old_tuple->t_len : 0) +
				  (new_tuple != NULL ? new_tuple->t_len : 0);
	int start = batch->changes.len;

	if (size > TX_MAX_CHANGE_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a change to txtable table \"%s\" is too large for logical decoding",
					   batch->schema->name),
				errdetail("The old and the new row have %zu bytes; the limit is %d.", size,
						  TX_MAX_CHANGE_BYTES),
				errhint("Use a replica identity other than FULL."));
	if (old == NULL && new == NULL)
		return;
	tx_change_put(&batch->changes,
				  old == NULL ? TX_CHANGE_INSERT :
				  new == NULL ? TX_CHANGE_DELETE :
								TX_CHANGE_UPDATE,
				  old_tuple, new_tuple);
	note_place(batch, position, start);
	if (old_tuple != NULL)
		heap_freetuple(old_tuple);
	if (new_tuple != NULL)
		heap_freetuple(new_tuple);
	if (batch->changes.len >= RECORD_BYTES)
		tx_change_batch_flush(batch);
}

static void
put_in_order(TxChangeBatch *batch)
{
	bool sorted = true;
	char *copy;
	char *to = batch->changes.data;

	for (int i = 1; i < batch->count && sorted; i++)
		sorted = batch->places[i - 1].position <= batch->places[i].position;
	if (sorted)
		return;
	sort_changes(batch->places, batch->count);
	copy = memcpy(palloc(batch->changes.len), to, batch->changes.len);
	for (int i = 0; i < batch->count; to += batch->places[i++].size)
		memcpy(to, copy + batch->places[i].start, batch->places[i].size);
	pfree(copy);
}

void
tx_change_batch_flush(TxChangeBatch *batch)
{
	uint8 packing;

	if (batch->count == 0)
		return;
	put_in_order(batch);
	packing = tx_changes_pack(&batch->changes);

	/* Decoding forgets the changes of a subtransaction that aborts by their xid. */
	(void) GetCurrentTransactionId();
	tx_wal_log_changes(batch->rel, packing, batch->changes.data, batch->changes.len);
	resetStringInfo(&batch->changes);
	batch->count = 0;
}
