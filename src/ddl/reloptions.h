/*
 * reloptions.h
 *	  Keeps txtable's options in pg_class.reloptions.
 *
 * PostgreSQL has no options for table access methods, so ours are taken out of a statement before
 * it runs, and stored here.  Every txtable table has a merge_engine.  So has a partitioned table
 * whose new partitions are to be txtable tables, which is called a parent here; unlike its access
 * method before PostgreSQL 17, that mark survives pg_dump.
 */
#ifndef TX_RELOPTIONS_H
#define TX_RELOPTIONS_H

#include "storage/options.h"

#define TX_ACCESS_METHOD "txtable"

/* InvalidOid in a database without the extension. */
extern Oid tx_access_method_oid(void);

extern bool tx_relid_is_parent(Oid relid);

extern bool tx_reloptions_mention_ours(List *defs);

/*
 * Sets or resets our options among the DefElems, and returns the others.  A name that PostgreSQL
 * does not know either is an error.
 */
extern List *tx_reloptions_apply(TxOptionSet *set, List *defs, bool reset);

/* Sets or resets PostgreSQL's own parameters, and checks them as it would. */
extern void tx_reloptions_apply_others(TxOptionSet *set, List *defs, bool reset, char relkind);

/* Replaces the relation's reloptions.  The caller increments the command counter. */
extern void tx_reloptions_store(Oid relid, const TxOptionSet *set);

/* Rewrites the columns that the options name in their exact spelling. */
extern void tx_reloptions_tidy(Relation rel);

extern void tx_reloptions_rename_column(Oid relid, const char *old_name, const char *new_name);

/* For a column that is about to go: raises an error, or with `cascade` drops what names it. */
extern void tx_reloptions_drop_column(Relation rel, AttrNumber attno, bool cascade);

#endif
