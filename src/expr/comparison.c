/*
 * comparison.c
 *	  Looks comparison operators up in the catalog.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/pg_locale.h"
#include "utils/typcache.h"

#include "compat.h"
#include "expr/comparison.h"
#include "expr/int_range.h"
#include "support/collation.h"

static bool
is_collation_free(const TxComparison *comparison)
{
	if (!OidIsValid(comparison->collation) || tx_collation_sorts_bytes(comparison->collation))
		return true;
	return comparison->strategy == BTEqualStrategyNumber &&
		   get_collation_isdeterministic(comparison->collation);
}

bool
tx_comparison_describe(TxComparison *comparison, Oid column_type, Oid operator, Oid operand_type,
					   Oid collation)
{
	TypeCacheEntry *type = lookup_type_cache(getBaseType(column_type), TYPECACHE_BTREE_OPFAMILY);
	int strategy;
	Oid left;
	Oid right;

	if (!OidIsValid(type->btree_opf))
		return false;

	/* The server raises the error for a collation that could not be derived. */
	if (OidIsValid(type->typcollation) && !OidIsValid(collation))
		return false;

	comparison->negate = !op_in_opfamily(operator, type->btree_opf);
	comparison->equality = comparison->negate ? get_negator(operator) : operator;
	if (!op_in_opfamily(comparison->equality, type->btree_opf) || !op_strict(operator))
		return false;
	get_op_opfamily_properties(comparison->equality, type->btree_opf, false, &strategy, &left,
							   &right);
	if (left != type->btree_opintype || (comparison->negate && strategy != BTEqualStrategyNumber))
		return false;

	/* Arrays or records of other contents share the operator, but may not compare or hash alike. */
	if ((IsPolymorphicType(right) || right == RECORDOID) &&
		getBaseType(operand_type) != type->type_id)
		return false;

	comparison->column_type = type->type_id;
	comparison->operand_type = right;
	comparison->family = type->btree_opf;
	comparison->collation = collation;
	comparison->strategy = strategy;
	comparison->compare = get_opfamily_proc(type->btree_opf, left, right, BTORDER_PROC);
	comparison->one_type = left == right;
	comparison->collation_free = is_collation_free(comparison);
	return OidIsValid(comparison->compare);
}

bool
tx_compares_as_integers(const TxComparison *comparison)
{
	return tx_int_range_supports(comparison->column_type, comparison->operand_type) &&
		   (comparison->one_type || comparison->family == INTEGER_BTREE_FAM_OID);
}
