/*
 * sieves.h
 *	  Lends a filter's predicates on single columns to the merge; see TxSieve.
 */
#ifndef TX_SIEVES_H
#define TX_SIEVES_H

#include "expr/expr.h"

/* A TxSieve for each column that the qual has predicates on.  `scratch` is reset at each use. */
extern List *tx_sieves_of_qual(TxExpr *qual, MemoryContext scratch);

#endif
