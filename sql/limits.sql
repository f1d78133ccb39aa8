-- The sizes in docs/limits.md, at each limit and just past it.  The size of a row is in t/large_rows.pl.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
CREATE FUNCTION twin.list(template text, count int) RETURNS text LANGUAGE sql
	AS $$ SELECT string_agg(format(template, i), ', ') FROM generate_series(1, count) i $$;

-- The server's own limits.
SELECT n, same(format('CREATE TABLE key_%s (%s, PRIMARY KEY (%s))', n, list('c%s int', n), list('c%s', n)))
FROM generate_series(32, 33) n;
SELECT n, same(format('CREATE TABLE row_%s (%s)', n, list('c%s bool', n))) FROM generate_series(1600, 1601) n;
SELECT same(format('INSERT INTO key_32 VALUES (%s)', list('%s', 32))), same('INSERT INTO row_1600 (c1600) VALUES (true)');
SELECT same('TABLE key_32'), same('TABLE row_1600');

CREATE TABLE t (k text PRIMARY KEY) USING txtable;
SELECT statement, substring(answer('tx', statement) FROM '^error (.{5})') AS code
FROM (VALUES
	($$INSERT INTO t VALUES (repeat('x', 8192))$$), ($$INSERT INTO t VALUES (repeat('x', 8193))$$),
	('ALTER TABLE t SET (buckets = 4096)'), ('ALTER TABLE t SET (buckets = 4097)'),
	($$ALTER TABLE t SET (retention = '1000 years')$$), ($$ALTER TABLE t SET (retention = '1001 years')$$)) s (statement);
CREATE TABLE tagged (k int) USING txtable;
INSERT INTO tagged VALUES (1);
SELECT n, substring(answer('tx', format($$SELECT txtable.create_tag('tagged', repeat('x', %s))$$, n)) FROM '^error (.{5})') AS code
FROM generate_series(63, 64) n;

-- A change of key is a rewrite, so an open cursor on a partition stops it as it stops any rewrite on heap.
CALL on_both('CREATE TABLE p (k int NOT NULL, v int) PARTITION BY RANGE (k)');
CALL on_both('CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10)');
CALL on_both('INSERT INTO p VALUES (1, 1), (2, 2), (3, 3)');
BEGIN;
DECLARE ours CURSOR FOR SELECT * FROM tx.p1 ORDER BY k;
DECLARE theirs CURSOR FOR SELECT * FROM heap.p1 ORDER BY k;
SELECT answer('tx', 'ALTER TABLE p ADD PRIMARY KEY (k)'), same('ALTER TABLE p ALTER v TYPE bigint');
FETCH ALL ours;
CLOSE ALL;
SELECT same('ALTER TABLE p ADD PRIMARY KEY (k)');
DECLARE ours CURSOR FOR SELECT * FROM tx.p1 ORDER BY k;
SELECT answer('tx', 'ALTER TABLE p DROP CONSTRAINT p_pkey');
FETCH ALL ours;
COMMIT;
CALL drop_twins();
