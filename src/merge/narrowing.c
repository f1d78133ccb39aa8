/*
 * narrowing.c
 *	  Divides the keys into cells, and finds those in which some record passes a sieve.
 *
 * A cell has the keys from the first of one of the largest source's row groups up to the first of
 * the next.  That source is judged by its statistics, and the others record by record.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "merge/cursor.h"
#include "merge/engine.h"
#include "merge/narrowing.h"

/* Fewer row groups are merged about as soon as they are sieved. */
#define MIN_CELLS 8

/* To start a pass on one source takes as long as to merge this many cells that give no row. */
#define CELLS_PER_OPENING 4

typedef struct Cell
{
	TxFileReader *file;
	int group;
} Cell;

typedef struct Grid
{
	const TxKeyDesc *desc;
	Cell *cells;
	int ncells;
	bool *wanted;
	int nwanted;
} Grid;

static const Datum *
first_key(const Grid *grid, int cell)
{
	return tx_file_first_key(grid->cells[cell].file, grid->cells[cell].group);
}

static bool
starts_above(const Grid *grid, int cell, const Datum *key)
{
	return cell == grid->ncells ||
		   tx_key_compare(grid->desc, first_key(grid, cell), key, grid->desc->ncolumns) > 0;
}

static bool
wants_too_much(const Grid *grid)
{
	return grid->nwanted > grid->ncells / 2;
}

static void
want_cell(Grid *grid, int cell)
{
	grid->nwanted += !grid->wanted[cell];
	grid->wanted[cell] = true;
}

/* The key is in no cell before `from`.  Returns its cell. */
static int
want_key(Grid *grid, int from, const Datum *key)
{
	int last = starts_above(grid, from + 1, key) ? from : grid->ncells - 1;

	while (from < last)
	{
		int middle = last - (last - from) / 2;

		if (starts_above(grid, middle, key))
			last = middle - 1;
		else
			from = middle;
	}
	want_cell(grid, from);
	return from;
}

static int64
count_groups(const TxView *view, const TxMergeSource *source, const TxReadSpec *spec)
{
	TxFileRange range = {0};
	int64 count = 0;

	while (tx_range_next_file(view, source, spec, &range))
		count += range.end_group - range.group;
	return count;
}

static Grid
lay_grid(const TxCursorShared *shared, const TxMergeSource *source)
{
	int64 count = count_groups(shared->view, source, &shared->spec);
	Grid grid = {shared->desc, palloc_extended(count * sizeof(Cell), MCXT_ALLOC_HUGE)};
	TxFileRange range = {0};

	while (tx_range_next_file(shared->view, source, &shared->spec, &range))
		for (int group = range.group; group < range.end_group; group++)
			grid.cells[grid.ncells++] = (Cell){range.reader, group};
	return grid;
}

/* Starts afresh, with the cells that the grid's own source needs. */
static void
sieve_cells(Grid *grid, const TxSieve *sieve, bool has_unique_keys)
{
	grid->wanted = palloc0(grid->ncells);
	grid->nwanted = 0;
	for (int i = 0; i < grid->ncells && !wants_too_much(grid); i++)
	{
		const Cell *cell = &grid->cells[i];

		CHECK_FOR_INTERRUPTS();
		if (sieve->rules_out(sieve, cell->file, cell->group))
			continue;
		want_cell(grid, i);
		if (!has_unique_keys)
			want_key(grid, i, tx_file_last_key(cell->file, cell->group));
	}
}

/* The one that leaves fewest cells, which the grid then has; or NULL. */
static const TxSieve *
choose_sieve(Grid *grid, const TxSchema *schema, const List *sieves, const TxMergeSource *source)
{
	const TxSieve *best = NULL;
	const ListCell *cell;

	foreach(cell, sieves)
	{
		const TxSieve *sieve = lfirst(cell);
		Grid tried = *grid;

		if (tx_engine_computes(schema, sieve->attno))
			continue;
		sieve_cells(&tried, sieve, (source->flags & TX_FILE_UNIQUE_KEYS) != 0);
		if (!wants_too_much(&tried) && (best == NULL || tried.nwanted < grid->nwanted))
		{
			*grid = tried;
			best = sieve;
		}
	}
	return best;
}

static void
sieve_records(Grid *grid, const TxSieve *sieve, const TxCursorShared *shared,
			  const TxMergeSource *source)
{
	uint8 passes[TX_GROUP_ROWS];
	TxCursor cursor;
	int cell = 0;

	for (tx_cursor_start(&cursor, shared, source); cursor.key != NULL && !wants_too_much(grid);)
	{
		CHECK_FOR_INTERRUPTS();
		if (cursor.batch != NULL)
		{
			sieve->test(sieve, cursor.batch, passes);
			for (int position = cursor.position; position < cursor.end; position++)
				if (passes[tx_cursor_row(&cursor, position)])
					cell = want_key(grid, cell, tx_cursor_key_at(&cursor, position));
			tx_cursor_next_batch(&cursor);
		}
		else if (sieve->rules_out(sieve, cursor.range.reader, cursor.range.group))
			tx_cursor_next_batch(&cursor);
		else
			tx_cursor_load(&cursor);
	}
}

static TxKeyBound
bound_at(const Grid *grid, int cell, bool inclusive)
{
	return (TxKeyBound){grid->desc->ncolumns, inclusive,
						tx_key_copy(grid->desc, first_key(grid, cell))};
}

/* Gaps of fewer cells than `least_gap` are read too. */
static List *
list_specs(const Grid *grid, const TxReadSpec *whole, int least_gap)
{
	List *specs = NIL;

	for (int first = 0, end; first < grid->ncells; first = end)
	{
		TxReadSpec *spec;

		end = first + 1;
		if (!grid->wanted[first])
			continue;
		for (int next = end; next < grid->ncells && next - end < least_gap; next++)
			if (grid->wanted[next])
				end = next + 1;
		spec = palloc(sizeof(TxReadSpec));
		*spec = *whole;
		spec->is_counted = true;
		if (first > 0)
			spec->lower = bound_at(grid, first, true);
		if (end < grid->ncells)
			spec->upper = bound_at(grid, end, false);
		specs = lappend(specs, spec);
	}
	return specs;
}

/* Counts the files as the whole read would, and the groups that no part of it comes to. */
static void
count_left_out(const TxView *view, const TxReadSpec *whole, const TxMergeSource *source,
			   const List *specs)
{
	int64 left_out = count_groups(view, source, whole);
	const ListCell *cell;

	foreach(cell, specs)
		left_out -= count_groups(view, source, lfirst(cell));
	whole->stats->groups_skipped += Max(left_out, 0);
}

bool
tx_narrow_read(TxView *view, const TxReadSpec *spec, const TxPassInput *input, List **narrowed)
{
	const TxMergeSource *largest;
	TxReadStats uncounted = {0};
	TxCursorShared shared = {view,
							 &view->schema->key,
							 {.lower = spec->lower, .upper = spec->upper, .stats = &uncounted}};
	const TxSieve *sieve = NULL;
	MemoryContext caller;
	const ListCell *cell;
	bool pays;
	Grid grid;

	if (spec->sieves == NIL || spec->ordered || view->incremental || !tx_pass_has_partials(input))
		return false;
	largest = tx_merge_sources_largest_in_files(view, input->sources);
	if (largest == NULL || tx_merge_source_rows(view, largest) <= (MIN_CELLS - 1) * TX_GROUP_ROWS)
		return false;

	shared.pool = tx_pool_create(view->schema);
	caller = MemoryContextSwitchTo(shared.pool->context);
	grid = lay_grid(&shared, largest);
	if (grid.ncells >= MIN_CELLS)
		sieve = choose_sieve(&grid, view->schema, spec->sieves, largest);
	foreach(cell, input->sources)
		if (sieve != NULL && lfirst(cell) != largest)
			sieve_records(&grid, sieve, &shared, lfirst(cell));

	pays = sieve != NULL && !wants_too_much(&grid);
	if (pays)
	{
		MemoryContextSwitchTo(caller);
		*narrowed = list_specs(&grid, spec, CELLS_PER_OPENING * list_length(input->sources));
		MemoryContextSwitchTo(shared.pool->context);
		foreach(cell, input->sources)
			if (((const TxMergeSource *) lfirst(cell))->run == NULL)
				count_left_out(view, spec, lfirst(cell), *narrowed);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(shared.pool->context);
	return pays;
}
