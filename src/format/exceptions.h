/*
 * exceptions.h
 *	  What the encodings share that set a few odd strings apart from the usual ones.
 */
#ifndef TX_EXCEPTIONS_H
#define TX_EXCEPTIONS_H

#include "format/encoding.h"

typedef struct TxStringPart
{
	TxValues values;
	uint32 starts[TX_GROUP_ROWS];
	uint32 lengths[TX_GROUP_ROWS];
} TxStringPart;

typedef struct TxExceptions
{
	TxEncoding encoding;
	TxStringPart usual;
	TxStringPart odd;
	int64 places[TX_GROUP_ROWS]; /* of the odd ones, rising */
} TxExceptions;

/*
 * Divides the strings and appends the exceptions' places, or returns NULL unless there are strings
 * of both sorts.  The caller appends a stream of the usual ones, and tells the second function
 * whether that went well, which it returns.
 */
extern TxExceptions *tx_exceptions_begin(const TxValues *values, const bool *is_exception,
										 TxEncoding encoding, StringInfo out);
extern bool tx_exceptions_end(TxExceptions *split, bool suits, StringInfo out);

/* Removes the exceptions from arrays that have an entry for each string, and from their total. */
extern void tx_exceptions_leave_out(const TxExceptions *split, uint32 *starts, uint32 *lengths,
									size_t *total_length);

/* As TxCodec's functions. */
extern bool tx_exceptions_decode(TxBytes *in, const TxRequest *request, TxEncoding encoding,
								 TxVector *out);
extern bool tx_exceptions_search(TxBytes *in, const TxRequest *all, TxEncoding encoding,
								 const TxNeedle *needle, bool *found);

#endif
