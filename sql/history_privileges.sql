-- History is read under today's privileges and row security.
CREATE SCHEMA history_privileges;
SET search_path = history_privileges, txtable;
CREATE ROLE regress_owner;
CREATE ROLE regress_alice;
CREATE ROLE regress_bob;
GRANT ALL ON SCHEMA history_privileges TO PUBLIC;
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse

SET ROLE regress_owner;
CREATE TABLE t (k int PRIMARY KEY, holder name, secret text) USING txtable;
INSERT INTO t VALUES (1, 'regress_alice', 'a'), (2, 'regress_bob', 'b'), (3, 'regress_alice', 'c');
UPDATE t SET holder = CASE k WHEN 1 THEN 'regress_bob' ELSE 'regress_alice' END, secret = upper(secret);
CREATE VIEW direct AS SELECT k, secret FROM version_as_of(NULL::t, 1);
CREATE VIEW sideways AS SELECT v, k, secret FROM generate_series(1, 2) v, version_as_of(NULL::t, v);
CREATE VIEW invoked WITH (security_invoker) AS
	SELECT v, k, secret FROM generate_series(1, 2) v, version_as_of(NULL::t, v);
GRANT SELECT ON direct, sideways, invoked TO PUBLIC;

-- With no privilege, only the owner's views can be read.
SET ROLE regress_alice;
SELECT count(*) FROM version_as_of(NULL::t, 1);
SELECT count(*) FROM generate_series(1, 1) v, version_between(NULL::t, 0, v);
SELECT timestamp_as_of(NULL::t, now());
SELECT * FROM changes(NULL::t, 0, 1);
SELECT * FROM history('t');
SELECT latest_version('t');
SELECT * FROM tags('t');
SELECT restore('t', 1);
SELECT count(*) FROM invoked;
SELECT (SELECT count(secret) FROM direct), (SELECT count(secret) FROM sideways);

-- A query needs just the columns that it uses, however it gets at them.
SET ROLE regress_owner;
GRANT SELECT (k, holder) ON t TO regress_alice;
SET ROLE regress_alice;
SELECT count(*), sum(k), latest_version('t') FROM version_as_of(NULL::t, 1);
SELECT count(holder) FROM generate_series(1, 2) v (k) JOIN version_as_of(NULL::t, v.k) USING (k);
SELECT secret FROM version_as_of(NULL::t, 1);
SELECT k FROM version_as_of(NULL::t, 1) ORDER BY secret;
SELECT p FROM version_as_of(NULL::t, 1) p;
SELECT j FROM (version_as_of(NULL::t, 1) CROSS JOIN generate_series(1, 1)) j;
SELECT (SELECT (SELECT secret)) FROM generate_series(1, 1) v, version_as_of(NULL::t, v);
SELECT k FROM version_as_of(NULL::t, 1) JOIN (VALUES ('a')) v (secret) USING (secret);
SELECT n FROM version_as_of(NULL::t, 1), length(secret) n;
SELECT count(*) FROM version_as_of(NULL::t, 1) GROUP BY secret;
SELECT k FROM version_as_of(NULL::t, 1) WITH ORDINALITY;
SELECT operation FROM changes(NULL::t, 0, 1);
SELECT create_tag('t', 'mine');
SELECT drop_tag('t', 'mine');
SELECT restore('t', 1);

-- Policies judge the row as it was.  A prepared statement follows the role and the policies.
SET ROLE regress_owner;
GRANT ALL ON t TO PUBLIC;
SET plan_cache_mode = force_generic_plan;
PREPARE past AS SELECT string_agg(secret, ' ' ORDER BY k) FROM version_as_of(NULL::t, $1);
PREPARE every AS SELECT string_agg(secret, ' ' ORDER BY v, k) FROM invoked;
SET ROLE regress_alice;
EXECUTE past(1);
EXECUTE every;
SET ROLE regress_owner;
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON t USING (holder = current_user);
SET ROLE regress_alice;
EXECUTE past(1);
EXECUTE every;
SET ROLE regress_bob;
EXECUTE past(1);
EXECUTE every;
SELECT version_as_of(NULL::t, 2);
SELECT count(*) FROM sideways;
CREATE FUNCTION peek(text) RETURNS bool COST 0.001 LANGUAGE plpgsql
	AS $$ BEGIN RAISE NOTICE 'saw %', $1; RETURN true; END $$;
SELECT k FROM generate_series(1, 1) v, version_as_of(NULL::t, v) WHERE peek(secret);
SELECT restore('t', 1);

-- A row that enters or leaves one's sight is an insert or a delete.
CREATE VIEW log WITH (security_invoker) AS SELECT version, operation, old_row, new_row
FROM changes(NULL::t, 0, 2) ORDER BY version, coalesce((new_row).k, (old_row).k);
GRANT SELECT ON log TO PUBLIC;
SET ROLE regress_alice;
TABLE log;
SET ROLE regress_owner;
CREATE TABLE banned (k int);
INSERT INTO banned VALUES (2), (3);
CREATE POLICY unbanned ON t AS RESTRICTIVE
	USING (NOT EXISTS (SELECT FROM banned WHERE banned.k = t.k AND t IS NOT NULL) AND tableoid = 't'::regclass);
SET ROLE regress_alice;
TABLE log;
SET ROLE regress_owner;
GRANT SELECT ON banned TO PUBLIC;
SET ROLE regress_alice;
TABLE log;
EXECUTE every;
SET txtable.as_of = 'epoch';
TABLE log;
RESET txtable.as_of;
SET row_security = off;
TABLE log;
SELECT * FROM version_as_of(NULL::t, 1);

RESET ROLE;
SET client_min_messages = warning;
DROP SCHEMA history_privileges CASCADE;
DROP ROLE regress_owner, regress_alice, regress_bob;
