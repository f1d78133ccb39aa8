/*
 * attempt.c
 *	  Catches the errors that a report is meant to list.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/resowner.h"

#include "api/attempt.h"

/* The actions ask for nothing that could be refused, so 0A000 means a newer format. */
static bool
is_damage(int code)
{
	return code == ERRCODE_DATA_CORRUPTED || code == ERRCODE_IO_ERROR ||
		   code == ERRCODE_FEATURE_NOT_SUPPORTED;
}

ErrorData *
tx_attempt(void (*action)(Relation rel, void *arg), Relation rel, void *arg,
		   bool (*is_expected)(int code))
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		action(rel, arg);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;

	if (error != NULL && !is_expected(error->sqlerrcode))
		ReThrowError(error);
	return error;
}

char *
tx_catch_damage(void (*action)(Relation rel, void *arg), Relation rel, void *arg)
{
	const ErrorData *error = tx_attempt(action, rel, arg, is_damage);

	return error != NULL ? error->message : NULL;
}
