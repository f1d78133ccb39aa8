/*
 * window.c
 *	  Merges a range of keys at once, by placing newer records among the anchor's rows.
 *
 * A record that replaces or deletes an anchor row contends for that row's place, and the newest
 * wins.  The rest, which must be folded or have keys that the anchor lacks, are sorted and go
 * through the resolver as they would have come from the queue.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "merge/finder.h"
#include "merge/window.h"

/* Every window looks at every cursor. */
#define MAX_CURSORS 128

/* With fewer rows than this left in the anchor's batch, the queue is quicker. */
#define MIN_ANCHOR_ROWS 64

/* A record: which of the window's cursors, and where in its batch. */
typedef uint32 RecordId;

#define RECORD_ID(cursor, position) ((RecordId) (cursor) << 16 | (position))
#define CURSOR_OF(id) ((id) >> 16)
#define POSITION_OF(id) ((id) % 65536)

StaticAssertDecl(TX_GROUP_ROWS < PG_UINT16_MAX && MAX_CURSORS <= PG_UINT16_MAX,
				 "places, positions and cursors' numbers fit in 16 bits");

/* The newest record that replaces an anchor row.  Its version is zero if there is none. */
typedef struct Winner
{
	TxVersion version;
	RecordId id;
} Winner;

typedef struct Leftover
{
	int64 prefix;
	TxVersion version;
	RecordId id;
	uint16 place; /* the first anchor row that is not before it */
	bool matches;
} Leftover;

typedef struct Contest
{
	Winner winners[TX_GROUP_ROWS];
	uint16 won[TX_GROUP_ROWS + 1]; /* the places that have winners */
	int nwon;
} Contest;

struct TxWindow
{
	MemoryContext context;
	TxSlices *slices;
	TxResolver *resolver;
	const TxKeyDesc *desc;
	bool looked_for_anchor;
	TxCursor *anchor;

	/* For one window.  The cursors are in order of rank, so ids order records of one version. */
	Contest *contest;
	TxCursor **cursors;
	int *ends;
	int ncursors;
	bool has_deletes;
	TxFinder *finder;
	Leftover *leftovers;
	int nleftovers;
	int leftovers_allocated;
};

TxWindow *
tx_window_create(TxSlices *slices, TxResolver *resolver)
{
	TxWindow *window = palloc0(sizeof(TxWindow));

	window->context = CurrentMemoryContext;
	window->slices = slices;
	window->resolver = resolver;
	window->desc = &slices->pool->schema->key;
	return window;
}

/* The source whose records are all live rows, and older than any other's; or NULL. */
static TxCursor *
find_anchor(TxCursor *const *cursors, int ncursors)
{
	const uint8 plain = TX_FILE_UNIQUE_KEYS | TX_FILE_NO_DELETES;
	TxCursor *oldest = cursors[0];

	for (int i = 1; i < ncursors; i++)
		if (tx_merge_source_least_version(&cursors[i]->source) <
			tx_merge_source_least_version(&oldest->source))
			oldest = cursors[i];
	if ((oldest->source.flags & plain) != plain || oldest->source.filtered ||
		oldest->source.version == TX_VERSION_VARIES)
		return NULL;
	for (int i = 0; i < ncursors; i++)
		if (cursors[i] != oldest &&
			tx_merge_source_least_version(&cursors[i]->source) == oldest->source.version)
			return NULL;
	return oldest;
}

bool
tx_window_applies(TxWindow *window, TxCursor *const *cursors, int ncursors)
{
	if (ncursors < 2 || ncursors > MAX_CURSORS)
		return false;
	if (!window->looked_for_anchor)
		window->anchor = find_anchor(cursors, ncursors);
	window->looked_for_anchor = true;
	return cursors[0] == window->anchor && cursors[0]->batch != NULL &&
		   cursors[0]->end - cursors[0]->position >= MIN_ANCHOR_ROWS;
}

/* Returns the cursor whose batch ends first.  Those that start below its last key are loaded. */
static const TxCursor *
find_limit(TxWindow *window, TxCursor *const *cursors, int ncursors)
{
	const TxCursor *limit = window->anchor;

	for (int i = 1; i < ncursors; i++)
	{
		TxCursor *cursor = cursors[i];
		int64 prefix = limit->prefixes[limit->end - 1];
		const Datum *key = tx_cursor_key_at(limit, limit->end - 1);

		while (cursor->key != NULL && cursor->batch == NULL &&
			   tx_compare_prefixed(window->desc, cursor->prefix, cursor->key, prefix, key) < 0)
			tx_cursor_load(cursor);
		if (cursor->batch != NULL &&
			tx_compare_prefixed(window->desc, cursor->prefixes[cursor->end - 1],
								tx_cursor_key_at(cursor, cursor->end - 1), prefix, key) < 0)
			limit = cursor;
	}
	return limit;
}

/* The limit's last key is left out, since it may go on in that cursor's next batch. */
static int
end_of_window(const TxCursor *cursor, const TxCursor *limit)
{
	return tx_cursor_search(cursor, cursor->position, limit->prefixes[limit->end - 1],
							tx_cursor_key_at(limit, limit->end - 1));
}

/* Lists the cursors, other than the anchor, that have records in the window. */
static void
list_cursors(TxWindow *window, TxCursor *const *cursors, int ncursors, const TxCursor *limit)
{
	int nrecords = 0;

	window->ncursors = 0;
	window->has_deletes = false;
	for (int i = 1; i < ncursors; i++)
	{
		TxCursor *cursor = cursors[i];
		int end = cursor->batch != NULL ? end_of_window(cursor, limit) : 0;
		int slot = window->ncursors;

		if (cursor->batch == NULL || end == cursor->position)
			continue;
		for (; slot > 0 && window->cursors[slot - 1]->source.rank > cursor->source.rank; slot--)
		{
			window->cursors[slot] = window->cursors[slot - 1];
			window->ends[slot] = window->ends[slot - 1];
		}
		window->cursors[slot] = cursor;
		window->ends[slot] = end;
		window->ncursors++;
		window->has_deletes |= (cursor->batch->state->flags & TX_FILE_NO_DELETES) == 0;
		nrecords += end - cursor->position;
	}
	tx_finder_expect(window->finder, nrecords);
}

static pg_noinline void
add_leftover(TxWindow *window, const Leftover *leftover)
{
	if (window->nleftovers == window->leftovers_allocated)
	{
		window->leftovers_allocated *= 2;
		window->leftovers =
			repalloc(window->leftovers, window->leftovers_allocated * sizeof(Leftover));
	}
	window->leftovers[window->nleftovers++] = *leftover;
}

/* Goes on from a place found by prefix, and from the last record's, by whole keys. */
static int
search_key(const TxWindow *window, const TxCursor *cursor, int position, int from, bool *matches)
{
	const TxCursor *anchor = window->anchor;
	int64 prefix = cursor->prefixes[position];
	const Datum *key = tx_cursor_key_at(cursor, position);
	int place = tx_cursor_search(anchor, from, prefix, key);

	/* Only a damaged file's keys can be past the anchor's last. */
	place = Min(place, anchor->end - 1);
	*matches = tx_compare_prefixed(window->desc, anchor->prefixes[place],
								   tx_cursor_key_at(anchor, place), prefix, key) == 0;
	return place;
}

/* The newer record wins; of one version, the later entered.  Returns the new count of places won.
 */
static inline int
contend(Contest *contest, int nwon, int place, TxVersion version, RecordId id)
{
	Winner *winner = &contest->winners[place];

	/* Winners are unpredictable, so there is no branch: the entry is written, and kept if new. */
	contest->won[nwon] = place;
	nwon += winner->version == 0 && version > 0;
	winner->id = version >= winner->version ? id : winner->id;
	winner->version = Max(version, winner->version);
	return nwon;
}

/* `plain` is constant: integer keys of one version, none of them hidden or PARTIAL. */
static pg_attribute_always_inline void
place_records(TxWindow *window, int number, const uint16 *places, bool plain)
{
	const TxCursor cursor = *window->cursors[number];
	const int64 *rows = window->anchor->prefixes;
	Contest *contest = window->contest;
	bool has_partials = !plain && (cursor.batch->state->flags & TX_FILE_NO_PARTIALS) == 0;
	bool exact = plain || window->desc->prefix_is_key;
	int end = window->ends[number];
	int nwon = contest->nwon;
	int place = 0;

	for (int i = cursor.position; i < end; i++)
	{
		TxVersion version =
			!plain && cursor.versions != NULL ? DatumGetInt64(cursor.versions[i]) : cursor.version;
		TxEffect effect = TX_EFFECT_REPLACES;
		bool matches;

		if (!plain && cursor.hidden != NULL && cursor.hidden[i])
			continue;
		if (exact)
		{
			place = places[i];
			matches = rows[place] == cursor.prefixes[i];
		}
		else
			place = search_key(window, window->cursors[number], i, Max(place, places[i]), &matches);

		if (matches && has_partials && (tx_batch_flags(cursor.batch, i) & TX_RECORD_PARTIAL))
			effect = tx_resolver_effect(window->resolver, cursor.batch, i);

		/* A record that changes nothing in a live row does still bring back a deleted one. */
		if (matches && effect == TX_EFFECT_REPLACES)
			nwon = contend(contest, nwon, place, version, RECORD_ID(number, i));
		else if (effect != TX_EFFECT_NONE || window->has_deletes)
			add_leftover(window, &(Leftover){cursor.prefixes[i], version, RECORD_ID(number, i),
											 place, matches});
	}
	contest->nwon = nwon;
}

static pg_noinline void
place_cursor(TxWindow *window, int number, int anchor_end)
{
	const TxCursor *cursor = window->cursors[number];
	const uint16 *places =
		tx_finder_places(window->finder, cursor, window->ends[number], anchor_end);

	if (window->desc->prefix_is_key && cursor->versions == NULL && cursor->hidden == NULL &&
		(cursor->batch->state->flags & TX_FILE_NO_PARTIALS))
		place_records(window, number, places, true);
	else
		place_records(window, number, places, false);
}

static inline int
compare_leftover_keys(const TxWindow *window, const Leftover *a, const Leftover *b)
{
	if (a->place != b->place)
		return a->place - b->place;
	if (a->matches || b->matches)
		return a->matches - b->matches;
	return tx_compare_prefixed(
		window->desc, a->prefix,
		tx_cursor_key_at(window->cursors[CURSOR_OF(a->id)], POSITION_OF(a->id)), b->prefix,
		tx_cursor_key_at(window->cursors[CURSOR_OF(b->id)], POSITION_OF(b->id)));
}

static inline int
compare_leftovers(const Leftover *a, const Leftover *b, const TxWindow *window)
{
	int order = compare_leftover_keys(window, a, b);

	if (order != 0)
		return order;
	if (a->version != b->version)
		return a->version < b->version ? -1 : 1;
	return (a->id > b->id) - (a->id < b->id);
}

#define ST_SORT sort_leftovers
#define ST_ELEMENT_TYPE Leftover
#define ST_COMPARE(a, b, window) compare_leftovers(a, b, window)
#define ST_COMPARE_ARG_TYPE const TxWindow
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Deals the leftovers out by place, and sorts only those that share one. */
static void
order_leftovers(TxWindow *window)
{
	int count = window->nleftovers;
	int nplaces = window->anchor->end;
	int32 ends[TX_GROUP_ROWS + 1];
	Leftover *dealt;

	/* Dealing visits every place, which so few do not repay. */
	if (count < nplaces / 32)
	{
		sort_leftovers(window->leftovers, count, window);
		return;
	}
	memset(ends, 0, (nplaces + 1) * sizeof(int32));
	for (int i = 0; i < count; i++)
		ends[window->leftovers[i].place + 1]++;
	for (int place = 1; place < nplaces; place++)
		ends[place] += ends[place - 1];
	dealt = MemoryContextAlloc(window->context, window->leftovers_allocated * sizeof(Leftover));
	for (int i = 0; i < count; i++)
		dealt[ends[window->leftovers[i].place]++] = window->leftovers[i];
	pfree(window->leftovers);
	window->leftovers = dealt;

	for (int start = 0, end; start < count; start = end)
	{
		end = ends[dealt[start].place];
		if (end - start > 1)
			sort_leftovers(dealt + start, end - start, window);
	}
}

static void
resolve_record(TxWindow *window, const TxCursor *cursor, int position, bool starts, bool ends)
{
	TxRecords records = {.batch = cursor->batch,
						 .first = position,
						 .count = 1,
						 .alone = starts && ends,
						 .starts_key = starts,
						 .ends_key = ends,
						 .version = cursor->source.version};

	tx_resolve(window->resolver, &records);
}

static inline void
clear_bit(uint64 *words, int bit)
{
	if (words != NULL)
		words[bit / 64] &= ~(UINT64CONST(1) << (bit % 64));
}

/* The leftovers are those of one key, oldest first. */
static void
resolve_key(TxWindow *window, const Leftover *next, const Leftover *end, uint64 *anchor_survivors)
{
	bool starts = !next->matches;

	if (next->matches)
	{
		int place = next->place;
		Winner *winner = &window->contest->winners[place];

		/* Records older than the one that replaced the row have no effect. */
		while (next < end && (next->version < winner->version ||
							  (next->version == winner->version && next->id < winner->id)))
			next++;
		if (next == end)
			return;
		clear_bit(anchor_survivors, place);
		if (winner->version == 0)
			resolve_record(window, window->anchor, place, true, false);
		else
			resolve_record(window, window->cursors[CURSOR_OF(winner->id)], POSITION_OF(winner->id),
						   true, false);
		winner->version = 0;
	}
	for (; next < end; next++, starts = false)
		resolve_record(window, window->cursors[CURSOR_OF(next->id)], POSITION_OF(next->id), starts,
					   next + 1 == end);
}

static void
resolve_leftovers(TxWindow *window, uint64 *anchor_survivors)
{
	const Leftover *last = window->leftovers + window->nleftovers;

	for (const Leftover *first = window->leftovers, *end; first < last; first = end)
	{
		for (end = first + 1; end < last && compare_leftover_keys(window, first, end) == 0;)
			end++;
		CHECK_FOR_INTERRUPTS();
		resolve_key(window, first, end, anchor_survivors);
	}
	window->nleftovers = 0;
}

/* Puts the winners that the resolver has not taken in the places of the anchor's rows. */
static void
crown_winners(TxWindow *window, uint64 *anchor_survivors)
{
	Contest *contest = window->contest;
	uint64 *survivors[MAX_CURSORS];
	bool has_deletes[MAX_CURSORS];

	for (int i = 0; i < window->ncursors; i++)
	{
		TxBatch *batch = window->cursors[i]->batch;

		survivors[i] = tx_slices_survivors(window->slices, batch);
		has_deletes[i] = (batch->state->flags & TX_FILE_NO_DELETES) == 0;
	}
	for (int i = 0; i < contest->nwon; i++)
	{
		Winner *winner = &contest->winners[contest->won[i]];
		int number = CURSOR_OF(winner->id);
		uint32 position = POSITION_OF(winner->id);

		if (winner->version == 0)
			continue;
		winner->version = 0;
		clear_bit(anchor_survivors, contest->won[i]);
		if (survivors[number] != NULL &&
			(!has_deletes[number] ||
			 (tx_batch_flags(window->cursors[number]->batch, position) & TX_RECORD_DELETE) == 0))
			survivors[number][position / 64] |= UINT64CONST(1) << (position % 64);
	}
	contest->nwon = 0;
}

static void
allocate_contest(TxWindow *window)
{
	MemoryContext caller = MemoryContextSwitchTo(window->context);

	window->cursors = palloc(MAX_CURSORS * sizeof(TxCursor *));
	window->ends = palloc(MAX_CURSORS * sizeof(int));
	window->leftovers_allocated = 64;
	window->leftovers = palloc(window->leftovers_allocated * sizeof(Leftover));
	window->finder = tx_finder_create(window->anchor);
	window->contest = palloc0(sizeof(Contest));
	MemoryContextSwitchTo(caller);
}

bool
tx_window_merge(TxWindow *window, TxCursor *const *cursors, int ncursors)
{
	TxCursor *anchor = window->anchor;
	const TxCursor *limit = find_limit(window, cursors, ncursors);
	int anchor_end = Min(end_of_window(anchor, limit), anchor->end - 1);
	uint64 *anchor_survivors;

	Assert(cursors[0] == anchor && ncursors <= MAX_CURSORS && !window->slices->spec->ordered);
	Assert(window->nleftovers == 0 && (window->contest == NULL || window->contest->nwon == 0));
	if (anchor_end == anchor->position)
		return false;
	if (window->contest == NULL)
		allocate_contest(window);
	list_cursors(window, cursors, ncursors, limit);

	anchor_survivors = tx_slices_survivors(window->slices, anchor->batch);
	if (anchor_survivors != NULL)
		tx_set_bits(anchor_survivors, anchor->position, anchor_end);
	for (int i = 0; i < window->ncursors; i++)
		place_cursor(window, i, anchor_end);

	/* One cursor's leftovers are in order as they come. */
	if (window->ncursors > 1)
		order_leftovers(window);
	resolve_leftovers(window, anchor_survivors);
	crown_winners(window, anchor_survivors);

	for (int i = 0; i < window->ncursors; i++)
		tx_cursor_move(window->cursors[i], window->ends[i]);
	tx_cursor_move(anchor, anchor_end);
	return true;
}
