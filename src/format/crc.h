/*
 * crc.h
 *	  CRC-32C of a buffer: the same number as pg_crc32c.h gives, sooner.
 */
#ifndef TX_CRC_H
#define TX_CRC_H

extern uint32 tx_crc(const char *data, size_t size);

#endif
