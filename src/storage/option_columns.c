/*
 * option_columns.c
 *	  Reads and writes the lists of columns in bucket_key, aggregates and their like.
 */
#include "postgres.h"

#include "parser/scansup.h"
#include "utils/builtins.h"

#include "storage/option_columns.h"
#include "storage/option_text.h"

/* In the order of the enum. */
static const struct config_enum_entry folds[] = {
	{"last_non_null", TX_FOLD_LAST_NON_NULL},
	{"sum", TX_FOLD_SUM},
	{"min", TX_FOLD_MIN},
	{"max", TX_FOLD_MAX},
	{"bool_and", TX_FOLD_BOOL_AND},
	{"bool_or", TX_FOLD_BOOL_OR},
	{"first_value", TX_FOLD_FIRST_VALUE},
	{"last_value", TX_FOLD_LAST_VALUE},
	{NULL},
};

const char *
tx_fold_name(TxFold fold)
{
	return folds[fold].name;
}

/* Each take_ function adds to the list and advances the text, or returns false if it is malformed.
 */
static bool
take_name(const char **text, const char *delimiters, List **columns)
{
	TxOptionColumn *column = palloc0(sizeof(TxOptionColumn));

	*text = tx_skip_spaces(*text);
	column->quoted = **text == '"';
	column->name = column->quoted ? tx_take_quoted(text) : tx_take_until(text, delimiters);
	*columns = lappend(*columns, column);
	return column->name != NULL && column->name[0] != '\0';
}

static bool
take_aggregate(const char **text, List **columns)
{
	int fold;

	if (!take_name(text, ",=", columns) || !tx_take_char(text, '='))
		return false;
	fold = tx_find_word(folds, tx_take_until(text, ","));
	if (fold < 0)
		return false;
	((TxOptionColumn *) llast(*columns))->fold = (TxFold) fold;
	return true;
}

static bool
take_group(const char **text, List **columns)
{
	if (!take_name(text, ",()", columns) || !tx_take_char(text, '('))
		return false;
	if (tx_take_char(text, ')'))
		return true;
	do
	{
		if (!take_name(text, ",()", columns))
			return false;
		((TxOptionColumn *) llast(*columns))->in_group = true;
	} while (tx_take_char(text, ','));
	return tx_take_char(text, ')');
}

static bool
take_item(TxOptionId id, const char **text, List **columns)
{
	if (id == TX_OPTION_AGGREGATES)
		return take_aggregate(text, columns);
	if (id == TX_OPTION_VERSION_GROUPS)
		return take_group(text, columns);
	return take_name(text, ",=", columns);
}

static const char *
describe_syntax(TxOptionId id)
{
	switch (id)
	{
		case TX_OPTION_BUCKET_KEY:
			return "lists of primary key columns, such as 'a, b'";
		case TX_OPTION_AGGREGATES:
			return psprintf("lists such as 'clicks=sum, seen=max', with the functions %s",
							tx_list_words(folds));
		case TX_OPTION_VERSION_GROUPS:
			return "lists of version columns, each with the columns that it governs, such as "
				   "'paid_at(amount, method), shipped_at(carrier)'";
		default:
			return "the names of single columns";
	}
}

List *
tx_option_columns(TxOptionId id, const char *value)
{
	bool is_list = tx_option_form(id) == TX_FORM_COLUMN_LIST;
	const char *text = value;
	List *columns = NIL;
	bool sound;

	Assert(tx_option_has_columns(id));
	if (value == NULL)
		return NIL;
	do
		sound = take_item(id, &text, &columns);
	while (sound && is_list && tx_take_char(&text, ','));
	if (!sound || *text != '\0')
		tx_reject_option_value(tx_option_name(id), value, describe_syntax(id));
	return columns;
}

char *
tx_option_columns_text(TxOptionId id, List *columns)
{
	StringInfoData text;
	ListCell *cell;

	if (columns == NIL)
		return NULL;
	initStringInfo(&text);
	foreach(cell, columns)
	{
		const TxOptionColumn *column = lfirst(cell);
		const TxOptionColumn *next = lnext(columns, cell) ? lfirst(lnext(columns, cell)) : NULL;
		bool opens_group = id == TX_OPTION_VERSION_GROUPS && !column->in_group;
		bool group_goes_on = next != NULL && next->in_group;

		appendStringInfoString(&text, quote_identifier(column->name));
		if (id == TX_OPTION_AGGREGATES)
			appendStringInfo(&text, "=%s", tx_fold_name(column->fold));
		if (opens_group)
			appendStringInfoChar(&text, '(');
		if (id == TX_OPTION_VERSION_GROUPS && !group_goes_on)
			appendStringInfoChar(&text, ')');
		if (next != NULL && !(opens_group && group_goes_on))
			appendStringInfoString(&text, ", ");
	}
	return text.data;
}

static AttrNumber
column_called(TupleDesc desc, const char *name)
{
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		if (!column->attisdropped && namestrcmp(&column->attname, name) == 0)
			return column->attnum;
	}
	return InvalidAttrNumber;
}

/* A bare name is folded as in SQL; if no column has that name, it is taken as written. */
AttrNumber
tx_option_column_lookup(TupleDesc desc, const TxOptionColumn *column)
{
	int length = (int) strlen(column->name);
	char *name = pstrdup(column->name);
	AttrNumber attno = InvalidAttrNumber;

	truncate_identifier(name, length, false);
	if (!column->quoted)
		attno = column_called(desc, downcase_truncate_identifier(column->name, length, false));
	return attno != InvalidAttrNumber ? attno : column_called(desc, name);
}

AttrNumber
tx_option_column_find(Relation rel, TxOptionId id, const TxOptionColumn *column)
{
	AttrNumber attno = tx_option_column_lookup(RelationGetDescr(rel), column);

	if (attno == InvalidAttrNumber)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("column \"%s\" named in option \"%s\" does not exist in table \"%s\"",
					   column->name, tx_option_name(id), RelationGetRelationName(rel)));
	return attno;
}
