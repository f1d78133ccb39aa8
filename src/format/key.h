/*
 * key.h
 *	  Order, equality and hashes of keys.
 *
 * A key is an array of Datums, one for each key column, none NULL or toasted.  Order and equality
 * are those of the type's default btree class, except that a deterministic collation is replaced
 * by "C", so that a library upgrade cannot unsort a file.
 *
 * The key of an index's tree is the index's columns, in the index's own order, and then the table's
 * key.  Each of the index's columns comes after a rank, an int2 that is zero unless the value is
 * NULL, and that sorts NULLs first or last.  The Datum of a NULL is never looked at.
 */
#ifndef TX_KEY_H
#define TX_KEY_H

#include "access/tupdesc.h"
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
	bool unhashed;			 /* all its values hash alike */
	bool nullable;			 /* the column before is its rank */
	bool descending;
	bool names_row; /* in a tree, it is part of the table's key */
	uint8 method;	/* how to compare and hash; private to key.c */
	Oid sort_collation;
	FmgrInfo compare;
	FmgrInfo hash;
	Oid role; /* as which to call those two; see tx_support_role() */
} TxKeyColumn;

/* When the table's key is no part of a tree's, but just goes along with it. */
typedef enum TxUniqueness
{
	TX_NOT_UNIQUE,
	TX_UNIQUE_UNLESS_NULL,
	TX_UNIQUE
} TxUniqueness;

typedef struct TxKeyDesc
{
	int ncolumns; /* at least one */
	int nbuckets;
	bool prefix_is_key;		 /* equal prefixes mean equal keys */
	bool first_is_prefix;	 /* the first column is an integer, and its own prefix */
	bool hashes_by_platform; /* some column does */
	bool is_tree;
	bool filters_bases; /* they get Bloom filters of their keys, as deltas do */
	TxUniqueness uniqueness;
	TxKeyColumn *columns;
	MemoryContext scratch; /* takes what the types' own functions leave behind */
} TxKeyDesc;

/* Allocates in the current memory context. */
extern void tx_key_desc_init(TxKeyDesc *desc, const TxLayout *layout, Oid owner);

/* The same for a tree, whose columns are as `row` describes them; see txn/tree.h. */
struct RelationData;
extern void tx_key_desc_init_tree(TxKeyDesc *desc, struct RelationData *index, TupleDesc row,
								  const TxKeyDesc *table_key, TxTreeHashing hashing);

/* For a tree that is being made. */
extern TxTreeHashing tx_key_choose_hashing(struct RelationData *index, TupleDesc row);

static inline bool
tx_key_is_null(const TxKeyDesc *desc, const Datum *key, int column)
{
	return desc->columns[column].nullable && column > 0 && DatumGetInt16(key[column - 1]) != 0;
}

/* Whether no other row may have this key in a tree. */
extern bool tx_key_is_exclusive(const TxKeyDesc *desc, const Datum *key);

/* How many of the first ncolumns columns count: in an exclusive key, not those that name the row.
 */
extern int tx_key_significant_columns(const TxKeyDesc *desc, const Datum *key, int ncolumns);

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

/* Whether equal keys are the same bit for bit, so that it does not matter whose is kept. */
extern bool tx_equal_means_identical(const TxKeyColumn *column);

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
