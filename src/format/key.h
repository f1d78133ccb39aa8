/*
 * key.h
 *	  Order, equality and hashes of keys.
 *
 * A key is an array of Datums, one for each key column, none NULL or toasted.  Order and equality
 * are those of the type's default btree class, except that a deterministic collation is replaced
 * by "C", so that a library upgrade cannot unsort a file.
 */
#ifndef TX_KEY_H
#define TX_KEY_H

#include "fmgr.h"
#include "lib/stringinfo.h"

#include "storage/storage.h"

typedef struct TxKeyColumn
{
	AttrNumber attno; /* zero for the hidden row number */
	Oid type;
	Oid collation; /* the column's own */
	int16 typlen;
	bool typbyval;
	bool is_integer; /* its Datums, as files have them, order as int64s */
	bool in_bucket_key;
	bool sql_order;			 /* stored order is ORDER BY's under the column's collation */
	bool hashes_by_platform; /* a "char" without TX_LAYOUT_SIGNED_CHAR_HASH */
	uint8 method;			 /* how to compare and hash; private to key.c */
	Oid sort_collation;
	FmgrInfo compare;
	FmgrInfo hash;
	Oid role; /* as which to call those two; see tx_support_role() */
} TxKeyColumn;

typedef struct TxKeyDesc
{
	int ncolumns; /* at least one */
	int nbuckets;
	bool prefix_is_key;		 /* equal prefixes mean equal keys */
	bool first_is_prefix;	 /* the first column is an integer, and its own prefix */
	bool hashes_by_platform; /* some column does */
	TxKeyColumn *columns;
	MemoryContext scratch; /* takes what the types' own functions leave behind */
} TxKeyDesc;

/* Allocates in the current memory context. */
extern void tx_key_desc_init(TxKeyDesc *desc, const TxLayout *layout, Oid owner);

/* Compares the first ncolumns columns. */
extern int tx_key_compare(const TxKeyDesc *desc, const Datum *a, const Datum *b, int ncolumns);

/* Compares one column's values. */
extern int tx_key_compare_column(const TxKeyDesc *desc, int column, Datum a, Datum b);

/* For a column that is_integer. */
extern int64 tx_key_integer(const TxKeyColumn *column, Datum value);

/* A number that never falls as the key rises, from its first column. */
extern int64 tx_key_prefix(const TxKeyDesc *desc, Datum first);

/*
 * Continues the prefix, which is digit zero: among keys whose earlier digits are equal, a digit
 * never falls as the key rises.
 */
extern int64 tx_key_digit(const TxKeyDesc *desc, const Datum *key, int level);

/* The bytes that count toward TX_MAX_KEY_BYTES. */
extern size_t tx_key_size(const TxKeyDesc *desc, const Datum *key);

/*
 * The hash of the whole key, for Bloom filters, locks and lookups; also its bucket, unless that
 * is NULL.  Both are stored, and so part of the format.
 */
extern uint64 tx_key_hash(const TxKeyDesc *desc, const Datum *key, int *bucket);

/*
 * Whether a stored hash of this key is the same whichever platform stored it, so far as the sign of
 * char goes.  Without a key, whether that holds for every key.
 */
extern bool tx_key_hash_is_portable(const TxKeyDesc *desc, const Datum *key);

/*
 * Looks at the bucket key's columns only.  Values that are equal in one hash operator family
 * share a bucket.  Row numbers go to buckets in runs of 65,536, so small tables keep their order.
 */
extern int tx_key_bucket(const TxKeyDesc *desc, const Datum *key);

/* These allocate in the current memory context.  Deserializing returns false on malformed input. */
extern Datum *tx_key_copy(const TxKeyDesc *desc, const Datum *key);
extern void tx_key_serialize(const TxKeyDesc *desc, const Datum *key, StringInfo out);
extern bool tx_key_deserialize(const TxKeyDesc *desc, const char **data, const char *end,
							   Datum *key);

#endif
