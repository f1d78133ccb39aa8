/*
 * engine.h
 *	  Merge engines: what a PARTIAL record does to a live row.
 */
#ifndef TX_ENGINE_H
#define TX_ENGINE_H

#include "compat.h"
#include "format/schema.h"

/*
 * Applies the record to the row in place, in the given attribute numbers (all if NULL).  Values
 * that it takes point into the record; those that it computes are in the current memory context.
 * Returns false if the engine ignored the record.
 */
extern bool tx_engine_apply(TxSchema *schema, TxRow *row, const TxRow *record,
							const AttrNumber *attnos, int ncolumns);

/* Whether it takes a PARTIAL record that is no overwrite.  Looks at the version column alone. */
extern bool tx_engine_accepts(TxSchema *schema, const TxRow *row, const TxRow *record);

/* What a record does to some columns of a live row, as far as can be told without the values. */
typedef enum TxEffect
{
	TX_EFFECT_NONE,
	TX_EFFECT_REPLACES, /* they become the record's own, live row or not */
	TX_EFFECT_FOLDS
} TxEffect;

/* For a PARTIAL record.  The columns have been through tx_engine_columns(). */
extern TxEffect tx_engine_effect(const TxSchema *schema, uint8 flags, const bytea *mask,
								 const AttrNumber *columns, int ncolumns);

/* Adds the columns that the engine must see in order to decide on these. */
extern Bitmapset *tx_engine_columns(TxSchema *schema, Bitmapset *columns);

/*
 * Whether applying a record with this mask can raise an error, as a sum can overflow.  Such a
 * record must not be stored unchecked, or the table could not be read.
 */
extern bool tx_engine_may_fail(TxSchema *schema, const bytea *mask);

/* Whether the function can fold a column of this type. */
extern bool tx_fold_supports(TxFold fold, Oid type);

/* The mask that names these attribute numbers. */
extern bytea *tx_mask_make(const Bitmapset *columns);

static inline bool
tx_mask_names(const bytea *mask, AttrNumber attno)
{
	size_t column = attno - 1;

	return column / 8 < VARSIZE_ANY_EXHDR(mask) &&
		   ((uint8) VARDATA_ANY(mask)[column / 8] >> (column % 8) & 1) != 0;
}

#endif
