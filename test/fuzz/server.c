/*
 * server.c
 *	  libFuzzer's entry points, and stand-ins for the server's memory contexts and errors.
 */
#include "postgres.h"

#include <setjmp.h>

#include "lib/ilist.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "access/xact.h"
#include "format/bytes.h"
#include "fuzz.h"
#include "support/wait_point.h"

/* Malformed input may ask for up to a gigabyte.  Past this, the stand-in is out of memory. */
#define MEMORY_LIMIT (64 * 1024 * 1024)

typedef struct Context
{
	MemoryContextData public;
	dlist_node node; /* among its parent's children */
	dlist_head children;
	dlist_head chunks;
} Context;

typedef struct Chunk
{
	dlist_node node;
	Context *context;
	size_t size;
} Chunk;

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8 *data, size_t size);

MemoryContext CurrentMemoryContext;
MemoryContext TopMemoryContext;
volatile sig_atomic_t InterruptPending;
bool tx_wait_points_enabled;
int effective_io_concurrency;

static jmp_buf on_error;
static int error_level;
static int error_code;
static const char *error_message;

MemoryContext
AllocSetContextCreateInternal(MemoryContext parent, const char *name, Size min, Size first,
							  Size max)
{
	Context *context = calloc(1, sizeof(Context));

	context->public.type = T_AllocSetContext;
	context->public.parent = parent;
	dlist_init(&context->children);
	dlist_init(&context->chunks);
	if (parent != NULL)
		dlist_push_head(&((Context *) parent)->children, &context->node);
	return &context->public;
}

void
MemoryContextRegisterResetCallback(MemoryContext context, MemoryContextCallback *callback)
{
	callback->next = context->reset_cbs;
	context->reset_cbs = callback;
}

void
MemoryContextReset(MemoryContext public)
{
	Context *context = (Context *) public;

	while (!dlist_is_empty(&context->children))
		MemoryContextDelete(&dlist_head_element(Context, node, &context->children)->public);
	for (; public->reset_cbs != NULL; public->reset_cbs = public->reset_cbs->next)
	public->reset_cbs->func(public->reset_cbs->arg);
	while (!dlist_is_empty(&context->chunks))
		pfree(dlist_head_element(Chunk, node, &context->chunks) + 1);
}

void
MemoryContextDelete(MemoryContext context)
{
	MemoryContextReset(context);
	dlist_delete(&((Context *) context)->node);
	free(context);
}

void *
MemoryContextAllocExtended(MemoryContext context, Size size, int flags)
{
	Chunk *chunk;

	if (!(flags & MCXT_ALLOC_HUGE) && !AllocSizeIsValid(size))
		elog(ERROR, "invalid memory alloc request size");
	if (size > MEMORY_LIMIT)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY));
	chunk = malloc(sizeof(Chunk) + size);
	chunk->context = (Context *) context;
	chunk->size = size;
	dlist_push_head(&chunk->context->chunks, &chunk->node);
	return flags & MCXT_ALLOC_ZERO ? memset(chunk + 1, 0, size) : chunk + 1;
}

#define ALLOCATOR(name, flags)                                                                     \
	void *name(MemoryContext context, Size size)                                                   \
	{                                                                                              \
		return MemoryContextAllocExtended(context, size, flags);                                   \
	}

ALLOCATOR(MemoryContextAlloc, 0)
ALLOCATOR(MemoryContextAllocZero, MCXT_ALLOC_ZERO)
ALLOCATOR(MemoryContextAllocHuge, MCXT_ALLOC_HUGE)

void *
palloc(Size size)
{
	return MemoryContextAlloc(CurrentMemoryContext, size);
}

void *
palloc_extended(Size size, int flags)
{
	return MemoryContextAllocExtended(CurrentMemoryContext, size, flags);
}

void *
palloc0(Size size)
{
	return MemoryContextAllocZero(CurrentMemoryContext, size);
}

void
pfree(void *pointer)
{
	Chunk *chunk = (Chunk *) pointer - 1;

	dlist_delete(&chunk->node);
	free(chunk);
}

void *
repalloc(void *pointer, Size size)
{
	Chunk *chunk = (Chunk *) pointer - 1;
	void *moved = MemoryContextAlloc(&chunk->context->public, size);

	memcpy(moved, pointer, Min(size, chunk->size));
	pfree(pointer);
	return moved;
}

void *
repalloc_huge(void *pointer, Size size)
{
	return repalloc(pointer, size);
}

Size
GetMemoryChunkSpace(void *pointer)
{
	return ((Chunk *) pointer - 1)->size;
}

char *
pstrdup(const char *string)
{
	return strcpy(palloc(strlen(string) + 1), string);
}

bool
errstart(int level, const char *domain)
{
	error_level = level;
	error_code = ERRCODE_INTERNAL_ERROR;
	return level >= ERROR;
}

bool
errstart_cold(int level, const char *domain)
{
	return errstart(level, domain);
}

int
errcode(int code)
{
	return error_code = code;
}

int
errcode_for_file_access(void)
{
	return errcode(ERRCODE_INTERNAL_ERROR);
}

#define MESSAGE(name)                                                                              \
	int name(const char *format, ...)                                                              \
	{                                                                                              \
		error_message = format;                                                                    \
		return 0;                                                                                  \
	}

MESSAGE(errmsg)
MESSAGE(errmsg_internal)
MESSAGE(errdetail)
MESSAGE(errhint)

void
errfinish(const char *file, int line, const char *function)
{
	if (error_level == ERROR && error_code != ERRCODE_INTERNAL_ERROR)
		longjmp(on_error, 1);
	fprintf(stderr, "%s:%d: internal error: %s\n", file, line, error_message);
	abort();
}

#if PG_VERSION_NUM >= 160000
void
ExceptionalCondition(const char *condition, const char *file, int line)
#else
void
ExceptionalCondition(const char *condition, const char *type, const char *file, int line)
#endif
{
	fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
	abort();
}

SubTransactionId
GetCurrentSubTransactionId(void)
{
	return TopSubTransactionId;
}

void
check_stack_depth(void)
{
}

void
fuzz_seed(const void *data, size_t size)
{
	static int count;
	const char *corpus = getenv("CORPUS");
	FILE *file = corpus != NULL ? fopen(psprintf("%s/seed-%d", corpus, count++), "wb") : NULL;

	if (file != NULL && (fwrite(data, 1, size, file) != size || fclose(file) != 0))
		abort();
}

void
fuzz_bytes(FuzzInput *input, void *out, size_t size)
{
	size_t available = Min(size, input->size);

	memset(out, 0, size);
	memcpy(out, input->data, available);
	input->data += available;
	input->size -= available;
}

uint64
fuzz_number(FuzzInput *input, int nbytes)
{
	uint64 number = 0;

	fuzz_bytes(input, &number, nbytes);
	return number;
}

char *
fuzz_copy_with_slack(const char *data, size_t size)
{
	return memcpy(palloc(size + TX_SLACK), data, size);
}

int
LLVMFuzzerInitialize(int *argc, char ***argv)
{
	TopMemoryContext = AllocSetContextCreate(NULL, "top", ALLOCSET_DEFAULT_SIZES);
	CurrentMemoryContext = TopMemoryContext;
	if (setjmp(on_error) != 0)
		abort();
	fuzz_begin();
	return 0;
}

int
LLVMFuzzerTestOneInput(const uint8 *data, size_t size)
{
	MemoryContext top = TopMemoryContext;
	MemoryContext context = AllocSetContextCreate(top, "input", ALLOCSET_DEFAULT_SIZES);
	FuzzInput input = {(const char *) data, size};

	CurrentMemoryContext = context;
	if (setjmp(on_error) == 0)
		fuzz_one(&input);
	CurrentMemoryContext = TopMemoryContext = top;
	MemoryContextDelete(context);
	return 0;
}
