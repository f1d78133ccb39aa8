-- SET TABLESPACE copies the log but not the files, so a rollback needs all that the old log names.
SET allow_in_place_tablespaces = on;
SET client_min_messages = error;
CREATE TABLESPACE regress_maintenance LOCATION '';
CREATE TABLE moved (k int PRIMARY KEY, v int) USING txtable
	WITH (retention = '0', auto_maintenance = off);
INSERT INTO moved SELECT g, 1 FROM generate_series(1, 100) g;
DO $$ BEGIN PERFORM txtable.flush('moved'); END $$;
INSERT INTO moved SELECT g, 2 FROM generate_series(51, 200) g;
DO $$ BEGIN PERFORM txtable.flush('moved'); END $$;

BEGIN;
ALTER TABLE moved SET TABLESPACE regress_maintenance;
DO $$ BEGIN PERFORM txtable.cluster('moved'), txtable.compact('moved'), txtable.expire('moved'); END $$;
ROLLBACK;
\c
SELECT count(*), sum(v) FROM moved;
SELECT * FROM txtable.verify('moved');

DROP TABLE moved;
DROP TABLESPACE regress_maintenance;
