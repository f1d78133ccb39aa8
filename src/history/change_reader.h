/*
 * change_reader.h
 *	  What each version in a range did to each key, in order of version.
 *
 * The work before any change is in proportion to the changes that came before it.  The reader
 * checks no privilege and no policy.
 */
#ifndef TX_CHANGE_READER_H
#define TX_CHANGE_READER_H

#include "datatype/timestamp.h"
#include "utils/relcache.h"

#include "storage/storage.h"

typedef struct TxChange
{
	TxVersion version;
	TimestampTz committed_at;

	/* Values of the table's row type, or zero where the key is not live.  Never both zero. */
	Datum old_row;
	Datum new_row;
	bool expired; /* there is no new row, and the table's ttl is why */
} TxChange;

typedef struct TxChangeReader TxChangeReader;

/*
 * For the versions in (after, upto]; an error if one is not readable.  With `initial`, the rows at
 * `after` come first, as inserts of that version.  The reader is in the current memory context, and
 * holds only in this transaction, while the relation is open.
 */
extern TxChangeReader *tx_change_reader_begin(Relation rel, TxVersion after, TxVersion upto,
											  bool initial);

/* The change lasts until the next call. */
extern bool tx_change_reader_next(TxChangeReader *reader, TxChange *change);
extern void tx_change_reader_end(TxChangeReader *reader);

#endif
