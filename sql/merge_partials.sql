-- A scan that reads no column of the partial records leaves them unmerged if each has a row beneath
-- it, and one that reads no values always does.  Here those without a row are few, and come and go.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
SET jit = off;

-- `spell` makes a key of the number n.  Strides share keys, so that chains of records form.
CREATE PROCEDURE twin.write(keys int, spell text) LANGUAGE plpgsql AS $$
DECLARE
	numbers text := format('generate_series(%s, %s, %s) n', 6 * (1 + pick(2)), keys,
		one_of('6', '60', '600', '6000'));
	any_number text := format('(VALUES (%s)) v (n)', 600 * (1 + pick(keys / 500)));
	whole text := 'INSERT INTO t SELECT %1$s, n, %3$s, %3$s FROM %2$s /*upsert a, b, c*/';
	part text := 'INSERT INTO t (k, b) SELECT %1$s, %3$s FROM %2$s /*upsert b*/';
	removal text := 'DELETE FROM t WHERE k IN (SELECT %1$s FROM %2$s)';
BEGIN
	IF pick(5) = 0 THEN
		CALL on_both(format(one_of(part, removal, whole), spell, any_number, pick(1000)));
	ELSIF pick(5) = 0 THEN
		CALL on_both(format(removal, spell, numbers));
		CALL on_both(format(whole, spell, numbers, pick(1000)));
	ELSE
		CALL on_both(format(one_of(whole, part, part, replace(part, ' b', ' c')), spell, numbers, pick(1000)));
	END IF;
END $$;

CREATE PROCEDURE twin.read(keys int, spell text) LANGUAGE plpgsql AS $$
DECLARE
	bound text;
BEGIN
	EXECUTE format('SELECT quote_literal(%s) FROM (VALUES (%s)) v (n)', spell, pick(keys / 5)) INTO bound;
	CALL on_both('SELECT count(*) FROM t' || one_of('', ' WHERE k > ' || bound));
	CALL on_both('SELECT count(*), sum(a) FROM t' ||
		one_of('', ' WHERE k > ' || bound, ' WHERE a < 3000', ' WHERE a > 9000'));
	CALL on_both(one_of('SELECT sum(hashtext(k::text)) FROM t', 'SELECT sum(a), sum(c) FROM t',
		'SELECT count(*) FROM t WHERE b > 500', 'SELECT a FROM t ORDER BY a DESC LIMIT 700',
		'SELECT a FROM t ORDER BY a LIMIT 20'));
END $$;

CREATE PROCEDURE twin.trial(type text, spell text, keys int, rounds int, seed float8) LANGUAGE plpgsql AS $$
BEGIN
	PERFORM setseed(seed);
	CALL create_both('t', format('k %s PRIMARY KEY, a int DEFAULT 7, b int, c int', type), 'buckets = 1');
	CALL on_both(format('INSERT INTO t SELECT %s, n, 0, 0 FROM generate_series(1, %s) n', spell, keys));
	COMMIT;
	CALL add_layer('t', 'compacted');
	COMMIT;
	FOR round IN 1 .. rounds LOOP
		PERFORM set_config('txtable.tail_limit', one_of('0', '16MB', '16MB'), true),
			set_config('txtable.write_buffer', one_of('64kB', '64MB'), true);
		FOR statement IN 0 .. pick(3) LOOP
			BEGIN
				CALL write(keys, spell);
				IF pick(3) = 0 THEN CALL read(keys, spell); END IF;
				PERFORM 1 / pick(6);
			EXCEPTION WHEN division_by_zero THEN
			END;
		END LOOP;
		IF pick(8) = 0 THEN ROLLBACK; ELSE COMMIT; END IF;
		IF pick(6) = 0 THEN CALL add_layer('t', one_of('clustered', 'compacted')); END IF;
		IF pick(3) = 0 THEN PERFORM txtable.flush('t'); END IF;
		COMMIT;
		CALL read(keys, spell);
	END LOOP;
	DROP TABLE tx.t, heap.t;
END $$;

CALL trial('int', 'n', 24000, 45, 0.1);
CALL trial('text', $$'customer ' || lpad(n::text, 5, '0')$$, 24000, 25, 0.2);

-- One partial record without a row, in the tail and then in a file: of a new key, and of a deleted one.
CALL create_both('t', 'k int PRIMARY KEY, a int DEFAULT 7, b int', 'buckets = 1');
CALL on_both('INSERT INTO t SELECT k, k, k FROM generate_series(1, 9000) k');
CALL add_layer('t', 'compacted');
CALL on_both('INSERT INTO t (k, b) VALUES (5, 0), (6, 0), (9001, 0) /*upsert b*/');
SELECT same('SELECT a FROM t WHERE a < 10');
SELECT FROM txtable.flush('t');
SELECT same('SELECT a FROM t WHERE a < 10');
CALL on_both('DELETE FROM t WHERE k IN (5, 9001)');
SELECT same('SELECT a FROM t WHERE a < 10');
CALL on_both('INSERT INTO t (k, b) VALUES (5, 1) /*upsert b*/');
SELECT same('SELECT a FROM t WHERE a < 10');
SELECT FROM txtable.flush('t');
SELECT same('SELECT a FROM t WHERE a < 10');

-- A large commit's file is newer than part of the tail.  Each key meets three writes of every kind.
CREATE PROCEDURE twin.write_by_digit(place int, with_partials bool) LANGUAGE plpgsql AS $$
DECLARE
	keys text := format('generate_series(1, 640) k WHERE k >> %s & 3 = ', 2 * place);
BEGIN
	CALL on_both(format('INSERT INTO t SELECT k, -k, %s FROM %s 1 /*upsert a, b*/', place, keys));
	CALL on_both(format('DELETE FROM t WHERE k IN (SELECT k FROM %s 2)', keys));
	IF with_partials THEN
		CALL on_both(format('INSERT INTO t (k, b) SELECT k, %s FROM %s 3 %s /*upsert b*/', place, keys,
			CASE WHEN current_setting('test.baseless')::bool THEN '' ELSE 'AND k IN (SELECT k FROM heap.t)' END));
	END IF;
END $$;

CREATE PROCEDURE twin.interleave(baseless bool, file_has_partials bool) LANGUAGE plpgsql AS $$
BEGIN
	PERFORM set_config('test.baseless', baseless::text, false);
	CALL on_both('TRUNCATE t');
	CALL on_both('INSERT INTO t SELECT k, k, k FROM generate_series(1, 9000) k');
	COMMIT;
	CALL add_layer('t', 'compacted');
	FOR place IN 0 .. 2 LOOP
		COMMIT;
		PERFORM set_config('txtable.tail_limit', CASE place WHEN 1 THEN '0' ELSE '16MB' END, true);
		CALL write_by_digit(place, place <> 1 OR file_has_partials);
		COMMIT;
		CALL on_both('SELECT count(*), sum(hashint4(k)) FROM t');
		CALL on_both('SELECT a FROM t');
		CALL on_both('SELECT k, b FROM t');
	END LOOP;
END $$;
CALL interleave(false, false);
CALL interleave(false, true);
CALL interleave(true, false);
CALL interleave(true, true);


-- The same with one key, which alone decides whether every partial record has a row beneath it.
CREATE PROCEDURE twin.interleave_one(VARIADIC statements text[]) LANGUAGE plpgsql AS $$
BEGIN
	CALL on_both('INSERT INTO t VALUES (5, 5, 5) /*upsert a, b*/');
	COMMIT;
	CALL add_layer('t', 'compacted');
	FOR place IN 1 .. 3 LOOP
		COMMIT;
		PERFORM set_config('txtable.tail_limit', CASE place WHEN 2 THEN '0' ELSE '16MB' END, true);
		CALL on_both(statements[place]);
		COMMIT;
		CALL on_both('SELECT count(*) FROM t');
		CALL on_both('SELECT count(*), sum(a) FROM t');
	END LOOP;
END $$;
\set whole '\'INSERT INTO t VALUES (5, 1, 1) /*upsert a, b*/\''
\set part '\'INSERT INTO t (k, b) VALUES (5, 2) /*upsert b*/\''
\set removal '\'DELETE FROM t WHERE k = 5\''
CALL interleave_one(:whole, :removal, :part);
CALL interleave_one(:part, :removal, :part);
CALL interleave_one(:part, :whole, :part);
CALL interleave_one(:removal, :part, 'ALTER TABLE t ALTER a SET DEFAULT 8; ' || :part);
CALL interleave_one(:whole, :part, :removal);

CALL drop_twins();
