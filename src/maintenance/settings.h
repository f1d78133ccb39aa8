/*
 * settings.h
 *	  The settings of maintenance, and the periods that follow from txtable.naptime.
 */
#ifndef TX_MAINTENANCE_SETTINGS_H
#define TX_MAINTENANCE_SETTINGS_H

#define TX_MAX_WORKERS 64

extern int tx_naptime; /* milliseconds */
extern int tx_max_workers;
extern int tx_base_file_size; /* kilobytes */
extern int tx_max_stream_lag; /* seconds */

/* In naps. */
#define TX_FLUSH_AGE 5		  /* a small commit stays in the tail this long */
#define TX_IDLE_AGE 10		  /* a table with no commit for this long is idle */
#define TX_TTL_INTERVAL 30	  /* rows that are due are deleted this often */
#define TX_ROUND_INTERVAL 60  /* every table is looked at this often */
#define TX_LONGEST_BACKOFF 64 /* between tries of a job that keeps failing */

/* In microseconds, as timestamps count. */
static inline int64
tx_naps(int count)
{
	return (int64) count * tx_naptime * 1000;
}

extern void tx_maintenance_settings_init(void);

#endif
