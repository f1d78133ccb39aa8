/*
 * step.h
 *	  The tags of the sections that are the steps of an edit.
 *
 * A new step needs a case in manifest.c, and a place in tx_edit_from_manifest() if what it sets is
 * to outlast a checkpoint.
 */
#ifndef TX_STEP_H
#define TX_STEP_H

#include "storage/section.h"

typedef enum TxStepType
{
	TX_STEP_ADD_DELTA = 1, /* a TxFile */
	TX_STEP_DROP_DELTA,	   /* a TxFile */
	TX_STEP_ADD_BASE,	   /* its TxFiles; the argument is its version */
	TX_STEP_DROP_BASE,	   /* the argument is its version */
	TX_STEP_PUT_GARBAGE,   /* a TxGarbage up to its log_offset, which is the argument */
	TX_STEP_DROP_GARBAGE,  /* the argument is the file's number */
	TX_STEP_PUT_TAG,	   /* a TxTag */
	TX_STEP_DROP_TAG,	   /* a TxTag */
	TX_STEP_EXPIRE,		   /* kept_version; the argument is oldest_version */
	TX_STEP_FLUSHED,	   /* the newest TxHistoryMark; the argument is flushed_version */
	TX_STEP_MARKS,		   /* all TxHistoryMarks */
	TX_STEP_UNDECIDED,	   /* a TxUndecided up to its locks, and then those */
	TX_STEP_COMMITTED,	   /* the argument is an undecided version */
	TX_STEP_ABORTED,	   /* likewise */
	TX_STEP_PUT_VOID,	   /* the argument is the version */
	TX_STEP_DROP_VOID,	   /* likewise */
	TX_STEP_FILE_TIME	   /* a commit time; the argument is the version */
} TxStepType;

#define TX_GARBAGE_BODY_SIZE offsetof(TxGarbage, log_offset)
#define TX_UNDECIDED_HEAD_SIZE offsetof(TxUndecided, locks)

#endif
