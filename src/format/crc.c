/*
 * crc.c
 *	  CRC-32C in interleaved stripes.
 *
 * x86's instruction takes three cycles but can start up to three each cycle, so the server's
 * single chain runs at a fraction of the possible speed.  A CRC is linear: that of a stripe is
 * carried past the later ones by multiplying it with a power of x.
 */
#include "postgres.h"

#include "port/pg_crc32c.h"

#include "format/bytes.h"
#include "format/crc.h"

#if defined(__x86_64__) && defined(__GNUC__)
#include <nmmintrin.h>
#include <wmmintrin.h>

#define NSTRIPES 8
#define STRIPE 96
#define ROUND (NSTRIPES * STRIPE)

/* x^(8n - 33) modulo the polynomial, reflected, where n bytes of the round follow the stripe. */
static const uint32 past_later_stripes[NSTRIPES - 1] = {
	0xCEC3662E, 0x271D9844, 0xB3E32C28, 0xD270F1A2, 0xB6DD949B, 0xAB7AFF2A, 0x0715CE53};

static __attribute__((target("sse4.2,pclmul"))) uint32
add_rounds(uint32 crc, const char *data, size_t nrounds)
{
	for (; nrounds > 0; nrounds--, data += ROUND)
	{
		uint64 stripes[NSTRIPES] = {crc};
		__m128i carried = _mm_setzero_si128();

#pragma GCC unroll 12
		for (int i = 0; i < STRIPE; i += sizeof(uint64))
#pragma GCC unroll 8
			for (int j = 0; j < NSTRIPES; j++)
				stripes[j] = _mm_crc32_u64(stripes[j], tx_load64(data + j * STRIPE + i));
#pragma GCC unroll 8
		for (int j = 0; j < NSTRIPES - 1; j++)
			carried ^= _mm_clmulepi64_si128(_mm_cvtsi64_si128(stripes[j]),
											_mm_cvtsi64_si128(past_later_stripes[j]), 0);
		crc = _mm_crc32_u64(0, _mm_cvtsi128_si64(carried)) ^ stripes[NSTRIPES - 1];
	}
	return crc;
}

/* Adds as much of the data as it can, and returns how much that was. */
static size_t
add_quickly(pg_crc32c *crc, const char *data, size_t size)
{
	if (!__builtin_cpu_supports("sse4.2") || !__builtin_cpu_supports("pclmul"))
		return 0;
	*crc = add_rounds(*crc, data, size / ROUND);
	return size - size % ROUND;
}
#else
#define add_quickly(crc, data, size) 0
#endif

uint32
tx_crc(const char *data, size_t size)
{
	pg_crc32c crc;
	size_t done;

	INIT_CRC32C(crc);
	done = add_quickly(&crc, data, size);
	COMP_CRC32C(crc, data + done, size - done);
	FIN_CRC32C(crc);

#ifdef USE_ASSERT_CHECKING
	{
		pg_crc32c expected;

		INIT_CRC32C(expected);
		COMP_CRC32C(expected, data, size);
		FIN_CRC32C(expected);
		Assert(EQ_CRC32C(crc, expected));
	}
#endif
	return crc;
}
