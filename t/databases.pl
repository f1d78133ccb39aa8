# Template databases, DROP DATABASE and DROP EXTENSION, also on a standby and after a crash.
use strict;
use warnings;

use Test::More;
use Txtable::Node;

my $node = Txtable::Node->create('main', conf => ['wal_keep_size = 256MB']);
$node->backup('base');
my $standby = $node->restore('standby', 'base', has_streaming => 1);

$node->sql('CREATE DATABASE model');
$node->sql('CREATE EXTENSION txtable', 'model');
$node->create_twins('model');
$node->sql('CREATE UNLOGGED TABLE unlogged USING txtable AS TABLE twin', 'model');

my @copies = qw(wal_log file_copy);
for my $copy (@copies)
{
	$node->sql("CREATE DATABASE $copy TEMPLATE model STRATEGY $copy");
	$node->is_sound($copy, $copy);
	is($node->differences('TABLE unlogged', 'TABLE twin', $copy), '', "$copy: an unlogged table");

	# The copy and its model share nothing.
	$node->sql("SELECT change(4, 400); SELECT txtable.compact('t')", $copy);
	$node->is_sound("the model of $copy", 'model');
}

my @before = $node->files_on_disk;
like($node->messages('CREATE DATABASE wal_log TEMPLATE model'), qr/42P04/, 'a copy can fail');
is_deeply([ $node->files_on_disk ], \@before, 'and leaves no files');

# Replaying a file copy needs its model, so the standby must be past it.
$node->wait_for_catchup($standby);
$node->sql('DROP DATABASE model');
$node->crash;
$node->start;
$node->wait_for_catchup($standby);
for my $server ($node, $standby)
{
	for my $copy (@copies)
	{
		$server->is_sound($server->name . ", $copy, without its model", $copy);
		$server->has_history($server->name . ", $copy, without its model", $copy);
	}
}

like($node->messages('DROP EXTENSION txtable', 'wal_log'), qr/2BP01/, 'tables need the extension');
$node->sql('DROP EXTENSION txtable CASCADE', 'wal_log');
$node->sql('DROP DATABASE file_copy');
$node->has_no_orphans('after DROP EXTENSION and DROP DATABASE');
$node->wait_for_catchup($standby);
is_deeply([ $standby->files_on_disk ], [], 'the standby has no files left either');

is( $node->sql(<<~'END', 'wal_log'), 1, 'the extension can be created again');
	CREATE EXTENSION txtable;
	CREATE TABLE again (k int PRIMARY KEY) USING txtable;
	INSERT INTO again VALUES (1), (1);
	SELECT count(*) FROM again;
	END

$_->has_clean_log for $node, $standby;
done_testing();
