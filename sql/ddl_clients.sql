-- What loaders and transformation tools send, with their DDL, against heap.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all

-- Airbyte: no key, plain indexes, and one statement that deletes, updates and inserts.
CALL play_ddl($$
	CREATE TABLE users (id bigint, name varchar, seen int, meta jsonb NOT NULL DEFAULT '{}');
	CREATE INDEX ON users (id, seen); CREATE INDEX ON users (seen);
	INSERT INTO users SELECT i, 'old', 1 FROM generate_series(1, 300) i;
	CREATE TABLE batch AS SELECT i::bigint AS id, 'new' AS name, 2 AS seen, i % 3 = 0 AS gone FROM generate_series(201, 400) i;
	WITH deleted AS (DELETE FROM users USING batch b WHERE users.id = b.id AND b.gone),
		updated AS (UPDATE users SET id = b.id, name = b.name, seen = b.seen FROM batch b
		WHERE users.id = b.id AND NOT b.gone AND users.seen < b.seen)
		INSERT INTO users SELECT id, name, seen FROM batch b
		WHERE NOT gone AND NOT EXISTS (SELECT FROM users WHERE id = b.id);
	SELECT name, count(*) FROM users WHERE seen IN (1, 2) GROUP BY name;
	ALTER TABLE users ALTER name TYPE jsonb USING to_jsonb(name), ADD extra text; DROP TABLE batch;
	SELECT * FROM users WHERE id = 202;
$$);

-- dbt: a table model, swapped in by two renames, then both incremental strategies.
CALL play_ddl($$
	CREATE TABLE model AS SELECT i AS k, 0 AS v FROM generate_series(1, 100) i;
	CREATE TABLE model_tmp AS SELECT k, v + 1 AS v FROM model; ALTER TABLE model
		RENAME TO model_backup; ALTER TABLE model_tmp RENAME TO model;
	DROP TABLE IF EXISTS model_backup CASCADE;
	CREATE TEMP TABLE new_:method ON COMMIT DROP AS SELECT i AS k, 2 AS v
		FROM generate_series(91, 110) i; DELETE FROM model WHERE k IN (SELECT k FROM new_:method); INSERT INTO model
		SELECT * FROM new_:method;
	ALTER TABLE model ADD PRIMARY KEY (k);
	MERGE INTO model USING generate_series(106, 115) s (k) ON model.k = s.k
		WHEN MATCHED THEN UPDATE SET k = s.k, v = 3 WHEN NOT MATCHED THEN INSERT VALUES (s.k, 3);
	SELECT v, count(*) FROM model GROUP BY v;
$$);

-- A CDC sink adds a column between its prepared statements, in one transaction.
CALL play_ddl($$
	CREATE TABLE mirror (k int PRIMARY KEY, a int);
	PREPARE put_:method (int, int) AS INSERT INTO mirror (k, a) VALUES ($1, $2) ON CONFLICT (k) DO UPDATE SET a = excluded.a;
	EXECUTE put_:method (1, 1);
	EXECUTE put_:method (2, 2);
	ALTER TABLE mirror ADD b text DEFAULT 'added';
	INSERT INTO mirror SELECT * FROM unnest(ARRAY[2, 3], ARRAY[20, 30], ARRAY['two', 'three'])
		ON CONFLICT (k) DO UPDATE SET a = excluded.a, b = excluded.b;
	EXECUTE put_:method (2, 200);
	TABLE mirror;
$$, '{own}');

CALL drop_twins();
