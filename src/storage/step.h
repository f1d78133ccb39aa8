/*
 * step.h
 *	  How the steps of an edit are stored: a TxStep, then `size` bytes.
 */
#ifndef TX_STEP_H
#define TX_STEP_H

#include "storage/storage.h"

typedef enum TxStepType
{
	TX_STEP_ADD_DELTA = 1, /* a TxFile */
	TX_STEP_DROP_DELTA,	   /* a TxFile */
	TX_STEP_ADD_BASE,	   /* its TxFiles; the argument is its version */
	TX_STEP_DROP_BASE,	   /* the argument is its version */
	TX_STEP_PUT_GARBAGE,   /* a TxGarbage */
	TX_STEP_DROP_GARBAGE,  /* the argument is the file's number */
	TX_STEP_PUT_TAG,	   /* a TxTag */
	TX_STEP_DROP_TAG,	   /* a TxTag */
	TX_STEP_EXPIRE,		   /* kept_version; the argument is oldest_version */
	TX_STEP_FLUSHED,	   /* the newest TxHistoryMark; the argument is flushed_version */
	TX_STEP_MARKS		   /* all TxHistoryMarks */
} TxStepType;

typedef struct TxStep
{
	uint16 type;
	uint16 bucket;
	uint32 size;
	int64 argument;
} TxStep;

#endif
