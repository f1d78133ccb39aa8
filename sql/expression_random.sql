-- Seeded random expressions against heap: values, display scales, NULLs and errors.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
SELECT FROM setseed(0.5);
\i :srcdir/sql/include/random_expressions.sql
\set ECHO all
SET jit = off;
SET enable_sort = off;

SELECT * FROM try_each_form(3);
SELECT * FROM try_nested(300);
SELECT * FROM try_patterns(200);

-- Patterns that reach the limits of the automata: in states, steps, effort, atoms and parts.
SELECT left(pattern, 30), same(format($$SELECT k, x ~ %L, regexp_replace(x, %1$L, '<\1>', 'g'), count(*) FROM t GROUP BY 1, 2, 3$$, pattern))
FROM unnest(ARRAY['([ab]*a.{12})$', '(a{60}b){40}|b', '(.*)a(.*)b(.*)a(.*)/$', '(a|b)*(b)', repeat('(.?)', 25),
	(SELECT string_agg(format('[a%s]', chr(c)), '') FROM generate_series(48, 80) c), repeat('ab', 20), '(^a|x)b*']) pattern;
CALL drop_twins();

-- In an encoding of one byte, and in one whose characters the kernels leave to the server.
\set ECHO none
\set home :DBNAME
CREATE DATABASE regress_latin1 TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C';
CREATE DATABASE regress_euc TEMPLATE template0 ENCODING 'EUC_JIS_2004' LOCALE 'C';
\c regress_latin1
\i :srcdir/sql/include/random_strings.sql
\c regress_euc
\i :srcdir/sql/include/random_strings.sql
\c :home
DROP DATABASE regress_latin1;
DROP DATABASE regress_euc;
