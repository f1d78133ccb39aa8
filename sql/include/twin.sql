-- CALL twin(script) runs statements on heap tables and prints what came of each.  It then runs them
-- on txtable tables, with the rows in each kind of storage in turn, and reports any difference in
-- those results or in the tables' final contents.
--
-- Statements end with a semicolon at the end of a line.  On heap, "/*upsert a, b*/" becomes the
-- ON CONFLICT (k) clause that sets those columns.  Drop schema twin when done.
CREATE SCHEMA twin;
SET search_path = twin;

CREATE FUNCTION outcome(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	result record;
	results text[];
	count bigint;
BEGIN
	IF statement !~ '^(SELECT|TABLE)|RETURNING' THEN
		EXECUTE statement;
		GET DIAGNOSTICS count = ROW_COUNT;
		RETURN CASE WHEN statement ~ '^(INSERT|UPDATE|DELETE|MERGE)' THEN count END;
	END IF;
	FOR result IN EXECUTE statement LOOP
		results := results || result::text;
	END LOOP;
	RETURN coalesce(string_agg(r, ' ' ORDER BY r COLLATE "C"), 'none') FROM unnest(results) r;
EXCEPTION WHEN OTHERS THEN
	RETURN 'error ' || SQLSTATE || CASE WHEN SQLSTATE ~ '^(XX|0A|42)' THEN ' ' || SQLERRM ELSE '' END;
END $$;

CREATE FUNCTION for_heap(statement text) RETURNS text LANGUAGE sql AS $$
	SELECT regexp_replace(statement, '/\*upsert .*\*/', 'ON CONFLICT (k) DO UPDATE SET ' ||
		regexp_replace(coalesce(substring(statement FROM '/\*upsert (.*)\*/'), ''), '\w+',
			'\& = EXCLUDED.\&', 'g'))
$$;

CREATE FUNCTION tables() RETURNS SETOF regclass LANGUAGE sql AS $$
	SELECT oid FROM pg_class WHERE relnamespace = to_regnamespace('trial') AND relkind = 'r'
	ORDER BY relname
$$;

CREATE FUNCTION digest(name regclass) RETURNS text LANGUAGE sql AS $$
	SELECT twin.outcome(format('SELECT count(*), sum(hashtext(ROW(r.*)::text)) FROM %s r', name))
$$;

-- Place is where each statement finds the rows of those before it.
CREATE PROCEDURE trial(script text, place text, custom_scan bool, INOUT outcomes text[])
LANGUAGE plpgsql AS $$
DECLARE
	statement text;
	step int := 0;
	here text;
BEGIN
	CREATE SCHEMA trial;
	FOREACH statement IN ARRAY regexp_split_to_array(btrim(script, E' \t\n;'), ';\n\s*') LOOP
		step := step + 1;
		here := CASE place WHEN 'mixed' THEN (ARRAY['write set', 'base', 'delta', 'tail'])[step % 4 + 1]
			ELSE place END;
		SET LOCAL search_path = trial, twin;
		SET LOCAL client_min_messages = warning;
		PERFORM set_config('txtable.enable_custom_scan', custom_scan::text, true),
			set_config('default_table_access_method', CASE here WHEN 'heap' THEN here ELSE 'txtable' END, true),
			set_config('txtable.tail_limit', CASE here WHEN 'delta' THEN '0' ELSE '1MB' END, true);
		outcomes := outcomes || outcome(CASE here WHEN 'heap' THEN for_heap(statement) ELSE statement END);
		CONTINUE WHEN here = 'write set';
		COMMIT;
		IF here = 'base' THEN
			PERFORM txtable.compact(t) FROM twin.tables() t;
			COMMIT;
		END IF;
	END LOOP;
	COMMIT;
	outcomes := outcomes || ARRAY(SELECT twin.digest(t) FROM twin.tables() t);
	IF place <> 'heap' AND EXISTS (SELECT FROM pg_index, twin.tables() t WHERE indrelid = t AND
			pg_relation_size(indexrelid) > current_setting('block_size')::int) THEN
		RAISE WARNING '%: a B-tree has contents', place;
	END IF;
	SET LOCAL client_min_messages = warning;
	DROP SCHEMA trial CASCADE;
	COMMIT;
END $$;

CREATE PROCEDURE twin(script text) LANGUAGE plpgsql AS $$
DECLARE
	statements int := cardinality(regexp_split_to_array(btrim(script, E' \t\n;'), ';\n'));
	expected text[];
	got text[];
	place text;
	custom_scan bool;
BEGIN
	CALL twin.trial(script, 'heap', true, expected);
	RAISE NOTICE '%', array_to_string(expected[:statements], ' | ');
	FOR place, custom_scan IN VALUES ('write set', true), ('tail', true), ('delta', true),
		('base', true), ('mixed', true), ('mixed', false)
	LOOP
		got := NULL;
		CALL twin.trial(script, place, custom_scan, got);
		FOR i IN 1 .. cardinality(expected) LOOP
			IF got[i] IS DISTINCT FROM expected[i] THEN
				RAISE WARNING '%, custom scan %: step % gave %, not %', place, custom_scan, i, got[i], expected[i];
				EXIT;
			END IF;
		END LOOP;
	END LOOP;
END $$;
