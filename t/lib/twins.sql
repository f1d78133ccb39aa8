-- The TAP tests' workload: a txtable table, t, and its heap twin, written in the same transactions.
-- Node.pm compares them, which it must do across servers and restarts.
CREATE TABLE t (k int PRIMARY KEY, a int, b text) USING txtable
  WITH (buckets = 2, auto_maintenance = off);
CREATE TABLE twin (k int PRIMARY KEY, a int, b text) USING heap;

-- Concurrent writers take different lanes of keys, so that they never deadlock.
CREATE FUNCTION keys(seed int, size int, lane int) RETURNS SETOF int LANGUAGE sql AS $$
  SELECT DISTINCT lane * 10000 + (hashint8(seed * 100000::bigint + n) & 4095)
  FROM generate_series(1, size) n $$;

-- Whole and partial upserts, updates and deletes.  Up to a size of 20 they go to the tail.
CREATE FUNCTION change(seed int, size int, lane int DEFAULT 0) RETURNS int LANGUAGE sql AS $$
  INSERT INTO t SELECT k, seed, md5(k || '/' || seed) FROM keys(seed, size, lane) k;
  INSERT INTO twin SELECT k, seed, md5(k || '/' || seed) FROM keys(seed, size, lane) k
    ON CONFLICT (k) DO UPDATE SET a = EXCLUDED.a, b = EXCLUDED.b;
  INSERT INTO t (k, a) SELECT k, -seed FROM keys(-seed, size / 2, lane) k;
  INSERT INTO twin (k, a) SELECT k, -seed FROM keys(-seed, size / 2, lane) k
    ON CONFLICT (k) DO UPDATE SET a = EXCLUDED.a;
  UPDATE t SET a = a + 1 WHERE k = ANY (ARRAY(SELECT keys(seed - 1, size / 4, lane)));
  UPDATE twin SET a = a + 1 WHERE k = ANY (ARRAY(SELECT keys(seed - 1, size / 4, lane)));
  DELETE FROM t WHERE k = ANY (ARRAY(SELECT keys(seed - 2, size / 4, lane)));
  DELETE FROM twin WHERE k = ANY (ARRAY(SELECT keys(seed - 2, size / 4, lane)));
  SELECT seed $$;

-- What the twin held at some of t's versions.
CREATE TABLE remembered (version bigint, k int, a int, b text) USING heap;

CREATE PROCEDURE remember() LANGUAGE sql AS $$
  INSERT INTO remembered SELECT (SELECT txtable.latest_version('t')), * FROM twin $$;
