/*
 * survivors.h
 *	  Reads a bucket through survivor maps: a bit for each record that is a live row.
 *
 * Where only files are merged and no record is PARTIAL, the outcome of the merge is such a map.
 * It is built once, and then a scan reads the files one after another and decodes no keys.  The
 * rows come in the same order whether the map was found or built.
 */
#ifndef TX_SURVIVORS_H
#define TX_SURVIVORS_H

#include "merge/reader.h"

typedef struct TxMappedRead TxMappedRead;

/*
 * NULL if maps cannot serve these sources, or are not worth keeping for so few rows.  The list of
 * TxMergeSource must last.  Otherwise these two are as tx_pass_begin() and tx_pass_next().
 */
extern TxMappedRead *tx_mapped_begin(TxView *view, const TxReadSpec *spec, const List *sources);
extern bool tx_mapped_next(TxMappedRead *read, TxSlice *slice);

#endif
