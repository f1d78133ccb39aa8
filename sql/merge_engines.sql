-- Each merge engine, against its ON CONFLICT spelling on a heap twin, and then at its edges.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/random_writes.sql
\set ECHO all

CALL random_writes('k int', 'n', 'buckets = 2', keys => 40, batch => 30, transactions => 25, seed => 0.1);
CALL random_writes('k int', 'n', 'buckets = 2, merge_engine = strict', '{"strict": true}',
	keys => 40, batch => 30, transactions => 10, seed => 0.2);
CALL random_writes('k int', 'n', 'buckets = 2, merge_engine = first_row', '{"where": "false"}',
	keys => 40, batch => 30, transactions => 25, seed => 0.3);
CALL random_writes('k int', 'n', 'buckets = 2, merge_engine = versioned, version_column = a',
	'{"where": "o.a IS NULL OR EXCLUDED.a >= o.a"}', keys => 40, batch => 30, transactions => 25, seed => 0.4);
CALL random_writes('k int', 'n', $$buckets = 2, merge_engine = aggregation, aggregates = 'a=sum, b=min, c=sum, d=bool_and, e=sum'$$,
	'{"a": "coalesce(o.a + EXCLUDED.a, o.a, EXCLUDED.a)", "b": "least(o.b, EXCLUDED.b)",
	  "c": "coalesce(o.c + EXCLUDED.c, o.c, EXCLUDED.c)", "d": "least(o.d, EXCLUDED.d)",
	  "e": "coalesce(o.e + EXCLUDED.e, o.e, EXCLUDED.e)"}', keys => 40, batch => 30, transactions => 25, seed => 0.5);
CALL random_writes('k text', 'n::text', $$buckets = 2, merge_engine = aggregation, aggregates = 'a=first_value, c=max, d=bool_or, e=last_value'$$,
	'{"a": "o.a", "b": "coalesce(EXCLUDED.b, o.b)", "c": "greatest(o.c, EXCLUDED.c)", "d": "greatest(o.d, EXCLUDED.d)"}',
	keys => 40, batch => 30, transactions => 25, seed => 0.6);
CALL random_writes('k int', 'n', $$buckets = 2, merge_engine = aggregation, aggregates = 'a=first_non_null, b=listagg("; "), e=product'$$,
	$${"a": "coalesce(o.a, EXCLUDED.a)", "b": "coalesce(o.b || '; ' || EXCLUDED.b, o.b, EXCLUDED.b)", "c": "coalesce(EXCLUDED.c, o.c)",
	  "d": "coalesce(EXCLUDED.d, o.d)", "e": "coalesce(o.e * EXCLUDED.e, o.e, EXCLUDED.e)"}$$,
	keys => 40, batch => 30, transactions => 15, seed => 0.7);

-- Version groups: with a key that can be spelled anew, and beside version_column.
CALL random_writes('k numeric', 'round(n, v % 3)', $$buckets = 2, merge_engine = versioned, version_groups = 'a(b), c(e)'$$,
	'{"groups": {"a": "a", "b": "a", "c": "c", "e": "c"}}', keys => 40, batch => 30, transactions => 25, seed => 0.8);
CALL random_writes('k int', 'n', $$buckets = 2, merge_engine = versioned, version_groups = 'b(d)', version_column = a$$,
	'{"groups": {"b": "b", "d": "b"}, "others": "o.a IS NULL OR EXCLUDED.a >= o.a"}',
	keys => 40, batch => 30, transactions => 25, seed => 0.9);

-- A fold does not depend on when maintenance ran, and DELETE forgets the key.
CREATE TABLE f (k int PRIMARY KEY, a int) USING txtable WITH (merge_engine = aggregation, aggregates = 'a=first_value');
INSERT INTO f VALUES (1, 4), (1, 2), (2, NULL), (3, 1);
SELECT FROM txtable.compact('f');
DELETE FROM f WHERE k = 3;
INSERT INTO f VALUES (1, 3), (2, 3), (3, 3);
SELECT * FROM f ORDER BY k;

-- A NULL version loses to any other, and ties with NULL.  UPDATE may lower a version.
CREATE TABLE v (k int PRIMARY KEY, version date, a text) USING txtable WITH (merge_engine = versioned, version_column = version);
INSERT INTO v VALUES (1, NULL, 'old'), (2, NULL, 'old'), (3, '2020-01-01', 'old'), (4, '2020-01-01', 'old');
UPDATE v SET version = '2000-01-01' WHERE k = 4;
INSERT INTO v VALUES (1, NULL, 'new'), (2, '-infinity', 'new'), (3, NULL, 'new'), (4, '2010-01-01', 'new');
SELECT k, a FROM v ORDER BY k;

-- A sum that does not fit its column fails its own statement, and leaves the table readable.
CREATE DOMAIN small AS int CHECK (VALUE < 10);
CREATE TABLE s (k int PRIMARY KEY, i smallint, n numeric(3, 1), f float8, d small, t interval) USING txtable
	WITH (merge_engine = aggregation, aggregates = 'i=sum, n=sum, f=sum, d=sum, t=sum');
INSERT INTO s VALUES (1, 32000, 60, 1e308, 6, '1 day'), (1, 767, 0.06, NULL, 3, '2 hours');
\set VERBOSITY sqlstate
INSERT INTO s (k, i) VALUES (1, 1);
INSERT INTO s (k, n) VALUES (1, 40);
INSERT INTO s (k, f) VALUES (1, 1e308);
INSERT INTO s (k, d) VALUES (1, 1);
\set VERBOSITY default
SELECT k, i, n, f, d, extract(epoch FROM t)::int AS t FROM s;

CREATE TABLE others (k int PRIMARY KEY, b bigint, r real, m money, t interval minute) USING txtable
	WITH (merge_engine = aggregation, aggregates = 'b=sum, r=sum, m=sum, t=sum');
INSERT INTO others VALUES (1, 4000000000, 0.5, 3, '50 min'), (1, 1, 0.25, 4, '20 min');
SELECT b, r, m = 7::money AS m, t FROM others;

-- So does a product or a list that does not fit.
CREATE DOMAIN brief AS text CHECK (length(VALUE) < 6);
CREATE TABLE p (k int PRIMARY KEY, i smallint, n numeric(4, 1), d small, v varchar(5), b brief, t text) USING txtable
	WITH (merge_engine = aggregation, aggregates = $$t=listagg(' ")'', '), i=product, n=product, d=product, v=listagg, b=listagg('')$$);
INSERT INTO p VALUES (1, 100, 1.5, 3, 'ab', 'ab', ''), (1, -300, 1.5, 3, 'cd', 'cde', ''), (1, NULL, NULL, NULL, NULL, NULL, 'x');
\set VERBOSITY sqlstate
INSERT INTO p (k, i) VALUES (1, 2);
INSERT INTO p (k, n) VALUES (1, 500);
INSERT INTO p (k, d) VALUES (1, 2);
INSERT INTO p (k, v) VALUES (1, 'e');
INSERT INTO p (k, b) VALUES (1, 'f');
INSERT INTO p (k, v) VALUES (2, 'a'), (2, 'b'), (2, 'c'), (2, 'd');
\set VERBOSITY default
SELECT * FROM p;

-- Columns that come and go between the records of one key.
CREATE TABLE c (k int PRIMARY KEY, gone text, a int) USING txtable
	WITH (merge_engine = aggregation, aggregates = 'a=max', auto_maintenance = off);
INSERT INTO c VALUES (1, 'x', 5), (1, 'y', 7), (2, 'x', 5);
SELECT FROM txtable.flush('c');
INSERT INTO c VALUES (1, 'z', 6);
ALTER TABLE c DROP gone, ADD added text DEFAULT 'default';
INSERT INTO c VALUES (1, 1, NULL), (2, 9, 'named');
SELECT * FROM c ORDER BY k;
SELECT * FROM c WHERE k = 1;

CALL drop_twins();
