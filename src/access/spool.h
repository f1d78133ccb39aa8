/*
 * spool.h
 *	  An append-only store of bytes that lasts one transaction, in bounded memory.
 */
#ifndef TX_SPOOL_H
#define TX_SPOOL_H

extern uint64 tx_spool_size(void);

/* Pads to a multiple of eight bytes.  An error stores nothing. */
extern void tx_spool_append(const void *header, size_t header_size, const void *body,
							size_t body_size);

/* False if the bytes cannot be within what one call appended. */
extern bool tx_spool_read(uint64 offset, void *data, size_t size);

extern void tx_spool_reset(void);

#endif
