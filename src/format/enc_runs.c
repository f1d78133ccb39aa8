/*
 * enc_runs.c
 *	  Runs of equal integers: their number, a stream of where each ends, and one of their values.
 */
#include "postgres.h"

#include "format/encoding.h"
#include "format/simd.h"

/* Shorter runs decode more slowly than they are worth. */
#define MIN_AVERAGE_RUN 4

#define RUN_STEP 16

static TX_KERNEL int
count_runs(const int64 *values, int count)
{
	int64 nruns = 1;

	for (int i = 1; i < count; i++)
		nruns += values[i] != values[i - 1];
	return (int) nruns;
}

static bool
runs_encode(const TxValues *values, size_t budget, StringInfo out)
{
	int64 ends[TX_GROUP_ROWS / MIN_AVERAGE_RUN];
	int64 run_values[TX_GROUP_ROWS / MIN_AVERAGE_RUN];
	int nruns = 0;

	if (count_runs(values->integers, values->count) > values->count / MIN_AVERAGE_RUN)
		return false;
	for (int i = 1; i <= values->count; i++)
		if (i == values->count || values->integers[i] != values->integers[i - 1])
		{
			ends[nruns] = i;
			run_values[nruns++] = values->integers[i - 1];
		}
	tx_put_varint(out, nruns);
	tx_encode_integers(ends, nruns, TX_ENCODING_RUNS, out);
	tx_encode_integers(run_values, nruns, TX_ENCODING_RUNS, out);
	return true;
}

/* A step may write past its run, so that most runs take just one and no branch is mispredicted. */
static TX_KERNEL void
expand_runs(const int64 *ends, const int64 *run_values, int nruns, Datum *restrict out)
{
	typedef int64 Step __attribute__((vector_size(4 * sizeof(int64)), aligned(1), may_alias));
	int64 last_step = ends[nruns - 1] - RUN_STEP;
	int64 next = 0;
	int run = 0;

	for (; ends[run] <= last_step; next = ends[run++])
	{
		Step value = run_values[run] + (Step){0};

		do
		{
#pragma GCC unroll 4
			for (int i = 0; i < RUN_STEP; i += 4)
				*(Step *) &out[next + i] = value;
		} while ((next += RUN_STEP) < ends[run]);
	}
	for (; run < nruns; run++)
		for (; next < ends[run]; next++)
			out[next] = run_values[run];
}

static int
find_run(const int64 *ends, int nruns, int index)
{
	int low = 0;
	int high = nruns - 1;

	while (low < high)
	{
		int middle = (low + high) / 2;

		if (ends[middle] <= index)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Returns how many there are, or zero if they are malformed. */
static int
read_runs(TxBytes *in, int count, int64 *ends, int64 *run_values)
{
	int nruns;

	if (!tx_take_count(in, count, &nruns) ||
		!tx_decode_all_integers(in, nruns, TX_ENCODING_RUNS, ends) ||
		!tx_decode_all_integers(in, nruns, TX_ENCODING_RUNS, run_values) ||
		ends[nruns - 1] != count)
		return 0;
	for (int run = 0; run < nruns; run++)
		if (ends[run] <= (run > 0 ? ends[run - 1] : 0))
			return 0;
	return nruns;
}

static bool
runs_decode(TxBytes *in, const TxRequest *request, TxVector *out)
{
	int64 ends[TX_GROUP_ROWS];
	int64 run_values[TX_GROUP_ROWS];
	int nruns = read_runs(in, request->count, ends, run_values);

	if (nruns == 0)
		return false;
	if (request->picks == NULL)
		expand_runs(ends, run_values, nruns, out->values);
	else
		for (int i = 0; i < request->nwanted; i++)
			out->values[i] = run_values[find_run(ends, nruns, request->picks[i])];
	return true;
}

static bool
runs_seek(TxBytes *in, int count, int64 value, TxRange *range)
{
	int64 ends[TX_GROUP_ROWS];
	int64 run_values[TX_GROUP_ROWS];
	int nruns = read_runs(in, count, ends, run_values);
	TxRange whole = *range;
	TxRange runs;

	if (nruns == 0)
		return false;
	runs = (TxRange){find_run(ends, nruns, whole.first), find_run(ends, nruns, whole.end - 1) + 1};
	tx_seek_in_array(run_values, value, &runs);
	range->first = Min(Max(runs.first > 0 ? ends[runs.first - 1] : 0, whole.first), whole.end);
	range->end = Min(Max(runs.end > 0 ? ends[runs.end - 1] : 0, whole.first), whole.end);
	return true;
}

const TxCodec tx_runs_codec = {"runs",		TX_KINDS_BY_VALUE, 1,
							   runs_encode, runs_decode,	   .seek = runs_seek};
