/*
 * vacuum.h
 *	  VACUUM, VACUUM FULL and CLUSTER: the table access method's callbacks.
 */
#ifndef TX_VACUUM_H
#define TX_VACUUM_H

#include "access/tableam.h"

extern void tx_relation_vacuum(Relation rel, struct VacuumParams *params,
							   BufferAccessStrategy strategy);
extern void tx_relation_copy_for_cluster(Relation old_rel, Relation new_rel, Relation old_index,
										 bool use_sort, TransactionId oldest_xmin,
										 TransactionId *xid_cutoff, MultiXactId *multi_cutoff,
										 double *num_tuples, double *tups_vacuumed,
										 double *tups_recently_dead);

#endif
