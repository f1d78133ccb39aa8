/*
 * fuzz.h
 *	  What the fuzz targets share.
 *
 * They run without a server.  server.c stands in for the parts of it that the parsers call, with
 * one malloc for each palloc so that AddressSanitizer sees every overrun.  An error ends an input,
 * and is a finding if it is an internal one.
 */
#ifndef TX_FUZZ_H
#define TX_FUZZ_H

#include "format/schema.h"
#include "format/sharing.h"

typedef struct FuzzInput
{
	const char *data;
	size_t size;
} FuzzInput;

/* Each target defines these.  The first runs once, and may call fuzz_seed().  The second may point
 * TopMemoryContext at the input's own context. */
extern void fuzz_begin(void);
extern void fuzz_one(FuzzInput *input);

/* Adds an input to the corpus. */
extern void fuzz_seed(const void *data, size_t size);

/* Zeros once the input has run out. */
extern void fuzz_bytes(FuzzInput *input, void *out, size_t size);
extern uint64 fuzz_number(FuzzInput *input, int nbytes);

/* A copy with TX_SLACK bytes after it. */
extern char *fuzz_copy_with_slack(const char *data, size_t size);

/* Reads all of a Datum, so that the sanitizer checks it. */
extern void fuzz_touch(Datum value, bool byval, int typlen);

/* A table (k int, s text, f float8, n numeric, u uuid, t text, r real) keyed by nkeys columns. */
#define FUZZ_NATTS 7
extern TxSchema *fuzz_schema(int nkeys);
extern void fuzz_row(int number, int style, TxRow *row);

/* Keeps the last shared table that is stored, with slack. */
extern TxSharing *fuzz_sharing(TxBytes *table);

#endif
