/*
 * ranking.c
 *	  Orders row groups by their ranks, and visits the first few.
 */
#include "postgres.h"

#include "lib/binaryheap.h"

#include "merge/engine.h"
#include "merge/pass.h"
#include "merge/range.h"
#include "merge/ranking.h"

/* Fewer row groups are read about as soon as they are ranked. */
#define MIN_GROUPS 4

/*
 * A visit opens every source of its bucket.  Beyond the first few, visits may open a source for
 * every so many groups, which bounds the loss if the ranks turn out to save nothing.
 */
#define FREE_VISITS 16
#define GROUPS_PER_OPENING 4

typedef struct RankedFile
{
	TxFileRange range;
	const TxPassInput *bucket;
	bool by_keys;  /* a visit takes the group's range of keys, wherever the rows lie */
	bool *visited; /* by group */
} RankedFile;

typedef struct RankedGroup
{
	uint64 rank;
	RankedFile *file;
	int group;
} RankedGroup;

struct TxRanking
{
	MemoryContext context;
	TxView *view;
	TxReadSpec spec; /* as it was given */
	binaryheap *queue;
	int64 visits;
	int64 openings_left;

	List *visited_ranges; /* the groups that were visited by keys */
	List *visited_files;
	const RankedFile *last_asked; /* among those, or NULL */
	uint64 last_number;

	const RankedGroup *current;
	TxPass *pass;
	TxReadStats uncounted;
};

static int
best_first(Datum a, Datum b, void *arg)
{
	uint64 left = ((const RankedGroup *) DatumGetPointer(a))->rank;
	uint64 right = ((const RankedGroup *) DatumGetPointer(b))->rank;

	return (left < right) - (left > right);
}

static bool
skips_visited(void *arg, TxFileReader *file, int group)
{
	TxRanking *ranking = arg;
	uint64 number = tx_file_info(file)->number;
	ListCell *cell;

	if (number != ranking->last_number)
	{
		ranking->last_number = number;
		ranking->last_asked = NULL;
		foreach(cell, ranking->visited_files)
			if (((const RankedFile *) lfirst(cell))->range.file->number == number)
				ranking->last_asked = lfirst(cell);
	}
	return (ranking->last_asked != NULL && ranking->last_asked->visited[group]) ||
		   ranking->spec.skip_group(ranking->spec.skip_arg, file, group);
}

static bool
skips_patched(void *arg, TxFileReader *file, int group)
{
	const TxRanking *ranking = arg;

	return ranking->spec.skip_patched(ranking->spec.skip_arg, file, group);
}

static bool
skips_all_but_current(void *arg, TxFileReader *file, int group)
{
	const RankedGroup *current = arg;

	return group != current->group ||
		   tx_file_info(file)->number != current->file->range.file->number;
}

static List *
list_files(List *files, TxView *view, const TxReadSpec *spec, int bucket)
{
	TxReadSpec uncounted = {.lower = spec->lower, .upper = spec->upper};
	TxPassInput *input = palloc(sizeof(TxPassInput));
	bool has_partials;
	ListCell *cell;

	tx_pass_input(view, bucket, bucket + 1, input);
	has_partials = tx_pass_has_partials(input);
	foreach(cell, input->sources)
	{
		const TxMergeSource *source = lfirst(cell);
		RankedFile file = {.bucket = input,
						   .by_keys = has_partials && tx_engine_chooses(view->schema)};

		/* A delta's group may span the whole base, which a pass then cannot leave unread. */
		if (source->run != NULL || (has_partials && !tx_merge_source_is_base_rows(source)))
			continue;
		while (tx_range_next_file(view, source, &uncounted, &file.range))
			files = lappend(files, memcpy(palloc(sizeof(file)), &file, sizeof(file)));
	}
	return files;
}

TxRanking *
tx_ranking_begin(TxView *view, TxReadSpec *spec, int first, int end)
{
	TxRanking *ranking;
	RankedGroup *next;
	List *files = NIL;
	int ngroups = 0;
	ListCell *cell;

	Assert(!spec->ordered && spec->skip_group != NULL);
	for (int bucket = first; bucket < end && !view->incremental; bucket++)
		files = list_files(files, view, spec, bucket);
	foreach(cell, files)
	{
		const RankedFile *file = lfirst(cell);

		ngroups += file->range.end_group - file->range.group;
	}
	if (ngroups < MIN_GROUPS)
		return NULL;

	ranking = palloc(sizeof(TxRanking));
	*ranking = (TxRanking){CurrentMemoryContext, view, *spec,
						   binaryheap_allocate(ngroups, best_first, NULL),
						   .openings_left = ngroups / GROUPS_PER_OPENING};
	next = palloc_extended(ngroups * sizeof(RankedGroup), MCXT_ALLOC_HUGE);
	foreach(cell, files)
	{
		RankedFile *file = lfirst(cell);

		for (int group = file->range.group; group < file->range.end_group; group++)
		{
			*next = (RankedGroup){spec->rank_group(spec->skip_arg, file->range.reader, group), file,
								  group};
			if (next->rank != TX_NO_RANK)
				binaryheap_add_unordered(ranking->queue, PointerGetDatum(next++));
		}
	}
	binaryheap_build(ranking->queue);
	spec->skip_group = skips_visited;
	spec->skip_patched = spec->skip_patched != NULL ? skips_patched : NULL;
	spec->skip_arg = ranking;
	return ranking;
}

/* NULL when no group is worth a visit. */
static const RankedGroup *
choose_group(TxRanking *ranking)
{
	const TxReadSpec *spec = &ranking->spec;

	while (!binaryheap_empty(ranking->queue) &&
		   (ranking->visits < FREE_VISITS || ranking->openings_left > 0))
	{
		const RankedGroup *best =
			(const RankedGroup *) DatumGetPointer(binaryheap_remove_first(ranking->queue));
		TxFileReader *file = best->file->range.reader;

		if (spec->rank_group(spec->skip_arg, file, best->group) == TX_NO_RANK)
			break;
		if (!spec->skip_group(spec->skip_arg, file, best->group))
			return best;
	}
	return NULL;
}

static void
begin_visit(TxRanking *ranking)
{
	MemoryContext caller = MemoryContextSwitchTo(ranking->context);
	const TxKeyDesc *desc = &ranking->view->schema->key;
	RankedFile *file = ranking->current->file;
	int group = ranking->current->group;
	const Datum *first = tx_file_first_key(file->range.reader, group);
	const Datum *last = tx_file_last_key(file->range.reader, group);
	TxReadSpec spec = ranking->spec;

	if (file->visited == NULL)
	{
		file->visited = palloc0(tx_file_ngroups(file->range.reader));
		ranking->visited_files = lappend(ranking->visited_files, file);
	}
	file->visited[group] = true;
	ranking->visits++;
	ranking->openings_left -= list_length(file->bucket->sources);

	spec.stats->groups_read++;
	if (file->by_keys)
	{
		/* The read that follows will need one more pass. */
		ranking->openings_left -= list_length(file->bucket->sources);
		ranking->visited_ranges =
			lappend(ranking->visited_ranges, unconstify(RankedGroup *, ranking->current));
	}
	else
	{
		/* The read that follows will count it as skipped. */
		spec.stats->groups_skipped--;
		spec.skip_group = skips_all_but_current;
		spec.skip_patched = NULL;
		spec.skip_arg = unconstify(RankedGroup *, ranking->current);
	}
	if (!tx_key_is_below(desc, first, &spec.lower))
		spec.lower = (TxKeyBound){desc->ncolumns, true, first};
	if (!tx_key_is_above(desc, last, &spec.upper))
		spec.upper = (TxKeyBound){desc->ncolumns, true, last};
	spec.stats = &ranking->uncounted;
	ranking->pass = tx_pass_begin(ranking->view, &spec, file->bucket);
	MemoryContextSwitchTo(caller);
}

bool
tx_ranking_next(TxRanking *ranking, TxSlice *slice)
{
	for (;;)
	{
		while (ranking->pass != NULL && tx_pass_next(ranking->pass, slice))
		{
			/* Otherwise, rows from memory and folded ones come with the read that follows. */
			if (ranking->current->file->by_keys || slice->batch->file != NULL)
				return true;
			tx_batch_release(slice->batch);
		}
		ranking->pass = NULL;
		if ((ranking->current = choose_group(ranking)) == NULL)
			return false;
		begin_visit(ranking);
	}
}

/* Of one base. */
static int
in_key_order(const ListCell *a, const ListCell *b)
{
	const RankedGroup *left = lfirst(a);
	const RankedGroup *right = lfirst(b);

	if (left->file != right->file)
		return left->file->range.file < right->file->range.file ? -1 : 1;
	return left->group - right->group;
}

static List *
append_spec(List *specs, const TxReadSpec *spec)
{
	return lappend(specs, memcpy(palloc(sizeof(TxReadSpec)), spec, sizeof(TxReadSpec)));
}

/* Appends the parts of a read that lie outside some groups, which are in key order. */
static List *
append_unvisited(List *specs, const TxKeyDesc *desc, TxReadSpec rest, const List *visited)
{
	const ListCell *cell;

	foreach(cell, visited)
	{
		const RankedGroup *each = lfirst(cell);
		const Datum *first = tx_file_first_key(each->file->range.reader, each->group);
		const Datum *last = tx_file_last_key(each->file->range.reader, each->group);

		if (tx_key_is_below(desc, last, &rest.lower) || tx_key_is_above(desc, first, &rest.upper))
			continue;
		if (!tx_key_is_below(desc, first, &rest.lower))
		{
			TxReadSpec before = rest;

			before.upper = (TxKeyBound){desc->ncolumns, false, first, .seam = true};
			specs = append_spec(specs, &before);
		}
		if (tx_key_is_above(desc, last, &rest.upper))
			return specs;
		rest.lower = (TxKeyBound){desc->ncolumns, false, last, .seam = true};
	}
	return append_spec(specs, &rest);
}

List *
tx_ranking_leave_out(const TxRanking *ranking, int bucket, List *specs)
{
	List *visited = NIL;
	List *left = NIL;
	ListCell *cell;

	foreach(cell, ranking->visited_ranges)
		if (((const RankedGroup *) lfirst(cell))->file->range.file->bucket == bucket)
			visited = lappend(visited, lfirst(cell));
	if (visited == NIL)
		return specs;
	list_sort(visited, in_key_order);
	foreach(cell, specs)
		left = append_unvisited(left, &ranking->view->schema->key, *(TxReadSpec *) lfirst(cell),
								visited);
	return left;
}
