/*
 * decode.h
 *	  Hands the changes in txtable's WAL records to logical decoding.
 */
#ifndef TX_CHANGELOG_DECODE_H
#define TX_CHANGELOG_DECODE_H

#include "replication/decode.h"

/* The resource manager's rm_decode. */
extern void tx_decode_record(LogicalDecodingContext *ctx, XLogRecordBuffer *buf);

#endif
