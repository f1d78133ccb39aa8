/*
 * column_run.c
 *	  Keeps an array of Datums for each column, and gathers them in key order for the file writer.
 *
 * A record's by-reference values lie side by side, so that reading them out of order misses the
 * cache once, and each bucket has its own blocks for them.  They are padded like a file's.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "format/column.h"
#include "format/writer.h"
#include "merge/column_run.h"
#include "merge/sort.h"
#include "storage/directory.h"

#define BLOCK_SIZE (32 * 1024)
#define MIN_BLOCK_SIZE 1024
#define NSPACES 8

/*
 * Records are gathered in so many steps.  Each reads nearly all of every column, but fewer would
 * take more memory, and the first touch of that is as slow.
 */
#define NWINDOWS 4

typedef struct TxRecordHead
{
	CommandId command;
	uint16 bucket;
	uint8 flags;
	bool dead;
} TxRecordHead;

typedef struct TxValueSpace
{
	char *free;
	char *end;
} TxValueSpace;

/* Each array is made when it is first needed. */
typedef struct TxRunColumn
{
	Datum *values; /* NULL while all are NULL */
	bool *isnull;  /* NULL while none is, or all are */
	int16 typlen;
	bool byval;
	uint8 alignment;
} TxRunColumn;

static inline TxRunColumn *
column_of(const TxColumnRun *run, AttrNumber attno)
{
	return &run->columns[TX_COLUMN_INDEX(attno)];
}

static inline int
count_columns(const TxColumnRun *run)
{
	return run->schema->desc->natts + TX_HIDDEN_COLUMNS;
}

static size_t
record_bytes(const TxSchema *schema)
{
	return sizeof(TxRecordHead) + TX_SORT_BYTES +
		   (schema->desc->natts + (schema->layout.nkeys == 0)) * (sizeof(Datum) + sizeof(bool));
}

bool
tx_column_run_suits(const TxMemRun *run, const TxSchema *schema)
{
	return run->count == 0 || (run->natts == schema->desc->natts &&
							   record_bytes(schema) <= 2 * run->bytes / run->count);
}

/* An error leaves some arrays larger than the capacity, which does no harm. */
static pg_noinline void
grow(TxColumnRun *run)
{
	size_t capacity = (size_t) run->capacity * 2;

	Assert(capacity <= PG_INT32_MAX); /* txtable.write_buffer sees to that */
	run->heads = repalloc_huge(run->heads, capacity * sizeof(TxRecordHead));
	for (TxRunColumn *column = run->columns; column < run->columns + count_columns(run); column++)
	{
		if (column->values != NULL)
			column->values = repalloc_huge(column->values, capacity * sizeof(Datum));
		if (column->isnull != NULL)
			column->isnull = repalloc_huge(column->isnull, capacity);
	}
	run->capacity = capacity;
}

static pg_noinline void
make_null_flags(TxColumnRun *run, TxRunColumn *column, bool so_far)
{
	column->isnull = MemoryContextAllocHuge(run->context, run->capacity);
	memset(column->isnull, so_far, run->count);
}

static pg_noinline void
make_values(TxColumnRun *run, TxRunColumn *column)
{
	if (run->count > 0)
		make_null_flags(run, column, true);
	column->values = MemoryContextAllocHuge(run->context, run->capacity * sizeof(Datum));
	memset(column->values, 0, run->count * sizeof(Datum));
}

/* A large value gets a block to itself, so that little is left unused in the others. */
static pg_noinline char *
allocate_past_block(TxColumnRun *run, size_t size)
{
	/* Every space has a block open, so full-sized ones would fill a small budget with no rows. */
	size_t usual = Min(Max(run->bytes / (4 * NSPACES), MIN_BLOCK_SIZE), BLOCK_SIZE);
	size_t block_size = size > usual / 8 ? size : usual;
	char *block = MemoryContextAllocHuge(run->context, block_size + TX_SLACK);

	run->bytes += block_size;
	if (block_size > size)
	{
		run->space->free = block + size;
		run->space->end = block + block_size;
	}
	return block;
}

static inline char *
allocate_value(TxColumnRun *run, size_t size, size_t alignment)
{
	char *start = (char *) TYPEALIGN(alignment, run->space->free);

	if (unlikely((ptrdiff_t) size > run->space->end - start))
		return allocate_past_block(run, size);
	run->space->free = start + size;
	return start;
}

/* Adds the value's length to *length. */
static inline Datum
copy_value(TxColumnRun *run, const TxRunColumn *column, Datum value, size_t *length)
{
	const char *from = DatumGetPointer(value);
	size_t size;
	char *to;

	if (column->typlen > 0)
		return PointerGetDatum(
			memcpy(allocate_value(run, column->typlen, column->alignment), from, column->typlen));

	Assert(column->typlen == -1 && !VARATT_IS_EXTERNAL(from) && !VARATT_IS_COMPRESSED(from));
	*length += size = VARSIZE_ANY_EXHDR(from);
	to = allocate_value(run, VARHDRSZ + size, column->alignment);
	SET_VARSIZE(to, VARHDRSZ + size);
	memcpy(VARDATA(to), VARDATA_ANY(from), size);
	return PointerGetDatum(to);
}

/* As fetch_att() would give it.  An Oid's Datum, for one, is not sign-extended. */
static inline Datum
normal_datum(Datum value, int typlen)
{
	if (typlen == sizeof(int32))
		return Int32GetDatum((int32) value);
	if (typlen == sizeof(int16))
		return Int16GetDatum((int16) value);
	return typlen == sizeof(char) ? CharGetDatum((char) value) : value;
}

static pg_attribute_always_inline void
put_value(TxColumnRun *run, TxRunColumn *column, Datum value, bool isnull, size_t *length)
{
	if (unlikely(column->values == NULL))
	{
		if (isnull)
			return;
		make_values(run, column);
	}
	if (unlikely(isnull && column->isnull == NULL))
		make_null_flags(run, column, false);
	if (column->isnull != NULL)
		column->isnull[run->count] = isnull;
	column->values[run->count] = isnull		   ? (Datum) 0 :
								 column->byval ? normal_datum(value, column->typlen) :
												 copy_value(run, column, value, length);
}

/* The record counts only once all of it is there. */
static inline void
append(TxColumnRun *run, const TxRow *row, int bucket, bool dead)
{
	/* A tree's key may have NULLs, and there is little else to leave out. */
	const bool *isnull =
		(row->flags & (TX_RECORD_DELETE | TX_RECORD_REMEMBERED)) == TX_RECORD_DELETE &&
				!run->schema->key.is_tree ?
			run->not_in_key :
			row->isnull;
	TxRunColumn *columns = column_of(run, 1);
	size_t length = 0;

	Assert(row->version == (CommandId) row->version);
	if (unlikely(run->count == run->capacity))
		grow(run);
	run->space = &run->spaces[bucket % NSPACES];
	for (int i = 0, natts = run->schema->desc->natts; i < natts; i++)
		put_value(run, &columns[i], row->values[i], isnull[i], &length);

	/* Values of a fixed length cannot make up half of the limit. */
	if (unlikely(length > TX_MAX_ROW_BYTES / 2))
		tx_row_check_size(run->schema, row);
	if (run->schema->layout.nkeys == 0)
		put_value(run, column_of(run, TX_ATTR_ROW_NUMBER), Int64GetDatum(row->row_number), false,
				  &length);
	put_value(run, column_of(run, TX_ATTR_DETAIL), PointerGetDatum(row->detail),
			  row->detail == NULL, &length);
	run->heads[run->count++] = (TxRecordHead){row->version, bucket, row->flags, dead};
	run->bytes += run->record_bytes;
}

void
tx_column_run_add(TxColumnRun *run, const TxRow *row)
{
	Datum key[TX_MAX_KEY_COLUMNS];

	tx_row_checked_key(run->schema, row, key);
	append(run, row, tx_key_bucket(&run->schema->key, key), false);
}

TxColumnRun *
tx_column_run_create(MemoryContext parent, const TxSchema *schema, const TxMemRun *start,
					 int capacity)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "txtable columns", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TxColumnRun *run = palloc0(sizeof(TxColumnRun));
	int natts = schema->desc->natts;
	TxRow row;

	Assert(start->count == 0 || start->natts == natts);
	run->schema = schema;
	run->context = context;
	run->capacity = Max(capacity, 2 * start->count + 1);
	run->record_bytes = record_bytes(schema);
	run->heads = MemoryContextAllocHuge(context, run->capacity * sizeof(TxRecordHead));
	run->spaces = palloc0(NSPACES * sizeof(TxValueSpace));
	run->columns = palloc(count_columns(run) * sizeof(TxRunColumn));
	for (int attno = TX_ATTR_DETAIL; attno <= natts; attno++)
	{
		TxColumnType type = tx_column_type(schema, attno);

		*column_of(run, attno) = (TxRunColumn){NULL, NULL, type.typlen, type.byval, type.alignment};
	}
	run->not_in_key = memset(palloc(natts), true, natts);
	for (int i = 0; i < schema->layout.nkeys; i++)
		run->not_in_key[schema->key.columns[i].attno - 1] = false;

	/* A dead record may be of a schema that was rolled back, and keeps only its place. */
	tx_row_init(schema, &row);
	for (int i = 0; i < start->count; i++)
	{
		const TxRecord *record = start->records[i];

		if (!record->dead)
			tx_record_unpack(schema, record, &row);
		else
		{
			row = (TxRow){row.values, row.isnull};
			memset(row.isnull, true, natts);
		}
		append(run, &row, record->bucket, record->dead);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextSetParent(context, parent);
	return run;
}

void
tx_column_run_free(TxColumnRun *run)
{
	MemoryContextDelete(run->context);
}

void
tx_column_run_truncate(TxColumnRun *run, int count)
{
	Assert(count <= run->count);
	run->bytes -= (run->count - count) * run->record_bytes;
	run->count = count;
}

static inline Datum
value_at(const TxRunColumn *column, int index, bool *isnull)
{
	*isnull = column->values == NULL || (column->isnull != NULL && column->isnull[index]);
	return *isnull ? (Datum) 0 : column->values[index];
}

void
tx_column_run_copy_back(const TxColumnRun *run, TxMemRun *start)
{
	TxRow row;
	bool isnull;

	tx_row_init(run->schema, &row);
	for (int index = start->count; index < run->count; index++)
	{
		Assert(!run->heads[index].dead);
		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < run->schema->desc->natts; i++)
			row.values[i] = value_at(column_of(run, i + 1), index, &row.isnull[i]);
		row.row_number =
			DatumGetInt64(value_at(column_of(run, TX_ATTR_ROW_NUMBER), index, &isnull));
		row.detail =
			(bytea *) DatumGetPointer(value_at(column_of(run, TX_ATTR_DETAIL), index, &isnull));
		row.version = run->heads[index].command;
		row.flags = run->heads[index].flags;
		tx_memrun_add(start, run->schema, &row);
	}
	pfree(row.values);
}

static void
key_at(const void *records, const TxSchema *schema, int index, Datum *key)
{
	bool isnull;

	for (int i = 0; i < schema->key.ncolumns; i++)
		key[i] = value_at(column_of(records, schema->key.columns[i].attno), index, &isnull);
}

/* The records that are not dead, by bucket, key and age. */
typedef struct Order
{
	int first; /* the index of the oldest record, dead or not */
	int end;
	int32 *places; /* each one's place in that order, or -1; by index less `first` */
	int count;
	int *bucket_counts;
	bool heads_alike; /* in their commands and flags */
} Order;

static Order
sort_records(const TxColumnRun *run, int first, int end, const TxSchema *schema)
{
	const Datum *leading = column_of(run, schema->key.columns[0].attno)->values;
	Order order = {first, end, NULL, 0, palloc0(schema->layout.nbuckets * sizeof(int)), true};
	TxSort sort;
	int32 *indexes;

	tx_sort_begin(&sort, schema, run, key_at, end - first);
	for (int i = first; i < end; i++)
	{
		TxRecordHead head = run->heads[i];

		order.heads_alike &=
			head.command == run->heads[first].command && head.flags == run->heads[first].flags;
		if (head.dead)
			continue;
		order.bucket_counts[head.bucket]++;
		tx_sort_add(&sort, i, head.bucket,
					schema->key.first_is_prefix ? (int64) leading[i] :
												  tx_key_prefix(&schema->key, leading[i]));
	}
	indexes = tx_sort_finish(&sort, &order.count);
	order.places = palloc_extended((end - first) * sizeof(int32), MCXT_ALLOC_HUGE);
	memset(order.places, -1, (end - first) * sizeof(int32));
	for (int place = 0; place < order.count; place++)
		order.places[indexes[place] - first] = place;
	pfree(indexes);
	return order;
}

static TxVector *
new_vector(int count)
{
	TxVector *vector = palloc(sizeof(TxVector) + count * sizeof(Datum));

	*vector = (TxVector){.nrows = count, .nvalues = count, .values = (Datum *) (vector + 1)};
	return vector;
}

/* A record's way into a window. */
typedef struct Move
{
	int32 index;
	int32 row;
} Move;

/*
 * By rising index.  A column is larger than a window, so it is better read in order, and the
 * window written out of order, than the reverse.
 */
static const Move *
list_moves(const Order *order, int first_place, int count)
{
	Move *moves = palloc((count + 1) * sizeof(Move));
	int nmoves = 0;

	for (int index = order->first, end = order->end; index < end; index++)
	{
		int row = order->places[index - order->first] - first_place;

		moves[nmoves] = (Move){index, row};
		nmoves += (uint32) row < (uint32) count;
	}
	Assert(nmoves == count);
	return moves;
}

static const TxVector *
gather_column(const TxRunColumn *column, const Move *moves, int count)
{
	TxVector *vector = new_vector(count);
	const Datum *restrict from = column->values;
	Datum *restrict to = vector->values;
	bool any_null = false;

	vector->padded = !column->byval;
	for (int i = 0; i < count; i++)
		to[moves[i].row] = from[moves[i].index];
	if (column->isnull == NULL)
		return vector;

	vector->isnull = palloc(count);
	for (int i = 0; i < count; i++)
		any_null |= vector->isnull[moves[i].row] = column->isnull[moves[i].index];
	if (!any_null)
		vector->isnull = NULL;
	return vector;
}

static void
gather_heads(const TxColumnRun *run, bool alike, const Move *moves, int count,
			 const TxVector **vectors)
{
	TxVector *versions = new_vector(count);
	TxVector *flags = new_vector(count);

	for (int i = 0; i < count; i++)
	{
		TxRecordHead head = run->heads[moves[alike ? 0 : i].index];
		int row = alike ? i : moves[i].row;

		versions->values[row] = Int64GetDatum(head.command);
		flags->values[row] = Int16GetDatum(head.flags);
	}
	vectors[TX_COLUMN_INDEX(TX_ATTR_VERSION)] = versions;
	vectors[TX_COLUMN_INDEX(TX_ATTR_FLAGS)] = flags;
}

/* Some records in a row, in key order. */
typedef struct Window
{
	MemoryContext context;
	const TxVector **vectors;
	int first; /* in that order */
	int end;
} Window;

static void
move_window(const TxColumnRun *run, const Order *order, Window *window)
{
	MemoryContext caller = MemoryContextSwitchTo(window->context);
	int count = Min(order->count - window->end, Max(order->count / NWINDOWS + 1, TX_GROUP_ROWS));
	const Move *moves;

	MemoryContextReset(window->context);
	moves = list_moves(order, window->end, count);
	for (int i = 0; i < count_columns(run); i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (run->columns[i].values != NULL)
			window->vectors[i] = gather_column(&run->columns[i], moves, count);
	}
	gather_heads(run, order->heads_alike, moves, count, window->vectors);
	window->first = window->end;
	window->end += count;
	MemoryContextSwitchTo(caller);
}

List *
tx_column_run_write(const TxColumnRun *run, int first, int end, TxSchema *schema,
					const TxStorage *storage, const TxWriterSpec *spec)
{
	Window window = {
		AllocSetContextCreate(CurrentMemoryContext, "txtable window", ALLOCSET_DEFAULT_SIZES),
		palloc0(count_columns(run) * sizeof(TxVector *))};
	Order order = sort_records(run, first, end, schema);
	TxWriterSpec delta = *spec;
	List *files = NIL;
	int done = 0;

	delta.kind = TX_FILE_DELTA;
	delta.sync_later = true;
	delta.natts = run->schema->desc->natts;
	for (delta.bucket = 0; done < order.count; delta.bucket++)
	{
		int bucket_end = done + order.bucket_counts[delta.bucket];
		TxWriter *writer;

		if (done == bucket_end)
			continue;
		writer = tx_writer_begin(schema, storage, &delta);
		for (; done < bucket_end; done = Min(window.end, bucket_end))
		{
			if (done == window.end)
				move_window(run, &order, &window);
			tx_writer_add_vectors(writer, window.vectors, done - window.first,
								  Min(window.end, bucket_end) - done);
		}
		files = lappend(files, palloc0(sizeof(TxFile)));
		(void) tx_writer_finish(writer, llast(files));
	}
	tx_sync_outputs();
	MemoryContextDelete(window.context);
	pfree(order.places);
	return files;
}
