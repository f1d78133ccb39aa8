/*
 * option_columns.c
 *	  Reads and writes the lists of columns in bucket_key, aggregates and their like.
 */
#include "postgres.h"

#include "parser/scansup.h"
#include "utils/builtins.h"

#include "storage/option_columns.h"
#include "storage/option_text.h"

/* In the order of the enum, and then as Fluss spells them. */
static const struct config_enum_entry folds[] = {
	{"last_non_null", TX_FOLD_LAST_NON_NULL},
	{"sum", TX_FOLD_SUM},
	{"min", TX_FOLD_MIN},
	{"max", TX_FOLD_MAX},
	{"bool_and", TX_FOLD_BOOL_AND},
	{"bool_or", TX_FOLD_BOOL_OR},
	{"first_value", TX_FOLD_FIRST_VALUE},
	{"last_value", TX_FOLD_LAST_VALUE},
	{"first_non_null", TX_FOLD_FIRST_NON_NULL},
	{"product", TX_FOLD_PRODUCT},
	{"listagg", TX_FOLD_LISTAGG},
	{"last_value_ignore_nulls", TX_FOLD_LAST_NON_NULL, true},
	{"first_value_ignore_nulls", TX_FOLD_FIRST_NON_NULL, true},
	{"string_agg", TX_FOLD_LISTAGG, true},
	{NULL},
};

const char *
tx_fold_name(TxFold fold)
{
	return folds[fold].name;
}

TxFold
tx_fold_parse(const char *option, const char *value)
{
	int fold = tx_find_word(folds, value);

	if (fold < 0)
		tx_reject_option_value(option, value, tx_list_words(folds));
	return (TxFold) fold;
}

/* Each take_ function advances the text, or returns false if it is malformed. */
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

/* Double quotes are taken too, since single ones have to be doubled inside an option's value. */
static bool
take_delimiter(const char **text, TxOptionColumn *column)
{
	if (column->fold != TX_FOLD_LISTAGG || (**text != '\'' && **text != '"'))
		return false;
	column->delimiter = tx_take_quoted(text);
	return column->delimiter != NULL && tx_take_char(text, ')');
}

static bool
take_aggregate(const char **text, List **columns)
{
	int fold;

	if (!take_name(text, ",=", columns) || !tx_take_char(text, '='))
		return false;
	fold = tx_find_word(folds, tx_take_until(text, ",("));
	if (fold < 0)
		return false;
	((TxOptionColumn *) llast(*columns))->fold = (TxFold) fold;
	return !tx_take_char(text, '(') || take_delimiter(text, llast(*columns));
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
			return psprintf(
				"lists such as 'clicks=sum, seen=max, tags=listagg(\";\")', with the functions %s",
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

static void
append_quoted(StringInfo text, const char *inside)
{
	appendStringInfoChar(text, '"');
	for (const char *c = inside; *c != '\0'; c++)
	{
		if (*c == '"')
			appendStringInfoChar(text, '"');
		appendStringInfoChar(text, *c);
	}
	appendStringInfoChar(text, '"');
}

/* A name that was not in quotes stays so if it can, since its letter case is still open. */
static void
append_name(StringInfo text, const TxOptionColumn *column)
{
	bool stays_bare = !column->quoted && strpbrk(column->name, ",=()\"") == NULL;

	appendStringInfoString(text, stays_bare ? column->name : quote_identifier(column->name));
}

static void
append_function(StringInfo text, const TxOptionColumn *column)
{
	appendStringInfo(text, "=%s", tx_fold_name(column->fold));
	if (column->delimiter == NULL)
		return;
	appendStringInfoChar(text, '(');
	append_quoted(text, column->delimiter);
	appendStringInfoChar(text, ')');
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

		append_name(&text, column);
		if (id == TX_OPTION_AGGREGATES)
			append_function(&text, column);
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
