/*
 * option_fields.h
 *	  Fluss's options for single columns, "fields.NAME.agg" and "fields.NAME.listagg.delimiter".
 *
 * They are never stored.  Each changes one item of the option `aggregates`.
 */
#ifndef TX_OPTION_FIELDS_H
#define TX_OPTION_FIELDS_H

#include "nodes/parsenodes.h"

extern bool tx_option_is_field(const DefElem *def);

/*
 * Returns `aggregates` with these DefElems set or reset; either may be NULL.  `is_new` says that
 * the same statement gave it, so that a column may not be in both.
 */
extern const char *tx_option_apply_fields(const char *aggregates, bool is_new, List *fields,
										  bool reset);

#endif
