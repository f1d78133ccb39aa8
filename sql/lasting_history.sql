-- New buckets, wider types and rules for new columns keep history, tags and streams.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\i :srcdir/sql/include/past.sql
\i :srcdir/sql/include/outwait.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on

-- Records of every kind, in bases, deltas and the tail, and a column that is in no file yet.
CREATE PROCEDURE fill(options text DEFAULT 'buckets = 2', persistence text DEFAULT '') LANGUAGE plpgsql AS $$
BEGIN
	SET LOCAL client_min_messages = warning;
	DROP TABLE IF EXISTS t;
	EXECUTE format('CREATE %s TABLE t (k smallint, l varchar(4), a int, b varchar(8), c numeric(6, 2), PRIMARY KEY (k, l))
		USING txtable WITH (auto_maintenance = off, %s)', persistence, options);
	CREATE INDEX ON t (a, b);
	INSERT INTO t SELECT k, k % 3, k * 7, 'b' || k % 10, k / 8.0 FROM generate_series(-200, 200) k;
	COMMIT;
	PERFORM txtable.compact('t'), txtable.create_tag('t', 'loaded');
	IF persistence = '' THEN
		PERFORM txtable.create_stream('t', 'all', true), txtable.create_stream('t', 'later');
	END IF;
	FOR i IN 1 .. 4 LOOP
		PERFORM set_config('txtable.tail_limit', (i % 2 * 1024)::text, true);
		INSERT INTO t (k, l, a) SELECT k, k % 3, k * (5 + i) FROM generate_series(-250, 250, 3 + i) k;
		DELETE FROM t WHERE k % 17 = i;
		UPDATE t SET k = k - 1000 WHERE k = -i;
		COMMIT;
		IF i = 2 THEN
			PERFORM txtable.compact('t');
			COMMIT;
			ALTER TABLE t ADD d smallint DEFAULT -3;
		END IF;
	END LOOP;
END $$;

CREATE FUNCTION buckets(t regclass) RETURNS bigint LANGUAGE sql
	AS 'SELECT count(DISTINCT bucket) FROM txtable.files(t)';

-- Buckets.
CALL fill();
SELECT keeps_past('t', 'ALTER TABLE t SET (buckets = 5)'), buckets('t');
SELECT keeps_past('t', 'ALTER TABLE t SET (bucket_key = l)'), buckets('t') <= 3;
SELECT keeps_past('t', 'ALTER TABLE t RESET (buckets, bucket_key)'), buckets('t');
SELECT count(*) FROM txtable.read_stream(NULL::t, 'later');
SELECT keeps_past('t', 'ALTER TABLE t SET (buckets = 1)'), buckets('t');
UPDATE t SET a = 0 WHERE k = 100;
SELECT version, operation, old_row, new_row FROM txtable.read_stream(NULL::t, 'later');
SELECT txtable.restore('t', txtable.tag_version('t', 'loaded')) > 0;
SELECT count(*), sum(a), sum(d) FROM t;

-- Types, of the key too, one at a time and together.
CALL fill();
SELECT keeps_past('t', 'ALTER TABLE t ALTER a TYPE bigint');
SELECT keeps_past('t', 'ALTER TABLE t ALTER k TYPE int');
SELECT keeps_past('t', 'ALTER TABLE t ALTER l TYPE varchar(9), ALTER b TYPE varchar(9), ALTER c TYPE numeric(9, 2)');
SELECT keeps_past('t', 'ALTER TABLE t ALTER l TYPE text');
CALL fill();
SELECT keeps_past('t', 'ALTER TABLE t ALTER k TYPE bigint, ALTER l TYPE text, ALTER a TYPE bigint, ALTER b TYPE text,
	ALTER c TYPE numeric(30, 2), ALTER d TYPE int');
INSERT INTO t VALUES (1e18, 'long key', 1e18, 'a longer value', 1e20, 1e9);
SELECT * FROM t WHERE k IN (-1001, 1e18) ORDER BY k;
SELECT * FROM txtable.version_as_of(NULL::t, 1) WHERE (k, l) = (-1, '-1');
CALL fill();
SELECT keeps_past('t', 'ALTER TABLE t ALTER k TYPE bigint, SET (buckets = 3, bucket_key = k)'), buckets('t');
CREATE DOMAIN amount AS bigint CHECK (VALUE > -10000);
SELECT keeps_past('t', 'ALTER TABLE t ALTER a TYPE amount');

-- With other subcommands.  The server still checks every row.
CALL fill();
ALTER TABLE t ALTER a TYPE bigint, ADD CHECK (a > 0);
SELECT keeps_past('t', 'ALTER TABLE t ALTER a TYPE bigint, DROP c, ADD e int DEFAULT 5, ADD f text, ADD g int DEFAULT NULL,
	ALTER f SET DEFAULT ''later'', ADD CHECK (a < 10000), ADD UNIQUE (k)', '{c,e,f,g}');
SELECT DISTINCT d, e, f, g FROM t, txtable.history('t') h,
	LATERAL (SELECT FROM txtable.version_as_of(NULL::t, h.version) p WHERE p IS NOT DISTINCT FROM t) p;

-- Version columns and folded ones.
CALL fill('buckets = 2, merge_engine = versioned, version_column = a');
SELECT keeps_past('t', 'ALTER TABLE t ALTER a TYPE bigint');
CALL fill('buckets = 2, merge_engine = versioned, version_column = b');
SELECT keeps_past('t', 'ALTER TABLE t ALTER b TYPE text');
CALL fill($$buckets = 2, merge_engine = aggregation, aggregates = 'a=sum, b=max, c=sum'$$);
SELECT keeps_past('t', 'ALTER TABLE t ALTER a TYPE bigint, ALTER b TYPE text, ALTER c TYPE numeric(12, 2)');
INSERT INTO t (k, l, a) VALUES (0, '0', 2000000000), (0, '0', 2000000000);
SELECT a FROM t WHERE k = 0;

-- A new column's aggregate: at once, later, and after writes that leave it NULL or just update it.
SELECT keeps_past('t', $$ALTER TABLE t ADD e int DEFAULT 1, SET (aggregates = 'a=sum, b=max, c=sum, e=sum')$$, '{e}');
ALTER TABLE t ADD f int, ADD g int;
INSERT INTO t (k, l, b, f) VALUES (0, '0', 'z', NULL);
UPDATE t SET g = 4 WHERE k = 0;
SELECT keeps_past('t', $$ALTER TABLE t SET (aggregates = 'a=sum, b=max, c=sum, e=sum, f=max, g=min')$$);
SELECT keeps_past('t', $$ALTER TABLE t SET (aggregates = 'a=sum, b=max, c=sum, e=sum, f=sum, g=min')$$);
SELECT keeps_past('t', $$ALTER TABLE t ALTER e TYPE bigint, ADD h int,
	SET (aggregates = 'a=sum, b=max, c=sum, e=sum, f=sum, g=min, h=max')$$, '{h}');
INSERT INTO t (k, l, e, f, g, h) VALUES (0, '0', 2, 2, 9, 2), (0, '0', 1, 1, 8, 1);
SELECT e, f, g, h FROM t WHERE k = 0;

-- But not once an upsert has overwritten it.
ALTER TABLE t ADD i int;
INSERT INTO t (k, l, i) VALUES (0, '0', 2), (0, '0', 1);
ALTER TABLE t SET (aggregates = 'a=sum, b=max, c=sum, e=sum, f=sum, g=min, h=max, i=max');
SELECT i, (SELECT count(*) FROM txtable.history('t')) FROM t WHERE k = 0;

-- The other folds.  Another delimiter is another rule.
CALL fill($$buckets = 2, merge_engine = aggregation, aggregates = 'a=first_non_null, b=listagg'$$);
SELECT keeps_past('t', $$ALTER TABLE t ALTER a TYPE bigint, ALTER b TYPE text, ADD e text, ADD f int,
	SET (aggregates = 'a=first_non_null, b=listagg, e=listagg('';''), f=product')$$, '{e,f}');
INSERT INTO t (k, l, b, e, f) VALUES (0, '0', 'x', 'x', 2), (0, '0', 'y', 'y', 3);
SELECT b, e, f FROM t WHERE k = 0;
ALTER TABLE t SET (aggregates = 'a=first_non_null, b=listagg, e=listagg, f=product');

-- A new group, a table's first one too, and a new column in an old group.
CALL fill('buckets = 2, merge_engine = versioned, version_column = a');
SELECT keeps_past('t', $$ALTER TABLE t ADD e int, ADD f text DEFAULT 'none', SET (version_groups = 'e(f)')$$, '{e,f}');
INSERT INTO t (k, l, e, f) VALUES (0, '0', 2, 'wins'), (0, '0', 1, 'loses');
ALTER TABLE t ADD g int, ADD h smallint, ADD i int;
INSERT INTO t (k, l, e, f) VALUES (0, '0', 3, 'later');
SELECT keeps_past('t', $$ALTER TABLE t SET (version_groups = 'e(f, g), h(i)')$$);
INSERT INTO t (k, l, e, g, h, i) VALUES (0, '0', 1, 1, 5, 5), (0, '0', 4, 4, 4, 4);
SELECT keeps_past('t', 'ALTER TABLE t ALTER e TYPE bigint, ALTER h TYPE int, SET (buckets = 3)');
SELECT e, f, g, h, i FROM t WHERE k = 0;

-- A record that names the column, if only with NULL, might no longer count as a change.
ALTER TABLE t ADD j int;
INSERT INTO t (k, l, a, j) VALUES (0, '0', 0, NULL);
ALTER TABLE t SET (version_groups = 'e(f, g, j), h(i)');

-- Rows that have expired still show as such.
CREATE TABLE events (k int PRIMARY KEY, seen date) USING txtable WITH (ttl = '1 day', ttl_column = seen, auto_maintenance = off);
INSERT INTO events VALUES (1, '2000-01-01'), (2, 'infinity');
SELECT txtable.apply_ttl('events');
ALTER TABLE events ALTER k TYPE bigint;
ALTER TABLE events SET (buckets = 1);
SELECT operation, (old_row).k FROM txtable.changes(NULL::events, 1, 2);

-- The transaction's own writes and tags, in memory and spilled; and rollbacks.
CALL fill();
BEGIN;
SET LOCAL txtable.write_buffer = '64kB';
INSERT INTO t (k, l, b) SELECT k, k % 3, 'own' FROM generate_series(-3000, 3000, 2) k;
UPDATE t SET k = k + 10000 WHERE k BETWEEN 1 AND 9;
DELETE FROM t WHERE k % 50 = 0;
SELECT txtable.create_tag('t', 'own', 3), txtable.drop_tag('t', 'loaded');
SAVEPOINT before;
SELECT keeps_past('t', 'ALTER TABLE t ALTER k TYPE bigint');
SELECT keeps_past('t', 'ALTER TABLE t SET (buckets = 3)');
DELETE FROM t;
ROLLBACK TO before;
SELECT keeps_past('t', 'ALTER TABLE t SET (buckets = 4), ALTER k TYPE int');
SELECT digest_of('TABLE t') AS rows \gset
COMMIT;
SELECT digest_of('TABLE t') = :'rows', (SELECT count(*) FROM txtable.history('t')), (SELECT min(name) FROM txtable.tags('t'));
SELECT operation, count(*) FROM txtable.changes(NULL::t, 5, 6) GROUP BY 1 ORDER BY 1;
SELECT keeps_past('t', $$DO 'BEGIN ALTER TABLE t SET (buckets = 7, retention = 0), ALTER k TYPE bigint; RAISE SQLSTATE ''22000'';
	EXCEPTION WHEN data_exception THEN END'$$);

BEGIN;
CREATE TABLE young (k int PRIMARY KEY) USING txtable;
SELECT txtable.create_tag('young', 'empty'), txtable.create_stream('young', 's');
SELECT keeps_past('young', 'ALTER TABLE young SET (buckets = 2), ALTER k TYPE bigint');
SELECT keeps_past('young', 'ALTER TABLE young SET (buckets = 3)');
INSERT INTO young VALUES (1);
COMMIT;
SELECT version, new_row FROM txtable.read_stream(NULL::young, 's');

-- Other kinds of table.
CALL fill(persistence => 'UNLOGGED');
SELECT keeps_past('t', 'ALTER TABLE t SET (buckets = 3)'), keeps_past('t', 'ALTER TABLE t ALTER k TYPE int');
CALL fill(persistence => 'TEMP');
SELECT keeps_past('t', 'ALTER TABLE t SET (buckets = 3)'), keeps_past('t', 'ALTER TABLE t ALTER k TYPE int');
DROP TABLE t;
CREATE TABLE keyless (a int) USING txtable WITH (buckets = 1);
INSERT INTO keyless SELECT generate_series(1, 70000);
DELETE FROM keyless WHERE a % 1000 = 0;
SELECT keeps_past('keyless', 'ALTER TABLE keyless SET (buckets = 2), ALTER a TYPE bigint'), buckets('keyless');
INSERT INTO keyless VALUES (0);
SELECT count(*) FROM keyless;
CREATE MATERIALIZED VIEW m USING txtable AS SELECT a FROM keyless WHERE a < 9;
SELECT txtable.create_tag('m', 'first'), keeps_past('m', 'ALTER MATERIALIZED VIEW m SET (buckets = 2)');
DROP TABLE keyless CASCADE;

-- Through a parent, whose partitions number their columns differently.
CREATE TABLE p (part int, k int, a int, PRIMARY KEY (part, k)) PARTITION BY LIST (part) WITH (buckets = 2);
CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1) USING txtable;
CREATE TABLE p2 (gone int, a int, k int NOT NULL, part int NOT NULL) USING txtable;
ALTER TABLE p2 DROP gone;
ALTER TABLE p ATTACH PARTITION p2 FOR VALUES IN (2);
SELECT txtable.create_stream('p', 'both');
INSERT INTO p SELECT k % 2 + 1, k, -k FROM generate_series(1, 100) k;
UPDATE p SET part = 3 - part WHERE k < 10;
SELECT txtable.create_tag('p1', 'one'), txtable.create_tag('p2', 'two');
SELECT keeps_past('p1', $$SELECT keeps_past('p2', 'ALTER TABLE p ALTER k TYPE bigint, ALTER a TYPE bigint')$$);

-- Tags that have outlived the retention share a base, until their differences are as large.
CREATE TABLE tagged (k int PRIMARY KEY, a int, b text) USING txtable WITH (buckets = 2, auto_maintenance = off, retention = 0);
DO $$ BEGIN
	PERFORM setseed(0.25);
	INSERT INTO tagged SELECT k, 0, md5(k::text) FROM generate_series(1, 9000) k;
	FOR i IN 1 .. 8 LOOP
		COMMIT;
		PERFORM txtable.create_tag('tagged', i::text), CASE WHEN i % 2 = 1 THEN txtable.compact('tagged') END;
		INSERT INTO tagged (k, a) SELECT 8000 + pick(1500), i FROM generate_series(1, 40);
		DELETE FROM tagged WHERE k % 100 = i OR i = 6 AND k > 5;
		UPDATE tagged SET a = -a - 1 WHERE i = 5;
	END LOOP;
END $$;
SELECT txtable.compact('tagged');
CALL pg_temp.outwait_others();
SELECT txtable.expire('tagged');
UPDATE tagged SET a = 99;
SELECT keeps_past('tagged', 'ALTER TABLE tagged SET (buckets = 3)');
SELECT sum(rows) < 2.5 * 9000 FROM txtable.files('tagged');
SELECT keeps_past('tagged', 'ALTER TABLE tagged SET (buckets = 1)');
ALTER TABLE tagged RESET (retention);
SELECT txtable.drop_tag('tagged', i::text) FROM unnest('{1,2,5}'::int[]) i;
SELECT keeps_past('tagged', $$SELECT txtable.cluster('tagged'), txtable.compact('tagged'), txtable.expire('tagged')$$);

-- More than memory holds, in more deltas than one merge takes, and a history that needs further bases.
CREATE TABLE long (k int PRIMARY KEY, a int, b text) USING txtable WITH (buckets = 1, auto_maintenance = off);
DO $$ BEGIN
	FOR i IN 1 .. 14 LOOP
		PERFORM set_config('txtable.tail_limit', (i % 4 / 3 * 4096)::text, true), set_config('txtable.write_buffer', '512kB', true);
		INSERT INTO long SELECT k % 500, k + i, repeat(md5((k + i)::text), 50) FROM generate_series(1, 700) k;
		INSERT INTO long (k, a) SELECT k, -i FROM generate_series(i, 520, 3) k;
		DELETE FROM long WHERE k % 20 = i;
		COMMIT;
	END LOOP;
END $$;
SET maintenance_work_mem = '1MB';
SET txtable.base_file_size = '16kB';
SELECT keeps_past('long', 'ALTER TABLE long SET (buckets = 2)');
SELECT keeps_past('long', 'ALTER TABLE long SET (buckets = 1)');
SELECT count(DISTINCT max_version) > 1 FROM txtable.files('long') WHERE kind = 'base';
RESET maintenance_work_mem;
RESET txtable.base_file_size;

-- All else starts history afresh, and says what that costs.
CREATE FUNCTION after(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	result text;
BEGIN
	EXECUTE statement;
	RAISE SQLSTATE '22000' USING MESSAGE = (SELECT format('%s versions, %s tags', count(*),
		(SELECT count(*) FROM txtable.tags('t'))) FROM txtable.history('t'));
EXCEPTION WHEN SQLSTATE '22000' THEN
	RETURN SQLERRM;
END $$;
CALL fill('buckets = 2, merge_engine = versioned, version_column = b');
SELECT after('TRUNCATE t');
\set VERBOSITY terse
SELECT txtable.drop_stream('t', 'all'), txtable.create_tag('t', 'Second');
SELECT after('TRUNCATE t; TRUNCATE t; ALTER TABLE t DROP CONSTRAINT t_pkey');
SELECT after('ALTER TABLE t ALTER a TYPE smallint');
SELECT after('ALTER TABLE t ALTER a TYPE numeric');
SELECT after('ALTER TABLE t ALTER a TYPE bigint USING a + 1');
SELECT after('ALTER TABLE t ALTER a TYPE bigint, ALTER c TYPE numeric(9, 3)');
SELECT after('ALTER TABLE t ALTER a TYPE bigint, ALTER l TYPE varchar(3)');
SELECT after('ALTER TABLE t ALTER b TYPE text COLLATE "POSIX"');
SELECT after('ALTER TABLE t ADD e float8 DEFAULT random()');
SELECT after('ALTER TABLE t ALTER a TYPE bigint, ADD e float8 DEFAULT random(), ALTER e SET DEFAULT NULL');
SELECT after('ALTER TABLE t ALTER a TYPE bigint, ADD e serial');
SELECT after('ALTER TABLE t ALTER a TYPE bigint, ADD e int GENERATED ALWAYS AS (d + 1) STORED');
SELECT after('ALTER TABLE t SET (version_column = a)');
SELECT after('ALTER TABLE t SET (buckets = 3), RESET (merge_engine, version_column)');
SELECT after('ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (l, k)');
SELECT after('ALTER TABLE t DROP l');
SELECT txtable.drop_stream('t', 'later');
SELECT after('ALTER TABLE t ALTER a TYPE bigint, SET UNLOGGED');
ALTER TABLE t SET ACCESS METHOD heap;
TRUNCATE p;
TRUNCATE p;
CREATE MATERIALIZED VIEW m USING txtable AS SELECT 1 AS a;
CREATE UNIQUE INDEX ON m (a);
SELECT txtable.create_tag('m', 'first');
REFRESH MATERIALIZED VIEW CONCURRENTLY m;
REFRESH MATERIALIZED VIEW m;

CALL drop_twins();
