-- A TID names one version of one row, as on heap, wherever the row is stored.
CREATE FUNCTION follow_rows(method text, place text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	c refcursor;
	old tid;
	seen bigint;
BEGIN
	IF place = 'spilled' THEN
		SET LOCAL txtable.write_buffer = '64kB';
	END IF;
	IF place IN ('buffer', 'spilled') THEN
		EXECUTE format('INSERT INTO %I SELECT g, 0 FROM generate_series(1, 3000) g', method);
	END IF;

	OPEN c FOR EXECUTE format('SELECT * FROM %I WHERE k = 1 FOR UPDATE', method);
	MOVE c;
	EXECUTE format('DELETE FROM %I WHERE CURRENT OF %I', method, c);
	EXECUTE format('INSERT INTO %I VALUES (1, 0)', method);
	EXECUTE format('UPDATE %I SET a = 1 WHERE CURRENT OF %I', method, c);
	CLOSE c;

	OPEN c FOR EXECUTE format('SELECT * FROM %I WHERE k = 2 FOR UPDATE', method);
	MOVE c;
	EXECUTE format('UPDATE %I SET k = -1 WHERE CURRENT OF %I', method, c);
	EXECUTE format('DELETE FROM %I WHERE k = 3', method);
	EXECUTE format('UPDATE %I SET k = 3 WHERE CURRENT OF %I', method, c);
	EXECUTE format('UPDATE %I SET a = 2 WHERE CURRENT OF %I', method, c);
	CLOSE c;

	EXECUTE format('SELECT ctid FROM %I WHERE k = 4', method) INTO old;
	EXECUTE format('UPDATE %I SET a = a WHERE ctid = $1', method) USING old;
	EXECUTE format('UPDATE %I SET a = 4 WHERE ctid = $1', method) USING old;
	EXECUTE format('UPDATE %I SET a = 5 WHERE k = 5 RETURNING ctid', method) INTO old;
	EXECUTE format('UPDATE %I SET a = a + 1 WHERE ctid = $1', method) USING old;

	EXECUTE format('SELECT count(*) FROM %1$I x JOIN %1$I y ON x.ctid = y.ctid AND x.k = y.k', method)
		INTO seen;
	EXECUTE format('SELECT string_agg(r::text, '''' ORDER BY k) FROM %I r WHERE k < 6', method)
		INTO place;
	RETURN place || ' of ' || seen;
END $$;

CREATE TABLE twin (k int PRIMARY KEY, a int) USING heap;
CREATE TABLE mine (k int PRIMARY KEY, a int) USING txtable WITH (auto_maintenance = off);
\pset tuples_only on
\pset format unaligned
BEGIN; SELECT follow_rows('twin', 'buffer'); ROLLBACK;
BEGIN; SELECT follow_rows('mine', 'buffer'); ROLLBACK;
BEGIN; SELECT follow_rows('mine', 'spilled'); ROLLBACK;
INSERT INTO mine SELECT g, 0 FROM generate_series(1, 3000) g;
BEGIN; SELECT follow_rows('mine', 'tail'); ROLLBACK;
SELECT FROM txtable.compact('mine');
BEGIN; SELECT follow_rows('mine', 'base'); ROLLBACK;
INSERT INTO mine (k) SELECT generate_series(1, 3000);
BEGIN; SELECT follow_rows('mine', 'folded'); ROLLBACK;

-- It is refused, not misread, in a later transaction.
SELECT ctid AS old FROM mine WHERE k = 1 \gset
SELECT * FROM mine WHERE ctid = :'old';
DROP TABLE twin, mine;
DROP FUNCTION follow_rows;

-- A trigger's DELETE has a later command id than the row that its statement writes next.
CREATE TABLE replaced (k int PRIMARY KEY, a int) USING txtable;
CREATE FUNCTION make_room() RETURNS trigger LANGUAGE plpgsql
	AS $$ BEGIN DELETE FROM replaced WHERE k = NEW.k; RETURN NEW; END $$;
INSERT INTO replaced SELECT generate_series(1, 1500);
CREATE TRIGGER make_room BEFORE INSERT ON replaced FOR EACH ROW EXECUTE FUNCTION make_room();
BEGIN;
SET LOCAL txtable.write_buffer = '64kB';
INSERT INTO replaced SELECT generate_series(1, 1500), 1;
SELECT count(a) FROM replaced WHERE ctid = ANY (ARRAY(SELECT ctid FROM replaced));
ROLLBACK;

-- One statement reaches a TID from RETURNING twice, and locks it for a trigger.
CREATE TRIGGER same BEFORE UPDATE ON replaced
	FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
BEGIN ISOLATION LEVEL REPEATABLE READ;
INSERT INTO replaced VALUES (0, 1) RETURNING ctid AS new \gset
UPDATE replaced SET a = a + 1 FROM generate_series(1, 2) WHERE ctid = :'new' RETURNING k, a;
ROLLBACK;
DROP TABLE replaced;
DROP FUNCTION make_room;

-- A query on a parent offers each TID to all of its partitions.
CREATE TABLE parent (k int PRIMARY KEY) PARTITION BY HASH (k) USING txtable;
CREATE TABLE even PARTITION OF parent FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE odd PARTITION OF parent FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO parent SELECT generate_series(1, 100);
SELECT FROM txtable.compact('even');
DELETE FROM parent WHERE ctid = ANY (ARRAY(SELECT ctid FROM parent WHERE k > 20));
DELETE FROM parent WHERE (tableoid, ctid) IN (SELECT tableoid, ctid FROM parent WHERE k = 20);
SELECT count(*), max(k) FROM parent;
DROP TABLE parent;

-- A TID finds its row in a later statement, even where reading the whole table looks cheaper.
CREATE TABLE tiny (k int PRIMARY KEY) USING txtable WITH (auto_maintenance = off);
INSERT INTO tiny VALUES (1), (2), (3);
ANALYZE tiny;
BEGIN;
SELECT min(ctid) AS one, array_agg(ctid) AS every FROM tiny \gset
SELECT count(*) FROM tiny WHERE ctid = ANY (:'every');
DELETE FROM tiny WHERE ctid = :'one';
SET LOCAL txtable.enable_custom_scan = off;
UPDATE tiny SET k = -k WHERE ctid = ANY (:'every') RETURNING k < 0;
COMMIT;
DROP TABLE tiny;
