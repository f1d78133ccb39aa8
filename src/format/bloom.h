/*
 * bloom.h
 *	  Bloom filters over 64-bit hashes, wrong about one absent hash in a hundred.
 */
#ifndef TX_BLOOM_H
#define TX_BLOOM_H

#include "lib/stringinfo.h"

#define TX_BLOOM_BLOCK 32

/* Appends a filter: at least one block. */
extern void tx_bloom_write(const uint64 *hashes, int count, StringInfo out);

/* Removes repeats among at most TX_GROUP_ROWS hashes, and returns how many are left. */
extern int tx_bloom_distinct(uint64 *hashes, int count);

extern bool tx_bloom_may_have(const char *filter, size_t size, uint64 hash);

#endif
