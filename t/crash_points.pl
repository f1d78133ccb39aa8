# Cancels a statement, and then kills the server, at each wait point that the sources name.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Node;

my %points = map { $_ => 1 } map { slurp_file($_) =~ /tx_wait_point\("([^"]+)"\)/g } glob 'src/*/*.c src/*/*/*.c';

# No statement leads to this one, where a worker has only read the catalog; see sweep_races.pl.
delete $points{'orphans-tables-listed'};
cmp_ok(scalar keys %points, '>=', 15, 'the sources name wait points');

my $node = Txtable::Node->create('main', conf => ['txtable.enable_wait_points = on']);
$node->create_twins;
my $steps = slurp_file("$Txtable::Node::lib/steps.sql");
my $seed = 0;

# Runs the steps until a process waits at the point.  Returns the session that holds it up, the
# script's job, and that process's id if there is one.
sub run_to
{
	my ($point) = @_;
	my $holder = $node->background_psql('postgres');
	my $waiter;

	$holder->query_safe("SELECT pg_advisory_lock(hashtext('$point'))");
	my $job = $node->spawn("\\set n @{[ $seed += 10 ]}\n$steps");
	$node->eventually(
		$point,
		sub {
			$job->{harness}->pump_nb;
			$waiter = $holder->query_safe(
				"SELECT min(pid) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted");
			return $waiter || !$job->{harness}->pumpable;
		});
	return ($holder, $job, $waiter);
}

sub finish_prepared
{
	$node->sql("COMMIT PREPARED 'steps'") if $node->sql('SELECT gid FROM pg_prepared_xacts');
	return;
}

for my $point (sort keys %points)
{
	my ($holder, $job, $waiter) = run_to($point);
	if (!ok($waiter, "$point is reached"))
	{
		diag $job->{stderr};
		$holder->quit;
		next;
	}
	$holder->query_safe("SELECT pg_cancel_backend($waiter)");
	$holder->quit;
	$job->{harness}->finish;
	unlike($job->{stderr}, qr/ERROR:  (?!57014)/, "cancel at $point: no other error");
	finish_prepared();
	$node->is_sound("cancel at $point");

	($holder, $job, $waiter) = run_to($point);
	ok($waiter, "$point is reached again");

	# Flushes the WAL, so that recovery meets the half-done work.
	$holder->query_safe('SELECT pg_current_xact_id(), pg_switch_wal()');
	$node->crash;
	$holder->{run}->kill_kill;
	$job->{harness}->finish;
	$node->start;
	finish_prepared();
	$node->is_sound("kill at $point");
}

is($node->messages("\\set n 0\n$steps"), '', 'work goes on');
$node->is_sound('at the end');
$node->has_no_orphans('at the end');
$node->has_clean_log;
done_testing();
