# The launcher and its workers: they keep tables in shape, give way, and survive failures.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);
use Txtable::Node;

my $node = Txtable::Node->create('main',
	conf => [ "txtable.naptime = '30ms'", 'txtable.enable_wait_points = on', 'autovacuum = off' ]);

sub create
{
	my ($name, $options, $database) = @_;
	$node->sql(<<~"END", $database);
		CREATE TABLE $name (k int PRIMARY KEY, a int) USING txtable WITH (buckets = 2, $options);
		INSERT INTO $name SELECT g, g FROM generate_series(1, 2000) g;
		UPDATE $name SET a = 0 WHERE k <= 100;
		END
	return;
}

sub status
{
	my ($name, $columns) = @_;
	return $node->sql("SELECT $columns FROM txtable.tables WHERE tablename = '$name'");
}

sub becomes
{
	my ($name, $condition, $database) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok(
		$node->poll_query_until(
			$database // 'postgres', "SELECT $condition FROM txtable.tables WHERE tablename = '$name'"),
		"$name comes to $condition");
}

sub hold
{
	my ($point, $database) = @_;
	my $holder = $node->background_psql($database // 'postgres');

	$holder->query_safe("SELECT pg_advisory_lock(hashtext('$point'))");
	return $holder;
}

sub wait_for_held_workers
{
	my ($count) = @_;
	$node->wait_until("SELECT count(*) >= $count FROM pg_stat_activity "
		  . "WHERE backend_type = 'txtable worker' AND wait_event = 'advisory'");
	return;
}

sub set_workers
{
	my ($count) = @_;
	$node->sql("ALTER SYSTEM SET txtable.max_workers = $count");
	$node->reload;
	return;
}

my $in_shape = 'unflushed_commits + delta_files + history_bytes + garbage_bytes = 0';

# Unasked, in every database.
$node->sql('CREATE DATABASE other');
$node->sql('CREATE EXTENSION txtable', 'other');
create('plain', 'retention = 0', $_) for qw(postgres other);
becomes('plain', $in_shape, $_) for qw(postgres other);
is($node->sql('SELECT count(*), sum(a) FROM plain'), '2000|1995950', 'the rows are the same');

create('aging', "retention = '1 second'");
becomes('aging', "oldest_version = 2 AND $in_shape");

# Rounds go on, and find nothing to write.
becomes($_, "status = 'idle'") for qw(plain aging);
my $lsn = $node->lsn('insert');
my $xid = $node->sql('SELECT pg_snapshot_xmax(pg_current_snapshot())');
sleep 2.5;
is($node->sql('SELECT pg_snapshot_xmax(pg_current_snapshot())'), $xid, 'an idle server uses no xid');
$node->sql('SELECT pg_switch_wal()');
my ($records) = run_command([ 'pg_waldump', '-p', $node->data_dir, '-s', $lsn ]);
like($records, qr/SWITCH/, 'the WAL can be read');
unlike($records, qr/rmgr: (Generic|custom|txtable)/, 'an idle server writes nothing');

# Many tiny commits with maintenance off, then on.
create('tiny', 'retention = 0, auto_maintenance = off');
$node->sql(<<~'END');
	SET synchronous_commit = off;
	DO $$ BEGIN FOR i IN 1 .. 20000 LOOP INSERT INTO tiny VALUES (i, 1); COMMIT; END LOOP; END $$;
	END
is(status('tiny', 'status, unflushed_commits'), 'auto_maintenance is off|20002', 'it is left alone');
$node->sql('ALTER TABLE tiny SET (auto_maintenance = on)');
becomes('tiny', $in_shape);
is($node->sql('SELECT count(*), sum(a) FROM tiny'), '20000|20000', 'every commit is there');

# A committer flushes a tail that has grown too long.
$node->sql(<<~'END');
	CREATE TABLE long (k int PRIMARY KEY, b text) USING txtable WITH (auto_maintenance = off);
	SET txtable.tail_limit = '1MB';
	DO $$ BEGIN FOR i IN 1 .. 400 LOOP
		INSERT INTO long VALUES (i, repeat('x', 100000)); COMMIT;
	END LOOP; END $$;
	END
is(status('long', 'tail_bytes BETWEEN 1 AND 32 * 1024 * 1024, delta_files > 0'), 't|t', 'the tail is bounded');

# Two workers share a table, and both give way to DDL.
my $holder = hold('compact-begin');
create('shared', 'retention = 0');
wait_for_held_workers(2);
is( $node->sql("SELECT job, bucket, background FROM txtable.jobs WHERE relid = 'shared'::regclass ORDER BY 2"),
	"compact|0|t\ncompact|1|t", 'buckets are compacted in parallel');
is($node->messages("SET lock_timeout = '60s'; ALTER TABLE shared ADD c int DEFAULT 7"), '', 'DDL gets its lock');
$holder->quit;
becomes('shared', "$in_shape AND failures = 0");
is($node->sql('SELECT sum(c) FROM shared'), 14000, 'compaction resumed under the new columns');

# They give way to commands on their database too.  Only a prepared transaction can hold the wait
# point without being connected.
$node->sql("BEGIN; SELECT pg_advisory_xact_lock(hashtext('compact-begin')); PREPARE TRANSACTION 'hold'", 'other');
create('busy', 'retention = 0', 'other');
wait_for_held_workers(1);
my $pid = $node->sql("SELECT min(pid) FROM pg_stat_activity WHERE datname = 'other' AND wait_event = 'advisory'");
my $copy = $node->spawn('CREATE DATABASE copy TEMPLATE other');
$node->wait_until("SELECT NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = $pid)");
pass('a worker leaves a database that is wanted as a template');
$copy->{harness}->finish;
like($copy->{stderr}, qr/There is 1 prepared transaction/, 'no session was in the way');
$node->sql("ROLLBACK PREPARED 'hold'", 'other');
is($node->messages('CREATE DATABASE copy TEMPLATE other; DROP DATABASE other'), '', 'copied and dropped');
becomes('busy', $in_shape, 'copy');

# Writers that outrun maintenance are slowed, and not refused.
create('outrun', 'retention = 0, auto_maintenance = off');
$node->sql(<<~'END');
	SET txtable.tail_limit = 0;
	DO $$ BEGIN FOR i IN 1 .. 200 LOOP INSERT INTO outrun VALUES (1, i); COMMIT; END LOOP; END $$;
	END
$holder = hold('cluster-begin');
$node->sql('ALTER TABLE outrun SET (auto_maintenance = on)');
becomes('outrun', "status = 'running, writers slowed'");
my $writer = $node->spawn("BEGIN; INSERT INTO outrun VALUES (1, -1); SELECT pg_sleep(1); COMMIT");
$node->wait_until("SELECT wait_event = 'Extension' FROM pg_stat_activity WHERE application_name = '$writer->{name}'");
$holder->quit;
$writer->{harness}->finish;
is($writer->{stderr} . $node->sql('SELECT a FROM outrun WHERE k = 1'), -1, 'a slowed writer commits');
becomes('outrun', $in_shape);

# A damaged file fails its own bucket's job, and no other.
create('broken', 'retention = 0, auto_maintenance = off');
my $file = $node->sql("SELECT path FROM txtable.files('broken') WHERE bucket = 0 ORDER BY rows DESC LIMIT 1");
my $path = $node->data_dir . "/$file";
rename $path, $node->basedir . '/hidden' or die "could not hide $path: $!";
$node->sql('ALTER TABLE broken SET (auto_maintenance = on)');
becomes('broken', "status = 'failed' AND failures >= 4 AND last_error LIKE '%$file%'");
becomes('broken', "retry_at - last_error_at >= interval '240 ms'");
like(slurp_file($node->logfile), qr/CONTEXT: +maintenance of txtable table public\.broken/, 'the failure is logged');
create('bystander', 'retention = 0');
becomes('bystander', $in_shape);
rename $node->basedir . '/hidden', $path or die "could not restore $path: $!";
becomes('broken', "$in_shape AND last_error IS NULL");

# A worker that is terminated, and a launcher that is, are replaced.
$holder = hold('compact-written');
create('cut', 'retention = 0');
wait_for_held_workers(1);
$node->sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type LIKE 'txtable %'");
$holder->quit;
becomes('cut', $in_shape);

# A standby's feedback holds files back, but not for ever, though the primary is idle.
create('mirrored', 'retention = 0');
becomes('mirrored', $in_shape);
$node->backup('backup');
my $standby = $node->restore('standby', 'backup', has_streaming => 1,
	conf => [ 'hot_standby_feedback = on', 'wal_receiver_status_interval = 1' ]);
$node->wait_until('SELECT backend_xmin IS NOT NULL FROM pg_stat_replication');
like($standby->messages("SELECT txtable.compact('mirrored')"), qr/25006: cannot maintain/, 'a standby refuses');
is($standby->sql("SELECT status FROM txtable.table_status('mirrored')"), 'maintained by the primary', 'and says why');
$node->sql('UPDATE mirrored SET a = 1');
becomes('mirrored', $in_shape);
$standby->stop;

# Without workers, all else works and the view says why the backlog grows.
set_workers(0);
create('unserved', 'retention = 0');
becomes('unserved', "status = 'txtable.max_workers is 0'");
set_workers(2);
$node->configure('max_worker_processes = 1', 'max_logical_replication_workers = 0');
$node->restart;
$node->sql('UPDATE unserved SET a = 1');
becomes('unserved', "status = 'no free worker slot' AND delta_files > 0");
is($node->sql('SELECT sum(a) FROM unserved'), 2000, 'reads and writes work');

# The first round finds that backlog.  Shutdown does not wait for a task.
$node->configure('max_worker_processes = 8');
$node->restart;
becomes('unserved', $in_shape);
$holder = hold('compact-begin');
$node->sql('UPDATE unserved SET a = 2');
wait_for_held_workers(1);
$node->stop('fast');
$holder->{run}->kill_kill;

$node->has_clean_log;
done_testing();
