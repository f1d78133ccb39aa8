-- Seeded random window functions, DISTINCT ON and ORDER BY, against heap.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\i :srcdir/sql/include/random_queries.sql
\i :srcdir/sql/include/sortable.sql
\set ECHO all
\pset tuples_only on
\pset format unaligned
SET jit = off;

SELECT FROM setseed(0.75);

-- Where the order of peers could show, the key makes them differ.
CREATE FUNCTION pg_temp.call(groups text, keys text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  number text := one_of('t.few', 't.a', 't.big', 't.n', 't.f', 't.a * 0.25', 't.r::float8');
  aggregate text := one_of('count(*)', 'count(1)', 'count(t.s)', format('%s(%s)', one_of('sum', 'avg'), number),
      format('%s(%s)', one_of('sum', 'avg'), number),
      format('%s(%s)', one_of('min', 'max'), one_of(number, number, 't.rising', 't.word')), 'bool_and(t.a > -400)')
    || one_of('', '', '', ' FILTER (WHERE t.few > 3)');
  value text := one_of('t.a', 't.n', 't.s', 't.span');
  strict_order text := format('%s ORDER BY %s, t.k', groups, keys);
BEGIN
  RETURN CASE pick(7)
    WHEN 0 THEN format('%s OVER (%s ORDER BY %s)', one_of('rank()', 'dense_rank()', 'percent_rank()', 'cume_dist()'), groups, keys)
    WHEN 1 THEN format('%s OVER (%s)', one_of('row_number()', 'row_number()', 'ntile(7)', 'nth_value(t.a, 2)'), strict_order)
    WHEN 2 THEN format('%s(%s) OVER (%s)', one_of('lag', 'lead'),
      one_of(value, value || ', 3', value || ', -1, NULL', 't.n, 2, 0', 't.s, 1, ''none'''), strict_order)
    WHEN 3 THEN format('%s OVER (%s)', aggregate, groups)
    WHEN 4 THEN format('%s OVER (%s ORDER BY %s %s)', aggregate, groups, keys,
      one_of('', '', 'RANGE BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING', 'GROUPS UNBOUNDED PRECEDING'))
    ELSE format('%s OVER (%s ROWS %s)', one_of(aggregate, aggregate, 'first_value(' || value || ')', 'last_value(' || value || ')'),
      strict_order, one_of('UNBOUNDED PRECEDING', '6 PRECEDING', 'BETWEEN 2 PRECEDING AND 3 FOLLOWING', 'CURRENT ROW',
        'BETWEEN 4 PRECEDING AND 2 PRECEDING', 'BETWEEN 1 FOLLOWING AND 2 FOLLOWING', 'BETWEEN 1 PRECEDING AND 3 PRECEDING',
        '2 PRECEDING EXCLUDE CURRENT ROW')) END;
END $$;

CREATE FUNCTION pg_temp.query() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  grouped text := sort_key() || CASE WHEN random() < 0.3 THEN ', ' || sort_key() ELSE '' END;
  groups text := CASE WHEN random() < 0.85 THEN 'PARTITION BY ' || grouped END;
  keys text := sort_key() || direction() || CASE WHEN random() < 0.3 THEN ', ' || sort_key() || direction() ELSE '' END;
  source text := one_of('t', 't', 't', 'parts t', 'u RIGHT JOIN t ON t.a = u.v') || ' WHERE ' ||
    one_of('t.k > 20', 't.k NOT BETWEEN -9490 AND 20', condition());
BEGIN
  RETURN CASE pick(8)
    WHEN 0 THEN format('SELECT t.* FROM %s ORDER BY %s, t.k', source, keys)
    WHEN 1 THEN format('SELECT * FROM (SELECT DISTINCT ON (%s) t.k, t.s FROM %s ORDER BY %1$s, %3$s, t.k) s', grouped, source, keys)
    WHEN 2 THEN format('SELECT * FROM (SELECT t.k, %s OVER (%s ORDER BY %s, t.k) AS place, %s FROM %s) s WHERE place %s',
      one_of('row_number()', 'rank()', 'count(*)'), groups, keys, pg_temp.call(one_of(groups, 'PARTITION BY t.few'), keys), source,
      one_of('= 1', '<= 3', '> 2'))
    WHEN 3 THEN format('SELECT t.k, %s, %s FROM %s', pg_temp.call(groups, keys),
      pg_temp.call('PARTITION BY ' || sort_key(), sort_key()), source)
    ELSE format('SELECT t.k, %s, %s FROM %s', pg_temp.call(groups, keys), pg_temp.call(groups, keys), source) END;
END $$;

CALL create_sortable(7000);
CALL run_random(80);
CALL add_layer('t', 'partial');
CALL add_layer('t', 'tail');
CALL run_random(40);

SELECT * FROM outcomes WHERE outcome !~ '^\d+ rows';
SELECT avg((outcome ~ 'Sort')::int) > 0.5 AS mostly_sorted, avg((outcome ~ 'Window')::int) > 0.3 AS often_on_vectors FROM outcomes;

CALL drop_twins();
