/*
 * refuse.h
 *	  The error for whatever a heap table can do and a txtable table cannot.
 */
#ifndef TX_REFUSE_H
#define TX_REFUSE_H

/* Raises 0A000: "<feature> is not supported on txtable table <name>", with the hint. */
extern void tx_refuse(const char *table_name, const char *feature, const char *hint)
	__attribute__((noreturn));

#endif
