/*
 * budget.c
 *	  The queue of what is kept, and the stack of what running statements hold.
 */
#include "postgres.h"

#include <limits.h>

#include "access/xact.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "support/budget.h"

/* A context recycles only chunks of up to an eighth of its block size by itself. */
#define SMALLEST_BLOCK 1024

int tx_budget_nheld;

static int budget_kb = 64 * 1024;

static dlist_head queue = DLIST_STATIC_INIT(queue); /* newest first */
static dlist_head held = DLIST_STATIC_INIT(held);	/* newest first */
static TxKept *oversize;
static size_t used; /* by what is queued or pinned */

size_t
tx_budget_size(void)
{
	return (size_t) budget_kb * 1024;
}

bool
tx_budget_has_room(size_t bytes)
{
	return used + bytes <= tx_budget_size();
}

void
tx_budget_forget(TxKept *kept)
{
	Assert(kept->state != TX_KEPT_HELD);
	if (kept->state == TX_KEPT_QUEUED)
		dlist_delete(&kept->node);
	if (kept->state == TX_KEPT_QUEUED || kept->state == TX_KEPT_PINNED)
		used -= kept->bytes;
	if (kept->state == TX_KEPT_OVERSIZE)
		oversize = NULL;
	kept->state = TX_KEPT_NOWHERE;
}

static void
evict(TxKept *kept)
{
	tx_budget_forget(kept);
	kept->kind->evict(kept);
}

void
tx_budget_keep(TxKept *kept)
{
	tx_budget_forget(kept);
	kept->bytes = kept->kind->measure(kept);
	if (kept->kind->may_exceed && kept->bytes > tx_budget_size())
	{
		if (oversize != NULL)
			evict(oversize);
		oversize = kept;
		kept->state = TX_KEPT_OVERSIZE;
	}
	else if (kept->bytes > 0)
	{
		dlist_push_head(&queue, &kept->node);
		used += kept->bytes;
		kept->state = TX_KEPT_QUEUED;
	}
}

void
tx_budget_touch(TxKept *kept)
{
	Assert(kept->state == TX_KEPT_QUEUED || kept->state == TX_KEPT_PINNED);
	if (kept->state == TX_KEPT_QUEUED)
		dlist_move_head(&queue, &kept->node);
}

void
tx_budget_pin(TxKept *kept)
{
	Assert(kept->state == TX_KEPT_QUEUED);
	dlist_delete(&kept->node);
	kept->state = TX_KEPT_PINNED;
}

static pg_noinline void
evict_for(size_t bytes)
{
	while (!tx_budget_has_room(bytes) && !dlist_is_empty(&queue))
	{
		TxKept *oldest = dlist_tail_element(TxKept, node, &queue);

		if (oldest->reprieves > 0)
		{
			oldest->reprieves--;
			dlist_move_head(&queue, &oldest->node);
			continue;
		}
		if (oversize != NULL && oversize->kind == oldest->kind)
			evict(oversize);
		evict(oldest);
	}
}

/* Every statement comes here, on heap tables too. */
void
tx_budget_make_room(size_t bytes)
{
	if (!tx_budget_has_room(bytes))
		evict_for(bytes);
}

void
tx_budget_start_holding(TxKept *kept)
{
	tx_budget_forget(kept);
	kept->state = TX_KEPT_HELD;
	kept->held_in = GetCurrentSubTransactionId();
	dlist_push_head(&held, &kept->node);
	tx_budget_nheld++;
}

void
tx_budget_stop_holding(int mark)
{
	while (tx_budget_nheld > mark)
	{
		TxKept *kept = dlist_container(TxKept, node, dlist_pop_head_node(&held));

		tx_budget_nheld--;
		kept->state = TX_KEPT_NOWHERE;
		tx_budget_keep(kept);
	}
}

void
tx_budget_abort_subtransaction(SubTransactionId subid)
{
	while (tx_budget_nheld > 0 && dlist_head_element(TxKept, node, &held)->held_in >= subid)
		tx_budget_stop_holding(tx_budget_nheld - 1);
}

/*
 * With no minimum size the server may hand out a used context, which goes on recycling chunks as
 * large as its first owner's block size allowed, and so never gives their memory back.
 */
MemoryContext
tx_budget_context(const char *constant_name)
{
	return AllocSetContextCreateInternal(TopMemoryContext, constant_name, SMALLEST_BLOCK,
										 SMALLEST_BLOCK, SMALLEST_BLOCK);
}

void
tx_budget_init(void)
{
	DefineCustomIntVariable(
		"txtable.read_cache", "Memory that each process keeps between statements, for all tables.",
		"It holds tails, lists of files, footers, filters and looked-up chunks.", &budget_kb,
		budget_kb, 0, MAX_KILOBYTES, PGC_USERSET, GUC_UNIT_KB, NULL, NULL, NULL);
}
