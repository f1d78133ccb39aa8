-- Options: spellings, values, and how they follow the table and its columns.
CREATE FUNCTION options(regclass) RETURNS text LANGUAGE sql
	RETURN (SELECT array_to_string(reloptions, '; ') FROM pg_class WHERE oid = $1);
CREATE FUNCTION try_options(list text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	result text;
	advice text;
	hint text;
BEGIN
	EXECUTE format('CREATE TABLE o (a int, "B c" int, "Ver" int, n int, "x""y" bool, j json, s text, d date,
		g int GENERATED ALWAYS AS (n) STORED, PRIMARY KEY (a, "B c")) USING txtable WITH (%s)', list);
	result = options('o');
	DROP TABLE o;
	RETURN result;
EXCEPTION WHEN OTHERS THEN
	GET STACKED DIAGNOSTICS advice = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
	RETURN format('%s %s. %s%s', SQLSTATE, SQLERRM, advice, hint);
END $$;
\pset format unaligned
\pset tuples_only on

-- Accepted.
SELECT try_options(list) FROM string_to_table($$buckets = 1, fillfactor = 70, transactional
"write.bucket.num" = ' 010 ', "acid.data.retain.hours" = 1.5, "bucket.key" = 'A'
bucket.key = ' "B c" ,a ', "BUCKETS" = 4096, compression_level = 0, auto_maintenance = False
bucket_key = "B c", retention = 0
bucket_key = 'B c', retention = ' 7 DAYS '
retention = '1000 years', compression_level = 22
"table.merge-engine" = 'Versioned', "table.merge-engine.versioned.ver-column" = 'Ver'
merge_engine = 'FIRST-ROW'
merge_engine = aggregation, aggregates = ' N = SUM,"x""y"=Bool_Or , j=last_non_null'
"bucket.num" = 3, "table.merge-engine" = 'LastRow', delete_column = "x""y", ttl = ' 1 month 2 Hours', ttl_column = D
merge_engine = FirstRow
merge_engine = versioned, version_groups = ' Ver ( N,j ) ,d("x""y"), s( )'
merge_engine = versioned, version_groups = 'n(s)', version_column = 'Ver'
merge_engine = versioned, version_column = n, delete_column = '"x""y"'
merge_engine = aggregation, aggregates = 's = ListAgg ( '',"'''' '' ), n=product, j=first_non_null'
"fields.S.listagg.delimiter" = ' | ', "fields.s.agg" = ' LISTAGG ', merge_engine = aggregation, aggregates = 'n=sum'
merge_engine = aggregation, "fields.Ver.agg" = last_value_ignore_nulls, "Fields.N.Agg" = 'first_value_ignore_nulls'
merge_engine = aggregation, "fields.x""y.agg" = bool_or, "fields.s.agg" = string_agg, "fields.s.string_agg.delimiter" = ''$$, E'\n') list;

CREATE TABLE o (k int PRIMARY KEY, timestamp timestamp) USING txtable
	WITH (merge_engine = versioned, version_column = timestamp);
SELECT options('o');
DROP TABLE o;

-- Rejected.
SELECT try_options(list) FROM string_to_table($$bukets = 1
buckets = 0
buckets = 4097
buckets = 2.5
buckets = '99999999999999999999'
buckets = 2, "write.bucket.num" = 2
fillfactor = 1
compression_level = 23
retention = 7
retention = '-1 day'
retention = '1 day ago'
retention = 'soon'
retention = 'infinity'
retention = '1001 years'
"acid.data.retain.hours" = '1 day'
auto_maintenance = sometimes
transactional = false
merge_engine = newest
bucket_key = ''
bucket_key = 'a,'
bucket_key = '"a'
bucket_key = 'a, A'
bucket_key = n
bucket_key = ctid
merge_engine = versioned
version_column = n
merge_engine = versioned, version_column = a
merge_engine = versioned, version_column = j
merge_engine = versioned, version_column = 'n, "Ver"'
aggregates = 'n=sum'
merge_engine = aggregation, aggregates = 'n=avg'
merge_engine = aggregation, aggregates = 'n'
merge_engine = aggregation, aggregates = 'j=sum'
merge_engine = aggregation, aggregates = 'g=sum'
merge_engine = aggregation, aggregates = 'd=product'
merge_engine = aggregation, aggregates = 'n=listagg'
merge_engine = aggregation, aggregates = 's=listagg(;)'
merge_engine = aggregation, aggregates = 's=min(";")'
merge_engine = aggregation, "fields.n.agg" = rbm32
merge_engine = aggregation, "fields.m.agg" = sum
merge_engine = aggregation, "fields..agg" = sum
merge_engine = aggregation, "fields.n.agg" = sum, "fields.N.agg" = max
merge_engine = aggregation, "fields.n.agg" = sum, aggregates = 'n=max'
merge_engine = aggregation, "fields.s.listagg.delimiter" = ';'
"fields.n.agg" = sum
version_groups = 'n(s)'
merge_engine = versioned, version_groups = n
merge_engine = versioned, version_groups = 'n(s'
merge_engine = versioned, version_groups = 'n(s,)'
merge_engine = versioned, version_groups = 'n(s) d(j)'
merge_engine = versioned, version_groups = 'n(s(d))'
merge_engine = versioned, version_groups = 'n(s), d(s)'
merge_engine = versioned, version_groups = 'n(s), d(n)'
merge_engine = versioned, version_groups = 'n(a)'
merge_engine = versioned, version_groups = 'n(g)'
merge_engine = versioned, version_groups = 'n(m)'
merge_engine = versioned, version_groups = 'j(n)'
merge_engine = versioned, version_groups = 'n(s)', version_column = s
merge_engine = versioned, version_groups = 'n(s)', delete_column = '"x""y"'
merge_engine = first_row, delete_column = '"x""y"'
delete_column = n
delete_column = a
ttl = '1 day'
ttl_column = d
ttl = 30, ttl_column = d
ttl = 0, ttl_column = d
ttl = '1 day ago', ttl_column = d
ttl = '1 day', ttl_column = n
adopt_partitions = on$$, E'\n') list;

-- SET and RESET, beside PostgreSQL's own parameters.  Only a new layout rewrites the table.
CREATE TABLE t (k int, j int, v int, n int, PRIMARY KEY (k, j)) USING txtable WITH (buckets = 2);
INSERT INTO t SELECT i, i, 1, 1 FROM generate_series(1, 500) i;
SELECT pg_relation_filenode('t') AS before \gset
ALTER TABLE t SET (retention = '2 days', autovacuum_enabled = off), SET (compression_level = 5);
SELECT options('t'), pg_relation_filenode('t') = :before;
ALTER TABLE t RESET (autovacuum_enabled, "acid.data.retain.hours", compression_level);
ALTER TABLE t RESET (bukets);
ALTER TABLE t RESET (buckets = 1);
ALTER TABLE t SET (buckets = 7, bucket_key = 'j');
SELECT txtable.compact('t') \gset
SELECT options('t'), (SELECT count(DISTINCT bucket) FROM txtable.files('t')), count(*) FROM t;
BEGIN;
ALTER TABLE t SET (auto_maintenance = on), RESET (auto_maintenance, fillfactor);
SELECT mode FROM pg_locks WHERE relation = 't'::regclass AND pid = pg_backend_pid();
COMMIT;
BEGIN READ ONLY;
ALTER TABLE t SET (buckets = 1);
ROLLBACK;

-- A new engine applies to later rows only, and the old one takes its options along.
INSERT INTO t (k, j, n) VALUES (1, 1, 5);
ALTER TABLE t SET (merge_engine = aggregation, aggregates = 'n=sum, v=max');
INSERT INTO t (k, j, n) VALUES (1, 1, 5);
SELECT * FROM t WHERE k = 1;
ALTER TABLE t ADD ver int, SET (merge_engine = versioned, version_column = ver);
SELECT options('t');

-- Options follow their columns, and keep them.
ALTER TABLE t RENAME ver TO "Версия, ""1""";
ALTER TABLE t RENAME j TO "a.b=c";
SELECT options('t');
ALTER TABLE t DROP "Версия, ""1""";
ALTER TABLE t DROP "a.b=c";
ALTER TABLE t ALTER "Версия, ""1""" TYPE json USING NULL;

-- They survive rewrites, and LIKE copies them with the key.
TRUNCATE t;
VACUUM FULL t;
ALTER TABLE t ALTER n TYPE bigint;
CREATE TABLE copied (LIKE t INCLUDING ALL) USING txtable WITH (buckets = 3);
CREATE TABLE bare (LIKE t) USING txtable;
SELECT options('t'), options('copied'), options('bare');

-- A column can go in the statement that frees it; records not yet merged keep their meaning.
INSERT INTO t VALUES (1, 1, 1, 1, 5), (1, 1, 2, 2, 4);
ALTER TABLE t DROP "Версия, ""1""", RESET (merge_engine);
SELECT options('t'), * FROM t;
ALTER TABLE t SET ACCESS METHOD heap, SET (fillfactor = 50);
SELECT options('t');
ALTER TABLE t SET (buckets = 5), SET ACCESS METHOD txtable;
SELECT options('t'), * FROM t;

-- CASCADE from a type takes a column out of the options.
CREATE DOMAIN stamp AS int;
ALTER TABLE t ADD s stamp, SET (merge_engine = versioned, version_column = s);
INSERT INTO t VALUES (1, 1, 7, 7, 5), (1, 1, 8, 8, 4);
DROP DOMAIN stamp CASCADE;
SELECT options('t'), * FROM t;

-- So does the end of a temporary type's session, with no statement running.  The key stays in force.
CREATE DOMAIN pg_temp.stamp AS int;
ALTER TABLE t ADD s pg_temp.stamp, SET (merge_engine = versioned, version_column = s);
\connect
DO $$ BEGIN FOR i IN 1..6000 LOOP
	EXIT WHEN options('t') !~ 'versioned';
	PERFORM pg_sleep(0.01);
END LOOP; END $$;
INSERT INTO t VALUES (1, 1, 9, 9);
SELECT options('t'), * FROM t;

-- The options that name columns all follow them.  Only groups need a rewrite; deletes keep writers out.
CREATE DOMAIN moment AS timestamptz;
CREATE TABLE e (k int, day date, gone bool, seen moment, v int, a text, b text, PRIMARY KEY (k, day)) USING txtable;
SELECT pg_relation_filenode('e') AS before \gset
BEGIN;
ALTER TABLE e SET (ttl = '30 days', ttl_column = day);
SELECT mode FROM pg_locks WHERE relation = 'e'::regclass AND pid = pg_backend_pid() AND mode ~ 'Share.+Exclusive|AccessEx';
COMMIT;
BEGIN;
ALTER TABLE e SET (delete_column = gone, ttl_column = seen);
SELECT mode FROM pg_locks WHERE relation = 'e'::regclass AND pid = pg_backend_pid() AND mode ~ 'Share.+Exclusive|AccessEx';
COMMIT;
ALTER TABLE e RENAME gone TO "Gone";
ALTER TABLE e RENAME seen TO "seen (at)";
SELECT options('e'), pg_relation_filenode('e') = :before;
ALTER TABLE e ALTER "Gone" TYPE text;
ALTER TABLE e ALTER "seen (at)" TYPE text;
ALTER TABLE e DROP "Gone";
ALTER TABLE e RESET (ttl);
ALTER TABLE e SET (merge_engine = first_row);
ALTER TABLE e RESET (delete_column), SET (merge_engine = versioned, version_groups = 'v(a), "seen (at)"(b)');
ALTER TABLE e RENAME a TO "a), b(";
SELECT options('e');
ALTER TABLE e DROP b;
ALTER TABLE e ALTER v TYPE json USING NULL;
DROP DOMAIN moment CASCADE;
SELECT options('e');

-- Fluss's options change one column's function, and leave the others.
ALTER TABLE e SET (merge_engine = aggregation, "fields.v.agg" = sum, "fields.a), b(.agg" = max);
ALTER TABLE e SET ("fields.V.agg" = product, "fields.b.agg" = listagg, "fields.b.listagg.delimiter" = '/');
SELECT options('e');
ALTER TABLE e RESET ("fields.v.agg", "fields.b.listagg.delimiter", "fields.gone.agg");
SELECT options('e');
\set VERBOSITY terse
DO $$ BEGIN EXECUTE format('ALTER TABLE e SET ("fields.b.listagg.delimiter" = %L)', repeat('-', 512)); END $$;
\set VERBOSITY default

-- A partition's delimiter may rest on its parent's function.
CREATE TABLE lists (k int PRIMARY KEY, s text) PARTITION BY LIST (k) USING txtable
  WITH (merge_engine = aggregation, "fields.s.agg" = listagg);
CREATE TABLE lists_all PARTITION OF lists DEFAULT WITH ("fields.s.listagg.delimiter" = ';');
INSERT INTO lists VALUES (1, 'a'), (1, 'b');
SELECT options('lists_all'), s FROM lists;
DROP TABLE lists;

-- Only a partitioned table adopts, so its partitions do not inherit that.
CREATE TABLE parent (k int PRIMARY KEY) PARTITION BY LIST (k) USING txtable WITH (adopt_partitions);
CREATE TABLE child PARTITION OF parent DEFAULT;
SELECT options('parent'), options('child');
DROP TABLE e, parent;

-- The default engine is written down, also by statements whose trees are cached.
SET txtable.default_merge_engine = first_row;
CREATE TABLE made USING txtable WITH (buckets = 2) AS SELECT 1 AS k;
CREATE MATERIALIZED VIEW viewed USING txtable WITH (retention = 0) AS SELECT 1 AS k;
DO $$ BEGIN FOR i IN 1..2 LOOP
	CREATE TABLE looped (k int) USING txtable WITH (buckets = 9);
	ALTER TABLE looped SET (retention = '1 hour');
	RAISE NOTICE '%', options('looped');
	DROP TABLE looped;
END LOOP; EXECUTE 'EXPLAIN ANALYZE CREATE TABLE explained USING txtable WITH (buckets = 3) AS SELECT 1';
END $$;
RESET txtable.default_merge_engine;
ALTER MATERIALIZED VIEW viewed SET (buckets = 2);
REFRESH MATERIALIZED VIEW viewed;
SELECT options('made'), options('viewed'), options('explained'), * FROM made, viewed;

CREATE ROLE regress_stranger;
SET ROLE regress_stranger;
ALTER TABLE t SET (retention = 0);
RESET ROLE;

DROP ROLE regress_stranger;
DROP MATERIALIZED VIEW viewed;
DROP TABLE t, copied, bare, made, explained;
DROP FUNCTION try_options, options;
