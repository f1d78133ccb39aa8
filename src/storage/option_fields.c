/*
 * option_fields.c
 *	  Gathers the options for single columns into `aggregates`.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "parser/scansup.h"

#include "storage/option_columns.h"
#include "storage/option_fields.h"
#include "storage/option_text.h"

#define PREFIX "fields."

typedef enum FieldKind
{
	FIELD_NONE,
	FIELD_FUNCTION,
	FIELD_DELIMITER
} FieldKind;

static const struct
{
	const char *suffix;
	FieldKind kind;
} kinds[] = {
	{".agg", FIELD_FUNCTION},
	{".listagg.delimiter", FIELD_DELIMITER},
	{".string_agg.delimiter", FIELD_DELIMITER},
};

/* The column's name may have dots of its own, and may be in double quotes. */
static FieldKind
parse_field(const DefElem *def, TxOptionColumn *column)
{
	const char *name = tx_option_written_name(def);

	if (pg_strncasecmp(name, PREFIX, strlen(PREFIX)) != 0)
		return FIELD_NONE;
	name += strlen(PREFIX);
	for (int i = 0; i < lengthof(kinds); i++)
	{
		int length = (int) strlen(name) - (int) strlen(kinds[i].suffix);
		const char *text;

		if (length <= 0 || pg_strcasecmp(name + length, kinds[i].suffix) != 0)
			continue;
		text = tx_skip_spaces(pnstrdup(name, length));
		*column = (TxOptionColumn){.quoted = *text == '"'};
		column->name = column->quoted ? tx_take_quoted(&text) : tx_take_until(&text, "");
		if (column->name != NULL && column->name[0] != '\0' && *text == '\0')
			return kinds[i].kind;
	}
	return FIELD_NONE;
}

bool
tx_option_is_field(const DefElem *def)
{
	TxOptionColumn column;

	return parse_field(def, &column) != FIELD_NONE;
}

static const char *
folded_name(const TxOptionColumn *column)
{
	return column->quoted ?
			   column->name :
			   downcase_truncate_identifier(column->name, (int) strlen(column->name), false);
}

/* There may be no table yet to ask, so this follows tx_option_column_lookup() by the names. */
static TxOptionColumn *
find_item(List *items, const TxOptionColumn *column)
{
	TxOptionColumn *as_written = NULL;
	ListCell *cell;

	foreach(cell, items)
	{
		TxOptionColumn *item = lfirst(cell);

		if (strcmp(folded_name(item), folded_name(column)) == 0)
			return item;
		if (strcmp(item->name, column->name) == 0)
			as_written = item;
	}
	return as_written;
}

/* `given` has the items that the statement has set in this respect. */
static void
note_given(List **given, TxOptionColumn *item, const DefElem *def)
{
	if (list_member_ptr(*given, item))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("parameter \"%s\" specified more than once", tx_option_written_name(def)),
				errdetail("Column \"%s\" is also named by another option of the statement.",
						  item->name));
	*given = lappend(*given, item);
}

static List *
set_function(List *items, const TxOptionColumn *column, DefElem *def, List **given)
{
	TxOptionColumn *item = find_item(items, column);
	const char *value = defGetString(def);

	if (item == NULL)
	{
		item = palloc(sizeof(TxOptionColumn));
		*item = *column;
		items = lappend(items, item);
	}
	note_given(given, item, def);
	item->fold = tx_fold_parse(tx_option_written_name(def), tx_take_until(&value, ""));
	if (item->fold != TX_FOLD_LISTAGG)
		item->delimiter = NULL;
	return items;
}

static void
set_delimiter(TxOptionColumn *item, const TxOptionColumn *column, DefElem *def, List **given)
{
	if (item == NULL || item->fold != TX_FOLD_LISTAGG)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"%s\" needs the function listagg for column \"%s\"",
					   tx_option_written_name(def), column->name),
				errhint("Add \"fields.%s.agg\" = 'listagg'.", column->name));
	note_given(given, item, def);
	item->delimiter = defGetString(def);
}

/* Functions come first, so that the order of a statement's options does not count. */
const char *
tx_option_apply_fields(const char *aggregates, bool is_new, List *fields, bool reset)
{
	List *items = tx_option_columns(TX_OPTION_AGGREGATES, aggregates);
	List *given = is_new ? list_copy(items) : NIL;
	TxOptionColumn column;
	ListCell *cell;

	foreach(cell, fields)
	{
		if (parse_field(lfirst(cell), &column) != FIELD_FUNCTION)
			continue;
		items = reset ? list_delete_ptr(items, find_item(items, &column)) :
						set_function(items, &column, lfirst(cell), &given);
	}
	given = NIL;
	foreach(cell, is_new ? items : NIL)
		if (((TxOptionColumn *) lfirst(cell))->delimiter != NULL)
			given = lappend(given, lfirst(cell));
	foreach(cell, fields)
	{
		TxOptionColumn *item;

		if (parse_field(lfirst(cell), &column) != FIELD_DELIMITER)
			continue;
		item = find_item(items, &column);
		if (!reset)
			set_delimiter(item, &column, lfirst(cell), &given);
		else if (item != NULL)
			item->delimiter = NULL;
	}
	return tx_option_columns_text(TX_OPTION_AGGREGATES, items);
}
