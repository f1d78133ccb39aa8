/*
 * footer.c
 *	  Finds the sections of a footer of any version, and checks their structure.
 */
#include "postgres.h"

#include "format/footer.h"
#include "format/schema.h"

/* Follows the head in version 1.  The arrays come in this order, with nothing between them. */
typedef struct Version1Counts
{
	uint32 ngroups;
	uint32 nchunks;
	uint32 nfilters;
	uint32 nkey_filters; /* the first of the filters */
	uint32 ncolumns;
	uint32 literals_size;
} Version1Counts;

static bool
groups_are_sound(const TxFooter *footer)
{
	int64 start = 0;

	for (uint32 i = 0; i < footer->ngroups; i++)
	{
		const TxGroupEntry *group = &footer->groups[i];

		if (group->end_row <= start || group->end_row > start + TX_GROUP_ROWS ||
			group->first_key > footer->literals_size || group->last_key > footer->literals_size)
			return false;
		start = group->end_row;
	}
	return true;
}

static bool
kind_has_length(int kind, int typlen)
{
	switch (kind)
	{
		case TX_KIND_INTEGER:
			return typlen == 1 || typlen == 2 || typlen == 4 || typlen == 8;
		case TX_KIND_FLOAT4:
			return typlen == sizeof(float4);
		case TX_KIND_FLOAT8:
			return typlen == sizeof(float8);
		case TX_KIND_NUMERIC:
		case TX_KIND_VARLENA:
			return typlen == -1;
		case TX_KIND_FIXED:
			return typlen > 0;
	}
	return false;
}

static bool
columns_are_sound(const TxFooter *footer)
{
	for (uint32 i = 0; i < footer->ncolumns; i++)
	{
		const TxColumnEntry *column = &footer->columns[i];
		uint64 nchunks = column->flags & TX_COLUMN_UNIFORM ? 1 : footer->ngroups;
		uint64 nfilters = column->flags & TX_COLUMN_FILTERED ? footer->ngroups : 0;

		if (!kind_has_length(column->kind, column->typlen) ||
			column->first_chunk + nchunks > footer->nchunks ||
			column->first_filter + nfilters > footer->nfilters)
			return false;
	}
	return true;
}

static bool
take_section(TxBytes *in, uint64 size, TxBytes *section)
{
	section->next = tx_take_bytes(in, size);
	section->end = in->next;
	return section->next != NULL;
}

static bool
find_version_1_sections(TxBytes *in, TxBytes *sections)
{
	const Version1Counts *counts = (const void *) tx_take_bytes(in, sizeof(Version1Counts));
	TxBytes filters;

	if (counts == NULL ||
		!take_section(in, counts->ngroups * sizeof(TxGroupEntry), &sections[TX_SECTION_GROUPS]) ||
		!take_section(in, counts->nchunks * sizeof(TxChunkEntry), &sections[TX_SECTION_CHUNKS]) ||
		!take_section(in, counts->nfilters * sizeof(TxExtent), &filters) ||
		!take_section(in, counts->ncolumns * sizeof(TxColumnEntry),
					  &sections[TX_SECTION_COLUMNS]) ||
		!take_section(in, counts->literals_size, &sections[TX_SECTION_LITERALS]))
		return false;

	/* Columns count their filters from the first key filter. */
	sections[TX_SECTION_COLUMN_FILTERS] = filters;
	return in->next == in->end && take_section(&filters, counts->nkey_filters * sizeof(TxExtent),
											   &sections[TX_SECTION_KEY_FILTERS]);
}

static bool
find_sections(TxBytes *in, TxBytes *sections, int *unknown_tag)
{
	while (in->next < in->end)
	{
		const TxSectionHead *head = (const void *) tx_take_bytes(in, sizeof(TxSectionHead));
		TxBytes section;

		if (head == NULL || !take_section(in, head->size, &section) ||
			tx_take_bytes(in, -head->size % TX_SECTION_ALIGNMENT) == NULL)
			return false;
		if (head->tag >= TX_SECTION_GROUPS && head->tag < TX_END_OF_SECTIONS)
		{
			if (sections[head->tag].next != NULL)
				return false;
			sections[head->tag] = section;
		}
		else if (head->flags & TX_SECTION_REQUIRED)
		{
			*unknown_tag = head->tag;
			return false;
		}
	}
	return true;
}

/* Clears *whole if the section ends within an entry. */
static const void *
array_of(TxBytes section, size_t entry_size, uint32 *count, bool *whole)
{
	*count = (section.end - section.next) / entry_size;
	*whole &= (section.end - section.next) % entry_size == 0;
	return section.next;
}

bool
tx_footer_open(TxFooter *footer, uint32 version, const char *data, size_t size, int *unknown_tag)
{
	TxBytes in = {data, data + size};
	const TxFooterHead *head = (const TxFooterHead *) tx_take_bytes(&in, sizeof(TxFooterHead));
	TxBytes sections[TX_END_OF_SECTIONS] = {0};
	bool whole = true;

	*unknown_tag = -1;
	if (head == NULL || !(version == 1 ? find_version_1_sections(&in, sections) :
										 find_sections(&in, sections, unknown_tag)))
		return false;

	footer->head = *head;
	footer->groups =
		array_of(sections[TX_SECTION_GROUPS], sizeof(TxGroupEntry), &footer->ngroups, &whole);
	footer->chunks =
		array_of(sections[TX_SECTION_CHUNKS], sizeof(TxChunkEntry), &footer->nchunks, &whole);
	footer->columns =
		array_of(sections[TX_SECTION_COLUMNS], sizeof(TxColumnEntry), &footer->ncolumns, &whole);
	footer->literals = array_of(sections[TX_SECTION_LITERALS], 1, &footer->literals_size, &whole);
	footer->key_filters =
		array_of(sections[TX_SECTION_KEY_FILTERS], sizeof(TxExtent), &footer->nkey_filters, &whole);
	footer->filters =
		array_of(sections[TX_SECTION_COLUMN_FILTERS], sizeof(TxExtent), &footer->nfilters, &whole);
	footer->shared = array_of(sections[TX_SECTION_SHARED_TABLES], sizeof(TxSharedEntry),
							  &footer->nshared, &whole);
	return whole && footer->ngroups > 0 && footer->ncolumns >= TX_HIDDEN_COLUMNS &&
		   footer->literals_size > 0 &&
		   (footer->nkey_filters == 0 ||
			footer->nkey_filters == (footer->ngroups - 1) / TX_KEY_FILTER_GROUPS + 1) &&
		   groups_are_sound(footer) && columns_are_sound(footer);
}

static const void *
moved(const void *pointer, const char *from, const char *to)
{
	return pointer != NULL ? to + ((uintptr_t) pointer - (uintptr_t) from) : NULL;
}

void
tx_footer_move(TxFooter *footer, const char *from, const char *to)
{
	StaticAssertStmt(TX_END_OF_SECTIONS == 8, "each section's pointer must be moved");
	footer->groups = moved(footer->groups, from, to);
	footer->chunks = moved(footer->chunks, from, to);
	footer->columns = moved(footer->columns, from, to);
	footer->literals = moved(footer->literals, from, to);
	footer->key_filters = moved(footer->key_filters, from, to);
	footer->filters = moved(footer->filters, from, to);
	footer->shared = moved(footer->shared, from, to);
}

const TxSharedEntry *
tx_footer_shared_table(const TxFooter *footer, int column, int encoding, int group)
{
	TxSharedEntry sought = {.first_group = group, .column = column, .encoding = encoding};
	const TxSharedEntry *entry;
	uint32 low = 0;
	uint32 high = footer->nshared;

	while (low < high)
	{
		uint32 middle = low + (high - low) / 2;

		if (tx_shared_entry_order(&footer->shared[middle]) <= tx_shared_entry_order(&sought))
			low = middle + 1;
		else
			high = middle;
	}
	if (low == 0)
		return NULL;
	entry = &footer->shared[low - 1];
	return entry->column == column && entry->encoding == encoding ? entry : NULL;
}

const char *
tx_footer_string(const TxFooter *footer, int64 reference, uint32 *length)
{
	uint64 offset = (uint32) reference;

	*length = (uint64) reference >> 32;
	return offset + *length <= footer->literals_size ? footer->literals + offset : NULL;
}
