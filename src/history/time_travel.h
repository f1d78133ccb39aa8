/*
 * time_travel.h
 *	  Historical reads as scans of the table itself.
 *
 * txtable.version_as_of(NULL::t, v) and its three siblings become "t TABLESAMPLE
 * txtable.version_as_of(v)".  Such a clause samples nothing: it names a view, and the scan returns
 * every row of that view.  Today's NOT NULL and CHECK constraints need not hold for those rows.
 */
#ifndef TX_TIME_TRAVEL_H
#define TX_TIME_TRAVEL_H

#include "nodes/execnodes.h"
#include "nodes/parsenodes.h"
#include "nodes/pathnodes.h"

#include "merge/view.h"

#define TX_TIME_TRAVEL_MAX_ARGS 2

typedef struct TxTravelForm
{
	const char *name; /* of both the function and the sampling method */
	bool by_time;	  /* its arguments are times, not versions */
	bool between;	  /* it has two, and is incremental */
} TxTravelForm;

/* The form of a function or sampling method, or NULL if it is not one of ours. */
extern const TxTravelForm *tx_travel_form(Oid function);

/* Whether it is the extension's function of this name. */
extern bool tx_is_history_function(Oid function, const char *name);

/* Refuses a relation that cannot be read in this form.  Partitions are checked on their own. */
extern void tx_time_travel_check_table(Oid relid, const TxTravelForm *form);

/* Whether the entry has one of these clauses, as opposed to none or a real sample. */
extern bool tx_is_time_travel(const RangeTblEntry *rte);

/*
 * The view that a clause names, in the current memory context.  `method` is the clause's
 * tsmhandler, and `args` are its evaluated arguments (int8 or timestamptz), which may hold
 * parameters, subplans and lateral references.  The same arguments and snapshot give the same
 * rows, in parallel workers too, so keep the view over rescans while the arguments stay equal.
 * The view has no own writes, may be incremental, and is already declared to SERIALIZABLE.
 */
extern TxView *tx_time_travel_view(Relation rel, Snapshot snapshot, Oid method, const Datum *args,
								   const bool *isnull);

/*
 * For the table access method's sample callbacks: the view to return whole, or NULL for a real
 * sample.  A rescan may change it, so ask at the first block of each scan.  The previous view
 * lasts until the next change but one.
 */
extern TxView *tx_time_travel_sample_view(SampleScanState *node);

/* For each relation that the planner opens: foreign partitions too, which ignore the clause. */
extern void tx_check_historical_relation(PlannerInfo *root, Oid relid, bool is_parent,
										 RelOptInfo *rel);

#endif
