/*
 * attempt.h
 *	  Lets functions that report on tables get past an error.
 */
#ifndef TX_ATTEMPT_H
#define TX_ATTEMPT_H

#include "utils/relcache.h"

/*
 * Runs the action in a subtransaction, and in the current memory context.  Returns its error if
 * the SQLSTATE is expected, and NULL if there is none.  Other errors are raised.
 */
extern ErrorData *tx_attempt(void (*action)(Relation rel, void *arg), Relation rel, void *arg,
							 bool (*is_expected)(int code));

/* The message for damage (XX001), a disk that cannot be read (58030) or a newer format (0A000). */
extern char *tx_catch_damage(void (*action)(Relation rel, void *arg), Relation rel, void *arg);

#endif
