/*
 * command.h
 *	  A running utility statement, and the relations that it has touched.
 *
 * The object access hook notes what PostgreSQL does to relations.  When the statement is done and
 * the catalog is whole again, each txtable table among them is checked, and its storage is brought
 * in line with the catalog.  A nested statement has its own TxCommand, and finishes on its own.
 */
#ifndef TX_COMMAND_H
#define TX_COMMAND_H

#include "nodes/parsenodes.h"
#include "utils/relcache.h"

#include "merge/view.h"

#define TX_TOUCH_ALTERED 0x00
#define TX_TOUCH_ADOPTED 0x01 /* it was created as a txtable table, or converted to one */
#define TX_TOUCH_REWRITTEN                                                                         \
	0x02					 /* PostgreSQL copied its rows, and none were checked for duplicates */
#define TX_TOUCH_JOINED 0x04 /* it may have come under a publication, with its partitions */
#define TX_TOUCH_NEW_INDEX 0x08 /* the relation is an index */
#define TX_TOUCH_KEY_DROPPED 0x10
#define TX_TOUCH_RETYPED_INDEX 0x20	 /* its values no longer hash or sort as they did */
#define TX_TOUCH_SILENCED 0x40		 /* its option changelog has been turned off */
#define TX_TOUCH_REPARENTED 0x80	 /* it has gained or lost a parent */
#define TX_TOUCH_DELETE_COLUMN 0x100 /* that option has been given a column */

typedef struct TxTouch
{
	Oid relid;
	int flags;
	TxView *old_view; /* made before a column that the merge needs changed its meaning */
	int64 old_writes; /* how many records this transaction had written to the table by then */
} TxTouch;

typedef struct TxCommand
{
	Node *statement;
	MemoryContext context;
	List *touched;
	struct TxCreation *creation; /* of a txtable table, until PostgreSQL has made it */
	Oid dropped_database;
	TxStorage dropped_tree; /* by DROP INDEX CONCURRENTLY, which commits before it is done */
	bool noticed_index;
} TxCommand;

extern TxTouch *tx_command_touch(TxCommand *command, Oid relid, int flags);

/* Notes the rows of a table as they are now, unless that has been done already. */
extern void tx_command_keep_view(TxCommand *command, Relation rel);

/* Whether the statement is an ALTER TABLE with such a subcommand. */
extern bool tx_command_alters(const TxCommand *command, AlterTableType subtype);

/* Whether it computes a column's values anew, with USING or SET EXPRESSION. */
extern bool tx_subcommand_has_expression(const AlterTableCmd *cmd);

extern void tx_command_finish(TxCommand *command);

#endif
