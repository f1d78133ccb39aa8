# txtable.apply_ttl() deletes no row that is refreshed meanwhile, and misses none that arrives late.

setup
{
	CREATE TABLE sessions (k int PRIMARY KEY, seen date, v int) USING txtable
		WITH (ttl = '1 day', ttl_column = seen, auto_maintenance = off);
	INSERT INTO sessions SELECT g, '2000-01-01', 0 FROM generate_series(1, 3) g;
	CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS $$
		BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END $$;
	CREATE TRIGGER pause BEFORE DELETE ON sessions EXECUTE FUNCTION pause();
}
teardown { DROP TABLE sessions; DROP FUNCTION pause; }

session expirer
step begin { BEGIN; }
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM sessions; }
step apply { SELECT txtable.apply_ttl('sessions'); }
step commit { COMMIT; }
step read { SELECT k, extract(year FROM seen) AS seen, v FROM sessions ORDER BY k; }

session writer
step open { BEGIN; }
step stall { DO $$ BEGIN PERFORM pg_advisory_lock(1); END $$; }
step go_on { DO $$ BEGIN PERFORM pg_advisory_unlock(1); END $$; }
step update { UPDATE sessions SET seen = '3000-01-01' WHERE k = 1; }
step upsert { INSERT INTO sessions (k, seen) VALUES (2, '3000-01-01'); }
step touch { INSERT INTO sessions (k, v) VALUES (3, 1); }
step old_row { INSERT INTO sessions VALUES (4, '2000-01-01', 0); }
step prepare { PREPARE TRANSACTION 'ttl'; }
step commit_prepared { COMMIT PREPARED 'ttl'; }
step close { COMMIT; }

# Refreshed under a lock, and blindly after the DELETE's snapshot.
permutation open update apply close read
permutation stall apply upsert touch go_on read
permutation snapshot upsert apply commit read

# A blind write that comes too late waits, and makes a new row.
permutation begin apply upsert commit read

# Old rows that the first call could not see.
permutation open old_row apply close apply read
permutation open old_row prepare upsert apply commit_prepared apply read
permutation snapshot old_row apply commit apply read
