/*
 * alter.c
 *	  Carries out the parts of ALTER TABLE that change a txtable table's options.
 *
 * PostgreSQL would check the whole stored list at any SET or RESET, and reject our names.  So on
 * our tables its own parameters are set here as well, and it is left with the other subcommands.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "commands/extension.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "changelog/policy.h"
#include "compat.h"
#include "ddl/alter.h"
#include "ddl/create.h"
#include "ddl/reloptions.h"
#include "ddl/stray_options.h"
#include "txn/citus.h"
#include "txn/table.h"

bool
tx_command_alters_options(const TxCommand *command)
{
	return tx_command_alters(command, AT_SetRelOptions) ||
		   tx_command_alters(command, AT_ResetRelOptions) ||
		   tx_command_alters(command, AT_SetAccessMethod);
}

static bool
changes_options(const AlterTableCmd *cmd)
{
	return cmd->subtype == AT_SetRelOptions || cmd->subtype == AT_ResetRelOptions;
}

/* The TxOptionIds that the subcommands set or reset. */
static Bitmapset *
named_options(List *cmds)
{
	Bitmapset *named = NULL;
	ListCell *cell;

	foreach(cell, cmds)
	{
		AlterTableCmd *cmd = lfirst_node(AlterTableCmd, cell);
		ListCell *option;

		foreach(option, changes_options(cmd) ? castNode(List, cmd->def) : NIL)
		{
			TxOptionId id;

			if (tx_option_identify(lfirst_node(DefElem, option), &id))
				named = bms_add_member(named, id);
		}
	}
	return named;
}

static LOCKMODE
lock_level(List *cmds, const Bitmapset *named)
{
	LOCKMODE mode = AlterTableGetLockLevel(cmds);

	for (int id = -1; (id = bms_next_member(named, id)) >= 0;)
		mode = Max(mode, tx_option_lock_level(id));
	return mode;
}

/*
 * Whether the relation is ours after the statement.  Where a partitioned table cannot have an
 * access method, our options stand in for it, and the subcommand is emptied.
 */
static bool
ends_as_ours(List *cmds, char relkind, bool ours)
{
	bool was_ours = ours;
	ListCell *cell;

	foreach(cell, cmds)
	{
		AlterTableCmd *cmd = lfirst_node(AlterTableCmd, cell);
		bool partitioned = relkind == RELKIND_PARTITIONED_TABLE;
		const char *method = cmd->name || partitioned ? cmd->name : default_table_access_method;

		if (cmd->subtype != AT_SetAccessMethod)
			continue;
		ours = method != NULL && get_table_am_oid(method, false) == tx_access_method_oid();
		if (partitioned && !TX_PARENTS_HAVE_ACCESS_METHODS && (ours || was_ours))
			cmd->subtype = AT_SetRelOptions;
	}
	return ours;
}

/* Returns those that remain. */
static List *
apply_subcommands(List *cmds, TxOptionSet *set, char relkind)
{
	ListCell *cell;

	(void) tx_reloptions_apply(set, NIL, false);
	foreach(cell, cmds)
	{
		AlterTableCmd *cmd = lfirst_node(AlterTableCmd, cell);
		bool reset = cmd->subtype == AT_ResetRelOptions;
		List *others;

		if (!changes_options(cmd))
			continue;
		others = tx_reloptions_apply(set, castNode(List, cmd->def), reset);
		tx_reloptions_apply_others(set, others, reset, relkind);
		cmds = foreach_delete_current(cmds, cell);
	}
	return cmds;
}

/* Unlike other options, a ttl says which rows the parent has, so its partitions must agree. */
static void
pass_ttl_down(TxCommand *command, Oid parent, const TxOptionSet *parents)
{
	List *tree = find_all_inheritors(parent, tx_option_lock_level(TX_OPTION_TTL), NULL);
	ListCell *cell;

	for_each_from(cell, tree, 1)
	{
		Oid relid = lfirst_oid(cell);
		TxOptionSet set;

		if (!tx_relid_is_txtable(relid) && !tx_relid_is_parent(relid))
			continue;
		if (!tx_owns_relation(relid, GetUserId()))
			aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(relid));
		tx_option_set_load(relid, &set);
		set.values[TX_OPTION_TTL] = parents->values[TX_OPTION_TTL];
		set.values[TX_OPTION_TTL_COLUMN] = parents->values[TX_OPTION_TTL_COLUMN];
		tx_reloptions_store(relid, &set);
		InvokeObjectPostAlterHook(RelationRelationId, relid, 0);
		tx_command_touch(command, relid, TX_TOUCH_ALTERED);
	}
	CommandCounterIncrement();
}

/* The server passes over an empty SET, and over names that RESET does not find. */
static void
drop_our_options(List *cmds, Oid relid)
{
	ListCell *cell;

	foreach(cell, cmds)
	{
		AlterTableCmd *cmd = lfirst_node(AlterTableCmd, cell);

		if (cmd->subtype == AT_SetRelOptions)
			cmd->def =
				(Node *) tx_drop_our_options(castNode(List, cmd->def), get_rel_name(relid), false);
	}
}

void
tx_alter_prepare(TxCommand *command)
{
	AlterTableStmt *alter = castNode(AlterTableStmt, command->statement);
	Bitmapset *named = named_options(alter->cmds);
	Bitmapset *of_ttl = bms_add_member(bms_make_singleton(TX_OPTION_TTL), TX_OPTION_TTL_COLUMN);
	Oid relid = AlterTableLookupRelation(alter, lock_level(alter->cmds, named));
	char relkind = get_rel_relkind(relid);
	bool sets_method = tx_command_alters(command, AT_SetAccessMethod);
	bool passes_ttl = alter->relation->inh && bms_overlap(named, of_ttl);
	bool passes_all = passes_ttl && bms_is_subset(named, of_ttl);
	TxOptionSet set;
	const char *delete_column;
	bool was_off = tx_changelog_is_off(relid);
	bool was_ours;
	bool ours;

	if (!RELKIND_HAS_TABLE_AM(relkind) && relkind != RELKIND_PARTITIONED_TABLE)
		return;
	was_ours = tx_relid_is_txtable(relid) || tx_relid_is_parent(relid);
	ours = ends_as_ours(alter->cmds, relkind, was_ours);
	if (!ours)
		drop_our_options(alter->cmds, relid);
	if (!ours && !was_ours)
		return;
	tx_citus_check_options(relid, alter->cmds, was_ours, ours);

	tx_option_set_load(relid, &set);
	delete_column = set.values[TX_OPTION_DELETE_COLUMN];
	if (ours)
		alter->cmds = apply_subcommands(alter->cmds, &set, relkind);
	else
		memset(set.values, 0, sizeof(set.values));
	tx_reloptions_store(relid, &set);
	if (relkind == RELKIND_PARTITIONED_TABLE && ours != was_ours)
		tx_parent_depend(relid, ours);
	InvokeObjectPostAlterHook(RelationRelationId, relid, 0);
	CommandCounterIncrement();
	tx_command_touch(command, relid,
					 relkind == RELKIND_RELATION && !was_off &&
							 tx_option_changelog(&set) == TX_CHANGELOG_OFF && !creating_extension ?
						 TX_TOUCH_SILENCED :
						 TX_TOUCH_ALTERED);
	if (set.values[TX_OPTION_DELETE_COLUMN] != delete_column)
		tx_command_touch(command, relid, TX_TOUCH_DELETE_COLUMN);

	if (relkind == RELKIND_PARTITIONED_TABLE && ours && passes_ttl)
		pass_ttl_down(command, relid, &set);
	if (relkind == RELKIND_PARTITIONED_TABLE && ours && was_ours && !sets_method && !passes_all &&
		find_inheritance_children(relid, NoLock) != NIL)
		ereport(NOTICE,
				errmsg("the options of partitioned table \"%s\" apply to new partitions only",
					   get_rel_name(relid)),
				passes_ttl ? errdetail("Its ttl applies to the existing ones too.") : 0,
				errhint("To change an existing partition, alter it by name."));
}
