-- Which rows an expression sees, how often, and with how much memory.  expression_random.sql checks values.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
SET jit = off;
SET txtable.tail_limit = 0;

CALL create_both('t', 'k int PRIMARY KEY, a int, n numeric(20, 2), word text, note text', 'buckets = 1');
CALL on_both($$INSERT INTO t SELECT k, k % 50, k * 1.25, (ARRAY['1', '22', 'x', NULL])[k % 4 + 1], md5(k::text)
	FROM generate_series(1, 6000) k$$);
ANALYZE tx.t, heap.t;

-- Rows that are left out raise no error, nor do their dictionary entries.
SELECT query, same(query), fast_paths(query) ~ 'Aggregate' AS fast FROM unnest(ARRAY[
	$$SELECT sum(word::int) FROM t WHERE word <> 'x'$$,
	$$SELECT sum(word::int) FROM t$$,
	$$SELECT sum(CASE WHEN k % 4 <> 2 THEN word::int END), sum(coalesce(k, 1 / (k - k))) FROM t$$,
	$$SELECT sum(CASE WHEN a < 0 THEN 1 / (SELECT 0) ELSE a END) FROM t$$,
	$$SELECT count(*) FILTER (WHERE a = 0 OR 100 / a > 3), count(*) FILTER (WHERE a > 0 AND n / a > 3) FROM t$$,
	$$SELECT count(*) FILTER (WHERE nullif(a, 0) > 0 AND 100 / a > 3) FROM t$$,
	$$SELECT count(note ~ '(') FROM t$$]) query;

-- Sums of 38 digits and of mixed scales, and keys that are equal across forms.
SELECT query, same(query), fast_paths(query) ~ 'Aggregate' AS fast FROM unnest(ARRAY[
	'SELECT a, sum(n * n * n * 1e12), avg(n / (a + 1)), max(n / 7), sum(CASE WHEN a < 25 THEN n ELSE 0 END) FROM t GROUP BY a',
	'SELECT count(DISTINCT CASE WHEN k < 3000 THEN a ELSE a * 1e20 / 1e20 END) FROM t',
	'SELECT count(*) FROM t x JOIN t y ON x.n * 1e20 / 1e20 = y.n']) query;

-- Such values pass through every operator, in memory and on disk.
SELECT set_config('work_mem', memory, true) AS memory, n,
	same(format(template, '(SELECT k, a, CASE WHEN a < 9 THEN 0 WHEN a > 9 THEN n * 1e17 / 7 END AS q FROM t OFFSET 0)'))
FROM unnest('{64kB,4MB}'::text[]) memory, unnest(ARRAY[
	'SELECT q, count(*) FROM %s s GROUP BY q',
	'SELECT a, min(q), max(q), avg(q), stddev(q), count(DISTINCT q) FROM %s s GROUP BY ROLLUP (a)',
	'SELECT x.q, y.q FROM %s x JOIN %1$s y ON x.k = y.k + 1 AND x.q <= y.q + 1e18',
	'SELECT count(*), sum(y.q) FROM %s x FULL JOIN %1$s y ON x.q = y.q AND x.a > 9',
	'SELECT k, q FROM %s s ORDER BY q DESC NULLS LAST, k LIMIT 20',
	'SELECT q, rank() OVER (PARTITION BY a ORDER BY q), sum(q) OVER (ORDER BY k), lag(q) OVER (ORDER BY k) FROM %s s'
]) WITH ORDINALITY q (template, n) ORDER BY n, memory.memory;

-- A function of one column is not called again for a value that it has seen lately.
CREATE FUNCTION twin.twice(anyelement) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
	PERFORM set_config('twin.calls', (current_setting('twin.calls')::int + 1)::text, false);
	RETURN concat($1, $1);
END $$;
CREATE FUNCTION twin.calls(query text) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
	SET twin.calls = 0;
	EXECUTE query;
	RETURN current_setting('twin.calls');
END $$;
SELECT item, calls(query) < 200 AS few_calls, same(query)
FROM unnest('{a,word,left(note\, 1),k}'::text[]) item, format('SELECT max(twice(%s)) FROM t', item) query;

-- A volatile function runs once for each row, in order, also if its result is not used.
CREATE SEQUENCE tx.counter;
CREATE SEQUENCE heap.counter;
SELECT query, same(query), fast_paths(query) ~ 'Aggregate' AS fast, same($$SELECT currval('counter')$$) AS counted FROM unnest(ARRAY[
	$$SELECT sum(c * b) FROM (SELECT nextval('counter') + a AS c, k + 1 AS b FROM t OFFSET 0) s$$,
	$$SELECT count(*) FROM (SELECT nextval('counter') AS c, a + 1 FROM t OFFSET 0) s$$,
	$$SELECT sum(c * k), sum(d % 2) FROM (SELECT k, nextval('counter') AS c, nextval('counter') AS d FROM t OFFSET 0) s$$,
	$$SELECT sum(length(c)) FROM (SELECT repeat('x', 100 * a) || nextval('counter') AS c FROM t OFFSET 0) s GROUP BY right(c, 1)$$,
	$$SELECT sum(c), sum(b) FROM (SELECT (SELECT max(g) FROM generate_series(1, a) g) AS c, a + 1 AS b FROM t OFFSET 0) s$$,
	$$SELECT sum(c) FROM (SELECT (SELECT nextval('counter') WHERE a = a) AS c FROM t OFFSET 0) s$$,
	$$SELECT sum(c::int) FROM (SELECT a IN (SELECT g FROM generate_series(1, 9) g) AS c FROM t OFFSET 0) s$$]) query;

-- Wide values come a few at a time, also when they start late.
CREATE FUNCTION twin.blown_up(k int) RETURNS text LANGUAGE plpgsql STABLE COST 1 AS $$
BEGIN
	IF k % 500 = 0 THEN
		ASSERT (SELECT sum(total_bytes) FROM pg_backend_memory_contexts) < 32 * 1024 * 1024;
	END IF;
	RETURN repeat('x', CASE WHEN k < 4100 THEN 1 ELSE 40000 END) || k;
END $$;
SELECT query, same(query), fast_paths(query) ~ 'Aggregate' AS fast FROM unnest(ARRAY[
	'SELECT sum(length(x) + b), max(right(x, 4)) FROM (SELECT blown_up(k) AS x, a + 1 AS b FROM t WHERE a <> 1 OFFSET 0) s',
	'SELECT sum(length(x)) FROM (SELECT CASE WHEN a > 1 THEN coalesce(blown_up(k), (1 / (k - k))::text) END AS x FROM t OFFSET 0) s',
	'SELECT count(*) FROM t WHERE length(blown_up(k)) > 100']) query;

-- So do the parts of one long parameter.
CREATE FUNCTION twin.in_little_memory(part text) RETURNS int LANGUAGE plpgsql STABLE COST 1 AS $$
BEGIN
	IF length(part) % 500 = 0 THEN
		ASSERT (SELECT sum(total_bytes) FROM pg_backend_memory_contexts) < 32 * 1024 * 1024;
	END IF;
	RETURN length(part);
END $$;
SELECT item, same(query), fast_paths(query) ~ 'Aggregate' AS fast FROM unnest(ARRAY['substr(%s, k)', 'left(%s, -k)']) item,
	format('SELECT sum(in_little_memory(%s)) FROM t WHERE k < 2000', format(item, $$(SELECT repeat('x', 40000))$$)) query;

-- Under LIMIT, a condition runs ahead if all rows are read anyway, or if no row can make it fail.
SELECT * FROM compare('SELECT %s LIMIT 3',
	'k FROM t WHERE 100 / (k - 9) < 0 ORDER BY k',
	'k FROM t WHERE lower(note) ~ ''^a'' ORDER BY k',
	'k FROM t WHERE k % 7 = 0 ORDER BY note',
	'a, count(*) FROM t WHERE k % 7 = 0 GROUP BY a ORDER BY 2, 1',
	'sum(a) FROM t WHERE k % 7 = 0',
	'sum(a) FROM t WHERE random() < 2 AND upper(left(note, 2)) = ''AB''',
	'sum(a) FROM t WHERE a + random() >= 1 AND 100 / a + 1 + k > 1');

-- A kernel needs the right to call its function.
CREATE ROLE regress_expression;
GRANT SELECT ON tx.t, heap.t TO regress_expression;
BEGIN;
REVOKE EXECUTE ON FUNCTION lower(text), numeric_div, int4eq FROM PUBLIC;
SET LOCAL ROLE regress_expression;
SELECT item, same(format('SELECT count(%s) FROM t', item))
FROM unnest('{lower(note),n / 2,"nullif(a, 1)",upper(note)}'::text[]) item;
ROLLBACK;
DROP OWNED BY regress_expression;
DROP ROLE regress_expression;

-- Parameters that change with each pass.
SELECT same($$SELECT p, (SELECT max(regexp_replace(note, p, '-', 'g') || (note ILIKE p || '%')) FROM t)
	FROM unnest('{a,[0-9]+,B.}'::text[]) p$$);
SELECT same($$SELECT u, (SELECT max(date_trunc(u, timestamp '2020-01-01' + a * interval '100 hours')) FROM t)
	FROM unnest('{day,month,year}'::text[]) u$$);

-- Text is ordered by ranks of ASCII characters only where the collation has no finer rules.
SELECT FROM setseed(0.5);
CREATE TABLE twin.words USING heap AS
SELECT n, (SELECT string_agg(one_of('a', 'a', 'A', 'c', 'h', 'i', 'n', 'z', '1', '9', ' ', '-', E'\t', U&'\030A', U&'\0303', 'é'), '')
	FROM generate_series(0, n % 5)) AS word FROM generate_series(1, 60000) n;
CALL create_both('pairs', 'k int PRIMARY KEY, x text, y text');
CALL on_both('INSERT INTO pairs SELECT a.n, a.word, b.word FROM words a JOIN words b ON b.n = a.n + 30000 + a.n % 3');
DO $$
DECLARE
	locale text;
	name text;
BEGIN
	FOR locale IN SELECT unnest('{und,cs,da,sv,es,en-u-kn,en-u-ka-shifted,en-u-kf-upper}'::text[])
		WHERE EXISTS (SELECT FROM pg_collation WHERE collname = 'und-x-icu')
	LOOP
		EXECUTE format('CREATE COLLATION twin.%I (provider = icu, locale = %1$L)', locale);
	END LOOP;
	FOR name IN SELECT collname FROM pg_collation
		WHERE collnamespace = 'twin'::regnamespace OR collname IN ('default', 'en_US.utf8')
	LOOP
		PERFORM same(format('SELECT k / 4, min(x COLLATE %I), max(y COLLATE %1$I), count(*) FILTER (WHERE x < y COLLATE %1$I),
			count(*) FILTER (WHERE x > ''ci'' COLLATE %1$I) FROM pairs GROUP BY 1', name));
		PERFORM same(format('SELECT k FROM pairs ORDER BY x COLLATE %I DESC, k LIMIT 500', name));
	END LOOP;
END $$;

CALL drop_twins();
