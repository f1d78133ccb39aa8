-- The first rows in key order are right, and cheap, when many keys before them have been deleted.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on
SET jit = off;
SET enable_sort = off;
SET txtable.enable_vector_sort = off;

CALL create_both('q', 'lane int, k int, a int, PRIMARY KEY (lane, k)', 'buckets = 2');
CALL on_both('INSERT INTO q SELECT lane, k, k % 7 FROM generate_series(1, 3) lane, generate_series(1, 12000) k');
CALL add_layer('q', 'compacted');
CALL on_both('DELETE FROM q WHERE lane = 1 AND k <= 11000 OR lane = 3 AND k > 1000');
CALL add_layer('q', 'clustered');

-- Only the first read walks over the deleted keys, and the second finds where they end.
CREATE FUNCTION twin.groups_read(query text) RETURNS text LANGUAGE sql AS $$
	SELECT CASE WHEN twin.measured(query, 'Row Groups Read') > 4 THEN 'many' ELSE 'few' END
$$;
SELECT query, groups_read(query), groups_read(query), same(query) FROM unnest(ARRAY[
	'SELECT * FROM q ORDER BY lane, k LIMIT 1',
	'SELECT * FROM q ORDER BY lane DESC, k DESC LIMIT 1',
	'SELECT min(k) FROM q WHERE lane = 1',
	'SELECT k FROM q WHERE lane = 3 AND k > 2000 ORDER BY k DESC LIMIT 5']) query;

-- The same behind a row that stays, and for a key with many records.
BEGIN;
CALL on_both('DELETE FROM q WHERE lane = 2 AND k BETWEEN 2 AND 5000 OR lane = 2 AND k BETWEEN 5002 AND 11000');
SELECT same(query), same(query), same(query), groups_read(query), same(query)
FROM (VALUES ('SELECT * FROM q WHERE lane = 2 AND k % 5000 <> 1 ORDER BY k LIMIT 1')) v (query);
ROLLBACK;
DO $$ BEGIN FOR i IN 1 .. 100 LOOP CALL on_both('UPDATE q SET a = a + 1 WHERE lane = 2 AND k IN (7, 9)'); END LOOP; END $$;
\set near 'SELECT same(query), measured(query, ''Row Groups Read'') FROM unnest(ARRAY[''SELECT * FROM q WHERE lane = 2 AND k BETWEEN 6 AND 10'', ''SELECT * FROM q WHERE lane = 2 AND k < 11 ORDER BY k DESC LIMIT 5'']) query'
:near;
CALL add_layer('q', 'clustered');
:near;

-- A rollback gives back only its own part of the gap.
\set first 'SELECT groups_read(query), same(query) FROM (VALUES (''SELECT * FROM q WHERE lane = 2 ORDER BY k LIMIT 1'')) v (query)'
BEGIN;
CALL on_both('DELETE FROM q WHERE lane = 2 AND k <= 11000');
:first;
:first;
SAVEPOINT before;
CALL on_both('DELETE FROM q WHERE lane = 2 AND k <= 11010');
:first;
ROLLBACK TO before;
:first;
ROLLBACK;

-- A write into the gap ends it there, for as long as that write stands.
\set head 'SELECT same(''SELECT * FROM q ORDER BY lane, k LIMIT 1''), (SELECT min(k) FROM q WHERE lane = 1)'
BEGIN;
CALL on_both('DELETE FROM q WHERE lane = 1 AND k <= 11500');
:head;
SAVEPOINT before;
CALL on_both('INSERT INTO q VALUES (1, 77, 0)');
:head;
ROLLBACK TO before;
:head;
ROLLBACK;
:head;
SELECT txtable.latest_version('q') AS purged \gset
BEGIN;
CALL on_both('INSERT INTO q (lane, k) VALUES (1, 500)');
PREPARE TRANSACTION 'queue';
CALL on_both('DELETE FROM q WHERE lane = 1 AND k = 11001');
:head;
COMMIT PREPARED 'queue';
:head;
CALL on_both('DELETE FROM q WHERE lane = 1 AND k < 11100');
:head;
SELECT min(k) FROM txtable.version_as_of(NULL::q, :purged) WHERE lane = 1;

-- The widest index has more key columns than any table.
SELECT string_agg('c' || i, ', ') AS names, string_agg(format('c%s int', i), ', ') AS columns,
	string_agg('k', ', ') AS vals
FROM generate_series(1, 32) i \gset
CALL create_both('wide', 'k int PRIMARY KEY, ' || :'columns');
CALL on_both(format('INSERT INTO wide SELECT k, %s FROM generate_series(1, 500) k', :'vals'));
CALL on_both(format('CREATE INDEX ON wide (%s)', :'names'));
CALL on_both('DELETE FROM wide WHERE k BETWEEN 10 AND 400');
SELECT how(query), same(query), same(query), same(query), same(query)
FROM (VALUES ('SELECT c1 FROM wide WHERE c1 > 100 ORDER BY c1 LIMIT 20')) v (query);

-- A bound may be longer than any key.
CALL create_both('names', 'k text COLLATE "C" PRIMARY KEY');
CALL on_both($$INSERT INTO names SELECT 'b' || k FROM generate_series(100, 999) k$$);
CALL on_both($$DELETE FROM names WHERE k < 'b500'$$);
SELECT how(query), same(query), same(query), same(query)
FROM (VALUES ($$SELECT k FROM names WHERE k > repeat('a', 9000) ORDER BY k LIMIT 1$$)) v (query);

CREATE PROCEDURE twin.trial(rounds int) LANGUAGE plpgsql AS $$
DECLARE
	direction text;
	lane text;
BEGIN
	FOR round IN 1 .. rounds LOOP
		PERFORM set_config('txtable.tail_limit', one_of('0', '1MB', '1MB'), true),
			set_config('txtable.write_buffer', one_of('64kB', '64MB'), true);
		FOR statement IN 0 .. pick(4) LOOP
			direction := one_of('ASC', 'DESC');
			lane := one_of('true', 'lane = 1', 'lane = 2', 'lane = 3', 'lane = 2 AND k < 4000', 'lane > 1');
			BEGIN
				IF pick(5) = 0 THEN
					CALL on_both(format('INSERT INTO q VALUES (%s, %s, 1) /*upsert (lane, k) a*/', 1 + pick(3), pick(13000)));
				ELSE
					CALL on_both(format('DELETE FROM q WHERE (lane, k) IN (SELECT lane, k FROM q WHERE %s
						ORDER BY lane %s, k %2$s LIMIT %s FOR UPDATE)', lane, direction, one_of('1', '1', '3', '400')));
				END IF;
				CALL on_both(format('SELECT * FROM q WHERE %s AND %s ORDER BY lane %s, k %3$s LIMIT %s',
					lane, one_of('true', 'true', 'a = 3'), direction, one_of('1', '2', '16', '100')));
				PERFORM 1 / pick(6);
			EXCEPTION WHEN division_by_zero THEN
			END;
		END LOOP;
		IF pick(8) = 0 THEN ROLLBACK; ELSE COMMIT; END IF;
		IF pick(10) = 0 THEN CALL add_layer('q', one_of('clustered', 'clustered', 'compacted')); END IF;
		COMMIT;
	END LOOP;
END $$;
SELECT FROM setseed(0.5);
CALL trial(120);
SELECT same('TABLE q');
CALL drop_twins();
