-- Compares random queries with heap under random settings.  It needs twin.sql.
--
--     CALL run_random(n)    tries n queries from the test's pg_temp.query(), and adds to `outcomes`
--
-- A test may replace pg_temp.vary(), to change more settings and note what it likes of them.

CREATE TEMP TABLE outcomes (query text, settings text, outcome text);

CREATE FUNCTION pg_temp.vary(query text) RETURNS text LANGUAGE sql AS 'SELECT NULL';

CREATE PROCEDURE twin.run_random(queries int) LANGUAGE plpgsql AS $$
DECLARE
	query text;
	settings text;
BEGIN
	FOR i IN 1..queries LOOP
		query := pg_temp.query();
		CALL use_workers(random() < 0.25);
		settings := concat_ws(' ', current_setting('max_parallel_workers_per_gather'),
			set_config('work_mem', one_of('64kB', '192kB', '4MB', '4MB'), true),
			set_config('parallel_leader_participation', (random() < 0.8)::text, true),
			pg_temp.vary(query));
		INSERT INTO outcomes VALUES (query, settings, same_via(query));
	END LOOP;
END $$;
