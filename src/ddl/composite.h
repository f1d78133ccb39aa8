/*
 * composite.h
 *	  Keeps a composite type from changing under a key.
 *
 * Adding or dropping an attribute changes the hash or the order of values that are already stored,
 * so rows would no longer lie where a lookup or a merge expects them.
 */
#ifndef TX_COMPOSITE_H
#define TX_COMPOSITE_H

/* For a relation or composite type that gains or loses a column. */
extern void tx_check_row_type_change(Oid relid);

#endif
