-- txtable.apply_ttl() deletes what DELETE would on a heap twin.  t/ttl.pl has the worker.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
CREATE FUNCTION expires_as_heap(name text, ttl interval) RETURNS text LANGUAGE sql AS $$
	SELECT same(format('SELECT txtable.apply_ttl(%L)', name), format('SELECT count(*) FROM %s WHERE seen < now() - %L::interval', name, ttl));
	SELECT run_on('heap', format('DELETE FROM %s WHERE seen < now() - %L::interval', name, ttl));
	SELECT same('TABLE ' || name) || ' left';
$$;

-- Of the table and its indexes.  The counts of a transaction's start are those not yet sent off.
CREATE FUNCTION scans_so_far(t regclass) RETURNS bigint LANGUAGE sql AS $$
	SELECT sum(pg_stat_get_xact_numscans(r)) FROM (SELECT t::oid UNION SELECT indexrelid FROM pg_index WHERE indrelid = t) s (r)
$$;
CREATE FUNCTION applied(t regclass) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	before bigint := scans_so_far(t);
	deleted bigint := txtable.apply_ttl(t);
BEGIN
	RETURN CASE WHEN scans_so_far(t) = before THEN 'read nothing' ELSE 'deleted ' || deleted END;
END $$;
CREATE FUNCTION operations(t regclass, after bigint) RETURNS TABLE (operation text, count bigint) LANGUAGE plpgsql AS $$
BEGIN
	RETURN QUERY EXECUTE format('SELECT operation, count(*) FROM txtable.changes(NULL::%s, $1, txtable.latest_version($2)) GROUP BY 1 ORDER BY 1', t)
		USING after, t;
END $$;
\set ECHO all
\set SHOW_CONTEXT never

-- Each type, on both sides of the cutoff, in zones where the date differs.  NULL never expires.
CREATE DOMAIN twin.moment AS timestamptz;
CREATE FUNCTION at_the_edge(type text, zone text, ttl interval) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	result text;
BEGIN
	PERFORM set_config('TimeZone', zone, true);
	CALL create_both('edge', format('k int PRIMARY KEY, seen %s', type), format('ttl = %L, ttl_column = seen', ttl));
	CALL on_both(format($q$INSERT INTO edge SELECT row_number() OVER (), seen FROM (
		SELECT now() - %L::interval + shift FROM unnest('{-2 days, -1 day, -1 us, 0, 1 us, 1 day}'::interval[]) shift
		UNION ALL VALUES (NULL::timestamptz), ('infinity'), ('-infinity')) s (seen)$q$, ttl));
	result := expires_as_heap('edge', ttl);
	DROP TABLE tx.edge, heap.edge;
	RETURN result;
END $$;
SELECT type, zone, at_the_edge(type, zone, '1 month 2 hours') AS recent, at_the_edge(type, zone, '90 years') AS long_ago
FROM unnest('{timestamptz, moment, timestamp}'::text[]) type, unnest('{Etc/GMT-14, Etc/GMT+11}'::text[]) zone;
SELECT zone, at_the_edge('date', zone, '3 days') AS recent, at_the_edge('date', zone, '90 years') AS long_ago
FROM unnest('{Etc/GMT-14, Etc/GMT+11}'::text[]) zone;

-- Nothing is read unless a row is due, though dead rows and the keys of DELETEs lie in the files.
CREATE TABLE events (seen timestamptz, k int, v int, PRIMARY KEY (seen, k)) USING txtable
	WITH (ttl = '10 days', ttl_column = seen, buckets = 2, auto_maintenance = off);
SELECT applied('events');
INSERT INTO events SELECT now() - g * interval '1 minute' + '30 s', g, 0 FROM generate_series(1, 30000) g;
SELECT txtable.compact('events');
SELECT txtable.latest_version('events') AS loaded, clock_timestamp() AS loaded_at \gset
SELECT txtable.create_stream('events', 's');
BEGIN;
SELECT applied('events') <> 'read nothing' AS undone;
ROLLBACK;
BEGIN;
SAVEPOINT s;
SELECT applied('events') <> 'read nothing' AS undone;
ROLLBACK TO s;
COMMIT;
DELETE FROM events WHERE k BETWEEN 13001 AND 15000;
SELECT applied('events');
SELECT applied('events');
INSERT INTO events VALUES (now(), 0, 0);
SELECT applied('events');
SET txtable.tail_limit = 0;
INSERT INTO events SELECT seen, k, 1 FROM events WHERE k <= 100;
RESET txtable.tail_limit;
INSERT INTO events SELECT seen, k, 2 FROM events WHERE k <= 10;
SELECT txtable.cluster('events');
SELECT applied('events');
-- An old row is noticed wherever it arrives.
INSERT INTO events VALUES ('2000-01-01', 1, 0);
SELECT applied('events');
INSERT INTO events VALUES ('2000-01-01', 2, 0);
SELECT txtable.flush('events');
SELECT applied('events');
BEGIN;
INSERT INTO events VALUES ('2000-01-01', 3, 0);
SELECT applied('events');
COMMIT;

-- History has the rows, and says how they went, whatever maintenance has done.
SELECT count(*) FROM txtable.version_as_of(NULL::events, :loaded);
SELECT * FROM operations('events', :loaded);
SELECT txtable.compact('events'), applied('events');
SELECT operation, count(*) FROM txtable.timestamp_changes(NULL::events, :'loaded_at', now()) GROUP BY 1 ORDER BY 1;
SELECT operation, count(old_row) AS old, count(new_row) AS new FROM txtable.read_stream(NULL::events, 's') GROUP BY 1 ORDER BY 1;
VACUUM FULL events;
ALTER TABLE events SET (buckets = 3), ALTER v TYPE bigint;
SELECT * FROM operations('events', :loaded);
ALTER TABLE events SET (ttl = '1 microsecond');
SELECT applied('events');
DROP TABLE events;

-- A column that is newer than the files, another column, and a table with no key.
CREATE TABLE plain (v int, born date DEFAULT '2000-01-01') USING txtable WITH (auto_maintenance = off);
INSERT INTO plain (v) SELECT generate_series(1, 10);
SELECT txtable.compact('plain');
SELECT txtable.apply_ttl('plain');
ALTER TABLE plain ADD seen date DEFAULT '3000-01-01', SET (ttl = '1 day', ttl_column = seen);
SELECT applied('plain');
UPDATE plain SET seen = born WHERE v <= 3;
SELECT applied('plain');
ALTER TABLE plain SET (ttl_column = born);
SELECT applied('plain');
DROP TABLE plain;

-- The mark survives the merging of sums at commit.  A key that comes back was only updated.
CREATE TABLE sums (k int PRIMARY KEY, n int, seen date) USING txtable WITH (merge_engine = aggregation,
	aggregates = 'n=sum, seen=max', ttl = '1 day', ttl_column = seen, auto_maintenance = off);
INSERT INTO sums SELECT g, 1, '2000-01-01' FROM generate_series(1, 5) g;
BEGIN;
INSERT INTO sums VALUES (1, 1, '3000-01-01');
DELETE FROM sums WHERE k = 2;
SELECT applied('sums');
INSERT INTO sums VALUES (3, 7, '3000-01-01');
COMMIT;
SELECT operation, (old_row).k, new_row IS NULL AS gone, (new_row).n FROM txtable.changes(NULL::sums, 1, 2) ORDER BY (old_row).k;
DROP TABLE sums;

-- Foreign keys and triggers act.  What they delete has not expired, even in the same table.
CREATE ROLE regress_ttl_owner;
CREATE ROLE regress_ttl_other;
CREATE SCHEMA app AUTHORIZATION regress_ttl_owner;
GRANT USAGE ON SCHEMA app TO PUBLIC;
SET search_path = app, twin, tx;
SET ROLE regress_ttl_owner;
CREATE TABLE orders (k int PRIMARY KEY, seen date, parent int REFERENCES orders ON DELETE CASCADE) USING txtable
	WITH (ttl = '1 day', ttl_column = seen, auto_maintenance = off);
CREATE TABLE lines (k int PRIMARY KEY REFERENCES orders ON DELETE CASCADE) USING txtable;
CREATE TABLE holds (k int REFERENCES orders DEFERRABLE INITIALLY DEFERRED) USING heap;
CREATE TABLE audit (what text) USING heap;
CREATE FUNCTION vet() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	DELETE FROM orders WHERE k = OLD.k + 100;
	RETURN CASE WHEN OLD.k <> 2 THEN OLD END;
END $$;
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	INSERT INTO audit SELECT current_user || ' deleted ' || k FROM gone;
	RETURN NULL;
END $$;
CREATE TRIGGER vet BEFORE DELETE ON orders FOR EACH ROW EXECUTE FUNCTION vet();
CREATE TRIGGER note AFTER DELETE ON orders REFERENCING OLD TABLE AS gone EXECUTE FUNCTION note();
INSERT INTO orders VALUES (1, '2000-01-01', NULL), (2, '2000-01-01', NULL), (3, '2000-01-01', NULL), (11, NULL, 1), (103, NULL, NULL);
INSERT INTO lines VALUES (1), (2);
INSERT INTO holds VALUES (3);
-- Rules and policies do not apply.
CREATE RULE keep AS ON DELETE TO orders WHERE OLD.seen IS NOT NULL DO INSTEAD NOTHING;
CREATE POLICY timeless ON orders USING (seen IS NULL);
ALTER TABLE orders ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
GRANT ALL ON orders TO regress_ttl_other;
-- For the owner a constraint is deferred as ever; for another role that would run the owner's code.
BEGIN;
SELECT txtable.apply_ttl('orders');
COMMIT;
RESET ROLE;
CREATE TEMP TABLE audit (what text);
BEGIN;
SELECT txtable.apply_ttl('orders');
ROLLBACK;
DELETE FROM holds;
SELECT txtable.apply_ttl('orders');
SELECT current_user = session_user AS back, current_setting('search_path');
DROP TABLE pg_temp.audit;
SELECT * FROM audit ORDER BY 1;
SELECT operation, (old_row).k FROM txtable.changes(NULL::orders, 1, txtable.latest_version('orders')) ORDER BY 2;
SELECT * FROM operations('lines', 1);

-- Who may, and when.
SET ROLE regress_ttl_other;
SELECT txtable.apply_ttl('orders');
SET ROLE regress_ttl_owner;
REVOKE DELETE ON orders FROM regress_ttl_owner;
RESET ROLE;
SELECT txtable.apply_ttl('orders');
SELECT txtable.apply_ttl('audit');
SELECT txtable.apply_ttl(0);
CREATE MATERIALIZED VIEW recent USING txtable WITH (ttl = '1 day', ttl_column = seen) AS SELECT now() AS seen;
SET txtable.as_of = 'now';
SELECT txtable.apply_ttl('orders');
RESET txtable.as_of;
CREATE TEMP TABLE scratch USING txtable WITH (ttl = '1 day', ttl_column = seen) AS SELECT date '2000-01-01' AS seen;
BEGIN READ ONLY;
SELECT txtable.apply_ttl('scratch');
SELECT txtable.apply_ttl('orders');
ROLLBACK;

-- A parent's ttl holds for the partitions that it has, and for later ones.
CREATE TABLE parts (k int PRIMARY KEY, seen date) PARTITION BY RANGE (k) WITH (merge_engine = last_row, auto_maintenance = off);
CREATE TABLE part_1 (seen date, k int NOT NULL) USING txtable WITH (auto_maintenance = off);
ALTER TABLE parts ATTACH PARTITION part_1 FOR VALUES FROM (0) TO (10);
ALTER TABLE parts SET (ttl = '1 day', ttl_column = seen);
CREATE TABLE part_2 PARTITION OF parts FOR VALUES FROM (10) TO (20) USING txtable;
CREATE TABLE part_3 PARTITION OF parts FOR VALUES FROM (20) TO (30) USING txtable;
ALTER TABLE part_3 RESET (ttl, ttl_column);
INSERT INTO parts SELECT g, CASE WHEN g % 2 = 0 THEN date '2000-01-01' END FROM generate_series(0, 29) g;
ALTER TABLE parts OWNER TO regress_ttl_other;
SET ROLE regress_ttl_other;
SELECT txtable.apply_ttl('parts');
ALTER TABLE parts RESET (ttl, ttl_column);
RESET ROLE;
SELECT tableoid::regclass, count(*), count(seen) AS old FROM parts GROUP BY 1 ORDER BY 1;
CREATE VIEW ttls AS SELECT relname, o FROM pg_class, unnest(reloptions) o WHERE relname LIKE 'part%' AND o LIKE 'ttl=%' ORDER BY 1;
ALTER TABLE parts SET (ttl = '2 days', retention = '1 hour');
ALTER TABLE ONLY parts SET (ttl = '3 days');
TABLE ttls;
ALTER TABLE parts RESET (ttl, ttl_column);
TABLE ttls;

SET client_min_messages = warning;
DROP SCHEMA app CASCADE;
DROP ROLE regress_ttl_owner, regress_ttl_other;
CALL drop_twins();
