/*
 * option_columns.h
 *	  The syntax of the options that name columns.
 */
#ifndef TX_OPTION_COLUMNS_H
#define TX_OPTION_COLUMNS_H

#include "storage/options.h"

/* A column that an option names.  In version_groups, a group's columns follow its version. */
typedef struct TxOptionColumn
{
	const char *name; /* as written, less any quotes */
	bool quoted;
	bool in_group;		   /* in version_groups: it stands in the parentheses */
	TxFold fold;		   /* in aggregates */
	const char *delimiter; /* of listagg, or NULL for the default */
} TxOptionColumn;

/* Between an option's text and a list of TxOptionColumn.  NULL and NIL stand for each other. */
extern List *tx_option_columns(TxOptionId id, const char *value);
extern char *tx_option_columns_text(TxOptionId id, List *columns);

/* The column that the item names, or InvalidAttrNumber. */
extern AttrNumber tx_option_column_lookup(TupleDesc desc, const TxOptionColumn *column);

/* The same, or an error. */
extern AttrNumber tx_option_column_find(Relation rel, TxOptionId id, const TxOptionColumn *column);

extern const char *tx_fold_name(TxFold fold);

/* Or an error that names the option. */
extern TxFold tx_fold_parse(const char *option, const char *value);

#endif
