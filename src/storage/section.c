/*
 * section.c
 *	  Writes and reads tagged sections.
 */
#include "postgres.h"

#include "storage/section.h"

void
tx_section_put(StringInfo out, uint16 tag, int bucket, int64 argument, const void *body,
			   size_t size)
{
	TxSection section = {tag, (uint16) bucket, (uint32) size, argument};

	Assert(tag != 0);
	appendBinaryStringInfo(out, (const char *) &section, sizeof(section));
	if (size > 0)
		appendBinaryStringInfo(out, body, (int) size);
}

const char *
tx_section_take(const char **next, const char *end, TxSection *section)
{
	const char *body;

	if ((size_t) (end - *next) < sizeof(*section))
		return NULL;
	memcpy(section, *next, sizeof(*section));
	body = *next + sizeof(*section);
	if (section->tag == 0 || section->size > (size_t) (end - body))
		return NULL;
	*next = body + section->size;
	return body;
}

void
tx_section_skip(uint32 tag, const char *table)
{
	if ((tag & TX_TAG_SKIPPABLE) != 0)
		return;
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			table != NULL ?
				errmsg("txtable table \"%s\" has a part that this library cannot read", table) :
				errmsg("txtable WAL record has a part that this library cannot read"),
			errdetail("Its tag is %u.", tag), tx_hint_later_release(table));
}

bool
tx_sections_skip(const char *next, const char *end, const char *table)
{
	while (next < end)
	{
		TxSection section;

		if (tx_section_take(&next, end, &section) == NULL)
			return false;
		tx_section_skip(section.tag, table);
	}
	return true;
}

int
tx_hint_later_release(const char *table)
{
	return errhint("Install the release of txtable that wrote the %s, or a later one.",
				   table != NULL ? "table" : "WAL");
}
