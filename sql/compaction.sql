-- Compaction and clustering copy the chunks that do not change, and keep row groups large.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on
SET jit = off;
SET txtable.tail_limit = 0;

CREATE FUNCTION twin.prose(n int) RETURNS text LANGUAGE sql IMMUTABLE AS $$
	SELECT string_agg(substr(md5((hashint4(n * 16 + i) & 63)::text), 1, 3 + i % 4), ' ')
	FROM generate_series(1, 4 + n % 5) i
$$;
CALL create_both('t', 'k int PRIMARY KEY, a int, n numeric, few text, free text, u uuid, odd numeric',
	'buckets = 1, compression_level = 0');
CREATE INDEX ON t (u);
CALL on_both($$INSERT INTO t SELECT 2 * k, nullif(k % 1000, 0), k % 977 * 0.01, 'v' || k % 7, prose(k),
	md5(k::text)::uuid, k / 7.0 FROM generate_series(1, 20480) k$$);
SELECT txtable.compact('t');
SELECT DISTINCT attname, encoding FROM txtable.chunks('t') WHERE attname IN ('few', 'free') ORDER BY 1, 2;

-- Reports how many chunks were copied, and then the groups' rows.
CREATE FUNCTION twin.compacted() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	SET LOCAL client_min_messages = debug1;
	PERFORM txtable.compact('t');
	RESET client_min_messages;
	ASSERT NOT EXISTS (SELECT FROM txtable.verify('t'));
	CALL on_both('TABLE t');
	CALL on_both($q$SELECT * FROM t WHERE u IN (md5('5')::uuid, md5('20000')::uuid)$q$);
	CALL on_both($q$SELECT min(u::text), max(odd), sum(n), count(a) FROM t WHERE few >= 'v6' AND odd > 2900$q$);
	RETURN (SELECT string_agg(rows::text, ' ' ORDER BY min::int) FROM txtable.chunks('t') WHERE attname = 'k');
END $$;

-- One value; one column throughout; whole rows that change in one column; a value for a NULL.
CALL on_both($$UPDATE t SET free = 'changed' WHERE k = 10000$$);
SELECT compacted();
CALL on_both($$INSERT INTO t (k, n) SELECT k, 1.25 FROM generate_series(2, 40960, 10) k /*upsert n*/$$);
SELECT compacted();
CALL on_both($$UPDATE t SET a = -k WHERE k % 50 = 0$$);
SELECT compacted();
CALL on_both($$UPDATE t SET a = NULL, n = n * 1.0 WHERE k = 4$$);
SELECT compacted();

-- Chunks with the old file's symbols alternate with those that are spelled anew.
CALL on_both($$UPDATE t SET free = upper(free) WHERE k % 8192 < 4000 AND k % 6 = 0$$);
SELECT compacted();

-- After an insertion or a deletion the groups fall into step again.
CALL on_both($$INSERT INTO t (k) VALUES (5001)$$);
SELECT compacted();
CALL on_both($$DELETE FROM t WHERE k = 20000 OR k BETWEEN 28700 AND 32700$$);
SELECT compacted();
CALL on_both($$INSERT INTO t (k) VALUES (0), (50000)$$);
SELECT compacted();

-- A large value ends its group early.
CALL on_both($$UPDATE t SET free = repeat('large', 60000) WHERE k = 36000$$);
SELECT compacted();

-- Chunks that lack a filter, or have another type or level, are made anew.
CALL on_both($$ALTER TABLE t ALTER free TYPE varchar, ADD x int DEFAULT 3, DROP n, ADD n numeric$$);
CREATE INDEX ON t USING hash (a);
CALL on_both($$UPDATE t SET x = 4 WHERE k = 2$$);
SELECT compacted();
SELECT bool_and(filter_bytes > 0) FROM txtable.chunks('t') WHERE attname = 'a' AND nulls < rows;
ALTER TABLE t SET (compression_level = 3);
CALL on_both($$UPDATE t SET x = 5 WHERE k = 2$$);
SELECT compacted();

-- Many rounds of a few changes leave no small groups, whatever their kind.
SELECT FROM setseed(0.75);
DO $$ BEGIN
	FOR round IN 1 .. 25 LOOP
		CALL on_both(format(one_of('INSERT INTO t (k, a) VALUES (%s, 1) /*upsert a*/',
			'DELETE FROM t WHERE k BETWEEN %s AND %1$s + 900', 'UPDATE t SET free = few WHERE k = %s',
			'INSERT INTO t (k, few) SELECT %s + g, g FROM generate_series(1, 500) g /*upsert few*/'),
			pick(35000)));
		COMMIT;
		PERFORM txtable.compact('t');
		COMMIT;
	END LOOP;
END $$;
SELECT same('TABLE t'), (SELECT count(*) FROM txtable.verify('t'));
SELECT min(rows) > 600 FROM txtable.chunks('t') WHERE attname = 'k' AND max::int < 34000;

-- Clustering keeps each record's version and flags beside the chunks that it copies.
CALL create_both('log', 'k text PRIMARY KEY, v text', 'buckets = 1');
CALL on_both($$INSERT INTO log SELECT 'a' || k, md5(k::text) FROM generate_series(1, 5000) k$$);
SELECT txtable.latest_version('log') AS first \gset
CALL on_both($$INSERT INTO log (k) SELECT 'b' || k FROM generate_series(1, 5000) k$$);
CALL on_both($$DELETE FROM log WHERE k = 'a1'$$);
SELECT txtable.flush('log');
SET client_min_messages = debug1;
SELECT txtable.cluster('log');
RESET client_min_messages;
SELECT same('TABLE log'), same($$SELECT * FROM log WHERE k = 'b4999'$$),
	(SELECT count(*) FROM txtable.version_as_of(NULL::log, :first)),
	(SELECT count(*) FROM txtable.verify('log'));

CALL drop_twins();
