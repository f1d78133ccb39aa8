-- Seeded random events with deletes among them, against a heap twin that spells them with ON CONFLICT
-- and DELETE, and keeps its remembered deletes in a table.  A delete made under a retention of zero
-- lapses with its transaction, so time passes with no waiting.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
SET jit = off;
CREATE TABLE heap.remembered (k int PRIMARY KEY, v numeric, lasts bool);
CREATE TABLE heap.states (version bigint, k int, v numeric, a int, b text, gone bool);
CREATE TABLE tally (what text, n bigint);

CREATE FUNCTION tallied(what text, ours text, twins text DEFAULT NULL) RETURNS void LANGUAGE sql AS $$
	CALL on_both(ours, twins);
	INSERT INTO tally VALUES (what, 1);
$$;

CREATE FUNCTION random_filter(keys int) RETURNS text LANGUAGE sql AS $$
	SELECT format(one_of('true', 'true', 'k = %1$s', 'k IN (%1$s, %1$s + 3, 7)', 'k BETWEEN %1$s AND %1$s + 40',
		'a = %2$s', 'a > %2$s AND k < %1$s', 'b = ''b%2$s''', 'v < %2$s', 'k %% 9 = %2$s'), pick(keys), pick(9))
$$;

CREATE FUNCTION check_read(keys int, ours text, twins text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	query text := one_of('SELECT k, v, a, b, gone FROM %s WHERE %s', 'SELECT b FROM %s WHERE %s',
		'SELECT count(*) FROM %s WHERE %s', 'SELECT count(*), sum(a), min(v), max(k) FROM %s WHERE %s',
		'SELECT k, a FROM %s WHERE %s ORDER BY k LIMIT 3', 'SELECT k, a FROM %s WHERE %s ORDER BY k DESC LIMIT 90',
		'SELECT k, a FROM %s WHERE %s ORDER BY a, k LIMIT 9');
	filter text := random_filter(keys);
BEGIN
	PERFORM set_config('txtable.enable_custom_scan', one_of('on', 'on', 'on', 'off'), true);
	PERFORM tallied('read', format(query, ours, filter), format(query, twins, filter));
END $$;

-- One event for each of some keys.
CREATE FUNCTION random_events(keys int) RETURNS text LANGUAGE sql AS $$
	SELECT format($s$SELECT g AS k, nullif((g * %1$s + %2$s) %% 12, 11) AS v, (g + %1$s) %% 9 AS a,
		'b' || (g * %2$s) %% 9 AS b, nullif((g + %2$s) %% %3$s = 0, g %% 7 = 9 - %3$s) AS gone
		FROM generate_series(%4$s, %4$s + %5$s, %6$s) g$s$,
		pick(100), pick(100), one_of('1', '2', '3', '10'), pick(keys / 2), one_of('0', '5', '50', keys::text), 1 + pick(3))
$$;

CREATE FUNCTION apply_to_twin(events text, named text, versioned bool, lasts bool) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	late bigint;
BEGIN
	EXECUTE format('CREATE TEMP TABLE e USING heap AS %s', events);
	IF versioned THEN
		DELETE FROM e USING heap.remembered r WHERE r.k = e.k AND r.v IS NOT NULL AND (e.v >= r.v) IS NOT TRUE;
		GET DIAGNOSTICS late = ROW_COUNT;
		INSERT INTO tally VALUES ('late event', late);
		DELETE FROM e USING heap.t WHERE t.k = e.k AND t.v IS NOT NULL AND (e.v >= t.v) IS NOT TRUE;
		INSERT INTO heap.remembered SELECT k, v, apply_to_twin.lasts FROM e WHERE gone
		ON CONFLICT (k) DO UPDATE SET v = EXCLUDED.v, lasts = EXCLUDED.lasts;
	END IF;
	DELETE FROM heap.t USING e WHERE t.k = e.k AND e.gone;
	EXECUTE format('INSERT INTO heap.t (k, %1$s) SELECT k, %1$s FROM e WHERE gone IS NOT TRUE ON CONFLICT (k) DO UPDATE SET %s',
		named, regexp_replace(named, '\w+', '\& = EXCLUDED.\&', 'g'));
	DROP TABLE e;
END $$;

CREATE FUNCTION random_write(keys int, versioned bool, lasts bool) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	named text := one_of('v, a, b, gone', 'v, a, b, gone', 'v, a, gone', 'v, gone');
	batches text[] := ARRAY(SELECT random_events(keys) FROM generate_series(0, pick(3) / 2));
	events text;
BEGIN
	IF pick(4) > 0 THEN
		EXECUTE format('INSERT INTO tx.t (k, %1$s) SELECT k, %1$s FROM (%s) e', named, array_to_string(batches, ' UNION ALL '));
		FOREACH events IN ARRAY batches LOOP
			PERFORM apply_to_twin(events, named, versioned, lasts);
			DELETE FROM heap.remembered WHERE k IN (SELECT k FROM heap.t);
		END LOOP;
		RETURN;
	END IF;
	CALL on_both(one_of(format('INSERT INTO t %s ON CONFLICT DO NOTHING', batches[1]),
		format('INSERT INTO t (k, a) SELECT k, a FROM (%s) e ON CONFLICT (k) DO UPDATE SET a = EXCLUDED.a', batches[1]),
		'UPDATE t SET a = (a + 1) % 9, gone = a = 3 WHERE ' || random_filter(keys),
		format('UPDATE t SET k = %1$s WHERE k = %2$s AND NOT EXISTS (SELECT FROM t WHERE k = %1$s)', pick(keys), pick(keys)),
		'DELETE FROM t WHERE k % 4 = 0 AND ' || random_filter(keys)));
	DELETE FROM heap.remembered WHERE k IN (SELECT k FROM heap.t);
END $$;

CREATE FUNCTION random_steps(keys int, versioned bool, lasts bool, depth int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	FOR i IN 0 .. pick(3) LOOP
		IF depth < 2 AND pick(5) = 0 THEN
			BEGIN
				PERFORM random_steps(keys, versioned, lasts, depth + 1);
				PERFORM 1 / pick(2);
			EXCEPTION WHEN division_by_zero THEN
			END;
		ELSE
			PERFORM random_write(keys, versioned, lasts);
		END IF;
		PERFORM check_read(keys, 't', 't') WHERE pick(2) = 0;
	END LOOP;
END $$;

CREATE FUNCTION check_history(keys int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	versions bigint[] := ARRAY(SELECT version FROM txtable.history('tx.t'));
	state text := '(SELECT k, v, a, b, gone FROM states WHERE version = %s)';
	later bigint;
BEGIN
	FOR i IN 1 .. cardinality(versions) LOOP
		PERFORM check_read(keys, format('txtable.version_as_of(NULL::t, %s)', versions[i]), format(state || ' s', versions[i]));

		-- Between two versions, each row that differs is given, and none that is not the later one's.
		later := versions[least(i + pick(4), cardinality(versions))];
		PERFORM tallied('version', format('SELECT * FROM txtable.version_between(NULL::t, %1$s, %2$s)
				EXCEPT SELECT * FROM txtable.version_as_of(NULL::t, %1$s)', versions[i], later),
			format('SELECT * FROM ' || state || ' s EXCEPT ' || state, later, versions[i]));
	END LOOP;
	PERFORM tallied('changes',
		format('SELECT version, old_row::text, new_row::text FROM txtable.changes(NULL::t, %s, %s)
			WHERE old_row::text IS DISTINCT FROM new_row::text OR operation <> ''update''', versions[1], versions[cardinality(versions)]),
		format($q$SELECT version, o.row, n.row
			FROM (SELECT next AS version, k, (k, v, a, b, gone)::text AS row
				FROM states JOIN unnest(%1$L::bigint[], %2$L::bigint[]) v (version, next) USING (version)) o
			FULL JOIN (SELECT version, k, (k, v, a, b, gone)::text AS row FROM states WHERE version = ANY (%2$L)) n USING (version, k)
			WHERE o.row IS DISTINCT FROM n.row$q$, versions[:cardinality(versions) - 1], versions[2:]));
END $$;

CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN OLD; END';

CREATE PROCEDURE run(seed float8, keys int, transactions int, version_type text, extras text DEFAULT '') LANGUAGE plpgsql AS $$
DECLARE
	versioned bool := version_type IS NOT NULL;
	lasts bool;
	latest bigint;
BEGIN
	PERFORM setseed(seed);
	TRUNCATE heap.states, heap.remembered;
	CALL create_both('t', format('k int PRIMARY KEY, v %s, a int, b text DEFAULT ''b1'', gone bool', coalesce(version_type, 'int')),
		'buckets = 1, delete_column = gone' || CASE WHEN versioned THEN ', merge_engine = versioned, version_column = v' ELSE '' END);
	EXECUTE extras;
	PERFORM set_config('enable_seqscan', (extras NOT LIKE '%INDEX%')::text, false);
	CALL on_both(format('INSERT INTO t SELECT k, k %% 5, k %% 9 FROM generate_series(0, %s) k', keys));
	COMMIT;
	FOR i IN 0 .. transactions LOOP
		latest := txtable.latest_version('tx.t');
		INSERT INTO heap.states SELECT latest, * FROM heap.t WHERE NOT EXISTS (SELECT FROM heap.states WHERE version = latest);
		DELETE FROM heap.remembered r WHERE NOT r.lasts;
		ALTER TABLE tx.t SET (retention = '1 day');
		EXECUTE one_of('', '', '', '', 'SELECT txtable.flush(''tx.t'')', 'SELECT txtable.cluster(''tx.t'')',
			'SELECT txtable.compact(''tx.t'')', 'SELECT txtable.compact(''tx.t''), txtable.expire(''tx.t'')',
			CASE pick(3) WHEN 0 THEN format('ALTER TABLE tx.t SET (buckets = %s)', 1 + pick(2)) ELSE '' END);
		PERFORM check_read(keys, 't', 't');
		COMMIT;
		EXIT WHEN i = transactions;

		lasts := pick(3) > 0;
		IF NOT lasts THEN ALTER TABLE tx.t SET (retention = '0'); END IF;
		PERFORM set_config('txtable.tail_limit', one_of('0', '4MB', '4MB'), true),
			set_config('txtable.write_buffer', one_of('256kB', '64MB'), true);
		PERFORM random_steps(keys, versioned, lasts, 0);
		IF pick(8) = 0 THEN ROLLBACK; ELSE COMMIT; END IF;
	END LOOP;
	PERFORM check_history(keys);
	PERFORM txtable.compact('tx.t'), tallied('read', 'TABLE t');
	ASSERT NOT EXISTS (SELECT FROM txtable.verify('tx.t'));
	DROP TABLE tx.t, heap.t;
END $$;
\set ECHO all

CALL run(0.1, 30, 30, NULL);
CALL run(0.2, 5000, 8, NULL, 'CREATE INDEX ON tx.t (a)');
CALL run(0.3, 30, 70, 'int');
CALL run(0.4, 6000, 20, 'int');
CALL run(0.5, 200, 30, 'numeric', 'CREATE INDEX ON tx.t (a); CREATE INDEX ON tx.t (b, v)');
CALL run(0.6, 200, 20, 'int', 'CREATE UNIQUE INDEX ON tx.t (a, k)');
CALL run(0.7, 200, 20, 'numeric', 'CREATE TRIGGER nothing BEFORE DELETE ON tx.t FOR EACH ROW EXECUTE FUNCTION nothing()');
SELECT what, sum(n) >= CASE what WHEN 'changes' THEN 7 WHEN 'version' THEN 100 ELSE 500 END AS compared
FROM tally GROUP BY what ORDER BY what;

CALL drop_twins();
