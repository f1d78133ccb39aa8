-- txtable.check_conversion.  The conversion itself says what the right answers are.
CREATE SCHEMA conversion;
SET search_path = conversion;
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION findings(t regclass) RETURNS SETOF text LANGUAGE sql AS $$
	SELECT concat_ws(' | ', relid, severity, object, finding, advice) FROM txtable.check_conversion(t)
$$;

-- Converts the table and takes that back.  It must fail exactly if an error was foretold, and with one of those.
CREATE FUNCTION verdict(t regclass) RETURNS text LANGUAGE plpgsql SET client_min_messages = error AS $$
DECLARE
	errors text[] := ARRAY(SELECT finding FROM txtable.check_conversion(t) WHERE severity = 'error');
	foretold text[] := ARRAY(SELECT object || CASE WHEN finding ~ 'no effect' THEN ' none' ELSE ' bloom filter' END
		FROM txtable.check_conversion(t) WHERE finding ~ 'no effect|Bloom' ORDER BY 1);
	kinds text[];
BEGIN
	EXECUTE format('ALTER TABLE %s SET ACCESS METHOD txtable', t);
	kinds := ARRAY(SELECT format('index %s %s', indexname, kind) FROM txtable.indexes
		WHERE relid = t AND kind IN ('none', 'bloom filter') ORDER BY 1);
	RAISE SQLSTATE 'TX000';
EXCEPTION
	WHEN SQLSTATE 'TX000' THEN
		RETURN CASE WHEN errors = '{}' AND kinds = foretold THEN 'converts, as foretold' ELSE 'WRONG: it converts' END;
	WHEN OTHERS THEN
		RETURN CASE WHEN SQLERRM = ANY (errors) THEN SQLSTATE || ', as foretold' ELSE 'WRONG: ' || SQLERRM END;
END $$;
\set check 'SELECT findings(:''t''); SELECT verdict(:''t'');'

-- What ORMs make: a unique column, and a one-to-one relation.
CREATE TABLE users (id serial PRIMARY KEY, email varchar(255) UNIQUE);
CREATE TABLE profiles (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, user_id int UNIQUE REFERENCES users);
INSERT INTO users (email) VALUES ('a'), ('b');
INSERT INTO profiles (user_id) VALUES (1), (2);
\set t users
:check
\set t profiles
:check

-- Nothing changes, so it runs in a read-only transaction.
BEGIN READ ONLY;
SET LOCAL txtable.default_merge_engine = strict;
SELECT findings('users');
SET LOCAL txtable.default_merge_engine = first_row;
SELECT findings('users');
SELECT pg_current_xact_id_if_assigned() IS NULL, last_value FROM users_id_seq;
COMMIT;

-- Every refusal is listed, not only the first.
SET txtable.default_merge_engine = strict;
CREATE TABLE refused (k money, b bit(3), u int UNIQUE DEFERRABLE, r int4range, PRIMARY KEY (k, b), EXCLUDE USING gist (r WITH &&));
\set t refused
:check
CREATE TABLE deferred (k int PRIMARY KEY DEFERRABLE);
\set t deferred
:check
CREATE DOMAIN price AS money;
CREATE TABLE priced (k price PRIMARY KEY);
\set t priced
:check
CREATE TABLE part (k int PRIMARY KEY);
CREATE TABLE whole (p part);
SELECT findings('part');
CREATE TABLE listed (k int PRIMARY KEY) WITH (user_catalog_table = on);
\set t listed
:check

-- Heap limits a key's compressed size.
CREATE TABLE long_keys (n int, k text COLLATE "C", PRIMARY KEY (n, k));
INSERT INTO long_keys VALUES (1, repeat('x', 8188));
\set t long_keys
:check
INSERT INTO long_keys VALUES (2, repeat('x', 8189));
:check

-- Indexes.
CREATE FUNCTION loose(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN $1; END';
CREATE FUNCTION bound(int) RETURNS int LANGUAGE sql IMMUTABLE RETURN $1;
CREATE TABLE indexed (a int, b int, j jsonb);
INSERT INTO indexed SELECT n, n, to_jsonb(n) FROM generate_series(1, 2000) n;
CREATE INDEX plain ON indexed (a);
CREATE INDEX computed ON indexed (loose(a), bound(b));
CREATE UNIQUE INDEX one ON indexed (b) WHERE a > 0;
CREATE INDEX hashed ON indexed USING hash (a);
CREATE INDEX hashed_part ON indexed USING hash (a) WHERE b > 0;
CREATE INDEX ranged ON indexed USING brin (a, b);
CREATE INDEX inverted ON indexed USING gin (j);
\set t indexed
:check
SET txtable.real_indexes = off;
SELECT object, finding FROM txtable.check_conversion('indexed') WHERE object IN ('index plain', 'index computed', 'index one');
SELECT verdict('indexed');
RESET txtable.real_indexes;

-- What reads xmin and its kin.
CREATE VIEW stamps AS SELECT id, xmin AS made, xmax AS locked FROM users;
CREATE VIEW places AS SELECT ctid AS place, tableoid AS source FROM users;
SELECT findings('users');
DROP VIEW stamps, places;

-- Where an upsert would pass over a trigger or a policy, there is none.
RESET txtable.default_merge_engine;
ALTER TABLE users ENABLE ROW LEVEL SECURITY;
SELECT findings('users');
CREATE TRIGGER touch BEFORE UPDATE ON users FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
SELECT findings('users') OFFSET 1;
SET txtable.default_merge_engine = strict;

-- Sequences that lag.  The advice, when followed, ends the finding.
CREATE FUNCTION mend(t regclass) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
	step text;
BEGIN
	FOR step IN SELECT substring(advice FROM 'Run (.*)\.') FROM txtable.check_conversion(t) WHERE advice ~ 'setval' LOOP
		EXECUTE step;
	END LOOP;
	RETURN (SELECT count(*) FROM txtable.check_conversion(t) WHERE object ~ '^sequence');
END $$;
CREATE TABLE "Lagging" ("Id" serial PRIMARY KEY, other serial);
SELECT findings('"Lagging"');
INSERT INTO "Lagging" VALUES (1, 1000);
SELECT findings('"Lagging"');
SELECT mend('"Lagging"');
INSERT INTO "Lagging" DEFAULT VALUES RETURNING "Id";
SELECT findings('"Lagging"');

CREATE TABLE falling (tenant int, k bigint GENERATED BY DEFAULT AS IDENTITY (INCREMENT -5), PRIMARY KEY (tenant, k));
INSERT INTO falling VALUES (1, 500), (1, -100);
SELECT findings('falling');
SELECT mend('falling');

CREATE SEQUENCE counter;
CREATE TABLE derived (n int DEFAULT nextval('counter')::int, code text COLLATE "C" DEFAULT 'A' || nextval('counter'), PRIMARY KEY (n, code));
INSERT INTO derived VALUES (9, 'A9');
SELECT findings('derived');

CREATE SEQUENCE shared MAXVALUE 99 CYCLE;
CREATE DOMAIN ticket AS numeric DEFAULT nextval('shared');
CREATE TABLE tickets (k ticket PRIMARY KEY);
INSERT INTO tickets VALUES (1000);
SELECT findings('tickets');
ALTER SEQUENCE shared NO CYCLE;
INSERT INTO tickets VALUES (7);
SELECT findings('tickets');

-- That still matters once the table is converted, as after a subscription's first copy.
ALTER TABLE tickets SET ACCESS METHOD txtable;
SELECT findings('tickets');
SELECT mend('tickets');

-- Each partition is checked, and the key's sequence against all of them.
RESET txtable.default_merge_engine;
CREATE TABLE events (id serial PRIMARY KEY, tags int[]) PARTITION BY RANGE (id);
CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (0) TO (10) USING txtable;
CREATE TABLE events_2 PARTITION OF events FOR VALUES FROM (10) TO (20);
CREATE INDEX ON events_2 USING gin (tags);
INSERT INTO events VALUES (3), (15);
SELECT findings('events');

-- A partition takes its keys from any table above it, which need have no key itself, and from its own default.
CREATE TABLE unkeyed (day int, id int GENERATED BY DEFAULT AS IDENTITY) PARTITION BY LIST (day);
CREATE TABLE keyed (id int PRIMARY KEY, day int);
ALTER TABLE unkeyed ATTACH PARTITION keyed FOR VALUES IN (1);
INSERT INTO unkeyed VALUES (1, 7);
CREATE SEQUENCE direct;
ALTER TABLE events_2 ALTER id SET DEFAULT nextval('direct'::text);
SELECT t, relid, object, advice FROM unnest('{unkeyed, keyed, events, events_2}'::regclass[]) t, txtable.check_conversion(t)
WHERE object ~ '^sequence';

-- It is the present rows that count.
SELECT now() AS before \gset
INSERT INTO tickets VALUES (20);
SET txtable.as_of = :'before';
SELECT mend('tickets');
RESET txtable.as_of;
SELECT last_value FROM shared;

-- A rewrite builds even an invalid index again.
CREATE TABLE twice AS SELECT 1 AS k FROM generate_series(1, 2);
CREATE UNIQUE INDEX CONCURRENTLY once ON twice (k);
SELECT findings('twice') LIMIT 1;
ALTER TABLE twice SET ACCESS METHOD txtable;

CREATE MATERIALIZED VIEW summary AS SELECT 1 AS n;
CREATE TEMP TABLE scratch (k int PRIMARY KEY);
SELECT severity FROM txtable.check_conversion('summary');
SELECT severity FROM txtable.check_conversion('scratch');

-- It is for the owner, whom no policy keeps from seeing the last key.
CREATE ROLE regress_converter;
GRANT USAGE ON SCHEMA conversion TO regress_converter;
GRANT SELECT ON tickets TO regress_converter;
ALTER TABLE "Lagging" OWNER TO regress_converter, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
INSERT INTO "Lagging" VALUES (50);
SET ROLE regress_converter;
SELECT * FROM txtable.check_conversion('tickets');
SELECT finding FROM txtable.check_conversion('"Lagging"') WHERE object IS NOT NULL;
RESET ROLE;
ALTER TABLE tickets OWNER TO regress_converter;
SELECT findings('tickets') OFFSET 1;

-- Bad input.
SELECT * FROM txtable.check_conversion('users_pkey');
SELECT * FROM txtable.check_conversion('shared');
SELECT * FROM txtable.check_conversion('pg_class');
SELECT * FROM txtable.check_conversion(0);
SELECT count(*) FROM txtable.check_conversion(NULL);

SET client_min_messages = warning;
DROP SCHEMA conversion CASCADE;
DROP ROLE regress_converter;
