/*
 * automaton.c
 *	  Turns a regular expression into a graph of steps, and sets of those into states on demand.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/bitmapset.h"
#include "regex/regex.h"
#include "utils/builtins.h"

#include "expr/kernels/automaton.h"

#define MAX_STEPS 2048
#define MAX_STATES 512

/* Class zero is for characters that have none yet, or that take several bytes. */
#define MAX_CLASSES 128
#define CACHED_CHARACTERS 0x10000

struct TxAlphabet
{
	const TxRegexTree *tree;
	Oid collation;
	bool utf8;
	MemoryContext context;
	int nclasses;
	uint128 atoms[MAX_CLASSES]; /* those that each class matches */
	uint8 of_byte[PG_UINT8_MAX + 1];
	uint8 *of_character; /* made when first needed */
};

StaticAssertDecl(TX_MAX_ATOMS <= 128, "a set of atoms is one integer");

typedef enum StepKind
{
	STEP_ATOM,
	STEP_SKIP, /* takes any character, on the way to a match */
	STEP_FORK,
	STEP_BEGIN,
	STEP_END,
	STEP_ACCEPT
} StepKind;

typedef struct Step
{
	StepKind kind;
	int atom;
	int next;
	int other; /* of a fork */
} Step;

/* A state's name is its number, above these flags.  Zero is a move that is not known yet. */
#define ACCEPTS 1
#define ACCEPTS_AT_END 2
#define IS_FINAL 4 /* no character changes its flags: it is dead, or takes all that follows */
#define FLAG_BITS 3

typedef uint16 StateName;

struct TxAutomaton
{
	TxAlphabet *alphabet;
	Step *steps;
	int nsteps;

	int nstates; /* the first is not used */
	int allocated;
	Bitmapset **sets; /* of the steps that each state stands for */
	StateName *names;
	StateName *moves;	 /* MAX_CLASSES for each state */
	StateName starts[2]; /* at offset zero, and later */
};

TxAlphabet *
tx_alphabet_create(const TxRegexTree *tree, Oid collation)
{
	TxAlphabet *alphabet = palloc(sizeof(TxAlphabet));

	*alphabet = (TxAlphabet){tree, collation, GetDatabaseEncoding() == PG_UTF8,
							 CurrentMemoryContext, .nclasses = 1};
	return alphabet;
}

static bool
atom_matches(const TxAlphabet *alphabet, const TxRegexAtom *atom, TxText character)
{
	text *pattern;
	bool matches;

	if (atom->kind != TX_ATOM_OTHER)
		return atom->kind == TX_ATOM_ANY || tx_text_equal(atom->source, character);
	pattern = cstring_to_text_with_len(atom->source.bytes, atom->source.length);
	matches = RE_compile_and_execute(pattern, unconstify(char *, character.bytes), character.length,
									 REG_ADVANCED | (alphabet->tree->ignore_case ? REG_ICASE : 0),
									 alphabet->collation, 0, NULL);
	pfree(pattern);
	return matches;
}

/* Zero if there are too many classes. */
static uint8
classify(TxAlphabet *alphabet, TxText character)
{
	uint128 atoms = 0;

	for (int i = 0; i < alphabet->tree->natoms; i++)
		atoms |= (uint128) atom_matches(alphabet, &alphabet->tree->atoms[i], character) << i;
	for (int class = 1; class < alphabet->nclasses; class ++)
		if (alphabet->atoms[class] == atoms)
			return class;
	if (alphabet->nclasses == MAX_CLASSES)
		return 0;
	alphabet->atoms[alphabet->nclasses] = atoms;
	return alphabet->nclasses++;
}

/* The class of the character at an offset, which is moved past it. */
static uint8
read_class(TxAlphabet *alphabet, TxText text, int *at)
{
	const unsigned char *bytes = (const unsigned char *) text.bytes + *at;
	TxText character = {text.bytes + *at, 1};
	uint8 *known = &alphabet->of_byte[bytes[0]];

	if (alphabet->utf8 && IS_HIGHBIT_SET(bytes[0]))
	{
		pg_wchar code;

		character.length = pg_utf_mblen(bytes);
		if (character.length == 1 || character.length > text.length - *at)
			return 0;
		if (alphabet->of_character == NULL)
			alphabet->of_character = MemoryContextAllocZero(alphabet->context, CACHED_CHARACTERS);
		code = utf8_to_unicode(bytes);
		known = code < CACHED_CHARACTERS ? &alphabet->of_character[code] : NULL;
	}
	*at += character.length;
	if (known == NULL)
		return classify(alphabet, character);
	return *known != 0 ? *known : (*known = classify(alphabet, character));
}

/* When there are too many, the last is overwritten, and the caller gives up. */
static int
add_step(TxAutomaton *automaton, Step step)
{
	automaton->nsteps = Min(automaton->nsteps + 1, MAX_STEPS);
	automaton->steps[automaton->nsteps - 1] = step;
	return automaton->nsteps - 1;
}

static int add_node(TxAutomaton *automaton, const TxRegexNode *node, int next);

/* These build backwards: they take the step that follows, and return their own first. */
static int
add_sequence(TxAutomaton *automaton, List *nodes, int next)
{
	for (int i = list_length(nodes) - 1; i >= 0; i--)
		next = add_node(automaton, list_nth(nodes, i), next);
	return next;
}

static int
add_repeat(TxAutomaton *automaton, const TxRegexNode *node, int next)
{
	const TxRegexNode *body = linitial(node->children);
	int first = next;

	if (node->max == TX_UNBOUNDED)
	{
		int fork = first = add_step(automaton, (Step){STEP_FORK, .other = next});
		int again = add_node(automaton, body, fork);

		automaton->steps[fork].next = again;
	}
	for (int i = node->min; i < node->max && automaton->nsteps < MAX_STEPS; i++)
		first = add_step(automaton, (Step){STEP_FORK, 0, add_node(automaton, body, first), next});

	/* A step for each round, so that even empty ones come to an end. */
	for (int i = 0; i < node->min && automaton->nsteps < MAX_STEPS; i++)
	{
		int round = add_node(automaton, body, first);

		first = round != first ? round : add_step(automaton, (Step){STEP_FORK, 0, first, first});
	}
	return first;
}

static int
add_node(TxAutomaton *automaton, const TxRegexNode *node, int next)
{
	int first;

	check_stack_depth();
	switch (node->kind)
	{
		case TX_REGEX_ATOM:
			return add_step(automaton, (Step){STEP_ATOM, node->number, next});
		case TX_REGEX_BEGIN:
			return add_step(automaton, (Step){STEP_BEGIN, 0, next});
		case TX_REGEX_END:
			return add_step(automaton, (Step){STEP_END, 0, next});
		case TX_REGEX_REPEAT:
			return add_repeat(automaton, node, next);
		case TX_REGEX_SEQUENCE:
		case TX_REGEX_GROUP:
			return add_sequence(automaton, node->children, next);
		case TX_REGEX_CHOICE:
			break;
	}
	first = add_node(automaton, linitial(node->children), next);
	for (int i = 1; i < list_length(node->children); i++)
		first = add_step(
			automaton,
			(Step){STEP_FORK, 0, add_node(automaton, list_nth(node->children, i), next), first});
	return first;
}

/* Adds a step, and all that follow from it without a character. */
static Bitmapset *
reach(const TxAutomaton *automaton, Bitmapset *set, int number, bool at_begin, bool at_end)
{
	check_stack_depth();
	while (!bms_is_member(number, set))
	{
		const Step *step = &automaton->steps[number];

		if (step->kind == STEP_BEGIN && !at_begin)
			break;
		set = bms_add_member(set, number);
		if (step->kind == STEP_FORK)
			set = reach(automaton, set, step->other, at_begin, at_end);
		else if (step->kind != STEP_BEGIN && (step->kind != STEP_END || !at_end))
			break;
		number = step->next;
	}
	return set;
}

static Bitmapset *
after_class(const TxAutomaton *automaton, const Bitmapset *from, uint128 atoms)
{
	Bitmapset *set = NULL;

	for (int i = -1; (i = bms_next_member(from, i)) >= 0;)
	{
		const Step *step = &automaton->steps[i];

		if (step->kind == STEP_SKIP || (step->kind == STEP_ATOM && (atoms >> step->atom & 1)))
			set = reach(automaton, set, step->next, false, false);
	}
	return set;
}

/* Whether all characters lead back to the set, as after ".*". */
static bool
is_final(const TxAutomaton *automaton, const Bitmapset *set)
{
	const TxRegexAtom *atoms = automaton->alphabet->tree->atoms;
	Bitmapset *after;
	bool same;

	for (int i = -1; (i = bms_next_member(set, i)) >= 0;)
		if (automaton->steps[i].kind == STEP_ATOM &&
			atoms[automaton->steps[i].atom].kind != TX_ATOM_ANY)
			return false;
	after = after_class(automaton, set, ~(uint128) 0);
	same = bms_equal(after, set);
	bms_free(after);
	return same;
}

/* The first step that was added is the one that accepts. */
static int
flags_of(const TxAutomaton *automaton, const Bitmapset *set, bool at_begin)
{
	Bitmapset *at_end = NULL;
	int flags;

	for (int i = -1; (i = bms_next_member(set, i)) >= 0;)
		at_end = reach(automaton, at_end, i, at_begin, true);
	flags = (bms_is_member(0, set) ? ACCEPTS : 0) |
			(bms_is_member(0, at_end) ? ACCEPTS_AT_END : 0) |
			(!at_begin && is_final(automaton, set) ? IS_FINAL : 0);
	bms_free(at_end);
	return flags;
}

/* Zero if there are too many.  The state for offset zero is the first, and nothing leads to it. */
static StateName
state_for(TxAutomaton *automaton, Bitmapset *set)
{
	int number = automaton->nstates;

	for (int i = 2; i < automaton->nstates; i++)
		if (bms_equal(automaton->sets[i], set))
		{
			bms_free(set);
			return automaton->names[i];
		}
	if (number == MAX_STATES)
	{
		bms_free(set);
		return 0;
	}
	if (number == automaton->allocated)
	{
		automaton->allocated *= 2;
		automaton->moves =
			repalloc(automaton->moves, automaton->allocated * sizeof(StateName[MAX_CLASSES]));
	}
	memset(automaton->moves + number * MAX_CLASSES, 0, sizeof(StateName[MAX_CLASSES]));
	automaton->nstates++;
	automaton->sets[number] = set;
	return automaton->names[number] = number << FLAG_BITS | flags_of(automaton, set, number == 1);
}

TxAutomaton *
tx_automaton_create(TxAlphabet *alphabet, List *nodes, bool anywhere)
{
	TxAutomaton *automaton = palloc(sizeof(TxAutomaton));
	int first;

	*automaton =
		(TxAutomaton){alphabet, palloc(MAX_STEPS * sizeof(Step)), .nstates = 1, .allocated = 8};
	first = add_sequence(automaton, nodes, add_step(automaton, (Step){STEP_ACCEPT}));
	if (anywhere)
	{
		int skip = add_step(automaton, (Step){STEP_SKIP});

		first = add_step(automaton, (Step){STEP_FORK, 0, first, skip});
		automaton->steps[skip].next = first;
	}
	if (automaton->nsteps == MAX_STEPS)
		return NULL;
	automaton->steps = repalloc(automaton->steps, automaton->nsteps * sizeof(Step));
	automaton->sets = palloc(MAX_STATES * sizeof(Bitmapset *));
	automaton->names = palloc(MAX_STATES * sizeof(StateName));
	automaton->moves = palloc(automaton->allocated * sizeof(StateName[MAX_CLASSES]));
	automaton->starts[0] = state_for(automaton, reach(automaton, NULL, first, true, false));
	automaton->starts[1] = state_for(automaton, reach(automaton, NULL, first, false, false));
	return automaton;
}

static inline StateName *
moves_of(StateName *moves, uint32 state)
{
	return moves + (Size) (state >> FLAG_BITS) * MAX_CLASSES;
}

/* Takes the character at an offset.  Zero if some limit is reached. */
static pg_noinline StateName
move_slowly(TxAutomaton *automaton, StateName state, TxText text, int *at)
{
	uint8 class = read_class(automaton->alphabet, text, at);
	StateName next = moves_of(automaton->moves, state)[class];
	MemoryContext caller;

	if (next != 0 || class == 0 || automaton->nstates == MAX_STATES)
		return next;
	CHECK_FOR_INTERRUPTS();
	caller = MemoryContextSwitchTo(automaton->alphabet->context);
	next = state_for(automaton, after_class(automaton, automaton->sets[state >> FLAG_BITS],
											automaton->alphabet->atoms[class]));
	MemoryContextSwitchTo(caller);
	return moves_of(automaton->moves, state)[class] = next;
}

/*
 * Takes a character, and then any more that leave the state as it is.  Those need not wait for
 * each other's results, which makes them several times as quick.
 */
static pg_attribute_always_inline StateName
move(TxAutomaton *automaton, StateName state, TxText text, int *at, int limit)
{
	const uint8 *classes = automaton->alphabet->of_byte;
	const StateName *moves = moves_of(automaton->moves, state);
	const uint8 *bytes = (const uint8 *) text.bytes;
	StateName next = moves[classes[bytes[*at]]];
	int i = *at + 1;

	if (unlikely(next == 0))
	{
		i = *at;
		next = move_slowly(automaton, state, text, &i);
		*at = i;
		return next;
	}
	while (next == state && i < limit && moves[classes[bytes[i]]] == state)
		i++;
	*at = i;
	return next;
}

TxMatch
tx_automaton_test(TxAutomaton *automaton, TxText text)
{
	StateName state = automaton->starts[0];

	for (int at = 0; at < text.length && !(state & (ACCEPTS | IS_FINAL));)
		if ((state = move(automaton, state, text, &at, text.length)) == 0)
			return TX_MATCH_UNKNOWN;
	return state & ACCEPTS_AT_END ? TX_MATCH : TX_NO_MATCH;
}

TxMatch
tx_automaton_longest(TxAutomaton *automaton, TxText text, int start, int limit, int64 *effort,
					 int *end)
{
	StateName state = automaton->starts[start > 0];
	int found = -1;
	int at = start;

	for (; at < limit && !(state & IS_FINAL);)
	{
		found = state & ACCEPTS ? at : found;
		if ((state = move(automaton, state, text, &at, limit)) == 0)
			return TX_MATCH_UNKNOWN;
	}
	if ((*effort -= at - start + 1) < 0)
		return TX_MATCH_UNKNOWN;
	*end = state & (limit == text.length ? ACCEPTS_AT_END : ACCEPTS) ? limit : found;
	return *end >= 0 ? TX_MATCH : TX_NO_MATCH;
}

int
tx_automaton_next_start(TxAutomaton *automaton, TxText text, int start)
{
	StateName state = automaton->starts[1];
	const uint8 *classes = automaton->alphabet->of_byte;
	const StateName *moves = moves_of(automaton->moves, state);
	const int flags = (1 << FLAG_BITS) - 1;

	Assert(start > 0);
	if (state & ACCEPTS)
		return start;
	if ((state & flags) == IS_FINAL)
		return text.length;
	while (start < text.length && (moves[classes[(uint8) text.bytes[start]]] & flags) == IS_FINAL)
		start++;
	return start;
}
