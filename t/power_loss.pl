# Cuts the power: whatever was written but not synced is discarded.
use strict;
use warnings;

use POSIX qw(SIGSTOP);
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);
use Txtable::FaultyNode;
use Txtable::Load;

# After a checkpoint, recovery cannot rewrite the files from the WAL.
sub lose_power_after_checkpoint
{
	my ($node) = @_;
	$node->sql('CHECKPOINT');
	$node->lose_power;
	$node->start;
	return;
}

# With wal_level = minimal the WAL never has the files' contents.
for my $level (qw(replica minimal))
{
	my $node = Txtable::FaultyNode->create($level, allows_streaming => $level eq 'replica');
	$node->track_syncs;
	$node->create_twins;
	lose_power_after_checkpoint($node);
	$node->is_sound("$level, new directories");
	$node->has_history("$level, new directories");

	$node->sql("\\set n 10\n" . slurp_file("$Txtable::Node::lib/steps.sql"));
	$node->lose_power;
	$node->start;
	$node->is_sound("$level, rewrites");

	$node->index_twins;
	$node->lose_power;
	$node->start;
	$node->is_sound("$level, new indexes");

	$node->sql('CREATE DATABASE copy TEMPLATE postgres', 'template1');
	lose_power_after_checkpoint($node);
	$node->is_sound("$level, a copied database", 'copy');
	$node->sql('DROP DATABASE copy; ALTER TABLE t SET (auto_maintenance = on)');

	for my $round (1 .. ($ENV{TXTABLE_LONG} ? 30 : 2))
	{
		my $load = Txtable::Load->start($node, $round);
		$load->wait_for_commits(5);
		$node->sql('CHECKPOINT') if $round % 2;
		sleep rand 0.5;
		$node->lose_power;
		$load->finish;
		$node->start;
		$load->is_acknowledged($node, "$level, round $round");
		$node->is_sound("$level, round $round");
	}
	$node->has_no_orphans($level);
	$node->has_clean_log;
	$node->stop;
}

# A standby's restart points do not know the files either.
my $primary = Txtable::FaultyNode->create('primary', conf => ['wal_keep_size = 64MB']);
$primary->backup('empty');
my $standby = Txtable::FaultyNode->new('standby');
$standby->init_from_backup($primary, 'empty', has_streaming => 1);
$standby->start;
$standby->track_syncs;
$primary->create_twins;
$primary->sql('CHECKPOINT');
$primary->wait_for_catchup($standby);
lose_power_after_checkpoint($standby);
$primary->wait_for_catchup($standby);
$standby->is_sound('standby');
$standby->has_history('standby');

# A file of several megabytes takes as many WAL records.
my $large_file = <<~'END';
	INSERT INTO large SELECT k, (SELECT string_agg(sha512(int8send(k * 100 + g)), '') FROM generate_series(1, 64) g)
	FROM generate_series(1, 1000) k
	END
$primary->sql('CREATE TABLE large (k int PRIMARY KEY, b bytea) USING txtable WITH (buckets = 1, auto_maintenance = off)');
$standby->inject(calls => 'fsync', path => 'delta-', at => 1_000_000, errno => 1);
$primary->sql("$large_file; CHECKPOINT");
$primary->wait_for_catchup($standby);
is($primary->sql("SELECT count(*), min(bytes) > 3e6 FROM txtable.files('large')") . '|' . $standby->matched_calls,
	'1|t|1', 'redo syncs a file once');
$standby->heal;

# After a restartpoint in the middle of a file, its first records are not replayed again.
$primary->inject(calls => 'write', path => 'delta-', at => 3, signal => SIGSTOP);
my $job = $primary->spawn($large_file);
$primary->eventually('the writer to stop', sub { $primary->matched_calls == 3 });
my $writer = $primary->sql("SELECT pid FROM pg_stat_activity WHERE application_name = '$job->{name}'");
$primary->sql('CHECKPOINT');
$primary->wait_for_catchup($standby);
lose_power_after_checkpoint($standby);
$primary->heal;
kill 'CONT', $writer;
$job->{harness}->finish;
$primary->wait_for_catchup($standby);
is($standby->sql("SELECT count(*) FROM txtable.files('large'); SELECT txtable.verify('large')"), 2,
	'a file that spans a restartpoint is whole');

# No checkpoint record comes between these files and the end of redo.
$primary->sql('SELECT change(4, 500)');
$primary->wait_for_catchup($standby);
$standby->promote;
lose_power_after_checkpoint($standby);
$standby->is_sound('promoted');
$_->stop for $standby, $primary;

# The test has teeth: with either kind of fsync taken out, the same steps lose rows.
for my $forgotten (qw(files directories))
{
	local $ENV{FAULTS_FORGET} = $forgotten;
	my $node = Txtable::FaultyNode->create("forget_$forgotten");
	$node->track_syncs;
	$node->create_twins;
	lose_power_after_checkpoint($node);
	like($node->messages('TABLE t'), qr/ERROR:  XX001/, "without syncs of $forgotten, rows are lost");
	$node->stop;
}

done_testing();
