/*
 * decode.c
 *	  Queues changes in the reorder buffer, just as the server's heap_decode() does.
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "replication/reorderbuffer.h"
#include "replication/snapbuild.h"

#include "changelog/change.h"
#include "changelog/decode.h"
#include "changelog/policy.h"
#include "compat.h"
#include "storage/wal.h"

/* The server's own, which are the same for every reorder buffer. */
static ReorderBufferApplyTruncateCB next_apply_truncate;
static ReorderBufferStreamTruncateCB next_stream_truncate;

static TxDecodedTuple
make_tuple(ReorderBuffer *reorder, const TxTupleImage *image)
{
	size_t length = TX_TUPLE_IMAGE_START + image->size;
	TxDecodedTuple decoded;
	HeapTuple tuple;

	if (image->size == 0)
		return NULL;
	decoded = tx_reorder_new_tuple(reorder, length - SizeofHeapTupleHeader);
	tuple = tx_decoded_heap_tuple(decoded);
	tuple->t_len = length;
	tuple->t_tableOid = InvalidOid;
	ItemPointerSetInvalid(&tuple->t_self);
	memset(tuple->t_data, 0, TX_TUPLE_IMAGE_START);
	memcpy((char *) tuple->t_data + TX_TUPLE_IMAGE_START, image->data, image->size);
	return decoded;
}

static void
queue_changes(LogicalDecodingContext *ctx, XLogRecordBuffer *buf, const TxWalHeader *header,
			  TxBytes body)
{
	static const ReorderBufferChangeType actions[] = {
		[TX_CHANGE_INSERT] = REORDER_BUFFER_CHANGE_INSERT,
		[TX_CHANGE_UPDATE] = REORDER_BUFFER_CHANGE_UPDATE,
		[TX_CHANGE_DELETE] = REORDER_BUFFER_CHANGE_DELETE};
	RelFileLocator file = {(Oid) (header->argument >> 32), header->database,
						   (Oid) header->argument};

	/* Queueing may stream the transaction, which starts and ends one of its own. */
	MemoryContext caller = MemoryContextSwitchTo(ctx->context);
	TxBytes changes;
	char *inflated = tx_changes_unpack(body, &changes);
	TxChange change;

	MemoryContextSwitchTo(caller);
	while (tx_change_take(&changes, &change))
	{
		ReorderBufferChange *queued = tx_reorder_new_change(ctx->reorder);

		queued->action = actions[change.kind];
		queued->origin_id = XLogRecGetOrigin(buf->record);
		tx_change_locator(queued) = file;
		queued->data.tp.oldtuple = make_tuple(ctx->reorder, &change.old);
		queued->data.tp.newtuple = make_tuple(ctx->reorder, &change.new);
		queued->data.tp.clear_toast_afterwards = true;
		ReorderBufferQueueChange(ctx->reorder, XLogRecGetXid(buf->record), buf->origptr, queued,
								 false);
	}
	if (inflated != NULL)
		pfree(inflated);
}

/*
 * Leaves out the tables that log nothing, and the partitioned ones that have only such partitions.
 * The catalog reads as it did at the TRUNCATE.
 */
static void
truncate_others(ReorderBufferApplyTruncateCB next, ReorderBuffer *reorder, ReorderBufferTXN *txn,
				int nrelations, Relation relations[], ReorderBufferChange *change)
{
	Relation *others = palloc(sizeof(Relation) * nrelations);
	List *above_silent = NIL;
	List *above_others = NIL;
	int count = 0;

	for (int i = 0; i < nrelations; i++)
	{
		Oid relid = RelationGetRelid(relations[i]);
		List **above = tx_changelog_is_off(relid) ? &above_silent : &above_others;

		if (relations[i]->rd_rel->relispartition &&
			relations[i]->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
			*above = list_concat_unique_oid(*above, get_partition_ancestors(relid));
	}
	for (int i = 0; i < nrelations; i++)
	{
		Oid relid = RelationGetRelid(relations[i]);

		if (list_member_oid(above_silent, relid) ? list_member_oid(above_others, relid) :
												   !tx_changelog_is_off(relid))
			others[count++] = relations[i];
	}
	if (count > 0)
		next(reorder, txn, count, others, change);
	pfree(others);
}

static void
apply_truncate(ReorderBuffer *reorder, ReorderBufferTXN *txn, int nrelations, Relation relations[],
			   ReorderBufferChange *change)
{
	truncate_others(next_apply_truncate, reorder, txn, nrelations, relations, change);
}

static void
stream_truncate(ReorderBuffer *reorder, ReorderBufferTXN *txn, int nrelations, Relation relations[],
				ReorderBufferChange *change)
{
	truncate_others(next_stream_truncate, reorder, txn, nrelations, relations, change);
}

/*
 * The server logs a TRUNCATE whatever the access method.  Our record comes before the server's in
 * the same transaction, so whoever sends that one has been here.
 */
static void
filter_truncates(ReorderBuffer *reorder)
{
	if (reorder->apply_truncate == apply_truncate)
		return;
	next_apply_truncate = reorder->apply_truncate;
	next_stream_truncate = reorder->stream_truncate;
	reorder->apply_truncate = apply_truncate;
	reorder->stream_truncate = stream_truncate;
}

void
tx_decode_record(LogicalDecodingContext *ctx, XLogRecordBuffer *buf)
{
	uint8 type = XLogRecGetInfo(buf->record) & ~XLR_INFO_MASK;
	TransactionId xid = XLogRecGetXid(buf->record);
	TxWalHeader header;
	TxBytes body;

	ReorderBufferProcessXid(ctx->reorder, xid, buf->origptr);
	if (type == TX_WAL_SILENT_TRUNCATE)
		filter_truncates(ctx->reorder);

	/* Even when fast-forwarding, the transaction's snapshot holds back the slot's catalog_xmin. */
	if (type != TX_WAL_CHANGES ||
		SnapBuildCurrentState(ctx->snapshot_builder) < SNAPBUILD_FULL_SNAPSHOT ||
		!SnapBuildProcessChange(ctx->snapshot_builder, xid, buf->origptr) || ctx->fast_forward)
		return;
	body.next = tx_wal_read_body(buf->record, &header);
	body.end = XLogRecGetData(buf->record) + XLogRecGetDataLen(buf->record);
	if (header.database == ctx->slot->data.database &&
		(ctx->callbacks.filter_by_origin_cb == NULL ||
		 !filter_by_origin_cb_wrapper(ctx, XLogRecGetOrigin(buf->record))))
		queue_changes(ctx, buf, &header, body);
}
