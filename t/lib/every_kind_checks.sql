-- The view "problems": where the tables of every_kind.sql differ from their twins.  It only reads.

-- Queries that reach the rows by each stored means: keys' hashes and order, bounds, sums and Bloom
-- filters.  %1$s stands for the table.
CREATE FUNCTION questions(name name) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
  key text[] := coalesce((SELECT s.key FROM subjects s WHERE s.name = questions.name), '{k}');
  c text;
  middle text;
BEGIN
  RETURN NEXT 'SELECT count(*), sum(hashtext(t::text)) FROM %1$s t';
  RETURN NEXT 'SELECT count(a), sum(a), min(a), max(a) FROM %1$s';
  RETURN NEXT format('SELECT md5(ARRAY(SELECT ROW(%1$s) FROM %%1$s ORDER BY %1$s)::text)', listed(key));
  RETURN NEXT format('SELECT sum((SELECT sum(hashtext(t::text)) FROM %%1$s t WHERE (%s) = (%s)))
                      FROM (SELECT * FROM twins.%s ORDER BY a, %1$s LIMIT 30) wanted',
                     listed(key), listed(key, 'wanted.%s'), name);
  FOREACH c IN ARRAY columns_of(name) LOOP
    EXECUTE format('SELECT (percentile_disc(0.3) WITHIN GROUP (ORDER BY %s))::text FROM twins.%s', c, name)
      INTO middle;
    RETURN QUERY SELECT format('SELECT count(*) FROM %%1$s WHERE %s %s %L::%s', c, operator, middle,
                               listed(ARRAY[c], '%2$s'))
      FROM unnest('{=,<,>}'::text[]) operator;
  END LOOP;
END $$;

CREATE VIEW problems AS
  SELECT name, format('%s gives %s, not %s', question, ours, twins) AS problem
  FROM stored, questions(name) question, answer(format(question, relid)) ours,
       answer(format(question, 'twins.' || name)) twins
  WHERE ours IS DISTINCT FROM twins
UNION ALL
  SELECT name, format('version %s reads differently', version)
  FROM (SELECT * FROM stored JOIN digests USING (name)
        WHERE name <> 'forgetful' OR (name, version) IN (SELECT name, version FROM tagged) OFFSET 0) kept
  WHERE digest <> digest(columns, format('txtable.version_as_of(NULL::%s, %s)', relid, version))
UNION ALL
  SELECT name, format('version %s is unknown', version) FROM stored, txtable.history(relid)
  WHERE upserted + deleted > 0 AND (name, version) NOT IN (SELECT name, version FROM digests)
UNION ALL
  SELECT name, format('%s has moved', tag) FROM (SELECT * FROM stored JOIN tagged USING (name) OFFSET 0) t
  WHERE version <> txtable.tag_version(relid, tag)
UNION ALL
  SELECT name, concat_ws(' ', v.path, v.problem) FROM stored, txtable.verify(stored.relid) v;
