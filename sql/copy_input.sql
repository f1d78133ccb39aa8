-- COPY's shortcuts for input functions give what those functions give, bit for bit.
\pset format unaligned
\pset tuples_only on
\getenv builddir PG_ABS_BUILDDIR
SELECT set_config('test.file', :'builddir' || '/results/copy_input.data', false) \gset

-- The shortcuts come into use once the first thousand rows are written.
CREATE FUNCTION copied(method text, type text, spellings text[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	file text := current_setting('test.file');
	result text;
BEGIN
	EXECUTE format('CREATE TEMP TABLE target (n int, v %s) USING %s', type, method);
	EXECUTE format('COPY (SELECT 0, NULL FROM generate_series(1, 1000) UNION ALL
		SELECT n, s FROM unnest(%L::text[]) WITH ORDINALITY u (s, n)) TO %L', spellings, file);
	EXECUTE format('COPY target FROM %L', file);
	SELECT string_agg(record_send(target)::text, ' ' ORDER BY n) INTO result FROM target WHERE n > 0;
	DROP TABLE target;
	RETURN result;
EXCEPTION WHEN data_exception THEN
	RETURN 'error ' || SQLERRM;
END $$;
CREATE FUNCTION together(type text, spellings text[]) RETURNS text LANGUAGE sql AS $$
	SELECT CASE WHEN expected LIKE 'error%' THEN expected
		WHEN copied('txtable', type, spellings) = expected THEN 'same' ELSE 'WRONG' END
	FROM copied('heap', type, spellings) expected
$$;
CREATE FUNCTION each_of(type text, VARIADIC spellings text[], OUT refused bigint, OUT wrong text[])
LANGUAGE sql AS $$
	SELECT count(*) FILTER (WHERE expected LIKE 'error%'), array_agg(s) FILTER (WHERE got <> expected)
	FROM unnest(spellings) s, copied('heap', type, ARRAY[s]) expected, copied('txtable', type, ARRAY[s]) got
$$;
CREATE FUNCTION digits(n float8) RETURNS text LANGUAGE sql AS $$
	SELECT string_agg(floor(random() * 10)::text, '') FROM generate_series(0, floor(n)::int)
$$;

SELECT FROM setseed(0.5);
SELECT together('float8', array_agg((random() * 10 ^ (g % 24 - 8) * (1 - g % 2 * 2))::text)),
	together('float8', array_agg(digits(g % 12) || '.' || repeat('0', g % 13) || digits(random() * 12))),
	together('float8', array_agg('0.' || repeat('0', g % 13) || digits(14 + random() * 6))),
	-- Halfway between two doubles, and just beside that.
	together('float8', array_agg((2::numeric ^ (53 - g % 4) + (2 * g + 1) / 2::numeric ^ (g % 4) +
		(g % 3 - 1) * 0.001)::numeric(19, 3)::text))
FROM generate_series(1, 6000) g;
SELECT type, together(type, array_agg(repeat('-', g % 2) || digits(random() * 9) ||
	CASE WHEN g % 5 > 0 THEN '.' || digits(random() * random() * 14) ELSE '' END))
FROM generate_series(1, 2000) g, unnest('{numeric,"numeric(12,2)","numeric(30,8)","numeric(14,-2)","numeric(40,20)"}'::text[]) type
GROUP BY type ORDER BY type COLLATE "C";
SET datestyle = 'SQL, DMY';
SELECT type, together(type, array_agg(to_char('0001-01-01'::timestamp + random() * interval '3650000 days',
	CASE WHEN type = 'date' THEN 'YYYY-MM-DD' ELSE 'YYYY-MM-DD HH24:MI:SS' ||
		CASE WHEN g % 3 > 0 THEN '".' || digits(g % 8) || '"' ELSE '' END END) ||
	CASE WHEN type LIKE '%tz%' THEN ('{+00,-08,+05:30,-15:59,""}'::text[])[1 + g % 5] ELSE '' END))
FROM generate_series(1, 2000) g, unnest('{date,timestamp,timestamp(3),timestamptz,timestamptz(0)}'::text[]) type
GROUP BY type ORDER BY type COLLATE "C";
RESET datestyle;
-- A day that could be a month, a year that could be a day, and hours that the zone skips or repeats.
SELECT count(*), string_agg(DISTINCT together(type || left(set_config('datestyle', style, true) ||
	set_config('timezone', zone, true), 0), spellings), ' ')
FROM unnest('{"ISO, YMD","German, DMY","Postgres, MDY"}'::text[], '{Asia/Kathmandu,America/New_York,UTC+3}'::text[])
	setting (style, zone),
	(VALUES ('date', '{0001-02-03,0012-11-10,0031-01-02,0069-12-01,1582-10-10,9999-12-31}'::text[]),
		('timestamp', '{0003-02-01 04:05:06,0070-01-02T00:00:00.000001,2024-03-10 02:30:00}'),
		('timestamptz', '{0003-02-01 04:05:06-00,2024-03-10 02:30:00-05,2024-11-03 01:30:00,1883-11-18T12:00:00.5-00:30}')
	) sample (type, spellings);
SELECT together('uuid', array_agg(CASE g % 2 WHEN 0 THEN upper(u) ELSE u END))
FROM generate_series(1, 500) g, CAST(md5(g::text)::uuid AS text) u;

SELECT * FROM each_of('float8', '-0', '0.000', '1.', '.5', '1e3', '1.2.3', '-', '', ' 1', '1 ', 'NaN', '+1',
	'18446744073709551616', '9999999999999999999', '0.000000000000000000000000001');
SELECT * FROM each_of('numeric(4,2)', '-0.00', '99.99', '99.995', '100', '0099', '1.', '1x', 'NaN');
SELECT * FROM each_of('numeric(2,4)', '0.0099', '0.01', '0');
SELECT * FROM each_of('numeric', '999999999999999999', '9999999999999999999', '-0', '0.0000000000000000001');
SELECT * FROM each_of('date', '2024-02-29', '2023-02-29', '0000-01-01', '2024-00-01', '2024-13-01', '2024-04-31',
	'2024-01-00', '2024-01-01 BC', '2024-1-1', '20', 'infinity');
SELECT * FROM each_of('timestamptz', '2024-01-01T10:00:00+01', '2024-01-01 24:00:00+00', '2024-01-01 23:59:60+00',
	'2024-01-01 10:60:00+00', '2024-01-01 10:00:00+16', '2024-01-01 10:00:00+01:60', '2024-01-01 10:00:00+01:',
	'2024-01-01 10:00:00+0130', '2024-01-01 10:00:00+01:30:15', '2024-01-01 10:00:00+00 BC', '0001-01-01 00:00:00+15');
SELECT * FROM each_of('uuid', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a1g', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a1`',
	'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a1', 'a0eebc999c0b4ef8bb6d6bb9bd380a11', 'a0ee-bc99-9c0b-4ef8-bb6d6bb9bd380a11');

DROP FUNCTION each_of, together, copied, digits;
