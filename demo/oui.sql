CREATE EXTENSION txtable;

-- 1. Load IEEE's registry of hardware address prefixes.
-- The background worker is turned off here only so that each step can be seen.
CREATE TABLE oui (registry text, prefix text PRIMARY KEY, organization text, address text)
  USING txtable WITH (buckets = 2, auto_maintenance = off);
\copy oui FROM '/usr/share/ieee-data/oui.csv' (FORMAT csv, HEADER)
SELECT txtable.latest_version('oui') AS loaded \gset

-- The file repeats some prefixes.  A heap table's key would refuse it; here the last row wins.
CREATE TEMP TABLE file (LIKE oui) USING heap;
\copy file FROM '/usr/share/ieee-data/oui.csv' (FORMAT csv, HEADER)
SELECT prefix, count(*) AS in_file, (SELECT organization FROM oui WHERE prefix = file.prefix) AS kept
  FROM file GROUP BY prefix HAVING count(*) > 1 ORDER BY prefix;

-- 2. INSERT is an upsert, and keeps the columns that it does not name.
INSERT INTO oui (prefix, organization) VALUES ('00000C', 'Cisco'), ('B827EB', 'Raspberry Pi');
SELECT prefix, organization, address FROM oui WHERE prefix IN ('00000C', 'B827EB') ORDER BY prefix;

DELETE FROM oui WHERE organization = 'Private';

-- 3. Changes lie in delta files until compaction merges them into base files.
SELECT txtable.flush('oui') \g /dev/null
SELECT kind, bucket, min_version, max_version, rows, bytes
  FROM txtable.files('oui') WHERE current ORDER BY bucket, max_version;

SELECT txtable.compact('oui') \g /dev/null
SELECT kind, bucket, min_version, max_version, rows, bytes
  FROM txtable.files('oui') WHERE current ORDER BY bucket, max_version;

-- 4. Query it as any other table.
SELECT organization, count(*) FROM oui GROUP BY organization ORDER BY count(*) DESC, 1 LIMIT 5;

EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF, SUMMARY OFF)
  SELECT organization FROM oui WHERE prefix = 'B827EB';

-- 5. Each commit is a version.  Read the table as it was just after the load.
SELECT * FROM txtable.history('oui');

SELECT (SELECT count(*) FROM txtable.version_as_of(NULL::oui, :loaded)) AS rows_then,
       (SELECT count(*) FROM oui) AS rows_now;

SELECT prefix, organization FROM txtable.version_as_of(NULL::oui, :loaded) WHERE prefix = 'B827EB';

-- 6. An incremental query returns only the rows written since then.
SELECT prefix, organization
  FROM txtable.version_between(NULL::oui, :loaded, txtable.latest_version('oui')) ORDER BY prefix;

-- 7. The same rows in a heap table with the same key.
CREATE TABLE oui_heap (LIKE oui INCLUDING INDEXES) USING heap;
INSERT INTO oui_heap SELECT * FROM oui ORDER BY prefix;
SELECT pg_size_pretty(sum(bytes)) AS txtable_files,
       pg_size_pretty(pg_total_relation_size('oui_heap')) AS heap_and_index,
       round(pg_total_relation_size('oui_heap') / sum(bytes), 1) AS times_smaller
  FROM txtable.files('oui') WHERE current;

-- 8. Mirror a stream of changes.  Deletes travel with upserts, and late events lose by their position in the log.
CREATE TABLE mirror (prefix text PRIMARY KEY, organization text, lsn bigint, gone boolean)
  USING txtable WITH (merge_engine = versioned, version_column = lsn, delete_column = gone);
COPY mirror FROM stdin (FORMAT csv);
00000C,Cisco,12,f
B827EB,,14,t
00000C,"Cisco Systems, Inc",10,f
B827EB,Raspberry Pi,11,f
\.
SELECT * FROM mirror;

ALTER TABLE oui RESET (auto_maintenance);
