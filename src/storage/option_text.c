/*
 * option_text.c
 *	  Takes the values of options apart.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "parser/scansup.h"

#include "storage/option_text.h"

/* Without quotes, the parser takes bucket.key for a namespace and a name. */
const char *
tx_option_written_name(const DefElem *def)
{
	return def->defnamespace ? psprintf("%s.%s", def->defnamespace, def->defname) : def->defname;
}

const char *
tx_skip_spaces(const char *text)
{
	while (scanner_isspace(*text))
		text++;
	return text;
}

char *
tx_take_until(const char **text, const char *delimiters)
{
	const char *start = tx_skip_spaces(*text);
	size_t length = strcspn(start, delimiters);

	*text = start + length;
	while (length > 0 && scanner_isspace(start[length - 1]))
		length--;
	return pnstrdup(start, length);
}

char *
tx_take_quoted(const char **text)
{
	char quote = **text;
	StringInfoData inside;

	initStringInfo(&inside);
	for (const char *c = *text + 1; *c; c++)
	{
		if (*c == quote && *++c != quote)
		{
			*text = tx_skip_spaces(c);
			return inside.data;
		}
		appendStringInfoChar(&inside, *c);
	}
	return NULL;
}

bool
tx_take_char(const char **text, char wanted)
{
	const char *next = tx_skip_spaces(*text);

	if (*next != wanted)
		return false;
	*text = tx_skip_spaces(next + 1);
	return true;
}

/* Where the word has an underscore, the text may have that, a hyphen or nothing. */
static bool
spells_word(const char *text, const char *word)
{
	for (; *word != '\0'; word++)
	{
		if (*word == '_')
			text += *text == '_' || *text == '-';
		else if (pg_ascii_tolower(*text++) != (unsigned char) *word)
			return false;
	}
	return *text == '\0';
}

int
tx_find_word(const struct config_enum_entry *words, const char *text)
{
	for (; words->name; words++)
		if (spells_word(text, words->name))
			return words->val;
	return -1;
}

char *
tx_list_words(const struct config_enum_entry *words)
{
	StringInfoData list;

	initStringInfo(&list);
	for (; words->name; words++)
		if (!words->hidden)
			appendStringInfo(&list, "%s%s", list.len > 0 ? ", " : "", words->name);
	return list.data;
}

void
tx_reject_option_value(const char *option, const char *value, const char *valid)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for option \"%s\": \"%s\"", option, value),
			errdetail("Valid values are %s.", valid));
}
