/*
 * symbols.c
 *	  Builds a table of symbols, after the idea of FSST (Boncz, Neumann and Leis, 2020).
 *
 * Each round spells a sample with the table so far.  The symbols that it used, and the pairs of
 * neighbours joined, compete for the next table by how many bytes they would cover.
 */
#include "postgres.h"

#include "format/symbols.h"

#define NROUNDS 6
#define SAMPLE_BYTES 12000
#define SAMPLE_STRIDE 7919 /* a prime above any count, so every string gets its turn */
#define MAX_SAMPLED_LENGTH 512

/* A token is a code, or this plus an escaped byte. */
#define FIRST_LITERAL 256
#define TOKEN_BITS 9
#define PAIR_SLOT_BITS 14
#define MIN_PAIR_COUNT 3

/* An escape costs double, so single bytes get a head start. */
#define SINGLE_BYTE_WEIGHT 4

typedef struct Tally
{
	uint16 tokens[1 << TOKEN_BITS];
	uint32 pairs[1 << PAIR_SLOT_BITS];
	uint16 pair_counts[1 << PAIR_SLOT_BITS];
} Tally;

typedef struct Candidate
{
	char bytes[2 * TX_MAX_SYMBOL_LENGTH];
	uint32 length;
	uint32 gain;
} Candidate;

#define MAX_CANDIDATES ((1 << TOKEN_BITS) + (SAMPLE_BYTES + MAX_SAMPLED_LENGTH) / MIN_PAIR_COUNT)

#define ST_SORT sort_by_gain
#define ST_ELEMENT_TYPE Candidate
#define ST_COMPARE(a, b) ((int) (b)->gain - (int) (a)->gain)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static inline uint32
slot_of(const char *string, int length)
{
	return (tx_load_prefix(string, length) * TX_HASH_MULTIPLIER) >> (64 - TX_SYMBOL_SLOT_BITS);
}

/* Nearly always the longest symbol that starts the string.  Has no branch to mispredict. */
static inline const TxSymbol *
match(const TxSymbolTable *table, const char *string, uint32 length)
{
	uint64 word = tx_load64(string);
	uint32 code = table->singles[(uint8) string[0]];
	uint32 rivals[] = {table->doubles[slot_of(string, 2)], table->longer[slot_of(string, 3)]};

	for (int i = 0; i < lengthof(rivals); i++)
	{
		const TxSymbol *rival = &table->symbols[rivals[i]];
		uint32 fits = ((word & rival->mask) == rival->bytes) & (rival->length <= length);

		code ^= (code ^ rivals[i]) & -fits;
	}
	return &table->symbols[code];
}

uint32
tx_symbols_spell(const TxSymbolTable *table, const char *string, uint32 length, uint8 *out)
{
	uint32 ncodes = 0;

	while (length > 0)
	{
		const TxSymbol *symbol = match(table, string, length);
		uint32 matched = symbol->length;
		uint8 code = symbol->code;

		out[ncodes] = code;
		out[ncodes + 1] = string[0];
		ncodes += 1 + (code == TX_SYMBOL_ESCAPE);
		string += matched;
		length -= matched;
	}
	return ncodes;
}

static void
clear_table(TxSymbolTable *table)
{
	table->count = 0;
	memset(table->singles, TX_SYMBOL_ESCAPE, sizeof(table->singles));
	memset(table->doubles, TX_SYMBOL_ESCAPE, sizeof(table->doubles));
	memset(table->longer, TX_SYMBOL_ESCAPE, sizeof(table->longer));

	/* It fills the empty slots, and as a rival it never matches. */
	table->symbols[TX_SYMBOL_ESCAPE] = (TxSymbol){1, 0, 1, TX_SYMBOL_ESCAPE};
}

/* Does nothing if a better candidate has taken the slot. */
static void
add_symbol(TxSymbolTable *table, const Candidate *candidate)
{
	const char *bytes = candidate->bytes;
	uint32 length = candidate->length;
	int64 ones = -1;
	uint8 *slot = length == 1 ? &table->singles[(uint8) bytes[0]] :
				  length == 2 ? &table->doubles[slot_of(bytes, 2)] :
								&table->longer[slot_of(bytes, 3)];

	if (*slot != TX_SYMBOL_ESCAPE)
		return;
	*slot = table->count++;
	table->symbols[*slot] = (TxSymbol){tx_load_prefix(bytes, length),
									   tx_load_prefix((char *) &ones, length), length, *slot};
}

static void
count_pair(Tally *tally, uint32 pair)
{
	uint32 slot = (pair * TX_HASH_MULTIPLIER) >> (64 - PAIR_SLOT_BITS);

	StaticAssertStmt(SAMPLE_BYTES + MAX_SAMPLED_LENGTH < lengthof(tally->pairs), "too few slots");
	while (tally->pair_counts[slot] != 0 && tally->pairs[slot] != pair)
		slot = (slot + 1) % lengthof(tally->pairs);
	tally->pairs[slot] = pair;
	tally->pair_counts[slot]++;
}

static void
count_tokens(const TxSymbolTable *table, const char *string, uint32 length, bool with_pairs,
			 Tally *tally)
{
	for (int previous = -1; length > 0;)
	{
		const TxSymbol *symbol = match(table, string, length);
		int literal = FIRST_LITERAL + (uint8) string[0];
		int token = symbol->code == TX_SYMBOL_ESCAPE ? literal : symbol->code;

		tally->tokens[symbol->length == 1 ? literal : token]++;
		if (with_pairs && previous >= 0)
			count_pair(tally, (previous << TOKEN_BITS) | token);
		previous = token;
		string += symbol->length;
		length -= symbol->length;
	}
}

static void
append_token(const TxSymbolTable *table, int token, Candidate *candidate)
{
	if (token >= FIRST_LITERAL)
		candidate->bytes[candidate->length++] = (char) (token - FIRST_LITERAL);
	else
	{
		memcpy(candidate->bytes + candidate->length, &table->symbols[token].bytes, sizeof(uint64));
		candidate->length += table->symbols[token].length;
	}
}

static int
list_candidates(const TxSymbolTable *table, const Tally *tally, Candidate *candidates)
{
	Candidate *next = candidates;

	for (int token = 0; token < lengthof(tally->tokens); token++)
		if (tally->tokens[token] > 0)
		{
			*next = (Candidate){0};
			append_token(table, token, next);
			next->gain =
				tally->tokens[token] * (next->length == 1 ? SINGLE_BYTE_WEIGHT : next->length);
			next++;
		}
	for (int slot = 0; slot < lengthof(tally->pairs); slot++)
		if (tally->pair_counts[slot] >= MIN_PAIR_COUNT)
		{
			*next = (Candidate){0};
			append_token(table, tally->pairs[slot] >> TOKEN_BITS, next);
			append_token(table, tally->pairs[slot] % (1 << TOKEN_BITS), next);
			next->length = Min(next->length, TX_MAX_SYMBOL_LENGTH);
			next->gain = tally->pair_counts[slot] * next->length;
			next++;
		}
	return next - candidates;
}

void
tx_symbols_learn(TxSymbolTable *table, const TxValues *values)
{
	Tally *tally = palloc(sizeof(Tally));
	Candidate *candidates = palloc(MAX_CANDIDATES * sizeof(Candidate));
	int index = 0;

	clear_table(table);
	for (int round = 1; round <= NROUNDS; round++)
	{
		int ncandidates;

		/* Early rounds need less to go on.  The last adds no symbol that was never tried. */
		memset(tally->tokens, 0, sizeof(tally->tokens));
		memset(tally->pair_counts, 0, sizeof(tally->pair_counts));
		for (int i = 0, sampled = 0; i < values->count && sampled < SAMPLE_BYTES * round / NROUNDS;
			 i++)
		{
			uint32 length = Min(values->lengths[index], MAX_SAMPLED_LENGTH);

			count_tokens(table, values->bytes + values->starts[index], length, round < NROUNDS,
						 tally);
			sampled += length;
			index = (index + SAMPLE_STRIDE) % values->count;
		}

		ncandidates = list_candidates(table, tally, candidates);
		sort_by_gain(candidates, ncandidates);
		clear_table(table);
		for (int i = 0; i < ncandidates && table->count < TX_MAX_SYMBOLS; i++)
			add_symbol(table, &candidates[i]);
	}
	pfree(candidates);
	pfree(tally);
}
