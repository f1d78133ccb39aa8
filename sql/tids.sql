-- A TID names one version of one row, as on heap, wherever the row is stored.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
CREATE FUNCTION twin.follow_rows(place text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	c refcursor;
	old tid;
	seen bigint;
BEGIN
	IF place = 'spilled' THEN
		SET LOCAL txtable.write_buffer = '64kB';
	END IF;
	IF place IN ('buffer', 'spilled') THEN
		INSERT INTO t SELECT g, 0 FROM generate_series(1, 3000) g;
	END IF;

	OPEN c FOR SELECT * FROM t WHERE k = 1 FOR UPDATE;
	MOVE c;
	DELETE FROM t WHERE CURRENT OF c;
	INSERT INTO t VALUES (1, 0);
	UPDATE t SET a = 1 WHERE CURRENT OF c;
	CLOSE c;

	OPEN c FOR SELECT * FROM t WHERE k = 2 FOR UPDATE;
	MOVE c;
	UPDATE t SET k = -1 WHERE CURRENT OF c;
	DELETE FROM t WHERE k = 3;
	UPDATE t SET k = 3 WHERE CURRENT OF c;
	UPDATE t SET a = 2 WHERE CURRENT OF c;
	CLOSE c;

	SELECT ctid INTO old FROM t WHERE k = 4;
	UPDATE t SET a = a WHERE ctid = old;
	UPDATE t SET a = 4 WHERE ctid = old;
	UPDATE t SET a = 5 WHERE k = 5 RETURNING ctid INTO old;
	UPDATE t SET a = a + 1 WHERE ctid = old;

	SELECT count(*) INTO seen FROM t x JOIN t y ON x.ctid = y.ctid AND x.k = y.k;
	RETURN string_agg(t::text, '' ORDER BY k) || ' of ' || seen FROM t WHERE k < 6;
END $$;

CALL create_both('t', 'k int PRIMARY KEY, a int');
\pset tuples_only on
\pset format unaligned
BEGIN; SELECT follow_rows('buffer'); ROLLBACK;
BEGIN; CALL on_both($$SELECT follow_rows('buffer')$$); ROLLBACK;
BEGIN; CALL on_both($$SELECT follow_rows('spilled')$$); ROLLBACK;
CALL on_both('INSERT INTO t SELECT g, 0 FROM generate_series(1, 3000) g');
BEGIN; CALL on_both($$SELECT follow_rows('tail')$$); ROLLBACK;
SELECT FROM txtable.compact('t');
BEGIN; CALL on_both($$SELECT follow_rows('base')$$); ROLLBACK;
INSERT INTO t (k) SELECT generate_series(1, 3000);
BEGIN; CALL on_both($$SELECT follow_rows('folded')$$); ROLLBACK;

-- It is refused, not misread, in a later transaction.
SELECT ctid AS old FROM t WHERE k = 1 \gset
SELECT * FROM t WHERE ctid = :'old';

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

CALL drop_twins();
