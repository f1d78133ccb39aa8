/*
 * kernel.c
 *	  The registry of kernels, by the OID of the function that they stand in for.
 */
#include "postgres.h"

#include "access/transam.h"

#include "expr/kernel.h"

static const TxKernel *const families[] = {tx_number_kernels};

const TxKernel *
tx_kernel_find(Oid function)
{
	for (size_t i = 0; i < lengthof(families) && function < FirstGenbkiObjectId; i++)
		for (const TxKernel *kernel = families[i]; OidIsValid(kernel->function); kernel++)
			if (kernel->function == function)
				return kernel;
	return NULL;
}
