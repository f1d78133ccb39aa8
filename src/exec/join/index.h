/*
 * index.h
 *	  Finds the rows of a join's table by a word: their one integer key, or the hash of their keys.
 *
 * Rows are numbered from one, and those with the same word form a chain.
 *
 * A *direct* index has a bit for each integer in the keys' range, and counts the bits before a key
 * to find its chain.  It is exact, a miss reads only the bitmap, and keys that come in order are
 * found in order.  A *hashed* index is a table of open slots, each with a chain's first row and 32
 * more bits of its hash; so a chain nearly always has just one key, but the caller must compare.
 *
 * An index holds no pointers, and several processes may fill one at once.
 */
#ifndef TX_JOIN_INDEX_H
#define TX_JOIN_INDEX_H

#define TX_NO_ROW 0
#define TX_MAX_JOIN_ROWS (1 << 30)

typedef struct TxJoinIndex
{
	uint32 nrows;
	bool direct;
	bool shared;
	uint32 *next;	  /* by row */
	bool *has_chains; /* of more than one row */

	int64 min;
	uint64 span;
	uint64 *bits;  /* with a clear one after the range */
	uint32 *ranks; /* for each word of `bits`, how many are set before it */
	uint32 *heads; /* by rank */

	uint32 nslots;
	uint64 *slots;
} TxJoinIndex;

/* These describe an index, and return how many bytes it needs. */
extern Size tx_index_plan_direct(TxJoinIndex *index, uint32 nrows, int64 min, int64 max);
extern Size tx_index_plan_hashed(TxJoinIndex *index, uint32 nrows, uint32 most_chains);

extern void tx_index_place(TxJoinIndex *index, char *memory, bool shared);

/*
 * These fill an index, and each must be complete before the next starts.  Only a direct one needs
 * the two in the middle.  Rows flagged in `skip`, which may be NULL, are left out.
 */
extern void tx_index_clear(TxJoinIndex *index);
extern void tx_index_announce(TxJoinIndex *index, const uint64 *words, const bool *skip, int count);
extern void tx_index_rank(TxJoinIndex *index);
extern void tx_index_link(TxJoinIndex *index, const uint64 *words, const bool *skip, int count,
						  uint32 first_row);

/* Lists the positions (rising) of the words that have a chain, and each one's first row. */
extern int tx_index_find(const TxJoinIndex *index, const uint64 *words, const bool *skip, int count,
						 uint16 *positions, uint32 *rows);

#endif
