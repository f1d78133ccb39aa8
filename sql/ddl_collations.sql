-- ALTER TABLE reads the old rows in the order that they were stored in, whatever the key becomes.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all

CALL play_ddl($$
	CREATE COLLATION passing FROM "C"; CREATE TABLE numbers (k text COLLATE passing PRIMARY KEY);
	INSERT INTO numbers VALUES ('1'), ('2');
	ALTER TABLE numbers ALTER k TYPE text COLLATE "C"; DROP COLLATION passing;
	ALTER TABLE numbers ALTER k TYPE int USING k::int;
	TABLE numbers;
$$);

-- Where the server has ICU, keys come to ignore case and cease to.  Only differences are printed.
SET client_min_messages = warning;
DO $$ BEGIN
	CREATE COLLATION twin.caseless (provider = icu, locale = '@colStrength=secondary', deterministic = false);
EXCEPTION WHEN feature_not_supported THEN
	CREATE COLLATION twin.caseless FROM "C";
END $$;
SET txtable.tail_limit = 0;
CALL play_ddl($$
	CREATE TABLE t (k text PRIMARY KEY); INSERT INTO t SELECT c || i FROM generate_series(1, 99) i, unnest('{a,A,B}'::text[]) c;
	ALTER TABLE t ALTER k TYPE varchar(9) COLLATE caseless;
	ALTER TABLE t ALTER k TYPE text COLLATE caseless;
	CREATE TABLE u (k text PRIMARY KEY); INSERT INTO u SELECT * FROM t;
	DELETE FROM u WHERE k COLLATE "C" < 'a';
	ALTER TABLE u ALTER k TYPE text COLLATE caseless, ADD CHECK (k COLLATE "C" > 'a');
	UPDATE u SET k = k || 'X' WHERE k = 'A7';
	ALTER TABLE u DROP CONSTRAINT u_k_check; INSERT INTO u VALUES ('B1'), ('c1');
	UPDATE u SET k = upper(k COLLATE "C") WHERE length(k) = 2;
	ALTER TABLE u ALTER k TYPE varchar(8) COLLATE "C";
$$);
RESET txtable.tail_limit;

-- The server hashes these types' equal values differently.  They are one key all the same.
CREATE FUNCTION twin.abs_order(int, int) RETURNS int IMMUTABLE LANGUAGE sql RETURN btint4cmp(abs($1), abs($2));
CREATE FUNCTION twin.abs_equal(int, int) RETURNS bool IMMUTABLE LANGUAGE sql RETURN abs($1) = abs($2);
CREATE OPERATOR twin.|=| (leftarg = int, rightarg = int, function = twin.abs_equal);
CREATE OPERATOR CLASS twin.abs_ops FOR TYPE int USING btree AS OPERATOR 3 twin.|=|, FUNCTION 1 twin.abs_order(int, int);
CREATE TYPE twin.absrange AS RANGE (subtype = int, subtype_opclass = twin.abs_ops);
CREATE TYPE twin.named AS (n name COLLATE twin.caseless, i int);
CREATE DOMAIN twin.label AS name COLLATE twin.caseless;
DO $do$
DECLARE
	type text;
	stored text;
	equal text;
BEGIN
	FOR type, stored, equal IN VALUES
		('name COLLATE caseless', $$('A' || i)::name$$, $$('a' || i)::name$$),
		('label[]', $$ARRAY['A' || i]::label[]$$, $$ARRAY['a' || i]::label[]$$),
		('named', $$ROW('A' || i, 0)::named$$, $$ROW('a' || i, 0)::named$$),
		('absrange', 'absrange(i, 99)', 'absrange(-i, 99)'),
		('absmultirange', 'absmultirange(absrange(i, 99))', 'absmultirange(absrange(-i, 99))')
	LOOP
		CALL play(format($$
			CREATE TABLE t (k %1$s PRIMARY KEY, n int);
			CREATE TABLE u (n int PRIMARY KEY, k %1$s UNIQUE);
			INSERT INTO t SELECT %2$s, i FROM generate_series(1, 20) i;
			INSERT INTO u SELECT n, k FROM t;
			INSERT INTO t SELECT %3$s, -i FROM generate_series(11, 30) i ON CONFLICT DO NOTHING;
			INSERT INTO u SELECT -i, %3$s FROM generate_series(11, 30) i ON CONFLICT DO NOTHING;
			INSERT INTO u SELECT 99, %3$s FROM generate_series(5, 5) i;
			SELECT (SELECT n FROM t WHERE k = %3$s), (SELECT n FROM u WHERE k = %3$s) FROM generate_series(1, 31) i;
			DELETE FROM t WHERE k = (SELECT %3$s FROM generate_series(7, 7) i);
		$$, type, stored, equal));
	END LOOP;
END $do$;
CALL play($$
	CREATE TABLE t (f numeric, k name COLLATE caseless, c "char", i int, PRIMARY KEY (f, k, c, i));
	INSERT INTO t SELECT i % 5, 'A' || i % 3, 'x', i % 2 FROM generate_series(1, 20) i;
	INSERT INTO t SELECT i % 5 * 1.0, 'a' || i % 3, 'x', i % 2 FROM generate_series(1, 30) i ON CONFLICT DO NOTHING;
	DELETE FROM t WHERE f = 2.00 AND k = 'a1' AND c = 'x' AND i = 1;
$$);
CALL play_ddl($$
	CREATE TABLE t (k name PRIMARY KEY, u name UNIQUE); INSERT INTO t SELECT 'A' || i, 'B' || i FROM generate_series(1, 20) i;
	ALTER TABLE t ALTER k TYPE name COLLATE caseless, ALTER u TYPE name COLLATE caseless;
	INSERT INTO t SELECT 'a' || i, 'c' || i FROM generate_series(11, 30) i ON CONFLICT DO NOTHING;
	INSERT INTO t SELECT 'd' || i, 'b' || i FROM generate_series(11, 30) i ON CONFLICT DO NOTHING;
	ALTER TABLE t ALTER k TYPE name COLLATE "C", ALTER u TYPE name COLLATE "C";
	INSERT INTO t SELECT c || i, 'e' || c || i FROM generate_series(1, 30) i, unnest('{a,A}'::text[]) c ON CONFLICT DO NOTHING;
$$);

CALL drop_twins();
