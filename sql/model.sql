-- Seeded random writes, savepoints and maintenance, against a heap twin that uses ON CONFLICT.
-- Reads are compared as the run goes, and then every version with what the twin held at the time.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\i :srcdir/sql/include/engines.sql
CREATE TABLE heap.states (version bigint, k int, a int, b text, c numeric);
CREATE TABLE heap.written (version bigint, k int, applied bool);
CREATE TABLE tally (what text);

CREATE FUNCTION tallied(what text, ours text, twins text) RETURNS void LANGUAGE sql AS $$
	CALL on_both(ours, twins);
	INSERT INTO tally VALUES (what);
$$;

CREATE FUNCTION random_filter(keys int) RETURNS text LANGUAGE sql AS $$
	SELECT format(one_of('true', 'k = %1$s', 'k = %1$s', 'k IN (%1$s, %1$s + 3, 7)', 'k BETWEEN %1$s AND %1$s + 40',
		'a = %2$s', 'a > %2$s AND k < %1$s', 'b = ''b%2$s''', 'b IS NULL', 'c < %2$s', 'k %% 9 = %2$s'),
		pick(keys), pick(9))
$$;

CREATE FUNCTION check_read(keys int, ours text, twins text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	query text := one_of('SELECT k, a, b, c FROM %s WHERE %s', 'SELECT b FROM %s WHERE %s',
		'SELECT count(*), sum(a), min(b), max(k) FROM %s WHERE %s',
		'SELECT k, c FROM %s WHERE %s ORDER BY k DESC LIMIT 9');
	filter text := random_filter(keys);
BEGIN
	PERFORM set_config('txtable.enable_custom_scan', one_of('on', 'on', 'off'), true);
	PERFORM tallied('read', format(query, ours, filter), format(query, twins, filter));
END $$;

CREATE FUNCTION random_write(keys int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	named text := one_of('a, b, c', 'a, b, c', 'a', 'b', 'a, c');
	source text := format($s$SELECT k, %s FROM (SELECT g AS k, nullif((g + %2$s) %% 10, 9) AS a,
		'b' || nullif((g * %2$s) %% 9, 8) AS b, (g + %2$s) %% 40 / 4.0 AS c
		FROM generate_series(%3$s, %3$s + %4$s, %5$s) g) s$s$,
		named, pick(100), pick(keys), one_of('0', '5', '50', (keys / 2)::text), 1 + pick(3));
	upsert text := format('INSERT INTO t AS o (k, %s) %s', named, source);
	copying text := ' ON CONFLICT (k) DO UPDATE SET ' || regexp_replace(named, '\w', '\& = EXCLUDED.\&', 'g');
	statement text := one_of(upsert, upsert, upsert, upsert || copying, upsert || ' ON CONFLICT DO NOTHING',
		upsert || ' ON CONFLICT (k) DO UPDATE SET a = (o.a + 1) % 9',
		'UPDATE t SET a = (a + 1) % 9, c = a WHERE ' || random_filter(keys),
		'UPDATE t SET b = ''b'' || a WHERE ' || random_filter(keys),
		format('UPDATE t SET k = %1$s WHERE k = %2$s AND NOT EXISTS (SELECT FROM t WHERE k = %1$s)', pick(keys), pick(keys)),
		'DELETE FROM t WHERE k % 4 <> 0 AND ' || random_filter(keys),
		format('DELETE FROM t WHERE k = %s', pick(keys)),
		format('MERGE INTO t o USING (%s) s ON s.k = o.k WHEN MATCHED AND o.a < 3 THEN DELETE
			WHEN MATCHED THEN UPDATE SET b = NULL WHEN NOT MATCHED THEN INSERT (k) VALUES (s.k)', source));
BEGIN
	CALL on_both(statement, CASE statement
		WHEN upsert THEN spell_engine(current_setting('model.rules')::jsonb, 'k', 'k, ' || named, source) END);
END $$;

CREATE FUNCTION random_steps(keys int, depth int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	FOR i IN 0 .. pick(4) LOOP
		IF depth < 2 AND pick(4) = 0 THEN
			BEGIN
				PERFORM random_steps(keys, depth + 1);
				PERFORM 1 / pick(2);
			EXCEPTION WHEN division_by_zero THEN
			END;
		ELSE
			PERFORM random_write(keys);
		END IF;
		PERFORM check_read(keys, 't', 't');
	END LOOP;
END $$;

-- The twin's rows carry the transaction that last wrote them, and the last that the engine heeded.
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	NEW.writer := pg_current_xact_id();
	IF NEW.ignored IS NOT TRUE THEN NEW.applier := NEW.writer; END IF;
	NEW.ignored := NULL;
	RETURN NEW;
END $$;

CREATE FUNCTION check_history(keys int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	versions bigint[] := ARRAY(SELECT version FROM txtable.history('t'));
	state text := '(SELECT k, a, b, c FROM states WHERE version = %s)';
	later bigint;
BEGIN
	FOR i IN 1 .. cardinality(versions) LOOP
		PERFORM tallied('version', format('SELECT * FROM txtable.version_as_of(NULL::t, %s)', versions[i]),
			format(state, versions[i]));
		PERFORM check_read(keys, format('txtable.timestamp_as_of(NULL::t, %L)', committed_at),
			format(state || ' s', version)) FROM txtable.history('t') WHERE version = versions[i];
		later := versions[least(i + pick(6), cardinality(versions))];
		PERFORM check_read(keys, format('txtable.version_between(NULL::t, %s, %s)', versions[i], later),
			format('(SELECT * FROM ' || state || ' s WHERE k IN
				(SELECT k FROM written WHERE version > %s AND version <= %1$s)) s', later, versions[i]));
	END LOOP;
	PERFORM tallied('changes',
		format('SELECT version, operation, old_row::text, new_row::text FROM txtable.changes(NULL::t, %s, %s)',
			versions[1], versions[cardinality(versions)]),
		format($q$SELECT version, CASE WHEN o.k IS NULL THEN 'insert' WHEN n.k IS NULL THEN 'delete' ELSE 'update' END,
				o.row, n.row
			FROM (SELECT next AS version, k, (k, a, b, c)::text AS row
				FROM states JOIN unnest(%1$L::bigint[], %2$L::bigint[]) v (version, next) USING (version)) o
			FULL JOIN (SELECT version, k, (k, a, b, c)::text AS row FROM states WHERE version = ANY (%2$L)) n USING (version, k)
			LEFT JOIN written w USING (version, k) WHERE n.k IS NULL OR w.applied$q$,
			versions[:cardinality(versions) - 1], versions[2:]));
END $$;

CREATE PROCEDURE run(seed float8, keys int, transactions int, options text, indexed bool DEFAULT false,
	reshaped bool DEFAULT false) LANGUAGE plpgsql AS $$
DECLARE
	me xid8;
	latest bigint;
BEGIN
	PERFORM setseed(seed);
	TRUNCATE heap.states, heap.written;
	EXECUTE format('CREATE TABLE t (k int PRIMARY KEY, a int, b text DEFAULT ''b1'', c numeric) USING txtable WITH (%s)', options);
	CREATE TABLE heap.t (LIKE t INCLUDING ALL, writer xid8, applier xid8, ignored bool) USING heap;
	CREATE TRIGGER stamp BEFORE INSERT OR UPDATE ON heap.t FOR EACH ROW EXECUTE FUNCTION stamp();
	IF indexed THEN
		CREATE INDEX ON t (a);
		CREATE INDEX ON t (b, c DESC) INCLUDE (a);
		CREATE UNIQUE INDEX ON t (c, k);
		PERFORM set_config('enable_seqscan', 'off', false);
	END IF;
	COMMIT;
	FOR i IN 1 .. transactions LOOP
		PERFORM set_config('txtable.tail_limit', one_of('0', '1MB', '1MB'), true),
			set_config('txtable.write_buffer', one_of('256kB', '64MB'), true);
		me := pg_current_xact_id();
		PERFORM random_steps(keys, 0);
		IF reshaped AND pick(3) = 0 THEN
			EXECUTE 'ALTER TABLE t ' || one_of(format('SET (buckets = %s)', 1 + pick(5)), 'ALTER k TYPE bigint', 'ALTER a TYPE bigint');
			PERFORM random_steps(keys, 1) WHERE pick(2) = 0;
		END IF;
		IF pick(8) = 0 THEN ROLLBACK; ELSE COMMIT; END IF;

		latest := txtable.latest_version('t');
		IF NOT EXISTS (SELECT FROM heap.states WHERE version = latest) THEN
			INSERT INTO heap.states SELECT latest, k, a, b, c FROM heap.t;
			INSERT INTO heap.written SELECT latest, k, applier = me FROM heap.t WHERE writer = me;
		END IF;
		IF pick(3) = 0 THEN
			EXECUTE format('SELECT txtable.%s(''t'')', one_of('flush', 'cluster', 'compact', 'expire'));
		END IF;
		PERFORM check_read(keys, 't', 't');
		COMMIT;
	END LOOP;
	PERFORM check_history(keys);
	PERFORM txtable.compact('t'), txtable.expire('t');
	PERFORM tallied('read', 'TABLE t', 'SELECT k, a, b, c FROM t');
	ASSERT NOT EXISTS (SELECT FROM txtable.verify('t'));
	ASSERT pg_relation_size('t_pkey') = current_setting('block_size')::int;
	DROP TABLE t, heap.t;
END $$;
\set ECHO all

SET model.rules = '{}';
CALL run(0.1, 20, 60, 'buckets = 1, auto_maintenance = off');
CALL run(0.2, 300, 50, 'buckets = 4');
CALL run(0.3, 6000, 12, 'buckets = 2, auto_maintenance = off');
CALL run(0.4, 300, 30, 'buckets = 2', indexed => true);
CALL run(0.5, 300, 24, 'buckets = 2', indexed => true, reshaped => true);
SELECT what, count(*) >= CASE what WHEN 'read' THEN 500 WHEN 'version' THEN 70 ELSE 3 END AS compared
FROM tally GROUP BY what ORDER BY what;

SET model.rules = '{"groups": {"a": "a", "b": "a"}, "ignored": "ignored"}';
CALL run(0.61, 100, 16, $$buckets = 2, merge_engine = versioned, version_groups = 'a(b)'$$);
CALL run(0.62, 100, 12, $$buckets = 1, merge_engine = versioned, version_groups = 'a(b)'$$, indexed => true);
SET model.rules = $${"a": "coalesce(o.a, EXCLUDED.a)", "b": "coalesce(o.b || ',' || EXCLUDED.b, o.b, EXCLUDED.b)",
	"c": "coalesce(o.c * EXCLUDED.c, o.c, EXCLUDED.c)"}$$;
CALL run(0.63, 100, 10, $$buckets = 2, merge_engine = aggregation, aggregates = 'a=first_non_null, b=listagg, c=product'$$,
	indexed => true);

CALL drop_twins();
