/*
 * regex_tree.c
 *	  Parses the everyday part of the server's regular expressions.
 *
 * Only the structure is parsed.  Which characters an atom matches is the server's business.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "expr/kernels/regex_tree.h"

#define MAX_PATTERN_BYTES 2048
#define MAX_BOUND 255

/* The server keeps 32 compiled patterns, and each such atom becomes one. */
#define MAX_OTHER_ATOMS 28

typedef struct Parser
{
	TxRegexTree *tree;
	const char *next;
	const char *end;
	int nother;
	bool failed;
} Parser;

static TxRegexNode *parse_choice(Parser *parser);

static char
peek(const Parser *parser, int ahead)
{
	return parser->end - parser->next > ahead ? parser->next[ahead] : '\0';
}

static bool
is_one_of(char byte, const char *set)
{
	return byte != '\0' && strchr(set, byte) != NULL;
}

static bool
accept_text(Parser *parser, const char *wanted)
{
	int length = (int) strlen(wanted);

	if (parser->end - parser->next < length || memcmp(parser->next, wanted, length) != 0)
		return false;
	parser->next += length;
	return true;
}

static TxRegexNode *
make_node(TxRegexNodeKind kind, List *children)
{
	TxRegexNode *node = palloc(sizeof(TxRegexNode));

	*node = (TxRegexNode){kind, children};
	return node;
}

static TxRegexNode *
fail(Parser *parser)
{
	parser->failed = true;
	parser->next = parser->end;
	return make_node(TX_REGEX_SEQUENCE, NIL);
}

static TxRegexNode *
make_atom(Parser *parser, TxRegexAtom atom)
{
	TxRegexTree *tree = parser->tree;
	TxRegexNode *node = make_node(TX_REGEX_ATOM, NIL);

	for (; node->number < tree->natoms; node->number++)
		if (tree->atoms[node->number].kind == atom.kind &&
			tx_text_equal(tree->atoms[node->number].source, atom.source))
			return node;
	if (tree->natoms == TX_MAX_ATOMS ||
		(atom.kind == TX_ATOM_OTHER && ++parser->nother > MAX_OTHER_ATOMS))
		return fail(parser);
	tree->atoms[tree->natoms++] = atom;
	return node;
}

static bool
is_punctuation(char byte)
{
	return is_one_of(byte, " !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~");
}

/* Whether a backslash and this stand for one character, or for one of a class. */
static bool
is_simple_escape(char byte)
{
	return is_punctuation(byte) || is_one_of(byte, "dDsSwWtnrfv");
}

static TxRegexNode *
parse_bracket(Parser *parser)
{
	const char *start = parser->next++;

	(void) accept_text(parser, "^");
	(void) accept_text(parser, "]");
	while (!accept_text(parser, "]"))
	{
		if (accept_text(parser, "[:"))
		{
			while (peek(parser, 0) >= 'a' && peek(parser, 0) <= 'z')
				parser->next++;
			if (!accept_text(parser, ":]"))
				return fail(parser);
		}
		else if (parser->next == parser->end || accept_text(parser, "[.") ||
				 accept_text(parser, "[=") ||
				 (accept_text(parser, "\\") && !is_simple_escape(peek(parser, 0))))
			return fail(parser);
		else
			parser->next++;
	}
	return make_atom(parser, (TxRegexAtom){{start, (int) (parser->next - start)}, TX_ATOM_OTHER});
}

static TxRegexNode *
parse_escape(Parser *parser)
{
	const char *start = parser->next;
	char byte = peek(parser, 1);

	if (!is_simple_escape(byte) && !is_one_of(byte, "mMyY"))
		return fail(parser);
	parser->next += 2;
	if (is_punctuation(byte))
		return make_atom(parser, (TxRegexAtom){{start + 1, 1}, TX_ATOM_LITERAL});
	if (is_simple_escape(byte))
		return make_atom(parser, (TxRegexAtom){{start, 2}, TX_ATOM_OTHER});
	parser->tree->loose = true;
	return make_node(TX_REGEX_SEQUENCE, NIL);
}

static TxRegexNode *
parse_group(Parser *parser)
{
	bool captures = !accept_text(parser, "?:");
	int number = captures ? ++parser->tree->ngroups : 0;
	TxRegexNode *node = parse_choice(parser);

	if (!accept_text(parser, ")"))
		return fail(parser);
	if (!captures)
		return node;
	node = make_node(TX_REGEX_GROUP, list_make1(node));
	node->number = number;
	return node;
}

static TxRegexNode *
parse_atom(Parser *parser)
{
	char byte = peek(parser, 0);
	TxRegexAtom atom = {{parser->next, 1}, byte == '.' ? TX_ATOM_ANY : TX_ATOM_LITERAL};

	if (accept_text(parser, "("))
		return parse_group(parser);
	if (accept_text(parser, "^") || accept_text(parser, "$"))
		return make_node(byte == '^' ? TX_REGEX_BEGIN : TX_REGEX_END, NIL);
	if (byte == '[')
		return parse_bracket(parser);
	if (byte == '\\')
		return parse_escape(parser);
	if (is_one_of(byte, "*+?{"))
		return fail(parser);

	if (GetDatabaseEncoding() == PG_UTF8)
		atom.source.length = pg_utf_mblen((const unsigned char *) parser->next);
	if (atom.source.length > parser->end - parser->next)
		return fail(parser);
	if (parser->tree->ignore_case && !is_punctuation(byte) && !is_one_of(byte, "0123456789"))
		atom.kind = TX_ATOM_OTHER;
	parser->next += atom.source.length;
	return make_atom(parser, atom);
}

static int
parse_number(Parser *parser)
{
	int number = 0;

	if (!is_one_of(peek(parser, 0), "0123456789"))
		return TX_UNBOUNDED;
	while (is_one_of(peek(parser, 0), "0123456789") && number <= MAX_BOUND)
		number = number * 10 + *parser->next++ - '0';
	return number;
}

static TxRegexNode *
parse_piece(Parser *parser)
{
	TxRegexNode *atom = parse_atom(parser);
	char quantifier = peek(parser, 0);
	TxRegexNode *node;

	if (!is_one_of(quantifier, "*+?{"))
		return atom;
	parser->next++;
	node = make_node(TX_REGEX_REPEAT, list_make1(atom));
	node->min = quantifier == '+';
	node->max = quantifier == '?' ? 1 : TX_UNBOUNDED;
	if (quantifier == '{')
	{
		node->min = parse_number(parser);
		node->max = accept_text(parser, ",") ? parse_number(parser) : node->min;

		/* {0} makes the server drop the atom, with effects on what is next to it. */
		if (node->min < 0 || node->max == 0 || (node->max > 0 && node->max < node->min) ||
			!accept_text(parser, "}"))
			return fail(parser);
	}
	if (accept_text(parser, "?"))
		parser->tree->greedy = false;
	return node;
}

static TxRegexNode *
parse_choice(Parser *parser)
{
	List *branches = NIL;

	check_stack_depth();
	do
	{
		List *pieces = NIL;

		while (parser->next < parser->end && !is_one_of(peek(parser, 0), "|)"))
			pieces = lappend(pieces, parse_piece(parser));
		branches = lappend(branches, make_node(TX_REGEX_SEQUENCE, pieces));
	} while (accept_text(parser, "|"));
	return list_length(branches) == 1 ? linitial(branches) : make_node(TX_REGEX_CHOICE, branches);
}

bool
tx_regex_parse(TxRegexTree *tree, TxText pattern, bool ignore_case)
{
	Parser parser = {tree, pattern.bytes, pattern.bytes + pattern.length};

	if (pattern.length > MAX_PATTERN_BYTES || !tx_encoding_is_simple())
		return false;
	*tree = (TxRegexTree){.greedy = true};
	tree->ignore_case = accept_text(&parser, "(?i)") || ignore_case;
	tree->root = parse_choice(&parser);
	return !parser.failed && parser.next == parser.end;
}
