-- The planner takes an index where it pays, unaided, and every read through one gives heap's answer.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
CALL create_both('t', 'k uuid PRIMARY KEY, n int, email text, at timestamptz, kind int, amount numeric, note text');
CALL on_both($$INSERT INTO t SELECT md5(n::text)::uuid, n, 'User' || n || '@example.org',
	timestamptz '2024-01-01 00:00+00' + n * interval '1 min', n % 4, n % 1000 / 10.0, md5((-n)::text) FROM generate_series(1, 60000) n$$);
CALL on_both('CREATE INDEX by_email ON t (lower(email))');
CALL on_both('CREATE INDEX by_n ON t (n)');
CALL on_both('CREATE INDEX by_time ON t (at) INCLUDE (kind, amount)');
CALL on_both('CREATE INDEX by_kind ON t (kind)');
CALL on_both('CREATE INDEX rare ON t (amount DESC) WHERE n % 500 = 7');
CALL add_layer('t', 'compacted');
CALL on_both('ANALYZE t');

CREATE TABLE twin.queries (query text);
INSERT INTO queries VALUES
	($$SELECT * FROM t WHERE lower(email) = 'user77@example.org'$$),
	('SELECT * FROM t WHERE n BETWEEN 500 AND 509'),
	('SELECT * FROM t WHERE n IN (1, 30000, 70000, NULL)'),
	('SELECT * FROM t WHERE n = 5::bigint'),
	('SELECT * FROM t WHERE n IS NULL'),
	($$SELECT * FROM t WHERE n = 9 OR lower(email) = 'user10@example.org' OR k = md5('9')::uuid$$),
	('SELECT at, amount FROM t ORDER BY at DESC LIMIT 20'),
	($$SELECT n FROM t WHERE n > 40000 ORDER BY n LIMIT 20$$),
	($$SELECT kind, sum(amount) FROM t WHERE at > '2024-02-11 00:00+00' GROUP BY kind$$),
	('SELECT amount FROM t WHERE n % 500 = 7 ORDER BY amount DESC LIMIT 3'),
	($$SELECT x, note FROM generate_series(1, 5) x JOIN t ON k = md5(x::text)::uuid OR n = x * 1000$$),
	('SELECT count(*) FROM generate_series(1, 50) x JOIN t ON n BETWEEN x * 100 AND x * 100 + 3'),
	('SELECT max(note) FROM t WHERE kind = 1'),
	('SELECT max(note) FROM t WHERE n > 100');
SELECT query, same(query), how(query), fast_paths(query) FROM queries;
BEGIN;
CALL add_layer('t', 'tail');
SELECT count(*) FROM queries WHERE same(query) LIKE '% rows';
COMMIT;
SELECT count(*) FROM queries WHERE same(query) LIKE '% rows';

-- A text key has an order if its collation is that of the bytes, and otherwise through an index.
-- Only differences are printed, since a server may lack either collation.
DO $d$
DECLARE
	query text := $$SELECT k FROM words WHERE k > 'y9' ORDER BY k LIMIT 50$$;
	name text;
	plan text;
BEGIN
	FOR name, plan IN SELECT * FROM (VALUES ('C.utf8', 'forward range'), ('en-x-icu', 'only in_words')) v (n, p)
		WHERE n IN (SELECT collname FROM pg_collation) AND getdatabaseencoding() = 'UTF8'
	LOOP
		CALL create_both('words', format('k text COLLATE %I PRIMARY KEY', name));
		CALL on_both('INSERT INTO words SELECT chr(n % 300 + 48) || n FROM generate_series(1, 9000) n');
		IF name = 'en-x-icu' THEN CREATE INDEX in_words ON words (k); END IF;
		ANALYZE words;
		CALL on_both(query);
		ASSERT how(query) = plan, how(query);
		DROP TABLE tx.words, heap.words;
	END LOOP;
END $d$;

-- An arm of an OR that reads only some buckets leaves the rows of the others to the next arm.
CALL create_both('spread', 'a int, b int, c int, x int, PRIMARY KEY (a, b, c)', 'buckets = 8, bucket_key = c');
CALL on_both('INSERT INTO spread SELECT n % 100, n, n % 37, n % 500 FROM generate_series(1, 10000) n');
CALL on_both('CREATE INDEX by_x ON spread (x)');
CALL on_both('ANALYZE spread');
SET enable_seqscan = off;
SELECT * FROM compare('SELECT * FROM spread WHERE %s', '(a = 1 AND c = 2) OR x = 1', 'c = 2 OR x = 1',
	'(a = 1 AND c = 2) OR (a < 2 AND c IN (3, 4)) OR x = 7');
RESET enable_seqscan;

-- In workers, and with own writes that have no entries yet.
CALL use_workers(true);
BEGIN;
CALL on_both($$INSERT INTO t (k, n) SELECT md5(n::text)::uuid, -n FROM generate_series(1, 3000, 7) n /*upsert n*/$$);
SELECT same('SELECT count(*), max(b.note) FROM t a JOIN t b ON b.n = -a.n WHERE a.amount = 0.8');
COMMIT;
CALL use_workers(false);

-- Cursors scroll, and change the current row.
BEGIN;
DECLARE c SCROLL CURSOR FOR SELECT n FROM t WHERE n BETWEEN 70001 AND 70004 ORDER BY n;
INSERT INTO t (k, n) SELECT md5(n::text)::uuid, n FROM generate_series(70001, 70004) n;
FETCH ALL c;
CLOSE c;
DECLARE c SCROLL CURSOR FOR SELECT n FROM t WHERE n BETWEEN 70001 AND 70004 ORDER BY n;
FETCH 3 c;
FETCH BACKWARD 1 c;
UPDATE t SET n = 70009 WHERE CURRENT OF c RETURNING n;
FETCH ALL c;
SELECT n FROM t WHERE n > 70000 ORDER BY n;
ROLLBACK;

-- An index knows only the present.
SELECT txtable.latest_version('t') AS version, clock_timestamp() AS moment \gset
INSERT INTO t (k, email) VALUES (md5('later')::uuid, 'Later');
PREPARE find AS SELECT count(*) FROM t WHERE lower(email) = 'later';
EXECUTE find;
SELECT count(*) FROM txtable.version_as_of(NULL::t, :version) WHERE lower(email) = 'later';
SET txtable.as_of = :'moment';
EXECUTE find;
RESET txtable.as_of;

-- A policy's condition comes before a leaky one, in a covering index too.
CREATE ROLE regress_index_user;
GRANT SELECT ON tx.t TO regress_index_user;
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
CREATE POLICY some_kinds ON t USING (kind <> 0);
SET ROLE regress_index_user;
SELECT how(query), split_part(answer('tx', query), ' ', 1) <> 'error' AS safe
FROM (VALUES ($$SELECT at FROM t WHERE at < '2024-01-01 02:00+00' AND 1 / kind >= 0$$)) q (query);
RESET ROLE;
DROP OWNED BY regress_index_user;
DROP ROLE regress_index_user;

-- Scans are counted.
SELECT pg_stat_force_next_flush();
SELECT idx_scan AS before FROM pg_stat_user_indexes WHERE indexrelid = 'tx.by_email'::regclass \gset
SELECT count(note) >= 0 FROM t WHERE lower(email) = 'user78@example.org';
SELECT pg_stat_force_next_flush();
SELECT idx_scan - :before FROM pg_stat_user_indexes WHERE indexrelid = 'tx.by_email'::regclass;

EXPLAIN (COSTS OFF) SELECT * FROM t WHERE n = 9 OR lower(email) = 'user10@example.org';
EXPLAIN (COSTS OFF) SELECT at, amount FROM t WHERE at < now() AND kind = 1 ORDER BY at DESC LIMIT 20;
CALL drop_twins();
