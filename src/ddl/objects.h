/*
 * objects.h
 *	  What to do as PostgreSQL creates, alters and drops objects in the course of a statement.
 *
 * The arguments are those of the object access hook.  A drop may happen outside any statement,
 * as when a session's temporary objects go; the command is then NULL.
 */
#ifndef TX_OBJECTS_H
#define TX_OBJECTS_H

#include "ddl/command.h"

extern void tx_object_created(TxCommand *command, Oid class_id, Oid object_id, int sub_id);
extern void tx_object_altered(TxCommand *command, Oid class_id, Oid object_id, int sub_id);
extern void tx_object_dropping(TxCommand *command, Oid class_id, Oid object_id, int sub_id);

#endif
