-- A transaction's own writes under savepoints, exception blocks, procedures, cursors and spills.
CREATE SCHEMA transactions;
SET search_path = transactions;
CREATE TABLE t (k int PRIMARY KEY, a int) USING txtable WITH (buckets = 2);
CREATE VIEW contents AS SELECT string_agg(k || '=' || a, ' ' ORDER BY k) AS rows FROM t;
\pset tuples_only on
\pset format unaligned

BEGIN;
INSERT INTO t VALUES (1, 1);
SAVEPOINT outer_point;
UPDATE t SET a = 2;
SAVEPOINT inner_point;
INSERT INTO t VALUES (2, 2);
RELEASE inner_point;
TABLE contents;
ROLLBACK TO outer_point;
TABLE contents;
DELETE FROM t;
INSERT INTO t VALUES (3, 3), (4, 1 / (random() * 0)::int);
ROLLBACK TO outer_point;
INSERT INTO t VALUES (5, 5);
COMMIT;
TABLE contents;

-- A transaction that rolls back, or keeps none of its writes, leaves nothing.
BEGIN;
DELETE FROM t;
ROLLBACK;
BEGIN;
SAVEPOINT s;
DELETE FROM t;
ROLLBACK TO s;
COMMIT;
SELECT rows, txtable.latest_version('t') FROM contents;

-- TRUNCATE takes earlier writes with it, and gives them back if it is rolled back.
BEGIN;
INSERT INTO t VALUES (6, 6);
SAVEPOINT s;
TRUNCATE t;
INSERT INTO t VALUES (7, 7);
TABLE contents;
ROLLBACK TO s;
TABLE contents;
TRUNCATE t;
INSERT INTO t VALUES (1, 1);
TRUNCATE t;
INSERT INTO t VALUES (2, 2);
COMMIT;
TABLE contents;

CREATE PROCEDURE load() LANGUAGE plpgsql AS $$
DECLARE
	source record;
BEGIN
	FOR i IN 1 .. 6 LOOP
		BEGIN
			INSERT INTO t VALUES (i, i);
			PERFORM 1 / (i % 3);
		EXCEPTION WHEN division_by_zero THEN
			UPDATE t SET a = a + 100 WHERE k = i - 1;
		END;
	END LOOP;
	COMMIT;
	FOR source IN SELECT * FROM t LOOP
		UPDATE t SET a = -source.a WHERE k = source.k;
		IF source.k % 2 = 0 THEN COMMIT; ELSE ROLLBACK; END IF;
	END LOOP;
END $$;
CALL load();
TABLE contents;

-- A cursor sees the writes made before it, and none made after.
BEGIN;
INSERT INTO t VALUES (3, 3);
DECLARE ordered SCROLL CURSOR WITH HOLD FOR SELECT * FROM t ORDER BY k;
DECLARE unstarted CURSOR FOR SELECT count(*), sum(a) FROM t;
FETCH 3 FROM ordered;
DELETE FROM t WHERE k IN (2, 4);
INSERT INTO t VALUES (3, 33), (9, 9);
FETCH PRIOR FROM ordered;
FETCH unstarted;
COMMIT;
FETCH ALL FROM ordered;
CLOSE ordered;

BEGIN;
DECLARE locking CURSOR FOR SELECT * FROM t WHERE k = 3 FOR UPDATE;
FETCH locking;
UPDATE t SET a = a + 1 WHERE CURRENT OF locking;
UPDATE t SET a = a + 1 WHERE CURRENT OF locking RETURNING *;
DECLARE plain CURSOR FOR SELECT * FROM t WHERE a = 9;
FETCH plain;
DELETE FROM t WHERE CURRENT OF plain RETURNING *;
COMMIT;
TABLE contents;

-- Scrolling through an unordered scan, across batches and kinds of storage.
TRUNCATE t;
INSERT INTO t SELECT g, g FROM generate_series(1, 9000) g;
SELECT FROM txtable.compact('t');
UPDATE t SET a = -a WHERE k % 5 = 0;
CREATE FUNCTION scrolls_both_ways() RETURNS bool LANGUAGE plpgsql AS $$
DECLARE
	c SCROLL CURSOR FOR SELECT a FROM t;
	seen int[];
	value int;
BEGIN
	OPEN c;
	LOOP
		FETCH c INTO value;
		EXIT WHEN NOT FOUND;
		seen := seen || value;
	END LOOP;
	FOR i IN REVERSE cardinality(seen) .. 1 LOOP
		FETCH PRIOR FROM c INTO value;
		ASSERT value = seen[i];
	END LOOP;
	FOREACH value IN ARRAY ARRAY[5000, 4999, 2049, 8000, 1] LOOP
		DECLARE
			found_there int;
		BEGIN
			FETCH ABSOLUTE value FROM c INTO found_there;
			ASSERT found_there = seen[value];
		END;
	END LOOP;
	CLOSE c;
	RETURN cardinality(seen) = 8000 + 142;
END $$;
BEGIN;
DELETE FROM t WHERE k > 8000 AND k % 7 <> 0;
DELETE FROM t WHERE k = 8001;
SELECT scrolls_both_ways();
SET LOCAL txtable.enable_custom_scan = off;
SELECT scrolls_both_ways();
ROLLBACK;

-- Spills keep the order of writes, and respect savepoints and cursors.
TRUNCATE t;
SET txtable.write_buffer = '256kB';
CREATE VIEW totals AS SELECT count(*), sum(a), (SELECT a FROM t WHERE k = 0) FROM t;
BEGIN;
INSERT INTO t VALUES (0, 1);
DELETE FROM t WHERE k = 0;
INSERT INTO t SELECT g, 1 FROM generate_series(1, 10000) g;
INSERT INTO t VALUES (0, 2);
DECLARE early CURSOR FOR TABLE totals;
DECLARE midway CURSOR FOR SELECT a FROM t WHERE k > 0;
FETCH midway;
SAVEPOINT s;
INSERT INTO t SELECT g % 10001, g FROM generate_series(1, 30003) g;
DELETE FROM t WHERE k > 5000;
TABLE totals;
ROLLBACK TO s;
TABLE totals;
UPDATE t SET a = a + 1;
UPDATE t SET k = k + 20000 WHERE k % 2 = 1;
FETCH early;
MOVE 9998 IN midway;
FETCH ALL FROM midway;
COMMIT;
TABLE totals;
SELECT FROM txtable.compact('t');
TABLE totals;
SELECT * FROM txtable.verify('t');
RESET txtable.write_buffer;

-- A cached parallel plan still sees the transaction's own writes.
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;
PREPARE total AS SELECT count(*), sum(a) FROM t;
EXECUTE total;
BEGIN;
DELETE FROM t WHERE k > 10000;
EXECUTE total;
ROLLBACK;

-- ANALYZE samples merged rows, and the key's B-tree has nothing but its first page.
ANALYZE t;
SELECT reltuples FROM pg_class WHERE oid = 't'::regclass;
SELECT n_distinct, most_common_vals FROM pg_stats WHERE schemaname = 'transactions' AND attname = 'a';
SELECT pg_relation_size('t_pkey') / current_setting('block_size')::int;

SET client_min_messages = warning;
DROP SCHEMA transactions CASCADE;
