/*
 * options.h
 *	  A table's options, as kept in pg_class.reloptions.
 *
 * They are stored under their main names, with values that have been checked and tidied, beside
 * PostgreSQL's own storage parameters.  The server ignores the names that it does not know.
 */
#ifndef TX_OPTIONS_H
#define TX_OPTIONS_H

#include "nodes/parsenodes.h"
#include "utils/rel.h"

#include "storage/layout.h"

typedef enum TxChangelog
{
	TX_CHANGELOG_AUTO,
	TX_CHANGELOG_ON,
	TX_CHANGELOG_OFF
} TxChangelog;

/* The options that can change without a rewrite.  The others make up the TxLayout. */
typedef struct TxOptions
{
	int64 retention; /* microseconds */
	int compression_level;
	bool auto_maintenance;
	TxChangelog changelog;
} TxOptions;

extern void tx_options_read(Relation rel, TxOptions *options);

typedef enum TxOptionId
{
	TX_OPTION_BUCKETS,
	TX_OPTION_BUCKET_KEY,
	TX_OPTION_RETENTION,
	TX_OPTION_MERGE_ENGINE,
	TX_OPTION_VERSION_COLUMN,
	TX_OPTION_AGGREGATES,
	TX_OPTION_COMPRESSION_LEVEL,
	TX_OPTION_AUTO_MAINTENANCE,
	TX_OPTION_CHANGELOG,
	TX_OPTION_TRANSACTIONAL
} TxOptionId;

#define TX_OPTION_COUNT (TX_OPTION_TRANSACTIONAL + 1)

/* A relation's reloptions, as text. */
typedef struct TxOptionSet
{
	const char *values[TX_OPTION_COUNT]; /* NULL if not set */
	List *others;						 /* DefElems that are not ours */
} TxOptionSet;

/* A relation that does not exist has none. */
extern void tx_option_set_load(Oid relid, TxOptionSet *set);

extern int tx_option_buckets(const TxOptionSet *set);
extern TxEngine tx_option_engine(const TxOptionSet *set);
extern TxChangelog tx_option_changelog(const TxOptionSet *set);

extern const char *tx_option_name(TxOptionId id);
extern char *tx_option_names(void); /* all of them, for a hint */

/* Which option a statement names, in either spelling; false if it is not ours. */
extern bool tx_option_identify(const DefElem *def, TxOptionId *id);

/* The text to store for it.  Raises an error for a bad value; columns are not looked up. */
extern const char *tx_option_value(DefElem *def, TxOptionId id);

/* An item of bucket_key, version_column or aggregates. */
typedef struct TxOptionColumn
{
	const char *name; /* as written, less any quotes */
	bool quoted;
	TxFold fold; /* in aggregates */
} TxOptionColumn;

static inline bool
tx_option_has_columns(TxOptionId id)
{
	return id == TX_OPTION_BUCKET_KEY || id == TX_OPTION_VERSION_COLUMN ||
		   id == TX_OPTION_AGGREGATES;
}

/* Between an option's text and a list of TxOptionColumn.  NULL and NIL stand for each other. */
extern List *tx_option_columns(TxOptionId id, const char *value);
extern char *tx_option_columns_text(TxOptionId id, List *columns);

extern const char *tx_fold_name(TxFold fold);

/* The value of txtable.default_merge_engine. */
extern const char *tx_default_engine_name(void);

extern void tx_options_init(void);

#endif
