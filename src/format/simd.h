/*
 * simd.h
 *	  Marks the plain loops that the compiler should vectorize.
 *
 *		static TX_KERNEL void
 *		add(int64 *restrict out, const int64 *restrict in, int count)
 *
 * On x86-64 with glibc a kernel is compiled twice, and the loader picks the AVX2 copy if the
 * processor can run it.  Fused multiply-add is left out, so both copies give the same floats.
 * A kernel is static and is never inlined; what it calls should be pg_attribute_always_inline.
 */
#ifndef TX_SIMD_H
#define TX_SIMD_H

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define TX_KERNEL_TARGETS __attribute__((target_clones("avx2", "default")))
#else
#define TX_KERNEL_TARGETS
#endif

/* Clang vectorizes at -O2.  Before GCC 12 this attribute forgets the command line's flags. */
#if defined(__GNUC__) && !defined(__clang__)
#define TX_KERNEL TX_KERNEL_TARGETS __attribute__((optimize("O3", "no-strict-aliasing", "wrapv")))
#else
#define TX_KERNEL TX_KERNEL_TARGETS
#endif

typedef uint8 TxBytes16 __attribute__((vector_size(16), aligned(1), may_alias));

/* table[indexes[i] % 16] for each i.  No compiler finds this instruction in a plain loop. */
static pg_attribute_always_inline TxBytes16
tx_lookup16(TxBytes16 table, TxBytes16 indexes)
{
#ifdef __clang__
	for (int i = 0; i < 16; i++)
		indexes[i] = table[indexes[i] % 16];
	return indexes;
#else
	return __builtin_shuffle(table, indexes);
#endif
}

#endif
