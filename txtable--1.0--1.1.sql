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

-- Changes out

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
