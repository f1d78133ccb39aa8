/*
 * jsonb.c
 *	  Kernels that look into jsonb values: ->, ->>, #>, #>>, ? and @>.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/array.h"
#include "utils/fmgrprotos.h"
#include "utils/jsonb.h"

#include "expr/kernels/text.h"
#include "expr/operand.h"

/* What the second argument is. */
enum
{
	BY_KEY,
	BY_INDEX,
	BY_PATH
};

/* A step into an object, an array or either. */
typedef struct Step
{
	TxText key; /* no bytes if it does not go into objects */
	bool has_index;
	int32 index;
} Step;

typedef struct KeyPath
{
	int nsteps; /* zero if the server must see to it */
	Step steps[FLEXIBLE_ARRAY_MEMBER];
} KeyPath;

/* A value with a short header is not aligned, and is copied. */
static inline JsonbContainer *
root_of(Datum value)
{
	return &DatumGetJsonbP(value)->root;
}

/* False if the step may be an index of a form that is not plain. */
static bool
parse_step(TxText text, Step *step)
{
	*step = (Step){text, text.length > 0};
	for (int i = 0; i < text.length; i++)
	{
		if (text.bytes[i] < '0' || text.bytes[i] > '9')
		{
			step->has_index = false;
			return i > 0 ||
				   ((uint8) text.bytes[0] > ' ' && text.bytes[0] != '+' && text.bytes[0] != '-');
		}
		if (step->index >= PG_INT32_MAX / 10)
			return false;
		step->index = step->index * 10 + text.bytes[i] - '0';
	}
	return true;
}

static const KeyPath *
get_path(TxKernelCall *call)
{
	MemoryContext caller;
	Datum *elements;
	bool doubtful;
	int count;
	KeyPath *path;

	if (call->state != NULL)
		return call->state;
	caller = MemoryContextSwitchTo(call->context);
	count = tx_array_elements(tx_arg(call, 1, 0), &elements, &doubtful);
	path = call->state = palloc(offsetof(KeyPath, steps) + count * sizeof(Step));
	for (int i = 0; i < count; i++)
		doubtful |= !parse_step(tx_text_of(elements[i]), &path->steps[i]);
	path->nsteps = doubtful ? 0 : count;
	MemoryContextSwitchTo(caller);
	return path;
}

static inline bool
take_step(JsonbContainer *container, const Step *step, JsonbValue *found)
{
	int64 size = JsonContainerSize(container);
	int64 index = step->index < 0 ? size + step->index : step->index;
	JsonbValue *element;

	if (JsonContainerIsObject(container))
		return step->key.bytes != NULL &&
			   getKeyJsonValueFromContainer(container, step->key.bytes, step->key.length, found);
	if (!step->has_index || index < 0 || index >= size)
		return false;
	element = getIthJsonbValueFromContainer(container, index);
	*found = *element;
	pfree(element);
	return true;
}

/* A scalar is stored as an array of one element, which an index finds and a path does not. */
static inline bool
follow(TxKernelCall *call, const KeyPath *path, int row, JsonbValue *found)
{
	JsonbContainer *container = root_of(tx_arg(call, 0, row));

	if (call->kernel->action == BY_KEY)
		return take_step(container, &(Step){tx_text_arg(call, 1, row)}, found);
	if (call->kernel->action == BY_INDEX)
		return take_step(container, &(Step){{0}, true, DatumGetInt32(tx_arg(call, 1, row))}, found);
	for (int i = 0; !JsonContainerIsScalar(container); i++)
	{
		if (!take_step(container, &path->steps[i], found))
			break;
		if (i == path->nsteps - 1 || found->type != jbvBinary)
			return i == path->nsteps - 1;
		container = found->val.binary.data;
	}
	return false;
}

static void
put_as_text(TxKernelCall *call, TxTextSink *sink, int row, const JsonbValue *value)
{
	int64 decimal;
	int scale;

	if (value->type == jbvString)
		tx_text_put(sink, row, (TxText){value->val.string.val, value->val.string.len});
	else if (value->type == jbvNull)
		tx_vector_set_null(sink->vector, row);
	else if (value->type == jbvBool)
		tx_text_put(sink, row, value->val.boolean ? (TxText){"true", 4} : (TxText){"false", 5});
	else if (value->type == jbvNumeric &&
			 tx_numeric_to_decimal(NumericGetDatum(value->val.numeric), &decimal, &scale))
		tx_text_finish(
			sink, row,
			tx_decimal_to_text(decimal, scale, tx_text_reserve(sink, TX_DECIMAL_TEXT_BYTES)));
	else
		sink->vector->values[row] = tx_defer(call, row);
}

static void
put_as_jsonb(TxTextSink *sink, int row, JsonbValue *value)
{
	uint32 head[] = {1 | JB_FARRAY | JB_FSCALAR, JENTRY_HAS_OFF};
	TxText data = {"", 0};
	char *out;

	switch (value->type)
	{
		case jbvBinary:
			tx_text_put(sink, row,
						(TxText){(char *) value->val.binary.data, value->val.binary.len});
			return;
		case jbvString:
			head[1] |= JENTRY_ISSTRING;
			data = (TxText){value->val.string.val, value->val.string.len};
			break;
		case jbvNumeric:
			head[1] |= JENTRY_ISNUMERIC;
			data = (TxText){(char *) value->val.numeric, (int) VARSIZE_ANY(value->val.numeric)};
			break;
		case jbvBool:
			head[1] |= value->val.boolean ? JENTRY_ISBOOL_TRUE : JENTRY_ISBOOL_FALSE;
			break;
		default:
			head[1] |= JENTRY_ISNULL;
			break;
	}
	head[1] |= data.length;
	out = tx_text_reserve(sink, sizeof(head) + data.length);
	memcpy(out, head, sizeof(head));
	memcpy(out + sizeof(head), data.bytes, data.length);
	tx_text_finish(sink, row, sizeof(head) + data.length);
}

/* The detail says whether the result is text. */
static const TxVector *
look_up(TxKernelCall *call)
{
	const KeyPath *path = call->kernel->action == BY_PATH ? get_path(call) : NULL;
	TxTextSink sink = tx_text_sink(call->count);

	if (path != NULL && path->nsteps == 0)
		return NULL;
	for (int i = 0; i < call->count; i++)
	{
		JsonbValue found;

		if (!follow(call, path, i, &found))
			tx_vector_set_null(sink.vector, i);
		else if (call->kernel->detail)
			put_as_text(call, &sink, i, &found);
		else
			put_as_jsonb(&sink, i, &found);
	}
	return sink.vector;
}

static const TxVector *
has_key(TxKernelCall *call)
{
	TxVector *result = tx_vector_create(call->count);

	for (int i = 0; i < call->count; i++)
	{
		JsonbContainer *root = root_of(tx_arg(call, 0, i));
		JsonbValue found;

		result->values[i] = JsonContainerIsObject(root) ?
								take_step(root, &(Step){tx_text_arg(call, 1, i)}, &found) :
								tx_defer(call, i);
	}
	return result;
}

/* The pairs of a constant object. */
typedef struct Wanted
{
	Step key;
	JsonbValue value;
	List *members; /* of Wanted, if the value is an object */
} Wanted;

static List *
list_members(JsonbContainer *object)
{
	JsonbIterator *iterator = JsonbIteratorInit(object);
	List *members = NIL;
	JsonbValue key;

	check_stack_depth();
	(void) JsonbIteratorNext(&iterator, &key, true);
	while (JsonbIteratorNext(&iterator, &key, true) == WJB_KEY)
	{
		Wanted *member = palloc0(sizeof(Wanted));

		member->key.key = (TxText){key.val.string.val, key.val.string.len};
		(void) JsonbIteratorNext(&iterator, &member->value, true);
		if (member->value.type == jbvBinary && JsonContainerIsObject(member->value.val.binary.data))
			member->members = list_members(member->value.val.binary.data);
		members = lappend(members, member);
	}
	return members;
}

typedef enum Containment
{
	LACKS,
	CONTAINS,
	DEPENDS_ON_ARRAYS
} Containment;

static bool
scalars_equal(const JsonbValue *a, const JsonbValue *b)
{
	if (a->type == jbvString)
		return tx_text_equal((TxText){a->val.string.val, a->val.string.len},
							 (TxText){b->val.string.val, b->val.string.len});
	if (a->type == jbvNumeric)
		return DatumGetBool(DirectFunctionCall2(numeric_eq, NumericGetDatum(a->val.numeric),
												NumericGetDatum(b->val.numeric)));
	return a->type == jbvNull || a->val.boolean == b->val.boolean;
}

static Containment
contains_members(JsonbContainer *container, List *members)
{
	Containment result = JsonContainerIsObject(container) ? CONTAINS : LACKS;

	check_stack_depth();
	for (int i = 0; i < list_length(members) && result != LACKS; i++)
	{
		const Wanted *wanted = list_nth(members, i);
		Containment own = DEPENDS_ON_ARRAYS;
		JsonbValue found;

		if (!take_step(container, &wanted->key, &found) || found.type != wanted->value.type)
			return LACKS;
		if (found.type != jbvBinary)
			own = scalars_equal(&found, &wanted->value) ? CONTAINS : LACKS;
		else if (JsonContainerIsObject(wanted->value.val.binary.data))
			own = contains_members(found.val.binary.data, wanted->members);
		if (own != CONTAINS)
			result = own;
	}
	return result;
}

static const TxVector *
contains(TxKernelCall *call)
{
	TxVector *result = tx_vector_create(call->count);

	if (call->state == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(call->context);
		JsonbContainer *root = root_of(tx_arg(call, 1, 0));
		Wanted *whole = palloc0(sizeof(Wanted));

		whole->members = JsonContainerIsObject(root) ? list_members(root) : NIL;
		call->state = whole;
		MemoryContextSwitchTo(caller);
	}
	if (((Wanted *) call->state)->members == NIL)
		return NULL;
	for (int i = 0; i < call->count; i++)
	{
		Containment answer =
			contains_members(root_of(tx_arg(call, 0, i)), ((Wanted *) call->state)->members);

		result->values[i] = answer != DEPENDS_ON_ARRAYS ? answer == CONTAINS : tx_defer(call, i);
	}
	return result;
}

const TxKernel tx_jsonb_kernels[] = {
	{F_JSONB_OBJECT_FIELD, look_up, TX_SAFE | TX_GROWS(0), BY_KEY, false},
	{F_JSONB_OBJECT_FIELD_TEXT, look_up, TX_SAFE | TX_GROWS(0), BY_KEY, true},
	{F_JSONB_ARRAY_ELEMENT, look_up, TX_SAFE | TX_GROWS(0), BY_INDEX, false},
	{F_JSONB_ARRAY_ELEMENT_TEXT, look_up, TX_SAFE | TX_GROWS(0), BY_INDEX, true},
	{F_JSONB_EXTRACT_PATH, look_up, TX_SAFE | TX_CONSTANT(1), BY_PATH, false},
	{F_JSONB_EXTRACT_PATH_TEXT, look_up, TX_SAFE | TX_CONSTANT(1), BY_PATH, true},
	{F_JSONB_EXISTS, has_key, TX_SAFE},
	{F_JSONB_CONTAINS, contains, TX_SAFE | TX_CONSTANT(1)},
	{InvalidOid},
};
