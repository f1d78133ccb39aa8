/*
 * simd.h
 *	  Marks the plain loops that the compiler should vectorize.
 *
 *		static TX_KERNEL void
 *		add(int64 *restrict out, const int64 *restrict in, int count)
 *
 * On x86-64 with glibc a kernel is compiled twice, and the loader picks the AVX2 copy if the
 * processor can run it.  Fused multiply-add is left out, so both copies give the same floats.
 * With -DTX_PORTABLE there is only the plain copy, so that tests can reach it on any machine.
 * A kernel is static and is never inlined; what it calls should be pg_attribute_always_inline.
 */
#ifndef TX_SIMD_H
#define TX_SIMD_H

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && !defined(TX_PORTABLE)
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

/*
 * Replaces 16 bytes by their entries in a table of 16 * nparts, which they are known to lie in.
 * No compiler finds the instruction for this in a plain loop.
 */
static pg_attribute_always_inline void
tx_translate16(const char *table, int nparts, char *bytes)
{
#ifdef __clang__
	for (int i = 0; i < 16; i++)
		bytes[i] = table[(uint8) bytes[i]];
#else
	typedef int8 Bytes __attribute__((vector_size(16), aligned(1), may_alias));
	Bytes indexes = *(const Bytes *) bytes;
	Bytes result = __builtin_shuffle(*(const Bytes *) table, indexes);

#pragma GCC unroll 4
	for (int i = 1; i < nparts; i++)
		result ^= (result ^ __builtin_shuffle(((const Bytes *) table)[i], indexes)) &
				  (indexes >= (int8) (16 * i));
	*(Bytes *) bytes = result;
#endif
}

#endif
