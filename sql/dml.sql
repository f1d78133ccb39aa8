-- UPDATE, DELETE, MERGE and ON CONFLICT do what they do on heap.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all

CALL play($$
CREATE TABLE t (k int PRIMARY KEY, a int, b text);
INSERT INTO t SELECT g, g % 10, 'b' || g FROM generate_series(1, 5000) g;
UPDATE t SET a = a + 1;
UPDATE t SET b = NULL WHERE a = 3;
DELETE FROM t WHERE k % 3 = 0;
UPDATE t SET k = k, a = -a WHERE k < 3 RETURNING *;
DELETE FROM t WHERE k IN (2, 3, 4) RETURNING *;
UPDATE t SET a = (SELECT max(a) FROM t o WHERE o.k < t.k) + 1 WHERE k < 20;
SELECT count(*), count(b), sum(a) FROM t;
DELETE FROM t;
$$);

-- Keys change.
CALL play($$
CREATE TABLE t (k int PRIMARY KEY, a int);
INSERT INTO t VALUES (1, 1), (2, 2), (3, 3);
UPDATE t SET k = 2 WHERE k = 1;
UPDATE t SET k = 9;
UPDATE t SET k = NULL WHERE k = 1;
UPDATE t SET k = k + 10 RETURNING *;
UPDATE t SET k = 1 WHERE k = 13;
INSERT INTO t (k) VALUES (13);
TABLE t;
$$);

-- One statement reaches a row twice.
CALL play($$
CREATE TABLE t (k int PRIMARY KEY, a int);
INSERT INTO t VALUES (1, 1), (2, 2), (3, 3), (4, 4);
UPDATE t SET a = a + 10 FROM generate_series(1, 3) WHERE k < 3;
UPDATE t SET k = k + 100 FROM generate_series(1, 3) WHERE k = 4;
DELETE FROM t USING generate_series(1, 3) WHERE k = 3;
WITH u AS (UPDATE t SET a = 0 WHERE k = 1 RETURNING k) DELETE FROM t WHERE k IN (TABLE u) RETURNING k;
WITH d AS (DELETE FROM t WHERE k = 2 RETURNING *) INSERT INTO t SELECT k, a * 2 FROM d RETURNING *;
WITH u AS (UPDATE t SET a = a + 1 RETURNING *) SELECT t.a, u.a FROM t JOIN u USING (k);
INSERT INTO t SELECT k + 1000, a FROM t;
MERGE INTO t USING (VALUES (1), (1)) s (id) ON k = id WHEN MATCHED THEN UPDATE SET a = 0;
INSERT INTO t VALUES (7, 1), (7, 2) ON CONFLICT (k) DO UPDATE SET a = t.a + 1;
INSERT INTO t VALUES (1, 1), (1, 2) ON CONFLICT (k) DO UPDATE SET a = t.a + 1;
TABLE t;
$$);

-- A function that the statement calls changes the row first.
CALL play($$
CREATE TABLE t (k int PRIMARY KEY, a int);
CREATE FUNCTION bump() RETURNS int LANGUAGE sql AS 'UPDATE t SET a = a + 1 WHERE k = 1; SELECT 0';
INSERT INTO t VALUES (1, 1);
UPDATE t SET a = bump() + 100;
DELETE FROM t WHERE bump() > 0;
SELECT a, bump() FROM t, generate_series(1, 2);
TABLE t;
$$);

CALL play($$
CREATE TABLE t (k int PRIMARY KEY, a int, b text DEFAULT 'd');
INSERT INTO t VALUES (1, 1, 'x'), (2, 2, 'y');
INSERT INTO t VALUES (1, 5), (3, 5), (3, 6) ON CONFLICT DO NOTHING RETURNING *;
INSERT INTO t VALUES (1, 5), (4, 5) ON CONFLICT (k) DO UPDATE SET a = t.a + EXCLUDED.a RETURNING *;
INSERT INTO t VALUES (1, 3), (2, 3) ON CONFLICT (k) DO UPDATE SET a = EXCLUDED.a WHERE t.a < EXCLUDED.a;
INSERT INTO t VALUES (1, 7, 'unset'), (5, 7, 'set') ON CONFLICT (k) DO UPDATE SET a = EXCLUDED.a;
INSERT INTO t (k) VALUES (2) ON CONFLICT ON CONSTRAINT t_pkey DO UPDATE SET b = EXCLUDED.b;
INSERT INTO t VALUES (3, 8) ON CONFLICT (k) DO UPDATE SET k = EXCLUDED.a;
INSERT INTO t VALUES (4, 1) ON CONFLICT (k) DO UPDATE SET k = EXCLUDED.a;
INSERT INTO t VALUES (4, 9) ON CONFLICT (k) DO UPDATE SET a = EXCLUDED.k;
TABLE t;
$$);

CALL play($$
CREATE TABLE t (k int PRIMARY KEY, a int, b text DEFAULT 'd');
CREATE TABLE s (k int PRIMARY KEY, n int);
INSERT INTO t VALUES (1, 1, 'x'), (2, 2, 'y'), (3, 3, 'z');
INSERT INTO s VALUES (1, 10), (2, NULL), (4, 40), (5, NULL);
MERGE INTO t USING s ON s.k = t.k
	WHEN MATCHED AND n IS NULL THEN DELETE
	WHEN MATCHED THEN UPDATE SET k = s.k, a = a + n
	WHEN NOT MATCHED AND n IS NULL THEN DO NOTHING
	WHEN NOT MATCHED THEN INSERT (k, a) VALUES (s.k, n);
MERGE INTO t USING s ON false WHEN NOT MATCHED THEN INSERT (k) VALUES (s.k);
MERGE INTO t USING (VALUES (7), (7)) v (id) ON k = id WHEN NOT MATCHED THEN INSERT (k) VALUES (id);
TABLE t;
$$);

-- With no key, equal rows stay apart.
CALL play($$
CREATE TABLE t (a int, b json);
INSERT INTO t VALUES (1, '1'), (1, '1'), (NULL, NULL), (2, '2'), (2, '2');
INSERT INTO t SELECT * FROM t WHERE a = 1;
UPDATE t SET a = a + 10 WHERE a = 2;
DELETE FROM t WHERE ctid = (SELECT ctid FROM t WHERE a = 1 LIMIT 1);
DELETE FROM t x USING t y WHERE x.a = 12 AND y.a = 12 AND x.ctid < y.ctid;
INSERT INTO t VALUES (1, '1') ON CONFLICT DO NOTHING;
MERGE INTO t USING (VALUES (12), (13)) s (n) ON a = n WHEN MATCHED THEN UPDATE SET b = '0'
	WHEN NOT MATCHED THEN INSERT VALUES (n);
TABLE t;
CREATE TABLE empty ();
INSERT INTO empty SELECT FROM t;
DELETE FROM empty WHERE ctid IN (SELECT ctid FROM empty LIMIT 2);
$$);

-- What loaders send: one statement that deletes, updates and inserts; a swap by two renames.
CALL play($$
CREATE TABLE t (k int, a int);
CREATE INDEX ON t (k);
INSERT INTO t VALUES (1, 1), (2, 2), (3, 3);
WITH src (k, a) AS (VALUES (1, NULL), (2, 20), (4, 40)),
	d AS (DELETE FROM t USING src WHERE src.k = t.k AND src.a IS NULL),
	u AS (UPDATE t SET k = src.k, a = src.a FROM src WHERE src.k = t.k AND src.a IS NOT NULL)
	INSERT INTO t SELECT * FROM src WHERE NOT EXISTS (SELECT FROM t WHERE t.k = src.k) RETURNING *;
CREATE TABLE staged AS SELECT k, a * 2 AS a FROM t;
DELETE FROM staged WHERE k IN (SELECT k FROM t WHERE a > 30);
INSERT INTO staged SELECT * FROM t WHERE a > 30;
ALTER TABLE t RENAME TO backup;
ALTER TABLE staged RENAME TO t;
DROP TABLE backup;
TABLE t;
$$);

-- What sinks send.  Such an ON CONFLICT reads nothing, and so accepts a key twice.
CREATE TABLE t (k int PRIMARY KEY, a int, b text) USING txtable;
PREPARE put AS INSERT INTO t (k, a) VALUES ($1, $2) ON CONFLICT (k) DO UPDATE SET a = EXCLUDED.a;
PREPARE remove AS DELETE FROM t WHERE k = $1;
BEGIN;
\set ECHO none
SELECT CASE WHEN g % 7 = 0 THEN format('EXECUTE remove(%s)', g % 5)
	ELSE format('EXECUTE put(%s, %s)', g % 5, g) END FROM generate_series(1, 301) g \gexec
\set ECHO all
ALTER TABLE t ADD c int DEFAULT 0;
INSERT INTO t (k, b) SELECT * FROM unnest('{2, 2, 9}'::int[], '{x, y, z}'::text[])
	ON CONFLICT (k) DO UPDATE SET b = EXCLUDED.b;
EXECUTE put(9, 9);
PREPARE TRANSACTION 'sink';
SELECT count(*) FROM pg_prepared_xacts WHERE gid = 'sink';
COMMIT PREPARED 'sink';
SELECT * FROM t ORDER BY k;

CREATE FUNCTION write_path(statement text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
	line text;
BEGIN
	FOR line IN EXECUTE 'EXPLAIN ' || statement LOOP
		IF line ~ 'Write Path' THEN
			RETURN NEXT btrim(line);
		END IF;
	END LOOP;
END $$;
SELECT clause, write_path('INSERT INTO t (k, a) VALUES (1, 1) ' || clause) FROM (VALUES
	(''),
	('RETURNING b'),
	('ON CONFLICT DO NOTHING'),
	('ON CONFLICT (k) DO UPDATE SET a = EXCLUDED.a'),
	('ON CONFLICT (k) DO UPDATE SET k = EXCLUDED.k, a = EXCLUDED.a'),
	('ON CONFLICT (k) DO UPDATE SET a = EXCLUDED.a WHERE t.a < 5'),
	('ON CONFLICT (k) DO UPDATE SET a = t.a + 1')) v (clause);

CALL drop_twins();
