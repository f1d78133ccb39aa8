-- Tables with version groups, folds and deletes, whose writers also note each event in a heap table.
-- A heap twin would make the writers of a key take turns, so the right rows are worked out from
-- that journal, in ways that do not depend on the order of commits.
CREATE TABLE stitched (k int PRIMARY KEY, paid bigint, amount int DEFAULT 0, shipped bigint, carrier text)
  USING txtable WITH (buckets = 2, merge_engine = versioned, version_groups = 'paid(amount), shipped(carrier)');
CREATE INDEX ON stitched (amount, carrier);
CREATE TABLE folded (k int PRIMARY KEY, first int, list text, factor numeric)
  USING txtable WITH (buckets = 2, merge_engine = aggregation,
                      aggregates = 'first=first_non_null, list=listagg(" "), factor=product');
CREATE TABLE mirrored (k int PRIMARY KEY, version bigint, value int, gone bool)
  USING txtable WITH (buckets = 2, merge_engine = versioned, version_column = version, delete_column = gone);
CREATE INDEX ON mirrored (value);
CREATE TABLE posted (n serial, k int, pays bool, version bigint, value int) USING heap;

-- Keys go from `low` to 499 more.  Versions come in no order, and no two are equal.
CREATE FUNCTION post_events(seed int, size int, low int) RETURNS void LANGUAGE sql AS $$
  WITH event AS (
    INSERT INTO posted SELECT n, low + abs(h / 2 % 500), h % 2 = 0, (h::bigint << 31) + n, nullif(h / 1000 % 9, 0)
    FROM (SELECT nextval('posted_n_seq') AS n, hashint8(seed * 1000::bigint + g) AS h FROM generate_series(1, size) g) s
    RETURNING *),
  paid AS (INSERT INTO stitched (k, paid, amount) SELECT k, version, value FROM event WHERE pays),
  shipped AS (INSERT INTO stitched (k, shipped, carrier) SELECT k, version, value FROM event WHERE NOT pays),
  mirrored AS (INSERT INTO mirrored SELECT k, version, value, value < 4 FROM event)
  INSERT INTO folded SELECT k, value, value, value FROM event $$;

CREATE VIEW wrongly_merged AS
  WITH journal AS (
    SELECT k, max(version) FILTER (WHERE pays) AS paid, max(version) FILTER (WHERE NOT pays) AS shipped,
      (array_agg(value ORDER BY version DESC) FILTER (WHERE pays))[1] AS amount,
      (array_agg(value ORDER BY version DESC) FILTER (WHERE NOT pays))[1]::text AS carrier,
      max(version) AS version, (array_agg(value ORDER BY version DESC))[1] AS newest,
      coalesce(array_agg(value ORDER BY value) FILTER (WHERE value IS NOT NULL), '{}') AS values
    FROM posted GROUP BY k)
  SELECT j::text AS journal, s::text AS stitched, f::text AS folded, m::text AS mirrored
  FROM journal j FULL JOIN stitched s USING (k) FULL JOIN folded f USING (k) FULL JOIN mirrored m USING (k)
  WHERE (j.paid, j.amount, j.shipped, j.carrier) IS DISTINCT FROM (s.paid, s.amount, s.shipped, s.carrier)
    OR CASE WHEN j.newest < 4 THEN m.k IS NOT NULL ELSE (m.version, m.value) IS DISTINCT FROM (j.version, j.newest) END
    OR f.k IS NULL
    OR j.values IS DISTINCT FROM ARRAY(SELECT string_to_table(f.list, ' ')::int ORDER BY 1)
    OR f.first IS DISTINCT FROM split_part(f.list, ' ', 1)::int
    OR f.factor IS DISTINCT FROM (
      WITH RECURSIVE product (i, p) AS (
        SELECT 1, j.values[1]::numeric UNION ALL
        SELECT i + 1, p * j.values[i + 1] FROM product WHERE i < cardinality(j.values))
      SELECT p FROM product ORDER BY i DESC LIMIT 1);
