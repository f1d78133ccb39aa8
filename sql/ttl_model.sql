-- Seeded random writes, expiry, savepoints and maintenance, against DELETE on a heap twin.  Most
-- calls find nothing due, so a floor that is too high would leave rows behind.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
CREATE TABLE heap.expired (k int, seen date);
CREATE TABLE tally (rows_went bool);

-- Times and ttls are so many years apart that no test runs across a cutoff.
CREATE FUNCTION random_write(keys int, merge text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	seen text := format('current_date - 1000 * nullif((g + %s) %% %s, 1)', pick(9), one_of('2', '3', '3', '3', '4', '9'));
	source text := format('FROM generate_series(%1$s, %1$s + %2$s) g', pick(keys), one_of('0', '9', (keys / 2)::text));
BEGIN
	CASE pick(6)
	WHEN 0 THEN CALL on_both(format('INSERT INTO t (k, a) SELECT g, 1 %s /*upsert a*/', source));
	WHEN 1 THEN CALL on_both(format('DELETE FROM t WHERE k %% 7 = %s', pick(7)));
	WHEN 2 THEN CALL on_both(format('UPDATE t SET seen = seen - 1000 WHERE k = %s', pick(keys)));
	ELSE
		source := format(one_of('INSERT INTO t (k, seen) SELECT g, %s %s', 'INSERT INTO t SELECT g, 1, %s %s'), seen, source);
		CALL on_both(source, source || ' ON CONFLICT (k) DO UPDATE SET seen = ' || merge);
	END CASE;
END $$;

CREATE FUNCTION expire_both(days int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	ours bigint := txtable.apply_ttl('t');
	twins bigint;
BEGIN
	WITH gone AS (DELETE FROM heap.t WHERE seen < now() - days * interval '1 day' RETURNING k, seen)
	INSERT INTO heap.expired TABLE gone;
	GET DIAGNOSTICS twins = ROW_COUNT;
	ASSERT ours = twins, format('WRONG: %s rows expired, not %s', ours, twins);
	INSERT INTO tally VALUES (ours > 0);
END $$;

CREATE PROCEDURE run(seed float8, keys int, steps int, options text, merge text, indexed bool DEFAULT false) LANGUAGE plpgsql AS $$
DECLARE
	days int := 3500;
BEGIN
	PERFORM setseed(seed);
	TRUNCATE heap.expired;
	CALL create_both('t', 'k int PRIMARY KEY, a int DEFAULT 1, seen date', 'ttl = ''3500 days'', ttl_column = seen, ' || options);
	IF indexed THEN CREATE INDEX ON t (seen); END IF;
	COMMIT;
	FOR i IN 1 .. steps LOOP
		PERFORM set_config('txtable.tail_limit', one_of('0', '1MB'), true);
		PERFORM random_write(keys, merge);
		COMMIT;
		IF pick(3) = 0 THEN
			EXECUTE format('SELECT txtable.%s(''t'')', one_of('flush', 'cluster', 'compact', 'expire'));
		ELSIF pick(10) = 0 THEN
			days := 1500 + 1000 * pick(4);
			EXECUTE format('ALTER TABLE t SET (ttl = ''%s days'')', days);
		END IF;
		COMMIT;

		CONTINUE WHEN pick(4) = 0;
		IF pick(4) = 0 THEN
			BEGIN
				PERFORM random_write(keys, merge), expire_both(days);
				RAISE division_by_zero;
			EXCEPTION WHEN division_by_zero THEN
			END;
		END IF;
		IF pick(6) > 0 THEN PERFORM expire_both(days); END IF;
		IF pick(8) = 0 THEN ROLLBACK; ELSE COMMIT; END IF;
	END LOOP;
	CALL on_both('TABLE t');
	IF options !~ 'retention' THEN
		CALL on_both($q$SELECT (old_row).k, (old_row).seen FROM txtable.changes(NULL::t, 0, txtable.latest_version('t'))
			WHERE operation = 'expire'$q$, 'TABLE expired');
	END IF;
	ASSERT NOT EXISTS (SELECT FROM txtable.verify('t'));
	DROP TABLE t, heap.t;
END $$;
\set ECHO all

CALL run(0.1, 30, 150, 'buckets = 1', 'EXCLUDED.seen');
CALL run(0.2, 300, 150, 'buckets = 3, retention = 0', 'EXCLUDED.seen');
CALL run(0.3, 9000, 30, 'buckets = 2', 'EXCLUDED.seen', indexed => true);
CALL run(0.4, 100, 100, $$buckets = 2, merge_engine = aggregation, aggregates = 'seen=min'$$, 'least(t.seen, EXCLUDED.seen)');
SELECT rows_went, count(*) >= 30 AS often FROM tally GROUP BY 1 ORDER BY 1;

CALL drop_twins();
