-- Who may call the maintenance functions, and on what.
CREATE ROLE regress_maint_owner;
CREATE ROLE regress_maint_reader;
CREATE ROLE regress_maint_stranger;
CREATE ROLE regress_maint_monitor IN ROLE pg_read_all_stats;
CREATE TABLE "Owned ""t""" (k int PRIMARY KEY, a int) USING txtable WITH (buckets = 1, auto_maintenance = off);
\set t '''"Owned ""t"""'''
INSERT INTO "Owned ""t""" VALUES (1, 1);
ALTER TABLE "Owned ""t""" OWNER TO regress_maint_owner;
GRANT SELECT (k), INSERT ON "Owned ""t""" TO regress_maint_reader;

SET ROLE regress_maint_owner;
SELECT txtable.flush(:t), txtable.cluster(:t), txtable.compact(:t), txtable.expire(:t);
SELECT * FROM txtable.verify(:t);

SET ROLE regress_maint_reader;
SELECT txtable.flush(:t);
SELECT txtable.cluster(:t);
SELECT txtable.compact(:t);
SELECT txtable.expire(:t);
SELECT * FROM txtable.verify(:t);
SELECT kind, bucket, min_version, max_version, rows, current, txtable.table_size(:t) > bytes AS sized
FROM txtable.files(:t);

SET ROLE regress_maint_stranger;
SELECT * FROM txtable.files(:t);
SELECT txtable.table_size(:t);
SELECT count(*) FROM txtable.tables WHERE relid = :t::regclass;
SELECT count(*) FROM txtable.table_status(:t);
SELECT count(*) FROM txtable.jobs;

SET ROLE regress_maint_monitor;
SELECT relid, base_files, delta_files, oldest_version, latest_version, status, failures, last_error,
	writer_bytes > 0 AND maintenance_bytes = current_bytes AS counted
FROM txtable.tables WHERE relid = :t::regclass;
RESET ROLE;

-- Other relations.
CREATE TABLE maint_heap (k int) USING heap;
SELECT txtable.compact('maint_heap');
SELECT txtable.table_size('pg_class_oid_index');
SELECT * FROM txtable.files(0);
SELECT txtable.flush(NULL) IS NULL AS strict;

-- A partitioned table stands for its txtable partitions, at any depth.
CREATE TABLE maint_parent (k int PRIMARY KEY) PARTITION BY RANGE (k);
SELECT txtable.compact('maint_parent'), txtable.table_size('maint_parent');
CREATE TABLE maint_p1 PARTITION OF maint_parent FOR VALUES FROM (0) TO (10) USING txtable
	WITH (buckets = 1, auto_maintenance = off);
CREATE TABLE maint_p2 PARTITION OF maint_parent FOR VALUES FROM (10) TO (20) USING heap;
CREATE TABLE maint_p3 PARTITION OF maint_parent FOR VALUES FROM (20) TO (30) PARTITION BY RANGE (k);
CREATE TABLE maint_p31 PARTITION OF maint_p3 DEFAULT USING txtable WITH (buckets = 1, auto_maintenance = off);
INSERT INTO maint_parent SELECT generate_series(3, 25);
SELECT txtable.compact('maint_parent'), txtable.expire('maint_parent');
SELECT kind, rows FROM txtable.files('maint_parent') ORDER BY rows;
SELECT txtable.table_size('maint_parent') = txtable.table_size('maint_p1') + txtable.table_size('maint_p31') AS summed;
SELECT * FROM txtable.verify('maint_parent');

DROP TABLE "Owned ""t""", maint_heap, maint_parent;
DROP ROLE regress_maint_owner, regress_maint_reader, regress_maint_stranger, regress_maint_monitor;
