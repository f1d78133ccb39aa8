/*
 * scan.h
 *	  What scans need that differs between PostgreSQL versions.
 */
#ifndef TX_COMPAT_SCAN_H
#define TX_COMPAT_SCAN_H

#include "commands/explain.h"

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#define tx_pending_count(rel, name) ((rel)->pgstat_info->counts.name)
#define tx_expression_pathkey(root, expr, opno, relids)                                            \
	build_expression_pathkey(root, expr, opno, relids, false)
#else
#define tx_pending_count(rel, name) ((rel)->pgstat_info->t_counts.t_##name)
#define tx_expression_pathkey(root, expr, opno, relids)                                            \
	build_expression_pathkey(root, expr, NULL, opno, relids, false)
#endif

#if PG_VERSION_NUM >= 170000
#define tx_estimate_array_length(root, array) estimate_array_length(root, array)
#define tx_set_statistics_target(stats, attribute, target) ((stats)->attstattarget = (target))
#else
#define tx_estimate_array_length(root, array) estimate_array_length(array)
#define tx_set_statistics_target(stats, attribute, target)                                         \
	((stats)->attr =                                                                               \
		 memcpy(palloc(ATTRIBUTE_FIXED_PART_SIZE), attribute, ATTRIBUTE_FIXED_PART_SIZE),          \
	 (stats)->attr->attstattarget = (target))
#endif

#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#define tx_row_compare_strategy(expr) ((int) (expr)->cmptype)
#define tx_collation_is_c(collation) (pg_newlocale_from_collation(collation)->collate_is_c)
#else
#define tx_row_compare_strategy(expr) ((int) (expr)->rctype)
#define tx_collation_is_c(collation) lc_collate_is_c(collation)
#endif

#endif
