/*
 * symbols.h
 *	  Learns up to 255 short strings that are frequent in a column, and spells its values with them.
 */
#ifndef TX_SYMBOLS_H
#define TX_SYMBOLS_H

#include "format/encoding.h"

#define TX_MAX_SYMBOLS 255
#define TX_MAX_SYMBOL_LENGTH 8

/* This code is followed by a byte that stands for itself. */
#define TX_SYMBOL_ESCAPE TX_MAX_SYMBOLS

#define TX_SYMBOL_SLOT_BITS 11

typedef struct TxSymbol
{
	uint64 bytes; /* as tx_load_prefix() gives them */
	uint64 mask;
	uint32 length;
	uint8 code;
} TxSymbol;

typedef struct TxSymbolTable
{
	int count;
	TxSymbol symbols[TX_MAX_SYMBOLS + 1]; /* the last is the escape */

	/* Codes by the first byte, and by hashes of the first two and three.  Each slot has one. */
	uint8 singles[PG_UINT8_MAX + 1];
	uint8 doubles[1 << TX_SYMBOL_SLOT_BITS];
	uint8 longer[1 << TX_SYMBOL_SLOT_BITS];
} TxSymbolTable;

extern void tx_symbols_learn(TxSymbolTable *table, const TxValues *values);

/* Returns the number of codes, for which `out` needs twice the length.  Both sides have slack. */
extern uint32 tx_symbols_spell(const TxSymbolTable *table, const char *string, uint32 length,
							   uint8 *out);

#endif
