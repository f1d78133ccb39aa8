-- Keys of every kind sort, hash and merge as their types say.  Each run compares with a heap twin.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/random_writes.sql
\set ECHO all

-- Types that are compared and hashed inline, at their extremes.
CALL random_writes('k smallint', '(n * 439 - 32768)::smallint');
CALL random_writes('k int', '(n * 28825283::bigint - 2147483648)::int');
CALL random_writes('k bigint', 'CASE n % 3 WHEN 0 THEN 9223372036854775807 - n WHEN 1 THEN -9223372036854775807 + (n - 2) ELSE n * 4294967297 END');
CALL random_writes('k date', $$CASE n WHEN 0 THEN 'infinity' WHEN 1 THEN '-infinity' ELSE date '1999-11-01' + n END$$);
CALL random_writes('k timestamptz', $$timestamptz '1999-12-30 00:00+00' + n * interval '1 hour'$$);
CALL random_writes('k text COLLATE "C"', $$CASE n WHEN 0 THEN '' ELSE repeat('prefix', n % 4 * 9) || n END$$);
CALL random_writes('k varchar', $$chr(65 + n % 2 * 32 + n % 5) || n$$);
CALL random_writes('k bpchar', $$(n || repeat(' ', v % 3))::bpchar$$);
CALL random_writes('k bytea', $$decode(repeat('00', n % 12) || repeat('ff', n / 12), 'hex')$$);
CALL random_writes('k uuid', $$(repeat(CASE n % 2 WHEN 0 THEN '0' ELSE 'f' END, 16) || left(md5(n::text), 16))::uuid$$);

-- Types that go through their own functions.  Equal keys may be spelled differently.
CALL random_writes('k numeric', $$CASE n WHEN 0 THEN 'NaN' WHEN 1 THEN '-Infinity' ELSE
	round((n - 70) / 2.0 * CASE n % 5 WHEN 0 THEN 1e18 ELSE 1 END, 1 + v % 3 * 11) END$$);
CALL random_writes('k float8', $$CASE n WHEN 0 THEN 'NaN' WHEN 1 THEN '-Infinity' ELSE (n - 9)::float8 * CASE WHEN n = 9 THEN v % 2 * 2 - 1 ELSE 1 END END$$);
CALL random_writes('k interval', $$CASE v % 2 WHEN 0 THEN n * interval '1 day' ELSE n * interval '24 hours' END$$);
CREATE TYPE twin.mood AS ENUM ('sad', 'happy');
ALTER TYPE mood ADD VALUE 'calm' BEFORE 'happy';
CREATE DOMAIN twin.code AS text CHECK (VALUE <> '');
CALL random_writes('k mood, l code, m int[]', $$(enum_range(NULL::mood))[n % 3 + 1], ('c' || n % 7)::code, ARRAY[n / 21, NULL]$$);

-- Keys that ignore case, where the server has the means.
DO $$ BEGIN
	SET LOCAL client_min_messages = warning;
	IF EXISTS (SELECT FROM pg_collation WHERE collprovider = 'i' AND collname = 'und-x-icu') AND getdatabaseencoding() = 'UTF8' THEN
		CREATE COLLATION twin.any_case (provider = icu, locale = 'und@colStrength=secondary', deterministic = false);
		CALL random_writes('k text COLLATE any_case', $k$(CASE v % 2 WHEN 0 THEN 'key' ELSE 'KEY' END || n) COLLATE any_case$k$);
	END IF;
	IF EXISTS (SELECT FROM pg_available_extensions WHERE name = 'citext' AND installed_version IS NULL) THEN
		CREATE EXTENSION citext SCHEMA twin;
		CALL random_writes('k citext', $k$(CASE v % 2 WHEN 0 THEN 'key' ELSE 'KEY' END || n)::citext$k$);
	END IF;
END $$;

-- Composite keys, with enough ties for the radix sort to go on to later columns.
CALL random_writes('k int, l bigint', 'n % 3, n * -7::bigint', $$buckets = 2, bucket_key = 'k'$$, keys => 900, batch => 800);
CALL random_writes('k text, l real, m text', $$repeat('x', n % 3 * 4), (n % 2)::real, 'a long common prefix ' || n$$,
	'buckets = 1', keys => 900, batch => 800);

-- Values that are equal in one hash family share a bucket.
CREATE TABLE narrow (k smallint PRIMARY KEY) USING txtable WITH (buckets = 16, auto_maintenance = off);
CREATE TABLE wide (k bigint PRIMARY KEY) USING txtable WITH (buckets = 16, auto_maintenance = off);
INSERT INTO narrow SELECT generate_series(-800, 799);
INSERT INTO wide TABLE narrow;
SELECT FROM txtable.compact('narrow') n, txtable.compact('wide') w;
SELECT count(*) AS buckets, bool_and(n.rows = w.rows) AS alike, bool_and(n.rows BETWEEN 60 AND 140) AS even
FROM txtable.files('narrow') n JOIN txtable.files('wide') w USING (kind, bucket) WHERE kind = 'base';

-- The longest key works, and a longer one is refused.
CREATE TABLE long (k text, l int, PRIMARY KEY (k, l)) USING txtable;
INSERT INTO long VALUES (repeat('x', 8188), 1), (repeat('x', 8188), 1);
INSERT INTO long VALUES (repeat('x', 8189), 1);
SELECT FROM txtable.compact('long');
SELECT length(k) FROM long WHERE k = repeat('x', 8188) AND l = 1;

CALL drop_twins();
