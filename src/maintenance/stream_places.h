/*
 * stream_places.h
 *	  The table txtable.stream_places: which streams there are, and how far each has read.
 *
 * It is a heap table, so places commit, roll back and reach standbys and copies as any rows do, and
 * a partitioned table, which has no storage, can have them too.  Nothing here checks privileges.
 */
#ifndef TX_STREAM_PLACES_H
#define TX_STREAM_PLACES_H

#include "txn/table.h"

/* A stream has one whose member is its table, and one for each partition that has rows. */
typedef struct TxStreamRow
{
	Oid relid;
	NameData name;
	Oid member;
	Oid consumer;  /* or invalid; only where the member is the table */
	bool initial;  /* the rows at `version` have yet to be read */
	NameData lost; /* the member's name, if it has left with changes unread; else empty */
	TxVersion version;
} TxStreamRow;

typedef struct TxStreamPlace
{
	TxStreamRow row;
	ItemPointerData tid;
	TransactionId xmin;
} TxStreamPlace;

static inline bool
tx_place_is_lost(const TxStreamPlace *place)
{
	return NameStr(place->row.lost)[0] != '\0';
}

/* Invalid while the extension is at 1.0, or absent. */
extern Oid tx_stream_places_oid(void);
extern bool tx_is_stream_places(Relation rel);

/*
 * These give what has committed by now, and own changes, as TxStreamPlaces.  The first leaves a
 * part of the key open from the first that is invalid or NULL on, and is in order of the key.
 */
extern List *tx_places_find(Oid relid, const char *name, Oid member);
extern List *tx_places_of_member(Oid member);

/* Each is seen at once.  The caller's locks keep others off the row. */
extern void tx_place_insert(const TxStreamRow *row);
extern void tx_place_update(const TxStreamPlace *place);
extern void tx_place_delete(const TxStreamPlace *place);

/*
 * With the expiry lock: the oldest version from `floor` on that a stream may still read from,
 * however the transactions in flight end; or TX_VERSION_MAX.
 */
extern TxVersion tx_oldest_stream_place(Oid member, TxVersion floor);

#endif
