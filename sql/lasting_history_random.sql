-- Seeded random writes under each merge engine, while buckets change and types widen.  The past must
-- read the same across each change, and at the end as a heap twin had it.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/random_writes.sql
\i :srcdir/sql/include/past.sql
\set ECHO all

CREATE SEQUENCE changes;

CREATE FUNCTION wider(name text) RETURNS text LANGUAGE sql AS $$
	SELECT format('ALTER %s TYPE %s', name, CASE atttypid::regtype::text
		WHEN 'smallint' THEN one_of('int', 'bigint') WHEN 'integer' THEN 'bigint'
		WHEN 'character varying' THEN one_of('text', format('varchar(%s)', atttypmod))
		WHEN 'numeric' THEN format('numeric(%s, 2)', (atttypmod >> 16) + 1) ELSE format_type(atttypid, atttypmod) END)
	FROM pg_attribute WHERE attrelid = to_regclass('t') AND attname = name
$$;

CREATE FUNCTION reshape() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	buckets text := format('SET (buckets = %s, bucket_key = %L)', 1 + pick(5), one_of('k', 'l', 'k, l'));
BEGIN
	IF NOT EXISTS (SELECT FROM txtable.tags('t')) THEN
		PERFORM txtable.create_tag('t', 'first'), txtable.create_stream('t', 's', pick(2) = 0);
	ELSIF pick(3) = 0 THEN
		PERFORM keeps_past('t', 'ALTER TABLE t ' || one_of(buckets, buckets, buckets || ', ' || wider('k'), wider('k'),
			wider('l') || ', ' || wider('c'), wider('a'))), nextval('changes');
		EXECUTE 'SELECT FROM txtable.read_stream(NULL::t, ''s'', 1)';
	END IF;
END $$;

CREATE PROCEDURE run(seed float8, engine text, rules jsonb DEFAULT '{}') LANGUAGE plpgsql AS $$
BEGIN
	CALL random_writes('k smallint, l varchar(3)', '(n - 20)::smallint, (n % 7)::varchar', 'buckets = 2, merge_engine = ' || engine,
		rules, keys => 60, batch => 40, transactions => 9, seed => seed, meanwhile => 'SELECT reshape()');
END $$;

CALL run(0.1, 'last_row');
CALL run(0.2, 'strict', '{"strict": true}');
CALL run(0.3, 'first_row', '{"where": "false"}');
CALL run(0.4, 'versioned, version_column = a', '{"where": "o.a IS NULL OR EXCLUDED.a >= o.a"}');
CALL run(0.5, $$aggregation, aggregates = 'a=sum, b=min, c=sum, d=bool_and'$$,
	'{"a": "coalesce(o.a + EXCLUDED.a, o.a, EXCLUDED.a)", "b": "least(o.b, EXCLUDED.b)",
	  "c": "coalesce(o.c + EXCLUDED.c, o.c, EXCLUDED.c)", "d": "least(o.d, EXCLUDED.d)", "e": "coalesce(EXCLUDED.e, o.e)"}');
CALL run(0.6, $$aggregation, aggregates = 'a=first_value, c=max, d=bool_or, e=last_value'$$,
	'{"a": "o.a", "b": "coalesce(EXCLUDED.b, o.b)", "c": "greatest(o.c, EXCLUDED.c)", "d": "greatest(o.d, EXCLUDED.d)"}');

-- The rest has no such spelling on heap, so its twin is a txtable table that is left as it is.
CREATE PROCEDURE run_beside_copy(seed float8, options text) LANGUAGE plpgsql AS $$
DECLARE
	statement text;
BEGIN
	PERFORM setseed(seed);
	FOREACH statement IN ARRAY '{t,copy}'::text[] LOOP
		EXECUTE format('CREATE TABLE %s (k smallint, l varchar(3), a smallint, b text, c numeric(9, 2), d bool, PRIMARY KEY (k, l))
			USING txtable WITH (buckets = 2, auto_maintenance = off, merge_engine = %s)', statement, options);
	END LOOP;
	FOR i IN 1 .. 24 LOOP
		PERFORM set_config('txtable.tail_limit', one_of('0', '1MB'), true);
		statement := CASE WHEN pick(5) = 0 THEN format('DELETE FROM %%s WHERE mod(k, 7) = %s', pick(7))
			ELSE format($i$INSERT INTO %%s (k, l, %1$s) SELECT k, mod(k, 3), %1$s FROM (SELECT k, nullif(mod(k + %2$s, 9), 0) a,
				'b' || %2$s b, nullif(mod(k * %2$s, 4), 0) / 2.0 c, mod(k + %2$s, 4) = 0 d FROM generate_series(%3$s, 60, %4$s) k) s$i$,
				one_of('a, b, c, d', 'a, b, c, d', 'a, b', 'c, d', 'a, d'), pick(100), pick(30), 1 + pick(3)) END;
		EXECUTE format(statement, 't');
		EXECUTE format(statement, 'copy');
		PERFORM reshape() WHERE pick(3) = 0;
		COMMIT;
		PERFORM txtable.compact('t') WHERE pick(4) = 0;
		PERFORM reshape();
		COMMIT;
	END LOOP;
	ASSERT ARRAY(SELECT digest FROM past('t') WHERE kind IN ('present', 'version') ORDER BY kind, which) =
		ARRAY(SELECT digest FROM past('copy') WHERE kind IN ('present', 'version') ORDER BY kind, which), 'WRONG';
	DROP TABLE t, copy;
END $$;

CALL run_beside_copy(0.7, $$versioned, version_groups = 'a(b), c(d)'$$);
CALL run_beside_copy(0.8, $$aggregation, aggregates = 'a=first_non_null, b=listagg, c=product'$$);
CALL run_beside_copy(0.9, 'versioned, version_column = a, delete_column = d');
SELECT last_value >= 25 AS enough FROM changes;

CALL drop_twins();
