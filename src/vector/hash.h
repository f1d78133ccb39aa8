/*
 * hash.h
 *	  Hashes and compares the keys of groups and joins.
 *
 * Values that an operator holds equal get the same hash, whatever the form of their vectors, in
 * every process of a query.  All 64 bits are good, so partitions and slots may use different ones.
 */
#ifndef TX_VECTOR_HASH_H
#define TX_VECTOR_HASH_H

#include "compat.h"
#include "fmgr.h"

#include "format/vector.h"

typedef enum TxKeyMethod
{
	TX_KEY_WORD,	/* equal if the Datums are */
	TX_KEY_BYTES,	/* a varlena, equal if the contents are */
	TX_KEY_PADDED,	/* the same, but for trailing spaces */
	TX_KEY_FIXED,	/* passed by reference, equal if the bytes are */
	TX_KEY_NUMERIC, /* decimals of one scale are equal if their words are */
	TX_KEY_FUNCTION
} TxKeyMethod;

/* One side of a hashable operator. */
typedef struct TxHashKey
{
	TxKeyMethod method;
	int16 typlen;
	Oid collation;
	FmgrInfo hash;
	FmgrInfo equal;
} TxHashKey;

/* The method is the same for both sides.  Does not check the right to call the operator. */
extern void tx_hash_key_init(TxHashKey *key, Oid equality, Oid collation, bool right_side);

/* For the planner. */
extern TxKeyMethod tx_key_method(Oid equality, Oid collation);

/*
 * Mixes a dense vector into its rows' hashes, which start at zero.  A NULL counts as a value.
 * Leaves garbage in the current memory context.
 */
extern void tx_hash_vector(TxHashKey *key, const TxVector *vector, uint64 *hashes);

/* The same for one row. */
extern uint64 tx_hash_entry(TxHashKey *key, const TxVector *vector, int row, uint64 hash);

extern uint64 tx_hash_bytes(const char *bytes, Size length);

/* For a given `hash`, no two words give the same result. */
static inline uint64
tx_hash_mix(uint64 hash, uint64 word)
{
	word = (word + hash) * UINT64CONST(0x9E3779B97F4A7C15);
	word = (word ^ word >> 32) * UINT64CONST(0xD6E8FEB86659FD93);
	return word ^ word >> 32;
}

extern bool tx_keys_equal_slowly(TxHashKey *key, Datum left, Datum right);

/* The operator's result for two values that are not NULL. */
static inline bool
tx_keys_equal(TxHashKey *key, Datum left, Datum right)
{
	Pointer a = DatumGetPointer(left);
	Pointer b = DatumGetPointer(right);

	if (key->method == TX_KEY_WORD)
		return left == right;
	if (key->method == TX_KEY_BYTES)
		return VARSIZE_ANY_EXHDR(a) == VARSIZE_ANY_EXHDR(b) &&
			   memcmp(VARDATA_ANY(a), VARDATA_ANY(b), VARSIZE_ANY_EXHDR(a)) == 0;
	return tx_keys_equal_slowly(key, left, right);
}

#endif
