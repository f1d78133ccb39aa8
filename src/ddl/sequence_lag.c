/*
 * sequence_lag.c
 *	  Compares a key's sequences with its values.
 *
 * On heap, a sequence that lags makes INSERT fail, and someone mends it.  Under an upsert, each
 * new row would replace an old one in silence.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_sequence.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "ddl/findings.h"
#include "support/owner.h"

/* A name that is cast from text is looked up at each call; this goes by our search_path. */
static Oid
named_relation(const Node *node)
{
	bool is_text = IsA(node, FuncExpr) && ((const FuncExpr *) node)->funcid == F_REGCLASS;
	const Const *name = is_text ? linitial(((const FuncExpr *) node)->args) : (const void *) node;
	List *parts;

	if (!IsA(name, Const) || name->constisnull)
		return InvalidOid;
	if (!is_text)
		return DatumGetObjectId(name->constvalue);
	parts = textToQualifiedNameList(DatumGetTextPP(name->constvalue));
	return RangeVarGetRelid(makeRangeVarFromNameList(parts), NoLock, true);
}

/* The sequence whose next value the node is, if it is one's. */
static Oid
sequence_of(const Node *node)
{
	const FuncExpr *call = (const FuncExpr *) node;

	if (IsA(node, NextValueExpr))
		return ((const NextValueExpr *) node)->seqid;
	if (!IsA(node, FuncExpr) || call->funcid != F_NEXTVAL)
		return InvalidOid;
	return named_relation(linitial(call->args));
}

static bool
find_sequence(Node *node, void *sequence)
{
	return node != NULL && (OidIsValid(*(Oid *) sequence = sequence_of(node)) ||
							expression_tree_walker(node, find_sequence, sequence));
}

static Node *
without_casts(Node *node)
{
	for (;;)
	{
		node = strip_implicit_coercions(node);
		if (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcformat == COERCE_EXPLICIT_CAST)
			node = linitial(((FuncExpr *) node)->args);
		else if (IsA(node, CoerceToDomain))
			node = (Node *) ((CoerceToDomain *) node)->arg;
		else
			return node;
	}
}

static bool
is_number(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID || type == NUMERICOID;
}

static char *
qualified_name(Oid relid)
{
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)),
									  get_rel_name(relid));
}

/* The first row's values as text, or NULLs.  It sees all present rows, as a foreign key does. */
static void
ask_as_owner(Relation rel, const char *query, int ncolumns, char **values)
{
	MemoryContext caller = CurrentMemoryContext;
	TxIdentity identity;

	tx_become_owner(rel->rd_rel->relowner, &identity);
	SetUserIdAndSecContext(rel->rd_rel->relowner, identity.security |
													  SECURITY_RESTRICTED_OPERATION |
													  SECURITY_NOFORCE_RLS);
	tx_use_setting("txtable.as_of", "");
	SPI_connect();
	if (SPI_execute(query, true, 1) != SPI_OK_SELECT)
		elog(ERROR, "could not run \"%s\"", query);
	for (int i = 0; i < ncolumns; i++)
	{
		char *value = SPI_processed > 0 ?
						  SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, i + 1) :
						  NULL;

		values[i] = value != NULL ? MemoryContextStrdup(caller, value) : NULL;
	}
	SPI_finish();
	tx_restore_identity(&identity);
}

/* Keys outside the sequence's range do not count, since it never gives those. */
static void
compare(ReturnSetInfo *result, Relation rel, const char *column, Form_pg_sequence sequence,
		const char *object)
{
	const char *name = qualified_name(sequence->seqrelid);
	bool rises = sequence->seqincrement > 0;
	char *found[2];

	ask_as_owner(
		rel,
		psprintf("SELECT next, farthest FROM "
				 "(SELECT last_value + is_called::int * (" INT64_FORMAT
				 ")::numeric AS next FROM %s) s, "
				 "(SELECT %s(%s)::bigint AS farthest FROM %s%s WHERE %s BETWEEN " INT64_FORMAT
				 " AND " INT64_FORMAT ") t "
				 "WHERE next %s farthest",
				 sequence->seqincrement, name, rises ? "max" : "min", quote_identifier(column),
				 rel->rd_rel->relkind == RELKIND_PARTITIONED_TABLE ? "" : "ONLY ",
				 qualified_name(RelationGetRelid(rel)), quote_identifier(column), sequence->seqmin,
				 sequence->seqmax, rises ? "<=" : ">="),
		lengthof(found), found);
	if (found[0] != NULL)
		tx_add_finding(
			result, rel, TX_HARMS, object,
			psprintf(
				"the sequence will next give %s, but column \"%s\" has reached %s, so new rows could overwrite old ones",
				found[0], column, found[1]),
			psprintf("Run SELECT setval(%s, %s).", quote_literal_cstr(name), found[1]));
}

static void
check_sequence(ReturnSetInfo *result, Relation rel, const char *column, Oid sequence_oid)
{
	HeapTuple tuple = SearchSysCacheCopy1(SEQRELID, ObjectIdGetDatum(sequence_oid));
	Form_pg_sequence sequence;
	const char *object;

	if (!HeapTupleIsValid(tuple))
		return;
	sequence = (Form_pg_sequence) GETSTRUCT(tuple);
	object = tx_describe_object(RelationRelationId, sequence_oid, 0);
	if (sequence->seqcycle)
		tx_add_finding(
			result, rel, TX_HARMS, object,
			psprintf("the sequence of column \"%s\" cycles, so new rows could overwrite old ones",
					 column),
			"Alter it to NO CYCLE, or use merge_engine = strict.");

	if (pg_class_aclcheck(sequence_oid, rel->rd_rel->relowner, ACL_SELECT) == ACLCHECK_OK)
		compare(result, rel, column, sequence, object);
	else
		tx_add_finding(result, rel, TX_HARMS, object,
					   psprintf("the sequence could not be compared with column \"%s\"", column),
					   "Grant the table's owner SELECT on the sequence, and check again.");
}

/* Adds the default's sequence to those seen, and if it is new there and `reports`, compares it. */
static List *
check_default(ReturnSetInfo *result, Relation rel, Form_pg_attribute column, Node *value,
			  List *seen, bool reports)
{
	Oid sequence;

	if (!find_sequence(value, &sequence) || list_member_oid(seen, sequence))
		return seen;
	if (reports && sequence_of(without_casts(value)) == sequence &&
		is_number(getBaseType(column->atttypid)))
		check_sequence(result, rel, NameStr(column->attname), sequence);
	else if (reports)
		tx_add_finding(
			result, rel, TX_CHANGES, tx_describe_object(RelationRelationId, sequence, 0),
			psprintf(
				"column \"%s\" is computed from the sequence, and could not be compared with it",
				NameStr(column->attname)),
			"Make sure that it will give no key that exists, since a new row would overwrite the old one.");
	return lappend_oid(seen, sequence);
}

static Node *
default_of(Oid relid, const char *column)
{
	Relation rel = table_open(relid, AccessShareLock);
	Node *value = build_column_default(rel, get_attnum(relid, column));

	table_close(rel, AccessShareLock);
	return value;
}

/* A row that is routed to a partition has the defaults of the table that its statement named. */
void
tx_find_lagging_sequences(ReturnSetInfo *result, Relation rel, Form_pg_index key, bool only_own)
{
	List *above =
		rel->rd_rel->relispartition ? get_partition_ancestors(RelationGetRelid(rel)) : NIL;

	for (int i = 0; i < key->indnkeyatts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(rel), key->indkey.values[i] - 1);
		List *seen = NIL;
		ListCell *cell;

		foreach(cell, above)
			seen = check_default(result, rel, column,
								 default_of(lfirst_oid(cell), NameStr(column->attname)), seen,
								 !only_own);
		(void) check_default(result, rel, column, build_column_default(rel, column->attnum), seen,
							 true);
	}
}
