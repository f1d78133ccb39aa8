/*
 * findings.h
 *	  The rows of txtable.check_conversion, for the files that make them.
 */
#ifndef TX_FINDINGS_H
#define TX_FINDINGS_H

#include "catalog/pg_index.h"
#include "nodes/execnodes.h"

typedef enum TxSeverity
{
	TX_STOPS,	/* the conversion would fail */
	TX_HARMS,	/* statements could then fail, or do something else */
	TX_CHANGES, /* worth knowing */
} TxSeverity;

/* `object` is a description, as "index i"; it and `advice` may be NULL. */
extern void tx_add_finding(ReturnSetInfo *result, Relation rel, TxSeverity severity,
						   const char *object, const char *finding, const char *advice);

/* NULL if it has been dropped. */
extern const char *tx_describe_object(Oid catalog, Oid object, int column);

/*
 * sequence_lag.c: finds the sequences that will give a key column values which it has already.
 * `only_own`: those of the partitioned tables above have been compared.
 */
extern void tx_find_lagging_sequences(ReturnSetInfo *result, Relation rel, Form_pg_index key,
									  bool only_own);

#endif
