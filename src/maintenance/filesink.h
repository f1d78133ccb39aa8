/*
 * filesink.h
 *	  Turns a sorted stream of records into files.
 */
#ifndef TX_FILESINK_H
#define TX_FILESINK_H

#include "maintenance/job.h"
#include "maintenance/regroup.h"

typedef struct TxFileSink
{
	TxTask *task;
	TxWriterSpec spec;
	TxWriter *writer; /* or NULL, between files */
	int64
		file_bytes; /* at which a file ends by itself; the caller may set it, if keys are unique */
	TxRegrouper *regrouper;
	int64 unreported_rows;
	int64 reported_bytes; /* of the present file */
	MemoryContext context;

	/* The files finished so far. */
	int nfiles;
	TxFile *files;
} TxFileSink;

/* Writes into the task's storage.  Lives in the current memory context. */
extern TxFileSink *tx_filesink_begin(TxTask *task, TxFileKind kind, int bucket, uint32 sequence);

/* Their batch may be held until the next cut, which must come before its reader ends. */
extern void tx_filesink_add(TxFileSink *sink, TxEntries entries);

/* For a sink that takes no entries, and whose file does not end by itself. */
extern void tx_filesink_add_row(TxFileSink *sink, const TxRow *row);

/* Adds every record of the files, which belong to the view's storage. */
extern void tx_filesink_add_merged(TxFileSink *sink, TxView *view, const TxFile *files, int nfiles);

static inline int64
tx_filesink_bytes(const TxFileSink *sink)
{
	return sink->writer != NULL ? tx_writer_bytes(sink->writer) : 0;
}

/* Ends the present file, if there is one. */
extern void tx_filesink_cut(TxFileSink *sink);

/* Ends the present file, and lists an existing one after it. */
extern void tx_filesink_reuse(TxFileSink *sink, const TxFile *file);

#endif
