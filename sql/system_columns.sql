-- xmin, xmax, cmin and cmax are refused wherever a query names them, even if it would find no row.
\set VERBOSITY sqlstate
CREATE TABLE stamped (k int PRIMARY KEY, a int) USING heap;
CREATE VIEW stamps AS SELECT xmin AS stamp FROM stamped;
TABLE stamps;

-- A backend that has just seen the table as heap notices the change, and its rollback.
BEGIN;
TABLE stamps;
ALTER TABLE stamped SET ACCESS METHOD txtable;
TABLE stamps;
ROLLBACK;
TABLE stamps;
ALTER TABLE stamped SET ACCESS METHOD txtable;
BEGIN;
ALTER TABLE stamped SET ACCESS METHOD heap;
TABLE stamps;
ROLLBACK;
TABLE stamps;

SELECT xmin FROM stamped;
SELECT k FROM stamped WHERE xmax = 0;
SELECT cmin FROM stamped;
DELETE FROM stamped RETURNING cmax;
INSERT INTO stamped VALUES (1, 1) RETURNING xmax = 0;
SELECT tableoid, ctid, k FROM stamped;
DROP VIEW stamps;
DROP TABLE stamped;
