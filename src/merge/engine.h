/*
 * engine.h
 *	  Merge engines: what a PARTIAL record does to a live row.
 */
#ifndef TX_ENGINE_H
#define TX_ENGINE_H

#include "compat.h"
#include "format/file.h"
#include "format/schema.h"
#include "format/vector.h"

/*
 * Applies the record to the row in place, in the given attribute numbers (all if NULL).  Values
 * that it takes point into the record; those that it computes are in the current memory context.
 * Returns false if the engine ignored the record, as far as those columns show.
 */
extern bool tx_engine_apply(TxSchema *schema, TxRow *row, const TxRow *record,
							const AttrNumber *attnos, int ncolumns);

/* What a record does to some columns of a live row, as far as can be told without the values. */
typedef enum TxEffect
{
	TX_EFFECT_NONE,
	TX_EFFECT_REPLACES, /* they become the record's own, live row or not */
	TX_EFFECT_FOLDS
} TxEffect;

/* For a PARTIAL record. */
extern TxEffect tx_engine_effect(const TxSchema *schema, uint8 flags, const bytea *mask,
								 const AttrNumber *columns, int ncolumns);

/* Adds the columns that the engine must see in order to decide on these. */
extern Bitmapset *tx_engine_columns(TxSchema *schema, Bitmapset *columns);

/*
 * The version column that decides whether a record that is no overwrite sets this column: that of
 * its group, or else the table's.  Zero if there is none.
 */
static inline AttrNumber
tx_engine_version_of(const TxSchema *schema, AttrNumber attno)
{
	AttrNumber of_group = schema->layout.group_version[attno - 1];

	return of_group != InvalidAttrNumber ? of_group : schema->layout.version_column;
}

/* Whether a record that is no overwrite sets the columns under a version column of the row. */
extern bool tx_engine_accepts(TxSchema *schema, AttrNumber version, const TxRow *row,
							  const TxRow *record);

/* Some values of a version column. */
typedef struct TxVersionValues
{
	const TxVector *vector;
	const uint16 *rows;
} TxVersionValues;

/*
 * The same for `count` rows and records, the latter with one mask: sets `bit` in the verdict of
 * each that it accepts.  Allocates in the current memory context.
 */
extern void tx_engine_accept_many(TxSchema *schema, AttrNumber version, const bytea *mask,
								  TxVersionValues stored, TxVersionValues proposed, int count,
								  uint8 bit, uint8 *verdicts);

/*
 * The same for rows of one chunk, by what its footer says.  That is enough for most records, which
 * are newer than all of the chunk.  False if it is not for some; then only some bits are set.
 */
extern bool tx_engine_accept_by_bounds(TxSchema *schema, AttrNumber version, const bytea *mask,
									   const TxChunkStats *stored, TxVersionValues proposed,
									   int count, uint8 bit, uint8 *verdicts);

/* Whether every write competes with its key's row, and so is a PARTIAL record however whole it is.
 */
static inline bool
tx_engine_chooses(const TxSchema *schema)
{
	return schema->layout.engine == TX_ENGINE_VERSIONED ||
		   schema->layout.engine == TX_ENGINE_FIRST_ROW;
}

/* Whether a row may have a value in this column that none of its key's records has. */
extern bool tx_engine_computes(const TxSchema *schema, AttrNumber attno);

extern bool tx_engine_has_groups(TxSchema *schema);

/*
 * A PARTIAL record is the row if its key is not live, so before a plain INSERT writes one, it must
 * make it NULL in each group whose version it does not give.  That changes nothing for a live key.
 * Returns the attribute numbers that were not NULL yet; if any, the row has new arrays.
 */
extern Bitmapset *tx_engine_clear_groups(TxSchema *schema, TxRow *row, const bytea *mask);

/*
 * Of some columns that a record names and does not overwrite: whether they may end up neither all
 * as they were, nor all as the record has them.
 */
extern bool tx_engine_mixes(const TxSchema *schema, const Bitmapset *columns);

/*
 * Whether applying a record with this mask can raise an error, as a sum can overflow.  Such a
 * record must not be stored unchecked, or the table could not be read.
 */
extern bool tx_engine_may_fail(TxSchema *schema, const bytea *mask);

/* The mask that names these attribute numbers. */
extern bytea *tx_mask_make(const Bitmapset *columns);

static inline bool
tx_mask_names(const bytea *mask, AttrNumber attno)
{
	size_t column = attno - 1;

	return column / 8 < VARSIZE_ANY_EXHDR(mask) &&
		   ((uint8) VARDATA_ANY(mask)[column / 8] >> (column % 8) & 1) != 0;
}

/* Either may be NULL. */
static inline bool
tx_masks_are_equal(const bytea *a, const bytea *b)
{
	return a == b || (a != NULL && b != NULL && VARSIZE_ANY_EXHDR(a) == VARSIZE_ANY_EXHDR(b) &&
					  memcmp(VARDATA_ANY(a), VARDATA_ANY(b), VARSIZE_ANY_EXHDR(a)) == 0);
}

#endif
