/*
 * copy_input.h
 *	  Shortcuts for the input functions that take most of a COPY's time.
 *
 * Each reads only the plainest spelling of its type, the one that COPY TO writes, and gives
 * the very Datum that the type's own function would.  All else, and every error, is left to that.
 */
#ifndef TX_COPY_INPUT_H
#define TX_COPY_INPUT_H

struct CopyFromStateData;

/* For the rest of this COPY.  It may be NULL, and may have them already. */
extern void tx_copy_use_shortcuts(struct CopyFromStateData *copy);

#endif
