/*
 * fuzz_stream.c
 *	  Decodes and searches the input as a stream of any encoding.
 */
#include "postgres.h"

#include "compat.h"
#include "format/chunk.h"
#include "fuzz.h"

#define UUID_LENGTH 16

/* In the kind: the stream is preceded by a shared table, and that by its size. */
#define HAS_TABLE 0x80

typedef struct Header
{
	uint16 count;
	uint8 kind;
	uint8 stride; /* of the picks; zero for all */
} Header;

/* Writes the values as two chunks, of which the second may share a table. */
static void
seed_shared(TxValues values, Header header)
{
	TxCompression compression = {0};
	TxChunkEntry entry = {0};
	TxBytes table = {0};
	StringInfoData chunk;
	StringInfoData out;
	uint16 size;

	values.sharing = fuzz_sharing(&table);
	initStringInfo(&chunk);
	for (int i = 0; i < 2; i++)
	{
		resetStringInfo(&chunk);
		tx_chunk_write(&values, values.count, (const uint8 *) "", &compression, &entry, &chunk);
	}
	tx_dictionary_retire(values.sharing);
	if (table.next == NULL)
		return;
	header.kind |= HAS_TABLE;
	size = table.end - table.next;
	initStringInfo(&out);
	appendBinaryStringInfo(&out, (char *) &header, sizeof(header));
	appendBinaryStringInfo(&out, (char *) &size, sizeof(size));
	appendBinaryStringInfo(&out, table.next, size);
	appendBinaryStringInfo(&out, chunk.data, chunk.len);
	fuzz_seed(out.data, out.len);
}

static void
seed_column(int attno, TxKind kind, int count, int style)
{
	int64 integers[TX_GROUP_ROWS];
	uint32 starts[TX_GROUP_ROWS];
	uint32 lengths[TX_GROUP_ROWS];
	TxEncoderMemory memory = {CurrentMemoryContext};
	TxValues values = {kind, count, integers, 2, NULL, starts, lengths, 0, &memory};
	Header header = {count - 1, kind, style};
	StringInfoData bytes;
	StringInfoData out;

	initStringInfo(&bytes);
	for (int i = 0; i < count; i++)
	{
		TxRow row;
		char *value;

		fuzz_row(i, style, &row);
		integers[i] = row.values[attno - 1];
		value = DatumGetPointer(row.values[attno - 1]);
		if (kind <= TX_KIND_NUMERIC)
			continue;
		starts[i] = bytes.len;
		lengths[i] = kind == TX_KIND_FIXED ? UUID_LENGTH : VARSIZE_ANY_EXHDR(value);
		appendBinaryStringInfo(&bytes, kind == TX_KIND_FIXED ? value : VARDATA(value), lengths[i]);
	}
	values.bytes = fuzz_copy_with_slack(bytes.data, bytes.len);
	values.total_length = bytes.len;

	initStringInfo(&out);
	appendBinaryStringInfo(&out, (char *) &header, sizeof(header));
	tx_encode(&values, TX_OUTERMOST, &out);
	fuzz_seed(out.data, out.len);
	if (kind == TX_KIND_VARLENA && bytes.len > 10000)
	{
		out.len = sizeof(header);
		tx_encode_as(&values, TX_ENCODING_SYMBOLS, &out);
		fuzz_seed(out.data, out.len);
	}
	seed_shared(values, header);
}

void
fuzz_begin(void)
{
	for (int style = 0; style < 3; style++)
		for (int count = 10; count <= 1000; count *= 10)
		{
			seed_column(1, TX_KIND_INTEGER, count, style);
			seed_column(1, TX_KIND_NUMERIC, count, style);
			seed_column(2, TX_KIND_VARLENA, count, style);
			seed_column(3, TX_KIND_FLOAT8, count, style);
			seed_column(5, TX_KIND_FIXED, count, style);
			seed_column(6, TX_KIND_VARLENA, count, style);
			seed_column(7, TX_KIND_FLOAT4, count, style);
		}
}

void
fuzz_one(FuzzInput *input)
{
	Header header;
	TxRequest request;
	TxVector vector = {0};
	TxBytes table;
	TxBytes start;
	TxBytes in;

	fuzz_bytes(input, &header, sizeof(header));
	request = (TxRequest){(header.kind & ~HAS_TABLE) % TX_NKINDS, 1 + header.count % TX_GROUP_ROWS};
	request.typlen = request.kind == TX_KIND_FIXED ? UUID_LENGTH : -1;
	request.nwanted = request.count / Max(header.stride, 1);
	if (header.stride > 0)
	{
		uint16 *picks = palloc(request.nwanted * sizeof(uint16));

		for (int i = 0; i < request.nwanted; i++)
			picks[i] = (request.count - 1 + i * header.stride) % request.count;
		request.picks = picks;
	}
	if (header.kind & HAS_TABLE)
	{
		size_t size = fuzz_number(input, sizeof(uint16));
		char *bytes = palloc(size + TX_SLACK);

		fuzz_bytes(input, bytes, size);
		table = (TxBytes){bytes, bytes + size};
		request.shared = &table;
	}
	start.next = fuzz_copy_with_slack(input->data, input->size);
	start.end = start.next + input->size;

	in = start;
	vector.values = palloc(request.nwanted * sizeof(Datum));
	if (tx_decode(&in, &request, TX_OUTERMOST, &vector) && request.kind > TX_KIND_NUMERIC)
		for (int i = 0; i < request.nwanted; i++)
			fuzz_touch(tx_vector_datum(&vector, i), false, request.typlen);
	if (request.kind == TX_KIND_VARLENA)
	{
		TxNeedle needle = {"w-1", 1 + header.stride % 3};

		in = start;
		request.picks = NULL;
		request.nwanted = request.count;
		(void) tx_search(&in, &request, TX_OUTERMOST, &needle, palloc0(request.count));
	}
}
