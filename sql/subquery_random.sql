-- Seeded random subqueries against heap, errors included.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
\pset tuples_only on
\pset format unaligned
SET jit = off;
SELECT FROM setseed(0.5);

-- Column z is zero or huge in a few rows, which only some keys lead to.  Floats add exactly.
DO $$
DECLARE
	name text;
	size int;
BEGIN
	FOR name, size IN VALUES ('p', 50), ('q', 90), ('r', 130) LOOP
		CALL create_both(name, 'k int PRIMARY KEY, g int NOT NULL, a int, b bigint, n numeric(8, 2),
			f float8, s text, v varchar(5), z int', 'buckets = 16');
		CALL on_both(format($i$INSERT INTO %I SELECT k, h %% 7 + k / 100 * 7, nullif(h / 7 %% 40, 3) + k / 100 * 40,
			nullif(h / 300 %% 60, 5), h %% 31, h %% 16 * 0.5, nullif('s' || h %% 23, 's0'), 's' || h / 23 %% 29,
			CASE WHEN k > 120 THEN k %% 2 * 2000000000 ELSE 1 + h %% 5 END
			FROM generate_series(1, %s) k, LATERAL (SELECT hashint4(k * %2$s) & 1048575) x (h)$i$, name, size));
	END LOOP;
END $$;
ANALYZE p, q, r, heap.p, heap.q, heap.r;

-- Aliases are t0, t1 and so on, by level.  All sources have the same columns.
CREATE FUNCTION twin.source(level int) RETURNS text LANGUAGE sql AS $$
	SELECT format(CASE WHEN random() < 0.65 THEN one_of('p', 'q', 'r') || ' %1$s' ELSE one_of(
		'shared %1$s', 'once %1$s', '(SELECT * FROM q WHERE g <> 2) %1$s',
		'(SELECT * FROM p UNION ALL SELECT * FROM q WHERE k < 20) %1$s',
		'q %1$s JOIN (SELECT k x FROM p) j%1$s ON x = %1$s.a',
		'(SELECT a x FROM p) j%1$s LEFT JOIN q %1$s ON %1$s.k = j%1$s.x * 3::bigint',
		'(p JOIN (SELECT k FROM q) j%1$s USING (k)) %1$s',
		'(SELECT k, g, a, b, n, f, s, v, z FROM p FULL JOIN (SELECT k + 40::bigint k FROM p) j USING (k)) %1$s') END,
		't' || level)
$$;

CREATE FUNCTION twin.col(level int, VARIADIC names text[] DEFAULT '{k,g,a,a,b,n}') RETURNS text
LANGUAGE sql AS $$ SELECT format('t%s.%s', level, one_of(VARIADIC names)) $$;

CREATE FUNCTION twin.simple(level int) RETURNS text LANGUAGE sql AS $$
	SELECT format(one_of('%1$s.a < 20', '%1$s.b > 30', '%1$s.s LIKE ''s1%%''', '%1$s.g IN (1, 2, 3)',
		'%1$s.n * 2 > %1$s.a', '%1$s.a IS NOT NULL', '%1$s.k < 0', 'upper(%1$s.v) <> ''S3'''), 't' || level)
$$;

-- `known` has the outer level's columns that may be used.
CREATE FUNCTION twin.equality(level int, known text[]) RETURNS text LANGUAGE sql AS $$
	SELECT format(one_of('%s = %s', '%2$s = %1$s'), CASE
		WHEN theirs ~ '[sv]$' THEN col(level, 's', 'v') || one_of('', '', ' COLLATE "C"')
		WHEN random() < 0.1 THEN format(one_of('%s %% 5', 'coalesce(%s, 1)', '%s + 1'), col(level))
		WHEN random() < 0.1 THEN col(level, 'f') ELSE col(level) END, theirs)
	FROM col(level - 1, VARIADIC known) theirs
$$;

CREATE FUNCTION twin.rest(level int, known text[], correlated bool) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	link text := equality(level, known);
BEGIN
	IF correlated AND random() < 0.08 THEN
		RETURN format('FROM q t%s JOIN (SELECT k x FROM p) j ON x = t%1$s.a AND %s', level, link);
	END IF;
	RETURN format('FROM %s WHERE %s', source(level), concat_ws(' AND ',
		CASE WHEN NOT correlated THEN 'true'
			WHEN random() < 0.1 THEN format('(%s AND %s OR %1$s AND %3$s)', link, simple(level), simple(level))
			ELSE link END,
		CASE WHEN correlated AND random() < 0.15 THEN equality(level, known) END,
		CASE WHEN correlated AND random() < 0.1 THEN format('t%s.%s IS NOT NULL', level - 1, known[1]) END,
		CASE WHEN correlated AND random() < 0.07 THEN format('%s > t%s.g', col(level), level - 1) END,
		CASE WHEN level > 1 AND random() < 0.05 THEN format('%s = t0.g', col(level)) END,
		CASE WHEN random() < 0.4 THEN simple(level) END,
		CASE WHEN level < 2 AND random() < 0.2 THEN test(level, '{k,g,a,b,n,s}', false) END));
END $$;

-- Only a `risky` one can fail.  Those stand where every plan must evaluate them for the same rows.
CREATE FUNCTION twin.scalar(outer_level int, known text[], risky bool) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	level int := outer_level + 1;
	t text := 't' || level;
BEGIN
	RETURN '(SELECT ' || CASE
	WHEN random() < 0.15 THEN format('%s FROM %s %s WHERE %3$s.k = t%s.g%s',
		format(one_of('%s', '%s', 'coalesce(%s, 7)', '1', '%s + t%s.g'), col(level), outer_level),
		one_of('p', 'q'), t, outer_level, one_of('', ' AND ' || simple(level), ' LIMIT 1'))
	WHEN random() < 0.05 THEN format('%s FROM p j JOIN q %s ON %2$s.k = j.a WHERE j.k = t%s.g', col(level), t, outer_level)
	WHEN random() < 0.08 THEN format('sum(%s) FROM q %s WHERE %2$s.a = t%s.g GROUP BY %2$s.a', col(level), t, outer_level)
	WHEN random() < 0.08 THEN format('%s %s ORDER BY 1 LIMIT 1', col(level), rest(level, known, true))
	WHEN risky AND random() < 0.2 THEN format('%s %s', col(level), rest(level, known, true))
	ELSE format('%s %s%s', format(CASE WHEN risky AND random() < 0.6 THEN
			one_of('sum(100 / %2$s.z)', 'max(%2$s.z * 2)', '100 / min(%2$s.z)', 'sum(%s) / count(*)',
				'max(%2$s.z)::smallint', '10 / count(%s)', 'sum(%2$s.z * %2$s.z)')
		ELSE one_of('count(*)', 'count(%s)', 'sum(%s)', 'min(%s)', 'avg(%s) * 0.5', 'count(DISTINCT %s)',
			'coalesce(max(%s), -1)', 'count(*) + t%3$s.g', 'sum(%2$s.f)', 'max(%s) - min(%2$s.n)',
			'count(*) FILTER (WHERE %s > 9)') END, col(level), t, outer_level),
		rest(level, known, random() < 0.95), one_of('', '', '', '', ' HAVING count(*) <> 1')) END || ')';
END $$;

CREATE FUNCTION twin.test(outer_level int, known text[], risky bool) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	level int := outer_level + 1;
	number text := col(outer_level, VARIADIC array_remove(known, 's'));
	output text := col(level);
	result text := CASE pick(8)
	WHEN 0 THEN format('%s %s %s', number, one_of('=', '<', '>'), scalar(outer_level, known, risky))
	WHEN 1 THEN format('%s %s', scalar(outer_level, known, risky), one_of('> 1', '= 0', 'IS NULL'))
	WHEN 2 THEN format('EXISTS (SELECT %s %s%s)', one_of('', '*', '1'), rest(level, known, true), one_of('', '', ' LIMIT 1'))
	WHEN 3 THEN format('EXISTS (SELECT %s%s HAVING count(*) > 1)', rest(level, known, true), one_of('', ' GROUP BY ' || output))
	WHEN 4 THEN format('(%s, t%s.g) %s (SELECT %s, %s %s)', number, outer_level, one_of('IN', 'NOT IN'), output,
		col(level), rest(level, known, random() < 0.3))
	ELSE format('%s %s (SELECT %s)', number, one_of('IN', 'IN', 'NOT IN', 'NOT IN', '<> ALL', '> ALL', '< ANY'),
		format(one_of('%s %s', '%s %s', '%s %s', 'DISTINCT %s %s', 'max(%s) %s GROUP BY t%s.g',
			'%s %s ORDER BY 1 LIMIT 9', '%s %s UNION SELECT 4'), output, rest(level, known, random() < 0.4), level)) END;
BEGIN
	RETURN CASE pick(7)
		WHEN 0 THEN format('NOT (%s)', result)
		WHEN 1 THEN format('(t%s.g = 1 OR %s)', outer_level, result)
		WHEN 2 THEN format('(%s OR NOT (%s))', result, test(outer_level, known, false))
		WHEN 3 THEN format('CASE WHEN t%s.g < 5 THEN %s END', outer_level, result)
		ELSE result END;
END $$;

CREATE FUNCTION twin.query() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	known text[] := '{k,g,a,a,b,n,s}';
	value text := CASE WHEN random() < 0.5 THEN scalar(0, known, false) ELSE format('(%s)::int', test(0, known, false)) END;
BEGIN
	RETURN 'WITH shared AS (SELECT * FROM q WHERE b <> 9), once AS NOT MATERIALIZED (SELECT * FROM r WHERE k > 60) ' ||
		CASE pick(13)
		WHEN 0 THEN format('SELECT t0.k, %s, %s FROM %s', value, test(0, known, true), source(0))
		WHEN 1 THEN format('SELECT t0.k, %s FROM %s WHERE %s', scalar(0, known, true), source(0), simple(0))
		WHEN 2 THEN format('SELECT t0.k FROM p t0 WHERE %s', test(0, known, true))
		WHEN 3 THEN format('SELECT t0.k FROM %s WHERE %s AND %s', source(0), test(0, known, false), test(0, known, false))
		WHEN 4 THEN format('SELECT t0.g, count(*), %s FROM %s GROUP BY t0.g, t0.a HAVING count(*) < 3 AND %s',
			scalar(0, '{g,a}', false), source(0), test(0, '{g,a}', false))
		WHEN 5 THEN format('SELECT t0.g, sum(%s) FROM %s GROUP BY t0.g', value, source(0))
		WHEN 6 THEN format('SELECT t0.g, %s, count(*) FROM %s GROUP BY %s', value, source(0), one_of('1, 2', 'ROLLUP (1, 2)'))
		WHEN 7 THEN format('SELECT t0.k, o.k FROM p o %s q t0 ON t0.a = o.k AND %s',
			one_of('JOIN', 'LEFT JOIN', 'RIGHT JOIN', 'FULL JOIN'), test(0, known, false))
		WHEN 8 THEN format(one_of('SELECT t0.k, l.* FROM %s, LATERAL %s l', 'SELECT t0.k, l.* FROM %s LEFT JOIN LATERAL %s l ON true',
			'SELECT t0.k, y FROM %s LEFT JOIN LATERAL %s l (y) ON y > 2', 'SELECT t0.k, l FROM %s JOIN LATERAL %s l (y) ON y < t0.k'),
			source(0), CASE WHEN random() < 0.7 THEN scalar(0, known, false) ELSE
				format('(SELECT count(*), t1.g %s GROUP BY t1.g)', rest(1, known, true)) END)
		WHEN 9 THEN format('SELECT o.k, x FROM p o %s (SELECT t0.k, %s x FROM %s) v ON v.k = o.a WHERE %s',
			one_of('JOIN', 'LEFT JOIN', 'FULL JOIN'), value, source(0), one_of('true', 'x > 0', 'x IS NULL'))
		WHEN 10 THEN format('SELECT t0.k, %s FROM q t0 ORDER BY %s LIMIT 9', value, one_of('2, 1', 't0.b, 1'))
		WHEN 11 THEN format('SELECT DISTINCT t0.g, rank() OVER (ORDER BY %s) FROM %s', value, source(0))
		ELSE format('SELECT t0.k FROM %s WHERE %s', source(0), test(0, known, false)) END;
END $$;

CREATE FUNCTION twin.subplans(query text, decorrelate bool) RETURNS bigint LANGUAGE sql
SET txtable.enable_decorrelation = on AS $$
	SELECT set_config('txtable.enable_decorrelation', decorrelate::text, true);
	SELECT count(*) FROM plan_nodes(query) node WHERE node->>'Parent Relationship' = 'SubPlan'
$$;

-- When operators are nearly free, no statement is too short to be planned again.
CREATE FUNCTION twin.try(count int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	query text;
	result text;
	joined int := 0;
	indexed int := 0;
	failed int := 0;
BEGIN
	FOR i IN 1 .. count LOOP
		query := query();
		PERFORM set_config('cpu_operator_cost', one_of('0.0025', '0.00001', '0.00001'), true),
			set_config('enable_nestloop', one_of('on', 'on', 'off'), true),
			set_config('work_mem', one_of('64kB', '4MB'), true);
		result := same(query);
		ASSERT result NOT LIKE 'error%' OR result LIKE 'error 2%', result || ' from ' || query;
		failed := failed + (result LIKE 'error%')::int;
		CONTINUE WHEN i > 30;
		joined := joined + (subplans(query, true) < subplans(query, false))::int;
		indexed := indexed + (fast_paths(query) LIKE '%Rescan%')::int;
	END LOOP;
	RETURN format('joins %s, indexes %s, %s errors', joined >= 5, indexed >= 3, failed);
END $$;

SELECT try(200);
CALL add_layer('q', 'partial');
CALL add_layer('r', 'tail');
CALL use_workers(true);
SELECT try(30);
CALL use_workers(false);
BEGIN;
CALL add_layer('q', 'own');
SELECT try(50);
COMMIT;
CALL drop_twins();
