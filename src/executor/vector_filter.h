/*
 * vector_filter.h
 *	  Predicates (predicate.h) under AND and OR, applied to row groups and to slices.
 */
#ifndef TX_VECTOR_FILTER_H
#define TX_VECTOR_FILTER_H

#include "nodes/execnodes.h"

#include "merge/reader.h"

typedef struct TxVectorFilter TxVectorFilter;

/* Operands' values go in `context`; reset the filter whenever that is reset. */
extern TxVectorFilter *tx_vector_filter_create(List *clauses, const TxSchema *schema,
											   PlanState *parent, MemoryContext context);
extern void tx_vector_filter_reset(TxVectorFilter *filter);

/* For TxReadSpec.skip_group, with the filter as the argument. */
extern bool tx_vector_filter_skips_group(void *filter, TxFileReader *file, int group);

/*
 * Narrows the slice to the rows that pass, and returns false if none does.  Its list of rows lasts
 * until the next call.
 */
extern bool tx_vector_filter_apply(TxVectorFilter *filter, TxSlice *slice);

#endif
