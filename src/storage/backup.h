/*
 * backup.h
 *	  Keeps txtable's directories fit for a base backup to walk.
 *
 * The walk gets past a file that vanishes, but fails on a directory that vanishes between its lstat
 * and its opendir.  It leaves out symbolic links with no more than a warning.
 */
#ifndef TX_BACKUP_H
#define TX_BACKUP_H

#include "storage/storage.h"

/*
 * Removes a directory with all that is in it, and warns rather than fails.  While a backup runs the
 * files go, but the directories are left over until tx_remove_leftovers() is called after it.
 */
extern void tx_remove_tree(const char *path);
extern void tx_remove_leftovers(void);
extern bool tx_is_leftover(const char *path);

/* Before making a directory whose name may have been in use, as a database's OID may. */
extern void tx_reclaim_leftover(const char *path);

/* Says so if backups would lack the file, or with NULL the storage's directory.  Otherwise NULL. */
extern char *tx_backup_problem(const TxStorage *storage, const TxFile *file);

/* Warns of each directory that backups would lack, or fail on. */
extern void tx_log_backup_problems(void);

#endif
