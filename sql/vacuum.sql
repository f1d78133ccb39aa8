-- VACUUM lets go of xids; VACUUM FULL and CLUSTER compact, and keep history.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/outwait.sql
\set ECHO all
CREATE TABLE vac (k int PRIMARY KEY, a int, gone text) USING txtable
	WITH (buckets = 2, auto_maintenance = off, autovacuum_enabled = off);
INSERT INTO vac SELECT g, g, 'x' FROM generate_series(1, 100) g;
SELECT FROM txtable.create_tag('vac', 'first');
SELECT txtable.compact('vac');
UPDATE vac SET a = -a WHERE k <= 10;
SELECT txtable.flush('vac');
BEGIN;
DELETE FROM vac WHERE k > 90;
SELECT pg_current_xact_id()::xid AS last_writer \gset
COMMIT;

CALL pg_temp.outwait_others();
VACUUM FREEZE vac;
SELECT age(relfrozenxid) < age(:'last_writer'::xid) AS advanced FROM pg_class WHERE relname = 'vac';
SELECT unflushed_commits FROM txtable.tables WHERE relid = 'vac'::regclass;
SELECT count(*), sum(a) FROM vac;

-- It counts the rows, though some are in a base and others in deltas.
SELECT reltuples FROM pg_class WHERE relname = 'vac';

-- Rows in a base, in deltas and in the tail, all older than a column with a default.
INSERT INTO vac (k, a) VALUES (1, 1000), (200, 200);
ALTER TABLE vac DROP gone, ADD c text DEFAULT 'added';
CREATE VIEW vac_state AS
	SELECT h.*, count(*), sum(a), count(*) FILTER (WHERE c = 'added') AS defaults
	FROM txtable.history('vac') h, txtable.version_as_of(NULL::vac, h.version)
	GROUP BY 1, 2, 3, 4;
CREATE TABLE vac_before AS TABLE vac_state;
SELECT version, upserted, deleted, count, sum, defaults FROM vac_before ORDER BY 1;
SELECT min(path) AS old_file FROM txtable.files('vac') \gset

VACUUM FULL vac;
(TABLE vac_state EXCEPT TABLE vac_before) UNION ALL (TABLE vac_before EXCEPT TABLE vac_state);
SELECT kind, count(*), sum(rows) FROM txtable.files('vac') WHERE current GROUP BY 1;
SELECT txtable.tag_version('vac', 'first'), reltuples, pg_stat_file(:'old_file', true) IS NULL AS removed
FROM pg_class WHERE relname = 'vac';
SELECT * FROM txtable.verify('vac');

-- CLUSTER takes the transaction's own writes along, and rolls back.
BEGIN;
INSERT INTO vac VALUES (300, 300, 'own');
ALTER TABLE vac DROP a CASCADE;
CLUSTER vac USING vac_pkey;
SELECT * FROM vac WHERE k >= 200 ORDER BY k;
ROLLBACK;
BEGIN;
INSERT INTO vac VALUES (400, 400, 'own');
CLUSTER vac USING vac_pkey;
DELETE FROM vac WHERE k = 2;
COMMIT;
SELECT * FROM vac WHERE k >= 200 OR k <= 3 ORDER BY k;
TABLE vac_before EXCEPT TABLE vac_state;
SELECT txtable.latest_version('vac');

-- With no history to keep, only the bases are left.
SELECT FROM txtable.drop_tag('vac', 'first');
ALTER TABLE vac SET (retention = '0');
CALL pg_temp.outwait_others();
VACUUM FULL vac;
SELECT kind, current, count(*), sum(rows) FROM txtable.files('vac') GROUP BY 1, 2;

-- Row numbers carry on in a table without a key.
CREATE TABLE vac_keyless (a int) USING txtable;
VACUUM FULL vac_keyless;
INSERT INTO vac_keyless VALUES (1), (1);
VACUUM FULL vac_keyless;
INSERT INTO vac_keyless VALUES (2);
SELECT * FROM vac_keyless ORDER BY a;

DROP VIEW vac_state;
DROP TABLE vac, vac_before, vac_keyless;
