-- Every kind of txtable table in schema "ours", each with a heap twin of the same name in schema
-- "twins", and procedures that write to both.  It uses nothing that release 1.0 lacks.
CREATE SCHEMA ours;
CREATE SCHEMA twins;
CREATE TYPE mood AS ENUM ('sad', 'ok', 'glad');
CREATE TYPE pair AS (n int, s text);
CREATE DOMAIN positive AS int CHECK (VALUE > 0);

-- A column's name says what it holds: a value made from the row's number n and a hash h of that
-- and the seed.  Keys use n alone.
CREATE TABLE recipes (name name PRIMARY KEY, type text, value text) USING heap;
INSERT INTO recipes VALUES
  ('k', 'int', 'n'), ('a', 'int', 'h % 1000'), ('b', 'text', 'md5(h::text)'),
  ('total', 'bigint', 'h % 100'), ('low', 'int', 'h % 500'), ('high', 'text', '(h % 500)::text'),
  ('gone', 'text', 'h::text'), ('added', 'int', 'h % 7'), ('added_later', 'text', 'h::text'),
  -- Keys, which differ in how they are ordered and hashed.
  ('k_text', 'text', $$'é' || n$$), ('k_uuid', 'uuid', 'md5(n::text)::uuid'),
  ('k_numeric', 'numeric', 'n * 0.25 - 50'), ('k_float', 'float8', 'n / 8.0 - 20'),
  ('k_char', '"char"', '(n % 255 - 127)::"char"'), ('k_bigint', 'bigint', '(n - 99) * 5000000000'),
  -- Named for the encodings that their values call for.
  ('constant', 'int', '42'), ('delta', 'timestamptz', 'to_timestamp(1700000000 + n * 60)'),
  ('runs', 'bigint', 'n / 100 * 987654321987'), ('lookup', 'bigint', 'hashint8extended(h % 3, 0)'),
  ('cents', 'numeric(12,2)', 'h % 100000 * 0.01'), ('scaled', 'float8', 'h % 10000 / 100.0'),
  ('split', 'float8', 'sin(h)'), ('plain', 'bytea', 'substr(sha256(h::text::bytea), 1, 1 + h % 12)'),
  ('words', 'uuid', $$('00000000-0000-4000-8000-' || lpad(n::text, 12, '0'))::uuid$$),
  ('alphabet', 'text', 'left(md5(h::text), 12)'),
  ('dictionary', 'text', $$('{red,green,blue}'::text[])[1 + h % 3]$$),
  ('fields', 'text', $$'customer-account/' || h % 997 || '/region-' || h % 89$$),
  ('symbols', 'text', $$(SELECT string_agg(('{Quick,brown,foxes,jump,over,lazy,dogs,which}'::text[])
                          [1 + (hashint4(h # i) & 7)], ' ') FROM generate_series(0, 4 + h % 12) i)$$),
  ('compressed', 'text', $$repeat('text that zstd finds again and again ', 4) || h$$),
  ('sparse', 'int', 'CASE WHEN h % 9 = 0 THEN h END'), ('empty', 'text', 'NULL'),
  -- Other types.
  ('c_bool', 'bool', 'h % 2 = 0'), ('c_char', '"char"', '(h % 255 - 127)::"char"'),
  ('c_int2', 'int2', 'h % 65536 - 32768'), ('c_oid', 'oid', 'h * 2::bigint'),
  ('c_float4', 'float4', $$CASE WHEN h % 50 = 0 THEN 'NaN' ELSE h % 1000 / 8.0 - 60 END$$),
  ('c_numeric', 'numeric', $$CASE WHEN h % 50 = 0 THEN 'NaN' ELSE h * 1e20 END$$),
  ('c_money', 'money', 'h % 1000'), ('c_date', 'date', $$date '2000-01-01' + h % 9000 - 4000$$),
  ('c_time', 'time', 'make_interval(secs => h % 86400)'),
  ('c_interval', 'interval', 'make_interval(months => h % 5, secs => h)'),
  ('c_bpchar', 'char(6)', 'h % 1000'), ('c_name', 'name', $$'name ' || h$$),
  ('c_inet', 'inet', $$inet '10.0.0.0' + h % 70000$$), ('c_macaddr', 'macaddr', 'left(md5(h::text), 12)'),
  ('c_jsonb', 'jsonb', $$jsonb_build_object('h', h)$$), ('c_array', 'int[]', 'ARRAY[h % 3, NULL]'),
  ('c_range', 'int4range', 'int4range(n, n + h % 3)'), ('c_pair', 'pair', 'ROW(h % 5, n)'),
  ('c_mood', 'mood', '(enum_range(NULL::mood))[1 + h % 3]'), ('c_positive', 'positive', '1 + h % 9'),
  ('c_large', 'text', $$CASE WHEN n = 7 THEN repeat(md5(h::text), 4000) END$$);

-- The tables that are written to.  "key" picks rows, also where it is no primary key.
CREATE TABLE subjects (name name, key text[], engine text, rows int) USING heap;

CREATE FUNCTION listed(items text[], pattern text DEFAULT '%s') RETURNS text LANGUAGE sql AS $$
  SELECT string_agg(format(pattern, item, type, value), ', ' ORDER BY place)
  FROM unnest(items) WITH ORDINALITY i (item, place) JOIN recipes ON name = item $$;

CREATE FUNCTION columns_of(name) RETURNS text[] LANGUAGE sql AS $$
  SELECT array_agg(attname::text ORDER BY attnum) FROM pg_attribute
  WHERE attrelid = ('twins.' || $1)::regclass AND attnum > 0 AND NOT attisdropped $$;

-- Runs a statement in both schemas: @ stands for the schema, and text in {braces} is for ours.
CREATE PROCEDURE in_both(statement text) LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE translate(replace(statement, '@', 'ours'), '{}', '');
  EXECUTE regexp_replace(replace(statement, '@', 'twins'), '{[^}]*}', '', 'g');
END $$;

CREATE PROCEDURE add_subject(name name, key text[], others text[], engine text DEFAULT 'last_row',
  options text DEFAULT 'buckets = 2', rows int DEFAULT 400, prefix text DEFAULT '',
  suffix text DEFAULT '') LANGUAGE plpgsql AS $$
BEGIN
  CALL in_both(format('CREATE %s TABLE @.%s (%s %s) %s {USING txtable WITH (auto_maintenance = off, %s)}',
    prefix, name, listed(key || others, '%s %s'),
    CASE WHEN engine IS NOT NULL THEN format(', PRIMARY KEY (%s)', listed(key)) END, suffix,
    concat_ws(', ', 'merge_engine = ' || engine, options)));
  INSERT INTO subjects VALUES (name, key, engine, rows);
END $$;

-- A query for these columns of some rows; with no size, of every other row.
CREATE FUNCTION rows_for(s subjects, columns text[], seed int, size int) RETURNS text
LANGUAGE sql AS $f$
  SELECT format('SELECT %s FROM (SELECT n, hashint4(n * 1000 + %s) & 2147483647 AS h FROM (%s) ns (n)) r',
    listed(columns, '(%3$s)::%2$s'), seed,
    CASE WHEN size IS NULL THEN format('SELECT generate_series(1, %s, 2)', s.rows * 2)
    ELSE format('SELECT DISTINCT 1 + (hashint4(%s * 1000 + g) & 2147483647) %% %s FROM generate_series(1, %s) g',
                seed, s.rows * 2, size) END) $f$;

-- The clause that makes a heap table do what the engine does.
CREATE FUNCTION on_conflict(s subjects, columns text[]) RETURNS text LANGUAGE sql AS $$
  SELECT CASE WHEN s.engine IS NULL THEN '' WHEN s.engine = 'first_row' THEN 'ON CONFLICT DO NOTHING'
    ELSE format('ON CONFLICT (%s) DO UPDATE SET %s %s', listed(s.key),
      string_agg(format('%s = ' || CASE c WHEN 'total' THEN 'coalesce(t.total, 0) + EXCLUDED.total'
                                          WHEN 'low' THEN 'least(t.low, EXCLUDED.low)'
                                          WHEN 'high' THEN 'greatest(t.high, EXCLUDED.high)'
                                          ELSE 'EXCLUDED.%1$s' END, c), ', '),
      CASE s.engine WHEN 'versioned' THEN 'WHERE EXCLUDED.a >= t.a' END) END
  FROM unnest(columns) c WHERE c <> ALL (s.key) $$;

CREATE PROCEDURE upsert(s subjects, columns text[], seed int, size int) LANGUAGE plpgsql AS $$
DECLARE
  rest text := format('%s AS t (%s) %s ', s.name, listed(columns), rows_for(s, columns, seed, size));
BEGIN
  EXECUTE concat('INSERT INTO ours.', rest, CASE s.engine WHEN 'strict' THEN on_conflict(s, columns) END);
  EXECUTE concat('INSERT INTO twins.', rest, on_conflict(s, columns));
END $$;

-- What each twin held at each version of its table, in the columns that are never dropped.
CREATE TABLE digests (name name, version bigint, columns text, digest text, PRIMARY KEY (name, version))
  USING heap;
CREATE TABLE tagged (name name, tag text, version bigint) USING heap;

CREATE VIEW stored AS
  SELECT relname AS name, oid::regclass AS relid FROM pg_class
  WHERE relnamespace = 'ours'::regnamespace AND relkind IN ('r', 'm')
    AND (relpersistence = 'p' OR NOT pg_is_in_recovery());

CREATE FUNCTION answer(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  result text;
BEGIN
  EXECUTE format('SELECT q::text FROM (%s) q', query) INTO result;
  RETURN result;
END $$;

CREATE FUNCTION digest(columns text, source text) RETURNS text LANGUAGE sql AS $$
  SELECT answer(format('SELECT count(*), sum(hashtext(ROW(%s)::text)) FROM %s', columns, source)) $$;

CREATE PROCEDURE note_digests() LANGUAGE sql AS $$
  INSERT INTO digests
  SELECT name, txtable.latest_version(relid), columns, digest(columns, 'twins.' || name)
  FROM stored, listed(array_remove(columns_of(name), 'gone')) columns
  ON CONFLICT DO NOTHING $$;

-- One commit of whole and partial upserts, updates and deletes.  Up to a size of 4 it fits the tail.
CREATE PROCEDURE change_all(seed int, size int) LANGUAGE plpgsql AS $$
DECLARE
  s subjects;
  schema text;
BEGIN
  PERFORM set_config('txtable.tail_limit', CASE WHEN size <= 4 THEN '1MB' ELSE '0' END, true);
  FOR s IN TABLE subjects LOOP
    CALL upsert(s, columns_of(s.name), seed, size);
    CONTINUE WHEN size IS NULL;
    CALL upsert(s, s.key || CASE s.engine WHEN 'aggregation' THEN '{low}' ELSE '{a}' END::text[], -seed, size);
    FOREACH schema IN ARRAY '{ours,twins}'::text[] LOOP
      EXECUTE format('UPDATE %s.%s SET a = a + 1 WHERE (%s) IN (%s)', schema, s.name, listed(s.key),
                     rows_for(s, s.key, seed - 1, size / 2));
      EXECUTE format('DELETE FROM %s.%s WHERE (%s) IN (%s)', schema, s.name, listed(s.key),
                     rows_for(s, s.key, seed - 2, size / 4));
    END LOOP;
  END LOOP;
  COMMIT;
  CALL note_digests();
END $$;

CREATE PROCEDURE maintain_all(task text) LANGUAGE sql AS $$
  SELECT answer(format('SELECT txtable.%s(%L)', task, relid)) FROM stored $$;

CREATE PROCEDURE tag_all(tag text) LANGUAGE sql AS $$
  INSERT INTO tagged SELECT name, tag, txtable.create_tag(relid, tag) FROM stored $$;

-- For a table whose history starts afresh.
CREATE PROCEDURE forget(name) LANGUAGE sql AS $$
  DELETE FROM digests WHERE name = $1;
  DELETE FROM tagged WHERE name = $1 $$;

CALL add_subject('keyed', '{k}', '{a,b}', rows => 4500);
CALL add_subject('keyless', '{k}', '{a,b}', NULL);
CALL add_subject('unlogged', '{k}', '{a,b}', prefix => 'UNLOGGED');
CALL add_subject('forgetful', '{k}', '{a,b}', options => $$retention = '0', compression_level = 0$$);
CALL add_subject('altered', '{k}', '{gone,a,b}');
CALL add_subject('first_row', '{k_text}', '{a,b}', 'first_row');
CALL add_subject('versioned', '{k_uuid}', '{a,b}', 'versioned', 'buckets = 2, version_column = a');
CALL add_subject('aggregation', '{k_numeric}', '{a,total,low,high}', 'aggregation',
                 $$buckets = 2, aggregates = 'total=sum, low=min, high=max'$$);
CALL add_subject('strict', '{k_float}', '{a,b}', 'strict');
CALL add_subject('compound', '{k_char,k_bigint}', '{a,b}', options => 'buckets = 3, bucket_key = k_char');
CALL add_subject('encodings', '{k}', '{a,constant,delta,runs,lookup,cents,scaled,split,plain,words,
                 alphabet,dictionary,fields,symbols,compressed,sparse,empty}', options => 'buckets = 1');
SELECT array_agg(name ORDER BY name) AS types FROM recipes WHERE name LIKE 'c\_%' \gset
CALL add_subject('types', '{k}', 'a'::text || :'types'::text[], options => 'buckets = 1', rows => 200);
CALL add_subject('parted', '{k}', '{a,b}', suffix => 'PARTITION BY HASH (k)');
CALL in_both('CREATE TABLE @.part0 PARTITION OF @.parted FOR VALUES WITH (MODULUS 2, REMAINDER 0)');
CALL in_both('CREATE TABLE @.part1 PARTITION OF @.parted FOR VALUES WITH (MODULUS 2, REMAINDER 1)');
CREATE INDEX ON ours.keyed (b);
CREATE INDEX ON ours.types (c_char);
CREATE INDEX ON ours.types USING hash (c_date);
CALL change_all(0, NULL);
CALL in_both('CREATE MATERIALIZED VIEW @.materialized {USING txtable WITH (auto_maintenance = off)}
              AS SELECT k, a, b FROM twins.altered');
CALL note_digests();
