/*
 * txtable.c
 *	  Module entry: starts each part, and holds the few services that all of them share.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lock.h"
#include "storage/shmem.h"
#include "utils/guc.h"

#include "access/statement.h"
#include "format/file.h"
#include "merge/map_cache.h"
#include "storage/directory.h"
#include "txn/as_of.h"
#include "txn/commit.h"
#include "txn/lifecycle.h"
#include "txn/pin.h"
#include "txtable.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

/* Either a named struct, or whatever two functions make. */
typedef struct SharedPart
{
	const char *name;
	Size (*size)(void);
	void (*attach)(void *memory, bool found);
	void (*request)(void);
	void (*startup)(void);
} SharedPart;

bool tx_wait_points_enabled = false;

static SharedPart shared_parts[8];
static int nshared_parts = 0;
static shmem_request_hook_type next_shmem_request;
static shmem_startup_hook_type next_shmem_startup;

static void
add_shared_part(SharedPart part)
{
	if (nshared_parts == lengthof(shared_parts))
		elog(ERROR, "too many users of txtable's shared memory");
	shared_parts[nshared_parts++] = part;
}

void
tx_register_shmem(void (*request)(void), void (*startup)(void))
{
	add_shared_part((SharedPart){.request = request, .startup = startup});
}

void
tx_register_shared_struct(const char *name, Size (*size)(void),
						  void (*attach)(void *memory, bool found))
{
	add_shared_part((SharedPart){.name = name, .size = size, .attach = attach});
}

static void
request_shmem(void)
{
	if (next_shmem_request)
		next_shmem_request();
	for (const SharedPart *part = shared_parts; part < shared_parts + nshared_parts; part++)
	{
		if (part->name != NULL)
			RequestAddinShmemSpace(part->size());
		else
			part->request();
	}
}

static void
start_shmem(void)
{
	if (next_shmem_startup)
		next_shmem_startup();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	for (const SharedPart *part = shared_parts; part < shared_parts + nshared_parts; part++)
	{
		if (part->name != NULL)
		{
			bool found;
			void *memory = ShmemInitStruct(part->name, part->size(), &found);

			part->attach(memory, found);
		}
		else
			part->startup();
	}
	LWLockRelease(AddinShmemInitLock);
}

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
tx_refuse(const char *table_name, const char *feature, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("%s is not supported on txtable table \"%s\"", feature, table_name),
			errhint("%s", hint));
}

void
_PG_init(void)
{
	if (!process_shared_preload_libraries_in_progress)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("txtable must be loaded at server start"),
				errhint("Add txtable to shared_preload_libraries (if that is empty: ALTER SYSTEM "
						"SET shared_preload_libraries = 'txtable'), restart the server, then run "
						"CREATE EXTENSION txtable."));

	DefineCustomBoolVariable(
		"txtable.enable_wait_points", "Lets tests stop processes at named places.", NULL,
		&tx_wait_points_enabled, false, PGC_SUSET, GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);

	tx_options_init();
	tx_directory_init();
	tx_format_init();
	tx_map_cache_init();
	tx_table_init();
	tx_pin_init();
	tx_lifecycle_init();
	tx_commit_init();
	tx_as_of_init();
	tx_statement_init();
	tx_ddl_init();
	tx_planner_init();
	tx_aggregate_init();
	tx_time_travel_init();
	tx_maintenance_init();
	MarkGUCPrefixReserved("txtable");

	next_shmem_request = shmem_request_hook;
	shmem_request_hook = request_shmem;
	next_shmem_startup = shmem_startup_hook;
	shmem_startup_hook = start_shmem;
}
