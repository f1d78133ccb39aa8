-- The heap-twin harness shows every kind of difference.  Each WRONG below is meant.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
CALL create_both('t', 'k int PRIMARY KEY, a int');
CALL on_both('INSERT INTO t VALUES (1, 1), (2, 2), (3, 0)');
CALL on_both('INSERT INTO t VALUES (1, 5) /*upsert a*/');
CALL on_both('CREATE TABLE u AS TABLE t');
SELECT name, method, options::text LIKE '%autovacuum_enabled=off%', options::text LIKE '%auto_maintenance=off%'
FROM unnest('{tx,heap}'::text[]) side, tables_in(side);

-- Order counts only where it was asked for.
SELECT same('SELECT * FROM (SELECT k FROM t ORDER BY k) s', 'SELECT * FROM (SELECT k FROM t ORDER BY -k) s');
SELECT same('SELECT k FROM t ORDER BY abs(k)', 'SELECT k FROM t ORDER BY abs(k) DESC');

-- Values, row counts, returned rows and errors.
SELECT same('SELECT 1 / a FROM t');
UPDATE tx.t SET a = 3 WHERE k = 3;
SELECT same(statement) FROM unnest(ARRAY['TABLE t', 'UPDATE t SET a = a WHERE a > 0',
	'UPDATE t SET a = a WHERE k = 3 RETURNING a', 'SELECT 1 / a FROM t']) statement;
CALL on_both('TABLE t');

-- Scripts: a step's result, the contents at the end, and the contents in between.
CALL play($$
	CREATE TABLE t (k int PRIMARY KEY);
	INSERT INTO t VALUES (1), (1);
$$, '{tail}');
CALL play($$
	CREATE TABLE t AS SELECT ':method' AS method;
$$, '{base}');
CALL play_ddl($$
	CREATE TABLE t AS SELECT ':method' AS method;
	DROP TABLE t;
$$);

CALL drop_twins();
