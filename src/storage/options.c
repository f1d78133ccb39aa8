/*
 * options.c
 *	  The names and values of a table's options.
 */
#include "postgres.h"

#include <math.h>

#include "access/reloptions.h"
#include "commands/defrem.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "storage/option_columns.h"
#include "storage/option_fields.h"
#include "storage/option_text.h"
#include "storage/options.h"

#define DEFAULT_RETENTION (24 * USECS_PER_HOUR)
#define MAX_INTERVAL_YEARS 1000
#define DEFAULT_COMPRESSION_LEVEL 1
#define MAX_COMPRESSION_LEVEL 22

#define RETENTION_IN_HOURS "acid.data.retain.hours"

/* Checks a value, and returns the text to store. */
typedef const char *Tidier(TxOptionId id, const char *value);

static Tidier tidy_buckets, tidy_columns, tidy_retention, tidy_engine, tidy_ttl,
	tidy_compression_level, tidy_switch, tidy_changelog, tidy_transactional;

/*
 * A rewrite must not start under a weaker lock, or two of them could deadlock.  No write may be in
 * flight when logging starts, or when rows begin to mean deletes.
 */
#define REWRITES AccessExclusiveLock
#define STOPS_READERS AccessExclusiveLock
#define STOPS_WRITERS ShareRowExclusiveLock
#define STOPS_NO_ONE ShareUpdateExclusiveLock

static const struct
{
	const char *name;
	Tidier *tidy;
	LOCKMODE lock;
	TxOptionForm form;
	const char *aliases[2]; /* as Fluss or MaxCompute spell it */
} known[TX_OPTION_COUNT] = {
	[TX_OPTION_BUCKETS] = {"buckets", tidy_buckets, REWRITES,
						   .aliases = {"bucket.num", "write.bucket.num"}},
	[TX_OPTION_BUCKET_KEY] = {"bucket_key", tidy_columns, REWRITES, TX_FORM_COLUMN_LIST,
							  .aliases = {"bucket.key"}},
	[TX_OPTION_RETENTION] = {"retention", tidy_retention, STOPS_NO_ONE,
							 .aliases = {RETENTION_IN_HOURS}},
	[TX_OPTION_MERGE_ENGINE] = {"merge_engine", tidy_engine, REWRITES,
								.aliases = {"table.merge-engine"}},
	[TX_OPTION_VERSION_COLUMN] = {"version_column", tidy_columns, REWRITES, TX_FORM_COLUMN,
								  .aliases = {"table.merge-engine.versioned.ver-column"}},
	[TX_OPTION_VERSION_GROUPS] = {"version_groups", tidy_columns, REWRITES, TX_FORM_COLUMN_LIST},
	[TX_OPTION_AGGREGATES] = {"aggregates", tidy_columns, REWRITES, TX_FORM_COLUMN_LIST},
	[TX_OPTION_DELETE_COLUMN] = {"delete_column", tidy_columns, STOPS_READERS, TX_FORM_COLUMN},
	[TX_OPTION_TTL] = {"ttl", tidy_ttl, STOPS_NO_ONE},
	[TX_OPTION_TTL_COLUMN] = {"ttl_column", tidy_columns, STOPS_NO_ONE, TX_FORM_COLUMN},
	[TX_OPTION_COMPRESSION_LEVEL] = {"compression_level", tidy_compression_level, STOPS_NO_ONE},
	[TX_OPTION_AUTO_MAINTENANCE] = {"auto_maintenance", tidy_switch, STOPS_NO_ONE},
	[TX_OPTION_CHANGELOG] = {"changelog", tidy_changelog, STOPS_WRITERS},
	[TX_OPTION_ADOPT_PARTITIONS] = {"adopt_partitions", tidy_switch, STOPS_NO_ONE},
	[TX_OPTION_TRANSACTIONAL] = {"transactional", tidy_transactional, STOPS_NO_ONE},
};

/* In the order of the enum. */
static const struct config_enum_entry engines[] = {
	{"last_row", TX_ENGINE_LAST_ROW},	{"first_row", TX_ENGINE_FIRST_ROW},
	{"versioned", TX_ENGINE_VERSIONED}, {"aggregation", TX_ENGINE_AGGREGATION},
	{"strict", TX_ENGINE_STRICT},		{NULL},
};

static const char *const changelog_names[] = {
	[TX_CHANGELOG_AUTO] = "auto", [TX_CHANGELOG_ON] = "on", [TX_CHANGELOG_OFF] = "off"};

static int default_engine = TX_ENGINE_LAST_ROW;

/* strtol() and not parse_int(), which would read 010 as eight and round 2.5. */
static int
parse_integer(TxOptionId id, const char *value, int min, int max)
{
	char *end;
	long result = strtol(value, &end, 10);

	if (end == value || *end != '\0' || result < min || result > max)
		tx_reject_option_value(known[id].name, value, psprintf("integers from %d to %d", min, max));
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
		tx_reject_option_value(known[id].name, value, "on, off, true and false");
	return result;
}

static TxChangelog
parse_changelog(const char *value)
{
	bool on;

	if (pg_strcasecmp(value, "auto") == 0)
		return TX_CHANGELOG_AUTO;
	if (!parse_bool(value, &on))
		tx_reject_option_value(known[TX_OPTION_CHANGELOG].name, value, "auto, on and off");
	return on ? TX_CHANGELOG_ON : TX_CHANGELOG_OFF;
}

static TxEngine
parse_engine(const char *value)
{
	int engine = tx_find_word(engines, value);

	if (engine < 0)
		tx_reject_option_value(known[TX_OPTION_MERGE_ENGINE].name, value, tx_list_words(engines));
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
 * The length of an interval in microseconds, or -1 if it is none that an option takes.  A bare
 * number would be taken as seconds, and cost whoever meant hours or days their history or rows.
 * A minus sign means different things under different IntervalStyles.
 */
static int64
measure_interval(const char *value)
{
	Interval *interval = try_interval(value);
	double number;
	double days;
	int years;

	if (interval == NULL || strchr(value, '-') != NULL ||
		(parse_number(value, &number) && number != 0))
		return -1;
	years = interval->month / MONTHS_PER_YEAR;
	days =
		years * DAYS_PER_YEAR + interval->month % MONTHS_PER_YEAR * DAYS_PER_MONTH + interval->day;
	if (days < 0 || interval->time < 0 ||
		days + (double) interval->time / USECS_PER_DAY > MAX_INTERVAL_YEARS * DAYS_PER_YEAR)
		return -1;
	return (int64) (days * SECS_PER_DAY) * USECS_PER_SEC + interval->time;
}

static int64
parse_retention(const char *value)
{
	int64 length = measure_interval(value);

	if (length < 0)
		tx_reject_option_value(
			known[TX_OPTION_RETENTION].name, value,
			psprintf("'0' and intervals with a unit, such as '36 hours' or '7 days', up "
					 "to %d years",
					 MAX_INTERVAL_YEARS));
	return length;
}

static Interval
parse_ttl(const char *value)
{
	if (measure_interval(value) <= 0)
		tx_reject_option_value(
			known[TX_OPTION_TTL].name, value,
			psprintf("positive intervals with a unit, such as '36 hours' or '30 days', up "
					 "to %d years",
					 MAX_INTERVAL_YEARS));
	return *try_interval(value);
}

static const char *
retention_from_hours(const char *value)
{
	double max = MAX_INTERVAL_YEARS * DAYS_PER_YEAR * HOURS_PER_DAY;
	double hours;

	if (!parse_number(value, &hours) || signbit(hours) || hours > max)
		tx_reject_option_value(RETENTION_IN_HOURS, value,
							   psprintf("numbers of hours from 0 to %.0f", max));
	return psprintf("%s hours", value);
}

static const char *
tidy_buckets(TxOptionId id, const char *value)
{
	return psprintf("%d", parse_buckets(value));
}

/* Their spelling is tidied once the table has its columns. */
static const char *
tidy_columns(TxOptionId id, const char *value)
{
	(void) tx_option_columns(id, value);
	return value;
}

static const char *
tidy_retention(TxOptionId id, const char *value)
{
	(void) parse_retention(value);
	return value;
}

static const char *
tidy_engine(TxOptionId id, const char *value)
{
	return engines[parse_engine(value)].name;
}

static const char *
tidy_ttl(TxOptionId id, const char *value)
{
	(void) parse_ttl(value);
	return value;
}

static const char *
tidy_compression_level(TxOptionId id, const char *value)
{
	return psprintf("%d", parse_compression_level(value));
}

static const char *
tidy_switch(TxOptionId id, const char *value)
{
	return parse_switch(id, value) ? "on" : "off";
}

static const char *
tidy_changelog(TxOptionId id, const char *value)
{
	return changelog_names[parse_changelog(value)];
}

static const char *
tidy_transactional(TxOptionId id, const char *value)
{
	if (!parse_switch(id, value))
		tx_reject_option_value(known[id].name, value,
							   "true and on, since every txtable table is transactional");
	return "true";
}

const char *
tx_option_name(TxOptionId id)
{
	return known[id].name;
}

TxOptionForm
tx_option_form(TxOptionId id)
{
	return known[id].form;
}

LOCKMODE
tx_option_lock_level(TxOptionId id)
{
	return known[id].lock;
}

char *
tx_option_names(void)
{
	StringInfoData list;

	initStringInfo(&list);
	for (int id = 0; id < TX_OPTION_COUNT; id++)
		appendStringInfo(&list, "%s%s", id > 0 ? ", " : "", known[id].name);
	return list.data;
}

static bool
is_spelled(const DefElem *def, const char *spelling)
{
	return spelling != NULL && pg_strcasecmp(tx_option_written_name(def), spelling) == 0;
}

bool
tx_option_identify(const DefElem *def, TxOptionId *id)
{
	for (int i = 0; i < TX_OPTION_COUNT; i++)
	{
		if (is_spelled(def, known[i].name) || is_spelled(def, known[i].aliases[0]) ||
			is_spelled(def, known[i].aliases[1]))
		{
			*id = (TxOptionId) i;
			return true;
		}
	}
	*id = TX_OPTION_AGGREGATES;
	return tx_option_is_field(def);
}

/* A value in the form of an identifier has been folded or unquoted by the parser already. */
static const char *
value_text(DefElem *def, TxOptionId id)
{
	const char *text;

	if (def->arg == NULL)
		return "true";
	if ((known[id].form == TX_FORM_COLUMN || id == TX_OPTION_BUCKET_KEY) &&
		IsA(def->arg, TypeName) && list_length(castNode(TypeName, def->arg)->names) == 1 &&
		strpbrk(defGetString(def), ",\"") == NULL)
		return quote_identifier(defGetString(def));
	text = defGetString(def);

	/* The parser takes a bare timestamp or time for the type, and qualifies it. */
	if (tx_option_has_columns(id) && IsA(def->arg, TypeName) &&
		(strcmp(text, "pg_catalog.timestamp") == 0 || strcmp(text, "pg_catalog.time") == 0))
		return strchr(text, '.') + 1;
	return tx_take_until(&text, "");
}

const char *
tx_option_value(DefElem *def, TxOptionId id)
{
	const char *value = value_text(def, id);

	Assert(!tx_option_is_field(def));
	if (is_spelled(def, RETENTION_IN_HOURS))
		value = retention_from_hours(value);
	return known[id].tidy(id, value);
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

bool
tx_option_adopts_partitions(const TxOptionSet *set)
{
	const char *value = set->values[TX_OPTION_ADOPT_PARTITIONS];

	return value != NULL && parse_switch(TX_OPTION_ADOPT_PARTITIONS, value);
}

static TxEngine
engine_of_option(TxOptionId id)
{
	return id == TX_OPTION_AGGREGATES ? TX_ENGINE_AGGREGATION : TX_ENGINE_VERSIONED;
}

bool
tx_option_is_foreign(TxOptionId id, TxEngine engine)
{
	return (id == TX_OPTION_VERSION_COLUMN || id == TX_OPTION_VERSION_GROUPS ||
			id == TX_OPTION_AGGREGATES) &&
		   engine != engine_of_option(id);
}

static void
check_engine_options(const TxOptionSet *set, TxEngine engine)
{
	if (engine == TX_ENGINE_VERSIONED && set->values[TX_OPTION_VERSION_COLUMN] == NULL &&
		set->values[TX_OPTION_VERSION_GROUPS] == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("merge engine \"versioned\" needs option \"version_column\""),
				errhint("Add version_column = 'name of the column', or version_groups."));
	for (int id = 0; id < TX_OPTION_COUNT; id++)
	{
		const char *needed = engines[engine_of_option(id)].name;

		if (set->values[id] != NULL && tx_option_is_foreign(id, engine))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("option \"%s\" needs merge engine \"%s\"", known[id].name, needed),
					errhint("Add merge_engine = '%s'.", needed));
	}
}

static void
check_delete_column(const TxOptionSet *set, TxEngine engine)
{
	if (engine != TX_ENGINE_LAST_ROW && engine != TX_ENGINE_VERSIONED)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"delete_column\" cannot be used with merge engine \"%s\"",
					   engines[engine].name),
				errhint("Use merge engine last_row or versioned, or reset delete_column."));
	if (set->values[TX_OPTION_VERSION_GROUPS] != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"delete_column\" cannot be used with option \"version_groups\""),
				errdetail("A delete competes by one version for the whole row."),
				errhint("Use version_column alone, or delete rows with DELETE."));
}

void
tx_option_set_check(const TxOptionSet *set)
{
	TxEngine engine = tx_option_engine(set);
	bool has_ttl = set->values[TX_OPTION_TTL] != NULL;

	check_engine_options(set, engine);
	if (set->values[TX_OPTION_DELETE_COLUMN] != NULL)
		check_delete_column(set, engine);
	if (has_ttl != (set->values[TX_OPTION_TTL_COLUMN] != NULL))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"%s\" needs option \"%s\"", has_ttl ? "ttl" : "ttl_column",
					   has_ttl ? "ttl_column" : "ttl"),
				errhint("Set both, as in ttl = '30 days', ttl_column = seen, or reset both."));
}

/* In the middle of a command the column may be yet to come, or gone; the command's end checks. */
static AttrNumber
read_column(Relation rel, const TxOptionSet *set, TxOptionId id)
{
	List *columns = tx_option_columns(id, set->values[id]);

	return columns != NIL ? tx_option_column_lookup(RelationGetDescr(rel), linitial(columns)) :
							InvalidAttrNumber;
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
	options->delete_column = read_column(rel, &set, TX_OPTION_DELETE_COLUMN);
	value = set.values[TX_OPTION_TTL];
	options->ttl = value ? parse_ttl(value) : (Interval){0};
	options->ttl_column = value ? read_column(rel, &set, TX_OPTION_TTL_COLUMN) : InvalidAttrNumber;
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
