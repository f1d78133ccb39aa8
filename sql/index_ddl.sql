-- Indexes follow their table through DDL.  Every script ends with txtable.verify.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
SET enable_seqscan = off;
CALL play_ddl($$
CREATE TABLE t (k int PRIMARY KEY, u int, s varchar(10), n int);
INSERT INTO t SELECT k, k % 50, 's' || k % 7, k FROM generate_series(1, 60) k;
CREATE UNIQUE INDEX t_u ON t (u);
DELETE FROM t WHERE k > 50;
CREATE UNIQUE INDEX t_u ON t (u);
CREATE INDEX t_s ON t (s) INCLUDE (n);
UPDATE t SET s = 'new' WHERE k IN (1, 2);
REINDEX TABLE t;
INSERT INTO t VALUES (70, 1);
ALTER TABLE t ALTER s TYPE text;
SELECT s, n FROM t WHERE s = 'new';
ALTER TABLE t ALTER u TYPE bigint USING u / 2;
ALTER TABLE t ALTER u TYPE bigint USING u * 2;
INSERT INTO t VALUES (70, 2);
ALTER TABLE t ALTER k TYPE bigint;
ALTER TABLE t ADD COLUMN added int DEFAULT 4 UNIQUE;
ALTER TABLE t ADD COLUMN added int GENERATED ALWAYS AS (k * 2) STORED UNIQUE;
ALTER TABLE t DROP COLUMN n;
ALTER TABLE t RENAME u TO v;
ALTER INDEX t_u RENAME TO t_v;
SELECT k FROM t WHERE v = 4;
CLUSTER t USING t_v;
ALTER TABLE t SET UNLOGGED;
INSERT INTO t VALUES (70, 4);
ALTER TABLE t SET LOGGED;
ALTER TABLE t SET ACCESS METHOD heap;
INSERT INTO t VALUES (70, 6);
ALTER TABLE t SET ACCESS METHOD :method;
INSERT INTO t VALUES (70, 8);
CREATE TABLE copy (LIKE t INCLUDING ALL);
INSERT INTO copy SELECT k + d, v FROM t, (VALUES (0), (100)) d (d);
TRUNCATE t;
INSERT INTO t VALUES (70, 8);
INSERT INTO t VALUES (71, 8);
DROP INDEX t_v;
INSERT INTO t VALUES (71, 8);
$$, '{own,tail,deltas,aging}');

-- Keys come and go under indexes, and indexes become constraints.
CALL play_ddl($$
CREATE TABLE t (k int, u int, a int);
CREATE INDEX ON t (a);
CREATE UNIQUE INDEX t_k ON t (k);
CREATE UNIQUE INDEX t_u ON t (u);
INSERT INTO t SELECT k, -k, k % 3 FROM generate_series(1, 9) k;
ALTER TABLE t ADD PRIMARY KEY USING INDEX t_k;
ALTER TABLE t ADD UNIQUE USING INDEX t_u;
INSERT INTO t VALUES (1, 1);
INSERT INTO t VALUES (10, -1);
SELECT k FROM t WHERE a = 1;
ALTER TABLE t DROP CONSTRAINT t_k;
INSERT INTO t VALUES (1, 1, 1);
SELECT k, u FROM t WHERE a = 1;
ALTER TABLE t DROP CONSTRAINT t_u, ADD PRIMARY KEY (u), ADD UNIQUE (k, u);
DELETE FROM t WHERE a = 0;
SELECT k, u FROM t WHERE k < 4;
$$, '{own,tail,deltas,aging}');

-- Partitions get the parent's indexes, and keep them when they leave.
CALL play_ddl($$
CREATE TABLE p (part int, k int, u int, PRIMARY KEY (part, k)) PARTITION BY LIST (part);
CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
INSERT INTO p VALUES (1, 1, 1), (1, 2, 2);
CREATE UNIQUE INDEX ON p (part, u);
CREATE TABLE p2 (u int, k int NOT NULL, part int NOT NULL);
INSERT INTO p2 VALUES (1, 1, 2), (1, 2, 2);
ALTER TABLE p ATTACH PARTITION p2 FOR VALUES IN (2);
UPDATE p2 SET u = k;
ALTER TABLE p ATTACH PARTITION p2 FOR VALUES IN (2);
INSERT INTO p VALUES (2, 3, 2);
ALTER TABLE p DETACH PARTITION p1;
INSERT INTO p1 VALUES (1, 3, 2);
SELECT * FROM p WHERE part = 2 AND u = 2;
$$, '{own,aging}');

-- Blind records before and after a build, and DDL that is rolled back.
CALL play($$
CREATE TABLE t (k int PRIMARY KEY, a int, b int);
INSERT INTO t SELECT k, k, k FROM generate_series(1, 9) k /*upsert a, b*/;
CREATE INDEX t_a ON t (a);
INSERT INTO t (k, a) VALUES (1, 10), (20, 20) /*upsert a*/;
CREATE INDEX t_b ON t (b, a);
INSERT INTO t (k, b) VALUES (1, 11), (2, 12) /*upsert b*/;
DO 'BEGIN TRUNCATE t; INSERT INTO t VALUES (1, 1, 1); RAISE division_by_zero; END';
DO 'BEGIN REINDEX INDEX t_a; DELETE FROM t; RAISE division_by_zero; END';
DO 'BEGIN DROP INDEX t_b; UPDATE t SET b = 0; RAISE division_by_zero; END';
SELECT b, a FROM t WHERE b > 8;
REINDEX INDEX t_a;
INSERT INTO t (k, a) VALUES (1, 30) /*upsert a*/;
SELECT k, a FROM t WHERE a > 8;
$$);

-- A composite type's values hash and sort otherwise once it has other attributes.
CALL play_ddl($$
CREATE TYPE pair AS (x int, y int);
CREATE FUNCTION paired(int) RETURNS pair LANGUAGE plpgsql IMMUTABLE AS 'DECLARE p trial.pair; BEGIN p.y := $1; RETURN p; END';
CREATE TABLE t (k int PRIMARY KEY, p pair UNIQUE, ps pair[] UNIQUE);
CREATE TABLE computed (k int PRIMARY KEY, n int);
CREATE UNIQUE INDEX ON computed (paired(n));
INSERT INTO t VALUES (1, (1, 1), '{"(1,1)"}');
INSERT INTO computed VALUES (1, 1);
ALTER TYPE pair ADD ATTRIBUTE z int;
INSERT INTO t (k, p) VALUES (2, (1, 1, NULL));
INSERT INTO t (k, ps) VALUES (2, '{"(1,1,)"}');
INSERT INTO computed VALUES (2, 1);
ALTER TYPE pair DROP ATTRIBUTE x;
SELECT k FROM t WHERE p = (1, NULL)::pair;
$$, '{own,tail,deltas,aging}');

-- So do the expressions and predicates that are given such a value, or the whole row.
CREATE TYPE twin.span AS (low int, high int);
CREATE TABLE whole (k int PRIMARY KEY, a int, s span) USING txtable;
CREATE FUNCTION twin.spelled(anyelement) RETURNS text LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN $1::text; END';
CREATE INDEX whole_row ON whole (spelled(whole));
CREATE INDEX whole_spans ON whole (a) WHERE s IS NOT NULL;
CREATE INDEX whole_low ON whole (((s).low));
INSERT INTO whole VALUES (1, 1, (1, 1)), (2, 2, (2, 2)), (3, 3, (3, NULL));
SELECT pg_relation_filenode('whole_low') AS low_file \gset
ALTER TABLE whole ADD b int;
SELECT * FROM txtable.verify('whole');
ALTER TYPE span DROP ATTRIBUTE high;
DELETE FROM whole WHERE k = 1;
SELECT k FROM whole WHERE spelled(whole) > '' ORDER BY spelled(whole);
SELECT a FROM whole WHERE s IS NOT NULL ORDER BY a;
SELECT count(*) AS problems, pg_relation_filenode('whole_low') = :low_file AS field_index_kept FROM txtable.verify('whole');
DROP TABLE whole;

-- A statement that began before a build does not see the rows that the index was built from.
CALL play($$
CREATE TABLE t (k int PRIMARY KEY, a int);
INSERT INTO t VALUES (1, 1);
CREATE FUNCTION build() RETURNS void LANGUAGE plpgsql AS 'BEGIN UPDATE t SET a = 2; CREATE INDEX ON t (a); END';
CREATE FUNCTION look() RETURNS int LANGUAGE plpgsql STABLE AS 'BEGIN RETURN (SELECT a FROM t WHERE a > 0); END';
SELECT build(), look();
SELECT look();
$$);

-- Which kind an index is.
CREATE TABLE t (k int PRIMARY KEY, a int, b text, r int[]) USING txtable WITH (auto_maintenance = off);
INSERT INTO t SELECT k, k, md5(k::text), ARRAY[k] FROM generate_series(1, 5000) k;
CREATE INDEX by_btree ON t (a);
CREATE INDEX by_hash ON t USING hash (a);
CREATE INDEX by_brin ON t USING brin (b);
CREATE INDEX by_gin ON t USING gin (r);
SET txtable.real_indexes = off;
CREATE INDEX as_before ON t (b);
CREATE INDEX as_before_computed ON t (lower(b));
CREATE UNIQUE INDEX still_real ON t (b);
RESET txtable.real_indexes;
CREATE TEMP VIEW kinds AS
	SELECT indexname, kind, current_bytes > 0 AS has_files, status FROM txtable.indexes WHERE relid = 't'::regclass ORDER BY 1;
TABLE kinds;

-- Rewrites keep the kind, whatever the setting is; REINDEX follows the setting.
CREATE TEMP TABLE at_first AS SELECT indexname, kind FROM kinds;
VACUUM FULL t;
ALTER TABLE t ALTER a TYPE bigint, ALTER b TYPE varchar;
SET txtable.real_indexes = off;
VACUUM FULL t;
TRUNCATE t;
RESET txtable.real_indexes;
SELECT indexname, kind FROM kinds EXCEPT TABLE at_first;
INSERT INTO t SELECT k, k, md5(k::text), ARRAY[k] FROM generate_series(1, 5000) k;
REINDEX INDEX as_before;
REINDEX INDEX CONCURRENTLY as_before_computed;
SELECT indexname, kind FROM kinds EXCEPT TABLE at_first ORDER BY 1;
REINDEX TABLE CONCURRENTLY t;
CREATE UNIQUE INDEX CONCURRENTLY concurrent ON t (a);
CREATE UNIQUE INDEX CONCURRENTLY fails ON t ((a % 4999));
DROP INDEX CONCURRENTLY fails;
CREATE INDEX CONCURRENTLY divides ON t ((1 / (a - 7)));
DELETE FROM t WHERE a = 7;
REINDEX INDEX CONCURRENTLY divides;
DROP INDEX divides;
DROP INDEX CONCURRENTLY by_btree;
TABLE kinds;
INSERT INTO t VALUES (0, 5000);
TABLE t EXCEPT SELECT * FROM t WHERE a > 0;
SELECT * FROM txtable.verify('t');

-- Others see the indexes of the tables that they may read.
CREATE ROLE regress_index_reader;
SET ROLE regress_index_reader;
SELECT count(*) FROM txtable.indexes WHERE tablename = 't';
RESET ROLE;
GRANT SELECT ON t TO regress_index_reader;
SET ROLE regress_index_reader;
SELECT count(*) FROM txtable.indexes WHERE tablename = 't';
RESET ROLE;
DROP TABLE t CASCADE;
DROP ROLE regress_index_reader;

-- A unique index that repeats the key still holds when that has gone.
CREATE TABLE twice (k int PRIMARY KEY) USING txtable;
CREATE UNIQUE INDEX twice_k ON twice (k);
INSERT INTO twice VALUES (1);
REINDEX TABLE CONCURRENTLY twice;
ALTER TABLE twice DROP CONSTRAINT twice_pkey;
INSERT INTO twice VALUES (1);

-- A type may gain a hash function after the build, or lose it.
CREATE TABLE priced (k int PRIMARY KEY, price money) USING txtable WITH (auto_maintenance = off, autovacuum_enabled = off);
INSERT INTO priced SELECT k, k FROM generate_series(1, 2000) k;
CREATE UNIQUE INDEX by_price ON priced (price);
CREATE FUNCTION hash_money(money) RETURNS int LANGUAGE internal IMMUTABLE AS 'hashint8';
CREATE FUNCTION hash_money(money, int8) RETURNS int8 LANGUAGE internal IMMUTABLE AS 'hashint8extended';
CREATE OPERATOR CLASS money_ops DEFAULT FOR TYPE money USING hash AS
	OPERATOR 1 =, FUNCTION 1 hash_money(money), FUNCTION 2 hash_money(money, int8);
ALTER INDEX by_price SET (fillfactor = 90);
INSERT INTO priced VALUES (0, 5) ON CONFLICT DO NOTHING RETURNING k;
REINDEX INDEX by_price;
DROP OPERATOR FAMILY tx.money_ops USING hash;
ALTER INDEX by_price RESET (fillfactor);
INSERT INTO priced VALUES (0, 5) ON CONFLICT DO NOTHING RETURNING k;
REINDEX INDEX by_price;
INSERT INTO priced VALUES (0, 5) ON CONFLICT DO NOTHING RETURNING k;

-- A build merges runs to stay within its memory, and finds duplicates across them.
CALL create_both('big', 'k int PRIMARY KEY, s text');
CALL on_both($$INSERT INTO big SELECT k, repeat(md5((k % 39999)::text), 5) FROM generate_series(1, 40000) k$$);
SET maintenance_work_mem = '1MB';
SELECT same('CREATE UNIQUE INDEX ON big (s)'), same('CREATE INDEX ON big (s)');
SELECT * FROM compare('SELECT s FROM big %s', 'ORDER BY s LIMIT 3000', $$WHERE s > 'ff'$$);
SELECT * FROM txtable.verify('big');

-- An index limits no value's size.
INSERT INTO big SELECT -k, string_agg(md5(k || '.' || i), '') FROM generate_series(1, 3) k, generate_series(1, 20000) i GROUP BY k;
SELECT txtable.compact('big');
SELECT k, length(s) FROM big WHERE s = (SELECT s FROM big WHERE k = -2);
SELECT * FROM txtable.verify('big');

-- What was inlined into an expression is not kept once the function has changed.
CREATE FUNCTION helper(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN -$1; END';
SELECT format('CREATE FUNCTION negated(int) RETURNS int IMMUTABLE LANGUAGE sql AS %L',
	format('SELECT %I.helper($1)', current_schema)) \gexec
CREATE TABLE inlined (k int PRIMARY KEY, n int) USING txtable;
CREATE UNIQUE INDEX ON inlined (negated(n));
INSERT INTO inlined VALUES (1, 1);
CREATE OR REPLACE FUNCTION negated(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT -$1';
DROP FUNCTION helper;
INSERT INTO inlined VALUES (2, 2);
INSERT INTO inlined VALUES (3, 1);
DELETE FROM inlined;
CREATE OR REPLACE FUNCTION negated(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT -abs($1)';
INSERT INTO inlined VALUES (1, 1), (2, -1);

-- Nor is a domain that had no constraint to check.
CREATE DOMAIN checked_later AS int;
CREATE INDEX ON inlined ((n::checked_later + 1));
INSERT INTO inlined VALUES (1, 1);
ALTER DOMAIN checked_later ADD CHECK (VALUE < 5) NOT VALID;
INSERT INTO inlined VALUES (5, 5);

-- Temporary tables too.
CREATE TEMP TABLE passing (k int PRIMARY KEY, u int UNIQUE) USING txtable ON COMMIT DELETE ROWS;
INSERT INTO passing VALUES (1, 1);
INSERT INTO passing VALUES (2, 1);
INSERT INTO passing VALUES (3, 1), (4, 1);
CALL drop_twins();
