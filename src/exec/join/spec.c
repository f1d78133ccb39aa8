/*
 * spec.c
 *	  Keeps a join's description in lists that the server can copy and send to workers.
 */
#include "postgres.h"

#include "exec/join/spec.h"

const TxJoinRules tx_join_rules[] = {
	[TX_JOIN_INNER] = {"Inner", true, TX_SIDE_PLAIN, TX_SIDE_PLAIN},
	[TX_JOIN_LEFT] = {"Left", true, TX_SIDE_PRESERVED, TX_SIDE_PLAIN},
	[TX_JOIN_RIGHT] = {"Right", true, TX_SIDE_PLAIN, TX_SIDE_PRESERVED},
	[TX_JOIN_FULL] = {"Full", true, TX_SIDE_PRESERVED, TX_SIDE_PRESERVED},
	[TX_JOIN_SEMI] = {"Semi", true, TX_SIDE_ONCE, TX_SIDE_PLAIN},
	[TX_JOIN_ANTI] = {"Anti", false, TX_SIDE_PRESERVED, TX_SIDE_PLAIN},
	[TX_JOIN_RIGHT_SEMI] = {"Right Semi", true, TX_SIDE_PLAIN, TX_SIDE_ONCE},
	[TX_JOIN_RIGHT_ANTI] = {"Right Anti", false, TX_SIDE_PLAIN, TX_SIDE_PRESERVED},
};

void
tx_join_spec_store(const TxJoinSpec *spec, CustomScan *plan)
{
	plan->custom_exprs = list_make3(spec->key_clauses, spec->match_clauses, spec->output_clauses);
	plan->custom_private = list_make1(list_make3_int(spec->type, spec->mode, spec->probe_width));
	for (const TxJoinKey *key = spec->keys; key < spec->keys + spec->nkeys; key++)
		plan->custom_private =
			lappend(plan->custom_private,
					list_make2(list_make3_int(key->probe_column, key->build_column, key->nulls),
							   list_make2_oid(key->equality, key->collation)));
}

void
tx_join_spec_load(TxJoinSpec *spec, const CustomScan *plan)
{
	List *head = linitial(plan->custom_private);

	*spec = (TxJoinSpec){.type = linitial_int(head),
						 .mode = lsecond_int(head),
						 .probe_width = lthird_int(head),
						 .nkeys = list_length(plan->custom_private) - 1,
						 .key_clauses = linitial(plan->custom_exprs),
						 .match_clauses = lsecond(plan->custom_exprs),
						 .output_clauses = lthird(plan->custom_exprs)};
	spec->keys = palloc(spec->nkeys * sizeof(TxJoinKey));
	for (int k = 0; k < spec->nkeys; k++)
	{
		List *numbers = linitial(list_nth(plan->custom_private, k + 1));
		List *oids = lsecond(list_nth(plan->custom_private, k + 1));

		spec->keys[k] = (TxJoinKey){linitial_int(numbers), lsecond_int(numbers), linitial_oid(oids),
									lsecond_oid(oids), lthird_int(numbers)};
	}
}
