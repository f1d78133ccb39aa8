/*
 * txtable.c
 *	  Start-up: defines the settings and registers each part, while the library is preloaded.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "changelog/decode.h"
#include "compat.h"
#include "format/cache.h"
#include "format/chunk_cache.h"
#include "history/as_of.h"
#include "hooks.h"
#include "index/rebuild.h"
#include "maintenance/launcher.h"
#include "maintenance/settings.h"
#include "maintenance/worker.h"
#include "merge/mark_cache.h"
#include "planner/agg_path.h"
#include "planner/join_path.h"
#include "planner/scan_path.h"
#include "planner/sort_path.h"
#include "planner/subquery/choose.h"
#include "storage/options.h"
#include "storage/wal.h"
#include "support/wait_point.h"
#include "ttl/pass.h"
#include "txn/citus.h"
#include "txn/commit.h"
#include "txn/locktable.h"
#include "txn/salvage.h"
#include "txn/table.h"
#include "txn/writeset.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

/* The server checks only that the library was built for its major version. */
static void
check_minor_release(void)
{
	int version = atoi(GetConfigOption("server_version_num", false, false));

	if (!TX_SUPPORTS_SERVER(version))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("txtable does not run on PostgreSQL %d.%d", version / 10000, version % 10000),
			errhint("Upgrade to %s.", TX_SUPPORTED_SERVERS));
}

void
_PG_init(void)
{
	check_minor_release();
	if (!process_shared_preload_libraries_in_progress)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("txtable must be loaded at server start"),
				errhint("Add txtable to shared_preload_libraries (if that is empty: ALTER SYSTEM "
						"SET shared_preload_libraries = 'txtable'), restart the server, then run "
						"CREATE EXTENSION txtable."));

	/* None of these depends on another. */
	tx_wait_point_init();
	tx_options_init();
	tx_wal_init(tx_decode_record);
	tx_chunk_cache_init();
	tx_cache_init();
	tx_mark_cache_init();
	tx_table_init();
	tx_salvage_init();
	tx_write_set_init();
	tx_lock_table_init();
	tx_commit_init();
	tx_citus_init();
	tx_maintenance_settings_init();
	tx_launcher_register();
	tx_worker_init(tx_ttl_pass);
	tx_rebuild_init();
	tx_as_of_init();
	tx_scan_path_init();
	tx_agg_path_init();
	tx_join_path_init();
	tx_sort_path_init();
	tx_decorrelation_init();
	MarkGUCPrefixReserved("txtable");

	tx_install_hooks();
}
