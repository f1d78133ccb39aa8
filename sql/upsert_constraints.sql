-- A stored row may break a constraint.  An upsert must then fail where ON CONFLICT does on heap.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all

-- Before PostgreSQL 18, a CHECK stands in for NOT NULL ... NOT VALID, and has a code of its own.
SELECT CASE WHEN new THEN 'NOT NULL a' ELSE 'CHECK (a IS NOT NULL)' END || ' NOT VALID' AS not_null,
	CASE WHEN new THEN '23502' ELSE '23514' END AS code,
	CASE WHEN new THEN 'VIRTUAL' ELSE 'STORED' END AS virtual
FROM (SELECT current_setting('server_version_num')::int >= 180000) v (new) \gset
SET twin.code = :'code';
CREATE FUNCTION twin.try(statement text, for_heap text DEFAULT NULL) RETURNS text LANGUAGE sql
	AS $$ SELECT replace(twin.same(statement, for_heap), 'error ' || current_setting('twin.code'), 'null refused') $$;

-- Key 1 has a NULL, key 2 has none, and key 3 is new.
CALL create_both('t', 'k int PRIMARY KEY, a int DEFAULT 0, b int');
CALL on_both('CREATE TABLE p (k int PRIMARY KEY, a int DEFAULT 0, b int) PARTITION BY LIST (k)');
CALL on_both('CREATE TABLE p1 PARTITION OF p DEFAULT');
CALL on_both('INSERT INTO t VALUES (1, NULL, 0), (2, 2, 0)');
CALL on_both('INSERT INTO p TABLE t');
CALL on_both('ALTER TABLE t ADD CONSTRAINT filled ' || :'not_null');
CALL on_both('ALTER TABLE p ADD CONSTRAINT filled ' || :'not_null');
SELECT statement, name, k, try(format(statement, name, k)) FROM (VALUES
	('INSERT INTO %s (k, b) VALUES (%s, 1) /*upsert b*/'),
	('INSERT INTO %s VALUES (%s, 7, 2) ON CONFLICT (k) DO UPDATE SET b = EXCLUDED.b')) s (statement),
	unnest('{t,p}'::text[]) name, generate_series(1, 3) k
ORDER BY 1, 2, 3;
\getenv builddir PG_ABS_BUILDDIR
\set file :builddir '/results/upsert_constraints.data'
COPY (SELECT 1, 5) TO :'file';
SELECT try(format('COPY %s (k, b) FROM %L', name, :'file'), format('INSERT INTO %s (k, b) VALUES (1, 5) /*upsert b*/', name))
FROM unnest('{t,p}'::text[]) name;

-- An upsert may mend the row.  Once the constraint is validated, nothing need be read.
SELECT try('INSERT INTO t (k, a) VALUES (1, 1) /*upsert a*/'), same('TABLE t'), same('TABLE p');
CREATE FUNCTION twin.write_path(statement text) RETURNS text LANGUAGE sql
	AS $$ SELECT substring(string_agg(node::text, '') FROM 'blind|needs the merged row') FROM twin.plan_nodes(statement) node $$;
SELECT write_path('INSERT INTO t (k, b) VALUES (1, 1)');
CALL on_both('ALTER TABLE t VALIDATE CONSTRAINT filled');
SELECT write_path('INSERT INTO t (k, b) VALUES (1, 1)');

-- A generated column's constraint is tested on the merged row.
CALL create_both('g', 'k int PRIMARY KEY, b int DEFAULT 0, c int DEFAULT 0,
	a int GENERATED ALWAYS AS (nullif(b, c + 1)) ' || :'virtual');
CALL on_both('ALTER TABLE g ADD ' || :'not_null');
CALL on_both('INSERT INTO g (k, b, c) VALUES (1, 0, 4)');
SELECT try('INSERT INTO g (k, b) VALUES (1, 5) /*upsert b*/'), try('INSERT INTO g (k, b) VALUES (1, 6) /*upsert b*/');

-- An engine can keep a NULL in a column that is named.
CALL create_both('f', 'k int PRIMARY KEY, a int', $$merge_engine = aggregation, aggregates = 'a=first_value'$$);
CALL on_both('INSERT INTO f VALUES (1, NULL)');
CALL on_both('ALTER TABLE f ADD ' || :'not_null');
SELECT try('INSERT INTO f VALUES (1, 1)', 'INSERT INTO f VALUES (1, 1) ON CONFLICT (k) DO UPDATE SET a = f.a');

-- A row that the engine ignores changes nothing, and so breaks nothing.
CALL create_both('v', 'k int PRIMARY KEY, a int DEFAULT 0, n int', 'merge_engine = versioned, version_column = n');
CALL on_both('INSERT INTO v VALUES (1, NULL, 5)');
CALL on_both('ALTER TABLE v ADD ' || :'not_null');
SELECT n, try(format('WITH w AS (INSERT INTO v (k, n) VALUES (1, %s)) INSERT INTO t (k) VALUES (10 + %1$s)', n),
	format('WITH w AS (INSERT INTO v (k, n) VALUES (1, %s) ON CONFLICT (k) DO UPDATE SET n = EXCLUDED.n
		WHERE EXCLUDED.n >= v.n) INSERT INTO t (k) VALUES (10 + %1$s)', n))
FROM unnest('{4,6}'::int[]) n;

-- A valid constraint that is not immutable can stop holding.
SET twin.most = 10;
CALL create_both('m', $$k int PRIMARY KEY, a int CHECK (a <= current_setting('twin.most')::int), b int$$);
CALL on_both('INSERT INTO m VALUES (1, 8, 0), (2, 2, 0)');
SET twin.most = 5;
SELECT k, same(format('INSERT INTO m (k, b) VALUES (%s, 1) /*upsert b*/', k)) FROM generate_series(1, 2) k;
SELECT same('TABLE g'), same('TABLE f'), same('TABLE v'), same('TABLE m');

-- What a BEFORE INSERT trigger puts in a column that is not named reaches only a new row.
CREATE FUNCTION twin.stamp() RETURNS trigger LANGUAGE plpgsql
	AS $$ BEGIN NEW.stamp := 'b was ' || NEW.b; RETURN NEW; END $$;
CALL play($$
	CREATE TABLE s (k int PRIMARY KEY, b int, stamp text);
	CREATE TRIGGER stamp BEFORE INSERT ON s FOR EACH ROW EXECUTE FUNCTION stamp();
	INSERT INTO s (k, b) VALUES (1, 1), (2, 1);
	INSERT INTO s (k, b) VALUES (1, 2), (3, 2) /*upsert b*/;
	INSERT INTO s (k, b, stamp) VALUES (2, 3, DEFAULT) /*upsert b, stamp*/;
	TABLE s;
$$);
CALL drop_twins();
