/*
 * utility.c
 *	  Runs a TxCommand around each utility statement.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "commands/dbcommands.h"
#include "tcop/utility.h"

#include "access/statement.h"
#include "ddl/adopt.h"
#include "ddl/alter.h"
#include "ddl/create.h"
#include "ddl/database.h"
#include "ddl/objects.h"
#include "ddl/publication.h"
#include "ddl/stray_options.h"
#include "ddl/utility.h"
#include "index/rebuild.h"
#include "txn/lifecycle.h"

/* The innermost running statement. */
static TxCommand *current_command = NULL;

void
tx_ddl_object_accessed(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id)
{

	if (access == OAT_POST_CREATE && current_command != NULL)
		tx_object_created(current_command, class_id, object_id, sub_id);
	else if (access == OAT_POST_ALTER && current_command != NULL)
		tx_object_altered(current_command, class_id, object_id, sub_id);
	else if (access == OAT_DROP)
		tx_object_dropping(current_command, class_id, object_id, sub_id);
}

/* Where DDL is not allowed, PostgreSQL must get to say so before we lock or change anything. */
static bool
needs_preparing(const TxCommand *command)
{
	return (tx_statement_creates_table(command->statement) || tx_command_alters_options(command)) &&
		   !XactReadOnly && !IsInParallelMode();
}

static void
prepare(TxCommand *command)
{
	if (IsA(command->statement, AlterTableStmt))
		tx_alter_prepare(command);
	else
		command->creation = tx_create_prepare(command->statement);
}

static void
finish(TxCommand *command)
{
	tx_adopt_attached(command);
	tx_command_finish(command);
	tx_check_publication(command->statement);
	if (command->dropped_tree.id != 0)
		tx_storage_remove_at_commit(&command->dropped_tree);
	if (OidIsValid(command->dropped_database))
		tx_database_dropped(command->dropped_database);
}

void
tx_run_utility(ProcessUtility_hook_type run, PlannedStmt *planned, const char *query,
			   bool read_only_tree, ProcessUtilityContext context, ParamListInfo params,
			   QueryEnvironment *environment, DestReceiver *dest, QueryCompletion *completion)
{
	TxCommand command = {.statement = planned->utilityStmt, .context = CurrentMemoryContext};
	TxCommand *outer = current_command;
	bool preparing = needs_preparing(&command);
	PlannedStmt *editable = preparing && read_only_tree ? copyObject(planned) : planned;
	TxStatement *statement;
	TxRebuildScope rebuilds;

	command.statement = editable->utilityStmt;
	tx_refuse_repacking(command.statement);
	if (preparing)
		prepare(&command);

	statement = tx_statement_begin_utility(command.statement);
	current_command = &command;
	tx_rebuild_scope_begin(&rebuilds, command.statement);
	PG_TRY();
	{
		run(editable, query, read_only_tree && !preparing, context, params, environment, dest,
			completion);
		finish(&command);
	}
	PG_FINALLY();
	{
		tx_rebuild_scope_end(&rebuilds);
		current_command = outer;
		tx_statement_end_utility(statement);
	}
	PG_END_TRY();
}
