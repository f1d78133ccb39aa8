-- Seeded random expressions against heap: values, display scales, NULLs and errors.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
SELECT FROM setseed(0.5);
\i :srcdir/sql/include/random_expressions.sql
\set ECHO all
SET jit = off;
SET enable_sort = off;

SELECT * FROM try_each_form(4);
SELECT * FROM try_nested(300);
SELECT * FROM try_patterns(200);
CALL drop_twins();
