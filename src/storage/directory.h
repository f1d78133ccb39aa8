/*
 * directory.h
 *	  Where files lie, and the durable, WAL-logged ways to make and remove them.
 *
 * A storage's files are in txtable/<database>/<storage id>/ under the data directory; those of
 * a temporary table are among the server's temporary files, which a restart clears.  Only
 * permanent storages are WAL-logged.
 */
#ifndef TX_DIRECTORY_H
#define TX_DIRECTORY_H

#include "nodes/pg_list.h"

#include "storage/storage.h"

#define TX_ROOT_DIRECTORY "txtable"

/* Paths are relative to the data directory, and palloc'd. */
extern char *tx_database_path(Oid database);
extern char *tx_storage_path(const TxStorage *storage);
extern char *tx_file_path(const TxStorage *storage, const TxFile *file);

/* Inverses for names found in directories; false for a name that is not ours. */
extern bool tx_parse_storage_name(const char *name, uint64 *id);
extern bool tx_parse_file_name(const char *name, TxFile *file); /* kind, bucket, writer, number */

extern uint64 tx_random_id(void); /* never zero */

/*
 * Writes a new file.  The caller has set kind, bucket and writer; creation picks the number.
 * Finishing sets bytes.  Nothing may name the file before tx_sync_outputs(), which syncs all that
 * are finished and then their directory, once.
 *
 * A new file is provisional: if the subtransaction that made it aborts, it is removed.  Publishing
 * an edit that names it ends that, as does tx_file_keep().
 */
typedef struct TxOutput TxOutput;

extern TxOutput *tx_output_create(const TxStorage *storage, TxFile *file);
extern void tx_output_write(TxOutput *output, const void *data, size_t size);
extern void tx_output_finish(TxOutput *output, TxFile *file);
extern void tx_sync_outputs(void);
extern void tx_file_keep(uint64 number);

/*
 * Removals flush their WAL record first, and warn rather than fail.  The first is for files that no
 * reader can have known.  The second is for those that no reader on this server needs any more; a
 * standby waits for, or cancels, its own.
 */
struct TxGarbage;
extern void tx_remove_files(const TxStorage *storage, const TxFile *files, int count);
extern void tx_remove_garbage(const TxStorage *storage, Oid relid, const struct TxGarbage *garbage,
							  int count);
extern void tx_remove_storage(const TxStorage *storage);
extern void tx_remove_storages(const List *storages); /* all of one database */
extern void tx_remove_database(Oid database);

extern void tx_create_database_directory(Oid database);

/* Copies one file into a new database, which the caller must remove if it aborts. */
extern void tx_copy_file(const TxStorage *from, const TxStorage *to, const TxFile *file);

/* Removes the files still provisional that this subtransaction or a later one made. */
extern void tx_remove_provisional_files(SubTransactionId first_subid);

#endif
