/*
 * disk.h
 *	  File system calls shared by normal running and by redo.  Nothing here is WAL-logged.
 */
#ifndef TX_DISK_H
#define TX_DISK_H

#include "storage/fd.h"

#include "storage/storage.h"

/* Makes and syncs it, and the root if that is missing. */
extern void tx_disk_make_database_directory(Oid database);

/* Opens a file of the storage for writing, and makes it and its directory if they are missing. */
extern File tx_disk_create(const TxStorage *storage, const char *path, bool exclusive);
extern void tx_disk_write(File file, const char *data, size_t size, off_t offset);

/* Right after a write: lets the disk work on it while this process goes on. */
extern void tx_disk_start_sync(const TxStorage *storage, File file, off_t offset, size_t size);

/* The first syncs a file, and the second every directory that leads to it. */
extern void tx_disk_sync(const TxStorage *storage, File file);
extern void tx_disk_sync_directory(const TxStorage *storage);

/* The same, for a file that has been closed and perhaps removed; false if so. */
extern bool tx_disk_sync_if_present(const char *path);
extern void tx_disk_sync_parents(const char *path);

/* These warn rather than fail, and say nothing about what is gone already. */
extern void tx_disk_unlink(const char *path);
extern void tx_disk_sync_removals(const char *directory);
extern void tx_disk_remove_tree(const char *path);

#endif
