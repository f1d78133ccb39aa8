-- txtable.as_of revives no revoked access, and a cursor keeps the value that it was opened under.
CREATE SCHEMA history_setting;
SET search_path = history_setting, txtable;
CREATE ROLE regress_former_member;
GRANT USAGE ON SCHEMA history_setting TO PUBLIC;
ALTER DEFAULT PRIVILEGES IN SCHEMA history_setting GRANT ALL ON TABLES TO PUBLIC;
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse

CREATE TABLE members (who name PRIMARY KEY) PARTITION BY LIST (who);
CREATE TABLE all_members PARTITION OF members DEFAULT USING txtable;
CREATE TABLE guests (who name) USING heap;
CREATE TABLE papers (k int PRIMARY KEY, body text) USING txtable;
CREATE TABLE secrets (body text) USING heap;
INSERT INTO members VALUES ('regress_former_member');
INSERT INTO guests TABLE members;
INSERT INTO papers VALUES (1, 'old');
SELECT clock_timestamp() AS then \gset
DELETE FROM members;
UPDATE papers SET body = 'new';
INSERT INTO secrets VALUES ('secret');

CREATE VIEW member_list AS TABLE members;
CREATE FUNCTION member_set() RETURNS SETOF name STABLE LANGUAGE sql AS 'TABLE members';
CREATE FUNCTION is_member() RETURNS bool STABLE LANGUAGE plpgsql
	AS $$ BEGIN RETURN current_user IN (TABLE members); END $$;
CREATE FUNCTION is_guest() RETURNS bool STABLE LANGUAGE plpgsql
	AS $$ BEGIN RETURN current_user IN (TABLE guests); END $$;
CREATE FUNCTION reveal() RETURNS text SECURITY DEFINER LANGUAGE sql
	AS 'SELECT body FROM secrets WHERE EXISTS (TABLE members)';
CREATE VIEW barred WITH (security_barrier) AS SELECT * FROM secrets WHERE current_user IN (TABLE members);
CREATE VIEW joined WITH (security_barrier) AS SELECT body FROM secrets, members WHERE who = current_user;
CREATE VIEW asking WITH (security_barrier) AS SELECT * FROM secrets WHERE is_member();
CREATE VIEW myself WITH (security_barrier) AS SELECT * FROM members WHERE who = current_user;
ALTER TABLE secrets ENABLE ROW LEVEL SECURITY;
ALTER TABLE papers ENABLE ROW LEVEL SECURITY;
CREATE POLICY p ON secrets USING (false);
CREATE POLICY reading ON papers FOR SELECT USING (is_guest() AND current_user IN (TABLE guests));
CREATE POLICY writing ON papers FOR UPDATE USING (EXISTS (TABLE papers));

CREATE FUNCTION attempt(policy text, query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	result text;
BEGIN
	EXECUTE format('ALTER POLICY p ON secrets USING (%s)', policy);
	SET ROLE regress_former_member;
	EXECUTE query INTO result;
	RESET ROLE;
	RETURN result;
EXCEPTION WHEN feature_not_supported THEN
	RETURN 'refused';
END $$;

-- However a policy gets at the table, and whenever the setting is made.
SELECT attempt('current_user IN (TABLE members)',
	format($$SELECT (TABLE secrets) WHERE set_config('txtable.as_of', %L, true) <> ''$$, :'then'));
SET txtable.enable_custom_scan = off;
SELECT attempt('current_user IN (TABLE members)',
	format($$SELECT (TABLE secrets) WHERE set_config('txtable.as_of', %L, true) <> ''$$, :'then'));
RESET txtable.enable_custom_scan;
SET txtable.as_of = :'then';
SELECT policy, attempt(policy, 'TABLE secrets')
FROM unnest(ARRAY['current_user IN (TABLE members)', 'current_user IN (TABLE member_list)',
	'current_user IN (SELECT * FROM member_set())', 'is_member()']) policy;
SELECT attempt('is_member()', $$WITH w AS (INSERT INTO secrets VALUES ('forged')) SELECT 'written'$$);
SELECT view, attempt('false', 'TABLE ' || view) FROM unnest('{barred,joined,asking,myself}'::text[]) view;

-- Policies that read no txtable table stand in nobody's way.
SET ROLE regress_former_member;
SELECT * FROM papers, members;
SELECT reveal();
RESET ROLE;
SELECT reveal();
RESET txtable.as_of;

BEGIN;
DECLARE present CURSOR FOR SELECT body FROM papers;
SET txtable.as_of = :'then';
DECLARE past CURSOR FOR SELECT body FROM papers;
DECLARE held CURSOR WITH HOLD FOR SELECT body FROM papers;
FETCH present;
SELECT body FROM papers;
SET txtable.as_of = 'infinity';
FETCH past;
SHOW txtable.as_of;
RESET txtable.as_of;
COMMIT;
FETCH held;
CLOSE held;

SET client_min_messages = warning;
DROP SCHEMA history_setting CASCADE;
DROP ROLE regress_former_member;
