# Kills the server at random under load, and again while it recovers.
use strict;
use warnings;

use POSIX qw(SIGKILL);
use Test::More;
use Time::HiRes qw(sleep);
use Txtable::FaultyNode;
use Txtable::Load;

my $node = Txtable::FaultyNode->create('main', conf => ['max_wal_size = 4MB', 'min_wal_size = 2MB']);
$node->create_twins;
$node->sql('ALTER TABLE t SET (auto_maintenance = on)');
$node->create_merged_tables;
$node->sql(<<~'END');
	ALTER FUNCTION change RENAME TO change_twins;
	CREATE FUNCTION change(seed int, size int, lane int DEFAULT 0) RETURNS int LANGUAGE sql AS $$
	  SELECT post_events(seed, size, lane * 1000);
	  SELECT change_twins(seed, size, lane) $$;
	END
my $interrupted_recoveries = 0;

for my $round (1 .. ($ENV{TXTABLE_LONG} ? 200 : 6))
{
	# Expiry removes files in the later rounds; the earlier ones show that history survives.
	$node->sql("ALTER TABLE t SET (retention = '0')") if $round == 3;
	$node->index_twins if $round == 4;

	my $load = Txtable::Load->start($node, $round);
	$load->wait_for_commits(10);
	sleep rand 0.7;
	$node->crash;
	$load->finish;

	# The startup process kills itself at one of the first writes or removals that it replays.
	$node->inject(calls => 'write,unlink', at => 1 + int rand 6, signal => SIGKILL);
	$interrupted_recoveries++ unless $node->start(fail_ok => 1);
	$node->heal;
	$node->crash;
	$node->start;

	$load->is_acknowledged($node, "round $round");
	$node->is_sound("round $round");
	$node->has_merged_events("round $round");
	$node->has_history("round $round") if $round < 3;
}

cmp_ok($interrupted_recoveries, '>', 0, 'recovery itself was interrupted');

$node->sql('SELECT change(1, 400)');
$node->crash;
$node->configure("shared_preload_libraries = ''");
ok(!$node->start(fail_ok => 1), 'recovery stops without the library');
$node->configure("shared_preload_libraries = 'txtable'");
$node->start;
$node->is_sound('with the library back');
$node->has_no_orphans('at the end');
$node->has_clean_log;
done_testing();
