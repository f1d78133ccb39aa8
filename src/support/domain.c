/*
 * domain.c
 *	  Prepares and runs a domain's checks.
 *
 * domain_check() takes them from the type cache, where SQL functions have been inlined under the
 * search_path of whoever first used the domain in this session.  That role would so choose the
 * operators that then run as the table's owner.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "support/domain.h"

struct TxDomainChecks
{
	DomainConstraintRef shared; /* the type cache's; it only tells when the constraints change */
	MemoryContext context;		/* of what follows */
	ExprContext *econtext;		/* NULL until `checks` is complete */
	List *checks;				/* of DomainConstraintState */
};

static DomainConstraintState *
prepare_check(HeapTuple tuple, TupleDesc desc)
{
	DomainConstraintState *check = makeNode(DomainConstraintState);
	bool isnull;
	Datum source = heap_getattr(tuple, Anum_pg_constraint_conbin, desc, &isnull);

	Assert(!isnull);
	check->constrainttype = DOM_CONSTRAINT_CHECK;
	check->name = pstrdup(NameStr(((Form_pg_constraint) GETSTRUCT(tuple))->conname));
	check->check_expr = expression_planner(stringToNode(TextDatumGetCString(source)));
	check->check_exprstate = ExecInitExpr(check->check_expr, NULL);
	return check;
}

/* In the server's order: those of the domain that it is based on, and then its own by name. */
static List *
prepare_checks(Oid type)
{
	List *checks;
	ScanKeyData keys[2];
	Relation catalog;
	SysScanDesc scan;
	HeapTuple tuple;

	check_stack_depth();
	if (get_typtype(type) != TYPTYPE_DOMAIN)
		return NIL;
	checks =
		prepare_checks(GetSysCacheOid1(TYPEOID, Anum_pg_type_typbasetype, ObjectIdGetDatum(type)));

	ScanKeyInit(&keys[0], Anum_pg_constraint_conrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(InvalidOid));
	ScanKeyInit(&keys[1], Anum_pg_constraint_contypid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(type));
	catalog = table_open(ConstraintRelationId, AccessShareLock);
	scan = systable_beginscan(catalog, ConstraintRelidTypidNameIndexId, true, NULL, 2, keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		if (((Form_pg_constraint) GETSTRUCT(tuple))->contype == CONSTRAINT_CHECK)
			checks = lappend(checks, prepare_check(tuple, RelationGetDescr(catalog)));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return checks;
}

static void
bring_up_to_date(TxDomainChecks *state, Oid domain)
{
	const DomainConstraintCache *former = state->shared.dcc;
	MemoryContext caller;

	UpdateDomainConstraintRef(&state->shared);
	if (state->econtext != NULL && state->shared.dcc == former)
		return;
	state->econtext = NULL;
	MemoryContextReset(state->context);
	caller = MemoryContextSwitchTo(state->context);
	state->checks = prepare_checks(domain);
	state->econtext = CreateStandaloneExprContext();
	MemoryContextSwitchTo(caller);
}

void
tx_domain_check(Datum value, Oid domain, TxDomainChecks **cache, MemoryContext context)
{
	TxDomainChecks *state = *cache;
	ListCell *cell;

	if (state == NULL)
	{
		state = MemoryContextAllocZero(context, sizeof(TxDomainChecks));
		InitDomainConstraintRef(domain, &state->shared, context, false);
		state->context = AllocSetContextCreate(context, "txtable domain", ALLOCSET_SMALL_SIZES);
		*cache = state;
	}
	bring_up_to_date(state, domain);

	state->econtext->domainValue_datum = value;
	state->econtext->domainValue_isNull = false;
	foreach(cell, state->checks)
	{
		const DomainConstraintState *check = lfirst(cell);

		if (!ExecCheck(check->check_exprstate, state->econtext))
			ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
					errmsg("value for domain %s violates check constraint \"%s\"",
						   format_type_be(domain), check->name),
					errdomainconstraint(domain, check->name));
	}
	ReScanExprContext(state->econtext);
}
