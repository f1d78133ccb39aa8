# Versions, tags and restore among concurrent transactions.

setup
{
	CREATE TABLE t (k int PRIMARY KEY, a int) USING txtable WITH (auto_maintenance = off);
	INSERT INTO t VALUES (1, 10), (2, 20);
}
teardown { DROP TABLE t; }

session s1
setup { BEGIN; }
step write1		{ INSERT INTO t VALUES (3, 30); }
step files1		{ SET LOCAL txtable.tail_limit = 0; }
step tag1		{ SELECT txtable.create_tag('t', 'v', 1); }
step untag1		{ DO $$ BEGIN PERFORM txtable.drop_tag('t', 'v'); END $$; }
step restore1	{ SELECT txtable.restore('t', 1); }
step gap1		{ PREPARE TRANSACTION 'gap'; }
step abort1		{ ROLLBACK PREPARED 'gap'; }
step c1			{ COMMIT; }
step r1			{ ROLLBACK; }

session s2
step rr2		{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT txtable.latest_version('t'); }
step write2		{ INSERT INTO t VALUES (2, 22), (4, 40); }
step latest2	{ SELECT txtable.latest_version('t'), (SELECT count(*) FROM txtable.history('t')) AS versions,
					(SELECT count(*) FROM txtable.timestamp_as_of(NULL::t, 'infinity')) AS rows; }
step since2		{ SELECT * FROM txtable.version_between(NULL::t, 2, txtable.latest_version('t')); }
step second2	{ SELECT count(*) FROM txtable.version_as_of(NULL::t, 2); }
step tag2		{ SELECT txtable.create_tag('t', 'v'); }
step tags2		{ SELECT name, version FROM txtable.tags('t'); }
step forget2	{ ALTER TABLE t SET (retention = '0'); }
step expire2	{ DO $$ BEGIN PERFORM txtable.compact('t'), txtable.expire('t'); END $$; }
step first2		{ SELECT sum(a) FROM txtable.version_as_of(NULL::t, 1); }
step restore2	{ SELECT txtable.restore('t', 1); }
step read2		{ SELECT string_agg(t::text, ' ' ORDER BY k) AS rows FROM t; }
step c2			{ COMMIT; }

session s3
step age3		{ INSERT INTO t VALUES (1, 11); }
step expire3	{ DO $$ BEGIN PERFORM txtable.compact('t'), txtable.expire('t'); END $$; }

# Versions go by commit order, not start order.
permutation write1 write2 latest2 c1 since2

# A snapshot lists no later version, but may name one.
permutation rr2 write1 c1 latest2 second2 c2 latest2

# Its own latest version does not expire under it, even if a gap follows.
permutation forget2 write1 gap1 abort1 rr2 age3 expire3 latest2 first2 c2 first2

# Nor does the record of that version, when history is trimmed up to the flush that ended with it.
permutation forget2 expire2 write1 gap1 abort1 rr2 age3 expire3 latest2 c2

# A commit that wrote files and then aborted holds back neither the list nor a restore.
permutation files1 write1 gap1 age3 latest2 abort1 rr2 latest2 restore2 c2 read2

# A tag's name is taken when its creator commits.
permutation tag1 tags2 tag2 c1 tags2
permutation write2 tag1 tag2 r1 tags2
permutation tag2 untag1 tags2 tag2 r1

# Expiry spares a tag that may yet be created, or not be dropped.
permutation forget2 tag1 write2 expire2 c1 first2
permutation forget2 tag2 write2 untag1 expire2 r1 first2

# Restore waits for writers and undoes their work too; they wait for it in turn.
permutation write1 restore2 c1 read2
permutation write2 restore1 read2 write2 c1 read2
permutation rr2 write1 c1 restore2 c2
