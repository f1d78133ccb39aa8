/*
 * decode.c
 *	  Queues changes in the reorder buffer, just as the server's heap_decode() does.
 */
#include "postgres.h"

#include "replication/reorderbuffer.h"
#include "replication/snapbuild.h"

#include "changelog/change.h"
#include "changelog/decode.h"
#include "changelog/silence.h"
#include "compat.h"
#include "storage/wal.h"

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
	TxLoggedChange change;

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

void
tx_decode_record(LogicalDecodingContext *ctx, XLogRecordBuffer *buf)
{
	uint8 type = XLogRecGetInfo(buf->record) & ~XLR_INFO_MASK;
	TransactionId xid = XLogRecGetXid(buf->record);
	TxWalHeader header;
	TxBytes body;

	ReorderBufferProcessXid(ctx->reorder, xid, buf->origptr);
	if (type == TX_WAL_SILENCE)
		tx_filter_silent_changes(ctx->reorder);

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
