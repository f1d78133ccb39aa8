-- SET TABLESPACE copies the log under the same storage id.  A rollback must forget the copy.
SET allow_in_place_tablespaces = on;
SET client_min_messages = error;
CREATE TABLESPACE regress_rollback LOCATION '';

CREATE TABLE keyed (k int PRIMARY KEY) USING txtable WITH (auto_maintenance = off);
INSERT INTO keyed VALUES (1);
BEGIN;
ALTER TABLE keyed SET TABLESPACE regress_rollback;
SELECT txtable.create_tag('keyed', 'undone');
ROLLBACK;
INSERT INTO keyed VALUES (2);
SELECT * FROM keyed ORDER BY k;

-- Row numbers that were taken from the copy will be handed out again.
CREATE TABLE keyless (v int) USING txtable;
BEGIN;
INSERT INTO keyless VALUES (0);
SAVEPOINT s;
ALTER TABLE keyless SET TABLESPACE regress_rollback;
INSERT INTO keyless SELECT generate_series(1, 10);
ROLLBACK TO s;
INSERT INTO keyless VALUES (-1);
COMMIT;
INSERT INTO keyless SELECT generate_series(1, 20);
SELECT count(*), min(v) FROM keyless;

DROP TABLE keyed, keyless;
DROP TABLESPACE regress_rollback;
