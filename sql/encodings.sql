-- Each encoding at its edges.  Every case goes into a txtable table and a heap twin, and is
-- compared bit for bit: in whole chunks, in picked rows, by key, and in its statistics.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
SET search_path = twin, tx;
SET txtable.tail_limit = 0;

CREATE FUNCTION h(k bigint, seed bigint DEFAULT 0) RETURNS bigint LANGUAGE sql IMMUTABLE
AS $$ SELECT hashint8extended(k, seed) & 9223372036854775807 $$;

CREATE FUNCTION count_wrong(template text, VARIADIC items text[]) RETURNS bigint LANGUAGE sql
AS $$ SELECT count(*) FROM unnest(items) item WHERE same(format(template, item)) NOT LIKE '% rows' $$;

CREATE FUNCTION wrong_statistics(type text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  c record;
  sound boolean;
  n bigint := 0;
BEGIN
  FOR c IN SELECT a.*, format('FROM heap.t WHERE k BETWEEN %s AND %s', b.min, b.max) AS source
           FROM txtable.chunks('t') a JOIN txtable.chunks('t') b USING (path, row_group)
           WHERE a.attname = 'v' AND b.attname = 'k' LOOP
    EXECUTE format('SELECT count(*) = %s AND count(*) - count(v) = %s AND %s AND %s %s',
      c.rows, c.nulls,
      CASE WHEN c.min IS NULL THEN 'true' ELSE
        format('bool_and(v BETWEEN %1$L::%3$s AND %2$L::%3$s) AND (NOT %4$L OR
                bool_or(v = %1$L::%3$s) AND bool_or(v = %2$L::%3$s))', c.min, c.max, type, c.exact) END,
      CASE WHEN c.sum IS NULL THEN 'true' ELSE format('sum(v)::text = %L', c.sum) END,
      c.source) INTO sound;
    n := n + (sound IS NOT TRUE)::int;
  END LOOP;
  RETURN n;
END $$;

CREATE TABLE cases (id serial, name text, type text, expression text, n int DEFAULT 2048,
                    level int DEFAULT 0, encodings text, bounds text, wrong bigint);

-- Rows 1 to n have the expression's value.  As many again follow, with NULLs among them.
CREATE PROCEDURE run() LANGUAGE plpgsql AS $$
DECLARE
  c cases;
  columns text;
BEGIN
  FOR c IN SELECT * FROM cases ORDER BY id LOOP
    columns := format('k int PRIMARY KEY, pick int, v %s %s', c.type,
      (SELECT 'COLLATE "C"' FROM pg_type WHERE oid = c.type::regtype AND typcollation <> 0));
    CALL create_both('t', columns, 'buckets = 1, compression_level = ' || c.level);
    EXECUTE format('INSERT INTO heap.t SELECT k, h(k, 99) %% 100,
                      CASE WHEN k <= %s OR h(k, 98) %% 5 > 0 THEN (%s)::%s END
                    FROM generate_series(1, %s) k', c.n, c.expression, c.type, 2 * c.n);

    -- Both files are written from rows, and compaction rebuilds each chunk from their vectors.
    INSERT INTO t SELECT * FROM heap.t WHERE k % 3 = 2;
    COMMIT;
    INSERT INTO t SELECT * FROM heap.t WHERE k % 3 <> 2;
    COMMIT;
    PERFORM txtable.compact('t');

    UPDATE cases SET (encodings, bounds) =
      (SELECT string_agg(DISTINCT encoding || CASE WHEN compressed THEN '+zstd' ELSE '' END, ' '),
              string_agg(DISTINCT CASE exact WHEN true THEN 'exact' WHEN false THEN 'loose' END, ' ')
       FROM txtable.chunks('t') WHERE attname = 'v'),
      wrong = count_wrong('SELECT k, record_send(ROW(v)) FROM t WHERE %s', 'true', 'pick = 7', 'pick < 40',
                          format('k IN (1, 2, 64, 65, 66, 2047, 2048, 2049, 2050, 2051, %s)', 2 * c.n)) +
        wrong_statistics(c.type) + (SELECT count(*) FROM txtable.verify('t'))
    WHERE id = c.id;
    DROP TABLE tx.t, heap.t;
    COMMIT;
  END LOOP;
END $$;

CREATE FUNCTION word(n bigint) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT ('{the,of,and,order,parcel,was,late,please,return,"to,",sender,thanks,broken,again.,"it''s",
            quickly,box,we,never,arrived}'::text[])[1 + n % 20] $$;
CREATE FUNCTION sentence(k int) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT string_agg(word(h(k, i)), ' ') FROM generate_series(1, 1 + h(k) % 12) i $$;
CREATE FUNCTION noise(k int, n int) RETURNS bytea LANGUAGE sql IMMUTABLE AS $$
  SELECT substr(sha512(int4send(k)), 1, n) $$;
CREATE FUNCTION letters(k int, n int, step int) RETURNS bytea LANGUAGE sql IMMUTABLE AS $$
  SELECT decode(string_agg(lpad(to_hex(h(k, i) % n * step), 2, '0'), ''), 'hex')
  FROM generate_series(1, 30 + k % 7) i $$;
CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
CREATE TYPE pair AS (a float8, b text);
CREATE DOMAIN price AS numeric(10, 2);

INSERT INTO cases (name, type, expression) VALUES
  ('only NULLs', 'int', 'NULL'),
  ('least bigint', 'bigint', '-9223372036854775808'),
  ('one bit', 'bool', 'h(k) % 2 = 0'),
  ('smallint range', 'smallint', 'h(k) % 65536 - 32768'),
  ('33 bits', 'bigint', 'h(k) % 8589934592'),
  ('63 bits', 'bigint', 'h(k)'),
  ('64 bits', 'bigint', 'hashint8extended(k, 1)'),
  ('odd divisor', 'bigint', 'h(k) % 100000 * 999983 - 5'),
  ('both ends', 'bigint', 'CASE h(k) % 2 WHEN 0 THEN -9223372036854775808 ELSE 9223372036854775807 END'),
  ('unsigned', 'oid', '4294967295 - h(k) % 3000000000'),
  ('high bytes', '"char"', '(h(k) % 255 - 127)::int'),
  ('enum', 'mood', '(enum_range(NULL::mood))[1 + h(k) % 3]'),
  ('falling', 'int', '2147483647 - k * 1000 - h(k) % 5'),
  ('wrapping steps', 'bigint', '(k::numeric * 9007199254740993 * 7) % 18446744073709551616 - 9223372036854775808'),
  ('seconds', 'timestamptz', 'to_timestamp(1700000000 + k * 60 + h(k) % 7)'),
  ('long runs', 'bigint', 'h(k / 100)'),
  ('infinite dates', 'date', $$('{infinity,-infinity,2000-01-01,1970-01-01}'::date[])[1 + h(k) % 4]$$),
  ('1,024 distinct', 'bigint', 'h(k / 2 % 1024)'),
  ('1,025 distinct', 'bigint', 'h(k / 2 % 1025)'),
  ('cents', 'numeric', '(h(k) % 2000001 - 1000000) * 0.01'),
  ('domain', 'price', 'h(k) % 1000 * 100'),
  ('zeros', 'numeric', '0.000'),
  ('scale 18', 'numeric', '(hashint8extended(k, 1) >> k % 64) * 1e-18'),
  ('largest decimal', 'numeric', '(9223372036854775807 - k % 3) * (1 - k % 2 * 2) * 0.00001'),
  ('past the largest', 'numeric', '9223372036854775807::numeric + k / 2000'),
  ('scale 19', 'numeric', 'k % 9 * 1e-19'),
  ('mixed scales', 'numeric', 'round(1, k / 1500)'),
  ('special numerics', 'numeric', $$('{NaN,Infinity,-Infinity,1e1000,0}'::numeric[])[1 + h(k) % 5]$$),
  ('short decimals', 'float8', '(h(k) % 2000001 - 1000000) / 1000::float8'),
  ('short decimals', 'real', '(h(k) % 20001 - 10000) / 100::float8'),
  ('a negative zero', 'float8', $$CASE k % 2000 WHEN 0 THEN '-0' ELSE (k - 900) / 10::float8 END$$),
  ('fractions', 'float8', 'h(k) / 9223372036854775807::float8'),
  ('both signs', 'float8', 'hashint8extended(k, 1) / 7e18::float8'),
  ('both signs', 'real', 'hashint8extended(k, 1) / 7e25::float8'),
  ('special floats', 'float8', $$('{NaN,Infinity,-Infinity,-0,0,5e-324,1.7e308}'::float8[])[1 + h(k) % 7]$$),
  ('signed NaN', 'real', $$CASE h(k) % 3 WHEN 0 THEN -('NaN'::real) ELSE k % 50 END$$),
  ('empty strings', 'text', $$''$$),
  ('few strings', 'text', 'word(h(k))'),
  ('long prefix', 'text', $$repeat('p', 50) || h(k) % 700$$),
  ('padded', 'char(6)', $$chr(9 + (h(k) % 3)::int * 30) || repeat(chr(9), k % 2)$$),
  ('zero bytes', 'bytea', $$substr('\x000000000000000000000000'::bytea, 1, (h(k) % 12)::int)$$),
  ('no upper bound', 'bytea', $$decode(repeat('ff', 41), 'hex') || noise(k, 20)$$),
  ('noise', 'bytea', 'noise(k, (h(k) % 65)::int)'),
  ('digits', 'text', 'h(k) >> (k % 63)'),
  ('two letters', 'text', 'h(k)::bit(37)'),
  ('base 64', 'varchar', $$encode(noise(k, 21), 'base64')$$),
  ('bytes 0 and 255', 'bytea', 'letters(k, 16, 17)'),
  ('64 letters apart', 'bytea', 'letters(k, 64, 4)'),
  ('65 letters', 'bytea', 'letters(k, 65, 3)'),
  ('late letters', 'bytea', 'letters(k, 2 + k % 2048 / 33, 4)'),
  ('a last letter', 'bytea', $$letters(k, 8, 1) || CASE k % 2048 WHEN 0 THEN '\xff'::bytea ELSE '' END$$),
  ('a late 65th', 'bytea', $$letters(k, 64, 4) || CASE k % 2048 WHEN 0 THEN '\xff'::bytea ELSE '' END$$),
  ('UUIDs in text', 'text', 'md5(k::text)::uuid'),
  ('addresses', 'text', $$word(h(k)) || '.' || repeat('x', k % 2) || k || '@example.' || word(h(k, 1) % 3)$$),
  ('20 fields', 'text', $$array_to_string(array_fill(k % 2, '{19}'), '/') || '/' || k$$),
  ('sentences', 'text', 'sentence(k)'),
  ('sentences thrice', 'text', 'sentence(k / 3)'),
  ('escapes', 'bytea', $$convert_to(sentence(k), 'SQL_ASCII') || noise(k, k % 2)$$),
  ('intervals', 'interval', 'make_interval(months => k % 3, days => -k, secs => h(k) % 1000)'),
  ('UUIDs', 'uuid', 'md5(k::text)'),
  ('six bytes', 'macaddr', $$'0800' || lpad(to_hex(k * 77), 8, '0')$$),
  ('twelve bytes', 'timetz', $$'00:00+02'::timetz + k * interval '1 s'$$),
  ('names', 'name', 'word(h(k))'),
  ('addresses', 'inet', $$'10.0.0.0'::inet + h(k) % 100000$$),
  ('double alignment', 'float8[]', $$array_fill(k::float8, ARRAY[k % 4])$$),
  ('composite', 'pair', 'ROW(k % 20, word(k))'), -- few values, or the type's OID would sway the choice
  ('never packed', 'int2vector', $$k % 9 || ' ' || k % 4$$),
  ('range', 'tstzrange', 'tstzrange(to_timestamp(k % 10), NULL)');

INSERT INTO cases (name, type, expression, n, level) VALUES
  ('two rows', 'bigint', 'h(k)', 1, 0),
  ('two rows', 'text', 'h(k)', 1, 0),
  ('one row over', 'bigint', 'k * 3 + h(k) % 2', 1025, 0),
  ('zstd does not pay', 'bigint', 'h(k)', 2048, 3),
  ('zstd pays', 'bigint', 'hashint8extended(k % 512, 1)', 2048, 3),
  ('documents', 'jsonb', $$jsonb_build_object('id', k, 'says', repeat(sentence(k), 12))$$, 500, 1),
  ('megabytes', 'text', 'repeat(md5(k::text), 200000)', 2, 1);

CALL run();
SELECT name, type, encodings, bounds, wrong FROM cases ORDER BY id;

-- Values off a column's pattern or alphabet cost in proportion, wherever they fall.
CREATE FUNCTION code(k int) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT word(h(k) % 8) || '/' || word(h(k, 1) % 8) || '/order-' || left(md5(k::text), 12) $$;
CREATE TABLE heap.t AS
SELECT k, h(k, 99) % 100 AS pick, code(k) AS clean,
       CASE WHEN h(k, 2) % 200 = 0 THEN sentence(k) ELSE code(k) END AS few,
       CASE WHEN h(k, 2) % 10 = 0 THEN sentence(k) WHEN k % 11 > 0 THEN code(k) END AS many,
       CASE WHEN k % 2048 IN (0, 1) THEN 'a/b' ELSE code(k) END AS at_ends,
       CASE WHEN k % 128 = 1 THEN '' ELSE code(k) END AS regular,
       CASE WHEN h(k, 2) % 200 = 0 THEN code(k) || ' (See Note)' ELSE code(k) END AS in_field,
       CASE WHEN h(k, 2) % 200 = 0 THEN 'Unknown' ELSE md5(k::text) END AS hex
FROM generate_series(1, 4096) k;
CREATE TABLE tx.t (LIKE heap.t, PRIMARY KEY (k)) USING txtable WITH (buckets = 1, auto_maintenance = off);
INSERT INTO t TABLE heap.t;
SELECT attname, string_agg(DISTINCT encoding, ' ') AS encodings, round(avg(bytes) / 2048) AS bytes_a_row
FROM txtable.chunks('t') WHERE attnum > 2 GROUP BY attnum, attname ORDER BY attnum;

CREATE FUNCTION wrong_reads(keys text, VARIADIC filters text[], OUT scans bigint, OUT lookups bigint, OUT problems bigint)
LANGUAGE sql AS $$
  SELECT count_wrong('SELECT * FROM t WHERE %s', VARIADIC filters),
         count_wrong('SELECT (SELECT t FROM t WHERE k = wanted.k) FROM heap.t wanted WHERE %s', keys),
         (SELECT count(*) FROM txtable.verify('t')) $$;
PREPARE off_pattern AS SELECT * FROM wrong_reads('k % 13 = 0 OR h(k, 2) % 200 = 0 OR k % 2048 < 2',
  'true', 'pick = 7', 'pick < 40', 'k BETWEEN 2040 AND 2060');
EXECUTE off_pattern;
SELECT sum(count_wrong('SELECT * FROM t WHERE %s', format('%I LIKE %L', name, '%' || needle || '%'))) AS wrong_matches
FROM unnest('{few,many,at_ends,in_field,hex}'::text[]) name,
     unnest('{b40,arrived,a/b,the/of/o,Note),nown}'::text[]) needle;
VACUUM FULL t;
EXECUTE off_pattern;
DROP TABLE tx.t, heap.t;

-- Chunks share a dictionary or a symbol table where they would repeat it, and only there.
CREATE TABLE heap.t AS
SELECT k, h(k, 99) % 100 AS pick, left(md5((h(k) % 300)::text), 12) AS steady,
       CASE WHEN k % 5 > 0 THEN left(md5((h(k) % (100 + k / 100))::text), 12) END AS growing,
       md5((h(k) % 300 + (k - 1) / 6144 * 1000)::text)::uuid AS replaced,
       left(md5((h(k) % 300 + (k - 1) / 2048 * 1000)::text), 12) AS unrelated,
       repeat(left(md5((h(k) % 100)::text), 12), 5) AS compressed,
       CASE WHEN (k - 1) / 2048 % 2 = 0 THEN sentence(k) ELSE word(h(k)) || 'ish' END AS by_turns
FROM generate_series(1, 6 * 2048 + 10) k;
CREATE TABLE tx.t (LIKE heap.t, PRIMARY KEY (k)) USING txtable WITH (buckets = 1, auto_maintenance = off);
INSERT INTO t TABLE heap.t;
SELECT attname, string_agg(DISTINCT encoding, ' ') AS encodings,
       string_agg((8 * bytes / "rows")::text, ' ' ORDER BY row_group) AS bits_a_row
FROM txtable.chunks('t') WHERE attnum > 2 AND row_group < 6 GROUP BY attnum, attname ORDER BY attnum;
PREPARE shared AS SELECT * FROM wrong_reads('k % 97 = 0', 'true', 'pick = 7', $$growing > 'f'$$, $$by_turns LIKE '%box%'$$);
SET txtable.read_cache = 0;
EXECUTE shared;
RESET txtable.read_cache;
EXECUTE shared;

-- A condition runs once for each entry of the first chunk's dictionary and of the shared one, and for
-- the last ten rows.  With a parameter, its answers do not outlast a scan.
CREATE SEQUENCE calls;
CREATE FUNCTION starts_low(s text) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  RETURN nextval('calls') > 0 AND s < '8';
END $$;
SELECT count(*) = (SELECT count(*) FROM heap.t WHERE steady < '8') AS right_answer FROM t WHERE starts_low(steady);
SELECT currval('calls') <= 2 * 300 + 10 AS once_an_entry;
SELECT count(*) AS wrong FROM unnest('{0,1,2}'::text[]) digit
WHERE (SELECT count(*) FROM t WHERE k BETWEEN 2049 AND 9000 AND strpos(steady, digit) = 1) <>
      (SELECT count(*) FROM heap.t WHERE k BETWEEN 2049 AND 9000 AND strpos(steady, digit) = 1);
DROP TABLE tx.t, heap.t;

-- A "char" is the same value whether or not its maker extended its sign.
CREATE TABLE tx.t (k int PRIMARY KEY, c "char", s text) USING txtable WITH (buckets = 1, auto_maintenance = off);
CREATE INDEX ON t USING hash (c);
INSERT INTO t SELECT k, c, c FROM generate_series(1, 3000) k, CAST(CASE WHEN k <= 2048 THEN k % 3 ELSE k % 3 - 128 END AS "char") c;
SELECT row_group, min, max, filter_bytes FROM txtable.chunks('t') WHERE attname = 'c';
SELECT CASE WHEN k % 2 = 0 THEN c ELSE s::"char" END AS c, count(*) FROM t GROUP BY 1 ORDER BY 1;
SELECT count(*) FILTER (WHERE c > 'z'), (SELECT count(*) FROM t WHERE c = '\201') AS found FROM t;
DROP TABLE t;

-- Substrings are found in encoded chunks, and never across two values.
CREATE TABLE heap.t AS
SELECT k, CASE WHEN k < 2100 OR k % 7 > 0 THEN sentence(k) END AS sentence,
       CASE WHEN k % 9 > 0 THEN word(h(k) % 8) || '-' || left(md5(k::text), 9) END AS code,
       md5(k::text) AS hex, repeat('ab', 130 + k % 3) || k AS long
FROM generate_series(1, 4000) k;
CREATE TABLE tx.t (k int PRIMARY KEY, sentence text, code text, hex text) USING txtable
  WITH (buckets = 1, compression_level = 0, auto_maintenance = off);
INSERT INTO t SELECT k, sentence, code, hex FROM heap.t;
CREATE TABLE tx.t_long USING txtable WITH (buckets = 1, auto_maintenance = off)
  AS SELECT k, long FROM heap.t;
CREATE VIEW heap.t_long AS TABLE heap.t;
SELECT DISTINCT attname, encoding, compressed
FROM (SELECT * FROM txtable.chunks('t') UNION ALL SELECT * FROM txtable.chunks('t_long')) c
WHERE attname <> 'k' ORDER BY 1;

SELECT name, count(*) FILTER (WHERE result <> '0 rows') AS needles_found,
       count(*) FILTER (WHERE result NOT LIKE '% rows') AS wrong
FROM (VALUES ('t', 'sentence'), ('t', 'code'), ('t', 'hex'), ('t_long', 'long')) c (source, name),
     unnest(ARRAY['a', 'z', 'e-', 'the', 'ethe', 'er-1', 'b40', '0a', 'abc', 'arrived box', '-',
                  md5('1'), md5('4000'), right(md5('1'), 3) || left(md5('2'), 3),
                  repeat('ab', 132)]) needle,
     same(format('SELECT k FROM %I WHERE %I LIKE %L', source, name, '%' || needle || '%')) result
GROUP BY name ORDER BY name;

CALL drop_twins();
