-- An UPDATE does not write the large values that it leaves alone.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on
CREATE FUNCTION twin.document(seed int, size int) RETURNS text LANGUAGE sql
	AS $$ SELECT string_agg(md5(seed || '-' || i), '') FROM generate_series(1, size / 32) i $$;

CALL create_both('t', 'k int PRIMARY KEY, n int, doc text NOT NULL, more bytea', 'buckets = 1');
CALL on_both('INSERT INTO t SELECT k, 0, document(k, 20000), document(-k, 4000)::bytea FROM generate_series(1, 20) k');
CALL add_layer('t', 'compacted');
CREATE FUNCTION twin.delta_kb() RETURNS bigint LANGUAGE sql AS $$
	SELECT txtable.flush('tx.t');
	SELECT sum(bytes)::bigint / 10240 * 10 FROM txtable.files('tx.t') WHERE kind = 'delta' AND current
$$;
CALL on_both('UPDATE t SET n = n + 1');
CALL on_both('INSERT INTO t VALUES (1, 5, $$x$$) ON CONFLICT (k) DO UPDATE SET n = t.n + EXCLUDED.n');
SELECT delta_kb(), same('TABLE t'), same('SELECT n FROM t WHERE doc IS NOT NULL'), same('SELECT k FROM t WHERE doc IS NULL');
CALL on_both('UPDATE t SET more = NULL WHERE k < 5');
CALL on_both('UPDATE t SET k = -k WHERE k = 7');
SELECT delta_kb(), same('TABLE t'), same('SELECT * FROM t WHERE k = 3');
SELECT count(*), bool_and((old_row).doc = (new_row).doc) FROM txtable.changes(NULL::t, 1, 2);

-- A row that is updated all the time is written whole now and then, so that its chain stays short.
DO $$ BEGIN FOR i IN 1 .. 400 LOOP CALL on_both('UPDATE t SET n = n + 1 WHERE k = 10'); END LOOP; END $$;
SELECT delta_kb(), same('TABLE t');
CALL add_layer('t', 'compacted');
SELECT same('TABLE t'), (SELECT count(*) FROM txtable.verify('t'));

CALL play($$
CREATE TABLE t (k int PRIMARY KEY, n int, doc text);
CREATE TABLE keyless (n int, doc text);
INSERT INTO t SELECT k, 0, document(k, 3000) FROM generate_series(1, 3) k;
INSERT INTO keyless SELECT k, doc FROM t;
UPDATE t SET n = n + 1;
UPDATE keyless SET n = n * 2;
INSERT INTO t (k, doc) VALUES (1, document(9, 3000)) /*upsert doc*/;
UPDATE t SET n = n + 1 WHERE k < 3;
ALTER TABLE t ADD extra int DEFAULT 4;
UPDATE t SET extra = extra + n WHERE k = 2;
DELETE FROM keyless WHERE n = 4;
UPDATE keyless SET n = n + 1;
SELECT k, n, extra, left(md5(doc), 4) FROM t;
SELECT n, left(md5(doc), 4) FROM keyless;
$$);

-- An UPDATE goes past the merge engine.
CREATE TABLE sums (k int PRIMARY KEY, n int, doc text) USING txtable WITH (merge_engine = aggregation, aggregates = 'n=sum');
INSERT INTO sums VALUES (1, 5, document(1, 3000));
UPDATE sums SET n = 7;
INSERT INTO sums (k, n) VALUES (1, 1);
SELECT n, doc = document(1, 3000) FROM sums;
CALL drop_twins();
