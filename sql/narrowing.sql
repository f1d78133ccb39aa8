-- A filter leaves ranges of keys unread although partial records must be merged.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all

CREATE FUNCTION twin.sift(name text, VARIADIC conditions text[])
RETURNS TABLE (condition text, result text, merges_little bool) LANGUAGE sql AS $$
	SELECT condition, twin.same(query), coalesce(twin.measured(query, 'Rows Folded'), 0) < 5000
	FROM unnest(conditions) condition, format('SELECT * FROM %I WHERE %s', name, condition) query
$$;

-- The base has 98 row groups, and each value of `a` lies in two places.  10,000 rows are patched.
CALL create_both('t', 'k int PRIMARY KEY, a int, b int, s text COLLATE "C"', 'buckets = 1');
CALL on_both($$INSERT INTO t SELECT k, k % 100000, k, 'v' || k + 1000000 FROM generate_series(1, 200000) k$$);
SELECT FROM txtable.compact('t');
CALL on_both($$INSERT INTO t (k, a) SELECT k, k % 100000 + 1 FROM generate_series(1, 200000, 20) k /*upsert a*/$$);
CALL on_both($$INSERT INTO t (k, a) VALUES (70000, 5000), (5000, 70000), (-5, 5001), (300000, 5002) /*upsert a*/$$);
CALL on_both($$DELETE FROM t WHERE k IN (5003, 105004)$$);
SELECT FROM txtable.flush('t');
CALL on_both($$INSERT INTO t (k, b) SELECT k, k + 1 FROM generate_series(2, 200000, 400) k /*upsert b*/$$);
CALL on_both($$INSERT INTO t (k, a, s) VALUES (180000, 5005, 'w'), (5006, NULL, NULL) /*upsert a, s*/$$);
CALL on_both($$INSERT INTO t (k, b) VALUES (70000, 42) /*upsert b*/$$);
SELECT ARRAY[
	'a BETWEEN 5000 AND 5010',
	'a = 70000',
	'a IN (5005, 99999)',
	'a IS NULL',
	'a = -1',
	'a = 5000 AND b = 42',
	'a > 0 AND b < 50',
	$$s LIKE 'w%'$$,
	$$s < 'v1000100'$$,
	'a BETWEEN 5000 AND 5010 AND k > 5005 AND k <= 180000',
	'a = 5000 OR b = 42',
	'a > 10',
	'a = (SELECT 5005)',
	'a < -1 AND a > 1 / (SELECT 0)'] AS conditions \gset
SELECT * FROM sift('t', VARIADIC :'conditions');

BEGIN;
CALL on_both($$INSERT INTO t (k, a) VALUES (40000, 5007), (5008, 0) /*upsert a*/$$);
SAVEPOINT undone;
CALL on_both($$INSERT INTO t (k, a) VALUES (140000, 5009), (5009, 0) /*upsert a*/$$);
ROLLBACK TO undone;
SELECT condition, result FROM sift('t', 'a BETWEEN 5000 AND 5010');
SELECT same('UPDATE t SET b = -b WHERE a BETWEEN 5000 AND 5010 RETURNING *');
COMMIT;
SELECT same('SELECT k, a FROM t WHERE a BETWEEN 5000 AND 9000 ORDER BY b DESC, k LIMIT 5');
SELECT same('SELECT n, (SELECT count(*) FROM t WHERE a = n) FROM generate_series(4999, 5011) n');
CALL use_workers(true);
SELECT condition, result FROM sift('t', VARIADIC :'conditions');
CALL use_workers(false);

-- A cursor reads anew when it first goes back, and by then it knows its operands.
CREATE FUNCTION twin.scrolls(query text, OUT count int, OUT same_way_back bool) LANGUAGE plpgsql AS $$
DECLARE
	rows refcursor;
	one record;
	forward text[];
	backward text[];
BEGIN
	OPEN rows SCROLL FOR EXECUTE query;
	LOOP
		FETCH rows INTO one;
		EXIT WHEN NOT FOUND;
		forward := forward || one::text;
	END LOOP;
	LOOP
		FETCH PRIOR FROM rows INTO one;
		EXIT WHEN NOT FOUND;
		backward := one::text || backward;
	END LOOP;
	CLOSE rows;
	count := cardinality(forward);
	same_way_back := forward = backward;
END $$;
SELECT condition, scrolled.*
FROM unnest(ARRAY['a BETWEEN 5000 AND 5100', 'a BETWEEN (SELECT 5000) AND (SELECT 5100)',
	'a > 9000 + length(current_schema) AND a % 30 < 2']) condition,
	scrolls('SELECT * FROM t WHERE ' || condition) scrolled;

-- Only a value that is no longer there would make this pattern fail.
CALL on_both($$INSERT INTO t (k, s) VALUES (99, 'xy') /*upsert s*/$$);
CALL on_both($$INSERT INTO t (k, s) VALUES (99, 'z') /*upsert s*/$$);
SELECT same($$SELECT k FROM t WHERE s > 'w' AND s LIKE 'x\'$$);

-- Old files lack a new column.
CALL on_both($$ALTER TABLE t ADD c int DEFAULT 7$$);
CALL on_both($$INSERT INTO t (k, c) VALUES (123456, 8) /*upsert c*/$$);
SELECT condition, result FROM sift('t', 'c = 8', 'c = 7');

-- Until it is committed, a sum is no record's value.
CALL create_both('sums', 'k int PRIMARY KEY, a int, b int',
	$$buckets = 1, merge_engine = aggregation, aggregates = 'a=sum, b=max'$$);
CALL on_both($$INSERT INTO sums SELECT k, k, k FROM generate_series(1, 100000) k$$);
SELECT FROM txtable.compact('sums');
BEGIN;
CALL on_both($$INSERT INTO sums VALUES (30000, 30000, 60000), (90000, 0, 60000)$$,
	$$UPDATE sums SET a = CASE k WHEN 30000 THEN 60000 ELSE a END, b = greatest(b, 60000)
		WHERE k IN (30000, 90000)$$);
SELECT condition, result FROM sift('sums', 'a = 60000', 'b = 60000');
COMMIT;

-- Late rows lose, also to deletes.
CALL create_both('mirror', 'k int PRIMARY KEY, a int, v int, gone bool',
	'buckets = 1, merge_engine = versioned, version_column = v, delete_column = gone');
CALL on_both($$INSERT INTO mirror SELECT k, k, 5, false FROM generate_series(1, 100000) k$$);
INSERT INTO mirror VALUES (20000, NULL, 6, true);
SELECT FROM txtable.compact('mirror');
INSERT INTO mirror VALUES (20000, 10, 5, false), (40000, 11, 4, false), (60000, 12, 6, false),
	(13, NULL, 4, true), (14, NULL, 6, true);
DELETE FROM heap.mirror WHERE k IN (20000, 14);
UPDATE heap.mirror SET a = 12, v = 6 WHERE k = 60000;
SELECT condition, result FROM sift('mirror', 'a BETWEEN 10 AND 14');

-- No base, and three records of each key in one file, so that keys run on into the next row group.
CALL create_both('chains', 'k int PRIMARY KEY, a int, b int', 'buckets = 1');
CALL on_both($$INSERT INTO chains SELECT k, k, 0 FROM generate_series(1, 40000) k$$);
CALL on_both($$INSERT INTO chains (k, b) SELECT k, 1 FROM generate_series(1, 40000) k /*upsert b*/$$);
CALL on_both($$INSERT INTO chains (k, b) SELECT k, 2 FROM generate_series(1, 40000) k /*upsert b*/$$);
CALL add_layer('chains', 'clustered');
SELECT count(*), sum(rows) FROM txtable.files('chains') WHERE current;
SELECT result, count(*)
FROM generate_series(1, 12) g, sift('chains', 'a = ' || 2048 * g / 3 + 1) GROUP BY 1;

CALL drop_twins();
