-- How a heap table spells a plain INSERT under a merge engine.  Include twin.sql first.
--
-- The table is heap.t, as o.  `source` is a query that gives the columns `named`, the key among them.
-- The rules are a JSON object, and with none the last row wins:
--     "a": expression     what a named column becomes
--     "where": condition  when the row is changed at all
--     "groups": {column: its version column, ...}, with the version columns themselves
--     "others": condition when the columns in no group are set
--     "ignored": column   gets true if no group's version won, and no other column was named
CREATE FUNCTION twin.spell_engine(rules jsonb, key text, named text, source text) RETURNS text
LANGUAGE sql SET jit = off AS $$
	WITH columns AS (
		SELECT attname::text AS name, atttypid::regtype AS type, version, is_named,
			CASE WHEN is_named THEN attname::text ELSE coalesce(pg_get_expr(adbin, adrelid), 'NULL') END AS proposed,
			CASE WHEN version = ANY (names) THEN version || ' IS NOT NULL' WHEN version IS NOT NULL THEN 'false' END AS given,
			CASE WHEN version IS NULL THEN coalesce(rules->>'others', 'true')
				ELSE format('EXCLUDED.%1$s IS NOT NULL AND (o.%1$s IS NULL OR EXCLUDED.%1$s >= o.%1$s)', version) END AS wins
		FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum), string_to_array(named, ', ') names,
			LATERAL (SELECT rules->'groups'->>attname, attname = ANY (names)) c (version, is_named)
		WHERE attrelid = to_regclass('heap.t') AND (is_named OR version IS NOT NULL) ORDER BY attnum)
	SELECT format('INSERT INTO heap.t AS o (%s) SELECT %s FROM (%s) s ON CONFLICT (%s) DO UPDATE SET %s%s WHERE %s',
		string_agg(name, ', '),
		string_agg(CASE WHEN given IS NULL THEN name ELSE format('CASE WHEN %s THEN %s::%s END', given, proposed, type) END, ', '),
		source, key,
		string_agg(format('%s = CASE WHEN %s THEN %s ELSE o.%1$s END', name, wins, coalesce(rules->>name, 'EXCLUDED.' || name)),
			', ') FILTER (WHERE is_named),
		', ' || (rules->>'ignored') || ' = NOT (' ||
			string_agg(wins, ' OR ') FILTER (WHERE is_named AND name <> ALL (string_to_array(key, ', '))) || ')',
		coalesce(rules->>'where', 'true'))
	FROM columns
$$;
