-- Marks that readers pass on to each other give every view its own rows: the present, the past,
-- and cursors opened along the way, while writes of every kind, rollbacks and maintenance go on.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
SET jit = off;

-- Writes some of `keys` keys; `spell` makes a key of the number n.
CREATE PROCEDURE twin.write(keys int, spell text) LANGUAGE plpgsql AS $$
DECLARE
	step int := one_of('3', '50', '700', '5000');
	first int := pick(keys);
	numbers text := format('generate_series(%s, %s, %s) n', first % step,
		CASE WHEN pick(3) = 0 THEN first ELSE keys * 1.1 END::int, step);
BEGIN
	CALL on_both(format(one_of(
		'INSERT INTO t SELECT %1$s, n + %3$s, ''whole'' || %3$s FROM %2$s /*upsert a, b*/',
		'INSERT INTO t (k, a) SELECT %1$s, -%3$s FROM %2$s /*upsert a*/',
		'INSERT INTO t (k, b) SELECT %1$s, ''part'' || %3$s FROM %2$s /*upsert b*/',
		'DELETE FROM t WHERE k IN (SELECT %1$s FROM %2$s)'), spell, numbers, pick(1000)));
END $$;

CREATE PROCEDURE twin.read(ours text DEFAULT 't', theirs text DEFAULT 't') LANGUAGE plpgsql AS $$
DECLARE
	query text := 'SELECT count(*), ' || one_of('sum(hashtext(k::text)::bigint + a), sum(hashtext(b))',
		'sum(a), max(b)', 'sum(a)', 'count(b)') || ' FROM %s ' || one_of('', '', 'WHERE a > 9000');
BEGIN
	CALL on_both(format(query, ours), format(query, theirs));
END $$;

CREATE PROCEDURE twin.trial(type text, spell text, keys int, rounds int, seed float8) LANGUAGE plpgsql AS $$
DECLARE
	past bigint[] := '{}';
	version bigint;
BEGIN
	PERFORM setseed(seed);
	CALL create_both('t', format('k %s PRIMARY KEY, a int, b text', type), 'buckets = 2');
	CALL on_both(format('INSERT INTO t SELECT %s, n, n %% 7 FROM generate_series(1, %s) n', spell, keys));
	COMMIT;
	FOR round IN 1 .. rounds LOOP
		PERFORM set_config('txtable.tail_limit', one_of('0', '16MB', '16MB'), true),
			set_config('txtable.write_buffer', one_of('64kB', '64MB'), true);
		FOR statement IN 0 .. pick(3) LOOP
			BEGIN
				CALL write(keys, spell);
				IF pick(2) = 0 THEN CALL read(); END IF;
				PERFORM 1 / pick(5);
			EXCEPTION WHEN division_by_zero THEN
			END;
		END LOOP;
		IF pick(8) = 0 THEN ROLLBACK; ELSE COMMIT; END IF;
		IF pick(6) = 0 AND round < rounds THEN CALL add_layer('t', one_of('clustered', 'clustered', 'compacted')); END IF;
		IF pick(5) = 0 THEN PERFORM txtable.flush('t'); END IF;
		COMMIT;
		IF pick(4) > 0 THEN CALL read(); END IF;

		version := txtable.latest_version('t');
		IF round % 3 = 0 AND version <> ALL (past) THEN
			past := version || past;
			EXECUTE format('CREATE TABLE heap.at%s AS TABLE heap.t', version);
		END IF;
		version := past[1 + pick(1 + pick(cardinality(past)))];
		IF version IS NOT NULL THEN
			CALL read(format('txtable.version_as_of(NULL::t, %s)', version), 'at' || version);
		END IF;
		COMMIT;
	END LOOP;
	RAISE NOTICE 'reused: %', measured('TABLE t', 'Survivor Maps Reused') > 0;
	DROP TABLE tx.t, heap.t;
	FOREACH version IN ARRAY past LOOP
		EXECUTE format('DROP TABLE heap.at%s', version);
	END LOOP;
END $$;

CALL trial('int', 'n', 12000, 40, 0.1);
CALL trial('text', $$'customer ' || n$$, 9000, 25, 0.2);
CALL trial('uuid', 'md5(n::text)::uuid', 9000, 25, 0.3);

-- A trickle of small commits, each read at once: marks are added to their cached entries, keys are
-- sought without decoding their groups, and older versions take the added steps back.
CREATE PROCEDURE twin.trickle(type text, spell text, seed float8) LANGUAGE plpgsql AS $$
DECLARE
	numbers text;
	earlier bigint;
BEGIN
	PERFORM setseed(seed);
	CALL create_both('t', format('k %s PRIMARY KEY, a int, b text', type), 'buckets = 1');
	CALL on_both(format('INSERT INTO t SELECT %s, n, n %% 7 FROM generate_series(1, 9000) n', spell));
	COMMIT;
	CALL add_layer('t', 'compacted');
	CALL on_both(format('INSERT INTO t SELECT %s, -n, n FROM generate_series(1, 9000, 30) n /*upsert a, b*/', spell));
	CALL on_both(format('INSERT INTO t (k, b) SELECT %s, n FROM generate_series(2, 9000, 300) n /*upsert b*/', spell));
	COMMIT;
	FOR round IN 1 .. 45 LOOP
		numbers := format('generate_series(%s, 9100, %s) n', 1 + 15 * pick(40), one_of('1500', '3000', '9000'));
		CALL on_both(format(one_of(
			'INSERT INTO t SELECT %1$s, %3$s, %3$s FROM %2$s /*upsert a, b*/',
			'INSERT INTO t (k, a) SELECT %1$s, %3$s FROM %2$s /*upsert a*/',
			'INSERT INTO t (k, b) SELECT %1$s, %3$s FROM %2$s /*upsert b*/',
			'DELETE FROM t WHERE k IN (SELECT %1$s FROM %2$s)'), spell, numbers, round));
		COMMIT;
		IF round % 20 = 1 THEN PERFORM txtable.flush('t'); COMMIT; END IF;
		CALL on_both('SELECT count(*) FROM t');
		CALL on_both('SELECT count(*), sum(a), sum(a * b::bigint) FROM t');
		IF round % 5 = 0 THEN
			IF earlier IS NOT NULL THEN
				CALL read(format('txtable.version_as_of(NULL::t, %s)', earlier), 'earlier');
				DROP TABLE heap.earlier;
			END IF;
			earlier := txtable.latest_version('t');
			CREATE TABLE heap.earlier AS TABLE heap.t;
		END IF;
	END LOOP;
	DROP TABLE tx.t, heap.t, heap.earlier;
END $$;

CALL trickle('int', 'n', 0.4);
CALL trickle('uuid', 'md5(n::text)::uuid', 0.5);

-- These keys are so long that a group's marks soon have no room for them.
CALL trickle('text', $$md5(n::text) || repeat('-', 700)$$, 0.6);

-- A group with a few dead rows gives its sums and counts from the footer, less those rows.  In the
-- last group, what is left of "huge" has no sum in 64 bits, and "lone" has no value.
CALL create_both('t', 'k int PRIMARY KEY, small int2, a int, huge bigint, price numeric(9, 2), lone int, same int', 'buckets = 1');
CALL on_both($$INSERT INTO t SELECT k, k % 200 - 100, nullif(k % 5, 0) * -k,
	CASE k WHEN 8300 THEN -6e18 WHEN 8301 THEN 6e18 WHEN 8302 THEN 6e18 ELSE k END,
	nullif(k % 7, 0) * 1.25, CASE k WHEN 8300 THEN 1 END, 3 FROM generate_series(1, 9000) k$$);
CALL add_layer('t', 'compacted');
CALL on_both('DELETE FROM t WHERE k % 100 = 0 OR k IN (2048, 2049, 9000)');
CALL on_both('INSERT INTO t (k, a, price) SELECT k, k, 0.5 FROM generate_series(7, 9000, 90) k /*upsert a, price*/');
SELECT c, same(q), measured(q, 'Chunks Answered by Statistics') >= 4 AS from_footers
FROM unnest('{small, a, huge, price, lone, same}'::text[]) c, format('SELECT sum(%1$s), avg(%1$s), count(%1$s) FROM t', c) q;
SELECT same('SELECT sum(a), min(a), max(huge), sum(huge), sum(small + 1), sum(price) FILTER (WHERE k < 5000) FROM t');
DROP TABLE tx.t, heap.t;

-- One key's records fill several row groups of a file, and newer ones come in other sources.
CALL create_both('t', 'k int PRIMARY KEY, a int, b text', 'buckets = 1');
CALL on_both('INSERT INTO t SELECT k, k, k FROM generate_series(1, 9000) k');
SET txtable.tail_limit = 0;
INSERT INTO t SELECT 5, a, 'many' FROM generate_series(1, 7000) a;
INSERT INTO t (k, a) SELECT 6, a FROM generate_series(1, 7000) a;
UPDATE heap.t SET a = 7000, b = CASE k WHEN 5 THEN 'many' ELSE b END WHERE k IN (5, 6);
SELECT same('TABLE t');
RESET txtable.tail_limit;
CALL on_both($$INSERT INTO t (k, b) VALUES (5, 'patched') /*upsert b*/$$);
CALL on_both('DELETE FROM t WHERE k = 6');
SELECT same('TABLE t');
CALL add_layer('t', 'clustered');
SELECT same('TABLE t');

-- A cursor keeps to the own writes before it, though later statements have marked more.
BEGIN;
CALL on_both('DELETE FROM t WHERE k % 10 = 0');
DECLARE early CURSOR FOR SELECT count(*) FROM t;
CALL on_both('DELETE FROM t WHERE k % 10 = 1');
SELECT same('TABLE t');
FETCH early;
SELECT same('TABLE t');
COMMIT;

-- A buffer of nothing but rolled-back records spills to no file, and the next starts afresh.
BEGIN;
SET LOCAL txtable.write_buffer = '1MB';
CALL on_both('DELETE FROM t WHERE k = 2');
SAVEPOINT large;
INSERT INTO t SELECT k, k, repeat('x', 1000) FROM generate_series(1, 1500) k;
ROLLBACK TO large;
SELECT same('TABLE t');
SET LOCAL txtable.write_buffer = '256kB';
CALL on_both('DELETE FROM t WHERE k <= 1000');
SELECT same('TABLE t');
COMMIT;

-- The tail has more records within one row group's keys than the group has rows.
CALL add_layer('t', 'compacted');
SET txtable.tail_limit = '16MB';
INSERT INTO t (k, a) SELECT 1002, a FROM generate_series(1, 5000) a;
UPDATE heap.t SET a = 5000 WHERE k = 1002;
CALL on_both('DELETE FROM t WHERE k BETWEEN 1003 AND 1009');
CALL on_both($$INSERT INTO t (k, b) VALUES (1012, 'patched') /*upsert b*/$$);
SELECT same('TABLE t');

CALL drop_twins();
