# A commit is stopped at each of its steps while others read, lock, commit and compact.

setup
{
	CREATE TABLE t (k int PRIMARY KEY, a int, b text) USING txtable WITH (auto_maintenance = off);
	INSERT INTO t VALUES (1, 10, 'x'), (2, 20, 'y');
}
teardown { DROP TABLE t; }

session gate
step hold_files		{ DO $$ BEGIN PERFORM pg_advisory_lock(hashtext('commit_after_files')); END $$; }
step hold_publish	{ DO $$ BEGIN PERFORM pg_advisory_lock(hashtext('commit_before_publish')); END $$; }
step hold_commit	{ DO $$ BEGIN PERFORM pg_advisory_lock(hashtext('commit_after_publish')); END $$; }
step hold_lock		{ DO $$ BEGIN PERFORM pg_advisory_lock(hashtext('lock_after_acquire')); END $$; }
step go				{ DISCARD ALL; }
step cancel			{ SELECT pg_cancel_backend(pid) FROM pg_stat_activity
					  WHERE wait_event = 'advisory' AND datname = current_database(); }

session stopped
setup { SET txtable.enable_wait_points = on; RESET txtable.tail_limit; }
step files			{ SET txtable.tail_limit = 0; }
step upsert			{ INSERT INTO t (k, a) VALUES (1, 11), (3, 31); }
step increment		{ UPDATE t SET a = a + 1 WHERE k = 1; }

session other
step rr				{ BEGIN ISOLATION LEVEL REPEATABLE READ; }
step begin			{ BEGIN; }
step add			{ UPDATE t SET a = a + 100 WHERE k = 1; }
step count			{ INSERT INTO t VALUES (3, 1) ON CONFLICT (k) DO UPDATE SET a = t.a + 1; }
step text			{ INSERT INTO t (k, b) VALUES (1, 'other'); }
step nowait			{ SELECT a FROM t WHERE k = 1 FOR UPDATE NOWAIT; }
step second			{ UPDATE t SET a = a + 100 WHERE k = 2; }
step maintain		{ DO $$ BEGIN PERFORM txtable.compact('t'), txtable.expire('t'); END $$; }
step commit			{ COMMIT; }
step read			{ SELECT string_agg(t::text, ' ' ORDER BY k) AS rows, txtable.latest_version('t'),
						(SELECT count(*) FROM txtable.verify('t')) AS problems FROM t; }
step changes		{ SELECT version, old_row, new_row FROM txtable.changes(NULL::t, 1, txtable.latest_version('t'))
					  ORDER BY version, (new_row).k; }
step by_time		{ SELECT string_agg(p::text, ' ' ORDER BY k) AS rows FROM txtable.timestamp_as_of(NULL::t, now()) p; }

# Files that no manifest names yet are not garbage, and their rows come after whatever commits first.
permutation hold_files files upsert add maintain read go read changes

# A lock taken at the last moment still holds the commit back.
permutation hold_publish upsert(commit) begin add go commit read

# Published but not committed: invisible, yet lockers and snapshot writers must wait for it.
permutation hold_commit upsert read nowait add(upsert) go read
permutation hold_commit files upsert count(upsert) go read
permutation hold_commit upsert rr text commit(upsert) go read

# Later commits pass it.  latest_version waits for it, and so does compaction.
permutation hold_commit upsert second text maintain read by_time go maintain read changes

# It aborts after all, and leaves a gap.
permutation hold_commit files upsert(cancel) second cancel go maintain add read changes

# The lock is held, and the row not yet read again.
permutation hold_lock increment maintain text(increment) go read
