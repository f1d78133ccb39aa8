/*
 * stream_places.c
 *	  Reads and writes txtable.stream_places as the server does a catalog.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "commands/extension.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "maintenance/stream_places.h"
#include "storage/wal.h"

#define TABLE_NAME "stream_places"

enum
{
	COLUMN_RELID = 1,
	COLUMN_NAME,
	COLUMN_MEMBER,
	COLUMN_CONSUMER,
	COLUMN_INITIAL,
	COLUMN_LOST,
	COLUMN_VERSION
};

/* Without the extension, the schema's name is anyone's to take. */
static Oid
find_relation(const char *name)
{
	Oid relid = get_relname_relid(name, get_namespace_oid("txtable", true));

	return OidIsValid(relid) && OidIsValid(get_extension_oid("txtable", true)) ? relid : InvalidOid;
}

Oid
tx_stream_places_oid(void)
{
	return find_relation(TABLE_NAME);
}

bool
tx_is_stream_places(Relation rel)
{
	return strcmp(RelationGetRelationName(rel), TABLE_NAME) == 0 &&
		   RelationGetRelid(rel) == tx_stream_places_oid();
}

/* DROP EXTENSION may have taken the index, and still be dropping tables. */
static List *
search(const char *index_name, Snapshot snapshot, ScanKey keys, int nkeys)
{
	Oid index = find_relation(index_name);
	List *places = NIL;
	Relation catalog;
	SysScanDesc scan;
	HeapTuple tuple;

	if (!OidIsValid(index))
		return NIL;
	catalog = table_open(tx_stream_places_oid(), AccessShareLock);
	scan = systable_beginscan(catalog, index, true, snapshot, nkeys, keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		TxStreamPlace *place = palloc(sizeof(TxStreamPlace));

		Assert(!HeapTupleHasNulls(tuple));
		*place = (TxStreamPlace){*(TxStreamRow *) GETSTRUCT(tuple), tuple->t_self,
								 HeapTupleHeaderGetXmin(tuple->t_data)};
		places = lappend(places, place);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return places;
}

List *
tx_places_find(Oid relid, const char *name, Oid member)
{
	ScanKeyData keys[3];
	int nkeys = !OidIsValid(relid) ? 0 : name == NULL ? 1 : !OidIsValid(member) ? 2 : 3;

	ScanKeyInit(&keys[0], COLUMN_RELID, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
	ScanKeyInit(&keys[1], COLUMN_NAME, BTEqualStrategyNumber, F_NAMEEQ, CStringGetDatum(name));
	ScanKeyInit(&keys[2], COLUMN_MEMBER, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(member));
	return search(TABLE_NAME "_key", NULL, keys, nkeys);
}

static List *
search_member(Oid member, Snapshot snapshot)
{
	ScanKeyData key;

	ScanKeyInit(&key, COLUMN_MEMBER, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(member));
	return search(TABLE_NAME "_member", snapshot, &key, 1);
}

List *
tx_places_of_member(Oid member)
{
	return search_member(member, NULL);
}

/* Places mean nothing on another server, which need not even have the table. */
static Relation
begin_change(void)
{
	Relation catalog = table_open(tx_stream_places_oid(), RowExclusiveLock);

	tx_wal_log_silence();
	return catalog;
}

static void
end_change(Relation catalog)
{
	table_close(catalog, NoLock);
	CommandCounterIncrement();
}

static HeapTuple
form_tuple(Relation catalog, const TxStreamRow *row)
{
	Datum values[] = {ObjectIdGetDatum(row->relid),	 NameGetDatum(&row->name),
					  ObjectIdGetDatum(row->member), ObjectIdGetDatum(row->consumer),
					  BoolGetDatum(row->initial),	 NameGetDatum(&row->lost),
					  Int64GetDatum(row->version)};
	bool isnull[COLUMN_VERSION] = {false};

	Assert(RelationGetDescr(catalog)->natts == lengthof(values));
	return heap_form_tuple(RelationGetDescr(catalog), values, isnull);
}

void
tx_place_insert(const TxStreamRow *row)
{
	Relation catalog = begin_change();

	CatalogTupleInsert(catalog, form_tuple(catalog, row));
	end_change(catalog);
}

void
tx_place_update(const TxStreamPlace *place)
{
	Relation catalog = begin_change();
	ItemPointerData tid = place->tid;

	CatalogTupleUpdate(catalog, &tid, form_tuple(catalog, &place->row));
	end_change(catalog);
}

void
tx_place_delete(const TxStreamPlace *place)
{
	Relation catalog = begin_change();
	ItemPointerData tid = place->tid;

	CatalogTupleDelete(catalog, &tid);
	end_change(catalog);
}

/*
 * Every row that VACUUM would keep counts: a new one, one whose move this very transaction may yet
 * roll back, and one that an old snapshot or a standby still reads.
 */
TxVersion
tx_oldest_stream_place(Oid member, TxVersion floor)
{
	TxVersion oldest = TX_VERSION_MAX;
	Relation catalog;
	SnapshotData snapshot;
	List *places;
	ListCell *cell;

	if (!OidIsValid(tx_stream_places_oid()))
		return oldest;
	catalog = table_open(tx_stream_places_oid(), AccessShareLock);
	InitNonVacuumableSnapshot(snapshot, GlobalVisTestFor(catalog));
	places = search_member(member, &snapshot);
	table_close(catalog, AccessShareLock);
	foreach(cell, places)
	{
		const TxStreamPlace *place = lfirst(cell);

		if (!tx_place_is_lost(place) && place->row.version >= floor)
			oldest = Min(oldest, place->row.version);
	}
	list_free_deep(places);
	return oldest;
}
