/*
 * sample_stats.h
 *	  Column statistics for tables that have not been analyzed yet.
 */
#ifndef TX_SAMPLE_STATS_H
#define TX_SAMPLE_STATS_H

extern void tx_sample_stats_init(void);

#endif
