/*
 * maint.h
 *	  Differences between PostgreSQL versions that maintenance and the SQL functions meet.
 */
#ifndef TX_COMPAT_MAINT_H
#define TX_COMPAT_MAINT_H

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#ifndef tx_owns_relation
#if PG_VERSION_NUM >= 160000
#define tx_owns_relation(relid, role) object_ownercheck(RelationRelationId, relid, role)
#else
#define tx_owns_relation(relid, role) pg_class_ownercheck(relid, role)
#endif
#endif

#ifndef tx_has_maintain_privilege
#if PG_VERSION_NUM >= 170000
#define tx_has_maintain_privilege(relid, role)                                                     \
	(pg_class_aclcheck(relid, role, ACL_MAINTAIN) == ACLCHECK_OK)
#else
#define tx_has_maintain_privilege(relid, role) false
#endif
#endif

#if PG_VERSION_NUM >= 180000
#define tx_vac_update_relstats(rel, pages, tuples, xid, multi)                                     \
	vac_update_relstats(rel, pages, tuples, 0, 0, (rel)->rd_rel->relhasindex, xid, multi, NULL,    \
						NULL, false)
#define tx_pgstat_report_vacuum(relid, live, started)                                              \
	pgstat_report_vacuum(relid, false, live, 0, started)
#else
#define tx_vac_update_relstats(rel, pages, tuples, xid, multi)                                     \
	vac_update_relstats(rel, pages, tuples, 0, (rel)->rd_rel->relhasindex, xid, multi, NULL, NULL, \
						false)
#define tx_pgstat_report_vacuum(relid, live, started)                                              \
	((void) (started), pgstat_report_vacuum(relid, false, live, 0))
#endif

#if PG_VERSION_NUM >= 160000
#define tx_relation_file_was_replaced(rel)                                                         \
	((rel)->rd_firstRelfilelocatorSubid != InvalidSubTransactionId)
#else
#define tx_relation_file_was_replaced(rel)                                                         \
	((rel)->rd_firstRelfilenodeSubid != InvalidSubTransactionId)
#endif

#if PG_VERSION_NUM >= 160000
#define tx_pgstat_live_tuples(entry) ((entry)->live_tuples)
#else
#define tx_pgstat_live_tuples(entry) ((entry)->n_live_tuples)
#endif

#endif
