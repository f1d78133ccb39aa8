-- All that a table's history shows, so as to compare it before and after a change.
--
--     past(table [, left_out])                 one row for each thing that can be read: its rows' digest
--     keeps_past(table, statement [, left_out])   runs the statement, which must change none of them;
--                                              returns what was compared.  left_out names columns
--                                              that the statement adds or drops
--
-- The streams of a partition are those of its root.
CREATE FUNCTION digest_of(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	digest text;
BEGIN
	EXECUTE format('SELECT count(*) || '' '' || coalesce(sum(hashtextextended(r::text, 0)), 0) FROM (%s) r', query) INTO digest;
	RETURN digest;
END $$;

CREATE FUNCTION past(t regclass, left_out text[] DEFAULT '{}') RETURNS TABLE (kind text, which text, digest text)
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
	type text := (pg_identify_object('pg_class'::regclass, t, 0)).identity;
	root regclass := coalesce(pg_partition_root(t), t);
	rows text := format('SELECT to_jsonb(r) - %L::text[] FROM %%s r', left_out);
	changes text := format('SELECT version, committed_at, operation, to_jsonb(old_row) - %1$L::text[] o,
		to_jsonb(new_row) - %1$L::text[] n FROM %%s', left_out);
	versions bigint[] := ARRAY(SELECT version FROM txtable.history(t));
	latest bigint := txtable.latest_version(t);
BEGIN
	RETURN QUERY VALUES ('present', '', digest_of(format(rows, type))),
		('history', '', digest_of(format('SELECT *, %s FROM txtable.history(%L)', latest, type)));
	RETURN QUERY SELECT 'version', v::text, digest_of(format(rows, format('txtable.version_as_of(NULL::%s, %s)', type, v)))
		FROM unnest(versions) v;
	RETURN QUERY SELECT 'tag', concat_ws(' ', name, version, committed_at),
		digest_of(format(rows, format('txtable.version_as_of(NULL::%s, %s)', type, version))) FROM txtable.tags(t);
	RETURN QUERY SELECT 'changes', v::text, digest_of(format(changes, format('txtable.changes(NULL::%s, %s, %s)', type, v, latest))) ||
			digest_of(format(rows, format('txtable.version_between(NULL::%s, %s, %s)', type, v, latest)))
		FROM unnest(ARRAY[versions[1], versions[cardinality(versions) * 2 / 3]]) v WHERE v IS NOT NULL;
	RETURN QUERY SELECT 'stream', concat_ws(' ', name, status, version), digest_of(format(changes,
			format('txtable.peek_stream(NULL::%s, %L)', (pg_identify_object('pg_class'::regclass, root, 0)).identity, name)))
		FROM txtable.streams WHERE relid = root AND partition = t;
END $$;

CREATE FUNCTION keeps_past(t regclass, statement text, left_out text[] DEFAULT '{}') RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
	before text[] := ARRAY(SELECT p::text FROM past(t, left_out) p);
	after text[];
	compared text;
BEGIN
	EXECUTE statement;
	SELECT array_agg(p::text), format('%s versions, %s tags, %s streams', count(*) FILTER (WHERE kind = 'version'),
			count(*) FILTER (WHERE kind = 'tag'), count(*) FILTER (WHERE kind = 'stream'))
		INTO after, compared FROM past(t, left_out) p;
	IF NOT (before @> after AND after @> before) THEN
		RAISE 'WRONG: % changed the past', statement USING DETAIL = format('Lost %s and gained %s.',
			ARRAY(SELECT unnest(before) EXCEPT SELECT unnest(after)), ARRAY(SELECT unnest(after) EXCEPT SELECT unnest(before)));
	END IF;
	ASSERT NOT EXISTS (SELECT FROM txtable.verify(t)), (SELECT min(v::text) FROM txtable.verify(t) v);
	RETURN compared;
END $$;
