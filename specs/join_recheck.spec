# After waiting for a concurrent update, a hash join matches the new row with the partner that the
# old one had.  Both tables get the same changes, and must end up alike.

setup
{
  CREATE TABLE ours (k int PRIMARY KEY, ref int, a int) USING txtable;
  CREATE TABLE theirs (k int PRIMARY KEY, ref int, a int);
  CREATE TABLE other (id int PRIMARY KEY, bonus int) USING txtable;
  INSERT INTO ours SELECT k, k, 0 FROM generate_series(1, 20000) k;
  INSERT INTO theirs TABLE ours;
  INSERT INTO other SELECT k, k * 100 FROM generate_series(1, 20000) k;
  ANALYZE ours, theirs, other;
  CREATE FUNCTION is_ours(query text) RETURNS bool LANGUAGE plpgsql AS $$
  DECLARE plan text;
  BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN plan ~ 'TxHashJoin';
  END $$;
}

teardown
{
  DROP TABLE ours, theirs, other;
  DROP FUNCTION is_ours;
}

session first
step change_ours
{
  BEGIN;
  UPDATE ours SET a = 1, ref = CASE k WHEN 2 THEN 3 WHEN 4 THEN NULL ELSE ref END WHERE k <= 4;
}
step change_theirs
{
  BEGIN;
  UPDATE theirs SET a = 1, ref = CASE k WHEN 2 THEN 3 WHEN 4 THEN NULL ELSE ref END WHERE k <= 4;
}
step commit { COMMIT; }

session second
setup { SET enable_nestloop = off; SET enable_mergejoin = off; SET jit = off; }
step plans
{
  SELECT is_ours('UPDATE ours SET a = a + bonus FROM other WHERE id = ref AND bonus <= 500') AS update,
    is_ours('DELETE FROM ours WHERE ref IN (SELECT id FROM other WHERE bonus <= 500)') AS delete;
}
step update_ours { UPDATE ours SET a = a + bonus FROM other WHERE id = ref AND bonus <= 500; }
step update_theirs { UPDATE theirs SET a = a + bonus FROM other WHERE id = ref AND bonus <= 500; }
step delete_ours { DELETE FROM ours WHERE ref IN (SELECT id FROM other WHERE bonus <= 500); }
step delete_theirs { DELETE FROM theirs WHERE ref IN (SELECT id FROM other WHERE bonus <= 500); }
step compare { SELECT * FROM ours FULL JOIN theirs USING (k) WHERE k <= 6 ORDER BY k; }

permutation plans change_ours update_ours commit change_theirs update_theirs commit compare
permutation change_ours delete_ours commit change_theirs delete_theirs commit compare
