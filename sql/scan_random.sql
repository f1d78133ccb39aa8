-- Seeded random queries agree with heap, wherever the rows lie and however they are scanned.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
SET txtable.enable_vector_agg = off;
SELECT FROM setseed(0.42);
CREATE FUNCTION twin.any_of(choices text[]) RETURNS text LANGUAGE sql
  AS $$ SELECT coalesce(one_of(VARIADIC choices), 'NULL') $$;

-- For each column: values to store, and further operands to compare them with.
CREATE TABLE twin.pool (name text, stored text[], operands text[]);
INSERT INTO pool VALUES
  ('g', '{0,1,2,3,4}', '{-1,5,3::bigint,5000000000}'),
  ('k', '{1,2,700,1500,2999}', '{0,3000,1000::smallint,2147483648,99.5}'),
  ('i', '{NULL,0,1,-1,7,9223372036854775807,-9223372036854775808}', '{2,7::smallint,0.5}'),
  ('f', $${NULL,0,'-0',1.5,-7,'NaN','inf','-inf'}$$, '{1.5::real,1e300}'),
  ('n', '{NULL,0,1,1.25,-3.5,999.99}', $${1.250,1.255,'NaN',1e20}$$),
  ('s', $${NULL,'','a','ab','abc','B','é'}$$, $${'aa','z'}$$),
  ('d', $${NULL,'2024-01-01','2024-06-01','infinity'}$$,
   $${timestamp '2024-01-01 12:00',timestamptz '2024-06-01'}$$);

CREATE FUNCTION twin.condition(alias text, depth int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  c pool := (SELECT pool FROM pool ORDER BY random() LIMIT 1);
  col text := alias || '.' || c.name;
  vals text[] := c.stored || c.operands;
  op text := any_of('{=,=,<>,<,<=,>,>=}');
BEGIN
  IF depth > 0 AND random() < 0.6 THEN
    RETURN format(any_of('{(%s AND %s),(%s AND %s),(%s OR %s),NOT (%s OR %s)}'),
                  condition(alias, depth - 1), condition(alias, depth - 1));
  END IF;
  RETURN any_of(ARRAY[
    format('%s %s %s', col, op, any_of(vals)), format('%s %s %s', any_of(vals), op, col),
    format('%s BETWEEN %s AND %s', col, any_of(vals), any_of(vals)),
    format('%s %s (%s, %s, %s)', col, any_of('{IN,IN,NOT IN}'), any_of(vals), any_of(vals), any_of(vals)),
    format('%s IS %s', col, any_of('{NULL,NOT NULL}')),
    format('length(%s::text) %s 2', col, op),
    format('%s.s %s %L', alias, any_of('{LIKE,NOT LIKE}'), any_of('{a%,%b%,%c,_,a_%,%1%2%}')),
    format('%s.g = %s AND %1$s.k %3$s (SELECT %4$s)', alias, any_of('{0,1,4}'), op, any_of('{1,700,2999}')),
    format('(%s.g, %1$s.k) IN ((4, %2$s), (%3$s, 700), (0, 2))', alias, any_of('{1,3000}'), any_of('{0,2}')),
    format('(%s.g, %1$s.k) %s (%s, %s)', alias, op, any_of('{0,2,4}'), any_of('{1,700,NULL}'))]);
END $$;

CREATE FUNCTION twin.random_query() RETURNS text LANGUAGE sql AS $$
  SELECT format(any_of(ARRAY[
    'SELECT count(*), sum(hashtext(x::text)) FROM %1$s x WHERE %3$s',
    'SELECT k, s FROM %1$s x WHERE %3$s AND k %% 16 = 0',
    'SELECT * FROM %1$s x WHERE %3$s ORDER BY g, k LIMIT 30',
    'SELECT g, k, n FROM %1$s x WHERE %3$s ORDER BY g DESC, k DESC LIMIT 300',
    'SELECT count(*), sum(y.n) FROM %1$s x JOIN %2$s y USING (g, k) WHERE %3$s AND %4$s',
    'SELECT count(*), sum(x.k) FROM %1$s x WHERE %3$s AND x.k < 500 AND
     EXISTS (SELECT FROM %2$s y WHERE y.i = x.k AND %4$s) AND NOT EXISTS
     (SELECT FROM keyless y WHERE y.k = x.k + 1 AND y.g = x.i AND %4$s)',
    'SELECT count(*), sum(z.k) FROM %1$s x FULL JOIN %2$s y ON (y.k, y.g) = (x.k, x.i)
     JOIN keyless z ON (z.k, z.g) = (y.k, y.g) WHERE z.k %% 50 = 7 AND %4$s',
    'SELECT x.k, y.f FROM %1$s x LEFT JOIN %2$s y ON (y.g, y.k) = (x.g, x.k + 1) AND %4$s
     WHERE x.k < 4 AND %3$s',
    'SELECT x.k, l.* FROM generate_series(1, 2999, 150) x (k), LATERAL (SELECT * FROM %2$s y
     WHERE y.g = x.k %% 4 AND y.k BETWEEN x.k AND x.k + x.k %% 37 AND %4$s ORDER BY k DESC LIMIT 9) l',
    'SELECT x.k, l.* FROM %1$s x, LATERAL (SELECT * FROM %2$s y WHERE y.g = x.g AND y.k > x.k
     AND y.i <> x.i AND %4$s ORDER BY k LIMIT 2) l WHERE x.k = 700']),
    any_of('{one,many,keyless}'), any_of('{one,many}'), condition('x', 2), condition('y', 1)) $$;

-- Runs of equal values make statistics matter; the share says how many keys are written.
CREATE PROCEDURE twin.write(share float8) LANGUAGE plpgsql AS $$
DECLARE
  columns text := (SELECT string_agg(format(
      '(ARRAY[%s]::%s[])[1 + (g + k / %s + %s) %% %s]', array_to_string(stored, ',', 'NULL'),
      atttypid::regtype, any_of('{1,3,5000}'), any_of('{0,1,2,3}'), cardinality(stored)), ', ' ORDER BY attnum)
    FROM pool JOIN pg_attribute ON attrelid = 'heap.one'::regclass AND attname = name WHERE attnum > 2);
  chosen text := 'hashint4(g * 3000 + k + %s) & 1023 < ' || share * 1024;
  written text := format(chosen, (random() * 1e6)::int);
  deleted text := format(chosen, (random() * 1e6)::int) || ' AND k % 3 = 0';
  patched text := format(chosen, (random() * 1e6)::int) || ' AND k % 5 = 0';
  target text;
BEGIN
  FOREACH target IN ARRAY '{one,many,keyless}'::text[] LOOP
    CALL on_both(format('DELETE FROM %s WHERE %s OR %s', target, deleted, written));
    CALL on_both(format('INSERT INTO %s SELECT g, k, %s FROM generate_series(0, 4) g,
      generate_series(1, 2999) k WHERE %s', target, columns, written));
    EXECUTE format(CASE WHEN target = 'keyless' THEN 'UPDATE tx.%s SET s = k WHERE %s'
      ELSE 'INSERT INTO tx.%s (g, k, s) SELECT g, k, k FROM tx.%1$s WHERE %s' END, target, patched);
    EXECUTE format('UPDATE heap.%s SET s = k WHERE %s', target, patched);
  END LOOP;
END $$;

-- The queries that differ, and the kinds of scan that ran.
CREATE FUNCTION twin.trial(queries int, OUT wrong text[], OUT kinds text) LANGUAGE sql AS $$
  WITH results AS (SELECT * FROM compare('%s', VARIADIC
    ARRAY(SELECT random_query() FROM generate_series(1, queries))))
  SELECT ARRAY(SELECT item FROM results WHERE result !~ '^\d+ rows$'),
         (SELECT string_agg(DISTINCT kind, ' ' ORDER BY kind)
          FROM results, regexp_split_to_table(how, '[; ]+') kind) $$;

\set columns 'g int, k int, i bigint, f float8, n numeric(8, 2), s text, d date'
CALL create_both('one', :'columns' || ', PRIMARY KEY (g, k)', 'buckets = 1');
CALL create_both('many', :'columns' || ', PRIMARY KEY (g, k)', 'buckets = 3');
CALL create_both('keyless', :'columns', 'buckets = 2');
CALL write(1);
ANALYZE heap.one, heap.many, heap.keyless;
SELECT FROM unnest('{one,many,keyless}'::regclass[]) t, txtable.compact(t);
SELECT * FROM trial(80);

-- Deltas, then the tail too.
CALL write(0.1);
SELECT FROM unnest('{one,many,keyless}'::regclass[]) t, txtable.flush(t);
CALL write(0.005);
SELECT * FROM trial(80);

-- Own writes too.
BEGIN;
CALL write(0.01);
SELECT * FROM trial(80);
COMMIT;

ANALYZE one, many, keyless;
CALL use_workers(true);
SELECT * FROM trial(50);
SET txtable.enable_custom_scan = off;
SELECT wrong, kinds IS NULL AS plain FROM trial(20);

CALL drop_twins();
