/*
 * compat/ddl.h
 *	  Differences between PostgreSQL versions that DDL meets.
 */
#ifndef TX_COMPAT_DDL_H
#define TX_COMPAT_DDL_H

#include "catalog/pg_attribute.h"

/* Whether a partitioned table has an access method of its own, which new partitions take. */
#define TX_PARENTS_HAVE_ACCESS_METHODS (PG_VERSION_NUM >= 170000)

#if PG_VERSION_NUM >= 180000
typedef const char *const TxOptionNamespace;
#else
typedef char *TxOptionNamespace;
#endif

#ifndef ATTRIBUTE_GENERATED_VIRTUAL
#define ATTRIBUTE_GENERATED_VIRTUAL 'v'
#endif

#endif
