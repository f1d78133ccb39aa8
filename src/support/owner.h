/*
 * owner.h
 *	  Runs the code that a table's definition brings along with the rights of the table's owner.
 *
 * Merging is put off, so a domain's check or an operator class's function is called by whoever
 * commits, reads or maintains the table next.  That role never chose to run it.  Every call that
 * txtable makes of its own accord to code that a user can define must go through here.
 */
#ifndef TX_OWNER_H
#define TX_OWNER_H

#include "fmgr.h"

#include "support/domain.h"

typedef struct TxIdentity
{
	Oid user;
	int security;
	int settings_level;
} TxIdentity;

/*
 * Switches to the owner, in a security-restricted operation with a fixed search_path.  Settings
 * changed meanwhile are undone on the way back.  After an error, the abort switches back.
 */
extern void tx_become_owner(Oid owner, TxIdentity *former);
extern void tx_restore_identity(const TxIdentity *former);

/* Between those two: changes a setting until the way back.  Temporary tables are searched last. */
extern void tx_use_setting(const char *name, const char *value);
extern void tx_use_search_path(const char *path);

/* What ALTER ROLE or ALTER DATABASE gives the role's sessions here; or else what RESET gives ours.
 */
extern const char *tx_default_setting(Oid role, const char *name);

/*
 * The role as which to call a type's default order and hash: the owner, or InvalidOid if they are
 * all C, which only a superuser can install and which is too quick to pay for a switch.
 */
extern Oid tx_support_role(Oid type, Oid owner);

extern bool tx_function_is_compiled(Oid function);

/*
 * A call to a user's code from the middle of a merge, which holds pointers into the table's state
 * and into the memory of the row that is being written.  So that code may change and lock no
 * txtable table, and may not read the one that is being merged.
 */
typedef struct TxCallout
{
	const struct TxCallout *outer;
	Oid row_type; /* of that table; if invalid, it may read no txtable table at all */
} TxCallout;

extern const TxCallout *tx_callout; /* the innermost, or NULL */

/* These raise 0A000 if there is a callout that forbids it. */
extern void tx_callout_check_read(const char *table_name, Oid row_type);
extern void tx_callout_check_write(void);

/* As tx_domain_check(), for a value of the table with this row type. */
extern void tx_check_domain_as_owner(Oid owner, Oid row_type, Datum value, Oid domain,
									 TxDomainChecks **cache, MemoryContext context);

extern Datum tx_call_as_owner(Oid owner, FmgrInfo *function, Oid collation, Datum a, Datum b);

/* `role` is from tx_support_role(). */
static inline Datum
tx_call_support(Oid role, FmgrInfo *function, Oid collation, Datum a, Datum b)
{
	if (unlikely(OidIsValid(role)))
		return tx_call_as_owner(role, function, collation, a, b);
	return FunctionCall2Coll(function, collation, a, b);
}

#endif
