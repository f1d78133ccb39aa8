/*
 * join_path.h
 *	  Bucket-local joins.
 */
#ifndef TX_JOIN_PATH_H
#define TX_JOIN_PATH_H

extern void tx_join_path_init(void);

#endif
