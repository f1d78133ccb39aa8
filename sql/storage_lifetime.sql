-- A storage's directory goes when no outcome of the transaction can need it, and no sooner.
CREATE FUNCTION temporary_directories() RETURNS bigint LANGUAGE sql
	RETURN (SELECT count(*) FROM pg_ls_dir('base/pgsql_tmp', true, false) name WHERE name ~ '_txtable_');
SET txtable.tail_limit = 0;

-- PREPARE fails only after ON COMMIT has emptied the table, which no rollback undoes.
CREATE TEMP TABLE emptied (k int PRIMARY KEY) USING txtable ON COMMIT DELETE ROWS;
SELECT temporary_directories() AS before \gset
BEGIN;
INSERT INTO emptied VALUES (1);
PREPARE TRANSACTION 'emptied';
SELECT count(*), temporary_directories() <= :before AS removed FROM emptied;
BEGIN;
INSERT INTO emptied VALUES (2);
TABLE emptied;
COMMIT;
SELECT count(*), temporary_directories() <= :before AS removed FROM emptied;

-- This TRUNCATE also works in place, but on a copy of the log.
SET allow_in_place_tablespaces = on;
SET client_min_messages = error;
CREATE TABLESPACE regress_lifetime LOCATION '';
CREATE TABLE copied (k int PRIMARY KEY) USING txtable;
INSERT INTO copied VALUES (1);
BEGIN;
ALTER TABLE copied SET TABLESPACE regress_lifetime;
TRUNCATE copied;
ROLLBACK;
\c
TABLE copied;
SELECT * FROM txtable.verify('copied');

DROP TABLE copied;
DROP TABLESPACE regress_lifetime;
DROP FUNCTION temporary_directories;
