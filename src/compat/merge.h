/*
 * merge.h
 *	  What keys and the merge need that differs between PostgreSQL versions.
 */
#ifndef TX_COMPAT_MERGE_H
#define TX_COMPAT_MERGE_H

#include "utils/pg_locale.h"

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#ifndef tx_collation_is_c
#if PG_VERSION_NUM >= 180000
#define tx_collation_is_c(collation) (pg_newlocale_from_collation(collation)->collate_is_c)
#else
#define tx_collation_is_c(collation) lc_collate_is_c(collation)
#endif
#endif

#endif
