/*
 * fuzz_file.c
 *	  Opens the input as a file, and reads it in every way.  Checksums are all zero here.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/fd.h"
#include "utils/guc.h"

#include "format/cache.h"
#include "format/column.h"
#include "format/crc.h"
#include "format/file.h"
#include "format/writer.h"
#include "fuzz.h"
#include "storage/directory.h"

#define MAX_GROUPS 4

/* What the manifest would say. */
typedef struct Header
{
	uint32 rows;
	uint8 nkeys;
	uint8 flags;
} Header;

static TxStorage storage = {.id = 1};
static TxSchema *schemas[3];
static StringInfoData written;
static FuzzInput contents;

uint32
tx_crc(const char *data, size_t size)
{
	return 0;
}

TxOutput *
tx_output_create(const TxStorage *storage, TxFile *file)
{
	return (TxOutput *) &written;
}

void
tx_output_write(TxOutput *output, const void *data, size_t size)
{
	appendBinaryStringInfo(&written, data, size);
}

void
tx_output_finish(TxOutput *output, TxFile *file)
{
}

void
tx_sync_outputs(void)
{
}

char *
tx_file_path(const TxStorage *storage, const TxFile *file)
{
	return pstrdup("file");
}

File
PathNameOpenFile(const char *path, int flags)
{
	return 1;
}

void
FileClose(File file)
{
}

off_t
FileSize(File file)
{
	return contents.size;
}

int
FileRead(File file, char *buffer, int amount, off_t offset, uint32 wait_event)
{
	Assert(offset >= 0 && (size_t) offset + amount <= contents.size);
	memcpy(buffer, contents.data + offset, amount);
	return amount;
}

/* Every input is file number zero, so the cache must keep nothing from one to the next. */
void
DefineCustomIntVariable(const char *name, const char *summary, const char *description, int *value,
						int boot, int min, int max, GucContext context, int flags,
						GucIntCheckHook check, GucIntAssignHook assign, GucShowHook show)
{
	*value = 0;
}

/* Only verification makes lists, and only their lengths matter. */
List *
lappend(List *list, void *element)
{
	if (list == NIL)
		list = palloc0(sizeof(List));
	list->length++;
	return list;
}

static void
append(const void *data, size_t size)
{
	if (size > 0)
		appendBinaryStringInfo(&written, data, size);
}

/* Puts a footer of version 1 in place of that of the file just written, which shares no table. */
static void
seed_version_1(void)
{
	TxTrailer trailer;
	TxFooter f;
	int unknown_tag;
	int start;

	memcpy(&trailer, written.data + written.len - sizeof(trailer), sizeof(trailer));
	start = written.len - sizeof(trailer) - trailer.footer_size;
	if (!tx_footer_open(&f, TX_FILE_VERSION,
						fuzz_copy_with_slack(written.data + start, trailer.footer_size),
						trailer.footer_size, &unknown_tag) ||
		f.nshared + f.nfilters > 0)
		abort();

	written.len = start;
	append(&f.head, sizeof(f.head));
	append((uint32[]){f.ngroups, f.nchunks, f.nkey_filters, f.nkey_filters, f.ncolumns,
					  f.literals_size},
		   6 * sizeof(uint32));
	append(f.groups, f.ngroups * sizeof(TxGroupEntry));
	append(f.chunks, f.nchunks * sizeof(TxChunkEntry));
	append(f.key_filters, f.nkey_filters * sizeof(TxExtent));
	append(f.columns, f.ncolumns * sizeof(TxColumnEntry));
	append(f.literals, f.literals_size);
	trailer = (TxTrailer){written.len - start, 1, 0, TX_FILE_MAGIC};
	append(&trailer, sizeof(trailer));
	fuzz_seed(written.data, written.len);
}

static void
seed_file(int nkeys, int nrows, int style)
{
	TxWriterSpec spec = {.kind = style == 0 ? TX_FILE_BASE : TX_FILE_DELTA};
	Header header = {nrows, nkeys};
	TxWriter *writer;
	TxFile file;

	schemas[nkeys]->compression_level = style;
	writer = tx_writer_begin(schemas[nkeys], &storage, &spec);
	initStringInfo(&written);
	appendBinaryStringInfo(&written, (char *) &header, sizeof(header));
	for (int i = 0; i < nrows; i++)
	{
		TxRow row;

		fuzz_row(i, style, &row);
		tx_writer_add_row(writer, &row);
	}
	tx_writer_finish(writer, &file);
	fuzz_seed(written.data, written.len);
	if (nrows <= TX_GROUP_ROWS)
		seed_version_1();
}

void
fuzz_begin(void)
{
	tx_cache_init();
	for (int nkeys = 0; nkeys < lengthof(schemas); nkeys++)
	{
		schemas[nkeys] = fuzz_schema(nkeys);
		seed_file(nkeys, 1, 0);
		seed_file(nkeys, 70, nkeys);
	}
	seed_file(1, 200, 0);

	/* Enough groups to share tables, and to be read ahead. */
	seed_file(1, 2 * TX_GROUP_ROWS + 9, 2);
}

static void
read_chunk(TxFileReader *reader, TxSchema *schema, int group, AttrNumber attno)
{
	TxColumnType type = tx_column_type(schema, attno);
	uint16 rows[TX_GROUP_ROWS] = {tx_file_group_rows(reader, group) - 1};
	const TxVector *vector;
	TxChunkLayout layout;
	TxChunkStats stats;

	(void) tx_file_chunk_layout(reader, group, attno, &layout);
	tx_file_chunk_stats(reader, group, attno, &stats);
	if (stats.has_bounds)
	{
		fuzz_touch(stats.min, type.byval, type.typlen);
		fuzz_touch(stats.max, type.byval, type.typlen);
	}
	vector = tx_file_read_column(reader, group, attno, rows, 1);
	if (!tx_vector_isnull(vector, rows[0]))
		fuzz_touch(tx_vector_datum(vector, rows[0]), type.byval, type.typlen);
	(void) tx_file_chunk_may_have(reader, group, attno, 1);
	(void) tx_file_search_column(reader, group, attno, "id", 2, rows);
}

void
fuzz_one(FuzzInput *input)
{
	TxFileReader *reader;
	TxSchema *schema;
	Header header;
	TxFile file;
	TxRow row;

	/* An error in the last input may have left a shared table pinned. */
	tx_files_end_transaction();
	fuzz_bytes(input, &header, sizeof(header));
	schema = schemas[header.nkeys % lengthof(schemas)];
	file = (TxFile){.rows = header.rows, .bytes = input->size, .flags = header.flags};
	contents = *input;
	(void) tx_file_verify(schema, &storage, &file);

	reader = tx_file_open(schema, &storage, &file);
	fuzz_row(0, 0, &row);
	for (int group = 0; group < Min(tx_file_ngroups(reader), MAX_GROUPS); group++)
	{
		const Datum *key = tx_file_last_key(reader, group);
		int64 first;
		int64 count = tx_file_find_key(reader, key, tx_key_hash(&schema->key, key, NULL), &first);

		Assert(count >= 0 && first >= 0 && first + count <= file.rows);
		(void) tx_file_first_key(reader, group);
		(void) tx_file_may_have_hash(reader, group);
		for (AttrNumber attno = TX_ATTR_DETAIL; attno <= FUZZ_NATTS; attno++)
			read_chunk(reader, schema, group, attno);
		if (first < file.rows)
			tx_file_read_row(reader, first, NULL, true, &row);
	}
}
