-- Included by tests that compare txtable with heap.  CALL twins(script) runs each line of the
-- script in two schemas, whose tables are heap and txtable (strict, so that INSERT means the same).
-- It prints what a line returned or raised, and complains if the two differ in that or, afterwards,
-- in the contents of any table.  Between lines it commits, and by turns flushes or compacts.
CREATE SCHEMA on_heap;
CREATE SCHEMA on_txtable;
GRANT ALL ON SCHEMA on_heap, on_txtable TO PUBLIC;

CREATE FUNCTION twin_outcome(method text, line text) RETURNS text LANGUAGE plpgsql
SET client_min_messages = warning AS $$
DECLARE
	row record;
	rows text[] = '{}';
BEGIN
	PERFORM set_config('search_path', 'on_' || method || ', public', true),
		set_config('default_table_access_method', method, true),
		set_config('txtable.default_merge_engine', 'strict', true);
	SET CONSTRAINTS ALL DEFERRED;
	line = replace(line, ':method', method);
	IF line ~ '^AS ' THEN
		PERFORM set_config('role', split_part(line, ' ', 2), true);
		line = regexp_replace(line, '^AS \S+ ', '');
	END IF;
	IF line ~ '^(SELECT|TABLE) | RETURNING ' THEN
		FOR row IN EXECUTE line LOOP
			rows = rows || row::text;
		END LOOP;
	ELSE
		EXECUTE line;
	END IF;
	SET CONSTRAINTS ALL IMMEDIATE;
	RESET ROLE;
	RETURN (SELECT string_agg(r, ' ' ORDER BY r COLLATE "C") FROM unnest(rows) r);
EXCEPTION WHEN OTHERS THEN
	RETURN SQLSTATE || ' ' || replace(SQLERRM, 'on_' || method || '.', '');
END $$;

CREATE FUNCTION twin_tables(method text) RETURNS SETOF pg_class LANGUAGE sql AS $$
	SELECT * FROM pg_class
	WHERE relnamespace = ('on_' || method)::regnamespace AND relkind IN ('r', 'm') AND relispopulated
$$;

CREATE FUNCTION twin_contents(method text) RETURNS text LANGUAGE sql AS $$
	SELECT string_agg(relname || ': ' || public.twin_outcome(method, format(
		'SELECT count(*), sum(hashtext(whole::text)) FROM ONLY %I whole', relname)), ', ' ORDER BY relname)
	FROM public.twin_tables(method)
$$;

CREATE PROCEDURE twins(script text, one_transaction boolean = false) LANGUAGE plpgsql AS $$
DECLARE
	line text;
	turn int = 0;
	heap text;
	ours text;
BEGIN
	FOREACH line IN ARRAY regexp_split_to_array(btrim(script, E'\n\t'), '\n(?!\t\t)\t?') LOOP
		heap = public.twin_outcome('heap', line);
		ours = public.twin_outcome('txtable', line);
		IF heap IS DISTINCT FROM ours THEN
			RAISE WARNING 'DIFFERENT: % gave % on heap, and %', line, heap, ours;
		ELSIF ours IS NOT NULL THEN
			RAISE NOTICE '%: %', left(line, 40), ours;
		END IF;
		IF NOT one_transaction THEN
			COMMIT;
			turn = turn + 1;
			PERFORM CASE turn % 5 WHEN 2 THEN txtable.flush(t.oid)::text WHEN 4 THEN txtable.compact(t.oid)::text END
			FROM public.twin_tables('txtable') t JOIN pg_am ON pg_am.oid = relam WHERE amname = 'txtable';
		END IF;
		heap = public.twin_contents('heap');
		ours = public.twin_contents('txtable');
		IF heap IS DISTINCT FROM ours THEN
			RAISE WARNING 'DIFFERENT: after % heap has %, and txtable %', line, heap, ours;
		END IF;
	END LOOP;
END $$;

CREATE PROCEDURE drop_twins() LANGUAGE sql SET client_min_messages = warning AS $$
	DROP SCHEMA on_heap, on_txtable CASCADE;
	DROP ROUTINE twins, twin_contents, twin_tables, twin_outcome, drop_twins;
$$;
