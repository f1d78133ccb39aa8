/*
 * lazy_value.c
 *	  Expanded objects that read their value when they are first flattened.
 */
#include "postgres.h"

#include "replication/logicalworker.h"
#include "utils/expandeddatum.h"
#include "utils/memutils.h"

#include "access/lazy_value.h"
#include "access/statement.h"
#include "access/tid.h"
#include "compat.h"

typedef struct LazyValue
{
	ExpandedObjectHeader header;
	Relation rel; /* whoever changes the row keeps it open */
	TxUnread source;
	AttrNumber attno;
	const struct varlena *value; /* NULL until it is read */
} LazyValue;

static Size
flat_size(ExpandedObjectHeader *header)
{
	LazyValue *lazy = (LazyValue *) header;

	if (lazy->value == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(header->eoh_context);

		lazy->value = (struct varlena *) DatumGetPointer(tx_unread_value(
			&lazy->source, tx_tid_open_file(lazy->rel, &lazy->source.file), lazy->attno));
		MemoryContextSwitchTo(caller);
	}
	return VARHDRSZ + VARSIZE_ANY_EXHDR(lazy->value);
}

static void
flatten(ExpandedObjectHeader *header, void *result, Size size)
{
	SET_VARSIZE(result, size);
	memcpy(VARDATA(result), VARDATA_ANY(((LazyValue *) header)->value), size - VARHDRSZ);
}

static const ExpandedObjectMethods lazy_methods = {flat_size, flatten};

bool
tx_slot_takes_lazy_values(const TupleTableSlot *slot)
{
	const ModifyTableState *modify = tx_statement != NULL ? tx_statement->modify : NULL;

	return modify != NULL &&
		   slot == modify->resultRelInfo[modify->mt_lastResultIndex].ri_oldTupleSlot;
}

static void
make_lazy_values(MemoryContext context, TupleTableSlot *slot, Relation rel, const TxUnread *unread)
{
	for (int i = 0; i < unread->count; i++)
	{
		LazyValue *lazy = MemoryContextAlloc(context, sizeof(LazyValue));

		*lazy = (LazyValue){.rel = rel, .source = *unread, .attno = unread->attnos[i]};
		EOH_init_header(&lazy->header, &lazy_methods, context);
		slot->tts_values[lazy->attno - 1] = EOHPGetRODatum(&lazy->header);
		slot->tts_isnull[lazy->attno - 1] = false;
	}
}

void
tx_slot_add_lazy_values(TupleTableSlot *slot, Relation rel, const TxUnread *unread)
{
	Assert(tx_slot_takes_lazy_values(slot));
	if (tx_statement->lazy_values == NULL)
		tx_statement->lazy_values = AllocSetContextCreate(
			tx_statement->context, "txtable lazy values", ALLOCSET_SMALL_SIZES);
	MemoryContextReset(tx_statement->lazy_values);
	make_lazy_values(tx_statement->lazy_values, slot, rel, unread);
}

bool
tx_is_applying(void)
{
	return tx_statement == NULL && IsLogicalWorker();
}

void
tx_slot_keep_lazy_values(TupleTableSlot *slot, Relation rel, const TxUnread *unread)
{
	make_lazy_values(slot->tts_mcxt, slot, rel, unread);
}

bool
tx_have_lazy_values(void)
{
	return tx_statement != NULL && tx_statement->lazy_values != NULL;
}

bool
tx_value_is_lazy(Datum value)
{
	return VARATT_IS_EXTERNAL_EXPANDED(DatumGetPointer(value)) &&
		   DatumGetEOHP(value)->eoh_methods == &lazy_methods;
}

void
tx_slot_find_lazy_values(const TupleTableSlot *slot, const TxUnread *unread, TxUnread *found)
{
	*found = *unread;
	for (int i = unread->count - 1; i >= 0; i--)
	{
		AttrNumber attno = unread->attnos[i];
		Datum value = slot->tts_values[attno - 1];
		const LazyValue *lazy = slot->tts_isnull[attno - 1] || !tx_value_is_lazy(value) ?
									NULL :
									(LazyValue *) DatumGetEOHP(value);

		if (lazy == NULL || lazy->attno != attno || lazy->source.position != unread->position ||
			lazy->source.file.number != unread->file.number)
			tx_unread_forget(found, i);
	}
}
