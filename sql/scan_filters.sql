-- Filters and row group skipping give SQL's answers, and run where they should.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
SET txtable.enable_vector_agg = off;
SET timezone = 'America/New_York';
CREATE TYPE twin.mood AS ENUM ('sad', 'fine', 'glad');
CREATE DOMAIN twin.amount AS numeric(10, 2);
CALL create_both('t', 'k int PRIMARY KEY, s smallint, i int, b bigint, r real, f float8, n amount,
  any_n numeric, flag boolean, d date, ts timestamp, tz timestamptz, tag varchar(10), pad char(5),
  note text, m mood, u uuid', 'buckets = 1');
CALL on_both($$INSERT INTO t SELECT k, k % 100, nullif(k / 10, 7), k * 1000000000::bigint, k / 10.0,
  k - 3000, k / 100.0, k % 7 * 0.5, nullif(k % 3, 2) = 1, date '2024-01-01' + k / 20,
  timestamp '2024-03-09' + k * interval '1 min', timestamptz '2024-03-09' + k * interval '1 min',
  (ARRAY['red', 'green', 'Blue', '', NULL])[1 + k % 5], (ARRAY['a', 'a b', 'b'])[1 + k % 3],
  CASE WHEN k % 1000 > 0 THEN 'é' || md5(k::text) || '_%' END, (enum_range(NULL::mood))[1 + k % 3],
  md5(k::text)::uuid FROM generate_series(1, 6000) k$$);
CALL on_both($$INSERT INTO t (k, s, i, b, r, f, n, any_n, d, ts, tz) VALUES
  (7001, 32767, 2147483647, 9223372036854775807, 'NaN', 'NaN', 'NaN', 'NaN', 'infinity', 'infinity', 'infinity'),
  (7002, -32768, -2147483648, -9223372036854775808, '-inf', '-inf', -1, '-inf', '-infinity', '-infinity', '-infinity'),
  (7003, 0, 0, 0, '-0', '-0', 0, 1.000, '5874897-12-31', NULL, NULL),
  (7004, 1, 1, 1, 'inf', 'inf', 1, 1e30, '4714-11-24 BC', NULL, NULL)$$);
SELECT FROM txtable.compact('t');
\set where 'SELECT k FROM t WHERE %s'

SELECT * FROM compare(:'where', 's < 10', '10 > s', 's <> 5', 's = 100000', 's < 100000',
  'i > 2147483647', 'i >= 2147483647', 'i < 5000000000', 'b < -9223372036854775807',
  'b >= 5999000000000', 'i IN (1, 7, 8, NULL)', 'i NOT IN (1, 8)', 'i NOT IN (1, NULL)',
  $$i <> ALL ('{}')$$, $$s = ANY ('{1,2,3,4,5,6,7,8,9,10,70000}'::bigint[])$$, 'i IS NULL',
  'i IS NOT NULL', 's < i', 's = b', 'i < 1.5', 'flag', 'NOT flag', 'flag IS NOT TRUE');
SELECT * FROM compare(:'where', 'f > 2999', 'f = 0', 'f < 0', $$f >= '-0'$$, $$f = 'NaN'$$,
  $$f <> 'NaN'$$, $$f < 'NaN'$$, $$f <= 'NaN'$$, $$f > 'NaN'$$, $$f >= 'NaN'$$, $$f > 'inf'$$,
  $$f < '-inf'$$, $$f >= '-inf'$$, 'r = 0.1', 'r = 0.1::real', 'r > 599.9', 'r < 1e300',
  $$f IN (0, 'NaN', 5)$$);
SELECT * FROM compare(:'where', 'n = 1', 'n = 1.000', 'n = 1.005', 'n <> 1.005', 'n < 1.005',
  'n > 59.995', 'n < 1e30', 'n > -1e30', $$n < 'NaN'$$, $$n > 'inf'$$, 'n IN (1, 1.005, 2.50)',
  'n NOT IN (1, 1.005)', 'any_n = 1', 'any_n > 2.75');
SELECT * FROM compare(:'where', $$d = '2024-01-03'$$, $$d < timestamp '2024-01-03 12:00'$$,
  $$d = timestamp '2024-01-03 12:00'$$, $$d >= timestamptz '2024-03-10 00:00'$$,
  $$d = timestamp 'infinity'$$, $$d > timestamp '294276-12-31'$$, $$ts < date '2024-03-10'$$,
  $$ts < date '5874897-12-31'$$, $$tz >= date '2024-03-11'$$, $$tz < timestamp '2024-03-10 02:30'$$,
  $$ts < timestamptz '2024-03-10 03:15'$$, $$tz < now() - interval '1 day'$$);
SELECT * FROM compare(:'where', $$tag = 'red'$$, $$tag <> ''$$, $$tag IN ('red', 'blue', 'Blue')$$,
  $$tag > 'blue' COLLATE "C"$$, $$tag = 'red'::name$$, $$tag::bpchar = 'red '$$, $$pad = 'a '$$,
  $$pad LIKE 'a'$$, $$pad LIKE 'a %'$$, $$m > 'sad'$$, $$m IN ('sad', 'glad')$$,
  $$u = md5('5')::uuid$$, $$upper(tag) = 'BLUE'$$, $$tag ILIKE 'b%'$$, $$coalesce(tag, '') = ''$$);
SELECT * FROM compare('SELECT k FROM t WHERE note %s', $$LIKE '%abc%'$$, $$NOT LIKE '%abc%'$$,
  $$LIKE 'éa%'$$, $$LIKE 'f%'$$, $$NOT LIKE 'f%'$$, $$LIKE '_a%'$$, $$LIKE '%a%bc%d\_\%'$$,
  $$LIKE '%\%é%'$$, $$LIKE '%'$$, $$LIKE '%%'$$, $$LIKE ''$$, $$LIKE '%\'$$, 'LIKE NULL || current_user');
SELECT * FROM compare(:'where', $$s = 1 AND (tag = 'green' OR i IS NULL AND f < 0 OR n > 50)$$,
  'NOT (s > 1 OR i > 100)', 's = (SELECT 3)', 's = 3 OR (SELECT true)', 's = 3 AND random() < 2',
  's = 3 OR s + 0 = 4', 's = 3 OR s = 201 AND i = (SELECT generate_series(1, 2))');

-- Bounds, null counts and Bloom filters spare row groups.
CREATE INDEX ON t USING hash (u);
VACUUM FULL t;
SELECT item, groups, groups_skipped FROM reads(:'where', 'true', 'i < 100', 'i IN (1, 590)',
  'n > 1000', 'f > 1e10', 'i IS NULL', $$note LIKE 'f%'$$, 'i = 1 OR b = 6000000000000');
SELECT sum(groups) < 30 AS spared FROM generate_series(1, 20) g,
  reads(:'where', format('u = %L', md5(g::text)));

-- Parameters of a generic plan; an operand that no row reaches is not evaluated.
SET plan_cache_mode = force_generic_plan;
PREPARE some_rows(int, text) AS
  SELECT count(*) FROM t WHERE ($1 = 0 OR s = 100 / $1) AND tag LIKE $2;
SELECT how($$EXECUTE some_rows(0, '')$$);
EXECUTE some_rows(0, 'r%');
EXECUTE some_rows(20, 'r%');
EXECUTE some_rows(NULL, 'r%');

-- A filter neither revives a replaced row, nor hides one that a partial record patches, nor sees a
-- dead one.
CALL create_both('v', 'k int PRIMARY KEY, a int, b text');
CALL on_both($$INSERT INTO v SELECT k, 10, CASE WHEN k % 9 = 0 THEN 'x' ELSE (k % 9)::text END
  FROM generate_series(1, 900) k$$);
SELECT FROM txtable.compact('v');
CALL on_both($$DELETE FROM v WHERE b = 'x'$$);
INSERT INTO v (k, a) SELECT k, 99 FROM generate_series(1, 8) k;
UPDATE heap.v SET a = 99 WHERE k <= 8;
\set checks 'SELECT * FROM compare(''SELECT * FROM v WHERE %s'', ''a = 10'', ''a = 99 AND b > ''''4'''''', ''b::int = 3'')'
:checks;
SELECT FROM txtable.flush('v');
:checks;

-- Under a LIMIT, rows that are not fetched raise no error.
SELECT * FROM compare('SELECT k FROM v WHERE 1 / (k - 20) <= 0 ORDER BY k %s', 'LIMIT 3', 'LIMIT 300');

-- Row security and security barriers come first.
CREATE ROLE regress_scan_reader;
CREATE FUNCTION twin.peek(text) RETURNS boolean IMMUTABLE COST 0.0001 LANGUAGE plpgsql
  AS $$ BEGIN ASSERT $1 = '1', 'saw ' || $1; RETURN true; END $$;
CREATE VIEW barrier WITH (security_barrier) AS SELECT * FROM v WHERE b || random() LIKE '1%';
ALTER TABLE v ENABLE ROW LEVEL SECURITY;
CREATE POLICY ones ON v USING (b || current_user LIKE '1%');
GRANT SELECT ON v, barrier TO regress_scan_reader;
SET ROLE regress_scan_reader;
SELECT count(*) FROM v WHERE peek(b) AND a = 10;
SELECT count(*) FROM barrier WHERE peek(b) AND a = 10;
EXPLAIN (COSTS OFF) SELECT k FROM v WHERE peek(b) AND a = 10 AND b LIKE '%1' AND k > 5;
RESET ROLE;

CALL drop_twins();
DROP ROLE regress_scan_reader;
