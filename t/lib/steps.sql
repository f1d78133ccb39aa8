-- Takes the twins through every kind of commit, maintenance, rewrite and drop.  They are equal after
-- each transaction, and the script can start again wherever it was cut off.  :n is a seed.
SET client_min_messages = warning;
DROP TABLE IF EXISTS spare;
ALTER TABLE t SET (retention = '0');

SELECT change(:n + 1, 10);
SELECT txtable.flush('t');
SELECT change(:n + 2, 400);
BEGIN;
SELECT change(:n + 3, 400);
PREPARE TRANSACTION 'steps';
SELECT change(:n + 5, 10, 1);
SELECT txtable.compact('t');
COMMIT PREPARED 'steps';
SELECT txtable.cluster('t');
SELECT txtable.compact('t');
SELECT txtable.expire('t');

SELECT change(:n + 4, 400);
VACUUM FULL t;
ALTER TABLE t SET (buckets = 3);
ALTER TABLE t SET (buckets = 2);
VACUUM (FREEZE) t;

BEGIN;
TRUNCATE t;
INSERT INTO t SELECT * FROM twin;
COMMIT;

CREATE TABLE spare USING txtable AS SELECT * FROM twin;
ALTER TABLE spare ADD PRIMARY KEY (k);
CREATE INDEX ON spare (a);
DROP TABLE spare;
