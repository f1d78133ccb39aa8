# Streaming standbys: reads during maintenance, conflicts, feedback, promotion and pg_rewind.
use strict;
use warnings;

use File::Copy qw(copy);
use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Load;
use Txtable::Node;

my $primary = Txtable::Node->create('primary',
	conf => [ 'wal_keep_size = 512MB', 'autovacuum = off', 'wal_consistency_checking = txtable' ]);
$primary->create_twins;
$primary->backup('base');
my $standby = $primary->restore('standby', 'base', has_streaming => 1,
	conf => [ 'hot_standby_feedback = on', 'wal_receiver_status_interval = 1' ]);

sub configure_standby
{
	my (@settings) = @_;
	$standby->configure(@settings);
	$standby->restart;
	$primary->wait_for_catchup($standby);
	return;
}

my $load = Txtable::Load->start($primary, 1);
for my $round (1 .. 4)
{
	$load->wait_for_commits(5);
	$standby->is_sound("under load, round $round");
	$standby->has_history("under load, round $round");
}
$load->stop;

like($standby->messages($_), qr/ERROR:  (25006|55000)/, "a standby refuses $_")
  for 'INSERT INTO t VALUES (1)', map { "SELECT txtable.$_('t')" } qw(flush compact expire);

# Opens a snapshot on the standby, and has the primary try to remove the files that it reads.
# Returns what the reader then sees.
sub read_across_expiry
{
	my ($seed, $after_snapshot) = @_;
	my $compare = 'SELECT (SELECT sum(hash_record(t)) FROM t) = sum(hash_record(twin)) FROM twin';
	my $reader = $standby->background_psql('postgres', on_error_stop => 0);

	$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM twin');
	$after_snapshot->($reader);
	$primary->sql(<<~"END");
		INSERT INTO t SELECT k, $seed FROM twin;
		SELECT txtable.compact('t'), txtable.expire('t');
		UPDATE t SET a = twin.a FROM twin WHERE t.k = twin.k;
		SELECT txtable.compact('t'), txtable.expire('t');
		SELECT txtable.expire('t');
		END
	$primary->wait_for_catchup($standby);
	my $seen = eval { $reader->query($compare) } // '';
	$reader->{run}->kill_kill;
	return $seen;
}

$primary->sql("ALTER TABLE t SET (retention = '0'); SELECT change(5, 10)");
$primary->wait_for_catchup($standby);
is( read_across_expiry(
		6,
		sub {
			my ($reader) = @_;
			my $xmin = $reader->query_safe('SELECT pg_snapshot_xmin(pg_current_snapshot())');
			$primary->wait_until("SELECT age(backend_xmin) >= age('$xmin'::xid) FROM pg_stat_replication");
		}),
	't',
	'with feedback, an old snapshot outlives compaction and expiry');

# The twin is not written meanwhile, so only txtable's records can conflict.
configure_standby('hot_standby_feedback = off', 'max_standby_streaming_delay = 100ms');
$primary->wait_until('SELECT bool_and(backend_xmin IS NULL) FROM pg_stat_replication');
my $log_position = -s $standby->logfile;
is(read_across_expiry(7, sub { }), '', 'without feedback, the reader is ended');
like(slurp_file($standby->logfile, $log_position), qr/conflict with recovery/, 'by a conflict');
$standby->is_sound('after the conflict');

configure_standby('max_standby_streaming_delay = 30s');
$primary->sql("\\set n 20\n" . slurp_file("$Txtable::Node::lib/steps.sql"));
$primary->has_no_orphans('the primary');
$primary->wait_for_catchup($standby);
$standby->is_sound('after rewrites');
is_deeply([ $standby->files_on_disk ], [ $primary->files_on_disk ], 'both have the same files');

# This reader has the table's log in memory from before its first delete.
$primary->create_members;
$primary->wait_for_catchup($standby);
my $reader = $standby->background_psql('postgres');
is($reader->query_safe('SELECT count(*) FROM members'), 40, 'a standby reads a table that remembers nothing yet');
$primary->delete_members;
$primary->wait_for_catchup($standby);
is($reader->query_safe('TABLE all_members'), '40:3 60:3 80:3', 'and then judges late rows as the primary does');
$reader->quit;

$primary->sql('CREATE UNLOGGED TABLE unlogged USING txtable AS TABLE twin');
$primary->sql("BEGIN; SELECT change(30, 400); PREPARE TRANSACTION 'across'; CHECKPOINT");
$primary->wait_for_catchup($standby);
$standby->promote;
like(
	$standby->messages(
		"SET lock_timeout = 100; UPDATE t SET a = 0 WHERE k IN (SELECT keys(29, 100, 0))"),
	qr/55P03/, "a prepared transaction's locks hold after promotion");
$standby->sql("COMMIT PREPARED 'across'; SELECT change(31, 400); SELECT txtable.compact('t')");
$standby->is_sound('promoted');
$standby->remembers_deletes('promoted');
is($standby->sql('INSERT INTO unlogged VALUES (1); SELECT count(*) FROM unlogged'),
	1, 'an unlogged table starts empty');

# The old primary goes its own way, making and removing files, and is then rewound.
$primary->sql(<<~'END');
	ROLLBACK PREPARED 'across';
	SELECT change(40, 400);
	SELECT txtable.compact('t'), txtable.expire('t');
	END
$primary->stop;
$standby->sql('CHECKPOINT');
my $settings = $primary->basedir . '/postgresql.conf';
copy($primary->data_dir . '/postgresql.conf', $settings) or die $!;
command_ok(
	[
		'pg_rewind', '--no-sync', '--target-pgdata=' . $primary->data_dir,
		'--source-server=' . $standby->connstr('postgres')
	],
	'pg_rewind');
copy($settings, $primary->data_dir . '/postgresql.conf') or die $!;
$primary->enable_streaming($standby);
$primary->start;
$standby->sql('SELECT change(41, 10)');
$standby->wait_for_catchup($primary);
$primary->is_sound('rewound');
is($primary->sql('TABLE t ORDER BY k'), $standby->sql('TABLE t ORDER BY k'), 'it has the new history');
is($primary->sql('TABLE all_members'), $standby->sql('TABLE all_members'), 'and its late rows');
$standby->has_no_orphans('the new primary');

$_->has_clean_log for $primary, $standby;
done_testing();
