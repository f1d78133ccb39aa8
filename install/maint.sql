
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
