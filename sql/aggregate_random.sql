-- Seeded random queries, against heap, with rows in every kind of storage and each fast path on and off.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\i :srcdir/sql/include/random_queries.sql
\set ECHO all
\pset tuples_only on
\pset format unaligned
SET jit = off;

SELECT FROM setseed(0.25);

-- Rows are a function of key and round.  Extreme values come in runs, so that most chunks are plain.
-- Floats add exactly, and equal values look alike, so no answer depends on the order of rows.
CREATE FUNCTION pg_temp.make_row(k int, round int)
RETURNS TABLE (g int, a int, big bigint, n numeric, f float8, b text, ts timestamptz)
LANGUAGE sql IMMUTABLE AS $$
  SELECT nullif(h % 9, 0),
         CASE WHEN wild THEN (ARRAY[2147483647, -2147483648, NULL])[1 + h % 3] ELSE h % 200 - 50 END,
         CASE WHEN wild THEN (ARRAY[9223372036854775807, -9223372036854775807])[1 + h % 2] ELSE h END,
         CASE WHEN wild THEN ('{NaN,Infinity,1e40,0.00001,-7.125,NULL}'::numeric[])[1 + h % 6]
              ELSE (h % 1000 + 1) * 0.01 END,
         CASE WHEN wild THEN ('{NaN,Infinity,-Infinity,NULL}'::float8[])[1 + h % 4] ELSE h % 64 + 0.5 END,
         CASE WHEN wild THEN md5(h::text) ELSE ('{a,B,"",é,NULL}'::text[])[1 + h % 5] END,
         CASE WHEN wild THEN 'infinity' ELSE to_timestamp(1710000000 + k * 97 + h % 50) END
  FROM (SELECT hashint4(k * 8 + round) & 1048575, (k + round * 3000) % 12000 < 12) v(h, wild) $$;

CREATE FUNCTION pg_temp.number(depth int) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN CASE WHEN depth = 0 OR random() < 0.4 THEN one_of('t.a', 't.big', 't.n', 't.n', 't.g', '2', '1.50')
    WHEN random() < 0.2 THEN format('CASE WHEN %s THEN %s ELSE %s END', pg_temp.condition(depth - 1),
                                    pg_temp.number(depth - 1), pg_temp.number(0))
    ELSE format('(%s %s %s)', pg_temp.number(depth - 1), one_of('+', '-', '*'), pg_temp.number(0)) END;
END $$;

CREATE FUNCTION pg_temp.condition(depth int) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN CASE WHEN depth > 0 AND random() < 0.4 THEN
      format('(%s %s %s)', pg_temp.condition(depth - 1), one_of('AND', 'OR', 'AND NOT'), pg_temp.condition(0))
    WHEN random() < 0.5 THEN format('%s %s %s', one_of('t.a', 't.big', 't.n', 't.f'),
      one_of('<', '<=', '=', '<>', '>=', '>'), one_of('t.g', '5', '2.5'))
    ELSE one_of('t.b = ''a''', 't.b > ''B''', 't.g IS NULL', 't.n IS NOT NULL', 't.g IN (1, 2)',
                      't.k BETWEEN 100 AND 8000', 't.ts < ''2024-03-15''') END;
END $$;

CREATE FUNCTION pg_temp.any_column() RETURNS text LANGUAGE sql AS $$
  SELECT one_of('t.g', 't.a', 't.big', 't.n', 't.f', 't.b', 't.ts', 't.k') $$;

-- With a combine function, and with none.
CREATE AGGREGATE twin.total(numeric) (sfunc = numeric_add, stype = numeric, combinefunc = numeric_add, parallel = safe);
CREATE AGGREGATE twin.last_length(text) (sfunc = text_larger, stype = text, finalfunc = textlen, parallel = safe);

CREATE FUNCTION pg_temp.aggregate() RETURNS text LANGUAGE sql AS $$
  SELECT replace(CASE pick(12)
    WHEN 0 THEN format('%s(%s)@', one_of('sum', 'avg'), one_of('t.f', 't.f * t.g'))
    WHEN 1 THEN format('%s(%s)@', one_of('min', 'max'), pg_temp.any_column())
    WHEN 2 THEN one_of('count(*)', 'count(*)', 'bit_xor(t.a)', 'bit_and(t.big)', 'bit_or(t.g)', 'bool_or(t.a > 140)',
                       'sum(t.a + 7)', 'avg(t.big - 1)', 'regr_count(t.f, t.g)') || '@'
    WHEN 3 THEN format('count(DISTINCT %s)@', pg_temp.any_column())
    WHEN 4 THEN format('%s(DISTINCT t.%s)@', one_of('count', 'sum', 'avg', 'max', 'var_pop'), one_of('a', 'g', 'big', 'n'))
    WHEN 5 THEN format('%s(t.%s)@', one_of('stddev', 'stddev_pop', 'variance', 'var_pop'), one_of('a', 'g', 'big', 'n'))
    -- The last digits depend on the order of rows.
    WHEN 6 THEN format('round((%s@ + pi())::numeric, 3)',
                       one_of('stddev(t.f)', 'var_pop(t.f::float4)', 'corr(t.f, t.g)', 'covar_samp(t.g, t.f)', 'regr_avgx(t.f, t.g)'))
    WHEN 7 THEN one_of('twin.total(t.n)@', 'twin.total(t.a)@', 'twin.last_length(t.b)@', 'cardinality(array_agg(t.b)@)',
      'length(string_agg(t.b, ''/'')@)', 'array_agg(DISTINCT t.g)@::text', 'md5(string_agg(t.b, ''/'' ORDER BY t.a, t.k DESC)@)',
      'percentile_disc(0.3) WITHIN GROUP (ORDER BY t.n)@', 'percentile_cont(0.7) WITHIN GROUP (ORDER BY t.f DESC)@',
      'rank(5) WITHIN GROUP (ORDER BY t.a)@')
    ELSE format('%s(%s)@', one_of('sum', 'avg', 'count'), pg_temp.number(2)) END,
    '@', CASE WHEN random() < 0.3 THEN format(' FILTER (WHERE %s)', pg_temp.condition(1)) ELSE '' END) $$;

CREATE FUNCTION pg_temp.source() RETURNS text LANGUAGE sql AS $$
  SELECT concat(' FROM ',
    CASE WHEN random() < 0.1 THEN '(SELECT * FROM t WHERE k < 7000 UNION ALL SELECT * FROM t WHERE k >= 7000) ' END, 't ',
    CASE WHEN random() < 0.25 THEN one_of('JOIN', 'LEFT JOIN', 'FULL JOIN') || ' u ON u.k = t.k AND u.v <> 3' END,
    ' WHERE ', CASE WHEN random() < 0.5 THEN pg_temp.condition(2) ELSE 'true' END,
    CASE WHEN random() < 0.1 THEN one_of(' AND', ' AND NOT') || ' EXISTS (SELECT FROM u WHERE u.k = t.k)' END) $$;

CREATE FUNCTION pg_temp.grouping_query() RETURNS text LANGUAGE sql AS $$
  SELECT concat('SELECT ', keys || ', ', CASE WHEN sets <> '@' THEN 'grouping(' || keys || '), ' END,
    pg_temp.aggregate(), ', ', pg_temp.aggregate(), pg_temp.source(), ' GROUP BY ' || replace(sets, '@', keys),
    CASE WHEN random() < 0.2 THEN ' HAVING count(t.g) > 1' END,
    CASE WHEN keys IS NOT NULL AND sets = '@' AND random() < 0.3 THEN
      format(' ORDER BY %s %s, %s LIMIT 7', pg_temp.aggregate(), one_of('ASC', 'DESC'), keys) END)
  FROM one_of(NULL, NULL, NULL, 't.g', 't.b', 't.a', 't.big', 't.n', 't.f', 't.k', 't.g, t.b', 't.b, t.a', 't.n, t.b, t.g',
              't.k, t.g', 't.k', 't.k', 't.k, t.b', 't.a, t.a - 1', 't.big, t.b', 'date_trunc(''hour'', t.ts)') keys,
       one_of('@', '@', '@', '@', '@', '@', '@', '@', '@', 'ROLLUP (@)', 'CUBE (@)', 'GROUPING SETS (@, (), ())') sets $$;

CREATE FUNCTION pg_temp.query() RETURNS text LANGUAGE sql AS $$
  SELECT CASE pick(10)
    WHEN 0 THEN format('SELECT DISTINCT %s, %s %s', pg_temp.any_column(), pg_temp.any_column(), pg_temp.source())
    WHEN 1 THEN (SELECT format('SELECT %1$s %2$s %3$s SELECT %1$s %4$s %5$s', columns, pg_temp.source(),
        one_of('UNION', 'INTERSECT', 'INTERSECT ALL', 'EXCEPT', 'EXCEPT ALL'), pg_temp.source(),
        one_of('', '', one_of('UNION', 'UNION ALL', 'INTERSECT', 'EXCEPT ALL') || ' SELECT ' || columns || pg_temp.source()))
      FROM concat_ws(', ', pg_temp.any_column(), one_of(NULL, pg_temp.any_column())) columns)
    ELSE pg_temp.grouping_query() END $$;

CREATE OR REPLACE FUNCTION pg_temp.vary(query text) RETURNS text LANGUAGE sql AS $$
  SELECT concat_ws(' ', set_config('enable_mergejoin', (random() < 0.2)::text, true),
    set_config('enable_nestloop', 'off', true),
    set_config('txtable.enable_vector_agg', (random() < 0.9)::text, true),
    set_config('txtable.enable_bucket_local', (random() < 0.8)::text, true),
    set_config('txtable.enable_custom_scan', (random() < 0.95)::text, true),
    CASE WHEN runs_in_parallel(query, 'Aggregate') THEN 'Parallel' END)
$$;

CREATE PROCEDURE pg_temp.write(round int, every int) LANGUAGE plpgsql AS $$
BEGIN
  CALL on_both(format($q$INSERT INTO t SELECT k, r.* FROM generate_series(%1$s, 12000, %2$s) k, pg_temp.make_row(k, %1$s) r
    ON CONFLICT (k) DO UPDATE SET a = excluded.a, n = excluded.n, f = excluded.f, b = excluded.b$q$, round, every));
  CALL on_both(format('DELETE FROM t WHERE k %% 401 = %s', round));
  CALL on_both(format('UPDATE u SET v = v + 1 WHERE k %% 401 = %s', round));
END $$;

CALL create_both('t', 'k int PRIMARY KEY, g int, a int, big bigint, n numeric, f float8, b text,
  ts timestamptz', 'buckets = 2');
CALL create_both('u', 'k int PRIMARY KEY, v int', 'buckets = 2');
CALL on_both('INSERT INTO u SELECT k, k % 5 FROM generate_series(2000, 14000) k');

-- base
CALL pg_temp.write(0, 1);
SELECT FROM txtable.compact('tx.t');
CALL on_both('ANALYZE t, u');
CALL run_random(50);
-- and deltas
CALL pg_temp.write(1, 7);
SELECT FROM txtable.flush('tx.t');
CALL run_random(40);
-- and the tail
CALL pg_temp.write(2, 150);
CALL run_random(40);
-- and the write set
BEGIN;
CALL pg_temp.write(3, 31);
CALL run_random(30);
COMMIT;

SELECT * FROM outcomes WHERE outcome !~ '^(\d+ rows|error 22)';
SELECT kind, count(*) FILTER (WHERE outcome || settings ~ kind) >= 2 AS seen
FROM outcomes, unnest('{": Aggregate",Parallel,BucketLocalGroup,BucketLocalJoin,HashJoin,ordinary,error}'::text[]) kind
GROUP BY kind ORDER BY kind COLLATE "C";

CALL drop_twins();
