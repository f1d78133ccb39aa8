/*
 * gather.h
 *	  Makes one vector of rows that lie in several.
 */
#ifndef TX_GATHER_H
#define TX_GATHER_H

#include "format/column.h"

/* Row rows[i] of the vector belongs at places[i]. */
typedef struct TxGatherPart
{
	const TxVector *vector; /* NULL stands for `otherwise` */
	int count;
	const uint16 *rows;
	const uint16 *places;
	Datum otherwise; /* NULL, in a column that is passed by reference */
} TxGatherPart;

/*
 * The parts' places are 0 .. nrows - 1, each once.  The result is in the current memory context,
 * and may point into the parts' vectors.
 */
extern const TxVector *tx_gather(const TxGatherPart *parts, int nparts, int nrows, bool byval);

/* Whether the part has the very values that this vector has at its places. */
extern bool tx_gather_changes_nothing(const TxGatherPart *part, const TxVector *vector,
									  const TxColumnType *type);

#endif
