/*
 * options.c
 *	  The names and values of a table's options.
 */
#include "postgres.h"

#include <math.h>

#include "access/reloptions.h"
#include "commands/defrem.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "storage/options.h"

#define DEFAULT_RETENTION (24 * USECS_PER_HOUR)
#define MAX_RETENTION_YEARS 1000
#define DEFAULT_COMPRESSION_LEVEL 1
#define MAX_COMPRESSION_LEVEL 22

static const struct
{
	const char *name;
	const char *alias; /* as Fluss or MaxCompute spell it */
} spellings[TX_OPTION_COUNT] = {
	[TX_OPTION_BUCKETS] = {"buckets", "write.bucket.num"},
	[TX_OPTION_BUCKET_KEY] = {"bucket_key", "bucket.key"},
	[TX_OPTION_RETENTION] = {"retention", "acid.data.retain.hours"},
	[TX_OPTION_MERGE_ENGINE] = {"merge_engine", "table.merge-engine"},
	[TX_OPTION_VERSION_COLUMN] = {"version_column", "table.merge-engine.versioned.ver-column"},
	[TX_OPTION_AGGREGATES] = {"aggregates"},
	[TX_OPTION_COMPRESSION_LEVEL] = {"compression_level"},
	[TX_OPTION_AUTO_MAINTENANCE] = {"auto_maintenance"},
	[TX_OPTION_CHANGELOG] = {"changelog"},
	[TX_OPTION_TRANSACTIONAL] = {"transactional"},
};

/* Both lists are in the order of their enums. */
static const struct config_enum_entry engines[] = {
	{"last_row", TX_ENGINE_LAST_ROW},	{"first_row", TX_ENGINE_FIRST_ROW},
	{"versioned", TX_ENGINE_VERSIONED}, {"aggregation", TX_ENGINE_AGGREGATION},
	{"strict", TX_ENGINE_STRICT},		{NULL},
};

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

static const char *const changelog_names[] = {
	[TX_CHANGELOG_AUTO] = "auto", [TX_CHANGELOG_ON] = "on", [TX_CHANGELOG_OFF] = "off"};

static int default_engine = TX_ENGINE_LAST_ROW;

static void reject_value(const char *option, const char *value, const char *valid)
	__attribute__((noreturn));

static void
reject_value(const char *option, const char *value, const char *valid)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for option \"%s\": \"%s\"", option, value),
			errdetail("Valid values are %s.", valid));
}

static const char *
skip_spaces(const char *text)
{
	while (scanner_isspace(*text))
		text++;
	return text;
}

/* Copies the text up to the first of the delimiters, less spaces around it, and advances to that.
 */
static char *
take_until(const char **text, const char *delimiters)
{
	const char *start = skip_spaces(*text);
	size_t length = strcspn(start, delimiters);

	*text = start + length;
	while (length > 0 && scanner_isspace(start[length - 1]))
		length--;
	return pnstrdup(start, length);
}

/* Takes any letter case, and a hyphen for an underscore.  Returns -1 for an unknown word. */
static int
find_word(const struct config_enum_entry *words, const char *text)
{
	char *word = pstrdup(text);

	for (char *c = word; *c; c++)
		if (*c == '-')
			*c = '_';
	for (; words->name; words++)
		if (pg_strcasecmp(words->name, word) == 0)
			return words->val;
	return -1;
}

static char *
list_words(const struct config_enum_entry *words)
{
	StringInfoData list;

	initStringInfo(&list);
	for (; words->name; words++)
		appendStringInfo(&list, "%s%s", list.len > 0 ? ", " : "", words->name);
	return list.data;
}

/* strtol() and not parse_int(), which would read 010 as eight and round 2.5. */
static int
parse_integer(TxOptionId id, const char *value, int min, int max)
{
	char *end;
	long result = strtol(value, &end, 10);

	if (end == value || *end != '\0' || result < min || result > max)
		reject_value(spellings[id].name, value, psprintf("integers from %d to %d", min, max));
	return (int) result;
}

static int
parse_buckets(const char *value)
{
	return parse_integer(TX_OPTION_BUCKETS, value, 1, TX_MAX_BUCKETS);
}

static int
parse_compression_level(const char *value)
{
	return parse_integer(TX_OPTION_COMPRESSION_LEVEL, value, 0, MAX_COMPRESSION_LEVEL);
}

static bool
parse_switch(TxOptionId id, const char *value)
{
	bool result;

	if (!parse_bool(value, &result))
		reject_value(spellings[id].name, value, "on, off, true and false");
	return result;
}

static TxChangelog
parse_changelog(const char *value)
{
	bool on;

	if (pg_strcasecmp(value, "auto") == 0)
		return TX_CHANGELOG_AUTO;
	if (!parse_bool(value, &on))
		reject_value(spellings[TX_OPTION_CHANGELOG].name, value, "auto, on and off");
	return on ? TX_CHANGELOG_ON : TX_CHANGELOG_OFF;
}

static TxEngine
parse_engine(const char *value)
{
	int engine = find_word(engines, value);

	if (engine < 0)
		reject_value(spellings[TX_OPTION_MERGE_ENGINE].name, value, list_words(engines));
	return (TxEngine) engine;
}

static bool
parse_number(const char *value, double *number)
{
	char *end;

	*number = strtod(value, &end);
	return value[strspn(value, "+-.0123456789")] == '\0' && end != value && *end == '\0';
}

/* NULL if the text is no interval.  The input function holds no resource when it fails. */
static Interval *
try_interval(const char *value)
{
	MemoryContext context = CurrentMemoryContext;
	Interval *volatile interval = NULL;

	PG_TRY();
	{
		interval = DatumGetIntervalP(DirectFunctionCall3(
			interval_in, CStringGetDatum(value), ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION)
			PG_RE_THROW();
		FlushErrorState();
	}
	PG_END_TRY();
	return interval;
}

/*
 * A bare number would be taken as seconds, and cost whoever meant hours or days their history.
 * A minus sign means different things under different IntervalStyles.
 */
static int64
parse_retention(const char *value)
{
	Interval *interval = try_interval(value);
	double number;
	double days = -1;

	if (interval != NULL && strchr(value, '-') == NULL &&
		!(parse_number(value, &number) && number != 0))
	{
		int years = interval->month / MONTHS_PER_YEAR;
		int months = interval->month % MONTHS_PER_YEAR;

		days = years * DAYS_PER_YEAR + months * DAYS_PER_MONTH + interval->day;
	}
	if (days < 0 || interval->time < 0 ||
		days + (double) interval->time / USECS_PER_DAY > MAX_RETENTION_YEARS * DAYS_PER_YEAR)
		reject_value(spellings[TX_OPTION_RETENTION].name, value,
					 psprintf("'0' and intervals with a unit, such as '36 hours' or '7 days', up "
							  "to %d years",
							  MAX_RETENTION_YEARS));
	return (int64) (days * SECS_PER_DAY) * USECS_PER_SEC + interval->time;
}

static const char *
retention_from_hours(const char *value)
{
	double max = MAX_RETENTION_YEARS * DAYS_PER_YEAR * HOURS_PER_DAY;
	double hours;

	if (!parse_number(value, &hours) || signbit(hours) || hours > max)
		reject_value(spellings[TX_OPTION_RETENTION].alias, value,
					 psprintf("numbers of hours from 0 to %.0f", max));
	return psprintf("%s hours", value);
}

/* Reads a name in double quotes, and advances past it.  NULL if it does not end. */
static char *
take_quoted(const char **text)
{
	StringInfoData name;

	initStringInfo(&name);
	for (const char *c = *text + 1; *c; c++)
	{
		if (*c == '"' && *++c != '"')
		{
			*text = skip_spaces(c);
			return name.data;
		}
		appendStringInfoChar(&name, *c);
	}
	return NULL;
}

/* Reads one item of a list, and advances to the comma or the end.  NULL if it is malformed. */
static TxOptionColumn *
take_column(TxOptionId id, const char **text)
{
	TxOptionColumn *column = palloc0(sizeof(TxOptionColumn));

	*text = skip_spaces(*text);
	column->quoted = **text == '"';
	column->name = column->quoted ? take_quoted(text) : take_until(text, ",=");
	if (column->name == NULL || column->name[0] == '\0')
		return NULL;
	if (id == TX_OPTION_AGGREGATES)
	{
		int fold;

		if (**text != '=')
			return NULL;
		(*text)++;
		fold = find_word(folds, take_until(text, ","));
		if (fold < 0)
			return NULL;
		column->fold = (TxFold) fold;
	}
	return **text == '\0' || (**text == ',' && id != TX_OPTION_VERSION_COLUMN) ? column : NULL;
}

static const char *
describe_columns_syntax(TxOptionId id)
{
	if (id == TX_OPTION_BUCKET_KEY)
		return "lists of primary key columns, such as 'a, b'";
	if (id == TX_OPTION_VERSION_COLUMN)
		return "the names of single columns";
	return psprintf("lists such as 'clicks=sum, seen=max', with the functions %s",
					list_words(folds));
}

List *
tx_option_columns(TxOptionId id, const char *value)
{
	const char *text = value;
	List *columns = NIL;

	if (value == NULL)
		return NIL;
	do
	{
		TxOptionColumn *column = take_column(id, &text);

		if (column == NULL)
			reject_value(spellings[id].name, value, describe_columns_syntax(id));
		columns = lappend(columns, column);
	} while (*text++ == ',');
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
		TxOptionColumn *column = lfirst(cell);

		appendStringInfo(&text, "%s%s", text.len > 0 ? ", " : "", quote_identifier(column->name));
		if (id == TX_OPTION_AGGREGATES)
			appendStringInfo(&text, "=%s", tx_fold_name(column->fold));
	}
	return text.data;
}

const char *
tx_fold_name(TxFold fold)
{
	return folds[fold].name;
}

const char *
tx_option_name(TxOptionId id)
{
	return spellings[id].name;
}

char *
tx_option_names(void)
{
	StringInfoData list;

	initStringInfo(&list);
	for (int id = 0; id < TX_OPTION_COUNT; id++)
		appendStringInfo(&list, "%s%s", id > 0 ? ", " : "", spellings[id].name);
	return list.data;
}

/* Without quotes, the parser takes bucket.key for a namespace and a name. */
static bool
is_spelled(const DefElem *def, const char *spelling)
{
	const char *name =
		def->defnamespace ? psprintf("%s.%s", def->defnamespace, def->defname) : def->defname;

	return spelling != NULL && pg_strcasecmp(name, spelling) == 0;
}

bool
tx_option_identify(const DefElem *def, TxOptionId *id)
{
	for (int i = 0; i < TX_OPTION_COUNT; i++)
	{
		if (is_spelled(def, spellings[i].name) || is_spelled(def, spellings[i].alias))
		{
			*id = (TxOptionId) i;
			return true;
		}
	}
	return false;
}

/* A value in the form of an identifier has been folded or unquoted by the parser already. */
static const char *
value_text(DefElem *def, TxOptionId id)
{
	const char *text;

	if (def->arg == NULL)
		return "true";
	if (tx_option_has_columns(id) && id != TX_OPTION_AGGREGATES && IsA(def->arg, TypeName) &&
		list_length(castNode(TypeName, def->arg)->names) == 1 &&
		strpbrk(defGetString(def), ",\"") == NULL)
		return quote_identifier(defGetString(def));
	text = defGetString(def);

	/* The parser takes a bare timestamp or time for the type, and qualifies it. */
	if (tx_option_has_columns(id) && IsA(def->arg, TypeName) &&
		(strcmp(text, "pg_catalog.timestamp") == 0 || strcmp(text, "pg_catalog.time") == 0))
		return strchr(text, '.') + 1;
	return take_until(&text, "");
}

const char *
tx_option_value(DefElem *def, TxOptionId id)
{
	const char *value = value_text(def, id);

	switch (id)
	{
		case TX_OPTION_BUCKETS:
			return psprintf("%d", parse_buckets(value));
		case TX_OPTION_COMPRESSION_LEVEL:
			return psprintf("%d", parse_compression_level(value));
		case TX_OPTION_MERGE_ENGINE:
			return engines[parse_engine(value)].name;
		case TX_OPTION_AUTO_MAINTENANCE:
			return parse_switch(id, value) ? "on" : "off";
		case TX_OPTION_CHANGELOG:
			return changelog_names[parse_changelog(value)];
		case TX_OPTION_TRANSACTIONAL:
			if (!parse_switch(id, value))
				reject_value(spellings[id].name, value,
							 "true and on, since every txtable table is transactional");
			return "true";
		case TX_OPTION_RETENTION:
			if (is_spelled(def, spellings[id].alias))
				value = retention_from_hours(value);
			(void) parse_retention(value);
			return value;
		case TX_OPTION_BUCKET_KEY:
		case TX_OPTION_VERSION_COLUMN:
		case TX_OPTION_AGGREGATES:
			(void) tx_option_columns(id, value);
			return value;
	}
	pg_unreachable();
}

void
tx_option_set_load(Oid relid, TxOptionSet *set)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Datum stored;
	bool isnull;
	List *defs;
	ListCell *cell;

	memset(set, 0, sizeof(*set));
	if (!HeapTupleIsValid(tuple))
		return;
	stored = SysCacheGetAttr(RELOID, tuple, Anum_pg_class_reloptions, &isnull);
	defs = isnull ? NIL : untransformRelOptions(stored);
	ReleaseSysCache(tuple);

	foreach(cell, defs)
	{
		DefElem *def = lfirst_node(DefElem, cell);
		TxOptionId id;

		if (tx_option_identify(def, &id))
			set->values[id] = defGetString(def);
		else
			set->others = lappend(set->others, def);
	}
}

int
tx_option_buckets(const TxOptionSet *set)
{
	const char *value = set->values[TX_OPTION_BUCKETS];

	return value ? parse_buckets(value) : TX_DEFAULT_BUCKETS;
}

TxEngine
tx_option_engine(const TxOptionSet *set)
{
	const char *value = set->values[TX_OPTION_MERGE_ENGINE];

	return value ? parse_engine(value) : TX_ENGINE_LAST_ROW;
}

TxChangelog
tx_option_changelog(const TxOptionSet *set)
{
	const char *value = set->values[TX_OPTION_CHANGELOG];

	return value ? parse_changelog(value) : TX_CHANGELOG_AUTO;
}

void
tx_options_read(Relation rel, TxOptions *options)
{
	TxOptionSet set;
	const char *value;

	tx_option_set_load(RelationGetRelid(rel), &set);
	value = set.values[TX_OPTION_RETENTION];
	options->retention = value ? parse_retention(value) : DEFAULT_RETENTION;
	value = set.values[TX_OPTION_COMPRESSION_LEVEL];
	options->compression_level = value ? parse_compression_level(value) : DEFAULT_COMPRESSION_LEVEL;
	value = set.values[TX_OPTION_AUTO_MAINTENANCE];
	options->auto_maintenance = value ? parse_switch(TX_OPTION_AUTO_MAINTENANCE, value) : true;
	options->changelog = tx_option_changelog(&set);
}

const char *
tx_default_engine_name(void)
{
	return engines[default_engine].name;
}

void
tx_options_init(void)
{
	DefineCustomEnumVariable("txtable.default_merge_engine",
							 "Sets the merge engine of new txtable tables that name none.", NULL,
							 &default_engine, TX_ENGINE_LAST_ROW, engines, PGC_USERSET, 0, NULL,
							 NULL, NULL);
}
