/*
 * assembly.h
 *	  Lays out a file: stripes of row groups, shared tables, filters of keys, and the footer.
 *
 * Chunks arrive group by group.  They are held back until they make a stripe, which is written
 * column by column, so that a scan can read many of a column's chunks at once.
 */
#ifndef TX_ASSEMBLY_H
#define TX_ASSEMBLY_H

#include "format/column.h"
#include "format/file.h"

typedef struct TxAssembly TxAssembly;

/* Lives in the current memory context.  The file gets its number and size as it is written. */
extern TxAssembly *tx_assembly_begin(const TxSchema *schema, const TxStorage *storage, TxFile *file,
									 int ncolumns);

extern StringInfo tx_assembly_literals(TxAssembly *assembly);
extern int64 tx_assembly_bytes(const TxAssembly *assembly); /* written or held back */

/*
 * Starts a group, whose values of variable length have `nbytes`; the entry's offset is ignored.
 * Each column's chunk must follow, in order.  Adding a chunk empties the buffer.
 */
extern void tx_assembly_begin_group(TxAssembly *assembly, const TxGroupEntry *group, size_t nbytes,
									bool is_last);
extern void tx_assembly_add_chunk(TxAssembly *assembly, int index, TxColumnBuffer *buffer,
								  int nrows);

/* In place of that: takes a stored chunk that tx_writer_can_copy() allows.  The buffer is empty. */
extern void tx_assembly_copy_chunk(TxAssembly *assembly, int index, TxColumnBuffer *buffer,
								   TxFileReader *file, int stored_group);

extern void tx_assembly_add_key_filter(TxAssembly *assembly, StringInfo filter);

/* Writes the rest. */
extern void tx_assembly_finish(TxAssembly *assembly);

#endif
