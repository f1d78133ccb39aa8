-- Version groups at their edges, and in any order.  merge_engines and model have the random writes.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/random_writes.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on

-- Each stream has its own clock.  A group that is not given is NULL on a new key, whatever its defaults.
CREATE TABLE o (k int PRIMARY KEY, paid int DEFAULT 99, amount int DEFAULT 0, method text DEFAULT 'cash',
	shipped text, carrier text, note text DEFAULT 'none') USING txtable
	WITH (merge_engine = versioned, version_groups = 'paid(amount, method), shipped(carrier)', auto_maintenance = off);
INSERT INTO o (k, shipped, carrier) VALUES (1, 'e', 'post'), (2, NULL, 'lost');
INSERT INTO o (k, paid, amount) VALUES (1, 1, 10), (3, 5, 30);
INSERT INTO o (k, amount) VALUES (1, 11), (4, 40);
TABLE o ORDER BY k;
COPY o FROM STDIN (FORMAT csv);
1,,,,d,late,noted
2,7,20,card,a,ship,
3,5,31,,,,tie
\.
TABLE o ORDER BY k;

-- An event that changes nothing is no change.  Other statements set what they say.
SELECT txtable.latest_version('o') AS before \gset
INSERT INTO o (k, paid, amount) VALUES (2, 6, 21), (3, 6, 32);
SELECT operation, old_row, new_row FROM txtable.changes(NULL::o, :before, :before + 1);
UPDATE o SET paid = NULL, carrier = 'by hand' WHERE k = 3;
INSERT INTO o (k, amount) VALUES (2, 22), (5, 50) ON CONFLICT (k) DO UPDATE SET amount = EXCLUDED.amount;
INSERT INTO o (k, paid, amount, shipped, carrier) VALUES (2, 1, 0, 'b', 'air'), (6, NULL, 60, 'a', 'sea') RETURNING *;
CREATE TABLE heap.o USING heap AS TABLE o;
SELECT txtable.latest_version('o') AS before \gset
DELETE FROM o;
SELECT txtable.restore('o', :before), same('TABLE o');
ALTER TABLE o ALTER amount TYPE numeric USING amount, SET (buckets = 1);
SELECT same('TABLE o');
TABLE o ORDER BY k;

-- The key's spelling is in no group.
CREATE TABLE spelled (k numeric PRIMARY KEY, v int, a int) USING txtable WITH (merge_engine = versioned, version_groups = 'v(a)');
INSERT INTO spelled VALUES (1.0, 5, 1), (2.0, 5, 1);
INSERT INTO spelled VALUES (1.00, 4, 2), (2.0, 4, 2);
SELECT old_row, new_row FROM txtable.changes(NULL::spelled, 1, 2);

-- Constraints hold for the row that results.  A live key keeps its group, and so meets them.
CREATE DOMAIN sure AS int NOT NULL DEFAULT 1;
CREATE TABLE c (k int PRIMARY KEY, v int, a int NOT NULL DEFAULT 1, w int, b sure, x int,
	c int DEFAULT 1 CHECK (c IS NOT NULL), y int, d int DEFAULT 9, CHECK (a <= d)) USING txtable
	WITH (merge_engine = versioned, version_groups = 'v(a), w(b), x(c), y(d)');
INSERT INTO c (k, v, w, x, y, a, d) VALUES (1, 5, 5, 5, 5, 4, 6);
INSERT INTO c (k) VALUES (1);
\set VERBOSITY terse
INSERT INTO c (k, w, x) VALUES (2, 1, 1);
INSERT INTO c (k, v, x) VALUES (2, 1, 1);
INSERT INTO c (k, v, w) VALUES (2, 1, 1);
INSERT INTO c (k, v, a, y, d) VALUES (1, 6, 7, 4, 8);
\set VERBOSITY default
INSERT INTO c (k, v, w, x) VALUES (2, 1, 1, 1);
TABLE c ORDER BY k;

CREATE TABLE g (k int PRIMARY KEY, v int, a int DEFAULT 3, w int, b int, total int GENERATED ALWAYS AS (coalesce(a, 0) + b) STORED)
	USING txtable WITH (merge_engine = versioned, version_groups = 'v(a), w(b)');
INSERT INTO g (k, w, b) VALUES (1, 1, 10), (2, 1, 20);
INSERT INTO g (k, v, a, w, b) VALUES (2, 1, 5, 0, 0);
TABLE g ORDER BY k;

-- Writes are blind unless a constraint spans groups.
CREATE TABLE b (k int PRIMARY KEY, v int, a int CHECK (a > k AND v > 0), w int, b int, x int, c int, CONSTRAINT spans CHECK (b < c))
	USING txtable WITH (merge_engine = versioned, version_groups = 'v(a), w(b), x(c)');
CREATE INDEX ON b (a, b);
EXPLAIN (COSTS OFF) INSERT INTO b (k, v, a) VALUES (1, 1, 2);
EXPLAIN (COSTS OFF) INSERT INTO b VALUES (1, 1, 2, 1, 1, 1, 2);

-- An index on two groups finds a row that is half old and half new, before the commit too.
ALTER TABLE b DROP CONSTRAINT spans;
INSERT INTO b VALUES (1, 5, 10, 5, 20);
BEGIN;
SET LOCAL enable_seqscan = off;
INSERT INTO b VALUES (1, 6, 11, 4, 21), (2, NULL, 12, 1, 22);
SELECT how('SELECT * FROM b WHERE a = 11 AND b = 20');
SELECT * FROM b WHERE a = 11 AND b = 20;
SELECT * FROM b WHERE a IS NULL AND b = 22;
COMMIT;
SELECT count(*) FROM txtable.verify('b');

-- Triggers, foreign keys and unique indexes see the result, and nothing of a group that lost.
CREATE TABLE carriers (name text PRIMARY KEY) USING heap;
INSERT INTO carriers VALUES ('post');
CREATE TABLE parcels (k int PRIMARY KEY, shipped int, carrier text REFERENCES carriers, paid int, receipt int)
	PARTITION BY LIST (k) USING txtable WITH (merge_engine = versioned, version_groups = 'shipped(carrier), paid(receipt)');
CREATE TABLE all_parcels PARTITION OF parcels (UNIQUE (receipt)) DEFAULT;
CREATE FUNCTION show_rows() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	RAISE NOTICE '%', (SELECT string_agg(n::text, ' ') FROM n);
	RETURN NULL;
END $$;
CREATE TRIGGER show_rows AFTER INSERT ON parcels REFERENCING NEW TABLE n EXECUTE FUNCTION show_rows();
INSERT INTO parcels VALUES (1, 5, 'post', 1, 100), (2, NULL, 'nobody', NULL, 100), (1, 4, 'nobody', 2, 101);
\set VERBOSITY sqlstate
INSERT INTO parcels (k, shipped, carrier) VALUES (1, 6, 'nobody');
INSERT INTO parcels (k, paid, receipt) VALUES (2, 1, 101);
\set VERBOSITY default

-- A role that may not overwrite leaves groups out too, and its policies judge what is stored.
CREATE ROLE regress_groups_clerk;
GRANT INSERT ON parcels TO regress_groups_clerk;
ALTER TABLE parcels ENABLE ROW LEVEL SECURITY;
CREATE POLICY carried ON parcels WITH CHECK (carrier IS NOT NULL);
SET ROLE regress_groups_clerk;
INSERT INTO parcels VALUES (3, 1, 'post', NULL, 101);
INSERT INTO parcels VALUES (4, NULL, 'post', 1, 104);
RESET ROLE;
TABLE parcels ORDER BY k;
DROP TABLE parcels;
DROP ROLE regress_groups_clerk;

-- Large values stay in their file only if no version is among them.
CREATE TABLE large (k int PRIMARY KEY, v text COLLATE "C", a text, n int) USING txtable
	WITH (buckets = 1, merge_engine = versioned, version_groups = 'v(a, n)', auto_maintenance = off);
INSERT INTO large SELECT k, 'm' || s, s, 1 FROM generate_series(1, 20) k,
	LATERAL (SELECT string_agg(md5(k || '/' || i), '') FROM generate_series(1, 300) i) x (s);
SELECT FROM txtable.compact('large');
INSERT INTO large VALUES (1, 'a', 'late', 2), (2, 'z', 'new', 2);
UPDATE large SET n = n + 10 WHERE k IN (1, 2);
SELECT k, left(v, 1), length(a), n FROM large WHERE k < 3 ORDER BY k;

-- Under survivor maps, where records are judged many at a time.
CALL random_writes('k int', 'n', $$buckets = 1, merge_engine = versioned, version_groups = 'a(b), c(e)'$$,
	'{"groups": {"a": "a", "b": "a", "c": "c", "e": "c"}}', keys => 12000, batch => 900, transactions => 6, seed => 0.15);
CALL random_writes('k int', 'n', 'buckets = 1, merge_engine = versioned, version_column = a',
	'{"where": "o.a IS NULL OR EXCLUDED.a >= o.a"}', keys => 12000, batch => 900, transactions => 4, seed => 0.25);

-- A chunk's bounds settle versions outside them.  Here chunks have no NULL, some, and nothing else,
-- and each round's versions lie at or beside one bound.
CALL create_both('t', 'k int PRIMARY KEY, v smallint, a int, w int, b int',
	$$buckets = 1, merge_engine = versioned, version_groups = 'v(a)', version_column = w$$);
CALL on_both($$INSERT INTO t SELECT k, v, 0, v, 0 FROM generate_series(0, 12287) k,
	LATERAL (SELECT CASE WHEN k < 4096 OR k < 8192 AND k % 3 > 0 THEN k % 11 - 5 END) x (v) ON CONFLICT DO NOTHING$$);
CREATE PROCEDURE propose(version int) LANGUAGE plpgsql AS $$
DECLARE
	source text := format('SELECT k, %1$L::int v, 1 a, %1$L::int w, 1 b FROM generate_series(0, 12287, 7) k', version);
BEGIN
	CALL on_both('INSERT INTO t ' || source, spell_engine(
		'{"groups": {"v": "v", "a": "v"}, "others": "o.w IS NULL OR EXCLUDED.w >= o.w"}', 'k', 'k, v, a, w, b', source));
	CALL on_both('SELECT k, a, b FROM t');
	ROLLBACK;
END $$;
SELECT FROM txtable.compact('t');
SELECT format('CALL propose(%L)', version) FROM unnest('{NULL, -6, -5, 4, 5}'::int[]) version \gexec

-- Any order of the same events gives one table.  Some events touch all eight groups, more than a scan
-- judges at once, and the others name any few of them, in more ways than it keeps track of.
CREATE TABLE heap.events USING heap AS
SELECT n, abs(hashint4(n)) % 6000 AS k, CASE WHEN n % 4 = 0 THEN 255 ELSE 1 + n % 45 * 5 END AS touches,
	n * 7919 % 10007 AS version
FROM generate_series(1, 4000) n;
SELECT string_agg(format('v%1$s %2$s, a%1$s int DEFAULT -1', g, CASE g WHEN 0 THEN 'numeric' ELSE 'int' END), ', ') AS columns,
	string_agg(format('v%1$s(a%1$s)', g), ', ') AS groups,
	string_agg(format('max(version) FILTER (WHERE touches & %2$s > 0) AS v%1$s,
		(array_agg(n ORDER BY version DESC) FILTER (WHERE touches & %2$s > 0))[1] AS a%1$s', g, 1 << g), ', ') AS winners
FROM generate_series(0, 7) g \gset
CREATE TABLE heap.shuffled USING heap AS
SELECT k, :winners FROM generate_series(0, 5999) k LEFT JOIN heap.events USING (k) GROUP BY k;
CREATE TABLE shuffled (k int PRIMARY KEY, :columns) USING txtable
	WITH (buckets = 1, merge_engine = versioned, version_groups = :'groups', auto_maintenance = off);

CREATE PROCEDURE shuffle(seed int) LANGUAGE plpgsql AS $$
DECLARE
	batch record;
BEGIN
	PERFORM setseed(seed / 10.0);
	TRUNCATE shuffled;
	INSERT INTO shuffled (k) SELECT generate_series(0, 5999) EXCEPT SELECT k FROM heap.events WHERE k % 4 = 0;
	COMMIT;
	PERFORM txtable.compact('shuffled');
	FOR batch IN SELECT touches, array_agg(n ORDER BY hashint8extended(n, seed), n) AS events FROM heap.events
		GROUP BY touches, hashint8extended(n, seed + 10) & 1 ORDER BY hashint8extended(min(n), seed)
	LOOP
		-- A writer names just its groups, or sends NULL for the others' versions.
		EXECUTE format('INSERT INTO shuffled (k, %s) SELECT k, %s FROM unnest($1) WITH ORDINALITY u (n, i)
			JOIN heap.events USING (n) ORDER BY i', string_agg(format('v%1$s, a%1$s', g), ', '),
			string_agg(CASE WHEN batch.touches >> g & 1 = 1 THEN 'version, n' ELSE 'NULL, n' END, ', '))
		FROM generate_series(0, 7) g, pick(5) style WHERE batch.touches >> g & 1 = 1 OR style = 0 USING batch.events;
		CONTINUE WHEN pick(3) > 0;
		PERFORM set_config('txtable.tail_limit', one_of('0', '1MB'), true);
		COMMIT;
		IF pick(4) = 0 THEN
			EXECUTE format('SELECT txtable.%s(''shuffled'')', one_of('flush', 'cluster', 'expire', CASE WHEN seed > 2 THEN 'compact' ELSE 'flush' END));
		END IF;
	END LOOP;
	COMMIT;
	CALL on_both('TABLE shuffled');
	CALL on_both('SELECT * FROM shuffled ORDER BY k DESC');
	CALL on_both('SELECT * FROM shuffled WHERE k IN (SELECT k FROM heap.events WHERE n < 100)');
	CALL on_both('SELECT a0, a1, a2, a3, a4, a5, a6 FROM shuffled');
	FOR g IN 0 .. 7 LOOP
		CALL on_both(format('SELECT a%s, a%s FROM shuffled WHERE v%1$s > 5000', g, (g + seed) % 8));
		CALL on_both(format('SELECT count(*), sum(a%s) FROM shuffled', g));
	END LOOP;
END $$;
CALL shuffle(1);
CALL shuffle(2);
CALL shuffle(3);
CALL shuffle(4);
CALL shuffle(5);

CALL drop_twins();
