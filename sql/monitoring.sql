-- What EXPLAIN (BUFFERS), the statistics views and txtable.buckets show.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
CALL create_both('t', 'k int PRIMARY KEY, a int, b int, c int, note text');
CALL on_both($$INSERT INTO t SELECT k, hashint4(k), hashint4(-k), k % 7, md5(k::text) FROM generate_series(1, 40000) k$$);
CALL on_both('CREATE UNIQUE INDEX t_a ON t (a, k)');
CALL on_both('CREATE INDEX t_b ON t USING hash (b)');
CALL on_both('CREATE INDEX t_c ON t USING hash (c)');
VACUUM (FULL, ANALYZE) tx.t, heap.t;

---- Bytes Read.  The sizes of the chunks say what it should be.
CREATE FUNCTION twin.bytes_read(query text) RETURNS bigint[] LANGUAGE sql AS $$
	SELECT array_agg((s->'Bytes Read')::bigint ORDER BY s->>'Alias') FROM scans(query, 'ANALYZE, BUFFERS') s
$$;
CREATE FUNCTION twin.stored(VARIADIC columns name[]) RETURNS bigint LANGUAGE sql AS $$
	SELECT sum(bytes) FROM txtable.chunks('t') WHERE attname = ANY (columns)
$$;
SELECT bytes_read('SELECT a FROM t') = ARRAY[stored('a')] AS one_column,
	bytes_read('SELECT a FROM t') = ARRAY[stored('a')] AS again,
	bytes_read('SELECT sum(a::bigint # b) FROM t') = ARRAY[stored('a', 'b')] AS read_by_the_parent,
	bytes_read('SELECT count(*) FROM t') AS from_footers,
	bytes_read('SELECT x.a FROM t x UNION ALL SELECT y.b FROM t y') = ARRAY[stored('a'), stored('b')] AS each_its_own,
	bytes_read('SELECT a FROM txtable.timestamp_as_of(NULL::t, now())') = ARRAY[stored('a')] AS of_the_past;

-- Workers' bytes count, whether they share a scan or each run all of it.
CALL use_workers(true);
SELECT runs_in_parallel('SELECT sum(a::bigint # b) FROM t', 'Aggregate'),
	bytes_read('SELECT sum(a::bigint # b) FROM t') = ARRAY[stored('a', 'b')] AS shared;
SET parallel_leader_participation = off;
SELECT bytes_read('SELECT sum(a::bigint # b) FROM t') = ARRAY[stored('a', 'b')] AS workers_alone;
RESET parallel_leader_participation;
SET parallel_setup_cost = 1e9;
SELECT set_config(name, 'on', false) FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query');
SELECT count(*) FILTER (WHERE n->>'Single Copy' = 'true') AS in_one_worker, max((n->'Bytes Read')::bigint) = stored('a') AS whole
FROM plan_nodes('SELECT a FROM t', 'ANALYZE, BUFFERS') n;
SELECT set_config(name, 'off', false) FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query');
CALL use_workers(false);

-- A lookup reads a row group's worth, and an index scan adds the index's.
SELECT how(q), (bytes_read(q))[1] BETWEEN stored('a') / 40 AND stored('k', 'a', 'b', 'c', 'note') / 4 AS little
FROM unnest(ARRAY['SELECT * FROM t WHERE k = 5', 'SELECT * FROM t WHERE a = hashint4(5)']) q;
SELECT bool_or(s->'Bytes From Cache' = s->'Bytes Read') AS soon_cached
FROM generate_series(1, 5) n, scans('SELECT * FROM t WHERE k = 5 -- ' || n, 'ANALYZE, BUFFERS') s;
SELECT s ? 'Bytes Read' AS shown_without_buffers FROM scans('SELECT a FROM t', 'ANALYZE, BUFFERS OFF') s;

---- The statistics views, beside heap's.
CREATE VIEW twin.counters AS
	SELECT schemaname, seq_scan, seq_tup_read, idx_scan, idx_tup_fetch,
		(SELECT string_agg(indexrelname || '=' || i.idx_scan, ' ' ORDER BY indexrelname)
		FROM pg_stat_user_indexes i WHERE i.relid = s.relid AND i.idx_scan > 0) AS indexes
	FROM pg_stat_user_tables s WHERE relname = 't' AND schemaname IN ('tx', 'heap') ORDER BY 1;
CREATE PROCEDURE twin.reset_counters() LANGUAGE sql AS $$
	SELECT pg_stat_reset_single_table_counters(oid) FROM pg_class WHERE relnamespace IN ('tx'::regnamespace, 'heap'::regnamespace)
$$;
\set flush 'SELECT FROM pg_stat_force_next_flush() \\gset'
\set counted ':flush \\\\ TABLE counters; CALL reset_counters();'
:flush
CALL reset_counters();
CALL on_both('SELECT count(*), sum(c) FROM t');
CALL on_both('SELECT k, sum(a) FROM t GROUP BY k');
:counted
CALL on_both('SELECT * FROM t WHERE k = 5');
CALL on_both('SELECT * FROM t WHERE k BETWEEN 20001 AND 20100');
CALL on_both('SELECT * FROM t WHERE a = hashint4(5)');
:counted
CALL on_both('INSERT INTO t VALUES (5) ON CONFLICT (k) DO NOTHING');
CALL on_both('INSERT INTO t VALUES (5, hashint4(5)) ON CONFLICT (a, k) DO NOTHING');
:counted

-- A scan that asks an index's Bloom filters counts as its use.
CALL on_both('SELECT * FROM t WHERE b = hashint4(-5) AND c >= 0');
:counted

-- Reading bucket by bucket is one scan of each side.
SET work_mem = '256kB';
SET enable_mergejoin = off;
SET enable_nestloop = off;
SELECT fast_paths(q), answer('tx', q) ~ '^40000' AS all_rows FROM unnest(ARRAY['SELECT x.note, y.note FROM t x LEFT JOIN t y USING (k)']) q;
RESET work_mem;
RESET enable_mergejoin;
RESET enable_nestloop;
:counted

-- Files count as blocks, beside the few pages of the relation itself.
CREATE VIEW twin.blocks AS SELECT (heap_blks_read + heap_blks_hit) * 8192 AS of_table, (idx_blks_read + idx_blks_hit) * 8192 AS of_indexes
	FROM pg_statio_user_tables WHERE relid = 'tx.t'::regclass;
SELECT count(note) FILTER (WHERE note > a::text) > 0 FROM t;
:flush
SELECT of_table - stored('a', 'note') BETWEEN 0 AND 300000 FROM blocks;
CALL reset_counters();
COPY t TO '/dev/null';
:flush
SELECT of_table - stored('k', 'a', 'b', 'c', 'note') BETWEEN 0 AND 300000 FROM blocks;
CALL reset_counters();
SELECT how('SELECT a FROM t WHERE a > 0 ORDER BY a LIMIT 15000'), count(*) FROM (SELECT a FROM t WHERE a > 0 ORDER BY a LIMIT 15000) s;
:flush
SELECT of_indexes > 30000 AS index_blocks FROM blocks;

---- Buckets
SELECT count(*), sum(base_rows) AS base_rows, sum(delta_rows) AS delta_rows, max(abs(skew - 1)) < 0.05 AS even, count(advice) AS advised,
	sum(bytes) = (SELECT current_bytes FROM txtable.tables WHERE relid = 't'::regclass) AS all_bytes
FROM txtable.buckets WHERE relid = 't'::regclass;

CREATE TABLE tx.skewed (tenant int, k int, PRIMARY KEY (tenant, k)) USING txtable WITH (bucket_key = tenant, auto_maintenance = off);
SELECT bucket, files, skew, advice FROM txtable.buckets WHERE tablename = 'skewed';
INSERT INTO skewed SELECT CASE WHEN k % 4 > 0 THEN 0 ELSE k END, k FROM generate_series(1, 20000) k;
SELECT FROM txtable.flush('skewed');
SELECT bucket, base_rows + delta_rows AS rows, skew, advice FROM txtable.buckets WHERE tablename = 'skewed';
ALTER TABLE skewed RESET (bucket_key), SET (buckets = 16);
SELECT FROM txtable.flush('skewed');
SELECT count(*), max(skew) < 1.1 AS even, advice FROM txtable.buckets WHERE tablename = 'skewed' GROUP BY advice;

-- It shows the tables that txtable.tables shows.
CREATE ROLE regress_watcher;
GRANT SELECT ON skewed TO regress_watcher;
SET ROLE regress_watcher;
SELECT DISTINCT tablename FROM txtable.buckets WHERE schemaname = 'tx';
SELECT count(*) FROM unnest(ARRAY['tx.t', 'heap.t', 'tx.t_a', '0']::regclass[]) r, txtable.bucket_status(r);
RESET ROLE;
CALL drop_twins();
DROP ROLE regress_watcher;
