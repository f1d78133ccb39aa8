-- Large writes: records that are kept by column, and those of many tables that are parked.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on
SET jit = off;

CREATE FUNCTION twin.by_column() RETURNS bool LANGUAGE sql AS $$
	SELECT count(*) > 0 FROM pg_backend_memory_contexts WHERE name = 'txtable columns'
$$;
CREATE FUNCTION twin.made(low int, high int, seed int)
RETURNS TABLE (k int, a smallint, n numeric, s text, u uuid, o oid, c "char", f float8[], late text)
LANGUAGE sql IMMUTABLE AS $$
	SELECT k, nullif(h % 100, 7)::smallint, h % 1000 / CASE WHEN k % 5000 = 0 THEN 7.0 ELSE 1 END,
		CASE WHEN h % 999 = 0 THEN repeat(md5(h::text), 400) WHEN h % 9 <> 0 THEN 's' || h % 300 END,
		md5(h::text)::uuid, (4294900000 - k)::oid, (h % 128)::"char", ARRAY[h, 0.5],
		CASE WHEN h % 3000 = 1 THEN 'rare' END
	FROM generate_series(low, high) k, hashint4(k + seed * 1000000) h ORDER BY h
$$;
\set columns 'a smallint, n numeric, s text, u uuid, o oid, c "char", f float8[], late text'
\set all '/*upsert a, n, s, u, o, c, f, late*/'
SELECT set_config('twin.all', :'all', false) \gset
CREATE PROCEDURE twin.upsert(low int, high int, seed int) LANGUAGE sql AS $$
	CALL twin.on_both(format('INSERT INTO t SELECT * FROM made(%s, %s, %s) %s', low, high, seed,
		current_setting('twin.all')))
$$;

-- A load goes by column to one file a bucket.  A read takes it back to rows, and loses nothing.
CALL create_both('t', 'k int PRIMARY KEY, ' || :'columns', 'buckets = 2');
CREATE INDEX ON t (s);
BEGIN;
CALL upsert(-4000, 4000, 1);
CALL on_both($$INSERT INTO t (k, s) SELECT k, 'partial' FROM generate_series(3000, 6000) k /*upsert s*/$$);
CALL upsert(3500, 3600, 2);
SELECT by_column();
COMMIT;
SELECT count(*) FROM txtable.files('t');
SELECT same('TABLE t'), same($$SELECT * FROM t WHERE s = 's17'$$);
BEGIN;
CALL upsert(0, 5000, 3);
DECLARE early CURSOR FOR SELECT count(*), count(late) FROM t WHERE k > 9000;
SELECT by_column();
CALL on_both($$INSERT INTO t (k, a) SELECT k, 1 FROM generate_series(4000, 12000) k /*upsert a*/$$);
SELECT by_column();
SELECT same('SELECT * FROM t WHERE k = 4500');
FETCH early;
CALL on_both('DELETE FROM t WHERE k % 7 = 0');
CALL upsert(0, 3000, 4);
COMMIT;
SELECT same('TABLE t');

-- Savepoints cut the columns back, or start within what they copied.  So do errors in a row.
CREATE PROCEDURE twin.nested(depth int) LANGUAGE plpgsql AS $$
DECLARE
	low int;
BEGIN
	FOR step IN 1 .. 3 LOOP
		BEGIN
			low := pick(12000);
			CALL upsert(low, low + one_of('3', '700', '3000')::int, pick(1000));
			IF depth > 0 AND pick(2) = 0 THEN CALL nested(depth - 1); END IF;
			IF pick(6) = 0 THEN CALL on_both('SELECT * FROM t WHERE k = ' || low); END IF;
			IF pick(3) = 0 THEN
				INSERT INTO t (k) SELECT 1 / (2500 - g) + g FROM generate_series(1, 2500) g;
			END IF;
		EXCEPTION WHEN division_by_zero THEN
		END;
	END LOOP;
END $$;
SELECT FROM setseed(0.25);
CALL nested(2);
BEGIN;
SET LOCAL txtable.write_buffer = '6MB';
CALL nested(3);
COMMIT;
SELECT same('TABLE t');

-- Columns come and go in the middle of a load.
BEGIN;
SAVEPOINT narrow;
CALL on_both('ALTER TABLE t ADD x int DEFAULT 7');
CALL on_both('INSERT INTO t (k, x) SELECT k, k FROM generate_series(20000, 23000) k');
SELECT by_column();
ROLLBACK TO narrow;
CALL upsert(2000, 6000, 6);
SAVEPOINT narrow;
CALL on_both('ALTER TABLE t ADD x int DEFAULT 7');
CALL on_both('INSERT INTO t (k, x) VALUES (30000, 1)');
ROLLBACK TO narrow;
CALL upsert(5000, 5100, 7);
COMMIT;
BEGIN;
CALL upsert(1, 2048, 9);
SAVEPOINT wide;
CALL on_both('ALTER TABLE t DROP s, DROP o');
CALL on_both('INSERT INTO t (k) SELECT generate_series(20000, 20100)');
SELECT by_column();
ROLLBACK TO wide;
SELECT by_column();
CALL upsert(2000, 5000, 10);
SAVEPOINT wide;
CALL on_both('ALTER TABLE t DROP s, DROP o');
SET LOCAL txtable.write_buffer = '64kB';
CALL on_both('INSERT INTO t (k) SELECT generate_series(20000, 20100)');
ROLLBACK TO wide;
COMMIT;
SELECT same('TABLE t');
BEGIN;
CALL upsert(0, 3000, 8);
CALL on_both($$ALTER TABLE t DROP u, ADD y text DEFAULT 'y'$$);
COMMIT;
SELECT same('TABLE t');
SELECT txtable.compact('t'), same('TABLE t');
SELECT * FROM txtable.verify('t');

-- Other keys, and none.
CREATE FUNCTION twin.load(key text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	CALL create_both('keyed', 'k int, a smallint, n numeric, s text, u uuid' || key);
	CALL on_both($s$INSERT INTO keyed SELECT k, k % 3, k / 4.0, repeat('k', k % 20) || k, u
		FROM made(1, 6000, 1)$s$);
	ASSERT by_column();
	RETURN same('TABLE keyed');
END $$;
SET txtable.write_buffer = '4MB';
CREATE PROCEDURE twin.load_each(VARIADIC keys text[]) LANGUAGE plpgsql AS $$
DECLARE
	key text;
BEGIN
	FOREACH key IN ARRAY keys LOOP
		RAISE NOTICE '%', load(key);
		COMMIT;
		ASSERT NOT EXISTS (SELECT FROM txtable.verify('keyed'));
		CALL on_both('TABLE keyed');
		CALL on_both('DROP TABLE keyed');
	END LOOP;
END $$;
CALL load_each('', ', PRIMARY KEY (s)', ', PRIMARY KEY (u)', ', PRIMARY KEY (n)', ', PRIMARY KEY (a, s)');
RESET txtable.write_buffer;
CALL create_both('long', 'k text PRIMARY KEY');
INSERT INTO long SELECT CASE k WHEN 3000 THEN repeat('x', 9000) ELSE k::text END FROM generate_series(1, 3000) k;

-- Every merge engine, with keys that repeat.
CREATE TABLE sums (k int PRIMARY KEY, v bigint) USING txtable WITH (merge_engine = aggregation, aggregates = 'v=sum');
CREATE TABLE firsts (k int PRIMARY KEY, v bigint) USING txtable WITH (merge_engine = first_row);
CREATE TABLE versions (k int PRIMARY KEY, v bigint) USING txtable WITH (merge_engine = versioned, version_column = 'v');
CREATE TABLE lasts (k int PRIMARY KEY, v bigint) USING txtable;
CREATE TABLE twin.events AS SELECT g, g % 2500 AS k, hashint4(g) AS v FROM generate_series(1, 9000) g;
INSERT INTO sums SELECT k, v FROM events ORDER BY g;
INSERT INTO firsts SELECT k, v FROM events ORDER BY g;
INSERT INTO versions SELECT k, v FROM events ORDER BY g;
INSERT INTO lasts SELECT k, v FROM events ORDER BY g;
SELECT same('TABLE sums', 'SELECT k, sum(v) FROM events GROUP BY k'),
	same('TABLE firsts', 'SELECT k, (array_agg(v ORDER BY g))[1] FROM events GROUP BY k'),
	same('TABLE versions', 'SELECT k, max(v) FROM events GROUP BY k'),
	same('TABLE lasts', 'SELECT k, (array_agg(v ORDER BY g DESC))[1] FROM events GROUP BY k');

-- Triggers find the rows that were written before them.
CALL create_both('watched', 'k int PRIMARY KEY, seen bigint');
CREATE FUNCTION twin.look() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	NEW.seen := (SELECT count(*) FROM watched);
	RETURN NEW;
END $$;
CALL on_both('CREATE TRIGGER look BEFORE INSERT ON watched FOR EACH ROW WHEN (NEW.k % 3000 = 0) EXECUTE FUNCTION look()');
CALL on_both('INSERT INTO watched SELECT generate_series(1, 10000)');
SELECT same('TABLE watched');

-- COPY fills in defaults and generated columns, and may fail at any row.  Sources may be toasted.
\getenv builddir PG_ABS_BUILDDIR
\set file :builddir /results/bulk_load.data
SELECT format('COPY copied (k, s, n, u) FROM %L', :'file') AS copy \gset
CALL create_both('copied', $$k int, gone text, s text, n numeric, u uuid, id serial,
	d text DEFAULT repeat('d', 180), g text GENERATED ALWAYS AS (left(s, 40) || k) STORED$$);
CALL on_both('ALTER TABLE copied DROP gone');
CREATE TABLE twin.source AS SELECT k, s, n, u FROM made(1, 7000, 1);
UPDATE source SET s = (SELECT string_agg(md5((k + g)::text), '') FROM generate_series(1, 300) g) WHERE k % 500 = 0;
BEGIN;
COPY (SELECT * FROM source WHERE k <= 3000) TO :'file';
CALL on_both(:'copy');
COPY (SELECT k, s, n, CASE k WHEN 6500 THEN 'bad' ELSE u::text END FROM source WHERE k > 3000 ORDER BY k) TO :'file';
SELECT same(:'copy'), by_column();
CALL on_both('INSERT INTO copied (k, s, n, u, id) SELECT k, s, n, u, 0 FROM source WHERE k > 5000');
SELECT by_column();
COMMIT;
SELECT same('TABLE copied');

-- Rows of a heap: small and large, with toasted values, and with defaults that they do not store.
CREATE TABLE twin.staged USING heap AS
SELECT k, nullif(repeat('s', k % 260), 's') AS s, md5(k::text)::uuid AS u, k / 7.0 AS n,
	CASE WHEN k % 500 = 0 THEN (SELECT string_agg(md5(i::text), '') FROM generate_series(1, k) i)
		WHEN k % 500 = 1 THEN repeat('z', 5000) END AS toasted
FROM generate_series(1, 3000) k;
CALL on_both('CREATE TABLE unstaged (LIKE staged, PRIMARY KEY (k))');
SELECT same('INSERT INTO unstaged SELECT * FROM staged RETURNING *'), same('TABLE unstaged');
CALL on_both('DROP TABLE unstaged');
ALTER TABLE staged ADD i int DEFAULT 7, ADD added text DEFAULT 'not stored';
UPDATE staged SET added = k WHERE k % 3 = 0;
CALL on_both('CREATE TABLE unstaged (LIKE staged, PRIMARY KEY (k))');
SELECT same('INSERT INTO unstaged SELECT * FROM staged RETURNING *');
DROP TABLE staged;
SELECT same('TABLE unstaged');

-- A load over many partitions, far past the buffer, makes no more than one file for each bucket.
CALL on_both('CREATE TABLE p (k int PRIMARY KEY, v text) PARTITION BY HASH (k)');
DO $$ BEGIN
	FOR i IN 0 .. 99 LOOP
		CALL on_both(format('CREATE TABLE p%s PARTITION OF p FOR VALUES WITH (MODULUS 100, REMAINDER %1$s)', i));
	END LOOP;
END $$;
CREATE FUNCTION twin.files_by_bucket(OUT files numeric, OUT most bigint) LANGUAGE sql AS $$
	SELECT coalesce(sum(count), 0), max(count) FROM (
		SELECT count(*) FROM pg_partition_tree('tx.p'), txtable.files(relid) WHERE isleaf
		GROUP BY relid, bucket) counts
$$;
SET txtable.write_buffer = '2MB';
CALL on_both('INSERT INTO p SELECT k, md5(k::text) FROM generate_series(1, 20000) k');
SELECT files, same('TABLE p') FROM files_by_bucket();
CALL on_both('TRUNCATE p');
CALL on_both('INSERT INTO p SELECT k, md5(k::text) FROM generate_series(1, 90000) k');
SELECT files BETWEEN 200 AND 400, most, same('TABLE p') FROM files_by_bucket();

-- Parked records are rolled back, found by key, and scanned within bounded memory.
BEGIN;
CALL on_both($$INSERT INTO p SELECT k, 'kept' FROM generate_series(1, 20000) k /*upsert v*/$$);
SAVEPOINT before;
CALL on_both($$INSERT INTO p SELECT k, 'undone' FROM generate_series(10000, 40000) k /*upsert v*/$$);
ROLLBACK TO before;
CALL on_both($$INSERT INTO p SELECT k, 'later' FROM generate_series(15000, 60000) k /*upsert v*/$$);
SELECT same('SELECT * FROM p WHERE k IN (1, 12000, 16000)');
CALL on_both($$UPDATE p SET v = v || '!' WHERE k % 100 = 0$$);
SELECT same('TABLE p');
SELECT sum(total_bytes) < 8000000 FROM pg_backend_memory_contexts WHERE name = 'txtable records';
COMMIT;
SELECT same('TABLE p');
BEGIN;
CALL on_both($$INSERT INTO p SELECT k, 'for workers' FROM generate_series(1, 30000) k /*upsert v*/$$);
CALL use_workers(true);
SELECT same('SELECT v, count(*) FROM p WHERE k < 31000 GROUP BY v');
ROLLBACK;
RESET txtable.write_buffer;

CALL drop_twins();
