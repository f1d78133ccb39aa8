/*
 * regex.c
 *	  Finds a regular expression's match, and its groups, where the server would.
 *
 * The server takes the leftmost match, and of those the longest.  It then cuts the pattern into
 * *parts*: each top-level piece that has a group, and each run of pieces between those.  From left
 * to right, each part gets the most that leaves the others a match.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"

#include "expr/kernels/automaton.h"

#define MAX_PARTS 20

/* A string may be read this many times over.  After that the server, which backtracks less, is
 * asked. */
#define EFFORT_PER_BYTE 32
#define MIN_EFFORT 1024

typedef struct Part
{
	TxAutomaton *automaton;
	int group; /* if it is one; or zero */
} Part;

struct TxRegex
{
	TxRegexTree tree;
	bool utf8;
	TxText required; /* every match contains it */
	TxAutomaton *anywhere;

	/* NULL if the place of a match is beyond this file. */
	TxAutomaton *whole;
	bool begins; /* with ^ */
	bool ends;	 /* with $ */
	int nparts;	 /* zero if no group is wanted */
	Part parts[MAX_PARTS];
	int64 effort;
};

static List *
top_pieces(const TxRegexTree *tree)
{
	return tree->root->kind == TX_REGEX_SEQUENCE ? tree->root->children : list_make1(tree->root);
}

/* The longest run of plain characters at the top. */
static TxText
find_required(const TxRegexTree *tree)
{
	TxText longest = {"", 0};
	StringInfoData run;
	ListCell *cell;

	initStringInfo(&run);
	foreach(cell, top_pieces(tree))
	{
		const TxRegexNode *node = lfirst(cell);
		const TxRegexAtom *atom = node->kind == TX_REGEX_ATOM ? &tree->atoms[node->number] : NULL;

		if (atom != NULL && atom->kind == TX_ATOM_LITERAL)
			appendBinaryStringInfo(&run, atom->source.bytes, atom->source.length);
		else
			resetStringInfo(&run);
		if (run.len > longest.length)
			longest = (TxText){pnstrdup(run.data, run.len), run.len};
	}
	return longest;
}

static bool
has_group(const TxRegexNode *node)
{
	ListCell *cell;

	foreach(cell, node->children)
		if (has_group(lfirst(cell)))
			return true;
	return node->kind == TX_REGEX_GROUP;
}

static bool
add_part(TxRegex *regex, TxAlphabet *alphabet, List *pieces, int group)
{
	if (pieces == NIL)
		return true;
	if (regex->nparts == MAX_PARTS)
		return false;
	regex->parts[regex->nparts] = (Part){tx_automaton_create(alphabet, pieces, false), group};
	return regex->parts[regex->nparts++].automaton != NULL;
}

/* False unless each wanted group is a part. */
static bool
cut_into_parts(TxRegex *regex, TxAlphabet *alphabet, int wanted)
{
	List *run = NIL;
	ListCell *cell;

	foreach(cell, top_pieces(&regex->tree))
	{
		TxRegexNode *node = lfirst(cell);
		int group =
			node->kind == TX_REGEX_GROUP && node->number < TX_REGEX_GROUPS ? node->number : 0;

		if (!has_group(node))
		{
			run = lappend(run, node);
			continue;
		}
		if (!add_part(regex, alphabet, run, 0) ||
			!add_part(regex, alphabet, list_make1(node), group))
			return false;
		run = NIL;
		wanted &= ~(1 << group);
	}
	return add_part(regex, alphabet, run, 0) && wanted == 0;
}

TxRegex *
tx_regex_compile(TxText pattern, bool ignore_case, Oid collation, int groups)
{
	TxRegex *regex = palloc0(sizeof(TxRegex));
	TxRegexTree *tree = &regex->tree;
	TxAlphabet *alphabet;
	List *pieces;
	int inner;

	pattern.bytes = pnstrdup(pattern.bytes, pattern.length);
	if (!tx_regex_parse(tree, pattern, ignore_case))
		return NULL;
	pieces = top_pieces(tree);
	regex->utf8 = GetDatabaseEncoding() == PG_UTF8;
	regex->begins = pieces != NIL && ((TxRegexNode *) linitial(pieces))->kind == TX_REGEX_BEGIN;
	regex->ends = pieces != NIL && ((TxRegexNode *) llast(pieces))->kind == TX_REGEX_END;
	regex->required = regex->begins ? (TxText){"", 0} : find_required(tree);
	alphabet = tx_alphabet_create(tree, collation);
	if ((regex->anywhere = tx_automaton_create(alphabet, pieces, !regex->begins)) == NULL)
		return NULL;

	inner = groups & ((2 << Min(tree->ngroups, TX_REGEX_GROUPS)) - 2);
	if (groups != 0 && tree->greedy && !tree->loose &&
		(inner == 0 || cut_into_parts(regex, alphabet, inner)))
		regex->whole =
			regex->begins ? regex->anywhere : tx_automaton_create(alphabet, pieces, false);
	return regex;
}

int
tx_regex_ngroups(const TxRegex *regex)
{
	return regex->tree.ngroups;
}

TxMatch
tx_regex_test(TxRegex *regex, TxText text)
{
	TxMatch match;

	if (regex->required.length > 0 && tx_text_find(text, regex->required, 0) < 0)
		return TX_NO_MATCH;
	match = tx_automaton_test(regex->anywhere, text);
	return match == TX_MATCH && regex->tree.loose ? TX_MATCH_UNKNOWN : match;
}

static inline bool
is_inside_character(const TxRegex *regex, TxText text, int at)
{
	return regex->utf8 && at < text.length && (text.bytes[at] & 0xC0) == 0x80;
}

/* Whether the parts from this one on match from `start` to `end`; if so, sets their groups. */
static TxMatch
match_parts(TxRegex *regex, const Part *part, TxText text, int start, int end, TxText *groups)
{
	bool last = part == &regex->parts[regex->nparts - 1];

	for (int limit = end; limit >= start;)
	{
		int cut;
		TxMatch match =
			tx_automaton_longest(part->automaton, text, start, limit, &regex->effort, &cut);

		if (match != TX_MATCH)
			return match;
		if (last)
			match = cut == end ? TX_MATCH : TX_NO_MATCH;
		else
			match = match_parts(regex, part + 1, text, cut, end, groups);
		if (match == TX_MATCH)
			groups[part->group] = tx_text_between(text, start, cut);
		if (match != TX_NO_MATCH || last)
			return match;
		for (limit = cut - 1; limit > start && is_inside_character(regex, text, limit);)
			limit--;
	}
	return TX_NO_MATCH;
}

static TxMatch
match_at(TxRegex *regex, TxText text, int start, TxText *groups)
{
	TxMatch match = TX_MATCH;
	int end = text.length;

	if (!regex->ends || regex->nparts == 0)
		match = tx_automaton_longest(regex->whole, text, start, text.length, &regex->effort, &end);
	if (match == TX_MATCH && regex->nparts > 0)
		match = match_parts(regex, regex->parts, text, start, end, groups);
	if (match == TX_MATCH)
		groups[0] = tx_text_between(text, start, end);
	return match;
}

TxMatch
tx_regex_search(TxRegex *regex, TxText text, int from, TxText *groups)
{
	TxMatch match;

	if (from == 0)
		regex->effort = MIN_EFFORT + (int64) text.length * EFFORT_PER_BYTE;

	/* Most strings that do not match are ruled out in one pass. */
	if (regex->whole == NULL || (from == 0 && !regex->begins))
	{
		if ((match = tx_regex_test(regex, text)) == TX_NO_MATCH)
			return match;
		if (regex->whole == NULL)
			return TX_MATCH_UNKNOWN;
	}
	if (regex->begins)
		return from == 0 ? match_at(regex, text, 0, groups) : TX_NO_MATCH;

	for (int start = from; start <= text.length; start++)
	{
		CHECK_FOR_INTERRUPTS();
		if (start > 0)
			start = tx_automaton_next_start(regex->whole, text, start);
		if (!is_inside_character(regex, text, start) &&
			(match = match_at(regex, text, start, groups)) != TX_NO_MATCH)
			return match;
	}
	return TX_NO_MATCH;
}
