-- No form of INSERT or COPY gets past a constraint, a trigger or a privilege check.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all

-- A deferred check outlives an upsert of the row's other columns.
CALL play($$
CREATE TABLE p (k int PRIMARY KEY);
CREATE TABLE t (k int PRIMARY KEY, a int, p int REFERENCES p INITIALLY DEFERRED);
DO 'BEGIN INSERT INTO t VALUES (1, 1, 9); INSERT INTO t VALUES (1, 2) /*upsert a*/; SET CONSTRAINTS ALL IMMEDIATE; END';
DO 'BEGIN INSERT INTO t VALUES (2, 1, 9); INSERT INTO t VALUES (2) ON CONFLICT (k) DO UPDATE SET a = 2; SET CONSTRAINTS ALL IMMEDIATE; END';
TABLE t;
$$);

-- An ON CONFLICT that only copies EXCLUDED can still change the key.
CALL play($$
CREATE TABLE t (a int, b int DEFAULT 0, k int GENERATED ALWAYS AS (a + b) STORED PRIMARY KEY);
INSERT INTO t VALUES (1, 2), (5, 0), (9, 1);
INSERT INTO t (a) VALUES (3) ON CONFLICT (k) DO UPDATE SET a = EXCLUDED.a;
INSERT INTO t (a) VALUES (10) ON CONFLICT (k) DO UPDATE SET a = EXCLUDED.a;
INSERT INTO t (a) VALUES (5) /*upsert a*/;
TABLE t;
CREATE TABLE p (k numeric PRIMARY KEY);
CREATE TABLE c (p numeric REFERENCES p ON UPDATE CASCADE);
INSERT INTO p VALUES (1.0);
INSERT INTO c VALUES (1.0);
INSERT INTO p VALUES (1.00) ON CONFLICT (k) DO UPDATE SET k = EXCLUDED.k;
TABLE c;
$$);

-- A key's new spelling must suit the columns that are kept.
CALL play($$
CREATE TABLE t (k numeric PRIMARY KEY, digits int, CHECK (scale(k) = digits));
INSERT INTO t VALUES (1.0, 1);
INSERT INTO t VALUES (1.00) /*upsert k*/;
$$);

-- A cursor's plan has another node on top.
CALL play($$
CREATE TABLE t (k int PRIMARY KEY, a int, b int);
INSERT INTO t VALUES (1, 1, 1);
DO 'DECLARE c SCROLL CURSOR FOR INSERT INTO t (k, a) VALUES (1, 2) /*upsert a*/ returning *; BEGIN OPEN c; MOVE c; CLOSE c; END';
TABLE t;
$$);

-- A plain INSERT moves no row to another key, or out of its partition.
SET default_table_access_method = txtable;
CREATE TABLE generated (a int, b int DEFAULT 0, k int GENERATED ALWAYS AS (a + b) STORED PRIMARY KEY);
INSERT INTO generated VALUES (1, 2), (5, 0);
INSERT INTO generated (a) VALUES (3);
CREATE TABLE ranges (k int, a int, b int DEFAULT 0) PARTITION BY RANGE (a, b);
CREATE TABLE low PARTITION OF ranges (PRIMARY KEY (k)) FOR VALUES FROM (0, 0) TO (5, 5);
INSERT INTO ranges VALUES (1, 1, 9);
INSERT INTO ranges (k, a) VALUES (1, 5);
INSERT INTO ranges (k, a) VALUES (1, 4);
TABLE ranges;

-- Transition tables have the merged row, though the partition's columns are in another order.
CREATE TABLE parent (k int PRIMARY KEY, a int, b int) PARTITION BY RANGE (k);
CREATE TABLE child (b int, a int, k int NOT NULL);
ALTER TABLE parent ATTACH PARTITION child DEFAULT;
CREATE FUNCTION show() RETURNS trigger LANGUAGE plpgsql
	AS $$ BEGIN RAISE NOTICE '%', (SELECT n FROM n); RETURN NULL; END $$;
CREATE TRIGGER show AFTER INSERT ON parent REFERENCING NEW TABLE n EXECUTE FUNCTION show();
INSERT INTO parent VALUES (1, 1, 1);
INSERT INTO parent (k, a) VALUES (1, 2);
COPY parent (k, a) FROM stdin;
1	3
\.

-- The same from each kind of source, with dropped and added columns, and beside a heap partition.
CREATE TABLE mixed (gone int, k int PRIMARY KEY, a text) PARTITION BY LIST (k);
ALTER TABLE mixed DROP gone, ADD b text DEFAULT 'default';
CREATE TABLE mixed_plain PARTITION OF mixed FOR VALUES IN (1);
CREATE TABLE mixed_heap PARTITION OF mixed FOR VALUES IN (4, 5, 6) USING heap;
CREATE TABLE mixed_middle (b text, k int NOT NULL, a text) PARTITION BY LIST (k);
CREATE TABLE mixed_leaf (a text, b text, k int NOT NULL);
CREATE TABLE mixed_alike (gone int, k int NOT NULL, a text, b text);
ALTER TABLE mixed_alike DROP gone;
ALTER TABLE mixed_middle ATTACH PARTITION mixed_leaf DEFAULT;
ALTER TABLE mixed ATTACH PARTITION mixed_middle FOR VALUES IN (2);
ALTER TABLE mixed ATTACH PARTITION mixed_alike FOR VALUES IN (3);
CREATE FUNCTION check_stored() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	RAISE NOTICE '% rows, % not as stored', (SELECT count(*) FROM n),
		(SELECT count(*) FROM (TABLE n EXCEPT TABLE mixed) odd);
	RETURN NULL;
END $$;
CREATE TRIGGER check_stored AFTER INSERT ON mixed REFERENCING NEW TABLE n EXECUTE FUNCTION check_stored();
INSERT INTO mixed SELECT k, 'first', 'kept ' || k FROM generate_series(1, 3) k;
INSERT INTO mixed (k, a) VALUES (1, 'values'), (4, 'values'), (2, 'values'), (3, 'values');
INSERT INTO mixed (k, a) SELECT k, 'sorted' FROM unnest('{5, 3, 2, 1}'::int[]) k ORDER BY k;
WITH written AS (INSERT INTO mixed (k, a) SELECT k, a || ' again' FROM mixed WHERE k < 4 RETURNING *)
SELECT * FROM written ORDER BY k;
COPY mixed (k, a) FROM stdin;
2	copied
6	copied
1	copied
3	copied
\.

-- COPY checks privileges on its own table, whatever the name has come to mean.
CREATE TABLE guarded (k int PRIMARY KEY, a int);
INSERT INTO guarded VALUES (1, 1);
CREATE FUNCTION shadow() RETURNS bool LANGUAGE sql
	AS 'CREATE TEMP TABLE guarded (k int, a int); SELECT true';
CREATE ROLE regress_loader;
GRANT INSERT ON guarded TO regress_loader;
SET ROLE regress_loader;
COPY guarded FROM stdin WHERE shadow();
1	2
\.
RESET ROLE;
TABLE tx.guarded;

CALL drop_twins();
DROP ROLE regress_loader;
