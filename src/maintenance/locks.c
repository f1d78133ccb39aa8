/*
 * locks.c
 *	  The locks that keep tasks of maintenance on one table apart.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/rel.h"

#include "maintenance/locks.h"

bool
tx_maintenance_lock(Relation rel, int lock, bool wait)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId, RelationGetRelid(rel), lock);
	return LockAcquire(&tag, ExclusiveLock, false, !wait) != LOCKACQUIRE_NOT_AVAIL;
}

void
tx_maintenance_unlock(Relation rel, int lock)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId, RelationGetRelid(rel), lock);
	LockRelease(&tag, ExclusiveLock, false);
}
