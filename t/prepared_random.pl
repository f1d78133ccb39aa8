# Seeded random commits, prepared transactions, maintenance and crashes, against a heap journal.
use strict;
use warnings;

use List::Util qw(min uniq);
use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('main', conf => [ 'autovacuum = off', "txtable.naptime = '20ms'" ]);
$node->sql(slurp_file("$Txtable::Node::lib/journal.sql"));
$node->sql('CALL put(1, span(0, 99) || ARRAY[2000, 2001, 2002, 2003])');
$node->backup('base');
my $standby = $node->restore('standby', 'base', has_streaming => 1, conf => ['hot_standby_feedback = on']);

srand($ENV{TXTABLE_SEED} // 1);
my $step = 1;
my %prepared;    # steps, by slot

sub pick { my @choices = @_; return $choices[ rand @choices ]; }

sub keys_from
{
	my ($first, $span, $count) = @_;
	return 'ARRAY[' . join(',', uniq map { $first + int rand $span } 1 .. $count) . ']';
}

# A large write goes to files.  New keys, past all others, take compaction's short cuts.
sub blind_write
{
	my $keys = pick(map { keys_from(@$_) } [ 0, 100, 1 ], [ 0, 100, 8 ], [ 0, 300, 200 ], [ 3000 + $step, 6, 4 ]);
	return 'CALL ' . pick('put', 'patch') . "($step, $keys);";
}

sub commit
{
	$step++;
	my $removal = rand() < 0.3 ? "CALL remove($step, " . keys_from(0, 100, 10) . ');' : '';
	return 'BEGIN; ' . $removal . blind_write() . pick(blind_write(), '') . ' COMMIT;';
}

# Each slot locks keys of its own, so that no one waits.
sub prepare_or_finish
{
	my $slot = int rand 4;
	my $lane = 1000 + 10 * $slot;

	return pick('COMMIT', 'ROLLBACK') . " PREPARED '$slot';" if delete $prepared{$slot};
	$prepared{$slot} = ++$step;
	my $work = pick(
		blind_write(), blind_write(),
		"CALL remove($step, " . keys_from($lane, 10, 4) . "); CALL put($step, " . keys_from($lane, 10, 4) . ');',
		"DO \$\$ BEGIN PERFORM FROM t WHERE k = 2000 + $slot FOR UPDATE; END \$\$;");
	return "BEGIN; $work PREPARE TRANSACTION '$slot';";
}

sub maintain
{
	return pick(('VACUUM t;', map { "DO \$\$ BEGIN PERFORM txtable.$_('t'); END \$\$;" } qw(flush flush cluster compact compact expire)));
}

sub check { return 'SELECT wrong_rows(); SELECT wrong_history(' . min($step + 1, values %prepared) . ');'; }

sub script
{
	return join "\n", map { pick(\&commit, \&commit, \&prepare_or_finish, \&maintain, \&maintain)->() . ($_ % 6 ? '' : check()) } 1 .. 18;
}

my $passed = 0;
for my $round (1 .. ($ENV{TXTABLE_LONG} ? 150 : 12))
{
	# Options cannot change under a prepared transaction, which has a lock on the table.
	if ($round % 4 == 0)
	{
		$node->sql(join '', map { pick('COMMIT', 'ROLLBACK') . " PREPARED '$_';" } sort keys %prepared);
		%prepared = ();
		$node->sql('VACUUM FULL t') if $round % 8 == 0;
		$node->sql("SELECT txtable.create_tag('t', 'round $round')") if $round <= 8;

		# Workers would expire versions in the middle of a check.
		my $options = $round % 8 ? "retention = '0', auto_maintenance = off" : "retention = '1 day', auto_maintenance = on";
		$node->sql("ALTER TABLE t SET ($options)");
	}
	my $reader = $node->background_psql('postgres');
	$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM ' . pick('t', 'journal'));
	is($node->sql(script()), '', "round $round: every answer is right");
	is($reader->query_safe('SELECT wrong_rows()'), '', "round $round: an old snapshot's too");
	$reader->quit;

	$passed++ if %prepared && $node->sql("SELECT unflushed_commits FROM txtable.table_status('t')") < $step - min(values %prepared);
	$node->wait_for_catchup($standby);
	is($standby->sql('SELECT wrong_rows()'), '', "round $round: and the standby's");
	next if $round % 3;
	$node->crash;
	$node->start;
	is($node->sql(check()), '', "round $round: and after a crash");
}
cmp_ok($passed, '>', 0, 'flushes went past prepared transactions');

$node->sql("COMMIT PREPARED '$_'") for keys %prepared;
$node->is_sound('at the end');
$standby->stop;
$node->has_no_orphans('at the end');
$node->has_clean_log;
$standby->has_clean_log;
done_testing();
