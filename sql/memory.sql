-- What a backend keeps between statements stays within txtable.read_cache.
\set VERBOSITY terse
SHOW txtable.read_cache;
SET txtable.read_cache = '2MB';
SET txtable.tail_limit = '16MB';
SET max_parallel_workers_per_gather = 0;

-- The slack is for the empty contexts and the hash tables, which are not counted.
CREATE VIEW kept AS
SELECT sum(total_bytes) <= pg_size_bytes(current_setting('txtable.read_cache')) + 128 * 1024 AS within_budget
FROM pg_backend_memory_contexts WHERE name LIKE 'txtable%';

CREATE FUNCTION for_tables(command text, n int DEFAULT 30) RETURNS SETOF text LANGUAGE sql
AS $$ SELECT format(command, 'part_' || i, i) FROM generate_series(1, n) i $$;

CREATE TABLE twin AS SELECT k, repeat(md5(k::text), 4) AS v FROM generate_series(1, 1500) k;
CREATE PROCEDURE compare(name regclass) LANGUAGE plpgsql AS $$
DECLARE wrong bigint;
BEGIN
    EXECUTE format('SELECT count(*) FROM (SELECT * FROM %s ORDER BY k) t FULL JOIN twin USING (k)
                    WHERE t.v IS DISTINCT FROM twin.v', name) INTO wrong;
    ASSERT wrong = 0;
END $$;

\set ECHO none
SELECT for_tables('CREATE TABLE %I (k int PRIMARY KEY, v text) USING txtable WITH (auto_maintenance = off, autovacuum_enabled = off)') \gexec
SELECT for_tables('INSERT INTO %I TABLE twin') \gexec

\echo Tails, each read in a transaction of its own
SELECT for_tables('CALL compare(%L)') \gexec
TABLE kept;

\echo Between the statements of one transaction, under a cursor whose table is evicted
BEGIN ISOLATION LEVEL REPEATABLE READ;
DECLARE c CURSOR FOR SELECT k FROM part_1 ORDER BY k;
FETCH 2 FROM c;
UPDATE part_2 SET v = v WHERE k = 7;
SELECT for_tables('CALL compare(%L)') \gexec
MOVE 1496 IN c;
FETCH ALL FROM c;
CLOSE c;
UPDATE part_2 SET v = v WHERE k = 7 RETURNING k;
TABLE kept;

\echo After one statement that read them all, and after one that failed
SELECT 'SELECT count(*) FROM (' || string_agg(t, ' UNION ALL ') || ') s' FROM for_tables('TABLE %I') t \gexec
TABLE kept;
SAVEPOINT s;
SELECT 'SELECT 1 / (count(*) - 45000) FROM (' || string_agg(t, ' UNION ALL ') || ') s' FROM for_tables('TABLE %I') t \gexec
ROLLBACK TO s;
TABLE kept;
COMMIT;

\echo Between the statements of a procedure
DO $$
BEGIN
    FOR i IN 1 .. 30 LOOP
        CALL compare(('part_' || i)::regclass);
        ASSERT (TABLE kept);
    END LOOP;
END $$;

\echo Chunks and footers share the budget with tails
SELECT for_tables('DO $$ BEGIN PERFORM txtable.flush(%L); END $$', 20) \gexec
SELECT for_tables('DO $$ BEGIN FOR i IN 1 .. 3 LOOP PERFORM v FROM %I WHERE k = i; END LOOP; END $$') \gexec
TABLE kept;

\echo So does the last row written
BEGIN;
CREATE TABLE toasted AS SELECT 1 AS k, repeat('x', 8000000) AS v;
INSERT INTO part_1 TABLE toasted;
ROLLBACK;
TABLE kept;

\echo A lower setting takes effect at once, and schemas go too
SET txtable.read_cache = '16kB';
TABLE kept;
SELECT count(*) < 5 AS few_schemas FROM pg_backend_memory_contexts WHERE name = 'txtable schema';

\echo A tail larger than the budget is not replayed for each statement
SET txtable.read_cache = '128kB';
CALL compare('part_30');
BEGIN;
SELECT pg_stat_get_xact_blocks_fetched('part_30'::regclass) AS before \gset
SELECT for_tables('DO $$ BEGIN PERFORM FROM part_30 WHERE k = %2$s; PERFORM FROM part_1 WHERE k = 1; END $$', 10) \gexec
SELECT pg_stat_get_xact_blocks_fetched('part_30'::regclass) - :before < 10 * pg_relation_size('part_30') / 8192 / 2 AS replayed_once;
COMMIT;

\echo A statement that a merge runs evicts nothing from under it
SET txtable.read_cache = 0;
CREATE FUNCTION reads_others(int) RETURNS bool LANGUAGE plpgsql
AS $$ BEGIN PERFORM FROM part_29 WHERE k = 1; PERFORM FROM part_30 WHERE k = 1; RETURN true; END $$;
CREATE DOMAIN counted AS int CHECK (reads_others(VALUE));
ALTER FUNCTION reads_others SET search_path FROM CURRENT;
CREATE TABLE sums (k int PRIMARY KEY, n counted) USING txtable WITH (merge_engine = 'aggregation', aggregates = 'n=sum');
INSERT INTO sums SELECT g % 3, g FROM generate_series(1, 12) g;
INSERT INTO sums SELECT g % 3, g FROM generate_series(1, 12) g;
SELECT * FROM sums ORDER BY k;

\echo changes() holds few row groups, though a version has records in each
CREATE TABLE spread (k int PRIMARY KEY) USING txtable WITH (buckets = 1, auto_maintenance = off, autovacuum_enabled = off);
SET txtable.tail_limit = 0;
INSERT INTO spread SELECT generate_series(1, 65536);
INSERT INTO spread SELECT generate_series(1, 65536, 512);
INSERT INTO spread SELECT generate_series(1, 65536);
SELECT FROM txtable.cluster('spread');
BEGIN;
DECLARE thin NO SCROLL CURSOR FOR SELECT (old_row).k FROM txtable.changes(NULL::spread, 1, 2);
MOVE 49 thin;
SELECT (SELECT count(*) FROM txtable.files('spread') WHERE current) AS files, count(*) BETWEEN 1 AND 12 AS few
FROM pg_backend_memory_contexts WHERE name = 'txtable batch';
FETCH thin;
MOVE ALL thin;
\echo :ROW_COUNT
COMMIT;
DROP TABLE spread;

SELECT for_tables('DROP TABLE %I') \gexec
DROP TABLE twin, sums;
DROP DOMAIN counted;
DROP VIEW kept;
DROP ROUTINE for_tables, compare, reads_others;
