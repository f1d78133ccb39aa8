/*
 * crc.c
 *	  CRC-32C in three interleaved stripes.
 *
 * x86's instruction takes three cycles but can start one each cycle, so the server's single chain
 * runs at a third of the possible speed.  A CRC is linear: that of a stripe is carried past the
 * next one by multiplying it with a power of x.
 */
#include "postgres.h"

#include "port/pg_crc32c.h"

#include "format/bytes.h"
#include "format/crc.h"

#if defined(__x86_64__) && defined(__GNUC__)
#include <nmmintrin.h>
#include <wmmintrin.h>

#define STRIPE 256
#define ROUND (3 * STRIPE)

/* x^(8n - 33) modulo the polynomial, reflected, for n of one stripe and of two. */
#define PAST_ONE_STRIPE 0xB9E02B86
#define PAST_TWO_STRIPES 0xDD7E3B0C

#define WITH_CRC_INSTRUCTIONS __attribute__((target("sse4.2,pclmul")))

static inline WITH_CRC_INSTRUCTIONS uint64
carry(uint64 crc, uint32 power)
{
	__m128i product = _mm_clmulepi64_si128(_mm_cvtsi64_si128(crc), _mm_cvtsi64_si128(power), 0);

	return _mm_crc32_u64(0, _mm_cvtsi128_si64(product));
}

static WITH_CRC_INSTRUCTIONS uint32
add_rounds(uint32 crc, const char *data, size_t nrounds)
{
	for (; nrounds > 0; nrounds--, data += ROUND)
	{
		uint64 first = crc;
		uint64 second = 0;
		uint64 third = 0;

#pragma GCC unroll 4
		for (int i = 0; i < STRIPE; i += sizeof(uint64))
		{
			first = _mm_crc32_u64(first, tx_load64(data + i));
			second = _mm_crc32_u64(second, tx_load64(data + STRIPE + i));
			third = _mm_crc32_u64(third, tx_load64(data + 2 * STRIPE + i));
		}
		crc = carry(first, PAST_TWO_STRIPES) ^ carry(second, PAST_ONE_STRIPE) ^ third;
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
