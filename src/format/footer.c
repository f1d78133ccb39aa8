/*
 * footer.c
 *	  Checks a footer's structure.
 */
#include "postgres.h"

#include "format/footer.h"
#include "format/schema.h"

static bool
groups_are_sound(const TxFooter *footer)
{
	int64 start = 0;

	for (uint32 i = 0; i < footer->head.ngroups; i++)
	{
		const TxGroupEntry *group = &footer->groups[i];

		if (group->end_row <= start || group->end_row > start + TX_GROUP_ROWS ||
			group->first_key > footer->head.literals_size ||
			group->last_key > footer->head.literals_size)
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
	const TxFooterHead *head = &footer->head;

	for (uint32 i = 0; i < head->ncolumns; i++)
	{
		const TxColumnEntry *column = &footer->columns[i];
		uint64 nchunks = column->flags & TX_COLUMN_UNIFORM ? 1 : head->ngroups;
		uint64 nfilters = column->flags & TX_COLUMN_FILTERED ? head->ngroups : 0;

		if (!kind_has_length(column->kind, column->typlen) ||
			column->first_chunk + nchunks > head->nchunks ||
			column->first_filter + nfilters > head->nfilters)
			return false;
	}
	return true;
}

bool
tx_footer_open(TxFooter *footer, const char *data, size_t size)
{
	TxBytes in = {data, data + size};
	const TxFooterHead *head = (const TxFooterHead *) tx_take_bytes(&in, sizeof(TxFooterHead));

	if (head == NULL || head->ngroups == 0 || head->ncolumns < TX_HIDDEN_COLUMNS ||
		head->nkey_filters > head->nfilters ||
		(head->nkey_filters != 0 &&
		 head->nkey_filters != (head->ngroups - 1) / TX_KEY_FILTER_GROUPS + 1))
		return false;

	footer->head = *head;
	footer->groups = (const void *) tx_take_bytes(&in, head->ngroups * sizeof(TxGroupEntry));
	footer->chunks = (const void *) tx_take_bytes(&in, head->nchunks * sizeof(TxChunkEntry));
	footer->filters = (const void *) tx_take_bytes(&in, head->nfilters * sizeof(TxExtent));
	footer->columns = (const void *) tx_take_bytes(&in, head->ncolumns * sizeof(TxColumnEntry));
	footer->literals = tx_take_bytes(&in, head->literals_size);
	return footer->groups != NULL && footer->chunks != NULL && footer->filters != NULL &&
		   footer->columns != NULL && footer->literals != NULL && in.next == in.end &&
		   groups_are_sound(footer) && columns_are_sound(footer);
}

const char *
tx_footer_string(const TxFooter *footer, int64 reference, uint32 *length)
{
	uint64 offset = (uint32) reference;

	*length = (uint64) reference >> 32;
	return offset + *length <= footer->head.literals_size ? footer->literals + offset : NULL;
}
