-- Unique indexes do what they do on heap, wherever the rows and entries are.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
SET enable_seqscan = off;

-- Plain upserts: a value is free again once its row gives it up.
CALL play($$
CREATE TABLE t (k int PRIMARY KEY, email text UNIQUE, n int);
INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2), (3, NULL, 3), (4, NULL, 4) /*upsert email, n*/;
INSERT INTO t VALUES (5, 'a', 5) /*upsert email, n*/;
INSERT INTO t VALUES (5, 'e', 5), (6, 'e', 6) /*upsert email, n*/;
INSERT INTO t VALUES (1, 'a', 10) /*upsert email, n*/;
INSERT INTO t (k, email) VALUES (2, 'a') /*upsert email*/;
INSERT INTO t (k, n) VALUES (2, 20), (7, 70) /*upsert n*/;
INSERT INTO t (k, email) VALUES (1, 'c'), (2, 'a') /*upsert email*/;
UPDATE t SET email = 'c' WHERE k = 3;
UPDATE t SET k = 11 WHERE email = 'c';
DELETE FROM t WHERE email = 'a';
UPDATE t SET email = 'a' WHERE k = 4 RETURNING *;
SELECT * FROM t WHERE email IN ('a', 'b', 'c');
SELECT * FROM t WHERE email IS NULL;
$$);

-- Arbiters: columns, expressions, partial indexes and named constraints.
CALL play($$
CREATE TABLE t (k int PRIMARY KEY, email text, code int CONSTRAINT one_code UNIQUE, live bool, n int DEFAULT 0);
CREATE UNIQUE INDEX ON t (lower(email)) WHERE live;
INSERT INTO t VALUES (1, 'Ann', 1, true), (2, 'ann', 2, false), (3, 'ANN', 3, false);
UPDATE t SET live = true WHERE k = 2;
INSERT INTO t VALUES (4, 'aNN', 4, true, 7) ON CONFLICT (lower(email)) WHERE live DO UPDATE SET n = EXCLUDED.n RETURNING *;
INSERT INTO t VALUES (4, 'aNN', 4, false, 8) ON CONFLICT (lower(email)) WHERE live DO UPDATE SET n = EXCLUDED.n RETURNING *;
INSERT INTO t (k, code, n) VALUES (5, 2, 9) ON CONFLICT (code) DO UPDATE SET n = EXCLUDED.n;
INSERT INTO t (k, code) VALUES (5, 3) ON CONFLICT ON CONSTRAINT one_code DO UPDATE SET k = 30 RETURNING *;
INSERT INTO t (k, code) VALUES (1, 99) ON CONFLICT (code) DO UPDATE SET n = 1;
INSERT INTO t (k, code) VALUES (6, 1) ON CONFLICT (k) DO NOTHING;
INSERT INTO t (k, code) VALUES (6, 1), (1, 6), (7, 7), (8, 7) ON CONFLICT DO NOTHING RETURNING k;
INSERT INTO t (k, code) VALUES (8, 8), (9, 8) ON CONFLICT (code) DO UPDATE SET n = 5;
INSERT INTO t (k, code) VALUES (1, 2) ON CONFLICT (k) DO UPDATE SET code = EXCLUDED.code;
MERGE INTO t USING (VALUES (7, 70), (8, 80)) s (code, n) ON t.code = s.code
  WHEN MATCHED THEN UPDATE SET n = s.n WHEN NOT MATCHED THEN INSERT (k, code, n) VALUES (s.n, s.code, s.n);
SELECT * FROM t WHERE code > 0;
$$);

-- NULLs that are not distinct, equal values that are spelled apart, and defaults of a partial upsert.
CALL play($$
CREATE TABLE t (k int PRIMARY KEY, a int, b numeric, d int DEFAULT 5, n int, UNIQUE NULLS NOT DISTINCT (a, b) INCLUDE (n));
INSERT INTO t (k, a, b) VALUES (1, NULL, NULL), (2, 1, NULL), (3, 1, 1.0) /*upsert a, b*/;
INSERT INTO t (k, n) VALUES (4, 4) /*upsert n*/;
INSERT INTO t (k, n) VALUES (1, 4), (3, 3) /*upsert n*/;
INSERT INTO t (k, a, b) VALUES (4, 1, 1.00) /*upsert a, b*/;
INSERT INTO t (k, a, b) VALUES (3, 1, 1.000) /*upsert a, b*/;
INSERT INTO t (k, a) VALUES (9, 1) ON CONFLICT (a, b) DO UPDATE SET n = 22;
SELECT a, b, n FROM t WHERE a = 1;
DELETE FROM t WHERE k > 1;
CREATE UNIQUE INDEX ON t (d);
INSERT INTO t (k, a) VALUES (2, 2) /*upsert a*/;
INSERT INTO t (k, a) VALUES (1, 2) /*upsert a*/;
$$);

-- Foreign keys that reference a unique column act on plain upserts too.
CALL play($$
CREATE TABLE parent (k int PRIMARY KEY, code text UNIQUE, n int);
CREATE TABLE follows (k int PRIMARY KEY, code text REFERENCES parent (code) ON UPDATE CASCADE ON DELETE CASCADE);
CREATE TABLE holds (k int PRIMARY KEY, code text REFERENCES parent (code));
CREATE INDEX ON follows (code);
INSERT INTO parent VALUES (1, 'a'), (2, 'b'), (3, 'c');
INSERT INTO follows VALUES (1, 'a'), (2, 'a'), (3, 'c');
INSERT INTO holds VALUES (1, 'b');
INSERT INTO follows VALUES (4, 'z');
INSERT INTO parent (k, code) VALUES (1, 'aa') /*upsert code*/;
INSERT INTO parent (k, code) VALUES (2, 'bb') /*upsert code*/;
INSERT INTO parent (k, n) VALUES (2, 1) /*upsert n*/;
UPDATE parent SET k = 20 WHERE k = 2;
UPDATE parent SET code = 'aaa' WHERE k = 1;
DELETE FROM parent WHERE code = 'c';
TABLE follows;
$$);

-- Keyless and partitioned tables, and a materialized view.
CALL play($$
CREATE TABLE bare (u int UNIQUE, n int);
INSERT INTO bare VALUES (1, 1), (NULL, 2), (NULL, 2);
INSERT INTO bare VALUES (1, 2);
INSERT INTO bare VALUES (1, 5), (2, 5) ON CONFLICT (u) DO UPDATE SET n = bare.n + EXCLUDED.n RETURNING *;
UPDATE bare SET u = 3 WHERE u IS NULL;
DELETE FROM bare WHERE u = 2;
CREATE TABLE p (part int, k int, u int, PRIMARY KEY (part, k), UNIQUE (part, u)) PARTITION BY LIST (part);
CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2);
INSERT INTO p VALUES (1, 1, 1), (2, 2, 1), (1, 3, 3);
UPDATE p SET part = 2 WHERE k = 1;
UPDATE p SET part = 2 WHERE k = 3;
INSERT INTO p VALUES (2, 9, 3), (1, 9, 3) ON CONFLICT (part, u) DO UPDATE SET k = 8 RETURNING *;
CREATE MATERIALIZED VIEW m AS SELECT u, count(*) FROM p GROUP BY u;
CREATE UNIQUE INDEX ON m (u);
INSERT INTO p VALUES (1, 5, 5);
DELETE FROM p WHERE k = 9;
REFRESH MATERIALIZED VIEW CONCURRENTLY m;
SELECT * FROM m WHERE u > 0;
DELETE FROM p WHERE u = 1;
REFRESH MATERIALIZED VIEW m;
SELECT * FROM m WHERE u > 0;
$$);

-- An expression's error comes from the statement, also where the value is made of two writes.
CALL play($$
CREATE TABLE t (k int PRIMARY KEY, a int, b int, n int);
CREATE INDEX ON t ((a / b));
INSERT INTO t VALUES (1, 1, 0, 0) /*upsert a, b, n*/;
INSERT INTO t (k, b) VALUES (1, 0) /*upsert b*/;
INSERT INTO t (k, a) VALUES (1, 6) /*upsert a*/;
INSERT INTO t (k, b) VALUES (1, 2) /*upsert b*/;
INSERT INTO t (k, a) VALUES (1, 6) /*upsert a*/;
SELECT * FROM t WHERE a / b = 3;
$$);

-- None comes from a default that the row does not get.
CALL play($$
CREATE TABLE t (k int PRIMARY KEY, a int DEFAULT 1, b int DEFAULT 0, n int);
CREATE INDEX ON t ((a / b));
INSERT INTO t VALUES (1, 1, 1, 0) /*upsert a, b, n*/;
INSERT INTO t (k, n) VALUES (1, 4) /*upsert n*/;
SELECT * FROM t WHERE a / b = 1;
INSERT INTO t (k, a) VALUES (1, 4) /*upsert a*/;
INSERT INTO t VALUES (2, 8, 2, 0) /*upsert a, b, n*/;
SELECT * FROM t WHERE a / b = 4;
$$);

-- Nor in a unique index; nor from the NULL of a column that a write leaves out.
CALL play($$
CREATE TABLE t (k int PRIMARY KEY, a int DEFAULT 1, b int DEFAULT 0, n int);
CREATE UNIQUE INDEX ON t ((a / b));
INSERT INTO t VALUES (1, 1, 1, 0) /*upsert a, b, n*/;
INSERT INTO t (k, n) VALUES (1, 4) /*upsert n*/;
INSERT INTO t (k, n) VALUES (2, 4) /*upsert n*/;
CREATE TABLE nulls (k int PRIMARY KEY, big text, n int);
CREATE INDEX ON nulls ((6400 / coalesce(length(big), 0)));
INSERT INTO nulls VALUES (1, repeat(md5(''), 100), 0) /*upsert big, n*/;
UPDATE nulls SET n = 1;
SELECT k FROM nulls WHERE 6400 / coalesce(length(big), 0) = 2;
INSERT INTO nulls (k, n) VALUES (1, 2) /*upsert n*/;
INSERT INTO nulls (k, n) VALUES (2, 2) /*upsert n*/;
SELECT k FROM nulls WHERE 6400 / coalesce(length(big), 0) = 2;
$$);

-- Nor from a value that had gone before the index was built.
CALL play($$
CREATE TABLE t (k int PRIMARY KEY, a int, b int);
CREATE INDEX ON t (a);
INSERT INTO t VALUES (1, 1, 0) /*upsert a, b*/;
UPDATE t SET b = 1 WHERE k = 1;
CREATE INDEX ON t ((a / b));
SELECT * FROM t WHERE a = 1;
$$);

-- Under the other merge engines, it is the merged row that has entries.
CREATE TABLE first (k int PRIMARY KEY, u int UNIQUE, a int) USING txtable WITH (merge_engine = first_row);
CREATE TABLE newest (k int PRIMARY KEY, u int UNIQUE, a int, v int) USING txtable WITH (merge_engine = versioned, version_column = v);
CREATE TABLE sums (k int PRIMARY KEY, u int UNIQUE, a int) USING txtable WITH (merge_engine = aggregation, aggregates = 'u=sum, a=sum');
CREATE INDEX ON first (a);
CREATE INDEX ON newest (a);
CREATE INDEX ON sums (a);
INSERT INTO first VALUES (1, 1, 1), (2, 2, 2), (2, 1, 3);
INSERT INTO first VALUES (3, 1, 1);
INSERT INTO newest VALUES (1, 1, 1, 5), (2, 2, 2, 5), (2, 1, 3, 4);
INSERT INTO newest VALUES (2, 1, 3, 6);
INSERT INTO sums VALUES (1, 1, 1), (2, 2, 2), (2, 1, 1);
INSERT INTO sums VALUES (1, 2, 0);
CREATE TEMP VIEW found AS
	SELECT 'first' AS "table", k, a FROM first WHERE a > 0 UNION ALL
	SELECT 'newest', k, a FROM newest WHERE a > 0 UNION ALL
	SELECT 'sums', k, a FROM sums WHERE a > 0 ORDER BY 1, 2;
SELECT how('TABLE found');
BEGIN;
INSERT INTO first (k, a) VALUES (1, 10), (4, 40);
INSERT INTO newest (k, a, v) VALUES (1, 10, 4), (2, 20, 9);
INSERT INTO sums (k, a) VALUES (1, 10), (1, 100), (2, -3);
TABLE found;
COMMIT;
TABLE found;
SELECT count(*) FROM unnest('{first,newest,sums}'::regclass[]) t, txtable.verify(t);

-- COPY names the line.
COPY first FROM stdin;
5	5	5
6	2	6
\.
CREATE TABLE bare (u int UNIQUE) USING txtable;
COPY bare FROM stdin;
1
2
1
3
\.

-- It also loads the rows that no index has.
CREATE TABLE sparse (u int) USING txtable;
CREATE UNIQUE INDEX ON sparse (u) WHERE u > 0;
COPY sparse FROM stdin;
1
-1
2
\.
TABLE sparse;

-- A restore frees unique values before it gives them back.
CREATE TABLE restored (k int PRIMARY KEY, u int UNIQUE) USING txtable;
INSERT INTO restored VALUES (1, 1), (2, 2);
DELETE FROM restored WHERE k = 1;
UPDATE restored SET u = 1;
INSERT INTO restored VALUES (3, 2);
SELECT txtable.restore('restored', 1);
SELECT * FROM restored ORDER BY k;

-- A cursor keeps finding blind rows when the savepoint of its first fetch is rolled back.
BEGIN;
INSERT INTO first (k, a) SELECT k, k FROM generate_series(101, 103) k;
DECLARE found CURSOR FOR SELECT (SELECT k FROM first WHERE a = n) FROM generate_series(101, 103) n;
SAVEPOINT fetching;
FETCH found;
ROLLBACK TO fetching;
FETCH ALL found;
COMMIT;

-- A base's filters pass every value that it has, as built and as compacted, and answer for most others.
CREATE TABLE many (k int PRIMARY KEY, u text) USING txtable WITH (auto_maintenance = off);
INSERT INTO many SELECT k, CASE WHEN k % 100 > 0 THEN md5(k::text) END FROM generate_series(1, 40000) k;
CREATE UNIQUE INDEX ON many (u);
CREATE FUNCTION claim(first int, last int) RETURNS bigint LANGUAGE sql AS $$
	WITH taken AS (INSERT INTO many SELECT -k, md5(k::text) FROM generate_series(first, last) k ON CONFLICT DO NOTHING RETURNING 1)
	SELECT count(*) FROM taken
$$;
SELECT claim(1, 41000) AS null_or_new;
SELECT FROM txtable.compact('many');
UPDATE many SET k = k - 100000 WHERE k < 0;
SELECT claim(1, 42000) AS new;
SELECT FROM txtable.compact('many');
SELECT count(*), count(DISTINCT u) AS different FROM many;
SELECT * FROM txtable.verify('many');
SELECT mode() WITHIN GROUP (ORDER BY s->'Bytes Read') = to_jsonb(16 * 2048 * 10 / 8 + 32) AS one_filter
FROM generate_series(50001, 50020) n, scans(format('SELECT * FROM many WHERE u = %L', md5(n::text)), 'ANALYZE, BUFFERS') s;
CALL drop_twins();
