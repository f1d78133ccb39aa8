-- CALL pg_temp.outwait_others() returns once no other process holds this database's horizon back
-- from where it was at the call.  Autovacuum may do so at any time, if only for a catalog.  Call it
-- as a statement of its own: a snapshot taken before it has the old horizon.
CREATE PROCEDURE pg_temp.outwait_others() LANGUAGE plpgsql AS $$
DECLARE
	upto xid := pg_snapshot_xmax(pg_current_snapshot())::xid;
	deadline timestamptz := clock_timestamp() + interval '1 min';
	snapshots bool;
BEGIN
	-- First the xids, which new snapshots in any database would take for their xmin.  A process
	-- that is starting has a snapshot before pg_stat_activity lists it.
	FOREACH snapshots IN ARRAY '{false,true}'::bool[] LOOP
		LOOP
			PERFORM pg_stat_clear_snapshot();
			EXIT WHEN NOT EXISTS (SELECT FROM pg_locks FULL JOIN pg_stat_activity USING (pid)
				WHERE pid <> pg_backend_pid() AND (backend_type IS NULL OR age(backend_xid) > age(upto) OR
					snapshots AND age(backend_xmin) > age(upto) AND (datname = current_database()) IS NOT FALSE));
			ASSERT clock_timestamp() < deadline, 'another process holds the horizon back';
			PERFORM pg_sleep(0.01);
		END LOOP;
	END LOOP;
END $$;
