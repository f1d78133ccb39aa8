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

-- Nor does it read them, but whatever looks at the row finds them there.  t/unread_values.pl shows the former.
CREATE FUNCTION twin.note_rows() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	IF TG_LEVEL = 'ROW' THEN
		INSERT INTO seen VALUES (TG_WHEN, md5(OLD::text), md5(NEW::text));
	ELSE
		INSERT INTO seen SELECT 'table', md5(fresh::text) FROM fresh;
	END IF;
	RETURN NEW;
END $$;
CALL on_both('CREATE TABLE seen (moment text, old_row text, new_row text) USING heap');
CALL create_both('u', 'k int PRIMARY KEY, n int, doc text, data jsonb, spare bytea', 'buckets = 2');
CALL on_both($$INSERT INTO u SELECT k, 0, document(k, 9000), to_jsonb(document(-k, 4000)),
	CASE WHEN k % 3 > 0 THEN document(k + 100, 4000)::bytea END FROM generate_series(1, 60) k$$);
CREATE PROCEDURE twin.updates(rounds int) LANGUAGE plpgsql AS $$
BEGIN
	FOR round IN 1 .. rounds LOOP
		PERFORM twin.same(format(one_of(
			'UPDATE u SET n = n + 1 WHERE %s',
			'UPDATE u SET n = n + 1 WHERE %s RETURNING md5(doc), md5(u::text)',
			'WITH c AS (UPDATE u SET n = n + 1 WHERE %s RETURNING *) SELECT md5(c::text) FROM c',
			'UPDATE u SET doc = doc WHERE %s',
			'UPDATE u SET doc = reverse(doc) WHERE %s AND n %% 3 = 0',
			'UPDATE u SET data = to_jsonb(doc) WHERE %s AND n %% 5 = 0',
			'UPDATE u SET k = -k WHERE %s AND k %% 7 = 0',
			'SELECT md5(u::text) FROM u WHERE %s FOR UPDATE',
			'DELETE FROM u WHERE %s AND n = 9 RETURNING md5(doc)',
			'INSERT INTO u (k, n) SELECT k, n + 1 FROM u WHERE %s /*upsert n*/',
			'INSERT INTO u (k, doc) SELECT k, upper(doc) FROM u WHERE %s AND n %% 4 = 0 /*upsert doc*/',
			'MERGE INTO u USING (SELECT k AS j FROM u WHERE %s) s ON k = j
				WHEN MATCHED AND n %% 2 = 0 THEN UPDATE SET n = n + 3 WHEN MATCHED AND doc < ''8'' THEN UPDATE SET n = n + 1'),
			one_of('k = 5', 'k = 6', 'k BETWEEN 10 AND 14', 'k % 4 = 1', 'k < 30')));
		IF pick(3) = 0 THEN COMMIT; END IF;
		IF pick(12) = 0 THEN COMMIT; CALL add_layer('u', one_of('clustered', 'compacted', 'compacted')); COMMIT; END IF;
	END LOOP;
END $$;
CALL add_layer('u', 'compacted');
SELECT FROM setseed(0.5);
CALL updates(100);
SELECT same('TABLE u');
CALL on_both($$ALTER TABLE u ADD CHECK (length(doc) > 8000), ADD size int GENERATED ALWAYS AS (n + length(doc)) STORED$$);
CALL add_layer('u', 'compacted');
CALL updates(30);
CALL on_both('CREATE TRIGGER after AFTER UPDATE ON u FOR EACH ROW EXECUTE FUNCTION note_rows()');
CALL on_both('CREATE TRIGGER whole AFTER UPDATE ON u REFERENCING NEW TABLE fresh EXECUTE FUNCTION note_rows()');
CALL add_layer('u', 'compacted');
CALL on_both('UPDATE u SET n = n + 1');
CALL on_both('UPDATE u SET n = n + 1 WHERE k < 20');
CALL on_both('CREATE TRIGGER before BEFORE UPDATE ON u FOR EACH ROW EXECUTE FUNCTION note_rows()');
CALL on_both('UPDATE u SET n = n + 1 WHERE k > 10');
SELECT same('TABLE u'), same('TABLE seen');

-- A long chain is remembered without them, and a row that changes partitions takes them along.
CALL on_both('CREATE TABLE parts (k int PRIMARY KEY, n int, doc text) PARTITION BY RANGE (k)');
CALL on_both('CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (100)');
CALL on_both('CREATE TABLE high PARTITION OF parts FOR VALUES FROM (100) TO (200)');
CALL on_both('INSERT INTO parts SELECT k, 0, document(k, 20000) FROM generate_series(95, 104) k');
SELECT FROM txtable.compact('tx.parts');
BEGIN;
DO $$ BEGIN FOR i IN 1 .. 70 LOOP CALL on_both('UPDATE parts SET n = n + 1 WHERE k = 96'); END LOOP; END $$;
SELECT same('SELECT * FROM parts WHERE k = 96 FOR UPDATE');
CALL on_both('UPDATE parts SET k = (k + 100) % 200 WHERE k % 2 = 0');
COMMIT;
SELECT same('TABLE parts');

-- In a file, even a DELETE has the default of a column that was added since.  It is no row's value.
CALL create_both('grown', 'k int PRIMARY KEY, n int, old text', 'buckets = 1');
CALL on_both('INSERT INTO grown SELECT k, 0, document(k, 40000) FROM generate_series(1, 2) k');
SELECT FROM txtable.compact('tx.grown');
CALL on_both('DELETE FROM grown');
CALL on_both('ALTER TABLE grown ADD doc text DEFAULT $$the default$$');
CALL on_both('INSERT INTO grown SELECT k, 0, NULL, document(k, 20000) FROM generate_series(3, 6) k');
SELECT FROM txtable.flush('tx.grown');
CALL on_both('INSERT INTO grown (k, doc) VALUES (1, $$mine$$)');
CALL on_both('UPDATE grown SET n = 1 WHERE k = 1 RETURNING doc');
CALL on_both('UPDATE grown SET n = 1 WHERE k = 2');
SELECT k, n, doc FROM grown WHERE k < 3;

-- An UPDATE goes past the merge engine.
CREATE TABLE sums (k int PRIMARY KEY, n int, doc text) USING txtable WITH (merge_engine = aggregation, aggregates = 'n=sum');
INSERT INTO sums VALUES (1, 5, document(1, 3000));
UPDATE sums SET n = 7;
INSERT INTO sums (k, n) VALUES (1, 1);
SELECT n, doc = document(1, 3000) FROM sums;
CALL drop_twins();
