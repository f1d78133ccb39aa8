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

CALL drop_twins();
