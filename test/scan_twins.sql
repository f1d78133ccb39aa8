-- Helpers of the scan tests.  Schema tx has txtable tables, and schema heap their twins.
SET client_min_messages = warning;
CREATE SCHEMA tx;
CREATE SCHEMA heap;
CREATE SCHEMA twin;
GRANT USAGE ON SCHEMA tx, heap, twin TO PUBLIC;
SET search_path = tx, twin;
SET max_parallel_workers_per_gather = 0;
SET txtable.enable_vector_agg = off;

CREATE PROCEDURE twin.create_both(name text, columns text, options text DEFAULT 'buckets = 4')
LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('CREATE TABLE heap.%I (%s) USING heap', name, columns);
  EXECUTE format('CREATE TABLE tx.%I (%s) USING txtable WITH (auto_maintenance = off, %s)',
                 name, columns, options);
END $$;

CREATE PROCEDURE twin.run_both(statement text) LANGUAGE plpgsql AS $$
BEGIN
  SET search_path = heap, twin;
  EXECUTE statement;
  SET search_path = tx, twin;
  EXECUTE statement;
END $$;

-- The rows as text, sorted unless the query ends in ORDER BY; or the error's code.
CREATE FUNCTION twin.answer(schema text, query text) RETURNS text[] LANGUAGE plpgsql
SET search_path = tx, twin AS $$
DECLARE
  result text[];
BEGIN
  PERFORM set_config('search_path', schema || ', twin', true);
  EXECUTE format('SELECT ARRAY(SELECT q::text FROM (%s OFFSET 0) q)', query) INTO result;
  RETURN CASE WHEN query ~ 'ORDER BY [^()]*$' THEN result
              ELSE ARRAY(SELECT r FROM unnest(result) r ORDER BY r COLLATE "C") END;
EXCEPTION WHEN data_exception THEN
  RETURN ARRAY['error ' || SQLSTATE];
END $$;

CREATE FUNCTION twin.scans(query text, options text DEFAULT 'COSTS OFF') RETURNS SETOF jsonb
LANGUAGE plpgsql AS $$
DECLARE
  plan jsonb;
BEGIN
  EXECUTE format('EXPLAIN (FORMAT JSON, %s) %s', options, query) INTO plan;
  RETURN QUERY SELECT jsonb_path_query(plan, 'strict $.** ? (@."Custom Plan Provider" == "TxScan")');
END $$;

-- The stages and modes of the query's scans.
CREATE FUNCTION twin.how(query text) RETURNS text LANGUAGE sql AS $$
  SELECT string_agg(concat_ws(' ',
    CASE WHEN s->>'Parallel Aware' = 'true' THEN 'parallel' END,
    CASE WHEN s ? 'Time Travel' THEN 'past' END,
    s->>'Key Order',
    CASE WHEN s ? 'Key Lookup' THEN 'lookup' WHEN s ? 'Key Range' THEN 'range' ELSE 'scan' END,
    CASE WHEN s ? 'Vector Filter' THEN 'vector' END,
    CASE WHEN s ? 'Batch Filter' THEN 'batch' END,
    CASE WHEN s ? 'Filter' THEN 'row' END), '; ')
  FROM twin.scans(query) s $$;

-- Runs each query, with %s standing for the item, on the twins.
CREATE FUNCTION twin.compare(template text, VARIADIC items text[])
RETURNS TABLE (item text, same boolean, result text, how text) LANGUAGE sql AS $$
  SELECT item, ours = twin.answer('heap', query),
         CASE WHEN ours[1] LIKE 'error %' THEN ours[1] ELSE cardinality(ours)::text END,
         twin.how(query)
  FROM unnest(items) item, format(template, item) query, twin.answer('tx', query) ours $$;

-- What the query's scans read and skipped.
CREATE FUNCTION twin.reads(template text, VARIADIC items text[])
RETURNS TABLE (item text, buckets bigint, buckets_skipped bigint, groups bigint,
               groups_skipped bigint, lookups bigint) LANGUAGE sql AS $$
  SELECT item, (s->'Buckets Read')::bigint, (s->'Buckets Skipped')::bigint,
         (s->'Row Groups Read')::bigint, (s->'Row Groups Skipped')::bigint,
         (s->'Key Lookups')::bigint
  FROM unnest(items) item, twin.scans(format(template, item), 'ANALYZE') s $$;

CREATE PROCEDURE twin.favor_parallel() LANGUAGE sql AS $$
  SET max_parallel_workers_per_gather = 2;
  SET parallel_setup_cost = 0;
  SET parallel_tuple_cost = 0;
  SET min_parallel_table_scan_size = 0 $$;
