# A full and a differential backup by pgBackRest under load, and a restore from them.
use strict;
use warnings;

use Cwd qw(abs_path);
use PostgreSQL::Test::Utils;
use Test::More;
use Txtable::Load;
use Txtable::Node;

my $node = Txtable::Node->create('main');
my $home = abs_path($node->basedir);
my @pgbackrest = ('pgbackrest', "--config=$home/pgbackrest.conf", '--stanza=main');

append_to_file("$home/pgbackrest.conf", <<~"END");
	[global]
	repo1-path=$home/repository
	repo1-retention-full=1
	repo1-bundle=y
	lock-path=$home/lock
	log-path=$home
	spool-path=$home/spool
	compress-type=none
	start-fast=y
	[main]
	pg1-path=$home/pgdata
	pg1-port=@{[ $node->port ]}
	pg1-socket-path=@{[ $node->host ]}
	END

my ($stdout, $stderr) = run_command([ @pgbackrest, 'stanza-create' ]);
plan skip_all => 'this pgBackRest is older than this PostgreSQL'
  if "$stdout$stderr" =~ /unexpected control version/;

$node->configure('archive_mode = on', "archive_command = '@pgbackrest archive-push %p'");
$node->restart;
$node->create_twins;

my $load = Txtable::Load->start($node, 1);
command_ok([ @pgbackrest, "--type=$_", 'backup' ], "$_ backup") for qw(full diff);
$load->stop;
command_ok([ @pgbackrest, 'check' ], 'all WAL is archived');
my $rows = $node->sql('TABLE twin ORDER BY k');

$node->crash;
File::Path::remove_tree($node->data_dir, { keep_root => 1 });
command_ok([ @pgbackrest, 'restore' ], 'restore');
$node->start;
$node->wait_until('SELECT NOT pg_is_in_recovery()');
is($node->sql('TABLE t ORDER BY k'), $rows, 'every row is back');
$node->is_sound('restored');
$node->has_history('restored');
$node->has_no_orphans('restored');
$node->has_clean_log;
done_testing();
