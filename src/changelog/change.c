/*
 * change.c
 *	  Writes and parses the changes in a WAL record.
 */
#include "postgres.h"

#include "changelog/change.h"
#include "format/chunk.h"

#define PLAIN 0
#define COMPRESSED 1

/* Below this, setting zstd to work costs more than the WAL that it saves. */
#define MIN_BYTES_TO_COMPRESS 2048
#define COMPRESSION_LEVEL 1

static void
put_tuple(StringInfo changes, HeapTuple tuple)
{
	int size = tuple != NULL ? (int) (tuple->t_len - TX_TUPLE_IMAGE_START) : 0;

	tx_put_varint(changes, size);
	if (tuple != NULL)
		appendBinaryStringInfo(changes, (const char *) tuple->t_data + TX_TUPLE_IMAGE_START, size);
}

void
tx_change_put(StringInfo changes, TxChangeKind kind, HeapTuple old, HeapTuple new)
{
	Assert((new == NULL) == (kind == TX_CHANGE_DELETE));
	Assert(old == NULL || kind != TX_CHANGE_INSERT);
	tx_put_byte(changes, kind);
	put_tuple(changes, old);
	put_tuple(changes, new);
}

uint8
tx_changes_pack(StringInfo changes)
{
	return changes->len >= MIN_BYTES_TO_COMPRESS && tx_compress_whole(changes, COMPRESSION_LEVEL) ?
			   COMPRESSED :
			   PLAIN;
}

static void
require(bool holds)
{
	if (unlikely(!holds))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("malformed changes in a txtable WAL record"));
}

char *
tx_changes_unpack(TxBytes body, TxBytes *changes)
{
	int packing = PLAIN;
	size_t size = 0;
	char *inflated;

	require(tx_take_byte(&body, COMPRESSED, &packing));
	*changes = body;
	if (packing == PLAIN)
		return NULL;
	require(tx_chunk_inflated_size(body.next, body.end - body.next, &size));
	inflated = palloc(size);
	require(tx_chunk_inflate(body.next, body.end - body.next, inflated, size));
	*changes = (TxBytes){inflated, inflated + size};
	return inflated;
}

static void
take_tuple(TxBytes *changes, TxTupleImage *image)
{
	HeapTupleHeaderData header;
	uint64 size = 0;
	int natts;

	require(tx_take_varint(changes, &size) && size <= TX_MAX_CHANGE_BYTES);
	*image = (TxTupleImage){tx_take_bytes(changes, size), (int) size};
	if (image->size == 0)
		return;
	require(image->data != NULL && TX_TUPLE_IMAGE_START + image->size >= SizeofHeapTupleHeader);
	memcpy(&header.t_infomask2, image->data, SizeofHeapTupleHeader - TX_TUPLE_IMAGE_START);
	natts = HeapTupleHeaderGetNatts(&header);
	require(natts <= MaxTupleAttributeNumber && (header.t_infomask & HEAP_HASEXTERNAL) == 0 &&
			header.t_hoff == MAXALIGN(SizeofHeapTupleHeader +
									  (header.t_infomask & HEAP_HASNULL ? BITMAPLEN(natts) : 0)) &&
			header.t_hoff <= TX_TUPLE_IMAGE_START + image->size);
}

bool
tx_change_take(TxBytes *changes, TxLoggedChange *change)
{
	int kind = TX_CHANGE_INSERT;

	if (changes->next == changes->end)
		return false;
	require(tx_take_byte(changes, TX_CHANGE_DELETE, &kind));
	change->kind = (TxChangeKind) kind;
	take_tuple(changes, &change->old);
	take_tuple(changes, &change->new);
	require((change->new.size == 0) == (kind == TX_CHANGE_DELETE) &&
			(change->old.size == 0 || kind != TX_CHANGE_INSERT));
	return true;
}
