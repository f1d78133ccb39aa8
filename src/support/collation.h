/*
 * collation.h
 *	  Tells which collations order text as memcmp() does.
 */
#ifndef TX_COLLATION_H
#define TX_COLLATION_H

/* "C" and those that the server treats like it; and the C library's C.UTF-8, where that is sound.
 */
extern bool tx_collation_sorts_bytes(Oid collation);

#endif
