-- Rows that delete their key, and deletes that are remembered.  model_deletes.sql has the random part.
\set VERBOSITY terse
CREATE SCHEMA deleting;
SET search_path = deleting;

-- One COPY carries upserts and deletes, in order, and reads nothing.
CREATE TABLE mirror (k int PRIMARY KEY, a int NOT NULL DEFAULT 0 CHECK (a >= 0), gone bool) USING txtable
	WITH (delete_column = gone, auto_maintenance = off);
COPY mirror FROM stdin (FORMAT csv);
1,10,f
2,20,
3,30,f
2,0,t
9,0,t
3,0,t
3,31,f
\.
SELECT * FROM mirror ORDER BY k;
INSERT INTO mirror (k, gone) VALUES (1, true), (8, true) RETURNING *;
SELECT version, operation, old_row, new_row FROM txtable.changes(NULL::mirror, 1, 2);
EXPLAIN (COSTS OFF) INSERT INTO mirror VALUES (1, 1, true);

-- It meets constraints like any row.
INSERT INTO mirror VALUES (3, NULL, true);
INSERT INTO mirror VALUES (3, -1, true);

-- UPDATE, ON CONFLICT and MERGE only store the value, and restore() brings such a row back.
UPDATE mirror SET gone = true;
INSERT INTO mirror VALUES (4, 40, true) ON CONFLICT (k) DO UPDATE SET a = EXCLUDED.a, gone = EXCLUDED.gone;
MERGE INTO mirror USING (VALUES (5)) s (k) ON mirror.k = s.k WHEN NOT MATCHED THEN INSERT VALUES (s.k, 50, true);
SELECT txtable.latest_version('mirror') AS marked \gset
DELETE FROM mirror;
SELECT txtable.restore('mirror', :marked);
SELECT * FROM mirror ORDER BY k;

-- The option is refused while such a row exists.
ALTER TABLE mirror RESET (delete_column);
\set VERBOSITY default
ALTER TABLE mirror SET (delete_column = gone);
\set VERBOSITY terse
DELETE FROM deleting.mirror WHERE gone;
ALTER TABLE mirror SET (delete_column = gone);

-- It needs the DELETE privilege, and is no way round row security.
CREATE ROLE regress_deleter;
GRANT USAGE ON SCHEMA deleting TO regress_deleter;
GRANT SELECT, INSERT, UPDATE ON mirror TO regress_deleter;
INSERT INTO mirror VALUES (1, 1), (2, 2), (3, 3);
SET ROLE regress_deleter;
INSERT INTO mirror VALUES (1, 0, true);
RESET ROLE;
GRANT DELETE ON mirror TO regress_deleter;
SET ROLE regress_deleter;
INSERT INTO mirror VALUES (1, 0, true);
RESET ROLE;
ALTER TABLE mirror ENABLE ROW LEVEL SECURITY;
CREATE POLICY blind ON mirror USING (false) WITH CHECK (true);
SET ROLE regress_deleter;
INSERT INTO mirror VALUES (2, 0, true);
INSERT INTO mirror VALUES (7, 0, true);
RESET ROLE;
SELECT * FROM mirror ORDER BY k;

-- Foreign keys and triggers act, through a parent whose partition has other column numbers.
CREATE TABLE orders (k int PRIMARY KEY, v int, gone bool) PARTITION BY RANGE (k)
	WITH (merge_engine = versioned, version_column = v, delete_column = gone);
CREATE TABLE orders_0 (gone bool, v int, k int PRIMARY KEY) USING txtable
	WITH (merge_engine = versioned, version_column = v, delete_column = gone);
ALTER TABLE orders ATTACH PARTITION orders_0 DEFAULT;
CREATE TABLE lines (k int PRIMARY KEY, o int REFERENCES orders ON DELETE CASCADE, v int, gone bool) USING txtable
	WITH (merge_engine = versioned, version_column = v, delete_column = gone);
CREATE TABLE invoices (o int REFERENCES orders);
CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	IF TG_LEVEL = 'ROW' THEN
		RAISE NOTICE '% row %', TG_WHEN, OLD.k;
		RETURN CASE WHEN OLD.k <> 4 THEN OLD END;
	END IF;
	RAISE NOTICE 'statement: %', (SELECT array_agg(o ORDER BY k) FROM old_rows o);
	RETURN NULL;
END $$;
CREATE TRIGGER a BEFORE DELETE ON orders FOR EACH ROW EXECUTE FUNCTION tell();
CREATE TRIGGER b AFTER DELETE ON orders FOR EACH ROW EXECUTE FUNCTION tell();
CREATE TRIGGER c AFTER DELETE ON orders REFERENCING OLD TABLE AS old_rows EXECUTE FUNCTION tell();
INSERT INTO orders SELECT k, 5 FROM generate_series(1, 5) k;
INSERT INTO lines SELECT k, k, 5 FROM generate_series(1, 5) k;
INSERT INTO invoices VALUES (5);
COPY orders FROM stdin (FORMAT csv);
1,6,t
2,4,t
3,5,t
4,6,t
6,1,f
6,2,t
\.
\set VERBOSITY sqlstate
INSERT INTO orders VALUES (5, 6, true);
\set VERBOSITY terse
SELECT * FROM orders ORDER BY k;

-- Neither a deleting row nor one that comes too late needs its parent.
INSERT INTO lines VALUES (1, 1, 7, true);
INSERT INTO lines VALUES (1, 1, 6, false);
INSERT INTO lines VALUES (1, 1, 8, false);
INSERT INTO invoices VALUES (1);
SELECT * FROM lines ORDER BY k;

-- Nor does one that a trigger cancels, so that the key has no write of this transaction's.
CREATE TRIGGER a BEFORE DELETE ON lines FOR EACH ROW EXECUTE FUNCTION tell();
INSERT INTO lines VALUES (4, 99, 7, true);
COPY lines FROM stdin (FORMAT csv);
4,99,7,t
\.
SELECT * FROM lines WHERE k = 4;

-- A late row loses to a remembered delete through every kind of maintenance and rewrite.
CREATE TABLE t (k int PRIMARY KEY, v int, a int, gone bool) USING txtable
	WITH (merge_engine = versioned, version_column = v, delete_column = gone, auto_maintenance = off);
CREATE FUNCTION after_late_rows() RETURNS bigint LANGUAGE sql AS $$
	INSERT INTO t (k, v) SELECT k, 4 FROM generate_series(1, 100) k;
	SELECT count(*) FROM t
$$;
INSERT INTO t SELECT k, 5, k, k > 10 FROM generate_series(1, 100) k;
SELECT after_late_rows();
SELECT FROM txtable.compact('t');
SELECT after_late_rows();
VACUUM FULL t;
ANALYZE t;
SELECT after_late_rows(), reltuples FROM pg_class WHERE oid = 't'::regclass;
ALTER TABLE t SET (buckets = 3);
SELECT after_late_rows();
ALTER TABLE t ALTER k TYPE bigint, ALTER v TYPE bigint;
SELECT after_late_rows();
ALTER TABLE t ALTER a TYPE text USING 'x' || a;
SELECT after_late_rows();
ALTER TABLE t SET UNLOGGED;
ALTER TABLE t SET LOGGED, ADD r float8 DEFAULT random();
SELECT after_late_rows();
ALTER TABLE t RESET (delete_column), SET (retention = '0');
ALTER TABLE t ALTER r TYPE text;
SELECT FROM txtable.compact('t'), txtable.expire('t');
SELECT after_late_rows();
SELECT * FROM txtable.verify('t');
ALTER TABLE t ALTER v TYPE int USING v - 1;
SELECT after_late_rows();
DROP TABLE t;

-- It lapses by commit times, whenever maintenance ran, and its space then comes back.
CREATE TABLE t (k int PRIMARY KEY, v int, a int, gone bool) USING txtable
	WITH (merge_engine = versioned, version_column = v, delete_column = gone, auto_maintenance = off,
		retention = '300 milliseconds', buckets = 1, autovacuum_enabled = off);
INSERT INTO t SELECT k, 5, k, true FROM generate_series(1, 2000) k;
SELECT FROM txtable.compact('t');
ALTER TABLE t SET (retention = '1 day');
DO $$
BEGIN
	FOR k IN 1 .. 25 LOOP
		PERFORM set_config('txtable.tail_limit', (k % 2 * 64)::text, true), pg_sleep(0.02);
		INSERT INTO t VALUES (k, 4, k);
		COMMIT;
		PERFORM txtable.flush('t'), txtable.cluster('t') WHERE k % 8 = 0;
	END LOOP;
END $$;
CREATE VIEW lapses AS
SELECT array_agg(version - 1 ORDER BY version) = (SELECT array_agg(k::bigint ORDER BY k) FROM t) AS in_time
FROM txtable.history('t')
WHERE committed_at > (SELECT committed_at + '300 milliseconds' FROM txtable.history('t') WHERE version = 1);
TABLE lapses;
SELECT FROM txtable.compact('t');
TABLE lapses;
SELECT sum(rows) = (SELECT count(*) FROM t) AS only_rows_are_left FROM txtable.files('t') WHERE current;
DROP VIEW lapses;

-- With nothing else to compact, too.
TRUNCATE t;
ALTER TABLE t SET (retention = '1 second');
INSERT INTO t SELECT k, 5, k, k > 10 FROM generate_series(1, 100) k;
SELECT FROM txtable.compact('t');
SELECT FROM pg_sleep(2);
SELECT FROM txtable.compact('t');
SELECT sum(rows) FROM txtable.files('t') WHERE current;

-- A row that loses when an index is built stays lost, or the index would lack it.
ALTER TABLE t SET (retention = '400 milliseconds');
INSERT INTO t VALUES (50, 9, 0, true);
BEGIN;
INSERT INTO t VALUES (50, 8, 50);
CREATE INDEX ON t (a);
SELECT FROM pg_sleep(0.45);
COMMIT;
SELECT * FROM txtable.verify('t');
DROP TABLE t;

-- So does one that a new partition did not find in the default one.
CREATE TABLE t (k int PRIMARY KEY, v int, gone bool) PARTITION BY RANGE (k);
CREATE TABLE t_rest PARTITION OF t DEFAULT USING txtable
	WITH (merge_engine = versioned, version_column = v, delete_column = gone, retention = '400 milliseconds');
INSERT INTO t VALUES (5, 9, true);
DO $$
BEGIN
	INSERT INTO t VALUES (5, 8);
	CREATE TABLE t_low PARTITION OF t FOR VALUES FROM (0) TO (10);
	PERFORM pg_sleep(0.45);
EXCEPTION WHEN check_violation THEN
	-- On a slow machine, the delete had lapsed already.
END $$;
SELECT * FROM t_rest;
DROP TABLE t;

-- Any order of the same events gives the same table.
CREATE TABLE events AS SELECT n % 40 AS k, n AS v, md5(n::text) AS a, n * n % 7 < 3 AS gone FROM generate_series(1, 400) n;
CREATE TABLE t (LIKE events, PRIMARY KEY (k)) USING txtable
	WITH (merge_engine = versioned, version_column = v, delete_column = gone, auto_maintenance = off);
CREATE VIEW newest AS SELECT * FROM (SELECT DISTINCT ON (k) * FROM events ORDER BY k, v DESC) e WHERE NOT gone;
DO $$
BEGIN
	FOR shuffle IN 1 .. 12 LOOP
		TRUNCATE t;
		FOR batch IN 0 .. 7 LOOP
			PERFORM set_config('txtable.tail_limit', ((shuffle + batch) % 3 * 64)::text, true);
			INSERT INTO t SELECT * FROM events WHERE hashint4(v * shuffle + shuffle) & 7 = batch ORDER BY hashint4(v + shuffle);
			COMMIT;
			EXECUTE format('SELECT txtable.%s(''t'')', ('{flush,cluster,compact,latest_version}'::text[])[1 + (hashint4(shuffle * 8 + batch) & 3)]);
		END LOOP;
		ASSERT NOT EXISTS ((TABLE t EXCEPT ALL TABLE newest) UNION ALL (TABLE newest EXCEPT ALL TABLE t));
	END LOOP;
END $$;
SELECT count(*) FROM t;

-- ttl passes over remembered deletes, and makes none.
CREATE TABLE aging (k int PRIMARY KEY, seen timestamptz, gone bool) USING txtable
	WITH (merge_engine = versioned, version_column = seen, delete_column = gone, auto_maintenance = off, ttl = '1 day', ttl_column = seen);
INSERT INTO aging VALUES (1, '2020-01-02', true), (2, '2020-01-02', false);
SELECT FROM txtable.compact('aging');
INSERT INTO aging VALUES (1, '2020-01-01');
SELECT txtable.apply_ttl('aging');
INSERT INTO aging VALUES (1, '2020-01-01'), (2, '2020-01-01');
SELECT k FROM aging;

SET client_min_messages = warning;
DROP SCHEMA deleting CASCADE;
DROP ROLE regress_deleter;
