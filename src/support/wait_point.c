/*
 * wait_point.c
 *	  Waits on the advisory lock that stands for a wait point.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/guc.h"

#include "support/wait_point.h"

bool tx_wait_points_enabled = false;

void
tx_wait_at(const char *name)
{
	int64 key = (int32) hash_bytes((const unsigned char *) name, (int) strlen(name));
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, (uint32) (key >> 32), (uint32) key, 1);
	(void) LockAcquire(&tag, ShareLock, false, false);
	LockRelease(&tag, ShareLock, false);
}

void
tx_wait_point_init(void)
{
	DefineCustomBoolVariable(
		"txtable.enable_wait_points", "Lets tests stop processes at named places.", NULL,
		&tx_wait_points_enabled, false, PGC_SUSET, GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
}
