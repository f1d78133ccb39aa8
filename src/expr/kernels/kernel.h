/*
 * kernel.h
 *	  Kernels stand in for the server's strict functions, on whole vectors.
 *
 * A kernel gives exactly what the function would, or leaves a row to the function: on overflow, on
 * input that would be an error, on anything that is rare or hard.  It may also give way for all
 * rows at once.  So a kernel raises no error of its own.
 */
#ifndef TX_KERNEL_H
#define TX_KERNEL_H

#include "utils/fmgroids.h"

#include "compat.h"
#include "vector/dense.h"

typedef struct TxKernelCall
{
	const struct TxKernel *kernel;
	int nargs;
	int count; /* of rows */
	Oid collation;

	/* Dense, without NULLs, and no dictionaries.  A constant has one row; some argument has all. */
	const TxVector **args;

	/* The rows that are left to the function, ascending. */
	uint16 *deferred;
	int ndeferred;

	/* The kernel's own.  Whenever a parameter may have changed, this is freed and set to NULL. */
	void *state;
	MemoryContext context;
} TxKernelCall;

/* No row makes the function raise an error, unless the constants or the collation do for any. */
#define TX_SAFE 0x01

/* It is cheap, returns no NULL, and may as well be given the zeros that lie under NULLs. */
#define TX_LIGHT 0x02

/* It stands for a cast from text, or to text, by way of this input or output function. */
#define TX_CAST 0x04

/* It serves only calls in which this argument, counted from zero, reads no column. */
#define TX_CONSTANT(argument) (0x100 << (argument))

/* This argument may be copied into each result; so if it is constant, it must be a short literal.
 */
#define TX_GROWS(argument) (0x1000 << (argument))

typedef struct TxKernel
{
	Oid function;

	/*
	 * Allocates in the current memory context, and returns NULL to give way.  A function without
	 * one is listed to say that its results are not much longer than its arguments.
	 */
	const TxVector *(*apply)(TxKernelCall *call);
	int flags;

	/* These tell `apply` which of its functions this is. */
	int action;
	int64 detail;
} TxKernel;

/* Each list ends with an entry that has no function. */
extern const TxKernel tx_integer_kernels[];
extern const TxKernel tx_float_kernels[];
extern const TxKernel tx_numeric_kernels[];
extern const TxKernel tx_time_kernels[];
extern const TxKernel tx_string_kernels[];
extern const TxKernel tx_like_kernels[];
extern const TxKernel tx_regex_kernels[];
extern const TxKernel tx_jsonb_kernels[];

/* NULL if the function has none. */
extern const TxKernel *tx_kernel_find(Oid function);

static inline int
tx_arg_row(const TxVector *arg, int row)
{
	return arg->nrows > 1 ? row : 0;
}

/* Not for a decimal. */
static inline Datum
tx_arg(const TxKernelCall *call, int number, int row)
{
	return call->args[number]->values[tx_arg_row(call->args[number], row)];
}

/* Returns what the row's entry of the result must be meanwhile. */
static inline Datum
tx_defer(TxKernelCall *call, int row)
{
	Assert(call->ndeferred == 0 || call->deferred[call->ndeferred - 1] < row);
	call->deferred[call->ndeferred++] = row;
	return 0;
}

/* A comparison's action is the set of outcomes for which it holds. */
typedef enum TxAction
{
	TX_LESS = 1,
	TX_EQUAL = 2,
	TX_GREATER = 4,
	TX_ADD = 8,
	TX_SUBTRACT,
	TX_MULTIPLY,
	TX_DIVIDE,
	TX_MODULO,
	TX_NEGATE,
	TX_ABSOLUTE,
	TX_SIGN,
	TX_ROUND,
	TX_TRUNCATE,
	TX_FLOOR,
	TX_CEILING,
	TX_OTHER_ACTIONS /* a file's own start here */
} TxAction;

#define TX_OUTCOME(a, b) (TX_EQUAL << ((a) > (b)) >> ((a) < (b)))

/* clang-format off */
#define TX_COMPARISONS(prefix, suffix, apply, flags, detail) \
	{prefix##LT##suffix, apply, flags, TX_LESS, detail}, \
	{prefix##LE##suffix, apply, flags, TX_LESS | TX_EQUAL, detail}, \
	{prefix##EQ##suffix, apply, flags, TX_EQUAL, detail}, \
	{prefix##NE##suffix, apply, flags, TX_LESS | TX_GREATER, detail}, \
	{prefix##GT##suffix, apply, flags, TX_GREATER, detail}, \
	{prefix##GE##suffix, apply, flags, TX_GREATER | TX_EQUAL, detail}

/* Runs the statement with a and b set to each row i of two vectors, of which one may be constant. */
#define TX_EACH_PAIR(type, left, right, ...) \
	do { \
		const type *as = (const type *) (left)->values; \
		const type *bs = (const type *) (right)->values; \
		const int na = (left)->nrows, nb = (right)->nrows; \
		const type a0 = as[0], b0 = bs[0]; \
		if (na < nb) \
			for (int i = 0; i < nb; i++) { const type a = a0, b = bs[i]; __VA_ARGS__; } \
		else if (nb < na) \
			for (int i = 0; i < na; i++) { const type a = as[i], b = b0; __VA_ARGS__; } \
		else \
			for (int i = 0; i < na; i++) { const type a = as[i], b = bs[i]; __VA_ARGS__; } \
	} while (0)
/* clang-format on */

/* On vectors of int64s, for the types that are kept as such.  The second is NULL on overflow. */
extern TxVector *tx_compare_words(int outcomes, const TxVector *left, const TxVector *right);
extern TxVector *tx_calculate_words(TxAction action, const TxVector *left, const TxVector *right);

/* An operator on dense vectors of numerics, which may have NULLs.  NULL if it gives way for any
 * row. */
extern const TxVector *tx_calculate_numerics(Oid function, const TxVector *left,
											 const TxVector *right);

/* Every value lies in -result - 1 .. result, which is below the next power of two. */
extern int64 tx_magnitude(const TxVector *words);

#endif
