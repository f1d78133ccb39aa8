/*
 * sum_float.c
 *	  Accumulators for sums, means and second moments of floats.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/float.h"
#include "utils/fmgrprotos.h"

#include "exec/aggregate/accum.h"
#include "format/simd.h"
#include "vector/dense.h"

/* No number of floats below this can overflow their sum, or the sum of its squares. */
#define SMALL_FLOAT 1e130

/* States travel as they are. */
static const TxVector *
export_states(TxAccumulator *acc, const uint32 *groups, int count)
{
	TxVector *vector = tx_vector_create(count);

	for (int i = 0; i < count; i++)
		vector->values[i] = PointerGetDatum(tx_accumulator_state(acc, groups[i]));
	return vector;
}

/*
 * The server's avg() also sums squared deviations, and raises an error when they overflow.  So they
 * are summed here too, but only once huge values appear; those of the others would not count.
 */
typedef struct FloatSum
{
	float8 sum;
	int64 count;
	float8 squares;
} FloatSum;

/* Adding to minus zero changes nothing, not even a minus zero. */
static const FloatSum empty_float_sum = {-0.0};

static void
add_float_sum(TxAccumulator *acc, FloatSum *to, const FloatSum *from)
{
	if (acc->kind == &tx_float_mean_kind && to->count > 0 && from->count > 0 && isfinite(to->sum) &&
		isfinite(from->sum))
	{
		float8 n = (float8) to->count;
		float8 m = (float8) from->count;
		float8 deviation = from->sum / m * n - to->sum;

		to->squares += deviation * deviation / (n * (n + m)) * m;
	}
	to->squares += from->squares;
	if (isinf(to->squares))
		float_overflow_error();
	to->sum = float8_pl(to->sum, from->sum);
	to->count += from->count;
}

/* False if some value is finite and huge. */
static TX_KERNEL bool
sum_small_floats(const float8 *values, int count, float8 *result)
{
	float8 lanes[16] = {0};
	int64 huge = 0;
	int i = 0;

	for (; i + 16 <= count; i += 16)
		for (int lane = 0; lane < 16; lane++)
			lanes[lane] += values[i + lane];
	for (; i < count; i++)
		lanes[0] += values[i];
	for (int lane = 1; lane < 16; lane++)
		lanes[0] += lanes[lane];
	*result = lanes[0];

	for (i = 0; i < count; i++)
		huge |= (fabs(values[i]) > SMALL_FLOAT) & (fabs(values[i]) != INFINITY) ? 1 : 0;
	return huge == 0;
}

static const float8 *
as_float8(TxAccumulator *acc, const TxVector *vector)
{
	float8 *values;

	if (acc->input_type == FLOAT8OID)
		return (const float8 *) vector->values;
	values = palloc(vector->nrows * sizeof(float8));
	for (int i = 0; i < vector->nrows; i++)
		values[i] = DatumGetFloat4(vector->values[i]);
	return values;
}

static void
float_add(TxAccumulator *acc, TxGroupIds *groups, const TxVector *const *args)
{
	const TxVector *vector = args[0];
	const float8 *values = as_float8(acc, vector);
	const bool *isnull = vector->isnull;
	FloatSum *sums = acc->states;
	int count = groups->count;
	float8 sum;

	acc->careful |= !sum_small_floats(values, count, &sum);
	if (acc->careful)
	{
		for (int i = 0; i < count; i++)
			if (!tx_vector_isnull(vector, i))
				add_float_sum(acc, &sums[tx_group_of(groups, i)], &(FloatSum){values[i], 1});
	}
	else if (groups->ids == NULL && sum != 0) /* the kernel loses the sign of a zero */
	{
		int nulls = 0;

		for (int i = 0; isnull != NULL && i < count; i++)
			nulls += isnull[i];
		sums[groups->only].sum += sum;
		sums[groups->only].count += count - nulls;
	}
	else
	{
		TxGroupIds rows = *groups;

		for (int i = 0; i < count; i++)
			if (isnull == NULL || !isnull[i])
			{
				FloatSum *state = &sums[tx_group_of(&rows, i)];

				state->sum += values[i];
				state->count++;
			}
	}
}

static void
float_merge(TxAccumulator *acc, TxGroupIds *groups, const TxVector *exported)
{
	for (int i = 0; i < groups->count; i++)
		add_float_sum(acc, tx_accumulator_state(acc, tx_group_of(groups, i)),
					  (const FloatSum *) DatumGetPointer(exported->values[i]));
}

static const TxVector *
float_result(TxAccumulator *acc, const uint32 *groups, int count)
{
	TxVector *vector = tx_vector_create(count);

	for (int i = 0; i < count; i++)
	{
		const FloatSum *sum = tx_accumulator_state(acc, groups[i]);

		if (sum->count == 0)
			tx_vector_set_null(vector, i);
		else if (acc->kind == &tx_float_sum_kind)
			vector->values[i] = Float8GetDatum(sum->sum);
		else /* avg() starts from plus zero */
			vector->values[i] = Float8GetDatum((sum->sum + 0.0) / sum->count);
	}
	return vector;
}

const TxAccumulatorKind tx_float_sum_kind = {.size = sizeof(FloatSum),
											 .empty = &empty_float_sum,
											 .add = float_add,
											 .export = export_states,
											 .merge = float_merge,
											 .result = float_result};

const TxAccumulatorKind tx_float_mean_kind = {.size = sizeof(FloatSum),
											  .empty = &empty_float_sum,
											  .add = float_add,
											  .export = export_states,
											  .merge = float_merge,
											  .result = float_result};

/*
 * The elements of the server's transition array, which are updated by the same recurrence (Youngs
 * and Cramer's).  Whatever is not finite is left to the server's functions.
 */
typedef struct Moments
{
	float8 n;
	float8 x;
	float8 xx;
	float8 y; /* from here on, only for two arguments */
	float8 yy;
	float8 xy;
} Moments;

static inline bool
is_bivariate(const TxAccumulator *acc)
{
	return list_length(acc->args) == 2;
}

static Datum
moments_to_array(const TxAccumulator *acc, const Moments *moments)
{
	Datum elements[sizeof(Moments) / sizeof(float8)];

	memcpy(elements, moments, sizeof(Moments));
	return PointerGetDatum(construct_array(elements, is_bivariate(acc) ? 6 : 3, FLOAT8OID,
										   sizeof(float8), true, TYPALIGN_DOUBLE));
}

static void
array_to_moments(Datum datum, Moments *moments)
{
	ArrayType *array = DatumGetArrayTypeP(datum);

	memcpy(moments, ARR_DATA_PTR(array), ARR_DIMS(array)[0] * sizeof(float8));
}

static pg_noinline void
add_through_server(TxAccumulator *acc, Moments *moments, float8 x, float8 y)
{
	Datum state = moments_to_array(acc, moments);

	if (is_bivariate(acc))
		state = DirectFunctionCall3(float8_regr_accum, state, Float8GetDatum(y), Float8GetDatum(x));
	else
		state = DirectFunctionCall2(float8_accum, state, Float8GetDatum(x));
	array_to_moments(state, moments);
}

static pg_attribute_always_inline void
add_moments(TxAccumulator *acc, Moments *moments, float8 x, float8 y, bool bivariate)
{
	Moments next = *moments;
	float8 pairs = (next.n + 1) * Max(next.n, 1);
	float8 dx;

	/* The first value has no deviation, so any divisor does for it. */
	next.n += 1;
	next.x += x;
	dx = x * next.n - next.x;
	if (bivariate)
	{
		float8 weight = 1.0 / pairs;
		float8 dy;

		next.y += y;
		dy = y * next.n - next.y;
		next.xx += dx * dx * weight;
		next.yy += dy * dy * weight;
		next.xy += dx * dy * weight;
	}
	else
		next.xx += dx * dx / pairs;

	if (unlikely(!isfinite(bivariate ? next.xx + next.yy + next.xy : next.xx)))
		add_through_server(acc, moments, x, y);
	else
		memcpy(moments, &next, bivariate ? sizeof(Moments) : offsetof(Moments, y));
}

static void
moments_add(TxAccumulator *acc, TxGroupIds *groups, const TxVector *const *args)
{
	TxGroupIds rows = *groups;
	Moments *states = acc->states;
	const float8 *first = as_float8(acc, args[0]);

	if (!is_bivariate(acc))
	{
		for (int i = 0; i < rows.count; i++)
			if (!tx_vector_isnull(args[0], i))
				add_moments(acc, &states[tx_group_of(&rows, i)], first[i], 0, false);
		return;
	}

	/* The dependent variable comes first. */
	for (int i = 0; i < rows.count; i++)
		if (!tx_vector_isnull(args[0], i) && !tx_vector_isnull(args[1], i))
			add_moments(acc, &states[tx_group_of(&rows, i)], DatumGetFloat8(args[1]->values[i]),
						first[i], true);
}

static void
moments_merge(TxAccumulator *acc, TxGroupIds *groups, const TxVector *exported)
{
	PGFunction combine = is_bivariate(acc) ? float8_regr_combine : float8_combine;

	for (int i = 0; i < groups->count; i++)
	{
		const Moments *from = (const Moments *) DatumGetPointer(exported->values[i]);
		Moments *to = tx_accumulator_state(acc, tx_group_of(groups, i));

		if (to->n == 0)
			*to = *from;
		else
			array_to_moments(DirectFunctionCall2(combine, moments_to_array(acc, to),
												 moments_to_array(acc, from)),
							 to);
	}
}

static const TxVector *
moments_result(TxAccumulator *acc, const uint32 *groups, int count)
{
	TxVector *vector = tx_vector_create(count);

	for (int i = 0; i < count; i++)
		vector->values[i] = moments_to_array(acc, tx_accumulator_state(acc, groups[i]));
	return vector;
}

const TxAccumulatorKind tx_moments_kind = {.size = sizeof(Moments),
										   .add = moments_add,
										   .export = export_states,
										   .merge = moments_merge,
										   .result = moments_result};
