-- Values of every kind of type come back as they went in, and every hashable type can be a key.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all

CREATE TYPE twin.mood AS ENUM ('sad', 'ok', 'glad');
CREATE TYPE twin.pair AS (n int, s text);
CREATE DOMAIN twin.positive AS int CHECK (VALUE > 0);
CREATE TABLE samples (type regtype, can_be_key bool, low text, high text);
\set ECHO none
INSERT INTO samples VALUES
	('bool', true, 'f', 't'), ('"char"', true, 'a', '\377'), ('int2', true, '-32768', '32767'),
	('int4', true, '-2147483648', '2147483647'), ('oid', true, '0', '4294967295'),
	('int8', true, '-9223372036854775808', '9223372036854775807'),
	('float4', true, '-Infinity', 'NaN'), ('float8', true, '-0', '4.9e-324'),
	('numeric', true, '-1e100', '0.10000000000000000000000'), ('money', false, '-1', '1'),
	('text', true, '', repeat('é', 500)), ('varchar', true, 'a', 'a '), ('bpchar', true, 'a  ', 'b'),
	('name', true, '', 'name'), ('bytea', true, '\x', '\x00ff00'), ('varbit', false, '', '101'),
	('date', true, '-infinity', '5874897-12-31'), ('time', true, '00:00', '24:00'),
	('timetz', true, '01:00+14', '01:00-12'), ('timestamp', true, '4713-01-01 BC', 'infinity'),
	('timestamptz', true, '-infinity', '2024-02-29 01:02:03.456789+00'),
	('interval', true, '-1 mon 1 us', '178000000 years'),
	('uuid', true, '00000000-0000-0000-0000-000000000000', 'ffffffff-ffff-ffff-ffff-ffffffffffff'),
	('inet', true, '10.0.0.1/8', '::1'), ('macaddr', true, '00:00:00:00:00:01', 'ff:ff:ff:ff:ff:ff'),
	('macaddr8', true, '00:00:00:00:00:01', 'ff:ff:ff:ff:ff:ff'), ('pg_lsn', true, '0/0', 'FFFFFFFF/1'),
	('tid', true, '(0,1)', '(4294967295,65535)'), ('xid8', true, '0', '18446744073709551615'),
	('json', false, '{"a":  1}', 'null'), ('jsonb', true, '[]', '{"a": [1.0, null]}'),
	('jsonpath', false, '$', '$.a[*]'), ('tsvector', false, '', 'a:1 b:2'),
	('point', false, '(0,0)', '(NaN,1)'), ('polygon', false, '((0,0))', '((0,0),(1,1),(1,0))'),
	('int[]', true, '{}', '[0:1][1:2]={{1,NULL},{3,4}}'), ('text[]', true, '{""}', '{a,NULL}'),
	('float8[]', true, '{-0}', '{1,2}'), ('int4range', true, 'empty', '[1,)'),
	('nummultirange', true, '{}', '{[1,2),[3,4]}'), ('mood', true, 'sad', 'glad'),
	('pair', true, '(,)', '(1,one)'), ('positive', true, '1', '2');
\set ECHO all
SELECT count(*) AS types FROM samples;

-- One table with a column of each; the results are too long to print.
SET client_min_messages = warning;
SELECT format($$
CREATE TABLE t (k int PRIMARY KEY, %s);
INSERT INTO t SELECT g, %s FROM generate_series(1, 300) g;
INSERT INTO t (k) VALUES (0), (1) /*upsert k*/;
UPDATE t SET k = -k WHERE k %% 50 < 3;
SELECT t::text FROM t WHERE k IN (3, 4, 5);
$$, string_agg(format('c%s %s', id, type), ', '),
	string_agg(format('(ARRAY[%L, %L, NULL])[g %% 3 + 1]::%s', low, high, type), ', ')) AS script
FROM (SELECT type::oid, CASE type WHEN 'bpchar'::regtype THEN 'bpchar' ELSE type::text END, low, high
	FROM samples) s (id, type, low, high) \gset
CALL play(:'script');

CREATE PROCEDURE try_keys() LANGUAGE plpgsql AS $$
DECLARE
	sample record;
	outcome text;
BEGIN
	FOR sample IN SELECT format_type(type, -1) AS type, low, high FROM samples WHERE can_be_key LOOP
		EXECUTE format('CREATE TABLE keyed (k %s PRIMARY KEY, a int, b int) USING txtable WITH (buckets = 2)', sample.type);
		EXECUTE format('INSERT INTO keyed VALUES (%L, 1, 1), (%L, 2, 2)', sample.high, sample.low);
		COMMIT;
		PERFORM txtable.compact('keyed');
		EXECUTE format('INSERT INTO keyed (k, b) VALUES (%L, 10)', sample.high);
		EXECUTE format('UPDATE keyed SET a = a + 20 WHERE k = %L::%s', sample.low, sample.type);
		COMMIT;
		EXECUTE 'SELECT string_agg((a, b)::text, '' '' ORDER BY a) FROM keyed' INTO outcome;
		IF outcome IS DISTINCT FROM '(1,10) (22,2)' OR EXISTS (SELECT FROM txtable.verify('keyed')) THEN
			RAISE WARNING 'key of type %: %', sample.type, outcome;
		END IF;
		DROP TABLE keyed;
	END LOOP;
END $$;
CALL try_keys();
RESET client_min_messages;

-- Values of many megabytes are copied out of their source's TOAST table, nested ones too.
CREATE TABLE source (k int, big text, squeezed text, nested pair) USING heap;
ALTER TABLE source ALTER big SET STORAGE EXTERNAL;
INSERT INTO source SELECT g, v, repeat('z', 100000), (g, v)::pair
FROM generate_series(1, 3) g, repeat(md5(g::text), 100000) v;
CREATE TABLE t (k int PRIMARY KEY, big text, squeezed text, nested pair, a int) USING txtable;
SELECT sum(hashtext((k, big, squeezed, nested)::text)) AS expected FROM source \gset
CREATE VIEW intact AS
SELECT sum(hashtext((k, big, squeezed, nested)::text)) = :expected AS intact, sum(a) FROM t;
BEGIN;
INSERT INTO t SELECT * FROM source;
TRUNCATE source;
TABLE intact;
COMMIT;
INSERT INTO t (k, a) VALUES (1, 1);
UPDATE t SET a = 2 WHERE k = 2;
TABLE intact;
SELECT FROM txtable.compact('t');
TABLE intact;
SELECT length((new_row).big) FROM txtable.changes(NULL::t, 1, 2);

CALL drop_twins();
