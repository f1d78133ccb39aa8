-- Streams, timestamp_changes and version_at.
\set VERBOSITY terse
SET default_table_access_method = txtable;
CREATE SCHEMA streaming;
SET search_path = streaming;
CREATE TABLE t (k int PRIMARY KEY, a int) WITH (retention = '0', buckets = 1, auto_maintenance = off);
CREATE VIEW places AS
SELECT relid, name, partition, status, version, latest_version, lag > '0' AS lags, held_bytes > 0 AS holds
FROM txtable.streams ORDER BY relid::text, name, partition::text;
CREATE VIEW batch AS SELECT version, operation, old_row::text, new_row::text FROM txtable.read_stream(NULL::t, 's');

-- Other sessions' snapshots keep places that have moved, so this waits for them to end.
CREATE PROCEDURE forget(rel regclass) LANGUAGE plpgsql AS $$
BEGIN
	PERFORM txtable.compact(rel);
	COMMIT;
	WHILE EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND backend_xmin IS NOT NULL
				  AND pid <> pg_backend_pid()) OR age(pg_snapshot_xmin(pg_current_snapshot())::xid) > 0 LOOP
		PERFORM pg_sleep(0.01);
		COMMIT;
	END LOOP;
	COMMIT;
	PERFORM txtable.expire(rel);
END $$;

INSERT INTO t VALUES (1, 10), (2, 20);
SELECT txtable.create_stream('t', 's'), txtable.create_stream('t', 'With "rows"', true);
TABLE batch;
UPDATE t SET a = 11 WHERE k = 1;
DELETE FROM t WHERE k = 2;
CALL forget('t');
TABLE places;
SELECT version, operation, old_row, new_row, partition FROM txtable.peek_stream(NULL::t, 's');
SELECT version, operation, old_row, new_row, committed_at = (SELECT min(committed_at) FROM txtable.history('t')) AS first
FROM txtable.read_stream(NULL::t, 'With "rows"');

-- The place moves with the transaction, and expiry allows for a rollback.
BEGIN;
SAVEPOINT s;
TABLE batch;
TABLE batch;
ROLLBACK TO s;
SELECT count(*) FROM batch;
SELECT txtable.drop_stream('t', 's'), txtable.expire('t');
ROLLBACK;
SELECT * FROM batch LIMIT 1;
TABLE batch;
CALL forget('t');
TABLE places;
SELECT count(*) FROM txtable.changes(NULL::t, 2, 3);
SELECT txtable.drop_stream('t', 'With "rows"');

-- A transaction's own writes come in the next batch.
BEGIN;
INSERT INTO t VALUES (3, 30);
TABLE batch;
COMMIT;
TABLE batch;

-- max_changes counts changes, not writes, and takes whole versions.
INSERT INTO t VALUES (4, 1), (4, 2), (4, 3);
BEGIN; INSERT INTO t VALUES (5, 1); DELETE FROM t WHERE k = 5; COMMIT;
INSERT INTO t VALUES (6, 1), (7, 1);
INSERT INTO t VALUES (8, 1);
INSERT INTO t VALUES (9, 1);
SELECT n, (SELECT array_agg((new_row).k) FROM txtable.peek_stream(NULL::t, 's', n)) FROM generate_series(1, 6) n;
SELECT new_row FROM txtable.read_stream(NULL::t, 's', 2);
SELECT new_row FROM txtable.read_stream(NULL::t, 's', max_changes => 1);
SELECT new_row FROM txtable.read_stream(NULL::t, 's', NULL);

-- A cursor cannot go on once its read is undone.
INSERT INTO t VALUES (8, 2), (9, 2);
BEGIN;
DECLARE c CURSOR FOR TABLE batch;
SAVEPOINT s;
FETCH c;
ROLLBACK TO s;
FETCH c;
ROLLBACK;

-- Versions that show nothing are passed, and stay so.
SELECT count(*) FROM batch;
BEGIN; INSERT INTO t VALUES (5, 1); DELETE FROM t WHERE k = 5; COMMIT;
BEGIN; INSERT INTO t VALUES (5, 1); DELETE FROM t WHERE k = 5; COMMIT;
SELECT count(*) FROM txtable.read_stream(NULL::t, 's', 1);
SELECT version = latest_version FROM places;

-- It is read once, however it is joined.
INSERT INTO t VALUES (1, 12);
SET enable_material = off;
SELECT g, new_row FROM generate_series(1, 2) g LEFT JOIN txtable.read_stream(NULL::t, 's') ON (new_row).k <= g;
RESET enable_material;

-- Columns come and go.
INSERT INTO t VALUES (1, 13);
ALTER TABLE t RENAME a TO b;
DROP VIEW batch;
ALTER TABLE t ADD c text DEFAULT 'new';
CREATE VIEW batch AS SELECT version, operation, old_row::text, new_row::text FROM txtable.read_stream(NULL::t, 's');
VACUUM FULL t;
SELECT to_json(old_row), to_json(new_row) FROM txtable.read_stream(NULL::t, 's');

-- Nothing is skipped in silence.
\set VERBOSITY default
INSERT INTO t VALUES (1, 14);
SET txtable.max_stream_lag = 0;
CALL forget('t');
RESET txtable.max_stream_lag;
TABLE batch;
TABLE places;
SELECT txtable.drop_stream('t', 's'), txtable.create_stream('t', 's');
TRUNCATE t;
SELECT * FROM txtable.peek_stream(NULL::t, 's');
\set VERBOSITY terse

-- Starting again, in the transaction that reloads the table.
BEGIN;
TRUNCATE t;
SELECT txtable.drop_stream('t', 's'), txtable.create_stream('t', 's');
INSERT INTO t VALUES (1, 15);
TABLE batch;
COMMIT;
SELECT operation, new_row FROM batch;

-- Bad calls.
CREATE TABLE plain (k int) USING heap;
CREATE UNLOGGED TABLE unlogged (k int);
\set VERBOSITY sqlstate
SELECT txtable.create_stream('t', 's');
SELECT txtable.create_stream('t', '');
SELECT txtable.create_stream('t', repeat('n', 64));
SELECT txtable.create_stream('t', NULL);
SELECT txtable.create_stream(NULL, 's');
SELECT txtable.create_stream('t', 'other', NULL);
SELECT txtable.create_stream('t', 'other', consumer => 4000000000::oid);
SELECT txtable.create_stream('plain', 's');
SELECT txtable.create_stream('unlogged', 's');
SELECT txtable.drop_stream('t', 'S');
SELECT * FROM txtable.read_stream(NULL::t, 'S');
SELECT * FROM txtable.read_stream(NULL::t, 's', 0);
SELECT * FROM txtable.read_stream(1, 's');
BEGIN READ ONLY; SELECT count(*) FROM txtable.peek_stream(NULL::t, 's'); TABLE batch; ROLLBACK;
\set VERBOSITY terse
DROP VIEW batch;
ALTER TABLE t SET ACCESS METHOD heap;

-- Partitions, with other orders of columns and a level between.
CREATE TABLE p (k int PRIMARY KEY, a text) PARTITION BY RANGE (k);
CREATE VIEW parts AS
SELECT partition, version, operation, old_row, new_row FROM txtable.read_stream(NULL::p, 's') ORDER BY partition::text, 2, 4, 5;
SELECT txtable.create_stream('p', 's');
SELECT * FROM places WHERE relid = 'p'::regclass;
CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
CREATE TABLE middle (gone int, a text, k int NOT NULL) PARTITION BY RANGE (k);
ALTER TABLE middle DROP gone;
CREATE TABLE p2 PARTITION OF middle FOR VALUES FROM (10) TO (20);
INSERT INTO middle VALUES ('early', 10), ('early', 11);
DELETE FROM middle WHERE k = 11;
SELECT now() AS before_attach \gset
ALTER TABLE p ATTACH PARTITION middle FOR VALUES FROM (10) TO (30);
SELECT clock_timestamp() AS attached \gset
CREATE TABLE p3 PARTITION OF middle FOR VALUES FROM (20) TO (30);
INSERT INTO p VALUES (1, 'a'), (20, 'c');
UPDATE p SET k = 12 WHERE k = 1;
SELECT * FROM places WHERE relid = 'p'::regclass;
SELECT partition, new_row FROM txtable.peek_stream(NULL::p, 's', 1) ORDER BY partition::text;
TABLE parts;
TABLE parts;

SELECT version, operation, old_row, new_row FROM txtable.timestamp_changes(NULL::p, :'attached', 'infinity') ORDER BY 3, 4;
\set VERBOSITY sqlstate
SELECT count(*) FROM txtable.timestamp_changes(NULL::p, :'before_attach', 'infinity');
SELECT count(*) FROM txtable.timestamp_changes(NULL::p, '2001-01-02', '2001-01-01');
\set VERBOSITY terse
SELECT h.version, txtable.version_at('p1', committed_at - '1 us'::interval) AS before, txtable.version_at('p1', committed_at) AS at,
	(SELECT array_agg(operation) FROM txtable.timestamp_changes(NULL::p1, '-infinity', h.committed_at))
FROM txtable.history('p1') h;
SELECT txtable.version_at('p1', 'infinity'), txtable.version_at('p1', NULL);
SELECT txtable.version_at('p', now());

CREATE TABLE on_heap PARTITION OF p FOR VALUES FROM (30) TO (40) USING heap;
CREATE UNLOGGED TABLE on_crash PARTITION OF p FOR VALUES FROM (30) TO (40);
ALTER TABLE p1 SET ACCESS METHOD heap;
ALTER TABLE p1 SET UNLOGGED;
CREATE TABLE mixed (k int) PARTITION BY LIST (k);
ALTER TABLE mixed ATTACH PARTITION plain DEFAULT;
SELECT txtable.create_stream('mixed', 's');
SELECT * FROM txtable.timestamp_changes(NULL::mixed, '-infinity', now());

-- A partition that was read to its end leaves without a word, and comes back as inserts.
ALTER TABLE middle DETACH PARTITION p3 CONCURRENTLY;
DROP TABLE p1;
TABLE parts;
BEGIN;
INSERT INTO p3 VALUES ('meanwhile', 21);
ALTER TABLE middle ATTACH PARTITION p3 FOR VALUES FROM (20) TO (30);
COMMIT;
TABLE parts;
\set VERBOSITY default
BEGIN;
INSERT INTO p VALUES (22, 'own');
ALTER TABLE p DETACH PARTITION middle;
TABLE parts;
ROLLBACK;
INSERT INTO p VALUES (22, 'unread');
BEGIN;
DROP TABLE p3;
SELECT * FROM places WHERE relid = 'p'::regclass;
TABLE parts;
ROLLBACK;
\set VERBOSITY terse
TABLE parts;

-- Privileges and row security are the named table's.
CREATE ROLE regress_consumer;
CREATE ROLE regress_reader;
GRANT USAGE ON SCHEMA streaming TO PUBLIC;
GRANT SELECT ON p TO regress_reader;
GRANT SELECT (k) ON p TO regress_consumer;
SELECT txtable.create_stream('p', 'shared', true, 'regress_consumer');
SET ROLE regress_reader;
SELECT DISTINCT relid, name, consumer FROM txtable.streams ORDER BY 2;
SELECT * FROM txtable.read_stream(NULL::p, 'shared');
SELECT * FROM txtable.peek_stream(NULL::p, 'shared');
SELECT txtable.create_stream('p', 'mine');
TABLE txtable.stream_places;
SET ROLE regress_consumer;
SELECT * FROM txtable.read_stream(NULL::p, 'shared');
SELECT * FROM txtable.timestamp_changes(NULL::p, now(), now());
SELECT txtable.drop_stream('p', 'shared');
SELECT txtable.version_at('t', now());
RESET ROLE;
GRANT SELECT ON p TO regress_consumer;
ALTER TABLE p ENABLE ROW LEVEL SECURITY;
CREATE POLICY shown ON p USING (a <> 'hidden' AND tableoid = 'p3'::regclass);
UPDATE p SET a = 'hidden' WHERE k = 20;
SET ROLE regress_consumer;
SELECT operation, old_row, new_row FROM txtable.read_stream(NULL::p, 'shared') ORDER BY version, 3;
SELECT * FROM txtable.read_stream(NULL::p, 's');
RESET ROLE;

-- A concurrent refresh writes its differences, so a stream can follow a materialized view.
CREATE TABLE source (k int, a int) USING heap;
INSERT INTO source VALUES (1, 1), (2, 2);
CREATE MATERIALIZED VIEW copied USING txtable AS TABLE source;
CREATE UNIQUE INDEX ON copied (k);
SELECT txtable.create_stream('copied', 's');
DELETE FROM source WHERE k = 1;
INSERT INTO source VALUES (3, 3);
REFRESH MATERIALIZED VIEW CONCURRENTLY copied;
SELECT operation, old_row, new_row FROM txtable.read_stream(NULL::copied, 's') ORDER BY 1;
DROP TABLE source CASCADE;

-- Streams go with their tables.
SET client_min_messages = warning;
DROP SCHEMA streaming CASCADE;
DROP ROLE regress_consumer, regress_reader;
SELECT count(*) FROM txtable.stream_places;
