-- A txtable table, t, whose writers also note each record in a heap table.  A heap twin would make
-- a writer wait for a prepared one, where t lets both go on and orders them by version.  Each
-- transaction writes t once and one runs at a time, so its step is its version.
CREATE TABLE t (k int PRIMARY KEY, a int, b text) USING txtable
  WITH (buckets = 4, auto_maintenance = off, autovacuum_enabled = off);
CREATE TABLE journal (n serial, step int, kind text, k int, a int, b text) USING heap;

CREATE FUNCTION twin_at(upto bigint) RETURNS TABLE (k int, a int, b text) LANGUAGE sql STABLE AS $$
  SELECT k, (array_agg(a ORDER BY n DESC))[1], (array_agg(b ORDER BY n DESC) FILTER (WHERE kind = 'whole'))[1]
  FROM (SELECT *, max(n) FILTER (WHERE kind = 'delete') OVER (PARTITION BY k) AS deleted
        FROM journal WHERE step <= upto) j
  WHERE n > coalesce(deleted, 0) GROUP BY k $$;

CREATE VIEW twin AS SELECT * FROM twin_at(1000000000);

CREATE FUNCTION span(low int, high int) RETURNS int[] RETURN ARRAY(SELECT generate_series(low, high));

CREATE PROCEDURE put(step int, keys int[]) LANGUAGE sql AS $$
  INSERT INTO t SELECT k, step, md5(k || '/' || step) FROM unnest(keys) k;
  INSERT INTO journal (step, kind, k, a, b) SELECT step, 'whole', k, step, md5(k || '/' || step) FROM unnest(keys) k $$;

CREATE PROCEDURE patch(step int, keys int[]) LANGUAGE sql AS $$
  INSERT INTO t (k, a) SELECT k, -step FROM unnest(keys) k;
  INSERT INTO journal (step, kind, k, a) SELECT step, 'partial', k, -step FROM unnest(keys) k $$;

-- Passes over the keys that a prepared transaction has written.
CREATE PROCEDURE remove(step int, keys int[]) LANGUAGE sql AS $$
  WITH gone AS (DELETE FROM t WHERE k = ANY (ARRAY(SELECT k FROM t WHERE k = ANY (keys) FOR UPDATE SKIP LOCKED))
                RETURNING k)
  INSERT INTO journal (step, kind, k) SELECT step, 'delete', k FROM gone $$;

CREATE FUNCTION differ(ours text, theirs text) RETURNS SETOF text LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN QUERY EXECUTE format('SELECT %3$L || d::text FROM (((%1$s) EXCEPT ALL (%2$s)) UNION ALL
                                 ((%2$s) EXCEPT ALL (%1$s))) d LIMIT 3', ours, theirs, ours || ': ');
END $$;

CREATE FUNCTION wrong_rows() RETURNS SETOF text LANGUAGE sql STABLE AS $$
  SELECT differ('TABLE t', 'TABLE twin') UNION ALL
  SELECT differ('SELECT * FROM t WHERE k IN (1, 2, 3, 5, 8, 13, 21, 34)',
                'SELECT * FROM twin WHERE k IN (1, 2, 3, 5, 8, 13, 21, 34)') $$;

-- `held` is the first step that is still prepared.
CREATE FUNCTION wrong_history(held int) RETURNS SETOF text LANGUAGE plpgsql STABLE AS $$
DECLARE
  latest bigint := (SELECT max(step) FROM journal WHERE step < held);
  oldest bigint := (SELECT oldest_version FROM txtable.table_status('t'));
  past record;
BEGIN
  RETURN QUERY SELECT differ($q$SELECT txtable.latest_version('t')$q$, 'SELECT ' || latest);
  RETURN QUERY SELECT differ($q$SELECT version FROM txtable.history('t')$q$,
    format('SELECT DISTINCT step FROM journal WHERE step BETWEEN %s AND %s', oldest, latest));
  RETURN QUERY SELECT differ('SELECT * FROM txtable.timestamp_as_of(NULL::t, now())', 'TABLE twin');
  FOR past IN SELECT * FROM txtable.history('t') ORDER BY version <> latest, hashint8(version + latest) LIMIT 2 LOOP
    RETURN QUERY SELECT differ(format('SELECT * FROM txtable.version_as_of(NULL::t, %s)', past.version),
                               format('SELECT * FROM twin_at(%s)', past.version));
    RETURN QUERY SELECT differ(format('SELECT * FROM txtable.timestamp_as_of(NULL::t, %L)', past.committed_at),
                               format('SELECT * FROM twin_at(%s)', past.version));
    RETURN QUERY SELECT differ(
      format('(SELECT * FROM twin_at(%1$s) UNION ALL SELECT (new_row).* FROM txtable.changes(NULL::t, %1$s, %2$s) WHERE operation <> ''delete'')
              EXCEPT ALL SELECT (old_row).* FROM txtable.changes(NULL::t, %1$s, %2$s)', past.version, latest),
      format('SELECT * FROM twin_at(%s)', latest));
  END LOOP;
  FOR past IN SELECT * FROM txtable.tags('t') LOOP
    RETURN QUERY SELECT differ(format('SELECT * FROM txtable.version_as_of(NULL::t, %s)', past.version),
                               format('SELECT * FROM twin_at(%s)', past.version));
  END LOOP;
END $$;
