-- Triggers, foreign keys, views, rules, privileges and row security, against heap.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all

CALL play_ddl($$
	CREATE TABLE t (k int PRIMARY KEY, v int); CREATE TABLE log (entry text);
	CREATE FUNCTION adjust() RETURNS trigger LANGUAGE plpgsql AS
		'BEGIN IF new.v < 0 THEN RETURN NULL; END IF; new.v = new.v * 10; RETURN new; END';
	CREATE FUNCTION note_row() RETURNS trigger LANGUAGE plpgsql AS
		'BEGIN INSERT INTO log VALUES (concat_ws('' '', tg_name, tg_op, old, new)); RETURN NULL; END';
	CREATE FUNCTION note_rows() RETURNS trigger LANGUAGE plpgsql AS
		'BEGIN INSERT INTO log SELECT (SELECT sum(v) FROM before) || '' to '' || sum(v) FROM after; RETURN NULL; END';
	CREATE TRIGGER adjust BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION adjust();
	CREATE TRIGGER at_once AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION note_row();
	CREATE CONSTRAINT TRIGGER at_end AFTER UPDATE ON t DEFERRABLE FOR EACH ROW EXECUTE FUNCTION note_row();
	CREATE TRIGGER whole AFTER UPDATE ON t REFERENCING OLD TABLE before NEW TABLE after EXECUTE FUNCTION note_rows();
	INSERT INTO t VALUES (1, 1), (2, 2), (3, -3);
	UPDATE t SET v = v + 1; UPDATE t SET k = 5 WHERE k = 1; DELETE FROM t WHERE k = 5;
	INSERT INTO t VALUES (2, 1), (4, 1) ON CONFLICT (k) DO UPDATE SET v = excluded.v;
	UPDATE t SET v = 0; ALTER TABLE t DROP CONSTRAINT t_pkey;
	SELECT count(*) FROM log;
$$);

CALL play_ddl($$
	CREATE TABLE parent (k int PRIMARY KEY, v int); INSERT INTO parent SELECT generate_series(0, 9);
	CREATE TABLE cascading (k int PRIMARY KEY, p int REFERENCES parent ON UPDATE CASCADE ON DELETE CASCADE);
	CREATE TABLE nulling (p int DEFAULT 0 REFERENCES parent ON UPDATE SET DEFAULT ON DELETE SET NULL);
	CREATE TABLE heap_child (p bigint REFERENCES parent ON DELETE RESTRICT) USING heap;
	CREATE TABLE heap_parent (k int PRIMARY KEY) USING heap; INSERT INTO heap_parent VALUES (1);
	CREATE TABLE deferring (k int PRIMARY KEY, p int REFERENCES heap_parent DEFERRABLE);
	INSERT INTO cascading VALUES (1, 1), (2, 2); INSERT INTO nulling VALUES (1), (2); INSERT INTO heap_child VALUES (3);
	INSERT INTO cascading VALUES (3, 77);
	INSERT INTO heap_child VALUES (77);
	UPDATE parent SET k = 11 WHERE k = 1;
	DELETE FROM parent WHERE k = 2;
	SELECT * FROM cascading, nulling;
	UPDATE parent SET k = 13 WHERE k = 3;
	UPDATE parent SET v = 1;
	INSERT INTO deferring VALUES (1, 2); INSERT INTO heap_parent VALUES (2);
	INSERT INTO deferring VALUES (2, 3); UPDATE deferring SET k = 20 WHERE k = 2;
	DELETE FROM heap_parent;
	ALTER TABLE cascading ADD FOREIGN KEY (p) REFERENCES heap_parent;
	ALTER TABLE parent ALTER k TYPE bigint;
	TRUNCATE parent CASCADE;
$$);

CREATE ROLE regress_tenant;
CALL play_ddl($$
	CREATE TABLE notes (k int PRIMARY KEY, owner name, secret text, body text);
	INSERT INTO notes VALUES (1, 'regress_tenant', 's1', 'mine'), (2, 'other', 's2', 'theirs');
	CREATE VIEW short AS SELECT k, body FROM notes WHERE length(body) < 5 WITH CHECK OPTION;
	UPDATE short SET body = 'too long';
	INSERT INTO short VALUES (3, 'new') RETURNING *;
	CREATE RULE keep AS ON DELETE TO short DO INSTEAD UPDATE notes SET body = 'deleted' WHERE k = old.k;
	DELETE FROM short WHERE k = 3;
	GRANT SELECT (k, owner, body), UPDATE (body), INSERT, DELETE ON notes TO regress_tenant;
	AS regress_tenant SELECT secret FROM notes;
	AS regress_tenant SELECT max(k) FROM notes WHERE secret = 's1';
	AS regress_tenant UPDATE notes SET secret = '';
	ALTER TABLE notes ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON notes USING (owner = current_user);
	AS regress_tenant SELECT count(*), max(body) FROM notes;
	AS regress_tenant SELECT body FROM notes WHERE k = 2;
	AS regress_tenant UPDATE notes SET body = 'all mine' RETURNING k;
	AS regress_tenant INSERT INTO notes VALUES (2, 'regress_tenant');
	AS regress_tenant INSERT INTO notes VALUES (2, 'regress_tenant') ON CONFLICT (k) DO UPDATE SET body = excluded.body;
	AS regress_tenant INSERT INTO notes VALUES (4, 'other');
	AS regress_tenant DELETE FROM notes RETURNING k;
$$);

CALL drop_twins();
DROP ROLE regress_tenant;
