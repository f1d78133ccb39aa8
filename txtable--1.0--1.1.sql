\echo Use "ALTER EXTENSION txtable UPDATE TO '1.1'" to load this file. \quit

-- CREATE EXTENSION runs txtable--1.0.sql and then this file.  Users' views stand on the objects of
-- 1.0, so none of those is dropped here or changes its columns.

-- Indexes

CREATE FUNCTION txtable.index_status(regclass)
	RETURNS TABLE (kind text, total_bytes bigint, current_bytes bigint, delta_bytes bigint,
		tail_bytes bigint, status text, last_error text)
	AS 'MODULE_PATHNAME', 'txtable_index_status' LANGUAGE C STRICT ROWS 1 COST 1000;
COMMENT ON FUNCTION txtable.index_status IS 'one row of the view txtable.indexes';

CREATE VIEW txtable.indexes AS
	SELECT i.oid::regclass AS indexrelid, c.oid::regclass AS relid, n.nspname AS schemaname,
		c.relname AS tablename, i.relname AS indexname, s.*
	FROM pg_index x
		JOIN pg_class i ON i.oid = x.indexrelid
		JOIN pg_class c ON c.oid = x.indrelid
		JOIN pg_namespace n ON n.oid = c.relnamespace,
		txtable.index_status(i.oid) s
	WHERE c.relam <> (SELECT oid FROM pg_am WHERE amname = 'heap') AND c.relkind IN ('r', 'm');
COMMENT ON VIEW txtable.indexes IS 'kind, size and last error of each index';

GRANT SELECT ON txtable.indexes TO PUBLIC;

COMMENT ON FUNCTION txtable.files IS 'the base and delta files of a table or an index';

-- Streams

-- Only the library reads and writes it; src/maintenance/stream_places.h has the same columns.
CREATE TABLE txtable.stream_places (
	relid oid NOT NULL,
	name name NOT NULL,
	member oid NOT NULL,
	consumer oid NOT NULL,
	initial boolean NOT NULL,
	lost name NOT NULL,
	version bigint NOT NULL,
	CONSTRAINT stream_places_key PRIMARY KEY (relid, name, member)
) USING heap;
CREATE INDEX stream_places_member ON txtable.stream_places (member);
COMMENT ON TABLE txtable.stream_places IS 'internal; see the view txtable.streams';

CREATE FUNCTION txtable.create_stream(relation regclass, name text,
		initial_rows boolean DEFAULT false, consumer regrole DEFAULT NULL)
	RETURNS void
	AS 'MODULE_PATHNAME', 'txtable_create_stream' LANGUAGE C;
COMMENT ON FUNCTION txtable.create_stream IS 'starts to keep a place in a table''s changes';

CREATE FUNCTION txtable.drop_stream(relation regclass, name text)
	RETURNS void
	AS 'MODULE_PATHNAME', 'txtable_drop_stream' LANGUAGE C;
COMMENT ON FUNCTION txtable.drop_stream IS 'forgets a stream, and lets its history expire';

CREATE FUNCTION txtable.read_stream(relation anyelement, name text, max_changes bigint DEFAULT NULL)
	RETURNS TABLE (version bigint, committed_at timestamptz, operation text,
				   old_row anyelement, new_row anyelement, partition regclass)
	AS 'MODULE_PATHNAME', 'txtable_read_stream' LANGUAGE C;
COMMENT ON FUNCTION txtable.read_stream IS 'the changes since the last read, which it consumes';

CREATE FUNCTION txtable.peek_stream(relation anyelement, name text, max_changes bigint DEFAULT NULL)
	RETURNS TABLE (version bigint, committed_at timestamptz, operation text,
				   old_row anyelement, new_row anyelement, partition regclass)
	AS 'MODULE_PATHNAME', 'txtable_peek_stream' LANGUAGE C PARALLEL RESTRICTED;
COMMENT ON FUNCTION txtable.peek_stream IS 'the changes since the last read, which it leaves';

CREATE FUNCTION txtable.stream_status()
	RETURNS TABLE (relid regclass, name text, consumer regrole, partition regclass, status text,
		version bigint, latest_version bigint, lag interval, held_bytes bigint)
	AS 'MODULE_PATHNAME', 'txtable_stream_status' LANGUAGE C ROWS 10;
COMMENT ON FUNCTION txtable.stream_status IS 'the rows of the view txtable.streams';

CREATE VIEW txtable.streams AS SELECT * FROM txtable.stream_status();
COMMENT ON VIEW txtable.streams IS 'place, lag and bytes held of each stream, by partition';

GRANT SELECT ON txtable.streams TO PUBLIC;

CREATE FUNCTION txtable.timestamp_changes(relation anyelement, after timestamptz, upto timestamptz)
	RETURNS TABLE (version bigint, committed_at timestamptz, operation text,
				   old_row anyelement, new_row anyelement)
	AS 'MODULE_PATHNAME', 'txtable_timestamp_changes' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION txtable.timestamp_changes IS 'what each commit between two times did to each key';

CREATE FUNCTION txtable.version_at(relation regclass, at timestamptz)
	RETURNS bigint
	AS 'MODULE_PATHNAME', 'txtable_version_at' LANGUAGE C STRICT STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION txtable.version_at IS 'the version that a table had at a time';

-- Rows that expire

CREATE FUNCTION txtable.apply_ttl(regclass) RETURNS bigint
	AS 'MODULE_PATHNAME', 'txtable_apply_ttl' LANGUAGE C STRICT;
COMMENT ON FUNCTION txtable.apply_ttl IS 'deletes the rows that have outlived a table''s ttl';

-- Conversion

CREATE FUNCTION txtable.check_conversion(regclass)
	RETURNS TABLE (relid regclass, severity text, object text, finding text, advice text)
	AS 'MODULE_PATHNAME', 'txtable_check_conversion' LANGUAGE C STRICT ROWS 5 COST 10000;
COMMENT ON FUNCTION txtable.check_conversion IS 'what would stop or change if a table were converted';

-- Sizes

-- Plans call these in place of the server's functions, whose privileges they check.
CREATE FUNCTION txtable.table_size_with_files(regclass) RETURNS bigint
	AS 'MODULE_PATHNAME', 'txtable_table_size_with_files' LANGUAGE C STRICT PARALLEL SAFE;
COMMENT ON FUNCTION txtable.table_size_with_files IS 'internal; stands in for pg_table_size';

CREATE FUNCTION txtable.indexes_size_with_files(regclass) RETURNS bigint
	AS 'MODULE_PATHNAME', 'txtable_indexes_size_with_files' LANGUAGE C STRICT PARALLEL SAFE;
COMMENT ON FUNCTION txtable.indexes_size_with_files IS 'internal; stands in for pg_indexes_size';

CREATE FUNCTION txtable.total_size_with_files(regclass) RETURNS bigint
	AS 'MODULE_PATHNAME', 'txtable_total_size_with_files' LANGUAGE C STRICT PARALLEL SAFE;
COMMENT ON FUNCTION txtable.total_size_with_files IS 'internal; stands in for pg_total_relation_size';

CREATE FUNCTION txtable.database_size_with_files(oid) RETURNS bigint
	AS 'MODULE_PATHNAME', 'txtable_database_size_with_files' LANGUAGE C STRICT PARALLEL SAFE;
COMMENT ON FUNCTION txtable.database_size_with_files IS 'internal; stands in for pg_database_size';

CREATE FUNCTION txtable.named_database_size_with_files(name) RETURNS bigint
	AS 'MODULE_PATHNAME', 'txtable_named_database_size_with_files' LANGUAGE C STRICT PARALLEL SAFE;
COMMENT ON FUNCTION txtable.named_database_size_with_files IS 'internal; stands in for pg_database_size';

-- Whatever the default privileges say.
GRANT EXECUTE ON FUNCTION txtable.table_size_with_files, txtable.indexes_size_with_files,
	txtable.total_size_with_files, txtable.database_size_with_files,
	txtable.named_database_size_with_files TO PUBLIC;

CREATE FUNCTION txtable.bucket_status(regclass)
	RETURNS TABLE (bucket integer, base_rows bigint, delta_rows bigint, files integer, bytes bigint,
		skew numeric, advice text)
	AS 'MODULE_PATHNAME', 'txtable_bucket_status' LANGUAGE C STRICT ROWS 4 COST 1000;
COMMENT ON FUNCTION txtable.bucket_status IS 'one table''s rows of the view txtable.buckets';

CREATE VIEW txtable.buckets AS
	SELECT c.oid::regclass AS relid, n.nspname AS schemaname, c.relname AS tablename, s.*
	FROM pg_class c
		JOIN pg_namespace n ON n.oid = c.relnamespace,
		txtable.bucket_status(c.oid) s
	WHERE c.relam <> (SELECT oid FROM pg_am WHERE amname = 'heap') AND c.relkind IN ('r', 'm');
COMMENT ON VIEW txtable.buckets IS 'size of each bucket, and how far it is from an even share';

GRANT SELECT ON txtable.buckets TO PUBLIC;

-- Publications

-- Release 1.0 sent no change of a table that a publication covered, so its subscribers' copies are
-- stale.  They must not start to look live.
DO $$
DECLARE
	covered regclass;
BEGIN
	FOR covered IN
		SELECT DISTINCT c.oid
		FROM pg_publication p, pg_get_publication_tables(p.pubname) t,
			LATERAL (SELECT t.relid UNION SELECT relid FROM pg_partition_tree(t.relid)) tree
			JOIN pg_class c ON c.oid = tree.relid
			JOIN pg_am a ON a.oid = c.relam
		WHERE a.amhandler = 'txtable.handler'::regproc AND c.relkind = 'r'
			AND NOT EXISTS (SELECT FROM unnest(c.reloptions) o WHERE starts_with(o, 'changelog='))
	LOOP
		EXECUTE format('ALTER TABLE %s SET (changelog = off)', covered);
	END LOOP;
END
$$;
