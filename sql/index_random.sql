-- Random writes of every kind, in transactions and savepoints, with reads through indexes between
-- them.  Heap has the same indexes, and says what each statement must do.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
CREATE TEMP TABLE tally (what text, outcome text);

CREATE FUNCTION twin.value_of(col text) RETURNS text LANGUAGE sql AS $$
	SELECT CASE WHEN pick(8) = 0 AND col <> 'k' THEN 'NULL' ELSE CASE col
		WHEN 'k' THEN pick(700)::text
		WHEN 'a' THEN (pick(40) - 20)::text
		WHEN 'u' THEN pick(3000)::text
		WHEN 'b' THEN quote_literal(one_of('a', 'B', 'ab', 'Ab', 'longer than a prefix ', '') || pick(12))
		WHEN 'n' THEN (pick(30) / 4.0)::numeric(5, 2)::text
		WHEN 'd' THEN quote_literal(date '2024-01-01' + pick(50))
		WHEN 'r' THEN quote_literal(ARRAY[pick(3), pick(3)])
		WHEN 'f' THEN one_of('true', 'false') END END
$$;

CREATE FUNCTION twin.comparison(col text) RETURNS text LANGUAGE sql AS $$
	SELECT CASE pick(7)
		WHEN 0 THEN col || one_of(' IS NULL', ' IS NOT NULL')
		WHEN 1 THEN format('%s IN (%s, %s, %s)', col, value_of(col), value_of(col), value_of(col))
		WHEN 2 THEN format('%s BETWEEN %s AND %s', col, value_of(col), value_of(col))
		WHEN 3 THEN format('%s %s %s', col, one_of('<', '<=', '>', '>='), value_of(col))
		ELSE format('%s = %s', col, value_of(col)) END
$$;

CREATE FUNCTION twin.condition() RETURNS text LANGUAGE sql AS $$
	SELECT CASE pick(12)
		WHEN 0 THEN comparison('a') || ' AND ' || comparison('b')
		WHEN 1 THEN comparison('d') || ' AND ' || comparison('n')
		WHEN 2 THEN format('lower(b) %s lower(%s)', one_of('=', '>', '<'), value_of('b'))
		WHEN 3 THEN 'f AND ' || comparison('n')
		WHEN 4 THEN format('(%s OR %s OR %s)', comparison('u'), comparison('k'), comparison(one_of('a', 'd')))
		WHEN 5 THEN format('(a, b) %s (%s, %s)', one_of('<', '<=', '>', '>='), value_of('a'), value_of('b'))
		WHEN 6 THEN format('(d, n) %s (%s, %s)', one_of('<', '>='), value_of('d'), value_of('n'))
		WHEN 7 THEN format('b LIKE %L', one_of('a%', 'Ab1%', 'longer%'))
		ELSE comparison(one_of('a', 'u', 'd', 'r')) END
$$;

CREATE FUNCTION twin.random_read() RETURNS text LANGUAGE sql AS $$
	SELECT CASE pick(8)
		WHEN 0 THEN format('SELECT a, b FROM t WHERE %s ORDER BY %s LIMIT %s', comparison('a'),
			one_of('a, b', 'a DESC, b DESC'), one_of('1', '10', '500'))
		WHEN 1 THEN format('SELECT d, n::float8 AS value FROM t ORDER BY %s LIMIT %s',
			one_of('d DESC, n NULLS FIRST', 'd, n DESC NULLS LAST'), one_of('3', '100'))
		WHEN 2 THEN format('SELECT count(*), sum(u), min(n)::float8 FROM t WHERE %s AND u <> 7', comparison('d'))
		WHEN 3 THEN format('SELECT x.k, y.k FROM t x JOIN t y ON y.%s WHERE x.k < 20',
			one_of('u = x.k', 'a = x.a AND y.b < x.b', 'k = x.u OR y.u = x.k', 'k = x.u OR (y.k IS NULL AND x.u IS NULL)'))
		ELSE format('SELECT %s FROM t WHERE %s', one_of('*', 'a, b', 'd, n, u', 'u'), condition()) END
$$;

CREATE FUNCTION twin.random_write(keyed bool) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	named text[] := string_to_array(one_of('a,b,u,n,d,r,f', 'a,b,n,d,r,f', 'a', 'b,f', 'n', 'u', 'pad', 'd,n'), ',');
	list text := array_to_string(named, ', ');
	row text := value_of('k') || (SELECT string_agg(', ' || coalesce(value_of(c), '1'), '') FROM unnest(named) c);
	col text := one_of('a', 'b', 'u', 'n', 'd', 'f', 'k');
BEGIN
	RETURN CASE pick(10)
		WHEN 0 THEN format('DELETE FROM t WHERE %s AND k %% 9 = %s', condition(), pick(9))
		WHEN 1 THEN format('UPDATE t SET %s = %s WHERE k = %s', col, value_of(col), pick(700))
		WHEN 2 THEN format('UPDATE t SET a = a + 1, d = d - 1 WHERE %s AND k %% 3 = 0', condition())
		WHEN 3 THEN format('INSERT INTO t (k, %s) VALUES (%s) ON CONFLICT DO NOTHING', list, row)
		WHEN 4 THEN format('INSERT INTO t (k, u, a) VALUES (%s, %s, 3) ON CONFLICT (u) DO UPDATE SET a = EXCLUDED.a',
			pick(700), value_of('u'))
		ELSE format('INSERT INTO t (k, %s) VALUES (%s) %s', list, row, CASE WHEN keyed THEN '/*upsert ' || list || '*/' END) END;
END $$;

-- With no unique index on u, ON CONFLICT (u) fails alike on both sides.
CREATE PROCEDURE twin.churn(transactions int, keyed bool DEFAULT true) LANGUAGE plpgsql AS $$
DECLARE
	statement text;
BEGIN
	FOR i IN 1..transactions LOOP
		FOR step IN 1..pick(12) + 1 LOOP
			statement := random_write(keyed);
			BEGIN
				INSERT INTO tally VALUES ('write', same(statement));
				IF pick(2) = 0 THEN
					statement := random_read();
					INSERT INTO tally VALUES ('read', same(statement));
					INSERT INTO tally SELECT 'plan', node ->> 'Custom Plan Provider' FROM plan_nodes(statement) node WHERE i % 4 = 0;
				END IF;
				IF pick(6) = 0 THEN
					RAISE SQLSTATE 'P0099';
				END IF;
			EXCEPTION WHEN SQLSTATE 'P0099' THEN
			END;
		END LOOP;
		IF pick(8) = 0 THEN ROLLBACK; ELSE COMMIT; END IF;
		CASE pick(12) WHEN 0 THEN PERFORM txtable.flush('t'); WHEN 1 THEN PERFORM txtable.compact('t');
			WHEN 2 THEN PERFORM txtable.cluster('t'); ELSE END CASE;
	END LOOP;
END $$;

CREATE PROCEDURE twin.start(key text, uniqueness text) LANGUAGE plpgsql AS $$
BEGIN
	DROP TABLE IF EXISTS tx.t, heap.t;
	CALL create_both('t', 'k int ' || key || ', a int, b text, u bigint, n numeric, d date, r int[], f bool, pad int');
	CALL on_both('CREATE INDEX ON t (a, b)');
	CALL on_both('CREATE INDEX ON t (lower(b))');
	CALL on_both($i$INSERT INTO t SELECT k, k % 37 - 18, nullif('ab' || k % 13, 'ab0'), nullif(k * 3, 9), k % 29 / 4.0::numeric(2, 1),
		date '2024-01-01' + nullif(k % 47, 5), ARRAY[k % 3, k % 2], k % 2 = 0 FROM generate_series(1, 500) k$i$);
	CALL on_both('CREATE ' || uniqueness || ' INDEX ON t (u)');
	CALL on_both('CREATE INDEX ON t (d DESC, n NULLS FIRST) INCLUDE (u)');
	CALL on_both('CREATE INDEX ON t (n) WHERE f');
	CALL on_both('CREATE INDEX ON t (b text_pattern_ops)');
	CALL on_both('CREATE INDEX ON t (r)');
END $$;

SET client_min_messages = warning;
SET enable_seqscan = off;
SELECT setseed(0.14);
CALL start('PRIMARY KEY', '');
CALL churn(50);
SELECT same('SELECT * FROM t') IS NOT NULL, count(*) AS problems FROM txtable.verify('t');
CALL start('PRIMARY KEY', 'UNIQUE');
CALL churn(50);
SELECT same('SELECT * FROM t') IS NOT NULL, count(*) AS problems FROM txtable.verify('t');
CALL start('', 'UNIQUE');
CALL churn(25, false);
SELECT same('SELECT * FROM t') IS NOT NULL, count(*) AS problems FROM txtable.verify('t');

-- Both kinds of scan ran, and duplicates were met.
SELECT what, outcome FROM tally WHERE outcome LIKE 'TxIndex%' OR outcome LIKE 'error%' GROUP BY 1, 2 ORDER BY 1, 2;
CALL drop_twins();
