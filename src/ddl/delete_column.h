/*
 * delete_column.h
 *	  What DDL owes to the option delete_column, and to the deletes that it made.
 */
#ifndef TX_DELETE_COLUMN_H
#define TX_DELETE_COLUMN_H

#include "nodes/parsenodes.h"
#include "utils/rel.h"

#include "merge/view.h"

/* For a table that has just got the option: raises an error if the column is true in some row. */
extern void tx_check_delete_column(Relation rel);

/*
 * For a rewrite that starts history afresh: writes the deletes that the view remembers to the
 * relation's new storage, or warns that it cannot.  The statement may be NULL.
 */
extern void tx_carry_remembered(TxView *old, Relation rel, const AlterTableStmt *statement);

#endif
