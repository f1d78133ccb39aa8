-- The heap-twin harness: heap computes the right answers, and txtable must give the same.
--
--     \set ECHO none
--     \getenv srcdir PG_ABS_SRCDIR
--     \i :srcdir/sql/include/twin.sql
--     \set ECHO all
--     CALL create_both('t', 'k int PRIMARY KEY, a int, b text', 'buckets = 2');
--     CALL on_both($$INSERT INTO t SELECT k, k % 10, k FROM generate_series(1, 40000) k$$);
--     SELECT same('SELECT a, count(*) FROM t GROUP BY a');
--     CALL in_every_state('t', $$SELECT same('SELECT * FROM t ORDER BY k DESC')$$);
--     CALL drop_twins();
--
-- A pair is two tables of one name, in the schemas tx and heap.  A bare name means tx's, except in
-- a statement that runs on the heap side.  Types and functions that both sides need go in schema
-- twin.  Autovacuum and the maintenance workers leave pairs alone.
--
-- Running and comparing.  A difference always shows, as a WARNING or an ERROR that says WRONG.
--     CALL create_both(name, columns [, options])   makes a pair
--     CALL on_both(statement [, for_heap])          must succeed with the same rows or row count
--     same(statement [, for_heap])                  may fail; returns "3 rows" or "error 22012"
--     same_via(query)                               that and fast_paths(): "3 rows: Aggregate"
--     compare(template, item...)                    same() and how(), with each item in place of %s
--     answer(side, statement)                       one side's digest, to compare with later
-- The order of rows counts if the query has an ORDER BY outside all parentheses, and no WITH TIES.
-- On the heap side, /*upsert a, b*/ becomes ON CONFLICT (k) DO UPDATE of those columns, and
-- /*upsert (x, y) a, b*/ does so for another key.
--
-- Plans, on the txtable side.
--     fast_paths(query)                 txtable's nodes other than scans, or "ordinary"
--     runs_in_parallel(query, node)     whether such a node, say 'Aggregate', is parallel-aware
--     how(query)                        each scan's mode and filters: "forward range vector", or its indexes
--     measured(query, property)         the greatest value of a property in EXPLAIN ANALYZE
--     reads(template, item...)          what each scan read and skipped
--     plan_nodes(query [, options])     every node, as EXPLAIN's JSON; scans() gives txtable's scans
--     CALL use_workers(bool)            makes parallel plans free, or forbids them as at the start
--
-- Storage states, for a pair with a primary key and the default merge engine.
--     CALL add_layer(name, layer)       changes some rows on both sides, and leaves txtable's in:
--         deltas    a delta file for each bucket, with whole rows and deletes
--         partial   the same, with partial records too
--         tail      the tail, with all three kinds of record
--         spilled   the transaction's own spilled files (call it after BEGIN)
--         own       the transaction's own memory (likewise)
--       or changes no row, and only does maintenance: clustered, compacted.
--     CALL in_every_state(name, test)   prints what the query `test` returns as layers pile up
-- A row group has 2,048 rows.  With 20,000 rows in a bucket, a base has several files of several
-- groups, and scans use survivor maps.
--
-- Scripts, which make their own tables.  A step ends with a semicolon at the end of a line.
--     CALL play(script [, states])      runs it on heap and prints what came of each step, then
--                                       on txtable once for each state; see play_once()
--     CALL play_ddl(script [, states])  the same, but INSERT is no upsert, and every table's
--                                       contents are compared after each step
-- In a step, :method is the access method, and a leading "AS name" is the role to run it as.
--
-- Random choices, after setseed(): pick(n) is one of 0 to n - 1, and one_of(text...) one of those.
CREATE SCHEMA twin;
CREATE SCHEMA tx;
CREATE SCHEMA heap;
GRANT USAGE ON SCHEMA twin, tx, heap TO PUBLIC;
SET search_path = twin;

CREATE FUNCTION pick(n int) RETURNS int LANGUAGE sql AS 'SELECT floor(random() * n)::int';

CREATE FUNCTION one_of(VARIADIC choices text[]) RETURNS text LANGUAGE sql
	AS 'SELECT choices[twin.pick(cardinality(choices)) + 1]';

CREATE FUNCTION tables_in(schema text) RETURNS TABLE (name regclass, method name, options text[])
LANGUAGE sql AS $$
	SELECT c.oid, amname, reloptions FROM pg_class c JOIN pg_am ON pg_am.oid = relam
	WHERE relnamespace = to_regnamespace(schema) AND relkind IN ('r', 'm') AND relispopulated
	ORDER BY relname
$$;

---- Running and comparing

CREATE FUNCTION is_ordered(query text) RETURNS bool LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
	rest text := query;
BEGIN
	WHILE rest LIKE '%ORDER BY%' AND rest ~ '\([^()]*\)' LOOP
		rest := regexp_replace(rest, '\([^()]*\)', '', 'g');
	END LOOP;
	RETURN rest LIKE '%ORDER BY%' AND rest NOT LIKE '%WITH TIES%';
END $$;

CREATE FUNCTION spell_upsert(statement text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
	SELECT coalesce(replace(statement, part[1], 'ON CONFLICT ' || coalesce(part[2], '(k)') ||
		' DO UPDATE SET ' || regexp_replace(part[3], '"[^"]*"|\w+', '\& = EXCLUDED.\&', 'g')), statement)
	FROM regexp_match(statement, '(/\*upsert (\([^)]*\))?([^*]*)\*/)') part
$$;

-- What a statement gives: its count of rows, and after a colon the rows themselves or their digest.
-- A query is digested in one EXECUTE, as a loop over its rows would rule out parallel workers.
CREATE FUNCTION outcome(statement text, listed bool DEFAULT false) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	verb text := substring(statement FROM '\w+');
	reads bool := verb IN ('SELECT', 'TABLE', 'VALUES') OR
		verb = 'WITH' AND statement !~ '\m(INSERT INTO|UPDATE .* SET|DELETE FROM|MERGE INTO)\M';
	writes bool := NOT reads AND verb IN ('INSERT', 'UPDATE', 'DELETE', 'MERGE', 'WITH');
	ordered bool := reads AND twin.is_ordered(statement);
	count bigint;
	one record;
	rows text[] := '{}';
	shown text;
BEGIN
	IF reads AND NOT listed THEN
		EXECUTE format('WITH twin_row AS MATERIALIZED (%s) SELECT count(*), %s FROM twin_row', statement,
			CASE WHEN ordered THEN $d$md5(string_agg(twin_row::text, ''))$d$
				ELSE 'sum(hashtextextended(twin_row::text, 0))' END) INTO count, shown;
	ELSIF reads OR writes AND statement LIKE '%RETURNING%' THEN
		FOR one IN EXECUTE statement LOOP
			rows := rows || one::text;
		END LOOP;
		SELECT count(*), string_agg(r, ' ' ORDER BY CASE WHEN ordered THEN n END, r COLLATE "C")
		INTO count, shown FROM unnest(rows) WITH ORDINALITY u (r, n);
	ELSE
		EXECUTE statement;
		GET DIAGNOSTICS count = ROW_COUNT;
	END IF;
	RETURN CASE WHEN reads OR writes THEN concat(count, ' rows', ': ' || shown) ELSE 'done' END;
END $$;

-- The SET clauses only make the function put the settings back.
CREATE FUNCTION run_on(side text, statement text) RETURNS text LANGUAGE plpgsql
SET search_path = twin SET default_table_access_method = heap AS $$
BEGIN
	PERFORM set_config('search_path', side || ', twin, public', true),
		set_config('default_table_access_method', CASE side WHEN 'tx' THEN 'txtable' ELSE 'heap' END, true);
	RETURN twin.outcome(CASE side WHEN 'tx' THEN statement ELSE twin.spell_upsert(statement) END);
END $$;

-- Which bad row a query meets first is open, so the message counts only where it hints at a slip.
CREATE FUNCTION answer(side text, statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	RETURN twin.run_on(side, statement);
EXCEPTION WHEN OTHERS THEN
	RETURN 'error ' || SQLSTATE || CASE WHEN SQLSTATE ~ '^(XX|0A|42(?!501))' THEN ' ' || SQLERRM ELSE '' END;
END $$;

-- Digests are left out: they tell a reader nothing, and depend on the machine's byte order.
CREATE FUNCTION complaint(statement text, got text, expected text) RETURNS text LANGUAGE sql AS $$
	SELECT format('WRONG: %s gave %s, not %s', statement, ours, CASE theirs WHEN ours THEN 'the same as heap''s' ELSE theirs END)
	FROM regexp_replace(got, ': -?[0-9a-f]+(?=,|$)', '', 'g') ours, regexp_replace(expected, ': -?[0-9a-f]+(?=,|$)', '', 'g') theirs
$$;

CREATE FUNCTION same(statement text, for_heap text DEFAULT NULL) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	expected text := twin.answer('heap', coalesce(for_heap, statement));
	got text := twin.answer('tx', statement);
BEGIN
	IF got = expected THEN
		RETURN regexp_replace(got, ' rows: .*', ' rows');
	END IF;
	RAISE WARNING '%', twin.complaint(statement, got, expected);
	RETURN 'WRONG';
END $$;

CREATE PROCEDURE on_both(statement text, for_heap text DEFAULT NULL) LANGUAGE plpgsql AS $$
DECLARE
	expected text := twin.run_on('heap', coalesce(for_heap, statement));
	got text := twin.run_on('tx', statement);
	fresh record;
BEGIN
	IF got IS DISTINCT FROM expected THEN
		RAISE '%', twin.complaint(statement, got, expected);
	END IF;
	IF statement LIKE '%CREATE %' THEN
		FOR fresh IN SELECT * FROM unnest('{tx,heap}'::text[]) side, twin.tables_in(side)
			WHERE options IS NULL OR options::text NOT LIKE '%autovacuum_enabled%'
		LOOP
			EXECUTE format('ALTER TABLE %s SET (autovacuum_enabled = off%s)', fresh.name,
				CASE fresh.method WHEN 'txtable' THEN ', auto_maintenance = off' END);
		END LOOP;
	END IF;
END $$;

CREATE PROCEDURE create_both(name text, columns text, options text DEFAULT 'buckets = 4')
LANGUAGE sql AS $$
	CALL twin.on_both(
		format('CREATE TABLE %I (%s) WITH (autovacuum_enabled = off, auto_maintenance = off, %s)', name, columns, options),
		format('CREATE TABLE %I (%s) WITH (autovacuum_enabled = off)', name, columns))
$$;

---- Plans

CREATE FUNCTION plan_nodes(query text, options text DEFAULT 'COSTS OFF') RETURNS SETOF jsonb
LANGUAGE plpgsql AS $$
DECLARE
	plan jsonb;
BEGIN
	EXECUTE format('EXPLAIN (FORMAT JSON, %s) %s', options, query) INTO plan;
	RETURN QUERY SELECT jsonb_path_query(plan, 'strict $.** ? (exists (@."Node Type"))');
END $$;

CREATE FUNCTION scans(query text, options text DEFAULT 'COSTS OFF') RETURNS SETOF jsonb LANGUAGE sql AS $$
	SELECT node FROM twin.plan_nodes(query, options) node WHERE node->>'Custom Plan Provider' LIKE 'Tx%Scan'
$$;

CREATE FUNCTION fast_paths(query text) RETURNS text LANGUAGE sql AS $$
	SELECT coalesce(string_agg(DISTINCT substr(node->>'Custom Plan Provider', 3), ' '), 'ordinary')
	FROM twin.plan_nodes(query) node WHERE node->>'Custom Plan Provider' NOT LIKE 'Tx%Scan'
$$;

CREATE FUNCTION how(query text) RETURNS text LANGUAGE sql AS $$
	SELECT string_agg(concat_ws(' ',
		CASE WHEN s->>'Parallel Aware' = 'true' THEN 'parallel' END,
		CASE WHEN s ? 'Time Travel' THEN 'past' END,
		s->>'Key Order',
		lower(s->>'Scan Direction'),
		CASE WHEN s ? 'Indexes' THEN (SELECT string_agg(i->>'Index Name', ' or ') FROM jsonb_array_elements(s->'Indexes') i)
			WHEN s->>'Custom Plan Provider' = 'TxIndexOnlyScan' THEN 'only ' || (s->>'Index Name')
			WHEN s ? 'Index Name' THEN s->>'Index Name'
			WHEN s ? 'Key Lookup' THEN 'lookup' WHEN s ? 'Key Range' THEN 'range' ELSE 'scan' END,
		CASE WHEN s ? 'Vector Filter' THEN 'vector' END,
		CASE WHEN s ? 'Batch Filter' THEN 'batch' END,
		CASE WHEN s ? 'Filter' THEN 'row' END), '; ')
	FROM twin.scans(query) s
$$;

CREATE FUNCTION measured(query text, property text) RETURNS numeric LANGUAGE sql AS $$
	SELECT max(value::numeric) FROM twin.plan_nodes(query, 'ANALYZE') node,
		jsonb_path_query(node, format('strict $.**."%s"', property)::jsonpath, silent => true) value
$$;

CREATE FUNCTION reads(template text, VARIADIC items text[])
RETURNS TABLE (item text, buckets bigint, buckets_skipped bigint, groups bigint, groups_skipped bigint,
	lookups bigint) LANGUAGE sql AS $$
	SELECT item, (s->'Buckets Read')::bigint, (s->'Buckets Skipped')::bigint,
		(s->'Row Groups Read')::bigint, (s->'Row Groups Skipped')::bigint, (s->'Key Lookups')::bigint
	FROM unnest(items) item, twin.scans(format(template, item), 'ANALYZE') s
$$;

CREATE FUNCTION runs_in_parallel(query text, provider text) RETURNS bool LANGUAGE sql AS $$
	SELECT count(*) > 0 FROM twin.plan_nodes(query) node
	WHERE node->>'Custom Plan Provider' = 'Tx' || provider AND (node->'Parallel Aware')::bool
$$;

CREATE FUNCTION same_via(query text) RETURNS text LANGUAGE sql AS $$
	SELECT twin.same(query) || ': ' || twin.fast_paths(query)
$$;

CREATE FUNCTION compare(template text, VARIADIC items text[])
RETURNS TABLE (item text, result text, how text) LANGUAGE sql AS $$
	SELECT item, twin.same(query), twin.how(query) FROM unnest(items) item, format(template, item) query
$$;

CREATE PROCEDURE use_workers(wanted bool) LANGUAGE sql AS $$
	SELECT set_config('max_parallel_workers_per_gather', CASE WHEN wanted THEN '2' ELSE '0' END, false),
		set_config('parallel_setup_cost', '0', false),
		set_config('parallel_tuple_cost', '0', false),
		set_config('min_parallel_table_scan_size', '0', false)
$$;

---- Storage states

CREATE SEQUENCE rounds;

-- Changes about `share` of a pair's rows in each way.  The rows that the pair had at the first call
-- are kept in a pool: a key gets the values of another row there, and deleted keys come back.
CREATE PROCEDURE churn(name text, share float8, partial bool) LANGUAGE plpgsql AS $$
DECLARE
	pool text := format('twin.%I', name || '_pool');
	key text;
	others text;
	some_others text;
	named text;
	size bigint;
	chosen text := 'hashint8extended(twin_n, %s) & 1048575 < ' || ceil(share * 1048576);
BEGIN
	SELECT string_agg(quoted, ', ' ORDER BY attnum) FILTER (WHERE in_key),
		string_agg(quoted, ', ' ORDER BY attnum) FILTER (WHERE NOT in_key),
		string_agg(quoted, ', ' ORDER BY attnum) FILTER (WHERE NOT in_key AND (attnotnull OR attnum % 2 = 0))
	INTO key, others, some_others
	FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid,
		LATERAL (SELECT quote_ident(attname), attnum = ANY (conkey)) c (quoted, in_key)
	WHERE conrelid = format('heap.%I', name)::regclass AND contype = 'p' AND
		attnum > 0 AND NOT attisdropped AND attgenerated = '';
	IF others IS NULL THEN
		RAISE 'pair "%" needs a primary key and another column', name;
	END IF;
	IF to_regclass(pool) IS NULL THEN
		EXECUTE format('CREATE TABLE %s USING heap WITH (autovacuum_enabled = off) AS
			SELECT row_number() OVER (ORDER BY %s) AS twin_n, * FROM heap.%I', pool, key, name);
	END IF;
	EXECUTE format('SELECT count(*) FROM %s', pool) INTO size;

	CALL twin.on_both(format('DELETE FROM %I WHERE (%s) IN (SELECT %2$s FROM %s WHERE %s)',
		name, key, pool, format(chosen, nextval('twin.rounds'))));
	FOREACH named IN ARRAY array_remove(ARRAY[others, CASE WHEN partial THEN some_others END], NULL) LOOP
		CALL twin.on_both(format('INSERT INTO %1$I (%2$s, %3$s) SELECT %2$s, %3$s
			FROM (SELECT (twin_n + %6$s) %% %7$s + 1 AS twin_n, %2$s FROM %4$s WHERE %5$s) keys
			JOIN (SELECT twin_n, %3$s FROM %4$s) donors USING (twin_n) /*upsert (%2$s) %3$s*/',
			name, key, named, pool, format(chosen, nextval('twin.rounds')), currval('twin.rounds') * 7, size));
	END LOOP;
END $$;

CREATE PROCEDURE add_layer(name text, layer text) LANGUAGE plpgsql AS $$
DECLARE
	ours regclass := format('tx.%I', name);
	write_buffer text := current_setting('txtable.write_buffer');
BEGIN
	CASE layer
	WHEN 'deltas', 'partial', 'tail' THEN
		PERFORM set_config('txtable.tail_limit', CASE layer WHEN 'tail' THEN '16MB' ELSE '0' END, true);
		CALL twin.churn(name, CASE layer WHEN 'tail' THEN 0.02 ELSE 0.12 END, layer <> 'deltas');
	WHEN 'spilled' THEN
		SET LOCAL txtable.write_buffer = '64kB';
		CALL twin.churn(name, 0.05, true);
		PERFORM set_config('txtable.write_buffer', write_buffer, true);
	WHEN 'own' THEN
		CALL twin.churn(name, 0.02, true);
	WHEN 'clustered' THEN
		PERFORM txtable.cluster(ours);
	WHEN 'compacted' THEN
		-- Aim at three files a bucket, whatever the width of the rows.
		PERFORM txtable.flush(ours);
		PERFORM set_config('txtable.base_file_size',
			greatest(16, sum(bytes) / count(DISTINCT bucket) / 3 / 1024)::int::text, true)
		FROM txtable.files(ours) WHERE current;
		PERFORM txtable.compact(ours);
	END CASE;
END $$;

CREATE PROCEDURE in_every_state(name text, test text) LANGUAGE plpgsql AS $$
DECLARE
	layer text;
	state text;
BEGIN
	FOR layer, state IN VALUES ('deltas', 'deltas alone'), ('compacted', 'base alone'),
		('deltas', 'base and a delta'), ('deltas', 'two deltas'), ('partial', 'partial records'),
		('tail', 'a tail'), ('own', 'own writes'), ('spilled', 'spilled writes'),
		('clustered', 'clustered'), ('compacted', 'compacted')
	LOOP
		CALL twin.add_layer(name, layer);
		IF layer NOT IN ('own', 'spilled') THEN COMMIT; END IF;
		RAISE NOTICE '%: %', state, regexp_replace(twin.outcome(test, listed => true), '^\d+ rows: ', '');
		IF layer <> 'own' THEN COMMIT; END IF;
	END LOOP;
END $$;

---- Scripts

-- Constraints that can be deferred are checked at the step's end.
CREATE FUNCTION play_step(step text, method text, engine text) RETURNS text LANGUAGE plpgsql
SET search_path = trial, twin, public SET client_min_messages = warning
SET default_table_access_method = heap SET txtable.default_merge_engine = last_row AS $$
DECLARE
	role text := substring(step FROM '^AS (\S+) ');
	result text;
BEGIN
	PERFORM set_config('default_table_access_method', method, true),
		set_config('txtable.default_merge_engine', engine, true);
	step := replace(regexp_replace(step, '^AS \S+ ', ''), ':method', method);
	SET CONSTRAINTS ALL DEFERRED;
	PERFORM set_config('role', role, true) WHERE role IS NOT NULL;
	result := twin.outcome(CASE method WHEN 'heap' THEN twin.spell_upsert(step) ELSE step END, listed => true);
	SET CONSTRAINTS ALL IMMEDIATE;
	IF role IS NOT NULL THEN RESET ROLE; END IF;
	RETURN result;
EXCEPTION WHEN OTHERS THEN
	RETURN format('error %s %s', SQLSTATE, SQLERRM);
END $$;

CREATE FUNCTION trial_contents() RETURNS text LANGUAGE sql AS $$
	SELECT string_agg(name || ' with ' || twin.outcome(format('SELECT * FROM ONLY %s', name)), ', ')
	FROM twin.tables_in('trial')
$$;

-- Runs the steps in a new schema, trial.  The state says where a step finds the rows of earlier ones:
--     own                  in the one transaction's memory
--     tail, deltas, base   committed, and there
--     mixed                in those four by turns; plain is the same with txtable's scans off
--     aging                committed, and now and then flushed or compacted
CREATE PROCEDURE play_once(steps text[], state text, ddl bool, INOUT outcomes text[], INOUT contents text[])
LANGUAGE plpgsql AS $$
DECLARE
	place text;
	problem text;
BEGIN
	ASSERT state IN ('heap', 'own', 'tail', 'deltas', 'base', 'mixed', 'plain', 'aging'), 'no state ' || state;
	outcomes := '{}';
	contents := '{}';
	CREATE SCHEMA trial;
	GRANT ALL ON SCHEMA trial TO PUBLIC;
	FOR i IN 1 .. cardinality(steps) LOOP
		place := CASE WHEN state IN ('mixed', 'plain') THEN (ARRAY['own', 'base', 'deltas', 'tail'])[i % 4 + 1]
			WHEN state = 'aging' THEN (ARRAY['', '', 'flushed', '', 'base'])[i % 5 + 1] ELSE state END;
		PERFORM set_config('txtable.enable_custom_scan', (state <> 'plain')::text, true);
		PERFORM set_config('txtable.tail_limit', CASE place WHEN 'deltas' THEN '0' ELSE '1MB' END, true)
		WHERE state <> 'aging';
		outcomes[i] := twin.play_step(steps[i], CASE state WHEN 'heap' THEN 'heap' ELSE 'txtable' END,
			CASE WHEN ddl THEN 'strict' ELSE 'last_row' END);
		IF place <> 'own' THEN COMMIT; END IF;
		IF place IN ('base', 'flushed') THEN
			PERFORM CASE place WHEN 'base' THEN txtable.compact(name) ELSE txtable.flush(name) END
			FROM twin.tables_in('trial') WHERE method = 'txtable';
			COMMIT;
		END IF;
		contents[i] := CASE WHEN ddl THEN twin.trial_contents() END;
	END LOOP;
	COMMIT;
	contents := contents || twin.trial_contents();
	IF EXISTS (SELECT FROM twin.tables_in('trial') JOIN pg_index ON indrelid = name
			WHERE method = 'txtable' AND indisprimary AND pg_relation_size(indexrelid) > current_setting('block_size')::int) THEN
		RAISE WARNING 'WRONG: in state %, a B-tree has contents', state;
	END IF;
	FOR problem IN SELECT v.problem
		FROM (SELECT DISTINCT relid FROM txtable.indexes WHERE schemaname = 'trial' AND kind = 'real') i, txtable.verify(i.relid) v
	LOOP
		RAISE WARNING 'WRONG: in state %, %', state, problem;
	END LOOP;
	SET LOCAL client_min_messages = warning;
	DROP SCHEMA trial CASCADE;
	COMMIT;
END $$;

CREATE PROCEDURE play(script text, states text[] DEFAULT '{own,tail,deltas,base,mixed,plain}',
	ddl bool DEFAULT false) LANGUAGE plpgsql AS $$
DECLARE
	steps text[] := regexp_split_to_array(btrim(script, E' \t\n;'), ';\n\s*');
	state text;
	expected text[];
	expected_contents text[];
	got text[];
	contents text[];
BEGIN
	CALL twin.play_once(steps, 'heap', ddl, expected, expected_contents);
	FOR i IN 1 .. cardinality(steps) LOOP
		CONTINUE WHEN expected[i] = 'done';
		RAISE NOTICE '%: %', rtrim(left(split_part(steps[i], E'\n', 1), 40)), regexp_replace(expected[i], '^\d+ rows: ', '');
	END LOOP;
	FOREACH state IN ARRAY states LOOP
		CALL twin.play_once(steps, state, ddl, got, contents);
		FOR i IN 1 .. cardinality(contents) LOOP
			CONTINUE WHEN (got[i], contents[i]) IS NOT DISTINCT FROM (expected[i], expected_contents[i]);
			RAISE WARNING '%', twin.complaint(format('in state %s, %s', state, coalesce(steps[i], 'the script')),
				concat_ws('; ', got[i], contents[i]), concat_ws('; ', expected[i], expected_contents[i]));
			EXIT;
		END LOOP;
	END LOOP;
END $$;

CREATE PROCEDURE play_ddl(script text, states text[] DEFAULT '{aging}') LANGUAGE plpgsql AS $$
BEGIN
	CALL twin.play(script, states, ddl => true);
END $$;

CREATE PROCEDURE drop_twins() LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
	DROP SCHEMA tx, heap, twin CASCADE;
END $$;

SET search_path = tx, twin, public;
SET max_parallel_workers_per_gather = 0;
