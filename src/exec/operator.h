/*
 * operator.h
 *	  The one interface of txtable's plan nodes, and the adapter that makes a CustomScan of it.
 *
 * An operator yields frames of its plan's scan tuple.  The adapter applies the plan's qual and
 * target list, and hands the result up: as frames if an operator reads it (intake.h), and as rows
 * to any other node.  Each operator is a plan node of its own, so EXPLAIN, parameters, privileges
 * and parallel workers stay the server's work.
 */
#ifndef TX_OPERATOR_H
#define TX_OPERATOR_H

#include "access/parallel.h"
#include "commands/explain.h"
#include "nodes/extensible.h"

#include "vector/frame.h"

typedef struct TxOperator TxOperator;
struct TxRuntimeFilter;

/* Any of these may be NULL, but for `begin` and one of `next` and `next_row`. */
typedef struct TxOperatorMethods
{
	Size size; /* of a struct that starts with a TxOperator */

	/* The children, css.custom_ps or an outer plan, have been started; they are ended after `end`.
	 */
	void (*begin)(TxOperator *op, int eflags);

	/* Valid until the next call; NULL at the end.  The caller may narrow its live rows. */
	TxFrame *(*next)(TxOperator *op);
	bool next_applies_qual;

	/* Asked once, before `next` is used to feed an operator; false if rows must do. */
	bool (*agree_to_frames)(TxOperator *op);

	/* Asked before the first frame is, by when the operator may know better.  It needs `next_row`.
	 */
	bool (*insists_on_rows)(TxOperator *op);

	/* For an operator with a better way to make rows: the plan's output, qual and all. */
	TupleTableSlot *(*next_row)(TxOperator *op);

	/* Uses a join's filter on a column of the scan tuple, or passes it on; see filter_route.h. */
	bool (*take_filter)(TxOperator *op, struct TxRuntimeFilter *filter, int column);

	/* It must rescan the children too; css.ss.ps.chgParam says what has changed. */
	void (*rescan)(TxOperator *op);
	void (*end)(TxOperator *op);
	void (*explain)(TxOperator *op, List *ancestors, ExplainState *es);

	/* State that the processes of a parallel plan share, if the node is parallel-aware. */
	Size (*estimate_shared)(TxOperator *op, ParallelContext *context);
	void (*initialize_shared)(TxOperator *op, ParallelContext *context, void *shared);
	void (*reinitialize_shared)(TxOperator *op, ParallelContext *context, void *shared);
	void (*attach_shared)(TxOperator *op, void *shared);
	void (*shut_down)(TxOperator *op);
} TxOperatorMethods;

struct TxOperator
{
	CustomScanState css;
	const TxOperatorMethods *methods;

	/* The adapter's; at most one is set. */
	struct TxFrameOutput *frames;
	struct TxRowOutput *rows;
};

/* The names of all operators' paths and plans begin so. */
static inline bool
tx_is_operator_name(const char *name)
{
	return strncmp(name, "Tx", 2) == 0;
}

/* For a plan's CreateCustomScanState.  The struct is zeroed. */
extern Node *tx_operator_create(CustomScan *plan, const TxOperatorMethods *methods);

/* NULL unless the node is an operator with these methods, or with any if they are NULL. */
extern TxOperator *tx_operator_of(PlanState *node, const TxOperatorMethods *methods);

/*
 * Asks a node that has yet to run to return frames from ExecProcNode(); false if it cannot.  They
 * travel in slots, so that Append, with its pruning and its parallel scheduling, passes them on.
 */
extern bool tx_operator_ask_for_frames(PlanState *node);

/* The frame that a slot carries, with the columns of the node's target list; NULL if it is a row.
 */
extern TxFrame *tx_frame_in_slot(TupleTableSlot *slot);

/* As ExecReScan(), but put off to the next call if a parameter has changed. */
extern void tx_rescan_child(PlanState *child, Bitmapset *changed);

/*
 * Marks a node as if a parameter of its own had changed: it is rescanned before its next row, and
 * its parent drops any rows that it has kept of it.
 */
extern void tx_pretend_change(PlanState *node);

#endif
