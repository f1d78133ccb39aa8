/*
 * option_text.h
 *	  The pieces that the values of options are made of: words, names and punctuation.
 *
 * Each tx_take_ function passes over spaces, and advances the text past what it has read.
 */
#ifndef TX_OPTION_TEXT_H
#define TX_OPTION_TEXT_H

#include "nodes/parsenodes.h"
#include "utils/guc.h"

extern const char *tx_option_written_name(const DefElem *def);

extern const char *tx_skip_spaces(const char *text);

/* The text up to the first of the delimiters, less spaces around it. */
extern char *tx_take_until(const char **text, const char *delimiters);

/* What stands between the quote at *text and the next that is not doubled.  NULL if none is. */
extern char *tx_take_quoted(const char **text);

/* False if the next character is another. */
extern bool tx_take_char(const char **text, char wanted);

/* Goes by the letters alone, so last_row is also LAST-ROW and LastRow.  -1 for an unknown word. */
extern int tx_find_word(const struct config_enum_entry *words, const char *text);

/* For a message; without the hidden ones. */
extern char *tx_list_words(const struct config_enum_entry *words);

/* `valid` completes "Valid values are". */
extern void tx_reject_option_value(const char *option, const char *value, const char *valid)
	__attribute__((noreturn));

#endif
