/*
 * history.h
 *	  Differences between PostgreSQL versions that the history functions meet.
 */
#ifndef TX_COMPAT_HISTORY_H
#define TX_COMPAT_HISTORY_H

#include "nodes/pathnodes.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteHandler.h"
#include "utils/datetime.h"
#include "utils/guc.h"
#include "utils/rel.h"

/* Makes a new relation entry of the query need SELECT; tx_rte_selected_columns() says on what. */
static inline void
tx_rte_require_select(Query *query, RangeTblEntry *rte)
{
#if PG_VERSION_NUM >= 160000
	addRTEPermissionInfo(&query->rteperminfos, rte)->requiredPerms = ACL_SELECT;
#else
	rte->requiredPerms = ACL_SELECT;
#endif
}

static inline Bitmapset **
tx_rte_selected_columns(Query *query, RangeTblEntry *rte)
{
#if PG_VERSION_NUM >= 160000
	return &getRTEPermissionInfo(query->rteperminfos, rte)->selectedCols;
#else
	return &rte->selectedCols;
#endif
}

/* From 17 on, the planner folds NULL tests on NOT NULL columns. */
static inline void
tx_forget_not_null(RelOptInfo *rel)
{
#if PG_VERSION_NUM >= 170000
	rel->notnullattnums = NULL;
#endif
}

/* The expression of a virtual generated column, or NULL for any other column. */
static inline Expr *
tx_virtual_column_expression(Relation rel, AttrNumber attno)
{
#if PG_VERSION_NUM >= 180000
	if (TupleDescAttr(RelationGetDescr(rel), attno - 1)->attgenerated ==
		ATTRIBUTE_GENERATED_VIRTUAL)
		return (Expr *) build_generation_expression(rel, attno);
#endif
	return NULL;
}

static inline int
tx_decode_datetime(char **fields, int *types, int nfields, int *kind, struct pg_tm *tm,
				   fsec_t *fsec, int *zone)
{
#if PG_VERSION_NUM >= 160000
	DateTimeErrorExtra extra;

	return DecodeDateTime(fields, types, nfields, kind, tm, fsec, zone, &extra);
#else
	return DecodeDateTime(fields, types, nfields, kind, tm, fsec, zone);
#endif
}

/* Memory that a setting's check hook hands to the server. */
#if PG_VERSION_NUM >= 160000
#define tx_guc_malloc(size) guc_malloc(LOG, size)
#define tx_guc_free(pointer) guc_free(pointer)
#else
#define tx_guc_malloc(size) malloc(size)
#define tx_guc_free(pointer) free(pointer)
#endif

#endif
