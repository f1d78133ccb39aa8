/*
 * collator.c
 *	  Learns the ranks of the ASCII characters under a collation, and compares strings by them.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "utils/memutils.h"
#include "utils/varlena.h"

#include "compat.h"
#include "vector/collator.h"

#define FIRST_PRINTABLE ' '
#define NPRINTABLE ('~' - FIRST_PRINTABLE + 1)

/* In place of a rank: the character counts only if all others tie, as punctuation may. */
#define IGNORED PG_UINT8_MAX

/* About as many as the trial takes. */
#define COMPARISONS_BEFORE_TRIAL (2 * NPRINTABLE * NPRINTABLE)

struct TxCollator
{
	Oid collation;
	int until_trial;
	bool has_ranks;
	uint8 ranks[PG_UINT8_MAX + 1]; /* zero for a byte that is not printable ASCII */
};

static List *collators;

TxCollator *
tx_collator(Oid collation)
{
	MemoryContext caller;
	TxCollator *collator;
	ListCell *cell;

	Assert(OidIsValid(collation));
	foreach(cell, collators)
		if (((TxCollator *) lfirst(cell))->collation == collation)
			return lfirst(cell);
	caller = MemoryContextSwitchTo(TopMemoryContext);
	collator = palloc(sizeof(TxCollator));
	*collator = (TxCollator){collation, COMPARISONS_BEFORE_TRIAL};
	collators = lappend(collators, collator);
	MemoryContextSwitchTo(caller);
	return collator;
}

static int
order_characters(const void *a, const void *b, void *arg)
{
	return varstr_cmp(a, 1, b, 1, ((TxCollator *) arg)->collation);
}

/* Of strings of two characters, or of one if the second is zero. */
static bool
precedes(const TxCollator *collator, char a0, char a1, char b0, char b1)
{
	char a[] = {a0, a1};
	char b[] = {b0, b1};

	return varstr_cmp(a, a1 != 0 ? 2 : 1, b, b1 != 0 ? 2 : 1, collator->collation) < 0;
}

/* `examples` has a character of each rank, with a zero on either side. */
static bool
falls_in_place(const TxCollator *collator, const char *examples, int nranks, char x, char y)
{
	int first = collator->ranks[(uint8) x];
	int second = collator->ranks[(uint8) y];
	char next;

	if (first == IGNORED && second == IGNORED)
		return precedes(collator, x, y, examples[1], 0);
	if (first == IGNORED || second == IGNORED)
	{
		first = Min(first, second);
		return (first == 1 || precedes(collator, examples[first - 1], examples[nranks], x, y)) &&
			   precedes(collator, x, y, examples[first], examples[1]);
	}
	next = examples[second < nranks ? first : first + 1];
	return precedes(collator, examples[first], examples[second - 1], x, y) &&
		   (next == 0 || precedes(collator, x, y, next, examples[second + 1]));
}

/*
 * Two characters have one rank if what follows them can outweigh their difference.  Then each pair
 * of characters must fall just where its ranks say, which it does not if they count as one (the
 * Czech "ch"), or if digits are read as numbers.  No language has a longer such run without a pair,
 * but a collation's own rules might.
 */
static bool
learn_ranks(TxCollator *collator)
{
	char sorted[NPRINTABLE];
	char examples[NPRINTABLE + 2] = {0};
	int nranks = 0;

	if (tx_collation_has_rules(collator->collation))
		return false;
	for (int i = 0; i < NPRINTABLE; i++)
		sorted[i] = (char) (FIRST_PRINTABLE + i);
	qsort_arg(sorted, NPRINTABLE, 1, order_characters, collator);
	for (int i = 0; i < NPRINTABLE; i++)
	{
		char x = sorted[i];
		bool ignored = precedes(collator, x, 'a', 'b', 0) && precedes(collator, 'b', 0, x, 'c');

		if (!ignored && (nranks == 0 || precedes(collator, examples[nranks], 'b', x, 'a')))
			examples[++nranks] = x;
		collator->ranks[(uint8) x] = ignored ? IGNORED : nranks;
	}
	for (int i = 0; i < NPRINTABLE * NPRINTABLE; i++)
		if (!falls_in_place(collator, examples, nranks, sorted[i / NPRINTABLE],
							sorted[i % NPRINTABLE]))
			return false;
	return true;
}

static inline int
common_prefix(const char *a, const char *b, int length)
{
	int i = 0;

	while (i + 8 <= length && memcmp(a + i, b + i, 8) == 0)
		i += 8;
	while (i < length && a[i] == b[i])
		i++;
	return i;
}

/* The end of a string is below every character. */
static inline int
rank_at(const TxCollator *collator, const char *string, int length, int at)
{
	return at < length ? collator->ranks[(uint8) string[at]] : -1;
}

/* Zero if it cannot tell.  A neighbour of another kind, such as an accent, might change a rank. */
static inline int
order_by_ranks(const TxCollator *collator, const char *a, int a_length, const char *b, int b_length,
			   int same)
{
	if (same > 0 && collator->ranks[(uint8) a[same - 1]] == 0)
		return 0;
	for (int i = same, j = same;;)
	{
		int x, y;

		do
			x = rank_at(collator, a, a_length, i++);
		while (x == IGNORED);
		do
			y = rank_at(collator, b, b_length, j++);
		while (y == IGNORED);
		if (x == 0 || y == 0 || (x < 0 && y < 0))
			return 0;
		if (x != y)
			return rank_at(collator, a, a_length, i) != 0 &&
						   rank_at(collator, b, b_length, j) != 0 ?
					   x - y :
					   0;
	}
}

int
tx_collate(TxCollator *collator, const char *a, int a_length, const char *b, int b_length)
{
	if (collator->has_ranks)
	{
		int same = common_prefix(a, b, Min(a_length, b_length));
		int order = order_by_ranks(collator, a, a_length, b, b_length, same);

		if (order != 0 || (same == a_length && same == b_length))
			return order;
	}
	else if (collator->until_trial > 0 && --collator->until_trial == 0)
		collator->has_ranks = learn_ranks(collator);
	CHECK_FOR_INTERRUPTS();
	return varstr_cmp(a, a_length, b, b_length, collator->collation);
}

static int
compare_text(Datum x, Datum y, SortSupport support)
{
	text *a = DatumGetTextPP(x);
	text *b = DatumGetTextPP(y);
	int order = tx_collate(support->ssup_extra, VARDATA_ANY(a), VARSIZE_ANY_EXHDR(a),
						   VARDATA_ANY(b), VARSIZE_ANY_EXHDR(b));

	if (PointerGetDatum(a) != x)
		pfree(a);
	if (PointerGetDatum(b) != y)
		pfree(b);
	return order;
}

void
tx_collator_support(SortSupport support)
{
	Assert(support->abbrev_converter == NULL);
	support->ssup_extra = tx_collator(support->ssup_collation);
	support->comparator = compare_text;
}
