/*
 * call.c
 *	  Calls an aggregate's own functions, and is the accumulator for those with no kernel.
 *
 * The functions find their memory, their Aggref and their callbacks through an AggState, so each
 * call has one, with just the fields that AggCheckCallContext() and its fellows read.
 */
#include "postgres.h"

#include "compat.h"

#include "access/htup_details.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "executor/nodeAgg.h"
#include "miscadmin.h"
#include "parser/parse_agg.h"
#include "parser/parse_coerce.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/expandeddatum.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "exec/aggregate/accum.h"
#include "exec/aggregate/call.h"
#include "vector/dense.h"

struct TxAggCall
{
	AggState context;
	AggStatePerTransData about;
	Oid owner;
	NullableDatum initial;
	TxColumnType state_type;
	TxColumnType result_type;
	List *direct_args; /* of ExprState */

	/* NULL for those that the aggregate lacks. */
	FunctionCallInfo transition;
	FunctionCallInfo final;
	FunctionCallInfo combine;
	FunctionCallInfo serialize;
	FunctionCallInfo deserialize;
};

static HeapTuple
find_in_cache(int cache, Oid aggregate)
{
	HeapTuple tuple = SearchSysCache1(cache, ObjectIdGetDatum(aggregate));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", aggregate);
	return tuple;
}

/* array_agg() sends its elements through their type's binary functions, which may be missing. */
static bool
has_polymorphic_argument(Oid function)
{
	Oid *types;
	int count;

	get_func_signature(function, &types, &count);
	for (int i = 0; i < count; i++)
		if (IsPolymorphicType(types[i]))
			return true;
	return false;
}

bool
tx_agg_call_can_merge(const Aggref *aggref)
{
	HeapTuple tuple = find_in_cache(AGGFNOID, aggref->aggfnoid);
	Form_pg_aggregate form = (Form_pg_aggregate) GETSTRUCT(tuple);
	bool can = aggref->aggkind == AGGKIND_NORMAL && OidIsValid(form->aggcombinefn);

	if (aggref->aggtranstype == INTERNALOID)
		can &= OidIsValid(form->aggserialfn) && OidIsValid(form->aggdeserialfn) &&
			   !has_polymorphic_argument(aggref->aggfnoid);
	ReleaseSysCache(tuple);
	return can;
}

Oid
tx_agg_call_exported_type(const Aggref *aggref)
{
	return aggref->aggtranstype == INTERNALOID ? BYTEAOID : aggref->aggtranstype;
}

/* `expr` tells a polymorphic function its types. */
static FunctionCallInfo
prepare(TxAggCall *call, Oid function, Expr *expr, Oid collation)
{
	int nargs = list_length(castNode(FuncExpr, expr)->args);
	FunctionCallInfo fcinfo = palloc0(SizeForFunctionCallInfo(nargs));
	FmgrInfo *flinfo = palloc(sizeof(FmgrInfo));
	AclResult allowed = tx_function_aclcheck(function, call->owner, ACL_EXECUTE);

	if (allowed != ACLCHECK_OK)
		aclcheck_error(allowed, OBJECT_FUNCTION, get_func_name(function));
	InvokeFunctionExecuteHook(function);
	fmgr_info(function, flinfo);
	fmgr_info_set_expr((Node *) expr, flinfo);
	InitFunctionCallInfoData(*fcinfo, flinfo, nargs, collation, (Node *) &call->context, NULL);
	return fcinfo;
}

static void
prepare_functions(TxAggCall *call, Form_pg_aggregate form)
{
	Aggref *aggref = call->about.aggref;
	Oid types[FUNC_MAX_ARGS];
	int ntypes = get_aggregate_argtypes(aggref, types);
	int ndirect = list_length(aggref->aggdirectargs);
	Oid collation = aggref->inputcollid;
	Expr *expr;

	build_aggregate_transfn_expr(types, ntypes, ndirect, aggref->aggvariadic, aggref->aggtranstype,
								 collation, form->aggtransfn, InvalidOid, &expr, NULL);
	call->transition = prepare(call, form->aggtransfn, expr, collation);
	if (call->transition->flinfo->fn_strict && call->initial.isnull &&
		(ntypes <= ndirect || !IsBinaryCoercible(types[ndirect], aggref->aggtranstype)))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_FUNCTION_DEFINITION),
				 errmsg("aggregate %u needs to have compatible input type and transition type",
						aggref->aggfnoid)));

	if (OidIsValid(form->aggfinalfn))
	{
		build_aggregate_finalfn_expr(types, (form->aggfinalextra ? ntypes : ndirect) + 1,
									 aggref->aggtranstype, aggref->aggtype, collation,
									 form->aggfinalfn, &expr);
		call->final = prepare(call, form->aggfinalfn, expr, collation);
	}
}

/* Only when first needed, since the server checks the right to call these only if it does. */
static void
prepare_merging(TxAggCall *call)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(call));
	Aggref *aggref = call->about.aggref;
	HeapTuple tuple = find_in_cache(AGGFNOID, aggref->aggfnoid);
	Form_pg_aggregate form = (Form_pg_aggregate) GETSTRUCT(tuple);
	Oid type = aggref->aggtranstype;
	Expr *expr;

	build_aggregate_transfn_expr(&type, 1, 0, false, type, aggref->inputcollid, form->aggcombinefn,
								 InvalidOid, &expr, NULL);
	call->combine = prepare(call, form->aggcombinefn, expr, aggref->inputcollid);
	if (type == INTERNALOID)
	{
		build_aggregate_serialfn_expr(form->aggserialfn, &expr);
		call->serialize = prepare(call, form->aggserialfn, expr, InvalidOid);
		build_aggregate_deserialfn_expr(form->aggdeserialfn, &expr);
		call->deserialize = prepare(call, form->aggdeserialfn, expr, InvalidOid);
	}
	ReleaseSysCache(tuple);
	MemoryContextSwitchTo(caller);
}

static NullableDatum
initial_state(HeapTuple aggregate, Oid type)
{
	NullableDatum initial;
	Oid input, ioparam;

	initial.value =
		SysCacheGetAttr(AGGFNOID, aggregate, Anum_pg_aggregate_agginitval, &initial.isnull);
	if (initial.isnull)
		return initial;
	getTypeInputInfo(type, &input, &ioparam);
	initial.value = OidInputFunctionCall(input, TextDatumGetCString(initial.value), ioparam, -1);
	return initial;
}

TxAggCall *
tx_agg_call_create(Aggref *aggref, PlanState *parent, ExprContext *memory)
{
	TxAggCall *call = palloc0(sizeof(TxAggCall));
	HeapTuple tuple = find_in_cache(PROCOID, aggref->aggfnoid);

	call->owner = ((Form_pg_proc) GETSTRUCT(tuple))->proowner;
	ReleaseSysCache(tuple);

	NodeSetTag(&call->context, T_AggState);
	call->context.ss.ps.state = parent->state;
	call->context.curaggcontext = memory;
	call->context.tmpcontext = CreateExprContext(parent->state);
	call->context.curpertrans = &call->about;
	call->about.aggref = aggref;
	call->direct_args = ExecInitExprList(aggref->aggdirectargs, parent);
	get_typlenbyval(aggref->aggtranstype, &call->state_type.typlen, &call->state_type.typbyval);
	get_typlenbyval(aggref->aggtype, &call->result_type.typlen, &call->result_type.typbyval);

	tuple = find_in_cache(AGGFNOID, aggref->aggfnoid);
	call->initial = initial_state(tuple, aggref->aggtranstype);
	prepare_functions(call, (Form_pg_aggregate) GETSTRUCT(tuple));
	ReleaseSysCache(tuple);
	return call;
}

NullableDatum *
tx_agg_call_args(TxAggCall *call, int *nargs)
{
	*nargs = call->transition->nargs - 1;
	return call->transition->args + 1;
}

static bool
is_expanded(const TxAggCall *call, Datum value)
{
	return call->state_type.typlen == -1 && VARATT_IS_EXTERNAL_EXPANDED_RW(DatumGetPointer(value));
}

/* Makes a new value the state's own, and frees the old one. */
static void
replace_value(TxAggCall *call, TxCallState *state, Datum value, bool isnull)
{
	MemoryContext memory = call->context.curaggcontext->ecxt_per_tuple_memory;

	if (!call->state_type.typbyval && (isnull || state->isnull || value != state->value))
	{
		MemoryContext caller = MemoryContextSwitchTo(memory);

		if (!isnull && !(is_expanded(call, value) &&
						 MemoryContextGetParent(DatumGetEOHP(value)->eoh_context) == memory))
			value = datumCopy(value, false, call->state_type.typlen);
		MemoryContextSwitchTo(caller);
		if (!state->isnull && is_expanded(call, state->value))
			DeleteExpandedObject(state->value);
		else if (!state->isnull)
			pfree(DatumGetPointer(state->value));
	}
	state->value = isnull ? 0 : value;
	state->isnull = isnull;
	state->has_value = true;
}

static inline void
start_state(TxAggCall *call, TxCallState *state)
{
	if (likely(state->started))
		return;
	*state = (TxCallState){.isnull = true, .started = true};
	if (!call->initial.isnull)
		replace_value(call, state, call->initial.value, false);
}

static inline bool
has_null(FunctionCallInfo fcinfo, int first)
{
	for (int i = first; i < fcinfo->nargs; i++)
		if (fcinfo->args[i].isnull)
			return true;
	return false;
}

/* Calls the transition or the combine function, whose other arguments are set. */
static void
advance(TxAggCall *call, FunctionCallInfo fcinfo, TxCallState *state)
{
	MemoryContext caller;
	Datum value;

	CHECK_FOR_INTERRUPTS();
	start_state(call, state);
	if (fcinfo->flinfo->fn_strict && (state->isnull || has_null(fcinfo, 1)))
	{
		if (!state->has_value && !has_null(fcinfo, 1))
			replace_value(call, state, fcinfo->args[1].value, false);
		return;
	}
	caller = MemoryContextSwitchTo(call->context.tmpcontext->ecxt_per_tuple_memory);
	fcinfo->args[0] = (NullableDatum){state->value, state->isnull};
	fcinfo->isnull = false;
	value = FunctionCallInvoke(fcinfo);
	MemoryContextSwitchTo(caller);
	replace_value(call, state, value, fcinfo->isnull);
	ResetExprContext(call->context.tmpcontext);
}

void
tx_agg_call_advance(TxAggCall *call, TxCallState *state)
{
	advance(call, call->transition, state);
}

/* Passes a value through a function, if there is one, in memory that lasts until the next call. */
static NullableDatum
convert(TxAggCall *call, FunctionCallInfo fcinfo, NullableDatum value)
{
	MemoryContext caller;

	if (fcinfo == NULL)
		return value;
	fcinfo->args[0] = value;
	if (fcinfo->flinfo->fn_strict && has_null(fcinfo, 0))
		return (NullableDatum){0, true};
	caller = MemoryContextSwitchTo(call->context.tmpcontext->ecxt_per_tuple_memory);
	fcinfo->isnull = false;
	value.value = FunctionCallInvoke(fcinfo);
	value.isnull = fcinfo->isnull;
	MemoryContextSwitchTo(caller);
	return value;
}

static Datum
convert_state(TxAggCall *call, FunctionCallInfo fcinfo, TxCallState *state, TxColumnType type,
			  bool *isnull)
{
	NullableDatum value;

	CHECK_FOR_INTERRUPTS();
	start_state(call, state);
	value.value = MakeExpandedObjectReadOnly(state->value, state->isnull, call->state_type.typlen);
	value.isnull = state->isnull;
	value = convert(call, fcinfo, value);
	*isnull = value.isnull;
	value.value = value.isnull ? 0 : tx_vector_entry(value.value, type.typlen, type.typbyval);
	ResetExprContext(call->context.tmpcontext);
	return value.value;
}

Datum
tx_agg_call_finish(TxAggCall *call, TxCallState *state, bool *isnull)
{
	for (int i = 1; call->final != NULL && i < call->final->nargs; i++)
	{
		NullableDatum *arg = &call->final->args[i];

		*arg = (NullableDatum){0, true};
		if (i <= list_length(call->direct_args))
			arg->value = ExecEvalExprSwitchContext(list_nth(call->direct_args, i - 1),
												   call->context.tmpcontext, &arg->isnull);
	}
	return convert_state(call, call->final, state, call->result_type, isnull);
}

static void
call_start(TxAccumulator *acc, PlanState *parent)
{
	acc->private = tx_agg_call_create(acc->aggref, parent, acc->memory);
}

static void
call_add(TxAccumulator *acc, TxGroupIds *groups, const TxVector *const *args)
{
	TxAggCall *call = acc->private;
	TxCallState *states = acc->states;
	int nargs;
	NullableDatum *row = tx_agg_call_args(call, &nargs);

	for (int i = 0; i < groups->count; i++)
	{
		for (int a = 0; a < nargs; a++)
		{
			row[a].isnull = tx_vector_isnull(args[a], i);
			row[a].value = row[a].isnull ? 0 : tx_vector_datum(args[a], i);
		}
		advance(call, call->transition, &states[tx_group_of(groups, i)]);
	}
}

static const TxVector *
call_result(TxAccumulator *acc, const uint32 *groups, int count)
{
	TxVector *vector = tx_vector_create(count);

	for (int i = 0; i < count; i++)
	{
		bool isnull;

		vector->values[i] =
			tx_agg_call_finish(acc->private, tx_accumulator_state(acc, groups[i]), &isnull);
		if (isnull)
			tx_vector_set_null(vector, i);
	}
	return vector;
}

static const TxVector *
call_export(TxAccumulator *acc, const uint32 *groups, int count)
{
	TxAggCall *call = acc->private;
	TxVector *vector = tx_vector_create(count);

	if (call->combine == NULL)
		prepare_merging(call);
	for (int i = 0; i < count; i++)
	{
		bool isnull;

		vector->values[i] = convert_state(
			call, call->serialize, tx_accumulator_state(acc, groups[i]), acc->exported, &isnull);
		if (isnull)
			tx_vector_set_null(vector, i);
	}
	return vector;
}

static void
call_merge(TxAccumulator *acc, TxGroupIds *groups, const TxVector *exported)
{
	TxAggCall *call = acc->private;

	if (call->combine == NULL)
		prepare_merging(call);
	for (int i = 0; i < groups->count; i++)
	{
		bool isnull = tx_vector_isnull(exported, i);
		NullableDatum other = {isnull ? 0 : tx_vector_datum(exported, i), isnull};

		/*
		 * Given two NULLs, some combine functions return a null pointer that is not marked NULL.
		 * The server never serializes a combined state, but a spill does.
		 */
		if (isnull && call->deserialize != NULL)
			continue;
		call->combine->args[1] = convert(call, call->deserialize, other);
		advance(call, call->combine, tx_accumulator_state(acc, tx_group_of(groups, i)));
	}
}

const TxAccumulatorKind tx_call_kind = {.size = sizeof(TxCallState),
										.start = call_start,
										.add = call_add,
										.result = call_result,
										.export = call_export,
										.merge = call_merge};
