-- Code that a table's definition brings along never runs as a role that merely commits or reads.
SET client_min_messages = warning;
CREATE ROLE regress_tx_owner;
CREATE ROLE regress_tx_other;
CREATE SCHEMA app AUTHORIZATION regress_tx_owner;
GRANT USAGE ON SCHEMA app TO PUBLIC;

-- Sequences count the calls, since they outlive errors and may be used while a commit runs.
CREATE SEQUENCE app.confined MINVALUE 0;
CREATE SEQUENCE app.unconfined MINVALUE 0;
GRANT ALL ON ALL SEQUENCES IN SCHEMA app TO PUBLIC;
CREATE FUNCTION app.is_restricted() RETURNS bool LANGUAGE plpgsql AS $$
BEGIN
	UNLISTEN nothing;
	RETURN false;
EXCEPTION WHEN insufficient_privilege THEN
	RETURN true;
END $$;
CREATE FUNCTION app.note() RETURNS bool LANGUAGE sql AS $$
	SELECT nextval(CASE WHEN current_user = 'regress_tx_owner' AND app.is_restricted()
		AND current_setting('search_path') = 'pg_catalog, pg_temp'
		THEN 'app.confined' ELSE 'app.unconfined' END::regclass) >= 0 $$;
CREATE FUNCTION app.calls() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	result text := CASE WHEN (SELECT last_value FROM app.unconfined) > 0 THEN 'UNCONFINED'
		WHEN (SELECT last_value FROM app.confined) > 0 THEN 'confined' ELSE 'none' END;
BEGIN
	PERFORM setval('app.confined', 0), setval('app.unconfined', 0);
	RETURN result;
END $$;
SELECT app.calls();

-- The check is noted only for sums: core itself checks the proposed value 1, as the inserter.
SET ROLE regress_tx_owner;
CREATE DOMAIN app.total AS int CHECK (VALUE = 1 OR app.note());
CREATE TABLE app.counts (k int PRIMARY KEY, n app.total) USING txtable
	WITH (merge_engine = aggregation, aggregates = 'n=sum', auto_maintenance = off);
GRANT ALL ON app.counts TO PUBLIC;
INSERT INTO app.counts VALUES (1, 1);
CREATE FUNCTION app.bump() RETURNS int LANGUAGE plpgsql
	AS $$BEGIN INSERT INTO app.counts VALUES (1, 1); RETURN 1; END$$;
CREATE FUNCTION app.bump_as_owner() RETURNS int LANGUAGE sql SECURITY DEFINER
	SET search_path = app AS 'SELECT bump()';
CREATE MATERIALIZED VIEW app.bumper AS SELECT app.bump() WITH NO DATA;
CREATE FUNCTION app.bump_for(int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT app.bump()';
CREATE TABLE app.bait WITH (autovacuum_enabled = off) AS SELECT 1 AS a;
CREATE STATISTICS app.bait_statistics ON (app.bump_for(a)) FROM app.bait;
RESET ROLE;

-- A superuser's REFRESH and ANALYZE commit after core has left the owner's context.
REFRESH MATERIALIZED VIEW app.bumper;
SELECT app.calls();
ANALYZE app.bait;
SELECT app.calls();

-- A SECURITY DEFINER function's write is folded by the caller's read, and by the caller's commit.
SET ROLE regress_tx_other;
BEGIN;
SELECT app.bump_as_owner(), app.calls();
SELECT n FROM app.counts;
SELECT app.calls();
COMMIT;
SELECT app.calls(), current_user, current_setting('search_path');
RESET ROLE;
BEGIN;
SELECT app.bump(), app.calls();
PREPARE TRANSACTION 'owner_context';
SELECT app.calls();
COMMIT PREPARED 'owner_context';

-- It is the owner of the moment.
ALTER TABLE app.counts OWNER TO regress_tx_other;
SELECT app.bump();
SELECT app.calls() AS not_as_the_former_owner;
ALTER TABLE app.counts OWNER TO regress_tx_owner;
SELECT app.bump(), app.calls();

-- The writer's search_path does not choose the operators in a function that the server inlines.
CREATE SCHEMA writer;
CREATE FUNCTION writer.at_most(int, int) RETURNS bool LANGUAGE plpgsql
	AS $$BEGIN RAISE WARNING 'as the owner: %', current_user = 'regress_tx_owner'; RETURN true; END$$;
CREATE OPERATOR writer.<= (FUNCTION = writer.at_most, LEFTARG = int, RIGHTARG = int);
CREATE FUNCTION app.is_small(n int) RETURNS bool LANGUAGE sql AS 'SELECT n <= 5';
CREATE DOMAIN app.small AS int CHECK (app.is_small(VALUE));
CREATE DOMAIN app.smaller AS app.small NOT NULL;
CREATE TABLE app.inlined (k int PRIMARY KEY, n app.smaller) USING txtable
	WITH (merge_engine = aggregation, aggregates = 'n=sum');
ALTER TABLE app.inlined OWNER TO regress_tx_owner;
SET search_path = writer, pg_catalog;
INSERT INTO app.inlined VALUES (1, 1), (1, 1);
RESET search_path;

-- The checks are those of the moment, in the server's order.
ALTER DOMAIN app.smaller ADD CONSTRAINT b CHECK (VALUE < 4);
INSERT INTO app.inlined VALUES (1, 2);
ALTER DOMAIN app.smaller ADD CONSTRAINT a CHECK (VALUE <> 4);
INSERT INTO app.inlined VALUES (1, 2);
ALTER DOMAIN app.smaller DROP CONSTRAINT a;
ALTER DOMAIN app.smaller DROP CONSTRAINT b;
INSERT INTO app.inlined VALUES (1, 2);
INSERT INTO app.inlined VALUES (1, 2);
TABLE app.inlined;

-- A check runs in the middle of a merge.  It may read other txtable tables, and do no more.
CREATE TABLE app.limits (k int PRIMARY KEY, most int) USING txtable;
INSERT INTO app.limits VALUES (1, 3);
CREATE FUNCTION app.allows(n int) RETURNS bool LANGUAGE plpgsql AS $$
BEGIN
	IF n > 1 THEN EXECUTE current_setting('regress.statement'); END IF;
	RETURN n <= (SELECT most FROM app.limits WHERE k = 1);
END $$;
CREATE DOMAIN app.limited AS int CHECK (app.allows(VALUE));
CREATE TABLE app.usage (k int PRIMARY KEY, n app.limited) USING txtable
	WITH (merge_engine = aggregation, aggregates = 'n=sum');
INSERT INTO app.usage VALUES (1, 1);
\set SHOW_CONTEXT never
SET regress.statement = 'INSERT INTO app.limits VALUES (2, 0)';
INSERT INTO app.usage VALUES (1, 1);
SET regress.statement = 'SELECT FROM app.limits FOR UPDATE';
INSERT INTO app.usage VALUES (1, 1);
SET regress.statement = 'SELECT txtable.flush(''app.usage'')';
INSERT INTO app.usage VALUES (1, 1);
SET regress.statement = 'SELECT';
INSERT INTO app.usage VALUES (1, 1);
BEGIN ISOLATION LEVEL SERIALIZABLE;
INSERT INTO app.usage VALUES (1, 1);
SET LOCAL regress.statement = 'INSERT INTO app.limits VALUES (2, 0)';
COMMIT;
BEGIN ISOLATION LEVEL SERIALIZABLE;
INSERT INTO app.usage VALUES (1, 1);
COMMIT;
INSERT INTO app.usage VALUES (1, 1);
SELECT n, (SELECT count(*) FROM app.limits) AS limits FROM app.usage;

-- A type whose default order and hash are functions that an ordinary role can replace.
CREATE TYPE app.id;
CREATE FUNCTION app.id_in(cstring) RETURNS app.id LANGUAGE internal IMMUTABLE STRICT AS 'int4in';
CREATE FUNCTION app.id_out(app.id) RETURNS cstring LANGUAGE internal IMMUTABLE STRICT AS 'int4out';
CREATE TYPE app.id (INPUT = app.id_in, OUTPUT = app.id_out, LIKE = int4);
CREATE CAST (app.id AS int) WITHOUT FUNCTION;
CREATE FUNCTION app.id_eq(app.id, app.id) RETURNS bool LANGUAGE internal IMMUTABLE STRICT AS 'int4eq';
CREATE FUNCTION app.id_lt(app.id, app.id) RETURNS bool LANGUAGE internal IMMUTABLE STRICT AS 'int4lt';
CREATE FUNCTION app.id_hash(app.id) RETURNS int LANGUAGE internal IMMUTABLE STRICT AS 'hashint4';
CREATE OPERATOR app.= (FUNCTION = app.id_eq, LEFTARG = app.id, RIGHTARG = app.id);
CREATE OPERATOR app.< (FUNCTION = app.id_lt, LEFTARG = app.id, RIGHTARG = app.id);
CREATE FUNCTION app.id_cmp(app.id, app.id) RETURNS int LANGUAGE plpgsql IMMUTABLE STRICT
	AS 'BEGIN RETURN btint4cmp($1::int, $2::int) * app.note()::int; END';
CREATE FUNCTION app.id_hash(app.id, bigint) RETURNS bigint LANGUAGE plpgsql IMMUTABLE STRICT
	AS 'BEGIN RETURN hashint4extended($1::int, $2) * app.note()::int; END';
CREATE OPERATOR CLASS app.id_ops DEFAULT FOR TYPE app.id USING btree AS
	OPERATOR 1 app.<, OPERATOR 3 app.=, FUNCTION 1 app.id_cmp(app.id, app.id);
CREATE OPERATOR CLASS app.id_ops DEFAULT FOR TYPE app.id USING hash AS
	OPERATOR 1 app.=, FUNCTION 1 app.id_hash(app.id), FUNCTION 2 app.id_hash(app.id, bigint);
CREATE DOMAIN app.named_id AS app.id;
CREATE TYPE app.pair AS (a int, b app.named_id);
CREATE TYPE app.span AS RANGE (subtype = app.id);

-- As a key, a version, a maximum and an indexed column; alone and inside other types.  The rows are
-- made beforehand, since a range's own input compares its bounds.
CREATE FUNCTION app.exercise(type text, spelling text) RETURNS TABLE (role text, calls text)
LANGUAGE plpgsql AS $$
DECLARE
	definition text;
BEGIN
	EXECUTE format('CREATE TABLE app.source AS SELECT g %% 4 AS n, format(%L, g %% 3)::%s AS v
		FROM generate_series(1, 12) g', spelling, type);
	FOR role, definition IN VALUES
		('key', '(n int, v %s PRIMARY KEY) USING txtable'),
		('version', '(n int PRIMARY KEY, v %s) USING txtable WITH (merge_engine = versioned, version_column = v)'),
		('max', '(n int PRIMARY KEY, v %s) USING txtable WITH (merge_engine = aggregation, aggregates = ''v=max'')')
	LOOP
		EXECUTE 'CREATE TABLE app.t ' || format(definition, type);
		ALTER TABLE app.t OWNER TO regress_tx_owner;
		PERFORM app.calls();
		INSERT INTO app.t TABLE app.source;
		PERFORM count(v) FROM app.t;
		calls := app.calls();
		RETURN NEXT;
		DROP TABLE app.t;
	END LOOP;
	DROP TABLE app.source;
END $$;
SELECT type, string_agg(role || ' ' || calls, ', ') AS calls
FROM (VALUES ('app.id', '%s'), ('app.id[]', '{%s}'), ('app.pair', '(0,%s)'), ('app.span', '[%s,9]'),
	('app.span_multirange', '{[%s,9]}')) AS types (type, spelling), app.exercise(type, spelling)
GROUP BY type ORDER BY type COLLATE "C";

-- A built-in type can be given such an order too.
CREATE FUNCTION app.point_cmp(point, point) RETURNS int LANGUAGE plpgsql IMMUTABLE STRICT
	AS 'BEGIN RETURN btfloat8cmp($1[0], $2[0]) * app.note()::int; END';
CREATE OPERATOR CLASS app.point_ops DEFAULT FOR TYPE point USING btree AS
	OPERATOR 1 <<, OPERATOR 3 ~=, FUNCTION 1 app.point_cmp(point, point);
CREATE TABLE app.places (k int PRIMARY KEY, one point, many point[]) USING txtable
	WITH (merge_engine = aggregation, aggregates = 'one=max, many=max',
		auto_maintenance = off, autovacuum_enabled = off);
ALTER TABLE app.places OWNER TO regress_tx_owner;
INSERT INTO app.places SELECT 1, point(g, 0), ARRAY[point(g, 0)] FROM generate_series(1, 2) g;
TABLE app.places;
SELECT app.calls();

-- A commit that writes files sorts the keys, and hashes indexed columns.
CREATE TABLE app.keyed (k app.id PRIMARY KEY) USING txtable WITH (buckets = 1, auto_maintenance = off, autovacuum_enabled = off);
CREATE TABLE app.indexed (k int PRIMARY KEY, v app.id) USING txtable WITH (auto_maintenance = off, autovacuum_enabled = off);
SET txtable.tail_limit = 0;
CREATE INDEX ON app.indexed USING hash (v);
ALTER TABLE app.keyed OWNER TO regress_tx_owner;
ALTER TABLE app.indexed OWNER TO regress_tx_owner;
BEGIN;
INSERT INTO app.keyed VALUES ('2'), ('1'), ('3');
SELECT app.calls();
COMMIT;
SELECT app.calls();
INSERT INTO app.indexed VALUES (1, '1');
SELECT app.calls();

-- An index's expression is simplified as the owner too, with no name from the writer's path.
CREATE FUNCTION app.who() RETURNS text LANGUAGE plpgsql IMMUTABLE
	AS $$BEGIN RAISE NOTICE 'called by %', current_user; RETURN ''; END$$;
CREATE FUNCTION app.fold(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT lower($1)';
CREATE FUNCTION writer.lower(text) RETURNS text LANGUAGE sql IMMUTABLE RETURN 'other';
CREATE TABLE app.folded (k int PRIMARY KEY, s text) USING txtable WITH (auto_maintenance = off, autovacuum_enabled = off);
ALTER TABLE app.folded OWNER TO regress_tx_owner;
CREATE INDEX by_fold ON app.folded (app.fold(s));
\c
SET search_path = writer, pg_catalog;
INSERT INTO app.folded VALUES (1, 'A');
RESET search_path;
SET client_min_messages = warning;
CREATE INDEX ON app.folded ((s || app.who()));
\c
SELECT * FROM txtable.verify('app.folded');
SET client_min_messages = warning;

DROP SCHEMA app, writer CASCADE;
DROP ROLE regress_tx_owner, regress_tx_other;
