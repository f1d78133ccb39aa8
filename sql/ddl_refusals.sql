-- What a txtable table refuses or warns of, by every route, and its limits.
SET default_table_access_method = txtable;
CREATE TABLE t (k int PRIMARY KEY, v int UNIQUE DEFERRABLE);
\echo :LAST_ERROR_SQLSTATE
\set VERBOSITY terse
CREATE TABLE t (k int PRIMARY KEY DEFERRABLE);
CREATE TABLE t (r int4range, EXCLUDE USING gist (r WITH &&));
CREATE TABLE t (k money PRIMARY KEY);
CREATE TABLE t (k varbit[] PRIMARY KEY);
CREATE TABLE t (k int PRIMARY KEY, v int, j jsonb);
ALTER TABLE t ADD u int UNIQUE INITIALLY DEFERRED;
ALTER TABLE t ALTER k TYPE money;
SELECT count(*) FROM pg_index WHERE indrelid = 't'::regclass;

-- The hint's remedy works in the same statement, and the way back is closed.
ALTER TABLE t ADD UNIQUE (v) DEFERRABLE, SET ACCESS METHOD heap;
ALTER TABLE t SET ACCESS METHOD txtable;
CREATE TABLE alike (LIKE t INCLUDING INDEXES);
ALTER TABLE t DROP CONSTRAINT t_v_key, SET ACCESS METHOD txtable;

-- What a cancelled REINDEX CONCURRENTLY leaves of the key's index works, once it is rebuilt.
BEGIN;
LOCK t IN ROW EXCLUSIVE MODE;
PREPARE TRANSACTION 'refusals';
SET lock_timeout = '100ms';
REINDEX INDEX CONCURRENTLY t_pkey;
RESET lock_timeout;
ROLLBACK PREPARED 'refusals';
ALTER TABLE t ALTER v SET DEFAULT 0;
ALTER TABLE t DROP CONSTRAINT t_pkey;
REINDEX INDEX t_pkey_ccnew;
INSERT INTO t VALUES (1), (1);
ALTER TABLE t ADD CONSTRAINT t_pkey PRIMARY KEY USING INDEX t_pkey_ccnew;

CREATE TABLE p (k int, v int, UNIQUE (k, v) DEFERRABLE) PARTITION BY LIST (k);
CREATE TABLE p1 PARTITION OF p DEFAULT;
CREATE TABLE p1 (k int, v int);
ALTER TABLE p ATTACH PARTITION p1 DEFAULT;
ALTER TABLE p DROP CONSTRAINT p_k_v_key;
ALTER TABLE p ATTACH PARTITION p1 DEFAULT;
ALTER TABLE p ADD UNIQUE (k) DEFERRABLE;

-- A type in a key keeps its attributes, since they decide where a row lies.
CREATE TYPE inner_pair AS (a int, b int);
CREATE TYPE outer_pair AS (a int, pairs inner_pair[]);
CREATE TABLE paired (k outer_pair PRIMARY KEY);
INSERT INTO paired VALUES ((1, ARRAY[(2, 3)::inner_pair]));
ALTER TYPE inner_pair ADD ATTRIBUTE c int;
ALTER TYPE outer_pair DROP ATTRIBUTE a;
ALTER TABLE paired DROP CONSTRAINT paired_pkey;
ALTER TYPE inner_pair ADD ATTRIBUTE c int;
ALTER TABLE paired ADD PRIMARY KEY (k);
SELECT * FROM paired WHERE k = (1, ARRAY[(2, 3, NULL)::inner_pair])::outer_pair;
DROP TABLE paired;
DROP TYPE outer_pair, inner_pair;

-- Indexes that have no effect.
CREATE INDEX ON t USING hash ((v + 1));
CREATE INDEX ON t USING brin (v) WHERE v > 0;
CREATE INDEX ON t USING gin (j);
INSERT INTO t VALUES (1, 1, '{"a": 1}');
ALTER TABLE t ALTER v TYPE bigint;
SET enable_seqscan = off;
SELECT k FROM t WHERE j @> '{"a": 1}' AND v + 1 = 2 AND v > 0;
RESET enable_seqscan;

SET allow_in_place_tablespaces = on;
CREATE TABLESPACE regress_elsewhere LOCATION '';
CREATE TABLE placed (k int) TABLESPACE regress_elsewhere;
ALTER TABLE t SET TABLESPACE regress_elsewhere;
ALTER TABLE ALL IN TABLESPACE regress_elsewhere SET TABLESPACE pg_default;
SELECT k FROM t;
DROP TABLE placed;
DROP TABLESPACE regress_elsewhere;

-- Publications of tables that log nothing.  Creating one warns of wal_level in words that differ
-- between versions.
ALTER TABLE t SET (changelog = sometimes);
ALTER TABLE t SET (changelog = 'OFF');
ALTER TABLE p1 SET (changelog = false);
SET client_min_messages = error;
CREATE PUBLICATION named FOR TABLE t;
CREATE PUBLICATION named;
CREATE PUBLICATION broad;
RESET client_min_messages;
ALTER PUBLICATION named ADD TABLE t;
ALTER PUBLICATION named SET TABLE p;
ALTER TABLE p DETACH PARTITION p1;
ALTER PUBLICATION named ADD TABLE p;
ALTER TABLE p ATTACH PARTITION p1 DEFAULT;
CREATE TABLE p2 PARTITION OF p DEFAULT WITH (changelog = off);
CREATE TABLE p2 PARTITION OF p DEFAULT USING heap;
ALTER TABLE p2 SET ACCESS METHOD txtable, SET (changelog = off);
ALTER TABLE p2 SET ACCESS METHOD txtable;
ALTER TABLE p2 SET (changelog = off);
CREATE SCHEMA published CREATE TABLE early (k int) WITH (changelog = off) CREATE TABLE carried (k int);
ALTER PUBLICATION broad ADD TABLES IN SCHEMA published;
ALTER TABLE published.carried SET (changelog = off);
CREATE TABLE published.late WITH (changelog = off) AS SELECT 1;
ALTER TABLE p1 SET SCHEMA published;
CREATE UNLOGGED TABLE published.quiet (k int) WITH (changelog = off);
ALTER TABLE published.quiet SET LOGGED;
ALTER TABLE t RESET (changelog);
ALTER PUBLICATION named ADD TABLE t;
DROP PUBLICATION named, broad;
SET client_min_messages = error;
CREATE PUBLICATION everything FOR ALL TABLES;
RESET client_min_messages;
CREATE TABLE published.sent (k int);
CREATE TABLE published.last (k int) WITH (changelog = off);
DROP PUBLICATION everything;

-- The largest allowed values work.
SELECT format('CREATE TABLE wide (%s, PRIMARY KEY (%s)) WITH (buckets = 4096)',
	string_agg(format('c%s int', i) || CASE WHEN i <= 32 OR i > 1590 THEN ' DEFAULT ' || i ELSE '' END, ', '),
	string_agg('c' || i, ', ') FILTER (WHERE i <= 32)) AS definition
FROM generate_series(1, 1600) i \gset
:definition;
INSERT INTO wide (c1) VALUES (1), (2);
INSERT INTO wide (c1, c1600) VALUES (2, -1);
SELECT txtable.compact('wide') \gset
ALTER TABLE wide SET (buckets = 1);
SELECT c1, c32, c1599, c1600 FROM wide ORDER BY c1;

CREATE TABLE long_keys (k text PRIMARY KEY);
INSERT INTO long_keys VALUES (repeat('k', 8188));
INSERT INTO long_keys VALUES (repeat('k', 8193));
ALTER TABLE long_keys DROP CONSTRAINT long_keys_pkey;
INSERT INTO long_keys VALUES (repeat('k', 8193));
ALTER TABLE long_keys ADD PRIMARY KEY (k);
SELECT length(k) FROM long_keys ORDER BY 1;

SET client_min_messages = warning;
DROP SCHEMA published CASCADE;
DROP TABLE t, p, wide, long_keys;
