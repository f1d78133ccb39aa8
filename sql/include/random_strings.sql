-- Tries random expressions on strings in a new database, whatever its encoding.
SET client_encoding = 'UTF8';
CREATE EXTENSION txtable;
\i :srcdir/sql/include/twin.sql
SELECT FROM setseed(0.5);
\i :srcdir/sql/include/random_expressions.sql
SET jit = off;
SET enable_sort = off;
DELETE FROM twin.forms WHERE NOT is_leaf AND (template NOT LIKE '%{text}%' OR template ~ '^(CASE|coalesce)');
SELECT getdatabaseencoding(), * FROM try_each_form(2) UNION ALL SELECT getdatabaseencoding(), * FROM try_patterns(50);
