-- ALTER TABLE and the other ways to make and change a table, against heap.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all

-- Columns and keys: with commits and maintenance in between, then all in one transaction.
CALL play_ddl($$
	CREATE TABLE t (k int PRIMARY KEY, a int, b text);
	INSERT INTO t SELECT i, i % 10, 'b' || i FROM generate_series(1, 3000) i;
	ALTER TABLE t ADD c int DEFAULT 7;
	UPDATE t SET c = 8 WHERE k % 3 = 0;
	ALTER TABLE t ALTER c SET DEFAULT 9, ADD d text;
	INSERT INTO t (k) VALUES (0);
	ALTER TABLE t ALTER c TYPE numeric(5, 1);
	ALTER TABLE t DROP b, ADD b int DEFAULT 1;
	DELETE FROM t WHERE k > 2900;
	ALTER TABLE t RENAME a TO "a a";
	ALTER TABLE t ALTER "a a" SET NOT NULL;
	ALTER TABLE t ADD CHECK (c < 9);
	ALTER TABLE t ADD e int GENERATED ALWAYS AS (k * 2) STORED;
	ALTER TABLE t ALTER e DROP EXPRESSION;
	ALTER TABLE t ALTER k TYPE bigint;
	ALTER TABLE t ALTER k TYPE int USING k / 2;
	ALTER TABLE t ALTER k TYPE varchar(10), ALTER b TYPE text USING b || '!';
	UPDATE t SET d = 'changed' WHERE k = '5';
	ALTER TABLE t ALTER k TYPE text COLLATE "C";
	SELECT * FROM t WHERE k = '5';
	ALTER TABLE t DROP CONSTRAINT t_pkey;
	INSERT INTO t (k) VALUES ('5');
	ALTER TABLE t ADD PRIMARY KEY (k);
	ALTER TABLE t ADD PRIMARY KEY (k, "a a");
	DELETE FROM t WHERE e IS NULL;
	ALTER TABLE t ADD PRIMARY KEY (e, k) INCLUDE (c);
	INSERT INTO t (e, k) VALUES (10, '5');
	ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (e), ADD parent int DEFAULT 2 REFERENCES t;
	ALTER TABLE t DROP e CASCADE;
	ALTER TABLE t ADD id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY; CREATE TABLE ids
		AS SELECT id FROM t; DROP TABLE t;
	DROP TABLE ids;
$$, '{aging,own}');

-- Persistence, access methods, schemas, indexes, and other kinds of table.
CALL play_ddl($$
	CREATE TABLE t (k int PRIMARY KEY, v text);
	INSERT INTO t SELECT i, repeat('v', i % 40 + 3) FROM generate_series(1, 3000) i;
	ALTER TABLE t SET UNLOGGED;
	UPDATE t SET v = 'unlogged' WHERE k < 10;
	ALTER TABLE t SET LOGGED;
	ALTER TABLE t SET ACCESS METHOD heap;
	SELECT k, v FROM t WHERE k = 5;
	CREATE UNIQUE INDEX by_k ON t (k);
	ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY USING INDEX by_k, SET ACCESS METHOD :method;
	INSERT INTO t VALUES (5);
	CREATE SCHEMA aside; ALTER TABLE t SET SCHEMA aside; ALTER TABLE aside.t SET SCHEMA trial; DROP SCHEMA aside;
	CREATE INDEX ON t (v);
	REINDEX TABLE t;
	SELECT count(*) FROM t WHERE v = 'unlogged';
	SELECT count(*) FROM t TABLESAMPLE BERNOULLI (100);
	SELECT count(*) BETWEEN 1200 AND 1800 FROM t TABLESAMPLE BERNOULLI (50) REPEATABLE (1);
	SELECT count(*) FROM t TABLESAMPLE SYSTEM (0);
	CREATE TABLE staged AS SELECT k, left(v, 3) AS v FROM t WHERE k % 2 = 0;
	ALTER TABLE t RENAME TO former; ALTER TABLE staged RENAME TO t;
	CREATE TABLE alike (LIKE former INCLUDING ALL);
	INSERT INTO alike VALUES (1), (1);
	CREATE MATERIALIZED VIEW m AS SELECT v, count(*) FROM t GROUP BY v WITH NO DATA;
	REFRESH MATERIALIZED VIEW m;
	DELETE FROM t WHERE v = 'unl';
	REFRESH MATERIALIZED VIEW m;
	TABLE m;
	CREATE TABLE child (extra int, PRIMARY KEY (k)) INHERITS (t);
	INSERT INTO child VALUES (10, 'kid', 1), (11, 'kid', 2);
	UPDATE t SET v = v || '!' WHERE k = 10 RETURNING tableoid::regclass, *;
	ALTER TABLE t ALTER k TYPE numeric, ADD w int DEFAULT 3;
	ALTER TABLE t DROP k;
	TABLE child;
	CREATE TEMP TABLE temp_:method (k int PRIMARY KEY); INSERT INTO temp_:method VALUES (1), (2);
	ALTER TABLE temp_:method ALTER k TYPE text;
	DELETE FROM temp_:method RETURNING k;
	CREATE TABLE "a.b ""c"" 表" ("ключ, 1" text PRIMARY KEY, "x'; --" int); INSERT INTO "a.b ""c"" 表" VALUES ('é', 1);
	ALTER TABLE "a.b ""c"" 表" ALTER "x'; --" TYPE text;
	TABLE "a.b ""c"" 表";
$$);

-- Back on heap, long values have a TOAST table to go to.  USING can read any column that is dropped.
CALL play_ddl($$
	CREATE TABLE long (k int PRIMARY KEY, v text); CREATE TABLE short (LIKE long);
	INSERT INTO long SELECT 1, string_agg(sha256(int4send(i))::text, '') FROM generate_series(1, 1000) i;
	CREATE MATERIALIZED VIEW long_view AS TABLE long;
	ALTER TABLE long SET ACCESS METHOD heap; ALTER MATERIALIZED VIEW long_view SET ACCESS METHOD heap;
	ALTER TABLE short SET ACCESS METHOD heap; INSERT INTO short TABLE long;
	SELECT count(*) FROM pg_class c, pg_class toast WHERE c.relnamespace = 'trial'::regnamespace
		AND c.relname ~ '^(long|short)' AND toast.oid = c.reltoastrelid AND toast.relname = 'pg_toast_' || c.oid AND toast.relrewrite = 0;
	DROP MATERIALIZED VIEW long_view; ALTER TABLE long SET ACCESS METHOD :method;
	CREATE TABLE people (id int PRIMARY KEY, first text, last text); INSERT INTO people VALUES (1, 'Ann', 'Lee');
	ALTER TABLE people DROP first, DROP id, ALTER last TYPE text USING concat_ws(' ', id, first, last);
	TABLE people;
$$);

-- A key loses its type, or its hash function, by CASCADE.
CALL play_ddl($$
	CREATE TYPE mood AS ENUM ('low', 'high'); ALTER TYPE mood ADD VALUE 'even' BEFORE 'high';
	CREATE TABLE moods (m mood PRIMARY KEY, v int); INSERT INTO moods VALUES ('low', 1), ('even', 2), ('high', 3);
	UPDATE moods SET v = v + 10 WHERE m > 'low';
	DROP TYPE mood CASCADE;
	TABLE moods;
	CREATE TYPE younger AS (n int); ALTER TABLE moods ADD y younger; UPDATE moods SET y.n = v;
	ALTER TABLE moods ADD PRIMARY KEY (y);
	DROP TYPE younger CASCADE;
	TABLE moods;
$$);
CREATE EXTENSION citext;
CREATE TABLE names (name citext PRIMARY KEY, v int) USING txtable;
INSERT INTO names VALUES ('Ann', 1), ('Bob', 2);
INSERT INTO names VALUES ('ANN', 3);
CREATE TABLE lists (names citext[] PRIMARY KEY, v int) USING txtable;
INSERT INTO lists VALUES ('{Ann}', 1), ('{ANN}', 2);
CREATE TABLE latest (k int PRIMARY KEY, v int, ver citext) USING txtable
	WITH (merge_engine = versioned, version_column = ver);
INSERT INTO latest VALUES (1, 1, 'B'), (1, 2, 'a');
BEGIN;
DROP TABLE names;
ALTER EXTENSION citext DROP OPERATOR CLASS citext_ops USING btree;
DROP OPERATOR CLASS citext_ops USING btree;
ROLLBACK;
SET client_min_messages = warning;
DROP EXTENSION citext CASCADE;
RESET client_min_messages;
SELECT * FROM names ORDER BY v;
SELECT * FROM lists, latest;
DROP TABLE lists, latest;

-- A type changes with no rewrite by PostgreSQL, and the same bytes now compare otherwise.
CREATE TABLE relabelled (k int PRIMARY KEY, v int, ver int) USING txtable
	WITH (merge_engine = versioned, version_column = ver, auto_maintenance = off);
INSERT INTO relabelled VALUES (-1, 1, 5), (1, 1, 5);
INSERT INTO relabelled VALUES (-1, 2, -5);
ALTER TABLE relabelled ALTER k TYPE oid, ALTER ver TYPE oid, ADD w int DEFAULT 7;
INSERT INTO relabelled VALUES (1, 3, -5);
SELECT * FROM relabelled ORDER BY k;

-- An event trigger's row would be left behind.  Without a change of type it is not.
CREATE FUNCTION note_ddl() RETURNS event_trigger LANGUAGE plpgsql
	AS 'BEGIN INSERT INTO relabelled VALUES (2, 2, 2); END';
CREATE EVENT TRIGGER note_ddl ON ddl_command_end WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION note_ddl();
ALTER TABLE relabelled ALTER k TYPE int;
ALTER TABLE relabelled SET (buckets = 2);
DROP FUNCTION note_ddl CASCADE;
SELECT * FROM relabelled ORDER BY k;
DROP TABLE relabelled;

-- A rewrite of rows that are still in the write set, undone.
CREATE TABLE fresh (k int PRIMARY KEY, v int, t text) USING txtable;
BEGIN;
SET LOCAL txtable.write_buffer = '1MB';
INSERT INTO fresh SELECT i, i, 'x' || i FROM generate_series(1, 15000) i;
SAVEPOINT before;
ALTER TABLE fresh ALTER k TYPE bigint, ALTER v TYPE text, DROP t;
ALTER TABLE fresh DROP k;
SELECT count(*), sum(v::int) FROM fresh;
ROLLBACK TO before;
COMMIT;
SELECT count(*), sum(v), max(t) FROM fresh;
DROP TABLE fresh;

-- Rows spilled under columns that are then rolled back, and a default that differs for each row.
CREATE TABLE fresh (k int PRIMARY KEY, v text) USING txtable;
BEGIN;
SET LOCAL txtable.write_buffer = '64kB';
INSERT INTO fresh VALUES (0, 'kept'), (1, 'kept');
SAVEPOINT before;
ALTER TABLE fresh DROP v, ADD w int DEFAULT 5;
INSERT INTO fresh SELECT i, i FROM generate_series(1, 3000) i;
ROLLBACK TO before;
ALTER TABLE fresh ADD x text DEFAULT 'added';
COMMIT;
ALTER TABLE fresh ADD r float8 DEFAULT random();
SELECT v, x, count(DISTINCT r) FROM fresh GROUP BY v, x;
DROP TABLE fresh;

-- Indexes can be built concurrently.
CREATE TABLE t (k int PRIMARY KEY, v int) USING txtable WITH (auto_maintenance = off);
SET txtable.tail_limit = 0;
INSERT INTO t SELECT i, i % 100 FROM generate_series(1, 5000) i;
CREATE INDEX CONCURRENTLY by_v ON t (v);
REINDEX TABLE CONCURRENTLY t;
INSERT INTO t SELECT i, 100 FROM generate_series(4001, 6000) i;
SELECT count(*), pg_relation_size('t_pkey') / current_setting('block_size')::int AS pages FROM t WHERE v = 100;
DROP INDEX CONCURRENTLY by_v;

-- Rewrites roll back, and neither way leaves files behind.  Version numbers are not used again.
CREATE VIEW storages AS SELECT * FROM pg_database, pg_ls_dir('txtable/' || oid) name
	WHERE datname = current_database();
CREATE TABLE storages_before USING heap AS
	SELECT name FROM storages WHERE name NOT IN (SELECT split_part(path, '/', 3) FROM txtable.files('t'));
CREATE PROCEDURE rewrite_all_ways() LANGUAGE sql AS $$
	ALTER TABLE t SET (buckets = 3);
	ALTER TABLE t DROP CONSTRAINT t_pkey;
	ALTER TABLE t ALTER v TYPE bigint;
	ALTER TABLE t ADD PRIMARY KEY (k);
	ALTER TABLE t SET UNLOGGED;
	ALTER TABLE t SET LOGGED;
$$;
CREATE VIEW state AS SELECT (SELECT count(*) FROM txtable.verify('t')) AS problems,
	(SELECT count(*) FROM storages WHERE name NOT IN (TABLE storages_before)) AS storages;
SET txtable.write_buffer = '1MB';
SELECT txtable.latest_version('t') AS version \gset
BEGIN;
CALL rewrite_all_ways();
ALTER TABLE t SET ACCESS METHOD heap;
ALTER TABLE t SET ACCESS METHOD txtable;
ROLLBACK;
SELECT *, (SELECT sum(v) FROM t), txtable.latest_version('t') = :version AS same_version FROM state;
CALL rewrite_all_ways();
SELECT *, (SELECT sum(v) FROM t), txtable.latest_version('t') > :version AS later_version FROM state;
SELECT count(*) FROM txtable.version_as_of(NULL::t, txtable.latest_version('t'));

-- Nothing is re-keyed under an open cursor.
BEGIN;
DECLARE c CURSOR FOR SELECT * FROM t;
ALTER TABLE t SET (buckets = 5);
ROLLBACK;

ALTER TABLE t SET ACCESS METHOD heap;
SELECT count(*) FROM storages WHERE name NOT IN (TABLE storages_before);

DROP VIEW state, storages;
DROP TABLE t, names, storages_before;
DROP PROCEDURE rewrite_all_ways;
CALL drop_twins();
