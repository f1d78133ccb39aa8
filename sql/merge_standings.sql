-- Under the engines that choose among rows, aggregates reuse one merge of a bucket's older files.
-- They give heap's answers whatever is written later, in the present and the past, and in parallel.
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/twin.sql
\set ECHO all
SET jit = off;

-- Where ours remembers a delete, heap's twin keeps a row that is gone.
CREATE FUNCTION twin.upsert(engine text, columns text[]) RETURNS text LANGUAGE sql AS $$
	SELECT ' ON CONFLICT (k) DO ' || CASE engine WHEN 'first_row' THEN 'NOTHING' ELSE
		'UPDATE SET ' || string_agg(format('%1$s = excluded.%1$s', name), ', ') || ' WHERE excluded.v >= t.v' END
	FROM unnest(columns) name
$$;

-- About half of the events lose.  `spell` makes a key of the number n.
CREATE PROCEDURE twin.write(engine text, spell text, kind text, step int) LANGUAGE plpgsql AS $$
DECLARE
	salt int := pick(1000);
	numbers text := format('generate_series(%s, 9900, %s) n', 1 + salt % step, step);
	chosen text := format('k IN (SELECT %s FROM %s) AND NOT gone', spell, numbers);
	event text := format('%s, hashint4(n + %s) & 7, %2$s', spell, salt);
	whole text := format('INSERT INTO t SELECT %s, n || ''/%s'', %s FROM %s', event, salt,
		CASE engine WHEN 'deleting' THEN format('(n + %s) %% 5 = 0', salt) ELSE 'false' END, numbers);
	partial text := format('INSERT INTO t (k, v, a) SELECT %s FROM %s', event, numbers);
BEGIN
	CASE kind
	WHEN 'whole' THEN
		CALL on_both(format('WITH w AS (%s) SELECT', whole),
			format('WITH w AS (%s) SELECT', whole || upsert(engine, '{v,a,b,gone}')));
	WHEN 'partial' THEN
		CALL on_both(format('WITH w AS (%s) SELECT', partial),
			format('WITH w AS (%s) SELECT', partial || replace(upsert(engine, '{v,a,gone}'), ' WHERE',
				', b = CASE WHEN NOT t.gone THEN t.b END WHERE')));
	WHEN 'update' THEN
		CALL on_both(format('UPDATE t SET v = 3, a = -a WHERE %s', chosen));
	WHEN 'delete' THEN
		CALL on_both(format('DELETE FROM t WHERE %s', chosen));
	END CASE;
END $$;

CREATE PROCEDURE twin.read(ours text DEFAULT 't', theirs text DEFAULT 't') LANGUAGE plpgsql AS $$
DECLARE
	list text;
BEGIN
	CALL use_workers(pick(6) = 0);
	FOREACH list IN ARRAY ARRAY['count(*)', one_of('sum(a), sum(v)', 'count(b), max(a)',
		'sum(hashtext(k::text || b)::bigint * v + a)', 'count(*) FILTER (WHERE a > 500)')]
	LOOP
		CALL on_both(format('SELECT %s FROM %s', list, ours), format('SELECT %s FROM %s WHERE NOT gone', list, theirs));
	END LOOP;
	list := format('SELECT %s FROM %%s ORDER BY 1 DESC NULLS LAST LIMIT %s', one_of('k', 'a'), one_of('5', '200'));
	CALL on_both(format(list, ours), format(list, theirs || ' WHERE NOT gone'));
	CALL use_workers(false);
END $$;

CREATE PROCEDURE twin.start(engine text, type text, spell text) LANGUAGE plpgsql AS $$
BEGIN
	CALL create_both('t', format('k %s PRIMARY KEY, v int, a int, b text, gone bool DEFAULT false', type),
		'buckets = 1, merge_engine = ' || CASE engine WHEN 'first_row' THEN engine ELSE
			'versioned, version_column = v' END || CASE engine WHEN 'deleting' THEN ', delete_column = gone' ELSE '' END);
	CALL on_both(format('INSERT INTO t SELECT %s, 3, n, n, false FROM generate_series(1, 9000) n', spell));
	COMMIT;
	CALL add_layer('t', 'compacted');
	COMMIT;
	FOR step IN 5 .. 7 LOOP
		SET LOCAL txtable.tail_limit = 0;
		CALL write(engine, spell, 'whole', step);
		COMMIT;
	END LOOP;
END $$;

CREATE PROCEDURE twin.trial(engine text, type text, spell text, seed float8) LANGUAGE plpgsql AS $$
DECLARE
	earlier bigint;
BEGIN
	PERFORM setseed(seed);
	CALL start(engine, type, spell);
	FOR round IN 1 .. 36 LOOP
		PERFORM set_config('txtable.tail_limit', one_of('0', '0', '16MB'), true),
			set_config('txtable.write_buffer', one_of('64kB', '64MB'), true);
		FOR statement IN 0 .. pick(2) LOOP
			CALL write(engine, spell, CASE WHEN round % 12 = 10 THEN 'partial' ELSE
				one_of('whole', 'whole', 'whole', 'update', 'delete') END, one_of('6', '21', '35', '700')::int);
			IF pick(3) = 0 THEN CALL read(); END IF;
		END LOOP;
		IF pick(8) = 0 THEN ROLLBACK; ELSE COMMIT; END IF;
		IF pick(3) = 0 THEN PERFORM txtable.flush('t'); END IF;
		IF pick(6) = 0 THEN CALL add_layer('t', 'clustered'); END IF;
		IF round % 12 = 0 THEN CALL add_layer('t', 'compacted'); END IF;
		COMMIT;
		CALL read();
		IF round % 4 = 0 THEN
			IF earlier IS NOT NULL THEN
				CALL read(format('txtable.version_as_of(NULL::t, %s)', earlier), 'earlier');
				DROP TABLE heap.earlier;
			END IF;
			earlier := txtable.latest_version('t');
			CREATE TABLE heap.earlier AS TABLE heap.t;
		END IF;
		COMMIT;
	END LOOP;
	DROP TABLE tx.t, heap.t, heap.earlier;
END $$;

CALL trial('versioned', 'int', 'n', 0.1);
CALL trial('deleting', 'int', 'n', 0.2);
CALL trial('deleting', 'uuid', 'md5(n::text)::uuid', 0.3);
CALL trial('first_row', 'text', $$'event ' || n$$, 0.4);

-- Only the first count reads keys and versions, until DDL changes what the records leave unnamed.
CREATE FUNCTION twin.count_reads() RETURNS bool LANGUAGE sql AS $$
	SELECT (node->'Bytes Read')::bigint > 0 FROM scans('SELECT count(*) FROM t', 'ANALYZE, BUFFERS') node
$$;
CALL start('deleting', 'int', 'n');
SELECT count_reads() FROM generate_series(1, 2);
CALL on_both('ALTER TABLE t ADD c int DEFAULT 7');
SELECT count_reads() FROM generate_series(1, 2);
SELECT same('SELECT sum(a), sum(c) FROM t', 'SELECT sum(a), sum(c) FROM t WHERE NOT gone');
CALL on_both('ALTER TABLE t DROP c');
SELECT count_reads() FROM generate_series(1, 2);
CALL read();

-- No base, a file of two segments in which keys run on from group to group, and version groups
DROP TABLE tx.t, heap.t;
CALL create_both('t', 'k int PRIMARY KEY, v int, a int, w int, b int',
	'buckets = 1, merge_engine = versioned, version_groups = ''v(a), w(b)''');
CREATE VIEW twin.events AS SELECT n / 3 AS k, hashint4(n) & 7 AS v, n FROM generate_series(1, 280000) n;
INSERT INTO t SELECT k, v, n, v, -n FROM events ORDER BY n;
INSERT INTO heap.t SELECT DISTINCT ON (k) k, v, n, v, -n FROM events ORDER BY k, v DESC, n DESC;
SELECT rows FROM txtable.files('t') WHERE current;
\set sums 'SELECT count(*), sum(a), sum(b), sum(v) FROM t'
SELECT count_reads(), same(:'sums') FROM generate_series(1, 2);
CALL on_both('INSERT INTO t (k, w, b) SELECT k, 8, 1 FROM generate_series(0, 93333, 2048 / 3) k /*upsert w, b*/');
SELECT same(:'sums');

CALL drop_twins();
