/*
 * row_security.h
 *	  Row security for rows that do not come from a scan.
 */
#ifndef TX_ROW_SECURITY_H
#define TX_ROW_SECURITY_H

#include "utils/relcache.h"

typedef struct TxPolicy TxPolicy;

/* The table's SELECT policies for the current user; NULL if row security does not apply. */
extern TxPolicy *tx_policy_prepare(Relation rel);

/*
 * The row is a value of the table's row type, and is stored in `member`: the table or a partition.
 * Subqueries use the active snapshot.
 */
extern bool tx_policy_allows(TxPolicy *policy, Datum row, Oid member);

#endif
