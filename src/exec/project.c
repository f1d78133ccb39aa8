/*
 * project.c
 *	  Passes frames on, and leaves the work to the adapter.
 */
#include "postgres.h"

#include "compat.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "utils/ruleutils.h"

#include "exec/filter_route.h"
#include "exec/intake.h"
#include "exec/operator.h"
#include "exec/project.h"

typedef struct Projection
{
	TxOperator op;
	TxIntake *input;
	ExprState *gate;
	bool gate_tested;
	bool gate_open;
} Projection;

static List *
gate_clauses(const TxOperator *op)
{
	return ((CustomScan *) op->css.ss.ps.plan)->custom_exprs;
}

static void
begin_projection(TxOperator *op, int eflags)
{
	Projection *projection = (Projection *) op;
	PlanState *node = &op->css.ss.ps;

	projection->gate = ExecInitQual(gate_clauses(op), node);
	projection->input = tx_intake_create(outerPlanState(node));
}

static TxFrame *
next_frame(TxOperator *op)
{
	Projection *projection = (Projection *) op;

	if (!projection->gate_tested)
		projection->gate_open = ExecQual(projection->gate, op->css.ss.ps.ps_ExprContext);
	projection->gate_tested = true;
	if (!projection->gate_open || !tx_intake_next(projection->input, TX_GROUP_ROWS))
		return NULL;
	return projection->input->current.frame;
}

static bool
take_filter(TxOperator *op, TxRuntimeFilter *filter, int column)
{
	return tx_filter_route(filter, outerPlanState(op), column);
}

static void
rescan_projection(TxOperator *op)
{
	Projection *projection = (Projection *) op;

	projection->gate_tested = false;
	tx_intake_rescan(projection->input, op->css.ss.ps.chgParam);
}

static void
explain_projection(TxOperator *op, List *ancestors, ExplainState *es)
{
	List *context = set_deparse_context_plan(es->deparse_cxt, op->css.ss.ps.plan, ancestors);

	if (gate_clauses(op) != NIL)
		ExplainPropertyText(
			"One-Time Filter",
			deparse_expression((Node *) make_ands_explicit(gate_clauses(op)), context, true, false),
			es);
}

static const TxOperatorMethods projection_methods = {.size = sizeof(Projection),
													 .begin = begin_projection,
													 .next = next_frame,
													 .take_filter = take_filter,
													 .rescan = rescan_projection,
													 .explain = explain_projection};

static Node *
create_state(CustomScan *plan)
{
	return tx_operator_create(plan, &projection_methods);
}

const CustomScanMethods tx_project_methods = {"TxProject", create_state};
