/*
 * join_path.c
 *	  Chooses a hash join's sides and inputs, and who builds its table.
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/pathnode.h"

#include "exec/join/node.h"
#include "planner/bucket_path.h"
#include "planner/join_bucket.h"
#include "planner/join_path.h"

/* A join that costs less in some other way is left alone, which saves planning time too. */
#define TRIFLING_COST TX_NANOSECONDS(30000)

typedef struct Offer
{
	PlannerInfo *root;
	const TxJoinQuery *query;
	TxJoinEstimate estimate;

	/* A side of a semijoin whose keys have been made distinct, which stands for its relation. */
	Path *distinct;
} Offer;

typedef enum Reader
{
	READ_WHOLE,
	READ_WHOLE_IN_WORKER,
	READ_SHARE
} Reader;

static Path *
side_path(const Offer *offer, RelOptInfo *rel, PathTarget *target, Reader reader)
{
	Path *path = offer->distinct;

	if (path == NULL || path->parent != rel)
		return reader == READ_WHOLE_IN_WORKER ?
				   tx_worker_input_path(offer->root, rel, target) :
				   tx_input_path(offer->root, rel, target, reader == READ_SHARE);
	path = (Path *) create_projection_path(offer->root, rel, path, target);
	path->total_cost += path->rows * tx_row_cost(target);
	return reader == READ_WHOLE || (reader == READ_WHOLE_IN_WORKER && path->parallel_safe) ? path :
																							 NULL;
}

/* NULL if the build side cannot be read in that way. */
static CustomPath *
join_path(const Offer *offer, Path *probe, bool partial, TxBuildMode mode)
{
	const TxJoinQuery *query = offer->query;
	Reader reader = !partial				? READ_WHOLE :
					mode == TX_BUILD_SHARED ? READ_SHARE :
											  READ_WHOLE_IN_WORKER;
	TxJoinChoice choice = {query, mode, probe,
						   side_path(offer, query->build, query->build_target, reader)};

	return choice.build != NULL ?
			   tx_costed_join_path(offer->root, &choice, &offer->estimate, partial) :
			   NULL;
}

static void
add_partial_join(const Offer *offer, Path *probe)
{
	/* Whether a build row has a match is known only to all processes together. */
	bool must_share = tx_join_rules[offer->query->type].build != TX_SIDE_PLAIN;
	CustomPath *best = must_share ? NULL : join_path(offer, probe, true, TX_BUILD_PRIVATE);
	CustomPath *shared = NULL;

	if (enable_parallel_hash && (shared = join_path(offer, probe, true, TX_BUILD_SHARED)) == NULL)
		shared = join_path(offer, probe, true, TX_BUILD_SHARED_ONCE);
	if (best == NULL ||
		(shared != NULL && compare_path_costs(&shared->path, &best->path, TOTAL_COST) < 0))
		best = shared;
	if (best != NULL && best->path.parallel_safe)
		tx_add_partial_operator_path(offer->root, best);
}

static double
side_rows(const Offer *offer, const RelOptInfo *rel)
{
	return offer->distinct != NULL && offer->distinct->parent == rel ? offer->distinct->rows :
																	   rel->rows;
}

static void
offer_join(PlannerInfo *root, const TxJoinQuery *query, Path *distinct)
{
	Offer offer = {root, query, .distinct = distinct};
	CustomPath *path;
	Path *probe;

	/* With no key it tests every pair, as a nested loop does. */
	if (query == NULL || !(query->keys != NIL ? enable_hashjoin : enable_nestloop) ||
		!tx_join_can_be_planned(root, query) ||
		(probe = side_path(&offer, query->probe, query->probe_target, READ_WHOLE)) == NULL)
		return;
	tx_estimate_join(root, query, clamp_row_est(side_rows(&offer, query->probe)),
					 clamp_row_est(side_rows(&offer, query->build)), &offer.estimate);
	if ((path = join_path(&offer, probe, false, TX_BUILD_PRIVATE)) == NULL)
		return;
	tx_add_operator_path(root, path);

	if (query->rel->consider_parallel &&
		(probe = side_path(&offer, query->probe, query->probe_target, READ_SHARE)) != NULL)
		add_partial_join(&offer, probe);
	if (tx_enable_bucket_local && distinct == NULL && query->keys != NIL)
		tx_add_bucket_local_joins(root, query, &offer.estimate);
}

/*
 * A semijoin's right side is made distinct only where that allows an order of joins that a semijoin
 * does not: before all relations of its left side have been joined.
 */
static void
offer_distinct_join(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer, RelOptInfo *inner,
					bool of_inner, JoinPathExtraData *extra)
{
	RelOptInfo *right = of_inner ? inner : outer;
	Path *distinct;

	if (bms_is_subset(extra->sjinfo->min_lefthand, (of_inner ? outer : inner)->relids) ||
		IS_OTHER_REL(rel))
		return;
	distinct = (Path *) create_unique_path(root, right, right->cheapest_total_path, extra->sjinfo);
	if (distinct != NULL && distinct->param_info == NULL)
		offer_join(root, tx_join_query(root, rel, outer, inner, TX_JOIN_INNER, extra->restrictlist),
				   distinct);
}

static bool
is_worth_offering(PlannerInfo *root, RelOptInfo *rel, JoinType type)
{
	Path *cheapest = rel->pathlist != NIL ? linitial(rel->pathlist) : NULL;

	/* A full join that the server cannot make is an error, whatever the settings and the tables. */
	if (cheapest == NULL ?
			type == JOIN_FULL :
			cheapest->param_info == NULL && cheapest->total_cost < TRIFLING_COST && enable_nestloop)
		return false;
	return tx_enable_vector_agg && bms_is_empty(rel->lateral_relids) &&
		   tx_rel_reads_txtable(root, rel);
}

void
tx_add_join_paths(PlannerInfo *root, RelOptInfo *rel, RelOptInfo *outer, RelOptInfo *inner,
				  JoinType type, JoinPathExtraData *extra)
{
	static const TxJoinType types[] = {
		[JOIN_INNER] = TX_JOIN_INNER, [JOIN_LEFT] = TX_JOIN_LEFT, [JOIN_FULL] = TX_JOIN_FULL,
		[JOIN_RIGHT] = TX_JOIN_RIGHT, [JOIN_SEMI] = TX_JOIN_SEMI, [JOIN_ANTI] = TX_JOIN_ANTI};
	List *clauses = extra->restrictlist;

	if (!is_worth_offering(root, rel, type))
		return;
	if (type == JOIN_UNIQUE_INNER || type == JOIN_UNIQUE_OUTER)
		offer_distinct_join(root, rel, outer, inner, type == JOIN_UNIQUE_INNER, extra);
	else if (type < lengthof(types))
		offer_join(root, tx_join_query(root, rel, outer, inner, types[type], clauses), NULL);

	/* Not every version of the server asks for these two the other way round. */
	if (type == JOIN_SEMI || type == JOIN_ANTI)
		offer_join(root,
				   tx_join_query(root, rel, inner, outer,
								 type == JOIN_SEMI ? TX_JOIN_RIGHT_SEMI : TX_JOIN_RIGHT_ANTI,
								 clauses),
				   NULL);
}

void
tx_join_path_init(void)
{
	RegisterCustomScanMethods(&tx_join_methods);
}
