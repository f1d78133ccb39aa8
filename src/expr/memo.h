/*
 * memo.h
 *	  Remembers a slow function's results for recent values, for as long as that pays.
 */
#ifndef TX_MEMO_H
#define TX_MEMO_H

#include "format/vector.h"

/* What one takes, values passed by reference apart. */
#define TX_MEMO_BYTES (96 * 1024)

typedef struct TxMemo TxMemo;

typedef Datum (*TxRowFunction)(void *arg, int row, bool *isnull);

extern TxMemo *tx_memo_create(MemoryContext parent, Oid key_type, Oid result_type);

/*
 * The function's result for each row of a flat, dense vector, in the current memory context.  NULL
 * if values repeat too seldom, so that the caller had better do without.
 */
extern const TxVector *tx_memo_map(TxMemo *memo, const TxVector *keys, TxRowFunction function,
								   void *arg);

extern void tx_memo_clear(TxMemo *memo);

#endif
