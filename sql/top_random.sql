-- Seeded random ORDER BY ... LIMIT queries, against heap, with rows in every kind of storage.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\i :srcdir/sql/include/random_queries.sql
\i :srcdir/sql/include/sortable.sql
\set ECHO all
\pset tuples_only on
\pset format unaligned
SET jit = off;

SELECT FROM setseed(0.5);

-- Ties are broken by the key, or kept, or cannot be seen.
CREATE FUNCTION pg_temp.query() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  first text := sort_key();
  second text := sort_key();
  keys text := concat(first, direction(), CASE WHEN random() < 0.4 THEN ', ' || second || direction() END);
  source text := one_of('t', 't', 't', 't', 'parts t', 't JOIN u ON u.v = t.few', 'u LEFT JOIN t ON t.a = u.v',
    '(SELECT * FROM t UNION ALL SELECT * FROM parts) t', '(SELECT * FROM t OFFSET 0) t') || ' WHERE ' || condition();
  count text := one_of('1', '7', '20', '20', '300', '5000', '(SELECT 12)');
  skip text := one_of('', '', ' OFFSET 3', ' OFFSET 2500');
BEGIN
  RETURN CASE pick(6)
    WHEN 0 THEN format('SELECT t.* FROM %s ORDER BY %s FETCH FIRST %s ROWS WITH TIES', source, keys, count)
    WHEN 1 THEN format('SELECT %s FROM %s ORDER BY 1 %s LIMIT %s%s', first, source, direction(), count, skip)
    WHEN 2 THEN format('SELECT %s, count(*) FROM %s GROUP BY 1 ORDER BY %s%s, 1 LIMIT %s%s', first, source,
                       one_of('2', 'max(t.a)', 'sum(t.n)'), direction(), count, skip)
    ELSE format('SELECT %s FROM %s ORDER BY %s, t.k LIMIT %s%s', one_of('t.*', 't.*', 't.k, upper(t.s)'), source,
                keys, count, skip) END;
END $$;

CALL create_sortable(30000);
CALL run_random(40);
CALL add_layer('t', 'deltas');
CALL add_layer('t', 'deltas');
CALL run_random(30);
-- a tail of whole rows, then a delta that has several records of some keys
CALL on_both('UPDATE t SET rising = rising + interval ''1 year'', a = -a WHERE k % 500 = 1');
CALL on_both('DELETE FROM t WHERE k % 1000 = 1 OR k > 29990');
CALL run_random(20);
SELECT FROM txtable.flush('tx.t');
CALL run_random(20);
CALL add_layer('t', 'partial');
CALL add_layer('t', 'tail');
CALL run_random(30);
BEGIN;
CALL add_layer('t', 'spilled');
CALL add_layer('t', 'own');
CALL run_random(20);
COMMIT;

SELECT * FROM outcomes WHERE outcome !~ '^\d+ rows';
SELECT avg((outcome ~ 'TopN')::int) > 0.6 AS mostly_top_n FROM outcomes;

CALL drop_twins();
