/*
 * txtable.h
 *	  What every part of the module may use: entry points, wait points and refusals.
 */
#ifndef TXTABLE_H
#define TXTABLE_H

#include "access/xact.h"
#include "utils/relcache.h"

extern const struct TableAmRoutine tx_table_am;

static inline bool
tx_event_ends_transaction(XactEvent event)
{
	return event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE ||
		   event == XACT_EVENT_PARALLEL_COMMIT || event == XACT_EVENT_PARALLEL_ABORT;
}

/* Each defines its settings and installs its hooks, once, while the library is preloaded. */
extern void tx_ddl_init(void);
extern void tx_planner_init(void);
extern void tx_aggregate_init(void);
extern void tx_time_travel_init(void);
extern void tx_maintenance_init(void);

/* Has the two functions called when the server sizes and creates shared memory. */
extern void tx_register_shmem(void (*request)(void), void (*startup)(void));

/* The same for one struct.  `attach` gets its memory, to initialize unless it was found. */
extern void tx_register_shared_struct(const char *name, Size (*size)(void),
									  void (*attach)(void *memory, bool found));

/*
 * Lets a test stop a process at a named place.  With txtable.enable_wait_points on, it waits while
 * another session holds pg_advisory_lock(hashtext(name)).  No lightweight lock may be held.
 */
extern bool tx_wait_points_enabled;
extern void tx_wait_at(const char *name);

static inline void
tx_wait_point(const char *name)
{
	if (unlikely(tx_wait_points_enabled))
		tx_wait_at(name);
}

/* Raises 0A000: "<feature> is not supported on txtable table <name>", with the hint. */
extern void tx_refuse(const char *table_name, const char *feature, const char *hint)
	__attribute__((noreturn));

#endif
