-- The temporary files of joins, aggregates and sorts are counted, limited and removed as the server's own are.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
\pset tuples_only on
\pset format unaligned

CALL create_both('t', 'k int PRIMARY KEY, a int, s text');
CALL on_both('INSERT INTO t SELECT k, k * 7919 % 40009, repeat(md5(k::text), 5) FROM generate_series(1, 40000) k');
SELECT FROM txtable.compact('tx.t');
CALL on_both('ANALYZE t');

CREATE TEMP TABLE queries (query) AS VALUES
	('SELECT s, count(*) FROM t GROUP BY s HAVING sum(a) % 100 = 0'),
	('SELECT count(*), sum(x.a) FROM t x JOIN t y ON x.s = y.s'),
	('SELECT sum(r * length(s)) FROM (SELECT s, rank() OVER (PARTITION BY a % 100 ORDER BY a) r FROM t) w');
CREATE TEMP VIEW runs AS
SELECT query, same_via(query) AS how, bool_or((node->'Temp Written Blocks')::int > 0) AS wrote,
	bool_or((node->'Temp Read Blocks')::int > 0) AS read
FROM queries, plan_nodes(query, 'ANALYZE, BUFFERS') node GROUP BY query ORDER BY query COLLATE "C";
SET enable_mergejoin = off;

-- In one process, only past work_mem.
SET work_mem = '64MB';
SELECT how, wrote, read FROM runs;
SET work_mem = '1MB';
SELECT how, wrote, read FROM runs;

-- Processes exchange rows through files, unless those are limited.
SET work_mem = '64MB';
CALL use_workers(true);
SELECT how, wrote, read FROM runs WHERE query ~ 'rank';
SET temp_file_limit = 0;
SELECT how, wrote, read FROM runs WHERE query ~ 'rank';

-- The limit stops a query that has to spill, which leaves no file behind.
SET work_mem = '256kB';
SET temp_file_limit = '200kB';
SELECT answer('tx', query) FROM queries;
CALL use_workers(false);
SELECT answer('tx', query) FROM queries;
RESET temp_file_limit;
SELECT count(*) FROM pg_ls_tmpdir();

CALL drop_twins();
