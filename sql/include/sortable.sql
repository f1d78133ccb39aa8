-- Tables and random choices for tests of ordering.  It comes after twin.sql.
--
--     CALL create_sortable(rows)   makes the pairs t, u, and parts: a partitioned table like t
--     sort_key(), direction(), condition()   parts of a query on t
--
-- Equal values look alike and floats add exactly, so no answer depends on the order of rows.
CREATE DOMAIN twin.score AS int;

CREATE FUNCTION twin.sortable_rows(first int, last int)
RETURNS TABLE (k int, rising timestamptz, few smallint, a twin.score, big bigint, n numeric, f float8, r float4,
	s text, word varchar, padded char(4), id uuid, span interval)
LANGUAGE sql IMMUTABLE AS $$
	SELECT k, to_timestamp(1710000000 + k * 7 + h % 50), nullif(h % 9, 0), h % 2000 - 500,
		CASE WHEN wild THEN ('{9223372036854775807,-9223372036854775808,NULL}'::bigint[])[1 + h % 3] ELSE h END,
		CASE WHEN wild THEN ('{NaN,Infinity,1e40,0.00001,-7.125,NULL}'::numeric[])[1 + h % 6] ELSE (h % 9000 - 99) * 0.01 END,
		CASE WHEN wild THEN ('{NaN,Infinity,-Infinity,NULL}'::float8[])[1 + h % 4] ELSE h % 6400 - 99.5 END,
		k / 1000 - h % 8 * 0.25,
		CASE WHEN wild THEN NULL ELSE ('{a,B,"",é,"the same first bytes"}'::text[])[1 + h % 5] || h % 40 END,
		CASE WHEN wild THEN repeat('z', 600) || h ELSE left(md5(k / 50 || ''), h % 12) END,
		(ARRAY['a', 'a' || chr(1), 'b', '', NULL])[1 + (k / 4000 + h % 2) % 5], md5(h::text)::uuid, make_interval(secs => h % 500)
	FROM generate_series(first, last) k, LATERAL (SELECT hashint4(k) & 1048575, k % 12000 < 12) v (h, wild)
$$;

CREATE PROCEDURE twin.create_sortable(size int) LANGUAGE plpgsql AS $$
BEGIN
	CALL twin.create_both('t', 'k int PRIMARY KEY, rising timestamptz, few smallint, a twin.score, big bigint, n numeric,
		f float8, r float4, s text, word varchar COLLATE "C", padded char(4) COLLATE "C", id uuid, span interval', 'buckets = 2');
	CALL twin.on_both(format('INSERT INTO t SELECT * FROM sortable_rows(1, %s)', size));
	CALL twin.add_layer('t', 'compacted');
	CALL twin.create_both('u', 'v int PRIMARY KEY, name text', 'buckets = 1');
	CALL twin.on_both('INSERT INTO u SELECT v, v % 3 FROM generate_series(2, 900, 2) v');

	-- One partition is a heap table, and one has its columns in other places.
	CALL twin.on_both('CREATE TABLE parts (LIKE t INCLUDING ALL) PARTITION BY RANGE (k)');
	CALL twin.on_both('CREATE TABLE low PARTITION OF parts FOR VALUES FROM (MINVALUE) TO (-9000) USING heap');
	CALL twin.on_both('CREATE TABLE middle PARTITION OF parts FOR VALUES FROM (-9000) TO (-6000)');
	CALL twin.on_both('CREATE TABLE high (gone int, LIKE t INCLUDING ALL)');
	CALL twin.on_both('ALTER TABLE high DROP gone');
	CALL twin.on_both('ALTER TABLE parts ATTACH PARTITION high DEFAULT');
	CALL twin.on_both('INSERT INTO parts SELECT k - 9500, rising, few, a, big, n, f, r, s, word, padded, id, span
		FROM sortable_rows(1, 9499)');
	PERFORM txtable.compact('tx.high');
	CALL twin.on_both('ANALYZE t, u, parts');
END $$;

CREATE FUNCTION twin.sort_key() RETURNS text LANGUAGE sql AS $$
	SELECT twin.one_of('t.rising', 't.rising', 't.few', 't.a', 't.big', 't.n', 't.f', 't.r', 't.s', 't.s COLLATE "C"', 't.word',
		't.padded', 't.id', 't.span', 't.a + t.few', 't.n * t.a', 't.a > 0', 'length(t.s)', 't.rising::date', 't.word::bytea')
$$;

CREATE FUNCTION twin.direction() RETURNS text LANGUAGE sql AS $$
	SELECT twin.one_of('', ' DESC') || twin.one_of('', '', ' NULLS FIRST', ' NULLS LAST')
$$;

CREATE FUNCTION twin.condition() RETURNS text LANGUAGE sql AS $$
	SELECT twin.one_of('true', 'true', 'true', 't.few = 3', 't.a < -490', 't.k BETWEEN -8000 AND 21000', 't.s LIKE ''%1%''',
		't.rising < ''2024-03-11''', 't.big % 7 = 0', 't.k = ANY ((SELECT array_agg(v * 3) FROM u)::int[])')
$$;
