/*
 * scope.h
 *	  Finds what the names in a query tree refer to, before the planner has seen it.
 */
#ifndef TX_SUBQUERY_SCOPE_H
#define TX_SUBQUERY_SCOPE_H

#include "nodes/parsenodes.h"

/* A query, and those around it. */
typedef struct TxScope
{
	Query *query;
	const struct TxScope *parent;
} TxScope;

extern const TxScope *tx_scope_up(const TxScope *scope, int levels);
extern TxScope *tx_scope_within(const TxScope *parent, Query *query);

/* The CTE that an entry of the scope's query reads. */
extern CommonTableExpr *tx_cte_of(const RangeTblEntry *rte, const TxScope *scope);

/* The entries, at any depth, that read a CTE of this query's own WITH. */
extern List *tx_cte_readers(Query *query);

/* The SELECT behind an entry that is a subquery or a CTE without recursion; otherwise NULL. */
extern const TxScope *tx_scope_of_entry(const RangeTblEntry *rte, const TxScope *scope);

/*
 * The expression that a Var stands for, with `*scope` moved to where that is written.  NULL for a
 * column of a table, a function or a set operation, with `*scope` moved to the Var's level.
 */
extern Expr *tx_var_definition(const Var *var, const TxScope **scope);

/* The query levels whose columns a node uses.  Level 0 of a Query is its own. */
extern Bitmapset *tx_levels_used(Node *node);

/* Whether a node uses columns of this level or of any further out. */
extern bool tx_reaches_level(Node *node, int level);

/* Whether it has a subquery outside aggregates.  One that is run once counts only if `or_once`. */
extern bool tx_has_subplan(Node *node, bool or_once);

/* The range table indexes in a join tree, those of joins included. */
extern Bitmapset *tx_tree_entries(Node *tree);

/* The conditions that a qual ANDs together, however they are nested. */
extern List *tx_conjuncts(Node *qual);

/* The reverse of that: NULL for none. */
extern Node *tx_conjunction(List *conditions);

/* CASE WHEN condition THEN value END */
extern Node *tx_only_if(Node *condition, Node *value);

/* Adds a subquery to a query's range table, and returns its index. */
extern int tx_add_subquery(Query *query, Query *subquery);

/* SELECT every column FROM (subquery), to stand where the subquery stood. */
extern Query *tx_wrap_query(Query *subquery);

/* The column of a subquery that yields an expression, which is added if need be. */
extern TargetEntry *tx_output_column(Query *query, Expr *expr);

#endif
