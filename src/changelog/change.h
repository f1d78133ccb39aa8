/*
 * change.h
 *	  Changes of rows as bytes, which make up the body of a TX_WAL_CHANGES record.
 */
#ifndef TX_CHANGELOG_CHANGE_H
#define TX_CHANGELOG_CHANGE_H

#include "access/htup_details.h"

#include "format/bytes.h"

/* Stored in WAL. */
typedef enum TxChangeKind
{
	TX_CHANGE_INSERT = 0,
	TX_CHANGE_UPDATE = 1,
	TX_CHANGE_DELETE = 2
} TxChangeKind;

/* A heap tuple without the fields that tell of its visibility and place. */
typedef struct TxTupleImage
{
	const char *data;
	int size; /* zero if there is no tuple */
} TxTupleImage;

#define TX_TUPLE_IMAGE_START offsetof(HeapTupleHeaderData, t_infomask2)

typedef struct TxLoggedChange
{
	TxChangeKind kind;
	TxTupleImage old; /* the replica identity, where a heap table would give it */
	TxTupleImage new;
} TxLoggedChange;

/* One WAL record holds 1,020 MB, and so does a change that decoding spills. */
#define TX_MAX_CHANGE_BYTES (1000 * 1024 * 1024)

/* Either tuple may be NULL. */
extern void tx_change_put(StringInfo changes, TxChangeKind kind, HeapTuple old, HeapTuple new);

/* Compresses the changes in place if that pays, and returns the byte that goes before them. */
extern uint8 tx_changes_pack(StringInfo changes);

/*
 * These raise XX001 for malformed bytes.  The first sets `changes` from a record's body, and
 * returns memory for the caller to free afterwards, or NULL.
 */
extern char *tx_changes_unpack(TxBytes body, TxBytes *changes);
extern bool tx_change_take(TxBytes *changes, TxLoggedChange *change);

#endif
