\echo Use "CREATE EXTENSION txtable" to load this file. \quit

CREATE SCHEMA txtable;
GRANT USAGE ON SCHEMA txtable TO PUBLIC;

CREATE FUNCTION txtable.handler(internal) RETURNS table_am_handler
	AS 'MODULE_PATHNAME', 'txtable_handler' LANGUAGE C;

CREATE ACCESS METHOD txtable TYPE TABLE HANDLER txtable.handler;
COMMENT ON ACCESS METHOD txtable IS 'primary-key tables in columnar base and delta files';

-- Maintenance

CREATE FUNCTION txtable.flush(regclass) RETURNS void
	AS 'MODULE_PATHNAME', 'txtable_flush' LANGUAGE C STRICT;
COMMENT ON FUNCTION txtable.flush IS 'writes small commits out as delta files';

CREATE FUNCTION txtable.cluster(regclass) RETURNS void
	AS 'MODULE_PATHNAME', 'txtable_cluster' LANGUAGE C STRICT;
COMMENT ON FUNCTION txtable.cluster IS 'merges small delta files, keeping every version';

CREATE FUNCTION txtable.compact(regclass) RETURNS void
	AS 'MODULE_PATHNAME', 'txtable_compact' LANGUAGE C STRICT;
COMMENT ON FUNCTION txtable.compact IS 'merges base and delta files into new base files';

CREATE FUNCTION txtable.expire(regclass) RETURNS void
	AS 'MODULE_PATHNAME', 'txtable_expire' LANGUAGE C STRICT;
COMMENT ON FUNCTION txtable.expire IS 'removes history past the retention, and unneeded files';

CREATE FUNCTION txtable.verify(regclass) RETURNS TABLE (relid regclass, path text, problem text)
	AS 'MODULE_PATHNAME', 'txtable_verify' LANGUAGE C STRICT ROWS 1;
COMMENT ON FUNCTION txtable.verify IS 'reads every file, and returns a row for each problem';

CREATE FUNCTION txtable.files(regclass)
	RETURNS TABLE (kind text, bucket integer, min_version bigint, max_version bigint,
		"rows" bigint, bytes bigint, path text, "current" boolean)
	AS 'MODULE_PATHNAME', 'txtable_files' LANGUAGE C STRICT ROWS 100;
COMMENT ON FUNCTION txtable.files IS 'the base and delta files of a table';

CREATE FUNCTION txtable.table_size(regclass) RETURNS bigint
	AS 'MODULE_PATHNAME', 'txtable_table_size' LANGUAGE C STRICT;
COMMENT ON FUNCTION txtable.table_size IS 'bytes on disk, all files included';

CREATE FUNCTION txtable.table_status(regclass)
	RETURNS TABLE (total_bytes bigint, current_bytes bigint, history_bytes bigint,
		garbage_bytes bigint, base_files bigint, delta_files bigint, delta_bytes bigint,
		tail_bytes bigint, unflushed_commits bigint, oldest_version bigint, latest_version bigint,
		writer_bytes bigint, maintenance_bytes bigint, status text, failures integer,
		last_error text, last_error_at timestamptz, retry_at timestamptz)
	AS 'MODULE_PATHNAME', 'txtable_table_status' LANGUAGE C STRICT ROWS 1 COST 1000;
COMMENT ON FUNCTION txtable.table_status IS 'one row of the view txtable.tables';

CREATE VIEW txtable.tables AS
	SELECT c.oid::regclass AS relid, n.nspname AS schemaname, c.relname AS tablename, s.*
	FROM pg_class c
		JOIN pg_namespace n ON n.oid = c.relnamespace,
		txtable.table_status(c.oid) s
	WHERE c.relam <> (SELECT oid FROM pg_am WHERE amname = 'heap') AND c.relkind IN ('r', 'm');
COMMENT ON VIEW txtable.tables IS 'size, backlog, oldest version and last error of each table';

CREATE FUNCTION txtable.running_jobs()
	RETURNS TABLE (pid integer, relid regclass, job text, bucket integer, started_at timestamptz,
		rows_done bigint, rows_total bigint, bytes_written bigint, background boolean)
	AS 'MODULE_PATHNAME', 'txtable_running_jobs' LANGUAGE C ROWS 2;
COMMENT ON FUNCTION txtable.running_jobs IS 'the rows of the view txtable.jobs';

CREATE VIEW txtable.jobs AS SELECT * FROM txtable.running_jobs();
COMMENT ON VIEW txtable.jobs IS 'maintenance that is running in this database';

GRANT SELECT ON txtable.tables, txtable.jobs TO PUBLIC;

-- History

CREATE FUNCTION txtable.latest_version(relation regclass, n bigint DEFAULT 1)
	RETURNS bigint
	AS 'MODULE_PATHNAME', 'txtable_latest_version' LANGUAGE C STRICT STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION txtable.latest_version
	IS 'the n-th newest version with nothing in flight at or below it';

CREATE FUNCTION txtable.latest_timestamp(relation regclass, n bigint DEFAULT 1)
	RETURNS timestamptz
	AS 'MODULE_PATHNAME', 'txtable_latest_timestamp' LANGUAGE C STRICT STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION txtable.latest_timestamp
	IS 'the commit time of the n-th newest version with nothing in flight at or below it';

CREATE FUNCTION txtable.history(relation regclass)
	RETURNS TABLE (version bigint, committed_at timestamptz, upserted bigint, deleted bigint)
	AS 'MODULE_PATHNAME', 'txtable_history' LANGUAGE C STRICT STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION txtable.history
	IS 'the retained versions of a table';

CREATE FUNCTION txtable.version_as_of(relation anyelement, version bigint)
	RETURNS SETOF anyelement
	AS 'MODULE_PATHNAME', 'txtable_time_travel' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION txtable.version_as_of(anyelement, bigint)
	IS 'the rows of a table at a version';

CREATE FUNCTION txtable.timestamp_as_of(relation anyelement, as_of timestamptz)
	RETURNS SETOF anyelement
	AS 'MODULE_PATHNAME', 'txtable_time_travel' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION txtable.timestamp_as_of(anyelement, timestamptz)
	IS 'the rows of a table at a time';

CREATE FUNCTION txtable.version_between(relation anyelement, after bigint, upto bigint)
	RETURNS SETOF anyelement
	AS 'MODULE_PATHNAME', 'txtable_time_travel' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION txtable.version_between(anyelement, bigint, bigint)
	IS 'the rows written after one version, as they were at another';

CREATE FUNCTION txtable.timestamp_between(relation anyelement, after timestamptz, upto timestamptz)
	RETURNS SETOF anyelement
	AS 'MODULE_PATHNAME', 'txtable_time_travel' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION txtable.timestamp_between(anyelement, timestamptz, timestamptz)
	IS 'the rows written after one time, as they were at another';

-- In FROM, each of those four becomes a scan with the sampling method of the same name.
CREATE FUNCTION txtable.version_as_of(internal) RETURNS tsm_handler
	AS 'MODULE_PATHNAME', 'txtable_time_travel_method' LANGUAGE C PARALLEL SAFE;
CREATE FUNCTION txtable.timestamp_as_of(internal) RETURNS tsm_handler
	AS 'MODULE_PATHNAME', 'txtable_time_travel_method' LANGUAGE C PARALLEL SAFE;
CREATE FUNCTION txtable.version_between(internal) RETURNS tsm_handler
	AS 'MODULE_PATHNAME', 'txtable_time_travel_method' LANGUAGE C PARALLEL SAFE;
CREATE FUNCTION txtable.timestamp_between(internal) RETURNS tsm_handler
	AS 'MODULE_PATHNAME', 'txtable_time_travel_method' LANGUAGE C PARALLEL SAFE;

CREATE FUNCTION txtable.changes(relation anyelement, after bigint, upto bigint)
	RETURNS TABLE (version bigint, committed_at timestamptz, operation text,
				   old_row anyelement, new_row anyelement)
	AS 'MODULE_PATHNAME', 'txtable_changes' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION txtable.changes
	IS 'what each version in a range did to each key';

CREATE FUNCTION txtable.restore(relation regclass, version bigint)
	RETURNS bigint
	AS 'MODULE_PATHNAME', 'txtable_restore' LANGUAGE C;
COMMENT ON FUNCTION txtable.restore
	IS 'writes back the rows of an earlier version; returns how many differed';

CREATE FUNCTION txtable.create_tag(relation regclass, name text)
	RETURNS bigint
	AS 'MODULE_PATHNAME', 'txtable_create_tag' LANGUAGE C;
COMMENT ON FUNCTION txtable.create_tag(regclass, text)
	IS 'keeps the latest version readable past the retention';

CREATE FUNCTION txtable.create_tag(relation regclass, name text, version bigint)
	RETURNS bigint
	AS 'MODULE_PATHNAME', 'txtable_create_tag' LANGUAGE C;
COMMENT ON FUNCTION txtable.create_tag(regclass, text, bigint)
	IS 'keeps a version readable past the retention';

CREATE FUNCTION txtable.drop_tag(relation regclass, name text)
	RETURNS void
	AS 'MODULE_PATHNAME', 'txtable_drop_tag' LANGUAGE C;
COMMENT ON FUNCTION txtable.drop_tag
	IS 'removes a tag';

CREATE FUNCTION txtable.tag_version(relation regclass, name text)
	RETURNS bigint
	AS 'MODULE_PATHNAME', 'txtable_tag_version' LANGUAGE C STRICT STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION txtable.tag_version
	IS 'the version that a tag keeps';

CREATE FUNCTION txtable.tags(relation regclass)
	RETURNS TABLE (name text, version bigint, committed_at timestamptz)
	AS 'MODULE_PATHNAME', 'txtable_tags' LANGUAGE C STRICT STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION txtable.tags
	IS 'the tags of a table';

-- Files

CREATE FUNCTION txtable.chunks(regclass)
	RETURNS TABLE (path text, row_group integer, attnum smallint, attname name, encoding text,
		compressed boolean, "rows" integer, "nulls" integer, file_offset bigint, bytes integer,
		filter_bytes integer, min text, max text, exact boolean, sum numeric)
	AS 'MODULE_PATHNAME', 'txtable_chunks' LANGUAGE C STRICT;
COMMENT ON FUNCTION txtable.chunks IS 'encoding, size and statistics of each chunk of the current files';
