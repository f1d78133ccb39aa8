-- A plan keeps its vectors to work_mem, or is not chosen.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all

-- Whether the query's nodes hold less than 16 MB after so many rows.  Caches outlast it, and do not count.
CREATE FUNCTION twin.is_small(query text, nrows int) RETURNS bool LANGUAGE plpgsql AS $$
DECLARE
	rows refcursor;
	held bigint;
BEGIN
	OPEN rows NO SCROLL FOR EXECUTE query;
	MOVE FORWARD nrows FROM rows;
	SELECT sum(total_bytes) INTO held FROM pg_backend_memory_contexts;
	CLOSE rows;
	RETURN held - (SELECT sum(total_bytes) FROM pg_backend_memory_contexts) < 16 * 1024 * 1024;
END $$;
CREATE FUNCTION twin.list(template text, count int, separator text DEFAULT ', ') RETURNS text LANGUAGE sql
	AS $$ SELECT string_agg(format(template, i), separator) FROM generate_series(1, count) i $$;
CREATE FUNCTION twin.try(template text, VARIADIC items text[])
RETURNS TABLE (item text, result text, small bool, how text, looked_up bool) LANGUAGE sql AS $$
	SELECT item, twin.same(query), twin.is_small(query, 300),
		(SELECT string_agg(DISTINCT h, ', ') FROM string_to_table(twin.how(query), '; ') h),
		EXISTS (SELECT FROM twin.scans(query) s WHERE s ? 'Rows Looked Up')
	FROM unnest(items) item, format(template, item) query
$$;
SET work_mem = '4MB';
SET enable_nestloop = off;
SET jit = off;

-- In key order, a row group of every bucket is open.
CALL create_both('wide', 'k int PRIMARY KEY, ' || list('c%s int', 100), 'buckets = 64');
CALL on_both(format('INSERT INTO wide SELECT k, %s FROM generate_series(1, 50000) k', list('k %% (%s + 9)', 100)));
ANALYZE wide (k, c1, c2);
SELECT * FROM try('SELECT %s LIMIT 400', '* FROM wide ORDER BY k', '* FROM wide ORDER BY k DESC',
	'* FROM wide WHERE c1 < 9 AND c2 <> 0 ORDER BY k', 'k, c1 FROM wide ORDER BY k');
SELECT * FROM try('SELECT * FROM wide ORDER BY k %s', 'LIMIT 2', 'LIMIT 400 FOR SHARE');
SELECT result, small FROM try('SELECT * FROM wide ORDER BY k %s', '', 'LIMIT (SELECT 400)');
SET work_mem = '256MB';
SELECT how, looked_up FROM try('SELECT * FROM wide ORDER BY k %s', 'LIMIT 400');
SET work_mem = '4MB';

-- Partial records would make the merge decode whole rows.
CALL on_both('INSERT INTO wide (k, c1) SELECT k, 0 FROM generate_series(1, 50000, 7) k /*upsert c1*/');
SELECT * FROM try('SELECT * FROM wide %s LIMIT 400', 'ORDER BY k', 'WHERE c1 <> 1 ORDER BY k DESC');

-- A cached plan may outlast a table's being small, so an empty one is judged like a full one.
CALL create_both('grown', 'k int PRIMARY KEY, ' || list('c%s int', 100), 'buckets = 4096');
SELECT * FROM try('SELECT %s', '* FROM grown ORDER BY k DESC LIMIT 400', '* FROM grown ORDER BY k LIMIT 100');

-- A MergeAppend keeps all its partitions open, and an ordered Append only one.
CALL on_both('CREATE TABLE hashed (LIKE wide INCLUDING INDEXES) PARTITION BY HASH (k)');
CALL on_both('CREATE TABLE ranged (k int PRIMARY KEY, v int) PARTITION BY RANGE (k)');
DO $$ BEGIN FOR i IN 0 .. 11 LOOP
	CALL on_both(format('CREATE TABLE hashed_%s PARTITION OF hashed FOR VALUES WITH (MODULUS 12, REMAINDER %1$s)', i));
END LOOP; FOR i IN 0 .. 59 LOOP
	CALL on_both(format('CREATE TABLE ranged_%s PARTITION OF ranged FOR VALUES FROM (%s) TO (%s)', i, i * 1000, i * 1000 + 1000));
END LOOP; END $$;
CALL on_both('INSERT INTO hashed SELECT * FROM wide WHERE k <= 36000');
CALL on_both('INSERT INTO ranged SELECT k, c1 FROM wide');
SELECT * FROM try('SELECT * FROM %s LIMIT 400', 'hashed ORDER BY k', 'hashed ORDER BY k DESC', 'ranged ORDER BY k');

-- A backward scan folds a window of keys at a time.
CALL create_both('folded', 'k int PRIMARY KEY, a int, b text', 'buckets = 1');
CALL on_both($$INSERT INTO folded SELECT k, k, repeat('x', 1500) FROM generate_series(1, 34000) k$$);
CALL on_both('INSERT INTO folded (k, a) SELECT k, 0 FROM generate_series(1, 34000) k /*upsert a*/');
SET enable_sort = off;
SELECT same('SELECT k, a, length(b) FROM folded ORDER BY k DESC'), is_small('SELECT * FROM folded ORDER BY k DESC', 18000);
RESET enable_sort;

-- Rows that are looked up, in every state, and under a cursor that turns.
CALL create_both('t', 'a numeric, b text COLLATE "C", v int, w int, note char(3000), PRIMARY KEY (a, b)');
CALL on_both($$INSERT INTO t SELECT g / 3, g % 3, g, g % 10, CASE WHEN g % 50 = 0 THEN 'note' END FROM generate_series(1, 6000) g$$);
SET enable_sort = off;
SELECT how, looked_up FROM try('SELECT * FROM t %s', 'WHERE w < 5 AND v % 3 > 0 ORDER BY a, b', 'ORDER BY a DESC, b DESC');
CALL in_every_state('t', $$SELECT same('SELECT * FROM t WHERE w < 5 AND v % 3 > 0 ORDER BY a, b'),
	same('SELECT * FROM t WHERE a > 1500 ORDER BY a DESC, b DESC')$$);
CREATE FUNCTION twin.turning() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
	rows refcursor;
	one record;
BEGIN
	OPEN rows SCROLL FOR EXECUTE 'SELECT * FROM t ORDER BY a, b';
	FOR i IN 1 .. 6 LOOP
		FETCH RELATIVE (CASE i % 2 WHEN 1 THEN 900 ELSE -200 END) FROM rows INTO one;
		RETURN NEXT one::text;
	END LOOP;
	CLOSE rows;
END $$;
SELECT same('SELECT turning()');
RESET enable_sort;

-- Large expressions are left to the server's executor.  Long conditions stay with the scan.
CALL create_both('narrow', 'k int PRIMARY KEY, a int, n numeric', 'buckets = 1');
CALL on_both('INSERT INTO narrow SELECT k, k % 900, k FROM generate_series(1, 2500) k');
SELECT size, same_via(query) FROM unnest('{20,1000}'::int[]) size, LATERAL (VALUES
	(1, format('SELECT sum(CASE %s END) FROM narrow', list('WHEN a = %s THEN %1$s', size, ' '))),
	(2, format('SELECT %s FROM narrow', list('sum(a * %s)', size))),
	(3, format('SELECT %s FROM narrow', list('max(a %% %s)', size))),
	(4, format('SELECT count(*) FILTER (WHERE %s) FROM narrow', list('a * 2 = %s', size, ' OR ')))) q (n, query)
ORDER BY n, size;
SELECT result, small, how FROM try('SELECT * FROM wide WHERE k < 500 AND (%s)', list('c1 + %s <> 3000', 1500, ' AND '),
	list('c1 < -%s', 1500, ' OR ') || ' OR c2 > 1', format('c1 IN (%s)', list('%s', 10000)));
CALL drop_twins();
