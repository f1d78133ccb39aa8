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
	IF NOT EXISTS (SELECT FROM txtable.tags('t')) AND txtable.latest_version('t') > 0 THEN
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
SELECT last_value >= 25 AS enough FROM changes;

CALL drop_twins();
