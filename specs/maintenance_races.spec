# Maintenance, stopped at its wait points, against writers, readers and other maintenance.

setup
{
	CREATE TABLE t (k int PRIMARY KEY, a int) USING txtable
		WITH (buckets = 1, retention = '0', auto_maintenance = off, autovacuum_enabled = off);
	INSERT INTO t VALUES (1, 1), (2, 2), (3, 3);

	-- As in sql/include/outwait.sql, but it passes over this test's own sessions.
	CREATE PROCEDURE outwait_others() LANGUAGE plpgsql AS $$
	DECLARE
		upto xid := pg_snapshot_xmax(pg_current_snapshot())::xid;
		deadline timestamptz := clock_timestamp() + interval '1 min';
		snapshots bool;
	BEGIN
		FOREACH snapshots IN ARRAY ARRAY[false, true] LOOP
			LOOP
				PERFORM pg_stat_clear_snapshot();
				EXIT WHEN NOT EXISTS (SELECT FROM pg_locks FULL JOIN pg_stat_activity USING (pid)
					WHERE pid IS NOT NULL AND coalesce(application_name, '') NOT LIKE 'isolation/%' AND
						(backend_type IS NULL OR age(backend_xid) > age(upto) OR
						snapshots AND age(backend_xmin) > age(upto) AND (datname = current_database()) IS NOT FALSE));
				ASSERT clock_timestamp() < deadline, 'another process holds the horizon back';
				PERFORM pg_sleep(0.01);
			END LOOP;
		END LOOP;
	END $$;
}
setup { CALL outwait_others(); }
setup { DO $$ BEGIN PERFORM txtable.compact('t'), txtable.expire('t'); END $$; }
setup { UPDATE t SET a = 20 WHERE k = 2; }
setup { CALL outwait_others(); }
teardown { DROP TABLE t; DROP PROCEDURE outwait_others; }

session control
step hold_compaction { SELECT pg_advisory_lock(hashtext('compact-midway')); }
step hold_publishing { SELECT pg_advisory_lock(hashtext('compact-written')); }
step hold_flush { SELECT pg_advisory_lock(hashtext('flush-written')); }
step hold_expiry { SELECT pg_advisory_lock(hashtext('expire-begin')); }
step release { SELECT pg_advisory_unlock_all(); }
step jobs { SELECT relid, job, bucket, rows_total, background FROM txtable.jobs WHERE relid = 't'::regclass; }
step files { SELECT kind, current, rows FROM txtable.files('t'); }
step check { SELECT *, (SELECT count(*) FROM txtable.verify('t')) AS problems FROM t ORDER BY k; }

session maintainer
setup { SET txtable.enable_wait_points = on; }
step flush { SELECT txtable.flush('t'); }
step compact { SELECT txtable.compact('t'); }
step m_expire { SELECT txtable.expire('t'); }
step m_begin { BEGIN; }
step m_commit { COMMIT; }

session other
step delete { DELETE FROM t WHERE k = 1; }
step insert { INSERT INTO t VALUES (4, 4); }
step retain { ALTER TABLE t SET (retention = '1 day'); }
step past { SELECT sum(a) FROM txtable.version_as_of(NULL::t, 1); }
step analyze { ANALYZE t; }
step expire { CALL outwait_others(); SELECT txtable.expire('t'); }
step compact_too { SELECT txtable.compact('t'); }

session reader
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS started; }
step declare { BEGIN; DECLARE c CURSOR FOR SELECT * FROM t ORDER BY k; FETCH c; }
step fetch { FETCH ALL c; }
step read { SELECT * FROM t ORDER BY k; }
step r_commit { COMMIT; }

# A key deleted during compaction stays deleted, and nobody waits.
permutation hold_compaction compact jobs delete analyze read expire release check jobs

# Expiry does not take a file that is about to be published for an orphan.
permutation hold_publishing compact expire release check

# A commit during a flush stays in the tail.
permutation hold_flush flush insert release check files

# A second compaction waits for the first, and has nothing left to do.
permutation hold_publishing compact compact_too(compact) release expire files

# Locks end with the task, not with the transaction.
permutation m_begin compact insert compact_too m_commit check

# An old snapshot keeps its version, though it has not yet touched the table.
permutation snapshot delete compact expire files read r_commit expire files

# A running query keeps its files, though no version needs them.
permutation declare compact expire files fetch r_commit expire files

# An expiry that is under way obeys a retention that is raised meanwhile.
permutation hold_expiry m_expire retain insert release m_begin past m_commit
