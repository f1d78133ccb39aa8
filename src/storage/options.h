/*
 * options.h
 *	  A table's options, as kept in pg_class.reloptions.
 *
 * They are stored under their main names, with values that have been checked and tidied, beside
 * PostgreSQL's own storage parameters.  The server ignores the names that it does not know.
 */
#ifndef TX_OPTIONS_H
#define TX_OPTIONS_H

#include "datatype/timestamp.h"
#include "nodes/parsenodes.h"
#include "storage/lockdefs.h"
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
	AttrNumber delete_column; /* zero if not set */
	AttrNumber ttl_column;	  /* likewise */
	Interval ttl;			  /* positive and finite, if there is a ttl_column */
} TxOptions;

extern void tx_options_read(Relation rel, TxOptions *options);

typedef enum TxOptionId
{
	TX_OPTION_BUCKETS,
	TX_OPTION_BUCKET_KEY,
	TX_OPTION_RETENTION,
	TX_OPTION_MERGE_ENGINE,
	TX_OPTION_VERSION_COLUMN,
	TX_OPTION_VERSION_GROUPS,
	TX_OPTION_AGGREGATES,
	TX_OPTION_DELETE_COLUMN,
	TX_OPTION_TTL,
	TX_OPTION_TTL_COLUMN,
	TX_OPTION_COMPRESSION_LEVEL,
	TX_OPTION_AUTO_MAINTENANCE,
	TX_OPTION_CHANGELOG,
	TX_OPTION_ADOPT_PARTITIONS,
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
extern bool tx_option_adopts_partitions(const TxOptionSet *set);

/* Raises an error if an option lacks one that it needs, or does not suit the merge engine. */
extern void tx_option_set_check(const TxOptionSet *set);

/* Whether the option is part of a merge engine other than this one. */
extern bool tx_option_is_foreign(TxOptionId id, TxEngine engine);

/* What ALTER TABLE must hold to change it. */
extern LOCKMODE tx_option_lock_level(TxOptionId id);

extern const char *tx_option_name(TxOptionId id);
extern char *tx_option_names(void); /* all of them, for a hint */

/* Which option a statement names, in any spelling; false if it is not ours. */
extern bool tx_option_identify(const DefElem *def, TxOptionId *id);

/* The text to store for it.  Raises an error for a bad value; columns are not looked up. */
extern const char *tx_option_value(DefElem *def, TxOptionId id);

/* For the last two, see option_columns.h. */
typedef enum TxOptionForm
{
	TX_FORM_VALUE,
	TX_FORM_COLUMN,
	TX_FORM_COLUMN_LIST
} TxOptionForm;

extern TxOptionForm tx_option_form(TxOptionId id);

static inline bool
tx_option_has_columns(TxOptionId id)
{
	return tx_option_form(id) != TX_FORM_VALUE;
}

/* The value of txtable.default_merge_engine. */
extern const char *tx_default_engine_name(void);

extern void tx_options_init(void);

#endif
