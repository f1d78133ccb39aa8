-- A statement that changes many rows knows which of their keys it has not yet written, and no others.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on
SET jit = off;

CALL create_both('t', 'name text, k int, a int, PRIMARY KEY (name, k)', 'buckets = 2');
CALL on_both($$INSERT INTO t SELECT 'n' || k / 500, k, 0 FROM generate_series(1, 9000) k$$);
CALL on_both('CREATE TABLE keyless AS SELECT k, a FROM t');
CALL add_layer('t', 'compacted');
SELECT FROM txtable.compact('keyless');

CREATE FUNCTION twin.write_ahead(key int) RETURNS bool LANGUAGE plpgsql AS $$
BEGIN
	IF key = 100 THEN
		UPDATE t SET a = a + 5 WHERE k BETWEEN 8000 AND 8100;
	END IF;
	RETURN true;
END $$;
CREATE FUNCTION twin.undone(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	result text;
BEGIN
	result := twin.same(statement) || ', then ' || twin.same('TABLE t') || ', ' || twin.same('TABLE keyless');
	RAISE division_by_zero;
EXCEPTION WHEN division_by_zero THEN
	RETURN result;
END $$;
CREATE FUNCTION twin.trials() RETURNS SETOF text LANGUAGE sql AS $$
	SELECT twin.undone(statement) FROM unnest(ARRAY[
		'DELETE FROM t WHERE k % 3 > 0',
		'DELETE FROM keyless WHERE k % 3 > 0',
		'UPDATE t SET a = a + 1',
		'DELETE FROM t USING generate_series(1, 12000) g WHERE k = g % 5000',
		'UPDATE t SET a = a + 1 FROM generate_series(1, 12000) g WHERE k = g / 2',
		'UPDATE t SET k = k + CASE WHEN k % 100 = 0 THEN 20000 ELSE 0 END',
		'WITH early AS (UPDATE t SET a = 7 WHERE k > 8000 RETURNING k)
			UPDATE t SET a = 8 WHERE (SELECT count(*) FROM early) > 0 RETURNING k',
		'DELETE FROM t WHERE twin.write_ahead(k)',
		'MERGE INTO t USING generate_series(1, 12000) g ON k = g / 2 WHEN MATCHED THEN DELETE']) statement
$$;
SELECT trials();
CALL add_layer('t', 'deltas');
CALL add_layer('t', 'tail');
SELECT count(*) FROM trials();
-- A DELETE gets its key from the lookup, and still the whole row when it wants that.
CALL create_both('u', 'id uuid, name text, a int, PRIMARY KEY (id, name)', 'buckets = 1');
CALL on_both($$INSERT INTO u SELECT md5((k / 3)::text)::uuid, 'n' || k % 3, k FROM generate_series(1, 9000) k$$);
CALL add_layer('u', 'compacted');
DO $$
BEGIN
	FOR k IN 0 .. 399 LOOP
		CALL on_both(format((ARRAY['SELECT * FROM u WHERE id = %L', 'DELETE FROM u WHERE id = %L AND name = %L',
			'DELETE FROM u WHERE id = %L RETURNING *', $q$DELETE FROM u WHERE id = %L AND name IN ('n1', 'n2') AND a %% 2 = 0$q$])
			[1 + k % 4], md5((k * 9)::text), 'n' || k % 3));
	END LOOP;
END $$;
SELECT same('TABLE u');
CALL drop_twins();
