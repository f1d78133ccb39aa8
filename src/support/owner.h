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

/*
 * The role as which to call a type's default order and hash: the owner, or InvalidOid if they are
 * all C, which only a superuser can install and which is too quick to pay for a switch.
 */
extern Oid tx_support_role(Oid type, Oid owner);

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
