-- A workload for the harness in twin.sql, which this includes.  CALL random_writes(...) makes a pair
-- t with the given key, and puts it through seeded random upserts, updates, deletes, savepoints and
-- maintenance.  Reads of every kind are compared as it goes, and at the end every version.  It
-- prints nothing but differences.  `meanwhile` runs after each transaction's writes, and after its end.
\ir twin.sql
\ir engines.sql
SET intervalstyle = postgres;

CREATE TYPE trial AS (
	key_names text,		-- 'k, l'
	key_values text,	-- made from the number n; v varies the spelling of equal keys
	keys int,
	batch int,			-- the most keys in a statement
	partial float8,		-- the share of INSERTs that leave columns out
	rules jsonb);		-- how ON CONFLICT spells the engine; see engines.sql

CREATE FUNCTION random_key(trial trial) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	key text;
BEGIN
	EXECUTE format('SELECT %s FROM (SELECT %s FROM (SELECT pick(%s) n, pick(3) v) s) s (%s)',
		regexp_replace(replace(trial.key_names, ',', ' || '','' ||'), '\w',
			'format(''%L::%s'', \&, pg_typeof(\&))', 'g'),
		trial.key_values, trial.keys, trial.key_names) INTO key;
	RETURN key;
END $$;

CREATE FUNCTION random_filter(trial trial) RETURNS text LANGUAGE sql AS $$
	SELECT format(one_of('true', '(%1$s) = (%2$s)', '(%1$s) > (%2$s)', '(%1$s) <= (%2$s)',
			'(%1$s) >= (%2$s) AND (%1$s) < (%3$s)', 'a = %4$s', 'a > %4$s', 'b IS NULL', 'b = ''b%4$s''', 'd'),
		trial.key_names, random_key(trial), random_key(trial), pick(9))
$$;

-- With sorting disabled, costs are so high that JIT would compile many of the queries.
CREATE FUNCTION check_read(trial trial, ours text DEFAULT 't', twins text DEFAULT 't') RETURNS void
LANGUAGE plpgsql SET enable_sort = off SET jit = off SET txtable.enable_custom_scan = on
SET max_parallel_workers_per_gather = 0 SET parallel_setup_cost = 0 SET parallel_tuple_cost = 0
SET min_parallel_table_scan_size = 0 AS $$
DECLARE
	query text;
BEGIN
	PERFORM set_config('txtable.enable_custom_scan', one_of('on', 'on', 'on', 'off'), true),
		set_config('max_parallel_workers_per_gather', CASE WHEN trial.keys > 5000 THEN one_of('0', '2') ELSE '0' END, true);
	query := format('SELECT %s FROM @ WHERE %s %s',
		one_of(trial.key_names || ', a, b, c, d, e', trial.key_names || ', a, b, c, d, e',
			trial.key_names, 'a', 'b', 'c, d', 'e, a', '1'),
		random_filter(trial),
		one_of('', '', '', 'ORDER BY ' || trial.key_names,
			'ORDER BY ' || regexp_replace(trial.key_names, '\w', '\& DESC', 'g') || one_of('', ' LIMIT 20')));
	CALL on_both(replace(query, '@', ours), replace(query, '@', twins));
END $$;

-- One statement proposes each key once or twice; the twin takes the two turns one by one.
CREATE FUNCTION random_upsert(trial trial, keys text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	named text := trial.key_names || ', ' || CASE WHEN random() < trial.partial
		THEN one_of('a', 'b', 'a, c', 'b, d, e', 'a, b, e') ELSE 'a, b, c, d, e' END;
	turns int := one_of('1', '1', '2');
	overwrite bool := pick(6) = 0;
	source text := format($s$SELECT %s FROM (SELECT turn, %s, nullif((n + v) %% 10, 9), 'b' || nullif(n * v %% 9, 8),
			nullif((n + v * 7) %% 40, 5) / 4.0, nullif((n + v) %% 5, 0) > 1, nullif((n * 3 + v) %% 7, 1) / 3::float8
		FROM generate_series(1, %s) turn, %s n, LATERAL (SELECT %s + turn) x (v) ORDER BY turn)
		s (turn, %s, a, b, c, d, e)$s$, named, trial.key_values, turns, keys, pick(100), trial.key_names);
	copying text := format(' ON CONFLICT (%s) DO UPDATE SET ', trial.key_names) ||
		regexp_replace(named, '\w', '\& = EXCLUDED.\&', 'g');
BEGIN
	overwrite := overwrite OR trial.rules ? 'strict';
	EXECUTE format('INSERT INTO t (%s) %s %s', named, source, CASE WHEN overwrite THEN copying END);
	FOR turn IN 1 .. turns LOOP
		EXECUTE spell_engine(CASE WHEN overwrite THEN '{}' ELSE trial.rules END, trial.key_names, named,
			source || ' WHERE turn = ' || turn);
	END LOOP;
	EXECUTE format('INSERT INTO heap.written SELECT NULL, %s FROM (%s) s', trial.key_names, source);
END $$;

CREATE FUNCTION random_write(trial trial) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	step int := 1 + pick(greatest(trial.keys / trial.batch, 3));
	keys text := format('generate_series(%1$s, least(%1$s + %2$s, %3$s), %4$s)',
		pick(trial.keys) / (1 + pick(9)), pick(trial.batch) / (1 + pick(2) * 20) * step, trial.keys - 1, step);
	chosen text := format('(%s) IN (SELECT %s FROM %s n, (SELECT 0) x (v))', trial.key_names, trial.key_values, keys);
	statement text := one_of('DELETE FROM t WHERE ', 'UPDATE t SET a = (a + 1) % 9, b = NULL WHERE ') || chosen;
BEGIN
	IF pick(4) > 0 THEN
		PERFORM random_upsert(trial, keys);
	ELSE
		EXECUTE format('INSERT INTO heap.written SELECT NULL, %s FROM heap.t WHERE %s', trial.key_names, chosen);
		CALL on_both(statement);
	END IF;
END $$;

CREATE FUNCTION random_transaction(trial trial) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	PERFORM set_config('txtable.tail_limit', one_of('0', '1MB'), true),
		set_config('txtable.write_buffer', one_of('128kB', '64MB'), true);
	FOR i IN 0 .. pick(3) LOOP
		BEGIN
			PERFORM random_write(trial), check_read(trial), 1 / pick(6);
		EXCEPTION WHEN division_by_zero THEN
		END;
	END LOOP;
END $$;

CREATE FUNCTION check_history(trial trial) RETURNS void LANGUAGE plpgsql SET enable_nestloop = off AS $$
DECLARE
	versions bigint[] := ARRAY(SELECT DISTINCT version FROM heap.states ORDER BY 1);
	later bigint;
BEGIN
	FOR i IN 1 .. cardinality(versions) LOOP
		later := versions[least(i + 1 + pick(4), cardinality(versions))];
		PERFORM check_read(trial, format('txtable.version_as_of(NULL::t, %s)', versions[i]),
			format('(SELECT * FROM states WHERE version = %s) s', versions[i]));
		PERFORM check_read(trial, format('txtable.version_between(NULL::t, %s, %s)', versions[i], later),
			format('(SELECT * FROM states WHERE version = %2$s AND (%3$s) IN
				(SELECT %3$s FROM written WHERE version > %1$s AND version <= %2$s)) s',
				versions[i], later, trial.key_names));
	END LOOP;
END $$;

CREATE PROCEDURE random_writes(key_columns text, key_values text, options text DEFAULT 'buckets = 3',
	rules jsonb DEFAULT '{}', keys int DEFAULT 150, batch int DEFAULT 100, transactions int DEFAULT 6,
	partial float8 DEFAULT 0.5, seed float8 DEFAULT 0.5, meanwhile text DEFAULT '') LANGUAGE plpgsql AS $$
DECLARE
	key_names text := regexp_replace(key_columns, '(\w) [^,]*', '\1', 'g');
	trial trial := (key_names, key_values, keys, batch, partial, rules);
	latest bigint;
BEGIN
	PERFORM setseed(seed);
	CALL create_both('t', format('%s, a int DEFAULT 4, b text DEFAULT ''b1'', c numeric(9, 2), d bool, e float8,
		PRIMARY KEY (%s)', key_columns, key_names), options);
	CREATE TABLE heap.states (version bigint, LIKE t) USING heap;
	EXECUTE format('CREATE TABLE heap.written (version bigint, %s) USING heap', key_columns);
	PERFORM random_upsert(trial, format('generate_series(0, %s)', keys * 4 / 5));
	FOR i IN 0 .. transactions LOOP
		IF i > 0 THEN
			PERFORM random_transaction(trial);
			EXECUTE meanwhile;
		END IF;
		IF i > 0 AND pick(10) = 0 THEN ROLLBACK; ELSE COMMIT; END IF;

		latest := txtable.latest_version('t');
		UPDATE heap.written SET version = latest WHERE version IS NULL;
		INSERT INTO heap.states SELECT latest, * FROM heap.t WHERE NOT EXISTS (SELECT FROM heap.states WHERE version = latest);
		IF i = 0 OR pick(2) = 0 THEN
			PERFORM set_config('txtable.base_file_size', one_of('16kB', '16kB', '16MB'), true);
			EXECUTE format('SELECT txtable.%s(''t'')',
				CASE i WHEN 0 THEN 'compact' ELSE one_of('flush', 'flush', 'cluster', 'cluster', 'compact') END);
		END IF;
		EXECUTE meanwhile;
		CALL on_both('TABLE t');
		PERFORM check_read(trial);
		COMMIT;
	END LOOP;
	PERFORM check_history(trial), txtable.compact('t');
	CALL on_both('TABLE t');
	ASSERT (SELECT count(*) FROM heap.t) > 0 AND NOT EXISTS (SELECT FROM txtable.verify('t'));
	DROP TABLE t, heap.t, heap.states, heap.written;
END $$;
