/*
 * node.c
 *	  Runs the vector join.
 *
 * The planner makes parts so small that the inner rows nearly always fit.  When they do not, they
 * are taken in several loads, and the outer rows are read again for each, in the same order.
 */
#include "postgres.h"

#include "compat.h"

#include "commands/explain.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/ruleutils.h"

#include "exec/join/node.h"
#include "exec/operator.h"
#include "expr/privilege.h"
#include "vector/dense.h"

typedef struct JoinNode
{
	TxOperator op;
	TxJoinSpec spec;
	TxIntake *outer;
	TxIntake *inner;
	TxJoinTable *table;

	int loads; /* so far */
	int most_loads;
	bool last_load;

	/* With several loads: by their ordinals, the outer rows that have found a match. */
	uint8 *matched;
	Size matched_bytes;
	uint64 ordinal;

	/* For each current outer row, the inner row to pair it with next. */
	uint32 *partners;
	uint16 *wanted; /* positions of those that yield output */
	int nwanted;
	int next_wanted;

	/* The current batch of output. */
	MemoryContext batch_context;
	int count;
	uint16 outer_positions[TX_GROUP_ROWS];
	uint32 inner_rows[TX_GROUP_ROWS];
	bool one_to_one; /* it has each outer row once */
	TxFrame frame;
} JoinNode;

static Node *create_state(CustomScan *plan);
static const TxVector *batch_column(TxFrame *frame, int column);

static const CustomScanMethods plan_methods = {"TxHashJoin", create_state};

void
tx_join_node_register(void)
{
	RegisterCustomScanMethods(&plan_methods);
}

void
tx_join_node_describe(CustomScan *plan, const TxJoinSpec *spec)
{
	const TxJoinKeys *keys = &spec->inner_keys;

	plan->methods = &plan_methods;
	plan->custom_private = list_make4(makeInteger(spec->type), spec->outer_keys, spec->outputs,
									  list_make3(keys->columns, keys->exprs, keys->operators));
}

static Node *
join_condition(TxOperator *op)
{
	return (Node *) llast_node(TargetEntry, ((CustomScan *) op->css.ss.ps.plan)->custom_scan_tlist)
		->expr;
}

static void
begin_join(TxOperator *op, int eflags)
{
	JoinNode *node = (JoinNode *) op;
	List *kept = NIL;
	ListCell *lc;

	tx_check_calls(join_condition(op));
	if (eflags & EXEC_FLAG_EXPLAIN_ONLY)
		return;

	foreach(lc, node->spec.outputs)
		if (lfirst_int(lc) < 0)
			kept = list_append_unique_int(kept, -1 - lfirst_int(lc));
	node->outer = tx_intake_create(linitial(op->css.custom_ps));
	node->inner = tx_intake_create(lsecond(op->css.custom_ps));
	node->table =
		tx_join_table_create(node->inner, &node->spec.inner_keys, kept, get_hash_memory_limit());
	node->batch_context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable join batch", ALLOCSET_DEFAULT_SIZES);
	tx_frame_init(&node->frame, list_length(node->spec.outputs), batch_column, node);
}

/* False if there is no more to do. */
static bool
next_load(JoinNode *node)
{
	JoinType type = node->spec.type;

	if (node->last_load)
		return false;
	if (node->loads > 0)
		tx_intake_rescan(node->outer, NULL);
	node->last_load = tx_join_table_fill(node->table);
	node->loads++;
	node->most_loads = Max(node->most_loads, node->loads);
	node->ordinal = 0;
	return node->table->nrows > 0 || type == JOIN_LEFT || type == JOIN_ANTI;
}

/* Notes whether an outer row has a match in this load; returns whether it had in an earlier one. */
static bool
note_match(JoinNode *node, uint64 ordinal, bool found)
{
	Size byte = ordinal / BITS_PER_BYTE;
	uint8 bit = 1 << ordinal % BITS_PER_BYTE;
	bool before;

	if (byte >= node->matched_bytes)
	{
		node->matched_bytes = 2 * byte + 1024;
		node->matched = tx_agg_resize(node->op.css.ss.ps.state->es_query_cxt, node->matched,
									  node->matched_bytes);
	}
	if (node->loads == 1 && bit == 1)
		node->matched[byte] = 0;
	before = (node->matched[byte] & bit) != 0;
	node->matched[byte] |= found ? bit : 0;
	return before;
}

static void
probe(JoinNode *node)
{
	MemoryContext caller = MemoryContextSwitchTo(node->outer->scratch);
	JoinType type = node->spec.type;
	int count = node->outer->current.count;
	bool several = (node->loads > 1 || !node->last_load) && type != JOIN_INNER;
	bool unmatched = node->last_load && (type == JOIN_LEFT || type == JOIN_ANTI);
	const uint32 *partners = node->partners = tx_join_table_probe(
		node->table, tx_intake_columns(node->outer, node->spec.outer_keys), count);
	uint16 *wanted = node->wanted = palloc(count * sizeof(uint16));
	int nwanted = 0;

	for (int i = 0; i < count; i++)
	{
		bool found = partners[i] != TX_NO_ROW;
		bool before = several && note_match(node, node->ordinal + i, found);
		bool pairs = (type != JOIN_ANTI) & !(type == JOIN_SEMI && before);

		wanted[nwanted] = i;
		nwanted += (found & pairs) | (!found & unmatched & !before);
	}
	node->ordinal += count;
	node->nwanted = nwanted;
	node->next_wanted = 0;
	MemoryContextSwitchTo(caller);
}

static void
pair_rows(JoinNode *node)
{
	bool chained = !node->table->unique && node->spec.type != JOIN_SEMI;
	int next = node->next_wanted;
	int count = 0;

	for (; next < node->nwanted && count < TX_GROUP_ROWS; count++)
	{
		int position = node->outer_positions[count] = node->wanted[next];
		uint32 row = node->inner_rows[count] = node->partners[position];

		if (!chained || row == TX_NO_ROW ||
			(node->partners[position] = node->table->next[row]) == TX_NO_ROW)
			next++;
	}
	node->one_to_one = !chained && count == node->outer->current.count;
	node->next_wanted = next;
	node->count = count;
}

static bool
next_batch(JoinNode *node)
{
	MemoryContextReset(node->batch_context);
	while (node->next_wanted == node->nwanted)
	{
		if (node->loads > 0 && tx_intake_next(node->outer, TX_GROUP_ROWS))
			probe(node);
		else if (!next_load(node))
			return false;
	}
	CHECK_FOR_INTERRUPTS();
	pair_rows(node);
	return true;
}

static const TxVector *
batch_column(TxFrame *frame, int column)
{
	JoinNode *node = frame->owner;
	MemoryContext caller = MemoryContextSwitchTo(node->batch_context);
	int source = list_nth_int(node->spec.outputs, column);
	const TxVector *vector;

	if (source < 0)
		vector = tx_join_table_column(node->table, -1 - source, node->inner_rows, node->count);
	else
	{
		vector = tx_intake_column(node->outer, source);
		if (!node->one_to_one)
			vector = tx_vector_take(vector, node->outer_positions, node->count);
	}
	MemoryContextSwitchTo(caller);
	return vector;
}

static TxFrame *
next_frame(TxOperator *op)
{
	JoinNode *node = (JoinNode *) op;

	if (!next_batch(node))
		return NULL;
	tx_frame_fill(&node->frame, node->count, 0, NULL);
	return &node->frame;
}

static void
rescan_join(TxOperator *op)
{
	JoinNode *node = (JoinNode *) op;

	tx_intake_rescan(node->outer, op->css.ss.ps.chgParam);
	tx_intake_rescan(node->inner, op->css.ss.ps.chgParam);
	node->loads = node->nwanted = node->next_wanted = node->count = 0;
	node->last_load = false;
}

static void
explain_join(TxOperator *op, List *ancestors, ExplainState *es)
{
	static const char *const names[] = {
		[JOIN_INNER] = "Inner", [JOIN_LEFT] = "Left", [JOIN_SEMI] = "Semi", [JOIN_ANTI] = "Anti"};
	JoinNode *node = (JoinNode *) op;
	List *context = set_deparse_context_plan(es->deparse_cxt, op->css.ss.ps.plan, ancestors);
	Node *condition = join_condition(op);

	ExplainPropertyText("Join Type", names[node->spec.type], es);
	ExplainPropertyText("Hash Cond", deparse_expression(condition, context, true, false), es);
	if (es->analyze && node->most_loads > 0)
	{
		ExplainPropertyInteger("Hash Batches", NULL, node->most_loads, es);
		ExplainPropertyInteger("Memory Usage", "kB", (node->table->peak_bytes + 1023) / 1024, es);
	}
}

static const TxOperatorMethods join_methods = {.size = sizeof(JoinNode),
											   .begin = begin_join,
											   .next = next_frame,
											   .rescan = rescan_join,
											   .explain = explain_join};

static Node *
create_state(CustomScan *plan)
{
	JoinNode *node = (JoinNode *) tx_operator_create(plan, &join_methods);
	List *private = plan->custom_private;
	List *keys = lfourth(private);

	node->spec = (TxJoinSpec){intVal(linitial(private)),
							  lsecond(private),
							  {linitial(keys), lsecond(keys), lthird(keys)},
							  lthird(private)};
	return (Node *) node;
}
