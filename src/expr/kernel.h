/*
 * kernel.h
 *	  Kernels stand in for the server's functions, on whole vectors.
 *
 * A kernel gives exactly what the function would for each row, or gives way: on overflow, on input
 * that would be an error, on a form of vector or a collation that it does not know.  The server's
 * function then runs on each row, and yields the result or its own error.  So a kernel raises none,
 * and makes no value much larger than its arguments.
 */
#ifndef TX_KERNEL_H
#define TX_KERNEL_H

#include "nodes/pg_list.h"

#include "format/vector.h"

typedef struct TxKernelCall
{
	const struct TxKernel *kernel;
	const TxVector **args; /* dense */
	int count;			   /* of rows */
	List *arg_exprs;	   /* one with no Var has the same value in every row */
	Oid collation;

	/* The kernel's own.  Whenever a parameter may have changed, this is freed and set to NULL. */
	void *state;
	MemoryContext context;
} TxKernelCall;

typedef struct TxKernel
{
	Oid function;

	/* Allocates in the current memory context, and sees to NULLs itself.  NULL if it gives way. */
	const TxVector *(*apply)(TxKernelCall *call);

	/* These tell `apply` which of its functions this is. */
	int operand;
	int action;
	int64 limit;
} TxKernel;

/* Each list ends with an entry that has no function. */
extern const TxKernel tx_number_kernels[];

/* NULL if the function has none. */
extern const TxKernel *tx_kernel_find(Oid function);

#endif
