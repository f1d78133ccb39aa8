-- txtable.restore() writes just the differences, as an ordinary statement would.
CREATE SCHEMA restoring;
SET search_path = restoring, txtable;
SET default_table_access_method = txtable;
\pset format unaligned
\pset tuples_only on

-- Odd names, a dropped column, a type with no equality, and values that are equal but not alike.
CREATE TABLE "T t" (gone int, c2 text, "k k" int, was json, d numeric,
	twice numeric GENERATED ALWAYS AS (d * 2) STORED, PRIMARY KEY ("k k", c2));
ALTER TABLE "T t" DROP gone;
INSERT INTO "T t" SELECT 'x', g, '{}', 1.0 FROM generate_series(1, 1000) g;
BEGIN;
DELETE FROM "T t" WHERE "k k" = 1;
UPDATE "T t" SET was = NULL WHERE "k k" = 2;
UPDATE "T t" SET d = 1.00 WHERE "k k" = 3;
UPDATE "T t" SET c2 = 'y' WHERE "k k" = 4;
UPDATE "T t" SET d = d WHERE "k k" = 5;
COMMIT;
SELECT restore('"T t"', 1);
SELECT operation, old_row, new_row FROM changes(NULL::"T t", 2, 3) ORDER BY 1, old_row::text, new_row::text;
SELECT restore('"T t"', 1);
SELECT version, upserted, deleted FROM history('"T t"');
SELECT restore('"T t"', 4);

-- A NULL is refused, lest a restore or a tag be taken for done.
SELECT restore('"T t"', (SELECT max(version) FROM history('"T t"') WHERE committed_at < '2000-01-01'));
SELECT restore(to_regclass('missing'), 1);
SELECT create_tag('"T t"', 'kept', NULL);
SELECT create_tag('"T t"', NULL);
SELECT drop_tag(NULL, 'kept');

-- It takes back the transaction's own writes, and can be taken back itself.
BEGIN;
DELETE FROM "T t" WHERE "k k" > 10;
SELECT restore('"T t"', 3);
SELECT restore('"T t"', 0);
ROLLBACK;
SELECT count(*) FROM "T t";
BEGIN READ ONLY;
SELECT restore('"T t"', 1);
ROLLBACK;

-- With no key, it is the number of copies that counts.
CREATE TABLE keyless (a int, b json);
INSERT INTO keyless VALUES (1, '1'), (1, '1'), (1, '1'), (2, '2'), (NULL, NULL), (3, '3');
BEGIN;
DELETE FROM keyless WHERE a IN (1, 3);
INSERT INTO keyless VALUES (1, '1'), (2, '2'), (2, '2'), (NULL, NULL), (3, '3');
COMMIT;
SELECT restore('keyless', 1);
SELECT string_agg(r::text, ' ' ORDER BY a) FROM keyless r;
CREATE TABLE bare ();
INSERT INTO bare SELECT FROM generate_series(1, 3);
INSERT INTO bare DEFAULT VALUES;
SELECT restore('bare', 1);

-- No merge engine alters the restored values.
CREATE PROCEDURE try_engine(options text) LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('CREATE TABLE t (k int PRIMARY KEY, n int) WITH (merge_engine = %s)', options);
	INSERT INTO t VALUES (1, 1), (2, NULL), (3, 3);
	COMMIT;
	UPDATE t SET n = 9;
	DELETE FROM t WHERE k = 3;
	INSERT INTO t VALUES (4, 4);
	COMMIT;
	PERFORM restore('t', 1);
	COMMIT;
	RAISE NOTICE '%', (SELECT string_agg(t::text, ' ' ORDER BY k) FROM t);
	DROP TABLE t;
END $$;
CALL try_engine('first_row');
CALL try_engine('versioned, version_column = n');
CALL try_engine('aggregation, aggregates = ''n=sum''');
CALL try_engine('strict');

-- Foreign keys are checked at the end, and triggers and today's constraints apply.
CREATE TABLE tree (k int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, parent int REFERENCES tree ON DELETE CASCADE);
CREATE TABLE leaf (k int REFERENCES tree) USING heap;
INSERT INTO tree (parent) VALUES (NULL), (1);
BEGIN;
INSERT INTO tree (parent) VALUES (NULL);
UPDATE tree SET parent = 3 WHERE k = 2;
DELETE FROM tree WHERE k = 1;
INSERT INTO leaf VALUES (3);
COMMIT;
\set VERBOSITY terse
SELECT restore('tree', 1);
DELETE FROM leaf;
ALTER TABLE tree ADD CONSTRAINT recent CHECK (k > 1);
SELECT restore('tree', 1);
ALTER TABLE tree DROP CONSTRAINT recent;
CREATE TABLE audit (what text) USING heap;
CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql
	AS $$ BEGIN INSERT INTO audit VALUES (concat(TG_OP, OLD, NEW)); RETURN NULL; END $$;
CREATE TRIGGER audit AFTER INSERT OR UPDATE OR DELETE ON tree FOR EACH ROW EXECUTE FUNCTION audit();
SELECT restore('tree', 1);
SELECT what FROM audit ORDER BY 1;
SELECT * FROM tree ORDER BY k;

CREATE TABLE numbered (k int PRIMARY KEY, n int GENERATED ALWAYS AS IDENTITY);
INSERT INTO numbered VALUES (1);
UPDATE numbered SET n = DEFAULT;
SELECT restore('numbered', 1);
CREATE RULE keep AS ON DELETE TO numbered DO INSTEAD NOTHING;
SELECT restore('numbered', 0);

SET client_min_messages = warning;
DROP SCHEMA restoring CASCADE;
