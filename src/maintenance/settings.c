/*
 * settings.c
 *	  Defines the settings of maintenance.
 */
#include "postgres.h"

#include <limits.h>

#include "datatype/timestamp.h"
#include "utils/guc.h"

#include "maintenance/settings.h"

int tx_naptime = 1000;
int tx_max_workers = 2;
int tx_base_file_size = 16 * 1024;
int tx_max_stream_lag = 7 * SECS_PER_DAY;

void
tx_maintenance_settings_init(void)
{
	DefineCustomIntVariable("txtable.naptime", "Sets the pace of background maintenance.",
							"The workers' delays are multiples of this.", &tx_naptime, 1000, 10,
							INT_MAX, PGC_SIGHUP, GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomIntVariable("txtable.max_workers",
							"Sets the number of maintenance workers that may run at once.",
							"They are taken from max_worker_processes.", &tx_max_workers, 2, 0,
							TX_MAX_WORKERS, PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("txtable.base_file_size",
							"Sets the size at which compaction starts another base file.", NULL,
							&tx_base_file_size, 16 * 1024, 16, 1024 * 1024, PGC_SUSET, GUC_UNIT_KB,
							NULL, NULL, NULL);
	DefineCustomIntVariable("txtable.max_stream_lag",
							"Sets how long a stream keeps changes that it has not read.",
							"The table's retention keeps them in any case.", &tx_max_stream_lag,
							7 * SECS_PER_DAY, 0, INT_MAX, PGC_SUSET, GUC_UNIT_S, NULL, NULL, NULL);
}
