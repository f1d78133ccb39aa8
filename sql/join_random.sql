-- Seeded random joins, against heap: of every type, on every kind of key, in little memory and in parallel.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
\pset tuples_only on
\pset format unaligned
SET jit = off;

SELECT FROM setseed(0.25);

-- Keys repeat a few times and have some NULLs.  In "skewed" one value is common; "n" has mixed scales.
CREATE FUNCTION twin.rows_of(count int, salt int)
RETURNS TABLE (k int, a int, wide bigint, skewed int, s text, c char(6), m numeric, n numeric, x float8,
  day date, u uuid, tag text) LANGUAGE sql AS $$
  SELECT k, nullif(v % 6000, CASE WHEN v % 50 = 0 THEN v % 6000 END), nullif(v % 5000, 7) * 1000000007000 - 99,
    CASE WHEN salt = 1 AND k % 3 = 0 OR k % 2000 = 7 THEN -1 ELSE v % 9000 END,
    repeat('s', v % 7000 % 30) || nullif(v % 7000, 3), v % 8000, (v % 5000 * 0.25)::numeric(10, 2),
    CASE WHEN k % 2500 = 9 THEN 'NaN' WHEN k < count / 2 THEN v % 5000 ELSE v % 5000 + 0.00 END,
    nullif(v % 4000, 1) * CASE WHEN k % 2 = 0 THEN 1 ELSE -1 END::float8, date '2020-01-01' + k / 2,
    md5((v % 6000)::text)::uuid, 'tag ' || nullif(v % 13, 0)
  FROM generate_series(1, count) k, LATERAL (SELECT hashint4(k * 4 + salt) & 1048575) h (v) $$;
\set columns 'k int PRIMARY KEY, a int, wide bigint, skewed int, s text, c char(6), m numeric, n numeric, x float8, day date, u uuid, tag text'
CALL create_both('t', :'columns', 'buckets = 2');
CALL create_both('r', :'columns', 'buckets = 2');
CALL on_both(format('CREATE TABLE parts (%s) PARTITION BY RANGE (k)', :'columns'));
CALL on_both('CREATE TABLE part1 PARTITION OF parts FOR VALUES FROM (0) TO (2500)');
CALL on_both('CREATE TABLE part2 PARTITION OF parts FOR VALUES FROM (2500) TO (4000)');
CALL on_both('CREATE TABLE part3 PARTITION OF parts DEFAULT USING heap');
CALL on_both('INSERT INTO t SELECT * FROM rows_of(9000, 1)');
CALL on_both('INSERT INTO r SELECT * FROM rows_of(5000, 2)');
CALL on_both('INSERT INTO parts SELECT * FROM rows_of(4500, 3)');
CREATE TABLE twin.plain USING heap AS SELECT * FROM rows_of(700, 0);
CALL on_both('ANALYZE t, r, parts, plain');

-- The conditions on a sum of columns mislead the planner.
CREATE FUNCTION pg_temp.source() RETURNS text LANGUAGE sql AS $$
  SELECT format('(SELECT *, 1 AS one FROM %s%s)',
    one_of('t', 't', 't', 'r', 'r', 'r', 'parts', 'plain', '(TABLE r UNION ALL TABLE plain) z',
      '(SELECT * FROM t OFFSET 0) z', '(WITH w AS MATERIALIZED (TABLE r) TABLE w) z',
      $q$(SELECT min(k) k, a, min(wide) wide, max(skewed) skewed, min(s) s, min(c) c, sum(m) m, avg(n) n, count(*)::float8 x,
        min(day) AS day, NULL::uuid u, (100 / (count(*) - count(a) + 1))::text tag FROM t GROUP BY a) z$q$),
    one_of('', '', '', ' WHERE k % 50 = 1', ' WHERE k BETWEEN 2000 AND 2300', $q$ WHERE tag = 'tag 5'$q$,
      ' WHERE k + k = k * 2', ' WHERE k + k = k * 2', ' WHERE k + k < 7 * ' || pick(3))) $$;

CREATE FUNCTION pg_temp.keys(l text, r text) RETURNS text LANGUAGE sql AS $$
  SELECT format(one_of('%s.k = %s.k', '%s.k = %s.k', '%s.k = %s.k', '%s.k = %s.k', '%s.k = %s.a', '%s.a = %s.k', '%s.a = %s.a', '%s.wide = %s.wide',
    '%s.skewed = %s.a - 1', '%s.skewed = %s.k - 3', '%s.s = %s.s', '%s.c = %s.c', '%s.m = %s.m', '%s.m = %s.n',
    '%s.n = %s.n', '%s.x = %s.x', '%s.x::float4 = %s.x', '%s.day = %s.day', '%s.u = %s.u', '%s.k::int2 = %s.a::int8',
    '%s.a::text = %s.c::text', '(%s.a, %1$s.tag) = (%s.a, %2$s.tag)', '(%s.k, %1$s.s) = (%s.k, %2$s.s)',
    'coalesce(%s.a, %1$s.k) = (SELECT %s.k)'), l, r) $$;

-- Heap tests every pair for these, so the left side is kept small.
CREATE FUNCTION pg_temp.odd_keys(l text, r text) RETURNS text LANGUAGE sql AS $$
  SELECT format(one_of('%s.a IS NOT DISTINCT FROM %s.a', '%s.s IS NOT DISTINCT FROM %s.s',
    '(%s.wide = %s.wide OR %2$s.wide IS NULL AND %1$s.wide IS NULL)', '(%s.a = %s.a) IS NOT FALSE',
    '(%s.a = %s.k) IS NOT FALSE', '(%s.a = %s.a) IS NOT FALSE AND %1$s.tag = %2$s.tag',
    '(%s.a = %s.k AND %1$s.tag = %2$s.tag) IS NOT FALSE', '(%s.k = %s.a AND %1$s.s = %2$s.s) IS NOT FALSE',
    '%s.k BETWEEN %s.a AND %2$s.a + 2'), l, r) $$;

CREATE FUNCTION pg_temp.residual(l text, r text) RETURNS text LANGUAGE sql AS $$
  SELECT format(one_of('', '', '', '', ' AND %s.m < %s.m', ' AND %s.tag <> %s.tag', ' AND %s.k %% 3 > 0', ' AND %2$s.k %% 3 > 0',
    ' AND (%s.x > 0 OR %s.s LIKE ''%%1'')', ' AND %s.k + %s.k > 9 AND (SELECT %1$s.k + %2$s.k) %% 2 = 0',
    ' AND 1 / (%s.k - %s.k + 20000) = 0'), l, r) $$;

CREATE FUNCTION pg_temp.query() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  odd bool := random() < 0.15;
  sources text := CASE WHEN odd THEN '(SELECT *, 1 AS one FROM t WHERE k % 200 = 1 OR a IS NULL AND k % 9 = 0)'
    ELSE pg_temp.source() END || ' t0';
  conditions text := '';
  joined text[] := '{t0}';
  name text;
  other text;
  clause text;
  kind text;
BEGIN
  FOR i IN 1..CASE WHEN odd THEN 1 ELSE one_of('1', '1', '2', '3')::int END LOOP
    name := 't' || i;
    other := one_of(VARIADIC joined);
    clause := CASE WHEN odd THEN pg_temp.odd_keys(other, name) ELSE pg_temp.keys(other, name) END ||
      pg_temp.residual(other, name);
    kind := CASE WHEN odd THEN one_of('JOIN', 'LEFT JOIN', 'EXISTS', 'NOT EXISTS', 'NOT EXISTS', 'NOT EXISTS')
      ELSE one_of('JOIN', 'JOIN', 'JOIN', 'LEFT JOIN', 'RIGHT JOIN', 'FULL JOIN', 'EXISTS', 'EXISTS', 'NOT EXISTS') END;
    IF kind ~ 'JOIN' THEN
      sources := format('%s %s %s %s ON %s', sources, kind, pg_temp.source(), name, clause);
      joined := joined || name;
    ELSE
      conditions := format('%s AND %s (SELECT FROM %s %s WHERE %s)', conditions, kind, pg_temp.source(), name, clause);
    END IF;
  END LOOP;
  sources := format('FROM %s WHERE %s%s', sources,
    format(one_of('true', 'true', 'true', '(%s.a IS NULL OR t0.k %% 2 = 0)', 'coalesce(%s.one, 0) + t0.k > 50'),
      one_of(VARIADIC joined)), conditions);
  RETURN format(one_of('SELECT %s.*, %s.k, %2$s.tag %s', 'SELECT %s.s, %s.n, %2$s.one, %1$s.m * 2 %3$s', 'SELECT count(*) %3$s',
      'SELECT %s.tag, count(%s.one), sum(%2$s.m), max(%1$s.s), min(%2$s.day) %s GROUP BY 1'),
    one_of(VARIADIC joined), one_of(VARIADIC joined), sources);
END $$;

CREATE TEMP TABLE outcomes (query text, outcome text, nodes jsonb);
CREATE PROCEDURE pg_temp.run(queries int) LANGUAGE plpgsql AS $$
DECLARE query text; expected text; got text; settings text;
BEGIN
  FOR i IN 1..queries LOOP
    query := pg_temp.query();
    CALL use_workers(false);
    SET LOCAL work_mem = '16MB';
    SET LOCAL enable_nestloop = off;
    expected := answer('heap', query);
    CALL use_workers(random() < 0.35);
    settings := concat_ws(' ', current_setting('max_parallel_workers_per_gather'),
      set_config('work_mem', one_of('64kB', '64kB', '256kB', '4MB'), true),
      set_config('enable_nestloop', (random() < 0.3 OR query ~ 'BETWEEN t|FALSE')::text, true),
      set_config('enable_mergejoin', (random() < 0.2)::text, true),
      set_config('enable_partitionwise_join', (random() < 0.3)::text, true),
      set_config('join_collapse_limit', one_of('1', '8'), true),
      set_config('txtable.enable_bucket_local', (random() < 0.7)::text, true),
      set_config('enable_parallel_hash', (random() < 0.8)::text, true),
      set_config('max_parallel_workers', one_of('8', '8', '8', '1', '0'), true),
      set_config('parallel_leader_participation', (random() < 0.8)::text, true));
    got := answer('tx', query);
    IF got <> expected THEN
      RAISE WARNING '% with %', complaint(query, got, expected), settings;
    END IF;
    INSERT INTO outcomes SELECT query, got, jsonb_agg(node - 'Plans')
    FROM plan_nodes(CASE WHEN got ~ '^error' THEN 'SELECT' ELSE query END,
      CASE WHEN i % 3 = 0 THEN 'ANALYZE, TIMING OFF' ELSE 'VERBOSE' END) node;
  END LOOP;
END $$;

CALL pg_temp.run(35);
CALL add_layer('t', 'compacted');
CALL add_layer('r', 'compacted');
CALL pg_temp.run(35);
CALL add_layer('t', 'deltas');
CALL add_layer('r', 'partial');
CALL add_layer('t', 'tail');
CALL pg_temp.run(35);
BEGIN;
CALL add_layer('r', 'spilled');
CALL add_layer('t', 'own');
CALL pg_temp.run(15);
COMMIT;

-- What ran.
SELECT count(*) FILTER (WHERE outcome !~ '^(error|0 rows)') > 0.8 * count(*),
  count(*) FILTER (WHERE nodes @? '$[*] ? (@."Custom Plan Provider" == "TxHashJoin")') > 0.7 * count(*)
FROM outcomes;
SELECT DISTINCT node->>'Join Type' FROM outcomes, jsonb_array_elements(nodes) node
WHERE node->>'Custom Plan Provider' = 'TxHashJoin' ORDER BY 1;
SELECT test, EXISTS (SELECT FROM outcomes WHERE nodes @? format('$[*] ? (%s)', test)::jsonpath)
FROM (VALUES ('@."Shared Table" == true'), ('@."Join Type" like_regex "Semi|Anti" && @."Hash Batches" > 1'),
  ('@."Rows Removed by Hash Join" > 0'), ('@."Hash Cond" like_regex "IS NOT FALSE"'),
  ('@."Hash Cond" like_regex "DISTINCT|IS NULL"')) v (test);

CALL drop_twins();
