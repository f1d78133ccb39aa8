-- INSERT and COPY as upserts.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all

CREATE TABLE t (k int PRIMARY KEY, v1 double precision, v2 text) USING txtable;
INSERT INTO t (k, v1, v2) VALUES (1, 1.0, 't1');
INSERT INTO t (k, v1, v2) VALUES (1, 1.0, 't2');
INSERT INTO t (k, v1, v2) VALUES (2, 2.0, 't2');
UPDATE t SET v1 = 4.0 WHERE k = 2;
INSERT INTO t (k, v1) VALUES (3, 3.0);
INSERT INTO t (k, v2) VALUES (3, 't3');
SELECT * FROM t ORDER BY k;
DELETE FROM t WHERE k = 2;
SELECT * FROM t ORDER BY k;

-- A key repeated in one statement: the later row wins.
INSERT INTO t (k, v1) VALUES (1, 5), (4, 1), (1, 6), (4, 2);
INSERT INTO t (k, v2) SELECT 3 + g % 2, 'row ' || g FROM generate_series(1, 5000) g;
INSERT INTO t (k, v1) VALUES (5, 1), (5, 2) RETURNING *;
COPY t (v2, k) FROM stdin;
copied	1
\N	5
first	6
second	6
\.
COPY t FROM stdin WHERE k > 5;
1	0	filtered
7	7	whole
\.
COPY (SELECT * FROM t ORDER BY k) TO stdout;

-- A bad row fails the COPY, and leaves no rows and no files, even after a spill.
CREATE TABLE loaded (k int PRIMARY KEY, a int CHECK (a < 20000)) USING txtable
	WITH (auto_maintenance = off);
SET txtable.tail_limit = 0;
INSERT INTO loaded VALUES (0, 0);
RESET txtable.tail_limit;
SET txtable.write_buffer = '256kB';
\set VERBOSITY sqlstate
\copy loaded FROM PROGRAM 'seq 20000 | sed "s/.*/&,&/"' (FORMAT csv)
\copy loaded (k) FROM PROGRAM 'seq 20000; echo oops'
\copy loaded (a) FROM PROGRAM 'echo 1'
\set VERBOSITY default
RESET txtable.write_buffer;
COPY loaded TO stdout;
SELECT count(*) AS files_on_disk
FROM txtable.files('loaded'), pg_ls_dir(regexp_replace(path, '/[^/]*$', ''));

-- Named columns are set, NULL or not; the others are kept, or get defaults in a new row.
CALL play($$
CREATE TABLE t (k int PRIMARY KEY, a int, b text DEFAULT 'd');
INSERT INTO t VALUES (1, 1, 'kept'), (3, 3, 'nulled'), (4, 4, 'old'), (5, 5, 'reset');
INSERT INTO t (k, a) VALUES (1, 2), (2, 2) /*upsert a*/;
INSERT INTO t (b, k) VALUES (NULL, 3) /*upsert b*/;
DELETE FROM t WHERE k = 4;
INSERT INTO t (k, a) VALUES (4, 6) /*upsert a*/;
INSERT INTO t (k, b) VALUES (5, DEFAULT) /*upsert b*/;
INSERT INTO t (k) VALUES (1), (6) /*upsert k*/;
INSERT INTO t VALUES (3, 33) /*upsert a*/;
TABLE t;
$$);

-- A filter sees only merged rows.
CALL play($$
CREATE TABLE t (k int PRIMARY KEY, a int, b text);
INSERT INTO t VALUES (1, 10, 'x'), (2, 10, 'x');
INSERT INTO t VALUES (1, 99, 'y') /*upsert a, b*/;
INSERT INTO t (k, b) VALUES (2, 'z') /*upsert b*/;
SELECT k FROM t WHERE a = 10;
SELECT k FROM t WHERE a = 10 AND b = 'z';
SELECT count(*) FROM t WHERE b = 'x' OR a IS NULL;
$$);

-- Columns added and dropped between writes.
CALL play($$
CREATE TABLE t (gone int, k int PRIMARY KEY, a int);
INSERT INTO t VALUES (1, 1, 1), (2, 2, 2);
INSERT INTO t (k, a) VALUES (1, 11) /*upsert a*/;
ALTER TABLE t ADD b text DEFAULT 'added', DROP gone;
INSERT INTO t (k, b) VALUES (2, 'set') /*upsert b*/;
ALTER TABLE t ADD gone int, ALTER b SET DEFAULT 'later';
INSERT INTO t (k, a) VALUES (1, 12), (2, 22), (3, 32) /*upsert a*/;
TABLE t;
$$);

-- RETURNING, generated columns and constraints see the merged row.
CALL play($$
CREATE TABLE t (k int PRIMARY KEY, a int, b int, total int GENERATED ALWAYS AS (a + b) STORED);
INSERT INTO t VALUES (1, 1, 10);
INSERT INTO t (k, a) VALUES (1, 2), (2, 2) /*upsert a*/;
INSERT INTO t (k, b) VALUES (2, 20) /*upsert b*/ RETURNING *;
TABLE t;
$$);
CALL play($$
CREATE TABLE t (k int PRIMARY KEY, low int, high int, n int NOT NULL DEFAULT 0, CHECK (low <= high));
INSERT INTO t VALUES (1, 1, 10);
INSERT INTO t (k, low) VALUES (1, 11) /*upsert low*/;
INSERT INTO t (k, low) VALUES (1, 9), (2, 99) /*upsert low*/;
INSERT INTO t (k, n) VALUES (1, NULL) /*upsert n*/;
INSERT INTO t (low) VALUES (1);
ALTER TABLE t ALTER n DROP DEFAULT;
INSERT INTO t (k, low) VALUES (1, 0) /*upsert low*/;
TABLE t;
$$);

-- Each statement's columns are its own: in CTEs, through views, and in functions that it calls.
CALL play($$
CREATE TABLE t (k int PRIMARY KEY, a int, b text);
CREATE TABLE u (b text, a int, k int PRIMARY KEY);
CREATE VIEW v AS SELECT b, k FROM t;
CREATE FUNCTION f(int) RETURNS int LANGUAGE sql
	AS 'INSERT INTO u (k, b) VALUES ($1, ''called'') /*upsert b*/; SELECT 7';
INSERT INTO t SELECT g, g, 'old' FROM generate_series(1, 3) g;
INSERT INTO u SELECT 'old', g, g FROM generate_series(1, 3) g;
INSERT INTO t (k, a) SELECT g, f(g) FROM generate_series(1, 2) g /*upsert a*/;
INSERT INTO v VALUES ('view', 3) /*upsert b*/;
WITH w AS (INSERT INTO u (k, a) VALUES (3, 0) /*upsert a*/) INSERT INTO t (k, b) VALUES (4, 'new');
TABLE t;
TABLE u;
$$);

-- Keys of several columns, and keys that are equal without being identical.
CALL play($$
CREATE TABLE t (a int, s text, d date, PRIMARY KEY (d, s));
INSERT INTO t SELECT g, 's' || g % 7, '2000-01-01'::date + g / 7 FROM generate_series(1, 100) g;
UPDATE t SET a = -a WHERE s = 's3';
DELETE FROM t WHERE d = '2000-01-02';
SELECT count(*), sum(a) FROM t;
SELECT a FROM t WHERE s = 's3' AND d = '2000-01-03';
$$);
CALL play($$
CREATE TABLE t (k numeric PRIMARY KEY, a int);
CREATE TABLE f (k float8 PRIMARY KEY, a int);
INSERT INTO t VALUES (1.0, 1), ('NaN', 1);
INSERT INTO t VALUES (1.00, 2), ('NaN', 2) /*upsert a*/;
INSERT INTO f VALUES (0, 1), ('NaN', 1);
INSERT INTO f VALUES ('-0', 2), ('NaN', 2) /*upsert a*/;
UPDATE t SET k = 1.000 WHERE k = 1;
UPDATE f SET k = 0 WHERE k = 0;
TABLE t;
TABLE f;
$$);

-- A plain INSERT or COPY overwrites only what the role could UPDATE.
CREATE ROLE regress_upserter;
GRANT INSERT, UPDATE (k, v1) ON t TO regress_upserter;
SET ROLE regress_upserter;
INSERT INTO t (k, v1) VALUES (1, 100);
INSERT INTO t (k, v2) VALUES (8, 'new key');
INSERT INTO t (k, v2) VALUES (1, 'no privilege');
\set VERBOSITY sqlstate
INSERT INTO t (k, v2) VALUES (9, 'twice'), (9, 'in one statement');
COPY t FROM stdin;
1	0	no privilege
\.
RESET ROLE;
GRANT ALL ON t TO regress_upserter;
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
CREATE POLICY negative ON t USING (v1 < 0);
SET ROLE regress_upserter;
INSERT INTO t (k, v1) VALUES (1, -1);
INSERT INTO t (k, v1) VALUES (1, -1) ON CONFLICT (k) DO UPDATE SET v1 = EXCLUDED.v1;
RESET ROLE;
CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql
	AS $$ BEGIN RAISE WARNING 'audited'; RETURN NEW; END $$;
CREATE TRIGGER audit AFTER UPDATE ON t FOR EACH ROW EXECUTE FUNCTION audit();
INSERT INTO t (k, v2) VALUES (1, 'unaudited');
\set VERBOSITY default
INSERT INTO t (k, v2) VALUES (1, 'audited') ON CONFLICT (k) DO UPDATE SET v2 = EXCLUDED.v2;
SELECT * FROM t WHERE k IN (1, 8, 9) ORDER BY k;

CALL drop_twins();
DROP ROLE regress_upserter;
