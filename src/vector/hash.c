/*
 * hash.c
 *	  Hashes vectors, by their bytes where the operator allows.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "vector/hash.h"

TxKeyMethod
tx_key_method(Oid equality, Oid collation)
{
	bool bytewise = OidIsValid(collation) && get_collation_isdeterministic(collation);

	switch (get_opcode(equality))
	{
		case F_BOOLEQ:
		case F_CHAREQ:
		case F_INT2EQ:
		case F_INT24EQ:
		case F_INT28EQ:
		case F_INT42EQ:
		case F_INT4EQ:
		case F_INT48EQ:
		case F_INT82EQ:
		case F_INT84EQ:
		case F_INT8EQ:
		case F_OIDEQ:
		case F_ENUM_EQ:
		case F_DATE_EQ:
		case F_TIME_EQ:
		case F_TIMESTAMP_EQ:
		case F_TIMESTAMPTZ_EQ:
			return TX_KEY_WORD;
		case F_BYTEAEQ:
			return TX_KEY_BYTES;
		case F_TEXTEQ:
			return bytewise ? TX_KEY_BYTES : TX_KEY_FUNCTION;
		case F_BPCHAREQ:
			return bytewise ? TX_KEY_PADDED : TX_KEY_FUNCTION;
		case F_UUID_EQ:
			return TX_KEY_FIXED;
		case F_NUMERIC_EQ:
			return TX_KEY_NUMERIC;
		default:
			return TX_KEY_FUNCTION;
	}
}

void
tx_hash_key_init(TxHashKey *key, Oid equality, Oid collation, bool right_side)
{
	Oid functions[2];
	Oid types[2];

	if (!get_op_hash_functions(equality, &functions[0], &functions[1]))
		elog(ERROR, "could not find hash function for hash operator %u", equality);
	op_input_types(equality, &types[0], &types[1]);
	key->method = tx_key_method(equality, collation);
	key->typlen = get_typlen(types[right_side]);
	key->collation = collation;
	fmgr_info(functions[right_side], &key->hash);
	fmgr_info(get_opcode(equality), &key->equal);
}

static inline uint64
load(const char *bytes, Size width)
{
	uint64 word = 0;

	memcpy(&word, bytes, width);
	return word;
}

/* Both halves of a product, so that every bit of either factor reaches every bit of the result. */
static inline uint64
fold(uint64 a, uint64 b)
{
	uint128 product =
		(uint128) (a ^ UINT64CONST(0xA5C9F1D3E8B74627)) * (b ^ UINT64CONST(0x9E3779B97F4A7C15));

	return (uint64) product ^ (uint64) (product >> 64);
}

/* The last words overlap those before, so nothing past the end is read. */
static inline uint64
hash_string(const char *bytes, Size length)
{
	const char *end = bytes + length;
	uint64 hash = length * UINT64CONST(0xD6E8FEB86659FD93);
	uint64 other = 0;

	if (length > 16)
	{
		for (; end - bytes > 32; bytes += 32)
		{
			hash = fold(load(bytes, 8), load(bytes + 8, 8) ^ hash);
			other = fold(load(bytes + 16, 8), load(bytes + 24, 8) ^ other);
		}
		if (end - bytes > 16)
			hash = fold(load(bytes, 8), load(bytes + 8, 8) ^ hash);
		return hash + fold(load(end - 16, 8), load(end - 8, 8) ^ other);
	}
	if (length >= 8)
		return fold(load(bytes, 8), load(end - 8, 8) ^ hash);
	if (length >= 4)
		return hash + (load(bytes, 4) << 32 | load(end - 4, 4));
	if (length == 0)
		return 1;
	return hash + ((uint8) bytes[0] << 16 | (uint8) bytes[length / 2] << 8 | (uint8) end[-1]);
}

uint64
tx_hash_bytes(const char *bytes, Size length)
{
	return tx_hash_mix(0, hash_string(bytes, length));
}

static inline Size
unpadded_length(Pointer value)
{
	const char *bytes = VARDATA_ANY(value);
	Size length = VARSIZE_ANY_EXHDR(value);

	while (length > 0 && bytes[length - 1] == ' ')
		length--;
	return length;
}

/* 1.50 and 1.5 give the same word. */
static inline uint64
decimal_word(int64 value, int scale)
{
	for (; scale > 0 && value % 10 == 0; scale--)
		value /= 10;
	return (uint64) value + ((uint64) scale << 58);
}

static uint64
numeric_word(TxHashKey *key, Datum numeric)
{
	int64 value;
	int scale;

	if (tx_numeric_to_decimal(numeric, &value, &scale) ||
		tx_numeric_to_decimal(DirectFunctionCall1(numeric_trim_scale, numeric), &value, &scale))
		return decimal_word(value, scale);
	return DatumGetUInt32(FunctionCall1(&key->hash, numeric));
}

/* The word that stands for a value in its row's hash. */
static pg_attribute_always_inline uint64
value_word(TxHashKey *key, Datum value)
{
	Pointer pointer = DatumGetPointer(value);

	switch (key->method)
	{
		case TX_KEY_WORD:
			return value;
		case TX_KEY_BYTES:
			return hash_string(VARDATA_ANY(pointer), VARSIZE_ANY_EXHDR(pointer));
		case TX_KEY_PADDED:
			return hash_string(VARDATA_ANY(pointer), unpadded_length(pointer));
		case TX_KEY_FIXED:
			return hash_string(pointer, key->typlen);
		case TX_KEY_NUMERIC:
			return numeric_word(key, value);
		case TX_KEY_FUNCTION:
			break;
	}
	CHECK_FOR_INTERRUPTS();
	return DatumGetUInt32(FunctionCall1Coll(&key->hash, key->collation, value));
}

static pg_attribute_always_inline uint64
entry_word(TxHashKey *key, const TxVector *vector, int row)
{
	if (tx_vector_isnull(vector, row))
		return 0;

	/* The least int64 would not come back from a numeric as a decimal. */
	if (vector->form == TX_VECTOR_DECIMAL && key->method == TX_KEY_NUMERIC &&
		(int64) vector->values[row] != PG_INT64_MIN)
		return decimal_word((int64) vector->values[row], vector->scale);
	return value_word(key, tx_vector_datum(vector, row));
}

uint64
tx_hash_entry(TxHashKey *key, const TxVector *vector, int row, uint64 hash)
{
	return tx_hash_mix(hash, entry_word(key, vector, row));
}

void
tx_hash_vector(TxHashKey *key, const TxVector *vector, uint64 *hashes)
{
	int count = vector->nrows;

	if (key->method == TX_KEY_WORD)
	{
		const Datum *values = vector->values;

		for (int i = 0; i < count; i++)
			hashes[i] = tx_hash_mix(hashes[i], values[i]);
	}
	else if (vector->form == TX_VECTOR_DICTIONARY && vector->nvalues <= 2 * count)
	{
		uint64 *words = palloc0(vector->nvalues * sizeof(uint64));

		for (int i = 0; i < count; i++)
		{
			uint64 *word = &words[vector->codes[i]];
			bool isnull = tx_vector_isnull(vector, i);

			if (!isnull && *word == 0)
				*word = value_word(key, vector->values[vector->codes[i]]);
			hashes[i] = tx_hash_mix(hashes[i], isnull ? 0 : *word);
		}
	}
	else
		for (int i = 0; i < count; i++)
			hashes[i] = tx_hash_mix(hashes[i], entry_word(key, vector, i));
}

bool
tx_keys_equal_slowly(TxHashKey *key, Datum left, Datum right)
{
	Pointer a = DatumGetPointer(left);
	Pointer b = DatumGetPointer(right);

	if (key->method == TX_KEY_PADDED)
	{
		Size length = unpadded_length(a);

		return length == unpadded_length(b) && memcmp(VARDATA_ANY(a), VARDATA_ANY(b), length) == 0;
	}
	if (key->method == TX_KEY_FIXED)
		return memcmp(a, b, key->typlen) == 0;
	return DatumGetBool(FunctionCall2Coll(&key->equal, key->collation, left, right));
}
