# A table goes on being flushed, clustered and compacted around prepared transactions that linger.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Kinds qw(read_log);
use Txtable::Node;

my $node = Txtable::Node->create('main',
	conf => [ 'autovacuum = off', 'synchronous_commit = off', 'txtable.enable_wait_points = on' ]);
$node->sql(slurp_file("$Txtable::Node::lib/journal.sql") . <<~'END');
	ALTER TABLE t SET (auto_maintenance = on, retention = '0');
	CALL put(1, span(1, 100));
	BEGIN; CALL put(2, '{1, 200}'); CALL remove(2, '{2}'); PREPARE TRANSACTION 'it''s the tail';
	BEGIN; CALL put(3, span(301, 1300)); PREPARE TRANSACTION 'files';
	BEGIN; SELECT FROM t WHERE k = 3 FOR SHARE; PREPARE TRANSACTION 'locks';
	BEGIN; CALL put(5, '{4, 201}'); PREPARE TRANSACTION 'doomed';
	DO $$ BEGIN
	  FOR step IN 6 .. 2005 LOOP
	    CALL patch(step, ARRAY[1, 4, 10 + step % 50, 301]);
	    COMMIT;
	  END LOOP;
	END $$;
	END

sub status
{
	my ($server, $columns) = @_;
	return $server->sql("SELECT $columns FROM txtable.table_status('t')");
}

sub is_locked
{
	my ($server, $statement) = @_;
	return $server->messages("SET lock_timeout = '50ms'; $statement") =~ /ERROR:  55P03/;
}

$node->wait_until("SELECT tail_bytes = 0 AND delta_files = 0 FROM txtable.table_status('t')");
is(status($node, 'status'), "waiting for a transaction, prepared as 'it''s the tail'", 'status names the oldest');
is( $node->sql(<<~'END'), 'waiting for a transaction, which is prepared', 'but not to a role that may not list them');
	BEGIN;
	CREATE ROLE watcher;
	GRANT SELECT ON t TO watcher;
	REVOKE EXECUTE ON FUNCTION pg_prepared_xact FROM PUBLIC;
	SET ROLE watcher;
	SELECT status FROM txtable.table_status('t');
	ROLLBACK;
	END
is(status($node, 'unflushed_commits, oldest_version, latest_version'), '0|1|1', 'versions wait for it');
is($node->sql("SELECT sum(rows) FROM txtable.files('t') WHERE current"), '101', 'a scan reads each key once');
cmp_ok($node->sql("SELECT count(*) FROM txtable.files('t')"), '<', 100, 'files are few');

# Up to 32 kB of it may be useless, depending on when the worker ran.
my (undef, $log) = read_log($node->data_dir . '/' . $node->sql("CHECKPOINT; SELECT pg_relation_filepath('t')"));
cmp_ok(length $log, '<', 64 * 1024, 'the log is trimmed');
cmp_ok($node->sql(<<~'END'), '<', 1000, 'a new connection does not read a page for each commit');
	BEGIN ISOLATION LEVEL SERIALIZABLE;
	UPDATE t SET a = a WHERE k = 10;
	SELECT count(*) FROM t \g /dev/null
	SELECT pg_stat_get_xact_blocks_fetched('t'::regclass);
	ROLLBACK;
	END
cmp_ok($node->sql(<<~'END'), '<', 128 * 1024, 'a reader keeps little');
	SELECT count(*) FROM t \g /dev/null
	SELECT sum(total_bytes) FROM pg_backend_memory_contexts WHERE name IN ('txtable records', 'txtable commits');
	END

$node->sql('VACUUM (FREEZE) t');
is($node->sql("SELECT age(relfrozenxid) >= ALL (SELECT age(transaction) FROM pg_prepared_xacts) FROM pg_class WHERE relname = 't'"),
	't', 'relfrozenxid stays behind them');

$node->backup('base');
my $standby = $node->restore('standby', 'base', has_streaming => 1);
$node->wait_for_catchup($standby);
is($standby->sql('SELECT wrong_rows(); SELECT wrong_history(2)'), '', 'a standby hides them');
$standby->promote;
$node->crash;
$node->start;

for my $server ($node, $standby)
{
	my $name = $server->name;

	is($server->sql('SELECT wrong_rows(); SELECT wrong_history(2)'), '', "$name: they stay hidden");
	ok(is_locked($server, $_), "$name: $_ waits")
	  for 'UPDATE t SET a = 0 WHERE k = 1', 'INSERT INTO t VALUES (2)', 'INSERT INTO t VALUES (3)',
	  'DELETE FROM t WHERE k = 3', 'INSERT INTO t VALUES (1300) ON CONFLICT DO NOTHING',
	  'BEGIN ISOLATION LEVEL REPEATABLE READ; INSERT INTO t VALUES (200); COMMIT';

	my $reader = $server->background_psql('postgres');
	$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM t');
	my @losers = map { $server->spawn("BEGIN ISOLATION LEVEL REPEATABLE READ; $_; COMMIT;") }
	  'INSERT INTO t VALUES (200)', 'UPDATE t SET a = 0 WHERE k = 1';
	$server->wait_until("SELECT count(*) = 2 FROM pg_locks WHERE NOT granted AND locktype = 'transactionid'");
	$server->sql("COMMIT PREPARED 'it''s the tail'; ROLLBACK PREPARED 'doomed'");
	$_->{harness}->finish for @losers;
	like($_->{stderr}, qr/ERROR:  40001/, "$name: the first committer wins") for @losers;
	is($server->sql(q{SELECT wrong_rows(); SELECT txtable.latest_version('t')}), '2', "$name: versions decide the merge");

	$server->sql("COMMIT PREPARED 'files'; COMMIT PREPARED 'locks'");
	$server->wait_until("SELECT status = 'idle' OR delta_files = 0 FROM txtable.table_status('t')");
	$server->sql("SELECT txtable.compact('t'), txtable.expire('t')");
	is($reader->query_safe('SELECT wrong_rows()'), '', "$name: an old snapshot still hides them");
	$reader->quit;

	$server->sql('VACUUM (FREEZE) t');
	is($server->sql('SELECT wrong_rows(); SELECT wrong_history(3000)'), '', "$name: all is right afterwards");
	is(status($server, 'oldest_version, latest_version'), '2005|2005', "$name: versions move on");
	cmp_ok($server->sql("SELECT age(relfrozenxid) FROM pg_class WHERE relname = 't'"), '<', 100, "$name: so does relfrozenxid");
	is($server->messages("SET lock_timeout = '10s'; BEGIN; DELETE FROM t; ROLLBACK"), '', "$name: the locks are gone");
	$server->has_no_orphans($name);
}
$standby->stop;

# A base that was made without a commit must not outlive its decision, whichever comes first.
$node->sql(<<~'END');
	ALTER TABLE t SET (auto_maintenance = off);
	BEGIN; CALL put(2006, span(1, 40)); PREPARE TRANSACTION 'overtaken';
	CALL patch(2007, span(1, 40));
	END
my $holder = $node->background_psql('postgres');
$holder->query_safe("SELECT pg_advisory_lock(hashtext('compact-written'))");
my @jobs = $node->spawn("SELECT txtable.compact('t');");
$node->wait_until('SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
push @jobs, $node->spawn("COMMIT PREPARED 'overtaken'; SELECT txtable.flush('t');");
$node->wait_until('SELECT count(*) = 2 FROM pg_locks WHERE NOT granted');
$holder->quit;
$_->{harness}->finish for @jobs;
$node->is_sound('a commit during compaction');

# Write skew with a transaction that a flush has passed.  The second reads by key, or by a scan.
for my $read ('k = 7', 'a IS NOT NULL')
{
	like($node->messages(<<~"END"), qr/ERROR:  40001/, "SERIALIZABLE finds the conflict for $read");
		BEGIN ISOLATION LEVEL SERIALIZABLE;
		SELECT FROM t WHERE k = 8; UPDATE t SET a = a WHERE k = 7;
		PREPARE TRANSACTION 'skew';
		UPDATE t SET a = a WHERE k = 9;
		SELECT txtable.compact('t');
		BEGIN ISOLATION LEVEL SERIALIZABLE;
		SELECT FROM t WHERE $read; UPDATE t SET a = a WHERE k = 8;
		PREPARE TRANSACTION 'skew too';
		END
	$node->sql("ROLLBACK PREPARED '$_'") for split /\n/, $node->sql('SELECT gid FROM pg_prepared_xacts');
}

$node->has_clean_log;
$standby->has_clean_log;
done_testing();
