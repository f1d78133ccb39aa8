/*
 * attempt.h
 *	  Lets functions that report on tables get past a damaged one.
 */
#ifndef TX_ATTEMPT_H
#define TX_ATTEMPT_H

#include "utils/relcache.h"

/*
 * Runs the action in a subtransaction, and in the current memory context.  If it meets damage
 * (XX001), a disk that cannot be read (58030) or a newer format (0A000), returns the error's
 * message; otherwise NULL.  Other errors are raised.
 */
extern char *tx_catch_damage(void (*action)(Relation rel, void *arg), Relation rel, void *arg);

#endif
