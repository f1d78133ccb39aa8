-- Reads of a transaction's own writes: long chains on one key, large buffers, and parallel workers.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on
SET jit = off;

-- A chain of partial records is not folded anew for each read, and rollbacks cut it back.
CALL create_both('t', 'k int PRIMARY KEY, a int, b text, c int', 'buckets = 2');
CALL on_both($$INSERT INTO t SELECT k, k, 'b' || k, 0 FROM generate_series(1, 30000) k$$);
CREATE PROCEDURE twin.chains(rounds int) LANGUAGE plpgsql AS $$
BEGIN
	FOR round IN 1 .. rounds LOOP
		BEGIN
			FOR i IN 1 .. one_of('1', '1', '40')::int LOOP
				CALL on_both(format(one_of('INSERT INTO t (k, a) VALUES (%s, %s) /*upsert a*/',
					'INSERT INTO t (k, b) VALUES (%s, %s) /*upsert b*/'), one_of('1', '1', '0'), pick(1000)));
			END LOOP;
			CALL on_both(format('SELECT %s FROM t WHERE k IN (0, 1)', one_of('*', 'a', 'b, c')));
			IF pick(30) = 0 THEN
				CALL on_both(one_of('UPDATE t SET c = c + 1 WHERE k = 1', 'DELETE FROM t WHERE k = 0'));
			END IF;
			PERFORM 1 / pick(4);
		EXCEPTION WHEN division_by_zero THEN
		END;
	END LOOP;
END $$;
SELECT FROM setseed(0.5);
CALL chains(80);
BEGIN;
SET LOCAL txtable.write_buffer = '64kB';
CALL chains(80);
COMMIT;

-- A cursor does not get what a later statement has folded.
BEGIN;
INSERT INTO t (k, a) SELECT 2, a FROM generate_series(1, 50) a;
DECLARE early CURSOR FOR SELECT a FROM t WHERE k = 2;
INSERT INTO t (k, a) SELECT 2, a FROM generate_series(51, 100) a;
SELECT a FROM t WHERE k = 2;
FETCH early;
ROLLBACK;

-- What was folded with a column that is rolled back does not serve for the next in its place.
BEGIN;
INSERT INTO t (k, a) SELECT 2, a FROM generate_series(1, 50) a;
UPDATE heap.t SET a = 50 WHERE k = 2;
SAVEPOINT before;
CALL on_both('ALTER TABLE t ADD extra int DEFAULT 1');
SELECT same('SELECT * FROM t WHERE k = 2');
ROLLBACK TO before;
CALL on_both($$ALTER TABLE t ADD extra text DEFAULT 'x'$$);
SELECT same('SELECT * FROM t WHERE k = 2');
ROLLBACK;

-- Workers see the buffer and the spilled files, of every table, and nothing that was rolled back.
CALL create_both('other', 'k int PRIMARY KEY');
CREATE FUNCTION twin.count_other(int) RETURNS bigint LANGUAGE plpgsql STABLE PARALLEL SAFE
	AS $$ BEGIN RETURN (SELECT count(*) FROM other); END $$;
CALL use_workers(true);
SET parallel_leader_participation = off;
CREATE FUNCTION twin.in_workers(query text) RETURNS text LANGUAGE sql AS $$
	SELECT twin.same(query) || ', workers: ' || (twin.measured(query, 'Workers Launched') > 0)
$$;
\set total 'SELECT in_workers(''SELECT count(*), sum(a), max(b) FROM t'')'
BEGIN;
CALL add_layer('t', 'own');
:total;
SAVEPOINT before;
CALL add_layer('t', 'spilled');
:total;
CALL on_both('INSERT INTO other VALUES (1), (2)');
SELECT in_workers('SELECT sum(count_other(k)) FROM t WHERE k % 5000 = 0');
ROLLBACK TO before;
:total;
-- This buffer is too large to copy.
CALL on_both($$INSERT INTO t SELECT k, 1, repeat('x', 200) FROM generate_series(20000, 50000) k /*upsert a, b*/$$);
:total;
COMMIT;
:total;

-- The writes to a dropped table are not exported or sorted, since its types may have gone with it.
CREATE TYPE twin.mood AS ENUM ('sad', 'glad');
CALL create_both('doomed', 'm twin.mood, k int, b text, PRIMARY KEY (m, k)');
BEGIN;
CALL on_both($$INSERT INTO doomed SELECT 'sad', k, repeat('x', 200) FROM generate_series(1, 25000) k$$);
SAVEPOINT before;
CALL on_both('DROP TABLE doomed');
DROP TYPE twin.mood;
:total;
SET LOCAL txtable.write_buffer = '64kB';
CALL on_both('INSERT INTO t (k, a) VALUES (1, 1) /*upsert a*/');
ROLLBACK TO before;
SELECT in_workers('SELECT count(*), sum(k) FROM doomed');
COMMIT;
SELECT same('TABLE doomed');

-- A column's type may go too, and come back after the column has been spilled without it.
CREATE DOMAIN twin.weight AS float8;
CREATE DOMAIN twin.price AS numeric;
CALL on_both('ALTER TABLE doomed ADD w twin.weight, ADD p twin.price');
BEGIN;
CALL on_both($$INSERT INTO doomed SELECT 'glad', k, repeat('x', 200), -k, k * 0.5 FROM generate_series(1, 25000) k$$);
SAVEPOINT before;
CALL on_both('ALTER TABLE doomed DROP w, DROP p');
DROP DOMAIN twin.weight, twin.price;
:total;
ROLLBACK TO before;
COMMIT;
SELECT same('TABLE doomed'), same('SELECT min(w), sum(p) FROM doomed WHERE w < -100 AND p < 9000');
CALL use_workers(false);

-- A large buffer that is scanned again and again becomes files.
BEGIN;
CALL on_both('INSERT INTO other SELECT generate_series(1, 10000)');
SELECT measured('SELECT sum(k) FROM other WHERE k % ' || i || ' = 0', 'Files Read') FROM generate_series(1, 6) i;
SELECT same('TABLE other');
COMMIT;
SELECT same('TABLE other'), (SELECT count(*) FROM txtable.verify('other'));
CALL drop_twins();
