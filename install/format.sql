
-- Files

CREATE FUNCTION txtable.chunks(regclass)
	RETURNS TABLE (path text, row_group integer, attnum smallint, attname name, encoding text,
		compressed boolean, "rows" integer, "nulls" integer, file_offset bigint, bytes integer,
		filter_bytes integer, min text, max text, exact boolean, sum numeric)
	AS 'MODULE_PATHNAME', 'txtable_chunks' LANGUAGE C STRICT;
COMMENT ON FUNCTION txtable.chunks IS 'encoding, size and statistics of each chunk of the current files';
