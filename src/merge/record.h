/*
 * record.h
 *	  One record as a string of bytes, for write sets and the tail.
 */
#ifndef TX_RECORD_H
#define TX_RECORD_H

#include "format/schema.h"

/*
 * A packed record: this header, a MinimalTuple and the detail, each MAXALIGNed, padding zeroed.
 * The tail stores these very bytes.
 */
typedef struct TxRecord
{
	uint64 hash;	   /* tx_key_hash() */
	int64 prefix;	   /* tx_key_prefix(), which is the row number if there is no key */
	TxVersion version; /* in a write set, the command id */
	uint32 size;	   /* of the whole record */
	uint16 bucket;
	uint8 flags;
	bool dead; /* rolled back: every reader skips it */
} TxRecord;

StaticAssertDecl(sizeof(TxRecord) == 32, "TxRecord is stored on disk");

/* Values point into the record.  Columns added since have their missing values. */
extern void tx_record_unpack(const TxSchema *schema, const TxRecord *record, TxRow *row);
extern void tx_record_key(const TxSchema *schema, const TxRecord *record, Datum *key);
extern const bytea *tx_record_detail(const TxRecord *record);
extern int tx_record_natts(const TxRecord *record);

/* False if the first is NULL. */
extern bool tx_records_share_key(const TxSchema *schema, const TxRecord *a, const TxRecord *b);

/* Points the row at new arrays for the schema's columns, in the current memory context. */
extern void tx_row_init(const TxSchema *schema, TxRow *row);

/* These raise 54000 past the limits.  Sizes are of the values alone, uncompressed. */
extern void tx_limit_key_size(const char *table, size_t size);
extern void tx_limit_row_size(const char *table, size_t size);

/* As tx_row_key(), but refuses a key that is NULL or past its limit. */
extern void tx_row_checked_key(const TxSchema *schema, const TxRow *row, Datum *key);
extern void tx_row_check_size(const TxSchema *schema, const TxRow *row);

/* Whether the rows are the same, bit for bit: in one column, counted from zero, or in all. */
extern bool tx_values_identical(const TxSchema *schema, const TxRow *a, const TxRow *b, int column);
extern bool tx_rows_identical(const TxSchema *schema, const TxRow *a, const TxRow *b);

/*
 * Packing takes two steps, so that the caller can find room in between.  The first fills in the
 * header, and refuses keys and rows past the limits; the second cannot fail.
 */
typedef struct TxRecordPlan
{
	TxRecord header;
	uint32 tuple_size;
	uint32 data_offset;
	bool has_nulls;
} TxRecordPlan;

extern void tx_record_plan(const TxSchema *schema, const TxRow *row, TxRecordPlan *plan);
extern void tx_record_pack(const TxSchema *schema, const TxRow *row, const TxRecordPlan *plan,
						   TxRecord *record);

/* Whether the parts of a record that came from disk fit its size. */
extern bool tx_record_is_sound(const TxRecord *record);

#endif
