-- Tables of one name in schemas tx (txtable) and hp (heap), and a comparison of their answers.
CREATE SCHEMA tx;
CREATE SCHEMA hp;

CREATE PROCEDURE on_both(statement text) LANGUAGE plpgsql
SET search_path = public SET default_table_access_method = heap AS $$
BEGIN
  SET LOCAL search_path = hp, public;
  EXECUTE regexp_replace(statement, ' WITH \([^)]*\)$', '');
  SET LOCAL search_path = tx, public;
  SET LOCAL default_table_access_method = txtable;
  EXECUTE statement;
END $$;

-- A digest of the rows in any order, or the SQLSTATE of the error.  EXECUTE INTO may use workers.
CREATE FUNCTION answer(schema text, query text) RETURNS text LANGUAGE plpgsql
SET search_path = public AS $$
DECLARE result text;
BEGIN
  PERFORM set_config('search_path', schema || ', public', true);
  EXECUTE format($q$WITH q AS MATERIALIZED (%s)
                    SELECT count(*) || ' rows ' || coalesce(sum(hashtext(q::text)), 0) FROM q$q$,
                 query) INTO result;
  RETURN result;
EXCEPTION WHEN data_exception OR insufficient_privilege THEN
  RETURN 'error ' || SQLSTATE;
END $$;

CREATE FUNCTION plan_of(query text, options text DEFAULT 'COSTS OFF') RETURNS jsonb
LANGUAGE plpgsql SET search_path = tx, public AS $$
DECLARE plan jsonb;
BEGIN
  EXECUTE format('EXPLAIN (FORMAT JSON, %s) WITH q AS MATERIALIZED (%s) SELECT FROM q',
                 options, query) INTO plan;
  RETURN plan;
END $$;

CREATE FUNCTION fast_paths(query text) RETURNS text LANGUAGE sql AS $$
  SELECT coalesce(string_agg(DISTINCT substr(node #>> '{}', 3), ' '), 'ordinary')
  FROM jsonb_path_query(plan_of(query), 'strict $.**."Custom Plan Provider"', silent => true) node
  WHERE node #>> '{}' ~ 'Aggregate|BucketLocal|HashJoin' $$;

-- The greatest value of a property in EXPLAIN ANALYZE.
CREATE FUNCTION measured(query text, property text) RETURNS numeric LANGUAGE sql AS $$
  SELECT max(value::numeric)
  FROM jsonb_path_query(plan_of(query, 'ANALYZE'), format('strict $.**."%s"', property)::jsonpath,
                        silent => true) value $$;

-- Prints heap's number of rows or error and txtable's fast paths, or else how they differ.
CREATE FUNCTION same(query text) RETURNS text LANGUAGE sql AS $$
  SELECT CASE WHEN heap = txtable THEN regexp_replace(heap, ' rows .*', ' rows')
              ELSE format('WRONG: %s instead of %s', txtable, heap) END || ': ' || fast_paths(query)
  FROM answer('hp', query) heap, answer('tx', query) txtable $$;

CREATE PROCEDURE use_workers(wanted bool) LANGUAGE sql AS $$
  SELECT set_config('max_parallel_workers_per_gather', CASE WHEN wanted THEN '2' ELSE '0' END, false),
         set_config('parallel_setup_cost', '0', false),
         set_config('parallel_tuple_cost', '0', false),
         set_config('min_parallel_table_scan_size', '0', false) $$;

CREATE PROCEDURE drop_twins() LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
  DROP SCHEMA tx, hp CASCADE;
  DROP ROUTINE on_both, answer, plan_of, fast_paths, measured, same, use_workers, drop_twins CASCADE;
END $$;

CALL use_workers(false);
SET jit = off;
\pset tuples_only on
\pset format unaligned
